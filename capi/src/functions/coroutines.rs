//! Coroutines.

use std::ffi::c_int;

use perigord_lang_lua::extending::{attach, attachment, check_catchable, empty_coroutine, failure, has_yielded};
use perigord_lang_lua::semantics::{
    self, close_coroutine, close_value, is_yieldable, protect, refuse_yield, unyielding,
};
use perigord_lang_lua::state::{Status, status};
use perigord_runtime::{Coroutine, CoroutineStatus, Gc, Value};

use crate::calling::Leaving;
use crate::entering::Outcome;
use crate::state::State;
use crate::types::{Continuation, OK, Out, RUNTIME_ERROR, YIELD, status_of};

pub extern "C-unwind" fn lua_newthread(state: &State) -> &State {
    state.attempt(|| {
        let coroutine = state.operate(|thread| Ok(empty_coroutine(thread, None)))?;
        let new = State::of(state.thread(), coroutine);
        state.push_new(Value::host(coroutine)).map(|()| new)
    })
}

/// The coroutine to resume. The main thread has none of its own, but the host may resume it all the same.
fn resumable(state: &State) -> Gc<Coroutine> {
    let (thread, carrier) = (state.thread(), &state.world().carrier);
    if !state.is_main() || thread.is_running() {
        return state.coroutine;
    }
    carrier.get().unwrap_or_else(|| {
        let coroutine = empty_coroutine(thread, Some(state.coroutine));
        attach(thread, coroutine, attachment(state.coroutine));
        carrier.set(Some(coroutine));
        coroutine
    })
}

pub extern "C-unwind" fn lua_resume(
    state: &State,
    _from: Option<&State>,
    arguments: c_int,
    count: Out<c_int>,
) -> c_int {
    let (stack, coroutine) = (&state.stack, resumable(state));
    let arguments = stack.take_from(state.thread(), stack.start_of_last(arguments));
    if has_yielded(coroutine) && !state.is_in_yield.get() {
        stack.truncate(stack.base());
    }
    let resumed = caught(state.enter_engine(|thread| match semantics::resume(thread, coroutine, arguments) {
        Ok(results) => Ok(Ok(results)),
        Err(error) => check_catchable(thread).map(|()| Err(error)),
    }));
    let (status, results) = match state.attempt(|| resumed) {
        Ok(results) => {
            stack.push_all(results);
            if has_yielded(coroutine) { (YIELD, results.len()) } else { (OK, stack.height()) }
        }
        Err(error) => (push_failure(state, Err(error)), stack.height()),
    };
    count.set(results as c_int);
    status
}

/// A stop that has reached the host is an error like any other.
fn caught<T>(outcome: Outcome<Result<T, Value>>) -> Outcome<Result<T, Value>> {
    if let Err(Leaving::Raise(error)) = outcome { Ok(Err(error)) } else { outcome }
}

/// Gives the status.
fn push_failure(state: &State, outcome: Result<(), Value>) -> c_int {
    let Err(error) = outcome else { return OK };
    state.stack.push(error);
    status_of(error, RUNTIME_ERROR)
}

pub extern "C-unwind" fn lua_yieldk(state: &State, count: c_int, context: isize, then: Option<Continuation>) -> c_int {
    if !state.is_running() || !is_yieldable(state.thread(), state.coroutine) {
        state.leave(state.fail(refuse_yield));
    }
    if state.function.get().is_none() {
        state.yields_after_hook.set(true);
        return 0;
    }
    state.leave(Leaving::Yield { count, then: then.map(|then| (then, context)) })
}

pub extern "C-unwind" fn lua_status(state: &State) -> c_int {
    match failure(state.subject()) {
        Some(error) => status_of(error, RUNTIME_ERROR),
        None if has_yielded(state.subject()) => YIELD,
        None => OK,
    }
}

pub extern "C-unwind" fn lua_isyieldable(state: &State) -> c_int {
    is_yieldable(state.thread(), state.coroutine).into()
}

pub extern "C-unwind" fn lua_closethread(state: &State, _from: Option<&State>) -> c_int {
    let (coroutine, is_idle_main) = (state.subject(), state.is_main() && !state.thread().is_running());
    let closed = caught(state.enter_engine(|thread| {
        let outcome = match status(thread, coroutine) {
            Status::Suspended | Status::Dead => close_coroutine(thread, coroutine),
            _ if is_idle_main => state.reset(Ok(())),
            status => Err(semantics::string(thread, format!("cannot close a {} coroutine", status.name()))),
        };
        check_catchable(thread).map(|()| outcome)
    }));
    push_failure(state, state.attempt(|| closed))
}

pub extern "C-unwind" fn lua_resetthread(state: &State) -> c_int {
    lua_closethread(state, None)
}

impl State {
    /// Closes the slots of a state in which nothing runs, and empties it. An error in that replaces the outcome.
    pub(crate) fn reset(&self, mut outcome: Result<(), Value>) -> Result<(), Value> {
        let thread = self.thread();
        debug_assert!(self.is_main() || self.coroutine.status() == CoroutineStatus::Finished);
        while let Some(value) = self.take_closing(0) {
            let error = outcome.err().unwrap_or_default();
            self.stack.push(error);
            match unyielding(thread, || protect(thread, Value::NIL, || close_value(thread, value, error))) {
                Ok(closed) => outcome = closed.and(outcome),
                Err(stop) => outcome = Err(thread.catch(stop)),
            }
        }
        self.stack.close(0);
        self.stack.truncate(0);
        outcome
    }
}
