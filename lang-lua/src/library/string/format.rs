//! `string.format`: takes an argument for each conversion. A bare `%d` or `%s`, which most are, needs no parsing.

use perigord_runtime::{Gc, Str, Tag, Value};

use crate::library::basic;
use crate::library::buffer::Buffer;
use crate::library::call::{Call, Fault, Outcome, address, as_number, ensure, ensure_allowed, one};
use crate::number::write_integer;
use crate::text::format::{Conversion, Operand, write_number_literal, write_string_literal};

/// The most bytes that a conversion writes besides a string's own: those of `%99.99f` for the largest float.
const MAX_FIELD: usize = 512;

pub fn format(call: &Call) -> Outcome {
    let format = call.string(1)?;
    let (mut rest, mut number, mut out) = (format.bytes(), 1, Buffer::new(call.thread));
    while let Some(&byte) = rest.split_off_first() {
        if byte != b'%' {
            out.push(byte);
            continue;
        }
        match (rest, call.get(number + 1).as_int()) {
            ([b'%', after @ ..], _) => {
                out.push(b'%');
                rest = after;
            }
            ([b'd', after @ ..], Some(integer)) => {
                write_integer(&mut out, integer);
                (rest, number) = (after, number + 1);
            }
            ([b's', after @ ..], _) if number < call.count() => {
                basic::append_display(call, &mut out, call.get(number + 1))?;
                (rest, number) = (after, number + 1);
            }
            _ => {
                number += 1;
                rest = convert(call, number, rest, &mut out)?;
            }
        }
    }
    one(out.finish()?)
}

/// Any conversion, given the text after its `%`. Returns the text after the conversion.
#[inline(never)]
fn convert<'a>(call: &Call, number: usize, text: &'a [u8], out: &mut Buffer) -> Outcome<&'a [u8]> {
    ensure(number <= call.count(), number, "no value")?;
    let (value, (conversion, rest)) = (call.get(number), Conversion::parse(text).map_err(Fault::new)?);
    let escapes = |text: Gc<Str>| {
        3 * text.bytes().iter().filter(|byte| byte.is_ascii_control() || b"\"\\".contains(byte)).count()
    };
    let is_quoted = matches!(conversion.operand, Operand::Literal);
    out.make_room(MAX_FIELD + value.as_str().filter(|_| is_quoted).map_or(0, |text| text.len() + escapes(text)))?;
    match conversion.operand {
        Operand::Integer => conversion.write_integer(out, call.integer(number)?),
        Operand::Float(notation) => conversion.write_float(out, call.float(number)?, notation),
        Operand::Text => {
            let text = basic::display(call, value)?;
            ensure_allowed(call.thread, text.len())?;
            ensure(!text.bytes().contains(&0), number, "string contains zeros")?;
            out.make_room(text.len())?;
            conversion.write_text(out, text.bytes());
        }
        Operand::Pointer if value.is_reference() || value.as_word().is_some_and(|word| word != 0) => {
            conversion.write_text(out, address(value).as_bytes());
        }
        Operand::Pointer => conversion.write_text(out, b"(null)"),
        Operand::Literal => {
            write_literal(out, value).ok_or_else(|| Fault::argument(number, "value has no literal form"))?
        }
    }
    Ok(rest)
}

fn write_literal(out: &mut Vec<u8>, value: Value) -> Option<()> {
    match value.tag() {
        Tag::Nil => out.extend_from_slice(b"nil"),
        Tag::Bool => out.extend_from_slice(if value.is_truthy() { b"true" } else { b"false" }),
        Tag::Str => write_string_literal(out, value.as_str()?.bytes()),
        _ => write_number_literal(out, as_number(value)?),
    }
    Some(())
}
