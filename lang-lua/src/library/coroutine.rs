//! The `coroutine` library.

use perigord_runtime::{Arguments, BranchProfile, CallTarget, Closure, Coroutine, Frame, Gc, Intrinsic, Node, Object};
use perigord_runtime::{Thread, Thrown, Value, Values, boundary, partial};

use super::basic;
use super::builtin::{Builtin, builtin, closure_over, table_with_room};
use super::call::{Call, Fault, Outcome, one};
use crate::semantics;
use crate::state::library::State;
use crate::state::{self, Status, lua};

const FUNCTIONS: &[Builtin] = &[
    builtin!("close", close),
    builtin!("create", |call| create(call, false).and_then(one), allocates),
    builtin!("isyieldable", isyieldable, allocates),
    builtin!("resume", resume, node = Resume),
    builtin!("running", running, allocates),
    builtin!("status", |call| one(call.text(state::status(call.thread, argument(call)?).name())), allocates),
    builtin!("wrap", wrap, allocates, after = wrapped_target),
];

const WRAPPED: Builtin = builtin!("wrapped coroutine", call_wrapped, node = CallWrapped);
const RAISE: Builtin = builtin!("wrapped coroutine", |call| Err(basic::raise(call, call.get(1), 1)));

pub fn open(thread: &Thread) -> Gc<Object> {
    let library = table_with_room(thread, FUNCTIONS, 1);
    library.define(thread, "yield", Value::function(lua(thread).yield_));
    State::of(thread).raise_for_coroutine.set(RAISE.value(thread));
    library
}

fn argument(call: &Call) -> Outcome<Gc<Coroutine>> {
    call.get(1).as_host().ok_or_else(|| call.expected(1, "thread"))
}

fn create(call: &Call, wrapped: bool) -> Outcome<Value> {
    Ok(Value::host(semantics::create_coroutine(call.thread, call.function(1)?, wrapped)))
}

fn wrapped_target(thread: &Thread) -> Gc<CallTarget> {
    *State::of(thread).wrapped_coroutine.get_or_init(|| WRAPPED.target(thread, 1))
}

fn wrap(call: &Call) -> Outcome {
    one(closure_over(call.thread, wrapped_target(call.thread), create(call, true)?))
}

fn running(call: &Call) -> Outcome {
    let coroutine = state::running(call.thread);
    call.results(&[Value::host(coroutine), Value::bool(coroutine == lua(call.thread).main)])
}

fn isyieldable(call: &Call) -> Outcome {
    let coroutine = if call.count() == 0 { state::running(call.thread) } else { argument(call)? };
    one(Value::bool(semantics::is_yieldable(call.thread, coroutine)))
}

fn close(call: &Call) -> Outcome {
    let coroutine = argument(call)?;
    match state::status(call.thread, coroutine) {
        Status::Suspended | Status::Dead => match semantics::close_coroutine(call.thread, coroutine) {
            Ok(()) => one(Value::TRUE),
            Err(error) => {
                semantics::check_catchable(call.thread)?;
                call.results(&[Value::FALSE, error])
            }
        },
        status => Err(Fault::new(format_args!("cannot close a {} coroutine", status.name()))),
    }
}

/// Resumes, and gives the results of `coroutine.resume`.
#[partial]
#[inline(always)]
fn resume_protected(
    frame: &Frame,
    coroutine: Gc<Coroutine>,
    arguments: Values,
    fails: &BranchProfile,
) -> Result<Values, Thrown> {
    match semantics::resume(frame.thread(), coroutine, arguments) {
        Ok(results) if results.is_single() => Ok(Values::two(frame.thread(), Value::TRUE, results.first())),
        Ok(results) => {
            let top = frame.top();
            frame.push(Value::TRUE);
            Ok(Values::pop_with(frame, top, results))
        }
        Err(error) => {
            fails.enter();
            semantics::check_catchable(frame.thread())?;
            Ok(Values::two(frame.thread(), Value::FALSE, error))
        }
    }
}

fn resume(call: &Call) -> Outcome {
    let (coroutine, frame) = (argument(call)?, call.frame()?);
    Ok(resume_protected(frame, coroutine, Values::pop(frame, 2), &BranchProfile::default())?)
}

#[derive(Default, Node)]
struct Resume {
    fails: BranchProfile,
}

#[partial]
impl Intrinsic for Resume {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let Some(coroutine) = arguments.get(frame, 0).as_host::<Coroutine>() else { return Ok(Values::DECLINED) };
        resume_protected(frame, coroutine, arguments.take_from(frame, 1), &self.fails)
    }
}

/// None only if the debug library has replaced it.
#[partial]
#[inline(always)]
fn wrapped(function: Gc<Closure>) -> Option<Gc<Coroutine>> {
    function.capture(0).get().as_host::<Coroutine>()
}

/// Raises a wrapped coroutine's error from a built-in's frame, so that a traceback shows the wrapping function.
#[boundary]
fn pass_on(thread: &Thread, error: Value) -> Thrown {
    let raise = State::of(thread).raise_for_coroutine.get().as_function().expect("the library is open");
    thread.call(raise, &[error]).expect_err("it only raises")
}

fn call_wrapped(call: &Call) -> Outcome {
    let frame = call.frame()?;
    let coroutine = wrapped(frame.function()).ok_or_else(|| Fault::new("this function's coroutine was replaced"))?;
    semantics::resume(call.thread, coroutine, Values::pop(frame, 1)).map_err(|error| basic::raise(call, error, 1))
}

#[derive(Default, Node)]
struct CallWrapped {
    fails: BranchProfile,
}

#[partial]
impl Intrinsic for CallWrapped {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let Some(coroutine) = wrapped(arguments.function(frame)) else { return Ok(Values::DECLINED) };
        match semantics::resume(frame.thread(), coroutine, arguments.take_from(frame, 0)) {
            Ok(results) => Ok(results),
            Err(error) => {
                self.fails.enter();
                Err(pass_on(frame.thread(), error))
            }
        }
    }
}
