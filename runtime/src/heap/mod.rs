//! The second layer: a heap that is generational and moves nothing. It knows a type only by its [`TypeInfo`](crate::TypeInfo).
//!
//! Invariants:
//! - An object that survives one collection is old, and keeps its mark until the next full collection.
//! - An old object that may refer to a young one is on the remembered list. Its first byte says whether it is there
//!   already, which is all that the write barrier tests.
//! - An old object that has a reference in a bare cell never leaves that list.
//! - Allocation never collects. It asks for a collection, which runs at the next safepoint.
//! - A buffer (elements, hash part, fields that outgrew their object) has one owner. The owner traces its contents and
//!   takes its barriers.
//! - Whatever a [`Weak`] refers to is tenured, or else is marked through its young holder, so
//!   weak references are cleared only by full collections.

pub(crate) mod allocate;
pub(crate) mod census;
pub(crate) mod collect;
pub(crate) mod containers;
pub(crate) mod ephemerons;
pub(crate) mod finalizers;
pub(crate) mod header;
pub(crate) mod locals;
pub(crate) mod medium;
pub(crate) mod mutator;
pub(crate) mod pacing;
pub(crate) mod pointer;
pub(crate) mod space;
pub(crate) mod trace;
pub(crate) mod verify;
