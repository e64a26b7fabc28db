//! A growable list of values, for a language's own types to hold.

use std::cell::Cell;

use perigord_macros::{Fields, Flat, Part, partial};
use perigord_method::raw::stable;

use crate::core::directives::{in_interpreter, unexpected, with_probability};
use crate::core::value::Value;
use crate::heap::backlog::{Place, Portion};
use crate::heap::header::require_collection_write;
use crate::heap::pointer::Gc;
use crate::heap::trace::{Trace, Tracer};
use crate::heap_type;
use crate::objects::object::elements::{Elements, MAX_ELEMENTS, MIXED};
use crate::thread::Thread;

/// Values at the indices from 0, nil included. While they all have one tag, the collector skips numbers and compiled code
/// checks the tag once.
///
/// ```
/// # use perigord_runtime::*;
/// # inspect::with_bare_engine(|thread| {
/// let array = ValueArray::with_capacity(thread, 0);
/// array.push(thread, Value::int(7));
/// array.push(thread, Value::NIL);
/// assert_eq!((array.len(), array.get(0).and_then(Value::as_int)), (2, Some(7)));
/// assert!(array.get(2).is_none() && !array.set(thread, 2, Value::TRUE));
/// # });
/// ```
#[derive(Flat)]
pub struct ValueArray {
    elements: Cell<Elements>,
}
heap_type!(ValueArray);

#[partial]
impl ValueArray {
    /// An empty array. For a size that a guest chose, ask [`Thread::has_room`] for nine bytes each. Panics beyond
    /// [`MAX_ELEMENTS`].
    #[inline]
    pub fn with_capacity(thread: &Thread, capacity: usize) -> Gc<ValueArray> {
        assert!(capacity <= MAX_ELEMENTS, "an array has more than MAX_ELEMENTS elements");
        thread.alloc(ValueArray { elements: Cell::new(Elements::new(thread, capacity)) })
    }

    /// The number of elements.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.elements.get().len()
    }

    /// Whether it has none.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// None beyond the end.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<Value> {
        let elements = self.elements.get();
        if with_probability(index < elements.len(), 0.99) { Some(elements.get(index)) } else { None }
    }

    /// Returns false, having done nothing, beyond the end.
    #[inline(always)]
    pub fn set(&self, thread: &Thread, index: usize, value: Value) -> bool {
        let elements = self.writable();
        if with_probability(index >= elements.len(), 0.01) {
            return false;
        }
        if with_probability(elements.kind() == value.tag() as u8, 0.9) {
            elements.put_payload(index, value);
        } else {
            elements.set_kind(MIXED);
            elements.put(index, value);
        }
        thread.wrote_value(Gc::of(self).address(), value);
        true
    }

    /// Adds an element. Beyond [`MAX_ELEMENTS`], the next safepoint raises the language's error for memory instead.
    #[inline]
    pub fn push(&self, thread: &Thread, value: Value) {
        let length = self.writable().len();
        if with_probability(length < self.elements.get().capacity(), 0.95) || self.grow(thread) {
            self.elements.get().push(length, value);
            thread.wrote_value(Gc::of(self).address(), value);
        }
    }

    /// Removes the last element.
    #[inline]
    pub fn pop(&self) -> Option<Value> {
        let elements = self.writable();
        let last = elements.len().checked_sub(1)?;
        elements.set_len(last);
        Some(elements.get(last))
    }

    /// Keeps at most this many elements.
    #[inline]
    pub fn truncate(&self, length: usize) {
        self.writable().set_len(length.min(self.len()));
    }

    #[inline(always)]
    fn writable(&self) -> Elements {
        if in_interpreter() {
            require_collection_write();
        }
        self.elements.get()
    }

    #[boundary(writes)]
    fn grow(&self, thread: &Thread) -> bool {
        if self.len() == MAX_ELEMENTS {
            thread.refuse_memory();
            return false;
        }
        self.elements.set(self.elements.get().grown(thread, (2 * self.len()).max(4)));
        thread.wrote(Gc::of(self));
        true
    }
}

// SAFETY: it shows its buffer and the elements in it, and each store is followed by a barrier.
unsafe impl Trace for ValueArray {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.mark_leaf(self.elements.get().address());
        self.trace_from(Place::start(Gc::of(self).address(), Portion::Elements), tracer);
    }
}

impl ValueArray {
    pub(crate) fn trace_from(&self, place: Place, tracer: &mut Tracer) {
        self.elements.get().trace_from(place, tracer);
    }
}

/// A place that reads arrays. It guesses that their elements all have the tag that it has seen.
#[derive(Default, Fields, Part)]
pub struct ValueArrayRead {
    /// [`MIXED`] for any, and 0 at first.
    strategy: Cell<u8>,
}

#[partial]
impl ValueArrayRead {
    /// [`ValueArray::get`].
    #[inline(always)]
    pub fn get(&self, array: Gc<ValueArray>, index: usize) -> Option<Value> {
        let (elements, seen) = (array.elements.get(), stable(&self.strategy));
        if with_probability(index >= elements.len(), 0.01) {
            return None;
        }
        if seen != MIXED {
            if seen != 0 && elements.kind() == seen {
                return Some(elements.get_as(index, seen));
            }
            unexpected();
            let is_only = (self.strategy.get() == 0 || self.strategy.get() == elements.kind()) && elements.kind() != 0;
            self.strategy.set(if is_only { elements.kind() } else { MIXED });
        }
        Some(elements.get(index))
    }
}
