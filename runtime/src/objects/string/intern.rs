//! The weak set of short strings.

use std::cell::{Cell, OnceCell, RefCell};

use hashbrown::HashTable;

use crate::heap::pointer::Gc;
use crate::heap::trace::Tracer;
use crate::objects::string::{Str, hash_bytes};
use crate::thread::Thread;

/// The hash is kept beside the pointer, so that neither probing nor growing touches a string.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Entry(u32, Gc<Str>);

type Table = HashTable<Entry>;

/// Once the old table has this many strings it is split, so that no part takes long to grow or to clear of the dead.
const MAX_UNSPLIT: usize = 14 * 1024;
const PARTS: usize = 256;
/// As many young strings bring on a minor collection, for the same reason.
const MAX_YOUNG: usize = 100_000;
/// What finding a place in the old table costs, and reading a string's mark. Moving an entry costs less.
const PROBE_WORK: usize = 64;
const MOVE_WORK: usize = 16;

/// The longest string whose [`ends`] hold all its bytes.
const MAX_RECENT_LENGTH: usize = 16;
const RECENT: usize = 1024;

type Recent = Cell<([u64; 2], Option<Gc<Str>>)>;

/// Young strings have a table of their own. It is small enough to stay in the cache, and a minor collection empties it
/// without a search.
pub(crate) struct Interner {
    young: RefCell<Table>,
    old: RefCell<Vec<Table>>,
    /// How many of the old parts may still hold strings that the last cycle found dead.
    uncleared: Cell<usize>,
    /// A direct-mapped cache before both tables, since a program that takes text apart meets the same pieces again and
    /// again. Each collection empties it, and the first makes it.
    recent: OnceCell<Box<[Recent; RECENT]>>,
}

impl Default for Interner {
    fn default() -> Self {
        // A language's library alone has about this many names.
        let young = RefCell::new(Table::with_capacity(200));
        Interner { young, old: RefCell::new(vec![Table::new()]), uncleared: Cell::new(0), recent: OnceCell::new() }
    }
}

/// A table takes the lowest bits for the place, and the highest for a tag.
#[inline(always)]
fn part_of(hash: u32, parts: usize) -> usize {
    (hash >> 17) as usize & (parts - 1)
}

fn rehash(&Entry(hash, _): &Entry) -> u64 {
    spread(hash)
}

#[inline(always)]
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

/// Compares the first and last few bytes, which overlap, so that most strings need no call of `memcmp`.
#[inline(always)]
fn same_bytes(left: &[u8], right: &[u8]) -> bool {
    fn same_ends<const N: usize>(left: &[u8], right: &[u8]) -> bool {
        (left.first_chunk::<N>() == right.first_chunk()) & (left.last_chunk::<N>() == right.last_chunk())
    }
    left.len() == right.len()
        && match left.len() {
            2..=3 => same_ends::<2>(left, right),
            4..=7 => same_ends::<4>(left, right),
            8..=16 => same_ends::<8>(left, right),
            _ => left == right,
        }
}

/// The first and the last bytes, which may overlap. Together with the length they tell a string.
#[inline(always)]
fn ends(bytes: &[u8]) -> [u64; 2] {
    if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        [first, last].map(u64::from_le_bytes)
    } else if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        [first, last].map(|word| u32::from_le_bytes(word).into())
    } else if let [first, .., last] = *bytes {
        [u64::from(first) << 8 | u64::from(bytes[1]), last.into()]
    } else {
        [bytes.first().map_or(0, |&byte| byte.into()), 0]
    }
}

impl Interner {
    #[inline(always)]
    pub(crate) fn intern(&self, thread: &Thread, bytes: &[u8]) -> Gc<Str> {
        let Some(recent) = self.recent.get().filter(|_| bytes.len() <= MAX_RECENT_LENGTH) else {
            return self.find_or_add(thread, bytes);
        };
        let words = ends(bytes);
        let mixed = (words[0] ^ words[1].rotate_left(29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let entry = &recent[(mixed >> (u64::BITS - RECENT.ilog2())) as usize];
        match entry.get() {
            (known, Some(string))
                if (known[0] ^ words[0]) | (known[1] ^ words[1]) == 0 && string.len() == bytes.len() =>
            {
                string
            }
            _ => {
                let string = self.find_or_add(thread, bytes);
                entry.set((words, Some(string)));
                string
            }
        }
    }

    #[inline(never)]
    fn find_or_add(&self, thread: &Thread, bytes: &[u8]) -> Gc<Str> {
        let hash = hash_bytes(bytes);
        let matches = |&Entry(other, string): &Entry| other == hash && same_bytes(string.bytes(), bytes);
        let old = self.old.borrow();
        if let Some(&Entry(_, string)) = old[part_of(hash, old.len())].find(spread(hash), matches) {
            thread.heap.revive(string.address());
            return string;
        }
        let mut young = self.young.borrow_mut();
        if young.len() == MAX_YOUNG {
            thread.collector().hasten_minor();
        }
        let entry = young.entry(spread(hash), matches, rehash);
        entry.or_insert_with(|| Entry(hash, Str::inline(thread, bytes, &[], hash, 0))).get().1
    }

    /// Adds a string that has become old. Returns the work.
    pub(crate) fn promote(&self, hash: u32, string: Gc<Str>) -> usize {
        let (old, mut moved) = (&mut *self.old.borrow_mut(), 0);
        if old.len() == 1 && old[0].len() >= MAX_UNSPLIT {
            let whole = std::mem::replace(old, vec![Table::with_capacity(2 * MAX_UNSPLIT / PARTS); PARTS]);
            for entry in whole.into_iter().flatten() {
                old[part_of(entry.0, PARTS)].insert_unique(spread(entry.0), entry, rehash);
            }
            self.uncleared.update(|parts| parts * PARTS);
            moved = MAX_UNSPLIT;
        }
        let index = part_of(hash, old.len());
        let part = &mut old[index];
        moved += if part.len() == part.capacity() { part.len() } else { 0 };
        part.insert_unique(spread(hash), Entry(hash, string), rehash);
        PROBE_WORK + MOVE_WORK * moved
    }

    pub(crate) fn forget_dead(&self, tracer: &Tracer) {
        let make = || Box::new(std::array::from_fn(|_| Recent::default()));
        self.recent.get_or_init(make).iter().for_each(|entry| _ = entry.take());
        let mut young = self.young.borrow_mut();
        let room = 2 * young.len();
        // A minor collection has promoted them as it went.
        if tracer.is_full() {
            let marked = young.iter().filter(|&&Entry(_, string)| tracer.is_marked(string.address()));
            marked.for_each(|&Entry(hash, string)| _ = self.promote(hash, string));
            self.uncleared.set(self.old.borrow().len());
        }
        young.clear();
        young.shrink_to(room, rehash);
    }

    /// Clears one more part of the dead. Gives the work, or none at the end.
    pub(crate) fn forget_some_dead(&self, thread: &Thread) -> Option<usize> {
        self.uncleared.set(self.uncleared.get().checked_sub(1)?);
        let part = &mut self.old.borrow_mut()[self.uncleared.get()];
        let work = PROBE_WORK / 2 * part.len();
        part.retain(|&mut Entry(_, string)| thread.heap.is_marked(string.address()));
        part.shrink_to(4 * part.len(), rehash);
        Some(work)
    }
}
