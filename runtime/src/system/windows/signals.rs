//! The console's Ctrl-C, whose handlers run on a thread of their own. A write to a closed pipe only fails.

use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use windows_sys::Win32::System::Console::{CTRL_C_EVENT, SetConsoleCtrlHandler};
use windows_sys::Win32::System::IO::CancelSynchronousIo;
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, GetCurrentThreadId, OpenThread, THREAD_TERMINATE, TerminateProcess,
};
use windows_sys::core::BOOL;

use crate::system::process::lock;
use crate::system::signals::{has_listener, on_ctrl_c};

/// Whether the next press is an interrupt.
static IS_ARMED: AtomicBool = AtomicBool::new(false);
/// The thread that last began to hear Ctrl-C.
static WAITER: Mutex<Option<OwnedHandle>> = Mutex::new(None);

/// Returns whether it has dealt with the event.
pub(super) type Handler = unsafe extern "system" fn(event: u32) -> BOOL;

/// Handles the console's events until it is dropped. The newest handler is asked first.
pub(super) struct Handling(Handler);

impl Handling {
    pub(super) fn new(handler: Handler) -> Handling {
        // SAFETY: the handlers of this layer may run on any thread.
        unsafe { SetConsoleCtrlHandler(Some(handler), 1) };
        Handling(handler)
    }
}

impl Drop for Handling {
    fn drop(&mut self) {
        // SAFETY: it only removes the handler.
        unsafe { SetConsoleCtrlHandler(Some(self.0), 0) };
    }
}

pub(crate) fn handle_ctrl_c() -> impl Drop {
    extern "system" fn handle(event: u32) -> BOOL {
        let is_ours = event == CTRL_C_EVENT && IS_ARMED.swap(false, SeqCst);
        if is_ours {
            on_ctrl_c();
            end_waits();
        }
        is_ours.into()
    }
    // SAFETY: the handle is new, unless it is null.
    *lock(&WAITER) = unsafe {
        let thread = OpenThread(THREAD_TERMINATE, 0, GetCurrentThreadId());
        (!thread.is_null()).then(|| OwnedHandle::from_raw_handle(thread))
    };
    IS_ARMED.store(true, SeqCst);
    Handling::new(handle)
}

pub fn leaving_keys_to_child<R>(run: impl FnOnce() -> R) -> R {
    extern "system" fn ignore(event: u32) -> BOOL {
        (event == CTRL_C_EVENT).into()
    }
    let _handling = has_listener().then(|| Handling::new(ignore));
    run()
}

pub(crate) fn end_waits() {
    // SAFETY: the handle is open.
    lock(&WAITER).iter().for_each(|thread| _ = unsafe { CancelSynchronousIo(thread.as_raw_handle()) });
}

pub fn exit_at_once(status: u8) -> ! {
    // SAFETY: it has no preconditions.
    unsafe { TerminateProcess(GetCurrentProcess(), status.into()) };
    std::process::abort()
}

pub fn inherits_ignored_sigpipe() -> bool {
    false
}

pub fn restore_sigpipe() {}

pub fn survive_sigpipe() {}
