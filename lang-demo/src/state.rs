//! What Lox keeps for each engine: the globals and the output.

use std::cell::{OnceCell, RefCell};
use std::io::{self, Write};
use std::time::Instant;

use perigord_runtime::host::Globals;
use perigord_runtime::options::Grants;
use perigord_runtime::{Fields, Frame, Gc, Language, Nodes, Thread, Thrown, Trace, Value, Values};

use crate::error::throw;
use crate::objects::Class;

#[derive(Fields, Trace)]
pub struct State {
    pub(crate) globals: Gc<Globals>,
    #[untraced]
    pub(crate) output: RefCell<Box<dyn Write>>,
    pub(crate) started: Instant,
    /// A host gets an error's stack trace apart from its message.
    pub(crate) is_embedded: bool,
    pub(crate) object_class: OnceCell<Gc<Class>>,
}

impl State {
    pub fn new(thread: &Thread, output: Box<dyn Write>) -> State {
        let (globals, output) = (Globals::new(thread), RefCell::new(output));
        if thread.options().grants.contains(Grants::CLOCK) {
            let clock = Nodes::new(thread, "built-ins").native("clock", clock);
            globals.set(thread, "clock", Value::function(clock));
        }
        State { globals, output, started: Instant::now(), is_embedded: false, object_class: OnceCell::new() }
    }

    pub fn of(thread: &Thread) -> &State {
        thread.language()
    }

    pub fn print(&self, thread: &Thread, value: Value) -> Result<(), Thrown> {
        let value = crate::text::shown(thread, value)?;
        if !thread.allows(value.as_str().map_or(0, |text| text.len())) {
            return Err(thread.stopped());
        }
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

// SAFETY: whatever lives across a safepoint is on a frame, in a traced field or in a `Root`.
#[expect(unsafe_code)]
unsafe impl Language for State {
    fn holds_every_local() -> bool {
        true
    }

    fn stack_overflow(&self, thread: &Thread, _nested: bool) -> Thrown {
        throw(thread, &"Stack overflow.")
    }

    fn out_of_memory(&self, thread: &Thread) -> Thrown {
        throw(thread, &"Out of memory.")
    }

    fn interrupted(&self, thread: &Thread) -> Result<(), Thrown> {
        Err(throw(thread, &"Interrupted."))
    }

    fn debuggable(&self) -> Option<&dyn perigord_runtime::instrument::Debuggable> {
        Some(self)
    }

    fn rebuild(&self, thread: &Thread, copy: Gc<perigord_runtime::CallTarget>) -> bool {
        crate::build::rebuild(thread, copy)
    }
}
