//! What an engine and all its handles share, and the one way in. This outlives the runtime's engine, so a handle that is
//! used too late gets an error.

#![expect(unsafe_code, reason = "the lock stands for exclusive access")]

use std::cell::{Cell, UnsafeCell};
use std::ops::Deref;
use std::sync::{Arc, Mutex};

use perigord_runtime as runtime;
use perigord_runtime::Thread;

use super::app_data::AppData;
use super::awaiting::Awaiting;
use super::convert::depth::Depth;
use super::future::Tasks;
use super::sync::{Held, Lock};
use super::userdata::class::Classes;
use super::visit::Visit;
use super::watching::Watchers;
use super::{Error, ErrorKind, Result};

#[derive(Default)]
pub(super) struct State {
    lock: Lock,
    core: UnsafeCell<Option<runtime::Engine>>,
    /// Its last owner has gone, so it closes when the outermost caller leaves.
    is_abandoned: Cell<bool>,
    /// This is the child of a `fork`, at which another thread was using the engine.
    is_lost: Cell<bool>,
    /// A stream of the host's is being written, at a point where the guest cannot be entered.
    pub(super) is_sealed: Cell<bool>,
    pub(super) has_unflushed_output: Cell<bool>,
    /// The coroutine that a callback is in is being closed. The callback can only return.
    pub(super) is_unwinding: Cell<bool>,
    /// The coroutine, or 0 for the main stack, whose host frames must not be suspended: they borrow from a scope, or use
    /// another engine.
    pub(super) unyielding: Cell<Option<usize>>,
    pub(super) conversion_depth: Depth,
    pub(super) nil: Cell<runtime::Value>,
    pub(super) has_integers: Cell<bool>,
    pub(super) takes_numbers_as_text: Cell<bool>,
    pub(super) classes: Classes,
    pub(super) app_data: AppData,
    pub(super) watchers: Watchers,
    /// How many borrows of its strings there are. It does not close before the last has ended.
    pub(super) pins: Cell<usize>,
    /// How many conversions have taken a value out of its object, and so cannot be tried again.
    pub(super) takings: Cell<u64>,
    #[cfg(feature = "serde")]
    pub(super) array_metatable: Cell<Option<u32>>,
    /// The handles of errors that have been dropped, on any thread. It is locked only while forks are delayed.
    pub(super) released: Arc<Mutex<Vec<u32>>>,
    pub(super) tasks: Tasks,
    pub(super) awaiting: Awaiting,
}

// SAFETY: every field that changes after the start, but for `lock` and `released`, is used only under the lock. All that
// the host puts into an engine is `Send`, but for what a scope lends, and a scope holds the lock until that is gone. Frames
// of the host's that are suspended in a coroutine are resumed only on their own thread.
#[cfg(feature = "send")]
unsafe impl Send for State {}
// SAFETY: as above.
#[cfg(feature = "send")]
unsafe impl Sync for State {}

pub(super) struct Locked<'a> {
    state: &'a State,
    held: Option<Held<'a>>,
}

/// An engine that can be entered.
pub(super) struct Open<'a> {
    thread: &'a Thread,
    _visit: Visit<'a>,
    _locked: Locked<'a>,
}

impl Deref for Open<'_> {
    type Target = Thread;

    #[inline]
    fn deref(&self) -> &Thread {
        self.thread
    }
}

impl State {
    #[inline]
    pub(super) fn lock(&self) -> Locked<'_> {
        Locked { state: self, held: self.lock.acquire(|| self.lose()) }
    }

    /// The core was left in the middle of anything, so it can be neither used nor freed.
    #[cold]
    fn lose(&self) {
        self.is_lost.set(true);
        // SAFETY: the lock has just been taken, from a thread that does not exist.
        unsafe { self.core.get().write(None) };
    }

    #[inline]
    pub(super) fn open(&self) -> Result<Open<'_>> {
        self.open_inline()
    }

    #[inline(always)]
    pub(super) fn open_inline(&self) -> Result<Open<'_>> {
        let locked = self.lock();
        // SAFETY: the lock is held, and the core goes only when the outermost holder leaves.
        match unsafe { &*self.core.get() }.as_ref().map(runtime::Engine::thread) {
            Some(thread) if !self.is_sealed.get() && !thread.collector().is_collecting() => {
                Ok(Open { thread, _visit: Visit::begin(self, Some(thread)), _locked: locked })
            }
            thread => Err(refusal(thread.is_some(), self.is_lost.get())),
        }
    }

    /// For a caller that will allocate, and holds no raw value.
    #[inline]
    pub(super) fn open_to_allocate(&self) -> Result<Open<'_>> {
        let thread = self.open().inspect(|thread| thread.collector().collect_if_due())?;
        if thread.may_grow() { Ok(thread) } else { Err(Error::stopped(runtime::Stop::OutOfMemory)) }
    }

    pub(super) fn start(&self, core: runtime::Engine) {
        let (_locked, language) = (self.lock(), core.thread().embedded());
        self.nil.set(language.nil());
        self.has_integers.set(language.has_integers());
        // SAFETY: the lock is held, and there was no core for anything to refer to.
        unsafe { *self.core.get() = Some(core) };
    }

    pub(super) fn abandon(&self) {
        let _locked = self.lock();
        self.is_abandoned.set(true);
    }

    /// Runs host code that borrows from a scope.
    pub(super) fn without_yielding<R>(&self, thread: &Thread, body: impl FnOnce() -> R) -> R {
        let _unyielding = self.unyielding(thread);
        body()
    }

    /// The same, until this is dropped.
    #[inline]
    pub(super) fn unyielding(&self, thread: &Thread) -> impl Drop {
        struct Restore<'a>(&'a Cell<Option<usize>>, Option<usize>);
        impl Drop for Restore<'_> {
            fn drop(&mut self) {
                self.0.set(self.1);
            }
        }
        Restore(&self.unyielding, self.forbid_yields(thread))
    }

    /// Returns the coroutine for which that held before.
    #[inline]
    pub(super) fn forbid_yields(&self, thread: &Thread) -> Option<usize> {
        self.unyielding.replace(Some(running(thread)))
    }

    /// A panic that was suspended on its way up would leave the whole thread panicking.
    #[inline]
    pub(super) fn may_yield(&self, thread: &Thread) -> bool {
        self.unyielding.get() != Some(running(thread)) && !std::thread::panicking()
    }
}

#[inline]
fn running(thread: &Thread) -> usize {
    thread.coroutine().map_or(0, |coroutine| coroutine.address())
}

#[cold]
fn refusal(is_alive: bool, is_lost: bool) -> Error {
    let reason = match () {
        _ if is_alive => "the engine cannot be used from a destructor, a `trace` method or one of its output streams",
        _ if is_lost => "another thread was using the engine at the fork that made this process",
        _ => "the engine has been dropped",
    };
    Error::new(ErrorKind::Unavailable, reason)
}

impl Locked<'_> {
    /// For what is safe even during a collection: making, reading and dropping handles.
    #[inline]
    pub(super) fn thread(&self) -> Option<&Thread> {
        // SAFETY: the lock is held, and the core goes only when the outermost holder leaves.
        unsafe { &*self.state.core.get() }.as_ref().map(runtime::Engine::thread)
    }

    /// For a caller that runs none of the host's code, and no guest's.
    #[inline]
    pub(super) fn usable(&self) -> Result<&Thread> {
        let thread = self.thread().filter(|thread| !thread.collector().is_collecting());
        thread.ok_or_else(|| refusal(self.thread().is_some(), self.state.is_lost.get()))
    }

    #[cold]
    fn close(&self) {
        self.state.is_abandoned.set(false);
        let _visit = Visit::begin(self.state, None);
        if let Some(thread) = self.thread() {
            if !std::thread::panicking()
                && (thread.has_run() || thread.collector().has_finalizers())
                && thread.map_stack()
            {
                thread.enter(&mut thread.allowance(), || {
                    thread.embedded().close(thread);
                    // The hook has reported it, and a destructor is no place to go on with it.
                    thread.forget_panic(thread.take_panic());
                });
            }
            thread.stop_compiler();
        }
        // A finalizer may have left one.
        if self.state.pins.get() > 0 {
            return self.state.is_abandoned.set(true);
        }
        // SAFETY: this is the outermost holder of the lock, so nothing that is running refers to the core. Destructors
        // that use the engine find it gone.
        drop(unsafe { &mut *self.state.core.get() }.take());
        if !self.state.is_lost.get() {
            self.state.tasks.release();
            self.state.app_data.clear();
            self.state.watchers.clear();
        }
    }
}

impl Drop for Locked<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.held.is_some() && self.state.is_abandoned.get() && self.state.pins.get() == 0 {
            self.close();
        }
    }
}
