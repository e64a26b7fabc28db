//! Guest stacks: the native stack that grows by segments, the slots that grow by chunks, calls, and walks.
//!
//! Neither part moves while it runs. A call that finds the native stack low goes on in another segment, and one that finds too
//! few slots goes on in another chunk. The depth of calls is counted only when a segment is added, so calls never count.

pub(crate) mod berth;
pub(crate) mod call;
mod chunks;
pub(crate) mod memory;
pub(crate) mod roots;
mod segments;
mod spares;

use std::cell::{Cell, RefCell};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::rc::Rc;

use perigord_macros::Fields;

use crate::core::coroutine::Coroutine;
use crate::core::frame::Frame;
use crate::core::stack::memory::{Chunk, Segment, StackPool};
use crate::core::value::Value;
use crate::heap::pointer::Gc;
use crate::system::processor::SWITCH_BYTES;
use crate::thread::Thread;

/// Calls can nest at least this deep. Somewhere beyond, [`Language::stack_overflow`](crate::Language::stack_overflow)
/// raises an error.
pub const MAX_CALL_DEPTH: usize = 220_000;
/// A build with debug assertions is taken to be unoptimized, and its frames to be many times as large.
const IS_UNOPTIMIZED: bool = cfg!(debug_assertions);
/// What the code between two checks may use: the nodes of one function, a compiled frame, or a library function.
pub(crate) const RED_ZONE: usize = if IS_UNOPTIMIZED { 768 } else { 128 } * 1024;
/// What one node takes of that while its children run, with any probe around it.
pub(crate) const NODE_STACK: usize = if IS_UNOPTIMIZED { 5 * 1024 } else { 512 };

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
