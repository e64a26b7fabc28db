//! Walking a stack. Interpreted, compiled and inlined activations all look the same from here.

use std::fmt::Write;

use perigord_method::{Ceiling, Effects};

use crate::core::coroutine::Coroutine;
use crate::core::frame::{Frame, Role, TAIL_CALLING, is_shown};
use crate::core::function::closure::Closure;
use crate::core::function::counters::Tier;
use crate::core::function::target::{CallTarget, Inlining};
use crate::core::stack::Stack;
use crate::core::value::Value;
use crate::heap::pointer::Gc;
use crate::thread::Thread;
use crate::tiers::code::Status;
use crate::tiers::state::CompiledFrame;

/// Once code has been discarded this often, a function whose activation must be rebuilt from it is inlined no more.
const DISCARDS_BEFORE_BLAME: u32 = 3;

enum Physical<'a> {
    Interpreted(&'a Frame),
    /// With the index of one of its activations.
    Compiled(CompiledFrame, usize),
}

/// A point of a walk. What comes next is the compiled frames from `pointer` on, and then `frame`, which led to them.
#[derive(Clone, Copy)]
struct Onwards<'a> {
    frame: &'a Frame,
    pointer: usize,
    /// How many activations of the first compiled frame have been passed.
    passed: usize,
}

impl<'a> Onwards<'a> {
    #[inline(always)]
    fn from(frame: &'a Frame) -> Self {
        Onwards { frame, pointer: frame.exit.get(), passed: 0 }
    }
}

/// What [`Activation::caller_beyond`] passes over.
struct Skip<F> {
    left: usize,
    doubled: u32,
    stops_at: F,
}

impl<F: Fn(&CallTarget) -> bool> Skip<F> {
    #[inline(always)]
    fn passes(&mut self, site: u32) -> bool {
        let left = self.left.checked_sub(1 + usize::from(site & self.doubled != 0));
        left.map(|left| self.left = left).is_some()
    }

    /// The first activation that is not passed over, as the point before it, and its site.
    #[inline(always)]
    fn search<'a>(&mut self, thread: &Thread, mut at: Onwards<'a>) -> Option<(Onwards<'a>, u32)> {
        loop {
            while let Some(outline) = thread.outline_at(at.pointer) {
                if at.passed == 0 && outline.calls as usize <= self.left && outline.sites & self.doubled == 0 {
                    self.left -= outline.calls as usize;
                } else {
                    for passed in at.passed..outline.activations as usize {
                        let index = outline.activations as usize - 1 - passed;
                        let site = if passed == 0 {
                            outline.innermost
                        } else {
                            thread.compiled_frame_at(at.pointer)?.point(index).site
                        };
                        if is_shown(site) && !self.passes(site) {
                            return Some((Onwards { passed, ..at }, site));
                        }
                    }
                }
                (at.pointer, at.passed) = (at.pointer + outline.size as usize, 0);
            }
            let site = at.frame.site.get();
            if at.frame.role.get() == Role::Guest && is_shown(site) {
                let target = at.frame.function().target();
                let passes =
                    if target.is_native() { !(self.stops_at)(&target) && self.passes(0) } else { self.passes(site) };
                if !passes {
                    return Some((Onwards { pointer: 0, passed: 0, ..at }, site));
                }
            }
            at = Onwards::from(at.frame.parent()?);
        }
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
#[derive(Clone, Copy)]
pub struct Activation<'a> {
    thread: &'a Thread,
    stack: &'a Stack,
    /// The point just before it. The pointer is 0 if it is interpreted.
    at: Onwards<'a>,
    site: u32,
    turn: (u64, usize),
}

impl<'a> Activation<'a> {
    #[inline(always)]
    fn physical(&self) -> Physical<'a> {
        self.stack.require_turn(self.turn);
        if self.at.pointer == 0 {
            return Physical::Interpreted(self.at.frame);
        }
        let frame = self.thread.compiled_frame_at(self.at.pointer).expect("the walk found it");
        let index = frame.activations() - 1 - self.at.passed;
        Physical::Compiled(frame, index)
    }

    #[inline(always)]
    fn onwards(&self) -> Option<Onwards<'a>> {
        self.stack.require_turn(self.turn);
        Some(if self.at.pointer == 0 {
            Onwards::from(self.at.frame.parent()?)
        } else {
            Onwards { passed: self.at.passed + 1, ..self.at }
        })
    }

    /// The next older activation of its stack.
    pub fn caller(&self) -> Option<Activation<'a>> {
        self.caller_beyond(&mut 0, 0, |_| false)
    }

    /// Passes over as many callers as it can take from `count`, which is much quicker than visiting them, and gives the
    /// next. It stops early at a native function that `stops_at` picks. Any other function counts twice if its site has one
    /// of the bits of `doubled`, as when it is running a built-in that has no frame.
    #[inline(always)]
    pub fn caller_beyond(
        &self,
        count: &mut usize,
        doubled: u32,
        stops_at: impl Fn(&CallTarget) -> bool,
    ) -> Option<Activation<'a>> {
        Activation::search(self.thread, self.stack, self.onwards()?, count, doubled, stops_at)
    }

    #[inline(always)]
    fn search(
        thread: &'a Thread,
        stack: &'a Stack,
        start: Onwards<'a>,
        count: &mut usize,
        doubled: u32,
        stops_at: impl Fn(&CallTarget) -> bool,
    ) -> Option<Activation<'a>> {
        let mut skip = Skip { left: *count, doubled, stops_at };
        let found = skip.search(thread, start);
        *count = skip.left;
        let (at, site) = found?;
        Some(Activation { thread, stack, at, site, turn: stack.turn() })
    }

    /// The code that it runs.
    #[inline(always)]
    pub fn target(&self) -> Gc<CallTarget> {
        match self.physical() {
            Physical::Interpreted(frame) => frame.function().target(),
            Physical::Compiled(frame, index) => frame.target(index),
        }
    }

    /// Prefer [`Activation::target`]: a closure that was optimized away must be rebuilt, which discards the code.
    pub fn function(&self) -> Gc<Closure> {
        self.slot(0).and_then(Value::as_function).expect("slot 0 holds a function")
    }

    /// See [`Frame::at`]. It is 0 until one is set.
    #[inline]
    pub fn site(&self) -> u32 {
        self.stack.require_turn(self.turn);
        self.site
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
        if matches!(self.physical(), Physical::Compiled(frame, index) if frame.has_repeated(index)) {
            return true;
        }
        let mut next = self.onwards();
        while let Some(at) = next {
            let site = match self.thread.compiled_frame_at(at.pointer) {
                Some(compiled) if at.passed == compiled.activations() => {
                    next = Some(Onwards { pointer: compiled.callers_stack_pointer(), passed: 0, ..at });
                    continue;
                }
                Some(compiled) => compiled.point(compiled.activations() - 1 - at.passed).site,
                None if at.frame.role.get() != Role::Guest && at.frame.site.get() & TAIL_CALLING == 0 => {
                    next = at.frame.parent().map(Onwards::from);
                    continue;
                }
                None => at.frame.site.get(),
            };
            return site & TAIL_CALLING != 0;
        }
        false
    }

    /// The top of its frame.
    #[inline]
    pub fn slot_count(&self) -> usize {
        match self.physical() {
            Physical::Interpreted(frame) => frame.top(),
            Physical::Compiled(frame, index) => frame.point(index).slots.len(),
        }
    }

    /// None beyond the top.
    #[inline]
    pub fn slot(&self, slot: usize) -> Option<Value> {
        match self.physical() {
            Physical::Interpreted(frame) => frame.argument(slot),
            Physical::Compiled(frame, index) if slot >= frame.point(index).slots.len() => None,
            Physical::Compiled(frame, index) => {
                let is_rebuilt =
                    self.stack.rebuilt.borrow().iter().any(|other| other.stack_pointer == frame.stack_pointer);
                let direct = if is_rebuilt { None } else { frame.slot(index, slot, &[]) };
                direct.or_else(|| Some(self.with_rebuilt(&frame, index, |slots| slots[slot])))
            }
        }
    }

    /// Does nothing for slot 0, or beyond the top. A compiled activation goes on in the interpreter.
    pub fn set_slot(&self, slot: usize, value: Value) {
        if slot == 0 || slot >= self.slot_count() {
            return;
        }
        // If this keeps happening, it costs the function its own code, but not its callers theirs.
        self.target().set_inlining(Inlining::Never);
        match self.physical() {
            Physical::Interpreted(frame) => frame.set(slot, value),
            Physical::Compiled(frame, index) => self.with_rebuilt(&frame, index, |slots| slots[slot] = value),
        }
        // A suspended coroutine's stack is traced only if it has run.
        if !std::ptr::eq(self.stack, self.thread.stack()) {
            self.thread.tenure(&value);
        }
    }

    fn with_rebuilt<R>(&self, frame: &CompiledFrame, activation: usize, access: impl FnOnce(&mut [Value]) -> R) -> R {
        let mut all = self.stack.rebuilt.borrow_mut();
        let index = all.iter().position(|other| other.stack_pointer == frame.stack_pointer).unwrap_or(all.len());
        if index == all.len() {
            all.push(frame.rebuild(self.thread));
            all[index].activations.iter().for_each(|activation| self.thread.tenure(&activation.slots));
            if frame.code.status.get() == Status::Linked && frame.code.owner().discarded.get() >= DISCARDS_BEFORE_BLAME
            {
                frame.target(activation).set_inlining(Inlining::Never);
            }
            frame.condemn(self.thread);
        }
        access(&mut all[index].activations[activation].slots)
    }
}

impl Thread {
    /// The activations of the running stack, newest first.
    pub fn activations(&self) -> impl Iterator<Item = Activation<'_>> {
        self.activations_of(self.stack())
    }

    /// [`Activation::caller_beyond`], starting with the newest activation of the running stack.
    #[inline(always)]
    pub fn activation_beyond(
        &self,
        count: &mut usize,
        doubled: u32,
        stops_at: impl Fn(&CallTarget) -> bool,
    ) -> Option<Activation<'_>> {
        Ceiling::require(Effects::Invalidates, "walks the stack");
        let start = Onwards::from(self.frames(self.stack()).next()?);
        Activation::search(self, self.stack(), start, count, doubled, stops_at)
    }

    /// The activations of the main stack, newest first.
    pub fn main_activations(&self) -> impl Iterator<Item = Activation<'_>> {
        self.activations_of(&self.stacks.main)
    }

    pub(crate) fn activations_of<'a>(&'a self, stack: &'a Stack) -> impl Iterator<Item = Activation<'a>> {
        Ceiling::require(Effects::Invalidates, "walks the stack");
        let start = self.frames(stack).next().map(Onwards::from);
        let newest = start.and_then(|start| Activation::search(self, stack, start, &mut 0, 0, |_| false));
        std::iter::successors(newest, Activation::caller)
    }

    /// The compiled frames that an interpreter's frame led to, newest first.
    pub(super) fn compiled_frames(&self, frame: &Frame) -> impl Iterator<Item = CompiledFrame> {
        let newest = self.compiled_frame_at(frame.exit.get());
        std::iter::successors(newest, |frame| self.compiled_frame_at(frame.callers_stack_pointer()))
    }

    pub(crate) fn compiled_frames_of<'a>(&'a self, stack: &'a Stack) -> impl Iterator<Item = CompiledFrame> {
        self.frames(stack).flat_map(|frame| self.compiled_frames(frame))
    }

    pub(crate) fn count_activations(&self) -> usize {
        let mut skip = Skip { left: usize::MAX, doubled: 0, stops_at: |_: &CallTarget| false };
        self.frames(self.stack()).next().and_then(|frame| skip.search(self, Onwards::from(frame)));
        usize::MAX - skip.left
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
