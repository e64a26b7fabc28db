//! Finding and calling a metamethod through caches, so that it is inlined like any other function.

use perigord_runtime::{
    CallNode, Closure, FieldRead, Fields, Frame, Gc, Node, Part, Paths, Tag, Thread, Thrown, Value, Values,
    in_interpreter, partial, unexpected,
};

use crate::event::Event;
use crate::semantics::{is_number, metatable};
use crate::state::Lazy;

const OF_TABLE: u16 = 1;
const OF_STRING: u16 = 2;
const OF_OTHER: u16 = 4;
const OF_NUMBER: u16 = 8;
const ON_THE_RIGHT: u16 = 16;

#[derive(Node, Part)]
pub(crate) struct Metamethod {
    paths: Paths,
    read: FieldRead,
    pub(super) call: CallNode,
}

#[partial]
impl Metamethod {
    #[native]
    pub(super) fn new(thread: &Thread, event: Event, site: u32) -> Self {
        Metamethod {
            paths: Paths::default(),
            read: FieldRead::new(event.key_string(thread)),
            call: CallNode::new(site),
        }
    }

    /// The value's handler, or nil.
    #[inline]
    pub(super) fn of(&self, thread: &Thread, value: Value) -> Value {
        let found = if let Some(table) = value.as_object() {
            self.paths.enter(OF_TABLE);
            table.class()
        } else if let Some(text) = value.as_str() {
            self.paths.enter(OF_STRING);
            metatable(thread, Value::str(text))
        } else {
            self.paths.enter(OF_OTHER);
            metatable(thread, value)
        };
        match found {
            Some(found) => self.read.get_own(thread, found),
            None => Value::NIL,
        }
    }

    /// The left operand's handler, or else the right one's.
    #[inline]
    pub(super) fn of_either(&self, thread: &Thread, left: Value, right: Value) -> Value {
        let handler = if is_number(left) {
            self.paths.enter(OF_NUMBER);
            match metatable(thread, Value::int(0)) {
                Some(numbers) => self.read.get_own(thread, numbers),
                None => Value::NIL,
            }
        } else {
            self.of(thread, left)
        };
        if !handler.is_nil() {
            return handler;
        }
        self.paths.enter(ON_THE_RIGHT);
        self.of(thread, right)
    }

    #[inline]
    pub(super) fn apply(
        &self,
        frame: &Frame,
        handler: Gc<Closure>,
        left: Value,
        right: Value,
    ) -> Result<Value, Thrown> {
        let window = frame.top();
        frame.push(Value::function(handler));
        frame.push(left);
        frame.push(right);
        self.call.call(frame, window, handler, Values::NONE)
    }
}

pub(super) const INTEGERS: u16 = 1;
pub(super) const FLOATS: u16 = 2;
pub(super) const INTEGER_AND_FLOAT: u16 = 4;
pub(super) const FLOAT_AND_INTEGER: u16 = 8;
pub(super) const STRINGS: u16 = 16;
/// A case that no path of the node computes, which is mostly an error.
const GENERAL: u16 = 32;

/// The kinds of operand that an operator has seen.
#[derive(Fields, Part)]
pub(crate) struct Cases {
    pub(super) seen: Paths,
    event: Event,
    pub(super) site: u32,
    pub(super) metamethod: Lazy<Metamethod>,
}

#[partial]
impl Cases {
    #[native]
    pub(crate) fn new(event: Event, site: u32) -> Self {
        Cases { seen: Paths::default(), event, site, metamethod: Lazy::default() }
    }

    /// Comes before the general operation, when no known case applies.
    #[inline(always)]
    pub(super) fn miss(&self, frame: &Frame, left: Value, right: Value) {
        if in_interpreter() || !self.seen.has(GENERAL) {
            unexpected();
            self.learn(frame.thread(), frame.function(), left, right);
        }
        frame.at(self.site);
    }

    #[boundary(allocates)]
    #[cold]
    fn learn(&self, thread: &Thread, owner: Gc<Closure>, left: Value, right: Value) {
        let is_order = matches!(self.event, Event::Less | Event::LessEqual);
        let case = match (left.tag(), right.tag()) {
            _ if matches!(self.event, Event::Concat | Event::Length | Event::Equal) => None,
            (Tag::Int, Tag::Int) => Some(INTEGERS),
            (Tag::Float, Tag::Float) => Some(FLOATS),
            (Tag::Int, Tag::Float) => Some(INTEGER_AND_FLOAT),
            (Tag::Float, Tag::Int) => Some(FLOAT_AND_INTEGER),
            (Tag::Str, Tag::Str) if is_order => Some(STRINGS),
            _ => None,
        };
        match case {
            Some(case) if !self.seen.has(case) => self.seen.enter(case),
            None if self.metamethod.get().is_none() => {
                self.metamethod.fill(thread, owner, || Metamethod::new(thread, self.event, self.site));
            }
            _ => self.seen.enter(GENERAL),
        }
    }
}
