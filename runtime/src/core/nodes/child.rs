//! A node's links to the rest of its unit's arena.

use std::cell::Cell;
use std::ops::Deref;

use perigord_macros::{Fields, partial};
use perigord_method::raw::stable;
use perigord_method::{Flat, Plain, Reflect};

use crate::core::function::target::CallTarget;
use crate::core::nodes::part::{Part, Visitor};
use crate::core::nodes::unit::Nodes;
use crate::core::nodes::{Node, Statement};
use crate::system::processor::prefetch;
use crate::thread::Thread;

/// A child node. It is a constant in compiled code, so calls of its methods are inlined.
#[derive(Fields)]
#[fields(deref = target)]
pub struct Child<T: Reflect + ?Sized + 'static>
where
    &'static T: Flat,
{
    node: Cell<&'static T>,
}

#[partial]
impl<T: Reflect + ?Sized + 'static> Child<T>
where
    &'static T: Flat,
{
    /// `node` comes from [`Nodes::add`](crate::Nodes::add), in the same unit as its parent.
    #[native]
    pub fn new(node: &'static T) -> Self {
        Child { node: Cell::new(node) }
    }

    /// The node that it holds.
    #[inline(always)]
    pub fn target(&self) -> &'static T {
        stable(&self.node)
    }

    /// Puts another node in this place, and returns the old one, which may go on running. All code that was compiled
    /// from `owner`, the function that the place is in, is invalidated.
    #[native]
    pub fn replace(&self, thread: &Thread, owner: &CallTarget, node: &'static T) -> &'static T
    where
        T: Node,
    {
        Nodes::of(thread, owner.unit()).measure(node.as_node());
        owner.invalidate(thread);
        self.node.replace(node)
    }

    #[native]
    pub(crate) fn overwrite(&self, node: &'static T) {
        self.node.set(node);
    }
}

#[partial]
impl Slice<Child<dyn Statement>> {
    /// Asks the processor for the nodes of a statement that comes soon after the one at `index`. Each node's address is
    /// in its parent, so statements that have left the cache otherwise wait for memory once for every node.
    #[boundary(reads)]
    #[inline(always)]
    pub fn fetch_ahead(&self, index: usize) {
        const AHEAD: usize = 3;
        let Some([before, wanted]) = self.items.get(index + AHEAD..).and_then(<[_]>::first_chunk) else { return };
        wanted.fetch_after(before);
    }
}

impl Child<dyn Statement> {
    /// The arena holds a statement's nodes between its root and that of the statement that was built before.
    #[inline(always)]
    pub(crate) fn fetch_after(&self, before: &Self) {
        const CACHE_LINE: usize = 64;
        const MAX_BYTES: usize = 1024;
        let [before, wanted] = [before, self].map(|child| std::ptr::from_ref(child.target()).addr());
        let start = before.min(wanted);
        (start..start + before.abs_diff(wanted).min(MAX_BYTES)).step_by(CACHE_LINE).for_each(prefetch);
    }
}

impl<T: Reflect + ?Sized + 'static> Deref for Child<T>
where
    &'static T: Flat,
{
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.node.get()
    }
}

// SAFETY: it shows every reference and every child that it holds.
unsafe impl<T: Node + Reflect + ?Sized> Part for Child<T>
where
    &'static T: Flat,
{
    fn visit(&self, name: &'static str, visitor: &mut dyn Visitor) {
        visitor.child(name, self.node.get().as_node(), self);
    }
}

/// A constant list in a node, made by [`Nodes::slice`](crate::Nodes::slice).
#[derive(Fields)]
#[fields(deref = target)]
pub struct Slice<T: Reflect + 'static> {
    pub(super) items: &'static [T],
}

#[partial]
impl<T: Reflect + 'static> Slice<T> {
    /// The items.
    #[inline(always)]
    pub fn target(&self) -> &[T] {
        self.items
    }
}

// SAFETY: it holds only its items.
unsafe impl<T: Reflect + Plain> Plain for Slice<T> {}

impl<T: Reflect + 'static> Deref for Slice<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        self.items
    }
}

impl<'a, T: Reflect + 'static> IntoIterator for &'a Slice<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    #[inline(always)]
    fn into_iter(self) -> Self::IntoIter {
        self.items.iter()
    }
}

// SAFETY: it shows every reference and every child that it holds.
unsafe impl<T: Part + Reflect + 'static> Part for Slice<T> {
    fn visit(&self, name: &'static str, visitor: &mut dyn Visitor) {
        self.items.iter().for_each(|item| item.visit(name, visitor));
    }
}
