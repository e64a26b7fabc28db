//! Reading and writing by key, and length.

use perigord_runtime::{Gc, Object, Thread, Thrown, Value, boundary};

use super::work::{count_work, text_length};
use super::{call_handler, metamethod, operand_error, runtime_error};
use crate::event::Event;
use crate::inspect::Operation;

/// The most `__index` or `__newindex` tables that one access passes through.
const MAX_DELEGATIONS: usize = 2000;

/// How many `__index` tables one site follows through caches.
pub(crate) const MAX_CACHED_DELEGATIONS: u8 = 4;

/// Counts the lookup of a long key in a long chain. The first few tables are free, since a site's caches may pass them.
#[inline]
fn count_step(thread: &Thread, step: usize, key: Value) -> Result<(), Thrown> {
    if step > MAX_CACHED_DELEGATIONS.into() { count_work(thread, text_length(key)) } else { Ok(()) }
}

/// `object[key]`.
#[boundary]
pub fn index(thread: &Thread, object: Value, key: Value) -> Result<Value, Thrown> {
    index_after(thread, 0, object, key)
}

/// The rest of an access that has passed through `steps` tables.
#[boundary]
pub fn index_after(thread: &Thread, steps: usize, mut object: Value, key: Value) -> Result<Value, Thrown> {
    for step in steps..MAX_DELEGATIONS {
        count_step(thread, step, key)?;
        let own = object.as_object().map(|table| table.get(key));
        if let Some(value) = own.filter(|value| !value.is_nil()) {
            return Ok(value);
        }
        let handler = metamethod(thread, object, Event::Index);
        if handler.is_nil() {
            let operand = (step == 0).then_some(0);
            return own.ok_or_else(|| operand_error(thread, "index", object, Operation::Event(Event::Index), operand));
        }
        if handler.as_function().is_some() {
            return call_handler(thread, handler, &[object, key]);
        }
        object = handler;
    }
    Err(runtime_error(thread, "'__index' chain too long; possible loop"))
}

/// `object[key] = value`.
#[boundary]
pub fn set_index(thread: &Thread, mut object: Value, key: Value, value: Value) -> Result<(), Thrown> {
    for step in 0..MAX_DELEGATIONS {
        count_step(thread, step, key)?;
        let handler = metamethod(thread, object, Event::NewIndex);
        match object.as_object() {
            Some(table) if handler.is_nil() || !table.get(key).is_nil() => return raw_set(thread, table, key, value),
            None if handler.is_nil() => {
                let operand = (step == 0).then_some(0);
                return Err(operand_error(thread, "index", object, Operation::Event(Event::NewIndex), operand));
            }
            _ if handler.as_function().is_some() => {
                return call_handler(thread, handler, &[object, key, value]).map(drop);
            }
            _ => object = handler,
        }
    }
    Err(runtime_error(thread, "'__newindex' chain too long; possible loop"))
}

/// Writes without metamethods, and refuses a key that is nil or NaN.
#[boundary]
pub fn raw_set(thread: &Thread, table: Gc<Object>, key: Value, value: Value) -> Result<(), Thrown> {
    if key.is_nil() {
        return Err(runtime_error(thread, "table index is nil"));
    }
    if key.as_float().is_some_and(f64::is_nan) {
        return Err(runtime_error(thread, "table index is NaN"));
    }
    table.set(thread, key, value);
    Ok(())
}

/// `#value`.
#[boundary]
pub fn length(thread: &Thread, value: Value) -> Result<Value, Thrown> {
    if let Some(text) = value.as_str() {
        return Ok(Value::int(text.len() as i64));
    }
    let handler = metamethod(thread, value, Event::Length);
    match value.as_object() {
        _ if !handler.is_nil() => call_handler(thread, handler, &[value, value]),
        Some(table) => Ok(Value::int(table.length() as i64)),
        None => Err(operand_error(thread, "get length of", value, Operation::Event(Event::Length), Some(0))),
    }
}
