//! A large table is not rebuilt in one pause. Each new key does a little of that work, in place, and lookups know nothing of it.
//!
//! When the table is three quarters full, its entries *close up* over the removed ones, in order. If it must grow, its
//! buffer is extended, and each bucket is *doubled* into the place that the larger table will have for it. The two new
//! buckets share one chain, which is right for both, until it is *split*.

use smallvec::SmallVec;

use crate::core::value::{Tag, Value};
use crate::objects::cards::{card_bytes, dirty_card};
use crate::objects::object::hash::{
    CAPACITY, ENTRY_SIZE, FENCE, FIRST_PRESENT, HashPart, KEY_TAG, LONG, MAX_HASH_ENTRIES, NEXT, REGION, SHIFT, USED,
    element_index, hash_word, multiplier_after,
};
use crate::objects::object::sparse::{MIN_SPARSE_KEYS, SPARSENESS};
use crate::system::processor::prefetch;
use crate::thread::Thread;

/// The least capacity at which this is done.
pub(super) const MIN_GRADUAL: usize = 1 << 16;
/// What one new key does. Each stage ends well before the table is full.
const ENTRIES_PASSED: usize = 64;
const ENTRIES_MOVED: usize = 8;
const BUCKETS_DOUBLED: usize = 128;
const CHAINS_SPLIT: usize = 8;
/// If finding a key passes more others than this on average, the multiplier does not suit the keys.
const MAX_MEAN_PROBES: usize = 3;

/// It follows the cards.
#[derive(Clone, Copy)]
pub(super) enum Upkeep {
    Idle,
    Closing(Closing),
    /// No key had been removed, so the table grows only once it is nearly full.
    Filling,
    /// Each has the number of old buckets that are done.
    Doubling(usize),
    Splitting {
        done: usize,
        probes: usize,
    },
    /// It is left to the rebuilding in one piece, which moves integer keys to the elements.
    Abandoned,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Closing {
    /// The entries between these two are removed, and in no chain.
    kept: usize,
    seen: usize,
    /// How many keys could become elements, and the largest of them.
    near: usize,
    last: usize,
}

impl HashPart {
    fn upkeep_address(self) -> *mut Upkeep {
        (self.0 + HashPart::size(self.capacity()) - size_of::<Upkeep>()) as *mut Upkeep
    }

    pub(super) fn set_upkeep(self, upkeep: Upkeep) {
        // SAFETY: callers have a large table, which has room for it.
        unsafe { self.upkeep_address().write(upkeep) }
    }

    fn buckets(self) -> usize {
        self.entry(self.capacity())
    }

    pub(super) fn region(self, word: u64) -> u16 {
        LONG | ((word ^ word >> 32).wrapping_mul(self.multiplier()) >> (u64::BITS - LONG.ilog2())) as u16
    }

    /// The bucket of an entry's key. For a long string that has been removed, it gives the region instead.
    fn bucket_of(self, index: usize) -> Result<usize, usize> {
        match self.stored_region(index) {
            0 => Ok(self.bucket(self.key_word(index))),
            region if self.value(index).is_nil() => Err(usize::from(region - LONG)),
            _ => Ok(self.bucket(hash_word(self.key(index)))),
        }
    }

    fn key_word(self, index: usize) -> u64 {
        self.key(index).payload()
    }

    /// The addresses of the links of a chain, to its last entry.
    fn links(self, bucket: usize) -> impl Iterator<Item = usize> {
        let next = move |&link: &usize| Some(self.entry(self.read(link).checked_sub(1)?) + NEXT);
        std::iter::successors(Some(bucket), next).filter(move |&link| self.read(link) != 0)
    }

    /// None if the entry is in no chain.
    fn link_to(self, index: usize) -> Option<usize> {
        let per_region = 2 * self.capacity() / usize::from(LONG);
        let (first, count) = match self.bucket_of(index) {
            Ok(bucket) => (bucket, 1),
            Err(region) => (self.buckets() + 4 * region * per_region, per_region),
        };
        (0..count).flat_map(|step| self.links(first + 4 * step)).find(|&link| self.read(link) == index + 1)
    }

    /// The entry is in no chain.
    fn vacate(self, index: usize) {
        self.put_value(index, Value::NIL);
        // SAFETY: the entry exists. No key has this tag.
        unsafe {
            *((self.entry(index) + KEY_TAG) as *mut u8) = Tag::Thrown as u8;
            *((self.entry(index) + REGION) as *mut u16) = 0;
        }
    }

    /// The rebuilding in one piece finds out.
    fn may_be_sparse_elements(self, length: Option<usize>) -> bool {
        length.is_some_and(|length| length < MIN_SPARSE_KEYS)
            && self.may_have_keys_beyond(self.used())
            && !self.may_have_keys_beyond(SPARSENESS * self.used())
    }

    /// See [`HashPart::added`]. There is room for the key.
    #[inline(never)]
    pub(super) fn add_gradually(
        mut self,
        thread: &Thread,
        key: Value,
        value: Value,
        length: Option<usize>,
    ) -> Option<HashPart> {
        let capacity = self.capacity();
        // SAFETY: a large table has it.
        let upkeep = match unsafe { self.upkeep_address().read() } {
            Upkeep::Idle if self.used() >= capacity / 4 * 3 && self.may_be_sparse_elements(length) => return None,
            Upkeep::Idle if self.used() >= capacity / 4 * 3 => Upkeep::Closing(Closing::default()),
            Upkeep::Closing(closing) => self.close_up(closing, length)?,
            Upkeep::Filling if self.used() >= capacity - capacity / 32 => Upkeep::Doubling(0),
            Upkeep::Doubling(done) => self.double(thread, done),
            Upkeep::Splitting { done, probes } => self.split(done, probes),
            other => other,
        };
        self.set_upkeep(upkeep);
        self.insert(key, value);
        if let Upkeep::Doubling(done) = upkeep {
            let bucket = (self.bucket(hash_word(key)) - self.buckets()) / 4;
            if bucket < done {
                self.double_bucket(bucket);
            }
        }
        Some(self)
    }

    /// None if so little is left that the table should shrink.
    fn close_up(
        self,
        Closing { mut kept, mut seen, mut near, mut last }: Closing,
        length: Option<usize>,
    ) -> Option<Upkeep> {
        let (used, capacity) = (self.used(), self.capacity());
        let reach = length.map_or(0, |length| 2 * (length + used));
        let end = used.min(seen + ENTRIES_PASSED);
        let mut moves = 0..ENTRIES_MOVED;
        while seen < end {
            let is_present = !self.value(seen).is_nil();
            if (kept < seen || !is_present) && moves.next().is_none() {
                break;
            }
            if self.fence() == seen {
                self.write(self.0 + FENCE, kept);
            }
            if let Some(index) = element_index(self.key(seen)).filter(|&index| is_present && index < reach) {
                (near, last) = (near + 1, last.max(index + 1));
            }
            if kept < seen || !is_present {
                prefetch(self.bucket(self.key_word((seen + 2 * ENTRIES_MOVED).min(used - 1))));
                self.move_entry(seen, is_present.then_some(kept));
            }
            (kept, seen) = (kept + usize::from(is_present), seen + 1);
        }
        if seen < used {
            return Some(Upkeep::Closing(Closing { kept, seen, near, last }));
        }
        self.write(self.0 + USED, kept);
        self.write(self.0 + FENCE, self.fence().min(kept));
        self.write(self.0 + FIRST_PRESENT, 0);
        Some(match () {
            () if kept < capacity / 8 => return None,
            () if kept <= capacity / 2 => Upkeep::Idle,
            () if 4 * near > kept && 2 * (length.unwrap_or(0) + near) > last => Upkeep::Abandoned,
            () if kept < used => Upkeep::Doubling(0),
            () => Upkeep::Filling,
        })
    }

    /// Moves an entry to a vacant place, or only takes it out of its chain.
    fn move_entry(self, from: usize, to: Option<usize>) {
        if let Some(link) = self.link_to(from) {
            self.write(link, to.map_or(self.read(self.entry(from) + NEXT), |to| to + 1));
        }
        if let Some(to) = to {
            // SAFETY: both entries exist, and are not the same.
            unsafe {
                (self.entry(to) as *mut u8).copy_from_nonoverlapping(self.entry(from) as *const u8, ENTRY_SIZE);
                dirty_card(self.cards(), to);
            }
            self.write(self.0 + FIRST_PRESENT, self.first_present().min(to));
        }
        self.vacate(from);
    }

    /// The new buckets lie beyond all that the smaller table uses.
    fn double_bucket(self, bucket: usize) {
        let (link, pair) = (self.read(self.buckets() + 4 * bucket), self.entry(2 * self.capacity()) + 8 * bucket);
        self.write(pair, link);
        self.write(pair + 4, link);
    }

    fn double(&mut self, thread: &Thread, done: usize) -> Upkeep {
        let capacity = self.capacity();
        if done == 0 {
            let extend = || thread.extend_buffer(self.0, HashPart::size(2 * capacity));
            let Some(address) = (capacity < MAX_HASH_ENTRIES).then(extend).flatten() else { return Upkeep::Abandoned };
            self.0 = address;
        }
        if done < 2 * capacity {
            (done..done + BUCKETS_DOUBLED).for_each(|bucket| self.double_bucket(bucket));
            return Upkeep::Doubling(done + BUCKETS_DOUBLED);
        }
        let cards = self.cards();
        self.write(self.0 + CAPACITY, 2 * capacity);
        self.write(self.0 + SHIFT, self.read(self.0 + SHIFT) - 1);
        // SAFETY: the buffer has room for both sets of cards.
        unsafe { (self.cards() as *mut u8).copy_from_nonoverlapping(cards as *const u8, card_bytes(self.used())) };
        Upkeep::Splitting { done: 0, probes: 0 }
    }

    fn split(self, done: usize, mut probes: usize) -> Upkeep {
        if done == self.capacity() {
            if probes > MAX_MEAN_PROBES * self.used() {
                self.redraw();
            }
            return Upkeep::Idle;
        }
        let pairs =
            |first: usize| (first..self.capacity()).take(CHAINS_SPLIT).map(move |pair| self.buckets() + 8 * pair);
        pairs(done + CHAINS_SPLIT).for_each(|pair| prefetch(self.entry(self.read(pair).saturating_sub(1))));
        let mut entries = SmallVec::<[usize; 16]>::new();
        for pair in pairs(done).filter(|&pair| self.read(pair) | self.read(pair + 4) != 0) {
            entries
                .extend([pair, pair + 4].into_iter().flat_map(|bucket| self.links(bucket)).map(|it| self.read(it) - 1));
            entries.sort_unstable();
            entries.dedup();
            self.write(pair, 0);
            self.write(pair + 4, 0);
            let mut lengths = [0; 2];
            for index in entries.drain(..) {
                let bucket = self.bucket_of(index).unwrap_or(pair);
                self.write(self.entry(index) + NEXT, self.read(bucket));
                self.write(bucket, index + 1);
                probes += lengths[usize::from(bucket != pair)];
                lengths[usize::from(bucket != pair)] += 1;
            }
        }
        Upkeep::Splitting { done: done + CHAINS_SPLIT, probes }
    }

    /// Chains the entries afresh with another multiplier.
    #[cold]
    fn redraw(self) {
        self.clear_buckets(multiplier_after(self.multiplier()));
        for index in 0..self.used() {
            match self.bucket_of(index) {
                // A removed key keeps its place, so that the order does not depend on the multiplier.
                Ok(_) if self.value(index).is_nil() => _ = self.link_first(index, self.key_word(index)),
                Ok(_) => _ = self.chain(index, self.key(index)),
                Err(_) => self.vacate(index),
            }
        }
    }
}
