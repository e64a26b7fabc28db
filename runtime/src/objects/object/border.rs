//! Which border is the length of an object whose elements have holes.
//!
//! Any would be right, but programs that copy a list with nils in it count on the one that PUC Lua finds, which follows
//! from how its array part grows. Reading the length must stay one load, so the elements are extended over the holes when
//! a key is added after them.

use crate::core::value::Value;
use crate::objects::object::Object;
use crate::objects::object::elements::MAX_ELEMENTS;
use crate::objects::object::hash::element_index;
use crate::thread::Thread;

/// Up to this key, the growth of PUC Lua's table is replayed.
const MAX_REPLAYED_KEY: usize = u64::BITS as usize;
/// Beyond it, only a key this near to the elements can extend them.
const MAX_GAP: usize = 8;

impl Object {
    /// `key` has just been added, and did not follow the elements.
    #[inline]
    pub(super) fn span_holes(&self, thread: &Thread, key: usize) {
        let elements = self.elements.get();
        let is_declared = key <= elements.declared();
        let is_dense = key <= MAX_REPLAYED_KEY.max(elements.len() + MAX_GAP)
            && 2 * (elements.len() + self.hash.get().used()) > key;
        if key > elements.len() && (is_declared || is_dense) {
            self.extend_to_border(thread, key, is_declared);
        }
    }

    #[inline(never)]
    fn extend_to_border(&self, thread: &Thread, key: usize, is_declared: bool) {
        let (elements, hash) = (self.elements.get(), self.hash.get());
        let border = if is_declared {
            border(elements.declared(), |key| !self.get_int(key as i64).is_nil())
        } else if key <= MAX_REPLAYED_KEY {
            let Some(keys) = self.keys_up_to(key) else { return };
            border(array_size(keys, elements.declared()), |key| key <= MAX_REPLAYED_KEY && keys >> (key - 1) & 1 != 0)
        } else if 2 * (elements.len() + hash.used()) > key.next_power_of_two() {
            border(key.next_power_of_two(), |key| !self.get_int(key as i64).is_nil())
        } else {
            return;
        };
        // A search may leap over any number of holes, for which the elements should not grow.
        if border > elements.len() && border <= elements.declared().max(key) {
            if border > elements.capacity() {
                self.reserve_elements(thread, border.next_power_of_two());
            }
            let elements = self.elements.get();
            (elements.len()..border).for_each(|index| elements.push(index, hash.take(Value::int(index as i64 + 1))));
        }
    }

    /// A bit for each positive key. None if one is above `last`, or if they are among too many others to look for.
    fn keys_up_to(&self, last: usize) -> Option<u64> {
        let (elements, hash) =
            (self.elements.get(), Some(self.hash.get()).filter(|hash| hash.used() <= MAX_REPLAYED_KEY)?);
        let hashed = hash.present().filter_map(|entry| element_index(hash.key(entry)));
        let mut indices = hashed.chain((0..elements.len()).filter(|&index| !elements.get(index).is_nil()));
        indices.try_fold(0, |keys, index| (index < last).then(|| keys | 1 << index))
    }
}

/// The size of PUC Lua's array part, once these keys have been added in order. Whenever its hash part is full, it takes
/// the largest power of two that is more than half used.
fn array_size(keys: u64, mut size: usize) -> usize {
    let count_to = |key: usize| (keys << (MAX_REPLAYED_KEY - key)).count_ones() as usize;
    let (mut unseen, mut free_entries) = (keys, 0);
    while unseen != 0 {
        let key = unseen.trailing_zeros() as usize + 1;
        unseen &= unseen - 1;
        if key <= size {
            continue;
        }
        if free_entries > 0 {
            free_entries -= 1;
            continue;
        }
        let mut sizes = (0..=key.next_power_of_two().ilog2()).rev().map(|power| 1 << power);
        size = sizes.find(|&size| 2 * count_to(key.min(size)) > size).unwrap_or(0);
        let hashed = count_to(key) - if size == 0 { 0 } else { count_to(key.min(size)) };
        free_entries = if hashed == 0 { 0 } else { hashed.next_power_of_two() - hashed };
    }
    size
}

/// The border that PUC Lua finds with an array part of this size.
fn border(size: usize, has: impl Fn(usize) -> bool) -> usize {
    let (mut present, mut absent) = if size == 0 || has(size) { (size, size + 1) } else { (0, size) };
    if present == size {
        if !has(absent) {
            return size;
        }
        present = size.max(1);
        while present <= MAX_ELEMENTS && has(2 * present) {
            present *= 2;
        }
        absent = 2 * present;
    } else if size > 1 && has(size - 1) {
        return size - 1;
    }
    while absent - present > 1 {
        let middle = present.midpoint(absent);
        if has(middle) { present = middle } else { absent = middle }
    }
    present
}
