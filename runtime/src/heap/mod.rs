//! A heap that is generational and incremental, and moves nothing. It knows a type only by its
//! [`TypeInfo`](crate::TypeInfo).
//!
//! A *minor collection* frees young objects. A *cycle* frees old ones: it marks, clears what refers to the dead from outside,
//! and sweeps. Both work in slices, between which the program runs, and minor collections go on during a cycle.
//!
//! Invariants:
//! - An object that a minor collection reaches is old from then on, and marked. A cycle starts by changing what a mark
//!   looks like, which leaves every old object *white*. Outside a cycle none is.
//! - An old object that may refer to a young one is on the remembered list, or waits to be scanned. Its first byte says
//!   whether it is on that list, which is all that the write barrier tests.
//! - While a cycle marks, the same holds for a marked object that may refer to a white one. So a minor collection, which scans
//!   that list and the roots, hands the cycle every white object that it meets. Marking ends only straight after one.
//! - In a long buffer, each entry for which either holds has a dirty card.
//! - An old object that has a reference in a bare cell is scanned by every minor collection.
//! - Once marking has ended, no white object can be reached. The table of strings marks one that it hands out.
//! - Allocation never collects. It asks for a slice, which runs at the next safepoint.
//! - A buffer (elements, hash part, fields that outgrew their object) has one owner. The owner traces its contents and
//!   takes its barriers. No list of the collector's holds a buffer, so a large one is freed as soon as it is replaced.
//! - Whatever a [`Weak`](crate::Weak) refers to is tenured, or else is marked through its young holder, so
//!   weak references are cleared only by cycles.

pub(crate) mod allocate;
pub(crate) mod backlog;
pub(crate) mod census;
pub(crate) mod collect;
pub(crate) mod containers;
pub(crate) mod cycle;
pub(crate) mod finalizers;
pub(crate) mod first_block;
pub(crate) mod header;
pub(crate) mod large;
pub(crate) mod locals;
pub(crate) mod medium;
pub(crate) mod minor;
pub(crate) mod mutator;
pub(crate) mod pacing;
pub(crate) mod pointer;
pub(crate) mod roster;
pub(crate) mod space;
pub(crate) mod trace;
pub(crate) mod verify;
pub(crate) mod weak;
