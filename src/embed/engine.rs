//! The engine: who owns it, and what it offers as a whole.

use std::fmt;
use std::time::Duration;

use perigord_runtime::{Collection, Interrupter, Limits, Statistics, Values};

use super::handle::Handle;
use super::state::State;
use super::sync::Ptr;
use super::{Builder, Error, FromValue, IntoValue, Result, Table};

/// One guest world: a language, its globals, its heap and the code compiled for them.
///
/// A clone is the same engine. When the last is dropped, finalizers run within the limits, its compilations are dropped and the
/// memory is returned. Handles, and the engine that a callback is given, do not count: use that one in a callback, since
/// a callback that captures a clone keeps its engine alive for ever.
///
/// With the feature `send`, it and its handles are `Send` and `Sync`, and threads take turns.
#[derive(Clone)]
pub struct Engine {
    state: Ptr<State>,
    _owner: Option<Ptr<Owner>>,
}

struct Owner(Ptr<State>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.abandon();
    }
}

impl Engine {
    /// An engine for the default [`Language`](crate::Language), with every library and no limit.
    ///
    /// # Panics
    /// If the system refuses memory, which [`Builder::build`] reports as an error.
    #[cfg(any(feature = "lua", feature = "lox"))]
    pub fn new() -> Engine {
        Engine::builder().build().expect("the system has memory for an engine")
    }

    /// The same with no library that reaches files, programs or the engine's insides. Each call from the host has
    /// 10 s, and the engine 512 MiB.
    ///
    /// # Panics
    /// As [`Engine::new`] does.
    #[cfg(any(feature = "lua", feature = "lox"))]
    pub fn sandboxed() -> Engine {
        Engine::builder().sandboxed().build().expect("the system has memory for an engine")
    }

    /// Starts choosing the language, options, libraries, limits, streams and modules.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(super) fn unstarted() -> Engine {
        let state = Ptr::<State>::default();
        Engine { _owner: Some(Ptr::new(Owner(state.clone()))), state }
    }

    /// The same engine, not kept alive.
    #[inline]
    pub(super) fn view(&self) -> Engine {
        Engine { state: self.state.clone(), _owner: None }
    }

    #[inline]
    pub(super) fn state(&self) -> &State {
        &self.state
    }

    #[inline]
    pub(super) fn is(&self, other: &Engine) -> bool {
        Ptr::ptr_eq(&self.state, &other.state)
    }

    /// The global variables that scripts get by default.
    pub fn globals(&self) -> Table {
        Table(Handle::of(self, |thread| thread.embedded().globals()))
    }

    /// Globals for [`Chunk::set_environment`](crate::Chunk::set_environment), which start as a copy of the engine's. The
    /// standard library's tables are copied too; any other table is shared.
    pub fn create_globals(&self) -> Result<Table> {
        let thread = self.state().open_to_allocate()?;
        let globals = thread.embedded().new_globals(&thread);
        let globals = globals.ok_or_else(|| Error::runtime("this language has only one set of globals"))?;
        Ok(Table(Handle::new(self, &thread, globals)))
    }

    /// Converts a Rust value to a guest value, and that to another Rust type.
    pub fn convert<T: FromValue>(&self, value: impl IntoValue) -> Result<T> {
        T::from_value(value.into_value(self)?, self)
    }

    /// The text that the language prints for a value. It may run guest code.
    pub fn display(&self, value: impl IntoValue) -> Result<String> {
        let (value, thread) = (value.into_value(self)?, self.state().open()?);
        let raw = self.raw(&thread, &value)?;
        let text = self.run(&thread, || thread.embedded().display(&thread, raw).map(Values::one))?;
        Ok(text.first().as_str().map(|text| text.to_string()).unwrap_or_default())
    }

    /// Changes the limit of [`Builder::time_limit`], from the next call on.
    pub fn set_time_limit(&self, time: Option<Duration>) -> Result<()> {
        self.change_limits(|limits| limits.time = time)
    }

    /// Changes the limit of [`Builder::memory_limit`].
    pub fn set_memory_limit(&self, bytes: Option<usize>) -> Result<()> {
        self.change_limits(|limits| limits.memory = bytes)
    }

    /// Changes the limit of [`Builder::step_limit`], from the next call on. Setting one where there was none, or the
    /// reverse, discards the compiled code.
    pub fn set_step_limit(&self, steps: Option<u64>) -> Result<()> {
        self.change_limits(|limits| limits.steps = steps)
    }

    fn change_limits(&self, change: impl FnOnce(&mut Limits)) -> Result<()> {
        let thread = self.state().open()?;
        let mut limits = thread.limits();
        change(&mut limits);
        thread.set_limits(limits);
        Ok(())
    }

    /// A handle with which any thread can stop the engine's scripts.
    pub fn interrupt_handle(&self) -> InterruptHandle {
        InterruptHandle(self.state().lock().thread().map(|thread| thread.interrupter()))
    }

    /// The limits that are in force.
    pub fn limits(&self) -> Limits {
        self.state().lock().thread().map(|thread| thread.limits()).unwrap_or_default()
    }

    /// The bytes that count towards the memory limit, with any garbage that has not been collected yet.
    pub fn used_memory(&self) -> usize {
        self.state().open().map_or(0, |thread| thread.memory_in_use())
    }

    /// Collects all garbage, and runs the finalizers that are then due.
    pub fn gc_collect(&self) -> Result<()> {
        let thread = self.state().open()?;
        self.forget_dropped_errors(&thread);
        let collect = || {
            thread.collector().collect(Collection::Full);
            Ok(Values::NONE)
        };
        self.run(&thread, collect).map(drop)
    }

    /// Collects garbage for about this long, as a game does with what is left of a frame. It runs over by at most one step,
    /// with its finalizers. Returns whether a cycle has ended; if so it stops early. It works while the collector is stopped.
    pub fn gc_collect_for(&self, time: Duration) -> Result<bool> {
        let thread = self.state().open()?;
        self.forget_dropped_errors(&thread);
        let collect = || Ok(Values::one(perigord_runtime::Value::bool(thread.collector().collect_for(time))));
        Ok(self.run(&thread, collect)?.first().as_bool() == Some(true))
    }

    /// [`Engine::gc_collect_for`] for one step.
    pub fn gc_step(&self) -> Result<bool> {
        self.gc_collect_for(Duration::ZERO)
    }

    /// Has the collector work only when it is asked to, or when memory runs short, until [`Engine::gc_restart`].
    pub fn gc_stop(&self) -> Result<()> {
        self.state().open().map(|thread| thread.collector().set_stopped(true))
    }

    /// See [`Engine::gc_stop`].
    pub fn gc_restart(&self) -> Result<()> {
        self.state().open().map(|thread| thread.collector().set_stopped(false))
    }

    /// False after [`Engine::gc_stop`], or after a script has stopped the collector.
    pub fn gc_is_running(&self) -> bool {
        self.state().open().is_ok_and(|thread| !thread.collector().is_stopped())
    }

    /// The counts of compilations, deoptimizations and collections so far.
    pub fn statistics(&self) -> Statistics {
        self.state().open().map(|thread| thread.statistics()).unwrap_or_default()
    }
}

#[cfg(any(feature = "lua", feature = "lox"))]
impl Default for Engine {
    fn default() -> Engine {
        Engine::new()
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Engine({:p})", self.state)
    }
}

/// Stops an engine's scripts from any thread. It does nothing once the engine has been dropped.
#[derive(Clone)]
pub struct InterruptHandle(Option<Interrupter>);

impl InterruptHandle {
    /// Stops the call that is running, with [`ErrorKind::Interrupted`](crate::ErrorKind::Interrupted). If none is, the
    /// next is stopped, so a call that is just starting cannot miss it.
    pub fn interrupt(&self) {
        self.0.iter().for_each(Interrupter::stop);
    }

    /// Takes back an interrupt that has not stopped a call yet.
    pub fn withdraw(&self) {
        self.0.iter().for_each(Interrupter::withdraw_stop);
    }
}

impl fmt::Debug for InterruptHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("InterruptHandle")
    }
}
