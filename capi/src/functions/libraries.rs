//! `lualib.h`.

use std::ffi::c_int;

use perigord_lang_lua::library::LIBRARIES;
use perigord_runtime::{Str, Value};

use crate::functions::auxiliary::loading::require;
use crate::state::State;
use crate::types::CFunction;

fn open(state: &State, name: &str) -> c_int {
    let (.., make) = LIBRARIES.into_iter().find(|library| library.0 == name).expect("Lua has each of these");
    state.attempt(|| state.push_new(Value::object(state.operate(|thread| Ok(make(thread)))?)));
    1
}

macro_rules! openers {
    ($($function:ident $name:literal)*) => {
        $(pub extern "C-unwind" fn $function(state: &State) -> c_int {
            open(state, $name)
        })*

        const OPENERS: [(&str, CFunction); LIBRARIES.len()] = [$(($name, $function)),*];
    };
}

openers! {
    luaopen_base "_G" luaopen_package "package" luaopen_coroutine "coroutine" luaopen_table "table" luaopen_io "io"
    luaopen_os "os" luaopen_string "string" luaopen_math "math" luaopen_utf8 "utf8" luaopen_debug "debug"
}

#[expect(non_snake_case)]
pub extern "C-unwind" fn luaL_openlibs(state: &State) {
    for (name, opener) in OPENERS {
        state.attempt(|| require(state, Str::new(state.thread(), name), opener, true));
        state.stack.pop();
    }
}
