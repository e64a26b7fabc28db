//! Profiles of a boolean that is about to be branched on.

use std::cell::Cell;
use std::fmt;

use perigord_macros::{Fields, Trace, partial};
use perigord_method::raw::stable;

use crate::core::directives::{in_interpreter, is_profiling, unexpected, with_probability};
use crate::core::profiles::shown_in_nodes;

shown_in_nodes!(ConditionProfile, CountingConditionProfile, LoopConditionProfile);

const SAW_TRUE: u8 = 1;
const SAW_FALSE: u8 = 2;

/// Remembers which outcomes were seen. An outcome that never was is not compiled.
#[derive(Default, Fields, Trace)]
pub struct ConditionProfile {
    seen: Cell<u8>,
}

#[partial]
impl ConditionProfile {
    /// Records the condition, and gives it back.
    #[inline(always)]
    pub fn profile(&self, condition: bool) -> bool {
        let seen = stable(&self.seen);
        if seen == SAW_TRUE | SAW_FALSE {
            return condition;
        }
        if condition {
            self.record(seen, SAW_TRUE);
            true
        } else {
            self.record(seen, SAW_FALSE);
            false
        }
    }

    #[inline(always)]
    fn record(&self, seen: u8, outcome: u8) {
        if seen & outcome == 0 {
            unexpected();
            self.seen.set(self.seen.get() | outcome);
        }
    }
}

impl ConditionProfile {
    /// Whether it has seen true.
    pub fn was_true(&self) -> bool {
        self.seen.get() & SAW_TRUE != 0
    }

    /// Whether it has seen false.
    pub fn was_false(&self) -> bool {
        self.seen.get() & SAW_FALSE != 0
    }

    /// Whether it has recorded nothing yet.
    pub fn is_uninitialized(&self) -> bool {
        self.seen.get() == 0
    }

    /// Whether it no longer tells the compiler anything.
    pub fn is_generic(&self) -> bool {
        self.was_true() && self.was_false()
    }

    /// Forgets what it has recorded.
    pub fn reset(&self) {
        self.seen.set(0);
    }

    /// Makes it generic.
    pub fn disable(&self) {
        self.seen.set(SAW_TRUE | SAW_FALSE);
    }
}

impl fmt::Display for ConditionProfile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["uninitialized", "only true", "only false", "generic"][usize::from(self.seen.get())])
    }
}

/// How often each outcome was seen. At 64 bits a count cannot overflow in a program's lifetime, so it saturates only
/// when it is read.
#[derive(Default, Fields, Trace)]
struct Counts {
    trues: Cell<u64>,
    falses: Cell<u64>,
}

#[partial]
impl Counts {
    /// Counts the outcome, and gives the compiler its probability.
    #[inline(always)]
    fn count(&self, condition: bool) -> bool {
        if in_interpreter() {
            // Most callers branch on the result, so counting needs no branch of its own.
            if condition {
                self.trues.set(self.trues.get() + 1)
            } else {
                self.falses.set(self.falses.get() + 1)
            }
            return condition;
        }
        let (trues, falses) = (stable(&self.trues) as i64 as f64, stable(&self.falses) as i64 as f64);
        let likely = with_probability(condition, (trues + 0.5) / (trues + falses + 1.0));
        if !is_profiling() {
            likely
        } else if likely {
            self.trues.set(self.trues.get() + 1);
            true
        } else {
            self.falses.set(self.falses.get() + 1);
            false
        }
    }

    #[inline(always)]
    fn record_unseen(&self, condition: bool) {
        unexpected();
        if condition { self.trues.set(self.trues.get() + 1) } else { self.falses.set(self.falses.get() + 1) }
    }
}

/// Counts the outcomes, which gives the compiler a probability. An outcome that was never seen is not compiled.
#[derive(Default, Fields, Trace)]
pub struct CountingConditionProfile {
    counts: Counts,
}

#[partial]
impl CountingConditionProfile {
    /// Records the condition, and gives it back.
    #[inline(always)]
    pub fn profile(&self, condition: bool) -> bool {
        if !in_interpreter() {
            let (saw_true, saw_false) = (stable(&self.counts.trues) != 0, stable(&self.counts.falses) != 0);
            if !saw_true || !saw_false {
                let expected = saw_true;
                if with_probability(condition == expected, 0.999) && (saw_true || saw_false) {
                    return self.counts.count(expected);
                }
                self.counts.record_unseen(condition);
                return condition;
            }
        }
        self.counts.count(condition)
    }
}

/// Counts a loop's trips and exits. Leaving the loop never deoptimizes; entering one that never ran does.
#[derive(Default, Fields, Trace)]
pub struct LoopConditionProfile {
    counts: Counts,
}

#[partial]
impl LoopConditionProfile {
    /// `condition` is whether the loop goes on.
    #[inline(always)]
    pub fn profile(&self, condition: bool) -> bool {
        if !in_interpreter() && stable(&self.counts.trues) == 0 {
            if !with_probability(condition, 0.001) {
                return self.counts.count(false);
            }
            self.counts.record_unseen(true);
            return true;
        }
        self.counts.count(condition)
    }
}

macro_rules! counting_queries {
    ($($profile:ty),*) => {$(
        impl $profile {
            /// How often it has seen true.
            pub fn true_count(&self) -> u32 {
                self.counts.trues.get().try_into().unwrap_or(u32::MAX)
            }

            /// How often it has seen false.
            pub fn false_count(&self) -> u32 {
                self.counts.falses.get().try_into().unwrap_or(u32::MAX)
            }

            /// Whether it has recorded nothing yet.
            pub fn is_uninitialized(&self) -> bool {
                self.true_count() == 0 && self.false_count() == 0
            }

            /// Whether it no longer tells the compiler anything.
            pub fn is_generic(&self) -> bool {
                self.true_count() != 0 && self.false_count() != 0
            }

            /// Forgets what it has recorded.
            pub fn reset(&self) {
                self.counts.trues.set(0);
                self.counts.falses.set(0);
            }

            /// Makes it generic.
            pub fn disable(&self) {
                self.counts.trues.set(self.counts.trues.get().max(1));
                self.counts.falses.set(self.counts.falses.get().max(1));
            }
        }

        impl fmt::Display for $profile {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{} true, {} false", self.true_count(), self.false_count())
            }
        }
    )*};
}

counting_queries!(CountingConditionProfile, LoopConditionProfile);
