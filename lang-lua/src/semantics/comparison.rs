//! Equality and order of any values.

use perigord_runtime::{Tag, Thread, Thrown, Value, boundary, partial};

use super::operators::binary_handler;
use super::{call_handler, runtime_error, type_name};
use crate::event::Event;
use crate::numeric::{self, Less, LessEqual, Order};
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

/// `left == right`.
#[boundary]
pub fn equals(thread: &Thread, left: Value, right: Value) -> Result<bool, Thrown> {
    let same = raw_equals(left, right);
    let kind = Type::of(left);
    if same || kind != Type::of(right) || !matches!(kind, Type::Table | Type::Userdata) {
        return Ok(same);
    }
    ask(thread, Event::Equal, left, right).unwrap_or(Ok(false))
}

/// `left < right`.
#[boundary]
pub fn less_than(thread: &Thread, left: Value, right: Value) -> Result<bool, Thrown> {
    let answer = primitive::<Less>(left, right).map(Ok).or_else(|| ask(thread, Event::Less, left, right));
    answer.unwrap_or_else(|| Err(order_error(thread, left, right)))
}

/// `left <= right`. Without `__le` it is `not (right < left)`, as in Lua 5.3.
#[boundary]
pub fn less_equal(thread: &Thread, left: Value, right: Value) -> Result<bool, Thrown> {
    (primitive::<LessEqual>(left, right).map(Ok))
        .or_else(|| ask(thread, Event::LessEqual, left, right))
        .or_else(|| Some(ask(thread, Event::Less, right, left)?.map(|greater| !greater)))
        .unwrap_or_else(|| Err(order_error(thread, left, right)))
}

#[inline]
fn primitive<O: Order>(left: Value, right: Value) -> Option<bool> {
    Some(match (left.tag(), right.tag()) {
        (Tag::Int, Tag::Int) => O::of_integers(left.as_int()?, right.as_int()?),
        (Tag::Float, Tag::Float) => O::of_floats(left.as_float()?, right.as_float()?),
        (Tag::Int, Tag::Float) => numeric::order_int_float::<O>(left.as_int()?, right.as_float()?),
        (Tag::Float, Tag::Int) => numeric::order_float_int::<O>(left.as_float()?, right.as_int()?),
        _ => O::of_integers(left.as_str()?.compare(right.as_str()?), 0),
    })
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
