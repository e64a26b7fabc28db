//! An engine that runs Pebble, and what Pebble keeps in it.

mod nodes;
mod parser;

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::Write;

use perigord::command::{Failure, Interpreter};
use perigord_runtime::{Engine, Fields, Frame, Gc, Language, Nodes, Str, Thread, Thrown, Trace, Tracer};
use perigord_runtime::{Value, Values, Variable, options::Options, source::Source};

pub struct Pebble(pub Engine);

impl Interpreter for Pebble {
    const NAME: &str = "pebble";

    fn start(options: Options) -> Pebble {
        Pebble(Engine::new(options, perigord::compiler(), Globals::new))
    }

    fn run(&mut self, source: &Source) -> Result<(), Failure> {
        self.evaluate(source).map(drop)
    }
}

impl Pebble {
    /// Runs a program, and gives the text of what it returns.
    pub fn evaluate(&mut self, source: &Source) -> Result<String, Failure> {
        self.0.run(|thread| match thread.call(parser::parse(thread, source)?, &[]) {
            Ok(values) => Ok(text(values.first())),
            Err(thrown) => Err(Failure::Runtime(text(thread.catch(thrown)))),
        })
    }
}

#[derive(Default, Fields)]
struct Globals(RefCell<HashMap<String, Gc<Variable>>>);

impl Globals {
    fn new(thread: &Thread) -> Globals {
        let (globals, print) = (Globals::default(), Nodes::new(thread, "built-ins").native("print", print));
        globals.variable(thread, "print").assign(thread, Value::function(print));
        globals
    }

    fn variable(&self, thread: &Thread, name: &str) -> Gc<Variable> {
        *self.0.borrow_mut().entry(name.into()).or_insert_with(|| Variable::constant(thread, Value::NIL))
    }
}

impl Trace for Globals {
    fn trace(&self, tracer: &mut Tracer) {
        self.0.borrow().values().for_each(|variable| variable.trace(tracer));
    }
}

impl Language for Globals {
    fn stack_overflow(&self, thread: &Thread, _nested: bool) -> Thrown {
        throw(thread, "stack overflow")
    }
}

fn throw(thread: &Thread, message: &str) -> Thrown {
    let line = thread.activations().map(|call| call.site()).find(|&line| line != 0).unwrap_or(0);
    thread.throw(Value::str(Str::new(thread, format!("line {line}: {message}"))))
}

fn print(frame: &Frame) -> Result<Values, Thrown> {
    let written = writeln!(std::io::stdout(), "{}", text(frame.argument(1).unwrap_or(Value::NIL)));
    written.map(|()| Values::NONE).map_err(|error| throw(frame.thread(), &error.to_string()))
}

fn text(value: Value) -> String {
    let number = value.as_int().map(|int| int.to_string()).or(value.as_float().map(|float| format!("{float:?}")));
    let other = value.as_bool().map(|truth| truth.to_string()).or(value.as_str().map(|text| text.to_string()));
    number.or(other).unwrap_or_else(|| format!("{:?}", value.tag()).to_lowercase())
}
