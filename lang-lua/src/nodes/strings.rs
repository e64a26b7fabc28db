//! Concatenation and length.

use perigord_runtime::{
    BranchProfile, Expression, Frame, Node, Operand, Paths, Slice, Tag, Thrown, Value, Values, explode, partial,
};

use super::metamethod::Cases;
use super::operands::Pair;
use crate::semantics::{concatenate, join, join_two, length};

#[derive(Node)]
pub(crate) struct ConcatTwo {
    pub(crate) operands: Pair,
    pub(crate) joins: BranchProfile,
    pub(crate) cases: Cases,
}

#[partial]
impl Expression for ConcatTwo {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let (left, right) = self.operands.evaluate(frame)?;
        let thread = frame.thread();
        if left.tag() <= Tag::Str && right.tag() <= Tag::Str {
            self.joins.enter();
            if let Some(joined) = join_two(thread, left, right) {
                return Ok(Value::str(joined));
            }
        } else if let Some(metamethod) = self.cases.metamethod.get()
            && let Some(handler) = metamethod.of_either(thread, left, right).as_function()
        {
            return metamethod.apply(frame, handler, left, right);
        }
        self.cases.miss(frame, left, right);
        concatenate(thread, Values::two(thread, left, right))
    }
}

/// Three parts or more, joined with no string in between.
#[derive(Node)]
pub(crate) struct Concat {
    pub(crate) first: Operand,
    pub(crate) others: Slice<Operand>,
    pub(crate) site: u32,
    pub(crate) general: BranchProfile,
}

#[partial]
impl Expression for Concat {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let first = self.first.evaluate(frame)?;
        let start = frame.top();
        frame.push(first);
        for part in explode(&self.others) {
            frame.push(part.evaluate(frame)?);
        }
        let parts = Values::pop(frame, start);
        if let Some(joined) = join(frame.thread(), parts) {
            return Ok(Value::str(joined));
        }
        self.general.enter();
        frame.at(self.site);
        concatenate(frame.thread(), parts)
    }
}

const OF_TABLE: u16 = 1;
const OF_STRING: u16 = 2;

#[derive(Node)]
pub(crate) struct Length {
    pub(crate) operand: Operand,
    pub(crate) paths: Paths,
    pub(crate) cases: Cases,
}

#[partial]
impl Expression for Length {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let value = self.operand.evaluate(frame)?;
        if let Some(table) = value.as_object() {
            self.paths.enter(OF_TABLE);
            if table.class().is_none() {
                return Ok(Value::int(table.length() as i64));
            }
        } else if let Some(text) = value.as_str() {
            self.paths.enter(OF_STRING);
            return Ok(Value::int(text.len() as i64));
        }
        self.ask(frame, value)
    }
}

#[partial]
impl Length {
    #[inline(never)]
    fn ask(&self, frame: &Frame, value: Value) -> Result<Value, Thrown> {
        if let Some(metamethod) = self.cases.metamethod.get() {
            let handler = metamethod.of(frame.thread(), value);
            if let Some(handler) = handler.as_function() {
                return metamethod.apply(frame, handler, value, value);
            }
            if handler.is_nil()
                && let Some(table) = value.as_object()
            {
                return Ok(Value::int(table.length() as i64));
            }
        }
        self.cases.miss(frame, value, value);
        length(frame.thread(), value)
    }
}
