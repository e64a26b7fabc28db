//! Order and equality. A condition asks these nodes for a `bool`, so no value is made.

use std::marker::PhantomData;

use perigord_runtime::{Expression, Frame, Node, Operand, Paths, Tag, Thrown, Value, partial};

use super::metamethod::{Cases, FLOAT_AND_INTEGER, FLOATS, INTEGER_AND_FLOAT, INTEGERS, STRINGS};
use super::operands::Pair;
use crate::event::Event;
use crate::numeric::{Order, order_float_int, order_int_float};
use crate::semantics::work::{equality_work, text_length};
use crate::semantics::{equals, is_number, less_equal, less_than, raw_equals};

#[derive(Node)]
pub(crate) struct Compare<O> {
    pub(crate) operands: Pair,
    /// `a > b` is `b < a`.
    pub(crate) swapped: bool,
    pub(crate) cases: Cases,
    pub(crate) order: PhantomData<O>,
}

#[partial]
impl<O: Order> Expression for Compare<O> {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        Ok(Value::bool(self.test(frame)?))
    }

    fn test(&self, frame: &Frame) -> Result<bool, Thrown> {
        let (first, second) = self.operands.evaluate(frame)?;
        let (left, right) = if self.swapped { (second, first) } else { (first, second) };
        if self.cases.seen.has(INTEGERS)
            && let Some(left) = left.as_int()
            && let Some(right) = right.as_int()
        {
            return Ok(O::of_integers(left, right));
        }
        if self.cases.seen.has(FLOATS)
            && let Some(left) = left.as_float()
            && let Some(right) = right.as_float()
        {
            return Ok(O::of_floats(left, right));
        }
        self.compare_others(frame, left, right)
    }
}

#[partial]
impl<O: Order> Compare<O> {
    #[inline(never)]
    fn compare_others(&self, frame: &Frame, left: Value, right: Value) -> Result<bool, Thrown> {
        let (thread, seen) = (frame.thread(), &self.cases.seen);
        if seen.has(FLOAT_AND_INTEGER)
            && let Some(left) = left.as_float()
            && let Some(right) = right.as_int()
        {
            return Ok(order_float_int::<O>(left, right));
        }
        if seen.has(INTEGER_AND_FLOAT)
            && let Some(left) = left.as_int()
            && let Some(right) = right.as_float()
        {
            return Ok(order_int_float::<O>(left, right));
        }
        if thread.counts_work() {
            frame.work(self.cases.site, text_length(left).min(text_length(right)))?;
        }
        if seen.has(STRINGS)
            && let Some(left) = left.as_str()
            && let Some(right) = right.as_str()
        {
            return Ok(O::of_integers(left.compare(right), 0));
        }
        if let Some(metamethod) = self.cases.metamethod.get()
            && (left.tag() > Tag::Str || right.tag() > Tag::Str)
            && let Some(handler) = metamethod.of_either(thread, left, right).as_function()
        {
            return Ok(metamethod.apply(frame, handler, left, right)?.is_truthy());
        }
        self.cases.miss(frame, left, right);
        if O::EVENT == Event::Less { less_than(thread, left, right) } else { less_equal(thread, left, right) }
    }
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

const TWO_INTEGERS: u16 = 1;
const TWO_STRINGS: u16 = 2;
const TWO_TABLES: u16 = 4;
const TWO_HOSTS: u16 = 8;
const NUMBERS: u16 = 16;
const IDENTITIES: u16 = 32;
const WITH_METATABLE: u16 = 64;

#[derive(Node)]
pub(crate) struct Equal {
    pub(crate) operands: Pair,
    pub(crate) negated: bool,
    pub(crate) paths: Paths,
    pub(crate) cases: Cases,
}

#[partial]
impl Expression for Equal {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        Ok(Value::bool(self.test(frame)?))
    }

    fn test(&self, frame: &Frame) -> Result<bool, Thrown> {
        let (left, right) = self.operands.evaluate(frame)?;
        if let Some(left) = left.as_int()
            && let Some(right) = right.as_int()
        {
            self.paths.enter(TWO_INTEGERS);
            return Ok((left == right) != self.negated);
        }
        Ok(self.equal_others(frame, left, right)? != self.negated)
    }
}

#[partial]
impl Equal {
    #[inline(never)]
    fn equal_others(&self, frame: &Frame, left: Value, right: Value) -> Result<bool, Thrown> {
        if let Some(left) = left.as_str()
            && let Some(right) = right.as_str()
        {
            self.paths.enter(TWO_STRINGS);
            if frame.thread().counts_work() {
                frame.work(self.cases.site, equality_work(Value::str(left), Value::str(right)))?;
            }
            return Ok(left.equals(right));
        }
        if let Some(first) = left.as_object()
            && let Some(second) = right.as_object()
        {
            self.paths.enter(TWO_TABLES);
            if first == second {
                return Ok(true);
            }
            if first.class().is_none() && second.class().is_none() {
                return Ok(false);
            }
            self.paths.enter(WITH_METATABLE);
            return self.ask(frame, Value::object(first), Value::object(second));
        }
        if is_number(left) && is_number(right) {
            self.paths.enter(NUMBERS);
            return Ok(raw_equals(left, right));
        }
        if left.tag() == Tag::Host && right.tag() == Tag::Host && !left.is_identical(right) {
            self.paths.enter(TWO_HOSTS);
            self.cases.miss(frame, left, right);
            return equals(frame.thread(), left, right);
        }
        self.paths.enter(IDENTITIES);
        Ok(left.is_identical(right))
    }

    fn ask(&self, frame: &Frame, left: Value, right: Value) -> Result<bool, Thrown> {
        if let Some(metamethod) = self.cases.metamethod.get() {
            let handler = metamethod.of_either(frame.thread(), left, right);
            if handler.is_nil() {
                return Ok(false);
            }
            if let Some(handler) = handler.as_function() {
                return Ok(metamethod.apply(frame, handler, left, right)?.is_truthy());
            }
        }
        self.cases.miss(frame, left, right);
        equals(frame.thread(), left, right)
    }
}
