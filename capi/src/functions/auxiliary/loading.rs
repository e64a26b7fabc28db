//! Loading files, strings and modules.

use std::ffi::c_int;

use perigord_lang_lua::extending::{load_source, read_file};
use perigord_lang_lua::state::globals;
use perigord_runtime::{Gc, Str, Thread, Value};

use crate::entering::Outcome;
use crate::functions::auxiliary::tables::push_subtable;
use crate::functions::calls::call;
use crate::functions::loading::{load_bytes, mode_or_any, push_loaded};
use crate::functions::pushing::push_function;
use crate::functions::tables::{field, write};
use crate::state::State;
use crate::types::{CFunction, FILE_ERROR, SYNTAX_ERROR, Text};

pub extern "C" fn luaL_loadbufferx(state: &State, bytes: Text, length: usize, name: Text, mode: Text) -> c_int {
    state.attempt(|| push_loaded(state, |thread| Ok(load_bytes(thread, bytes.counted(length), name, mode))))
}

pub extern "C" fn luaL_loadstring(state: &State, text: Text) -> c_int {
    luaL_loadbufferx(state, text, text.bytes().len(), text, Text::NULL)
}

pub extern "C" fn luaL_loadfilex(state: &State, path: Text, mode: Text) -> c_int {
    let load = |thread: &Thread| {
        let source = read_file(thread, path.get()).map_err(|message| (FILE_ERROR, message))?;
        load_source(thread, &source, path.get(), mode_or_any(&mode), globals(thread))
            .map_err(|message| (SYNTAX_ERROR, message))
    };
    state.attempt(|| push_loaded(state, |thread| Ok(load(thread))))
}

/// Pushes the module.
pub(crate) fn require(state: &State, name: Gc<Str>, opener: CFunction, is_global: bool) -> Outcome {
    let (stack, key) = (&state.stack, Value::str(name));
    let start = stack.top();
    stack.push(key);
    push_subtable(state, Value::object(state.registry), Str::new(state.thread(), "_LOADED"))?;
    let loaded = state.value(-1);
    stack.push(field(state, loaded, name)?);
    if !state.value(-1).is_truthy() {
        push_function(state, opener, 0)?;
        stack.push(key);
        call(state, 1, 1)?;
        write(state, loaded, key, state.value(-1))?;
    }
    if is_global {
        write(state, globals(state.thread()), key, state.value(-1))?;
    }
    stack.set(start, state.value(-1));
    stack.truncate(start + 1);
    Ok(())
}

pub extern "C" fn luaL_requiref(state: &State, name: Text, opener: CFunction, is_global: c_int) {
    state.attempt(|| require(state, state.world().name(name), opener, is_global != 0));
}
