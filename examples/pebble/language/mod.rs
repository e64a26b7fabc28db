//! An engine that runs Pebble, and what Pebble keeps in it.

mod buffer;
mod debugging;
mod embedded;
mod nodes;
mod parser;

use std::cell::RefCell;
use std::ffi::OsString;
use std::io::{self, Write};

use perigord::command::{Failure, Interpreter};
use perigord_runtime::{host::Globals, options::Options, source::Source, *};

pub struct Pebble(pub Engine);

impl Interpreter for Pebble {
    const NAME: &str = "pebble";

    fn start(options: Options) -> Pebble {
        Pebble(Engine::new(options, perigord::compiler(), |thread| State::new(thread, Box::new(io::stdout()))))
    }

    fn set_arguments(&mut self, arguments: &[OsString]) -> Result<(), String> {
        self.0.run(|thread| {
            for (index, text) in arguments.iter().map(|argument| argument.to_string_lossy()).enumerate() {
                let value = parser::number(&text).unwrap_or_else(|| Value::str(Str::new(thread, &*text)));
                thread.language::<State>().globals.set(thread, format!("arg{}", index + 1), value);
            }
        });
        Ok(())
    }

    fn run(&mut self, source: &Source) -> Result<(), Failure> {
        self.evaluate(source).map(drop)
    }
}

impl Pebble {
    /// Runs a program, and gives the text of what it returns.
    pub fn evaluate(&mut self, source: &Source) -> Result<String, Failure> {
        self.0.run(|thread| {
            let script = parser::parse(thread, source.name(), source.text(), thread.language::<State>().globals)?;
            let result = thread.call(script, &[]).map_err(|thrown| Failure::Runtime(text(thread.catch(thrown))))?;
            Ok(text(result.first()))
        })
    }
}

#[derive(Fields, Trace)]
pub struct State {
    globals: Gc<Globals>,
    #[untraced]
    output: RefCell<Box<dyn Write>>,
}

impl State {
    fn new(thread: &Thread, output: Box<dyn Write>) -> State {
        let (globals, nodes) = (Globals::new(thread), Nodes::new(thread, "built-ins"));
        for (name, body) in
            [("print", print as Native), ("buffer", buffer::new), ("get", buffer::get), ("put", buffer::put)]
        {
            globals.set(thread, name, Value::function(nodes.native(name, body)));
        }
        State { globals, output: RefCell::new(output) }
    }
}

// SAFETY: it keeps no reference where the collector cannot see it.
#[expect(unsafe_code)]
unsafe impl Language for State {
    fn stack_overflow(&self, thread: &Thread, _nested: bool) -> Thrown {
        throw(thread, "stack overflow")
    }

    fn debuggable(&self) -> Option<&dyn instrument::Debuggable> {
        Some(self)
    }
}

fn throw(thread: &Thread, message: &str) -> Thrown {
    let line = thread.activations().map(|call| call.site()).find(|&line| line != 0).unwrap_or(0);
    let error = Value::str(Str::new(thread, format!("line {line}: {message}")));
    thread.report_error(error, || false);
    thread.record_stack_trace();
    thread.throw(error)
}

fn print(frame: &Frame) -> Result<Values, Thrown> {
    let (thread, line) = (frame.thread(), text(frame.argument(1).unwrap_or_default()));
    let written = writeln!(thread.language::<State>().output.borrow_mut(), "{line}");
    written.map(|()| Values::NONE).map_err(|error| throw(thread, &error.to_string()))
}

fn text(value: Value) -> String {
    let number = value.as_int().map(|int| int.to_string()).or(value.as_float().map(|float| format!("{float:?}")));
    let other = value.as_bool().map(|truth| truth.to_string()).or(value.as_str().map(|text| text.to_string()));
    number.or(other).unwrap_or_else(|| format!("{:?}", value.tag()).to_lowercase())
}
