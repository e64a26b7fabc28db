//! What one Lua world holds besides its objects.

use std::any::Any;
use std::cell::Cell;

use perigord_runtime::{
    CallTarget, ClassKeys, Closure, Coroutine, Fields, Gc, Language, Native, Nodes, Object, Str, Thread, Thrown, Trace,
    Unit, Value, heap_type, partial,
};

use crate::inspect::{Hooks, Prototype};
use crate::semantics::{self, Context, Control, Metatables, Trampolines};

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
    pub(crate) library: crate::library::State,
    pub(crate) metatables: Metatables,
    pub(crate) control: Control,
    pub(crate) trampolines: Trampolines,
    pub(crate) hooks: Hooks,
    pub(crate) warnings: semantics::Warnings,
    /// Where strings are put together.
    pub(crate) scratch: Cell<Vec<u8>>,
    /// The message handler of a host's calls.
    pub(crate) trace_recorder: Cell<Value>,
    builtins: Gc<Unit>,
}

/// The state of the engine that `thread` belongs to.
#[partial]
#[inline(always)]
pub fn lua(thread: &Thread) -> &Lua {
    thread.language::<Lua>()
}

impl Lua {
    /// A world with no library in it, for [`Engine::new`](perigord_runtime::Engine::new).
    pub fn new(thread: &Thread) -> Lua {
        let name = |text| Str::new(thread, text);
        thread.set_class_keys(ClassKeys {
            delegate: name("__index"),
            intercept: name("__newindex"),
            finalizer: name("__gc"),
            weakness: name("__mode"),
        });
        let (nodes, hooks) = (Nodes::new(thread, "[C]"), Hooks::default());
        let builtin = |name, function, intrinsic| {
            let closure = nodes.native(name, function);
            closure.target().set_intrinsic(intrinsic);
            hooks.register(thread, closure.target());
            closure
        };
        let trampolines = Trampolines::new(nodes);
        let (globals, registry, loaded) = (Object::new(thread), Object::new(thread), Object::new(thread));
        let (main, context) = (Coroutine::new(thread, trampolines.coroutine), Context::new(thread, Value::NIL));
        main.set_companion(thread, Value::host(context));
        globals.expect_constant_fields(thread);
        registry.set_int(thread, 1, Value::host(main));
        registry.set_int(thread, 2, Value::object(globals));
        registry.define(thread, "_LOADED", Value::object(loaded));
        Lua {
            globals,
            registry,
            loaded,
            main,
            next: builtin("next", semantics::next, semantics::next_node),
            ipairs_step: builtin("ipairs step", semantics::ipairs_step, semantics::ipairs_step_node),
            pcall: builtin("pcall", semantics::pcall, semantics::pcall_node),
            xpcall: builtin("xpcall", semantics::xpcall, semantics::xpcall_node),
            yield_: builtin("yield", semantics::yield_, semantics::yield_node),
            library: Default::default(),
            metatables: Metatables::new(thread),
            control: Control::new(context),
            trampolines,
            hooks,
            warnings: Default::default(),
            scratch: Cell::default(),
            trace_recorder: Cell::default(),
            builtins: nodes.unit(),
        }
    }
}

/// The code of a built-in whose closures have `captures` variables. It lives as long as the engine, so make it once.
pub fn builtin_target(thread: &Thread, name: &str, captures: usize, function: Native) -> Gc<CallTarget> {
    let lua = lua(thread);
    let target = Nodes::of(thread, lua.builtins).native_target(name, captures, function);
    lua.hooks.register(thread, target);
    target
}

/// A built-in with no captures. `name` is for the engine's traces; messages find the name that the program used.
pub fn builtin(thread: &Thread, name: &str, function: Native) -> Gc<Closure> {
    Closure::new(thread, builtin_target(thread, name, 0, function))
}

impl Language for Lua {
    fn finalizes_newest_first(&self) -> bool {
        true
    }

    fn stack_overflow(&self, thread: &Thread, nested: bool) -> Thrown {
        if nested { semantics::error_in_handler(thread) } else { semantics::runtime_error(thread, "stack overflow") }
    }

    fn interrupted(&self, thread: &Thread) -> Result<(), Thrown> {
        Err(semantics::runtime_error(thread, "interrupted!"))
    }

    fn out_of_memory(&self, thread: &Thread) -> Thrown {
        semantics::raise(thread, semantics::string(thread, "not enough memory"))
    }

    fn stopping(&self, _thread: &Thread) {
        self.control.let_nothing_catch();
    }

    fn unwind(&self, thread: &Thread, coroutine: Gc<Coroutine>) {
        semantics::unwind(thread, coroutine);
    }

    fn finalize(&self, thread: &Thread, object: Value) {
        semantics::finalize(thread, object);
    }

    fn rebuild(&self, thread: &Thread, copy: Gc<CallTarget>) -> bool {
        crate::build::rebuild(thread, copy)
    }

    fn line(&self, target: &CallTarget, site: u32) -> u32 {
        Prototype::of(target).and_then(|prototype| prototype.line_at(site)).unwrap_or(0)
    }
}

/// A full userdata: any Rust value that refers to no guest object, with a metatable.
#[derive(Fields, Trace)]
pub struct Userdata {
    pub(crate) metatable: Cell<Option<Gc<Object>>>,
    data: Box<dyn Any>,
}
heap_type!(Userdata);

impl Userdata {
    /// `data` is dropped when the userdata is collected, after any `__gc`.
    pub fn create(thread: &Thread, data: impl Any, metatable: Option<Gc<Object>>) -> Value {
        let value = Value::host(thread.alloc_boxed(Userdata { metatable: Cell::new(None), data: Box::new(data) }));
        semantics::set_metatable(thread, value, metatable);
        value
    }

    pub fn data<T: Any>(&self) -> Option<&T> {
        self.data.downcast_ref()
    }
}
