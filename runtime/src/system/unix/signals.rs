//! The handlers of a command's signals.

use std::ffi::c_int;
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use crate::system::signals::{has_listener, on_ctrl_c};

static INHERITS_IGNORED_SIGPIPE: AtomicBool = AtomicBool::new(false);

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

/// Until the result is dropped, and for one press.
pub(crate) fn handle_ctrl_c() -> impl Drop {
    extern "C" fn handle(_signal: c_int) {
        on_ctrl_c();
    }
    Handling::new(libc::SIGINT, handle, libc::SA_RESETHAND)
}

/// Runs a child that has the terminal. As in C's `system`, the keys that interrupt and quit are the child's alone.
pub fn leaving_keys_to_child<R>(run: impl FnOnce() -> R) -> R {
    // A child would inherit an ignored signal, but a handled one is back to its default there.
    let is_ours = |&signal: &c_int| has_listener() && action_of(signal).sa_sigaction != libc::SIG_IGN;
    let _handling = [libc::SIGINT, libc::SIGQUIT]
        .map(|signal| Some(signal).filter(is_ours).map(|signal| Handling::new(signal, do_nothing, libc::SA_RESTART)));
    run()
}

pub(crate) fn end_waits() {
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
    std::mem::forget(Handling::new(libc::SIGPIPE, do_nothing, libc::SA_RESTART));
}
