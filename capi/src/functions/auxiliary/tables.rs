//! Metatables by name, references, and tables of functions.

use std::ffi::c_int;

use perigord_lang_lua::extending::length;
use perigord_lang_lua::semantics::string;
use perigord_runtime::{Gc, Object, Str, Value};

use crate::entering::Outcome;
use crate::functions::access::integer;
use crate::functions::auxiliary::errors::placed_error;
use crate::functions::calls::call;
use crate::functions::pushing::push_function;
use crate::functions::tables::{field, metatable, set_metatable, table_at, write};
use crate::state::State;
use crate::types::{CFunction, List, Text};

/// The key of the first free reference. The registry uses those before it.
const FREE_LIST: i64 = 3;
const NIL_REFERENCE: c_int = -1;

pub extern "C" fn luaL_getmetafield(state: &State, index: c_int, name: Text) -> c_int {
    let value = metatable(state, state.value(index)).map(|table| table.get_str(state.world().name(name)));
    value.filter(|value| !value.is_nil()).map_or(0, |value| state.push_typed(value))
}

pub extern "C" fn luaL_callmeta(state: &State, index: c_int, name: Text) -> c_int {
    let object = state.value(index);
    if luaL_getmetafield(state, index, name) == 0 {
        return 0;
    }
    state.stack.push(object);
    state.attempt(|| call(state, 1, 1));
    1
}

pub extern "C" fn luaL_newmetatable(state: &State, name: Text) -> c_int {
    state.attempt(|| {
        let (thread, registry) = (state.thread(), Value::object(state.registry));
        if state.push_typed(field(state, registry, state.world().name(name))?) != 0 {
            return Ok(0);
        }
        let (table, name) = (Object::new(thread), string(thread, name.bytes()));
        table.define(thread, "__name", name);
        state.replace(-1, Value::object(table));
        write(state, registry, name, Value::object(table)).map(|()| 1)
    })
}

pub extern "C" fn luaL_setmetatable(state: &State, name: Text) {
    let table = state.attempt(|| field(state, Value::object(state.registry), state.world().name(name)));
    set_metatable(state, state.value(-1), table);
}

/// Pushes the table in a field, which it makes if there is none. Returns whether there was one.
pub(crate) fn push_subtable(state: &State, holder: Value, name: Gc<Str>) -> Outcome<bool> {
    state.stack.push(Value::str(name));
    let old = field(state, holder, name)?.as_object();
    let table = Value::object(old.unwrap_or_else(|| Object::new(state.thread())));
    state.replace(-1, table);
    if old.is_some() { Ok(true) } else { write(state, holder, Value::str(name), table).map(|()| false) }
}

pub extern "C" fn luaL_getsubtable(state: &State, index: c_int, name: Text) -> c_int {
    state.attempt(|| push_subtable(state, state.value(index), state.world().name(name))).into()
}

pub extern "C" fn luaL_len(state: &State, index: c_int) -> i64 {
    let value = state.value(index);
    state.attempt(|| match value.as_object() {
        Some(table) if table.class().is_none() => Ok(table.length() as i64),
        _ => integer(state.operate(|thread| length(thread, value))?)
            .ok_or_else(|| placed_error(state, b"object length is not an integer")),
    })
}

pub extern "C" fn luaL_ref(state: &State, index: c_int) -> c_int {
    let (thread, table, value) = (state.thread(), table_at(state, index), state.stack.pop());
    if value.is_nil() {
        return NIL_REFERENCE;
    }
    let free = table.get_int(FREE_LIST).as_int().unwrap_or(0);
    table.set_int(thread, FREE_LIST, if free == 0 { Value::int(0) } else { table.get_int(free) });
    let reference = if free == 0 { table.length() as i64 + 1 } else { free };
    table.set_int(thread, reference, value);
    reference as c_int
}

pub extern "C" fn luaL_unref(state: &State, index: c_int, reference: c_int) {
    if reference >= 0 {
        let table = table_at(state, index);
        table.set_int(state.thread(), reference.into(), table.get_int(FREE_LIST));
        table.set_int(state.thread(), FREE_LIST, Value::int(reference.into()));
    }
}

/// A `luaL_Reg`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Entry {
    name: Text,
    function: Option<CFunction>,
}

pub extern "C" fn luaL_setfuncs(state: &State, entries: List<Entry>, upvalues: c_int) {
    state.attempt(|| {
        let (stack, holder) = (&state.stack, state.value(-1 - upvalues));
        let shared = stack.start_of_last(upvalues)..stack.top();
        for Entry { name, function } in entries.items(|entry| entry.name) {
            match function {
                None => stack.push(Value::FALSE),
                Some(function) => {
                    shared.clone().for_each(|position| stack.push(stack.get(position)));
                    push_function(state, function, upvalues)?;
                }
            }
            write(state, holder, string(state.thread(), name.bytes()), stack.pop())?;
        }
        stack.truncate(shared.start);
        Ok(())
    });
}
