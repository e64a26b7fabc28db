//! Choosing what an engine has before it starts.

use std::io::Write;
use std::time::Duration;

use perigord_runtime as runtime;
use perigord_runtime::Limits;
use perigord_runtime::host::{Kind, Streams};
use perigord_runtime::options::{OptionError, Options};

use super::stream::Guarded;
use super::{Engine, Error, ErrorKind, Language, Libraries, MaybeSend, Result, Value};

type Loader = Box<dyn Fn(&Engine, &str) -> Result<Value>>;

/// Makes an [`Engine`]. By default it runs Lua with every library and no limit, and writes to the process's streams.
///
/// ```
/// use std::time::Duration;
/// use perigord::{Engine, Libraries};
///
/// let engine = Engine::builder()
///     .libraries(Libraries::SANDBOX - Libraries::CLOCK)
///     .time_limit(Duration::from_millis(500))
///     .memory_limit(64 << 20)
///     .module_loader(|name| Ok((name == "greeting").then_some("return 'bonjour'")))
///     .build()?;
/// assert_eq!(engine.load("require 'greeting'").eval::<String>()?, "bonjour");
/// # Ok::<(), perigord::Error>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct Builder {
    language: Option<Language>,
    options: Options,
    /// Whether the host has asked for no limit, which a later [`Builder::sandboxed`] respects.
    lifts_time_limit: bool,
    lifts_memory_limit: bool,
    numbers_as_text: bool,
    refusal: Option<OptionError>,
    stdout: Option<Box<dyn Write>>,
    stderr: Option<Box<dyn Write>>,
    loader: Option<Loader>,
    #[cfg(c_api)]
    allows_c_modules: bool,
}

impl Builder {
    /// The language of the engine's scripts. A build with neither Lua nor Lox must choose one.
    pub fn language(self, language: Language) -> Self {
        Builder { language: Some(language), ..self }
    }

    /// Sets an option of the engine or its compiler by name, as in `.option("engine.Compilation", "false")`. An unknown
    /// name or a bad value is the error of [`Builder::build`].
    pub fn option(mut self, name: &str, value: &str) -> Self {
        self.refusal = self.refusal.or(self.options.set(name, value).err());
        self
    }

    /// Applies the options in the environment variable `PERIGORD_OPTIONS`, which is otherwise not read.
    pub fn options_from_environment(mut self) -> Self {
        self.refusal = self.refusal.or(self.options.set_from_environment().err());
        self
    }

    /// Changes the options as typed fields, or attaches tools to them.
    pub fn configure(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(&mut self.options);
        self
    }

    /// Lets an editor debug the engine's scripts. It can stop in those that were loaded from a file, or are named for one.
    ///
    /// ```
    /// use perigord::{Engine, tools::Debugger};
    ///
    /// let engine = Engine::builder().debugger(Debugger::on_loopback(0)?).build()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[cfg(feature = "tools")]
    pub fn debugger(self, debugger: perigord_tools::Debugger) -> Self {
        self.configure(|options| debugger.attach(options))
    }

    /// Lets a number convert to a `String` or a `Str`, as the language prints it. By default that is an error.
    pub fn numbers_as_text(self) -> Self {
        Builder { numbers_as_text: true, ..self }
    }

    /// The libraries that scripts get. It changes no limit.
    pub fn libraries(self, libraries: Libraries) -> Self {
        self.configure(|options| options.grants = libraries.into())
    }

    /// Gives scripts [`Libraries::SANDBOX`], 10 s for each call from the host, and 512 MiB. A limit that is set or lifted,
    /// before or after this, wins.
    pub fn sandboxed(mut self) -> Self {
        let limits = &mut self.options.limits;
        limits.time = limits.time.or(Limits::SANDBOX.time.filter(|_| !self.lifts_time_limit));
        limits.memory = limits.memory.or(Limits::SANDBOX.memory.filter(|_| !self.lifts_memory_limit));
        self.libraries(Libraries::SANDBOX)
    }

    /// Lifts the limit on time, even in a sandbox.
    pub fn no_time_limit(self) -> Self {
        Builder { lifts_time_limit: true, ..self }.configure(|options| options.limits.time = None)
    }

    /// Lifts the limit on memory, even in a sandbox.
    pub fn no_memory_limit(self) -> Self {
        Builder { lifts_memory_limit: true, ..self }.configure(|options| options.limits.memory = None)
    }

    /// The most time on the clock for each call from the host. An awaited call does not spend it while it waits.
    pub fn time_limit(self, time: Duration) -> Self {
        self.configure(|options| options.limits.time = Some(time))
    }

    /// The most bytes that the engine's live objects, stacks, syntax trees and compiled code may take.
    pub fn memory_limit(self, bytes: usize) -> Self {
        self.configure(|options| options.limits.memory = Some(bytes))
    }

    /// The most calls of guest functions and passes of loops for each call from the host. A script is stopped at the same
    /// point in every run, compiled or not.
    pub fn step_limit(self, steps: u64) -> Self {
        self.configure(|options| options.limits.steps = Some(steps))
    }

    /// Where `print` and `io.write` go. It is flushed when a call returns, and cannot use the engine.
    pub fn stdout(self, writer: impl Write + MaybeSend + 'static) -> Self {
        Builder { stdout: Some(Box::new(writer)), ..self }
    }

    /// The same for `warn` and `io.stderr`.
    pub fn stderr(self, writer: impl Write + MaybeSend + 'static) -> Self {
        Builder { stderr: Some(Box::new(writer)), ..self }
    }

    /// Gives `require` the source of a module by its name, or none if the host has no such module. It is asked before any
    /// file is. Lox has no modules, and refuses a loader.
    pub fn module_loader<S: AsRef<[u8]>>(self, find: impl Fn(&str) -> Result<Option<S>> + MaybeSend + 'static) -> Self {
        let loader: Loader = Box::new(move |engine, name| match find(name)? {
            Some(source) => engine.create_string(source).map(Value::String),
            None => Ok(Value::Nil),
        });
        Builder { loader: Some(loader), ..self }
    }

    /// Lets `require` and `package.loadlib` load C modules. [`Builder::build`] then fails unless the engine runs Lua with every
    /// library, and the program exports the C API. For that it needs [`export_c_api!`](crate::export_c_api), and on Linux this line in
    /// its `build.rs`, whose last part is `-export_dynamic` on macOS:
    ///
    /// ```
    /// println!("cargo::rustc-link-arg=-Wl,--export-dynamic-symbol=lua*");
    /// ```
    ///
    /// # Safety
    /// A script can then run any native code that it can name. Each library that it loads must be sound, and must bear being
    /// called on every thread that uses the engine. No limit holds while C code runs.
    #[cfg(c_api)]
    #[expect(unsafe_code)]
    pub unsafe fn allow_c_modules(self) -> Self {
        Builder { allows_c_modules: true, ..self }
    }

    /// Starts the engine. It fails for an option, a language or a loader that it cannot use, and if the system refuses memory.
    pub fn build(self) -> Result<Engine> {
        let setup = |reason: &dyn std::fmt::Display| Error::new(ErrorKind::Setup, reason.to_string());
        self.refusal.map_or(Ok(()), |refusal| Err(setup(&refusal)))?;
        let Some(language) = self.language.or(Language::BUNDLED) else {
            return Err(setup(
                &"this build has neither Lua nor Lox; choose a language with `.language(Language::of::<L>())`",
            ));
        };
        if !runtime::has_room_for_engine() {
            return Err(Error::stopped(runtime::Stop::OutOfMemory));
        }
        let engine = Engine::unstarted();
        let guarded = |writer| Box::new(Guarded { engine: engine.view(), writer, needs_flush: false });
        let output = guarded(self.stdout.unwrap_or_else(|| Box::new(std::io::stdout())));
        let errors = guarded(self.stderr.unwrap_or_else(|| Box::new(std::io::stderr())));
        engine.state().start(language.starter()(self.options, crate::compiler(), Streams { output, errors }));

        let loader = self.loader.map(|loader| {
            engine.create_callback(move |call| call.forward(|engine, name: String| loader(engine, &name)))
        });
        let (loader, thread) = (loader.transpose()?, engine.state().open()?);
        engine.state().takes_numbers_as_text.set(self.numbers_as_text);
        #[cfg(c_api)]
        if self.allows_c_modules {
            perigord_capi::allow_modules(&thread).map_err(|reason| setup(&reason))?;
        }
        let raw = loader.as_ref().map_or(Ok(runtime::Value::NIL), |loader| loader.0.raw(&thread))?;
        thread.embedded().open(&thread, raw).map_err(|reason| setup(&reason))?;
        if thread.embedded().kind(&thread, thread.embedded().globals()) != Kind::Table {
            return Err(setup(
                &"the language's globals are no table; keep them in a `Globals`, or write `Embedded::kind`",
            ));
        }
        drop(thread);
        Ok(engine)
    }
}
