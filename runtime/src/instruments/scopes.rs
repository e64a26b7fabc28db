//! How a debugger reads a language's variables and values, and runs its expressions.

use crate::core::function::closure::Closure;
use crate::core::function::variable::Variable;
use crate::core::nodes::tags::Local;
use crate::core::value::Value;
use crate::core::values::Values;
use crate::heap::pointer::Gc;
use crate::objects::array::ValueArray;
use crate::objects::globals::Globals;
use crate::objects::map::ValueMap;
use crate::objects::object::iterate::Cursor;
use crate::objects::record::Record;
use crate::objects::string::Str;
use crate::thread::Thread;
use crate::tiers::activations::Activation;

/// The keys and values that a value holds.
pub type Members<'a> = Box<dyn Iterator<Item = (Value, Value)> + 'a>;

/// The variables that an expression of the debugger's can see.
pub struct Scope<'a> {
    /// The locals that it names. The debugger fills these variables before each run, and copies changes back.
    pub locals: &'a [(Box<str>, Gc<Variable>)],
    /// All the words in its text.
    pub words: &'a [&'a str],
    /// From [`Debuggable::globals`].
    pub globals: Value,
}

impl Scope<'_> {
    /// For a language that keeps its globals in [`Globals`]: a set in which each word is the local or the global of that name.
    pub fn variables(&self, thread: &Thread) -> Gc<Globals> {
        let (all, globals) = (Globals::new(thread), self.globals.as_host::<Globals>());
        for word in self.words {
            globals.inspect(|globals| all.share(thread, word.as_bytes(), globals.variable(thread, word)));
        }
        self.locals.iter().for_each(|(name, variable)| all.share(thread, name.as_bytes(), *variable));
        all
    }
}

/// What a language tells a debugger, beside its [tags](crate::Nodes::tag_statement). [`Language::debuggable`](crate::Language::debuggable)
/// gives it. Only [`Debuggable::compile`] and [`Debuggable::run`] may run guest code.
pub trait Debuggable {
    /// The globals that a call sees, or else the engine's, as a value that has [members](Debuggable::members).
    fn globals(&self, thread: &Thread, call: Option<&Activation<'_>>) -> Value;

    /// A short text for a value. The debugger shows strings by itself.
    fn show(&self, thread: &Thread, value: Value) -> String;

    /// A function of no arguments that gives the value of an expression, or runs a statement. The error is a message.
    fn compile(&self, thread: &Thread, text: &str, scope: &Scope<'_>) -> Result<Gc<Closure>, String>;

    /// Calls what [`Debuggable::compile`] has made, so that no handler of the program's sees an error.
    fn run(&self, thread: &Thread, function: Gc<Closure>) -> Result<Values, Value> {
        thread.call(function, &[]).map_err(|thrown| thread.catch(thrown))
    }

    /// What is in scope in a call. With none, it is what was tagged on the call's line.
    fn locals(&self, _thread: &Thread, _call: &Activation<'_>) -> Option<Vec<Local>> {
        None
    }

    /// The value of a [`Storage::Constant`](crate::instrument::Storage::Constant) in a call.
    fn constant(&self, _thread: &Thread, _call: &Activation<'_>, _index: usize) -> Value {
        Value::NIL
    }

    /// The name of a value's type.
    fn type_name(&self, _thread: &Thread, value: Value) -> String {
        format!("{:?}", value.tag()).to_lowercase()
    }

    /// The parts of a value that has any, with the elements of a sequence first. By default, see [`members`].
    fn members<'a>(&self, thread: &'a Thread, value: Value) -> Option<Members<'a>> {
        members(thread, value)
    }

    /// Changes a member, and returns whether it could.
    fn set_member(&self, thread: &Thread, holder: Value, key: Value, value: Value) -> bool {
        if let Some(object) = holder.as_object().filter(|object| !object.is_read_only(thread)) {
            object.set(thread, key, value);
        } else if let (Some(globals), Some(name)) = (holder.as_host::<Globals>(), key.as_str()) {
            globals.set(thread, name.bytes(), value);
        } else if let Some(map) = holder.as_host::<ValueMap>() {
            map.insert(thread, key, value);
        } else {
            let element = holder.as_host::<ValueArray>().zip(key.as_int());
            return element.is_some_and(|(array, index)| array.set(thread, index as usize, value));
        }
        true
    }

    /// Writes out what the program has printed so far.
    fn flush(&self, _thread: &Thread) {}
}

/// The members of the runtime's own types: objects, globals, records, arrays and maps.
pub fn members(thread: &Thread, value: Value) -> Option<Members<'_>> {
    use std::iter::successors;
    Some(if let Some(object) = value.as_object() {
        let entries =
            successors(Some(object.entry_from(Cursor::START)), move |entry| Some(object.entry_from(entry.next)));
        Box::new(entries.take_while(|entry| !entry.key.is_nil()).map(|entry| (entry.key, entry.value)))
    } else if let Some(globals) = value.as_host::<Globals>() {
        let entries = successors(globals.entry_from(Cursor(0)), move |entry| globals.entry_from(entry.next));
        Box::new(entries.map(|entry| (entry.key, entry.value)))
    } else if let Some(record) = value.as_host::<Record>() {
        let names: Vec<Gc<Str>> = record.class().names().to_vec();
        Box::new(names.into_iter().enumerate().map(move |(index, name)| (Value::str(name), record.get(thread, index))))
    } else if let Some(array) = value.as_host::<ValueArray>() {
        Box::new((0..).map_while(move |index| Some((Value::int(index as i64), array.get(index)?))))
    } else {
        let map = value.as_host::<ValueMap>()?;
        Box::new(successors(map.entry_from(0), move |entry| map.entry_from(entry.2)).map(|entry| (entry.0, entry.1)))
    })
}
