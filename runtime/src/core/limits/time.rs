//! The limit on time, and the slices of an awaited call. The timer thread asks for a safepoint when either is due.

use std::time::Instant;

use crate::core::limits::{Allowance, Stop};
use crate::system::requests::Request;
use crate::thread::Thread;

impl Thread {
    /// Takes from an allowance the time that the turn which is about to end has used.
    pub(crate) fn settle_time(&self, allowance: &mut Allowance, start_of_turn: Instant) {
        allowance.time = allowance.time.map(|left| left.saturating_sub(start_of_turn.elapsed()));
    }
}

impl Thread {
    /// Returns the end that it replaces.
    pub(crate) fn set_slice_end(&self, end: Option<Instant>) -> Option<Instant> {
        let outer = self.limiter.slice_end.replace(end);
        self.limiter.slice_is_over.set(false);
        self.set_alarm();
        outer
    }

    pub(crate) fn take_end_of_slice(&self) -> bool {
        self.limiter.slice_is_over.take()
    }

    /// Runs `body`, whose time does not count towards the limit, as a debugger's wait must not.
    pub fn off_the_clock<R>(&self, body: impl FnOnce() -> R) -> R {
        let (deadline, start) = (self.limiter.deadline.take(), Instant::now());
        let result = body();
        self.limiter.deadline.set(deadline.and_then(|deadline| deadline.checked_add(start.elapsed())));
        self.requests.add(Request::LIMIT);
        result
    }

    pub(super) fn set_alarm(&self) {
        let limiter = &self.limiter;
        let times = [limiter.deadline.get(), limiter.slice_end.get(), limiter.memory.next_survey()];
        if let Some(time) = times.into_iter().flatten().min()
            && limiter.alarm.ring_by(&self.requests.interrupter, time, Request::LIMIT).is_err()
            && limiter.deadline.get().is_some()
        {
            // A limit that nothing watches is no limit.
            self.stop(Stop::TimeLimit);
        }
    }

    /// The part of a check that neither collects nor looks at the stack.
    pub(super) fn check_clock(&self) {
        if self.requests.take(Request::STOP) {
            self.stop(Stop::Interrupted);
        }
        if self.limiter.deadline.get().is_some_and(|deadline| Instant::now() >= deadline) {
            self.stop(Stop::TimeLimit);
        }
    }

    #[inline(always)]
    pub(super) fn check_is_due(&self) -> bool {
        self.requests.has(Request::LIMIT.or(Request::STOP))
    }
}
