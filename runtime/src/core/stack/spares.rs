//! The stacks that no engine is using. Each thread of the system has its own, so an idle engine has none.

use std::cell::{Cell, RefCell};
use std::thread::LocalKey;

use crate::system::pages::Pages;

/// Of each kind.
const MAX_SPARES: usize = 4;

/// Each has its guard.
pub(super) struct Spares(RefCell<Vec<Pages>>);

/// The first segment that a thread's outermost calls use. It is only lent, which is quicker.
struct Usual(Cell<Option<Pages>>);

impl Drop for Usual {
    fn drop(&mut self) {
        // A thread that ends the process may be running on it.
        if borrow_usual() == 0 {
            std::mem::forget(self.0.take());
        }
    }
}

thread_local! {
    static USUAL: Usual = const { Usual(Cell::new(None)) };
    /// Its address while it is free, and otherwise 0.
    static FREE_USUAL: Cell<usize> = const { Cell::new(0) };
    pub(super) static FIRST_SEGMENTS: Spares = const { Spares(RefCell::new(Vec::new())) };
    pub(super) static SEGMENTS: Spares = const { Spares(RefCell::new(Vec::new())) };
}

#[inline(always)]
pub(super) fn take(kind: &'static LocalKey<Spares>) -> Option<Pages> {
    kind.try_with(|spares| spares.0.borrow_mut().pop()).ok()?
}

#[inline(always)]
pub(super) fn has_usual() -> bool {
    FREE_USUAL.get() != 0
}

/// Its address, or 0. It must be returned on this thread.
#[inline(always)]
pub(super) fn borrow_usual() -> usize {
    FREE_USUAL.replace(0)
}

#[inline(always)]
pub(super) fn return_usual(start: usize) {
    FREE_USUAL.set(start);
}

pub(super) fn give_first(pages: Pages) {
    _ = USUAL.try_with(|usual| match usual.0.take() {
        None => {
            return_usual(pages.addresses().start);
            usual.0.set(Some(pages));
        }
        kept => {
            usual.0.set(kept);
            give(&FIRST_SEGMENTS, pages);
        }
    });
}

/// It is unmapped if there are enough, or if the thread is ending.
#[inline(always)]
pub(super) fn give(kind: &'static LocalKey<Spares>, pages: Pages) {
    _ = kind.try_with(|spares| {
        let spares = &mut *spares.0.borrow_mut();
        if spares.len() < MAX_SPARES {
            spares.push(pages);
        }
    });
}
