//! `string.format`: takes an argument for each conversion.

use perigord_runtime::{Tag, Value};

use crate::library::basic;
use crate::library::buffer::Buffer;
use crate::library::call::{Call, Fault, Outcome, address, as_number, ensure, one};
use crate::text::format::{Conversion, Operand, write_number_literal, write_string_literal};

pub fn format(call: &Call) -> Outcome {
    let format = call.string(1)?;
    let (mut rest, mut number, mut out) = (format.bytes(), 1, Buffer::new(call.thread));
    while let Some(percent) = rest.iter().position(|&byte| byte == b'%') {
        out.append(&rest[..percent])?;
        rest = &rest[percent + 1..];
        if rest.first() == Some(&b'%') {
            out.push(b'%');
            rest = &rest[1..];
            continue;
        }
        number += 1;
        ensure(number <= call.count(), number, "no value")?;
        let conversion;
        (conversion, rest) = Conversion::parse(rest).map_err(Fault::new)?;
        convert(call, number, &conversion, &mut out)?;
    }
    out.append(rest)?;
    one(out.finish()?)
}

#[inline(always)]
fn convert(call: &Call, number: usize, conversion: &Conversion, out: &mut Buffer) -> Outcome<()> {
    let value = call.get(number);
    match conversion.operand {
        Operand::Integer => conversion.write_integer(out, call.integer(number)?),
        Operand::Float(notation) => conversion.write_float(out, call.float(number)?, notation),
        Operand::Text if conversion.is_bare() => basic::append_display(call, out, value)?,
        Operand::Text => {
            let text = basic::display(call, value)?;
            ensure(!text.bytes().contains(&0), number, "string contains zeros")?;
            conversion.write_text(out, text.bytes());
        }
        Operand::Pointer if value.is_reference() => {
            conversion.write_text(out, address(value).as_bytes());
        }
        Operand::Pointer => conversion.write_text(out, b"(null)"),
        Operand::Literal => {
            write_literal(out, value).ok_or_else(|| Fault::argument(number, "value has no literal form"))?
        }
    }
    Ok(())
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
