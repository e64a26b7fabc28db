//! The standard library, and LuaFileSystem.
//!
//! A built-in is a function of a [`call::Call`], declared with [`builtin::builtin`]. The hottest also have a node, which
//! covers their common cases in a form that compiled code sees into and leaves the rest to the function.

pub(crate) mod basic;
mod buffer;
pub(crate) mod builtin;
pub(crate) mod call;
mod coroutine;
pub(crate) mod debug;
pub(crate) mod environment;
pub(crate) mod exit;
pub(crate) mod io;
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

/// Each library's name, the grants of which it needs one, and the function that makes it.
type Library = (&'static str, &'static [Grants], fn(&Thread) -> Gc<Object>);

pub const LIBRARIES: [Library; 10] = [
    ("_G", &[Grants::NONE], basic::open),
    ("package", &[Grants::FILE_LOADING], package::open),
    ("coroutine", &[grants::COROUTINE], coroutine::open),
    ("table", &[grants::TABLE], table::open),
    ("io", &[Grants::FILES], io::open),
    ("os", &[Grants::CLOCK, Grants::SYSTEM], os::open),
    ("string", &[grants::STRING], string::open),
    ("math", &[grants::MATH], math::open),
    ("utf8", &[grants::UTF8], utf8::open),
    ("debug", &[Grants::REFLECTION], debug::open),
];

/// Puts the libraries that the options grant into the globals. Unless `ignore_environment`, `LUA_PATH` and its like set
/// the search paths.
pub fn open(thread: &Thread, ignore_environment: bool) {
    let (lua, granted) = (lua(thread), thread.options().grants);
    if ignore_environment {
        lua.registry.define(thread, package::NO_ENVIRONMENT, Value::TRUE);
    }
    for (name, needs, open) in LIBRARIES {
        if needs.iter().any(|&library| granted.contains(library)) {
            let library = Value::object(open(thread));
            lua.globals.define(thread, name, library);
            lua.loaded.define(thread, name, library);
        }
    }
    if !granted.contains(Grants::FILE_LOADING) {
        environment::define_require(thread, lua.globals, lua.loaded);
    }
}
