//! A `lua_State`, and what an index means in one.

use std::cell::{Cell, RefCell};
use std::ffi::c_int;

use perigord_lang_lua::extending::{attach, attachment, running_attachment};
use perigord_lang_lua::state::{lua, running};
use perigord_runtime::{
    Closure, Coroutine, CoroutineStatus, Fields, Gc, Object, Thread, Trace, Value, Variable, heap_type,
};

use crate::hooks::WantedHook;
use crate::stack::Stack;
use crate::types::{REGISTRY_INDEX, type_code};
use crate::world::World;

/// What C knows a coroutine by. It is made when C first needs it, and lives as long as the coroutine.
#[derive(Trace)]
pub struct State {
    pub(crate) stack: Stack,
    #[untraced]
    thread: *const Thread,
    #[untraced]
    world: *const World,
    pub(crate) coroutine: Gc<Coroutine>,
    pub(crate) registry: Gc<Object>,
    /// The C function whose frame is the newest. None for a hook, and for the host.
    pub(crate) function: Cell<Option<Gc<Closure>>>,
    /// How many C functions and hooks are in progress.
    pub(crate) calls: Cell<u32>,
    /// The positions of the slots that are to be closed, in order, and the one after the last of them.
    pub(crate) closing: RefCell<Vec<usize>>,
    pub(crate) end_of_closing: Cell<usize>,
    /// Whether it is suspended by a C function, whose frame the resumer therefore sees.
    pub(crate) is_in_yield: Cell<bool>,
    pub(crate) yields_after_hook: Cell<bool>,
    #[untraced]
    pub(crate) wanted_hook: WantedHook,
}

/// `lua_getextraspace` finds a word before the state.
#[derive(Fields, Trace)]
#[repr(C)]
struct Spaced {
    extra: Cell<usize>,
    state: State,
}
heap_type!(Spaced);

impl State {
    #[inline(always)]
    pub(crate) fn running(thread: &Thread) -> &State {
        State::within(thread, running_attachment(thread)).unwrap_or_else(|| State::of(thread, running(thread)))
    }

    pub(crate) fn of(thread: &Thread, coroutine: Gc<Coroutine>) -> &State {
        State::within(thread, attachment(coroutine)).unwrap_or_else(|| State::make(thread, coroutine))
    }

    /// The state that a coroutine's attachment holds.
    #[inline(always)]
    pub(crate) fn within(_thread: &Thread, attachment: Value) -> Option<&State> {
        // SAFETY: the heap does not move. A state is used only while its coroutine runs, or while C keeps that alive.
        attachment.as_host::<Spaced>().map(|spaced| unsafe { &*std::ptr::from_ref(&spaced.state) })
    }

    #[cold]
    fn make(thread: &Thread, coroutine: Gc<Coroutine>) -> &State {
        let (stack, function, calls, closing, end_of_closing, is_in_yield, yields_after_hook, wanted_hook) =
            Default::default();
        let state = State {
            stack,
            thread,
            world: World::of(thread),
            coroutine,
            registry: lua(thread).registry,
            function,
            calls,
            closing,
            end_of_closing,
            is_in_yield,
            yields_after_hook,
            wanted_hook,
        };
        let extra = attachment(lua(thread).main).as_host::<Spaced>().map_or(0, |main| main.extra.get());
        let spaced = thread.alloc_boxed(Spaced { extra: Cell::new(extra), state });
        attach(thread, coroutine, Value::host(spaced)).inspect(|&body| spaced.state.stack.push(body));
        State::of(thread, coroutine)
    }

    #[inline(always)]
    pub(crate) fn thread(&self) -> &Thread {
        // SAFETY: the state is in that thread's heap.
        unsafe { &*self.thread }
    }

    #[inline(always)]
    pub(crate) fn world(&self) -> &World {
        // SAFETY: the thread's language owns it.
        unsafe { &*self.world }
    }

    #[inline(always)]
    pub(crate) fn is_running(&self) -> bool {
        running(self.thread()) == self.coroutine
    }

    pub(crate) fn is_main(&self) -> bool {
        self.coroutine == lua(self.thread()).main
    }

    /// The coroutine that has its frames. That of the main thread is [another](World::carrier) while C resumes it.
    pub(crate) fn subject(&self) -> Gc<Coroutine> {
        let is_apart = |carrier: &Gc<Coroutine>| {
            self.is_main() && matches!(carrier.status(), CoroutineStatus::Suspended | CoroutineStatus::Waiting)
        };
        self.world().carrier.get().filter(is_apart).unwrap_or(self.coroutine)
    }

    #[inline(always)]
    pub(crate) fn at(&self, index: c_int) -> Option<Value> {
        match self.stack.position(index) {
            Some(position) => Some(self.stack.get(position)),
            None if index == REGISTRY_INDEX => Some(Value::object(self.registry)),
            None => self.upvalue(index).map(|variable| variable.get()),
        }
    }

    /// Nil where there is no value.
    #[inline(always)]
    pub(crate) fn value(&self, index: c_int) -> Value {
        self.at(index).unwrap_or_default()
    }

    #[inline]
    pub(crate) fn replace(&self, index: c_int, value: Value) {
        match self.stack.position(index) {
            Some(position) => self.stack.set(position, value),
            None => self.upvalue(index).into_iter().for_each(|variable| variable.assign(self.thread(), value)),
        }
    }

    #[inline(always)]
    fn upvalue(&self, index: c_int) -> Option<Gc<Variable>> {
        let (function, index) = (self.function.get()?, usize::try_from((REGISTRY_INDEX - 1).wrapping_sub(index)).ok()?);
        (index < function.target().captures()).then(|| function.capture(index))
    }

    /// Gives the value's type.
    #[inline(always)]
    pub(crate) fn push_typed(&self, value: Value) -> c_int {
        self.stack.push(value);
        type_code(value)
    }
}
