//! The end of a marking: what is held weakly, and what is kept for a finalizer.

use std::mem::take;

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::heap::backlog::{Place, SUSPECT_WORK};
use crate::heap::collect::Collector;
use crate::heap::mutator::Mutator;
use crate::heap::trace::{Mode, ROOT, SHARED, Tracer};
use crate::thread::Thread;

/// Passes over the weak entries before they are taken to form a chain.
const MAX_PASSES: usize = 3;

impl Tracer {
    /// Whether a minor collection must leave it to the cycle to say if the object lives.
    pub(crate) fn is_left_to_cycle(&self, address: usize) -> bool {
        let header = self.header(address);
        self.is_minor() && self.shades && header.is_old() && !header.is_marked(self.epoch)
    }

    /// Has a weak entry looked at again by this collection.
    pub(crate) fn suspect(&mut self, entry: Place) {
        self.backlog.suspects.push(entry);
    }

    pub(crate) fn suspect_for_cycle(&mut self, entry: Place) {
        self.grey.suspects.push(entry);
    }

    pub(super) fn weak_slot(&mut self, address: usize, slot: *mut usize) {
        let header = self.header(address);
        if header.is_marked(self.epoch) {
            return;
        }
        match self.mode {
            Mode::ListAll => {
                self.grey.slots.push((self.holder, address));
                self.mark(address);
            }
            Mode::Full if self.is_atomic || self.holder == ROOT => self.weak_slots.push(slot),
            _ if self.only_lists() || !header.is_old() || self.holder == SHARED => self.mark(address),
            _ if !self.shades || self.holder == ROOT => {}
            Mode::Minor => self.grey.slots.push((self.holder, address)),
            _ => self.backlog.slots.push((self.holder, address)),
        }
    }

    pub(super) fn clear_weak_slots(&mut self) {
        let mut slots = take(&mut self.backlog.slots);
        slots.retain(|&(holder, target)| !self.is_marked(target) && self.is_marked(holder));
        slots.sort_unstable();
        slots.dedup_by_key(|&mut (holder, _)| holder);
        let counted = self.outside_bytes;
        slots.into_iter().for_each(|(holder, _)| self.scan(holder));
        self.outside_bytes = counted;
        self.drain();
        for slot in take(&mut self.weak_slots) {
            // SAFETY: the slot was found in this pause, in a root or a marked object, and holds an address or 0.
            unsafe {
                if *slot != 0 && !self.is_marked(*slot) {
                    *slot = 0;
                }
            }
        }
    }

    pub(super) fn sift_suspects(&mut self) {
        self.backlog.unsifted.append(&mut self.backlog.suspects);
    }

    /// A value in a table with weak keys is reachable once its key is. This marks to a fixed point.
    pub(super) fn mark_through_ephemerons(&mut self) {
        self.drain();
        for _ in 0..MAX_PASSES {
            let marked = self.backlog.marked_bytes;
            self.sift_suspects();
            self.drain();
            if self.backlog.marked_bytes == marked {
                return;
            }
        }
        // Each value may be the key of another entry. A pass finds only a few links, so entries wait under their keys instead.
        let (mut waiting, mut visited) = (HashMap::<usize, SmallVec<[usize; 1]>>::default(), 0);
        while visited < self.backlog.suspects.len() {
            let fresh = std::mem::replace(&mut visited, self.backlog.suspects.len())..visited;
            // If the system has no room for that, their values outlive this collection.
            let can_wait = waiting.try_reserve(fresh.len()).is_ok();
            for index in fresh {
                // SAFETY: a suspect's owner is not freed while this marking lasts.
                match unsafe { Thread::ephemeron(self.backlog.suspects[index]) } {
                    Some((key, value)) if can_wait && !self.is_marked(key) => {
                        waiting.entry(key).or_default().push(value)
                    }
                    Some((_, value)) => self.mark(value),
                    None => {}
                }
            }
            self.drain_with(|tracer, address| {
                waiting.remove(&address).into_iter().flatten().for_each(|value| tracer.mark(value));
            });
        }
    }
}

impl Collector<'_> {
    /// Weak values go before objects are revived for their finalizers, and weak keys after.
    pub(super) fn settle_weak_references(self, tracer: &mut Tracer) {
        tracer.mark_through_ephemerons();
        if self.queue_dead_for_finalizers(tracer) {
            tracer.mark_through_ephemerons();
        }
        self.clear_dead_entries(tracer, true);
        self.doom_dead_holders(tracer);
        tracer.clear_weak_slots();
    }

    /// Removes the entries with a dead weak value, and with `keys` those with a dead weak key.
    pub(super) fn clear_dead_entries(self, tracer: &mut Tracer, keys: bool) {
        for entry in take(&mut tracer.backlog.suspects) {
            tracer.extra_work += SUSPECT_WORK;
            // SAFETY: a suspect's owner is not freed while this marking lasts.
            unsafe { self.0.clear_if_dead(entry, keys, tracer) };
        }
        tracer.drain();
    }

    /// Marks all that is reached from objects which were marked after the weak tables had been cleared.
    pub(super) fn mark_revived(self, tracer: &mut Tracer) {
        tracer.mark_through_ephemerons();
        self.clear_dead_entries(tracer, true);
    }
}
