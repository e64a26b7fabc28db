//! Frames for the host, and the chunks of slots that a frame moves to when it has too few.

use crate::core::frame::{Frame, Role};
use crate::core::function::closure::Closure;
use crate::core::function::target::MAX_PARAMETERS;
use crate::core::value::Value;
use crate::heap::pointer::Gc;
use crate::thread::Thread;

pub(super) const CHUNK_SLOTS: usize = 64 * 1024;
impl Thread {
    /// Runs `body` with a frame of the host's, in which it can hold up to `slots` values across safepoints. Meanwhile
    /// a push on an earlier frame panics.
    #[inline]
    pub fn with_frame<R>(&self, slots: usize, body: impl FnOnce(&Frame) -> R) -> R {
        assert!(slots <= u32::MAX as usize, "`with_frame` is asked for more slots than a stack can hold");
        self.with_inner_frame(slots, |frame| {
            // The new frame's slots start at its parent's top.
            let lent = frame.parent().map(|parent| (parent, parent.limit.replace(parent.top())));
            let _limit =
                scopeguard::guard(lent, |lent| lent.into_iter().for_each(|(parent, limit)| parent.limit.set(limit)));
            body(frame)
        })
    }

    /// [`Thread::with_frame`] for a `body` that can reach no earlier frame.
    #[inline]
    pub(crate) fn with_inner_frame<R>(&self, slots: usize, body: impl FnOnce(&Frame) -> R) -> R {
        let slots = slots + MAX_PARAMETERS + 2;
        // SAFETY: the thread's frame, if it has one, is live.
        let parent = unsafe { self.stacks.frame.get().as_ref() };
        let roomy = parent.filter(|parent| parent.top() + slots <= parent.limit.get());
        let frame = match roomy {
            Some(parent) => parent.split(parent.top(), Role::Host),
            None => self.frame_in_new_chunk(parent, slots),
        };
        let _chunk = roomy.is_none().then(|| scopeguard::guard((), |()| self.release_chunk()));
        frame.activate(body)
    }

    /// [`Thread::with_frame`] for a few values, which are all that the frame will hold.
    #[inline(always)]
    pub(crate) fn holding<const N: usize, R>(&self, values: [Value; N], body: impl FnOnce(&Frame) -> R) -> R {
        let parent = self.newest_frame();
        if parent.top() + N > parent.limit.get() {
            return self.holding_slowly(&values.map(std::hint::black_box), body);
        }
        let frame = parent.split(parent.top(), Role::Host);
        // SAFETY: the slots are below the limit.
        unsafe { Value::write_by_words(values, frame.base) };
        frame.top.set(N);
        frame.activate(body)
    }

    /// Runs `body` as an activation of a native function, with no arguments. An [`Intrinsic`](crate::Intrinsic) that must show in
    /// stack traces does its work in here.
    #[inline(always)]
    pub fn as_call_of<R>(&self, function: Gc<Closure>, body: impl FnOnce() -> R) -> R {
        assert!(function.target().is_native(), "only a native function's activation can be made so");
        self.holding([Value::function(function)], |frame| {
            frame.role.set(Role::Guest);
            body()
        })
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn holding_slowly<R>(&self, values: &[Value], body: impl FnOnce(&Frame) -> R) -> R {
        self.with_inner_frame(values.len(), |frame| {
            values.iter().for_each(|&value| frame.push(value));
            body(frame)
        })
    }

    #[cold]
    fn frame_in_new_chunk(&self, parent: Option<&Frame>, slots: usize) -> Frame {
        let spare = self.stacks.spare_chunk.take().filter(|chunk| chunk.len() >= slots);
        let is_short = self.coroutine().is_some() && self.stack().chunks.borrow().is_empty();
        let usual = if is_short { CHUNK_SLOTS / 4 } else { CHUNK_SLOTS };
        let chunk = spare.unwrap_or_else(|| self.stacks.pool.chunk(self, usual.max(slots + usual / 2)));
        let frame = Frame::detached(self, parent, chunk.slots(), chunk.len());
        self.stack().chunks.borrow_mut().push(chunk);
        frame
    }

    #[cold]
    fn release_chunk(&self) {
        self.stacks.spare_chunk.set(self.stack().chunks.borrow_mut().pop());
    }
}
