//! The probes that count.

use std::cell::Cell;

use perigord_runtime::instrument::{Counter, Probe};
use perigord_runtime::{Fields, Frame, Part, Thrown, Value, in_interpreter, partial, stable};

/// Counts the runs of a node.
#[derive(Fields, Part)]
pub struct Runs {
    counter: Counter,
    is_exact: bool,
    /// Compiled code that has not seen this set goes on counting, which does no harm.
    has_enough: Cell<bool>,
}

impl Runs {
    /// Unless it is exact, it only tells 0 from more.
    pub fn new(counter: &Counter, is_exact: bool) -> Runs {
        Runs { counter: counter.clone(), is_exact, has_enough: Cell::new(false) }
    }
}

#[partial]
impl Probe for Runs {
    #[inline(always)]
    fn enter(&self, _frame: &Frame) -> Result<u64, Thrown> {
        if !stable(&self.has_enough) {
            self.counter.add(1);
            if in_interpreter() && !self.is_exact {
                self.has_enough.set(true);
            }
        }
        Ok(0)
    }
}

/// Counts how often a condition held, and how often it did not.
#[derive(Clone, Default, Fields, Part)]
pub struct Outcomes {
    pub held: Counter,
    pub failed: Counter,
}

#[partial]
impl Probe for Outcomes {
    #[inline(always)]
    fn give(&self, _frame: &Frame, value: Value) -> Result<Value, Thrown> {
        if value.is_truthy() {
            self.held.add(1);
        } else {
            self.failed.add(1);
        }
        Ok(value)
    }
}
