//! The `utf8` library.

use perigord_runtime::{Gc, MAX_VALUES, Object, Str, Thread, Value, Values};
use smallvec::SmallVec;

use super::buffer::Buffer;
use super::builtin::{Builtin, builtin, table_with_room};
use super::call::{Call, Fault, Outcome, ensure, ensure_allowed, one};
use crate::number::Number;
use crate::state::library::State;
use crate::text::utf8::{MAX_CODE, decode, encode, is_continuation};

const INVALID: &str = "invalid UTF-8 code";

const FUNCTIONS: &[Builtin] = &[
    builtin!("char", char, allocates),
    builtin!("codepoint", codepoint, allocates),
    builtin!("codes", codes, allocates),
    builtin!("len", len, allocates),
    builtin!("offset", offset, allocates),
];

/// The strict iterator, then the lax one.
const STEPS: [Builtin; 2] = [
    builtin!("codes iterator", |call| step(call, false), allocates),
    builtin!("codes iterator", |call| step(call, true), allocates),
];

pub fn open(thread: &Thread) -> Gc<Object> {
    let library = table_with_room(thread, FUNCTIONS, 1);
    library.define(thread, "charpattern", Value::str(Str::new(thread, b"[\0-\x7F\xC2-\xFD][\x80-\xBF]*")));
    State::of(thread).codes_steps.set(STEPS.each_ref().map(|step| step.value(thread)));
    library
}

/// A position that may count from the end, as one from the start. It is 0 if it lies before the string.
fn absolute(position: i64, string: &Str) -> usize {
    if position >= 0 { position as usize } else { (string.len() as i64 + position + 1).max(0) as usize }
}

fn continues_at(bytes: &[u8], offset: usize) -> bool {
    bytes.get(offset).copied().is_some_and(is_continuation)
}

fn char(call: &Call) -> Outcome {
    let mut text = Buffer::new(call.thread);
    for number in 1..=call.count() {
        let code = call.integer(number)?;
        ensure(code as u64 <= MAX_CODE.into(), number, "value out of range")?;
        encode(&mut text, code as u32);
    }
    one(text.finish()?)
}

fn len(call: &Call) -> Outcome {
    let string = call.subject(1)?;
    let (first, last) = (absolute(call.integer_or(2, 1)?, &string), absolute(call.integer_or(3, -1)?, &string));
    ensure((1..=string.len() + 1).contains(&first), 2, "initial position out of bounds")?;
    ensure(last <= string.len(), 3, "final position out of bounds")?;
    let (lax, mut at, mut count) = (call.get(4).is_truthy(), first - 1, 0);
    while at < last {
        let Some((_, length)) = decode(&string.bytes()[at..], lax) else {
            ensure_allowed(call.thread, at + 1 - first)?;
            return call.results(&[Value::NIL, Value::int(at as i64 + 1)]);
        };
        (at, count) = (at + length, count + 1);
    }
    ensure_allowed(call.thread, at + 1 - first)?;
    one(Value::int(count))
}

fn codepoint(call: &Call) -> Outcome {
    let string = call.subject(1)?;
    let first = absolute(call.integer_or(2, 1)?, &string);
    let last = absolute(call.integer_or(3, first as i64)?, &string);
    ensure(first >= 1, 2, "out of bounds")?;
    ensure(last <= string.len(), 3, "out of bounds")?;
    if last.saturating_sub(first) >= MAX_VALUES {
        return Err(Fault::new("stack overflow (string slice too long)"));
    }
    ensure_allowed(call.thread, last.saturating_sub(first))?;
    let (lax, mut at, mut codes) = (call.get(4).is_truthy(), first - 1, SmallVec::<[Value; 8]>::new());
    while at < last {
        let (code, length) = decode(&string.bytes()[at..], lax).ok_or_else(|| Fault::new(INVALID))?;
        codes.push(Value::int(code.into()));
        at += length;
    }
    call.results(&codes)
}

fn offset(call: &Call) -> Outcome {
    let (string, count) = (call.subject(1)?, call.integer(2)?);
    let bytes = string.bytes();
    let position = absolute(call.integer_or(3, if count >= 0 { 1 } else { bytes.len() as i64 + 1 })?, &string);
    ensure((1..=bytes.len() + 1).contains(&position), 3, "position out of bounds")?;
    let (at, starts) = (position - 1, |offset: &usize| !continues_at(bytes, *offset));
    let found = match count {
        0 => Some((0..=at).rfind(starts).unwrap_or(0)),
        _ if continues_at(bytes, at) => return Err(Fault::new("initial position is a continuation byte")),
        1.. => (at..=bytes.len()).filter(starts).nth(count as usize - 1),
        _ => (0..at).filter(|offset| *offset == 0 || starts(offset)).nth_back(count.unsigned_abs() as usize - 1),
    };
    ensure_allowed(call.thread, at.abs_diff(found.unwrap_or(if count > 0 { bytes.len() } else { 0 })))?;
    one(found.map_or(Value::NIL, |offset| Value::int(offset as i64 + 1)))
}

fn codes(call: &Call) -> Outcome {
    let string = call.subject(1)?;
    ensure(!continues_at(string.bytes(), 0), 1, INVALID)?;
    let step = call.state().codes_steps.get()[usize::from(call.get(2).is_truthy())];
    call.results(&[step, Value::str(string), Value::int(0)])
}

fn step(call: &Call, lax: bool) -> Outcome {
    let string = call.subject(1)?;
    let (bytes, previous) = (string.bytes(), call.to_number(call.get(2))?.and_then(Number::to_integer).unwrap_or(0));
    let start = (previous as usize..bytes.len()).find(|&offset| !continues_at(bytes, offset));
    ensure_allowed(call.thread, start.unwrap_or(bytes.len()).saturating_sub(previous as usize))?;
    let Some(at) = start else { return Ok(Values::NONE) };
    match decode(&bytes[at..], lax) {
        Some((code, length)) if !continues_at(bytes, at + length) => {
            Ok(Values::two(call.thread, Value::int(at as i64 + 1), Value::int(code.into())))
        }
        _ => Err(Fault::new(INVALID)),
    }
}
