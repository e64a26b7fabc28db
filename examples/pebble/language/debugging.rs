//! Pebble, as a debugger sees it.

use perigord_runtime::instrument::{Debuggable, Scope};
use perigord_runtime::{Activation, Closure, Gc, Thread, Value};

use super::{State, parser, text};

impl Debuggable for State {
    fn globals(&self, _thread: &Thread, _call: Option<&Activation<'_>>) -> Value {
        Value::host(self.globals)
    }

    fn show(&self, _thread: &Thread, value: Value) -> String {
        text(value)
    }

    fn compile(&self, thread: &Thread, text: &str, scope: &Scope<'_>) -> Result<Gc<Closure>, String> {
        parser::parse(thread, "(debugger)", text.as_bytes(), scope.variables(thread)).map_err(|fault| fault.message)
    }
}
