//! The signals of a command: Ctrl-C, a closed pipe, and the end of its time. An embedded engine uses none of this.
//!
//! The handlers here make the system fail a call that waits. Whoever made the call asks [`should_stop_waiting`], and tries
//! again if the signal was somebody else's.

use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

use crate::system::platform::signals::{end_waits, handle_ctrl_c};
pub use crate::system::platform::signals::{
    exit_at_once, inherits_ignored_sigpipe, leaving_keys_to_child, restore_sigpipe, survive_sigpipe,
};
use crate::system::requests::{Request, Requests};

/// The engine that hears Ctrl-C, and how many handlers or other threads are looking at it.
static LISTENER: AtomicPtr<Requests> = AtomicPtr::new(ptr::null_mut());
static VISITORS: AtomicUsize = AtomicUsize::new(0);
static WAS_PRESSED: AtomicBool = AtomicBool::new(false);
static IS_OUT_OF_TIME: AtomicBool = AtomicBool::new(false);

/// `visit` may touch only what is atomic.
fn with_listener<R>(visit: impl FnOnce(&Requests) -> R) -> Option<R> {
    VISITORS.fetch_add(1, SeqCst);
    // SAFETY: a listener withdraws its address, and waits for its visitors, before it goes.
    let result = unsafe { LISTENER.load(SeqCst).as_ref() }.map(visit);
    VISITORS.fetch_sub(1, SeqCst);
    result
}

pub(super) fn has_listener() -> bool {
    !LISTENER.load(SeqCst).is_null()
}

pub(super) fn on_ctrl_c() {
    WAS_PRESSED.store(true, SeqCst);
    with_listener(|requests| requests.add(Request::INTERRUPT));
}

struct Listening<'a>(&'a Requests);

impl Drop for Listening<'_> {
    fn drop(&mut self) {
        LISTENER.store(ptr::null_mut(), SeqCst);
        while VISITORS.load(SeqCst) != 0 {
            std::thread::yield_now();
        }
        // One that came too late for this code is not meant for the next.
        if WAS_PRESSED.swap(false, SeqCst) {
            self.0.take(Request::INTERRUPT);
        }
    }
}

impl Requests {
    /// While `body` runs, the first Ctrl-C is an interrupt, and a second ends the process.
    pub(crate) fn hearing_ctrl_c<R>(&self, body: impl FnOnce() -> R) -> R {
        if LISTENER.compare_exchange(ptr::null_mut(), ptr::from_ref(self).cast_mut(), SeqCst, SeqCst).is_err() {
            return body();
        }
        let _listening = Listening(self);
        let _handling = handle_ctrl_c();
        body()
    }
}

/// Whether Ctrl-C has yet to be answered, or the command's time is over.
#[inline]
pub fn should_stop_waiting() -> bool {
    is_out_of_time()
        || WAS_PRESSED.load(SeqCst) && with_listener(|requests| requests.has(Request::INTERRUPT)) == Some(true)
}

/// Whether [`run_out_of_time`] has been called.
#[inline]
pub fn is_out_of_time() -> bool {
    IS_OUT_OF_TIME.load(SeqCst)
}

/// Ends the main thread's wait in the system, if it is in one, and any that it would start.
pub fn run_out_of_time() {
    IS_OUT_OF_TIME.store(true, SeqCst);
    end_waits();
}
