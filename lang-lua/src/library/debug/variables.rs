//! Reading and writing locals and upvalues.

use perigord_runtime::{Closure, Gc, Value, Values};

use super::{level, subject};
use crate::inspect::Prototype;
use crate::library::call::{Call, Fault, Outcome, ensure, one};
use crate::state::Context;

pub(super) fn getlocal(call: &Call) -> Outcome {
    let (coroutine, first) = subject(call);
    let number = call.integer(first + 1)?;
    if let Some(function) = call.get(first).as_function() {
        return one(parameter_name(call, function, number).unwrap_or_default());
    }
    let level = level(call.thread, &coroutine, call.integer(first)?);
    let level = level.ok_or_else(|| Fault::argument(first, "level out of range"))?;
    let returned = || {
        let results = Context::of(coroutine).hook.results.get().filter(|_| level.is_hooked)?;
        let index = usize::try_from(number).ok()?.checked_sub(level.local_count() + 1)?;
        (index < results.len()).then(|| (level.temporary_name(), results.get(index)))
    };
    match level.local(number).or_else(returned) {
        Some((name, value)) => call.results(&[call.text(name), value]),
        None => one(Value::NIL),
    }
}

fn parameter_name(call: &Call, function: Gc<Closure>, number: i64) -> Option<Value> {
    let target = function.target();
    let (prototype, index) = (Prototype::of(&target)?, usize::try_from(number).ok()?.checked_sub(1)?);
    Some(call.text(prototype.text(prototype.syntax().locals[..target.parameters()].get(index)?.name?)))
}

pub(super) fn setlocal(call: &Call) -> Outcome {
    let (coroutine, first) = subject(call);
    let (level, number) = (level(call.thread, &coroutine, call.integer(first)?), call.integer(first + 1)?);
    let level = level.ok_or_else(|| Fault::argument(first, "level out of range"))?;
    one(level.set_local(call.thread, number, call.any(first + 2)?).map_or(Value::NIL, |name| call.text(name)))
}

/// The function that is argument `first`, and the index of the upvalue that the next argument names, if it has one.
fn upvalue(call: &Call, first: usize) -> Outcome<Option<(Gc<Closure>, usize)>> {
    let (number, function) = (call.integer(first + 1)?, call.function(first)?);
    let index = usize::try_from(number).ok().and_then(|number| number.checked_sub(1));
    Ok(index.filter(|&index| index < function.target().captures()).map(|index| (function, index)))
}

fn upvalue_name(call: &Call, function: Gc<Closure>, index: usize) -> Value {
    call.text(Prototype::of(&function.target()).map_or(&b""[..], |prototype| {
        prototype.syntax().upvalues[index].name.map_or(b"(no name)", |name| prototype.text(name))
    }))
}

pub(super) fn getupvalue(call: &Call) -> Outcome {
    let Some((function, index)) = upvalue(call, 1)? else { return Ok(Values::NONE) };
    call.results(&[upvalue_name(call, function, index), function.capture(index).get()])
}

pub(super) fn setupvalue(call: &Call) -> Outcome {
    let value = call.any(3)?;
    // A built-in relies on what it has captured.
    let Some((function, index)) = upvalue(call, 1)?.filter(|(function, _)| !function.target().is_native()) else {
        return Ok(Values::NONE);
    };
    function.capture(index).assign(call.thread, value);
    one(upvalue_name(call, function, index))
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
