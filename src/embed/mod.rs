//! The embedding API: rooted handles over the runtime's raw values.
//!
//! Invariants, which make it sound whatever its caller does:
//! - An engine's state is touched only under its lock, through [`state::Open`].
//! - A raw value is never held across the host's code or a safepoint. The host sees only handles, and raw values are
//!   read from handles last thing before the runtime takes them.
//! - The host's code never unwinds into the runtime, and cannot enter the engine from a collection or a stream.
//! - A coroutine never suspends frames that use another engine: see [`visit`].

mod app_data;
mod awaiting;
mod builder;
mod callback;
mod chunk;
mod convert;
mod coroutine;
mod definitions;
mod engine;
mod entry;
mod error;
mod function;
mod future;
mod handle;
mod language;
mod libraries;
mod objects;
mod path;
mod pretty;
mod scope;
mod sequence;
#[cfg(feature = "serde")]
mod serde;
mod state;
mod stream;
mod string;
mod sync;
mod table;
mod userdata;
mod value;
mod visit;
mod watching;
mod wrap;

pub use builder::Builder;
pub use chunk::{Chunk, Script};
pub use convert::{FromValue, FromValues, IntoValue, IntoValues, MultiValue, Variadic};
pub use coroutine::{Coroutine, CoroutineStatus};
pub use definitions::types::{ScriptType, ScriptTypes};
pub use definitions::{ClassDefinition, Definitions, Signature};
pub use engine::{Engine, InterruptHandle};
pub use error::{Error, ErrorKind, Position, Result};
pub use function::{Function, PartialFunction};
pub use future::AsyncCall;
pub use language::Language;
pub use libraries::Libraries;
pub use scope::{Scope, ScopedUserData};
#[cfg(feature = "serde")]
pub use serde::{DeserializeOptions, Serializable, SerializeOptions};
pub use string::{Borrowed, Str};
pub use sync::{MaybeSend, MaybeSync};
pub use table::Table;
pub use userdata::{AnyUserData, MemberName, Members, Trace, Tracer, UserData, derived};
pub use userdata::{UserDataOwned, UserDataRef, UserDataRefMut};
pub use value::Value;
pub use watching::{CoroutineEvent, HookAction};
pub use wrap::{Spread, SpreadMut};
