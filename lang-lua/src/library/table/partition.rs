//! The inner loops of `table.sort`, as a function of nodes. Each order has one of its own, so the order is inlined into it.

use perigord_runtime::{
    BranchProfile, CallNode, Closure, ElementRead, ElementWrite, Flow, Frame, Gc, Loop, LoopConditionProfile, Node,
    Nodes, Object, Signature, Statement, Thread, Thrown, Value, Values, partial,
};

use crate::inspect::{Prototype, Trampoline};
use crate::semantics::set_index;

// The parameters. All but the first three are indices.
const ORDER: usize = 1;
const LIST: usize = 2;
const PIVOT: usize = 3;
const LEFT: usize = 4;
const RIGHT: usize = 5;
const LAST: usize = 6;

/// The function for this order, unless that is native. It moves `LEFT` up and `RIGHT` down, and swaps the elements that are
/// on the wrong side of the pivot. It returns `LEFT` once they have crossed, or nothing if the order is invalid.
pub fn for_order(thread: &Thread, order: Gc<Closure>) -> Option<Gc<Closure>> {
    let target = order.target();
    Some(*Prototype::of(&target)?.partition.get_or_init(|| {
        let nodes = Nodes::new(thread, "[C]");
        let scan = |slot| {
            let (read, goes_on, is_invalid) = Default::default();
            Loop::new(thread, 0, Scan { slot, read, order: CallNode::new(0), goes_on, is_invalid })
        };
        let (goes_on, read, write, is_intercepted) = Default::default();
        let pass = Pass { up: scan(LEFT), down: scan(RIGHT), goes_on, read, write, is_intercepted };
        let body = nodes.statement(Partition { passes: Loop::new(thread, 0, pass) });
        let code = nodes.target(Signature { name: "sort".into(), parameters: LAST, ..Signature::default() }, body);
        code.hide();
        code.set_data(Trampoline::Loop);
        let function = Closure::new(thread, code);
        Nodes::of(thread, target.unit()).keep(Value::function(function));
        function
    }))
}

#[partial]
#[inline(always)]
fn index_in(frame: &Frame, slot: usize) -> i64 {
    frame.get(slot).payload() as i64
}

#[partial]
#[inline(always)]
fn list(frame: &Frame) -> Gc<Object> {
    frame.get(LIST).as_object().expect("the list is a table")
}

#[derive(Node)]
struct Partition {
    passes: Loop<Pass>,
}

#[partial]
impl Statement for Partition {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        // Storing them again lets compiled code know their types.
        frame.set(LIST, Value::object(list(frame)));
        frame.set(LEFT, Value::int(index_in(frame, LEFT)));
        frame.set(RIGHT, Value::int(index_in(frame, RIGHT)));
        match self.passes.run(frame)? {
            Flow::Normal => Ok(Flow::Return(Values::one(frame.get(LEFT)))),
            other => Ok(other),
        }
    }
}

#[derive(Node)]
struct Pass {
    up: Loop<Scan>,
    down: Loop<Scan>,
    goes_on: LoopConditionProfile,
    read: ElementRead,
    write: ElementWrite,
    is_intercepted: BranchProfile,
}

#[partial]
impl Statement for Pass {
    #[inline(always)]
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let Flow::Normal = self.up.run(frame)? else { return Ok(Flow::Return(Values::NONE)) };
        let Flow::Normal = self.down.run(frame)? else { return Ok(Flow::Return(Values::NONE)) };
        let (left, right) = (index_in(frame, LEFT), index_in(frame, RIGHT));
        if !self.goes_on.profile(left <= right) {
            return Ok(Flow::Break);
        }
        frame.push(self.read.get_int(list(frame), left));
        self.store(frame, left, self.read.get_int(list(frame), right))?;
        self.store(frame, right, frame.pop())?;
        frame.set(LEFT, Value::int(left + 1));
        frame.set(RIGHT, Value::int(right - 1));
        Ok(Flow::Normal)
    }
}

#[partial]
impl Pass {
    /// The order may have given the list a metatable.
    #[inline(always)]
    fn store(&self, frame: &Frame, index: i64, value: Value) -> Result<(), Thrown> {
        let (thread, list) = (frame.thread(), list(frame));
        if !list.is_read_only(thread) && self.write.try_set(thread, list, Value::int(index), value) {
            return Ok(());
        }
        self.is_intercepted.enter();
        set_index(thread, Value::object(list), Value::int(index), value)
    }
}

/// One step of `LEFT` or of `RIGHT`, over an element that is on its side of the pivot.
#[derive(Node)]
struct Scan {
    slot: usize,
    read: ElementRead,
    order: CallNode,
    goes_on: LoopConditionProfile,
    is_invalid: BranchProfile,
}

#[partial]
impl Statement for Scan {
    #[inline(always)]
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let (index, window, is_left) = (index_in(frame, self.slot), frame.top(), self.slot == LEFT);
        let (element, pivot) = (self.read.get_int(list(frame), index), frame.get(PIVOT));
        let order = frame.get(ORDER).as_function().expect("the order is a function");
        frame.push(Value::function(order));
        frame.push(if is_left { element } else { pivot });
        frame.push(if is_left { pivot } else { element });
        if !self.goes_on.profile(self.order.call(frame, window, order, Values::NONE)?.is_truthy()) {
            return Ok(Flow::Break);
        }
        if if is_left { index == index_in(frame, LAST) } else { index < index_in(frame, LEFT) } {
            self.is_invalid.enter();
            return Ok(Flow::Return(Values::NONE));
        }
        frame.set(self.slot, Value::int(if is_left { index + 1 } else { index - 1 }));
        Ok(Flow::Normal)
    }
}
