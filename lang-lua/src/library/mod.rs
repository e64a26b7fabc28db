//! The standard library, and LuaFileSystem.
//!
//! A built-in is a function of a [`call::Call`], declared with [`builtin::builtin`]. The hottest also have a node, which
//! covers their common cases in a form that compiled code sees into and leaves the rest to the function.

mod basic;
mod buffer;
pub(crate) mod builtin;
pub(crate) mod call;
mod coroutine;
mod debug;
pub(crate) mod exit;
mod io;
mod lfs;
pub(crate) mod loading;
mod math;
mod os;
pub(crate) mod package;
mod string;
mod table;
#[cfg(test)]
mod tests;
mod utf8;

use std::cell::Cell;

use perigord_runtime::{CallTarget, Fields, Gc, Object, Thread, Trace, Value, partial};

use crate::number::Random;
use crate::state::lua;

/// What the library keeps between calls.
#[derive(Default, Fields, Trace)]
pub(crate) struct State {
    pub(crate) files: io::file::Files,
    patterns: string::Patterns,
    random: Random,
    collector: basic::CollectorSettings,
    exit: exit::Exit,
    spare_bytes: Cell<Vec<u8>>,
    package: Cell<Value>,
    raise_for_coroutine: Cell<Value>,
    integer_name: Cell<Value>,
    float_name: Cell<Value>,
    /// The code of the functions that built-ins return.
    codes_steps: Cell<[Value; 2]>,
    gmatch_step: Cell<Option<Gc<CallTarget>>>,
    lines_step: Cell<Option<Gc<CallTarget>>>,
    wrapped_coroutine: Cell<Option<Gc<CallTarget>>>,
}

#[partial]
impl State {
    #[inline(always)]
    pub(crate) fn of(thread: &Thread) -> &State {
        &lua(thread).library
    }
}

/// Puts the whole library into the globals. Unless `ignore_environment`, `LUA_PATH` and its like set the search paths.
pub fn open(thread: &Thread, ignore_environment: bool) {
    let lua = lua(thread);
    let publish = |name, library: Gc<Object>| {
        lua.globals.define(thread, name, Value::object(library));
        lua.loaded.define(thread, name, Value::object(library));
    };
    publish("_G", basic::open(thread));
    publish("package", package::open(thread, ignore_environment));
    publish("coroutine", coroutine::open(thread));
    publish("table", table::open(thread));
    publish("io", io::open(thread));
    publish("os", os::open(thread));
    publish("string", string::open(thread));
    publish("math", math::open(thread));
    publish("utf8", utf8::open(thread));
    publish("debug", debug::open(thread));
}
