//! Lox, as a debugger sees it. Its locals are in the tags that `build` gives to statements.

use perigord_runtime::instrument::{Debuggable, Scope};
use perigord_runtime::{Activation, Closure, Gc, Thread, Value};

use crate::objects::{BoundMethod, Class, instance};
use crate::state::State;
use crate::syntax::{self, Mode};
use crate::{build, text};

/// What stands for `this` in an expression that is compiled outside its method.
const RECEIVER: &str = "_this_";

impl Debuggable for State {
    fn globals(&self, _thread: &Thread, call: Option<&Activation<'_>>) -> Value {
        Value::host(call.and_then(|call| build::globals_of(&call.target())).unwrap_or(self.globals))
    }

    fn show(&self, thread: &Thread, value: Value) -> String {
        text::string(thread, value).to_string()
    }

    fn compile(&self, thread: &Thread, text: &str, scope: &Scope<'_>) -> Result<Gc<Closure>, String> {
        let rename = |(name, variable): &(Box<str>, _)| {
            (if &**name == "this" { RECEIVER.into() } else { name.clone() }, *variable)
        };
        let locals: Vec<_> = scope.locals.iter().map(rename).collect();
        let has_receiver = locals.iter().any(|(name, _)| &**name == RECEIVER);
        let text = if has_receiver { syntax::rename_this(text, RECEIVER) } else { text.to_owned() };
        let variables = Scope { locals: &locals, ..*scope }.variables(thread);
        build::load(thread, "(debugger)", text.as_bytes(), Mode::Evaluated, variables)
            .map_err(|error| error.to_string())
    }

    fn type_name(&self, _thread: &Thread, value: Value) -> String {
        let kinds = [
            ("number", value.as_float().is_some()),
            ("string", value.as_str().is_some()),
            ("boolean", value.as_bool().is_some()),
            ("function", value.as_function().is_some() || value.as_host::<BoundMethod>().is_some()),
            ("class", value.as_host::<Class>().is_some()),
            ("instance", instance(value).is_some() || value.is_reference()),
        ];
        kinds.into_iter().find(|&(_, is_it)| is_it).map_or("nil", |(name, _)| name).into()
    }

    fn flush(&self, _thread: &Thread) {
        // The next `print` reports a writer that fails.
        let _ = self.output.borrow_mut().flush();
    }
}
