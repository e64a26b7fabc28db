//! The process's timer: a thread that asks guests for a safepoint at given times, so that running code never reads a clock.
//!
//! An alarm that rings early costs one check, which sets the next. So most calls find one set, and leave it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Instant;

use crate::system::process::{LINGER, lock, spawn_helper, wake};
use crate::system::requests::{Interrupter, Request};

const STACK_SIZE: usize = 128 * 1024;

struct Timer {
    /// By their times, and by numbers that tell equal times apart.
    alarms: BTreeMap<Key, (Interrupter, Request)>,
    next_number: u64,
    /// When the thread will look at them next, if it is asleep.
    wakes_at: Option<Instant>,
}

type Key = (Instant, u64);

static TIMER: Mutex<Timer> = Mutex::new(Timer { alarms: BTreeMap::new(), next_number: 0, wakes_at: None });
static EARLIER_ALARM: Condvar = Condvar::new();
/// It changes only under the lock.
static HAS_THREAD: AtomicBool = AtomicBool::new(false);

/// One engine's entry in the timer.
#[derive(Default)]
pub(crate) struct Alarm(Cell<Option<Key>>);

impl Alarm {
    /// Makes sure that the request, which is always the same, is raised at `time` or before.
    #[inline]
    pub(crate) fn ring_by(&self, guest: &Interrupter, time: Instant, request: Request) -> io::Result<()> {
        if self.0.get().is_some_and(|(set_for, _)| set_for <= time) && HAS_THREAD.load(Relaxed) {
            return Ok(());
        }
        self.set(guest, time, request)
    }

    fn set(&self, guest: &Interrupter, time: Instant, request: Request) -> io::Result<()> {
        let mut timer = lock(&TIMER);
        if !HAS_THREAD.load(Relaxed) {
            spawn_helper("perigord-timer", STACK_SIZE, ring)?;
            HAS_THREAD.store(true, Relaxed);
        }
        timer.next_number += 1;
        let key = (time, timer.next_number);
        if let Some(old) = self.0.replace(Some(key)) {
            timer.alarms.remove(&old);
        }
        timer.alarms.insert(key, (guest.clone(), request));
        if timer.wakes_at.take_if(|wakes_at| time < *wakes_at).is_some() {
            drop(timer);
            wake(&EARLIER_ALARM);
        }
        Ok(())
    }

    /// Comes after the request has been taken, so that an alarm which has rung is never counted on again.
    pub(crate) fn forget_if_past(&self) {
        self.0.set(self.0.get().filter(|&(time, _)| time > Instant::now()));
    }

    pub(crate) fn cancel(&self) {
        if let Some(key) = self.0.take() {
            lock(&TIMER).alarms.remove(&key);
        }
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        self.cancel();
    }
}

fn ring() {
    let (mut timer, mut last_seen) = (lock(&TIMER), None);
    loop {
        let (now, mut due) = (Instant::now(), Vec::new());
        while let Some(alarm) = timer.alarms.first_entry().filter(|alarm| alarm.key().0 <= now) {
            due.push(alarm.remove());
        }
        if !due.is_empty() {
            drop(timer);
            Interrupter::raise_all(&due);
            (timer, last_seen) = (lock(&TIMER), None);
            continue;
        }
        let next = timer.alarms.first_key_value().map(|(&(time, _), _)| time);
        if last_seen.replace(timer.next_number) == Some(timer.next_number) && next.is_none() {
            return HAS_THREAD.store(false, Relaxed);
        }
        // Nothing wakes it when an alarm is cancelled, so it looks now and then whether any is left.
        let wakes_at = next.map_or(now + LINGER, |time| time.min(now + LINGER));
        timer.wakes_at = Some(wakes_at);
        timer = EARLIER_ALARM.wait_timeout(timer, wakes_at - now).unwrap_or_else(PoisonError::into_inner).0;
        timer.wakes_at = None;
    }
}

/// The timer, held still across a `fork`. Its alarms stay set on both sides.
#[cfg(unix)]
pub(crate) struct PausedTimer(std::sync::MutexGuard<'static, Timer>);

#[cfg(unix)]
impl PausedTimer {
    pub(crate) fn new() -> Self {
        PausedTimer(lock(&TIMER))
    }

    pub(crate) fn forget_thread(mut self) {
        self.0.wakes_at = None;
        HAS_THREAD.store(false, Relaxed);
    }
}
