//! A REPL for any language, with line editing and a history.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use perigord_runtime::source::Source;
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use super::{Failure, Interpreter, complain};

type Outcome = Result<(), Failure>;

/// `judge` has the last word on how each entry ended.
pub fn run<I: Interpreter>(mut interpreter: I, judge: impl Fn(Outcome) -> Outcome) -> Result<ExitCode, String> {
    let unreadable = |error| format!("cannot read standard input: {error}");
    let mut editor = DefaultEditor::new().map_err(unreadable)?;
    let is_terminal = io::stdin().is_terminal();
    // A history that cannot be read or saved is no reason to stop.
    let history = std::env::home_dir().filter(|_| is_terminal).map(|home| home.join(format!(".{}_history", I::NAME)));
    history.iter().for_each(|path| drop(editor.load_history(path)));

    // The lines so far of an entry that is not complete, and the error that they would be alone.
    let mut unfinished: Option<(String, Failure)> = None;
    loop {
        let prompt = if unfinished.is_some() { ". " } else { "> " };
        let entry = match (editor.readline(if is_terminal { prompt } else { "" }), unfinished.take()) {
            (Ok(line), None) => line,
            (Ok(line), Some((start, _))) => format!("{start}\n{line}"),
            (Err(ReadlineError::Interrupted), _) => continue,
            (Err(ReadlineError::Eof), rest) => {
                rest.inspect(|(_, error)| complain(error));
                return Ok(ExitCode::SUCCESS);
            }
            (Err(error), _) => return Err(unreadable(error)),
        };
        match judge(interpreter.run_entry(&Source::new("stdin", entry.as_str()))) {
            Err(error @ Failure::Unfinished(_)) => {
                unfinished = Some((entry, error));
                continue;
            }
            Err(error) => complain(&error),
            Ok(()) => {}
        }
        let _ = editor.add_history_entry(entry);
        history.iter().for_each(|path| drop(editor.append_history(path)));
    }
}
