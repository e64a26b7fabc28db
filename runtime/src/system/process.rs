//! What all the engines of a process share with it: its cores, its helper threads and its `fork`.
//! A new process-wide lock belongs among the `Locks` of `unix/process.rs`.

use std::cell::Cell;
use std::io;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use foldhash::fast::RandomState;

pub(crate) use crate::system::platform::process::watch_for_forks;
use crate::system::platform::process::with_signals_blocked;

/// How long a helper thread outlives its last work.
pub(crate) const LINGER: Duration = Duration::from_secs(1);

/// 0 until it is first asked for.
pub(super) static CORES: AtomicUsize = AtomicUsize::new(0);

/// The number of cores that the process could use when this was first asked, or first after a `fork`.
pub(crate) fn cores() -> usize {
    if CORES.load(Relaxed) == 0 {
        CORES.store(std::thread::available_parallelism().map_or(1, usize::from), Relaxed);
    }
    CORES.load(Relaxed)
}

/// Nothing that holds a process-wide lock leaves its data half changed by a panic.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Wakes a helper. On macOS, the one that is chosen may be a thread that a `fork` has left behind.
pub(crate) fn wake(helpers: &Condvar) {
    if cfg!(target_vendor = "apple") { helpers.notify_all() } else { helpers.notify_one() }
}

/// Starts a thread that nothing joins. It takes no signal that is meant for the host's threads.
pub(crate) fn spawn_helper(name: &str, stack_size: usize, body: fn()) -> io::Result<()> {
    with_signals_blocked(|| std::thread::Builder::new().name(name.into()).stack_size(stack_size).spawn(body)).map(drop)
}

pub(super) static NEXT_THREAD: AtomicU64 = AtomicU64::new(1);
/// As of the `fork` that made this process: the next number, and that of the thread which forked.
pub(super) static FIRST_OWN_THREAD: AtomicU64 = AtomicU64::new(0);
pub(super) static FORKING_THREAD: AtomicU64 = AtomicU64::new(0);

/// A number for the calling thread, which is never 0 and never used again. It is out of line, so that no caller keeps the
/// answer across a suspension that ends on another thread.
#[inline(never)]
pub fn this_thread() -> u64 {
    thread_local!(static NUMBER: Cell<u64> = const { Cell::new(0) });
    if NUMBER.get() == 0 {
        NUMBER.set(NEXT_THREAD.fetch_add(1, Relaxed));
    }
    NUMBER.get()
}

/// Whether the thread with this number was not copied by the `fork` that made this process.
pub fn was_left_behind(thread: u64) -> bool {
    thread < FIRST_OWN_THREAD.load(Relaxed) && thread != FORKING_THREAD.load(Relaxed)
}

pub(super) static BRIEF_WORK: Mutex<()> = Mutex::new(());

/// Keeps any `fork` waiting, so that a lock which is held only under this is free in a child. All threads share it, so it
/// is for a moment's work that runs none of the host's code.
pub fn delay_forks() -> MutexGuard<'static, ()> {
    watch_for_forks();
    lock(&BRIEF_WORK)
}

/// The random key of the hashes of strings and numbers, so that a guest cannot prepare keys that collide.
pub(crate) static HASH_KEY: LazyLock<RandomState> = LazyLock::new(RandomState::default);
