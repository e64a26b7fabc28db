//! Arithmetic and bitwise operators.

use std::marker::PhantomData;

use perigord_runtime::{Expression, Frame, Node, Operand, Thrown, Value, partial};

use super::metamethod::{Cases, FLOAT_AND_INTEGER, FLOATS, INTEGER_AND_FLOAT, INTEGERS};
use super::operands::Pair;
use crate::event::Event;
use crate::numeric::Operator;
use crate::semantics::{arithmetic, exact_integer, is_number};

#[derive(Node)]
pub(crate) struct Binary<O> {
    pub(crate) operands: Pair,
    pub(crate) cases: Cases,
    pub(crate) operator: PhantomData<O>,
}

#[partial]
impl<O: Operator> Expression for Binary<O> {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let (left, right) = self.operands.evaluate(frame)?;
        compute::<O>(&self.cases, frame, left, right)
    }
}

#[derive(Node)]
pub(crate) struct Unary<O> {
    pub(crate) operand: Operand,
    pub(crate) cases: Cases,
    pub(crate) operator: PhantomData<O>,
}

#[partial]
impl<O: Operator> Expression for Unary<O> {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let value = self.operand.evaluate(frame)?;
        compute::<O>(&self.cases, frame, value, value)
    }
}

#[partial]
#[inline(always)]
fn compute<O: Operator>(cases: &Cases, frame: &Frame, left: Value, right: Value) -> Result<Value, Thrown> {
    if cases.seen.has(INTEGERS)
        && let Some(left) = left.as_int()
        && let Some(right) = right.as_int()
        && let Some(result) = O::on_integers(left, right)
    {
        return Ok(result);
    }
    if O::IS_BITWISE {
        if cases.seen.has(FLOATS | INTEGER_AND_FLOAT | FLOAT_AND_INTEGER)
            && let Some(left) = exact_integer(left)
            && let Some(right) = exact_integer(right)
            && let Some(result) = O::on_integers(left, right)
        {
            return Ok(result);
        }
    } else if let Some((left, right)) = as_floats(cases, left, right)
        && let Some(result) = O::on_floats(left, right)
    {
        return Ok(result);
    }
    delegate(cases, frame, O::EVENT, left, right)
}

#[partial]
#[inline(always)]
fn as_floats(cases: &Cases, left: Value, right: Value) -> Option<(f64, f64)> {
    if cases.seen.has(FLOATS)
        && let Some(left) = left.as_float()
        && let Some(right) = right.as_float()
    {
        Some((left, right))
    } else if cases.seen.has(FLOAT_AND_INTEGER)
        && let Some(left) = left.as_float()
        && let Some(right) = right.as_int()
    {
        Some((left, right as f64))
    } else if cases.seen.has(INTEGER_AND_FLOAT)
        && let Some(left) = left.as_int()
        && let Some(right) = right.as_float()
    {
        Some((left as f64, right))
    } else {
        None
    }
}

#[partial]
#[inline(never)]
fn delegate(cases: &Cases, frame: &Frame, event: Event, left: Value, right: Value) -> Result<Value, Thrown> {
    if let Some(metamethod) = cases.metamethod.get()
        && !(is_number(left) && is_number(right))
        && let Some(handler) = metamethod.of_either(frame.thread(), left, right).as_function()
    {
        return metamethod.apply(frame, handler, left, right);
    }
    cases.miss(frame, left, right);
    arithmetic(frame.thread(), event, left, right)
}
