//! Keeps the objects that only a Rust local refers to. Any word on a native stack is taken for such a local.
//!
//! This follows the precise marking, so finalizers and weak references do not depend on what a stack happens to hold.

use std::ops::Range;

use crate::heap::census::is_hit;
use crate::heap::collect::Collector;
use crate::heap::large;
use crate::heap::mutator::Mutator;
use crate::heap::space::BLOCK;
use crate::heap::trace::{ROOT, Tracer};
use crate::thread::Thread;

impl Tracer {
    /// # Safety
    /// The range is a part of a stack, or registers that a stack owns. What it holds need not be initialized.
    pub(crate) unsafe fn show_locals(&mut self, range: Range<usize>) {
        self.extra_work += range.len();
        // SAFETY: the caller's promise.
        let read = |address: usize| unsafe { (address as *const usize).read_volatile() };
        let words = range.step_by(8).map(read).filter(|&word| word > BLOCK);
        add_words(&mut self.backlog.words, words.clone());
        // The cycle reads the running stacks as it ends, but does not come back to a coroutine.
        if self.is_minor() && self.shades && self.holder != ROOT {
            add_words(&mut self.grey.words, words);
        }
    }
}

/// The same stack may be read many times, so duplicates go before the list grows.
fn add_words(list: &mut Vec<usize>, words: impl Iterator<Item = usize>) {
    for word in words {
        if list.len() == list.capacity() {
            list.sort_unstable();
            list.dedup();
            list.reserve(list.len().max(1024));
        }
        list.push(word);
    }
}

impl Collector<'_> {
    pub(super) fn keep_locals(self, tracer: &mut Tracer, registers: &[usize]) {
        let heap = &self.0.heap;
        let Some(census) = &*heap.census.borrow() else { return };
        tracer.backlog.words.extend(registers.iter().filter(|_| tracer.keeps_locals));
        // A coroutine that is kept in this way has a stack too.
        while !tracer.backlog.words.is_empty() {
            let mut words = std::mem::take(&mut tracer.backlog.words);
            words.sort_unstable();
            words.dedup();
            census.find(&words, tracer.is_full(), |address| tracer.mark(address));
            for start in heap.space.borrow().large.objects() {
                if !tracer.is_marked(start) && is_hit(&words, &(start..start + large::size(start))) {
                    tracer.mark(start);
                }
            }
            // A reference to a node points into its unit's arena.
            for address in heap.lists.borrow().droppable.at_risk(tracer.is_full()) {
                // SAFETY: the list holds the addresses of objects that have not been freed.
                if !tracer.is_marked(address) && unsafe { Thread::has_lent(address, |lent| is_hit(&words, lent)) } {
                    tracer.mark(address);
                }
            }
            self.mark_revived(tracer);
        }
    }
}
