//! The safepoint, which serves the requests for the guest's attention.

use std::io;

use perigord_method::{Ceiling, Effects};

use crate::core::hooks::{Hosted, Observed, Texts, Tiers};
use crate::core::limits::Stop;
use crate::core::values::Thrown;
use crate::system::requests::{Interrupter, Request};
use crate::system::signals::{is_out_of_time, should_stop_waiting};
use crate::thread::Thread;

impl Thread {
    /// A handle for other threads.
    pub fn interrupter(&self) -> Interrupter {
        self.requests.interrupter.clone()
    }

    /// Makes a signal of the operating system act as [`Interrupter::interrupt`] for as long as the engine lives. A handler
    /// that it had is still called. One that cannot be handled so, such as `SIGKILL` or `SIGSEGV`, is an error.
    pub fn interrupt_on_signal(&self, signal: i32) -> io::Result<()> {
        self.requests.listen_for(signal)
    }

    /// While `body` runs, the first Ctrl-C calls [`Language::interrupted`](crate::Language::interrupted) at the next
    /// safepoint. A second ends the process, which is the way out of a built-in that reaches none.
    #[doc(hidden)]
    pub fn hearing_ctrl_c<R>(&self, body: impl FnOnce() -> R) -> R {
        self.requests.hearing_ctrl_c(body)
    }

    /// Raises the error for which a command should stop waiting. It is a safepoint only if there is one.
    #[doc(hidden)]
    pub fn answer_signals(&self) -> Result<(), Thrown> {
        if is_out_of_time() {
            self.stop(Stop::TimeLimit);
        }
        if should_stop_waiting() { self.safepoint() } else { Ok(()) }
    }

    /// Serves the requests that need no guest code. Returns whether a weak entry went.
    pub(crate) fn serve_quiet_requests(&self) -> bool {
        if self.requests.take(Request::SAMPLE) {
            self.take_sample();
        }
        if self.requests.take(Request::INSTALL_CODE) {
            self.install_finished_code();
        }
        let cleared = self.requests.take(Request::COLLECT) && self.collector().run_when_due();
        self.take_due_sample();
        let cleared = cleared | self.check_limits();
        self.requests.rearm();
        cleared
    }

    /// [`Interrupter::interrupt`] in a form that a signal's handler may call.
    #[doc(hidden)]
    pub fn interrupt_from_handler(&self) {
        self.requests.add(Request::INTERRUPT);
    }

    /// Whether a safepoint has anything to do.
    #[doc(hidden)]
    #[inline(always)]
    pub fn wants_safepoint(&self) -> bool {
        self.requests.any()
    }

    /// A [`Thread::safepoint`] that leaves interrupts, and the turn of an executor, to the next.
    #[doc(hidden)]
    pub fn safepoint_for_memory(&self) -> Result<(), Thrown> {
        Ceiling::require(Effects::Guest, "reaches a safepoint");
        self.serve_quiet_requests();
        self.requests.take(Request::FINALIZE);
        self.collector().run_finalizers();
        if self.is_stopping() {
            return Err(self.stopped());
        }
        if self.take_memory_error() {
            return Err(self.any_language().out_of_memory(self));
        }
        Ok(())
    }

    /// Lets the collector, finalizers and interrupts run. Native code that loops for long calls this, with its values
    /// held.
    #[cold]
    #[inline(never)]
    pub fn safepoint(&self) -> Result<(), Thrown> {
        self.safepoint_for_memory()?;
        if self.requests.take(Request::ATTEND) {
            self.attend_to_tools()?;
        }
        if self.take_end_of_slice() {
            self.give_executor_a_turn()?;
        }
        if !self.requests.take(Request::INTERRUPT) {
            return Ok(());
        }
        match self.take_compiler_failure() {
            Some(failure) => Err(self.throw(self.text(&failure))),
            None => self.any_language().interrupted(self),
        }
    }
}
