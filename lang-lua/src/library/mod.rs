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
pub(crate) mod environment;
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

use perigord_runtime::options::Grants;
use perigord_runtime::{Gc, Object, Thread, Value};

use crate::grants;
use crate::state::lua;

/// Puts the libraries that the options grant into the globals. Unless `ignore_environment`, `LUA_PATH` and its like set
/// the search paths.
pub fn open(thread: &Thread, ignore_environment: bool) {
    let (lua, granted) = (lua(thread), thread.options().grants);
    let publish = |name, needs: &[Grants], open: &dyn Fn(&Thread) -> Gc<Object>| {
        if needs.iter().any(|&library| granted.contains(library)) {
            let library = Value::object(open(thread));
            lua.globals.define(thread, name, library);
            lua.loaded.define(thread, name, library);
        }
    };
    publish("_G", &[Grants::NONE], &basic::open);
    publish("package", &[Grants::FILE_LOADING], &|thread| package::open(thread, ignore_environment));
    publish("coroutine", &[grants::COROUTINE], &coroutine::open);
    publish("table", &[grants::TABLE], &table::open);
    publish("io", &[Grants::FILES], &io::open);
    publish("os", &[Grants::CLOCK, Grants::SYSTEM], &os::open);
    publish("string", &[grants::STRING], &string::open);
    publish("math", &[grants::MATH], &math::open);
    publish("utf8", &[grants::UTF8], &utf8::open);
    publish("debug", &[Grants::REFLECTION], &debug::open);
    if !granted.contains(Grants::FILE_LOADING) {
        environment::define_require(thread, lua.globals, lua.loaded);
    }
}
