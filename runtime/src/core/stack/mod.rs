//! Guest stacks: the native stack that grows by segments, the slots that grow by chunks, calls, and walks.
//!
//! Neither part moves while it runs. A call that finds the native stack low goes on in another segment, and one that finds too
//! few slots goes on in another chunk. The depth of calls is counted only when a segment is added, so calls never count.

pub(crate) mod berth;
pub(crate) mod call;
pub(crate) mod memory;
pub(crate) mod roots;
mod spares;

use std::cell::{Cell, RefCell};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::rc::Rc;

use perigord_macros::Fields;

use crate::core::coroutine::Coroutine;
use crate::core::frame::{Frame, Role};
use crate::core::function::closure::Closure;
use crate::core::function::target::MAX_PARAMETERS;
use crate::core::hooks::{Hosted, Tiers};
use crate::core::stack::memory::{Chunk, Segment, StackPool};
use crate::core::value::Value;
use crate::core::values::Values;
use crate::heap::pointer::Gc;
use crate::system::processor::{SWITCH_BYTES, exact_stack_pointer};
use crate::system::requests::NO_STACK;
use crate::thread::Thread;

/// Calls can nest at least this deep. Somewhere beyond, [`Language::stack_overflow`](crate::Language::stack_overflow)
/// raises an error.
pub const MAX_CALL_DEPTH: usize = 220_000;
/// The most native stack that one coroutine may use, in segments, however few calls that is.
const MAX_SEGMENTS: usize = 128;
/// A build with debug assertions is taken to be unoptimized, and its frames to be many times as large.
const IS_UNOPTIMIZED: bool = cfg!(debug_assertions);
/// What the code between two checks may use: the nodes of one function, a compiled frame, or a library function.
pub(crate) const RED_ZONE: usize = if IS_UNOPTIMIZED { 768 } else { 128 } * 1024;
/// What one node takes of that while its children run, with any probe around it.
pub(crate) const NODE_STACK: usize = if IS_UNOPTIMIZED { 5 * 1024 } else { 512 };
/// What [`Thread::on_large_stack`] guarantees.
const LARGE_STACK: usize = if IS_UNOPTIMIZED { 6 } else { 1 } * 1024 * 1024;
/// What calls may use of the first segment.
const SHALLOW_STACK: usize = 2 * 1024 * 1024;
const CHUNK_SLOTS: usize = 64 * 1024;

/// What belongs to the main stack, or to a coroutine's.
#[derive(Default)]
pub(crate) struct Stack {
    /// The newest frame, while another stack runs or the collector looks.
    pub(crate) frame: Cell<*const Frame>,
    /// Owned here, not by the calls that use them, so that an abandoned coroutine gives them back.
    segments: RefCell<Vec<Segment>>,
    chunks: RefCell<Vec<Chunk>>,
    /// The depth is known to be in bounds with this many segments.
    checked_segments: Cell<usize>,
    overflowing: Cell<bool>,
    /// How many calls from callbacks of the host's are in progress.
    pub(crate) host_calls: Cell<u32>,
    /// Compiled activations that were inspected, and will be finished by the interpreter.
    pub(crate) rebuilt: RefCell<Vec<Rebuilt>>,
    /// Those that it is finishing.
    pub(crate) resuming: RefCell<Vec<*const Rebuilt>>,
    /// The ends of a coroutine's first native stack.
    pub(crate) first: Cell<(usize, usize)>,
    /// The stack pointer, while another stack runs.
    pub(crate) left_at: Cell<usize>,
    /// How often its coroutine has been resumed or ended.
    pub(crate) turns: Cell<u64>,
}

/// A compiled frame's activations as the interpreter will take them over, outermost first.
pub(crate) struct Rebuilt {
    pub(crate) stack_pointer: usize,
    pub(crate) activations: Vec<RebuiltActivation>,
}

pub(crate) struct RebuiltActivation {
    pub(crate) values: Vec<u64>,
    pub(crate) slots: Vec<Value>,
}

/// An engine's stacks, and which of them is running.
#[derive(Default, Fields)]
#[repr(C)]
pub(crate) struct Stacks {
    /// The newest frame of the running stack.
    pub(crate) frame: Cell<*const Frame>,
    /// Whether that has outgrown its first segment.
    pub(crate) is_deep: Cell<bool>,
    pub(crate) coroutine: Cell<Option<Gc<Coroutine>>>,
    /// The values that are crossing a switch between coroutines.
    pub(crate) passed: Cell<Value>,
    /// Null for the main stack.
    pub(crate) running: Cell<*const Stack>,
    pub(crate) main: Stack,
    pub(crate) pool: Rc<StackPool>,
    pub(crate) spare_chunk: Cell<Option<Chunk>>,
}

#[inline(always)]
pub(crate) fn stack_pointer() -> usize {
    let probe = MaybeUninit::<u8>::uninit();
    probe.as_ptr() as usize
}

impl Thread {
    #[inline(always)]
    pub(crate) fn stack(&self) -> &Stack {
        // SAFETY: the running stack is the main one or a rooted coroutine's.
        unsafe { self.stacks.running.get().as_ref() }.unwrap_or(&self.stacks.main)
    }

    #[inline(always)]
    pub(crate) fn newest_frame(&self) -> &Frame {
        // SAFETY: guest code runs within `Engine::run`, which makes a frame.
        unsafe { &*self.stacks.frame.get() }
    }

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
        let limit = segment.bottom() + RED_ZONE;
        let (stack, bounds) = (self.stack(), segment.bounds());
        stack.segments.borrow_mut().push(segment);
        let (old_limit, was_deep) = (self.requests.set_stack_limit(limit), self.stacks.is_deep.replace(true));
        let _segment = scopeguard::guard((), |()| {
            self.requests.set_stack_limit(old_limit);
            self.stacks.is_deep.set(was_deep);
            let mut segments = stack.segments.borrow_mut();
            stack.checked_segments.set(stack.checked_segments.get().min(segments.len()));
            self.stacks.pool.release(segments.pop());
        });
        corosensei::on_stack(bounds, body)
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

impl Stack {
    /// Gives back what a stack that will never run again still holds.
    pub(crate) fn clear(&self) {
        self.frame.set(std::ptr::null());
        self.segments.borrow_mut().clear();
        self.chunks.borrow_mut().clear();
        self.rebuilt.borrow_mut().clear();
        self.resuming.borrow_mut().clear();
        self.first.take();
        self.turns.update(|turns| turns + 1);
    }

    /// It changes whenever its frames do, or move.
    #[inline(always)]
    pub(crate) fn turn(&self) -> (u64, usize) {
        (self.turns.get(), self.first.get().0)
    }

    #[inline(always)]
    pub(crate) fn require_turn(&self, turn: (u64, usize)) {
        assert!(self.turn() == turn, "an activation is used after its coroutine has run, or another in its place");
    }

    /// Keeps its memory for ever.
    pub(crate) fn leak(&self) {
        std::mem::forget((self.segments.take(), self.chunks.take()));
    }
}

impl Stack {
    /// The parts of its native stacks that are in use, given the first of them and the newest stack pointer.
    pub(super) fn native_ranges(&self, first: Range<usize>, pointer: usize) -> Vec<Range<usize>> {
        /// A switch of stacks saves a few registers below the stack pointer.
        const SAVED_BY_SWITCH: usize = 2 * SWITCH_BYTES;
        let segments = self.segments.borrow();
        let stacks = [first].into_iter().chain(segments.iter().map(|segment| segment.bottom()..segment.top()));
        let pointers = segments.iter().map(|segment| segment.entered_from).chain([pointer]);
        // A callback may have gone over to a stack of its own, from anywhere.
        let used = |(stack, pointer): (Range<usize>, usize)| match stack.contains(&pointer) {
            true => ((pointer - SAVED_BY_SWITCH) & !7).max(stack.start)..stack.end,
            false => stack,
        };
        stacks.zip(pointers).map(used).collect()
    }
}
