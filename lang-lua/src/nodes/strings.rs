//! Concatenation and length.

use perigord_runtime::{
    BranchProfile, Expression, Frame, Gc, Node, Object, Operand, Slice, Str, Tag, Thread, Thrown, Value, Values,
    explode, partial, specialize,
};

use super::metamethod::Metamethod;
use super::operands::Pair;
use crate::event::Event;
use crate::inspect::Operation;
use crate::semantics::{call_handler, concatenate, join, join_two, metamethod, operand_error};

#[derive(Node)]
pub(crate) struct ConcatTwo {
    pub(crate) operands: Pair,
    pub(crate) cases: ConcatCases,
}

#[specialize(cases = ConcatCases, operands = self.operands.evaluate(frame)?, holds(site: u32), uncached = join)]
impl ConcatTwo {
    #[case(guard = left.tag() <= Tag::Str && right.tag() <= Tag::Str)]
    fn texts(thread: &Thread, left: Value, right: Value) -> Option<Gc<Str>> {
        join_two(thread, left, right)
    }

    #[case(rare, independent, guard = left.tag() > Tag::Str || right.tag() > Tag::Str)]
    #[case(child(handler: Metamethod = Metamethod::new(thread, Event::Concat, self.cases.site)))]
    fn metamethod(frame: &Frame, left: Value, right: Value, handler: &Metamethod) -> Result<Option<Value>, Thrown> {
        handler.try_either(frame, left, right)
    }

    #[fallback]
    fn others(thread: &Thread, left: Value, right: Value) -> Result<Value, Thrown> {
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

#[derive(Node)]
pub(crate) struct Length {
    pub(crate) operand: Operand,
    pub(crate) cases: LengthCases,
}

#[specialize(cases = LengthCases, children(operand), holds(site: u32), uncached = of)]
impl Length {
    #[case]
    fn table(table: Gc<Object>) -> Option<i64> {
        if table.class().is_none() && !table.is_sparse() { Some(table.length() as i64) } else { None }
    }

    #[case]
    fn string(text: Gc<Str>) -> i64 {
        text.len() as i64
    }

    #[case(rare, child(len: Metamethod = Metamethod::new(thread, Event::Length, self.cases.site)))]
    fn metamethod(frame: &Frame, value: Value, len: &Metamethod) -> Result<Option<Value>, Thrown> {
        let handler = len.of(frame.thread(), value);
        match (handler.as_function(), value.as_object()) {
            (Some(handler), _) => Ok(Some(len.apply(frame, handler, value, value)?)),
            (None, Some(table)) if handler.is_nil() => Ok(Some(Value::int(table.length() as i64))),
            _ => Ok(None),
        }
    }

    #[fallback]
    #[boundary]
    fn others(thread: &Thread, value: Value) -> Result<Value, Thrown> {
        let handler = metamethod(thread, value, Event::Length);
        match value.as_object() {
            _ if !handler.is_nil() => call_handler(thread, handler, &[value, value]),
            Some(table) => Ok(Value::int(table.length() as i64)),
            None => Err(operand_error(thread, "get length of", value, Operation::Event(Event::Length), Some(0))),
        }
    }
}
