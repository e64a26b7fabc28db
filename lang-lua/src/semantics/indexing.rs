//! Reading and writing by key.

use perigord_runtime::host::READ_ONLY;
use perigord_runtime::{Closure, Flat, Gc, Object, Thread, Thrown, Value, boundary, partial};

use super::work::{count_work, text_length};
use super::{metatable, operand_error, runtime_error};
use crate::event::Event;
use crate::inspect::Operation;

/// The most `__index` or `__newindex` tables that one access passes through.
const MAX_DELEGATIONS: usize = 2000;

/// How many `__index` tables one site follows through caches.
pub(crate) const MAX_CACHED_DELEGATIONS: u8 = 4;

/// What an access does with a value that lacks the key, given its `__index` or its `__newindex`.
#[derive(Clone, Copy, Flat)]
#[flat(control)]
pub(crate) enum Delegate {
    /// It starts again with this table.
    Table(Gc<Object>),
    Function(Gc<Closure>),
    /// The value is a table with no handler, so the access is raw.
    Raw(Gc<Object>),
    /// It starts again with the handler, or fails if that is nil.
    Other,
}

#[partial]
impl Delegate {
    #[inline(always)]
    pub(crate) fn of(object: Value, handler: Value) -> Delegate {
        if let Some(table) = handler.as_object() {
            Delegate::Table(table)
        } else if let Some(function) = handler.as_function() {
            Delegate::Function(function)
        } else if handler.is_nil()
            && let Some(table) = object.as_object()
        {
            Delegate::Raw(table)
        } else {
            Delegate::Other
        }
    }
}

/// `object[key]`.
#[boundary]
pub fn index(thread: &Thread, object: Value, key: Value) -> Result<Value, Thrown> {
    index_after(thread, 0, object, key)
}

/// The rest of a read that has passed through `steps` tables.
#[boundary]
pub fn index_after(thread: &Thread, steps: usize, object: Value, key: Value) -> Result<Value, Thrown> {
    Ok(match search(thread, Event::Index, steps, object, key)? {
        (_, Err(own)) => own,
        (object, Ok(handler)) => thread.call(handler, &[object, key])?.first(),
    })
}

/// `object[key] = value`.
#[boundary]
pub fn set_index(thread: &Thread, object: Value, key: Value, value: Value) -> Result<(), Thrown> {
    match search(thread, Event::NewIndex, 0, object, key)? {
        (object, Err(_)) => raw_set(thread, object.as_object().expect("only a table has values"), key, value),
        (object, Ok(handler)) => thread.call(handler, &[object, key, value]).map(drop),
    }
}

/// Follows the handlers of `event` to where the access ends, and gives the function to call there, or else the
/// table's own value.
#[inline(always)]
fn search(
    thread: &Thread,
    event: Event,
    steps: usize,
    mut object: Value,
    key: Value,
) -> Result<(Value, Result<Gc<Closure>, Value>), Thrown> {
    let name = event.key_string(thread);
    for step in steps..MAX_DELEGATIONS {
        // The first few tables are free, since a site's caches may pass them.
        if step > MAX_CACHED_DELEGATIONS.into() {
            count_work(thread, text_length(key))?;
        }
        // A write to a table with no metatable ends there, whatever the table holds.
        let table = object.as_object().filter(|table| event == Event::Index || table.class().is_some());
        let own = table.map(|table| key.as_int().map_or_else(|| table.get(key), |index| table.get_int(index)));
        if let Some(own) = own.filter(|own| !own.is_nil()) {
            return Ok((object, Err(own)));
        }
        let handler = metatable(thread, object).map_or(Value::NIL, |metatable| metatable.get_str(name));
        match Delegate::of(object, handler) {
            Delegate::Function(handler) => return Ok((object, Ok(handler))),
            Delegate::Raw(_) => return Ok((object, Err(Value::NIL))),
            Delegate::Other if handler.is_nil() => {
                return Err(operand_error(thread, "index", object, Operation::Event(event), (step == 0).then_some(0)));
            }
            Delegate::Table(_) | Delegate::Other => object = handler,
        }
    }
    Err(runtime_error(thread, format!("'{}' chain too long; possible loop", event.key())))
}

/// Writes without metamethods, and refuses a read-only table, and a key that is nil or NaN.
#[boundary]
pub fn raw_set(thread: &Thread, table: Gc<Object>, key: Value, value: Value) -> Result<(), Thrown> {
    if table.is_read_only(thread) {
        return Err(runtime_error(thread, READ_ONLY));
    }
    if key.is_nil() {
        return Err(runtime_error(thread, "table index is nil"));
    }
    if key.as_float().is_some_and(f64::is_nan) {
        return Err(runtime_error(thread, "table index is NaN"));
    }
    match key.as_int() {
        Some(index) => table.set_int(thread, index, value),
        None => table.set(thread, key, value),
    }
    Ok(())
}
