//! The interactive loop: reads until a statement is complete, and prints the values of an expression.

use std::io::IsTerminal;

use perigord_runtime::{MAX_STRING_LENGTH, Value, Values};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use super::{Session, Stop, complain};
use crate::library::loading::Loaded;
use crate::semantics;
use crate::state::library::State;

/// How a syntax error ends when more text could mend it.
const UNFINISHED: &[u8] = b"<eof>";

enum Line {
    Text(Vec<u8>),
    /// Ctrl-C at the prompt drops what was typed.
    Cancelled,
    End,
}

struct Repl<'a> {
    session: &'a Session<'a>,
    /// Only a terminal gets editing and history.
    editor: Option<DefaultEditor>,
}

pub fn run(session: &Session) -> Result<(), Stop> {
    let editor = std::io::stdin().is_terminal().then(DefaultEditor::new).and_then(Result::ok);
    let mut repl = Repl { session, editor };
    while let Some(loaded) = repl.read_chunk()? {
        match repl.evaluate(loaded) {
            Err(Stop::Error(message)) => complain(message),
            other => other?,
        }
    }
    session.show(&[b"\n"]);
    Ok(())
}

impl Repl<'_> {
    fn evaluate(&self, loaded: Loaded) -> Result<(), Stop> {
        let (session, thread) = (self.session, self.session.thread);
        let results = session.call(Value::function(loaded.map_err(Stop::Error)?), Values::NONE)?;
        if results.is_empty() {
            return Ok(());
        }
        let printed = thread.with_frame(1, |held| {
            held.push(results.to_slot());
            session.protected(Value::NIL, || semantics::call_with(thread, session.global("print")?, &[], results))
        });
        printed.map(drop).map_err(|stop| match stop {
            Stop::Error(message) => Stop::Error([b"error calling 'print' (", &message[..], b")"].concat()),
            exit => exit,
        })
    }

    /// None at the end of the input.
    fn read_chunk(&mut self) -> Result<Option<Loaded>, Stop> {
        let load = |text: &[u8]| self.session.load(text, "=stdin");
        'afresh: loop {
            let mut typed = match self.read_line("_PROMPT", "> ")? {
                // A leading `=` is how Lua 5.2 asked for an expression.
                Line::Text(line) => {
                    line.strip_prefix(b"=").map_or_else(|| line.clone(), |rest| [b"return ", rest].concat())
                }
                Line::Cancelled => continue,
                Line::End => return Ok(None),
            };
            let mut loaded = load(&[b"return ", &typed[..], b";"].concat()).or_else(|_| load(&typed));
            while loaded.as_ref().is_err_and(|message| message.ends_with(UNFINISHED)) {
                match self.read_line("_PROMPT2", ">> ")? {
                    Line::Text(line) => typed.extend([b"\n", &line[..]].concat()),
                    Line::Cancelled => continue 'afresh,
                    Line::End => break,
                }
                loaded = load(&typed);
            }
            if let Some(editor) = &mut self.editor {
                // The history is in memory, where adding cannot fail.
                let _ = editor.add_history_entry(String::from_utf8_lossy(&typed));
            }
            return Ok(Some(loaded));
        }
    }

    fn read_line(&mut self, prompt_variable: &str, default_prompt: &str) -> Result<Line, Stop> {
        let (session, thread) = (self.session, self.session.thread);
        let prompt = session.protected(Value::NIL, || match session.global(prompt_variable)? {
            custom if custom.is_nil() => Ok(default_prompt.to_owned()),
            custom => Ok(semantics::to_display_string(thread, custom)?.to_string()),
        })?;
        if let Some(editor) = &mut self.editor {
            session.show(&[]);
            return Ok(match editor.readline(&prompt) {
                Ok(line) => Line::Text(line.into_bytes()),
                Err(ReadlineError::Interrupted) => Line::Cancelled,
                Err(_) => Line::End,
            });
        }
        session.show(&[prompt.as_bytes()]);
        let mut line = Vec::new();
        if State::of(thread).files.stdin.borrow_mut().read_line(&mut line, MAX_STRING_LENGTH).is_err()
            || line.is_empty()
        {
            return Ok(Line::End);
        }
        line.pop_if(|last| *last == b'\n');
        // The echo makes a transcript of piped input, as PUC Lua with readline does.
        session.show(&[&line, b"\n"]);
        Ok(Line::Text(line))
    }
}
