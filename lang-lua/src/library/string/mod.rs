//! The `string` library, and the metatable that all strings share.

mod arithmetic;
mod format;
mod matching;
mod nodes;
mod packing;
mod pattern_site;

use perigord_runtime::options::Grants;
use perigord_runtime::{Gc, MAX_VALUES, Object, Str, Thread, Value, Values, partial};

use super::buffer::Buffer;
use super::builtin::{Builtin, builtin, define_if_granted, table_with_room};
use super::call::{Call, Fault, Outcome, ensure, ensure_allowed, one};
use crate::semantics;

const FUNCTIONS: &[Builtin] = &[
    builtin!("byte", byte, node = nodes::Byte),
    builtin!("char", char, node = nodes::Char),
    builtin!("find", matching::find, make = |nodes| nodes.add(nodes::Search::new(true))),
    builtin!("format", format::format, allocates),
    builtin!("gmatch", matching::gmatch, allocates, after = matching::step_target),
    builtin!("gsub", matching::gsub, allocates),
    builtin!("len", len, node = nodes::Len),
    builtin!("lower", |call| transformed(call, <[u8]>::make_ascii_lowercase), allocates),
    builtin!("match", matching::match_, make = |nodes| nodes.add(nodes::Search::new(false))),
    builtin!("pack", packing::pack, allocates),
    builtin!("packsize", packing::packsize, allocates),
    builtin!("rep", rep, allocates),
    builtin!("reverse", |call| transformed(call, <[u8]>::reverse), allocates),
    builtin!("sub", sub, node = nodes::Sub),
    builtin!("unpack", packing::unpack, allocates),
    builtin!("upper", |call| transformed(call, <[u8]>::make_ascii_uppercase), allocates),
];

pub fn open(thread: &Thread) -> Gc<Object> {
    let (library, metatable) =
        (table_with_room(thread, FUNCTIONS, 1), table_with_room(thread, arithmetic::METAMETHODS, 1));
    define_if_granted(thread, library, Grants::BINARY_CODE, &[builtin!("dump", dump)]);
    metatable.define(thread, "__index", Value::object(library));
    semantics::set_metatable(thread, semantics::string(thread, ""), Some(metatable));
    library
}

/// The offset at which a range starts, given its first position. It may lie beyond the string.
#[partial]
#[inline(always)]
fn start_offset(position: i64, length: usize) -> usize {
    if position > 0 {
        position as usize - 1
    } else if position == 0 {
        0
    } else {
        (length as i64 + position).max(0) as usize
    }
}

/// The offset at which a range ends, given its last position.
#[partial]
#[inline(always)]
fn end_offset(position: i64, length: usize) -> usize {
    if position >= 0 { (position as usize).min(length) } else { (length as i64 + position + 1).max(0) as usize }
}

fn range(string: &Str, first: i64, last: i64) -> &[u8] {
    string.bytes().get(start_offset(first, string.len())..end_offset(last, string.len())).unwrap_or_default()
}

fn len(call: &Call) -> Outcome {
    one(Value::int(call.subject(1)?.len() as i64))
}

fn sub(call: &Call) -> Outcome {
    let string = call.subject(1)?;
    let bytes = range(&string, call.integer(2)?, call.integer_or(3, -1)?);
    ensure_allowed(call.thread, bytes.len())?;
    one(call.text(bytes))
}

fn byte(call: &Call) -> Outcome {
    let (string, first) = (call.subject(1)?, call.integer_or(2, 1)?);
    let bytes = range(&string, first, call.integer_or(3, first)?);
    if bytes.len() >= MAX_VALUES {
        return Err(Fault::new("stack overflow (string slice too long)"));
    }
    ensure_allowed(call.thread, bytes.len())?;
    Ok(Values::from_fn(call.thread, bytes.len(), |index| Value::int(bytes[index].into())))
}

fn char(call: &Call) -> Outcome {
    let mut text = Buffer::new(call.thread);
    for number in 1..=call.count() {
        let code = call.integer(number)?;
        ensure(code as u64 <= u8::MAX.into(), number, "value out of range")?;
        text.push(code as u8);
    }
    one(text.finish()?)
}

#[inline]
fn transformed(call: &Call, transform: fn(&mut [u8])) -> Outcome {
    let (string, mut text) = (call.subject(1)?, Buffer::new(call.thread));
    text.append(string.bytes())?;
    transform(&mut text);
    one(text.finish()?)
}

fn rep(call: &Call) -> Outcome {
    let (string, count, separator) = (call.string(1)?, call.integer(2)?, call.optional(3, Call::string)?);
    let separator = separator.as_ref().map_or(&[][..], |separator| separator.bytes());
    let mut text = Buffer::new(call.thread);
    if count > 0 {
        let padded = (string.len() + separator.len()).saturating_mul(count as usize);
        text.make_room(padded)?;
        text.extend_from_slice(string.bytes());
        text.extend_from_slice(separator);
        while let missing @ 1.. = padded - text.len() {
            let copied = missing.min(text.len());
            text.extend_from_within(..copied);
        }
        text.truncate(padded - separator.len());
    }
    one(text.finish()?)
}

fn dump(call: &Call) -> Outcome {
    let bytes = crate::chunk::dump(call.thread, call.function(1)?, call.get(2).is_truthy());
    let bytes = bytes.ok_or_else(|| Fault::new("unable to dump given function"))?;
    ensure_allowed(call.thread, bytes.len())?;
    one(call.text(bytes))
}
