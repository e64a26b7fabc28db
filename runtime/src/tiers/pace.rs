//! Partial evaluation reads live nodes, so it runs on the guest's thread. With background compilation it does so in
//! slices, which are spread out so that no frame of a game or request of a server waits long for them.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// Evaluation takes at most one part in this many of the guest's time.
const SHARE: u32 = 2;
/// The longest stretch of the guest's time whose share can be spent at once.
const SAVINGS: Duration = Duration::from_millis(4);

pub(crate) struct Pace {
    made: Instant,
    first_heat: Cell<Option<Duration>>,
    /// When the evaluations so far will have been made up for.
    even_at: Cell<Option<Instant>>,
    total: Cell<Duration>,
}

impl Default for Pace {
    fn default() -> Self {
        Pace { made: Instant::now(), first_heat: Cell::default(), even_at: Cell::default(), total: Cell::default() }
    }
}

impl Pace {
    /// Of the engine.
    pub(crate) fn age(&self) -> Duration {
        self.made.elapsed()
    }

    /// Its age when code was first found hot, or else now.
    pub(crate) fn age_while_cold(&self, is_hot: bool) -> Duration {
        let age = self.first_heat.get().unwrap_or_else(|| self.age());
        if is_hot {
            self.first_heat.set(Some(age));
        }
        age
    }

    pub(crate) fn allows_evaluation(&self) -> bool {
        self.even_at.get().is_none_or(|even_at| even_at <= Instant::now() + SAVINGS)
    }

    pub(crate) fn total(&self) -> Duration {
        self.total.get()
    }

    pub(crate) fn count(&self, start: Instant, taken: Duration) {
        self.total.update(|total| total + taken);
        self.even_at.set(Some(self.even_at.get().map_or(start, |even_at| even_at.max(start)) + taken * SHARE));
    }
}
