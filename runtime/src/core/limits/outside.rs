//! Memory that an object owns, and that no traced container shows to the collector.

use std::cell::Cell;

use perigord_macros::Fields;

use crate::heap::trace::{Trace, Tracer};
use crate::thread::Thread;

/// More counts as this much, so that sums cannot overflow.
const MAX_OWNED: usize = 1 << 40;

/// A field that counts some bytes towards the limit on memory for as long as its owner lives. It stands beside an
/// `#[untraced]` field, such as another crate's compiled pattern, and gives their size to [`Tracer::count`].
#[derive(Debug, Default, Fields)]
pub struct OutsideBytes(Cell<usize>);

impl OutsideBytes {
    /// Counts this many, and [charges](Thread::charge) them.
    pub fn new(thread: &Thread, bytes: usize) -> OutsideBytes {
        let this = OutsideBytes::default();
        this.set(thread, bytes);
        this
    }

    /// Counts this many from here on, and charges any growth.
    pub fn set(&self, thread: &Thread, bytes: usize) {
        let bytes = bytes.min(MAX_OWNED);
        thread.charge(bytes.saturating_sub(self.0.replace(bytes)));
    }
}

// SAFETY: it holds no reference.
unsafe impl Trace for OutsideBytes {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.count(self.0.get());
    }
}
