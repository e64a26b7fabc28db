//! The queues of objects that are kept after they have died: for a finalizer, or until their frames are unwound.

use crate::heap::collect::Collector;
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
        let mut all = self.0.heap.lists.borrow_mut().finalizable.take_all();
        self.0.order_finalizers(&mut all);
        self.tenure_young(&all);
        self.0.heap.lists.borrow_mut().due.extend(all);
        self.0.heap.finalizer_turns.set(usize::MAX);
    }

    /// The next object to finalize. It may be registered again from now on.
    pub(crate) fn take_due(self) -> Option<usize> {
        let turns = self.0.heap.finalizer_turns.get().checked_sub(1)?;
        let address = self.0.heap.lists.borrow_mut().due.pop_front()?;
        self.0.heap.finalizer_turns.set(turns);
        // SAFETY: the queue kept the object alive.
        unsafe { Header::at(address) }.flags.update(|flags| flags & !FINALIZABLE);
        Some(address)
    }

    /// Whether [`Collector::finalize_all`] has anything to do.
    #[doc(hidden)]
    pub fn has_finalizers(self) -> bool {
        let lists = self.0.heap.lists.borrow();
        !(lists.finalizable.is_empty() && lists.due.is_empty())
    }

    pub(crate) fn has_finalizers_due(self) -> bool {
        let lists = self.0.heap.lists.borrow();
        !self.is_finalizing() && lists.due.len().min(self.0.heap.finalizer_turns.get()) + lists.doomed.len() > 0
    }

    /// Has the object doomed if it dies while [`Mutator::must_unwind`] holds.
    pub(crate) fn register_holder<T: HeapType>(self, holder: Gc<T>) {
        self.0.heap.lists.borrow_mut().holders.push(holder.address());
    }

    pub(crate) fn has_holders(self) -> bool {
        let lists = self.0.heap.lists.borrow();
        !lists.doomed.is_empty() || !lists.holders.is_empty()
    }

    pub(crate) fn doom_all_holders(self) {
        let holders = self.0.heap.lists.borrow_mut().holders.take_all();
        self.tenure_young(&holders);
        self.0.heap.lists.borrow_mut().doomed.extend(holders);
    }

    /// A minor collection does not read the queues, so what joins them without having died must become old.
    fn tenure_young(self, joining: &[usize]) {
        joining.iter().for_each(|&address| self.0.tenure_object(address));
    }

    pub(crate) fn take_doomed(self) -> Option<usize> {
        self.0.heap.lists.borrow_mut().doomed.pop()
    }

    /// Returns whether any had died. Weak values are cleared before those are revived.
    pub(super) fn queue_dead_for_finalizers(self, tracer: &mut Tracer) -> bool {
        let mut dead = self.0.heap.lists.borrow_mut().finalizable.take_dead(tracer.is_full(), tracer);
        if dead.is_empty() {
            return false;
        }
        self.clear_dead_entries(tracer, false);
        dead.iter().for_each(|&address| tracer.mark(address));
        self.0.order_finalizers(&mut dead);
        self.0.heap.lists.borrow_mut().due.extend(dead);
        true
    }

    /// Keeps dead holders until they have been unwound. Nothing else can reach them, not even a finalizer.
    pub(super) fn doom_dead_holders(self, tracer: &mut Tracer) {
        let mut dead = self.0.heap.lists.borrow_mut().holders.take_dead(tracer.is_full(), tracer);
        dead.retain(|&address| self.0.must_unwind(address));
        dead.iter().for_each(|&address| tracer.mark(address));
        self.0.heap.lists.borrow_mut().doomed.extend(dead);
        self.mark_revived(tracer);
    }
}
