//! A map from values to values, for a language's own types to hold.

use std::cell::Cell;

use perigord_macros::{Fields, partial};

use crate::core::directives::with_probability;
use crate::core::value::{Tag, Value};
use crate::heap::backlog::{Place, Portion};
use crate::heap::header::require_collection_write;
use crate::heap::pointer::Gc;
use crate::heap::trace::{Trace, Tracer};
use crate::heap_type;
use crate::objects::object::hash::HashPart;
use crate::thread::Thread;

/// In the buffer, nil marks an entry that was removed.
const STORED_NIL: Value = Value::marker(Tag::NoValues);

/// Entries in the order of their insertion. Any value is a key or a value, nil included. Two keys are the same if they are
/// [identical](Value::is_identical), or are strings with the same bytes.
///
/// ```
/// # use perigord_runtime::*;
/// # inspect::with_bare_engine(|thread| {
/// let table = ValueMap::new(thread);
/// table.insert(thread, Value::int(1), Value::NIL);
/// assert!(table.get(Value::int(1)).is_some_and(Value::is_nil) && table.get(Value::float(1.0)).is_none());
/// assert!(table.remove(Value::int(1)).is_some() && table.is_empty());
/// # });
/// ```
#[derive(Fields)]
#[repr(C)]
pub struct ValueMap {
    entries: Cell<HashPart>,
    length: Cell<usize>,
}
heap_type!(ValueMap);

#[partial]
fn stored(value: Value) -> Option<Value> {
    match value.tag() {
        Tag::Nil => None,
        Tag::NoValues => Some(Value::NIL),
        _ => Some(value),
    }
}

#[partial]
impl ValueMap {
    /// An empty table.
    #[boundary(allocates)]
    pub fn new(thread: &Thread) -> Gc<ValueMap> {
        thread.alloc_boxed(ValueMap { entries: Cell::new(HashPart::NONE), length: Cell::new(0) })
    }

    /// The number of entries.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.length.get()
    }

    /// Whether it has none.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The value of a key.
    #[inline]
    pub fn get(&self, key: Value) -> Option<Value> {
        match key.as_str() {
            Some(text) if with_probability(!text.is_short(), 0.02) => self.get_by_bytes(key),
            _ => stored(self.entries.get().get_identical(key)),
        }
    }

    #[boundary(reads)]
    fn get_by_bytes(&self, key: Value) -> Option<Value> {
        stored(self.entries.get().value(self.entries.get().find(key)?))
    }

    /// Returns the value that the key had. At the limit of 2³¹ entries, the next safepoint raises the language's error for
    /// memory instead.
    #[boundary(writes)]
    pub fn insert(&self, thread: &Thread, key: Value, value: Value) -> Option<Value> {
        require_collection_write();
        let old = self.get(key);
        match self.entries.get().with_entry(thread, key, if value.is_nil() { STORED_NIL } else { value }) {
            Some(entries) => {
                self.entries.set(entries);
                self.length.set(self.len() + usize::from(old.is_none()));
                thread.wrote(Gc::of(self));
            }
            None => thread.refuse_memory(),
        }
        old
    }

    /// Returns the value that the key had.
    #[boundary(writes)]
    pub fn remove(&self, key: Value) -> Option<Value> {
        require_collection_write();
        let entries = self.entries.get();
        let index = entries.find(key)?;
        let old = stored(entries.value(index))?;
        entries.put_value(index, Value::NIL);
        self.length.set(self.len() - 1);
        Some(old)
    }

    /// The key and the value of the first entry at or after a position, and the position to go on from. A traversal starts
    /// at 0. It may remove and assign keys, but if it adds one, it may miss others.
    #[boundary(reads)]
    pub fn entry_from(&self, position: usize) -> Option<(Value, Value, usize)> {
        let entries = self.entries.get();
        let index = entries.next_present(position)?;
        Some((entries.key(index), stored(entries.value(index))?, index + 1))
    }
}

// SAFETY: it shows its buffer and the entries in it, and each store is followed by a barrier.
unsafe impl Trace for ValueMap {
    fn trace(&self, tracer: &mut Tracer) {
        let entries = self.entries.get();
        if entries != HashPart::NONE {
            tracer.mark_leaf(entries.address());
            self.trace_from(Place::start(Gc::of(self).address(), Portion::Entries), tracer);
        }
    }
}

impl ValueMap {
    pub(crate) fn trace_from(&self, place: Place, tracer: &mut Tracer) {
        self.entries.get().trace_from(place, tracer);
    }
}
