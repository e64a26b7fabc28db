//! Running Lox from a script or at a prompt.

use std::io::{self, BufWriter, IsTerminal};
use std::process::ExitCode;

use perigord::lox::{Error, Lox};
use perigord::runtime::options::Options;
use perigord::runtime::source::Source;
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use crate::report;

/// The statuses of `sysexits.h`, as in the book.
const STATIC_ERROR: u8 = 65;
const RUNTIME_ERROR: u8 = 70;

/// In the home directory.
const HISTORY_FILE: &str = ".perigord_lox_history";

fn start(options: Options) -> Lox {
    // Standard output is written a line at a time, which suits only a terminal.
    if io::stdout().is_terminal() {
        Lox::new(options, perigord::compiler(), io::stdout())
    } else {
        Lox::new(options, perigord::compiler(), BufWriter::new(io::stdout()))
    }
}

pub fn run_script(options: Options, source: &Source) -> ExitCode {
    let Err(error) = start(options).run(source) else { return ExitCode::SUCCESS };
    report(&error);
    ExitCode::from(if matches!(error, Error::Static(_)) { STATIC_ERROR } else { RUNTIME_ERROR })
}

pub fn run_repl(options: Options) -> Result<ExitCode, String> {
    let unreadable = |error| format!("cannot read standard input: {error}");
    let (mut lox, mut editor) = (start(options), DefaultEditor::new().map_err(unreadable)?);
    let is_terminal = io::stdin().is_terminal();
    // A history that cannot be read or saved is no reason to stop.
    let history = std::env::home_dir().filter(|_| is_terminal).map(|home| home.join(HISTORY_FILE));
    history.iter().for_each(|path| drop(editor.load_history(path)));

    // The lines so far of an entry that is not complete, and the error that they would be alone.
    let mut unfinished: Option<(String, Error)> = None;
    loop {
        let prompt = if unfinished.is_some() { ". " } else { "> " };
        let entry = match (editor.readline(if is_terminal { prompt } else { "" }), unfinished.take()) {
            (Ok(line), None) => line,
            (Ok(line), Some((start, _))) => format!("{start}\n{line}"),
            (Err(ReadlineError::Interrupted), _) => continue,
            (Err(ReadlineError::Eof), rest) => {
                rest.inspect(|(_, error)| report(error));
                return Ok(ExitCode::SUCCESS);
            }
            (Err(error), _) => return Err(unreadable(error)),
        };
        match lox.run_entry(&Source::new("stdin", entry.as_str())) {
            Err(error) if error.is_unfinished() => {
                unfinished = Some((entry, error));
                continue;
            }
            Err(error) => report(&error),
            Ok(()) => {}
        }
        let _ = editor.add_history_entry(entry);
        history.iter().for_each(|path| drop(editor.append_history(path)));
    }
}
