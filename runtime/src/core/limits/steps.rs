//! Counting steps. They are counted in partial code, so every tier counts the same ones, and at no cost to compiled code
//! when there is no limit.
//!
//! An operation whose cost grows with its operands counts that *work* as well, and looks at the clock as it does. It counts by
//! its operands alone, never by the path that a profile chose, and through a call that the optimizer cannot drop or merge.

use perigord_macros::partial;

use crate::core::directives::{transfer_to_interpreter, with_probability};
use crate::core::frame::Frame;
use crate::core::limits::Stop;
use crate::core::values::{Thrown, Values};
use crate::system::signals;
use crate::thread::Thread;

/// How much work makes a step.
const UNITS_PER_STEP: usize = 1024;

#[partial]
impl Thread {
    #[inline(always)]
    pub(crate) fn counts_steps(&self) -> bool {
        self.limiter.counts_steps.get()
    }

    /// Counts the start of a function, or the end of a loop's pass.
    #[inline(never)]
    pub(crate) fn step(&self) -> Result<(), Thrown> {
        let left = self.limiter.steps.get() - 1;
        self.limiter.steps.set(left);
        if with_probability(left < 0, 0.001) {
            return Err(self.out_of_steps());
        }
        Ok(())
    }

    /// Compiled code calls this, rather than leave: running out is no failed guess.
    #[boundary]
    #[cold]
    fn out_of_steps(&self) -> Thrown {
        self.stop(Stop::StepLimit);
        self.stopped()
    }

    /// Whether there is a limit on time or steps. Nodes count their work only then, and in compiled code this is a constant.
    #[inline(always)]
    pub fn counts_work(&self) -> bool {
        self.limiter.counts_work.get()
    }

    /// Counts one operation's work, in units of about a byte or an element. On false the guest is being stopped, and the
    /// operation gives up: see [`Thread::stopped`]. It is no safepoint.
    #[inline(always)]
    pub fn allows(&self, units: usize) -> bool {
        with_probability(units < UNITS_PER_STEP, 0.999) || self.take_steps(units / UNITS_PER_STEP)
    }

    #[boundary(allocates)]
    #[cold]
    #[inline(never)]
    fn take_steps(&self, steps: usize) -> bool {
        if !self.is_running() {
            return true;
        }
        let left = &self.limiter.library_steps;
        left.set(left.get().saturating_sub_unsigned(steps as u64));
        if left.get() < 0 {
            self.stop(Stop::StepLimit);
        } else if self.check_is_due() {
            self.check_clock();
        }
        !self.is_stopping()
    }
}

#[partial]
impl Frame {
    /// [`Thread::allows`] for a node, which is stopped at this [site](Frame::at).
    #[inline(always)]
    pub fn work(&self, site: u32, units: usize) -> Result<(), Thrown> {
        if self.thread().allows(units) { Ok(()) } else { Err(self.stopped_at(site)) }
    }

    /// Throws the stop that is in flight. In compiled code, the path that leads here shrinks to a guard.
    #[cold]
    #[inline(never)]
    pub fn stopped_at(&self, site: u32) -> Thrown {
        transfer_to_interpreter();
        self.at(site);
        self.thread().stopped()
    }
}

impl Thread {
    /// Runs the part of a built-in that needs no frame, and so passes no poll. It gives [`Values::DECLINED`] if `body`
    /// gives nothing, or if a limit needs the poll of the call with a frame.
    #[inline(always)]
    pub fn attempt(&self, body: impl FnOnce() -> Option<Values>) -> Values {
        if !self.can_go_on() {
            return Values::DECLINED;
        }
        let steps = self.limiter.library_steps.get();
        body().filter(|_| !self.is_stopping()).unwrap_or_else(|| {
            self.limiter.library_steps.set(steps);
            Values::DECLINED
        })
    }

    /// False if a limit needs a safepoint before more work is done.
    #[inline(always)]
    pub fn can_go_on(&self) -> bool {
        !self.check_is_due() || self.is_within_limits()
    }

    #[cold]
    fn is_within_limits(&self) -> bool {
        self.check_clock();
        !self.is_stopping() && !self.is_short_of_memory()
    }

    /// Runs finalizers on their own count of steps.
    pub(crate) fn with_finalizer_steps(&self, body: impl FnOnce()) {
        let limiter = &self.limiter;
        let library_steps = limiter.library_steps.replace(limiter.finalizer_steps.get());
        limiter.steps.swap(&limiter.finalizer_steps);
        body();
        limiter.steps.swap(&limiter.finalizer_steps);
        let library_left = limiter.library_steps.replace(library_steps);
        limiter.finalizer_steps.set(limiter.finalizer_steps.get().min(library_left));
    }
}

/// Keeps a library function that may run for long, such as a pattern matcher, within the limits. It is no safepoint.
#[derive(Default)]
pub struct Meter<'a> {
    thread: Option<&'a Thread>,
    units: usize,
}

impl<'a> Meter<'a> {
    /// The default one belongs to no engine, and allows everything.
    #[inline(always)]
    pub fn new(thread: &'a Thread) -> Self {
        Meter { thread: Some(thread), units: 0 }
    }

    /// Counts work, in units of about a byte or an element. On false the function gives up, and raises any error: the
    /// language turns that into [`Thread::stopped`].
    #[inline(always)]
    #[must_use]
    pub fn allows(&mut self, units: usize) -> bool {
        self.units += units;
        self.units < UNITS_PER_STEP || self.take_steps()
    }

    /// [`Meter::allows`] for work that may never end, and so gives way to a command's Ctrl-C as well.
    #[doc(hidden)]
    #[inline(always)]
    #[must_use]
    pub fn allows_until_interrupted(&mut self, units: usize) -> bool {
        self.units += units;
        self.units < UNITS_PER_STEP || self.take_steps_until_interrupted()
    }

    #[cold]
    #[inline(never)]
    fn take_steps_until_interrupted(&mut self) -> bool {
        self.take_steps() && !signals::should_stop_waiting()
    }

    #[cold]
    #[inline(never)]
    fn take_steps(&mut self) -> bool {
        let units = std::mem::take(&mut self.units);
        self.thread.is_none_or(|thread| thread.allows(units))
    }
}
