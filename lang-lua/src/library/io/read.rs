//! The formats of `read`, and the iterators of `lines`.

use std::io;
use std::rc::Rc;

use perigord_runtime::{
    Arguments, Closure, Frame, Gc, Intrinsic, Node, Object, Str, Tag, Thread, Thrown, Value, Values,
};
use perigord_runtime::{boundary, partial};
use smallvec::SmallVec;

use super::file;
use crate::library::buffer::Buffer;
use crate::library::builtin::{Builtin, builtin, closure_over};
use crate::library::call::{Call, Fault, Outcome, as_number, ensure, number_value};
use crate::number::Number;
use crate::state::Type;
use crate::state::library::File;
use crate::system::stream::Stream;

/// The most formats that `lines` takes, as in PUC Lua.
const MAX_LINE_FORMATS: usize = 250;

#[derive(Clone, Copy)]
enum Format {
    Bytes(usize),
    Number,
    Line { keep_newline: bool },
    All,
}

fn format(value: Value, number: usize) -> Outcome<Format> {
    if matches!(value.tag(), Tag::Int | Tag::Float) {
        let count = as_number(value).and_then(Number::to_integer).map(|count| Format::Bytes(count as usize));
        return count.ok_or_else(|| Fault::argument(number, "number has no integer representation"));
    }
    let Some(text) = value.as_str() else {
        return Err(Fault::argument(number, format!("string expected, got {}", Type::of(value).name())));
    };
    match text.bytes().strip_prefix(b"*").unwrap_or(text.bytes()).first() {
        Some(b'n') => Ok(Format::Number),
        Some(b'l') => Ok(Format::Line { keep_newline: false }),
        Some(b'L') => Ok(Format::Line { keep_newline: true }),
        Some(b'a') => Ok(Format::All),
        _ => Err(Fault::argument(number, "invalid format")),
    }
}

/// Reads text into `out`, and says whether there was any to read.
fn read_text(stream: &mut Stream, format: Format, out: &mut Vec<u8>) -> io::Result<bool> {
    // One byte too many is enough to refuse the string.
    let limit = perigord_runtime::MAX_STRING_LENGTH + 1;
    match format {
        Format::Bytes(0) => return Ok(!stream.at_end()?),
        Format::Bytes(count) => stream.read(out, count.min(limit))?,
        Format::Line { keep_newline } => {
            stream.read_line(out, limit)?;
            return Ok(out.pop_if(|last| *last == b'\n' && !keep_newline).is_some() || !out.is_empty());
        }
        _ => return stream.read(out, limit).map(|()| true),
    }
    Ok(!out.is_empty())
}

/// `first` is the number of the first format among the arguments.
pub fn read(call: &Call, file: &File, formats: &[Value], first: usize) -> Outcome {
    let files = &call.state().files;
    if Rc::ptr_eq(file, &files.stdin) {
        files.stdout.borrow_mut().flush_partial_line();
    }
    let (mut stream, mut values) = (file.borrow_mut(), SmallVec::<[Value; 4]>::new());
    for index in 0..formats.len().max(1) {
        let line = Format::Line { keep_newline: false };
        let result = match formats.get(index).map_or(Ok(line), |&value| format(value, first + index))? {
            Format::Number => stream.read_number().map(|number| number.map(number_value)),
            format => {
                let mut text = Buffer::new(call.thread);
                match read_text(&mut stream, format, &mut text) {
                    Ok(true) => Ok(Some(text.finish()?)),
                    other => other.map(|_| None),
                }
            }
        };
        match result {
            Ok(Some(value)) => values.push(value),
            Ok(None) => {
                values.push(Value::NIL);
                break;
            }
            Err(error) => return file::failure(call, &error, None),
        }
    }
    call.results(&values)
}

pub const STEP: Builtin = builtin!("lines iterator", step, node = Step);

/// An iterator over `file` with the formats that follow the first argument. It captures one list: the file, whether to
/// close it at the end, the number of formats, and those.
pub fn lines(call: &Call, file: Value, closes: bool) -> Outcome<Value> {
    let (thread, formats) = (call.thread, call.from(2));
    ensure(formats.len() <= MAX_LINE_FORMATS, MAX_LINE_FORMATS + 2, "too many arguments")?;
    let (list, head) = (Object::new(thread), [file, Value::bool(closes), Value::int(formats.len() as i64)]);
    (1..).zip(head.iter().chain(formats)).for_each(|(index, &value)| list.set_int(thread, index, value));
    Ok(closure_over(thread, call.state().lines_step.get().expect("the library is open"), Value::object(list)))
}

fn step(call: &Call) -> Outcome {
    let list = call.frame()?.function().capture(0).get().as_object();
    let item = |index| list.map_or(Value::NIL, |list| list.get_int(index));
    let file = file::of(item(1)).filter(|file| !file.borrow().is_closed());
    let file = file.ok_or_else(|| Fault::new("file is already closed"))?;
    let count = item(3).as_int().unwrap_or(0).min(MAX_LINE_FORMATS as i64);
    let values = read(call, &file, &(4..4 + count).map(item).collect::<SmallVec<[Value; 4]>>(), 2)?;
    if values.first().is_truthy() {
        return Ok(values);
    }
    if let Some(message) = values.get(1).as_str() {
        return Err(Fault::of_bytes(message.bytes().to_vec()));
    }
    if item(2).is_truthy() {
        // Nothing was written to it, so nothing can be lost.
        let _ = file.borrow_mut().close();
    }
    Ok(Values::NONE)
}

/// Declines unless the iterator has no formats, and its next line needs no system call.
#[boundary(writes)]
fn buffered_line(thread: &Thread, iterator: Gc<Closure>) -> Values {
    thread.attempt(|| {
        let list = iterator.capture(0).get().as_object().filter(|list| list.get_int(3).as_int() == Some(0))?;
        let file = file::of(list.get_int(1)).filter(|file| !file.borrow().is_closed())?;
        let line = Str::new(thread, file.borrow_mut().take_buffered_line()?);
        thread.allows(line.len()).then_some(Values::one(Value::str(line)))
    })
}

#[derive(Default, Node)]
struct Step {}

#[partial]
impl Intrinsic for Step {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        Ok(buffered_line(frame.thread(), arguments.function(frame)))
    }
}
