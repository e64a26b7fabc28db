//! Passes each of the heap's questions to the part that can answer it.

use std::ops::Range;
use std::time::Duration;

use crate::core::coroutine::Coroutine;
use crate::core::function::closure::Closure;
use crate::core::function::variable::Variable;
use crate::core::kind::Kind;
use crate::core::nodes::unit::Unit;
use crate::core::values::Values;
use crate::heap::backlog::Place;
use crate::heap::header::{Header, is_instance};
use crate::heap::mutator::Mutator;
use crate::heap::pointer::Gc;
use crate::heap::trace::{Trace, Tracer};
use crate::objects::array::ValueArray;
use crate::objects::map::ValueMap;
use crate::objects::object::Object;
use crate::objects::string::Str;
use crate::thread::Thread;

impl Mutator for Thread {
    #[inline(always)]
    unsafe fn scan_built_in(kind: u32, address: usize, is_promoted: bool, tracer: &mut Tracer) -> bool {
        // SAFETY: the caller's promise.
        unsafe {
            match kind {
                _ if kind == Kind::Object as u32 => Gc::<Object>::from_address(address).trace_contents(tracer),
                _ if kind == Kind::Str as u32 => Gc::<Str>::from_address(address).trace_contents(is_promoted, tracer),
                _ if kind == Kind::Closure as u32 => Gc::<Closure>::from_address(address).trace_contents(tracer),
                _ if kind == Kind::Variable as u32 => Gc::<Variable>::from_address(address).get().trace(tracer),
                _ if kind == Kind::Tuple as u32 => Values::trace_tuple(address, tracer),
                _ => return kind == Kind::Buffer as u32,
            }
        }
        true
    }

    unsafe fn scan_from(place: Place, tracer: &mut Tracer) {
        // SAFETY: the caller's promise, and only these three types have buffers.
        unsafe {
            if is_instance::<ValueArray>(place.owner) {
                Gc::<ValueArray>::from_address(place.owner).trace_from(place, tracer);
            } else if is_instance::<ValueMap>(place.owner) {
                Gc::<ValueMap>::from_address(place.owner).trace_from(place, tracer);
            } else {
                Gc::<Object>::from_address(place.owner).trace_from(place, tracer);
            }
        }
    }

    unsafe fn trace_weak_entry(entry: Place, tracer: &mut Tracer) {
        // SAFETY: the caller's promise, and only an object has weak entries.
        unsafe { Gc::<Object>::from_address(entry.owner) }.trace_weak_entry(entry, tracer);
    }

    unsafe fn ephemeron(entry: Place) -> Option<(usize, usize)> {
        // SAFETY: as above.
        unsafe { Gc::<Object>::from_address(entry.owner) }.ephemeron(entry)
    }

    unsafe fn clear_if_dead(&self, entry: Place, keys: bool, tracer: &mut Tracer) {
        // SAFETY: as above.
        unsafe { Gc::<Object>::from_address(entry.owner) }.clear_if_dead(self, entry, keys, tracer);
    }

    unsafe fn has_lent(address: usize, is_hit: impl Fn(&Range<usize>) -> bool) -> bool {
        // SAFETY: the caller's promise, and the type is checked.
        unsafe { is_instance::<Unit>(address) && Gc::<Unit>::from_address(address).find_chunk(is_hit).is_some() }
    }

    fn name_built_in(kind: u32) -> Option<&'static str> {
        ["Buffer", "Str", "Object", "Closure", "Variable", "Tuple"].get(kind as usize / 8).copied()
    }

    #[inline]
    fn on_spending(&self) {
        self.watch_memory();
    }

    fn on_growth(&self, bytes: usize) {
        self.took_from_system(bytes);
    }

    fn memory_limit(&self) -> Option<usize> {
        self.limits().memory
    }

    fn bytes_outside(&self) -> usize {
        self.outside_memory() + self.stacks.pool.copied()
    }

    fn bytes_of_code(&self) -> usize {
        self.code_bytes()
    }

    fn observes_garbage(&self) -> bool {
        !self.garbage_is_unobserved.is_valid()
    }

    fn before_collection(&self, is_full: bool) {
        self.host.handles.forget_claims();
        if is_full {
            self.host.handles.find_owned(self);
        }
    }

    fn trace_roots(&self, tracer: &mut Tracer) {
        self.roots.trace(tracer);
        self.calls.error.trace(tracer);
        self.calls.unset_variable.trace(tracer);
        self.objects.trace_roots(tracer);
        self.guest.state.trace(tracer);
        self.host.handles.trace_roots(tracer);
        self.host.trace(tracer);
        self.observers.new_functions.trace(tracer);
        if tracer.is_full() {
            self.trace_code(tracer);
        }
        self.trace_running_stacks(tracer);
    }

    fn order_finalizers(&self, objects: &mut [usize]) {
        if objects.len() > 1 && self.any_language().finalizes_newest_first() {
            objects.reverse();
        }
    }

    fn must_unwind(&self, holder: usize) -> bool {
        // SAFETY: only coroutines are registered as holders.
        unsafe { Gc::<Coroutine>::from_address(holder) }.holds_memory()
    }

    fn forget_dead(&self, tracer: &Tracer) {
        self.objects.forget_dead(tracer);
        if tracer.is_full() {
            self.forget_dead_code(tracer);
        }
        self.host.handles.forget_dead(tracer);
    }

    fn forget_some_dead(&self) -> Option<usize> {
        self.objects.interner.forget_some_dead(self).or_else(|| self.free_some_code())
    }

    fn destroying(&self, dead: &[usize], were_young: bool, destroy: &dyn Fn()) -> usize {
        // SAFETY: nothing has been dropped or freed yet.
        let unit =
            |&address: &usize| unsafe { is_instance::<Unit>(address).then(|| Gc::<Unit>::from_address(address)) };
        let bytes = dead.iter().filter_map(unit).map(|unit| unit.bytes()).sum();
        // Otherwise code that runs once would bring on cycles, which count everything afresh.
        self.refund(if were_young { bytes } else { 0 });
        // A syntax tree is dropped by recursion.
        self.on_large_stack(destroy);
        bytes / 8
    }

    fn recount(&self, traced_bytes: usize) {
        self.recount_outside_memory(traced_bytes + self.code_bytes());
    }

    fn after_collection(&self, is_cycle: bool) {
        self.statistics.borrow_mut().record_collection(is_cycle);
        if is_cycle {
            self.recover_from_shortage();
            self.stacks.pool.release_idle_berths();
        }
    }

    fn after_pause(&self, length: Duration) {
        self.watch_memory_after_collection();
        self.statistics.borrow_mut().record_pause(length);
    }

    fn trace_rare_roots(&self, tracer: &mut Tracer) {
        self.trace_code(tracer);
    }

    fn needs_no_barrier(&self, address: usize) -> bool {
        self.resumers().any(|coroutine| coroutine.address() == address)
    }

    unsafe fn check_buffers(&self, address: usize, owned: &mut dyn FnMut(usize)) -> Result<usize, &'static str> {
        // SAFETY: the caller's promise, and the header says which type it has.
        unsafe {
            match Header::at(address).kind() == Kind::Object as u32 {
                true => Gc::<Object>::from_address(address).check_buffers(self, owned),
                false => Ok(0),
            }
        }
    }
}
