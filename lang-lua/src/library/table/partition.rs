//! The inner loops of `table.sort`, as a function of nodes. Each order has one of its own, so the order is inlined into it.

use perigord_runtime::{
    BranchProfile, CallNode, Closure, ElementRead, ElementWrite, Flow, Frame, Gc, HIDDEN_SITE, Loop,
    LoopConditionProfile, Node, Nodes, Object, Signature, Statement, Thread, Thrown, Value, Values, partial,
};

use crate::inspect::Prototype;
use crate::semantics::{index, set_index};

// The parameters. All but the first three are indices.
const ORDER: usize = 1;
const LIST: usize = 2;
const PIVOT: usize = 3;
const LEFT: usize = 4;
const RIGHT: usize = 5;
const LAST: usize = 6;
/// The elements at which the two scans have stopped are this many slots after their indices.
const ELEMENT: usize = 3;

/// The function for this order, unless that is native. It moves `LEFT` up and `RIGHT` down, and swaps the elements that are
/// on the wrong side of the pivot. Once they have crossed it returns `LEFT` and its element, or else nothing if the order is invalid.
pub fn for_order(thread: &Thread, order: Gc<Closure>) -> Option<Gc<Closure>> {
    let target = order.target();
    Some(*Prototype::of(&target)?.partition.get_or_init(|| {
        let nodes = Nodes::new(thread, "[C]");
        let scan = |slot| {
            let (read, goes_on, [is_absent, is_invalid]) = Default::default();
            Loop::new(
                thread,
                HIDDEN_SITE,
                Scan { slot, read, order: CallNode::new(HIDDEN_SITE), goes_on, is_absent, is_invalid },
            )
        };
        let (goes_on, write, is_intercepted) = Default::default();
        let pass = Pass { up: scan(LEFT), down: scan(RIGHT), goes_on, write, is_intercepted };
        let body = nodes.statement(Partition { passes: Loop::new(thread, HIDDEN_SITE, pass) });
        let code =
            nodes.target(Signature { name: "table.sort".into(), parameters: LAST, ..Signature::default() }, body);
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
        frame.push(Value::NIL);
        frame.push(Value::NIL);
        frame.at(HIDDEN_SITE);
        match self.passes.run(frame)? {
            Flow::Normal => Ok(Flow::Return(Values::two(frame.thread(), frame.get(LEFT), frame.get(LEFT + ELEMENT)))),
            other => Ok(other),
        }
    }
}

#[derive(Node)]
struct Pass {
    up: Loop<Scan>,
    down: Loop<Scan>,
    goes_on: LoopConditionProfile,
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
        self.store(frame, left, frame.get(RIGHT + ELEMENT))?;
        self.store(frame, right, frame.get(LEFT + ELEMENT))?;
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
    is_absent: BranchProfile,
    is_invalid: BranchProfile,
}

#[partial]
impl Statement for Scan {
    #[inline(always)]
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let (at, window, is_left) = (index_in(frame, self.slot), frame.top(), self.slot == LEFT);
        let mut element = self.read.get_int(list(frame), at);
        if element.is_nil() {
            self.is_absent.enter();
            element = index(frame.thread(), frame.get(LIST), Value::int(at))?;
        }
        let pivot = frame.get(PIVOT);
        frame.set(self.slot + ELEMENT, element);
        let order = frame.get(ORDER).as_function().expect("the order is a function");
        frame.push(Value::function(order));
        frame.push(if is_left { element } else { pivot });
        frame.push(if is_left { pivot } else { element });
        if !self.goes_on.profile(self.order.call(frame, window, order, Values::NONE)?.is_truthy()) {
            return Ok(Flow::Break);
        }
        if if is_left { at == index_in(frame, LAST) } else { at < index_in(frame, LEFT) } {
            self.is_invalid.enter();
            return Ok(Flow::Return(Values::NONE));
        }
        frame.set(self.slot, Value::int(if is_left { at + 1 } else { at - 1 }));
        Ok(Flow::Normal)
    }
}
