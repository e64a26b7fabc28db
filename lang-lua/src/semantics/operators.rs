//! What counts as a number, and what an operator does with other values.

use perigord_runtime::{Flat, FromValue, Tag, Thread, Thrown, Value, boundary, partial};

use super::errors::operand_description;
use super::{call_handler, metamethod, operand_error, runtime_error};
use crate::event::Event;
use crate::inspect::Operation;
use crate::number::{self, Number};
use crate::numeric;

/// The number that a value is, or that a string spells.
#[boundary(pure)]
pub fn to_number(value: Value) -> Option<Value> {
    if is_number(value) {
        return Some(value);
    }
    number::parse(value.as_str()?.bytes()).map(|number| match number {
        Number::Int(int) => Value::int(int),
        Number::Float(float) => Value::float(float),
    })
}

/// The integer that has the value of [`to_number`].
pub fn to_integer(value: Value) -> Option<i64> {
    Some(Whole::from_value(to_number(value)?)?.0)
}

#[partial]
#[inline(always)]
pub(crate) fn is_number(value: Value) -> bool {
    value.tag() == Tag::Int || value.tag() == Tag::Float
}

/// An integer, or a float that has an integer's value.
#[derive(Clone, Copy, Flat)]
pub(crate) struct Whole(pub(crate) i64);

#[partial]
impl FromValue for Whole {
    #[inline]
    fn from_value(number: Value) -> Option<Self> {
        Some(Whole(match number.as_float() {
            Some(float) => numeric::float_to_integer(float)?,
            None => number.as_int()?,
        }))
    }
}

/// An arithmetic or bitwise operation that has no result on numbers. A unary one takes its operand twice.
#[boundary]
pub(crate) fn arithmetic_by_metamethod(
    thread: &Thread,
    event: Event,
    left: Value,
    right: Value,
) -> Result<Value, Thrown> {
    let both_numbers = is_number(left) && is_number(right);
    if both_numbers && !event.is_bitwise() {
        let message = if event == Event::Modulo { "attempt to perform 'n%0'" } else { "attempt to divide by zero" };
        return Err(runtime_error(thread, message));
    }
    if let Some(handler) = binary_handler(thread, event, left, right) {
        return call_handler(thread, handler, &[left, right]);
    }
    let operation = Operation::Event(event);
    if both_numbers {
        let name = operand_description(thread, operation, Some(usize::from(Whole::from_value(left).is_some())));
        return Err(runtime_error(thread, [b"number", &name[..], b" has no integer representation"].concat()));
    }
    let verb = if event.is_bitwise() { "perform bitwise operation on" } else { "perform arithmetic on" };
    let (index, culprit) = if is_number(left) { (1, right) } else { (0, left) };
    Err(operand_error(thread, verb, culprit, operation, Some(index)))
}

/// The left operand's metamethod, or else the right one's.
pub(super) fn binary_handler(thread: &Thread, event: Event, left: Value, right: Value) -> Option<Value> {
    [left, right].into_iter().map(|operand| metamethod(thread, operand, event)).find(|handler| !handler.is_nil())
}
