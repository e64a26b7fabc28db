//! The stack is checked between calls, and a function's nodes recurse natively within the red zone. A function whose tree
//! is too tall for that gets a node on top that asks for more.

use std::any::Any;
use std::ops::Range;

use perigord_macros::{Node, partial};
use smallvec::SmallVec;

use crate::core::directives::in_interpreter;
use crate::core::frame::Frame;
use crate::core::function::target::CallTarget;
use crate::core::hooks::Observed;
use crate::core::nodes::child::Child;
use crate::core::nodes::part::Visitor;
use crate::core::nodes::unit::{Nodes, Unit};
use crate::core::nodes::{Flow, Node, Statement};
use crate::core::stack::{NODE_STACK, RED_ZONE};
use crate::core::values::{Thrown, Values};
use crate::heap::pointer::Gc;
use crate::thread::Thread;

/// The nodes have half of the red zone, and what they call has the rest.
const MAX_UNCHECKED_HEIGHT: usize = RED_ZONE / 2 / NODE_STACK;

/// The nodes that a walk is inside. A node may refer to one of them, and the walk must not go round.
#[derive(Default)]
pub(crate) struct Path(SmallVec<[usize; 32]>);

impl Path {
    /// False if the walk is inside the node already.
    pub(crate) fn enter(&mut self, node: &dyn Node) -> bool {
        let address = std::ptr::from_ref(node).addr();
        let is_new = !self.0.contains(&address);
        self.0.extend(is_new.then_some(address));
        is_new
    }

    pub(crate) fn leave(&mut self) {
        self.0.pop();
    }
}

struct Measure<'a> {
    thread: &'a Thread,
    path: Path,
    height: usize,
    unit: Gc<Unit>,
    /// The part of the unit's arena in which the last node was.
    chunk: Range<usize>,
}

impl Visitor for Measure<'_> {
    fn child(&mut self, _: &'static str, node: &dyn Node, _: &dyn Any) {
        if !self.path.enter(node) {
            return;
        }
        let address = std::ptr::from_ref(node).addr();
        if !self.chunk.contains(&address) && size_of_val(node) != 0 {
            // The unit would neither keep such a node alive nor trace it.
            let stray =
                || panic!("a `{}` is not in the unit of its function: make it with the same `Nodes`", node.name());
            self.chunk = self.unit.chunk_around(address).unwrap_or_else(stray);
        }
        let (thread, depth) = (self.thread, self.path.0.len());
        self.height = self.height.max(depth);
        if depth == MAX_UNCHECKED_HEIGHT {
            thread.on_large_stack(|| node.visit(self))
        } else {
            node.visit(self)
        }
        self.path.leave();
    }
}

#[derive(Node)]
struct Tall {
    bytes: usize,
    body: Child<dyn Statement>,
}

#[partial]
impl Tall {
    #[boundary]
    fn interpret(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let mut flow = Err(Thrown(()));
        frame.thread().with_stack_room(self.bytes, || {
            flow = self.body.execute(frame);
            Values::NONE
        });
        flow
    }
}

#[partial]
impl Statement for Tall {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        if in_interpreter() { self.interpret(frame) } else { self.body.execute(frame) }
    }
}

impl Nodes<'_> {
    /// The height of a tree. Panics unless all of it is in this unit.
    pub(crate) fn measure(self, root: &dyn Node) -> usize {
        let mut measure =
            Measure { thread: self.thread(), path: Path::default(), height: 0, unit: self.unit(), chunk: 0..0 };
        measure.child("body", root, &());
        measure.height
    }

    /// What to run for this body, and the native stack that its nodes need beside the red zone.
    pub(crate) fn with_stack_check(self, body: Child<dyn Statement>) -> (Child<dyn Statement>, usize) {
        let height = self.measure(body.as_node());
        if height <= MAX_UNCHECKED_HEIGHT {
            return (body, 0);
        }
        let bytes = height * NODE_STACK;
        (self.statement(Tall { bytes, body }), bytes)
    }
}

impl CallTarget {
    /// Gives the function a whole new tree, as a language does that builds one when it first runs.
    pub fn replace_body(&self, thread: &Thread, body: Child<dyn Statement>) {
        let (body, bytes) = Nodes::of(thread, self.unit()).with_stack_check(body);
        self.invalidate(thread);
        self.body().overwrite(body.target());
        self.declared().native_room.update(|known| known.max(bytes));
        thread.on_new_body(Gc::of(self));
    }
}
