//! Method graphs: the form in which Perigord sees an interpreter's Rust code.
//!
//! `#[partial]` leaves a function as it is and adds a *shadow*: the same code over symbols. Running the shadow records
//! a [`MethodGraph`], which the partial evaluator inlines and [`resume`] interprets after a deoptimization. This crate
//! knows words and Rust types. It knows no node, no frame and no guest value.
//!
//! This crate is a part of `perigord`, and has no stable API of its own.

mod builder;
mod cache;
mod ceiling;
mod described;
mod flat;
mod graph;
mod host;
mod info;
mod layout;
mod library;
mod loan;
mod plain;
mod point;
#[doc(hidden)]
pub mod prelude;
pub mod raw;
mod reflect;
mod resume;
#[doc(hidden)]
pub mod shadow;
mod standard;
#[doc(hidden)]
pub mod twin;

pub use cache::{MethodCache, Registered, check_all_methods};
pub use ceiling::Ceiling;
pub use described::described;
pub use flat::{Flat, Words, from_words, to_words};
pub use graph::{Address, Failure, Instruction, List, MethodGraph, Mutability, Operand, Role, Word};
pub use host::conversion;
pub use info::{Body, Intrinsic, MethodInfo, Resolver, Shim, name_hash, shim};
#[doc(hidden)]
pub use inventory;
pub use library::Library;
pub use perigord_graph::Effects;
pub use plain::Plain;
pub use point::{InFlight, MethodPoint, PointWord, Points, ResumePoint};
pub use reflect::{Cases, Members, Probe, Reflect, Type, TypeFn, Unprobed, locate};
pub use resume::{Buffer, call_shim, interpret, read_word, resume, write_word};
#[doc(hidden)]
pub use shadow::Shadow;
