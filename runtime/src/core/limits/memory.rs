//! The limit on memory. Allocation never collects and never fails, so it only keeps an estimate, which counts garbage
//! too. When that passes the limit, the next safepoint collects, and stops the guest if what is live is still too much.
//! Whatever could allocate much between two safepoints asks [`Thread::has_room`] first.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::core::limits::Stop;
use crate::core::values::Thrown;
use crate::heap::collect::{Collection, Collector};
use crate::system::requests::Request;
use crate::thread::Thread;

/// So little is granted without asking.
const TRIFLE: usize = 1024;
/// What later calls may add to what a stopped one left alive, so that they can run, and free it.
const GRACE: usize = 512 * 1024;
/// Garbage, and holes between live objects, may bring the memory in use to this many times the limit.
const SLACK: usize = 2;
/// Stacks grow by being touched, which nothing counts. While they could pass the limit, they are measured this often.
const SURVEY_INTERVAL: Duration = Duration::from_millis(5);
/// Measuring takes at most one part in this many of the guest's time.
const SURVEY_SHARE: u32 = 16;

pub(super) struct Account {
    /// Above this, the guest is stopped: the limit, or more while a stopped call's remains are alive.
    ceiling: Cell<usize>,
    /// An estimate above this asks for a check.
    threshold: Cell<usize>,
    /// Outside the heap: what the last full collection counted, and what has been charged since.
    outside: Cell<usize>,
    borrowed: Cell<usize>,
    stacks: Cell<usize>,
    next_survey: Cell<Option<Instant>>,
    /// Whether the last refusal was the limit's, and not the system's.
    limit_refused: Cell<bool>,
}

impl Default for Account {
    fn default() -> Self {
        let (outside, borrowed, stacks, next_survey, limit_refused) = Default::default();
        let (ceiling, threshold) = (Cell::new(usize::MAX), Cell::new(usize::MAX));
        Account { ceiling, threshold, outside, borrowed, stacks, next_survey, limit_refused }
    }
}

impl Account {
    pub(super) fn next_survey(&self) -> Option<Instant> {
        self.next_survey.get()
    }
}

impl Thread {
    /// Whether this many more bytes can be had now. If not, fail with [`Thread::out_of_memory`]; a safepoint before
    /// asking again may free enough.
    #[inline]
    pub fn has_room(&self, bytes: usize) -> bool {
        bytes <= TRIFLE || self.has_much_room(bytes)
    }

    fn has_much_room(&self, bytes: usize) -> bool {
        let (account, limit) = (&self.limiter.memory, self.limits().memory.unwrap_or(usize::MAX));
        let most = account.ceiling.get().saturating_add(limit.saturating_mul(SLACK - 1));
        account.limit_refused.set(bytes > limit || self.memory_estimate().saturating_add(bytes) > most);
        if account.limit_refused.get() {
            account.threshold.set(0);
            self.requests.add(Request::LIMIT);
            return false;
        }
        self.system_has_room(bytes)
    }

    /// The error for a refusal by [`Thread::has_room`]: a stop if that was the limit's, else the language's own.
    #[cold]
    pub fn out_of_memory(&self) -> Thrown {
        if self.limiter.memory.limit_refused.take() {
            self.stop(Stop::MemoryLimit);
        }
        if self.is_stopping() { self.stopped() } else { self.any_language().out_of_memory(self) }
    }

    /// Stops the guest for something that the language knows would pass the limit.
    #[cold]
    pub fn exceed_memory_limit(&self) -> Thrown {
        self.stop(Stop::MemoryLimit);
        self.stopped()
    }

    /// Counts memory outside the heap that a collection may free. Its owner shows it to [`Tracer::count`] too.
    ///
    /// [`Tracer::count`]: crate::Tracer::count
    pub fn charge(&self, bytes: usize) {
        let outside = &self.limiter.memory.outside;
        outside.set(outside.get().saturating_add(bytes));
        self.spend(bytes);
    }

    /// Counts a buffer of a running library function, which has changed from one size to another. It ends at 0.
    #[inline]
    pub fn resize_buffer(&self, from: usize, to: usize) {
        let borrowed = &self.limiter.memory.borrowed;
        borrowed.set(borrowed.get() + to - from);
    }

    /// The bytes that count towards the limit, with any garbage that has not been collected yet.
    #[doc(hidden)]
    pub fn memory_in_use(&self) -> usize {
        self.limiter.memory.stacks.set(self.stacks.pool.resident());
        self.memory_estimate()
    }

    fn memory_estimate(&self) -> usize {
        let account = &self.limiter.memory;
        let beside = account
            .outside
            .get()
            .saturating_add(account.borrowed.get() + account.stacks.get() + self.stacks.pool.copied());
        self.heap.bytes().saturating_add(beside).max(self.heap.footprint.get().saturating_add(beside) / SLACK)
    }

    pub(super) fn is_short_of_memory(&self) -> bool {
        self.memory_estimate() > self.limiter.memory.threshold.get() || self.limiter.system.is_short()
    }

    #[inline]
    pub(crate) fn watch_memory(&self) {
        self.watch_loan();
        let threshold = self.limiter.memory.threshold.get();
        if threshold != usize::MAX && self.memory_estimate() > threshold {
            self.requests.add(Request::LIMIT);
        }
    }

    /// Ends the grace of a stopped call once its remains have gone.
    pub(crate) fn watch_memory_after_collection(&self) {
        self.repay_loan();
        let (account, Some(limit)) = (&self.limiter.memory, self.limits().memory) else { return };
        if account.ceiling.get() != limit && self.memory_estimate() <= limit {
            account.ceiling.set(limit);
            account.threshold.set(limit);
        }
        self.watch_memory();
    }

    /// What the last cycle counted outside the heap, and what has been charged since.
    pub(crate) fn outside_memory(&self) -> usize {
        self.limiter.memory.outside.get()
    }

    /// Takes back charges whose owners have died young.
    pub(crate) fn refund(&self, bytes: usize) {
        self.limiter.memory.outside.update(|outside| outside.saturating_sub(bytes));
    }

    pub(crate) fn recount_outside_memory(&self, traced: usize) {
        self.limiter.memory.outside.set(traced);
    }

    pub(super) fn restart_memory_account(&self) {
        let (account, limit) = (&self.limiter.memory, self.limits().memory.unwrap_or(usize::MAX));
        account.ceiling.set(limit);
        account.threshold.set(limit);
        account.next_survey.set(None);
        self.requests.add(Request::LIMIT);
    }

    /// Returns whether a weak entry went.
    pub(super) fn check_memory(&self) -> bool {
        let (account, Some(limit)) = (&self.limiter.memory, self.limits().memory) else { return false };
        if account.next_survey.get().is_none_or(|time| Instant::now() >= time) {
            self.survey_stacks(limit);
        }
        if self.memory_estimate() <= account.threshold.get() {
            return false;
        }
        let cleared = self.collector().run_to_make_room(limit / 2);
        let live = self.memory_in_use();
        if live <= limit {
            account.ceiling.set(limit);
        }
        if live <= account.ceiling.get() {
            let headroom = if live <= limit { limit / 8 } else { GRACE };
            account.threshold.set(limit.max(live + headroom));
            return cleared;
        }
        if account.ceiling.get() == limit {
            account.ceiling.set(live + GRACE);
        }
        account.threshold.set(0);
        self.stop(Stop::MemoryLimit);
        cleared
    }

    fn survey_stacks(&self, limit: usize) {
        let account = &self.limiter.memory;
        account.next_survey.set((self.stacks.pool.mapped() > limit / 2).then(|| {
            let start = Instant::now();
            account.stacks.set(self.stacks.pool.resident());
            start + SURVEY_INTERVAL.max(start.elapsed() * SURVEY_SHARE)
        }));
    }
}

impl Collector<'_> {
    /// Collects all that it can, even while stopped, and gives back free memory beyond `kept` bytes. Returns whether a
    /// weak entry went.
    pub(crate) fn run_to_make_room(self, kept: usize) -> bool {
        let cleared = self.run(Collection::Full, false);
        self.release(kept);
        self.0.stacks.spare_chunk.take();
        self.0.stacks.pool.release_spares();
        cleared
    }
}
