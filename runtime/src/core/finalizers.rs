//! Running what an object's death calls for: its finalizer, or the unwinding of a coroutine whose frames own memory.

use std::time::{Duration, Instant};

use crate::core::coroutine::Coroutine;
use crate::core::function::target::CallTarget;
use crate::core::kind::Kind;
use crate::core::root::Root;
use crate::core::value::{Tag, Value};
use crate::heap::collect::{Collection, Collector};
use crate::heap::header::Header;
use crate::heap::pacing::SLICE;
use crate::heap::pointer::Gc;

impl Collector<'_> {
    /// Collects now, then runs the finalizers that are due. This is a safepoint.
    pub fn collect(self, collection: Collection) {
        if collection == Collection::Full {
            // What waits for its finalizer keeps other objects alive.
            self.run_all_finalizers();
        }
        self.run(collection, true);
        self.run_finalizers();
    }

    /// Works on a cycle, which it starts if need be, as if to scan this many bytes. A minor collection comes first, unless
    /// [the heap is not generational](Collector::set_generational). Returns whether the cycle has ended, and its finalizers
    /// have run. This is a safepoint.
    pub fn step(self, bytes: usize) -> bool {
        let has_ended = self.run_step(bytes);
        if has_ended {
            self.run_all_finalizers()
        } else {
            self.run_finalizers()
        }
        has_ended
    }

    /// Takes [steps](Collector::step) until a cycle ends, and then returns true, or until the time has passed. It takes at
    /// least one, and may run over by the length of one.
    pub fn collect_for(self, time: Duration) -> bool {
        let start = Instant::now();
        while !self.step(SLICE / 8) {
            if start.elapsed() >= time || self.0.is_stopping() {
                return false;
            }
        }
        true
    }

    fn run_all_finalizers(self) {
        self.0.heap.finalizer_turns.set(usize::MAX);
        self.run_finalizers();
    }

    /// The code of every function that has not been collected yet, for a tool that must reach them all.
    pub fn targets(self) -> Vec<Gc<CallTarget>> {
        self.instances()
    }

    /// Has [`Language::finalize`](crate::Language::finalize) called with this object once it is unreachable. Registering
    /// twice counts once.
    pub fn register_finalizer(self, object: Value) {
        // SAFETY: the value refers to a live object of a kind that has the bit to spare.
        if matches!(object.tag(), Tag::Object | Tag::Host) && unsafe { self.register(object.payload() as usize) } {
            self.0.garbage_is_unobserved.invalidate(self.0);
        }
    }

    /// Runs the finalizer of every registered object, reachable or not, as a program does when it ends.
    pub fn finalize_all(self) {
        self.make_all_due();
        self.0.heap.finalizing.set(false);
        let was_ending = self.0.heap.ending.replace(true);
        self.run_finalizers();
        self.0.heap.ending.set(was_ending);
    }

    pub(crate) fn run_finalizers(self) {
        let (thread, heap) = (self.0, &self.0.heap);
        if !self.has_finalizers_due() || thread.is_stopping() {
            return;
        }
        heap.finalizing.set(true);
        // A finalizer may run while an error is in flight, and may raise its own.
        let error = Root::new(thread, thread.calls.error.get());
        self.unwind_doomed();
        while !thread.is_stopping()
            && let Some(address) = self.take_due()
        {
            // SAFETY: it was registered, and the queue kept it alive.
            let object = unsafe { finalizable_at(address) };
            thread.with_finalizer_steps(|| thread.any_language().finalize(thread, object));
        }
        thread.calls.error.set(error.get());
        heap.finalizing.set(false);
    }

    pub(crate) fn unwind_doomed(self) {
        while let Some(address) = self.take_doomed() {
            // SAFETY: only coroutines are registered as holders, and the queue kept it alive.
            let coroutine = unsafe { Gc::<Coroutine>::from_address(address) };
            if coroutine.holds_memory() {
                self.0.cancel(coroutine);
            }
        }
    }
}

/// # Safety
/// `address` is that of an object which was registered for finalization, and has not been freed.
unsafe fn finalizable_at(address: usize) -> Value {
    // SAFETY: the caller's promise, and only values with these two tags are registered.
    unsafe {
        let tag = if Header::at(address).kind() == Kind::Object as u32 { Tag::Object } else { Tag::Host };
        Value::from_parts(tag, address as u64)
    }
}
