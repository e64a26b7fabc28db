//! What follows a failed guess. Code outlives as many failures as cost what new code will, so a rare path costs no
//! compilation, and several share one. Then it is compiled again in the same tier, and stays in use until that is done.

use crate::thread::Thread;
use crate::tiers::Cause;
use crate::tiers::code::{Code, Status};
use crate::tiers::thresholds::MAX_RECOMPILATIONS;

impl Thread {
    pub(crate) fn guess_failed(&self, code: &Code, cause: Cause) {
        match code.spare_guesses.get() {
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
