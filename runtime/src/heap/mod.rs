//! The heap: non-moving and generational, with precise roots.
//!
//! Invariants:
//! - An object that survives one collection is old, and keeps its mark until the next full collection.
//! - An old object that may refer to a young one is on the remembered list. Its first byte says whether it is there
//!   already, which is all that the write barrier tests.
//! - Allocation never collects. It asks for a collection, which runs at the next safepoint.
//! - A buffer (elements, hash part, fields that outgrew their object) has one owner. The owner traces its contents and
//!   takes its barriers.
//! - Whatever a [`Weak`] refers to is tenured, or else is marked through its young holder, so
//!   weak references are cleared only by full collections.

mod allocate;
mod collect;
mod ephemerons;
mod finalizers;
mod handles;
mod header;
mod medium;
mod pacing;
mod pointer;
mod root;
mod space;
mod trace;
mod verify;

pub(crate) use collect::Heap;
pub use collect::{Collection, Collector};
pub(crate) use header::{Flags, Header, Kind, is_instance};
pub use header::{HeapType, TypeInfo};
pub use pointer::{Gc, Weak};
pub use root::Root;
pub(crate) use space::Space;
pub use trace::{Trace, Tracer};

pub(crate) const VALUE_SIZE: usize = size_of::<crate::Value>();
