//! What calls and loops count, and where they find their code. What the counts lead to is the business of the tiers.

use std::cell::Cell;

use perigord_macros::{Fields, partial};

use crate::core::directives::with_probability;
use crate::core::function::total::Total;
use crate::core::hooks::Tiers;
use crate::thread::Thread;

pub(crate) const NEVER: i64 = i64::MAX;

/// How hard a compilation tries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tier {
    /// Quickly, and the code keeps counting.
    First,
    /// With every optimization.
    Last,
}

/// The measures of a function's or a loop's tree.
#[derive(Clone, Copy, Default)]
pub(crate) struct Appraisal {
    pub(crate) nodes: u32,
    /// The sites that have called a function which is no intrinsic.
    pub(crate) calls: u16,
    /// The interpreter's mean time for a call or a pass. It is 0 until the tree has been measured.
    pub(crate) time_per_count: u16,
}

/// The counters and the entry of a function or a loop.
#[derive(Fields)]
#[repr(C)]
pub(crate) struct Compilable {
    /// Counts interpreted calls and passes. While there is code, it is negative.
    pub(crate) countdown: Cell<i64>,
    /// Where calls go: the code, or the way to the interpreter.
    pub(crate) entry: Cell<usize>,
    /// Counts them in the first tier.
    pub(crate) first_tier_countdown: Cell<i64>,
    pub(crate) total: Total,
    pub(crate) first_tier_total: Total,
    pub(crate) linked: Cell<u64>,
    pub(crate) compiling: Cell<Option<u64>>,
    pub(crate) discarded: Cell<u32>,
    pub(crate) first_tier_size: Cell<u32>,
    /// The top of the frame that a loop's code was made for.
    pub(crate) slots: Cell<usize>,
    /// The code of its function that a hot loop was last left to.
    pub(crate) left_to: Cell<u64>,
    /// The address of a frame that is finishing a pass which it began in the loop's code.
    pub(crate) left_by: Cell<usize>,
    /// The address of its stack, since frames of several coroutines may have the same one.
    pub(crate) left_on: Cell<usize>,
    pub(crate) size: Cell<usize>,
    pub(crate) is_loop: bool,
    pub(crate) tier: Cell<Option<Tier>>,
    /// It has been seen to be no small leaf, so the first tier need not look again.
    pub(crate) is_nontrivial: Cell<bool>,
    /// It has had code of the last tier, so its profiles need no more counting.
    pub(crate) is_proven: Cell<bool>,
    pub(crate) appraisal: Cell<Appraisal>,
    /// What had been counted when its code last changed.
    pub(crate) counted_before: Cell<u64>,
    /// Its graph passed the size limit, so no caller need evaluate it again.
    pub(crate) too_large: Cell<bool>,
    pub(crate) too_large_for_caution: Cell<bool>,
    /// The most nodes that any of its code has had.
    pub(crate) largest: Cell<usize>,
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
            entry: Cell::new(thread.calls.general_entry.get()),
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
            left_on: Cell::new(0),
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
        if let Some(countdown) = thread.first_countdown(&this).filter(|_| enabled) {
            this.total.restart(&this.countdown, countdown);
        }
        this
    }

    pub(crate) fn function(thread: &Thread, native: bool) -> Self {
        Compilable::new(thread, false, !native)
    }

    pub(crate) fn of_loop(thread: &Thread) -> Self {
        Compilable::new(thread, true, thread.options.engine.osr)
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
}
