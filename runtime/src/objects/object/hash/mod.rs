//! The hash part: entries in the order of insertion, chained from buckets.
//!
//! A removed entry keeps its place with a nil value until the table is rebuilt, so a traversal may remove keys. The
//! collector ignores the key of such an entry, which may therefore dangle: it is compared, but never followed.
//!
//! A bucket is the top bits of a key times a random multiplier. Only the chains depend on it, and never the entries' order.

mod gradual;
mod rebuild;

use std::hash::BuildHasher;

use perigord_macros::{Flat, partial};
use perigord_method::raw;

use crate::core::directives::with_probability;
use crate::core::kind::Kind;
use crate::core::value::{Tag, Value};
use crate::heap::backlog::{Place, Run};
use crate::heap::trace::{Trace, Tracer};
use crate::objects::cards::{card_bytes, dirty_card};
use crate::objects::object::elements::MAX_ELEMENTS;
use crate::objects::object::hash::gradual::{MIN_GRADUAL, Upkeep};
use crate::system::process::HASH_KEY;
use crate::thread::Thread;

const USED: usize = 8;
/// No key that could be an element's is greater than this.
const GREATEST_INDEX: usize = 12;
const CAPACITY: usize = 16;
/// How far a hash is shifted to give a bucket. There are twice as many buckets as entries.
const SHIFT: usize = 20;
/// No entry before this one is present, so emptying a table by its first key takes linear time. Only native code looks.
const FIRST_PRESENT: usize = 24;
/// Where the latest traversal stops, or 0 if it has. Only native code looks.
const FENCE: usize = 28;
const MULTIPLIER: usize = 32;
const ENTRIES: usize = 40;

const ENTRY_SIZE: usize = 24;
const KEY: usize = 0;
const VALUE: usize = 8;
/// The next entry of the chain, as its index plus one, or 0.
const NEXT: usize = 16;
const KEY_TAG: usize = 20;
const VALUE_TAG: usize = 21;
/// For a long string, [`LONG`] and the top bits of its bucket, which outlast the key. Otherwise 0.
const REGION: usize = 22;
const LONG: u16 = 1 << 15;

/// The most entries, so that a link fits in 32 bits.
const MAX_HASH_ENTRIES: usize = 1 << 31;

/// How many other multipliers a rebuilt table tries. Each crowds evenly spaced keys with a chance of about one in six.
const MAX_REDRAWS: usize = 4;

/// What insertion changes, and what assignment changes.
struct HashKeys;
struct HashPayload;
struct HashTag;

#[derive(Clone, Copy, Flat)]
#[flat(eq)]
#[repr(transparent)]
pub(crate) struct HashPart(usize);

impl HashPart {
    pub(crate) const NONE: HashPart = HashPart(0);
    pub(crate) const ABSENT: usize = usize::MAX;
}

// Except where they say so, these need a buffer, and an index below `used`.
#[partial]
impl HashPart {
    #[inline(always)]
    fn entry(self, index: usize) -> usize {
        self.0 + index * ENTRY_SIZE + ENTRIES
    }

    #[inline(always)]
    fn read(self, address: usize) -> usize {
        // SAFETY: callers pass the address of a count or a link in this buffer.
        unsafe { raw::load::<HashKeys, u32>(address) as usize }
    }

    #[inline(always)]
    fn capacity(self) -> usize {
        // SAFETY: part of every buffer.
        unsafe { raw::load_immutable::<u32>(self.0 + CAPACITY) as usize }
    }

    #[inline(always)]
    fn multiplier(self) -> u64 {
        // SAFETY: part of every buffer. It changes only before an object has the buffer.
        unsafe { raw::load_immutable::<u64>(self.0 + MULTIPLIER) }
    }

    #[inline(always)]
    fn bucket(self, word: u64) -> usize {
        // SAFETY: part of every buffer.
        let shift = unsafe { raw::load_immutable::<u32>(self.0 + SHIFT) };
        self.entry(self.capacity())
            + 4 * (word ^ word >> 32).wrapping_mul(self.multiplier()).wrapping_shr(shift) as usize
    }

    /// They follow the buckets.
    #[inline(always)]
    fn cards(self) -> usize {
        self.0 + self.capacity() * (ENTRY_SIZE + 8) + ENTRIES
    }

    /// The entries that were ever added. 0 with no buffer.
    #[inline(always)]
    pub(crate) fn used(self) -> usize {
        if self == HashPart::NONE { 0 } else { self.read(self.0 + USED) }
    }

    /// False with no buffer.
    #[inline(always)]
    pub(crate) fn may_have_keys_beyond(self, length: usize) -> bool {
        self != HashPart::NONE && self.read(self.0 + GREATEST_INDEX) > length
    }

    #[inline(always)]
    pub(crate) fn key(self, index: usize) -> Value {
        // SAFETY: see above.
        unsafe {
            let tag = raw::load::<HashKeys, u8>(self.entry(index) + KEY_TAG);
            Value::from_parts(Tag::from_word(u64::from(tag)), raw::load::<HashKeys, u64>(self.entry(index) + KEY))
        }
    }

    #[inline(always)]
    pub(crate) fn value(self, index: usize) -> Value {
        // SAFETY: see above.
        unsafe {
            let tag = raw::load::<HashTag, u8>(self.entry(index) + VALUE_TAG);
            Value::from_parts(Tag::from_word(u64::from(tag)), raw::load::<HashPayload, u64>(self.entry(index) + VALUE))
        }
    }

    /// The entry is present or new: see [`HashPart::put_back`].
    #[inline(always)]
    pub(crate) fn put_value(self, index: usize, value: Value) {
        // SAFETY: see above.
        unsafe {
            raw::store::<HashTag, u8>(self.entry(index) + VALUE_TAG, value.tag() as u8);
            raw::store::<HashPayload, u64>(self.entry(index) + VALUE, value.payload());
            if value.is_reference() {
                dirty_card(self.cards(), index);
            }
        }
    }

    /// The entry of any key but a long string, or [`HashPart::ABSENT`]. Needs no buffer.
    #[inline(always)]
    pub(crate) fn find_identical(self, key: Value) -> usize {
        if self == HashPart::NONE {
            return HashPart::ABSENT;
        }
        let mut link = self.read(self.bucket(key.payload()));
        while link != 0 {
            let other = self.key(link - 1);
            if with_probability(other.payload() == key.payload(), 0.8)
                && with_probability(other.tag() == key.tag(), 0.99)
            {
                return link - 1;
            }
            link = self.read(self.entry(link - 1) + NEXT);
        }
        HashPart::ABSENT
    }

    /// The entry of the key 0, with no loop in compiled code. An array that is indexed from 0 has this one key here, and
    /// the loops over it should stay simple.
    #[inline(always)]
    pub(crate) fn find_zero(self) -> usize {
        if with_probability(self.used() != 0 && self.key(0).is_identical(Value::int(0)), 0.95) {
            return 0;
        }
        self.search_for_zero()
    }

    #[boundary(reads)]
    fn search_for_zero(self) -> usize {
        self.find_identical(Value::int(0))
    }

    #[inline(always)]
    pub(crate) fn get_identical(self, key: Value) -> Value {
        let index = self.find_identical(key);
        if index == HashPart::ABSENT { Value::NIL } else { self.value(index) }
    }
}

#[inline(always)]
fn hash_word(key: Value) -> u64 {
    match key.as_str() {
        Some(string) if !string.is_short() => u64::from(string.content_hash()),
        _ => key.payload(),
    }
}

fn multiplier_after(previous: u64) -> u64 {
    HASH_KEY.hash_one([previous, !previous]) | 1
}

impl HashPart {
    pub(super) fn new(thread: &Thread, entries: usize) -> HashPart {
        HashPart::NONE.successor(thread, entries)
    }

    /// An empty table, with the multiplier that has suited this one's keys. Needs no buffer.
    fn successor(self, thread: &Thread, entries: usize) -> HashPart {
        let capacity = entries.next_power_of_two().max(2);
        let part = HashPart(thread.allocate(Kind::Buffer, HashPart::size(capacity), 0));
        part.write(part.0 + CAPACITY, capacity);
        part.write(part.0 + SHIFT, 63 - capacity.trailing_zeros() as usize);
        part.empty(0, if self == HashPart::NONE { multiplier_after(0) } else { self.multiplier() });
        if capacity >= MIN_GRADUAL {
            part.set_upkeep(Upkeep::Idle);
        }
        part
    }

    /// Forgets the entries, which stay where they are until they are overwritten.
    #[inline(always)]
    fn empty(self, fence: usize, multiplier: u64) {
        [USED, GREATEST_INDEX, FIRST_PRESENT].into_iter().for_each(|field| self.write(self.0 + field, 0));
        self.write(self.0 + FENCE, fence);
        self.clear_buckets(multiplier);
    }

    pub(super) fn bytes(self) -> usize {
        if self == HashPart::NONE { 0 } else { HashPart::size(self.capacity()) }
    }

    #[inline(always)]
    fn size(capacity: usize) -> usize {
        let upkeep = if capacity >= MIN_GRADUAL { size_of::<Upkeep>() } else { 0 };
        ENTRIES + capacity * (ENTRY_SIZE + 8) + card_bytes(capacity).next_multiple_of(8) + upkeep
    }

    #[inline(always)]
    fn clear_buckets(self, multiplier: u64) {
        // SAFETY: the multiplier is part of every buffer, and the buckets follow the entries.
        unsafe {
            *((self.0 + MULTIPLIER) as *mut u64) = multiplier;
            (self.entry(self.capacity()) as *mut u32).write_bytes(0, 2 * self.capacity());
        }
    }

    /// Draws other multipliers while too many keys share a bucket. The table is new, so no entry has been removed.
    fn spread(self, mut collisions: usize) {
        for _ in 0..MAX_REDRAWS {
            if collisions <= self.used() / 4 + 2 {
                return;
            }
            self.clear_buckets(multiplier_after(self.multiplier()));
            collisions = (0..self.used()).filter(|&index| self.chain(index, self.key(index))).count();
        }
    }

    /// Puts an entry first in its key's bucket. Returns whether another was there.
    #[inline(always)]
    fn chain(self, index: usize, key: Value) -> bool {
        let word = hash_word(key);
        let is_long = word != key.payload();
        // SAFETY: the entry is within the capacity.
        unsafe { *((self.entry(index) + REGION) as *mut u16) = if is_long { self.region(word) } else { 0 } };
        self.link_first(index, word)
    }

    #[inline(always)]
    fn stored_region(self, index: usize) -> u16 {
        // SAFETY: callers pass an entry that exists.
        unsafe { *((self.entry(index) + REGION) as *const u16) }
    }

    #[inline(always)]
    fn link_first(self, index: usize, word: u64) -> bool {
        let bucket = self.bucket(word);
        let next = self.read(bucket);
        self.write(self.entry(index) + NEXT, next);
        self.write(bucket, index + 1);
        next != 0
    }

    pub(crate) fn address(self) -> usize {
        self.0
    }

    #[inline(always)]
    fn write(self, address: usize, value: usize) {
        // SAFETY: callers pass the address of a count or a link in this buffer.
        unsafe { *(address as *mut u32) = value as u32 }
    }

    #[inline]
    pub(crate) fn find(self, key: Value) -> Option<usize> {
        let Some(string) = key.as_str().filter(|string| !string.is_short() && self != HashPart::NONE) else {
            return Some(self.find_identical(key)).filter(|&index| index != HashPart::ABSENT);
        };
        let (mut link, mut removed) = (self.read(self.bucket(hash_word(key))), None);
        while link != 0 {
            let other = self.key(link - 1);
            if self.value(link - 1).is_nil() {
                // A short string may have had this address.
                removed =
                    removed.or((other.is_identical(key) && self.stored_region(link - 1) != 0).then_some(link - 1));
            } else if other.as_str().is_some_and(|other| other.equals(string)) {
                return Some(link - 1);
            }
            link = self.read(self.entry(link - 1) + NEXT);
        }
        removed
    }

    pub(super) fn get(self, key: Value) -> Value {
        self.find(key).map_or(Value::NIL, |index| self.value(index))
    }

    /// Removes a key that moves to another part, so that a traversal cannot resume from its old place.
    pub(super) fn take(self, key: Value) -> Value {
        self.find(key).map_or(Value::NIL, |index| self.take_at(index))
    }

    pub(super) fn take_at(self, index: usize) -> Value {
        let value = self.value(index);
        self.put_value(index, Value::NIL);
        // SAFETY: the entry exists. No key has this tag.
        unsafe { *((self.entry(index) + KEY_TAG) as *mut u8) = Tag::Thrown as u8 };
        value
    }

    /// Adds a key that is absent, for which there is room. Returns whether it shares its bucket.
    #[inline(always)]
    fn insert(self, key: Value, value: Value) -> bool {
        let index = self.read(self.0 + USED);
        // SAFETY: the entry is within the capacity.
        unsafe {
            *((self.entry(index) + KEY) as *mut u64) = key.payload();
            *((self.entry(index) + KEY_TAG) as *mut u8) = key.tag() as u8;
            dirty_card(self.cards(), index);
        }
        self.put_value(index, value);
        self.write(self.0 + USED, index + 1);
        if let Some(index) = element_index(key) {
            self.write(self.0 + GREATEST_INDEX, self.read(self.0 + GREATEST_INDEX).max(index + 1));
        }
        self.chain(index, key)
    }

    /// Adds a key that is absent, and gives the buffer to use from then on. None if the table must be rebuilt first. If its
    /// owner has elements, `length` is their number. Needs no buffer.
    #[inline(always)]
    fn added(self, thread: &Thread, key: Value, value: Value, length: Option<usize>) -> Option<HashPart> {
        if self == HashPart::NONE || self.used() == self.capacity() {
            return None;
        }
        if self.capacity() >= MIN_GRADUAL {
            return self.add_gradually(thread, key, value, length);
        }
        self.insert(key, value);
        Some(self)
    }

    /// Sets an entry that may have been removed.
    #[inline(always)]
    fn put_back(self, index: usize, value: Value) {
        self.put_value(index, value);
        // SAFETY: the entry exists. The collector has ignored its key while it was removed.
        unsafe { dirty_card(self.cards(), index) };
        if index < self.read(self.0 + FIRST_PRESENT) {
            self.write(self.0 + FIRST_PRESENT, index);
        }
    }

    /// Sets a key of a table that has no other part. Returns the buffer to use from then on, or none at the limit.
    pub(crate) fn with_entry(self, thread: &Thread, key: Value, value: Value) -> Option<HashPart> {
        if let Some(index) = self.find(key).filter(|&index| !self.value(index).is_nil()) {
            self.put_value(index, value);
        } else if let Some(part) = self.added(thread, key, value, None) {
            return Some(part);
        } else {
            let count = Some(self.present().count() + 1).filter(|&count| count <= MAX_HASH_ENTRIES)?;
            let new = self.successor(thread, (count + count / 2).clamp(4, MAX_HASH_ENTRIES));
            let entries = self.present().map(|index| (self.key(index), self.value(index))).chain([(key, value)]);
            new.spread(entries.filter(|&(key, value)| new.insert(key, value)).count());
            if self != HashPart::NONE {
                thread.discard_buffer(self.0);
            }
            return Some(new);
        }
        Some(self)
    }

    /// Needs no buffer.
    pub(super) fn fence(self) -> usize {
        if self == HashPart::NONE { 0 } else { self.read(self.0 + FENCE) }
    }

    /// Needs no buffer.
    pub(super) fn set_fence(self, fence: usize) {
        if self != HashPart::NONE {
            self.write(self.0 + FENCE, fence);
        }
    }

    /// Where a search for the first entry would start. Needs no buffer.
    pub(super) fn first_present(self) -> usize {
        if self == HashPart::NONE { 0 } else { self.read(self.0 + FIRST_PRESENT) }
    }

    /// The first entry at or after `from` that is present. Needs no buffer.
    #[inline]
    pub(crate) fn next_present(self, from: usize) -> Option<usize> {
        let first = if self == HashPart::NONE { return None } else { self.read(self.0 + FIRST_PRESENT) };
        let found = (from.max(first)..self.used()).find(|&index| !self.value(index).is_nil());
        if from <= first {
            self.write(self.0 + FIRST_PRESENT, found.unwrap_or(self.used()));
        }
        found
    }

    /// The positions of the entries that are present.
    pub(crate) fn present(self) -> impl Iterator<Item = usize> {
        (0..self.used()).filter(move |&index| !self.value(index).is_nil())
    }
}

#[inline(always)]
pub(super) fn element_index(key: Value) -> Option<usize> {
    key.as_int().map(|key| (key as usize).wrapping_sub(1)).filter(|&index| index < MAX_ELEMENTS)
}

impl HashPart {
    /// Needs no buffer.
    #[inline(always)]
    pub(super) fn run(self, is_weak: bool) -> Option<Run> {
        (self != HashPart::NONE).then(|| Run {
            length: self.used(),
            cards: self.cards(),
            entry_work: ENTRY_SIZE,
            is_weak,
        })
    }

    /// Needs no buffer.
    #[inline(always)]
    pub(crate) fn trace_from(self, place: Place, tracer: &mut Tracer) {
        let Some(run) = self.run(false) else { return };
        tracer.scan_run(place, run, |tracer, index| {
            if !self.value(index).is_nil() {
                self.key(index).trace(tracer);
                self.value(index).trace(tracer);
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Engine, Language, Object, Str, Thrown};

    #[derive(crate::Trace)]
    struct Guest;

    // SAFETY: it keeps no reference where the collector cannot see it.
    unsafe impl Language for Guest {
        fn stack_overflow(&self, thread: &Thread, _: bool) -> Thrown {
            thread.throw(Value::NIL)
        }
    }

    const KEYS: i64 = 4000;

    /// The keys keep their order, and finding one passes few others.
    fn check(key: impl Fn(&Thread, i64) -> Value) {
        Engine::new(Default::default(), None, |_| Guest).run(|thread| {
            let (object, keys) = (Object::new(thread), (1..=KEYS).map(|index| key(thread, index)).collect::<Vec<_>>());
            keys.iter().for_each(|&key| object.set_hashed(thread, key, Value::int(1)));
            let hash = object.hash.get();
            assert!(keys.iter().enumerate().all(|(index, &key)| hash.find(key) == Some(index)));
            let next = |&link: &usize| Some(hash.read(hash.entry(link - 1) + NEXT)).filter(|&link| link != 0);
            let probes: usize = (1..=keys.len()).map(|link| std::iter::successors(Some(link), next).count()).sum();
            assert!(probes < 4 * keys.len(), "{probes} probes");
        });
    }

    #[test]
    fn evenly_spaced_numbers_are_spread() {
        for stride in [-1, 832_040, 1 << 32, (1 << 32) + 1, 1 << 48] {
            check(|_, index| Value::int(index * stride));
        }
        check(|_, index| Value::float(index as f64 + 0.5));
    }

    #[test]
    fn no_prefix_makes_strings_collide() {
        // The first of these zeroes a factor of the Fx hash, and the second one of a hash with no key.
        for prefix in [*b"\xd3\x08\xa3\x85\x88j?$", [0; 8]] {
            let text = |index: i64| [prefix, index.to_le_bytes()].concat();
            Engine::new(Default::default(), None, |_| Guest).run(|thread| {
                let hashes = (0..KEYS).map(|index| Str::new(thread, text(index)).content_hash());
                assert!(hashes.collect::<foldhash::HashSet<_>>().len() as i64 > KEYS - 10);
            });
            check(|thread, index| Value::str(Str::new(thread, text(index).repeat(4))));
        }
    }
}
