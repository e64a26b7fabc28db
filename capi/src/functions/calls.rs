//! Calls and errors.

use std::ffi::c_int;

use perigord_lang_lua::semantics::{call_yieldable, in_host, is_yieldable, nested, protect, runtime_error, unyielding};
use perigord_runtime::{Thread, Thrown, Value};

use crate::calling::Leaving;
use crate::entering::Outcome;
use crate::state::State;
use crate::types::{Continuation, MAX_STACK, OK, RUNTIME_ERROR, YIELD, status_of};

/// More arguments than this are passed as a list.
const FEW_ARGUMENTS: usize = 4;

/// Replaces a function and its arguments by `wanted` results, or by all for a negative number.
fn call_from_stack(state: &State, thread: &Thread, arguments: c_int, wanted: c_int) -> Result<(), Thrown> {
    let stack = &state.stack;
    let (first, mut few) = (stack.start_of_last(arguments), [Value::NIL; FEW_ARGUMENTS]);
    let few = &mut few[..FEW_ARGUMENTS.min(stack.top() - first)];
    let rest = stack.take_from(thread, first + few.len());
    few.iter_mut().rev().for_each(|argument| stack.pop().store(argument));
    // If the callee yields, its resumer works in this frame.
    let (callee, outer) = (stack.pop(), stack.open());
    let results = call_yieldable(thread, callee, few, rest);
    stack.close(outer);
    let results = results?;
    let count = usize::try_from(wanted).unwrap_or(results.len());
    if stack.top() + count > MAX_STACK {
        return Err(runtime_error(thread, "stack overflow"));
    }
    (0..count).for_each(|index| stack.push(results.get(index)));
    Ok(())
}

/// `lua_call`.
pub(crate) fn call(state: &State, arguments: c_int, wanted: c_int) -> Outcome {
    state.enter(|thread| in_host(thread, || call_from_stack(state, thread, arguments, wanted)))
}

/// If the running C function can be left for a continuation: a number that changes if its coroutine yields.
fn turn(state: &State) -> Option<u64> {
    let can_continue =
        state.function.get().is_some() && state.is_running() && is_yieldable(state.thread(), state.coroutine);
    state.thread().coroutine().filter(|_| can_continue).map(|coroutine| coroutine.turn())
}

pub extern "C-unwind" fn lua_callk(
    state: &State,
    arguments: c_int,
    wanted: c_int,
    context: isize,
    then: Option<Continuation>,
) {
    state.attempt(|| {
        let Some((then, before)) = then.and_then(|then| Some((then, turn(state)?))) else {
            return call(state, arguments, wanted);
        };
        state.enter(|thread| nested(thread, || call_from_stack(state, thread, arguments, wanted)))?;
        if turn(state) == Some(before) {
            Ok(())
        } else {
            Err(Leaving::Continue { status: YIELD, then: (then, context) })
        }
    });
}

/// Runs `body` under a message handler, and gives its status. After an error, that is at the position `start`.
pub(crate) fn protected(
    state: &State,
    start: usize,
    handler: Value,
    may_yield: bool,
    body: impl FnOnce(&Thread) -> Result<(), Thrown>,
) -> Outcome<c_int> {
    let mut failure = None;
    let entered = state.enter(|thread| {
        // Memory that was taken in here is refused in here, if it is to be.
        let whole = || {
            body(thread)?;
            thread.watch_loan();
            if thread.wants_safepoint() { thread.safepoint_for_memory() } else { Ok(()) }
        };
        let outcome = match may_yield {
            true => protect(thread, handler, || nested(thread, whole)),
            false => unyielding(thread, || protect(thread, handler, || in_host(thread, whole))),
        };
        outcome.map(|outcome| failure = outcome.err())
    });
    let error = match (entered, failure) {
        (Ok(()), None) => return Ok(OK),
        (Ok(()), Some(error)) | (Err(Leaving::Raise(error)), _) => error,
        (Err(leaving), _) => return Err(leaving),
    };
    state.stack.truncate(start);
    state.stack.push(error);
    Ok(status_of(error, RUNTIME_ERROR))
}

pub extern "C-unwind" fn lua_pcallk(
    state: &State,
    arguments: c_int,
    wanted: c_int,
    handler: c_int,
    context: isize,
    then: Option<Continuation>,
) -> c_int {
    state.attempt(|| {
        let (start, continued) =
            (state.stack.start_of_last(arguments + 1), then.and_then(|then| Some((then, turn(state)?))));
        let body = |thread: &Thread| call_from_stack(state, thread, arguments, wanted);
        let status = protected(state, start, state.value(handler), continued.is_some(), body)?;
        match continued {
            // As on PUC Lua, an error goes to the continuation even if nothing has yielded.
            Some((then, before)) if status != OK || turn(state) != Some(before) => {
                Err(Leaving::Continue { status: if status == OK { YIELD } else { status }, then: (then, context) })
            }
            _ => Ok(status),
        }
    })
}

pub extern "C-unwind" fn lua_error(state: &State) -> c_int {
    state.leave(Leaving::Raise(state.stack.pop()))
}
