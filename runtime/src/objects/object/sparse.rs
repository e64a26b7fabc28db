//! Elements of which most are absent, as in a sieve or a set of small numbers. They take about as much memory as a hash part
//! would, and are many times as fast. Such an object is no list, so its length is not that of its elements.

use perigord_macros::partial;

use crate::core::value::{Tag, Value};
use crate::heap::pointer::Gc;
use crate::objects::object::Object;
use crate::objects::object::elements::MAX_ELEMENTS;
use crate::objects::object::hash::element_index;
use crate::thread::Thread;

/// At least one key in this many is present as the elements become sparse, or grow so.
pub(super) const SPARSENESS: usize = 6;
/// Fewer keys stay in the hash part. An object with more elements is a list, and keeps its length.
pub(super) const MIN_SPARSE_KEYS: usize = 64;

#[partial]
impl Object {
    /// Whether its elements were made of keys that lay far apart, and may not have filled up since.
    #[inline(always)]
    pub fn is_sparse(&self) -> bool {
        self.elements.get().is_sparse()
    }

    /// The key before the first absent one, if that is small. Otherwise the one that a binary search finds.
    #[boundary(allocates)]
    #[cold]
    pub(super) fn early_border(&self) -> usize {
        let elements = self.elements.get();
        let has = |key: usize| key <= elements.len() && elements.tag(key - 1) != Tag::Nil as u8;
        if !elements.is_sparse() {
            return elements.len();
        }
        let mut present = (1..=MIN_SPARSE_KEYS).take_while(|&key| has(key)).count();
        if present == MIN_SPARSE_KEYS {
            while has(2 * present) {
                present *= 2;
            }
            let mut absent = 2 * present;
            while absent - present > 1 {
                let middle = present.midpoint(absent);
                if has(middle) { present = middle } else { absent = middle }
            }
        }
        // Compiled code that has not seen this only comes here again.
        elements.set_sparse(present != elements.len());
        present
    }
}

impl Object {
    /// How many of these keys of the hash part should become sparse elements, and the last of them.
    pub(super) fn sparse_reach(&self, keys: impl Iterator<Item = Value>) -> Option<(usize, usize)> {
        let (length, is_sparse) = (self.element_count(), self.is_sparse());
        if length >= MIN_SPARSE_KEYS && !is_sparse {
            return None;
        }
        let (count, last) =
            keys.filter_map(element_index).fold((0, 0), |(count, last), index| (count + 1, last.max(index + 1)));
        (count >= MIN_SPARSE_KEYS && last - length <= SPARSENESS * count).then_some((count, last))
    }

    /// Adds an element a little beyond sparse ones. False if the key belongs in the hash part.
    #[inline]
    pub(super) fn extend_sparse(&self, thread: &Thread, index: usize, value: Value) -> bool {
        let (length, hash) = (self.element_count(), self.hash.get());
        let key = |index: usize| Value::int(index as i64 + 1);
        let has_more = hash.may_have_keys_beyond(length);
        if index >= MAX_ELEMENTS || index - length >= SPARSENESS {
            return false;
        }
        if has_more && let Some(entry) = hash.find(key(index)) {
            if !hash.value(entry).is_nil() {
                return false;
            }
            // It was there once.
            hash.take_at(entry);
        }
        if !self.make_room(thread, index) {
            self.set_int(thread, index as i64 + 1, value);
            return true;
        }
        let elements = self.elements.get();
        (length..index).for_each(|gap| elements.push(gap, if has_more { hash.take(key(gap)) } else { Value::NIL }));
        elements.push(index, value);
        thread.wrote_value(self.address(), value);
        if has_more {
            self.absorb_successors(thread);
            thread.wrote(Gc::of(self));
        }
        true
    }
}
