//! Signals of the operating system, as interrupts.
//!
//! When the last engine that listens for a signal goes, the signal does again what it did before. The usual crates cannot
//! offer that: they leave their handler in place, so the signal would be ignored from then on.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::{io, mem, ptr};

use crate::system::requests::{PausedInterrupters, Request, Requests};

/// Returning from their handlers does not cure their cause.
const FAULTS: [c_int; 4] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE];

#[derive(Clone)]
struct Handled {
    signal: c_int,
    before: libc::sigaction,
    listeners: Vec<*const Requests>,
}

/// A handler can take no lock, so this is replaced whole, and the old one is freed once no handler is reading.
static HANDLED: AtomicPtr<Vec<Handled>> = AtomicPtr::new(ptr::null_mut());
static READERS: AtomicUsize = AtomicUsize::new(0);

type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    READERS.fetch_add(1, SeqCst);
    // SAFETY: neither the list nor an engine in it goes while there is a reader.
    let before = unsafe {
        let handled = HANDLED.load(SeqCst).as_ref().and_then(|all| all.iter().find(|it| it.signal == signal));
        handled.iter().flat_map(|it| &it.listeners).for_each(|&signals| (*signals).raise(Request::INTERRUPT));
        handled.map(|it| it.before)
    };
    READERS.fetch_sub(1, SeqCst);
    let Some(before) = before.filter(is_handler) else { return };
    // SAFETY: it was the signal's handler, and its flag gives its type.
    unsafe {
        match before.sa_flags & libc::SA_SIGINFO {
            0 => mem::transmute::<usize, extern "C" fn(c_int)>(before.sa_sigaction)(signal),
            _ => mem::transmute::<usize, Handler>(before.sa_sigaction)(signal, info, context),
        }
    }
}

fn is_handler(action: &libc::sigaction) -> bool {
    ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction)
}

fn own_action() -> libc::sigaction {
    // SAFETY: all zeros are an action with an empty mask.
    let mut action: libc::sigaction = unsafe { mem::zeroed() };
    (action.sa_sigaction, action.sa_flags) = (handle as Handler as usize, libc::SA_SIGINFO | libc::SA_RESTART);
    action
}

/// Returns the action that the signal had.
fn exchange_action(signal: c_int, new: Option<&libc::sigaction>) -> io::Result<libc::sigaction> {
    let mut old = own_action();
    // SAFETY: a new action is this module's, or one that the signal had before.
    match unsafe { libc::sigaction(signal, new.map_or(ptr::null(), ptr::from_ref), &mut old) } {
        0 => Ok(old),
        _ => Err(io::Error::last_os_error()),
    }
}

/// The lock keeps other writers, and a `fork`, away.
fn change(_lock: &PausedInterrupters, edit: impl FnOnce(&mut Vec<Handled>)) {
    // SAFETY: only a holder of the lock frees the list.
    let mut all = unsafe { HANDLED.load(SeqCst).as_ref() }.cloned().unwrap_or_default();
    edit(&mut all);
    let old = HANDLED.swap(Box::into_raw(Box::new(all)), SeqCst);
    while READERS.load(SeqCst) != 0 {
        std::thread::yield_now();
    }
    if !old.is_null() {
        // SAFETY: it came from a box, and no handler has it any more.
        drop(unsafe { Box::from_raw(old) });
    }
}

/// The threads that were in the handler at a `fork` are not in the child.
pub(super) fn forget_readers() {
    READERS.store(0, SeqCst);
}

impl Requests {
    /// A handler that the signal had is still called.
    pub(crate) fn listen_for(&self, signal: i32) -> io::Result<()> {
        if FAULTS.contains(&signal) {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "a fault cannot be an interrupt"));
        }
        let (lock, signals) = (PausedInterrupters::new(), ptr::from_ref(self));
        let before = exchange_action(signal, None)?;
        // A handler that came after this module's calls it, so installing it again would make a cycle.
        let mut is_installed = is_handler(&before);
        change(&lock, |all| match all.iter_mut().find(|it| it.signal == signal) {
            Some(handled) => {
                handled.listeners.push(signals);
                handled.before = if is_installed { handled.before } else { before };
            }
            None => {
                all.push(Handled { signal, before, listeners: vec![signals] });
                is_installed = false;
            }
        });
        self.listens_for_signals.set(true);
        if is_installed { Ok(()) } else { exchange_action(signal, Some(&own_action())).map(drop) }
    }

    pub(crate) fn stop_listening_for_signals(&self) {
        if !self.listens_for_signals.take() {
            return;
        }
        change(&PausedInterrupters::new(), |all| {
            all.retain_mut(|Handled { signal, before, listeners }| {
                listeners.retain(|&signals| !ptr::eq(signals, self));
                let is_own = |action: libc::sigaction| action.sa_sigaction == own_action().sa_sigaction;
                let is_due = listeners.is_empty() && exchange_action(*signal, None).is_ok_and(is_own);
                !is_due || exchange_action(*signal, Some(before)).is_err()
            });
        });
    }
}
