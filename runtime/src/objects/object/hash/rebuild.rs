//! Setting a key in an object's hash part, and rebuilding that when it is full.

use crate::core::value::Value;
use crate::heap::pointer::Gc;
use crate::objects::object::Object;
use crate::objects::object::hash::gradual::MIN_GRADUAL;
use crate::objects::object::hash::{HashPart, MAX_HASH_ENTRIES, element_index};
use crate::objects::object::sparse::MIN_SPARSE_KEYS;
use crate::thread::Thread;

/// The least room for new keys in a table that has had keys removed.
const MIN_CHURN_ROOM: usize = 12;
/// Up to this size a table that is mostly removed keys, as a short queue is, keeps its buffer.
const MAX_REUSED: usize = 64;

impl HashPart {
    fn fence_without_gaps(self) -> usize {
        (0..self.fence()).filter(|&index| !self.value(index).is_nil()).count()
    }

    /// Drops the removed entries.
    fn close_gaps(self) {
        let (used, fence) = (self.used(), self.fence_without_gaps());
        self.empty(fence, self.multiplier());
        for index in (0..used).filter(|&index| !self.value(index).is_nil()) {
            self.insert(self.key(index), self.value(index));
        }
    }
}

impl Object {
    /// Sets a key that belongs in the hash part.
    #[inline]
    pub(crate) fn set_hashed(&self, thread: &Thread, key: Value, value: Value) {
        let hash = self.hash.get();
        match hash.find(key) {
            Some(index) => hash.put_back(index, value),
            None if value.is_nil() => return,
            None => match hash.added(thread, key, value, Some(self.element_count())) {
                Some(part) => {
                    self.hash.set(part);
                    // Other entries may have moved.
                    if part.capacity() >= MIN_GRADUAL {
                        thread.wrote(Gc::of(self));
                    }
                }
                None => self.rebuild_hash(thread, key, value),
            },
        }
        if key.is_reference() || value.is_reference() {
            thread.wrote(Gc::of(self));
        }
    }

    /// Makes room for a new entry. Integer keys that have become dense move to the elements.
    #[inline(never)]
    fn rebuild_hash(&self, thread: &Thread, key: Value, value: Value) {
        let old = self.hash.get();
        let entries = || old.present().map(|index| (old.key(index), old.value(index))).chain([(key, value)]);
        let present = old.present().count() + 1;
        if present > MAX_HASH_ENTRIES {
            return thread.refuse_memory();
        }
        let mut count = present;
        let mut length = self.element_count();
        // No larger key can be part of a run that is half full.
        let reach = 2 * (length + count);
        let near = |key| element_index(key).filter(|&index| index < reach);
        if old.may_have_keys_beyond(0) && entries().any(|(key, _)| near(key).is_some()) {
            // For each power of two, how many keys lie just under it, and the largest of them.
            let mut ranges = [(0, 0); 33];
            for index in entries().filter_map(|(key, _)| near(key)) {
                let range = &mut ranges[(usize::BITS - index.leading_zeros()) as usize];
                *range = (range.0 + 1, range.1.max(index + 1));
            }
            // Counting the elements must cost no more than the rebuilding does.
            let own = if length <= 16 * count { self.elements.get().count_present() } else { 0 };
            let (mut below, mut moved) = (0, 0);
            for (keys, last) in ranges {
                below += keys;
                // The odd numbers are no list.
                if keys != 0 && 2 * (own + below) > last + 1 {
                    (length, moved) = (last, below);
                }
            }
            count -= moved;
            self.reserve_elements(thread, length);
            let elements = self.elements.get();
            (elements.len()..length).for_each(|index| elements.push(index, Value::NIL));
        }
        if count == present
            && old.may_have_keys_beyond(MIN_SPARSE_KEYS)
            && let Some((moved, last)) = self.sparse_reach(entries().map(|(key, _)| key))
        {
            (count, length) = (count - moved, last);
            self.reserve_elements(thread, length);
            let elements = self.elements.get();
            (elements.len()..length).for_each(|index| elements.push(index, Value::NIL));
            elements.set_sparse(true);
        }
        let moved_none = count == present;
        if moved_none && old.used() <= MAX_REUSED && count <= old.used() / 2 && count + MIN_CHURN_ROOM <= old.used() {
            old.close_gaps();
            old.insert(key, value);
            return thread.wrote(Gc::of(self));
        }
        // A table that fills up with removed keys, as a queue does, will do so again.
        let spare = if moved_none && count <= old.used() { count.max(MIN_CHURN_ROOM) } else { count / 4 };
        let new =
            if count == 0 { HashPart::NONE } else { old.successor(thread, (count + spare).clamp(4, MAX_HASH_ENTRIES)) };
        let (elements, mut collisions) = (self.elements.get(), 0);
        for (key, value) in entries() {
            match element_index(key).filter(|&index| index < length) {
                Some(index) => elements.replace(index, value),
                None => collisions += usize::from(new.insert(key, value)),
            }
        }
        new.spread(collisions);
        new.set_fence(old.fence_without_gaps());
        self.hash.set(new);
        self.absorb_successors(thread);
        if old != HashPart::NONE {
            thread.discard_buffer(old.0);
        }
        thread.wrote(Gc::of(self));
    }
}
