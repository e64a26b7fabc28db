//! Minor collections. One ends in the slice that traces the roots and the remembered objects, and then runs out of work.

use std::cell::Cell;
use std::mem::take;

use crate::heap::collect::Pause;
use crate::heap::cycle::Phase;
use crate::heap::mutator::Mutator;
use crate::heap::trace::{Mode, Tracer};

/// What it may always spend on sweeping, which is enough for the usual nursery.
const SWEEP_WORK: usize = 256 * 1024;

/// Coroutines that keep running are scanned by each one. That counts as this many times less than survival does.
const STACK_DISCOUNT: usize = 4;

#[derive(Default)]
pub(super) struct Minor {
    pub(super) is_under_way: Cell<bool>,
    /// How often it has started again from the roots.
    pub(super) attempts: Cell<usize>,
    /// Its work on what does not grow with the nursery: roots, and objects with bare cells.
    fixed_work: Cell<usize>,
    /// The work on stacks since the last one ended.
    pub(super) stack_work: Cell<usize>,
}

/// What a minor collection cost.
pub(super) struct Cost {
    /// The bytes that survived, without text, and a part of the stacks that were scanned.
    pub(super) survived: usize,
    pub(super) fixed_work: usize,
    /// The work that had to be done in its last slice, and grows with the nursery.
    pub(super) final_work: usize,
}

impl Pause<'_> {
    /// Starts a minor collection, or goes on with the one that is under way.
    pub(super) fn advance_minor(&mut self) {
        let heap = self.heap;
        heap.minor.is_under_way.set(true);
        self.thread.before_collection(false);
        let Some(final_work) = self.tracing(Mode::Minor, |pause, tracer| {
            (tracer.drain() && pause.mark_from_roots(tracer)).then(|| {
                let before = tracer.work();
                pause.conclude(tracer);
                tracer.work() - before
            })
        }) else {
            return;
        };
        let mut lists = heap.lists.borrow_mut();
        let (marked, text, outside) = (lists.young.marked_bytes, lists.young.text_bytes, lists.young.outside_bytes);
        lists.young.restart();
        heap.old_bytes.update(|old| old + marked);
        if heap.cycle.phase.get() == Phase::Marking {
            heap.cycle.promoted.update(|(bytes, owned)| (bytes + marked, owned + outside));
        }
        drop(lists);
        heap.minor.is_under_way.set(false);
        heap.minor.attempts.set(0);
        let survived = marked.saturating_sub(text) + heap.minor.stack_work.take() / STACK_DISCOUNT;
        let cost = Cost { survived, fixed_work: heap.minor.fixed_work.get(), final_work };
        self.thread.collector().size_nursery(Some(cost));
        self.thread.after_collection(false);

        let left = self.budget;
        self.budget = left.max(SWEEP_WORK);
        self.sweep_blocks();
        self.budget = self.budget.min(left);
    }

    /// False if the budget ends first.
    fn mark_from_roots(&self, tracer: &mut Tracer) -> bool {
        let heap = self.heap;
        heap.minor.attempts.update(|attempts| attempts + 1);
        let (unguarded, tenured) = {
            let mut lists = heap.lists.borrow_mut();
            std::mem::swap(&mut tracer.backlog.dirty, &mut lists.remembered);
            (take(&mut lists.unguarded), take(&mut lists.tenured))
        };
        tenured.into_iter().for_each(|address| tracer.mark(address));
        let before = tracer.work();
        for address in unguarded {
            // It would otherwise keep itself alive, through any cycle that it is part of.
            match tracer.is_left_to_cycle(address) {
                true => tracer.without_shading(|tracer| tracer.scan_again(address)),
                false => tracer.scan_again(address),
            }
        }
        tracer.budget = tracer.budget.saturating_add(4 * (tracer.work() - before));
        self.trace_roots(tracer);
        heap.minor.fixed_work.set(tracer.work() - before);
        tracer.drain()
    }
}
