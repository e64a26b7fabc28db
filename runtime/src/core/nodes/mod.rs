//! Nodes: what a language's tree is made of, and the few that every language needs.

pub(crate) mod activity;
pub mod cases;
pub(crate) mod child;
pub(crate) mod held;
pub(crate) mod intrinsic;
pub(crate) mod operand;
pub(crate) mod part;
pub(crate) mod switch;
pub(crate) mod tags;
pub(crate) mod unit;

#[cfg(test)]
mod specialize_tests;

use std::any::Any;

use perigord_macros::{Flat, partial};

use crate::core::frame::Frame;
use crate::core::nodes::intrinsic::Intrinsic;
use crate::core::nodes::part::Visitor;
use crate::core::value::Value;
use crate::core::values::{Thrown, Values};

perigord_method::opaque!(dyn Node);
perigord_method::opaque!(dyn Expression);
perigord_method::opaque!(dyn Statement);
perigord_method::opaque!(dyn Intrinsic);

/// A part of a tree. Derive it. In compiled code a node is a constant, and so are its fields that are not `Cell`s.
///
/// # Safety
/// `visit` shows every reference and every child that the node holds.
pub unsafe trait Node: Any + AsNode {
    fn name(&self) -> &'static str;
    /// Shows the visitor each field that is a [`Part`]. The collector finds a node's references this way.
    fn visit(&self, visitor: &mut dyn Visitor);

    /// The node that it only stands around, for a probe.
    #[doc(hidden)]
    fn probed(&self) -> Option<&dyn Node> {
        None
    }
}

impl dyn Node {
    /// Probes must change neither what is compiled nor what inspection shows.
    pub(crate) fn without_probes(&self) -> &dyn Node {
        std::iter::successors(Some(self), |node| node.probed()).last().unwrap_or(self)
    }
}

#[doc(hidden)]
pub trait AsNode {
    fn as_node(&self) -> &dyn Node;
}

impl<T: Node> AsNode for T {
    fn as_node(&self) -> &dyn Node {
        self
    }
}

/// A node that has a value. It leaves the frame's top as it found it, unless it fails.
#[partial]
pub trait Expression: Node {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown>;

    /// Whether the value is true. A comparison overrides this, so that no value is made.
    fn test(&self, frame: &Frame) -> Result<bool, Thrown> {
        Ok(frame.thread().is_true(self.evaluate(frame)?))
    }

    /// All the values. A call overrides this.
    fn evaluate_all(&self, frame: &Frame) -> Result<Values, Thrown> {
        Ok(Values::one(self.evaluate(frame)?))
    }
}

/// A node that is run for its effect. It may leave a new local on the frame.
#[partial]
pub trait Statement: Node {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown>;
}

/// Where control goes after a statement. The compiler keeps the paths apart, so no flow is ever made or tested.
#[derive(Clone, Copy, Debug, Flat)]
#[flat(control)]
pub enum Flow {
    Normal,
    /// Out of the innermost [`Loop`].
    Break,
    /// To a place that the language names, as for `continue` or `goto`.
    Jump(Label),
    Return(Values),
}

/// A place that [`Flow::Jump`] leads to. The largest two numbers are the runtime's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Flat)]
#[flat(control, derived_eq)]
pub struct Label(pub u64);
