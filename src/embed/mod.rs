//! The embedding API: rooted handles over the runtime's raw values.
//!
//! Invariants, which make it sound whatever its caller does:
//! - An engine's state is touched only under its lock, through [`state::Open`].
//! - A raw value is never held across the host's code or a safepoint. The host sees only handles, and raw values are
//!   read from handles last thing before the runtime takes them.
//! - The host's code never unwinds into the runtime, and cannot enter the engine from a collection or a stream.
//! - A coroutine never suspends frames that use another engine: see [`visit`].

mod builder;
mod callback;
mod chunk;
mod convert;
mod coroutine;
mod engine;
mod entry;
mod error;
mod function;
mod future;
mod handle;
mod language;
mod libraries;
mod scope;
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

pub use builder::Builder;
pub use chunk::Chunk;
pub use convert::{FromValue, FromValues, IntoValue, IntoValues, MultiValue, Variadic};
pub use coroutine::{Coroutine, CoroutineStatus};
pub use engine::{Engine, InterruptHandle};
pub use error::{Error, ErrorKind, Position, Result};
pub use function::{Function, PartialFunction};
pub use future::AsyncCall;
pub use language::Language;
pub use libraries::Libraries;
pub use scope::Scope;
pub use string::Str;
pub use sync::MaybeSend;
pub use table::Table;
pub use userdata::{AnyUserData, MemberName, Members, Trace, Tracer, UserData, derived};
pub use value::Value;
