//! A part of a node that is too large to carry for a case that most sites never see.

use std::cell::Cell;

use perigord_runtime::{Closure, Fields, Gc, Node, Nodes, Part, Reflect, Thread, partial, stable};

#[derive(Fields, Part)]
pub(crate) struct Lazy<T: Node + Reflect>(Cell<Option<&'static T>>);

impl<T: Node + Reflect> Default for Lazy<T> {
    fn default() -> Self {
        Lazy(Cell::new(None))
    }
}

#[partial]
impl<T: Node + Reflect> Lazy<T> {
    /// Code that was compiled while this was empty still finds it so.
    #[inline(always)]
    pub(crate) fn get(&self) -> Option<&'static T> {
        stable(&self.0)
    }

    /// Keeps the node that is there, if any. `owner` is the function that holds this part.
    #[native]
    pub(crate) fn fill(&self, thread: &Thread, owner: Gc<Closure>, make: impl FnOnce() -> T) -> &'static T {
        let node = self.get().unwrap_or_else(|| Nodes::of(thread, owner.target().unit()).add(make()));
        self.0.set(Some(node));
        node
    }
}
