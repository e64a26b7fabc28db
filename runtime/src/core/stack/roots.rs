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
    pub fn resumers(&self) -> impl Iterator<Item = Gc<Coroutine>> {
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
        if tracer.keeps_locals && self.frames(stack).next().is_some() {
            self.show_locals(stack, tracer);
        }
        for frame in self.frames(stack) {
            self.trace_compiled_frames(stack, frame, tracer);
            let live = match frame.role.get() {
                Role::TakenOver => 1,
                Role::Guest if frame.site.get() & TAIL_CALLING != 0 => 1,
                _ => frame.top(),
            };
            tracer.extra_work += 32 + 16 * live;
            self.collector().count_stack_work(32 + 16 * live);
            (0..live).for_each(|slot| frame.get(slot).trace(tracer));
        }
    }

    /// Rust's locals are on the native stacks, or in the registers of methods that wait for a deoptimization to finish them.
    fn show_locals(&self, stack: &Stack, tracer: &mut Tracer) {
        let (start, end) = stack.first.get();
        let first =
            if std::ptr::eq(stack, &self.stacks.main) { self.stacks.pool.first_addresses() } else { start..end };
        let pointer = if std::ptr::eq(stack, self.stack()) { tracer.stack_pointer } else { stack.left_at.get() };
        let (rebuilt, resuming) = (stack.rebuilt.borrow(), stack.resuming.borrow());
        // SAFETY: each is a local of a deoptimization on this stack, which takes it off the list as it ends.
        let all = rebuilt.iter().chain(resuming.iter().map(|&rebuilt| unsafe { &*rebuilt }));
        let registers = all.flat_map(|rebuilt| &rebuilt.activations).map(|activation| activation.values.as_ptr_range());
        let ranges =
            stack.native_ranges(first, pointer).into_iter().chain(registers.map(|it| it.start.addr()..it.end.addr()));
        // SAFETY: they are this stack's.
        ranges.for_each(|range| unsafe { tracer.show_locals(range) });
    }
}
