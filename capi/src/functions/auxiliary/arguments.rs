//! Checking arguments.

use std::ffi::c_int;

use perigord_lang_lua::semantics::{argument_type_name, bad_argument_at};
use perigord_runtime::{Gc, Str, Value};

use crate::calling::Leaving;
use crate::functions::access::{float, integer, lua_type, memory_of, string_at, text_of};
use crate::functions::auxiliary::errors::placed_error;
use crate::functions::slots::lua_checkstack;
use crate::functions::tables::{field, metatable};
use crate::state::State;
use crate::types::{List, Opaque, Out, Text, type_name};

#[cold]
fn bad_argument(state: &State, index: c_int, problem: impl AsRef<[u8]>) -> Leaving {
    state.fail(|thread| bad_argument_at(thread, index.into(), problem.as_ref()))
}

#[cold]
#[inline(never)]
fn wrong_type(state: &State, index: c_int, expected: &[u8]) -> ! {
    state.attempt(|| {
        let got =
            state.at(index).map_or_else(|| "no value".to_owned(), |value| argument_type_name(state.thread(), value));
        Err(bad_argument(state, index, [expected, b" expected, got ", got.as_bytes()].concat()))
    })
}

pub extern "C" fn luaL_argerror(state: &State, index: c_int, problem: Text) -> c_int {
    state.leave(bad_argument(state, index, problem.bytes()))
}

pub extern "C" fn luaL_typeerror(state: &State, index: c_int, expected: Text) -> c_int {
    wrong_type(state, index, expected.bytes())
}

pub extern "C" fn luaL_checkany(state: &State, index: c_int) {
    if state.at(index).is_none() {
        state.leave(bad_argument(state, index, "value expected"));
    }
}

pub extern "C" fn luaL_checktype(state: &State, index: c_int, code: c_int) {
    if lua_type(state, index) != code {
        wrong_type(state, index, type_name(code).to_bytes());
    }
}

pub extern "C" fn luaL_checknumber(state: &State, index: c_int) -> f64 {
    float(state.value(index)).unwrap_or_else(|| wrong_type(state, index, b"number"))
}

pub extern "C" fn luaL_optnumber(state: &State, index: c_int, default: f64) -> f64 {
    if state.value(index).is_nil() { default } else { luaL_checknumber(state, index) }
}

pub extern "C" fn luaL_checkinteger(state: &State, index: c_int) -> i64 {
    #[cold]
    #[inline(never)]
    fn refuse(state: &State, index: c_int) -> ! {
        luaL_checknumber(state, index);
        state.leave(bad_argument(state, index, "number has no integer representation"))
    }
    integer(state.value(index)).unwrap_or_else(|| refuse(state, index))
}

pub extern "C" fn luaL_optinteger(state: &State, index: c_int, default: i64) -> i64 {
    if state.value(index).is_nil() { default } else { luaL_checkinteger(state, index) }
}

#[inline(always)]
fn string_argument(state: &State, index: c_int) -> Gc<Str> {
    state.attempt(|| string_at(state, index)).unwrap_or_else(|| wrong_type(state, index, b"string"))
}

pub extern "C" fn luaL_checklstring(state: &State, index: c_int, length: Out<usize>) -> Text {
    let string = string_argument(state, index);
    length.set(string.len());
    text_of(state, string)
}

pub extern "C" fn luaL_optlstring(state: &State, index: c_int, default: Text, length: Out<usize>) -> Text {
    if !state.value(index).is_nil() {
        return luaL_checklstring(state, index, length);
    }
    length.set(default.bytes().len());
    default
}

pub extern "C" fn luaL_checkoption(state: &State, index: c_int, default: Text, options: List<Text>) -> c_int {
    let is_default = !default.pointer().is_null() && state.value(index).is_nil();
    let name = if is_default { default } else { text_of(state, string_argument(state, index)) };
    let found = options.items(|option| option).position(|option| option.bytes() == name.bytes());
    let refuse = || bad_argument(state, index, [b"invalid option '", name.bytes(), b"'"].concat());
    state.attempt(|| found.ok_or_else(refuse)) as c_int
}

pub extern "C" fn luaL_checkstack(state: &State, more: c_int, message: Text) {
    if lua_checkstack(state, more) == 0 {
        let cause = |message: &[u8]| [b" (", message, b")"].concat();
        state.attempt(|| {
            Err(placed_error(state, &[&b"stack overflow"[..], &message.get().map(cause).unwrap_or_default()].concat()))
        })
    }
}

pub extern "C" fn luaL_testudata(state: &State, index: c_int, name: Text) -> Opaque {
    let value = state.value(index);
    let wanted = state.attempt(|| field(state, Value::object(state.registry), state.world().name(name))).as_object();
    if wanted.is_some() && metatable(state, value) == wanted { memory_of(value) } else { std::ptr::null_mut() }
}

pub extern "C" fn luaL_checkudata(state: &State, index: c_int, name: Text) -> Opaque {
    let memory = luaL_testudata(state, index, name);
    if memory.is_null() { wrong_type(state, index, name.bytes()) } else { memory }
}
