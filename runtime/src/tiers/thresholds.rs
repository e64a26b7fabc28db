//! When a function or a loop is compiled, at which tier, and when the runtime gives up on it.

use std::sync::atomic::Ordering;

use crate::core::function::counters::{Appraisal, Compilable, NEVER, Tier};
use crate::core::function::target::CallTarget;
use crate::core::nodes::Node;
use crate::options::engine::EngineOptions;
use crate::options::threshold::Threshold;
use crate::thread::Thread;
use crate::tiers::Refusal;

/// After this many discarded compilations, the compiler stops guessing that a path stays untaken.
const CAUTIOUS_AFTER: u32 = 24;
/// After this many, it is a deoptimization cycle, and the function or loop stays interpreted.
pub(crate) const MAX_RECOMPILATIONS: u32 = 48;
/// With an automatic threshold, the counts before which nothing is compiled, and its price is not even asked.
const LEAST_FOR_FIRST_TIER: u32 = 200;
const LEAST_FOR_LAST_TIER: u32 = 3000;
const LEAST_FOR_LOOP: u32 = 1000;

impl Compilable {
    /// How long the interpreter runs before the next compilation. It doubles with every third one that was discarded.
    pub(super) fn threshold(&self, thread: &Thread) -> i64 {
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

    pub(super) fn appraise(&self, thread: &Thread, root: &dyn Node) {
        if !self.appraisal.get().is_made() {
            self.appraisal.set(Appraisal::new(thread, root, self.counted()));
        }
    }

    /// Whether a compilation has been paid for. If not, it sets when to ask again.
    pub(super) fn has_paid(&self, thread: &Thread, tier: Tier, root: &dyn Node) -> bool {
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
        let (appraisal, paid) = (self.appraisal.get(), self.counted() - self.counted_before.get());
        let mut due = appraisal.counts_to_pay(thread, tier, !self.has_code(), paid) << self.backoff();
        if paid >= due && !appraisal.may_have_paid(thread, tier) {
            due = paid + paid / 4 + 1;
        }
        if let (false, Threshold::Count(last)) = (self.is_loop, options.last_tier_compilation_threshold) {
            due = due.min(last.into());
        }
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

    /// Starts both counts afresh.
    pub(crate) fn wait(&self, thread: &Thread) {
        self.counted_before.set(self.counted());
        self.ask_again_later(thread);
    }

    pub(super) fn ask_again_later(&self, thread: &Thread) {
        let options = &thread.options.engine;
        let between = least_for_last_tier(options).saturating_sub(least_for_first_tier(options));
        self.first_tier_total.restart(&self.first_tier_countdown, i64::from(between.max(1)) << self.backoff());
        self.total.restart(&self.countdown, if self.has_code() { -1 } else { self.threshold(thread) });
    }

    pub(crate) fn is_cautious(&self) -> bool {
        self.discarded.get() >= CAUTIOUS_AFTER && !self.too_large_for_caution.get()
    }

    /// Each path that runs for the first time may discard the code. That is no cycle for as long as the code grows.
    pub(crate) fn note_size(&self, nodes: usize) {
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
    pub(crate) fn spare_guesses(&self, thread: &Thread, tier: Tier) -> usize {
        let spare = self.appraisal.get().guesses_to_pay(thread, tier) << self.backoff().min(3);
        if thread.options.engine.background_compilation { spare } else { 0 }
    }

    /// Keeps whatever code there is, and compiles no more.
    pub(crate) fn give_up(&self) {
        self.first_tier_total.restart(&self.first_tier_countdown, NEVER);
        self.total.restart(&self.countdown, if self.has_code() { -1 } else { NEVER });
    }

    pub(crate) fn cancel(&self, thread: &Thread) {
        if let Some(code) = self.compiling.take().and_then(|id| thread.code(id)) {
            code.heat.store(0, Ordering::Relaxed);
        }
        self.discarded.set(self.discarded.get() + 1);
        self.wait(thread);
    }

    pub(crate) fn unlink(&self, thread: &Thread, name: &str) {
        self.entry.set(thread.calls.general_entry.get());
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

pub(super) fn least_for_loop(options: &EngineOptions) -> u32 {
    options.osr_compilation_threshold.count().unwrap_or(LEAST_FOR_LOOP)
}

impl CallTarget {
    /// The tier of the code that calls lead to.
    #[doc(hidden)]
    pub fn tier(&self) -> Option<Tier> {
        self.tiers.tier.get()
    }
}
