//! Messages, and the results that tell of a failure.

use std::ffi::c_int;

use perigord_lang_lua::extending::{Definition, errors, levels, traceback};
use perigord_lang_lua::semantics::{position, string, to_display_string};
use perigord_runtime::{Value, Values};

use crate::calling::Leaving;
use crate::functions::access::text_of;
use crate::functions::formatting::format;
use crate::functions::lifetime::VERSION;
use crate::machine::{Arguments, variadic};
use crate::state::State;
use crate::system;
use crate::types::{Out, Text};

/// What the headers make of the sizes of an integer and a float.
const NUMERIC_SIZES: usize = size_of::<i64>() * 16 + size_of::<f64>();

/// An error at the position of the running function's caller.
#[cold]
pub(crate) fn placed_error(state: &State, message: &[u8]) -> Leaving {
    state.error([&position(state.thread(), 1), message].concat())
}

extern "C" fn raise_formatted(state: &State, pattern: Text, arguments: Arguments) -> c_int {
    state.attempt(|| Err(placed_error(state, &format(state, pattern, arguments)?)))
}

variadic!(luaL_error = raise_formatted);

pub extern "C" fn luaL_where(state: &State, level: c_int) {
    state.attempt(|| {
        let coroutine = state.subject();
        let place = state.enter_engine(|thread| {
            Ok(levels(thread, Some(&coroutine)).nth(level as usize).and_then(|level| {
                Some([Definition::of(&level.target).short_source, format!(":{}: ", level.line()?).as_bytes()].concat())
            }))
        })?;
        state.push_bytes(&place.unwrap_or_default())
    });
}

pub extern "C" fn luaL_traceback(state: &State, subject: &State, message: Text, level: c_int) {
    let write = |thread: &_| Ok(traceback(thread, Some(subject.subject()), message.get(), level as usize));
    state.attempt(|| state.push_bytes(&state.enter_engine(write)?));
}

pub extern "C" fn luaL_tolstring(state: &State, index: c_int, length: Out<usize>) -> Text {
    let value = state.value(index);
    let string = state.attempt(|| state.operate(|thread| to_display_string(thread, value)));
    state.attempt(|| state.push_new(Value::str(string)));
    length.set(string.len());
    text_of(state, string)
}

pub extern "C" fn luaL_checkversion_(state: &State, version: f64, numeric_sizes: usize) {
    state.attempt(|| {
        let problem = match () {
            () if numeric_sizes != NUMERIC_SIZES => "core and library have incompatible numeric types".to_owned(),
            () if version != VERSION => {
                format!("version mismatch: app. needs {version:.1}, Lua core provides {VERSION:.1}")
            }
            () => return Ok(()),
        };
        Err(placed_error(state, problem.as_bytes()))
    });
}

pub extern "C" fn luaL_fileresult(state: &State, succeeded: c_int, name: Text) -> c_int {
    let error = system::errno();
    if succeeded != 0 {
        state.stack.push(Value::TRUE);
        return 1;
    }
    let subject = name.get().map(|name| [name, b": "].concat()).unwrap_or_default();
    let message = string(state.thread(), [&subject, errors::describe(&error).as_bytes()].concat());
    state.stack.push_all(Values::three(state.thread(), Value::NIL, message, Value::int(errors::number(&error).into())));
    3
}

pub extern "C" fn luaL_execresult(state: &State, status: c_int) -> c_int {
    if status != 0 && errors::number(&system::errno()) != 0 {
        return luaL_fileresult(state, 0, Text::NULL);
    }
    let (how, code) = system::ending(status);
    let success = if (how, code) == ("exit", 0) { Value::TRUE } else { Value::NIL };
    state.stack.push_all(Values::three(state.thread(), success, string(state.thread(), how), Value::int(code.into())));
    3
}
