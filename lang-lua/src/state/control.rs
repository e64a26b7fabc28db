//! Which coroutine runs, and what errors and yields must know about each.

use perigord_runtime::HeapCell;
use std::cell::{Cell, OnceCell, RefCell};

use perigord_runtime::{Closure, Coroutine, CoroutineStatus, Fields, Gc, Thread, Trace, Value, heap_type};

use super::{HookState, extension, lua};

/// What errors and yields must know about the running coroutine.
#[derive(Fields, Trace)]
pub(crate) struct Control {
    /// The message handler of the nearest protected call, nil if it has none, or `UNPROTECTED`.
    pub(crate) handler: Cell<Value>,
    pub(crate) host_depth: Cell<u32>,
    /// The host depth at which the running coroutine can yield.
    pub(crate) yield_depth: Cell<u32>,
    /// How many `pcall`s and `xpcall`s the running coroutine is in.
    pub(crate) protected_depth: Cell<u32>,
    pub(crate) context: Cell<Gc<Context>>,
    /// Whether catching the error in flight takes more than reading it.
    pub(crate) has_cleanup: Cell<bool>,
    /// Whether the error in flight is `coroutine.close` unwinding a coroutine, which nothing catches.
    pub(crate) is_closing: Cell<bool>,
    /// Whether the coroutine that has just failed did so because `os.exit` is on its way to the main stack.
    pub(crate) is_exiting: Cell<bool>,
    /// The to-be-closed values that the error in flight has passed, innermost first.
    pub(crate) unclosed: RefCell<Vec<Value>>,
}

impl Control {
    pub(crate) fn new(context: Gc<Context>) -> Self {
        Control {
            handler: Cell::new(Value::NIL),
            host_depth: Cell::new(0),
            yield_depth: Cell::new(u32::MAX),
            protected_depth: Cell::new(0),
            context: Cell::new(context),
            has_cleanup: Cell::new(false),
            is_closing: Cell::new(false),
            is_exiting: Cell::new(false),
            unclosed: RefCell::default(),
        }
    }

    /// Sends every catcher down the path on which it asks whether the thread is stopping.
    pub(crate) fn let_nothing_catch(&self) {
        self.has_cleanup.set(true);
    }
}

/// What Lua keeps with each coroutine, and with the main thread.
#[derive(Fields, Trace)]
pub(crate) struct Context {
    /// The coroutine that a program sees running while this is the context.
    pub(crate) owner: Gc<Coroutine>,
    /// What C knows it by, or nil.
    pub(crate) attachment: HeapCell<Value>,
    /// Whether C is running code in its name, on the stack of another.
    pub(crate) is_lent: Cell<bool>,
    /// The function to run, until it starts. With none it runs what C has left for it.
    pub(crate) body: HeapCell<Option<Gc<Closure>>>,
    /// The message handler, while another coroutine runs.
    pub(crate) handler: HeapCell<Value>,
    pub(crate) protected_depth: Cell<u32>,
    /// The error that ended it, until it is closed.
    pub(crate) failure: HeapCell<Option<Value>>,
    pub(crate) hook: HookState,
}

heap_type!(Context);

impl Context {
    pub(crate) fn new(thread: &Thread, owner: Gc<Coroutine>, handler: Value) -> Gc<Context> {
        let (attachment, is_lent, body, protected_depth, failure, hook) = Default::default();
        let handler = HeapCell::new(handler);
        thread.alloc_boxed(Context { owner, attachment, is_lent, body, handler, protected_depth, failure, hook })
    }

    pub(crate) fn of(coroutine: Gc<Coroutine>) -> Gc<Context> {
        coroutine.companion().as_host().expect("every coroutine is made with a context")
    }

    #[cold]
    fn has_body_from_c(&self, thread: &Thread) -> bool {
        let state = self.attachment.get();
        !state.is_nil() && extension(thread).is_some_and(|extension| extension.has_body(state))
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.failure.get().is_some()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Running,
    Suspended,
    Normal,
    Dead,
}

impl Status {
    pub fn name(self) -> &'static str {
        ["running", "suspended", "normal", "dead"][self as usize]
    }
}

/// The running coroutine, or [`Lua::main`](crate::state::Lua::main).
#[inline]
pub fn running(thread: &Thread) -> Gc<Coroutine> {
    lua(thread).control.context.get().owner
}

#[inline(always)]
pub fn status(thread: &Thread, coroutine: Gc<Coroutine>) -> Status {
    let context = Context::of(coroutine);
    match coroutine.status() {
        _ if coroutine == running(thread) => Status::Running,
        _ if coroutine == lua(thread).main || context.is_lent.get() => Status::Normal,
        CoroutineStatus::Running | CoroutineStatus::Waiting => Status::Normal,
        CoroutineStatus::New | CoroutineStatus::Suspended if !context.has_failed() => Status::Suspended,
        CoroutineStatus::Finished if context.has_body_from_c(thread) => Status::Suspended,
        _ => Status::Dead,
    }
}

/// Built-ins whose frames no program sees. They tell a stack walk why the next function was called.
#[derive(Trace)]
pub(crate) struct Trampolines {
    pub(crate) coroutine: Gc<Closure>,
    pub(crate) hook: OnceCell<Gc<Closure>>,
    pub(crate) finalizer: OnceCell<Gc<Closure>>,
}
