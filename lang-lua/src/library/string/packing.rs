//! `string.pack`, `unpack` and `packsize`.

use perigord_runtime::{MAX_VALUES, Meter, Value};
use smallvec::SmallVec;

use super::start_offset;
use crate::library::buffer::Buffer;
use crate::library::call::{Call, Fault, Outcome, ensure, ensure_allowed, one, work};
use crate::text::pack::{Kind, Layout, MAX_SIZE, PackError};

impl From<PackError> for Fault {
    fn from(error: PackError) -> Fault {
        if error.blames_format() { Fault::argument(1, error) } else { Fault::new(error) }
    }
}

pub fn pack(call: &Call) -> Outcome {
    let format = call.string(1)?;
    let (mut layout, mut number, mut out) = (Layout::new(format.bytes()), 1, Buffer::new(call.thread));
    while let Some(field) = layout.next_field(out.len())? {
        out.make_room(field.padding + field.size)?;
        let start = out.len() + field.padding;
        out.resize(start, 0);
        number += usize::from(field.kind != Kind::Padding);
        match field.kind {
            Kind::Signed | Kind::Unsigned => {
                let integer = call.integer(number)?;
                let overflow = if field.kind == Kind::Signed { "integer overflow" } else { "unsigned overflow" };
                ensure(field.holds(integer), number, overflow)?;
                field.write_integer(&mut out, integer);
            }
            Kind::Float => field.write_float(&mut out, call.float(number)?),
            Kind::FixedString => {
                let string = call.string(number)?;
                ensure(string.len() <= field.size, number, "string longer than given size")?;
                out.extend_from_slice(string.bytes());
                out.resize(start + field.size, 0);
            }
            Kind::CountedString => {
                let string = call.string(number)?;
                ensure(field.holds(string.len() as i64), number, "string length does not fit in given size")?;
                field.write_integer(&mut out, string.len() as i64);
                out.append(string.bytes())?;
            }
            Kind::TerminatedString => {
                let string = call.string(number)?;
                ensure(!string.bytes().contains(&0), number, "string contains zeros")?;
                out.append(string.bytes())?;
                out.push(0);
            }
            Kind::Padding => out.resize(start + field.size, 0),
        }
    }
    one(out.finish()?)
}

pub fn packsize(call: &Call) -> Outcome {
    let format = call.string(1)?;
    let (mut layout, mut size) = (Layout::new(format.bytes()), 0);
    while let Some(field) = layout.next_field(size)? {
        ensure(!matches!(field.kind, Kind::CountedString | Kind::TerminatedString), 1, "variable-length format")?;
        size += field.padding + field.size;
        ensure(size <= MAX_SIZE, 1, "format result too large")?;
    }
    one(Value::int(size as i64))
}

pub fn unpack(call: &Call) -> Outcome {
    let (format, string) = (call.string(1)?, call.subject(2)?);
    let (data, mut at) = (string.bytes(), start_offset(call.integer_or(3, 1)?, string.len()));
    ensure(at <= data.len(), 3, "initial position out of string")?;
    let mut meter = Meter::new(call.thread);
    let mut take = |at: &mut usize, count: usize| {
        let bytes = data[*at..].get(..count).ok_or_else(|| Fault::argument(2, "data string too short"))?;
        work(&mut meter, count)?;
        *at += count;
        Outcome::Ok(bytes)
    };
    let (mut layout, mut values) = (Layout::new(format.bytes()), SmallVec::<[Value; 8]>::new());
    while let Some(field) = layout.next_field(at)? {
        let bytes = &take(&mut at, field.padding + field.size)?[field.padding..];
        values.push(match field.kind {
            Kind::Signed | Kind::Unsigned => Value::int(field.read_integer(bytes)?),
            Kind::Float => Value::float(field.read_float(bytes)),
            Kind::FixedString => call.text(bytes),
            Kind::CountedString => call.text(take(&mut at, field.read_integer(bytes)? as usize)?),
            Kind::TerminatedString => {
                let length = memchr::memchr(0, &data[at..]);
                ensure_allowed(call.thread, if length.is_none() { data.len() - at } else { 0 })?;
                let length = length.ok_or_else(|| Fault::argument(2, "unfinished string for format 'z'"))?;
                call.text(&take(&mut at, length + 1)?[..length])
            }
            Kind::Padding => continue,
        });
        if values.len() >= MAX_VALUES {
            return Err(Fault::new("stack overflow (too many results)"));
        }
    }
    values.push(Value::int(at as i64 + 1));
    call.results(&values)
}
