//! Running out of the system's memory. An allocation cannot fail, so the runtime finds out early: as it grows, it asks
//! for more than it needs and gives that back. While the system still has room for a handler, a refusal is an ordinary
//! error of the guest's.

use std::cell::Cell;

use crate::core::limits::Stop;
use crate::system::pages::{can_map, headroom, small_address_space};
use crate::system::requests::Request;
use crate::thread::Thread;

/// The growth between two questions.
fn interval() -> usize {
    headroom() / 4
}

#[derive(Default)]
pub(super) struct Pressure {
    grown: Cell<usize>,
    /// The first growth is every engine's, and asking would slow its start.
    has_grown: Cell<bool>,
    is_short: Cell<bool>,
    was_short: Cell<bool>,
    error_is_due: Cell<bool>,
}

impl Pressure {
    pub(super) fn is_short(&self) -> bool {
        self.is_short.get()
    }

    pub(super) fn error_is_due(&self) -> bool {
        self.error_is_due.get()
    }
}

impl Thread {
    pub(crate) fn took_from_system(&self, bytes: usize) {
        let pressure = &self.limiter.system;
        pressure.grown.set(pressure.grown.get() + bytes);
        let is_first = !pressure.has_grown.get() && small_address_space().is_none();
        if pressure.grown.get() < interval() << u32::from(is_first) {
            return;
        }
        pressure.grown.set(0);
        pressure.has_grown.set(true);
        if !self.system_has_headroom() {
            self.note_shortage();
        }
    }

    pub(super) fn note_shortage(&self) {
        self.limiter.system.is_short.set(true);
        self.requests.add(Request::LIMIT);
    }

    fn system_has_headroom(&self) -> bool {
        can_map(headroom() + self.heap.reserve())
    }

    /// After a cycle. Free memory that stayed mapped would make the next refusal a harder one.
    pub(crate) fn recover_from_shortage(&self) {
        if self.limiter.system.was_short.get() {
            self.collector().release(0);
            self.limiter.system.was_short.set(!self.system_has_headroom());
        }
    }

    /// What is asked for is often built in one place and copied to another.
    pub(super) fn system_has_room(&self, bytes: usize) -> bool {
        let can_be_mapped = bytes < interval() || can_map(bytes.saturating_mul(2).saturating_add(headroom()));
        let has_room = can_be_mapped && self.loan_has_room(bytes);
        if !has_room {
            self.note_shortage();
        }
        has_room
    }

    /// Returns whether a weak entry went.
    pub(super) fn check_system_memory(&self) -> bool {
        let pressure = &self.limiter.system;
        if !pressure.is_short.take() {
            return false;
        }
        let cleared = self.collector().run_to_make_room(0);
        pressure.is_short.set(false);
        pressure.was_short.set(true);
        if !can_map(headroom() / 2) {
            self.stop(Stop::OutOfMemory);
        } else if !self.system_has_headroom() || !self.renew_loan() {
            pressure.error_is_due.set(true);
        }
        cleared
    }

    /// Has the next safepoint raise the error for memory that was refused.
    pub(crate) fn refuse_memory(&self) {
        self.limiter.system.error_is_due.set(true);
        self.requests.add(Request::LIMIT);
    }

    pub(crate) fn take_memory_error(&self) -> bool {
        self.limiter.system.error_is_due.take()
    }
}
