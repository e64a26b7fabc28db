//! What the embedding API asks of a language.

use std::any::Any;
use std::io::Write;
use std::sync::{Arc, Mutex};

use crate::core::coroutine::{Coroutine, CoroutineStatus, Resumed};
use crate::core::function::closure::Closure;
use crate::core::value::Value;
use crate::core::values::{Thrown, Values};
use crate::heap::pointer::Gc;
use crate::host::foreign::ForeignClass;
use crate::host::reflection::{FunctionInfo, HookTriggers};
use crate::language::Language;
use crate::objects::globals::Globals;
use crate::objects::object::Object;
use crate::objects::object::iterate::{Cursor, Entry};
use crate::objects::string::Str;
use crate::system::process::delay_forks;
use crate::thread::Thread;

/// The message for a write to an object that [is read-only](Object::is_read_only).
pub const READ_ONLY: &str = "attempt to modify a read-only table";

/// Where a language can leave what it has parsed, for other engines that load the same script.
#[derive(Default)]
pub struct Parsed(Mutex<Option<Arc<dyn Any + Send + Sync>>>);

impl Parsed {
    /// What was left, if that is a `T`.
    pub fn get<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        let _delay = delay_forks();
        self.0.lock().ok()?.clone()?.downcast().ok()
    }

    /// Only the first call has an effect.
    pub fn keep<T: Any + Send + Sync>(&self, parsed: &Arc<T>) {
        let _delay = delay_forks();
        self.0.lock().iter_mut().for_each(|kept| _ = kept.get_or_insert_with(|| parsed.clone()));
    }
}

/// Where a guest's output goes.
pub struct Streams {
    /// For what it prints.
    pub output: Box<dyn Write>,
    /// For its warnings.
    pub errors: Box<dyn Write>,
}

/// The handle by which a host holds a value that is no number, boolean or string.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It has keys and values, which the host reaches through [`Embedded::raw_get`] and the methods after it.
    Table,
    /// The host can give it to [`Embedded::call`].
    Function,
    /// It is a [`Coroutine`].
    Coroutine,
    /// The host can only pass it on.
    Other,
}

/// A source, and how it is to run.
#[derive(Clone, Copy)]
pub struct Script<'a> {
    /// The source, with no byte-order mark.
    pub text: &'a [u8],
    /// What messages and stack traces call it.
    pub name: &'a str,
    /// [`Embedded::globals`], unless the host has chosen another table.
    pub globals: Value,
    /// Whether a source that is an expression, or ends in one, must give its value.
    pub is_evaluated: bool,
    /// Shared by every load of this text with this name and this `is_evaluated`, if the host expects several.
    pub parsed: Option<&'a Parsed>,
}

impl Script<'_> {
    /// Its globals, for a language that keeps them in [`Globals`]. Any other table is refused.
    pub fn variables(&self) -> Result<Gc<Globals>, Unloaded> {
        self.globals.as_host().ok_or_else(|| Unloaded {
            message: "the globals of a script in this language must come from `globals` or `create_globals`".into(),
            line: None,
            is_unfinished: false,
        })
    }
}

/// Why a script did not become a function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unloaded {
    /// The whole text for the script's author.
    pub message: String,
    /// Where the fault is.
    pub line: Option<u32>,
    /// Whether more text could cure it.
    pub is_unfinished: bool,
}

/// How guest code gave control back to the host.
#[derive(Clone, Copy)]
pub enum Ended {
    /// With its results.
    Returned(Values),
    /// With what the coroutine yielded.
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

/// A language, as a host program uses it. `perigord::Language::of` gives it to a `perigord::Engine`.
///
/// A language writes the first five methods. The defaults of the rest suit one whose functions are [`Closure`]s, whose
/// tables are [`Object`]s or [`Globals`], and which has no modules, handlers or coroutines of its own.
///
/// A method that gives a `Result<_, Thrown>` or an [`Ended`] may run guest code, and must then hold the values that it is
/// given. No other may, except [`Embedded::close`].
///
/// With `perigord`'s feature `send` an engine moves between threads, so the language's state and objects must share nothing
/// with one, such as an `Rc` that a thread-local variable holds too.
pub trait Embedded: Language {
    /// Makes the state of a new engine, with the built-ins that the options [grant](crate::options::Grants). It may allocate,
    /// but not run guest code.
    fn start(thread: &Thread, streams: Streams) -> Self
    where
        Self: Sized;

    /// Parses a script into the function that runs it.
    fn load(&self, thread: &Thread, script: Script<'_>) -> Result<Gc<Closure>, Unloaded>;

    /// The table of the global variables that scripts get by default.
    fn globals(&self) -> Value;

    /// The string that the language prints for a value.
    fn display(&self, thread: &Thread, value: Value) -> Result<Value, Thrown>;

    /// Flushes the [`Streams`].
    fn flush(&self, thread: &Thread);

    // Starting and ending.

    /// Finishes the start, once [`Thread::language`] works. `loader` is a function from a module's name to its text, or nil.
    /// The error is the reason that the engine cannot be built.
    fn open(&self, _thread: &Thread, loader: Value) -> Result<(), &'static str> {
        if loader.is_nil() { Ok(()) } else { Err("this language has no modules, so it takes no module loader") }
    }

    /// Finalizes what a program finalizes as it ends.
    fn close(&self, thread: &Thread) {
        self.flush(thread);
    }

    // Values.

    /// The value that stands for nothing.
    fn nil(&self) -> Value {
        Value::NIL
    }

    /// Otherwise every number is a float.
    fn has_integers(&self) -> bool {
        true
    }

    /// How the host sees a value.
    fn kind(&self, _thread: &Thread, value: Value) -> Kind {
        if value.as_object().is_some() || value.as_host::<Globals>().is_some() {
            Kind::Table
        } else if value.as_function().is_some() {
            Kind::Function
        } else if value.as_host::<Coroutine>().is_some() {
            Kind::Coroutine
        } else {
            Kind::Other
        }
    }

    /// Prepares a class of the host's for use by the guest.
    fn adopt(&self, _thread: &Thread, _class: Gc<ForeignClass>) {}

    // Tables.

    /// Globals that start as a copy of the engine's, or none if there can be only one set.
    fn new_globals(&self, thread: &Thread) -> Option<Value> {
        Some(Value::host(self.globals().as_host::<Globals>()?.copy(thread)))
    }

    /// An empty table.
    fn new_table(&self, thread: &Thread) -> Value {
        Value::object(Object::new(thread))
    }

    /// A table's own value for a key, or the runtime's nil.
    fn raw_get(&self, table: Value, key: Value) -> Value {
        match table.as_object() {
            Some(object) => object.get(key),
            None => {
                table.as_host::<Globals>().zip(key.as_str()).map_or(Value::NIL, |(all, name)| all.get(name.bytes()))
            }
        }
    }

    /// Sets a table's own value for a key, which is not nil or NaN. The error says why the table cannot have it.
    fn raw_set(&self, thread: &Thread, table: Value, key: Value, value: Value) -> Result<(), &'static str> {
        match (table.as_object(), table.as_host::<Globals>(), key.as_str()) {
            (Some(object), ..) if object.is_read_only(thread) => return Err(READ_ONLY),
            (Some(object), ..) => object.set(thread, key, value),
            (_, Some(globals), Some(name)) => globals.set(thread, name.bytes(), value),
            (_, Some(_), None) => return Err("the name of a global must be a string"),
            _ => return Err("the host cannot change this table"),
        }
        Ok(())
    }

    /// The length of a table's own sequence.
    fn raw_length(&self, table: Value) -> usize {
        table.as_object().map_or(0, |table| table.length())
    }

    /// The first of a table's own entries, from a cursor on.
    fn entry_from(&self, table: Value, cursor: Cursor) -> Option<Entry> {
        match table.as_object() {
            Some(object) => Some(object.entry_from(cursor)).filter(|entry| !entry.key.is_nil()),
            None => table.as_host::<Globals>()?.entry_from(cursor),
        }
    }

    /// What a program reads for a key. Like `set` and `length`, it is not asked about [`Globals`] or an object with no class.
    fn get(&self, _thread: &Thread, table: Value, key: Value) -> Result<Value, Thrown> {
        Ok(self.raw_get(table, key))
    }

    /// What a program's assignment to a key does.
    fn set(&self, thread: &Thread, table: Value, key: Value, value: Value) -> Result<(), Thrown> {
        self.raw_set(thread, table, key, value).map_err(|reason| self.raise_message(thread, reason))
    }

    /// What a program takes for a table's length.
    fn length(&self, _thread: &Thread, table: Value) -> Result<Value, Thrown> {
        Ok(Value::int(self.raw_length(table) as i64))
    }

    /// Whether an object's class is a table that a program can read and change. A method is then passed its receiver as the
    /// first argument. Otherwise [`Embedded::get`] has bound it.
    fn has_open_classes(&self) -> bool {
        false
    }

    /// Whether every write of a program's asks [`Object::is_read_only`].
    fn has_read_only_tables(&self) -> bool {
        false
    }

    /// What a program's test for equality gives, for two values that are neither the same nor numbers nor strings.
    fn equals(&self, _thread: &Thread, _left: Value, _right: Value) -> Result<bool, Thrown> {
        Ok(false)
    }

    // Looking into functions.

    /// Where a function comes from.
    fn describe(&self, function: Gc<Closure>) -> FunctionInfo {
        FunctionInfo::of(&function.target())
    }

    /// A function in a form that [`Embedded::load`] takes, if it has one.
    fn dump(&self, _thread: &Thread, _function: Gc<Closure>, _strip: bool) -> Option<Vec<u8>> {
        None
    }

    /// Which capture holds a function's globals, if one does.
    fn environment_capture(&self, _function: Gc<Closure>) -> Option<usize> {
        None
    }

    /// Sets the hook of a coroutine and of those that it makes, or with none that of the main stack and the running one. The
    /// hook takes the place of a [`HookEvent`](super::HookEvent) in its list and a line, and gives true to have the
    /// coroutine yield. False if the language has no hooks.
    fn set_hook(&self, _thread: &Thread, _of: Option<Gc<Coroutine>>, _hook: Value, _when: HookTriggers) -> bool {
        false
    }

    // Calls and errors.

    /// Calls a value, as a program would.
    fn call(&self, thread: &Thread, callee: Value, arguments: &[Value]) -> Result<Values, Thrown> {
        thread.call(callee.as_function().ok_or_else(|| self.raise_message(thread, "function expected"))?, arguments)
    }

    /// Runs `body` for the host. Unless it `may_yield`, the coroutine that it is in cannot be suspended meanwhile.
    fn protect(&self, thread: &Thread, _may_yield: bool, body: &mut dyn FnMut() -> Result<Values, Thrown>) -> Ended {
        Ended::of(thread, body())
    }

    /// [`Embedded::call`] under [`Embedded::protect`]. The results come in registers, and any other ending in `ended`.
    #[doc(hidden)]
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

    /// Throws a value, with the stack trace that the host will see.
    fn raise(&self, thread: &Thread, error: Value) -> Thrown {
        thread.record_stack_trace();
        thread.throw(error)
    }

    /// Raises a message, for a function of the host's that may have no frame.
    fn raise_message(&self, thread: &Thread, message: &str) -> Thrown {
        self.raise(thread, Value::str(Str::new(thread, message)))
    }

    /// The same for an argument, counted from 1. The function has a frame.
    fn bad_argument(&self, thread: &Thread, number: usize, problem: &str) -> Thrown {
        self.raise_message(thread, &format!("bad argument #{number} ({problem})"))
    }

    // Coroutines, in which awaited calls run too.

    /// A coroutine that has not started.
    fn new_coroutine(&self, thread: &Thread, body: Gc<Closure>) -> Gc<Coroutine> {
        Coroutine::new(thread, body)
    }

    /// The function by which programs yield. A language that has one lets any closure be a coroutine's body.
    fn yield_function(&self) -> Option<Gc<Closure>> {
        None
    }

    /// What a program takes its state to be.
    fn status(&self, _thread: &Thread, coroutine: Gc<Coroutine>) -> CoroutineStatus {
        coroutine.status()
    }

    /// What a program takes for the running coroutine.
    fn running(&self, thread: &Thread) -> Option<Gc<Coroutine>> {
        thread.coroutine()
    }

    /// Whether an error has ended it.
    fn has_failed(&self, coroutine: Gc<Coroutine>) -> bool {
        coroutine.has_failed()
    }

    /// Ends one that is not running, and then gives it a new body, if there is one. It fails with an error of its cleanup.
    fn reset(&self, thread: &Thread, coroutine: Gc<Coroutine>, body: Option<Gc<Closure>>) -> Result<(), Thrown> {
        let held = [Value::host(coroutine), body.map_or(Value::NIL, Value::function)];
        thread.holding(held, |_| thread.cancel(coroutine));
        coroutine.abandon();
        body.into_iter().for_each(|body| coroutine.restart(thread, body));
        Ok(())
    }

    /// Runs it until it yields, waits or ends.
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
}
