//! What a built-in sees of its call, and how it complains.
//!
//! A built-in is written once and runs in two ways: with a frame of its own, or straight from a call site, which is
//! much cheaper. It therefore returns a [`Fault`] instead of raising an error. Without a frame any fault means "call
//! me again, with one", so a built-in that can be called so must have had no effect when it fails.

use std::fmt::Display;

use perigord_runtime::{Closure, Frame, Gc, Meter, Object, Str, Thread, Thrown, Value, Values};
use smallvec::SmallVec;

use crate::number::{self, Number};
use crate::semantics;
use crate::semantics::work::text_length;
use crate::state::Userdata;
use crate::state::library::State;

pub type Outcome<T = Values> = Result<T, Fault>;
pub type Function = fn(&Call) -> Outcome;

pub enum Fault {
    Thrown(Thrown),
    NeedsFrame,
    /// See [`Thread::has_room`].
    NoRoom,
    /// See [`Thread::answer_signals`]. It may run guest code, so it waits until the built-in has let go of its files.
    Interrupted,
    Complaint(Box<Complaint>),
}

pub struct Complaint {
    argument: Option<usize>,
    message: Vec<u8>,
}

impl Fault {
    /// An error that gets the caller's position.
    #[cold]
    pub fn new(message: impl Display) -> Fault {
        Fault::of_bytes(message.to_string().into_bytes())
    }

    #[cold]
    pub fn of_bytes(message: Vec<u8>) -> Fault {
        Fault::Complaint(Box::new(Complaint { argument: None, message }))
    }

    #[cold]
    pub fn argument(number: usize, message: impl Display) -> Fault {
        Fault::Complaint(Box::new(Complaint { argument: Some(number), message: message.to_string().into_bytes() }))
    }

    #[cold]
    fn raise(self, thread: &Thread) -> Thrown {
        match self {
            _ if thread.is_stopping() => thread.stopped(),
            Fault::Thrown(thrown) => thrown,
            Fault::NeedsFrame => unreachable!("the call has a frame"),
            Fault::NoRoom => thread.out_of_memory(),
            Fault::Interrupted => {
                thread.answer_signals().err().unwrap_or_else(|| semantics::error(thread, "interrupted!"))
            }
            Fault::Complaint(complaint) => match complaint.argument {
                Some(number) => semantics::bad_argument(thread, number, &complaint.message),
                None => semantics::error(thread, &complaint.message),
            },
        }
    }
}

impl From<Thrown> for Fault {
    fn from(thrown: Thrown) -> Fault {
        Fault::Thrown(thrown)
    }
}

#[inline(always)]
pub fn ensure_room(thread: &Thread, bytes: usize) -> Outcome<()> {
    if thread.has_room(bytes) { Ok(()) } else { Err(Fault::NoRoom) }
}

/// Counts a built-in's work, and fails once a limit is reached.
#[inline(always)]
pub fn work(meter: &mut Meter, units: usize) -> Outcome<()> {
    if meter.allows(units) { Ok(()) } else { Err(Fault::new("stopped")) }
}

/// [`work`] that is done in one piece.
#[inline(always)]
pub fn ensure_allowed(thread: &Thread, units: usize) -> Outcome<()> {
    if thread.allows(units) { Ok(()) } else { Err(Fault::new("stopped")) }
}

/// Blames an argument unless the condition holds.
#[inline(always)]
pub fn ensure(condition: bool, number: usize, message: &'static str) -> Outcome<()> {
    if condition { Ok(()) } else { Err(Fault::argument(number, message)) }
}

/// Arguments are numbered from 1, as in messages.
pub struct Call<'a> {
    pub thread: &'a Thread,
    pub arguments: &'a [Value],
    frame: Option<&'a Frame>,
}

impl<'a> Call<'a> {
    #[inline(never)]
    pub fn with_frame(frame: &Frame, function: Function) -> Result<Values, Thrown> {
        // Collecting would call `memmove`, whose wide loads stall on the slots that were just written.
        let mut arguments = SmallVec::<[Value; 8]>::new();
        (1..frame.top()).for_each(|slot| arguments.push(frame.get(slot)));
        let thread = frame.thread();
        let run = || {
            function(&Call { thread, arguments: &arguments, frame: Some(frame) }).map_err(|fault| fault.raise(thread))
        };
        let results = if arguments.spilled() { thread.holding_memory(run) } else { run() }?;
        // A finalizer or a coroutine may have been stopped, which the built-in took for an ordinary error.
        if thread.is_stopping() { Err(thread.stopped()) } else { Ok(results) }
    }

    #[inline(always)]
    pub fn without_frame(thread: &Thread, arguments: &[Value], function: Function) -> Values {
        thread.attempt(|| function(&Call { thread, arguments, frame: None }).ok())
    }

    /// Must come before any guest code is run.
    #[inline]
    pub fn frame(&self) -> Outcome<&'a Frame> {
        self.frame.ok_or(Fault::NeedsFrame)
    }

    /// Keeps a value alive until the call returns. Not for use in a loop.
    pub fn hold(&self, value: Value) {
        if let Some(frame) = self.frame {
            frame.push(value);
        }
    }

    #[inline]
    pub(crate) fn state(&self) -> &'a State {
        State::of(self.thread)
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.arguments.len()
    }

    /// The argument, or nil.
    #[inline]
    pub fn get(&self, number: usize) -> Value {
        self.arguments.get(number - 1).copied().unwrap_or(Value::NIL)
    }

    /// The arguments from this one on.
    pub fn from(&self, number: usize) -> &'a [Value] {
        self.arguments.get(number - 1..).unwrap_or_default()
    }

    #[inline]
    pub fn any(&self, number: usize) -> Outcome<Value> {
        self.arguments.get(number - 1).copied().ok_or_else(|| Fault::argument(number, "value expected"))
    }

    #[cold]
    pub fn expected(&self, number: usize, wanted: &str) -> Fault {
        let Some(&value) = self.arguments.get(number - 1) else {
            return Fault::argument(number, format_args!("{wanted} expected, got no value"));
        };
        let got = semantics::argument_type_name(self.thread, value);
        Fault::argument(number, format_args!("{wanted} expected, got {got}"))
    }

    #[inline]
    pub fn number(&self, number: usize) -> Outcome<Number> {
        self.to_number(self.get(number))?.ok_or_else(|| self.expected(number, "number"))
    }

    /// A number, or the one that a string spells.
    #[inline]
    pub fn to_number(&self, value: Value) -> Outcome<Option<Number>> {
        let Some(text) = value.as_str() else { return Ok(as_number(value)) };
        ensure_allowed(self.thread, text.len())?;
        Ok(number::parse(text.bytes()))
    }

    /// Any argument, which counts as work if it is a string.
    #[inline]
    pub fn counted(&self, number: usize) -> Outcome<Value> {
        let value = self.any(number)?;
        ensure_allowed(self.thread, text_length(value)).map(|()| value)
    }

    #[inline]
    pub fn float(&self, number: usize) -> Outcome<f64> {
        self.number(number).map(Number::to_float)
    }

    #[inline]
    pub fn integer(&self, number: usize) -> Outcome<i64> {
        self.get(number).as_int().map_or_else(|| self.coerced_integer(number), Ok)
    }

    #[inline(never)]
    fn coerced_integer(&self, number: usize) -> Outcome<i64> {
        self.number(number)?.to_integer().ok_or_else(|| Fault::argument(number, "number has no integer representation"))
    }

    #[inline]
    pub fn integer_or(&self, number: usize, default: i64) -> Outcome<i64> {
        Ok(self.optional(number, Self::integer)?.unwrap_or(default))
    }

    /// A number becomes a new string, which must be [held](Self::hold) across guest code. All of it counts as work.
    #[inline]
    pub fn string(&self, number: usize) -> Outcome<Gc<Str>> {
        let string = self.subject(number)?;
        ensure_allowed(self.thread, string.len()).map(|()| string)
    }

    /// [`Call::string`] for a built-in that reads only a part, and counts that itself.
    #[inline]
    pub fn subject(&self, number: usize) -> Outcome<Gc<Str>> {
        self.get(number).as_str().map_or_else(|| self.coerced_string(number), Ok)
    }

    #[inline(never)]
    fn coerced_string(&self, number: usize) -> Outcome<Gc<Str>> {
        semantics::to_str(self.thread, self.get(number)).ok_or_else(|| self.expected(number, "string"))
    }

    /// The string, held.
    pub fn string_or(&self, number: usize, default: &str) -> Outcome<Gc<Str>> {
        let string = self.optional(number, Self::string)?.unwrap_or_else(|| Str::new(self.thread, default));
        self.hold(Value::str(string));
        Ok(string)
    }

    #[inline]
    pub fn table(&self, number: usize) -> Outcome<Gc<Object>> {
        self.get(number).as_object().ok_or_else(|| self.expected(number, "table"))
    }

    pub fn function(&self, number: usize) -> Outcome<Gc<Closure>> {
        self.get(number).as_function().ok_or_else(|| self.expected(number, "function"))
    }

    /// None for an argument that is nil or absent.
    #[inline]
    pub fn optional<T>(&self, number: usize, check: impl FnOnce(&Self, usize) -> Outcome<T>) -> Outcome<Option<T>> {
        if self.get(number).is_nil() { Ok(None) } else { check(self, number).map(Some) }
    }

    /// What the named option stands for.
    pub fn option<T: Copy>(&self, number: usize, default: Option<&str>, options: &[(&str, T)]) -> Outcome<T> {
        let given = if default.is_some() { self.optional(number, Self::string)? } else { Some(self.string(number)?) };
        let name = given.as_ref().map_or(default.unwrap_or_default().as_bytes(), |given| given.bytes());
        let found = options.iter().find(|(option, _)| option.as_bytes() == name);
        let invalid = || Fault::argument(number, format!("invalid option '{}'", String::from_utf8_lossy(name)));
        found.map(|&(_, meaning)| meaning).ok_or_else(invalid)
    }

    #[inline]
    pub fn text(&self, bytes: impl AsRef<[u8]>) -> Value {
        Value::str(Str::new(self.thread, bytes))
    }

    #[inline]
    pub fn results(&self, values: &[Value]) -> Outcome {
        Ok(Values::from_slice(self.thread, values))
    }
}

#[inline(always)]
pub fn one(value: Value) -> Outcome {
    Ok(Values::one(value))
}

#[inline]
pub fn as_number(value: Value) -> Option<Number> {
    value.as_int().map(Number::Int).or_else(|| value.as_float().map(Number::Float))
}

#[inline]
pub fn number_value(number: Number) -> Value {
    match number {
        Number::Int(integer) => Value::int(integer),
        Number::Float(float) => Value::float(float),
    }
}

/// An object's identity, as `%p` shows it.
pub fn address(value: Value) -> String {
    format!("{:#x}", crate::state::address(value))
}

/// The Rust value of a userdata, if it has this type.
pub fn with_userdata<T: 'static, R>(value: Value, action: impl FnOnce(&T) -> R) -> Option<R> {
    value.as_host::<Userdata>()?.data().map(action)
}
