//! The standalone interpreter: what `lua5.4` does with its words, its environment and its terminal.

pub mod luac;
mod repl;
mod words;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use perigord_runtime::options::{Grants, Options};
use perigord_runtime::tiers::CompilerFactory;
use perigord_runtime::{Engine, Frame, MAX_VALUES, Object, Thread, Thrown, Value, Values};
use words::{Action, Request};

use crate::event::Event;
use crate::library::loading::{Loaded, load_script};
use crate::library::{self, exit, package};
use crate::semantics::{self, string};
use crate::state::library::State;
use crate::state::{Linker, Lua, Type, builtin, lua};
use crate::system::stream::Stream;
use crate::{chunk, inspect};

const VERSION: &str =
    concat!("Lua 5.4 on Perigord ", env!("CARGO_PKG_VERSION"), "  Lua is a language by Lua.org, PUC-Rio");

/// What the command has besides Lua itself.
pub struct Equipment {
    pub compiler: Option<CompilerFactory>,
    /// Loads C modules, unless the options withhold anything from the script.
    pub linker: Option<Linker>,
    /// The installation whose modules are searched first.
    pub prefix: Option<PathBuf>,
}

/// Acts as `lua5.4` does when given these words, of which the first is the program's name.
///
/// The process is expected to end afterwards: the engine's memory is not freed, since that only takes time.
pub fn main(options: Options, equipment: Equipment, words: Vec<OsString>) -> ExitCode {
    let program = words.first().map(|name| name.to_string_lossy().into_owned()).unwrap_or_default();
    let linker = equipment.linker.filter(|_| options.grants == Grants::ALL);
    let mut engine = Engine::new(options, equipment.compiler, |thread| {
        let lua = Lua::new(thread);
        lua.extensions.linker.set(linker);
        equipment.prefix.map(|prefix| lua.library.prefix.set(prefix));
        lua
    });
    let status = engine.run(|thread| {
        let words: Vec<Value> = words.into_iter().map(|word| string(thread, word.into_encoded_bytes())).collect();
        let status = exit::run_to_end(thread, || {
            // As a built-in it is the last level of every traceback, where programs expect one.
            let succeeded = thread.call_with(builtin(thread, "main", run), &[], Values::from_slice(thread, &words))?;
            Ok(i32::from(!succeeded.first().is_truthy()))
        });
        let Some(stop) = thread.stop_reason() else { return status };
        let place = thread.take_stack_trace().first().map(|call| format!("{}:{}: ", call.source, call.line));
        complain(format!("{program}: {}{stop}", place.unwrap_or_default()));
        1
    });
    std::mem::forget(engine);
    ExitCode::from(status as u8)
}

fn run(frame: &Frame) -> Result<Values, Thrown> {
    let thread = frame.thread();
    let words: Vec<Vec<u8>> =
        Values::pop(frame, 1).iter().filter_map(Value::as_str).map(|word| word.bytes().into()).collect();
    let program =
        words.first().filter(|name| !name.is_empty()).map_or("lua".into(), |name| String::from_utf8_lossy(name));
    let request = match words::parse(&words) {
        Ok(request) => request,
        Err(problem) => {
            complain(format!("{program}: {problem}\nusage: {program} [options] [script [args]]\n{}", words::OPTIONS));
            return Ok(Values::one(Value::FALSE));
        }
    };
    let mut request = request;
    request.ignore_environment |= !thread.options().grants.contains(Grants::FILE_LOADING);
    library::open(thread, request.ignore_environment);
    let handler = Value::function(builtin(thread, "message handler", add_traceback));
    frame.push(handler);
    let session = Session { thread, handler };
    match session.serve(&words, &request) {
        Ok(()) => Ok(Values::one(Value::TRUE)),
        Err(Stop::Exit(thrown)) => Err(thrown),
        Err(Stop::Error(_)) if thread.is_stopping() => Err(thread.stopped()),
        Err(Stop::Error(message)) => {
            complain([program.as_bytes(), b": ", &message].concat());
            Ok(Values::one(Value::FALSE))
        }
    }
}

fn complain(message: impl AsRef<[u8]>) {
    // There is nowhere left to report that standard error is closed.
    let _ = Stream::stderr().write(&[message.as_ref(), b"\n"].concat());
}

fn add_traceback(frame: &Frame) -> Result<Values, Thrown> {
    let (thread, error) = (frame.thread(), frame.argument(1).unwrap_or_default());
    let message = match semantics::to_str(thread, error) {
        Some(message) => message.bytes().to_vec(),
        None => {
            let handler = semantics::metamethod(thread, error, Event::ToString);
            let shown = if handler.is_nil() { Value::NIL } else { semantics::call(thread, handler, &[error])?.first() };
            if shown.as_str().is_some() {
                return Ok(Values::one(shown));
            }
            format!("(error object is a {} value)", Type::of(error).name()).into_bytes()
        }
    };
    Ok(Values::one(string(thread, inspect::traceback(thread, None, Some(&message), 1))))
}

/// Why a session's work ended early.
enum Stop {
    Error(Vec<u8>),
    /// `os.exit`, or a limit, is unwinding the stack.
    Exit(Thrown),
}

struct Session<'a> {
    thread: &'a Thread,
    handler: Value,
}

impl Session<'_> {
    fn serve(&self, words: &[Vec<u8>], request: &Request) -> Result<(), Stop> {
        let thread = self.thread;
        if request.version {
            self.show(&[VERSION.as_bytes(), b"\n"]);
        }
        let arg = Object::new(thread);
        for (index, word) in (-(request.script.unwrap_or(0) as i64)..).zip(words) {
            arg.set_int(thread, index, string(thread, word));
        }
        lua(thread).globals.define(thread, "arg", Value::object(arg));
        if !request.ignore_environment
            && let Some((name, text)) = package::versioned_variable("LUA_INIT")
        {
            self.run(match text.strip_prefix(b"@") {
                Some(path) => load_script(thread, Some(path)),
                None => self.load(&text, &format!("={name}")),
            })?;
        }
        request.actions.iter().try_for_each(|action| self.perform(action))?;
        if let Some(index) = request.script {
            self.run_script(Some(&words[index][..]).filter(|path| *path != b"-" || words[index - 1] == b"--"))?;
        }
        let has_work =
            request.script.is_some() || request.actions.iter().any(|action| matches!(action, Action::Execute(_)));
        if request.interactive {
            repl::run(self)
        } else if has_work || request.version {
            Ok(())
        } else if std::io::stdin().is_terminal() {
            self.show(&[VERSION.as_bytes(), b"\n"]);
            repl::run(self)
        } else {
            self.run(load_script(thread, None))
        }
    }

    fn perform(&self, action: &Action) -> Result<(), Stop> {
        let thread = self.thread;
        match action {
            Action::Execute(text) => self.run(self.load(text, "=(command line)")),
            Action::Require { global, module } => self.protected(self.handler, || {
                let module = semantics::call(thread, self.global("require")?, &[string(thread, module)])?.first();
                semantics::set_index(thread, Value::object(lua(thread).globals), string(thread, global), module)
            }),
            Action::EnableWarnings => {
                semantics::set_warnings(thread, true);
                Ok(())
            }
        }
    }

    /// Its arguments come from `arg`, which earlier options may have changed.
    fn run_script(&self, path: Option<&[u8]>) -> Result<(), Stop> {
        let script = Value::function(load_script(self.thread, path).map_err(Stop::Error)?);
        let arg = lua(self.thread).globals.get(string(self.thread, "arg")).as_object();
        let arg = arg.ok_or_else(|| Stop::Error(b"'arg' is not a table".into()))?;
        if arg.length() >= MAX_VALUES {
            return Err(Stop::Error(b"stack overflow (too many arguments to script)".into()));
        }
        self.call(script, Values::from_fn(self.thread, arg.length(), |index| arg.get_int(index as i64 + 1))).map(drop)
    }

    fn load(&self, text: &[u8], name: &str) -> Loaded {
        chunk::load(self.thread, text, name.as_bytes(), b"bt", Value::object(lua(self.thread).globals))
    }

    fn run(&self, loaded: Loaded) -> Result<(), Stop> {
        self.call(Value::function(loaded.map_err(Stop::Error)?), Values::NONE).map(drop)
    }

    fn call(&self, function: Value, arguments: Values) -> Result<Values, Stop> {
        self.protected(self.handler, || semantics::call_with(self.thread, function, &[], arguments))
    }

    fn protected<T>(&self, handler: Value, body: impl FnOnce() -> Result<T, Thrown>) -> Result<T, Stop> {
        // No safepoint need follow the last thing that the code did.
        let whole = || body().and_then(|result| self.thread.answer_signals().map(|()| result));
        let outcome = self.thread.hearing_ctrl_c(|| semantics::protect(self.thread, handler, whole));
        outcome.map_err(Stop::Exit)?.map_err(|error| {
            let message = semantics::to_str(self.thread, error);
            Stop::Error(message.map_or_else(|| b"(error message not a string)".into(), |text| text.bytes().into()))
        })
    }

    fn global(&self, name: &str) -> Result<Value, Thrown> {
        semantics::index(self.thread, Value::object(lua(self.thread).globals), string(self.thread, name))
    }

    /// Writes to standard output at once. As with `print`, a failure goes unreported.
    fn show(&self, parts: &[&[u8]]) {
        let mut stdout = State::of(self.thread).files.stdout.borrow_mut();
        let _ = stdout.write(&parts.concat()).and_then(|()| stdout.flush());
    }
}
