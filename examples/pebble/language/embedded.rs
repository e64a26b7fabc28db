//! Pebble, as a host program uses it.

use perigord_runtime::host::{Embedded, Script, Streams, Unloaded};
use perigord_runtime::{Closure, Gc, Str, Thread, Thrown, Value};

use super::{State, parser, text};

impl Embedded for State {
    fn start(thread: &Thread, streams: Streams) -> State {
        State::new(thread, streams.output)
    }

    fn load(&self, thread: &Thread, script: Script<'_>) -> Result<Gc<Closure>, Unloaded> {
        parser::parse(thread, script.name, script.text, script.variables()?)
    }

    fn globals(&self) -> Value {
        Value::host(self.globals)
    }

    fn display(&self, thread: &Thread, value: Value) -> Result<Value, Thrown> {
        Ok(Value::str(Str::new(thread, text(value))))
    }

    fn flush(&self, _thread: &Thread) {
        // The script has ended, so there is nobody to tell of a failure.
        let _ = self.output.borrow_mut().flush();
    }
}
