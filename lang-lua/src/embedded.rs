//! Lua, as a host program uses it.

use perigord_runtime::host::{Embedded, Ended, ForeignClass, FunctionInfo, HookTriggers, Kind, Operator, Parsed};
use perigord_runtime::host::{Script, Streams, Unloaded};
use perigord_runtime::{
    Closure, Coroutine, CoroutineStatus, Gc, LibraryFunction, Object, Thread, Thrown, Value, Values,
};

use crate::event::Event;
use crate::inspect::{Definition, hooks, upvalue_name};
use crate::nodes::comparison::Equal;
use crate::nodes::strings::Length;
use crate::semantics;
use crate::state::{self, Context, Lua, Status, Type};
use crate::system::stream::Stream;
use crate::{chunk, inspect, library};

impl Embedded for Lua {
    fn start(thread: &Thread, Streams { output, errors }: Streams) -> Lua {
        let lua = Lua::new(thread);
        lua.library.files.stdout.replace(Stream::of_host(output, 1));
        lua.library.files.stderr.replace(Stream::of_host(errors, 2));
        lua
    }

    fn open(&self, thread: &Thread, loader: Value) -> Result<(), &'static str> {
        self.library.module_loader.set(loader);
        library::open(thread, true);
        static RECORDER: LibraryFunction = LibraryFunction {
            name: "message handler",
            native: |frame| {
                frame.thread().record_stack_trace();
                Ok(Values::one(frame.argument(1).unwrap_or_default()))
            },
            intrinsic: None,
        };
        self.trace_recorder.set(Value::function(self.builtins.closure(thread, &RECORDER)));
        Ok(())
    }

    fn flush(&self, _thread: &Thread) {
        self.library.files.flush_standard();
    }

    fn kind(&self, _thread: &Thread, value: Value) -> Kind {
        match Type::of(value) {
            Type::Table => Kind::Table,
            Type::Function => Kind::Function,
            Type::Thread => Kind::Coroutine,
            _ => Kind::Other,
        }
    }

    fn load(&self, thread: &Thread, script: Script<'_>) -> Result<Gc<Closure>, Unloaded> {
        let name = if script.name.starts_with(['@', '=']) { script.name.into() } else { format!("@{}", script.name) };
        let text = script.text;
        // Another engine's chunk may have no spans.
        if let Some(chunk) = script.parsed.and_then(Parsed::get).filter(|_| !thread.is_instrumented()) {
            return Ok(chunk::instantiate(thread, chunk, script.globals));
        }
        let load = |text: &[u8]| {
            let chunk = chunk::prepare(thread, text, name.as_bytes(), b"bt")?;
            // Another engine may not be allowed a binary chunk.
            script.parsed.filter(|_| !chunk::is_binary(text)).into_iter().for_each(|parsed| parsed.keep(&chunk));
            Ok::<_, Vec<u8>>(chunk::instantiate(thread, chunk, script.globals))
        };
        let expression = script.is_evaluated.then(|| load(&[b"return ", text].concat()));
        expression.filter(Result::is_ok).unwrap_or_else(|| load(text)).map_err(|message| {
            let after_name = message.strip_prefix(&crate::syntax::short_source(name.as_bytes())[..]);
            let line = after_name.and_then(|rest| str::from_utf8(rest.split(|&byte| byte == b':').nth(1)?).ok());
            Unloaded {
                line: line.and_then(|line| line.parse().ok()),
                is_unfinished: message.ends_with(b"<eof>"),
                message: String::from_utf8_lossy(&message).into_owned(),
            }
        })
    }

    fn globals(&self) -> Value {
        Value::object(self.globals)
    }

    fn new_globals(&self, thread: &Thread) -> Option<Value> {
        Some(Value::object(library::environment::copy(thread)))
    }

    fn new_table(&self, thread: &Thread) -> Value {
        Value::object(Object::new(thread))
    }

    fn get(&self, thread: &Thread, table: Value, key: Value) -> Result<Value, Thrown> {
        semantics::index(thread, table, key)
    }

    fn set(&self, thread: &Thread, table: Value, key: Value, value: Value) -> Result<(), Thrown> {
        semantics::set_index(thread, table, key, value)
    }

    fn length(&self, thread: &Thread, table: Value) -> Result<Value, Thrown> {
        Length::of(thread, table)
    }

    fn has_open_classes(&self) -> bool {
        true
    }

    fn has_read_only_tables(&self) -> bool {
        true
    }

    fn equals(&self, thread: &Thread, left: Value, right: Value) -> Result<bool, Thrown> {
        Equal::holds(thread, left, right)
    }

    fn describe(&self, function: Gc<Closure>) -> FunctionInfo {
        let mut info = FunctionInfo::of(&function.target());
        info.name.take_if(|name| name == "function");
        info.last_line_defined = Definition::of(&function.target()).last_line;
        info
    }

    fn dump(&self, thread: &Thread, function: Gc<Closure>, strip: bool) -> Option<Vec<u8>> {
        chunk::dump(thread, function, strip)
    }

    fn environment_capture(&self, function: Gc<Closure>) -> Option<usize> {
        let target = function.target();
        let is_main = Definition::of(&target).first_line == Some(0);
        (0..target.captures()).find(|&index| is_main || upvalue_name(&target, index) == b"_ENV")
    }

    fn set_hook(&self, thread: &Thread, of: Option<Gc<Coroutine>>, hook: Value, when: HookTriggers) -> bool {
        let coroutines = of.map_or([self.main, state::running(thread)], |only| [only; 2]);
        coroutines.into_iter().for_each(|coroutine| hooks::set_for_host(thread, coroutine, hook, when));
        true
    }

    fn display(&self, thread: &Thread, value: Value) -> Result<Value, Thrown> {
        semantics::to_display_string(thread, value).map(Value::str)
    }

    #[inline]
    fn call(&self, thread: &Thread, callee: Value, arguments: &[Value]) -> Result<Values, Thrown> {
        semantics::call_yieldable(thread, callee, arguments, Values::NONE)
    }

    fn protect(&self, thread: &Thread, may_yield: bool, body: &mut dyn FnMut() -> Result<Values, Thrown>) -> Ended {
        let (body, mut ended) = (|| if may_yield { body() } else { semantics::in_host(thread, body) }, None);
        let values = semantics::protect_for_host(thread, &mut ended, body);
        ended.unwrap_or(Ended::Returned(values))
    }

    fn call_protected(
        &self,
        thread: &Thread,
        may_yield: bool,
        callee: Value,
        arguments: &[Value],
        ended: &mut Option<Ended>,
    ) -> Values {
        match callee.as_function().filter(|_| may_yield) {
            Some(function) => semantics::protect_for_host(thread, ended, || thread.call(function, arguments)),
            None => self.protect(thread, may_yield, &mut || self.call(thread, callee, arguments)).split(ended),
        }
    }

    fn raise(&self, thread: &Thread, error: Value) -> Thrown {
        semantics::raise(thread, error)
    }

    fn raise_message(&self, thread: &Thread, message: &str) -> Thrown {
        let has_frame = inspect::levels(thread, None).next().is_some_and(|level| level.prototype().is_none());
        if has_frame { semantics::error(thread, message) } else { semantics::runtime_error(thread, message) }
    }

    fn bad_argument(&self, thread: &Thread, number: usize, problem: &str) -> Thrown {
        semantics::bad_argument(thread, number, problem)
    }

    fn adopt(&self, thread: &Thread, class: Gc<ForeignClass>) {
        let (metatable, (read, write)) = (Object::new(thread), thread.member_accessors());
        let define = |event: Event, value| metatable.define(thread, event.key(), value);
        define(Event::Index, Value::function(read));
        define(Event::NewIndex, Value::function(write));
        define(Event::Name, Value::str(class.name));
        define(Event::Metatable, Value::FALSE);
        for &(operator, function) in &class.operators {
            event_of(operator).into_iter().for_each(|event| define(event, Value::function(function)));
        }
        class.companion.set(Some(metatable));
        thread.wrote(class);
    }

    fn new_coroutine(&self, thread: &Thread, body: Gc<Closure>) -> Gc<Coroutine> {
        semantics::create_coroutine(thread, body, false)
    }

    fn yield_function(&self) -> Option<Gc<Closure>> {
        Some(self.yield_)
    }

    fn status(&self, thread: &Thread, coroutine: Gc<Coroutine>) -> CoroutineStatus {
        match state::status(thread, coroutine) {
            Status::Running => CoroutineStatus::Running,
            Status::Suspended => CoroutineStatus::Suspended,
            Status::Normal => CoroutineStatus::Waiting,
            Status::Dead => CoroutineStatus::Finished,
        }
    }

    fn running(&self, thread: &Thread) -> Option<Gc<Coroutine>> {
        Some(state::running(thread))
    }

    fn has_failed(&self, coroutine: Gc<Coroutine>) -> bool {
        coroutine.has_failed() || Context::of(coroutine).has_failed()
    }

    fn reset(&self, thread: &Thread, coroutine: Gc<Coroutine>, body: Option<Gc<Closure>>) -> Result<(), Thrown> {
        thread.with_frame(2, |frame| {
            frame.push(Value::host(coroutine));
            frame.push(body.map_or(Value::NIL, Value::function));
            if let Err(error) = semantics::close_coroutine(thread, coroutine) {
                semantics::check_catchable(thread)?;
                return Err(semantics::raise(thread, error));
            }
            body.into_iter().for_each(|body| semantics::restart_with(thread, coroutine, body));
            Ok(())
        })
    }

    fn resume(&self, thread: &Thread, coroutine: Gc<Coroutine>, arguments: Values) -> Ended {
        semantics::resume_for_host(thread, coroutine, arguments)
    }

    fn wait(&self, thread: &Thread) -> Result<(), Thrown> {
        semantics::wait_for_host(thread)
    }

    fn close(&self, thread: &Thread) {
        library::exit::close_state(thread);
        self.flush(thread);
    }
}

/// None for those that the runtime's accessors see to.
fn event_of(operator: Operator) -> Option<Event> {
    Some(match operator {
        Operator::Add => Event::Add,
        Operator::Sub => Event::Subtract,
        Operator::Mul => Event::Multiply,
        Operator::Div => Event::Divide,
        Operator::FloorDiv => Event::FloorDivide,
        Operator::Rem => Event::Modulo,
        Operator::Pow => Event::Power,
        Operator::Neg => Event::Negate,
        Operator::BitAnd => Event::BitAnd,
        Operator::BitOr => Event::BitOr,
        Operator::BitXor => Event::BitXor,
        Operator::BitNot => Event::BitNot,
        Operator::Shl => Event::ShiftLeft,
        Operator::Shr => Event::ShiftRight,
        Operator::Concat => Event::Concat,
        Operator::Len => Event::Length,
        Operator::Eq => Event::Equal,
        Operator::Lt => Event::Less,
        Operator::Le => Event::LessEqual,
        Operator::Call => Event::Call,
        Operator::Display => Event::ToString,
        Operator::Pairs => Event::Pairs,
        Operator::Close => Event::Close,
        _ => return None,
    })
}
