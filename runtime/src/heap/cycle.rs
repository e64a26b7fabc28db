//! The cycle that frees old objects.

use std::cell::Cell;

use perigord_graph::abi::UNREMEMBERED;

use crate::heap::collect::{Heap, Pause};
use crate::heap::header::{BUFFER, Header};
use crate::heap::large;
use crate::heap::mutator::Mutator;
use crate::heap::roster::MEMBER_WORK;
use crate::heap::trace::{Mode, Tracer, mark_object};
use crate::system::pages::trim_allocator;

/// How often the weak entries that seem dead are looked at again in slices, so that few are left for the last.
const SIFTINGS: u8 = 2;
const DESTROYED_TOGETHER: usize = 64;
/// Free memory is given back only if there is this much more than the next cycle needs.
const MIN_SURPLUS: usize = 8 * 1024 * 1024;

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(super) enum Phase {
    #[default]
    Idle,
    Marking,
    /// White objects are dead. Their memory stays as it is while tables forget them, and their destructors run.
    Clearing,
    Sweeping,
}

#[derive(Default)]
pub(super) struct Cycle {
    pub(super) phase: Cell<Phase>,
    /// What minor collections have marked during the marking, and what that owns outside the heap.
    pub(super) promoted: Cell<(usize, usize)>,
    siftings: Cell<u8>,
    largest_buffer: Cell<usize>,
    /// The most bytes, on the heap and outside, since the allocator last gave back what was free.
    peak: Cell<usize>,
}

impl Heap {
    /// Keeps an object that refers to nothing, and that a weak set is handing out although it may have been found dead.
    #[inline(always)]
    pub(crate) fn revive(&self, address: usize) {
        if self.cycle.phase.get() == Phase::Clearing && self.is_dead(address) {
            // SAFETY: nothing is swept before the weak sets have forgotten it.
            let size = mark_object(address, unsafe { Header::at(address) }, self.epoch.get());
            self.old_bytes.update(|old| old + size);
        }
    }
}

impl Pause<'_> {
    fn make_all_white(&self) {
        let heap = self.heap;
        heap.epoch.update(|epoch| epoch ^ 1);
        heap.cycle.phase.set(Phase::Marking);
        heap.cycle.siftings.set(0);
        heap.space.borrow_mut().begin_cycle();
        let lists = &mut *heap.lists.borrow_mut();
        [&mut lists.droppable, &mut lists.finalizable, &mut lists.holders]
            .into_iter()
            .for_each(|list| list.begin_cycle());
    }

    /// No minor collection may be under way.
    pub(super) fn begin_cycle(&mut self) {
        self.make_all_white();
        self.thread.collector().allow_for_cycle();
        self.tracing(Mode::Old, |pause, tracer| {
            // The roots are read again at the end.
            tracer.keeps_locals = false;
            pause.trace_roots(tracer);
        });
    }

    /// A whole cycle, which takes in the young objects too. Nothing may be under way.
    pub(super) fn collect_everything(&mut self) {
        self.make_all_white();
        {
            let lists = &mut *self.heap.lists.borrow_mut();
            lists.tenured.clear();
            for address in lists.remembered.drain(..).chain(lists.unguarded.drain(..)) {
                // SAFETY: the lists hold old objects that have not been found dead.
                unsafe { Header::at(address) }.age.set(UNREMEMBERED);
            }
        }
        self.try_to_end_marking(true);
        self.advance_cycle();
    }

    /// Works on the cycle, if there is one, while the budget lasts.
    pub(super) fn advance_cycle(&mut self) {
        let (heap, phase) = (self.heap, &self.heap.cycle.phase);
        if phase.get() == Phase::Marking && !heap.minor.is_under_way.get() && self.tracing(Mode::Old, Self::mark) {
            // A slice may run over, but then the next has nothing else to do.
            self.budget = self.budget.max(heap.pace.least_work());
            self.advance_minor();
            if !heap.minor.is_under_way.get() {
                self.budget = self.budget.max(heap.pace.least_work());
                self.try_to_end_marking(false);
            }
        }
        if phase.get() == Phase::Clearing && self.clear() {
            phase.set(Phase::Sweeping);
            let mut space = heap.space.borrow_mut();
            space.begin_sweep(heap.epoch.get());
            space.large.begin_sweep(self.thread.collector().room_for_next_cycle());
        }
        if phase.get() == Phase::Sweeping && self.sweep_blocks() && self.sweep_large_objects() {
            phase.set(Phase::Idle);
            heap.largest_buffer.set(heap.cycle.largest_buffer.take());
            self.give_back_surplus();
            self.thread.after_collection(true);
        }
    }

    /// Returns whether all has been done that can be before the last slice.
    fn mark(&mut self, tracer: &mut Tracer) -> bool {
        let siftings = &self.heap.cycle.siftings;
        while tracer.drain() {
            if siftings.get() == SIFTINGS {
                let lists = &mut *self.heap.lists.borrow_mut();
                return lists.finalizable.sift(tracer) && lists.holders.sift(tracer);
            }
            siftings.update(|count| count + 1);
            tracer.sift_suspects();
        }
        false
    }

    /// There must be no young object, unless it is `whole`.
    fn try_to_end_marking(&mut self, is_whole: bool) {
        let (thread, heap) = (self.thread, self.heap);
        thread.before_collection(true);
        let Some(owned_by_roots) = self.tracing(Mode::Full, |pause, tracer| {
            tracer.is_atomic = is_whole;
            let owned = pause.trace_roots(tracer);
            tracer.drain().then(|| {
                pause.conclude(tracer);
                owned
            })
        }) else {
            return;
        };
        let mut lists = heap.lists.borrow_mut();
        let (marked, outside) = (lists.grey.marked_bytes, lists.grey.outside_bytes + owned_by_roots);
        let weak = lists.grey.weak_bytes;
        lists.grey.restart();
        lists.unguarded.retain(|&address| heap.is_marked(address));
        // A destructor or a cleared cell may have run a barrier.
        lists.remembered.retain(|&address| heap.is_marked(address));
        drop(lists);
        let (promoted, promoted_outside) = heap.cycle.promoted.take();
        let before = heap.old_bytes.replace(marked + promoted);
        heap.cycle.peak.update(|peak| peak.max(before.saturating_add(thread.bytes_outside())));
        heap.cycle.phase.set(Phase::Clearing);
        heap.census.borrow_mut().iter_mut().for_each(|census| census.begin_pruning());
        thread.recount(outside + promoted_outside);
        thread.collector().after_marking(marked, weak, promoted_outside);
    }

    /// False if the budget ends first.
    fn clear(&mut self) -> bool {
        let (heap, epoch) = (self.heap, self.heap.epoch.get());
        while self.budget > 0 {
            let destroy = || {
                let dead = heap.lists.borrow_mut().droppable.take_some_dead(DESTROYED_TOGETHER, epoch)?;
                Some(MEMBER_WORK * DESTROYED_TOGETHER + self.destroy_all(&dead, false))
            };
            let prune = || Some(8 * heap.census.borrow_mut().as_mut()?.prune_next(epoch, self.is_stressed())?);
            match self.thread.forget_some_dead().or_else(destroy).or_else(prune) {
                Some(work) => self.spend(work),
                None => return true,
            }
        }
        false
    }

    /// False if the budget ends first.
    fn sweep_large_objects(&mut self) -> bool {
        let heap = self.heap;
        let is_live = |address| {
            // SAFETY: it has not been freed yet.
            if heap.is_marked(address) && unsafe { Header::at(address) }.kind() == BUFFER {
                heap.cycle.largest_buffer.update(|largest| largest.max(large::size(address)));
            }
            heap.is_marked(address)
        };
        while self.budget > 0 {
            let Some(work) = heap.space.borrow_mut().large.sweep_next(is_live) else { return true };
            self.spend(work);
        }
        false
    }

    /// A heap often grows again, so unless the program has asked, each cycle gives back only half.
    fn give_back_surplus(&mut self) {
        let room = self.thread.collector().room_for_next_cycle();
        let surplus = self.heap.space.borrow().free_bytes().saturating_sub(room);
        if surplus >= MIN_SURPLUS {
            self.heap.space.borrow_mut().cool(if self.is_explicit { surplus } else { surplus / 2 });
            self.sweep_blocks();
        }
        // This cannot be done in slices, so unless the program has asked, it waits until most of a large peak has gone.
        let needed = (self.heap.old_bytes.get() + room + MIN_SURPLUS).saturating_add(self.thread.bytes_outside());
        if self.heap.cycle.peak.get() / if self.is_explicit { 1 } else { 4 } >= needed {
            self.heap.cycle.peak.set(0);
            trim_allocator();
        }
    }
}
