//! The `debug` library.

pub(crate) mod info;
mod nodes;
mod variables;

use nodes::Walk;
use perigord_runtime::{Coroutine, Gc, MAX_STRING_LENGTH, Object, Thread, Value, Values, signals};

use super::builtin::{builtin, table_of};
use super::call::{Call, Fault, Outcome, ensure_allowed, one};
use crate::inspect;
use crate::inspect::hooks::{self, Hook};
use crate::semantics;
use crate::state::{self, Type, lua};

pub(super) fn open(thread: &Thread) -> Gc<Object> {
    table_of(
        thread,
        &[
            builtin!("debug", debug),
            builtin!("gethook", gethook),
            builtin!("getinfo", info::getinfo, make = |nodes| nodes.add(Walk { function: info::getinfo })),
            builtin!("getlocal", variables::getlocal, make = |nodes| nodes.add(Walk { function: variables::getlocal })),
            builtin!("getmetatable", getmetatable, allocates),
            builtin!("getregistry", getregistry),
            builtin!("getupvalue", variables::getupvalue),
            builtin!("getuservalue", getuservalue),
            builtin!("setcstacklimit", setcstacklimit),
            builtin!("sethook", sethook),
            builtin!("setlocal", variables::setlocal, make = |nodes| nodes.add(Walk { function: variables::setlocal })),
            builtin!("setmetatable", setmetatable),
            builtin!("setupvalue", variables::setupvalue),
            builtin!("setuservalue", setuservalue),
            builtin!("traceback", traceback),
            builtin!("upvalueid", variables::upvalueid),
            builtin!("upvaluejoin", variables::upvaluejoin),
        ],
    )
}

/// The coroutine that the first argument names, or else the running one, and the number of the next argument.
#[inline]
fn subject(call: &Call) -> (Gc<Coroutine>, usize) {
    call.get(1).as_host().map_or((state::running(call.thread), 1), |coroutine| (coroutine, 2))
}

/// The number for [`inspect::level`] of the level that an argument names. Level 0 of the running coroutine is the built-in
/// itself, which is not on the stack unless it has a frame.
#[inline(always)]
fn level_number(call: &Call, coroutine: Gc<Coroutine>, argument: usize) -> Outcome<usize> {
    let number = usize::try_from(call.integer(argument)?).unwrap_or(usize::MAX);
    let is_missing = call.frame().is_err() && coroutine == state::running(call.thread);
    number.checked_sub(is_missing.into()).ok_or(Fault::NeedsFrame)
}

const HOOK_LETTERS: [(u8, u8); 3] = [(b'c', hooks::ON_CALL), (b'r', hooks::ON_RETURN), (b'l', hooks::ON_LINE)];

fn sethook(call: &Call) -> Outcome {
    let (coroutine, first) = subject(call);
    let (hook, mut events, mut period) = (call.get(first), 0, 0);
    if !hook.is_nil() {
        let letters = call.string(first + 1)?;
        call.function(first)?;
        period = call.integer_or(first + 2, 0)?.clamp(0, i32::MAX.into()) as u32;
        events = HOOK_LETTERS.iter().filter(|(letter, _)| letters.bytes().contains(letter)).map(|(_, bit)| bit).sum();
    }
    if hooks::set(call.thread, coroutine, Hook::Function(hook), events, period) {
        // This call began before there was a node to report its end.
        hooks::on_builtin_return(call.thread, Values::NONE)?;
    }
    Ok(Values::NONE)
}

fn gethook(call: &Call) -> Outcome {
    let Some((hook, events, period)) = hooks::get(call.thread, subject(call).0) else { return one(Value::NIL) };
    let letters: Vec<u8> =
        HOOK_LETTERS.iter().filter(|(_, bit)| events & bit != 0).map(|&(letter, _)| letter).collect();
    let hook = if let Hook::Function(function) = hook { function } else { call.text("external hook") };
    call.results(&[hook, call.text(letters), Value::int(period.into())])
}

fn traceback(call: &Call) -> Outcome {
    let (coroutine, first) = subject(call);
    let message = semantics::to_str(call.thread, call.get(first));
    if message.is_none() && !call.get(first).is_nil() {
        return one(call.get(first));
    }
    let level = call.integer_or(first + 1, i64::from(coroutine == state::running(call.thread)))?;
    let (message, level) = (message.as_ref().map(|text| text.bytes()), usize::try_from(level).unwrap_or(usize::MAX));
    let work = message.map_or(0, <[u8]>::len) + inspect::levels(call.thread, Some(&coroutine)).count();
    ensure_allowed(call.thread, work)?;
    one(call.text(inspect::traceback(call.thread, Some(coroutine), message, level)))
}

fn getmetatable(call: &Call) -> Outcome {
    one(semantics::metatable(call.thread, call.any(1)?).map_or(Value::NIL, Value::object))
}

fn setmetatable(call: &Call) -> Outcome {
    let metatable = call.get(2);
    if call.count() < 2 || !metatable.is_nil() && metatable.as_object().is_none() {
        return Err(call.expected(2, "nil or table"));
    }
    semantics::set_metatable(call.thread, call.get(1), metatable.as_object());
    one(call.get(1))
}

fn getregistry(call: &Call) -> Outcome {
    one(Value::object(lua(call.thread).registry))
}

fn getuservalue(call: &Call) -> Outcome {
    let value = state::user_value(call.get(1), call.integer_or(2, 1)?);
    value.map_or(one(Value::NIL), |value| call.results(&[value, Value::TRUE]))
}

fn setuservalue(call: &Call) -> Outcome {
    let number = call.integer_or(3, 1)?;
    if Type::of(call.get(1)) != Type::Userdata {
        return Err(call.expected(1, "userdata"));
    }
    let exists = state::set_user_value(call.thread, call.get(1), number, call.any(2)?);
    one(if exists { call.get(1) } else { Value::NIL })
}

/// Deprecated in Lua 5.4.2, since when it changes nothing and returns the fixed limit.
fn setcstacklimit(call: &Call) -> Outcome {
    call.integer(1)?;
    one(Value::int(semantics::MAX_HOST_DEPTH.into()))
}

fn debug(call: &Call) -> Outcome {
    let (thread, files) = (call.thread, &call.state().files);
    let say = |text: &[u8]| _ = files.stderr.borrow_mut().write(text);
    loop {
        say(b"lua_debug> ");
        files.stdout.borrow_mut().flush_partial_line();
        let mut line = Vec::new();
        let read = files.stdin.borrow_mut().read_line(&mut line, MAX_STRING_LENGTH);
        if signals::should_stop_waiting() {
            return Err(Fault::Interrupted);
        }
        if read.is_err() || line.is_empty() || line == b"cont\n" {
            return Ok(Values::NONE);
        }
        let message = match crate::chunk::load(thread, &line, b"=(debug command)", b"bt", state::globals(thread)) {
            Err(message) => message,
            Ok(command) => {
                match semantics::protect(thread, Value::NIL, || semantics::call(thread, Value::function(command), &[]))?
                {
                    Ok(_) => continue,
                    Err(error) => semantics::to_display_string(thread, error)?.bytes().to_vec(),
                }
            }
        };
        say(&[&message[..], b"\n"].concat());
    }
}
