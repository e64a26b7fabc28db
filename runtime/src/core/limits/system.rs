//! Running out of the system's memory. An allocation cannot fail, so the runtime finds out early: as it grows, it asks
//! for more than it needs and gives that back. While the system still has room for a handler, a refusal is an ordinary
//! error of the guest's. The engines of a process count their growth together, since each may be too small to ask.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::core::limits::Stop;
use crate::system::pages::{address_space, can_map, has_headroom, headroom, process_is_short, small_address_space};
use crate::system::requests::Request;
use crate::thread::Thread;

/// The growth between two questions.
fn interval() -> usize {
    headroom() / 4
}

/// An engine adds its growth to the process's once it is this much.
const REPORTED_GROWTH: usize = 64 * 1024;
/// The address space of a new engine, and the growth that it may never report.
const NEW_ENGINE: usize = 96 * 1024 + REPORTED_GROWTH;

/// Since the last question.
static GROWN: AtomicUsize = AtomicUsize::new(0);
/// The first growth is every process's, and asking would slow its start.
static HAS_ASKED: AtomicBool = AtomicBool::new(false);

/// Counts growth, and gives whether it is time to ask.
fn question_is_due(bytes: usize) -> bool {
    let is_first = !HAS_ASKED.load(Relaxed) && small_address_space().is_none();
    let is_due = GROWN.fetch_add(bytes, Relaxed) + bytes >= interval() << u32::from(is_first);
    if is_due {
        GROWN.store(0, Relaxed);
        HAS_ASKED.store(true, Relaxed);
    }
    is_due
}

/// Whether the system leaves one more engine room to start, and to report that memory has run out.
pub fn has_room_for_engine() -> bool {
    let has_limit = address_space() < isize::MAX as usize;
    let must_ask = question_is_due(NEW_ENGINE) || process_is_short() || has_limit;
    !must_ask || has_headroom(0)
}

#[derive(Default)]
pub(super) struct Pressure {
    unreported: Cell<usize>,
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
        pressure.unreported.update(|grown| grown + bytes);
        if pressure.unreported.get() < REPORTED_GROWTH {
            return;
        }
        let is_short = match question_is_due(pressure.unreported.take()) {
            true => !self.system_has_headroom(),
            false => process_is_short() && !can_map(headroom() / 2),
        };
        if is_short {
            self.note_shortage();
        }
    }

    /// Whether the host may start work that allocates. Each of many engines would take a little before it learned of a
    /// shortage. One that has learned of it may go on for longer, so that it can let go of what it holds.
    #[doc(hidden)]
    #[inline(always)]
    pub fn may_grow(&self) -> bool {
        !process_is_short() || self.may_grow_when_short()
    }

    #[cold]
    fn may_grow_when_short(&self) -> bool {
        has_headroom(0) || can_map(headroom() / if self.limiter.system.was_short.get() { 8 } else { 2 })
    }

    pub(super) fn note_shortage(&self) {
        self.limiter.system.is_short.set(true);
        self.requests.add(Request::LIMIT);
    }

    fn system_has_headroom(&self) -> bool {
        has_headroom(self.heap.reserve())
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
