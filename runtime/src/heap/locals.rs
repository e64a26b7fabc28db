//! Keeps the objects that only a Rust local refers to. Any word on a native stack is taken for such a local.
//!
//! This follows the precise marking, so finalizers and weak references do not depend on what a stack happens to hold.

use crate::heap::census::is_hit;
use crate::heap::collect::Collector;
use crate::heap::mutator::Mutator;
use crate::heap::space::{BLOCK, Space};
use crate::heap::trace::Tracer;
use crate::thread::Thread;

impl Collector<'_> {
    pub(super) fn keep_locals(self, tracer: &mut Tracer, registers: &[usize]) {
        let heap = &self.0.heap;
        let (Some(census), mut words) = (&*heap.census.borrow(), registers.to_vec()) else { return };
        // A coroutine that is kept in this way has a stack too.
        while let Some(ranges) =
            tracer.locals.as_mut().map(std::mem::take).filter(|ranges| ranges.len() + words.len() > 0)
        {
            // SAFETY: each range is a part of a stack, or registers that a stack owns. What it holds need not be initialized.
            let read = |address: usize| unsafe { (address as *const usize).read_volatile() };
            words.extend(ranges.into_iter().flat_map(|range| range.step_by(8)).map(read).filter(|&word| word > BLOCK));
            words.sort_unstable();
            words.dedup();
            census.find(&words, tracer.is_full(), |address| tracer.mark(address));
            let space = heap.space.borrow();
            let large =
                space.large_objects().filter(|&start| is_hit(&words, &(start..start + Space::large_size(start))));
            large.for_each(|address| tracer.mark(address));
            drop(space);
            // A reference to a node points into its unit's arena.
            for &address in heap.lists.borrow().droppable.at_risk(tracer.is_full()) {
                // SAFETY: the list holds the addresses of objects that have not been freed.
                if !tracer.is_marked(address) && unsafe { Thread::has_lent(address, |lent| is_hit(&words, lent)) } {
                    tracer.mark(address);
                }
            }
            words.clear();
            self.mark_revived(tracer);
        }
    }
}
