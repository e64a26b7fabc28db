//! The weak set of short strings.

use std::cell::RefCell;

use hashbrown::HashTable;

use crate::heap::pointer::Gc;
use crate::heap::trace::Tracer;
use crate::objects::string::{Str, hash_bytes};
use crate::thread::Thread;

/// The hash is kept beside the pointer, so that neither probing nor growing touches a string.
type Table = HashTable<(u32, Gc<Str>)>;

/// Young strings have a table of their own. It is small enough to stay in the cache, and a minor collection empties it
/// without a search.
pub(crate) struct Interner {
    young: RefCell<Table>,
    old: RefCell<Table>,
}

impl Default for Interner {
    fn default() -> Self {
        // A language's library alone has about this many names.
        Interner { young: RefCell::new(Table::with_capacity(200)), old: RefCell::default() }
    }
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

impl Interner {
    pub(crate) fn intern(&self, thread: &Thread, bytes: &[u8]) -> Gc<Str> {
        let hash = hash_bytes(bytes);
        let matches = |&(other, string): &(u32, Gc<Str>)| other == hash && same_bytes(string.bytes(), bytes);
        if let Some(&(_, string)) = self.old.borrow().find(spread(hash), matches) {
            return string;
        }
        let mut young = self.young.borrow_mut();
        let entry = young.entry(spread(hash), matches, |&(hash, _)| spread(hash));
        entry.or_insert_with(|| (hash, Str::inline(thread, bytes, &[], hash, 0))).get().1
    }

    pub(crate) fn forget_dead(&self, tracer: &Tracer) {
        let rehash = |&(hash, _): &(u32, Gc<Str>)| spread(hash);
        let (mut young, mut old) = (self.young.borrow_mut(), self.old.borrow_mut());
        if tracer.is_full() {
            old.retain(|(_, string)| tracer.is_marked(string.address()));
            let room = 4 * old.len();
            old.shrink_to(room, rehash);
        }
        let room = 2 * young.len();
        for entry in young.drain().filter(|(_, string)| tracer.is_marked(string.address())) {
            old.insert_unique(spread(entry.0), entry, rehash);
        }
        young.shrink_to(room, rehash);
    }
}
