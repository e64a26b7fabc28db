//! The `table` library.

mod list;
mod nodes;
mod partition;
mod sort;

use list::{LENGTH, List, READ, WRITE};
use perigord_runtime::{Gc, MAX_VALUES, Meter, Object, Thread, Value, Values};

use super::buffer::Buffer;
use super::builtin::{Builtin, builtin, table_of};
use super::call::{Call, Fault, Outcome, ensure, ensure_allowed, one, work};
use crate::state::Type;

const FUNCTIONS: &[Builtin] = &[
    builtin!("concat", concat, allocates),
    builtin!("insert", insert, node = nodes::Insert),
    builtin!("move", move_),
    builtin!("pack", pack, make = nodes::Pack::make),
    builtin!("remove", remove, node = nodes::Remove),
    builtin!("sort", sort::sort),
    builtin!("unpack", unpack, node = nodes::Unpack),
];

pub fn open(thread: &Thread) -> Gc<Object> {
    table_of(thread, FUNCTIONS)
}

/// The first argument, for a function that changes it. Unless it is plain, that takes a frame from the start.
fn changing<'a>(call: &'a Call<'a>) -> Outcome<List<'a>> {
    let list = List::argument(call, 1, &[READ, WRITE, LENGTH])?;
    if list.plain().is_none() {
        call.frame()?;
    }
    Ok(list)
}

fn insert(call: &Call) -> Outcome {
    let list = changing(call)?;
    let end = list.length()?.wrapping_add(1);
    let position = match call.count() {
        2 => end,
        3 => call.integer(2)?,
        _ => return Err(Fault::new("wrong number of arguments to 'insert'")),
    };
    ensure(call.count() == 2 || (position as u64).wrapping_sub(1) < end as u64, 2, "position out of bounds")?;
    if position < end {
        // Growing first lets the others move in one piece.
        list.set(end, list.get(end - 1)?)?;
        list.copy(position, (end - 1).wrapping_sub(position), list, position + 1)?;
    }
    list.set(position, call.get(call.count()))?;
    Ok(Values::NONE)
}

fn remove(call: &Call) -> Outcome {
    let list = changing(call)?;
    let length = list.length()?;
    let position = call.integer_or(2, length)?;
    ensure(position == length || (position as u64).wrapping_sub(1) <= length as u64, 2, "position out of bounds")?;
    let removed = list.get(position)?;
    call.hold(removed);
    if position < length {
        list.copy(position + 1, length.wrapping_sub(position), list, position)?;
    }
    list.set(position.max(length), Value::NIL)?;
    one(removed)
}

fn move_(call: &Call) -> Outcome {
    let (first, last, to) = (call.integer(2)?, call.integer(3)?, call.integer(4)?);
    let source = List::argument(call, 1, &[READ])?;
    let target = List::argument(call, if call.get(5).is_nil() { 1 } else { 5 }, &[WRITE])?;
    if first <= last {
        ensure(first > 0 || last < i64::MAX + first, 3, "too many elements to move")?;
        let count = last - first + 1;
        ensure(to <= i64::MAX - count + 1, 4, "destination wrap around")?;
        source.copy(first, count, target, to)?;
    }
    one(target.value)
}

fn concat(call: &Call) -> Outcome {
    let list = List::argument(call, 1, &[READ, LENGTH])?;
    let (length, separator) = (list.length()?, call.optional(2, Call::string)?);
    call.hold(separator.map_or(Value::NIL, Value::str));
    let separator = separator.as_ref().map_or(&[][..], |separator| separator.bytes());
    let (first, last, mut out) = (call.integer_or(3, 1)?, call.integer_or(4, length)?, Buffer::new(call.thread));
    let mut meter = Meter::new(call.thread);
    for index in first..=last {
        work(&mut meter, 1)?;
        let value = list.get(index)?;
        if !out.append_value(value)? {
            let name = Type::of(value).name();
            return Err(Fault::new(format_args!("invalid value ({name}) at index {index} in table for 'concat'")));
        }
        if index < last {
            out.append(separator)?;
        }
    }
    one(out.finish()?)
}

fn pack(call: &Call) -> Outcome {
    let (thread, table) = (call.thread, Object::new(call.thread));
    table.begin_elements(thread, call.count());
    call.arguments.iter().for_each(|&value| table.push_element(thread, value));
    table.end_elements();
    table.define(thread, "n", Value::int(call.count() as i64));
    one(Value::object(table))
}

fn unpack(call: &Call) -> Outcome {
    let (list, first) = (List::unchecked(call, call.get(1)), call.integer_or(2, 1)?);
    let last = call.optional(3, Call::integer)?.map_or_else(|| list.length(), Ok)?;
    if first > last {
        return Ok(Values::NONE);
    }
    if last.abs_diff(first) >= MAX_VALUES as u64 - 1 {
        return Err(Fault::new("too many results to unpack"));
    }
    let count = (last - first) as usize + 1;
    ensure_allowed(call.thread, count)?;
    if let Some(table) = list.value.as_object()
        && (list.plain().is_some() || (first..=last).all(|index| !table.get_int(index).is_nil()))
    {
        return Ok(Values::from_fn(call.thread, count, |offset| table.get_int(first + offset as i64)));
    }
    call.frame()?;
    call.thread.with_frame(count, |held| {
        for index in first..=last {
            held.push(list.get(index)?);
        }
        Ok(Values::pop(held, 0))
    })
}
