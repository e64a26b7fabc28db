//! Making values.

use std::ffi::c_int;

use perigord_lang_lua::semantics::{string, to_number};
use perigord_lang_lua::state::Userdata;
use perigord_runtime::{Object, RawBytes, Value};

use crate::entering::Outcome;
use crate::functions::access::text_of;
use crate::state::State;
use crate::types::{CFunction, Opaque, Text};

const MAX_UPVALUES: c_int = 255;

pub extern "C-unwind" fn lua_pushnil(state: &State) {
    state.stack.push(Value::NIL);
}

pub extern "C-unwind" fn lua_pushnumber(state: &State, number: f64) {
    state.stack.push(Value::float(number));
}

pub extern "C-unwind" fn lua_pushinteger(state: &State, number: i64) {
    state.stack.push(Value::int(number));
}

pub extern "C-unwind" fn lua_pushboolean(state: &State, truth: c_int) {
    state.stack.push(Value::bool(truth != 0));
}

pub extern "C-unwind" fn lua_pushlightuserdata(state: &State, pointer: u64) {
    state.stack.push(Value::word(pointer));
}

pub extern "C-unwind" fn lua_pushthread(state: &State) -> c_int {
    state.stack.push(Value::host(state.coroutine));
    state.is_main().into()
}

pub extern "C-unwind" fn lua_pushlstring(state: &State, text: Text, length: usize) -> Text {
    text_of(state, state.attempt(|| state.push_bytes(text.counted(length))))
}

pub extern "C-unwind" fn lua_pushstring(state: &State, text: Text) -> Text {
    let Some(bytes) = text.get() else {
        state.stack.push(Value::NIL);
        return text;
    };
    text_of(state, state.attempt(|| state.push_bytes(bytes)))
}

pub(crate) fn push_function(state: &State, function: CFunction, upvalues: c_int) -> Outcome {
    if !(0..=MAX_UPVALUES).contains(&upvalues) {
        return Err(state.error(format!("a C function can have at most {MAX_UPVALUES} upvalues")));
    }
    state.stack.push(Value::function(state.make_function(function, upvalues as usize)));
    if upvalues == 0 { Ok(()) } else { state.poll() }
}

pub extern "C-unwind" fn lua_pushcclosure(state: &State, function: CFunction, upvalues: c_int) {
    state.attempt(|| push_function(state, function, upvalues));
}

/// A table finds the room for its other keys as they come.
pub extern "C-unwind" fn lua_createtable(state: &State, elements: c_int, _others: c_int) {
    state.attempt(|| {
        let elements = elements.max(0) as usize;
        state.ensure_room(elements * size_of::<Value>())?;
        let table = Object::new(state.thread());
        if elements > 0 {
            table.declare_elements(state.thread(), elements);
        }
        state.push_new(Value::object(table))
    });
}

pub(crate) fn push_userdata(state: &State, size: usize, user_values: usize) -> Outcome<*mut u8> {
    state.ensure_room(size)?;
    let block = RawBytes::new(state.thread(), size);
    state.push_new(Value::host(Userdata::new(state.thread(), Some(block), user_values))).map(|()| block.start())
}

pub extern "C-unwind" fn lua_newuserdatauv(state: &State, size: usize, user_values: c_int) -> Opaque {
    state.attempt(|| push_userdata(state, size, user_values.clamp(0, u16::MAX.into()) as usize)).cast()
}

pub extern "C-unwind" fn lua_stringtonumber(state: &State, text: Text) -> usize {
    let number = to_number(string(state.thread(), text.bytes())).inspect(|&number| state.stack.push(number));
    number.map_or(0, |_| text.bytes().len() + 1)
}
