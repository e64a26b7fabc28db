//! Walking a stack. Interpreted, compiled and inlined activations all look the same from here.

use std::fmt::Write;

use perigord_method::{Ceiling, Effects};

use crate::core::coroutine::Coroutine;
use crate::core::frame::{Frame, Role, TAIL_CALLING};
use crate::core::function::closure::Closure;
use crate::core::function::counters::Tier;
use crate::core::function::target::CallTarget;
use crate::core::stack::{Rebuilt, Stack};
use crate::core::value::Value;
use crate::heap::pointer::Gc;
use crate::thread::Thread;
use crate::tiers::state::CompiledFrame;

#[derive(Clone)]
enum Physical<'a> {
    Interpreted(&'a Frame),
    /// With the index of one of its activations.
    Compiled(CompiledFrame, usize),
}

impl Physical<'_> {
    fn site(&self) -> u32 {
        match self {
            Physical::Interpreted(frame) => frame.site.get(),
            Physical::Compiled(frame, index) => frame.point(*index).site,
        }
    }

    fn is_tail_calling(&self) -> bool {
        self.site() & TAIL_CALLING != 0
    }

    fn is_guest(&self) -> bool {
        !matches!(self, Physical::Interpreted(frame) if frame.role.get() != Role::Guest)
    }
}

/// How an [`Activation`] is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Execution {
    Interpreted,
    Compiled(Tier),
    /// Within the code of a caller.
    Inlined(Tier),
}

/// A call that has not returned. One of a suspended coroutine must not be used after any coroutine has run: it may panic.
#[derive(Clone)]
pub struct Activation<'a> {
    thread: &'a Thread,
    stack: &'a Stack,
    physical: Physical<'a>,
    tail_called: bool,
    turn: (u64, usize),
}

impl<'a> Activation<'a> {
    fn physical(&self) -> &Physical<'a> {
        self.stack.require_turn(self.turn);
        &self.physical
    }

    /// The code that it runs.
    pub fn target(&self) -> Gc<CallTarget> {
        match self.physical() {
            Physical::Interpreted(frame) => frame.function().target(),
            Physical::Compiled(frame, index) => frame.target(*index),
        }
    }

    /// Prefer [`Activation::target`]: a closure that was optimized away must be rebuilt, which discards the code.
    pub fn function(&self) -> Gc<Closure> {
        self.slot(0).and_then(Value::as_function).expect("slot 0 holds a function")
    }

    /// See [`Frame::at`]. It is 0 until one is set.
    pub fn site(&self) -> u32 {
        self.physical().site()
    }

    /// Whether it is interpreted or compiled.
    pub fn execution(&self) -> Execution {
        match self.physical() {
            Physical::Interpreted(_) => Execution::Interpreted,
            Physical::Compiled(frame, 0) => Execution::Compiled(frame.code.tier),
            Physical::Compiled(frame, _) => Execution::Inlined(frame.code.tier),
        }
    }

    /// Whether it has replaced the activation that called it.
    pub fn is_tail_called(&self) -> bool {
        self.tail_called
    }

    /// The top of its frame.
    pub fn slot_count(&self) -> usize {
        match self.physical() {
            Physical::Interpreted(frame) => frame.top(),
            Physical::Compiled(frame, index) => frame.point(*index).slots.len(),
        }
    }

    /// None beyond the top.
    pub fn slot(&self, slot: usize) -> Option<Value> {
        (slot < self.slot_count()).then(|| match self.physical() {
            Physical::Interpreted(frame) => frame.get(slot),
            Physical::Compiled(frame, index) => {
                let is_rebuilt =
                    self.stack.rebuilt.borrow().iter().any(|other| other.stack_pointer == frame.stack_pointer);
                let direct = if is_rebuilt { None } else { frame.slot(*index, slot, &[]) };
                direct.unwrap_or_else(|| self.with_rebuilt(frame, |rebuilt| rebuilt.activations[*index].slots[slot]))
            }
        })
    }

    /// Does nothing for slot 0, or beyond the top. A compiled activation goes on in the interpreter.
    pub fn set_slot(&self, slot: usize, value: Value) {
        match self.physical() {
            _ if slot == 0 || slot >= self.slot_count() => {}
            Physical::Interpreted(frame) => frame.set(slot, value),
            Physical::Compiled(frame, index) => {
                self.with_rebuilt(frame, |rebuilt| rebuilt.activations[*index].slots[slot] = value);
            }
        }
        // The stack may be a suspended coroutine's, which is traced only if it has run.
        self.thread.tenure(&value);
    }

    fn with_rebuilt<R>(&self, frame: &CompiledFrame, access: impl FnOnce(&mut Rebuilt) -> R) -> R {
        let mut all = self.stack.rebuilt.borrow_mut();
        let index = all.iter().position(|other| other.stack_pointer == frame.stack_pointer).unwrap_or(all.len());
        if index == all.len() {
            all.push(frame.rebuild(self.thread));
            all[index].activations.iter().for_each(|activation| self.thread.tenure(&activation.slots));
            frame.condemn(self.thread);
        }
        access(&mut all[index])
    }
}

impl Thread {
    /// The activations of the running stack, newest first.
    pub fn activations(&self) -> impl Iterator<Item = Activation<'_>> {
        self.activations_of(self.stack())
    }

    /// The activations of the main stack, newest first.
    pub fn main_activations(&self) -> impl Iterator<Item = Activation<'_>> {
        self.activations_of(&self.stacks.main)
    }

    pub(crate) fn activations_of<'a>(&'a self, stack: &'a Stack) -> impl Iterator<Item = Activation<'a>> {
        Ceiling::require(Effects::Invalidates, "walks the stack");
        let turn = stack.turn();
        let mut all =
            self.physical(stack).filter(|physical| physical.is_guest() || physical.is_tail_calling()).peekable();
        std::iter::from_fn(move || {
            let physical = all.find(|physical| !physical.is_tail_calling())?;
            let has_repeated = matches!(&physical, Physical::Compiled(frame, index) if frame.has_repeated(*index));
            let tail_called = has_repeated || all.peek().is_some_and(Physical::is_tail_calling);
            Some(Activation { thread: self, stack, physical, tail_called, turn })
        })
    }

    /// The compiled frames that an interpreter's frame led to, newest first.
    pub(super) fn compiled_frames(&self, frame: &Frame) -> impl Iterator<Item = CompiledFrame> {
        let newest = self.compiled_frame_at(frame.exit.get());
        std::iter::successors(newest, |frame| self.compiled_frame_at(frame.callers_stack_pointer()))
    }

    pub(crate) fn compiled_frames_of<'a>(&'a self, stack: &'a Stack) -> impl Iterator<Item = CompiledFrame> {
        self.frames(stack).flat_map(|frame| self.compiled_frames(frame))
    }

    fn physical<'a>(&'a self, stack: &'a Stack) -> impl Iterator<Item = Physical<'a>> {
        let innermost = |frame: CompiledFrame| (frame.activations() - 1, frame);
        let newest = move |frame: &Frame| self.compiled_frame_at(frame.exit.get()).map(innermost);
        let (mut frame, turn) = (self.frames(stack).next(), stack.turn());
        let mut compiled = frame.and_then(newest);
        std::iter::from_fn(move || {
            stack.require_turn(turn);
            match compiled.take() {
                Some((index, current)) => {
                    compiled = match index {
                        0 => self.compiled_frame_at(current.callers_stack_pointer()).map(innermost),
                        _ => Some((index - 1, current.clone())),
                    };
                    Some(Physical::Compiled(current, index))
                }
                None => {
                    let current = frame?;
                    frame = current.parent();
                    compiled = frame.and_then(newest);
                    Some(Physical::Interpreted(current))
                }
            }
        })
    }

    pub(crate) fn count_activations(&self) -> usize {
        self.physical(self.stack()).filter(|physical| physical.is_guest() && !physical.is_tail_calling()).count()
    }

    /// The newest activations, a line each, for the engine's traces.
    pub(crate) fn backtrace(&self) -> String {
        let mut text = String::new();
        for activation in self.activations().take(self.options.compiler.trace_stack_trace_limit as usize) {
            let target = activation.target();
            let line = self.any_language().line(&target, activation.site());
            let _ = write!(text, "\n    in {} ({}:{line})", target.name(), target.unit().name());
        }
        text
    }
}

impl Coroutine {
    /// Its activations, newest first.
    pub fn activations<'a>(&'a self, thread: &'a Thread) -> impl Iterator<Item = Activation<'a>> {
        thread.activations_of(&self.stack)
    }
}

impl Thread {
    /// The activations of the running stack, then those of each stack that waits for it, newest first.
    pub fn all_activations(&self) -> impl Iterator<Item = Activation<'_>> {
        let coroutines = self.resumers();
        // SAFETY: a coroutine that is running, or waits for one that is, is a root until guest code runs again.
        let stacks = coroutines.map(|coroutine| unsafe { &*std::ptr::from_ref::<Coroutine>(&*coroutine) });
        stacks.flat_map(|coroutine| coroutine.activations(self)).chain(self.main_activations())
    }
}
