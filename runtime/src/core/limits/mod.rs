//! Limits on what a guest may spend, and the stop that follows one.
//!
//! A stop is an error that nothing in the guest catches. While it is in flight every poll fails, so a language that
//! forgets it in one of its handlers still gets no further than the next call or loop. It ends with the host's call.

pub(crate) mod lender;
pub(crate) mod memory;
pub(crate) mod outside;
pub(crate) mod steps;
pub(crate) mod system;
mod time;

use std::any::Any;
use std::cell::Cell;
use std::fmt;
use std::time::{Duration, Instant};

use perigord_macros::{Fields, partial};
use perigord_method::Ceiling;

use crate::core::assumption::Final;
use crate::core::hooks::{Hosted, Texts};
use crate::core::values::Thrown;
use crate::options::limits::Limits;
use crate::system::alarm::Alarm;
use crate::system::clock::CheapClock;
use crate::system::panics::drop_quietly;
use crate::system::processor::refetch_instructions;
use crate::system::requests::Request;
use crate::thread::Thread;

/// How long an awaited call runs before its executor gets a turn.
pub const TIME_SLICE: Duration = Duration::from_millis(4);

/// Why guest code was stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    TimeLimit,
    MemoryLimit,
    StepLimit,
    /// The system has no memory left even for a handler.
    OutOfMemory,
    /// By [`Interrupter::stop`](crate::Interrupter::stop).
    Interrupted,
    /// The host has given the call up, or has panicked in it.
    Cancelled,
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Stop::TimeLimit => "time limit exceeded",
            Stop::MemoryLimit => "memory limit exceeded",
            Stop::StepLimit => "step limit exceeded",
            Stop::OutOfMemory => "not enough memory",
            Stop::Interrupted => "interrupted by the host",
            Stop::Cancelled => "the call was cancelled",
        })
    }
}

/// What is left for one call from the host, which may run in several turns.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Allowance {
    time: Option<Duration>,
    steps: [i64; 3],
}

#[derive(Default, Fields)]
pub(crate) struct Limiter {
    counts_steps: Final<bool>,
    counts_work: Final<bool>,
    /// The guest, its library and its finalizers each have the whole limit. Compiled code keeps the first count in a
    /// register across library calls, and no two runs need finalize at the same point.
    steps: Cell<i64>,
    library_steps: Cell<i64>,
    finalizer_steps: Cell<i64>,
    is_stopping: Cell<bool>,
    stop: Cell<Option<Stop>>,
    panic: Cell<Option<Box<dyn Any + Send>>>,
    limits: Cell<Limits>,
    deadline: Cell<Option<Instant>>,
    /// When an awaited call should give its executor a turn.
    slice_end: Cell<Option<Instant>>,
    slice_is_over: Cell<bool>,
    alarm: Alarm,
    clock: CheapClock,
    memory: memory::Account,
    system: system::Pressure,
    loan: lender::Loan,
}

#[partial]
impl Thread {
    /// Whether the error in flight is a [`Stop`]. A language passes that on, and runs no handler for it.
    #[inline(always)]
    pub fn is_stopping(&self) -> bool {
        self.limiter.is_stopping.get()
    }

    /// Throws the stop that is in flight, as its message.
    #[boundary]
    #[cold]
    pub fn stopped(&self) -> Thrown {
        self.on_stop_thrown();
        self.any_language().stopping(self);
        self.throw(self.text(&self.stop_reason().unwrap_or(Stop::Cancelled).to_string()))
    }
}

impl Thread {
    /// The limits that are in force.
    #[inline]
    pub fn limits(&self) -> Limits {
        self.limiter.limits.get()
    }

    /// The limit on memory holds at once, and the others from the host's next call.
    #[doc(hidden)]
    pub fn set_limits(&self, limits: Limits) {
        let (limiter, counts_steps) = (&self.limiter, limits.steps.is_some());
        if limiter.limits.replace(limits).memory != limits.memory {
            self.restart_memory_account();
        }
        if limiter.counts_steps.get() != counts_steps {
            limiter.counts_steps.change(self, counts_steps, "steps began or ceased to be counted");
        }
        let counts_work = counts_steps || limits.time.is_some();
        if limiter.counts_work.get() != counts_work {
            limiter.counts_work.change(self, counts_work, "work began or ceased to be counted");
        }
    }

    /// Why the guest is being stopped, if it is.
    pub fn stop_reason(&self) -> Option<Stop> {
        self.limiter.stop.get()
    }

    /// Starts a stop, unless one is in flight. It takes effect at [`Thread::stopped`], or at the next poll.
    pub(crate) fn stop(&self, reason: Stop) {
        if !self.limiter.is_stopping.replace(true) {
            self.limiter.stop.set(Some(reason));
        }
        self.requests.add(Request::LIMIT);
    }

    /// Stops the guest, so that a panic of the host's can go on where the host called it.
    #[doc(hidden)]
    pub fn stop_for_panic(&self, payload: Box<dyn Any + Send>) {
        self.stop(Stop::Cancelled);
        if let Some(first) = self.limiter.panic.replace(Some(payload)) {
            self.forget_panic(self.limiter.panic.replace(Some(first)));
        }
    }

    /// Drops a panic that the host will not get back.
    #[doc(hidden)]
    pub fn forget_panic(&self, payload: Option<Box<dyn Any + Send>>) {
        if payload.is_some() {
            self.on_large_stack(|| drop_quietly(payload));
        }
    }

    /// Takes such a panic, which ends the stop that it began.
    #[doc(hidden)]
    #[inline]
    pub fn take_panic(&self) -> Option<Box<dyn Any + Send>> {
        let payload = self.is_stopping().then(|| self.limiter.panic.take())??;
        if self.stop_reason() == Some(Stop::Cancelled) {
            self.end_stop();
        }
        Some(payload)
    }

    /// Runs `body` under a stop of its own.
    pub(crate) fn while_cancelling(&self, body: impl FnOnce()) {
        let was_stopping = self.is_stopping();
        self.stop(Stop::Cancelled);
        body();
        if !was_stopping {
            self.forget_panic(self.limiter.panic.take());
            self.end_stop();
        }
    }

    #[cold]
    fn end_stop(&self) {
        self.limiter.is_stopping.set(false);
        self.limiter.stop.set(None);
        self.on_stop_ended();
    }

    #[doc(hidden)]
    #[inline]
    pub fn allowance(&self) -> Allowance {
        let limits = self.limits();
        let steps = limits.steps.map_or(i64::MAX, |steps| steps.try_into().unwrap_or(i64::MAX));
        Allowance { time: limits.time, steps: [steps; 3] }
    }

    /// Runs a call from the host, on the engine's own stack. One that the guest led to spends the outer call's allowance.
    #[doc(hidden)]
    #[inline(always)]
    pub fn enter<R>(&self, allowance: &mut Allowance, body: impl FnOnce() -> R) -> R {
        if self.is_running() {
            return body();
        }
        refetch_instructions();
        let limiter = &self.limiter;
        let counters = [&limiter.steps, &limiter.library_steps, &limiter.finalizer_steps];
        counters.iter().zip(allowance.steps).for_each(|(counter, left)| counter.set(left));
        if let Some(time) = allowance.time {
            limiter.deadline.set(limiter.clock.deadline(time));
            self.set_alarm();
        }
        let _ceiling = Ceiling::lift();
        let _ending = scopeguard::guard(allowance, |allowance| {
            allowance.steps = counters.map(Cell::get);
            if self.is_stopping() {
                self.end_stop();
            }
            limiter.deadline.set(None);
        });
        self.on_first_segment(body)
    }

    /// Whether guest code, or a callback of its, is running.
    #[doc(hidden)]
    #[inline]
    pub fn is_running(&self) -> bool {
        !self.stacks.frame.get().is_null()
    }

    /// Answers a request to check the limits, at a safepoint. Returns whether a weak entry went.
    pub(crate) fn check_limits(&self) -> bool {
        if !self.check_is_due() || self.is_stopping() {
            return false;
        }
        let limiter = &self.limiter;
        self.requests.take(Request::LIMIT);
        limiter.alarm.forget_if_past();
        self.check_clock();
        if self.is_stopping() {
            return false;
        }
        let cleared = self.check_memory() | self.check_system_memory();
        if limiter.slice_end.get().is_some_and(|end| Instant::now() >= end) {
            limiter.slice_end.set(Some(Instant::now() + TIME_SLICE));
            limiter.slice_is_over.set(self.can_give_turn());
        }
        self.set_alarm();
        cleared
    }

    /// Whether the last check left something that only the interpreter can act on.
    pub(crate) fn limits_need_interpreter(&self) -> bool {
        let needs = self.is_stopping() || self.limiter.slice_is_over.get() || self.limiter.system.error_is_due();
        if needs {
            self.requests.add(Request::LIMIT);
        }
        needs
    }
}
