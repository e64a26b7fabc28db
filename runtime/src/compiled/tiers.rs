//! When a function or a loop is compiled, at which tier, and when the runtime gives up on it.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::Ordering;

use super::code::Code;
use super::counter::Total;
use super::pricing::Appraisal;
use super::queue::Queue;
use super::{Refusal, RunningLoop, Tier};
use crate::frame::Role;
use crate::options::{EngineOptions, Threshold};
use crate::{CallTarget, Fields, Frame, Gc, Node, Statement, Thread, Values, partial, with_probability};

/// After this many discarded compilations, the compiler stops guessing that a path stays untaken.
const CAUTIOUS_AFTER: u32 = 24;
/// After this many, it is a deoptimization cycle, and the function or loop stays interpreted.
pub(super) const MAX_RECOMPILATIONS: u32 = 48;
/// With an automatic threshold, the counts before which nothing is compiled, and its price is not even asked.
const LEAST_FOR_FIRST_TIER: u32 = 200;
const LEAST_FOR_LAST_TIER: u32 = 3000;
const LEAST_FOR_LOOP: u32 = 1000;
/// The most compilations of one engine that wait for a compiler thread. Whatever is still hot asks again.
const MAX_QUEUE_LENGTH: usize = 8;
/// What a compiled loop's frame needs above the stack's limit.
const LOOP_STACK: usize = perigord_graph::abi::MAX_FRAME_SIZE as usize + 1024;
const NEVER: i64 = i64::MAX;

/// The counters and the entry of a function or a loop.
#[derive(Fields)]
#[repr(C)]
pub(crate) struct Compilable {
    /// Counts interpreted calls and passes. While there is code, it is negative.
    countdown: Cell<i64>,
    /// Where calls go: the code, or the way to the interpreter.
    pub(super) entry: Cell<usize>,
    /// Counts them in the first tier.
    first_tier_countdown: Cell<i64>,
    total: Total,
    first_tier_total: Total,
    pub(super) linked: Cell<u64>,
    pub(super) compiling: Cell<Option<u64>>,
    pub(super) discarded: Cell<u32>,
    pub(super) first_tier_size: Cell<u32>,
    /// The top of the frame that a loop's code was made for.
    slots: Cell<usize>,
    /// The code of its function that a hot loop was last left to.
    left_to: Cell<u64>,
    /// The address of a frame that is finishing a pass which it began in the loop's code.
    pub(crate) left_by: Cell<usize>,
    pub(super) size: Cell<usize>,
    pub(super) is_loop: bool,
    pub(super) tier: Cell<Option<Tier>>,
    /// It has been seen to be no small leaf, so the first tier need not look again.
    pub(super) is_nontrivial: Cell<bool>,
    /// It has had code of the last tier, so its profiles need no more counting.
    is_proven: Cell<bool>,
    appraisal: Cell<Appraisal>,
    /// What had been counted when its code last changed.
    counted_before: Cell<u64>,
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
            first_tier_size: Cell::new(0),
            is_nontrivial: Cell::new(false),
            is_proven: Cell::new(false),
            appraisal: Cell::default(),
            counted_before: Cell::new(0),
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
            _ if self.is_loop => least_for_loop(options),
            _ if options.compile_immediately => 0,
            _ if options.multi_tier => least_for_first_tier(options),
            _ => least_for_last_tier(options),
        };
        i64::from(threshold) << self.backoff()
    }

    fn backoff(&self) -> u32 {
        (self.discarded.get() / 3).min(8)
    }

    fn counted(&self) -> u64 {
        self.totals().iter().sum()
    }

    fn appraise(&self, thread: &Thread, root: &dyn Node) {
        if !self.appraisal.get().is_made() {
            self.appraisal.set(Appraisal::new(thread, root, self.counted()));
        }
    }

    /// Whether a compilation has been paid for. If not, it sets when to ask again.
    fn has_paid(&self, thread: &Thread, tier: Tier, root: &dyn Node) -> bool {
        let options = &thread.options.engine;
        let threshold = match tier {
            _ if self.is_loop => options.osr_compilation_threshold,
            _ if options.compile_immediately && !self.has_code() => return true,
            Tier::First => options.first_tier_compilation_threshold,
            Tier::Last => options.last_tier_compilation_threshold,
        };
        self.appraise(thread, root);
        if threshold != Threshold::Auto {
            return true;
        }
        let mut due = self.appraisal.get().counts_to_pay(thread, tier, !self.has_code()) << self.backoff();
        if let (false, Threshold::Count(last)) = (self.is_loop, options.last_tier_compilation_threshold) {
            due = due.min(last.into());
        }
        let paid = self.counted() - self.counted_before.get();
        if paid >= due {
            return true;
        }
        // The price falls as the compiler warms up, or becomes idle.
        let counts = (due - paid).min(paid / 2 + 1) as i64;
        match self.has_code() {
            true => self.first_tier_total.restart(&self.first_tier_countdown, counts),
            false => self.total.restart(&self.countdown, counts),
        }
        false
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
        self.counted_before.set(self.counted());
        self.ask_again_later(thread);
    }

    fn ask_again_later(&self, thread: &Thread) {
        let options = &thread.options.engine;
        let between = least_for_last_tier(options).saturating_sub(least_for_first_tier(options));
        self.first_tier_total.restart(&self.first_tier_countdown, i64::from(between.max(1)) << self.backoff());
        self.total.restart(&self.countdown, if self.has_code() { -1 } else { self.threshold(thread) });
    }

    pub(super) fn is_cautious(&self) -> bool {
        self.discarded.get() >= CAUTIOUS_AFTER && !self.too_large_for_caution.get()
    }

    /// Each path that runs for the first time may discard the code. That is no cycle for as long as the code grows.
    pub(super) fn note_size(&self, nodes: usize) {
        self.size.set(nodes);
        match self.tier.get() {
            Some(Tier::First) => self.first_tier_size.set(nodes as u32),
            _ => self.is_proven.set(true),
        }
        if nodes > self.largest.get() {
            self.largest.set(nodes);
            self.discarded.set(self.discarded.get().min(CAUTIOUS_AFTER));
        }
    }

    /// How many failed guesses its code of this tier outlives.
    pub(super) fn spare_guesses(&self, thread: &Thread, tier: Tier) -> usize {
        let spare = self.appraisal.get().guesses_to_pay(thread, tier) << self.backoff().min(3);
        if thread.options.engine.background_compilation { spare } else { 0 }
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
        // It was counted as its successor began.
        self.discarded.set(self.discarded.get() + u32::from(self.compiling.get().is_none()));
        self.wait(thread);
        if self.discarded.get() >= MAX_RECOMPILATIONS {
            thread.statistics.borrow_mut().compilations += 1;
            thread.refuse(self, name, &Refusal::Bailout("a deoptimization cycle".into()));
        }
    }
}

fn least_for_first_tier(options: &EngineOptions) -> u32 {
    options.first_tier_compilation_threshold.count().unwrap_or(LEAST_FOR_FIRST_TIER.min(least_for_last_tier(options)))
}

fn least_for_last_tier(options: &EngineOptions) -> u32 {
    options.last_tier_compilation_threshold.count().unwrap_or(LEAST_FOR_LAST_TIER)
}

fn least_for_loop(options: &EngineOptions) -> u32 {
    options.osr_compilation_threshold.count().unwrap_or(LEAST_FOR_LOOP)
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
        let options = &self.options.engine;
        let is_automatic = options.background_compilation && options.last_tier_compilation_threshold == Threshold::Auto;
        let tier = match target.tier() {
            None if options.multi_tier && !(is_automatic && target.tiers.is_proven.get()) => Tier::First,
            Some(Tier::Last) => return target.tiers.wait(self),
            _ => Tier::Last,
        };
        self.compile_when_possible(target, &target.tiers, tier, None, target.body().as_node());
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
            target.tiers.appraise(self, target.body().as_node());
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
                // The function may not be called again before this activation ends.
                self.continue_compilation(&target.tiers);
                return None;
            }
            self.compile_loop(target, node, tiers, slots, frame.site.get());
        }
        if !tiers.has_code() || tiers.slots.get() != slots {
            return None;
        }
        // Calls that follow should not pay for entering the loop's code each time.
        target.tiers.total.skip(&target.tiers.countdown, i64::from(least_for_loop(&self.options.engine) / 8));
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
        let between = least_for_loop(&self.options.engine);
        target.tiers.first_tier_total.restart(&target.tiers.first_tier_countdown, between.into());
        if !tiers.has_code() && tiers.countdown.get() < NEVER / 2 {
            tiers.add(between.into());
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
        self.compile_when_possible(target, tiers, Tier::Last, Some(running_loop), node.as_node());
    }

    pub(super) fn code(&self, id: u64) -> Option<Rc<Code>> {
        self.jit.codes.by_id.borrow().get(&id).cloned()
    }

    fn compile_when_possible(
        &self,
        target: Gc<CallTarget>,
        owner: &Compilable,
        tier: Tier,
        at: Option<RunningLoop>,
        root: &dyn Node,
    ) {
        let options = &self.options.engine;
        owner.ask_again_later(self);
        if owner.compiling.get().is_some() {
            return self.continue_compilation(owner);
        }
        if !options.compile_only.admits(target.name()) || owner.discarded.get() >= MAX_RECOMPILATIONS {
            return owner.give_up();
        }
        if !owner.has_paid(self, tier, root) {
            return;
        }
        if !self.start_compiler() {
            return owner.give_up();
        }
        if self.split_if_polluted(target) {
            return owner.wait(self);
        }
        let background = options.background_compilation;
        if !background || self.has_time_to_compile() {
            self.start_compilation(target, owner, tier, at, background);
        }
    }

    /// Whether a compilation in the background may begin now.
    pub(super) fn has_time_to_compile(&self) -> bool {
        self.jit.pace.allows_evaluation() && self.queue().is_some_and(|queue| queue.waiting() < MAX_QUEUE_LENGTH)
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
