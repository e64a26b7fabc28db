//! What Lox keeps for each engine: the globals and the output.

use std::cell::RefCell;
use std::io::{self, Write};
use std::time::Instant;

use perigord_runtime::{Fields, Frame, Gc, Language, Nodes, Thread, Thrown, Trace, Tracer, Value, Values, Variable};
use rustc_hash::FxHashMap;

use crate::error::throw;

#[derive(Fields)]
pub struct State {
    globals: RefCell<FxHashMap<Box<str>, Gc<Variable>>>,
    output: RefCell<Box<dyn Write>>,
    started: Instant,
}

impl State {
    pub fn new(thread: &Thread, output: Box<dyn Write>) -> State {
        let state = State { globals: RefCell::default(), output: RefCell::new(output), started: Instant::now() };
        let clock = Nodes::new(thread, "built-ins").native("clock", clock);
        state.global(thread, "clock").assign(thread, Value::function(clock));
        state
    }

    pub fn of(thread: &Thread) -> &State {
        thread.language()
    }

    /// The cell of a global, which is empty until the global is defined. Nodes hold it, so no name is looked up twice.
    pub fn global(&self, thread: &Thread, name: &str) -> Gc<Variable> {
        *self.globals.borrow_mut().entry(name.into()).or_insert_with(|| Variable::constant(thread, Value::NIL))
    }

    pub fn print(&self, thread: &Thread, value: Value) -> Result<(), Thrown> {
        let output = &mut *self.output.borrow_mut();
        written(thread, crate::text::write(output, thread, value).and_then(|()| output.write_all(b"\n")))
    }

    pub fn flush(&self, thread: &Thread) -> Result<(), Thrown> {
        written(thread, self.output.borrow_mut().flush())
    }
}

fn written(thread: &Thread, outcome: io::Result<()>) -> Result<(), Thrown> {
    outcome.map_err(|error| throw(thread, &format_args!("Can't write the output: {error}.")))
}

fn clock(frame: &Frame) -> Result<Values, Thrown> {
    Ok(Values::one(Value::float(State::of(frame.thread()).started.elapsed().as_secs_f64())))
}

impl Trace for State {
    fn trace(&self, tracer: &mut Tracer) {
        self.globals.borrow().values().for_each(|global| global.trace(tracer));
    }
}

impl Language for State {
    fn stack_overflow(&self, thread: &Thread, _nested: bool) -> Thrown {
        throw(thread, &"Stack overflow.")
    }

    fn rebuild(&self, thread: &Thread, copy: Gc<perigord_runtime::CallTarget>) -> bool {
        crate::build::rebuild(thread, copy)
    }
}
