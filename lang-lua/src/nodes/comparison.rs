//! Order and equality. A condition asks these nodes for a `bool`, so no value is made.

use std::marker::PhantomData;

use perigord_runtime::{
    Expression, Frame, Gc, Node, Object, Operand, Str, Tag, Thread, Thrown, Value, in_interpreter, partial, specialize,
};

use super::metamethod::Metamethod;
use super::operands::{Operands, Pair};
use crate::event::Event;
use crate::numeric::{Less, Order, order_float_int, order_int_float};
use crate::semantics::work::count_comparison;
use crate::semantics::{equal_by_metamethod, is_number, order_by_metamethod, raw_equals};

#[derive(Node)]
#[node(name = O::NAME)]
pub(crate) struct Compare<O: Order> {
    pub(crate) operands: Pair,
    pub(crate) cases: CompareCases,
    pub(crate) order: PhantomData<O>,
}

#[partial]
impl<O: Order> Expression for Compare<O> {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        Ok(Value::bool(self.nested(frame)?))
    }

    fn test(&self, frame: &Frame) -> Result<bool, Thrown> {
        if in_interpreter()
            && let Some(operands) = self.operands.at_hand(frame)
        {
            return self.of(frame, operands);
        }
        self.nested(frame)
    }
}

#[specialize(cases = CompareCases, result = bool, holds(site: u32, swapped: bool), uncached = holds)]
impl<O: Order> Compare<O> {
    #[inline(never)]
    fn nested(&self, frame: &Frame) -> Result<bool, Thrown> {
        self.of(frame, self.operands.evaluate(frame)?)
    }

    /// `a > b` is `b < a`, with its operands `swapped` once they have been evaluated.
    #[inline(always)]
    fn of(&self, frame: &Frame, (first, second): (Value, Value)) -> Result<bool, Thrown> {
        let (left, right) = if self.cases.swapped { (second, first) } else { (first, second) };
        self.execute(frame, left, right)
    }

    #[case]
    fn integers(left: i64, right: i64) -> bool {
        O::of_integers(left, right)
    }

    #[case]
    fn floats(left: f64, right: f64) -> bool {
        O::of_floats(left, right)
    }

    #[case(rare)]
    fn float_and_integer(left: f64, right: i64) -> bool {
        order_float_int::<O>(left, right)
    }

    #[case]
    fn integer_and_float(left: i64, right: f64) -> bool {
        order_int_float::<O>(left, right)
    }

    #[case]
    fn strings(thread: &Thread, left: Gc<Str>, right: Gc<Str>) -> Result<bool, Thrown> {
        count_comparison(thread, left, right, false)?;
        Ok(O::of_integers(left.compare(right), 0))
    }

    #[case(independent, guard = left.tag() > Tag::Str || right.tag() > Tag::Str)]
    #[case(child(handler: Metamethod = Metamethod::new(thread, O::EVENT, self.cases.site)))]
    fn metamethod(frame: &Frame, left: Value, right: Value, handler: &Metamethod) -> Result<Option<bool>, Thrown> {
        let Some(answer) = handler.try_either(frame, left, right)? else { return Ok(None) };
        Ok(Some(answer.is_truthy()))
    }

    #[fallback]
    fn others(thread: &Thread, left: Value, right: Value) -> Result<bool, Thrown> {
        order_by_metamethod(thread, O::EVENT, left, right)
    }
}

pub(crate) fn less_than(thread: &Thread, left: Value, right: Value) -> Result<bool, Thrown> {
    Compare::<Less>::holds(thread, left, right)
}

/// `==` or `~=` with a constant that equals only itself: nil, a boolean or a short string.
#[derive(Node)]
pub(crate) struct Is {
    pub(crate) operand: Operand,
    pub(crate) constant: Value,
    pub(crate) negated: bool,
}

#[partial]
impl Expression for Is {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        Ok(Value::bool(self.test(frame)?))
    }

    fn test(&self, frame: &Frame) -> Result<bool, Thrown> {
        let value = self.operand.evaluate(frame)?;
        let same = value.tag() == self.constant.tag()
            && (self.constant.is_nil() || value.payload() == self.constant.payload());
        Ok(same != self.negated)
    }
}

#[derive(Node)]
pub(crate) struct Equal {
    pub(crate) operands: Pair,
    pub(crate) cases: EqualCases,
}

#[partial]
impl Expression for Equal {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        Ok(Value::bool(self.nested(frame)?))
    }

    fn test(&self, frame: &Frame) -> Result<bool, Thrown> {
        if in_interpreter()
            && let Some(operands) = self.operands.at_hand(frame)
        {
            return self.of(frame, operands);
        }
        self.nested(frame)
    }
}

#[specialize(cases = EqualCases, result = bool, holds(site: u32, negated: bool), uncached = holds)]
impl Equal {
    #[inline(never)]
    fn nested(&self, frame: &Frame) -> Result<bool, Thrown> {
        self.of(frame, self.operands.evaluate(frame)?)
    }

    #[inline(always)]
    fn of(&self, frame: &Frame, (left, right): (Value, Value)) -> Result<bool, Thrown> {
        Ok(self.execute(frame, left, right)? != self.cases.negated)
    }

    #[case]
    fn integers(left: i64, right: i64) -> bool {
        left == right
    }

    #[case(rare)]
    fn strings(thread: &Thread, left: Gc<Str>, right: Gc<Str>) -> Result<bool, Thrown> {
        count_comparison(thread, left, right, true)?;
        Ok(left.equals(right))
    }

    #[case]
    fn tables(left: Gc<Object>, right: Gc<Object>) -> Option<bool> {
        if left == right {
            return Some(true);
        }
        if left.class().is_none() && right.class().is_none() { Some(false) } else { None }
    }

    #[case(child(eq: Metamethod = Metamethod::new(thread, Event::Equal, self.cases.site)))]
    #[inline(never)]
    fn metamethod(frame: &Frame, left: Gc<Object>, right: Gc<Object>, eq: &Metamethod) -> Result<Option<bool>, Thrown> {
        let (left, right) = (Value::object(left), Value::object(right));
        let handler = eq.of_either(frame.thread(), left, right);
        match handler.as_function() {
            Some(handler) => Ok(Some(eq.apply(frame, handler, left, right)?.is_truthy())),
            None => Ok(if handler.is_nil() { Some(false) } else { None }),
        }
    }

    #[case(independent, guard = is_identity_enough(left, right))]
    fn identities(left: Value, right: Value) -> bool {
        left.is_identical(right)
    }

    #[case(independent, guard = is_number(left) && is_number(right))]
    #[case(guard = left.tag() == Tag::Float || right.tag() == Tag::Float)]
    fn numbers(left: Value, right: Value) -> bool {
        raw_equals(left, right)
    }

    #[fallback]
    fn others(thread: &Thread, left: Value, right: Value) -> Result<bool, Thrown> {
        equal_by_metamethod(thread, left, right)
    }
}

/// Whether the two are equal only if they are identical, and no other case is meant for them.
#[partial]
#[inline(always)]
fn is_identity_enough(left: Value, right: Value) -> bool {
    if left.tag() != right.tag() {
        !(is_number(left) && is_number(right))
    } else if left.tag() == Tag::Host {
        left.is_identical(right)
    } else {
        !matches!(left.tag(), Tag::Int | Tag::Float | Tag::Str | Tag::Object)
    }
}
