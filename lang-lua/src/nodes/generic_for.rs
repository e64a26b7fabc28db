//! The `for` that iterates. It runs `next` and `ipairs` itself, with no call.

use perigord_runtime::{
    BranchProfile, Child, Cursor, ElementRead, Flow, Frame, Loop, LoopConditionProfile, Node, Statement, Tag, Thrown,
    Value, Values, explode, partial,
};

use super::calls::Invocation;
use super::closing::Closer;
use super::variables::DeclareList;
use crate::state::lua;

/// In the slot of the closing value: the iterator is `next`, and the control slot holds a cursor instead of a key.
const BY_CURSOR: Value = Value::NULL;

/// Its slots are the iterator, its state, the control value, the closing value and the variables.
#[derive(Node)]
pub(crate) struct GenericPass {
    pub(crate) slot: usize,
    pub(crate) variables: usize,
    pub(crate) traverses: BranchProfile,
    pub(crate) indexes: BranchProfile,
    pub(crate) calls: BranchProfile,
    pub(crate) goes_on: LoopConditionProfile,
    pub(crate) body: Child<dyn Statement>,
    pub(crate) elements: ElementRead,
    pub(crate) invocation: Invocation,
}

#[partial]
impl Statement for GenericPass {
    #[inline(always)]
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let Flow::Normal = self.advance(frame)? else { return Ok(Flow::Break) };
        let flow = self.body.execute(frame)?;
        if let Flow::Normal = flow {
            frame.truncate(self.slot + 4);
        }
        Ok(flow)
    }
}

#[partial]
impl GenericPass {
    /// Pushes the variables, or breaks.
    #[inline(always)]
    fn advance(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let (state, control) = (frame.get(self.slot + 1), frame.get(self.slot + 2));
        // No other path can take a cursor, so no profile may skip this test.
        if frame.get(self.slot + 3).tag() == Tag::Null {
            self.traverses.enter();
            if let Some(table) = state.as_object() {
                let entry =
                    table.counted_entry_from(frame, self.invocation.cases.site, Cursor(control.payload() as i64))?;
                return Ok(self.bind(frame, !entry.key.is_nil(), Value::int(entry.next.0), entry.key, entry.value));
            }
        }
        if self.indexes.is_entered()
            && frame.get(self.slot).is_identical(Value::function(lua(frame.thread()).ipairs_step))
            && let Some(table) = state.as_object()
            && let Some(previous) = control.as_int()
            && !lua(frame.thread()).hooks.are_active()
        {
            let key = previous.wrapping_add(1);
            let value = self.elements.get_int(table, key);
            if !value.is_nil() || table.class().is_none() {
                return Ok(self.bind(frame, !value.is_nil(), Value::int(key), Value::int(key), value));
            }
        }
        self.call_iterator(frame, state, control)
    }

    #[inline(always)]
    fn bind(&self, frame: &Frame, goes_on: bool, control: Value, key: Value, value: Value) -> Flow {
        if !self.goes_on.profile(goes_on) {
            return Flow::Break;
        }
        frame.set(self.slot + 2, control);
        frame.push(key);
        for index in explode(1..self.variables) {
            frame.push(if index == 1 { value } else { Value::NIL });
        }
        Flow::Normal
    }

    #[inline(never)]
    fn call_iterator(&self, frame: &Frame, state: Value, control: Value) -> Result<Flow, Thrown> {
        self.calls.enter();
        frame.push(frame.get(self.slot));
        frame.push(state);
        frame.push(control);
        let values = self.invocation.all(frame, self.slot + 4, Values::NONE)?;
        let first = values.first();
        if !self.goes_on.profile(!first.is_nil()) {
            return Ok(Flow::Break);
        }
        frame.set(self.slot + 2, first);
        frame.push(first);
        for index in explode(1..self.variables) {
            frame.push(values.get(index));
        }
        Ok(Flow::Normal)
    }
}

#[derive(Node)]
pub(crate) struct GenericFor {
    pub(crate) state: &'static DeclareList,
    pub(crate) closer: Closer,
    pub(crate) passes: Loop<GenericPass>,
}

#[partial]
impl Statement for GenericFor {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let (slot, lua, pass) = (frame.top(), lua(frame.thread()), self.passes.body());
        self.state.push(frame)?;
        self.closer.open(frame)?;
        let iterator = frame.get(slot);
        if iterator.is_identical(Value::function(lua.ipairs_step)) {
            pass.indexes.enter();
        } else if iterator.is_identical(Value::function(lua.next))
            && frame.get(slot + 1).tag() == Tag::Object
            && frame.get(slot + 2).is_nil()
            && frame.get(slot + 3).is_nil()
            && !lua.hooks.are_active()
        {
            pass.traverses.enter();
            frame.set(slot + 2, Value::int(Cursor::START.0));
            frame.set(slot + 3, BY_CURSOR);
        }
        let flow = self.closer.leave(frame, self.passes.run(frame))?;
        if let Flow::Normal = flow {
            frame.truncate(slot);
        }
        Ok(flow)
    }
}
