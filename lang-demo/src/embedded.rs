//! Lox, as a host program uses it. The host's tables are instances of a class named `Object`.

use perigord_runtime::host::{Embedded, Globals, Kind, Script, Streams, Unloaded, is_host_function};
use perigord_runtime::{Closure, Coroutine, Gc, Object, Str, Thread, Thrown, Value, Values};

use crate::error::{Error, Fault, throw};
use crate::objects::{BoundMethod, Class, bind, look_up};
use crate::state::State;
use crate::syntax::Mode;
use crate::{NIL, StaticError, build, text};

impl Embedded for State {
    fn start(thread: &Thread, streams: Streams) -> State {
        State { is_embedded: true, ..State::new(thread, streams.output) }
    }

    fn open(&self, _thread: &Thread, loader: Value) -> Result<(), &'static str> {
        if loader.is_nil() { Ok(()) } else { Err("Lox has no modules, so it takes no module loader") }
    }

    fn flush(&self, _thread: &Thread) {
        // A writer that fails has reported that at the `print`, or has nobody to report to.
        let _ = self.output.borrow_mut().flush();
    }

    fn nil(&self) -> Value {
        NIL
    }

    fn has_integers(&self) -> bool {
        false
    }

    fn kind(&self, _thread: &Thread, value: Value) -> Kind {
        if value.as_object().is_some() || value.as_host::<Globals>().is_some() {
            Kind::Table
        } else if value.as_function().is_some()
            || value.as_host::<BoundMethod>().is_some()
            || value.as_host::<Class>().is_some()
        {
            Kind::Function
        } else if value.as_host::<Coroutine>().is_some() {
            Kind::Coroutine
        } else {
            Kind::Other
        }
    }

    fn load(&self, thread: &Thread, script: Script<'_>) -> Result<Gc<Closure>, Unloaded> {
        let globals = script.variables()?;
        let mode = if script.is_evaluated { Mode::Evaluated } else { Mode::Script };
        build::load(thread, script.name, script.text, mode, globals).map_err(|error| {
            let line = if let Error::Static(errors) = &error { errors.first().map(StaticError::line) } else { None };
            Unloaded { message: error.to_string(), line, is_unfinished: error.is_unfinished() }
        })
    }

    fn globals(&self) -> Value {
        Value::host(self.globals)
    }

    fn new_table(&self, thread: &Thread) -> Value {
        let make = || Class::new(thread, Str::new(thread, "Object"), false, Object::new(thread), Vec::new());
        Value::object(self.object_class.get_or_init(make).instances.allocate(thread))
    }

    fn raw_set(&self, thread: &Thread, table: Value, key: Value, value: Value) -> Result<(), &'static str> {
        match (table.as_host::<Globals>(), table.as_object()) {
            (Some(globals), _) => {
                let name = key.as_str().unwrap_or_else(|| text::string(thread, key));
                globals.set(thread, name.bytes(), value);
            }
            // Lox cannot name an element, so there nil removes, as a host expects.
            (_, Some(object)) if key.as_str().is_none() && value.is_identical(NIL) => {
                object.set(thread, key, Value::NIL)
            }
            (_, object) => object.into_iter().for_each(|object| object.set(thread, key, value)),
        }
        Ok(())
    }

    fn get(&self, thread: &Thread, table: Value, key: Value) -> Result<Value, Thrown> {
        let own = self.raw_get(table, key);
        let instance = table.as_object().zip(key.as_str()).filter(|_| own.is_nil());
        let method = instance.and_then(|(object, name)| look_up(object, name).as_function());
        Ok(method.map_or(own, |method| bind(thread, table, method)))
    }

    fn display(&self, thread: &Thread, value: Value) -> Result<Value, Thrown> {
        Ok(Value::str(text::string(thread, text::shown(thread, value)?)))
    }

    fn call(&self, thread: &Thread, callee: Value, arguments: &[Value]) -> Result<Values, Thrown> {
        if let Some(function) = callee.as_function() {
            return call(thread, function, None, arguments);
        } else if let Some(bound) = callee.as_host::<BoundMethod>() {
            return call(thread, bound.method, Some(bound.receiver), arguments);
        }
        let class = callee.as_host::<Class>().ok_or_else(|| throw(thread, &Fault::NotCallable))?;
        let object = class.instances.allocate(thread);
        match class.initializer {
            Some(initializer) => call(thread, initializer, Some(Value::object(object)), arguments).map(drop)?,
            None => check_arity(thread, 0, arguments.len())?,
        }
        Ok(Values::one(class.finish_slowly(thread, object)))
    }

    fn raise_message(&self, thread: &Thread, message: &str) -> Thrown {
        throw(thread, &message)
    }
}

fn check_arity(thread: &Thread, expected: usize, got: usize) -> Result<(), Thrown> {
    if got == expected { Ok(()) } else { Err(throw(thread, &Fault::WrongArity { expected, got })) }
}

fn call(
    thread: &Thread,
    function: Gc<Closure>,
    receiver: Option<Value>,
    arguments: &[Value],
) -> Result<Values, Thrown> {
    if !is_host_function(function) {
        check_arity(thread, function.target().parameters() - usize::from(receiver.is_some()), arguments.len())?;
    }
    match receiver {
        Some(receiver) => thread.call_with(function, &[receiver], Values::from_slice(thread, arguments)),
        None => thread.call(function, arguments),
    }
}
