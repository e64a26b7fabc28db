//! What one Lua world holds besides its objects. The modules that act on it come later in the crate's order.

mod control;
mod extension;
mod hooks;
pub(crate) mod library;
mod types;
mod userdata;

use std::cell::Cell;

pub(crate) use control::{Context, Control, Trampolines};
pub use control::{Status, running, status};
pub use extension::{Extension, ForeignCode, LinkFault, Linker, has_open_upvalues};
pub(crate) use hooks::{HookState, Hooks};

use perigord_runtime::{
    CallTarget, Closure, Coroutine, Fields, Gc, Library, LibraryFunction, Native, Object, Thread, Trace, Value, partial,
};
pub(crate) use types::Metatables;
pub use types::Type;
pub use userdata::{Userdata, address, set_user_value, user_value};

/// The state of Lua in one engine. Compiled code takes its plain fields for constants.
#[derive(Fields, Trace)]
pub struct Lua {
    pub globals: Gc<Object>,
    pub registry: Gc<Object>,
    /// `package.loaded`, where messages and tracebacks look for the names of functions.
    pub loaded: Gc<Object>,
    /// The value that stands for the main thread. It never runs.
    pub main: Gc<Coroutine>,
    /// The functions that nodes and stack walks know by identity, for the library to publish.
    pub next: Gc<Closure>,
    pub ipairs_step: Gc<Closure>,
    pub pcall: Gc<Closure>,
    pub xpcall: Gc<Closure>,
    pub yield_: Gc<Closure>,
    pub(crate) library: library::State,
    pub(crate) metatables: Metatables,
    pub(crate) control: Control,
    pub(crate) trampolines: Trampolines,
    pub(crate) hooks: Hooks,
    pub(crate) warns: Cell<bool>,
    /// Whether the latest piece of a warning said that more follows.
    pub(crate) warning_continues: Cell<bool>,
    pub(crate) extensions: extension::Extensions,
    /// Where strings are put together.
    pub(crate) scratch: Cell<Vec<u8>>,
    /// The message handler of a host's calls.
    pub(crate) trace_recorder: Cell<Value>,
    pub(crate) builtins: Library,
}

/// The state of the engine that `thread` belongs to.
#[partial]
#[inline(always)]
pub fn lua(thread: &Thread) -> &Lua {
    thread.language::<Lua>()
}

/// The environment of loaded code. C may have put another table in the registry.
#[inline]
pub fn globals(thread: &Thread) -> Value {
    lua(thread).registry.get_int(2)
}

/// The C API, if it has been used.
#[inline]
pub fn extension(thread: &Thread) -> Option<&dyn Extension> {
    lua(thread).extensions.active.get().map(Box::as_ref)
}

/// The code of a built-in whose closures have `captures` variables. It lives as long as the engine, so make it once.
pub fn builtin_target(thread: &Thread, name: &'static str, captures: usize, native: Native) -> Gc<CallTarget> {
    lua(thread).builtins.target(thread, &LibraryFunction { name, native, intrinsic: None }, captures)
}

/// A built-in with no captures. `name` is for the engine's traces; messages find the name that the program used.
pub fn builtin(thread: &Thread, name: &'static str, function: Native) -> Gc<Closure> {
    Closure::new(thread, builtin_target(thread, name, 0, function))
}
