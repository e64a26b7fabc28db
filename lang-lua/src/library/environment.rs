//! Globals of a script's own, and the modules that a host supplies.
//!
//! A copy of the globals must not lead back to the original. So it has its own library tables, and its own closures of
//! the functions that load code, which capture it.

use perigord_runtime::options::Grants;
use perigord_runtime::source::Source;
use perigord_runtime::{Gc, Object, Thread, Value, Values};

use super::builtin::{Builtin, builtin, closure_over};
use super::call::{Call, Fault, Outcome, ensure_allowed, one};
use super::loading;
use crate::chunk;
use crate::event::Event;
use crate::semantics::{self, string};
use crate::state::library::State;
use crate::state::{self, lua};

pub const LIBRARY_TABLES: [&str; 8] = ["coroutine", "table", "io", "os", "string", "math", "utf8", "debug"];

const LOADERS: [Builtin; 4] = [
    builtin!("load", loading::load),
    builtin!("loadfile", loading::loadfile),
    builtin!("dofile", loading::dofile),
    builtin!("require", require),
];
pub const SEARCHER: Builtin = builtin!("host searcher", |call| {
    let name = call.string(1)?;
    Ok(Values::one(match find_module(call, Value::object(lua(call.thread).globals))? {
        Some(function) => function,
        None => call.text([b"no module '", name.bytes(), b"' in the host"].concat()),
    }))
});

/// The keys of what a loading function captures.
const GLOBALS: i64 = 1;
const MODULES: i64 = 2;

/// The globals that a loading function gives to code by default.
pub fn of(call: &Call) -> Value {
    captured(call, GLOBALS).unwrap_or_else(|| state::globals(call.thread))
}

fn captured(call: &Call, key: i64) -> Option<Value> {
    let function = call.frame().ok()?.function();
    let captured = (function.target().captures() > 0).then(|| function.capture(0).get())?;
    Some(captured.as_object()?.get_int(key))
}

/// Gives some globals a loading function of their own, by its index in [`LOADERS`].
fn bind(thread: &Thread, index: usize, globals: Gc<Object>, modules: Gc<Object>) {
    let (known, captured) = (&State::of(thread).bound_loaders[index], Object::new(thread));
    known.set(known.get().or_else(|| Some(LOADERS[index].target(thread, 1))));
    captured.set_int(thread, GLOBALS, Value::object(globals));
    captured.set_int(thread, MODULES, Value::object(modules));
    let function = closure_over(thread, known.get().expect("it was just made"), Value::object(captured));
    globals.define(thread, LOADERS[index].name(), function);
}

/// Defines a `require` that knows only the libraries and the host's modules.
pub fn define_require(thread: &Thread, globals: Gc<Object>, modules: Gc<Object>) {
    bind(thread, LOADERS.len() - 1, globals, modules);
}

fn copy_of(thread: &Thread, original: Gc<Object>) -> Gc<Object> {
    let copy = Object::new(thread);
    copy.expect_constant_fields(thread);
    original.entries().for_each(|(key, value)| copy.set(thread, key, value));
    copy
}

pub fn copy(thread: &Thread) -> Gc<Object> {
    let (globals, modules) = (copy_of(thread, lua(thread).globals), Object::new(thread));
    let publish = |name, table| [globals, modules].map(|holder| holder.define(thread, name, Value::object(table)));
    publish("_G", globals);
    for name in LIBRARY_TABLES {
        globals.get(string(thread, name)).as_object().map(|library| publish(name, copy_of(thread, library)));
    }
    // The `require` of the `package` library keeps one set of modules for the engine.
    let own = LOADERS.len() - usize::from(thread.options().grants.contains(Grants::FILE_LOADING));
    for index in (0..own).filter(|&index| !globals.get(string(thread, LOADERS[index].name())).is_nil()) {
        bind(thread, index, globals, modules);
    }
    // All strings have one metatable, through which a script would reach the others' `string`.
    if let Some(metatable) = semantics::metatable(thread, string(thread, "")) {
        metatable.define(thread, Event::Metatable.key(), Value::FALSE);
    }
    globals
}

/// The function of the module that the first argument names, if the host has it.
fn find_module(call: &Call, globals: Value) -> Outcome<Option<Value>> {
    let (thread, name) = (call.thread, call.string(1)?);
    call.hold(Value::str(name));
    let text = semantics::call(thread, call.state().module_loader.get(), &[Value::str(name)])?.first();
    let Some(text) = text.as_str() else { return Ok(None) };
    ensure_allowed(thread, text.len())?;
    let file = Source::from_reader(name.to_string(), text.bytes()).map_err(Fault::new)?;
    let (text, source) = (loading::without_first_comment(file.text()), [b"@", name.bytes()].concat());
    match chunk::load(thread, text, &source, b"bt", globals) {
        Ok(function) => Ok(Some(Value::function(function))),
        Err(reason) => Err(Fault::of_bytes([b"error loading module '", name.bytes(), b"':\n\t", &reason].concat())),
    }
}

fn require(call: &Call) -> Outcome {
    let (thread, name) = (call.thread, Value::str(call.string(1)?));
    let modules = captured(call, MODULES).and_then(Value::as_object);
    let modules = modules.ok_or_else(|| Fault::new("the modules of this function were replaced"))?;
    call.hold(name);
    call.hold(Value::object(modules));
    if modules.get(name).is_truthy() {
        return one(modules.get(name));
    }
    let found = if call.state().module_loader.get().is_nil() { None } else { find_module(call, of(call))? };
    let function = found.ok_or_else(|| match call.string(1) {
        Ok(name) => Fault::of_bytes([b"module '", name.bytes(), b"' not found"].concat()),
        Err(fault) => fault,
    })?;
    let module = semantics::call(thread, function, &[name])?.first();
    let module = if module.is_nil() { Value::TRUE } else { module };
    modules.set(thread, name, module);
    one(module)
}
