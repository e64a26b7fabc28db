//! Source text on its way to becoming a function.

use std::sync::Arc;

use perigord_runtime::host::{self, Parsed};
use perigord_runtime::source::Source;
use perigord_runtime::{Value as Raw, Values};

use super::handle::Handle;
use super::{AsyncCall, Engine, Error, FromValues, Function, IntoValues, MaybeSend, Position, Result, Table};

/// A source with its name and its globals, from [`Engine::load`].
#[must_use = "a chunk does nothing until it is run"]
pub struct Chunk {
    engine: Engine,
    text: Result<Script, Vec<u8>>,
    name: String,
    globals: Option<Table>,
}

/// A source that any number of engines can run, on any thread. The first to load it parses it for all of them.
///
/// ```
/// let script = perigord::Script::new("double.lua", "return 2 * ...")?;
/// for n in 0..3 {
///     assert_eq!(perigord::Engine::sandboxed().load_script(&script).call::<i64>(n)?, 2 * n);
/// }
/// # Ok::<(), perigord::Error>(())
/// ```
#[derive(Clone)]
pub struct Script(Arc<Shared>);

struct Shared {
    name: String,
    source: Source,
    /// As it is run, and as it is evaluated.
    parsed: [Parsed; 2],
}

impl Script {
    /// Takes a source as [`Engine::load`] does, with its name. A syntax error shows when it is loaded.
    pub fn new(name: impl Into<String>, source: impl AsRef<[u8]>) -> Result<Script> {
        let name = name.into();
        let source = decode(&name, source.as_ref().to_vec())?;
        Ok(Script(Arc::new(Shared { name, source, parsed: Default::default() })))
    }
}

fn shown(name: &str) -> &str {
    name.trim_start_matches(['@', '='])
}

fn decode(name: &str, text: Vec<u8>) -> Result<Source> {
    Source::decode(shown(name), text).map_err(|error| Error::syntax(error.to_string(), None, false))
}

impl Engine {
    /// [`Engine::load`] for a source that may have been parsed already.
    pub fn load_script(&self, script: &Script) -> Chunk {
        Chunk { engine: self.view(), text: Ok(script.clone()), name: script.0.name.clone(), globals: None }
    }

    /// Takes a source in the engine's language. As in a file, a byte-order mark is followed and a `#!` line is skipped.
    pub fn load(&self, source: impl AsRef<[u8]>) -> Chunk {
        Chunk { engine: self.view(), text: Err(source.as_ref().to_vec()), name: "script".to_owned(), globals: None }
    }
}

impl Chunk {
    /// The name that messages and stack traces give it. The default is `script`.
    pub fn set_name(self, name: impl Into<String>) -> Self {
        Chunk { name: name.into(), ..self }
    }

    /// Gives it other globals than the engine's: those of [`Engine::create_globals`], or in Lua any table.
    pub fn set_environment(self, globals: Table) -> Self {
        Chunk { globals: Some(globals), ..self }
    }

    /// Runs it.
    pub fn exec(self) -> Result<()> {
        self.call(())
    }

    /// Runs it for its value: that of an expression, or what Lua statements return, or that of the last expression of a
    /// Lox program if it has no semicolon.
    pub fn eval<R: FromValues>(self) -> Result<R> {
        self.compile(true)?.call(())
    }

    /// Runs it with arguments, which Lua reads as `...`.
    pub fn call<R: FromValues>(self, arguments: impl IntoValues) -> Result<R> {
        self.compile(false)?.call(arguments)
    }

    /// [`Chunk::exec`], as a future.
    pub fn exec_async(self) -> impl Future<Output = Result<()>> + MaybeSend {
        self.run_async(false)
    }

    /// [`Chunk::eval`], as a future.
    pub fn eval_async<R: FromValues>(self) -> impl Future<Output = Result<R>> + MaybeSend {
        self.run_async(true)
    }

    /// [`Chunk::call`], as a future.
    pub fn call_async<R: FromValues>(self, arguments: impl IntoValues) -> AsyncCall<R> {
        AsyncCall::or_error(self.compile(false).map(|function| function.call_async(arguments)))
    }

    async fn run_async<R: FromValues>(self, is_evaluated: bool) -> Result<R> {
        self.compile(is_evaluated)?.call_async(()).await
    }

    /// Parses it, and gives the function that runs it. That is how a script that runs often stays compiled.
    pub fn into_function(self) -> Result<Function> {
        self.compile(false)
    }

    fn compile(self, is_evaluated: bool) -> Result<Function> {
        let Chunk { engine, text, name, globals } = self;
        let (own, shared);
        let (source, parsed) = match text {
            Ok(script) => {
                shared = script.0;
                (&shared.source, Some(&shared.parsed[usize::from(is_evaluated)]).filter(|_| name == shared.name))
            }
            Err(text) => {
                own = decode(&name, text)?;
                (&own, None)
            }
        };
        let thread = engine.state().open_to_allocate()?;
        let language = thread.embedded();
        let globals = globals.as_ref().map_or(Ok(language.globals()), |globals| globals.0.raw_in(&engine, &thread))?;
        let (script, mut refusal) =
            (host::Script { text: source.text(), name: &name, globals, is_evaluated, parsed }, None);
        let function = engine.run(&thread, || {
            let loaded = language.load(&thread, script).map_err(|unloaded| refusal = Some(unloaded));
            Ok(Values::one(loaded.map_or(Raw::NIL, Raw::function)))
        })?;
        match refusal {
            None => Ok(Function(Handle::new(&engine, &thread, function.first()))),
            Some(refusal) => {
                let position = refusal.line.map(|line| Position { source: shown(&name).to_owned(), line });
                Err(Error::syntax(refusal.message, position, refusal.is_unfinished))
            }
        }
    }
}
