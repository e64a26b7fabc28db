//! What a target knows of its callers, and of the copies that some of them run in its place.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use perigord_macros::{Fields, Trace};

use crate::core::function::target::CallTarget;
use crate::core::hooks::Tiers;
use crate::heap::pointer::{Gc, Weak};
use crate::thread::Thread;

#[derive(Default, Fields, Trace)]
pub(crate) struct Family {
    pub(crate) callers: RefCell<Vec<Weak<CallTarget>>>,
    pub(crate) sites: Cell<u32>,
    pub(crate) copies: RefCell<Vec<Gc<CallTarget>>>,
    /// The size of its body, once it has been split.
    pub(crate) size: Cell<usize>,
    pub(crate) is_refused: Cell<bool>,
    /// How often its code has been discarded because a callee was split.
    pub(crate) upsets: Cell<u8>,
    #[untraced]
    pub(crate) share: OnceCell<Share>,
}

/// What a function's copies take of the budget, until the function is collected.
pub(crate) struct Share {
    pub(crate) cost: Cell<usize>,
    pub(crate) spent: Rc<Cell<usize>>,
}

impl Drop for Share {
    fn drop(&mut self) {
        self.spent.update(|spent| spent - self.cost.get());
    }
}

impl CallTarget {
    /// The copies that call sites run in its place. A language that instruments a function does the same to these.
    pub fn copies(&self) -> Vec<Gc<CallTarget>> {
        self.family.copies.borrow().clone()
    }

    /// What a call that has only the closure runs.
    #[inline(always)]
    pub(crate) fn or_wanted_copy(&self, thread: &Thread) -> Gc<CallTarget> {
        if self.family.size.get() == 0 { Gc::of(self) } else { thread.take_wanted_copy(self) }
    }
}
