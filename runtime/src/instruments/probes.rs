//! Probes: nodes that a tool puts around others. They are compiled like any node, so what a probe does not do costs nothing.

use std::any::Any;
use std::cell::Cell;
use std::rc::Rc;

use perigord_macros::{Fields, partial};
use perigord_method::{Reflect, raw};

use crate::core::frame::Frame;
use crate::core::function::height::Path;
use crate::core::function::target::CallTarget;
use crate::core::nodes::child::Child;
use crate::core::nodes::part::{Part, Visitor};
use crate::core::nodes::tags::Tagged;
use crate::core::nodes::unit::Nodes;
use crate::core::nodes::{Expression, Flow, Node, Statement};
use crate::core::value::Value;
use crate::core::values::{Thrown, Values};
use crate::heap::pointer::Gc;
use crate::thread::Thread;

/// What runs around a node. The type derives [`Fields`](crate::Fields) and [`Part`], and the impl is `#[partial]`.
#[partial]
pub trait Probe: Part + Reflect + 'static {
    /// Runs before the node. The word that it gives is for [`Probe::exit`].
    #[inline(always)]
    fn enter(&self, _frame: &Frame) -> Result<u64, Thrown> {
        Ok(0)
    }

    /// Runs as soon as the node has ended in any way, an error included. It must not reach a safepoint.
    #[inline(always)]
    fn exit(&self, _frame: &Frame, _word: u64) {}

    /// Runs after a statement that has not failed. Nothing holds the values of a return, and they may stand for a tail call.
    #[inline(always)]
    fn leave(&self, _frame: &Frame, _flow: Flow) -> Result<(), Thrown> {
        Ok(())
    }

    /// Runs after an expression that has not failed, and passes its value on. That is a boolean where it was only tested, and
    /// [one slot](Values::to_slot) for several.
    #[inline(always)]
    fn give(&self, _frame: &Frame, value: Value) -> Result<Value, Thrown> {
        Ok(value)
    }
}

macro_rules! wrapper {
    ($name:ident: $kind:ident) => {
        #[derive(Fields)]
        struct $name<P: Probe> {
            inner: Child<dyn $kind>,
            probe: P,
        }

        // SAFETY: it shows every reference and every child that it holds.
        unsafe impl<P: Probe> Node for $name<P> {
            fn name(&self) -> &'static str {
                self.inner.name()
            }

            fn visit(&self, visitor: &mut dyn Visitor) {
                self.probe.visit("probe", visitor);
                Part::visit(&self.inner, "probed", visitor);
            }

            fn probed(&self) -> Option<&dyn Node> {
                Some(self.inner.as_node())
            }
        }
    };
}

wrapper!(ProbedStatement: Statement);
wrapper!(ProbedExpression: Expression);

#[partial]
impl<P: Probe> Statement for ProbedStatement<P> {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let word = P::enter(&self.probe, frame)?;
        let ending = self.inner.execute(frame);
        P::exit(&self.probe, frame, word);
        let flow = ending?;
        P::leave(&self.probe, frame, flow)?;
        Ok(flow)
    }
}

#[partial]
impl<P: Probe> Expression for ProbedExpression<P> {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let word = P::enter(&self.probe, frame)?;
        let ending = self.inner.evaluate(frame);
        P::exit(&self.probe, frame, word);
        P::give(&self.probe, frame, ending?)
    }

    fn test(&self, frame: &Frame) -> Result<bool, Thrown> {
        let word = P::enter(&self.probe, frame)?;
        let ending = self.inner.test(frame);
        P::exit(&self.probe, frame, word);
        let holds = ending?;
        P::give(&self.probe, frame, Value::bool(holds))?;
        Ok(holds)
    }

    fn evaluate_all(&self, frame: &Frame) -> Result<Values, Thrown> {
        let word = P::enter(&self.probe, frame)?;
        let ending = self.inner.evaluate_all(frame);
        P::exit(&self.probe, frame, word);
        Ok(Values::from_slot(P::give(&self.probe, frame, ending?.to_slot())?))
    }
}

/// A statement or an expression in a function's tree: see [`places`].
pub struct Place<'a> {
    nodes: Nodes<'a>,
    target: Gc<CallTarget>,
    node: &'a dyn Node,
    /// The [`Child`] that holds the node, or the outermost probe around it.
    slot: &'a dyn Any,
}

impl<'a> Place<'a> {
    /// The node, without any probe.
    pub fn node(&self) -> &'a dyn Node {
        self.node
    }

    /// What its language has said about it.
    pub fn tags(&self) -> Vec<Rc<Tagged>> {
        self.target.unit().tags_of(self.node)
    }

    /// Whether it is a statement, and no expression.
    pub fn is_statement(&self) -> bool {
        self.slot.is::<Child<dyn Statement>>()
    }

    fn outermost(&self) -> Option<&'a dyn Node> {
        let statement = self.slot.downcast_ref::<Child<dyn Statement>>().map(|slot| slot.target().as_node());
        statement.or_else(|| Some(self.slot.downcast_ref::<Child<dyn Expression>>()?.target().as_node()))
    }

    /// The outermost probe of this type that is around it.
    pub fn probe<P: Probe>(&self) -> Option<&'a P> {
        std::iter::successors(self.outermost(), |node| node.probed()).find_map(|node| {
            let statement = (node as &dyn Any).downcast_ref::<ProbedStatement<P>>().map(|it| &it.probe);
            statement.or_else(|| Some(&(node as &dyn Any).downcast_ref::<ProbedExpression<P>>()?.probe))
        })
    }

    /// Puts a probe around it and its other probes, for good. Running calls see it too, and compiled code is invalidated.
    pub fn attach<P: Probe>(&self, probe: P) {
        let (nodes, thread) = (self.nodes, self.nodes.thread());
        if let Some(slot) = self.slot.downcast_ref::<Child<dyn Statement>>() {
            slot.replace(thread, &self.target, nodes.add(ProbedStatement { inner: Child::new(slot.target()), probe }));
        } else if let Some(slot) = self.slot.downcast_ref::<Child<dyn Expression>>() {
            slot.replace(thread, &self.target, nodes.add(ProbedExpression { inner: Child::new(slot.target()), probe }));
        }
    }
}

struct Walk<'a, 'f> {
    nodes: Nodes<'a>,
    target: Gc<CallTarget>,
    path: Path,
    visit: &'f mut dyn FnMut(&Place<'_>),
}

impl Visitor for Walk<'_, '_> {
    fn child(&mut self, _: &'static str, node: &dyn Node, slot: &dyn Any) {
        let node = node.without_probes();
        if self.path.enter(node) {
            node.visit(self);
            self.path.leave();
            Some(&Place { nodes: self.nodes, target: self.target, node, slot })
                .filter(|place| place.outermost().is_some())
                .inspect(|place| (self.visit)(place));
        }
    }
}

/// Shows `visit` every place of a function: children before their parent, and so the whole body last. The
/// [copies](CallTarget::copies) of a function have places of their own.
pub fn places(thread: &Thread, target: Gc<CallTarget>, mut visit: impl FnMut(&Place<'_>)) {
    let mut walk = Walk { nodes: Nodes::of(thread, target.unit()), target, path: Path::default(), visit: &mut visit };
    thread.on_large_stack(|| walk.child("body", target.body().as_node(), target.body()));
}

/// Puts a probe around the whole body of a function or a built-in.
pub fn attach_to_body<P: Probe>(thread: &Thread, target: Gc<CallTarget>, probe: P) {
    let (nodes, body) = (Nodes::of(thread, target.unit()), target.body());
    Place { nodes, target, node: body.as_node().without_probes(), slot: body }.attach(probe);
}

/// A count that probes share with their tool, and that outlives their nodes. In compiled code it costs one addition.
#[derive(Clone, Fields)]
pub struct Counter {
    count: Rc<Cell<u64>>,
    address: usize,
}

impl Default for Counter {
    fn default() -> Counter {
        let count = Rc::new(Cell::new(0));
        Counter { address: Cell::as_ptr(&count).expose_provenance(), count }
    }
}

// SAFETY: it holds no reference to the heap.
unsafe impl Part for Counter {
    fn visit(&self, _: &'static str, _: &mut dyn Visitor) {}
}

#[partial]
impl Counter {
    /// Adds to it.
    #[inline(always)]
    pub fn add(&self, amount: u64) {
        // SAFETY: the address is that of the cell, which it keeps alive.
        unsafe {
            raw::store::<Counter, u64>(self.address, raw::load::<Counter, u64>(self.address).wrapping_add(amount))
        }
    }

    /// The sum so far.
    #[native]
    pub fn get(&self) -> u64 {
        self.count.get()
    }
}
