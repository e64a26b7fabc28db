//! What the `perigord` crate's embedding API stands on: what it asks of a language, and the host's functions and objects
//! as the runtime sees them. Nothing here is rooted, and nothing here is promised to stay.

pub(crate) mod foreign;
pub(crate) mod function;
pub(crate) mod handles;
pub(crate) mod inlined;
pub(crate) mod members;
pub(crate) mod stack_trace;
pub(crate) mod tasks;

use std::cell::{Cell, OnceCell};
use std::io::Write;

use perigord_macros::{Fields, Trace};
use perigord_method::Reflect;

use crate::core::coroutine::{Coroutine, CoroutineStatus, Resumed};
use crate::core::function::closure::Closure;
use crate::core::function::target::CallTarget;
use crate::core::hooks::Hosted;
use crate::core::nodes::unit::Nodes;
use crate::core::value::Value;
use crate::core::values::{Thrown, Values};
use crate::engine::Engine;
use crate::heap::pointer::Gc;
use crate::host::function::host_function_target;
use crate::host::handles::Handles;
use crate::host::members::accessors;
use crate::host::stack_trace::Traces;
use crate::host::tasks::call_value;
use crate::language::Language;
use crate::objects::object::iterate::{Cursor, Entry};
use crate::options::Options;
use crate::thread::Thread;
use crate::tiers::CompilerFactory;

pub use foreign::{Foreign, ForeignClass, ForeignData, Member, Operator};
pub use function::{Callback, Failure, host_function, is_host_function};
pub use inlined::{InlinedCall, InlinedFunction, Scalar, inlined_function};
pub use stack_trace::{MAX_STACK_TRACE, StackFrame};
pub use tasks::{MAX_HOST_CALLS, Turn};

pub use crate::core::limits::{Allowance, TIME_SLICE};
pub use crate::system::panics::drop_quietly;
pub use crate::system::process::{delay_forks, this_thread, was_left_behind};

/// Where a guest's output goes.
pub struct Streams {
    pub output: Box<dyn Write>,
    pub errors: Box<dyn Write>,
}

/// The handle by which a host holds a value that is no number, boolean or string.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Table,
    Function,
    Coroutine,
    Other,
}

/// A source, and how it is to run.
#[derive(Clone, Copy)]
pub struct Script<'a> {
    pub text: &'a [u8],
    pub name: &'a str,
    pub globals: Value,
    /// Whether a source that is an expression, or ends in one, gives its value.
    pub is_evaluated: bool,
}

/// Why a script did not become a function.
pub struct Unloaded {
    pub message: String,
    pub line: Option<u32>,
    /// Whether more text could cure it.
    pub is_unfinished: bool,
}

/// How guest code gave control back to the host.
#[derive(Clone, Copy)]
pub enum Ended {
    Returned(Values),
    Yielded(Values),
    /// The coroutine waits for a future.
    Waiting,
    /// With the error's value. Its stack trace has been recorded.
    Failed(Value),
    /// An error that nothing catches is in flight.
    Unwinding,
}

impl Ended {
    /// The values that were returned. Any other ending goes to `other`.
    #[inline(always)]
    pub fn split(self, other: &mut Option<Ended>) -> Values {
        if let Ended::Returned(values) = self {
            return values;
        }
        *other = Some(self);
        Values::NONE
    }

    /// For a language that has nothing to add to the runtime's way of ending.
    pub fn of(thread: &Thread, result: Result<Values, Thrown>) -> Ended {
        match result {
            Ok(values) => Ended::Returned(values),
            Err(_) if thread.is_stopping() => Ended::Unwinding,
            Err(thrown) => Ended::Failed(thread.catch(thrown)),
        }
    }
}

/// A language, as a host program uses it. A method that gives a `Result` or an [`Ended`] may run guest code, and holds
/// the values that it is given. The defaults suit a language with no handlers and no coroutines of its own.
pub trait Embedded: Language {
    fn start(thread: &Thread, streams: Streams) -> Self
    where
        Self: Sized;

    /// Makes the libraries that the options grant. `loader` is a function from a module's name to its text, or nil.
    fn open(&self, thread: &Thread, loader: Value) -> Result<(), &'static str>;

    fn flush(&self, thread: &Thread);

    /// The value that stands for nothing.
    fn nil(&self) -> Value {
        Value::NIL
    }

    /// Otherwise every number is a float.
    fn has_integers(&self) -> bool {
        true
    }

    fn kind(&self, thread: &Thread, value: Value) -> Kind;

    fn load(&self, thread: &Thread, script: Script<'_>) -> Result<Gc<Closure>, Unloaded>;

    fn globals(&self) -> Value;

    /// Globals that start as a copy of the engine's.
    fn new_globals(&self, thread: &Thread) -> Value;

    fn new_table(&self, thread: &Thread) -> Value;

    /// A table's own value for a key, or the runtime's nil.
    fn raw_get(&self, table: Value, key: Value) -> Value {
        table.as_object().map_or(Value::NIL, |table| table.get(key))
    }

    /// The key is not nil or NaN.
    fn raw_set(&self, thread: &Thread, table: Value, key: Value, value: Value) {
        table.as_object().into_iter().for_each(|table| table.set(thread, key, value));
    }

    fn entry_from(&self, table: Value, cursor: Cursor) -> Option<Entry> {
        Some(table.as_object()?.entry_from(cursor)).filter(|entry| !entry.key.is_nil())
    }

    fn get(&self, thread: &Thread, table: Value, key: Value) -> Result<Value, Thrown>;

    fn set(&self, thread: &Thread, table: Value, key: Value, value: Value) -> Result<(), Thrown> {
        self.raw_set(thread, table, key, value);
        Ok(())
    }

    fn length(&self, _thread: &Thread, table: Value) -> Result<Value, Thrown> {
        Ok(Value::int(table.as_object().map_or(0, |table| table.length() as i64)))
    }

    /// Whether tables have classes that a program can read and change.
    fn has_open_classes(&self) -> bool {
        false
    }

    /// The string that the language prints for a value.
    fn display(&self, thread: &Thread, value: Value) -> Result<Value, Thrown>;

    fn call(&self, thread: &Thread, callee: Value, arguments: &[Value]) -> Result<Values, Thrown>;

    /// Runs `body` for the host. Unless it `may_yield`, the coroutine that it is in cannot be suspended meanwhile.
    fn protect(&self, thread: &Thread, _may_yield: bool, body: &mut dyn FnMut() -> Result<Values, Thrown>) -> Ended {
        Ended::of(thread, body())
    }

    /// [`Embedded::call`] under [`Embedded::protect`]. The results come in registers, and any other ending in `ended`.
    fn call_protected(
        &self,
        thread: &Thread,
        may_yield: bool,
        callee: Value,
        arguments: &[Value],
        ended: &mut Option<Ended>,
    ) -> Values {
        self.protect(thread, may_yield, &mut || self.call(thread, callee, arguments)).split(ended)
    }

    fn raise(&self, thread: &Thread, error: Value) -> Thrown {
        thread.record_stack_trace();
        thread.throw(error)
    }

    /// Raises a message, for a function of the host's that may have no frame.
    fn raise_message(&self, thread: &Thread, message: &str) -> Thrown;

    /// The same for an argument, counted from 1. The function has a frame.
    fn bad_argument(&self, thread: &Thread, number: usize, problem: &str) -> Thrown {
        self.raise_message(thread, &format!("bad argument #{number} ({problem})"))
    }

    /// Prepares a class of the host's for use by the guest.
    fn adopt(&self, _thread: &Thread, _class: Gc<ForeignClass>) {}

    fn new_coroutine(&self, thread: &Thread, body: Gc<Closure>) -> Gc<Coroutine> {
        Coroutine::new(thread, body)
    }

    fn status(&self, _thread: &Thread, coroutine: Gc<Coroutine>) -> CoroutineStatus {
        coroutine.status()
    }

    fn resume(&self, thread: &Thread, coroutine: Gc<Coroutine>, arguments: Values) -> Ended {
        match coroutine.resume(thread, arguments) {
            Resumed::Yielded(values) if values.is_declined() => Ended::Waiting,
            Resumed::Yielded(values) => Ended::Yielded(values),
            Resumed::Returned(values) => Ended::Returned(values),
            Resumed::Failed(thrown) => Ended::of(thread, Err(thrown)),
            Resumed::Refused => Ended::of(thread, Err(self.raise_message(thread, "cannot resume this coroutine"))),
        }
    }

    /// Suspends the running coroutine with [`Values::DECLINED`]. Whoever resumed it does the same, up to the host.
    fn wait(&self, thread: &Thread) -> Result<(), Thrown> {
        thread.holding_memory(|| thread.suspend(Values::DECLINED)).map(drop)
    }

    /// Finalizes what a program finalizes as it ends.
    fn close(&self, thread: &Thread) {
        self.flush(thread);
    }
}

/// The code that all the host's functions and classes share.
#[derive(Clone, Copy, Trace)]
struct Shared {
    host_function: Gc<CallTarget>,
    read_member: Gc<Closure>,
    write_member: Gc<Closure>,
    call_value: Gc<CallTarget>,
}

type Downcast = fn(&Thread) -> &dyn Embedded;

#[derive(Default, Fields, Trace)]
pub(crate) struct Host {
    pub(crate) handles: Handles,
    has_integers: Cell<bool>,
    language: Cell<Option<Downcast>>,
    shared: OnceCell<Shared>,
    traces: Traces,
    /// The coroutine whose future is being polled.
    task: Cell<Option<Gc<Coroutine>>>,
    is_preempted: Cell<bool>,
    /// Between a callback's return and its raising, where nothing collects.
    failure: Cell<Option<Failure>>,
}

impl Engine {
    #[doc(hidden)]
    pub fn embedding<L: Embedded + Reflect>(
        options: Options,
        compiler: Option<CompilerFactory>,
        streams: Streams,
    ) -> Engine {
        let engine = Engine::new(options, compiler, |thread| L::start(thread, streams));
        let (thread, embedding) = (engine.thread(), &engine.thread().host);
        embedding.language.set(Some(|thread| thread.language::<L>()));
        embedding.has_integers.set(thread.embedded().has_integers());
        engine
    }
}

impl Thread {
    /// Panics unless the engine came from [`Engine::embedding`].
    #[doc(hidden)]
    #[inline]
    pub fn embedded(&self) -> &dyn Embedded {
        self.host.language.get().expect("only an embedded engine has a host")(self)
    }

    fn shared_code(&self) -> Shared {
        *self.host.shared.get_or_init(|| {
            let nodes = Nodes::new(self, "[host]");
            let (read_member, write_member) = accessors(nodes);
            let caller = nodes.native_target("call", 1, call_value);
            Shared { host_function: host_function_target(nodes), read_member, write_member, call_value: caller }
        })
    }
}

impl Hosted for Thread {
    fn on_stop_thrown(&self) {
        self.record_stack_trace_of_stop();
    }

    fn on_stop_ended(&self) {
        self.forget_stack_trace_of_stop();
    }

    fn can_give_turn(&self) -> bool {
        self.can_wait()
    }

    fn holds_host_code(&self) -> bool {
        self.host.shared.get().is_some() || self.handles().has_owners()
    }

    fn give_executor_a_turn(&self) -> Result<(), Thrown> {
        if !self.can_wait() {
            return Ok(());
        }
        self.host.is_preempted.set(true);
        self.embedded().wait(self)
    }
}
