//! Arithmetic and bitwise operators. Strings take part through their metatable.

use std::marker::PhantomData;

use perigord_runtime::{Expression, Frame, Node, Thread, Thrown, Value, in_interpreter, partial, specialize};

use super::metamethod::Metamethod;
use super::operands::Operands;
use crate::numeric::Operator;
use crate::semantics::{Whole, arithmetic_by_metamethod, is_number};

#[derive(Node)]
#[node(name = O::NAME)]
pub(crate) struct Arithmetic<O: Operator, P: Operands> {
    pub(crate) operands: P,
    pub(crate) cases: ArithmeticCases,
    pub(crate) operator: PhantomData<O>,
}

#[partial]
impl<O: Operator, P: Operands> Expression for Arithmetic<O, P> {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        if in_interpreter()
            && let Some((left, right)) = P::at_hand(&self.operands, frame)
        {
            return self.execute(frame, left, right);
        }
        self.nested(frame)
    }
}

#[specialize(cases = ArithmeticCases, holds(site: u32), uncached = compute)]
impl<O: Operator, P: Operands> Arithmetic<O, P> {
    #[inline(never)]
    fn nested(&self, frame: &Frame) -> Result<Value, Thrown> {
        let (left, right) = P::pair(&self.operands, frame)?;
        self.execute(frame, left, right)
    }

    /// It declines to divide by zero.
    #[case]
    fn integers(left: i64, right: i64) -> Option<Value> {
        O::on_integers(left, right)
    }

    #[case(guard = !O::IS_BITWISE)]
    fn floats(left: f64, right: f64) -> Option<Value> {
        O::on_floats(left, right)
    }

    #[case(guard = !O::IS_BITWISE)]
    fn float_and_integer(left: f64, right: i64) -> Option<Value> {
        O::on_floats(left, right as f64)
    }

    #[case(guard = !O::IS_BITWISE)]
    fn integer_and_float(left: i64, right: f64) -> Option<Value> {
        O::on_floats(left as f64, right)
    }

    #[case(independent, guard = O::IS_BITWISE)]
    fn whole_numbers(left: Whole, right: Whole) -> Option<Value> {
        O::on_integers(left.0, right.0)
    }

    #[case(rare, independent, guard = !(is_number(left) && is_number(right)))]
    #[case(child(handler: Metamethod = Metamethod::new(thread, O::EVENT, self.cases.site)))]
    fn metamethod(frame: &Frame, left: Value, right: Value, handler: &Metamethod) -> Result<Option<Value>, Thrown> {
        handler.try_either(frame, left, right)
    }

    #[fallback]
    fn others(thread: &Thread, left: Value, right: Value) -> Result<Value, Thrown> {
        arithmetic_by_metamethod(thread, O::EVENT, left, right)
    }
}
