//! Finding and calling a metamethod through caches, so that it is inlined like any other function.

use perigord_runtime::{
    BranchProfile, CallNode, ClassProfile, Closure, FieldRead, Frame, Gc, Node, Part, Thread, Thrown, Value, Values,
    partial,
};

use crate::event::Event;
use crate::semantics::{is_number, metatable};

#[derive(Node, Part)]
pub(crate) struct Metamethod {
    of_table: BranchProfile,
    of_string: BranchProfile,
    of_number: BranchProfile,
    of_other: BranchProfile,
    /// Each of those others keeps its metatable in another place, and a site seldom sees two of them.
    other_class: ClassProfile,
    on_the_right: BranchProfile,
    read: FieldRead,
    pub(super) call: CallNode,
}

#[partial]
impl Metamethod {
    #[native]
    pub(super) fn new(thread: &Thread, event: Event, site: u32) -> Self {
        let ([of_table, of_string, of_number, of_other, on_the_right], other_class) = Default::default();
        let (read, call) = (FieldRead::new(event.key_string(thread)), CallNode::new(site));
        Metamethod { of_table, of_string, of_number, of_other, other_class, on_the_right, read, call }
    }

    /// The value's handler, or nil.
    #[inline]
    pub(super) fn of(&self, thread: &Thread, value: Value) -> Value {
        let found = if let Some(table) = value.as_object() {
            self.of_table.enter();
            table.class()
        } else if let Some(text) = value.as_str() {
            self.of_string.enter();
            metatable(thread, Value::str(text))
        } else {
            self.of_other.enter();
            metatable(thread, self.other_class.profile(thread, value))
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
            self.of_number.enter();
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
        self.on_the_right.enter();
        self.of(thread, right)
    }

    /// Calls that handler, if it is a function.
    #[inline(never)]
    pub(super) fn try_either(&self, frame: &Frame, left: Value, right: Value) -> Result<Option<Value>, Thrown> {
        let Some(handler) = self.of_either(frame.thread(), left, right).as_function() else { return Ok(None) };
        Ok(Some(self.apply(frame, handler, left, right)?))
    }

    #[inline(always)]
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
