//! Traversal: elements, then fields, then the hash part. Keys may be assigned or removed meanwhile, but not added.

use super::{Layout, normalize};
use crate::{Flat, Frame, Object, Thread, Thrown, Value, partial, with_probability};

const FIELDS: usize = 1 << 40;
const HASHED: usize = 2 << 40;
/// Passing over this many absent elements is one unit of work.
const ELEMENTS_PER_UNIT: usize = 64;

/// A position in a traversal. Any integer is a safe one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Flat)]
pub struct Cursor(pub i64);

impl Cursor {
    /// Before the first entry.
    pub const START: Cursor = Cursor(0);
}

/// A key and its value, from [`Object::entry_from`].
#[derive(Clone, Copy, Debug, Flat)]
pub struct Entry {
    /// Nil at the end.
    pub key: Value,
    pub value: Value,
    pub next: Cursor,
}

impl Entry {
    const END: Entry = Entry { key: Value::NIL, value: Value::NIL, next: Cursor(i64::MAX) };
}

#[partial]
impl Object {
    /// The first entry at or after the cursor.
    #[inline(always)]
    pub fn entry_from(&self, cursor: Cursor) -> Entry {
        match self.entry_at(cursor) {
            Some(entry) => entry,
            None => self.search_from(cursor.0 as usize),
        }
    }

    /// [`Object::entry_from`], which counts the removed entries that it passes as [work](Frame::work) at `site`.
    #[inline(always)]
    pub fn counted_entry_from(&self, frame: &Frame, site: u32, cursor: Cursor) -> Result<Entry, Thrown> {
        if let Some(entry) = self.entry_at(cursor) {
            return Ok(entry);
        }
        if !frame.thread().counts_work() {
            return Ok(self.search_from(cursor.0 as usize));
        }
        match self.counted_search_from(frame.thread(), cursor.0 as usize) {
            Some(entry) => Ok(entry),
            None => Err(frame.stopped_at(site)),
        }
    }

    #[boundary(allocates)]
    fn counted_search_from(&self, thread: &Thread, position: usize) -> Option<Entry> {
        let hash = self.hash.get();
        let first_hashed = HASHED + hash.first_present();
        let entry = self.search_from(position);
        let passed = |start: usize, end: usize| end.min(entry.next.0 as usize).saturating_sub(start.max(position));
        let units = passed(0, self.length()) / ELEMENTS_PER_UNIT
            + passed(FIELDS, FIELDS + self.shape.get().len())
            + passed(first_hashed, HASHED + hash.used());
        thread.allows(units).then_some(entry)
    }

    /// The entry at the cursor, if it is an element or in the hash part.
    #[inline(always)]
    fn entry_at(&self, cursor: Cursor) -> Option<Entry> {
        let position = cursor.0 as usize;
        let elements = self.elements.get();
        if position < elements.len() {
            let value = elements.get(position);
            if with_probability(!value.is_nil(), 0.99) {
                return Some(Entry { key: Value::int(cursor.0 + 1), value, next: Cursor(cursor.0 + 1) });
            }
        } else if position >= HASHED {
            let (hash, index) = (self.hash.get(), position - HASHED);
            if with_probability(index < hash.used(), 0.9) {
                let value = hash.value(index);
                if with_probability(!value.is_nil(), 0.95) {
                    return Some(Entry { key: hash.key(index), value, next: Cursor(cursor.0 + 1) });
                }
            }
        }
        None
    }

    #[boundary(reads)]
    fn search_from(&self, position: usize) -> Entry {
        let entry = |key, value: Value, at: usize| {
            (!value.is_nil()).then_some(Entry { key, value, next: Cursor(at as i64 + 1) })
        };
        let (elements, shape, hash) = (self.elements.get(), self.shape.get(), self.hash.get());
        // When a hash table becomes a prototype, its keys move to the fields of the same positions.
        let moved =
            position >= HASHED && position != usize::MAX >> 1 && hash.used() == 0 && shape.layout == Layout::Cells;
        let position = if moved { position - HASHED + FIELDS } else { position };
        elements
            .next_present(position)
            .and_then(|index| entry(Value::int(index as i64 + 1), elements.get(index), index))
            .or_else(|| {
                (position.saturating_sub(FIELDS)..shape.len())
                    .find_map(|index| entry(Value::str(shape.key(index)), self.value_at(index), FIELDS + index))
            })
            .or_else(|| {
                hash.next_present(position.saturating_sub(HASHED))
                    .and_then(|index| entry(hash.key(index), hash.value(index), HASHED + index))
            })
            .unwrap_or(Entry::END)
    }

    /// The position after a key, or the start for nil. None if a traversal cannot have given that key.
    #[boundary(reads)]
    pub fn cursor_after(&self, key: Value) -> Option<Cursor> {
        let (key, elements, shape) = (normalize(key), self.elements.get(), self.shape.get());
        let index = key.as_int().map_or(usize::MAX, |key| (key as usize).wrapping_sub(1));
        let position = match key.as_str() {
            _ if key.is_nil() => return Some(Cursor::START),
            _ if index < elements.len() => index,
            Some(name) if name.is_short() && shape.layout != Layout::Hashed => FIELDS + shape.position(name)?,
            _ => match self.hash.get().find(key) {
                Some(entry) => HASHED + entry,
                // The key was removed from the end of the elements.
                None if index < elements.capacity() => index,
                None => return None,
            },
        };
        Some(Cursor(position as i64 + 1))
    }
}

impl Object {
    /// The keys and values.
    pub fn entries(&self) -> impl Iterator<Item = (Value, Value)> {
        std::iter::successors(Some(self.entry_from(Cursor::START)), |entry| Some(self.entry_from(entry.next)))
            .take_while(|entry| !entry.key.is_nil())
            .map(|entry| (entry.key, entry.value))
    }
}
