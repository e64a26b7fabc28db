//! Looking inside nodes: their children, their references to the heap, and the state that they have recorded.

use std::any::Any;
use std::cell::{Cell, OnceCell};
use std::fmt::Display;

use perigord_method::{Flat, Reflect};

use crate::core::assumption::{Assumption, Final};
use crate::core::nodes::Node;
use crate::core::profiles::reading::Recorded;
use crate::core::value::Value;
use crate::heap::pointer::{Gc, Weak};
use crate::heap::trace::Trace;

/// Sees the parts of one node.
pub trait Visitor {
    /// `slot` is the [`Child`](crate::Child) that holds the node, for a visitor that replaces it.
    fn child(&mut self, _name: &'static str, _node: &dyn Node, _slot: &dyn Any) {}
    /// Anything that has a text to show.
    fn state(&mut self, _name: &'static str, _state: &dyn Display) {}
    /// A profile, a cache, or the active cases of a specialization.
    fn recorded(&mut self, name: &'static str, recorded: &dyn Recorded) {
        self.state(name, recorded);
    }
    /// Where the node is, as a [site](crate::Frame::at). The derives report a field `site: u32`.
    fn site(&mut self, _site: u32) {}
    /// Where the node is, as a source line. The derives report a field `line: u32`.
    fn line(&mut self, _line: u32) {}
    fn references(&mut self, _holder: &dyn Trace) {}
    /// A cache has seen more than one case. That may get its function split.
    fn polymorphic(&mut self, _name: &'static str) {}
    #[doc(hidden)]
    fn call(&mut self, _call: &dyn Any) {}
    /// The parts that are shown from now until [`Visitor::leave_loop`] are the body of a loop.
    #[doc(hidden)]
    fn enter_loop(&mut self) {}
    /// The interpreter has made this many passes of it.
    #[doc(hidden)]
    fn leave_loop(&mut self, _passes: u64) {}
}

/// A field of a node that a [`Visitor`] should see. Derive it for a struct or enum that holds such fields.
pub trait Part {
    fn visit(&self, name: &'static str, visitor: &mut dyn Visitor);
}

macro_rules! holds_references {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<$($generics)*> Part for $type {
            fn visit(&self, _: &'static str, visitor: &mut dyn Visitor) {
                visitor.references(self);
            }
        }
    )*};
}

holds_references!([] Value, [T] Gc<T>, [T: Reflect + 'static] Weak<T>, [T: Flat + Copy + Trace] Final<T>);

impl Part for Assumption {
    fn visit(&self, name: &'static str, visitor: &mut dyn Visitor) {
        visitor.state(name, self);
    }
}

impl<T: Part + Copy> Part for Cell<T> {
    fn visit(&self, name: &'static str, visitor: &mut dyn Visitor) {
        self.get().visit(name, visitor);
    }
}

impl<T: Part> Part for OnceCell<T> {
    fn visit(&self, name: &'static str, visitor: &mut dyn Visitor) {
        self.get().into_iter().for_each(|part| part.visit(name, visitor));
    }
}

impl<T: Part> Part for Option<T> {
    fn visit(&self, name: &'static str, visitor: &mut dyn Visitor) {
        self.iter().for_each(|part| part.visit(name, visitor));
    }
}

impl<T: Part, const N: usize> Part for [T; N] {
    fn visit(&self, name: &'static str, visitor: &mut dyn Visitor) {
        self.iter().for_each(|part| part.visit(name, visitor));
    }
}

/// A node that another refers to directly, such as one that it made while running.
impl<T: Node + ?Sized> Part for &'static T {
    fn visit(&self, name: &'static str, visitor: &mut dyn Visitor) {
        visitor.child(name, (**self).as_node(), self);
    }
}
