//! Calling any value from Rust.

use std::cell::OnceCell;

use perigord_runtime::{Closure, Frame, Gc, MAX_VALUES, Native, Nodes, Thread, Thrown, Value, Values, boundary};

use super::work::count_work;
use super::{coroutines, error_in_handler, metamethod, operand_error, runtime_error};
use crate::event::Event;
use crate::inspect::{Operation, Trampoline};
use crate::state::{Trampolines, lua};

/// How deep calls from built-ins and resumptions of coroutines can nest; and, counted apart, protected calls.
pub const MAX_HOST_DEPTH: u32 = 200;
/// How much deeper the message handler of that overflow may go.
const HANDLER_ALLOWANCE: u32 = 20;
/// The most `__call` metamethods that one call passes through.
const MAX_CALL_CHAIN: usize = 20_000;

impl Trampolines {
    pub(crate) fn new(nodes: Nodes<'_>) -> Self {
        let coroutine = trampoline(nodes, "coroutine", coroutines::run, Trampoline::Coroutine);
        Trampolines { coroutine, hook: OnceCell::new(), finalizer: OnceCell::new() }
    }

    pub(crate) fn hook(&self, thread: &Thread) -> Gc<Closure> {
        *self.hook.get_or_init(|| trampoline(self.nodes(thread), "hook", forward, Trampoline::Hook))
    }

    pub(crate) fn finalizer(&self, thread: &Thread) -> Gc<Closure> {
        *self.finalizer.get_or_init(|| trampoline(self.nodes(thread), "finalizer", forward, Trampoline::Finalizer))
    }

    fn nodes<'a>(&self, thread: &'a Thread) -> Nodes<'a> {
        Nodes::of(thread, self.coroutine.target().unit())
    }
}

fn trampoline(nodes: Nodes<'_>, name: &str, function: Native, role: Trampoline) -> Gc<Closure> {
    let closure = nodes.native(name, function);
    closure.target().set_data(role);
    closure
}

/// A hook takes two arguments, and a finalizer one.
fn forward(frame: &Frame) -> Result<Values, Thrown> {
    match frame.argument(3) {
        Some(second) => call(frame.thread(), frame.get(1), &[frame.get(2), second]),
        None => call(frame.thread(), frame.get(1), &[frame.get(2)]),
    }
}

/// Calls from a built-in. The callee cannot yield, and the call counts towards [`MAX_HOST_DEPTH`].
pub fn call(thread: &Thread, callee: Value, arguments: &[Value]) -> Result<Values, Thrown> {
    call_with(thread, callee, arguments, Values::NONE)
}

/// [`call`] with `rest` after the other arguments.
pub fn call_with(thread: &Thread, callee: Value, arguments: &[Value], rest: Values) -> Result<Values, Thrown> {
    in_host(thread, || call_yieldable(thread, callee, arguments, rest))
}

/// Runs `body` as one level of host calls, in which nothing can yield.
#[inline(always)]
pub fn in_host<T>(thread: &Thread, body: impl FnOnce() -> Result<T, Thrown>) -> Result<T, Thrown> {
    let depth = &lua(thread).control.host_depth;
    let outer = depth.replace(depth.get() + 1);
    let result = match outer + 1 {
        MAX_HOST_DEPTH => Err(runtime_error(thread, "C stack overflow")),
        deeper if deeper >= MAX_HOST_DEPTH + HANDLER_ALLOWANCE => Err(error_in_handler(thread)),
        _ => body(),
    };
    depth.set(outer);
    result
}

/// Runs `body`, which may yield, as one level of protected calls.
pub fn nested<T>(thread: &Thread, body: impl FnOnce() -> Result<T, Thrown>) -> Result<T, Thrown> {
    let depth = &lua(thread).control.protected_depth;
    let outer = depth.replace(depth.get() + 1);
    let result = if outer < MAX_HOST_DEPTH { body() } else { Err(runtime_error(thread, "C stack overflow")) };
    depth.set(outer);
    result
}

/// Runs `body`, in which nothing can yield.
#[inline]
pub fn unyielding<T>(thread: &Thread, body: impl FnOnce() -> T) -> T {
    let depth = &lua(thread).control.yield_depth;
    let outer = depth.replace(u32::MAX);
    let result = body();
    depth.set(outer);
    result
}

/// A call that behaves like one from Lua code, as those of metamethods and of `dofile` do.
#[inline]
pub fn call_yieldable(thread: &Thread, callee: Value, arguments: &[Value], rest: Values) -> Result<Values, Thrown> {
    match callee.as_function() {
        Some(function) => thread.call_with(function, arguments, rest),
        None => {
            let all: Vec<Value> = [callee].into_iter().chain(arguments.iter().copied()).chain(rest.iter()).collect();
            let (function, arguments) = callable(thread, Values::from_slice(thread, &all))?;
            drop(all);
            thread.call_with(function, &[], arguments)
        }
    }
}

/// The first result of a metamethod.
pub(crate) fn call_handler(thread: &Thread, handler: Value, arguments: &[Value]) -> Result<Value, Thrown> {
    call_yieldable(thread, handler, arguments, Values::NONE).map(Values::first)
}

/// Follows `__call` from the first of `all` to a function, and gives it with its arguments.
#[boundary]
pub(crate) fn callable(thread: &Thread, all: Values) -> Result<(Gc<Closure>, Values), Thrown> {
    let (mut callee, mut handlers) = (all.first(), Vec::new());
    while handlers.len() < MAX_CALL_CHAIN && handlers.len() + all.len() < MAX_VALUES {
        let handler = metamethod(thread, callee, Event::Call);
        if handler.is_nil() {
            count_work(thread, handlers.len())?;
            return Err(operand_error(thread, "call", callee, Operation::Call, Some(0)));
        }
        if let Some(function) = handler.as_function() {
            count_work(thread, handlers.len())?;
            let arguments: Vec<Value> = handlers.into_iter().rev().chain(all.iter()).collect();
            return Ok((function, Values::from_slice(thread, &arguments)));
        }
        handlers.push(handler);
        callee = handler;
    }
    count_work(thread, handlers.len())?;
    Err(runtime_error(thread, "stack overflow ('__call' chain too long; possibly a loop)"))
}
