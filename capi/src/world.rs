//! What the states of one engine share, and the answers to Lua's questions about them.

use std::any::Any;
use std::cell::{Cell, OnceCell};
use std::ffi::{CString, c_int};
use std::io::IsTerminal;
use std::rc::Rc;

use perigord_lang_lua::extending::{Stream, activate};
use perigord_lang_lua::semantics::{call_yieldable, in_host};
use perigord_lang_lua::state::{Extension, extension};
use perigord_runtime::{CallTarget, Closure, Coroutine, Engine, Gc, Object, Str, Thread, Thrown, Trace, Value, Values};

use crate::allocator::Allocator;
use crate::calling::Leaving;
use crate::files;
use crate::hooks::PendingHooks;
use crate::linker::Libraries;
use crate::state::State;
use crate::types::{CFunction, Opaque, Text, Warner};

const RECENT_NAMES: usize = 61;

#[derive(Clone, Copy, Default)]
pub enum Warnings {
    #[default]
    Standard,
    Dropped,
    Sent(Warner, Opaque),
}

#[derive(Trace)]
pub struct World {
    /// Where the innermost call of C code has saved its registers, or 0 while the host has control.
    pub landing: Cell<usize>,
    /// Only during a jump, in which nothing is collected.
    #[untraced]
    pub leaving: Cell<Option<Leaving>>,
    #[untraced]
    thread: *const Thread,
    /// A closure for each C function and number of upvalues, and what `lua_tocfunction` has given for built-ins.
    pub functions: Gc<Object>,
    /// Short strings, by the address at which C last had their text.
    names: [Cell<Option<Gc<Str>>>; RECENT_NAMES],
    /// The coroutine on whose stack the main thread runs when C resumes it.
    pub carrier: Cell<Option<Gc<Coroutine>>>,
    pub hook_target: OnceCell<Gc<CallTarget>>,
    pub close_method: OnceCell<Gc<Closure>>,
    pub hooks: PendingHooks,
    #[untraced]
    pub panic: Cell<Option<CFunction>>,
    #[untraced]
    pub warnings: Cell<Warnings>,
    #[untraced]
    pub allocator: Rc<Allocator>,
    #[untraced]
    pub libraries: Libraries,
    /// The engine that owns this world, if C made it. `lua_close` ends the cycle.
    #[untraced]
    pub engine: Cell<Option<Engine>>,
}

impl World {
    /// The first call starts the use of the C API in this engine.
    pub fn of(thread: &Thread) -> &World {
        activate(thread, || World {
            landing: Cell::new(0),
            leaving: Cell::new(None),
            thread,
            functions: Object::new(thread),
            names: [const { Cell::new(None) }; RECENT_NAMES],
            carrier: Cell::new(None),
            hook_target: OnceCell::new(),
            close_method: OnceCell::new(),
            hooks: PendingHooks::default(),
            panic: Cell::new(None),
            warnings: Cell::default(),
            allocator: Rc::default(),
            libraries: Libraries::default(),
            engine: Cell::new(None),
        });
        extension(thread).and_then(|world| (world as &dyn Any).downcast_ref()).expect("there is one kind of extension")
    }

    fn thread(&self) -> &Thread {
        // SAFETY: that thread's language owns it.
        unsafe { &*self.thread }
    }

    fn state(&self, attachment: Value) -> &State {
        State::within(self.thread(), attachment).expect("only a state is attached")
    }

    /// The string of a text that C is likely to pass again.
    #[inline]
    pub fn name(&self, text: Text) -> Gc<Str> {
        let recent = &self.names[text.pointer() as u32 as usize % RECENT_NAMES];
        recent.get().filter(|name| text.is(name.terminated(self.thread()))).unwrap_or_else(|| {
            let name = Str::new(self.thread(), text.bytes());
            recent.set(Some(name).filter(|name| name.is_short()));
            name
        })
    }
}

impl Extension for World {
    fn has_body(&self, state: Value) -> bool {
        self.state(state).stack.height() > 0
    }

    fn run_body(&self, state: Value, arguments: Values) -> Result<Values, Thrown> {
        let stack = &self.state(state).stack;
        let (body, outer) = (stack.pop(), stack.open());
        let results = call_yieldable(self.thread(), body, &[], arguments);
        stack.close(outer);
        results
    }

    fn reset(&self, state: Value, outcome: Result<(), Value>) -> Result<(), Value> {
        self.state(state).reset(outcome)
    }

    fn warn(&self, piece: &[u8], continues: bool) -> Result<bool, Thrown> {
        let (thread, (function, data)) = match self.warnings.get() {
            Warnings::Standard => return Ok(false),
            Warnings::Dropped => return Ok(true),
            Warnings::Sent(function, data) => (self.thread(), (function, data)),
        };
        let text = CString::new(piece.split(|&byte| byte == 0).next().unwrap_or_default()).expect("it has no zero");
        let (state, words) =
            (State::running(thread), [data.addr(), text.as_ptr().addr(), c_int::from(continues) as usize, 0]);
        in_host(thread, || state.call_back(function as usize, words)).map(|_| true)
    }

    fn take_interrupt(&self) -> bool {
        self.hooks.take_interrupt()
    }

    fn share(&self, stream: &mut Stream) {
        // On Windows, C's library would end input at Ctrl-Z and write to a console in its code page. So a stream waits until C
        // asks for it, unless the order of output is at stake.
        let is_redirected =
            || stream.is_standard() && stream.is_writable() && !stream.descriptor().is_ok_and(|it| it.is_terminal());
        if cfg!(unix) || is_redirected() {
            stream.share(files::adopt);
        }
    }

    fn close_file(&self, file: Value) -> Result<Values, Thrown> {
        files::close_by_c(State::running(self.thread()), file)
    }
}
