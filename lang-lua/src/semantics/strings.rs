//! Values as text: concatenation and `tostring`.

use perigord_runtime::{Frame, Gc, MAX_STRING_LENGTH, Str, Tag, Thread, Thrown, Value, Values, boundary};

use super::operators::{binary_handler, is_number};
use super::{call, call_handler, error, metamethod, operand_error, runtime_error};
use crate::event::Event;
use crate::inspect::Operation;
use crate::number;
use crate::state::{Type, address, lua};

/// A scratch buffer that has grown beyond this is not kept.
const MAX_SCRATCH: usize = 1 << 16;

/// No number takes more bytes than this to write.
pub(crate) const MAX_NUMERAL: usize = 32;

/// A new string value. The caller has checked [`MAX_STRING_LENGTH`].
#[inline]
pub fn string(thread: &Thread, bytes: impl AsRef<[u8]>) -> Value {
    Value::str(Str::new(thread, bytes))
}

fn is_text(value: Value) -> bool {
    value.tag() == Tag::Str || is_number(value)
}

#[inline]
fn write(thread: &Thread, out: &mut Vec<u8>, value: Value) -> Option<()> {
    match value.tag() {
        Tag::Int => number::write_integer(out, value.as_int()?),
        Tag::Float => number::write_float(out, value.as_float()?),
        _ => {
            let text = value.as_str()?;
            let length = out.len() + text.len();
            if length > MAX_STRING_LENGTH || !thread.has_room(length) || !thread.allows(text.len()) {
                return None;
            }
            out.extend_from_slice(text.bytes());
        }
    }
    Some(())
}

/// A leading string is appended to, not copied, which keeps `s = s .. x` in a loop linear.
#[inline]
fn join_all(thread: &Thread, first: Value, rest: impl Iterator<Item = Value>) -> Option<Gc<Str>> {
    let (scratch, head) = (&lua(thread).scratch, first.as_str());
    let mut tail = scratch.take();
    tail.clear();
    let written =
        head.is_none().then_some(first).into_iter().chain(rest).try_for_each(|part| write(thread, &mut tail, part));
    let joined = written.filter(|()| tail.len() <= MAX_STRING_LENGTH).and_then(|()| match head {
        Some(head) => head.append(thread, &tail),
        None => Some(Str::new(thread, &tail)),
    });
    if tail.capacity() <= MAX_SCRATCH {
        scratch.set(tail);
    }
    joined
}

/// The bytes from `start` to just before `end`, both clamped to the string. None if a limit needs a safepoint first.
#[boundary(allocates)]
#[inline]
pub(crate) fn substring(thread: &Thread, string: Gc<Str>, start: usize, end: usize) -> Option<Gc<Str>> {
    let length = end.saturating_sub(start);
    (thread.can_go_on() && thread.has_room(length) && thread.allows(length)).then(|| string.slice(thread, start, end))
}

/// The string that a string or a number stands for.
#[boundary(allocates)]
pub fn to_str(thread: &Thread, value: Value) -> Option<Gc<Str>> {
    value.as_str().or_else(|| join_all(thread, value, [].into_iter()))
}

/// None unless both are strings or numbers, and there is room for the result.
#[boundary(allocates)]
pub(crate) fn join_two(thread: &Thread, left: Value, right: Value) -> Option<Gc<Str>> {
    match (left.as_str(), right.as_str()) {
        (Some(left), Some(right)) => left.concat(thread, right),
        _ => join_all(thread, left, [right].into_iter()),
    }
}

/// [`join_two`] for any number of parts.
#[boundary(allocates)]
pub fn join(thread: &Thread, parts: Values) -> Option<Gc<Str>> {
    let length = parts.iter().skip(1).filter_map(Value::as_str).map(|text| text.len()).sum();
    thread.has_room(length).then(|| join_all(thread, parts.first(), parts.iter().skip(1)))?
}

/// `a .. b .. c`, from the right.
#[boundary]
pub fn concatenate(thread: &Thread, parts: Values) -> Result<Value, Thrown> {
    thread.with_frame(2, |frame| {
        frame.push(parts.to_slot());
        let last = parts.len().saturating_sub(1);
        (0..last).rev().try_fold(parts.get(last), |right, index| {
            let left = parts.get(index);
            if is_text(left) && is_text(right) {
                return join_two(thread, left, right)
                    .map(Value::str)
                    .map_or_else(|| join_after_pause(frame, left, right), Ok);
            }
            if let Some(handler) = binary_handler(thread, Event::Concat, left, right) {
                return call_handler(thread, handler, &[left, right]);
            }
            let (culprit, operand) = if is_text(left) { (right, index + 1) } else { (left, index) };
            let operand = (operand == index || operand == last).then_some(operand);
            Err(operand_error(thread, "concatenate", culprit, Operation::Event(Event::Concat), operand))
        })
    })
}

/// Tries again once garbage has been collected.
#[cold]
fn join_after_pause(frame: &Frame, left: Value, right: Value) -> Result<Value, Thrown> {
    let (thread, length) = (frame.thread(), |part: Value| part.as_str().map_or(MAX_NUMERAL, |text| text.len()));
    if length(left) + length(right) > MAX_STRING_LENGTH {
        return Err(runtime_error(thread, "string length overflow"));
    }
    frame.push(right);
    thread.safepoint()?;
    join_two(thread, left, frame.pop()).map(Value::str).ok_or_else(|| thread.out_of_memory())
}

/// What `tostring` gives, with `__tostring` and `__name`. It must run in a built-in that has a frame.
pub fn to_display_string(thread: &Thread, value: Value) -> Result<Gc<Str>, Thrown> {
    let handler = metamethod(thread, value, Event::ToString);
    if !handler.is_nil() {
        let text = to_str(thread, call(thread, handler, &[value])?.first());
        return text.ok_or_else(|| error(thread, "'__tostring' must return a string"));
    }
    Ok(to_str(thread, value).unwrap_or_else(|| match Type::of(value) {
        Type::Nil => Str::new(thread, "nil"),
        Type::Boolean => Str::new(thread, if value.is_truthy() { "true" } else { "false" }),
        other => {
            let name = metamethod(thread, value, Event::Name).as_str().unwrap_or(other.name_string(thread));
            let address = match address(value) {
                0 => ": (nil)".to_owned(),
                address => format!(": {address:#x}"),
            };
            name.append(thread, address.as_bytes()).unwrap_or(name)
        }
    }))
}
