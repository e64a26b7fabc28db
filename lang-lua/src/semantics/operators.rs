//! Arithmetic and bitwise operations on any values. Strings take part through their metatable.

use perigord_runtime::{Tag, Thread, Thrown, Value, boundary, partial};

use super::errors::operand_description;
use super::{call_handler, metamethod, operand_error, runtime_error};
use crate::event::Event;
use crate::inspect::Operation;
use crate::number::{self, Number};
use crate::numeric::{self, Operator};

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
    exact_integer(to_number(value)?)
}

#[partial]
#[inline(always)]
pub(crate) fn is_number(value: Value) -> bool {
    value.tag() == Tag::Int || value.tag() == Tag::Float
}

#[partial]
#[inline]
pub(crate) fn exact_integer(number: Value) -> Option<i64> {
    match number.as_float() {
        Some(float) => numeric::float_to_integer(float),
        None => number.as_int(),
    }
}

fn apply<O: Operator>(left: Value, right: Value) -> Option<Value> {
    let widen = |value: Value| value.as_float().or_else(|| Some(value.as_int()? as f64));
    match (left.as_int(), right.as_int()) {
        (Some(left), Some(right)) => O::on_integers(left, right),
        _ if O::IS_BITWISE => O::on_integers(exact_integer(left)?, exact_integer(right)?),
        _ => O::on_floats(widen(left)?, widen(right)?),
    }
}

/// The result, unless an operand is no number or the operation is an error. A unary one takes its operand twice.
#[boundary(pure)]
pub fn arithmetic_on_numbers(event: Event, left: Value, right: Value) -> Option<Value> {
    let operation = match event {
        Event::Add => apply::<numeric::Add>,
        Event::Subtract => apply::<numeric::Subtract>,
        Event::Multiply => apply::<numeric::Multiply>,
        Event::Modulo => apply::<numeric::Modulo>,
        Event::Power => apply::<numeric::Power>,
        Event::Divide => apply::<numeric::Divide>,
        Event::FloorDivide => apply::<numeric::FloorDivide>,
        Event::Negate => apply::<numeric::Negate>,
        Event::BitAnd => apply::<numeric::BitAnd>,
        Event::BitOr => apply::<numeric::BitOr>,
        Event::BitXor => apply::<numeric::BitXor>,
        Event::ShiftLeft => apply::<numeric::ShiftLeft>,
        Event::ShiftRight => apply::<numeric::ShiftRight>,
        Event::BitNot => apply::<numeric::BitNot>,
        _ => return None,
    };
    operation(left, right)
}

/// The operator of an arithmetic or bitwise event. A unary one takes its operand twice.
#[boundary]
pub fn arithmetic(thread: &Thread, event: Event, left: Value, right: Value) -> Result<Value, Thrown> {
    if let Some(result) = arithmetic_on_numbers(event, left, right) {
        return Ok(result);
    }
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
        let name = operand_description(thread, operation, Some(usize::from(exact_integer(left).is_some())));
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
