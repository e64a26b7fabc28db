//! A rooted reference to a guest value, which knows its engine.

use std::fmt;

use perigord_runtime::{Thread, Value as Raw};

use super::{Engine, Error, ErrorKind, Result};

/// The number of a handle that was made when the engine had gone.
const NONE: u32 = u32::MAX;

pub(crate) struct Handle {
    /// It does not keep the engine alive, or a callback that captured a handle would.
    pub(super) engine: Engine,
    pub(super) number: u32,
}

impl Handle {
    #[inline]
    pub(super) fn new(engine: &Engine, thread: &Thread, value: Raw) -> Handle {
        Handle { engine: engine.view(), number: thread.handles().add(value) }
    }

    /// The handle of a value that is alive, even if a collection is under way.
    pub(super) fn of(engine: &Engine, value: impl FnOnce(&Thread) -> Raw) -> Handle {
        let number = engine.state().lock().thread().map_or(NONE, |thread| thread.handles().add(value(thread)));
        Handle { engine: engine.view(), number }
    }

    /// The value, for use in `engine`, whose thread this is.
    #[inline]
    pub(super) fn raw_in(&self, engine: &Engine, thread: &Thread) -> Result<Raw> {
        if self.engine.is(engine) { self.raw(thread) } else { Err(wrong_engine()) }
    }

    /// `thread` is its own engine's.
    #[inline]
    pub(super) fn raw(&self, thread: &Thread) -> Result<Raw> {
        Some(thread.handles().get(self.number)).filter(|value| !value.is_nil()).ok_or_else(collected)
    }

    pub(super) fn address(&self) -> Option<u64> {
        self.engine.state().lock().thread().map(|thread| thread.handles().get(self.number).payload())
    }
}

#[cold]
fn wrong_engine() -> Error {
    Error::new(ErrorKind::WrongEngine, "this value belongs to another engine")
}

#[cold]
fn collected() -> Error {
    Error::new(ErrorKind::Unavailable, "this value was collected with the host object that traced it")
}

impl Clone for Handle {
    fn clone(&self) -> Handle {
        Handle::of(&self.engine, |thread| thread.handles().get(self.number))
    }
}

impl Drop for Handle {
    #[inline]
    fn drop(&mut self) {
        if let Some(thread) = self.engine.state().lock().thread() {
            thread.handles().remove(self.number);
        }
    }
}

impl PartialEq for Handle {
    fn eq(&self, other: &Handle) -> bool {
        self.engine.is(&other.engine) && self.address().is_some_and(|address| Some(address) == other.address())
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.address().unwrap_or(0))
    }
}
