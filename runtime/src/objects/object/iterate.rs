//! Traversal: elements, then fields, then the hash part. Keys may be assigned or removed meanwhile.
//!
//! If keys are added, others may be missed or met twice. New fields and hash entries come last, so a traversal that adds
//! one for each that it meets would never end. It therefore stops at a *fence*: the size that the part had when the
//! traversal came to it. A cursor carries its fence. For one that is found again from a key, the part keeps the latest.

use perigord_macros::{Flat, partial};

use crate::core::directives::with_probability;
use crate::core::frame::Frame;
use crate::core::value::Value;
use crate::core::values::Thrown;
use crate::objects::object::Object;
use crate::objects::object::hash::HashPart;
use crate::objects::object::shape::{Layout, Shape};
use crate::thread::Thread;

/// Where the positions of each part start.
const FIELDS: usize = 1 << 40;
const HASHED: usize = 2 << 40;
const IN_FIELDS: i64 = 1 << 62;
const LAST_MASK: usize = (1 << 31) - 1;
/// Passing over this many absent elements is one unit of work.
const ELEMENTS_PER_UNIT: usize = 64;

/// A position in a traversal. Any integer is a safe one.
#[derive(Clone, Copy, Debug, Flat)]
#[flat(eq)]
pub struct Cursor(pub i64);

impl Cursor {
    /// Before the first entry.
    pub const START: Cursor = Cursor(0);
    const END: Cursor = Cursor(i64::MAX);

    /// An element's cursor is its index. Any other has the index in its low half, above that the last index before the
    /// fence, and then a bit for the part.
    fn new(position: usize, fence: usize) -> Cursor {
        let (start, part) = match position {
            ..FIELDS => return Cursor(position as i64),
            FIELDS..HASHED => (FIELDS, IN_FIELDS),
            _ => (HASHED, i64::MIN),
        };
        Cursor(part | (((fence - 1) << 32) | (position - start)) as i64)
    }

    /// The position and the fence.
    fn split(self) -> (usize, usize) {
        let (index, upper) = (self.0 as u32 as usize, (self.0 >> 32) as u32 as usize);
        match self.0 {
            _ if self == Cursor::END => (usize::MAX, 0),
            ..0 => (HASHED + index, (upper & LAST_MASK) + 1),
            0..IN_FIELDS => (index, 0),
            _ => (FIELDS + index, (upper & (LAST_MASK >> 1)) + 1),
        }
    }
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
    const END: Entry = Entry { key: Value::NIL, value: Value::NIL, next: Cursor::END };
}

#[partial]
impl Object {
    /// The first entry at or after the cursor.
    #[inline(always)]
    pub fn entry_from(&self, cursor: Cursor) -> Entry {
        match self.entry_at(cursor) {
            Some(entry) => entry,
            None => self.search_from(cursor),
        }
    }

    /// [`Object::entry_from`], which counts the removed entries that it passes as [work](Frame::work) at `site`.
    #[inline(always)]
    pub fn counted_entry_from(&self, frame: &Frame, site: u32, cursor: Cursor) -> Result<Entry, Thrown> {
        if let Some(entry) = self.entry_at(cursor) {
            return Ok(entry);
        }
        if !frame.thread().counts_work() {
            return Ok(self.search_from(cursor));
        }
        match self.counted_search_from(frame.thread(), cursor) {
            Some(entry) => Ok(entry),
            None => Err(frame.stopped_at(site)),
        }
    }

    #[boundary(allocates)]
    fn counted_search_from(&self, thread: &Thread, cursor: Cursor) -> Option<Entry> {
        let hash = self.hash.get();
        let first_hashed = HASHED + hash.first_present();
        let entry = self.search_from(cursor);
        let (position, reached) = (cursor.split().0, entry.next.split().0);
        let passed = |start: usize, end: usize| end.min(reached).saturating_sub(start.max(position));
        let units = passed(0, self.element_count()) / ELEMENTS_PER_UNIT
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
        } else if cursor.0 < 0 {
            let (hash, index) = (self.hash.get(), position as u32 as usize);
            if with_probability(index < hash.used(), 0.9)
                && with_probability(index <= (position >> 32) & LAST_MASK, 0.99)
            {
                let value = hash.value(index);
                if with_probability(!value.is_nil(), 0.95) {
                    return Some(Entry { key: hash.key(index), value, next: Cursor(cursor.0 + 1) });
                }
            }
        }
        None
    }

    #[boundary(reads)]
    fn search_from(&self, cursor: Cursor) -> Entry {
        let entry = |key, value: Value, at: usize, fence: usize| {
            (!value.is_nil()).then(|| Entry { key, value, next: Cursor::new(at + 1, fence) })
        };
        let (elements, shape, hash) = (self.elements.get(), self.shape.get(), self.hash.get());
        let (position, fence) = cursor.split();
        // When a hash table becomes a prototype, its keys move to the fields of the same positions.
        let moved = position >= HASHED && cursor != Cursor::END && hash.used() == 0 && shape.layout == Layout::Cells;
        let position = if moved { position - HASHED + FIELDS } else { position };
        elements
            .next_present(position)
            .and_then(|index| entry(Value::int(index as i64 + 1), elements.get(index), index, 0))
            .or_else(|| {
                let fence = if position < FIELDS { shape.fence_beyond(usize::MAX) } else { fence.min(shape.len()) };
                (position.saturating_sub(FIELDS)..fence)
                    .find_map(|index| entry(Value::str(shape.key(index)), self.value_at(index), FIELDS + index, fence))
            })
            .or_else(|| {
                let fence = if position < HASHED { hash.fence_beyond(usize::MAX) } else { fence };
                let index = hash.next_present(position.saturating_sub(HASHED)).filter(|&index| index < fence)?;
                entry(hash.key(index), hash.value(index), HASHED + index, fence)
            })
            .unwrap_or_else(|| {
                shape.fence.set(0);
                hash.set_fence(0);
                Entry::END
            })
    }

    /// The position after a key, or the start for nil. None if a traversal cannot have given that key.
    #[boundary(reads)]
    pub fn cursor_after(&self, key: Value) -> Option<Cursor> {
        let (key, elements, shape) = (self.own_key(key), self.elements.get(), self.shape.get());
        let index = key.as_int().map_or(usize::MAX, |key| (key as usize).wrapping_sub(1));
        let (position, fence) = match key.as_str() {
            _ if key.is_nil() => return Some(Cursor::START),
            _ if index < elements.len() => (index, 0),
            Some(name) if name.is_short() && shape.layout != Layout::Hashed => {
                let field = shape.position(name)?;
                (FIELDS + field, shape.fence_beyond(field))
            }
            _ => match self.hash.get().find(key) {
                Some(entry) => (HASHED + entry, self.hash.get().fence_beyond(entry)),
                // The key was removed from the end of the elements.
                None if index < elements.capacity() => (index, 0),
                None => return None,
            },
        };
        Some(Cursor::new(position + 1, fence))
    }
}

impl Shape {
    /// The latest traversal's fence, or else a new one if that traversal cannot have come to `index`.
    fn fence_beyond(&self, index: usize) -> usize {
        if self.fence.get() <= index {
            self.fence.set(self.len());
        }
        self.fence.get()
    }
}

impl HashPart {
    /// See [`Shape::fence_beyond`]. Needs no buffer.
    fn fence_beyond(self, index: usize) -> usize {
        if self.fence() <= index {
            self.set_fence(self.used());
        }
        self.fence()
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
