//! The `io` library.

pub mod file;
mod read;

use std::cell::Cell;

use file::{report, report_done};
use perigord_runtime::{Gc, Object, Str, Tag, Thread, Value, Values};
use std::io::SeekFrom;

use super::buffer::Buffer;
use super::builtin::{Builtin, builtin, table_of, table_with_room};
use super::call::{Call, Fault, Outcome, address, as_number, one};
use crate::number::{self, Number};
use crate::state::library::{File, State};
use crate::state::{extension, lua};
use crate::system;
use crate::system::stream::{Buffering, Mode, Stream};

const FUNCTIONS: &[Builtin] = &[
    builtin!("close", close),
    builtin!("flush", |call| flush(call, &default_file(&call.state().files.output, "output")?)),
    builtin!("input", |call| choose_default(call, &call.state().files.input, Mode::READ)),
    builtin!("lines", lines),
    builtin!("open", open_file),
    builtin!("output", |call| choose_default(call, &call.state().files.output, Mode::WRITE)),
    builtin!("popen", popen),
    builtin!("read", |call| read::read(call, &default_file(&call.state().files.input, "input")?, call.arguments, 1)),
    builtin!("tmpfile", |call| report(call, file::open(call.thread, Stream::temporary), None)),
    builtin!("type", file_type, allocates),
    builtin!("write", write_default, writes),
];

const METHODS: &[Builtin] = &[
    builtin!("close", close_argument),
    builtin!("flush", |call| flush(call, &file::open_argument(call, 1)?)),
    builtin!("lines", |call| file::open_argument(call, 1).and_then(|_| one(read::lines(call, call.get(1), false)?))),
    builtin!("read", |call| read::read(call, &file::open_argument(call, 1)?, call.from(2), 2)),
    builtin!("seek", seek),
    builtin!("setvbuf", setvbuf),
    builtin!("write", |call| write(call, call.get(1), &file::open_argument(call, 1)?, 2), writes),
];

const METAMETHODS: &[Builtin] =
    &[builtin!("__close", release), builtin!("__gc", release), builtin!("__tostring", describe)];

pub fn open(thread: &Thread) -> Gc<Object> {
    let state = State::of(thread);
    let (library, metatable, files) =
        (table_with_room(thread, FUNCTIONS, 3), table_with_room(thread, METAMETHODS, 2), &state.files);
    metatable.define(thread, "__index", Value::object(table_of(thread, METHODS)));
    metatable.define(thread, "__name", Value::str(Str::new(thread, "FILE*")));
    lua(thread).registry.define(thread, "FILE*", Value::object(metatable));
    files.metatable.set(Some(metatable));
    state.lines_step.set(Some(read::STEP.target(thread, 1)));
    let standard = |name, file: &File| {
        let value = files.wrap(thread, file.clone());
        library.define(thread, name, value);
        value
    };
    files.input.set(standard("stdin", &files.stdin));
    files.output.set(standard("stdout", &files.stdout));
    standard("stderr", &files.stderr);
    library
}

fn default_file(default: &Cell<Value>, role: &str) -> Outcome<File> {
    let file = file::of(default.get()).filter(|file| !file.borrow().is_closed());
    file.ok_or_else(|| Fault::new(format_args!("default {role} file is closed")))
}

fn choose_default(call: &Call, default: &Cell<Value>, mode: Mode) -> Outcome {
    match call.get(1).tag() {
        Tag::Nil => {}
        Tag::Str | Tag::Int | Tag::Float => {
            let name = call.string_or(1, "")?;
            let opened = file::open(call.thread, || Stream::open(name.bytes(), mode));
            default.set(opened.map_err(|error| cannot_open(name, &error))?);
        }
        _ => default.set(file::open_argument(call, 1).map(|_| call.get(1))?),
    }
    one(default.get())
}

fn cannot_open(name: Gc<Str>, error: &std::io::Error) -> Fault {
    Fault::of_bytes(
        [b"cannot open file '", name.bytes(), b"' (", system::errors::describe(error).as_bytes(), b")"].concat(),
    )
}

fn open_file(call: &Call) -> Outcome {
    let name = call.string(1)?;
    call.hold(Value::str(name));
    let mode = Mode::parse(call.string_or(2, "r")?.bytes()).ok_or_else(|| Fault::argument(2, "invalid mode"))?;
    report(call, file::open(call.thread, || Stream::open(name.bytes(), mode)), Some(name.bytes()))
}

fn popen(call: &Call) -> Outcome {
    let (command, mode) = (call.string(1)?, call.string_or(2, "r")?);
    call.hold(Value::str(command));
    let mode = Mode::of_pipe(mode.bytes()).ok_or_else(|| Fault::argument(2, "invalid mode"))?;
    call.state().files.flush_all();
    let opened = file::open(call.thread, || Stream::command(command.bytes(), mode));
    report(call, opened, Some(command.bytes()))
}

fn lines(call: &Call) -> Outcome {
    if call.get(1).is_nil() {
        let input = &call.state().files.input;
        default_file(input, "input").map_err(|_| Fault::new("attempt to use a closed file"))?;
        return one(read::lines(call, input.get(), false)?);
    }
    let name = call.string_or(1, "")?;
    let file = file::open(call.thread, || Stream::open(name.bytes(), Mode::READ))
        .map_err(|error| cannot_open(name, &error))?;
    call.results(&[read::lines(call, file, true)?, Value::NIL, Value::NIL, file])
}

fn close(call: &Call) -> Outcome {
    if call.count() > 0 {
        return close_argument(call);
    }
    let output = &call.state().files.output;
    let file = default_file(output, "output").map_err(|_| Fault::new("attempt to use a closed file"))?;
    close_file(call, output.get(), &file)
}

pub fn close_argument(call: &Call) -> Outcome {
    close_file(call, call.get(1), &file::open_argument(call, 1)?)
}

fn close_file(call: &Call, handle: Value, file: &File) -> Outcome {
    let is_closed_by_c = file.borrow().shared().is_some_and(|file| file.is_closed_by_c());
    if let Some(extension) = extension(call.thread).filter(|_| is_closed_by_c) {
        return Ok(extension.close_file(handle)?);
    }
    let mut stream = file.borrow_mut();
    if stream.is_standard() {
        return call.results(&[Value::NIL, call.text("cannot close standard file")]);
    }
    match stream.close() {
        Ok(Some(status)) => file::report_ending(call, status),
        closed => report_done(call, closed.map(drop), None),
    }
}

fn release(call: &Call) -> Outcome {
    close_file(call, call.get(1), &file::argument(call, 1)?).map(|_| Values::NONE)
}

fn describe(call: &Call) -> Outcome {
    let closed = file::argument(call, 1)?.borrow().is_closed();
    one(call.text(format!("file ({})", if closed { "closed".to_owned() } else { address(call.get(1)) })))
}

fn file_type(call: &Call) -> Outcome {
    let name = |file: File| call.text(if file.borrow().is_closed() { "closed file" } else { "file" });
    one(file::of(call.any(1)?).map_or(Value::NIL, name))
}

fn flush(call: &Call, file: &File) -> Outcome {
    report_done(call, file.borrow_mut().flush(), None)
}

fn write_default(call: &Call) -> Outcome {
    let output = &call.state().files.output;
    write(call, output.get(), &default_file(output, "output")?, 1)
}

fn write(call: &Call, handle: Value, file: &File, first: usize) -> Outcome {
    if !call.from(first).iter().all(|value| matches!(value.tag(), Tag::Str | Tag::Int | Tag::Float)) {
        // The arguments before the bad one are written, and must not be written twice.
        call.frame()?;
    }
    let (mut stream, mut result) = (file.borrow_mut(), Ok(()));
    for number in first..=call.count() {
        if let Some(numeral) = as_number(call.get(number)) {
            let mut text = Buffer::new(call.thread);
            match numeral {
                Number::Int(integer) => number::write_integer(&mut text, integer),
                Number::Float(float) => number::write_short_float(&mut text, float),
            }
            result = result.and_then(|()| stream.write(&text));
        } else {
            let string = call.string(number)?;
            result = result.and_then(|()| stream.write(string.bytes()));
        }
    }
    report(call, result.map(|()| handle), None)
}

fn seek(call: &Call) -> Outcome {
    let file = file::open_argument(call, 1)?;
    let start: fn(i64) -> SeekFrom = |offset| SeekFrom::Start(offset as u64);
    let whence = call.option(2, Some("cur"), &[("set", start), ("cur", SeekFrom::Current), ("end", SeekFrom::End)])?;
    let position = file.borrow_mut().seek(whence(call.integer_or(3, 0)?));
    report(call, position.map(|position| Value::int(position as i64)), None)
}

fn setvbuf(call: &Call) -> Outcome {
    let file = file::open_argument(call, 1)?;
    let mode =
        call.option(2, None, &[("no", Buffering::None), ("full", Buffering::Full), ("line", Buffering::Line)])?;
    // The size is a hint, which the GNU C library does not take either.
    call.integer_or(3, 0)?;
    report_done(call, file.borrow_mut().set_buffering(mode), None)
}
