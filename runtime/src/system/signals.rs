//! The signals of a command: Ctrl-C, a closed pipe, and the end of its time. An embedded engine uses none of this.
//!
//! The handlers here make the system fail a call that waits. Whoever made the call asks [`should_stop_waiting`], and tries
//! again if the signal was somebody else's.

use std::ffi::c_int;
use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

use crate::system::requests::{Request, Requests};

/// The engine that hears Ctrl-C, and how many handlers or other threads are looking at it.
static LISTENER: AtomicPtr<Requests> = AtomicPtr::new(ptr::null_mut());
static VISITORS: AtomicUsize = AtomicUsize::new(0);
static WAS_PRESSED: AtomicBool = AtomicBool::new(false);
static IS_OUT_OF_TIME: AtomicBool = AtomicBool::new(false);
static INHERITS_IGNORED_SIGPIPE: AtomicBool = AtomicBool::new(false);

/// `visit` may touch only what is atomic.
fn with_listener<R>(visit: impl FnOnce(&Requests) -> R) -> Option<R> {
    VISITORS.fetch_add(1, SeqCst);
    // SAFETY: a listener withdraws its address, and waits for its visitors, before it goes.
    let result = unsafe { LISTENER.load(SeqCst).as_ref() }.map(visit);
    VISITORS.fetch_sub(1, SeqCst);
    result
}

extern "C" fn on_ctrl_c(_signal: c_int) {
    WAS_PRESSED.store(true, SeqCst);
    with_listener(|requests| requests.add(Request::INTERRUPT));
}

extern "C" fn do_nothing(_signal: c_int) {}

fn action_of(signal: c_int) -> libc::sigaction {
    // SAFETY: zeros are an action, and this call only writes it.
    unsafe {
        let mut action = std::mem::zeroed();
        libc::sigaction(signal, ptr::null(), &raw mut action);
        action
    }
}

/// Handles a signal until it is dropped.
struct Handling {
    signal: c_int,
    before: libc::sigaction,
}

impl Handling {
    fn new(signal: c_int, handler: extern "C" fn(c_int), flags: c_int) -> Handling {
        // SAFETY: zeros are an action that blocks no other signal, and this module's handlers only use atomics.
        unsafe {
            let [mut action, mut before]: [libc::sigaction; 2] = std::mem::zeroed();
            (action.sa_sigaction, action.sa_flags) = (handler as usize, flags);
            libc::sigaction(signal, &raw const action, &raw mut before);
            Handling { signal, before }
        }
    }
}

impl Drop for Handling {
    fn drop(&mut self) {
        // SAFETY: the system gave this action.
        unsafe { libc::sigaction(self.signal, &raw const self.before, ptr::null_mut()) };
    }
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
        let _handling = Handling::new(libc::SIGINT, on_ctrl_c, libc::SA_RESETHAND);
        body()
    }
}

/// Whether Ctrl-C has yet to be answered, or the command's time is over.
#[inline]
pub fn should_stop_waiting() -> bool {
    is_out_of_time()
        || WAS_PRESSED.load(SeqCst) && with_listener(|requests| requests.has(Request::INTERRUPT)) == Some(true)
}

/// Runs a child that has the terminal. As in C's `system`, the keys that interrupt and quit are the child's alone.
pub fn leaving_keys_to_child<R>(run: impl FnOnce() -> R) -> R {
    // A child would inherit an ignored signal, but a handled one is back to its default there.
    let is_ours = |&signal: &c_int| !LISTENER.load(SeqCst).is_null() && action_of(signal).sa_sigaction != libc::SIG_IGN;
    let _handling = [libc::SIGINT, libc::SIGQUIT]
        .map(|signal| Some(signal).filter(is_ours).map(|signal| Handling::new(signal, do_nothing, libc::SA_RESTART)));
    run()
}

/// Whether [`run_out_of_time`] has been called.
#[inline]
pub fn is_out_of_time() -> bool {
    IS_OUT_OF_TIME.load(SeqCst)
}

/// Ends the main thread's wait in the system, if it is in one, and any that it would start.
pub fn run_out_of_time() {
    IS_OUT_OF_TIME.store(true, SeqCst);
    std::mem::forget(Handling::new(libc::SIGURG, do_nothing, 0));
    // SAFETY: the signal has a handler, which does nothing.
    unsafe { libc::kill(libc::getpid(), libc::SIGURG) };
}

/// Ends the process without flushing Rust's standard output, which could wait for ever.
pub fn exit_at_once(status: u8) -> ! {
    // SAFETY: it has no preconditions.
    unsafe { libc::_exit(status.into()) }
}

/// Rust ignores SIGPIPE before it calls `main`, so what the process inherited is read earlier still.
#[used]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static READ_SIGPIPE: extern "C" fn() = {
    extern "C" fn read() {
        INHERITS_IGNORED_SIGPIPE.store(action_of(libc::SIGPIPE).sa_sigaction == libc::SIG_IGN, SeqCst);
    }
    read
};

/// Whether the process was started with SIGPIPE ignored.
pub fn inherits_ignored_sigpipe() -> bool {
    INHERITS_IGNORED_SIGPIPE.load(SeqCst)
}

/// Gives SIGPIPE the action with which the process was started.
pub fn restore_sigpipe() {
    if !inherits_ignored_sigpipe() {
        // SAFETY: the default action runs no code.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    }
}

/// Has a write to a closed pipe fail, and not end the process. A handler does that, so other programs do not inherit it.
pub fn survive_sigpipe() {
    extern "C" fn nothing(_: libc::c_int) {}
    // SAFETY: the handler does nothing.
    unsafe { libc::signal(libc::SIGPIPE, nothing as *const () as libc::sighandler_t) };
}
