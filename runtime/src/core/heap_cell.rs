//! A mutable field of a heap object.

use std::cell::Cell;

use perigord_macros::{Flat, boundary, partial};
use perigord_method::{Ceiling, Effects, Flat, raw};

use crate::core::directives::in_interpreter;
use crate::heap::header::{HeapType, require_write};
use crate::heap::pointer::Gc;
use crate::heap::trace::{Trace, Tracer};
use crate::thread::Thread;

/// A cell for a reference in a heap type, whose setter runs the write barrier.
///
/// A bare `Cell` or `RefCell` is safe there too, but every collection must then look at its object again.
///
/// ```
/// # use perigord_runtime::*;
/// #[derive(Flat, Trace)]
/// struct Pair {
///     first: HeapCell<Value>,
///     rest: HeapCell<Value>,
/// }
/// heap_type!(Pair);
///
/// # inspect::with_bare_engine(|thread| {
/// let pair = thread.alloc(Pair { first: HeapCell::new(Value::int(1)), rest: HeapCell::new(Value::NIL) });
/// pair.rest.set(thread, pair, Value::host(pair));
/// assert_eq!(pair.rest.get().as_host::<Pair>(), Some(pair));
/// # });
/// ```
#[derive(Default, Flat)]
pub struct HeapCell<T: Flat + Copy + Trace> {
    value: Cell<T>,
}

#[partial]
impl<T: Flat + Copy + Trace> HeapCell<T> {
    /// A field with this content.
    #[inline(always)]
    pub fn new(value: T) -> Self {
        HeapCell { value: Cell::new(value) }
    }

    /// The content.
    #[inline(always)]
    pub fn get(&self) -> T {
        if in_interpreter() {
            check_read();
        }
        self.value.get()
    }

    /// Replaces the content. It is fast if the field lies directly in `owner`, and right wherever it lies.
    #[inline(always)]
    pub fn set<O: HeapType>(&self, thread: &Thread, owner: Gc<O>, value: T) {
        if in_interpreter() {
            require_write(owner.address());
        }
        self.value.set(value);
        if raw::address_of(self).wrapping_sub(owner.address()) < 8 + size_of::<O>() {
            thread.wrote(owner);
        } else {
            self.keep_content(thread);
        }
    }

    #[boundary(writes)]
    #[cold]
    fn keep_content(&self, thread: &Thread) {
        thread.tenure(self);
    }
}

#[boundary(reads)]
#[inline(always)]
fn check_read() {
    if cfg!(debug_assertions) {
        Ceiling::require(Effects::Reads, "reads a `HeapCell`");
    }
}

// SAFETY: it shows its content, and each store is followed by a barrier.
unsafe impl<T: Flat + Copy + Trace> Trace for HeapCell<T> {
    #[inline(always)]
    fn trace(&self, tracer: &mut Tracer) {
        self.value.get().trace(tracer);
    }
}
