//! All that the heap asks of the layers that stand on it.

use std::ops::Range;
use std::time::Duration;

use crate::heap::backlog::Place;
use crate::heap::trace::Tracer;

/// The program whose objects these are. [`Thread`](crate::Thread) implements it, so every call is direct.
pub(crate) trait Mutator {
    /// Traces an object that has no [`TypeInfo`](crate::TypeInfo). False if it has one.
    ///
    /// # Safety
    /// `address` is that of a live object of this kind.
    unsafe fn scan_built_in(kind: u32, address: usize, is_promoted: bool, tracer: &mut Tracer) -> bool;
    /// Goes on with a buffer. Its owner may have changed since it gave the place, here and in the next three.
    ///
    /// # Safety
    /// The owner has not been freed.
    unsafe fn scan_from(place: Place, tracer: &mut Tracer);
    /// Traces what a weak entry holds strongly by now, and suspects it again if need be.
    ///
    /// # Safety
    /// The owner has not been freed.
    unsafe fn trace_weak_entry(entry: Place, tracer: &mut Tracer);
    /// The addresses of a weak key and of the value that lives as long as it does.
    ///
    /// # Safety
    /// The owner has not been freed.
    unsafe fn ephemeron(entry: Place) -> Option<(usize, usize)>;
    /// Removes an entry if its weak value is dead, or with `keys` its weak key. Otherwise traces it.
    ///
    /// # Safety
    /// The owner has not been freed.
    unsafe fn clear_if_dead(&self, entry: Place, keys: bool, tracer: &mut Tracer);
    fn name_built_in(kind: u32) -> Option<&'static str>;
    /// Whether the object has lent out memory outside the heap for which `is_hit` holds.
    ///
    /// # Safety
    /// `address` is that of an object that has not been freed.
    unsafe fn has_lent(address: usize, is_hit: impl Fn(&Range<usize>) -> bool) -> bool;

    /// Hears that more counts towards the next collection.
    fn on_spending(&self);
    /// Hears that the heap has taken these bytes from the system.
    fn on_growth(&self, bytes: usize);
    fn memory_limit(&self) -> Option<usize>;
    /// The bytes that objects own outside the heap, and the part of them that is compiled code.
    fn bytes_outside(&self) -> usize;
    fn bytes_of_code(&self) -> usize;
    /// Whether the program can tell that garbage is being kept.
    fn observes_garbage(&self) -> bool;

    fn before_collection(&self, is_full: bool);
    fn trace_roots(&self, tracer: &mut Tracer);
    /// Puts objects that have died together, oldest first, in the order in which they are to be finalized.
    fn order_finalizers(&self, objects: &mut [usize]);
    /// Whether a dead object that was given to `register_holder` has still to be unwound.
    fn must_unwind(&self, holder: usize) -> bool;
    /// Drops what refers to unmarked objects from outside the heap.
    fn forget_dead(&self, tracer: &Tracer);
    /// After the marking of a cycle, does a little of what that left to do. Gives the work, or none at the end.
    fn forget_some_dead(&self) -> Option<usize>;
    /// Calls `destroy`, which runs the destructors of these objects. Gives the work of the large ones.
    fn destroying(&self, dead: &[usize], were_young: bool, destroy: &dyn Fn()) -> usize;
    /// After the marking of a cycle, what the live objects own outside the heap.
    fn recount(&self, traced_bytes: usize);
    fn after_collection(&self, is_cycle: bool);
    fn after_pause(&self, length: Duration);

    /// For the verifier: the references that only a full collection follows.
    fn trace_rare_roots(&self, tracer: &mut Tracer);
    /// For the verifier: whether an object is scanned by every collection.
    fn needs_no_barrier(&self, address: usize) -> bool;
    /// For the verifier: shows the buffers that an object owns, and gives the work done or what is wrong.
    ///
    /// # Safety
    /// `address` is that of a live object.
    unsafe fn check_buffers(&self, address: usize, owned: &mut dyn FnMut(usize)) -> Result<usize, &'static str>;
}
