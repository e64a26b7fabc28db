//! Errors, from the guest, the host and the limits alike. One can leave its thread, even without the feature `send`.

use std::error::Error as StdError;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use perigord_runtime::host::{StackFrame, delay_forks};
use perigord_runtime::{Stop, Thread, Value as Raw};

use super::{Engine, Value};

/// The result of anything that an engine does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Where an [`Error`] came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A source was refused before it ran.
    Syntax,
    /// The guest raised it, or the host with [`Error::runtime`].
    Runtime,
    /// The host's own, from [`Error::external`].
    External,
    /// A value is not of the type, or not in the range, that was asked for.
    Conversion,
    /// The call used up its time.
    TimeLimit,
    /// The engine used up its memory, or the system's.
    MemoryLimit,
    /// The call used up its steps.
    StepLimit,
    /// An [`InterruptHandle`](crate::InterruptHandle) stopped the call.
    Interrupted,
    /// The coroutine that a callback runs in is being closed or collected. The callback should return.
    Cancelled,
    /// A handle was given to an engine that did not make it.
    WrongEngine,
    /// Something cannot be used now: its engine or its scope has ended, or it is borrowed.
    Unavailable,
    /// A [`Builder`](crate::Builder) was given something that it cannot use.
    Setup,
}

/// A place in a source.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Position {
    /// The source's name.
    pub source: String,
    /// Counted from 1.
    pub line: u32,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.source, self.line)
    }
}

/// What went wrong. It displays as its message; with `{:#}` the guest's stack trace follows.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    position: Option<Position>,
    stack_trace: Vec<StackFrame>,
    value: Option<Arc<Kept>>,
    external: Option<Arc<dyn StdError + Send + Sync>>,
    is_incomplete: bool,
}

/// A handle that can be dropped without its engine's lock.
struct Kept {
    number: u32,
    released: Arc<Mutex<Vec<u32>>>,
}

impl Drop for Kept {
    fn drop(&mut self) {
        let _delay = delay_forks();
        self.released.lock().unwrap_or_else(PoisonError::into_inner).push(self.number);
    }
}

impl Error {
    #[cold]
    pub(super) fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        let (position, stack_trace, value, external, is_incomplete) = Default::default();
        Error(Box::new(Details {
            kind,
            message: message.into(),
            position,
            stack_trace,
            value,
            external,
            is_incomplete,
        }))
    }

    /// An error that a script sees as a string, as if it had raised the message itself.
    pub fn runtime(message: impl fmt::Display) -> Error {
        Error::new(ErrorKind::Runtime, message.to_string())
    }

    /// Wraps an error of the host's. It passes through guest code whole, and [`Error::downcast_ref`] finds it again.
    pub fn external(error: impl Into<Box<dyn StdError + Send + Sync>>) -> Error {
        error.into().downcast::<Error>().map(|error| *error).unwrap_or_else(|external| {
            let mut error = Error::new(ErrorKind::External, external.to_string());
            error.0.external = Some(external.into());
            error
        })
    }

    /// An error for a conversion to return. For a function's argument, the message gains its number and the function's
    /// name.
    pub fn conversion(message: impl fmt::Display) -> Error {
        Error::new(ErrorKind::Conversion, message.to_string())
    }

    #[cold]
    pub(super) fn expected(wanted: &str, got: &Value) -> Error {
        Error::conversion(format_args!("{wanted} expected, got {}", got.type_name()))
    }

    pub(super) fn syntax(message: String, position: Option<Position>, is_incomplete: bool) -> Error {
        let mut error = Error::new(ErrorKind::Syntax, message);
        (error.0.position, error.0.is_incomplete) = (position, is_incomplete);
        error
    }

    pub(super) fn stopped(stop: Stop) -> Error {
        let kind = match stop {
            Stop::TimeLimit => ErrorKind::TimeLimit,
            Stop::MemoryLimit | Stop::OutOfMemory => ErrorKind::MemoryLimit,
            Stop::StepLimit => ErrorKind::StepLimit,
            Stop::Interrupted => ErrorKind::Interrupted,
            _ => ErrorKind::Cancelled,
        };
        Error::new(kind, stop.to_string())
    }

    /// An error that has passed through the guest before keeps its first trace.
    pub(super) fn with_stack_trace(mut self, stack_trace: Vec<StackFrame>) -> Error {
        if self.0.position.is_none() {
            self.0.position = stack_trace.first().map(|call| Position { source: call.source.clone(), line: call.line });
            self.0.stack_trace = stack_trace;
        }
        self
    }

    pub(super) fn with_message(mut self, message: String) -> Error {
        self.0.message = message;
        self
    }

    /// Says where in a larger value a conversion failed.
    pub(super) fn within(self, place: impl fmt::Display) -> Error {
        if self.kind() != ErrorKind::Conversion {
            return self;
        }
        let message = format!("{place}: {}", self.0.message);
        self.with_message(message)
    }

    pub(super) fn with_value(mut self, engine: &Engine, thread: &Thread, value: Raw) -> Error {
        engine.forget_dropped_errors(thread);
        let released = engine.state().released.clone();
        self.0.value = Some(Arc::new(Kept { number: thread.handles().add(value), released }));
        self
    }

    pub(super) fn raw_value(&self, engine: &Engine, thread: &Thread) -> Option<Raw> {
        let kept = self.0.value.as_ref().filter(|kept| Arc::ptr_eq(&kept.released, &engine.state().released))?;
        Some(thread.handles().get(kept.number))
    }

    /// Where it came from.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What it displays as.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The value that the guest raised, if `engine` is the one that it was raised in.
    pub fn value(&self, engine: &Engine) -> Option<Value> {
        let thread = engine.state().open().ok()?;
        Some(engine.wrap(&thread, self.raw_value(engine, &thread)?))
    }

    /// The line of a syntax error, or the one that the guest had reached.
    pub fn position(&self) -> Option<&Position> {
        self.0.position.as_ref()
    }

    /// The guest's calls that were in progress, newest first, and at most 64.
    pub fn stack_trace(&self) -> &[StackFrame] {
        &self.0.stack_trace
    }

    /// Whether it is a syntax error that more text could cure, so that a prompt should read another line.
    pub fn is_incomplete_input(&self) -> bool {
        self.0.is_incomplete
    }

    /// The error that was given to [`Error::external`], or the first of its sources that has this type.
    pub fn downcast_ref<E: StdError + 'static>(&self) -> Option<&E> {
        std::iter::successors(self.source(), |&error| error.source()).find_map(|error| error.downcast_ref())
    }
}

impl Engine {
    pub(super) fn forget_dropped_errors(&self, thread: &Thread) {
        let released = {
            let _delay = delay_forks();
            std::mem::take(&mut *self.state().released.lock().unwrap_or_else(PoisonError::into_inner))
        };
        released.into_iter().for_each(|number| thread.handles().remove(number));
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        let shown = if f.alternate() { self.stack_trace() } else { &[] };
        shown.iter().try_for_each(|call| write!(f, "\n    {call}"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self:#}", self.0.kind)
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.0.external.as_deref().map(|external| external as _)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Error {
        Error::external(error)
    }
}
