//! Running code on another segment of the native stack, when this one is low or is not the engine's own.

use crate::core::frame::Frame;
use crate::core::hooks::{Hosted, Tiers};
use crate::core::stack::chunks::CHUNK_SLOTS;
use crate::core::stack::memory::Segment;
use crate::core::stack::{IS_UNOPTIMIZED, MAX_CALL_DEPTH, RED_ZONE, Stack, stack_pointer};
use crate::core::values::Values;
use crate::system::processor::exact_stack_pointer;
use crate::system::requests::NO_STACK;
use crate::thread::Thread;

/// The most native stack that one coroutine may use, in segments, however few calls that is.
const MAX_SEGMENTS: usize = 128;
/// What [`Thread::on_large_stack`] guarantees.
const LARGE_STACK: usize = if IS_UNOPTIMIZED { 6 } else { 1 } * 1024 * 1024;
/// What calls may use of the first segment.
const SHALLOW_STACK: usize = 2 * 1024 * 1024;

impl Thread {
    /// Runs `body` with at least 1 MiB of native stack. A coroutine may have much less, so anything that recurses, such
    /// as a parser, belongs in here.
    #[inline(always)]
    pub fn on_large_stack<R>(&self, body: impl FnOnce() -> R) -> R {
        if stack_pointer() >= self.requests.stack_limit.get().saturating_add(LARGE_STACK) {
            return body();
        }
        self.on_own_segment(body)
    }

    /// [`Thread::on_large_stack`] for the host's code, which may recurse without bound. If the system refuses a stack
    /// with a guard, this stops the guest and gives `refused`.
    #[doc(hidden)]
    #[inline(always)]
    pub fn on_guarded_stack<R>(&self, refused: R, body: impl FnOnce() -> R) -> R {
        if stack_pointer() >= self.requests.stack_limit.get().saturating_add(LARGE_STACK) {
            return body();
        }
        self.on_guarded_segment(body).unwrap_or(refused)
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn on_guarded_segment<R>(&self, body: impl FnOnce() -> R) -> Option<R> {
        Some(self.on_segment(self.stacks.pool.guarded_segment(self, false)?, body))
    }

    /// Has the engine count on none of the native stack that it is entered on, until [`Thread::return_to_stack`] is
    /// given the result.
    #[doc(hidden)]
    pub fn leave_stack(&self) -> usize {
        self.requests.set_stack_limit(NO_STACK)
    }

    #[doc(hidden)]
    pub fn return_to_stack(&self, limit: usize) {
        self.requests.set_stack_limit(limit);
    }

    /// Runs `body` for a callback, which may have gone over to a stack of its own.
    #[doc(hidden)]
    #[inline]
    pub fn on_unknown_stack<R>(&self, body: impl FnOnce() -> R) -> R {
        let newest = self.stack().segments.borrow().last().map(|segment| segment.bottom()..segment.top());
        let is_own = newest.unwrap_or_else(|| self.stacks.pool.first_addresses()).contains(&stack_pointer());
        let limit = (!is_own).then(|| self.leave_stack());
        let result = body();
        limit.into_iter().for_each(|limit| self.return_to_stack(limit));
        result
    }

    /// Drops the thread, on its first segment if that may run the host's destructors and the system grants one.
    pub(crate) fn drop_on_own_stack(self: Box<Self>) {
        if self.holds_host_code() && self.map_stack() {
            let (pool, (bounds, ..)) = (self.stacks.pool.clone(), self.stacks.pool.first(&self, CHUNK_SLOTS));
            corosensei::on_stack(bounds, || drop(self));
            pool.rest();
        }
    }

    /// Runs `body` with a whole segment of native stack, as partial evaluation needs.
    #[cold]
    #[inline(never)]
    pub(crate) fn on_own_segment<R>(&self, body: impl FnOnce() -> R) -> R {
        self.on_segment(self.stacks.pool.segment(self), body)
    }

    /// The same, for work that can be left undone. It is if the system could not spare the segment.
    pub(crate) fn on_spare_segment(&self, body: impl FnOnce()) -> bool {
        self.stacks.pool.spare_segment(self).map(|segment| self.on_segment(segment, body)).is_some()
    }

    /// Runs the outermost call of the engine. The first segment is short, since tail calls nest until it is full.
    #[inline(always)]
    pub(crate) fn on_first_segment<R>(&self, body: impl FnOnce() -> R) -> R {
        let (bounds, top, slots) = self.stacks.pool.first(self, CHUNK_SLOTS);
        let old_limit = self.requests.set_stack_limit(top - SHALLOW_STACK);
        let _ending = scopeguard::guard((), |()| {
            self.requests.set_stack_limit(old_limit);
            self.stacks.pool.rest();
        });
        corosensei::on_stack(bounds, || Frame::detached(self, None, slots, CHUNK_SLOTS).activate(|_| body()))
    }

    /// Makes sure of the stack that every call from the host starts on. It is false if the system refuses that.
    #[doc(hidden)]
    #[inline]
    pub fn map_stack(&self) -> bool {
        self.stacks.pool.try_first(self, CHUNK_SLOTS)
    }

    /// Whether the host has made any call.
    #[doc(hidden)]
    pub fn has_run(&self) -> bool {
        self.stacks.pool.has_run.get()
    }

    fn on_segment<R>(&self, mut segment: Segment, body: impl FnOnce() -> R) -> R {
        segment.entered_from = exact_stack_pointer();
        let (stack, bounds) = (self.stack(), segment.bounds());
        let (old_limit, was_deep) = self.enter_segment(stack, segment);
        let _segment = scopeguard::guard((), |()| self.leave_segment(stack, old_limit, was_deep));
        corosensei::on_stack(bounds, body)
    }

    /// Gives what [`Thread::leave_segment`] restores.
    #[inline(never)]
    fn enter_segment(&self, stack: &Stack, segment: Segment) -> (usize, bool) {
        let limit = segment.bottom() + RED_ZONE;
        stack.segments.borrow_mut().push(segment);
        (self.requests.set_stack_limit(limit), self.stacks.is_deep.replace(true))
    }

    #[inline(never)]
    fn leave_segment(&self, stack: &Stack, old_limit: usize, was_deep: bool) {
        self.requests.set_stack_limit(old_limit);
        self.stacks.is_deep.set(was_deep);
        let mut segments = stack.segments.borrow_mut();
        stack.checked_segments.set(stack.checked_segments.get().min(segments.len()));
        self.stacks.pool.release(segments.pop());
    }

    pub(crate) fn stack_is_low(&self, extra: usize) -> bool {
        stack_pointer() < self.requests.stack_limit.get() + extra
    }

    /// Runs guest code in a new segment if this one has less than `extra` bytes above its limit.
    #[inline]
    pub(crate) fn with_stack_room(&self, extra: usize, body: impl FnOnce() -> Values) -> Values {
        if !self.stack_is_low(extra) {
            return body();
        }
        let stack = self.stack();
        let segments = stack.segments.borrow().len() + 1;
        let overflows = segments > stack.checked_segments.get()
            && (stack.overflowing.get() || segments > MAX_SEGMENTS || segments > 1 && self.depth() > MAX_CALL_DEPTH);
        let is_short = segments == 1 && extra <= RED_ZONE / 8 && self.coroutine().is_some();
        let Some(segment) = self.stacks.pool.guarded_segment(self, is_short) else {
            return Values::pack(Err(self.stopped()));
        };
        self.on_segment(segment, || {
            if !overflows {
                stack.checked_segments.set(segments.max(stack.checked_segments.get()));
                return body();
            }
            let nested = stack.overflowing.replace(true);
            self.any_language().stack_overflow(self, nested);
            stack.overflowing.set(nested);
            stack.checked_segments.set(0);
            Values::THROWN
        })
    }
}
