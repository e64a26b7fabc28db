//! When a function or a loop is compiled, at which tier, and when the runtime gives up on it.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::code::Code;
use super::counter::Total;
use super::queue::Queue;
use super::{Refusal, RunningLoop, Tier};
use crate::frame::Role;
use crate::{CallTarget, Fields, Frame, Gc, Statement, Thread, Values, partial, with_probability};

/// After this many discarded compilations, the compiler stops guessing that a path stays untaken.
const CAUTIOUS_AFTER: u32 = 24;
/// After this many, it is a deoptimization cycle, and the function or loop stays interpreted.
const MAX_RECOMPILATIONS: u32 = 48;
/// Code of no more nodes than this is cheap to make again, and goes at its first failed guess.
const SMALL_CODE: usize = 200;
const NODES_PER_SPARE_GUESS: usize = 4;
/// The most compilations of one engine that wait for a compiler thread. Whatever is still hot asks again.
const MAX_QUEUE_LENGTH: usize = 8;
/// With a background thread, partial evaluation takes at most one part in this many of the guest's time, after a start.
const FOREGROUND_SHARE: u32 = 4;
const FOREGROUND_ALLOWANCE: Duration = Duration::from_millis(20);
/// What a compiled loop's frame needs above the stack's limit.
const LOOP_STACK: usize = perigord_graph::abi::MAX_FRAME_SIZE as usize + 1024;
const NEVER: i64 = i64::MAX;

/// The counters and the entry of a function or a loop.
#[derive(Fields)]
pub(crate) struct Compilable {
    /// Where calls go: the code, or the way to the interpreter.
    pub(super) entry: Cell<usize>,
    /// Counts interpreted calls and passes. While there is code, it is negative.
    countdown: Cell<i64>,
    /// Counts them in the first tier.
    first_tier_countdown: Cell<i64>,
    total: Total,
    first_tier_total: Total,
    pub(super) is_loop: bool,
    pub(super) tier: Cell<Option<Tier>>,
    pub(super) linked: Cell<u64>,
    pub(super) compiling: Cell<Option<u64>>,
    pub(super) discarded: Cell<u32>,
    /// The top of the frame that a loop's code was made for.
    slots: Cell<usize>,
    /// The code of its function that a hot loop was last left to.
    left_to: Cell<u64>,
    /// The address of a frame that is finishing a pass which it began in the loop's code.
    pub(crate) left_by: Cell<usize>,
    pub(super) size: Cell<usize>,
    /// A graph of it was seen to hold a call, so the first tier need not evaluate it to find that out.
    pub(super) calls: Cell<bool>,
    /// Its graph passed the size limit, so no caller need evaluate it again.
    pub(super) too_large: Cell<bool>,
    pub(super) too_large_for_caution: Cell<bool>,
    /// The most nodes that any of its code has had.
    largest: Cell<usize>,
}

#[partial]
impl Compilable {
    #[inline(always)]
    pub(crate) fn entry(&self) -> usize {
        self.entry.get()
    }

    /// Counts in the first tier. True when it is time for the last.
    #[inline(always)]
    pub(crate) fn count(&self) -> bool {
        let left = self.first_tier_countdown.get() - 1;
        self.first_tier_countdown.set(left);
        with_probability(left < 0, 0.001)
    }
}

impl Compilable {
    fn new(thread: &Thread, is_loop: bool, enabled: bool) -> Self {
        let this = Compilable {
            entry: Cell::new(thread.general_entry.get()),
            countdown: Cell::new(NEVER),
            first_tier_countdown: Cell::new(NEVER),
            total: Total::starting_at(NEVER),
            first_tier_total: Total::starting_at(NEVER),
            is_loop,
            tier: Cell::new(None),
            linked: Cell::new(0),
            compiling: Cell::new(None),
            discarded: Cell::new(0),
            slots: Cell::new(0),
            left_to: Cell::new(0),
            left_by: Cell::new(0),
            size: Cell::new(0),
            calls: Cell::new(false),
            too_large: Cell::new(false),
            too_large_for_caution: Cell::new(false),
            largest: Cell::new(0),
        };
        if enabled && thread.jit.factory.get().is_some() {
            this.total.restart(&this.countdown, (this.threshold(thread) - 1).max(0));
        }
        this
    }

    pub(crate) fn function(thread: &Thread, native: bool) -> Self {
        Compilable::new(thread, false, !native)
    }

    pub(crate) fn of_loop(thread: &Thread) -> Self {
        Compilable::new(thread, true, thread.options.engine.osr)
    }

    /// How long the interpreter runs before the next compilation. It doubles with every third one that was discarded.
    fn threshold(&self, thread: &Thread) -> i64 {
        let options = &thread.options.engine;
        let threshold = match () {
            _ if self.is_loop => options.osr_compilation_threshold,
            _ if options.compile_immediately => 0,
            _ if options.multi_tier => options.first_tier_compilation_threshold,
            _ => options.last_tier_compilation_threshold,
        };
        i64::from(threshold) << (self.discarded.get() / 3).min(8)
    }

    /// Counts in the interpreter. True when there is code, or it is time for some.
    #[inline(always)]
    pub(crate) fn count_interpreted(&self) -> bool {
        let left = self.countdown.get() - 1;
        self.countdown.set(left);
        left < 0
    }

    #[inline(always)]
    pub(crate) fn add(&self, passes: i64) {
        self.countdown.set(self.countdown.get() - passes);
    }

    #[inline(always)]
    pub(crate) fn has_code(&self) -> bool {
        self.tier.get().is_some()
    }

    /// What the interpreter and the first tier have counted.
    pub(crate) fn totals(&self) -> [u64; 2] {
        [self.total.get(&self.countdown), self.first_tier_total.get(&self.first_tier_countdown)]
    }

    /// Starts both counts afresh.
    pub(super) fn wait(&self, thread: &Thread) {
        let options = &thread.options.engine;
        let between = options.last_tier_compilation_threshold.saturating_sub(options.first_tier_compilation_threshold);
        self.first_tier_total
            .restart(&self.first_tier_countdown, i64::from(between.max(1)) << (self.discarded.get() / 3).min(8));
        self.total.restart(&self.countdown, if self.has_code() { -1 } else { self.threshold(thread) });
    }

    pub(super) fn is_cautious(&self) -> bool {
        self.discarded.get() >= CAUTIOUS_AFTER && !self.too_large_for_caution.get()
    }

    /// Each path that runs for the first time may discard the code. That is no cycle for as long as the code grows.
    pub(super) fn note_size(&self, nodes: usize) {
        self.size.set(nodes);
        if nodes > self.largest.get() {
            self.largest.set(nodes);
            self.discarded.set(self.discarded.get().min(CAUTIOUS_AFTER));
        }
    }

    /// How many failed guesses its newest code outlives. They cost less than new code will, so a rare path costs no
    /// compilation, and several share one. But a common path is slow meanwhile, so the number starts low.
    pub(super) fn spare_guesses(&self) -> usize {
        (self.size.get().saturating_sub(SMALL_CODE) / NODES_PER_SPARE_GUESS) << (self.discarded.get() / 3).min(3)
    }

    /// Keeps whatever code there is, and compiles no more.
    pub(super) fn give_up(&self) {
        self.first_tier_total.restart(&self.first_tier_countdown, NEVER);
        self.total.restart(&self.countdown, if self.has_code() { -1 } else { NEVER });
    }

    pub(super) fn cancel(&self, thread: &Thread) {
        if let Some(code) = self.compiling.take().and_then(|id| thread.code(id)) {
            code.heat.store(0, Ordering::Relaxed);
        }
        self.discarded.set(self.discarded.get() + 1);
        self.wait(thread);
    }

    pub(super) fn unlink(&self, thread: &Thread, name: &str) {
        self.entry.set(thread.general_entry.get());
        self.tier.set(None);
        self.discarded.set(self.discarded.get() + 1);
        self.wait(thread);
        if self.discarded.get() >= MAX_RECOMPILATIONS {
            thread.statistics.borrow_mut().compilations += 1;
            thread.refuse(self, name, &Refusal::Bailout("a deoptimization cycle".into()));
        }
    }
}

impl CallTarget {
    /// The tier of the code that calls lead to.
    #[doc(hidden)]
    pub fn tier(&self) -> Option<Tier> {
        self.tiers.tier.get()
    }
}

#[partial]
impl Thread {
    #[boundary(invalidates)]
    #[cold]
    pub(crate) fn function_is_hot(&self, target: Gc<CallTarget>) {
        let tier = match target.tier() {
            None if self.options.engine.multi_tier => Tier::First,
            Some(Tier::Last) => return target.tiers.wait(self),
            _ => Tier::Last,
        };
        self.compile_when_possible(target, &target.tiers, tier, None);
    }
}

impl Thread {
    /// Compiles a function now, on this thread. Returns whether it then has code of that tier.
    #[doc(hidden)]
    pub fn compile(&self, target: Gc<CallTarget>, tier: Tier) -> bool {
        if !target.is_native() && self.start_compiler() {
            if let Some(code) = target.tiers.compiling.get().and_then(|id| self.code(id)) {
                self.discard(&code, "it is compiled on demand");
            }
            self.start_compilation(target, &target.tiers, tier, None, false);
        }
        target.tier() == Some(tier)
    }

    /// Runs the rest of a loop in compiled code, if there is any by now. The activation has made `trips` passes.
    #[inline(never)]
    pub(crate) fn loop_is_hot(
        &self,
        frame: &Frame,
        target: Gc<CallTarget>,
        node: &dyn Statement,
        tiers: &Compilable,
        trips: i64,
    ) -> Option<Values> {
        let slots = frame.top();
        if !tiers.has_code() {
            // Short loops in a function that is called often are served by the function's own code. One that gets hot
            // again after that code has come is in an older activation, which may last for any time.
            let is_served = match target.tiers.has_code() {
                true => tiers.left_to.replace(target.tiers.linked.get()) != target.tiers.linked.get(),
                false => target.tiers.compiling.get().is_some(),
            };
            if is_served && trips < tiers.threshold(self) / 2 {
                tiers.wait(self);
                return None;
            }
            self.compile_loop(target, node, tiers, slots, frame.site.get());
        }
        if !tiers.has_code() || tiers.slots.get() != slots {
            return None;
        }
        // Calls that follow should not pay for entering the loop's code each time.
        target.tiers.total.skip(&target.tiers.countdown, i64::from(self.options.engine.osr_compilation_threshold / 8));
        Some(self.with_stack_room(LOOP_STACK, || {
            frame.role.set(Role::TakenOver);
            // SAFETY: the code was made for this loop and this many slots, and `frame` is the thread's.
            let result = unsafe { self.enter_code(tiers.entry(), frame.base as usize, frame.base, 0) };
            if frame.role.replace(Role::Guest) == Role::TakenOver {
                frame.top.set(self.jit.loop_top.get());
            }
            result
        }))
    }

    /// Whether an activation in the first tier should leave it, to go on in the loop's own code.
    pub(crate) fn first_tier_loop_is_hot(
        &self,
        target: Gc<CallTarget>,
        node: &dyn Statement,
        tiers: &Compilable,
        slots: usize,
        site: u32,
    ) -> bool {
        if target.tier() == Some(Tier::First) {
            self.function_is_hot(target);
            return false;
        }
        // The function has better code, or none, and this activation is still running.
        let between = self.options.engine.osr_compilation_threshold;
        target.tiers.first_tier_total.restart(&target.tiers.first_tier_countdown, between.into());
        if !tiers.has_code() && tiers.countdown.get() < NEVER / 2 {
            self.compile_loop(target, node, tiers, slots, site);
        }
        self.jit.leaves_quietly.set(tiers.has_code());
        tiers.has_code()
    }

    fn compile_loop(&self, target: Gc<CallTarget>, node: &dyn Statement, tiers: &Compilable, slots: usize, site: u32) {
        // SAFETY: a trait object is two words, in the order that method graphs use.
        let node = unsafe { std::mem::transmute::<&dyn Statement, &'static dyn Statement>(node) };
        let words = perigord_method::to_words(&node);
        if tiers.compiling.get().is_none() {
            tiers.slots.set(slots);
        }
        let running_loop = RunningLoop { node: [words[0], words[1]], slots, site };
        self.compile_when_possible(target, tiers, Tier::Last, Some(running_loop));
    }

    pub(super) fn code(&self, id: u64) -> Option<Rc<Code>> {
        self.jit.codes.by_id.borrow().get(&id).cloned()
    }

    fn compile_when_possible(&self, target: Gc<CallTarget>, owner: &Compilable, tier: Tier, at: Option<RunningLoop>) {
        let (jit, options) = (&self.jit, &self.options.engine);
        owner.wait(self);
        if let Some(code) = owner.compiling.get().and_then(|id| self.code(id)) {
            code.heat.fetch_add(1, Ordering::Relaxed);
            return;
        }
        if !options.compile_only.admits(target.name())
            || owner.discarded.get() >= MAX_RECOMPILATIONS
            || !self.start_compiler()
        {
            return owner.give_up();
        }
        if self.split_if_polluted(target) {
            return;
        }
        let background = options.background_compilation && self.queue().is_some();
        if background {
            let allowed = FOREGROUND_ALLOWANCE + jit.started.get_or_init(Instant::now).elapsed() / FOREGROUND_SHARE;
            if jit.foreground_time.get() > allowed
                || self.queue().is_some_and(|queue| queue.waiting() >= MAX_QUEUE_LENGTH)
            {
                return;
            }
        }
        self.start_compilation(target, owner, tier, at, background);
    }

    /// Drops the engine's compilations that have not begun, and waits for the others.
    #[doc(hidden)]
    pub fn stop_compiler(&self) {
        self.jit.queue.get().into_iter().for_each(Queue::drain);
    }

    fn queue(&self) -> Option<&Queue> {
        let space = self.jit.space.get()?;
        Some(self.jit.queue.get_or_init(|| Queue::new(space.borrow().emitter(), self.interrupter())))
    }
}
