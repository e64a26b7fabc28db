//! Reading and writing locals and upvalues.

use perigord_runtime::{Closure, Gc, Value, Values};

use super::{level_number, subject};
use crate::inspect::{level, parameter_name, upvalue_name};
use crate::library::call::{Call, Fault, Outcome, ensure, one};
use crate::state::has_open_upvalues;

pub(super) fn getlocal(call: &Call) -> Outcome {
    let (coroutine, first) = subject(call);
    let number = call.integer(first + 1)?;
    if let Some(function) = call.get(first).as_function() {
        return one(parameter_name(&function.target(), number).map_or(Value::NIL, |name| call.text(name)));
    }
    let level = level(call.thread, Some(&coroutine), level_number(call, coroutine, first)?);
    let level = level.as_ref().ok_or_else(|| Fault::argument(first, "level out of range"))?;
    match level.local(coroutine, number) {
        Some((name, value)) => Ok(Values::two(call.thread, call.text(name), value)),
        None => one(Value::NIL),
    }
}

pub(super) fn setlocal(call: &Call) -> Outcome {
    let (coroutine, first) = subject(call);
    let level = level(call.thread, Some(&coroutine), level_number(call, coroutine, first)?);
    let number = call.integer(first + 1)?;
    let level = level.as_ref().ok_or_else(|| Fault::argument(first, "level out of range"))?;
    one(level.set_local(call.thread, number, call.any(first + 2)?).map_or(Value::NIL, |name| call.text(name)))
}

/// The function that is argument `first`, and the index of the upvalue that the next argument names, if it has one.
fn upvalue(call: &Call, first: usize) -> Outcome<Option<(Gc<Closure>, usize)>> {
    let (number, function) = (call.integer(first + 1)?, call.function(first)?);
    let index = usize::try_from(number).ok().and_then(|number| number.checked_sub(1));
    Ok(index.filter(|&index| index < function.target().captures()).map(|index| (function, index)))
}

pub(super) fn getupvalue(call: &Call) -> Outcome {
    let Some((function, index)) = upvalue(call, 1)? else { return Ok(Values::NONE) };
    call.results(&[call.text(upvalue_name(&function.target(), index)), function.capture(index).get()])
}

pub(super) fn setupvalue(call: &Call) -> Outcome {
    let value = call.any(3)?;
    let Some((function, index)) = upvalue(call, 1)?.filter(|(function, _)| has_open_upvalues(&function.target()))
    else {
        return Ok(Values::NONE);
    };
    function.capture(index).assign(call.thread, value);
    one(call.text(upvalue_name(&function.target(), index)))
}

pub(super) fn upvalueid(call: &Call) -> Outcome {
    // The heap does not move, so the address stands for the variable for as long as that lives.
    let address = upvalue(call, 1)?.map(|(function, index)| Value::variable(function.capture(index)).payload());
    one(address.map_or(Value::NIL, Value::word))
}

pub(super) fn upvaluejoin(call: &Call) -> Outcome {
    let existing = |first| upvalue(call, first)?.ok_or_else(|| Fault::argument(first + 1, "invalid upvalue index"));
    let ((function, index), (source, source_index)) = (existing(1)?, existing(3)?);
    ensure(!function.target().is_native(), 1, "Lua function expected")?;
    ensure(!source.target().is_native(), 3, "Lua function expected")?;
    function.replace_capture(call.thread, index, source.capture(source_index));
    Ok(Values::NONE)
}
