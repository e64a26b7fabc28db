//! What a marking has still to do, so that it can stop and go on. Long buffers are scanned a window at a time.

use perigord_graph::abi::UNREMEMBERED;

use crate::heap::mutator::Mutator;
use crate::heap::trace::{Mode, Tracer};
use crate::thread::Thread;

/// A long buffer has a byte for each run of this many entries, which a store of a reference sets.
pub(crate) const CARD: usize = 4;
/// The first entries are always scanned, whatever their cards say.
pub(crate) const UNCARDED: usize = 16;
/// The cards that are tested at once, as entries. Windows are multiples of it.
const STRIDE: usize = 8 * CARD;
const MAX_WINDOW: usize = 1024;
/// What looking at a weak entry again costs.
pub(super) const SUSPECT_WORK: usize = 96;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Portion {
    Fields,
    Elements,
    Entries,
}

/// A position in an object. It outlasts a change of buffer, since an entry that moves gets a dirty card.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub(crate) owner: usize,
    pub(crate) portion: Portion,
    pub(crate) index: u32,
}

impl Place {
    #[inline(always)]
    pub(crate) fn start(owner: usize, portion: Portion) -> Place {
        Place { owner, portion, index: 0 }
    }

    #[inline(always)]
    pub(crate) fn at(self, index: usize) -> Place {
        Place { index: index as u32, ..self }
    }
}

/// A buffer of an object, as far as it is in use.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    pub(crate) length: usize,
    /// The address of its cards.
    pub(crate) cards: usize,
    pub(crate) entry_work: usize,
    pub(crate) is_weak: bool,
}

#[derive(Default)]
pub(super) struct Backlog {
    /// Marked, and not yet scanned.
    pub(super) pending: Vec<usize>,
    /// Taken from the remembered list, and not yet scanned.
    pub(super) dirty: Vec<usize>,
    /// Where the scans of long buffers go on.
    pub(super) rests: Vec<Place>,
    /// The same for weak tables. They come last, when most of their entries are known to be alive.
    pub(super) weak_rests: Vec<Place>,
    /// Weak entries that refer to an unmarked object, and those of them that are to be looked at again.
    pub(super) suspects: Vec<Place>,
    pub(super) unsifted: Vec<Place>,
    /// Each holder of a [`Weak`](crate::Weak) with the white object that it had there.
    pub(super) slots: Vec<(usize, usize)>,
    /// What stacks held that may be a local's reference.
    pub(super) words: Vec<usize>,
    /// For the census: the young objects in blocks that were marked.
    pub(super) survivors: Vec<usize>,
    pub(super) marked_bytes: usize,
    pub(super) text_bytes: usize,
    /// The buffers of weak tables.
    pub(super) weak_bytes: usize,
    /// What the marked objects own outside the heap.
    pub(super) outside_bytes: usize,
}

impl Backlog {
    /// For the verifier: the objects that it has not finished with.
    pub(super) fn unfinished(&self) -> impl Iterator<Item = usize> {
        let places = [&self.rests, &self.weak_rests, &self.suspects, &self.unsifted].into_iter().flatten();
        self.pending.iter().chain(&self.dirty).copied().chain(places.map(|place| place.owner))
    }

    /// Follows a marking that has ended.
    pub(super) fn restart(&mut self) {
        const MAX_KEPT: usize = 4096;
        self.pending.shrink_to(MAX_KEPT);
        *self = Backlog { pending: std::mem::take(&mut self.pending), ..Backlog::default() };
    }
}

impl Tracer {
    /// Calls `visit` for the entries from `from` on that this collection must see, now or in a later slice.
    #[inline(always)]
    pub(crate) fn scan_run(&mut self, from: Place, run: Run, mut visit: impl FnMut(&mut Tracer, usize)) {
        if run.length <= UNCARDED && from.index == 0 {
            self.extra_work += run.length * run.entry_work;
            (0..run.length).for_each(|index| visit(self, index));
        } else {
            self.scan_window(from, run, visit);
        }
    }

    #[inline(never)]
    fn scan_window(&mut self, from: Place, run: Run, mut visit: impl FnMut(&mut Tracer, usize)) {
        // SAFETY: a buffer has a card for each of its entries, and nothing else uses them during a scan.
        let cards = unsafe { std::slice::from_raw_parts_mut(run.cards as *mut u8, run.length.div_ceil(CARD)) };
        if self.takes_all() {
            self.extra_work += run.length * run.entry_work;
            for index in 0..run.length {
                let listed = self.backlog.pending.len();
                visit(self, index);
                // The verifier finds here what no minor collection would see.
                if self.mode == Mode::ListAll && index >= UNCARDED && cards[index / CARD] == 0 {
                    self.grey.pending.extend(&self.backlog.pending[listed..]);
                }
            }
            return;
        }
        let mut room = (self.budget.saturating_sub(self.work()) / run.entry_work).clamp(1, MAX_WINDOW);
        let (mut start, is_minor) = (from.index as usize, self.is_minor());
        while start < run.length && room > 0 {
            let stride = &mut cards[start / CARD..(start + STRIDE).min(run.length).div_ceil(CARD)];
            let mut seen = 0;
            if !is_minor || start < UNCARDED || stride.first_chunk::<8>() != Some(&[0; 8]) {
                for (card, first) in stride.iter_mut().zip((start..).step_by(CARD)) {
                    if !is_minor || *card != 0 || first < UNCARDED {
                        (first..run.length.min(first + CARD)).for_each(|index| visit(self, index));
                        seen += CARD;
                    }
                    if self.mode != Mode::Old {
                        *card = 0;
                    }
                }
            }
            // An entry among clean ones is not in the cache, and nor is what it refers to.
            self.extra_work += 2 + seen * run.entry_work * if seen < STRIDE { 4 } else { 1 };
            (start, room) = (start + STRIDE, room.saturating_sub(seen.max(1)));
        }
        if start < run.length {
            let rests = if run.is_weak { &mut self.backlog.weak_rests } else { &mut self.backlog.rests };
            rests.push(from.at(start));
        }
    }

    /// Has a part of a weak table scanned later.
    pub(crate) fn defer(&mut self, from: Place) {
        self.backlog.weak_rests.push(from);
    }

    /// Marks what the marked objects reach. False if its budget ends first.
    pub(super) fn drain(&mut self) -> bool {
        self.drain_with(|_, _| {})
    }

    /// The same, and calls `scanned` for each object on the way, which may mark more.
    pub(super) fn drain_with(&mut self, mut scanned: impl FnMut(&mut Tracer, usize)) -> bool {
        loop {
            while self.work() < self.budget
                && let Some(address) = self.backlog.pending.pop()
            {
                self.scan_new(address);
                scanned(self, address);
            }
            if self.work() < self.budget && self.take_up_next() {
                continue;
            }
            self.take_arrivals();
            let Backlog { pending, dirty, rests, weak_rests, unsifted, .. } = &self.backlog;
            let is_done = pending.len() + dirty.len() + rests.len() + weak_rests.len() + unsifted.len() == 0;
            if is_done || self.work() >= self.budget {
                return is_done;
            }
        }
    }

    fn take_up_next(&mut self) -> bool {
        let backlog = &mut self.backlog;
        // SAFETY: the owner of a place is marked or old, and so is not freed while this marking lasts.
        unsafe {
            if let Some(place) = backlog.rests.pop() {
                Thread::scan_from(place, self);
            } else if let Some(address) = backlog.dirty.pop() {
                self.scan_again(address);
            } else if let Some(place) = backlog.weak_rests.pop() {
                Thread::scan_from(place, self);
            } else if let Some(place) = backlog.unsifted.pop() {
                self.extra_work += SUSPECT_WORK;
                Thread::trace_weak_entry(place, self);
            } else {
                return false;
            }
        }
        true
    }

    /// Scans an old object that may have been written.
    pub(super) fn scan_again(&mut self, address: usize) {
        self.header(address).age.set(UNREMEMBERED);
        self.extra_work += 64;
        let counted = self.outside_bytes;
        self.scan(address);
        self.outside_bytes = counted;
    }
}
