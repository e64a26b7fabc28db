//! The `perigord` command: it reads its words, then hands a script, or a terminal, to a language.

#![forbid(unsafe_code)]

mod arguments;
mod lox;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use perigord::runtime::options::Options;
use perigord::runtime::source::Source;

use crate::arguments::{Language, Request};

const USAGE_ERROR: u8 = 2;

fn main() -> ExitCode {
    // Rust ignores SIGPIPE. A command should die of it, so that `perigord a.lox | head` ends quietly.
    sigpipe::reset();
    let mut words = std::env::args_os();
    let program = words.next().unwrap_or_default();
    run(program, words.collect()).unwrap_or_else(|message| {
        report(&format_args!("perigord: {message}"));
        ExitCode::from(USAGE_ERROR)
    })
}

/// The error is a usage error, in one line.
fn run(program: OsString, words: Vec<OsString>) -> Result<ExitCode, String> {
    match arguments::parse(Path::new(&program), words)? {
        Request::Show(text) => match io::stdout().write_all(text.as_bytes()) {
            Ok(()) => Ok(ExitCode::SUCCESS),
            Err(error) => Err(format!("cannot write the output: {error}")),
        },
        Request::Run { options, language: Language::Lox, words } => match words.first() {
            Some(script) => {
                let source = read_script(script)?;
                Ok(lox::run_script(prepare(*options)?, &source))
            }
            None => lox::run_repl(prepare(*options)?),
        },
        Request::Run { options, language: Language::Lua, mut words } => {
            if let Some(script) = words.first().filter(|&script| script != "-") {
                // Lua reads the script itself. A pipe can be read only once, so that is left to it.
                if std::fs::metadata(script).map_or(true, |file| file.is_file() || file.is_dir()) {
                    read_script(script)?;
                }
                words.insert(0, "--".into());
            }
            run_lua(*options, program, words)
        }
        Request::Standalone { options, words } => run_lua(*options, program, words),
    }
}

#[cfg(feature = "lua")]
fn run_lua(options: Options, program: OsString, mut words: Vec<OsString>) -> Result<ExitCode, String> {
    words.insert(0, program);
    Ok(perigord::lua::standalone::main(prepare(options)?, perigord::compiler(), words))
}

#[cfg(not(feature = "lua"))]
fn run_lua(_: Options, _: OsString, _: Vec<OsString>) -> Result<ExitCode, String> {
    Err("this build has no Lua; add --language lox, or build with the feature 'lua'".to_owned())
}

fn read_script(path: impl AsRef<OsStr>) -> Result<Source, String> {
    let path = path.as_ref();
    if path == "-" { Source::from_reader("stdin", io::stdin()) } else { Source::read(path) }.map_err(|e| e.to_string())
}

/// Sets up what the options need outside the engine. A path that cannot be written is refused before a long run.
fn prepare(options: Options) -> Result<Options, String> {
    let refuse = |path: &Path, error| format!("cannot write '{}': {error}", path.display());
    if let Some(path) = &options.engine.statistics_file {
        File::create(path).map_err(|error| refuse(path, error))?;
    }
    if let Some(path) = &options.compiler.dump_directory {
        std::fs::create_dir_all(path).map_err(|error| refuse(path, error))?;
    }
    // The engine traces only what an option asks for.
    if options != Options::default() {
        tracing_subscriber::fmt().with_writer(io::stderr).without_time().with_level(false).init();
    }
    Ok(options)
}

/// Writes a line to standard error. If that fails, there is nowhere to say so.
fn report(message: &dyn std::fmt::Display) {
    let _ = writeln!(io::stderr().lock(), "{message}");
}
