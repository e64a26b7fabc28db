//! Making a Lua world, and answering the runtime's questions about it.

use std::cell::Cell;

use perigord_runtime::instrument::Debuggable;
use perigord_runtime::{CallTarget, ClassKeys, Coroutine, Gc, Language, Nodes, Object, Str, Thread, Thrown, Value};
use perigord_runtime::{Library, LibraryFunction};

use crate::inspect::Prototype;
use crate::state::{Context, Control, Hooks, Lua, Metatables, Trampolines, extension, lua};
use crate::{build, semantics};

/// For the standard ones, and a few more.
const ROOM_FOR_GLOBALS: usize = 40;
const ROOM_FOR_LIBRARIES: usize = 10;

impl Lua {
    /// A world with no library in it, for [`Engine::new`](perigord_runtime::Engine::new).
    pub fn new(thread: &Thread) -> Lua {
        let name = |text| Str::new(thread, text);
        thread.set_object_rules(crate::table_rules::table_rules());
        thread.set_class_keys(ClassKeys {
            delegate: name("__index"),
            intercept: name("__newindex"),
            finalizer: name("__gc"),
            weakness: name("__mode"),
        });
        let (nodes, hooks) = (Nodes::new(thread, "[C]"), Hooks::new(build::probes::instrument));
        let builtins = Library::new(nodes, |thread, target| lua(thread).hooks.register(thread, target));
        hooks.register(thread, builtins.placeholder());
        macro_rules! builtin {
            ($name:literal, $native:expr, $node:expr) => {
                builtins.closure(thread, &LibraryFunction { name: $name, native: $native, intrinsic: Some($node) })
            };
        }
        let trampolines = Trampolines::new(nodes);
        let [globals, loaded] =
            [ROOM_FOR_GLOBALS, ROOM_FOR_LIBRARIES].map(|room| Object::for_constant_fields(thread, room));
        let registry = Object::new(thread);
        let main = Coroutine::new(thread, trampolines.coroutine);
        let context = Context::new(thread, main, Value::NIL);
        main.set_companion(thread, Value::host(context));
        registry.set_int(thread, 1, Value::host(main));
        registry.set_int(thread, 2, Value::object(globals));
        registry.define(thread, "_LOADED", Value::object(loaded));
        Lua {
            globals,
            registry,
            loaded,
            main,
            next: builtin!("next", semantics::next, semantics::next_node),
            ipairs_step: builtin!("ipairs step", semantics::ipairs_step, semantics::ipairs_step_node),
            pcall: builtin!("pcall", semantics::pcall, semantics::pcall_node),
            xpcall: builtin!("xpcall", semantics::xpcall, semantics::xpcall_node),
            yield_: builtin!("yield", semantics::yield_, semantics::yield_node),
            library: Default::default(),
            metatables: Metatables::new(thread),
            control: Control::new(context),
            trampolines,
            hooks,
            warns: Default::default(),
            warning_continues: Default::default(),
            extensions: Default::default(),
            scratch: Cell::default(),
            trace_recorder: Cell::default(),
            builtins,
        }
    }
}

// SAFETY: whatever lives across a safepoint is on a frame, in a traced field or in a `Root`.
#[expect(unsafe_code)]
unsafe impl Language for Lua {
    fn holds_every_local() -> bool {
        true
    }

    fn finalizes_newest_first(&self) -> bool {
        true
    }

    fn stack_overflow(&self, thread: &Thread, nested: bool) -> Thrown {
        if nested { semantics::error_in_handler(thread) } else { semantics::runtime_error(thread, "stack overflow") }
    }

    fn interrupted(&self, thread: &Thread) -> Result<(), Thrown> {
        if extension(thread).is_some_and(|extension| extension.take_interrupt()) {
            return Ok(());
        }
        Err(semantics::runtime_error(thread, "interrupted!"))
    }

    fn out_of_memory(&self, thread: &Thread) -> Thrown {
        semantics::memory_error(thread)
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
        build::rebuild(thread, copy)
    }

    fn debuggable(&self) -> Option<&dyn Debuggable> {
        Some(self)
    }

    fn line(&self, target: &CallTarget, site: u32) -> u32 {
        Prototype::of(target).and_then(|prototype| prototype.line_at(site)).unwrap_or(0)
    }
}
