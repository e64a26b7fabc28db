//! Coroutines that the host resumes.

use perigord_runtime as runtime;
use perigord_runtime::host::{Ended, HookEvent, HookTriggers};
use perigord_runtime::{Gc, Thread, Value as Raw, Values};

use super::convert::Sealed;
use super::handle::Handle;
use super::{CoroutineEvent, Engine, Error, FromValues, Function, HookAction, IntoValues, MaybeSend, Result};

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
        let (_open, coroutine) = (self.state().open()?, self.create_task(function)?);
        self.tell(CoroutineEvent::Create, &coroutine).map(|()| coroutine)
    }

    /// The same, as Lua's `coroutine.create` makes it. If it fails, it keeps its frames for a traceback, and its `<close>`
    /// variables until it is closed or reset. One from [`Engine::create_coroutine`] closes them as it fails.
    pub fn create_script_coroutine(&self, function: &Function) -> Result<Coroutine> {
        let thread = self.state().open_to_allocate()?;
        let body =
            function.0.raw_in(self, &thread)?.as_function().filter(|_| thread.embedded().yield_function().is_some());
        let Some(body) = body else { return self.create_coroutine(function) };
        let coroutine =
            Coroutine(Handle::new(self, &thread, Raw::host(thread.embedded().new_coroutine(&thread, body))));
        self.tell(CoroutineEvent::Create, &coroutine).map(|()| coroutine)
    }

    pub(super) fn create_task(&self, function: &Function) -> Result<Coroutine> {
        let thread = self.state().open_to_allocate()?;
        let coroutine = thread.new_task(function.0.raw_in(self, &thread)?);
        Ok(Coroutine(Handle::new(self, &thread, Raw::host(coroutine))))
    }

    /// The coroutine that is running. Outside any, Lua gives the value that stands for its main thread, and Lox an error.
    pub fn current_coroutine(&self) -> Result<Coroutine> {
        let thread = self.state().open()?;
        let running = thread.embedded().running(&thread).ok_or_else(|| Error::runtime("no coroutine is running"))?;
        Ok(Coroutine(Handle::new(self, &thread, Raw::host(running))))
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
            engine.tell(CoroutineEvent::Resume, self)?;
            let (coroutine, arguments) = (self.raw(&thread)?, engine.pack_arguments(&thread, arguments)?);
            let resumed = &engine.state().awaiting.resumed;
            let run = || {
                let outer = resumed.replace(Some(coroutine.address()));
                (thread.embedded().resume(&thread, coroutine, arguments), resumed.set(outer)).0
            };
            let resume = || match run() {
                Ended::Returned(values) if !thread.is_stopping() => Ok((values, false)),
                Ended::Yielded(values) if !thread.is_stopping() => Ok((values, true)),
                ended => Err(engine.trouble(&thread, ended)),
            };
            let (results, has_yielded) = engine.enter(&thread, || thread.enter(&mut thread.allowance(), resume))?;
            let results = engine.unpack(&thread, results)?;
            if has_yielded { engine.tell(CoroutineEvent::Yield, self).map(|()| results) } else { Ok(results) }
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

    /// Whether it has finished by an error, and has not been closed since.
    pub fn has_failed(&self) -> Result<bool> {
        let thread = self.0.engine.state().open()?;
        Ok(thread.embedded().has_failed(self.raw(&thread)?))
    }

    /// Ends one that is not running, as Lua's `coroutine.close` does. It fails with the error of a `<close>` variable, or
    /// with the one that ended a script's coroutine.
    pub fn close(&self) -> Result<()> {
        self.restart(None)
    }

    /// Closes it, and makes it new again with this function. If [closing](Coroutine::close) fails, it is only closed.
    pub fn reset(&self, function: &Function) -> Result<()> {
        self.restart(Some(function))
    }

    fn restart(&self, function: Option<&Function>) -> Result<()> {
        let (engine, thread) = (&self.0.engine, self.0.engine.state().open_to_allocate()?);
        if self.status()? == CoroutineStatus::Running {
            return Err(Error::runtime("cannot close or reset a running coroutine"));
        }
        let (coroutine, callee) = (self.raw(&thread)?, function.map(|it| it.0.raw_in(engine, &thread)).transpose()?);
        let body = || callee.map(|callee| thread.task_body(callee));
        engine.run(&thread, || thread.embedded().reset(&thread, coroutine, body()).map(|()| Values::NONE)).map(drop)
    }

    /// [`Engine::set_hook`] for this coroutine, and those that it makes. With no trigger, it removes the hook.
    pub fn set_hook(
        &self,
        when: HookTriggers,
        hook: impl Fn(&Engine, HookEvent) -> Result<HookAction> + MaybeSend + 'static,
    ) -> Result<()> {
        self.0.engine.install_hook(Some(self), when, hook)
    }
}
