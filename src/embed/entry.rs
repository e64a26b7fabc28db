//! Running guest code for the host, and turning the way that it ended into a result or a panic.

use std::any::Any;

use perigord_runtime::host::{Ended, MAX_HOST_CALLS};
use perigord_runtime::{Stop, Thread, Thrown, Value as Raw, Values};

use super::callback::HostError;
use super::visit::{MAX_ENGINE_NESTING, nests_too_deep};
use super::{Engine, Error, Result};

/// Why a call gave no values.
pub(super) enum Trouble {
    Error(Error),
    /// It goes on only once the runtime's frames are gone. The second box lets a result be passed in registers.
    Panic(Box<Box<dyn Any + Send>>),
}

impl Engine {
    /// Runs an operation of the language's. The values that it gives are not rooted.
    pub(super) fn run(&self, thread: &Thread, mut body: impl FnMut() -> Result<Values, Thrown>) -> Result<Values> {
        let (may_yield, mut values) = (self.state().may_yield(thread), Values::NONE);
        let protected = |ended: &mut _| thread.embedded().protect(thread, may_yield, &mut body).split(ended);
        self.run_protected(thread, &mut values, protected).map(|()| values)
    }

    /// The values go round the change of stacks, where copying them as a whole would stall.
    #[inline(always)]
    pub(super) fn run_protected(
        &self,
        thread: &Thread,
        values: &mut Values,
        body: impl FnOnce(&mut Option<Ended>) -> Values,
    ) -> Result<()> {
        let mut trouble = None;
        self.enter(thread, || {
            thread.enter(&mut thread.allowance(), || {
                let mut ended = None;
                *values = body(&mut ended);
                if ended.is_some() || thread.is_stopping() {
                    trouble = Some(self.trouble(thread, ended.unwrap_or(Ended::Unwinding)));
                }
            });
            if trouble.is_some() { trouble.take().map_or(Ok(()), Err) } else { Ok(()) }
        })
    }

    /// What surrounds every way into the guest.
    #[inline(always)]
    pub(super) fn enter<R>(&self, thread: &Thread, body: impl FnOnce() -> Result<R, Trouble>) -> Result<R> {
        let state = self.state();
        // The guest may change coroutines, and the conversions of one must not count for another.
        let _depth = state.conversion_depth.replace(0);
        let outcome = if nests_too_deep() {
            too_deep("engines", MAX_ENGINE_NESTING)
        } else if !thread.map_stack() || !thread.may_grow() {
            Err(Trouble::Error(Error::stopped(Stop::OutOfMemory)))
        } else if !thread.is_running() {
            let outcome = body();
            if state.has_unflushed_output.take() { flush(thread).and(outcome) } else { outcome }
        } else {
            self.enter_from_callback(thread, body)
        };
        outcome.map_err(|trouble| match trouble {
            Trouble::Error(error) => error,
            Trouble::Panic(payload) => std::panic::resume_unwind(*payload),
        })
    }

    #[inline(never)]
    fn enter_from_callback<R>(&self, thread: &Thread, body: impl FnOnce() -> Result<R, Trouble>) -> Result<R, Trouble> {
        if self.state().is_unwinding.get() {
            return Err(Trouble::Error(Error::stopped(Stop::Cancelled)));
        }
        thread.under_host_frames(body).unwrap_or_else(|| too_deep("the host and the guest", MAX_HOST_CALLS))
    }

    /// Reads an ending that is no success, before the stop that may be in flight has ended.
    #[cold]
    pub(super) fn trouble(&self, thread: &Thread, ended: Ended) -> Trouble {
        let error = match ended {
            Ended::Failed(value) if !thread.is_stopping() => self.error_of(thread, value),
            _ => None,
        };
        if let Some(payload) = thread.take_panic() {
            self.state().is_unwinding.set(false);
            return Trouble::Panic(Box::new(payload));
        }
        Trouble::Error(match (thread.stop_reason(), error) {
            (Some(stop), _) => Error::stopped(stop).with_stack_trace(thread.take_stack_trace()),
            (None, Some(error)) => error,
            (None, None) => {
                self.state().is_unwinding.set(true);
                Error::stopped(Stop::Cancelled)
            }
        })
    }

    /// None if an error that nothing catches began while the value was being shown.
    fn error_of(&self, thread: &Thread, value: Raw) -> Option<Error> {
        let (language, stack_trace) = (thread.embedded(), thread.take_stack_trace());
        if let Some(error) = HostError::within(value) {
            return Some(error.with_stack_trace(stack_trace));
        }
        let error = Error::runtime("").with_value(self, thread, value).with_stack_trace(stack_trace);
        let shown = match value.as_str() {
            Some(text) => Some(text),
            None => match language.protect(thread, false, &mut || language.display(thread, value).map(Values::one)) {
                Ended::Returned(text) => text.first().as_str(),
                Ended::Unwinding => return None,
                _ => None,
            },
        };
        Some(error.with_message(shown.map_or_else(|| "an error that cannot be shown".into(), |text| text.to_string())))
    }
}

#[cold]
fn too_deep<R>(callers: &str, times: u32) -> Result<R, Trouble> {
    let message = format!("stack overflow ({callers} have called each other {times} times)");
    Err(Trouble::Error(Error::runtime(message)))
}

/// This is no safepoint.
#[cold]
fn flush(thread: &Thread) -> Result<(), Trouble> {
    thread.embedded().flush(thread);
    thread.take_panic().map_or(Ok(()), |payload| Err(Trouble::Panic(Box::new(payload))))
}
