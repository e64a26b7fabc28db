//! Raw equality, and the comparisons that ask a metamethod.

use perigord_runtime::{Thread, Thrown, Value, boundary, partial};

use super::operators::binary_handler;
use super::{call_handler, runtime_error, type_name};
use crate::event::Event;
use crate::numeric;
use crate::state::Type;

/// Equality without metamethods.
#[partial]
#[inline]
pub fn raw_equals(left: Value, right: Value) -> bool {
    if left.tag() == right.tag() {
        if let (Some(left), Some(right)) = (left.as_str(), right.as_str()) {
            return left.equals(right);
        }
        if let (Some(left), Some(right)) = (left.as_float(), right.as_float()) {
            return left == right;
        }
        return left.payload() == right.payload();
    }
    if let (Some(int), Some(float)) = (left.as_int(), right.as_float()) {
        return numeric::int_equals_float(int, float);
    }
    if let (Some(float), Some(int)) = (left.as_float(), right.as_int()) {
        return numeric::int_equals_float(int, float);
    }
    false
}

/// `left == right`, for two tables or two host values that are not the same.
#[boundary]
pub(crate) fn equal_by_metamethod(thread: &Thread, left: Value, right: Value) -> Result<bool, Thrown> {
    if Type::of(left) == Type::Thread || Type::of(right) == Type::Thread {
        return Ok(false);
    }
    ask(thread, Event::Equal, left, right).unwrap_or(Ok(false))
}

/// `<` or `<=`, unless of two numbers or two strings. Without `__le` the latter is `not (right < left)`, as in Lua 5.3.
#[boundary]
pub(crate) fn order_by_metamethod(thread: &Thread, event: Event, left: Value, right: Value) -> Result<bool, Thrown> {
    let converse = || Some(ask(thread, Event::Less, right, left)?.map(|greater| !greater));
    let answer = ask(thread, event, left, right).or_else(|| (event == Event::LessEqual).then(converse)?);
    answer.unwrap_or_else(|| Err(order_error(thread, left, right)))
}

fn ask(thread: &Thread, event: Event, left: Value, right: Value) -> Option<Result<bool, Thrown>> {
    let handler = binary_handler(thread, event, left, right)?;
    Some(call_handler(thread, handler, &[left, right]).map(Value::is_truthy))
}

fn order_error(thread: &Thread, left: Value, right: Value) -> Thrown {
    let (left, right) = (type_name(thread, left), type_name(thread, right));
    let operands = if left == right { format!("two {left} values") } else { format!("{left} with {right}") };
    runtime_error(thread, format!("attempt to compare {operands}"))
}
