//! Helper threads, and `fork`.
//!
//! A child has only the thread that forked. So every process-wide lock is taken just before a `fork` and released on both
//! sides of it, and the child starts its helper threads again as it needs them.

use std::cell::Cell;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{LazyLock, MutexGuard};

use super::listeners::forget_readers;
use crate::system::alarm::PausedTimer;
use crate::system::pool::PausedPool;
use crate::system::process::{
    BRIEF_WORK, CORES, FIRST_OWN_THREAD, FORKING_THREAD, HASH_KEY, NEXT_THREAD, lock, this_thread,
};
use crate::system::requests::PausedInterrupters;

pub(crate) fn with_signals_blocked<R>(body: impl FnOnce() -> R) -> R {
    let (mut blocked, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: the first call fills the set. A thread inherits its mask, so there is no moment without it.
    unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        for own in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGSYS, libc::SIGPROF] {
            libc::sigdelset(blocked.as_mut_ptr(), own);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), before.as_mut_ptr());
    }
    let result = body();
    // SAFETY: the call above filled the set.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
    result
}

/// In the order in which they are taken. Nothing else holds two at once.
struct Locks {
    pool: PausedPool,
    timer: PausedTimer,
    interrupters: PausedInterrupters,
    _brief_work: MutexGuard<'static, ()>,
}

thread_local! {
    /// It has no destructor, so a thread can fork even as it ends.
    static HELD: Cell<Option<ManuallyDrop<Locks>>> = const { Cell::new(None) };
}

/// Comes before the first use of any of the [`Locks`]. Threads that race here each register the handlers, which is
/// harmless; waiting for each other would itself be a lock that a `fork` could catch.
pub(crate) fn watch_for_forks() {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    // SAFETY: the handlers take no arguments and do not unwind.
    if !IS_WATCHING.load(Acquire) && unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) } == 0
    {
        IS_WATCHING.store(true, Release);
    }
}

extern "C" fn before() {
    // Another thread may be making it, and the child would wait for that thread for ever.
    LazyLock::force(&HASH_KEY);
    let take = || Locks {
        pool: PausedPool::new(),
        timer: PausedTimer::new(),
        interrupters: PausedInterrupters::new(),
        _brief_work: lock(&BRIEF_WORK),
    };
    HELD.set(HELD.take().or_else(|| Some(ManuallyDrop::new(take()))));
}

extern "C" fn in_parent() {
    drop(HELD.take().map(ManuallyDrop::into_inner));
}

extern "C" fn in_child() {
    let Some(Locks { pool, timer, interrupters, _brief_work }) = HELD.take().map(ManuallyDrop::into_inner) else {
        return;
    };
    CORES.store(0, Relaxed);
    FORKING_THREAD.store(this_thread(), Relaxed);
    FIRST_OWN_THREAD.store(NEXT_THREAD.load(Relaxed), Relaxed);
    forget_readers();
    pool.forget_threads();
    timer.forget_thread();
    interrupters.ask_for_helpers();
}
