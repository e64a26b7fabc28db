//! All that the heap asks of the layers that stand on it.

use std::ops::Range;
use std::time::Duration;

use crate::heap::trace::Tracer;
use crate::thread::Thread;

/// The program whose objects these are. [`Thread`] implements it, so every call is direct.
pub(crate) trait Mutator {
    /// Traces an object that has no [`TypeInfo`](crate::TypeInfo). False if it has one.
    ///
    /// # Safety
    /// `address` is that of a live object of this kind.
    unsafe fn scan_built_in(kind: u32, address: usize, tracer: &mut Tracer) -> bool;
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
    /// Calls `destroy`, which runs the destructors of these objects.
    fn destroying(&self, dead: &[usize], destroy: &dyn Fn());
    /// After a full collection, what the live objects own outside the heap.
    fn recount(&self, traced_bytes: usize);
    fn after_collection(&self, pause: Duration);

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

/// An object that holds some of its keys or values weakly. It gives itself to [`Tracer::defer`] when it is traced.
pub(crate) trait WeakTable {
    /// Traces the values whose keys are alive, and shows the addresses of each other key and its value.
    fn trace_ephemerons(&self, tracer: &mut Tracer, waits: &mut dyn FnMut(usize, usize));
    /// Removes the entries with a dead weak value, and with `keys` those with a dead weak key. Returns whether any went.
    fn clear_dead_entries(&self, thread: &Thread, tracer: &mut Tracer, keys: bool) -> bool;
    /// For the verifier: traces every entry that the object's own barrier covers.
    fn trace_entries(&self, tracer: &mut Tracer);
}
