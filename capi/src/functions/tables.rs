//! Fields, metatables and user values.

use std::ffi::c_int;

use perigord_lang_lua::extending::has_metatable_of_files;
use perigord_lang_lua::semantics;
use perigord_lang_lua::state::{Userdata, globals, set_user_value, user_value};
use perigord_runtime::{Gc, Object, Str, Tag, Value};

use crate::entering::Outcome;
use crate::files;
use crate::state::State;
use crate::types::{NO_TYPE, Text};

/// `object[key]`, where `own` reads the key from a table.
#[inline(always)]
fn read(state: &State, object: Value, key: Value, own: impl FnOnce(Gc<Object>) -> Value) -> Outcome<Value> {
    match object.as_object().map(|table| (own(table), table.class())) {
        Some((value, class)) if !value.is_nil() || class.is_none() => Ok(value),
        _ => read_slowly(state, object, key),
    }
}

fn read_slowly(state: &State, object: Value, key: Value) -> Outcome<Value> {
    state.operate(|thread| semantics::index(thread, object, key))
}

#[inline(always)]
pub(crate) fn field(state: &State, object: Value, name: Gc<Str>) -> Outcome<Value> {
    read(state, object, Value::str(name), |table| table.get_str(name))
}

#[inline]
pub(crate) fn write(state: &State, object: Value, key: Value, value: Value) -> Outcome {
    match object.as_object() {
        Some(table) if !table.may_intercept() => write_raw(state, table, key, value),
        _ => state.operate(|thread| semantics::set_index(thread, object, key, value)),
    }
}

#[inline(always)]
fn write_raw(state: &State, table: Gc<Object>, key: Value, value: Value) -> Outcome {
    match key.tag() {
        Tag::Nil | Tag::Float => return state.operate(|thread| semantics::raw_set(thread, table, key, value)),
        Tag::Int => table.set_int(state.thread(), key.payload() as i64, value),
        _ => table.set(state.thread(), key, value),
    }
    Ok(())
}

/// It leaves if there is none, so its caller must own nothing.
#[inline(always)]
pub(crate) fn table_at(state: &State, index: c_int) -> Gc<Object> {
    state.value(index).as_object().unwrap_or_else(|| state.leave(state.error("table expected")))
}

pub extern "C-unwind" fn lua_getglobal(state: &State, name: Text) -> c_int {
    state.push_typed(state.attempt(|| field(state, globals(state.thread()), state.world().name(name))))
}

pub extern "C-unwind" fn lua_gettable(state: &State, index: c_int) -> c_int {
    let (object, key) = (state.value(index), state.stack.pop());
    state.push_typed(state.attempt(|| read(state, object, key, |table| table.get(key))))
}

pub extern "C-unwind" fn lua_getfield(state: &State, index: c_int, name: Text) -> c_int {
    state.push_typed(state.attempt(|| field(state, state.value(index), state.world().name(name))))
}

pub extern "C-unwind" fn lua_geti(state: &State, index: c_int, key: i64) -> c_int {
    state.push_typed(state.attempt(|| read(state, state.value(index), Value::int(key), |table| table.get_int(key))))
}

pub extern "C-unwind" fn lua_rawget(state: &State, index: c_int) -> c_int {
    state.push_typed(table_at(state, index).get(state.stack.pop()))
}

pub extern "C-unwind" fn lua_rawgeti(state: &State, index: c_int, key: i64) -> c_int {
    state.push_typed(table_at(state, index).get_int(key))
}

pub extern "C-unwind" fn lua_rawgetp(state: &State, index: c_int, key: u64) -> c_int {
    state.push_typed(table_at(state, index).get(Value::word(key)))
}

pub extern "C-unwind" fn lua_setglobal(state: &State, name: Text) {
    state.attempt(|| write(state, globals(state.thread()), Value::str(state.world().name(name)), state.stack.pop()));
}

pub extern "C-unwind" fn lua_settable(state: &State, index: c_int) {
    let (object, value, key) = (state.value(index), state.stack.pop(), state.stack.pop());
    state.attempt(|| write(state, object, key, value));
}

pub extern "C-unwind" fn lua_setfield(state: &State, index: c_int, name: Text) {
    state.attempt(|| write(state, state.value(index), Value::str(state.world().name(name)), state.stack.pop()));
}

pub extern "C-unwind" fn lua_seti(state: &State, index: c_int, key: i64) {
    state.attempt(|| write(state, state.value(index), Value::int(key), state.stack.pop()));
}

pub extern "C-unwind" fn lua_rawset(state: &State, index: c_int) {
    let (table, value, key) = (table_at(state, index), state.stack.pop(), state.stack.pop());
    state.attempt(|| write_raw(state, table, key, value));
}

pub extern "C-unwind" fn lua_rawseti(state: &State, index: c_int, key: i64) {
    table_at(state, index).set_int(state.thread(), key, state.stack.pop());
}

pub extern "C-unwind" fn lua_rawsetp(state: &State, index: c_int, key: u64) {
    table_at(state, index).set(state.thread(), Value::word(key), state.stack.pop());
}

pub extern "C-unwind" fn lua_next(state: &State, index: c_int) -> c_int {
    let table = table_at(state, index);
    let cursor = table.cursor_after(state.stack.pop());
    let entry = table.entry_from(cursor.unwrap_or_else(|| state.leave(state.error("invalid key to 'next'"))));
    if entry.key.is_nil() {
        return 0;
    }
    state.stack.push(entry.key);
    state.stack.push(entry.value);
    1
}

#[inline(always)]
pub(crate) fn metatable(state: &State, value: Value) -> Option<Gc<Object>> {
    value.as_host::<Userdata>().map_or_else(|| semantics::metatable(state.thread(), value), |it| it.metatable())
}

pub extern "C-unwind" fn lua_getmetatable(state: &State, index: c_int) -> c_int {
    metatable(state, state.value(index)).inspect(|&table| state.stack.push(Value::object(table))).is_some().into()
}

pub(crate) fn set_metatable(state: &State, value: Value, metatable: Value) {
    semantics::set_metatable(state.thread(), value, metatable.as_object());
    if let Some(userdata) =
        value.as_host::<Userdata>().filter(|userdata| has_metatable_of_files(state.thread(), userdata))
    {
        files::attach(&userdata);
    }
}

pub extern "C-unwind" fn lua_setmetatable(state: &State, index: c_int) -> c_int {
    set_metatable(state, state.value(index), state.stack.pop());
    1
}

pub extern "C-unwind" fn lua_getiuservalue(state: &State, index: c_int, number: c_int) -> c_int {
    let value = user_value(state.value(index), number.into());
    let code = state.push_typed(value.unwrap_or_default());
    value.map_or(NO_TYPE, |_| code)
}

pub extern "C-unwind" fn lua_setiuservalue(state: &State, index: c_int, number: c_int) -> c_int {
    set_user_value(state.thread(), state.value(index), number.into(), state.stack.pop()).into()
}
