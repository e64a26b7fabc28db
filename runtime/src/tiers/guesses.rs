//! What follows a failed guess. Code outlives as many failures as cost what new code will, so a rare path costs no
//! compilation, and several share one. Then it is compiled again in the same tier, and stays in use until that is done.
//! Failures that come in a burst will not stop by themselves, so they need pay only a part.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::thread::Thread;
use crate::tiers::Cause;
use crate::tiers::code::{Code, Status};
use crate::tiers::thresholds::MAX_RECOMPILATIONS;

/// A burst has at least this many failures, and at least one in this many of those that the code may still outlive.
const LEAST_BURST: usize = 8;
const BURST_SHARE: usize = 8;
/// Its failures are at most this far apart on average, so they take a tenth of the time or more.
const BURST_GAP: Duration = Duration::from_micros(40);

/// The latest failures of one piece of code: when they began, and how many there have been.
#[derive(Default)]
pub(crate) struct Burst(Cell<Option<(Instant, u32)>>);

impl Burst {
    /// Counts a failure, and gives the length of the burst that it belongs to.
    fn count(&self) -> usize {
        let now = Instant::now();
        let going_on = self.0.get().filter(|&(start, length)| now - start <= BURST_GAP * length);
        let (start, length) = going_on.unwrap_or((now, 0));
        self.0.set(Some((start, length + 1)));
        length as usize + 1
    }
}

impl Thread {
    pub(crate) fn guess_failed(&self, code: &Code, cause: Cause) {
        let spare = code.spare_guesses.get();
        if spare != 0 && code.burst.count() >= LEAST_BURST.max(spare / BURST_SHARE) && self.renew(code, cause) {
            return;
        }
        match spare {
            0 if !self.renew(code, cause) => self.discard(code, &format!("a guess failed in {cause}")),
            0 => {}
            spare => {
                code.spare_guesses.set(spare - 1);
                // The last tier has no counter that would bring its successor's evaluation forward.
                if code.status.get() == Status::Linked {
                    self.continue_compilation(code.owner());
                }
            }
        }
    }

    /// Begins to compile the successor of code that may fail as often again meanwhile. False if it should go now.
    fn renew(&self, code: &Code, cause: Cause) -> bool {
        if code.status.get() != Status::Linked {
            return false;
        }
        let owner = code.owner();
        let spare = owner.spare_guesses(self, code.tier);
        if spare == 0
            || owner.compiling.get().is_some()
            || owner.discarded.get() + 1 >= MAX_RECOMPILATIONS
            || !self.has_time_to_compile()
        {
            return false;
        }
        if self.options.engine.trace_compilation {
            tracing::info!(target: "engine", "replacing {}: a guess failed in {cause}", code.name);
        }
        owner.discarded.update(|discarded| discarded + 1);
        code.spare_guesses.set(spare);
        self.start_compilation(code.target, owner, code.tier, code.job.running_loop, true);
        true
    }
}
