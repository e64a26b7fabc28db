//! `load`, `loadfile` and `dofile`: getting a chunk's bytes from a string, a function, or a file as people save them.

use std::borrow::Cow;

use perigord_runtime::source::{Source, SourceFault};
use perigord_runtime::{Closure, Gc, MAX_STRING_LENGTH, Meter, Str, Thread, Value, Values};

use super::buffer::Buffer;
use super::call::{Call, Outcome, ensure_allowed, one};
use crate::semantics::work::count_work;
use crate::state::globals;
use crate::state::library::State;
use crate::system::descriptors::HAS_TEXT_MODE;
use crate::system::errors::describe;
use crate::system::stream::{Mode, Reader, Stream};
use crate::{chunk, semantics};

/// The first byte of a binary chunk.
const ESCAPE: u8 = 0x1b;

/// What one call of a reader function counts for, which may be a built-in that takes no step.
const PIECE_WORK: usize = 64;

pub type Loaded = Result<Gc<Closure>, Vec<u8>>;

/// Loads a file, or standard input, as text or binary, with the globals as its environment.
pub fn load_script(thread: &Thread, path: Option<&[u8]>) -> Loaded {
    load_file(thread, path, b"bt", globals(thread))
}

fn load_file(thread: &Thread, path: Option<&[u8]>, mode: &[u8], environment: Value) -> Loaded {
    load_source(thread, &read_file(thread, path)?, path, mode, environment)
}

/// The error is a message.
pub fn read_file(thread: &Thread, path: Option<&[u8]>) -> Result<Source, Vec<u8>> {
    let cannot = |verb: &str, reason: String| {
        [b"cannot ", verb.as_bytes(), b" ", path.unwrap_or(b"stdin"), b": ", reason.as_bytes()].concat()
    };
    let memory_limit = thread.limits().memory.filter(|&limit| limit < MAX_STRING_LENGTH);
    let read =
        |stream: &mut Stream| Source::from_reader_within("", Reader(stream), memory_limit.unwrap_or(MAX_STRING_LENGTH));
    let source = match path {
        Some(path) => read(&mut Stream::open(path, Mode::READ).map_err(|error| cannot("open", describe(&error)))?),
        None => read(&mut State::of(thread).files.stdin.borrow_mut()),
    };
    let source = source.map_err(|error| match error.cause {
        SourceFault::Io(error) => cannot("read", describe(&error)),
        SourceFault::TooLarge => {
            if memory_limit.is_some() {
                thread.catch(thread.exceed_memory_limit());
            }
            cannot("read", "it is too large".to_owned())
        }
    })?;
    if let Err(thrown) = count_work(thread, source.text().len()) {
        thread.catch(thrown);
        return Err(cannot("read", "it is too large".to_owned()));
    }
    Ok(source)
}

/// Loads what [`read_file`] gave for this path.
pub fn load_source(thread: &Thread, source: &Source, path: Option<&[u8]>, mode: &[u8], environment: Value) -> Loaded {
    let name = path.map_or_else(|| b"=stdin".to_vec(), |path| [b"@", path].concat());
    chunk::load(thread, &in_text_mode(without_first_comment(source.text())), &name, mode, environment)
}

/// C's text mode drops the CR of each CR LF. The lexer sees a difference only where another CR comes first.
fn in_text_mode(chunk: &[u8]) -> Cow<'_, [u8]> {
    if !HAS_TEXT_MODE || chunk.starts_with(&[ESCAPE]) || memchr::memmem::find(chunk, b"\r\r\n").is_none() {
        return chunk.into();
    }
    (0..chunk.len()).filter(|&index| !chunk[index..].starts_with(b"\r\n")).map(|index| chunk[index]).collect()
}

/// Lua skips any first line that starts with `#`. Its line break stays, unless a binary chunk follows.
pub fn without_first_comment(text: &[u8]) -> &[u8] {
    let comment = if text.starts_with(b"#") { memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len()) } else { 0 };
    match &text[comment..] {
        [b'\n' | b'\r', ESCAPE, ..] => &text[comment + 1..],
        [b'\r', b'\n', ESCAPE, ..] => &text[comment + 2..],
        rest => rest,
    }
}

/// The argument even if it is nil, or the globals if there is none.
fn environment(call: &Call, number: usize) -> Value {
    call.from(number).first().copied().unwrap_or_else(|| super::environment::of(call))
}

fn report(call: &Call, loaded: Loaded) -> Outcome {
    match loaded {
        Ok(function) => one(Value::function(function)),
        Err(message) => call.results(&[Value::NIL, call.text(message)]),
    }
}

pub fn load(call: &Call) -> Outcome {
    let (thread, mode, environment) = (call.thread, call.string_or(3, "bt")?, environment(call, 4));
    if let Some(text) = semantics::to_str(thread, call.get(1)) {
        ensure_allowed(thread, text.len())?;
        let name = call.optional(2, Call::string)?.unwrap_or(text);
        return report(call, chunk::load(thread, text.bytes(), name.bytes(), mode.bytes(), environment));
    }
    let (name, reader) = (call.string_or(2, "=(load)")?, Value::function(call.function(1)?));
    let (mut text, mut meter) = (Buffer::new(thread), Meter::new(thread));
    let read_all = || loop {
        if !meter.allows(PIECE_WORK) {
            return Err(thread.stopped());
        }
        let piece = semantics::call(thread, reader, &[])?.first();
        match semantics::to_str(thread, piece) {
            Some(piece) if piece.is_empty() => return Ok(()),
            Some(piece) if text.len() + piece.len() <= MAX_STRING_LENGTH => {
                text.append(piece.bytes()).map_err(|_| thread.out_of_memory())?;
            }
            Some(_) => return Err(semantics::error(thread, "chunk is too large")),
            None if piece.is_nil() => return Ok(()),
            None => return Err(semantics::error(thread, "reader function must return a string")),
        }
    };
    match semantics::protect(thread, Value::NIL, read_all)? {
        Ok(()) => report(call, chunk::load(thread, &text, name.bytes(), mode.bytes(), environment)),
        Err(error) => call.results(&[Value::NIL, error]),
    }
}

fn bytes_of(path: &Option<Gc<Str>>) -> Option<&[u8]> {
    path.as_deref().map(Str::bytes)
}

pub fn loadfile(call: &Call) -> Outcome {
    let (path, mode) = (call.optional(1, Call::string)?, call.string_or(2, "bt")?);
    report(call, load_file(call.thread, bytes_of(&path), mode.bytes(), environment(call, 3)))
}

pub fn dofile(call: &Call) -> Outcome {
    let loaded =
        load_file(call.thread, bytes_of(&call.optional(1, Call::string)?), b"bt", super::environment::of(call));
    let function = loaded.map_err(|message| semantics::raise(call.thread, call.text(message)))?;
    Ok(semantics::call_yieldable(call.thread, Value::function(function), &[], Values::NONE)?)
}
