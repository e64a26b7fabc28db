//! Runtime errors. Lox cannot catch one, so compiled code never needs to hold the path to one.

use std::fmt::{self, Write};

use perigord_runtime::{Flat, Frame, Gc, Stop, Str, Thread, Thrown, Value, boundary, partial, transfer_to_interpreter};

use crate::StaticError;

/// A longer stack trace is cut in the middle.
const MAX_TRACE_LINES: usize = 20;

/// The name of the function that holds a program's top-level code. No identifier is spelled so.
pub const SCRIPT: &str = "<script>";

/// Why a source did not run to its end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// It was refused before it ran.
    Static(Vec<StaticError>),
    /// It failed while running: the message, then a line for each call in progress.
    Runtime(String),
    /// It reached one of the options' limits.
    Stopped(Stop),
}

impl Error {
    pub(crate) fn caught(thread: &Thread, thrown: Thrown) -> Error {
        let message = crate::text::string(thread, thread.catch(thrown));
        thread.stop_reason().map_or_else(|| Error::Runtime(message.to_string()), Error::Stopped)
    }

    /// Whether more text could cure it, so that a REPL should read another line.
    pub fn is_unfinished(&self) -> bool {
        matches!(self, Error::Static(errors) if errors.iter().all(StaticError::is_unfinished))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Static(errors) => {
                f.write_str(&errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))
            }
            Error::Runtime(text) => f.write_str(text),
            Error::Stopped(stop) => stop.fmt(f),
        }
    }
}

impl std::error::Error for Error {}

/// What a node can find wrong. It is `Flat`, so that partial code can make one.
#[derive(Clone, Copy, Flat)]
pub enum Fault {
    NotANumber,
    NotNumbers,
    NotAddable,
    StringTooLong,
    UndefinedVariable(Gc<Str>),
    UndefinedProperty(Gc<Str>),
    NoProperties,
    NoFields(Value),
    NotCallable,
    WrongArity { expected: usize, got: usize },
    BadSuperclass,
    InheritsFromValue,
    ReinitializesValue,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Fault::NotANumber => write!(f, "Operand must be a number."),
            Fault::NotNumbers => write!(f, "Operands must be numbers."),
            Fault::NotAddable => write!(f, "Operands must be two numbers or two strings."),
            Fault::StringTooLong => write!(f, "String is too long."),
            Fault::UndefinedVariable(name) => write!(f, "Undefined variable '{}'.", **name),
            Fault::UndefinedProperty(name) => write!(f, "Undefined property '{}'.", **name),
            Fault::NoProperties => write!(f, "Only instances have properties."),
            Fault::NoFields(of) if of.as_host::<perigord_runtime::Record>().is_some() => {
                write!(f, "Can't change a field of a value.")
            }
            Fault::NoFields(_) => write!(f, "Only instances have fields."),
            Fault::NotCallable => write!(f, "Can only call functions and classes."),
            Fault::WrongArity { expected, got } => write!(f, "Expected {expected} arguments but got {got}."),
            Fault::BadSuperclass => write!(f, "Superclass must be a class."),
            Fault::InheritsFromValue => write!(f, "Can't inherit from a value class."),
            Fault::ReinitializesValue => write!(f, "Can't initialize a value again."),
        }
    }
}

/// Starts an error at a line. In compiled code, the whole path that leads here shrinks to a guard.
#[partial]
#[cold]
#[inline(never)]
pub fn fail(frame: &Frame, line: u32, fault: Fault) -> Thrown {
    transfer_to_interpreter();
    frame.at(line);
    throw_fault(frame.thread(), fault)
}

#[boundary]
fn throw_fault(thread: &Thread, fault: Fault) -> Thrown {
    throw(thread, &fault)
}

/// Throws a message, followed by the calls in progress.
pub fn throw(thread: &Thread, message: &dyn fmt::Display) -> Thrown {
    if thread.is_stopping() {
        return thread.stopped();
    }
    thread.report_error(Value::str(Str::new(thread, message.to_string())), || false);
    if crate::state::State::of(thread).is_embedded {
        thread.record_stack_trace();
        return thread.throw(Value::str(Str::new(thread, message.to_string())));
    }
    let calls: Vec<_> = thread.activations().map(|call| (call.target(), call.site())).collect();
    let omitted = calls.len().saturating_sub(MAX_TRACE_LINES);
    let mut text = message.to_string();
    for (depth, (target, line)) in calls.iter().enumerate() {
        let _ = match (depth.checked_sub(MAX_TRACE_LINES / 2), target.name()) {
            (Some(0), _) if omitted > 0 => write!(text, "\n... {omitted} more calls"),
            (Some(past), _) if past < omitted => continue,
            (_, SCRIPT) => write!(text, "\n[line {line}] in script"),
            (_, name) => write!(text, "\n[line {line}] in {name}()"),
        };
    }
    thread.throw(Value::str(Str::new(thread, text)))
}
