//! Looking inside nodes: their children, their references to the heap, and the state that they have recorded.

use std::any::Any;
use std::cell::{Cell, OnceCell};
use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;

use perigord_method::{Flat, Plain, Reflect};

use crate::core::assumption::{Assumption, Final};
use crate::core::nodes::Node;
use crate::core::profiles::reading::Recorded;
use crate::core::value::Value;
use crate::heap::pointer::{Gc, Weak};
use crate::heap::trace::{Trace, Tracer};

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
    /// The node does the work of this many more.
    #[doc(hidden)]
    fn stands_for(&mut self, _nodes: u32) {}
    /// Whether a part that knows a child never to have run may leave it out.
    #[doc(hidden)]
    fn skips_what_never_ran(&self) -> bool {
        false
    }

    /// The interpreter has made this many passes of it.
    #[doc(hidden)]
    fn leave_loop(&mut self, _passes: u64) {}
}

/// A field of a node that a [`Visitor`] should see. Derive it for a struct or enum that holds such fields.
///
/// # Safety
/// `visit` shows every reference and every child that the part holds.
pub unsafe trait Part {
    /// Shows the visitor what it holds. `name` is that of the node's field.
    fn visit(&self, name: &'static str, visitor: &mut dyn Visitor);

    /// False if it holds nothing but nodes, which their unit traces.
    #[doc(hidden)]
    fn may_refer() -> bool
    where
        Self: Sized,
    {
        true
    }
}

/// What a cell shows the collector, if a store into it could hide a reference.
struct BareCell(bool);

// SAFETY: it holds nothing.
unsafe impl Trace for BareCell {
    fn trace(&self, tracer: &mut Tracer) {
        if self.0 {
            tracer.meet_bare_cell();
        }
    }
}

macro_rules! holds_references {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        // SAFETY: it shows every reference and every child that it holds.
        unsafe impl<$($generics)*> Part for $type {
            fn visit(&self, _: &'static str, visitor: &mut dyn Visitor) {
                visitor.references(self);
            }
        }
    )*};
}

holds_references!([] Value, [T] Gc<T>, [T: Reflect + 'static] Weak<T>, [T: Flat + Copy + Trace] Final<T>);

// SAFETY: it shows every reference and every child that it holds.
unsafe impl Part for Assumption {
    fn visit(&self, name: &'static str, visitor: &mut dyn Visitor) {
        visitor.state(name, self);
    }
}

// SAFETY: it shows every reference and every child that it holds.
unsafe impl<T: Part + Copy> Part for Cell<T> {
    fn visit(&self, name: &'static str, visitor: &mut dyn Visitor) {
        visitor.references(&BareCell(T::may_refer()));
        self.get().visit(name, visitor);
    }
}

// SAFETY: it shows every reference and every child that it holds.
unsafe impl<T: Part> Part for OnceCell<T> {
    fn visit(&self, name: &'static str, visitor: &mut dyn Visitor) {
        visitor.references(&BareCell(T::may_refer() && self.get().is_none()));
        self.get().into_iter().for_each(|part| part.visit(name, visitor));
    }
}

// SAFETY: it shows every reference and every child that it holds.
unsafe impl<T: Part> Part for Option<T> {
    fn may_refer() -> bool {
        T::may_refer()
    }

    fn visit(&self, name: &'static str, visitor: &mut dyn Visitor) {
        self.iter().for_each(|part| part.visit(name, visitor));
    }
}

// SAFETY: it shows every reference and every child that it holds.
unsafe impl<T: Part, const N: usize> Part for [T; N] {
    fn visit(&self, name: &'static str, visitor: &mut dyn Visitor) {
        self.iter().for_each(|part| part.visit(name, visitor));
    }
}

/// A node that another refers to directly, such as one that it made while running.
// SAFETY: it shows every reference and every child that it holds.
unsafe impl<T: Node + ?Sized> Part for &'static T {
    fn may_refer() -> bool {
        false
    }

    fn visit(&self, name: &'static str, visitor: &mut dyn Visitor) {
        visitor.child(name, (**self).as_node(), self);
    }
}

macro_rules! containers {
    ($([$($generics:tt)*] $type:ty, |$it:pat_param| $parts:expr;)*) => {$(
        // SAFETY: each row gives all the parts that its type holds.
        unsafe impl<$($generics)*> Part for $type {
            fn visit(&self, name: &'static str, visitor: &mut dyn Visitor) {
                let $it = self;
                $parts.into_iter().for_each(|part| part.visit(name, visitor));
            }
        }
    )*};
}

containers! {
    [T: Part] [T], |it| it;
    [T: Part] Vec<T>, |it| it;
    [T: Part + ?Sized] Box<T>, |it| [&**it];
    [A: Part, B: Part] (A, B), |(a, b)| [a as &dyn Part, b];
    [K: Plain, T: Part, S] HashMap<K, T, S>, |it| it.values();
    [K: Plain, T: Part] BTreeMap<K, T>, |it| it.values();
}
