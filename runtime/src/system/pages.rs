//! Memory that comes straight from the system. Only the pages that are touched cost anything.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use corosensei::stack::StackPointer;

pub(crate) use crate::system::platform::pages::*;

/// A multiple of every page size.
pub(crate) const GUARD: usize = 64 * 1024;

/// [`address_space`], if that is too little for mappings that only save time.
pub(crate) fn small_address_space() -> Option<usize> {
    const ROOMY: usize = 256 * 1024 * 1024;
    Some(address_space()).filter(|&limit| limit < ROOMY)
}

/// What must be left when the system is asked for more: a segment of stack, the growth until the next question, and room
/// to report.
pub(crate) fn headroom() -> usize {
    small_address_space().map_or(32 << 20, |limit| (limit / 8).max(14 << 20))
}

static WAS_REFUSED: AtomicBool = AtomicBool::new(false);

/// Asks the system for the headroom, and for this much more.
pub(crate) fn has_headroom(extra: usize) -> bool {
    let has_room = can_map(headroom() + extra);
    WAS_REFUSED.store(!has_room, Relaxed);
    has_room
}

/// Whether the last answer to that was no, whichever engine asked.
#[inline(always)]
pub(crate) fn process_is_short() -> bool {
    WAS_REFUSED.load(Relaxed)
}

/// Whether the system would grant this many bytes. Nothing is touched.
pub(crate) fn can_map(bytes: usize) -> bool {
    Pages::new(bytes).is_some()
}

/// The two ends of a native stack, whose first [`GUARD`] bytes are its guard.
#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub(crate) bottom: usize,
    pub(crate) top: usize,
}

// SAFETY: both are aligned addresses in a mapping that its owner keeps while the stack runs.
unsafe impl corosensei::stack::Stack for Bounds {
    #[inline(always)]
    fn base(&self) -> StackPointer {
        StackPointer::new(self.top).expect("a mapping is not at 0")
    }

    #[inline(always)]
    fn limit(&self) -> StackPointer {
        StackPointer::new(self.bottom).expect("a mapping is not at 0")
    }

    /// The thread's block gives the bounds to stack probes and to the unwinder.
    #[cfg(windows)]
    #[inline(always)]
    fn teb_fields(&self) -> corosensei::stack::StackTebFields {
        let (base, limit, start) = (self.top, self.bottom + GUARD, self.bottom);
        corosensei::stack::StackTebFields {
            StackBase: base,
            StackLimit: limit,
            DeallocationStack: start,
            GuaranteedStackBytes: 0,
        }
    }

    /// The whole stack is committed, so its limit never moves.
    #[cfg(windows)]
    #[inline(always)]
    fn update_teb_fields(&mut self, _limit: usize, _guaranteed_bytes: usize) {}
}
