//! A whole command for a language: scripts and their arguments, a REPL, the limits, every option of the engine, and the
//! tools.
//!
//! ```no_run
//! use perigord::command::{Failure, Interpreter};
//! use perigord::runtime::{options::Options, source::Source};
//!
//! struct Parrot;
//!
//! impl Interpreter for Parrot {
//!     const NAME: &str = "parrot";
//!
//!     fn start(_options: Options) -> Self {
//!         Parrot
//!     }
//!
//!     fn run(&mut self, source: &Source) -> Result<(), Failure> {
//!         println!("{}", String::from_utf8_lossy(source.text()));
//!         Ok(())
//!     }
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     perigord::command::main::<Parrot>(std::env::args_os())
//! }
//! ```

mod adapter;
mod arguments;
mod bundled;
mod limits;
#[cfg(feature = "lox")]
mod lox;
mod manual;
mod prompt;
mod watchdog;
mod without_compiler;

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

#[doc(hidden)]
pub use bundled::bundled_main;
use perigord_runtime::host::Unloaded;
use perigord_runtime::options::{Options, StopWitness};
use perigord_runtime::source::{Source, SourceError, SourceFault};
use perigord_runtime::{Stop, signals};
use perigord_tools::Tools;

use self::arguments::{Request, Settings};

const USAGE_ERROR: u8 = 2;
/// The statuses of `sysexits.h`.
const STATIC_ERROR: u8 = 65;
const RUNTIME_ERROR: u8 = 70;
/// Under a smaller memory limit, what huge pages waste would be much of the process.
const LEAST_LIMIT_FOR_HUGE_PAGES: usize = 128 << 20;

/// A language, as its command sees it.
pub trait Interpreter: Sized {
    /// The name of the command.
    const NAME: &str;

    /// Makes an engine with these options, which hold the limits, the grants and the tools too. The tools finish when the
    /// engine is dropped.
    fn start(options: Options) -> Self;

    /// Takes the arguments that follow the script on the command line, before the script runs. The error is a usage error, and
    /// by default any argument is one.
    fn set_arguments(&mut self, arguments: &[OsString]) -> Result<(), String> {
        match arguments.first() {
            Some(first) => {
                Err(format!("unexpected '{}'; a script in this language takes no arguments", first.display()))
            }
            None => Ok(()),
        }
    }

    /// Runs a script.
    fn run(&mut self, source: &Source) -> Result<(), Failure>;

    /// Runs what was typed at the prompt.
    fn run_entry(&mut self, source: &Source) -> Result<(), Failure> {
        self.run(source)
    }
}

/// Why a source did not run to its end, with the message for its user.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Failure {
    /// It was refused before it ran. The status is 65.
    Static(String),
    /// The same, but more text could cure it, so the REPL reads another line.
    Unfinished(String),
    /// It failed while running. The status is 70.
    Runtime(String),
    /// It reached a limit. The status is 1. The command sees that for itself, so a language may report a limit as it does any
    /// other error.
    Stopped(String),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Failure::Static(message)
        | Failure::Unfinished(message)
        | Failure::Runtime(message)
        | Failure::Stopped(message)) = self;
        f.write_str(message)
    }
}

impl std::error::Error for Failure {}

impl From<Unloaded> for Failure {
    fn from(Unloaded { message, is_unfinished, .. }: Unloaded) -> Failure {
        if is_unfinished { Failure::Unfinished(message) } else { Failure::Static(message) }
    }
}

/// Acts as the language's command. The first argument is the program's name, and a usage error has the status 2.
///
/// The process is taken to be the command's own: a script that outlasts `--time-limit` in a system call ends it.
pub fn main<I: Interpreter>(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> ExitCode {
    as_command(I::NAME, || {
        let usage = format!("{} [OPTIONS] [FILE [ARGS]...]", I::NAME);
        let grammar = arguments::grammar(I::NAME).override_usage(usage).args(limits::arguments());
        match arguments::parse(grammar, arguments.into_iter().skip(1).map(Into::into).collect())? {
            Request::Show(text) => show(&text),
            Request::Run(mut settings, operands, matches) => {
                limits::apply(&matches, &mut settings.options, false);
                adapter::or_directly(&matches, *settings, operands, |it, operands| run::<I>(I::NAME, it, &operands))
            }
        }
    })
}

/// The error of `body` is a usage error, in one line.
fn as_command(name: &str, body: impl FnOnce() -> Result<ExitCode, String>) -> ExitCode {
    // Rust ignores SIGPIPE. A command should die of it, so that `perigord a.lox | head` ends quietly, unless its
    // parent chose otherwise.
    signals::restore_sigpipe();
    body().unwrap_or_else(|message| {
        complain(&format_args!("{name}: {message}"));
        ExitCode::from(USAGE_ERROR)
    })
}

fn show(text: &str) -> Result<ExitCode, String> {
    io::stdout().write_all(text.as_bytes()).map_err(|error| format!("cannot write the output: {error}"))?;
    Ok(ExitCode::SUCCESS)
}

/// The operands are a script and its arguments. With none there is a prompt, at which each entry has the limits.
fn run<I: Interpreter>(name: &'static str, settings: Settings, operands: &[OsString]) -> Result<ExitCode, String> {
    let witness = StopWitness::default();
    let start = |mut options: Options| {
        options.stop_witness = Some(witness.clone());
        I::start(options)
    };
    let judge = |result| match (result, witness.take()) {
        (Ok(()) | Err(Failure::Runtime(_)), Some(limit)) => Err(Failure::Stopped(format!("{name}: {limit}"))),
        (result, _) => result,
    };
    let Some((script, arguments)) = operands.split_first() else {
        return prompt::run(start(prepare(settings, None)?), judge);
    };
    watchdog::start(name, &settings)?;
    let source = match read_script(script, &settings.options) {
        Ok(source) => source,
        Err(error) => return refuse_script(name, &error),
    };
    let mut interpreter = start(prepare(settings, Some(&source))?);
    interpreter.set_arguments(arguments)?;
    let Err(failure) = judge(interpreter.run(&source)) else { return Ok(ExitCode::SUCCESS) };
    complain(&failure);
    Ok(ExitCode::from(match failure {
        Failure::Static(_) | Failure::Unfinished(_) => STATIC_ERROR,
        Failure::Runtime(_) => RUNTIME_ERROR,
        Failure::Stopped(_) => limits::STOPPED,
    }))
}

fn read_script(path: &OsStr, options: &Options) -> Result<Source, SourceError> {
    let limit = options.limits.memory.unwrap_or(usize::MAX);
    if path == "-" { Source::from_reader_within("stdin", io::stdin(), limit) } else { Source::read_within(path, limit) }
}

/// A script that is larger than the memory limit has reached that limit. Any other fault is a usage error.
fn refuse_script(name: &str, error: &SourceError) -> Result<ExitCode, String> {
    if !matches!(error.cause, SourceFault::TooLarge) {
        return Err(error.to_string());
    }
    complain(&format_args!("{name}: {}: {}", error.name, Stop::MemoryLimit));
    Ok(ExitCode::from(limits::STOPPED))
}

/// Sets up what the options need outside the engine. A path that cannot be written is refused before a long run.
fn prepare(Settings { mut options, mut tools }: Settings, script: Option<&Source>) -> Result<Options, String> {
    if !perigord_runtime::has_room_for_engine() {
        return Err("not enough memory to start".into());
    }
    if options.limits.memory.is_none_or(|limit| limit >= LEAST_LIMIT_FOR_HUGE_PAGES) {
        perigord_runtime::dedicate_process();
    }
    let refuse = |path: &Path, error| format!("cannot write '{}': {error}", path.display());
    if let Some(path) = &options.engine.statistics_file {
        File::create(path).map_err(|error| refuse(path, error))?;
    }
    if let Some(path) = &options.compiler.dump_directory {
        std::fs::create_dir_all(path).map_err(|error| refuse(path, error))?;
    }
    if let Some(script) = script {
        refuse_to_overwrite(&tools, script)?;
        tools.script = tools.report.is_some().then(|| script.clone());
    }
    tools.attach(&mut options)?;
    show_traces(&options);
    Ok(options)
}

/// The engine traces only what an option asks for. A host that has a subscriber already keeps it.
pub(crate) fn show_traces(options: &Options) {
    if *options != Options::default() {
        let _ = tracing_subscriber::fmt().with_writer(io::stderr).without_time().with_level(false).try_init();
    }
}

fn refuse_to_overwrite(tools: &Tools, script: &Source) -> Result<(), String> {
    let is_script = |path: &Path| {
        path.canonicalize().is_ok_and(|it| Path::new(script.name()).canonicalize().is_ok_and(|script| it == script))
    };
    match tools.report.iter().chain(&tools.speedscope).chain(&tools.coverage).find(|path| is_script(path)) {
        Some(path) => Err(format!("'{}' is the script; name another file to write", path.display())),
        None => Ok(()),
    }
}

/// Writes a line to standard error. If that fails, there is nowhere to say so.
fn complain(message: &dyn fmt::Display) {
    let _ = writeln!(io::stderr().lock(), "{message}");
}
