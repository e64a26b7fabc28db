//! The queues of objects that are kept after they have died: for a finalizer, or until their frames are unwound.

use std::mem::take;

use crate::heap::collect::Collector;
use crate::heap::ephemerons::mark_through_ephemerons;
use crate::heap::header::{Header, HeapType};
use crate::heap::mutator::Mutator;
use crate::heap::pointer::Gc;
use crate::heap::trace::Tracer;

/// The bit of an object's flags that says that it is registered.
pub(crate) const FINALIZABLE: u8 = 1;

impl Collector<'_> {
    /// Whether a finalizer is running.
    pub fn is_finalizing(self) -> bool {
        self.0.heap.finalizing.get()
    }

    /// Returns whether the object was not registered yet.
    ///
    /// # Safety
    /// `address` is that of a live object whose flags leave room for [`FINALIZABLE`].
    pub(crate) unsafe fn register(self, address: usize) -> bool {
        // SAFETY: the caller's promise.
        let flags = &unsafe { Header::at(address) }.flags;
        let is_new = !self.0.heap.ending.get() && flags.replace(flags.get() | FINALIZABLE) & FINALIZABLE == 0;
        if is_new {
            self.0.heap.lists.borrow_mut().finalizable.push(address);
        }
        is_new
    }

    pub(crate) fn make_all_due(self) {
        let mut lists = self.0.heap.lists.borrow_mut();
        let mut all = take(&mut lists.finalizable).items;
        self.0.order_finalizers(&mut all);
        lists.due.extend(all);
    }

    /// The next object to finalize. It may be registered again from now on.
    pub(crate) fn take_due(self) -> Option<usize> {
        let address = self.0.heap.lists.borrow_mut().due.pop_front()?;
        // SAFETY: the queue kept the object alive.
        unsafe { Header::at(address) }.flags.update(|flags| flags & !FINALIZABLE);
        Some(address)
    }

    /// Whether [`Collector::finalize_all`] has anything to do.
    #[doc(hidden)]
    pub fn has_finalizers(self) -> bool {
        let lists = self.0.heap.lists.borrow();
        !(lists.finalizable.items.is_empty() && lists.due.is_empty())
    }

    pub(crate) fn has_finalizers_due(self) -> bool {
        let lists = self.0.heap.lists.borrow();
        !self.is_finalizing() && lists.due.len() + lists.doomed.len() > 0
    }

    /// Has the object doomed if it dies while [`Mutator::must_unwind`] holds.
    pub(crate) fn register_holder<T: HeapType>(self, holder: Gc<T>) {
        self.0.heap.lists.borrow_mut().holders.push(holder.address());
    }

    pub(crate) fn has_holders(self) -> bool {
        let lists = self.0.heap.lists.borrow();
        !lists.doomed.is_empty() || !lists.holders.items.is_empty()
    }

    pub(crate) fn doom_all_holders(self) {
        let mut lists = self.0.heap.lists.borrow_mut();
        let holders = take(&mut lists.holders);
        lists.doomed.extend(holders.iter());
    }

    pub(crate) fn take_doomed(self) -> Option<usize> {
        self.0.heap.lists.borrow_mut().doomed.pop()
    }

    /// Keeps dead holders until they have been unwound. Nothing else can reach them, not even a finalizer.
    pub(super) fn doom_dead_holders(self, tracer: &mut Tracer) {
        let mut lists = self.0.heap.lists.borrow_mut();
        let mut dead = lists.holders.take_dead(tracer.is_full(), |address| !tracer.is_marked(address));
        dead.retain(|&address| self.0.must_unwind(address));
        dead.iter().for_each(|&address| tracer.mark(address));
        lists.doomed.extend(dead);
        drop(lists);
        self.mark_revived(tracer);
    }

    /// Marks all that is reached from objects which were marked after the weak tables had been cleared.
    pub(super) fn mark_revived(self, tracer: &mut Tracer) {
        mark_through_ephemerons(tracer);
        for table in take(&mut tracer.weak_objects) {
            table.clear_dead_entries(self.0, tracer, false);
            table.clear_dead_entries(self.0, tracer, true);
        }
        tracer.drain();
    }
}
