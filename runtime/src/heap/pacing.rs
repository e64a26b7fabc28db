//! When the next collection is due, and whether it is a full one.

use crate::heap::collect::{Collection, Collector};
use crate::heap::mutator::Mutator;
use crate::system::huge_pages::has_one_engine;
use crate::system::requests::Request;

/// The least allocation between two minor collections.
const MIN_NURSERY: usize = 1024 * 1024;
/// The same for the only engine of a process, as it starts. Most of what a program makes while it loads survives.
const FIRST_NURSERY: usize = 4 * 1024 * 1024;
/// A minor collection that costs much stretches the next interval, up to this.
const MAX_NURSERY: usize = 24 * 1024 * 1024;
/// The least growth of the old generation that calls for a full collection.
const MIN_OLD_GROWTH: usize = 4 * 1024 * 1024;
/// Only a full collection frees code. One is due once new code, with its tables, outweighs both the live heap and the
/// code that the last one kept, within these bounds.
const MIN_CODE_GROWTH: usize = 4 * 1024 * 1024;
const MAX_CODE_GROWTH: usize = 128 * 1024 * 1024;
/// Old garbage goes, at the latest, once allocation has passed the live heap this many times over.
const FULL_AFTER_TURNOVERS: usize = 64;
/// The same, once the guest waits for finalizers or weak entries.
const FULL_AFTER_TURNOVERS_WHEN_WATCHED: usize = 8;
/// What `StressGC` takes an allocation to be.
const STRESS_OBJECT_SIZE: usize = 48;
const STRESS_MINORS_PER_FULL: u64 = 4;

impl Collector<'_> {
    /// While stopped, it collects only when asked to.
    pub fn set_stopped(self, stopped: bool) {
        self.0.heap.stopped.set(stopped);
    }

    /// See [`Collector::set_stopped`].
    pub fn is_stopped(self) -> bool {
        self.0.heap.stopped.get()
    }

    /// With `false`, every collection is a full one.
    pub fn set_generational(self, generational: bool) {
        self.0.heap.always_full.set(!generational);
    }

    /// By how much the heap may grow, after a full collection, before the next: 100 at first, and from 10 to 900.
    pub fn set_growth(self, percent: usize) {
        self.0.heap.growth_percent.set(Some(percent.clamp(10, 900)));
    }

    fn growth(self, live: usize) -> usize {
        live / 100 * self.0.heap.growth_percent.get().unwrap_or(100)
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
        self.0.heap.code_since_full.update(|before| before + bytes);
        if self.code_has_grown() {
            self.0.requests.add(Request::COLLECT);
        }
    }

    fn code_has_grown(self) -> bool {
        let heap = &self.0.heap;
        let kept = heap.live_after_full.get().max(heap.code_after_full.get());
        heap.code_since_full.get() > kept.clamp(MIN_CODE_GROWTH, MAX_CODE_GROWTH)
    }

    /// Answers a request for a collection. Returns whether a weak entry went.
    pub(crate) fn run_when_due(self) -> bool {
        let (thread, heap) = (self.0, &self.0.heap);
        if heap.stopped.get() {
            heap.spent_since_full.set(heap.spent_since_full.get() + heap.spent.take());
            return false;
        }
        let live = heap.live_after_full.get();
        let watched = thread.observes_garbage();
        let turnovers = if watched { FULL_AFTER_TURNOVERS_WHEN_WATCHED } else { FULL_AFTER_TURNOVERS };
        // What objects own counts too: a dead function is small on the heap, and keeps all the nodes of its source.
        let kept = live + heap.outside_after_full.get();
        let full = heap.always_full.get()
            || heap.old_bytes.get().saturating_add(thread.bytes_outside())
                > kept + self.growth(kept).max(MIN_OLD_GROWTH)
            || self.code_has_grown()
            || heap.spent_since_full.get() > turnovers * (live + MIN_NURSERY)
            || thread.options.engine.stress_gc.is_some() && heap.collections.get() % STRESS_MINORS_PER_FULL == 0;
        self.run(if full { Collection::Full } else { Collection::Minor }, false)
    }

    /// Spaces collections so that each costs a bounded share of the allocation before it.
    pub(crate) fn set_budget(self, survived: usize, scanned: usize, full: bool) {
        let heap = &self.0.heap;
        let old = heap.old_bytes.get();
        let most = self.0.memory_limit().map_or(usize::MAX, |limit| (limit / 4).max(MIN_NURSERY));
        heap.budget.set(most.min(match self.0.options.engine.stress_gc {
            Some(count) => (count as usize).saturating_mul(STRESS_OBJECT_SIZE).max(old / 4).max(scanned / 2),
            None if heap.always_full.get() => self.growth(old).max(MIN_NURSERY),
            None if heap.budget.get() == 0 && has_one_engine() => FIRST_NURSERY,
            None if full => heap.budget.get().clamp(MIN_NURSERY, MAX_NURSERY.min(MIN_NURSERY + 2 * old)),
            None => (16 * survived).max(heap.budget.get() * 7 / 8).clamp(MIN_NURSERY, MAX_NURSERY).max(2 * scanned),
        }));
    }
}
