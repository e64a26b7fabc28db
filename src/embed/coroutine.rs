//! Coroutines that the host resumes.

use perigord_runtime as runtime;
use perigord_runtime::host::Ended;
use perigord_runtime::{Gc, Thread, Value as Raw};

use super::convert::Sealed;
use super::handle::Handle;
use super::{Engine, FromValues, Function, IntoValues, Result};

/// A handle to a coroutine. Lox has no way to yield, so there one runs to its end.
#[derive(Clone, Debug, PartialEq)]
pub struct Coroutine(pub(super) Handle);

/// Whether a [`Coroutine`] can be resumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CoroutineStatus {
    /// It is new, or has yielded.
    Resumable,
    /// It is running, has resumed another, or waits for a future.
    Running,
    /// It has returned or failed.
    Finished,
}

impl Engine {
    /// A coroutine that calls the function with the arguments of its first resumption.
    pub fn create_coroutine(&self, function: &Function) -> Result<Coroutine> {
        let thread = self.state().open_to_allocate()?;
        let coroutine = thread.new_task(function.0.raw_in(self, &thread)?);
        Ok(Coroutine(Handle::new(self, &thread, Raw::host(coroutine))))
    }
}

impl Coroutine {
    pub(super) fn raw(&self, thread: &Thread) -> Result<Gc<runtime::Coroutine>> {
        Ok(self.0.raw(thread)?.as_host().expect("the handle was made for a coroutine"))
    }

    /// Runs it until it yields or returns, and gives those values.
    pub fn resume<R: FromValues>(&self, arguments: impl IntoValues) -> Result<R> {
        let engine = &self.0.engine;
        arguments.with_values(engine, Sealed, |arguments| {
            let thread = engine.state().open()?;
            let (coroutine, arguments) = (self.raw(&thread)?, engine.pack_arguments(&thread, arguments)?);
            let resume = || match thread.embedded().resume(&thread, coroutine, arguments) {
                Ended::Returned(values) | Ended::Yielded(values) if !thread.is_stopping() => Ok(values),
                ended => Err(engine.trouble(&thread, ended)),
            };
            let results = engine.enter(&thread, || thread.enter(&mut thread.allowance(), resume))?;
            engine.unpack(&thread, results)
        })
    }

    /// Whether it can be resumed.
    pub fn status(&self) -> Result<CoroutineStatus> {
        let thread = self.0.engine.state().open()?;
        Ok(match thread.embedded().status(&thread, self.raw(&thread)?) {
            runtime::CoroutineStatus::New | runtime::CoroutineStatus::Suspended => CoroutineStatus::Resumable,
            runtime::CoroutineStatus::Running | runtime::CoroutineStatus::Waiting => CoroutineStatus::Running,
            runtime::CoroutineStatus::Finished => CoroutineStatus::Finished,
        })
    }
}
