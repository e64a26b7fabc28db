//! When the collector works, on what, and for how long. Work is counted in bytes scanned, so no clock decides anything.

use std::cell::Cell;

use crate::heap::collect::{Collector, Pause};
use crate::heap::cycle::Phase;
use crate::heap::minor::Cost;
use crate::heap::mutator::Mutator;
use crate::system::huge_pages::has_one_engine;
use crate::system::pages::small_address_space;
use crate::system::requests::Request;

/// The least allocation between two minor collections.
const MIN_NURSERY: usize = 1024 * 1024;
/// The same for the only engine of a process, as it starts. Most of what a program makes while it loads survives.
const FIRST_NURSERY: usize = 4 * 1024 * 1024;
/// Growth alone calls for no cycle in such an engine before it has allocated this much.
const LOADING: usize = 24 * 1024 * 1024;
/// A minor collection that costs much stretches the next interval, up to this.
const MAX_NURSERY: usize = 24 * 1024 * 1024;
/// The work of a slice, and the allocation between two.
pub(crate) const SLICE: usize = 448 * 1024;
const INTERVAL: usize = 64 * 1024;
/// The shortest of both, as a percentage. Allocation is counted by whole holes, so slices come no closer.
const MIN_PACED_SLICE: usize = 25;
/// The least growth of the old generation that calls for a cycle.
const MIN_OLD_GROWTH: usize = 4 * 1024 * 1024;
/// Only a cycle frees code. One is due once new code, with its tables, outweighs both the live heap and the
/// code that the last one kept, within these bounds.
const MIN_CODE_GROWTH: usize = 4 * 1024 * 1024;
const MAX_CODE_GROWTH: usize = 128 * 1024 * 1024;
/// Old garbage goes, at the latest, once allocation has passed the live heap this many times over.
const CYCLE_AFTER_TURNOVERS: usize = 32;
/// The same, once the guest waits for finalizers or weak entries.
const CYCLE_AFTER_TURNOVERS_WHEN_WATCHED: usize = 8;
/// The finalizers that run after a slice, beside a share of those that wait.
const FINALIZERS_PER_SLICE: usize = 1024;
/// What `StressGC` takes an allocation to be.
const STRESS_OBJECT_SIZE: usize = 48;

/// How the collector spaces its work. See [`Collector::tune`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tuning {
    /// By what percentage the heap may grow, from what a cycle left, before the next starts: from 10 to 900.
    pub growth: usize,
    /// The allocation between two minor collections, as a percentage of the old objects. None lets their cost decide.
    pub nursery: Option<usize>,
    /// The work for each byte of allocation, as a percentage of the usual: from 10 to 1,000.
    pub speed: usize,
    /// The length of a slice, and of the interval between two, as a percentage of the usual: from 25 to 100,000.
    pub slice: usize,
}

impl Default for Tuning {
    fn default() -> Tuning {
        Tuning { growth: 100, nursery: None, speed: 100, slice: 100 }
    }
}

#[derive(Default)]
pub(super) struct Pace {
    tuning: Cell<Tuning>,
    is_stopped: Cell<bool>,
    /// Whether young objects wait until a cycle is due.
    pub(super) waits_for_cycle: Cell<bool>,
    /// The allocation that calls for the next minor collection, and what their cost alone would make it.
    nursery: Cell<usize>,
    thrifty_nursery: Cell<usize>,
    spent_since_marking: Cell<usize>,
    /// What that was when the cycle fell due, and by how much the heap of that time may grow.
    cycle_allowance: Cell<(usize, usize)>,
    /// What the last marking found of the objects that it began with: on the heap, outside it, and as code.
    live: Cell<usize>,
    outside: Cell<usize>,
    code: Cell<usize>,
    /// How much of that was the buffers of weak tables.
    weak: Cell<usize>,
    new_code: Cell<usize>,
    random: Cell<u64>,
}

impl Pace {
    /// What a step that cannot be divided may count on.
    pub(super) fn least_work(&self) -> usize {
        SLICE / 4
    }

    /// A weak table is as large as the garbage that it has referred to. If that counted in full, each cycle would allow more.
    fn growth(&self, live: usize) -> usize {
        (live - self.weak.get().min(live) / 8 * 7) / 100 * self.tuning.get().growth
    }

    fn below(&self, bound: usize) -> usize {
        self.random.update(|state| state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
        (self.random.get() >> 33) as usize % bound
    }
}

impl<'a> Collector<'a> {
    fn pace(self) -> &'a Pace {
        &self.0.heap.pace
    }

    /// While stopped, it collects only when asked to.
    pub fn set_stopped(self, stopped: bool) {
        self.pace().is_stopped.set(stopped);
        self.plan_next_slice(false);
    }

    /// See [`Collector::set_stopped`].
    pub fn is_stopped(self) -> bool {
        self.pace().is_stopped.get()
    }

    /// With `false`, young objects are collected only when a cycle is due, and only a cycle finalizes any.
    pub fn set_generational(self, generational: bool) {
        self.pace().waits_for_cycle.set(!generational);
        self.tune(self.tuning());
    }

    /// Sets [`Tuning::growth`] alone.
    pub fn set_growth(self, percent: usize) {
        self.tune(Tuning { growth: percent, ..self.tuning() });
    }

    /// What is in force.
    pub fn tuning(self) -> Tuning {
        self.pace().tuning.get()
    }

    /// A number beyond its range counts as the nearest within.
    pub fn tune(self, Tuning { growth, nursery, speed, slice }: Tuning) {
        let (growth, nursery) = (growth.clamp(10, 900), nursery.map(|percent| percent.clamp(1, 100)));
        self.pace().tuning.set(Tuning {
            growth,
            nursery,
            speed: speed.clamp(10, 1000),
            slice: slice.clamp(MIN_PACED_SLICE, 100_000),
        });
        self.choose_nursery();
        self.plan_next_slice(false);
    }

    /// Collects if that is due, for a host that allocates and runs no guest code. Finalizers wait until it does.
    #[doc(hidden)]
    #[inline]
    pub fn collect_if_due(self) {
        if self.0.requests.take(Request::COLLECT) {
            self.run_when_due();
            if self.has_finalizers_due() {
                self.0.requests.add(Request::FINALIZE);
            }
        }
    }

    /// Accounts for code that has been installed.
    pub(crate) fn count_code(self, bytes: usize) {
        self.pace().new_code.update(|before| before + bytes);
        if self.code_has_grown() {
            self.hasten_minor();
        }
    }

    #[inline]
    pub(crate) fn count_stack_work(self, work: usize) {
        self.0.heap.minor.stack_work.update(|before| before + work);
    }

    /// Has a minor collection start at the next safepoint.
    pub(crate) fn hasten_minor(self) {
        self.pace().nursery.update(|nursery| nursery.min(self.0.heap.spent.get()));
        self.0.requests.add(Request::COLLECT);
    }

    fn code_has_grown(self) -> bool {
        let pace = self.pace();
        pace.new_code.get() > pace.live.get().max(pace.code.get()).clamp(MIN_CODE_GROWTH, MAX_CODE_GROWTH)
    }

    /// The growth since the last marking, in tenths of what is allowed.
    fn tenths_grown(self) -> usize {
        let (thread, pace) = (self.0, self.pace());
        // What objects own counts too: a dead function is small on the heap, and keeps all the nodes of its source.
        let kept = pace.live.get() + pace.outside.get();
        let grown = thread.heap.old_bytes.get().saturating_add(thread.bytes_outside()).saturating_sub(kept);
        grown / (pace.growth(kept).max(MIN_OLD_GROWTH) / 10)
    }

    fn cycle_is_due(self) -> bool {
        let (thread, pace) = (self.0, self.pace());
        let turnovers =
            if thread.observes_garbage() { CYCLE_AFTER_TURNOVERS_WHEN_WATCHED } else { CYCLE_AFTER_TURNOVERS };
        let allowed = match pace.waits_for_cycle.get() {
            true => pace.growth(pace.live.get()).max(MIN_NURSERY),
            false => turnovers * (pace.live.get() + MIN_NURSERY),
        };
        // While a program loads, nearly all that survives is alive.
        let is_loading = has_one_engine() && pace.live.get() == 0 && self.spent_since_marking() < LOADING;
        self.tenths_grown() >= 10 && !is_loading
            || self.code_has_grown()
            || pace.spent_since_marking.get() >= allowed
            || thread.options.engine.stress_gc.is_some()
    }

    /// A marking that the program began by steps is left to those, until a cycle is due in any case.
    fn cycle_wants_slices(self) -> bool {
        match self.0.heap.cycle.phase.get() {
            Phase::Idle => false,
            Phase::Marking => self.cycle_is_due(),
            Phase::Clearing | Phase::Sweeping => true,
        }
    }

    fn spent_since_marking(self) -> usize {
        self.pace().spent_since_marking.get().saturating_add(self.0.heap.spent.get())
    }

    /// As a cycle begins to mark, or to sweep. It is late once the program has allocated half of what the heap may grow by.
    pub(super) fn allow_for_cycle(self) {
        let size = self.0.heap.old_bytes.get().saturating_add(self.0.bytes_outside());
        self.pace().cycle_allowance.set((self.spent_since_marking(), self.pace().growth(size).max(MIN_OLD_GROWTH)));
    }

    /// The work of the next slice. It grows while the collector falls behind.
    fn slice_work(self) -> usize {
        let (heap, pace, tuning) = (&self.0.heap, self.pace(), self.tuning());
        let attempts = heap.minor.attempts.get();
        if self.0.options.engine.stress_gc.is_some() {
            // Most are long enough for a minor collection, which is what finds a missing root.
            let most = if pace.below(3) == 0 { 4096 << attempts.min(32) } else { 4096 + 2 * heap.bytes() };
            return 1 + pace.below(most);
        }
        let late = heap.spent.get().saturating_sub(pace.nursery.get()) / pace.nursery.get().max(MAX_NURSERY / 2);
        let (spent_before, allowed) = pace.cycle_allowance.get();
        let spent = if self.cycle_wants_slices() { self.spent_since_marking().saturating_sub(spent_before) } else { 0 };
        let behind = attempts / 16 + late + (spent / (allowed / 10).max(1)).saturating_sub(5);
        // Catching up is not the program's to slow.
        let slice = SLICE / 100 * tuning.slice;
        (slice / 100 * tuning.speed).saturating_add((slice / 100 * tuning.speed.max(100)).saturating_mul(behind))
    }

    /// Answers a request for a slice. Returns whether a weak entry went.
    pub(crate) fn run_when_due(self) -> bool {
        if self.is_stopped() {
            self.plan_next_slice(false);
            return false;
        }
        self.pause(self.slice_work(), &mut |pause| {
            let (heap, work) = (pause.heap, pause.budget);
            if heap.minor.is_under_way.get() || heap.spent.get() >= self.pace().nursery.get() {
                pause.advance_minor();
                if !heap.minor.is_under_way.get() && heap.cycle.phase.get() == Phase::Idle && self.cycle_is_due() {
                    // Its marking waits for the next slice, so one allocation does not free what the last has just made.
                    return pause.begin_cycle();
                }
                // Otherwise a program that fills the nursery at one stroke could keep the cycle waiting for ever.
                pause.budget = pause.budget.max(if heap.minor.is_under_way.get() { 0 } else { work / 4 });
            }
            if self.cycle_wants_slices() {
                pause.advance_cycle();
            }
            pause.sweep_blocks();
        })
    }

    /// Does about this much work on a cycle, which it starts if need be. Returns whether that has ended.
    pub(crate) fn run_step(self, work: usize) -> bool {
        let mut has_ended = false;
        self.pause(work.max(self.slice_work()), &mut |pause: &mut Pause| {
            let heap = pause.heap;
            let is_idle = heap.cycle.phase.get() == Phase::Idle;
            if is_idle || heap.minor.is_under_way.get() || !self.pace().waits_for_cycle.get() {
                pause.advance_minor();
            }
            if !heap.minor.is_under_way.get() {
                pause.budget = work.max(1);
                if is_idle {
                    pause.begin_cycle();
                }
                pause.advance_cycle();
                has_ended = heap.cycle.phase.get() == Phase::Idle;
            }
        });
        has_ended
    }

    /// Spaces minor collections so that each costs a bounded share of the allocation before it, and its last slice is short.
    pub(super) fn size_nursery(self, cost: Option<Cost>) {
        let (heap, pace) = (&self.0.heap, self.pace());
        let (spent, old, before) = (heap.spent.take(), heap.old_bytes.get(), pace.thrifty_nursery.get());
        pace.spent_since_marking.update(|total| total.saturating_add(spent));
        pace.thrifty_nursery.set(match (cost, self.0.options.engine.stress_gc) {
            (cost, Some(count)) => (count as usize)
                .saturating_mul(STRESS_OBJECT_SIZE)
                .max(old / 4)
                .max(cost.map_or(0, |cost| cost.fixed_work / 2)),
            (None, _) if before == 0 && has_one_engine() => FIRST_NURSERY,
            (None, _) => before.clamp(MIN_NURSERY, MAX_NURSERY.min(MIN_NURSERY + 2 * old)),
            (Some(Cost { survived, fixed_work, final_work }), _) => (16 * survived)
                .max(before * 7 / 8)
                .min(spent.max(MIN_NURSERY).saturating_mul(SLICE) / final_work.max(1))
                .clamp(MIN_NURSERY, MAX_NURSERY)
                .max(4 * fixed_work),
        });
        self.choose_nursery();
    }

    fn choose_nursery(self) {
        let (pace, old) = (self.pace(), self.0.heap.old_bytes.get());
        let limits = [self.0.memory_limit(), small_address_space().map(|limit| limit / 4)];
        let most = limits.into_iter().flatten().min().map_or(usize::MAX, |limit| (limit / 4).max(MIN_NURSERY));
        pace.nursery.set(most.min(match self.tuning().nursery {
            _ if self.0.options.engine.stress_gc.is_some() => pace.thrifty_nursery.get(),
            _ if pace.waits_for_cycle.get() => {
                pace.growth(pace.live.get()).saturating_sub(pace.spent_since_marking.get()).max(MIN_NURSERY)
            }
            Some(percent) => (old / 100 * percent).max(MIN_NURSERY),
            None => pace.thrifty_nursery.get(),
        }));
    }

    /// `live` is what a cycle marked of the objects that it began with. The newer ones own `new_outside` bytes.
    pub(super) fn after_marking(self, live: usize, weak: usize, new_outside: usize) {
        let (thread, pace) = (self.0, self.pace());
        pace.live.set(live);
        pace.weak.set(weak);
        pace.outside.set(thread.bytes_outside().saturating_sub(new_outside));
        pace.code.set(thread.bytes_of_code());
        pace.new_code.set(0);
        thread.heap.spent.set(0);
        pace.spent_since_marking.set(0);
        self.size_nursery(None);
        self.allow_for_cycle();
    }

    /// The free memory that the heap will fill again before the next cycle ends.
    pub(super) fn room_for_next_cycle(self) -> usize {
        self.pace().growth(self.pace().live.get()).max(MIN_OLD_GROWTH) + self.pace().thrifty_nursery.get()
    }

    /// Sets the first budget.
    pub(crate) fn start(self) {
        self.size_nursery(None);
        self.plan_next_slice(false);
    }

    /// After a whole collection, every finalizer that is due runs.
    pub(super) fn plan_next_slice(self, was_whole: bool) {
        if !self.cycle_wants_slices() {
            self.allow_for_cycle();
        }
        let (heap, nursery) = (&self.0.heap, self.pace().nursery.get());
        let waiting = heap.lists.borrow().due.len();
        let turns = if was_whole { usize::MAX } else { FINALIZERS_PER_SLICE + waiting / 16 };
        // A slice that runs within a finalizer does not cut short a whole collection's.
        heap.finalizer_turns.update(|before| if heap.finalizing.get() { before.max(turns) } else { turns });
        let is_busy = self.cycle_wants_slices() || heap.space.borrow().has_blocks_waiting() || waiting > turns;
        let soon = heap.spent.get().saturating_add(match self.0.options.engine.stress_gc {
            Some(_) => nursery,
            None => INTERVAL / 100 * self.tuning().slice,
        });
        heap.budget.set(match () {
            () if self.is_stopped() => heap.spent.get().saturating_add(nursery.max(INTERVAL)),
            () if heap.minor.is_under_way.get() => soon,
            () if is_busy => soon.min(nursery),
            () => nursery,
        });
    }
}
