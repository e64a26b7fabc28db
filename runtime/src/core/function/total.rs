//! Hot paths only count down, and the countdown starts afresh at each compilation. The total is kept beside it.

use std::cell::Cell;

#[derive(Default)]
pub(crate) struct Total {
    /// What the countdown was last set to. It is negative while the countdown only says that there is code.
    start: Cell<i64>,
    earlier: Cell<u64>,
}

impl Total {
    pub(crate) fn starting_at(start: i64) -> Total {
        Total { start: Cell::new(start), earlier: Cell::new(0) }
    }

    pub(crate) fn get(&self, countdown: &Cell<i64>) -> u64 {
        let start = self.start.get();
        self.earlier.get() + if start < 0 { 0 } else { start.abs_diff(countdown.get()) }
    }

    pub(crate) fn restart(&self, countdown: &Cell<i64>, start: i64) {
        self.earlier.set(self.get(countdown));
        self.start.set(start);
        countdown.set(start);
    }

    /// Brings the end of the countdown nearer, with nothing to count.
    pub(crate) fn skip(&self, countdown: &Cell<i64>, steps: i64) {
        self.restart(countdown, countdown.get() - steps);
    }
}
