//! The values that stacks hold.

use crate::core::coroutine::Coroutine;
use crate::core::frame::{Frame, Role, TAIL_CALLING};
use crate::core::hooks::Tiers;
use crate::core::stack::Stack;
use crate::heap::pointer::Gc;
use crate::heap::trace::{Trace, Tracer};
use crate::thread::Thread;

impl Thread {
    pub(crate) fn frames<'a>(&'a self, stack: &'a Stack) -> impl Iterator<Item = &'a Frame> {
        let newest = if std::ptr::eq(stack, self.stack()) { self.stacks.frame.get() } else { stack.frame.get() };
        // SAFETY: a stack's frames last until it runs again.
        std::iter::successors(unsafe { newest.as_ref() }, |frame| frame.parent())
    }

    /// The running coroutine, and then those that wait for it.
    pub(crate) fn resumers(&self) -> impl Iterator<Item = Gc<Coroutine>> {
        std::iter::successors(self.coroutine(), |coroutine| coroutine.resumer.get())
    }

    pub(crate) fn trace_running_stacks(&self, tracer: &mut Tracer) {
        self.stack().frame.set(self.stacks.frame.get());
        self.trace_stack(&self.stacks.main, tracer);
        // A stack that is running has no barrier.
        for coroutine in self.resumers() {
            tracer.mark_leaf(coroutine.address());
            Coroutine::trace(&coroutine, tracer);
        }
    }

    pub(crate) fn trace_stack(&self, stack: &Stack, tracer: &mut Tracer) {
        for frame in self.frames(stack) {
            self.trace_compiled_frames(stack, frame, tracer);
            let live = match frame.role.get() {
                Role::TakenOver => 1,
                Role::Guest if frame.site.get() & TAIL_CALLING != 0 => 1,
                _ => frame.top(),
            };
            tracer.extra_work += 32 + 16 * live;
            (0..live).for_each(|slot| frame.get(slot).trace(tracer));
        }
    }
}
