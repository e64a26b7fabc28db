//! A part of a node that is too large to carry for a case that most sites never see.

use std::cell::Cell;

use perigord_runtime::{Closure, Fields, Gc, Node, Nodes, Part, Reflect, Thread, Visitor, partial, stable};

#[derive(Fields)]
pub(crate) struct Lazy<T: Node + Reflect> {
    node: Cell<Option<&'static T>>,
}

impl<T: Node + Reflect> Default for Lazy<T> {
    fn default() -> Self {
        Lazy { node: Cell::new(None) }
    }
}

#[partial]
impl<T: Node + Reflect> Lazy<T> {
    /// Code that was compiled while this was empty still finds it so.
    #[inline(always)]
    pub(crate) fn get(&self) -> Option<&'static T> {
        stable(&self.node)
    }

    /// Keeps the node that is there, if any. `owner` is the function that holds this part.
    #[native]
    pub(crate) fn fill(&self, thread: &Thread, owner: Gc<Closure>, make: impl FnOnce() -> T) -> &'static T {
        let node = self.get().unwrap_or_else(|| Nodes::of(thread, owner.target().unit()).add(make()));
        self.node.set(Some(node));
        node
    }
}

impl<T: Node + Reflect> Part for Lazy<T> {
    fn visit(&self, name: &'static str, visitor: &mut dyn Visitor) {
        Part::visit(&self.node, name, visitor);
    }
}
