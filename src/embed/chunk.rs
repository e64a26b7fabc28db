//! Source text on its way to becoming a function.

use perigord_runtime::host::Script;
use perigord_runtime::source::Source;
use perigord_runtime::{Value as Raw, Values};

use super::handle::Handle;
use super::{Engine, Error, FromValues, Function, IntoValues, MaybeSend, Position, Result, Table};

/// A source with its name and its globals, from [`Engine::load`].
#[must_use = "a chunk does nothing until it is run"]
pub struct Chunk {
    engine: Engine,
    text: Vec<u8>,
    name: String,
    globals: Option<Table>,
}

impl Engine {
    /// Takes a source in the engine's language. As in a file, a byte-order mark is followed and a `#!` line is skipped.
    pub fn load(&self, source: impl AsRef<[u8]>) -> Chunk {
        Chunk { engine: self.view(), text: source.as_ref().to_vec(), name: "script".to_owned(), globals: None }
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

    async fn run_async<R: FromValues>(self, is_evaluated: bool) -> Result<R> {
        self.compile(is_evaluated)?.call_async(()).await
    }

    /// Parses it, and gives the function that runs it. That is how a script that runs often stays compiled.
    pub fn into_function(self) -> Result<Function> {
        self.compile(false)
    }

    fn compile(self, is_evaluated: bool) -> Result<Function> {
        let Chunk { engine, text, name, globals } = self;
        let shown = name.trim_start_matches(['@', '=']);
        let source = Source::decode(shown, text).map_err(|error| Error::syntax(error.to_string(), None, false))?;
        let thread = engine.state().open_to_allocate()?;
        let language = thread.embedded();
        let globals = globals.as_ref().map_or(Ok(language.globals()), |globals| globals.0.raw_in(&engine, &thread))?;
        let (script, mut refusal) = (Script { text: source.text(), name: &name, globals, is_evaluated }, None);
        let function = engine.run(&thread, || {
            let loaded = language.load(&thread, script).map_err(|unloaded| refusal = Some(unloaded));
            Ok(Values::one(loaded.map_or(Raw::NIL, Raw::function)))
        })?;
        match refusal {
            None => Ok(Function(Handle::new(&engine, &thread, function.first()))),
            Some(refusal) => {
                let position = refusal.line.map(|line| Position { source: shown.to_owned(), line });
                Err(Error::syntax(refusal.message, position, refusal.is_unfinished))
            }
        }
    }
}
