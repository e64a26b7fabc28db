//! Raising errors, and wording them as PUC Lua does.

use perigord_runtime::{Activation, Thread, Thrown, Value, boundary};

use super::{call, coroutines, metamethod, string, type_name};
use crate::event::Event;
use crate::inspect::{self, IN_PCALL, IN_XPCALL, Operation};
use crate::state::{Context, Type, lua};

/// Starts an error with this value. The message handler of the nearest `xpcall` runs here, on top of the stack.
///
/// Use [`Thread::throw`] only to pass on an error that was already raised in this coroutine.
#[boundary]
pub fn raise(thread: &Thread, error: Value) -> Thrown {
    thread.report_error(error, || will_be_caught(thread));
    let handler = lua(thread).control.handler.get();
    if let Err(thrown) = super::check_catchable(thread) {
        thrown
    } else if handler.is_nil() {
        thread.throw(error)
    } else if handler.is_identical(coroutines::UNPROTECTED) {
        coroutines::fail_in_place(thread, error)
    } else {
        call(thread, handler, &[error]).map_or_else(|thrown| thrown, |results| thread.throw(results.first()))
    }
}

/// Whether a `pcall`, an `xpcall` or a `coroutine.resume` waits for an error from here.
#[cold]
fn will_be_caught(thread: &Thread) -> bool {
    let lua = lua(thread);
    let handlers = thread.resumers().skip(1).map(|coroutine| Context::of(coroutine).handler.get());
    let protects = |call: Activation<'_>| {
        call.site() & (IN_PCALL | IN_XPCALL) != 0
            || call.target().is_native() && [lua.pcall, lua.xpcall].contains(&call.function())
    };
    handlers.chain([lua.control.handler.get()]).any(|handler| handler.is_identical(coroutines::UNPROTECTED))
        || thread.all_activations().any(protects)
}

pub const NO_MEMORY: &str = "not enough memory";
pub const ERROR_IN_HANDLER: &str = "error in error handling";

/// Gives up on a message handler that keeps failing.
pub(crate) fn error_in_handler(thread: &Thread) -> Thrown {
    thread.throw(string(thread, ERROR_IN_HANDLER))
}

/// A program's message handler does not see this error.
pub fn memory_error(thread: &Thread) -> Thrown {
    let (lua, error) = (lua(thread), string(thread, NO_MEMORY));
    let handler = lua.control.handler.get();
    let is_programs = handler.is_truthy() && !handler.is_identical(lua.trace_recorder.get());
    if is_programs { thread.throw(error) } else { raise(thread, error) }
}

/// `source:line: ` for the function at this level of the stack, or nothing if that has no line. Level 0 is the running
/// function.
pub fn position(thread: &Thread, level: usize) -> Vec<u8> {
    let place = inspect::level(thread, None, level).and_then(|level| level.place());
    place.filter(|(_, line)| line.is_some()).map_or_else(Vec::new, |(source, line)| prefix(&source, line))
}

fn prefix(source: &[u8], line: Option<u32>) -> Vec<u8> {
    [source, b":", itoa::Buffer::new().format(line.map_or(-1, i64::from)).as_bytes(), b": "].concat()
}

/// The error of a built-in that has a frame: the message follows the position of its caller.
pub fn error(thread: &Thread, message: impl AsRef<[u8]>) -> Thrown {
    raise_text(thread, &position(thread, 1), message.as_ref())
}

/// The error of an operation: the message follows the position of the running function, if that is Lua code.
pub fn runtime_error(thread: &Thread, message: impl AsRef<[u8]>) -> Thrown {
    let place = inspect::level(thread, None, 0).and_then(|level| level.place());
    let prefix = place.map_or_else(Vec::new, |(source, line)| prefix(&source, line));
    raise_text(thread, &prefix, message.as_ref())
}

/// A message may quote an operand, or a `__name`, of any length.
fn raise_text(thread: &Thread, prefix: &[u8], message: &[u8]) -> Thrown {
    if thread.allows(message.len()) {
        raise(thread, string(thread, [prefix, message].concat()))
    } else {
        thread.stopped()
    }
}

/// `bad argument #number to 'name' (problem)`, from a built-in that has a frame.
pub fn bad_argument(thread: &Thread, number: usize, problem: impl AsRef<[u8]>) -> Thrown {
    bad_argument_at(thread, number as i64, problem.as_ref())
}

/// [`bad_argument`] for any index of C's.
pub fn bad_argument_at(thread: &Thread, mut number: i64, problem: &[u8]) -> Thrown {
    let level = inspect::level(thread, None, 0);
    let called = level.as_ref().and_then(|level| level.name());
    if called.as_ref().is_some_and(|name| name.kind == "method") {
        number -= 1;
    }
    let name = called.map(|name| name.text).or_else(|| inspect::global_name(thread, level?.function()));
    let name = String::from_utf8_lossy(name.as_deref().unwrap_or(b"?"));
    let complaint = match number {
        0 => format!("calling '{name}' on bad self ("),
        _ => format!("bad argument #{number} to '{name}' ("),
    };
    error(thread, [complaint.as_bytes(), problem, b")"].concat())
}

/// `bad argument #number to 'name' (expected expected, got type)`. `got` is none for a missing argument.
pub fn wrong_argument_type(thread: &Thread, number: usize, expected: &str, got: Option<Value>) -> Thrown {
    let got = got.map_or_else(|| "no value".to_owned(), |value| argument_type_name(thread, value));
    bad_argument(thread, number, format!("{expected} expected, got {got}"))
}

/// What a complaint about an argument calls its type. Unlike an operator's, it takes the `__name` of any value.
pub fn argument_type_name(thread: &Thread, value: Value) -> String {
    match metamethod(thread, value, Event::Name).as_str() {
        Some(name) => String::from_utf8_lossy(name.bytes()).into_owned(),
        None if Type::of(value) == Type::LightUserdata => "light userdata".to_owned(),
        None => Type::of(value).name().to_owned(),
    }
}

/// ` (local 'x')` or the like, if the running function is Lua code at this operation and the operand has a name.
pub(super) fn operand_description(thread: &Thread, operation: Operation, operand: Option<usize>) -> Vec<u8> {
    let name = operand.and_then(|operand| inspect::level(thread, None, 0)?.operand_name(operation, operand));
    name.map_or_else(Vec::new, |name| [b" (", name.kind.as_bytes(), b" '", &name.text, b"')"].concat())
}

/// `attempt to verb a type value`, naming the operand of that index.
pub(crate) fn operand_error(
    thread: &Thread,
    verb: &str,
    value: Value,
    operation: Operation,
    operand: Option<usize>,
) -> Thrown {
    let (name, description) = (type_name(thread, value), operand_description(thread, operation, operand));
    runtime_error(thread, [b"attempt to ", verb.as_bytes(), b" a ", name.as_bytes(), b" value", &description].concat())
}
