//! What all the engines of a process share with it: its cores, its helper threads and its `fork`.
//!
//! A child has only the thread that forked. So every process-wide lock is taken just before a `fork` and released on both
//! sides of it, and the child starts its helper threads again as it needs them. A new lock belongs in [`Locks`].

use std::cell::Cell;
use std::io;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::sync::LazyLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use foldhash::fast::RandomState;

use crate::system::alarm::PausedTimer;
use crate::system::listeners::forget_readers;
use crate::system::pool::PausedPool;
use crate::system::requests::PausedInterrupters;

/// How long a helper thread outlives its last work.
pub(crate) const LINGER: Duration = Duration::from_secs(1);

/// 0 until it is first asked for.
static CORES: AtomicUsize = AtomicUsize::new(0);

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

/// Starts a thread that nothing joins. It takes no signal that is meant for the host's threads.
pub(crate) fn spawn_helper(name: &str, stack_size: usize, body: fn()) -> io::Result<()> {
    let (mut blocked, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: the first call fills the set. A thread inherits its mask, so there is no moment without it.
    unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        for own in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGSYS, libc::SIGPROF] {
            libc::sigdelset(blocked.as_mut_ptr(), own);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), before.as_mut_ptr());
    }
    let spawned = std::thread::Builder::new().name(name.into()).stack_size(stack_size).spawn(body);
    // SAFETY: the call above filled the set.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
    spawned.map(drop)
}

static NEXT_THREAD: AtomicU64 = AtomicU64::new(1);
/// As of the `fork` that made this process: the next number, and that of the thread which forked.
static FIRST_OWN_THREAD: AtomicU64 = AtomicU64::new(0);
static FORKING_THREAD: AtomicU64 = AtomicU64::new(0);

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

static BRIEF_WORK: Mutex<()> = Mutex::new(());

/// Keeps any `fork` waiting, so that a lock which is held only under this is free in a child. All threads share it, so it
/// is for a moment's work that runs none of the host's code.
pub fn delay_forks() -> MutexGuard<'static, ()> {
    watch_for_forks();
    lock(&BRIEF_WORK)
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

/// The random key of the hashes of strings and numbers, so that a guest cannot prepare keys that collide.
pub(crate) static HASH_KEY: LazyLock<RandomState> = LazyLock::new(RandomState::default);
