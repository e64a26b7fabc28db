//! Deadlines for calls so short that reading the exact time would be a large part of them.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// A deadline is late by at most one part in this many.
const PRECISION: u32 = 25;

/// Reads the exact time once in each tick of the system's coarse clock.
#[derive(Default)]
pub(crate) struct CheapClock(Cell<Option<Reading>>);

#[derive(Clone, Copy)]
struct Reading {
    coarse: (i64, i64),
    wait: Duration,
    deadline: Option<Instant>,
}

impl CheapClock {
    /// A time that is at least `wait` from now. None if there is no such time.
    #[inline]
    pub(crate) fn deadline(&self, wait: Duration) -> Option<Instant> {
        let Some(coarse) = coarse::now() else { return Instant::now().checked_add(wait) };
        match self.0.get() {
            Some(last) if last.coarse == coarse && last.wait == wait => last.deadline,
            _ => self.read(coarse, wait),
        }
    }

    fn read(&self, coarse: (i64, i64), wait: Duration) -> Option<Instant> {
        let exact = Instant::now().checked_add(wait);
        // It also serves the calls that start later in this tick.
        let tick = coarse::tick().filter(|&tick| tick * PRECISION <= wait);
        self.0.set(tick.map(|tick| Reading { coarse, wait, deadline: exact.and_then(|it| it.checked_add(tick)) }));
        exact
    }
}

#[cfg(target_os = "linux")]
mod coarse {
    use std::time::Duration;

    #[inline]
    fn ask(question: unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> libc::c_int) -> Option<(i64, i64)> {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the call writes only the structure.
        (unsafe { question(libc::CLOCK_MONOTONIC_COARSE, &mut time) } == 0).then_some((time.tv_sec, time.tv_nsec))
    }

    #[inline]
    pub(super) fn now() -> Option<(i64, i64)> {
        ask(libc::clock_gettime)
    }

    pub(super) fn tick() -> Option<Duration> {
        ask(libc::clock_getres).map(|(seconds, nanoseconds)| Duration::new(seconds as u64, nanoseconds as u32))
    }
}

#[cfg(not(target_os = "linux"))]
mod coarse {
    pub(super) fn now() -> Option<(i64, i64)> {
        None
    }

    pub(super) fn tick() -> Option<std::time::Duration> {
        None
    }
}
