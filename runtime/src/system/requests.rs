//! Requests for a guest's attention, from any thread. They share one word with the limit of its native stack, so that one
//! comparison polls for both.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use crate::system::process::{lock, watch_for_forks};
use crate::system::processor::STORE_THEN_LOAD;

/// The limit while the native stack is not the engine's. Every check finds it low, and goes on in a segment.
pub(crate) const NO_STACK: usize = usize::MAX / 2;
/// Far longer than a processor holds a store back.
const STORE_DELAY: std::time::Duration = std::time::Duration::from_micros(20);

/// A reason to stop at the next safepoint.
#[derive(Clone, Copy)]
pub(crate) struct Request(u32);

impl Request {
    pub(crate) const COLLECT: Request = Request(1);
    pub(crate) const INSTALL_CODE: Request = Request(2);
    pub(crate) const INTERRUPT: Request = Request(4);
    pub(crate) const FINALIZE: Request = Request(8);
    pub(crate) const SAMPLE: Request = Request(16);
    /// Some limit may have been reached.
    pub(crate) const LIMIT: Request = Request(32);
    pub(crate) const STOP: Request = Request(64);
    /// A tool wants a turn.
    pub(crate) const ATTEND: Request = Request(128);

    pub(crate) const fn or(self, other: Request) -> Request {
        Request(self.0 | other.0)
    }
}

/// One engine's requests. Other threads touch only the atomic fields.
#[repr(C)]
pub(crate) struct Requests {
    /// The stack's limit, or the largest address while there is a request.
    pub(crate) poll_limit: AtomicUsize,
    raised: AtomicU32,
    pub(super) listens_for_signals: Cell<bool>,
    pub(crate) stack_limit: Cell<usize>,
    pub(crate) interrupter: Interrupter,
    /// A number for what the guest is doing, and what that was when a sample was last asked for.
    pub(crate) activity: AtomicU32,
    pub(crate) sampled_activity: AtomicU32,
}

impl Requests {
    pub(crate) fn new() -> Requests {
        let (poll_limit, raised, listens_for_signals, activity, sampled_activity) = Default::default();
        let (stack_limit, interrupter) = (Cell::new(NO_STACK), Interrupter::new());
        Requests { poll_limit, raised, listens_for_signals, stack_limit, interrupter, activity, sampled_activity }
    }

    /// Lets other threads reach it. It must not move until it is disconnected.
    pub(crate) fn connect(&self) {
        watch_for_forks();
        lock(&ENGINES).0.insert(self.interrupter.0, ptr::from_ref(self) as usize);
    }

    pub(crate) fn disconnect(&self) {
        self.stop_listening_for_signals();
        lock(&ENGINES).0.remove(&self.interrupter.0);
    }

    #[inline(always)]
    pub(crate) fn set_activity(&self, activity: u32) {
        self.activity.store(activity, Relaxed);
    }

    pub(super) fn raise(&self, request: Request) {
        if request.0 == Request::SAMPLE.0 {
            self.sampled_activity.store(self.activity.load(Relaxed), Relaxed);
        }
        self.raised.fetch_or(request.0, SeqCst);
        self.poll_limit.store(usize::MAX, SeqCst);
    }

    pub(crate) fn add(&self, request: Request) {
        if self.raised.load(Relaxed) & request.0 == 0 {
            self.raise(request);
        }
    }

    #[inline(always)]
    pub(crate) fn has(&self, request: Request) -> bool {
        self.raised.load(SeqCst) & request.0 != 0
    }

    pub(crate) fn take(&self, request: Request) -> bool {
        let requested = self.has(request);
        if requested {
            self.raised.fetch_and(!request.0, SeqCst);
            self.rearm();
        }
        requested
    }

    /// Makes polls fail only for the stack, unless a request is, or comes, in the way.
    pub(crate) fn rearm(&self) {
        self.poll_limit.store(self.stack_limit.get(), SeqCst);
        if self.raised.load(SeqCst) != 0 {
            self.poll_limit.store(usize::MAX, SeqCst);
        }
    }

    #[inline(always)]
    pub(crate) fn poll_limit(&self) -> usize {
        self.poll_limit.load(Relaxed)
    }

    #[inline(always)]
    pub(crate) fn any(&self) -> bool {
        self.poll_limit() == usize::MAX
    }

    /// Returns the old limit.
    #[inline(always)]
    pub(crate) fn set_stack_limit(&self, limit: usize) -> usize {
        self.poll_limit.store(limit, STORE_THEN_LOAD);
        std::sync::atomic::compiler_fence(SeqCst);
        if self.raised.load(STORE_THEN_LOAD) != 0 {
            self.poll_limit.store(usize::MAX, Relaxed);
        }
        self.stack_limit.replace(limit)
    }
}

/// The address of each live engine's [`Requests`], by the number of its [`Interrupter`].
struct Engines(BTreeMap<u64, usize>);

static ENGINES: Mutex<Engines> = Mutex::new(Engines(BTreeMap::new()));

impl Engines {
    fn requests(&self, number: u64) -> Option<&Requests> {
        // SAFETY: a thread takes its address out, under the lock, before it goes.
        self.0.get(&number).map(|&address| unsafe { &*(address as *const Requests) })
    }
}

/// The interrupters, held still across a `fork`.
#[cfg(unix)]
pub(crate) struct PausedInterrupters(std::sync::MutexGuard<'static, Engines>);

#[cfg(unix)]
impl PausedInterrupters {
    pub(crate) fn new() -> Self {
        PausedInterrupters(lock(&ENGINES))
    }

    /// Serving these requests starts the helper threads that an engine needs, and makes up for any that was on its way.
    pub(crate) fn ask_for_helpers(self) {
        for requests in self.0.0.keys().filter_map(|&number| self.0.requests(number)) {
            requests.raise(Request::LIMIT.or(Request::INSTALL_CODE).or(Request::SAMPLE));
        }
    }
}

/// Asks an engine, from any thread, to call [`Language::interrupted`](crate::Language::interrupted). It does nothing once the engine is gone.
#[derive(Clone)]
pub struct Interrupter(u64);

impl Interrupter {
    /// One that reaches no engine yet.
    pub(crate) fn new() -> Interrupter {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Interrupter(NEXT.fetch_add(1, Relaxed))
    }

    /// Has the language asked at the next safepoint.
    pub fn interrupt(&self) {
        self.raise(Request::INTERRUPT);
    }

    /// Has the engine's [instruments](crate::instrument::Instrument::on_summons) called at the next safepoint.
    pub fn summon_instruments(&self) {
        self.raise(Request::ATTEND);
    }

    /// Stops the guest with [`Stop::Interrupted`](crate::Stop::Interrupted), which it cannot catch. If none is running,
    /// the next is stopped.
    pub fn stop(&self) {
        self.raise(Request::STOP);
    }

    /// Takes back a [`stop`](Interrupter::stop) that has not had its effect.
    #[doc(hidden)]
    pub fn withdraw_stop(&self) {
        if let Some(requests) = lock(&ENGINES).requests(self.0) {
            requests.raised.fetch_and(!Request::STOP.0, SeqCst);
        }
    }

    pub(crate) fn raise(&self, request: Request) {
        Interrupter::raise_all(&[(self.clone(), request)]);
    }

    pub(crate) fn raise_all(all: &[(Interrupter, Request)]) {
        let for_each = |action: fn(&Requests, Request)| {
            let engines = lock(&ENGINES);
            for (guest, request) in all {
                engines.requests(guest.0).inspect(|requests| action(requests, *request));
            }
        };
        for_each(Requests::raise);
        // On x86-64 a switch of stacks stores the limit and looks for requests with no fence between, since one would
        // double its cost. If that store was in flight and has overwritten ours, it has landed by now.
        std::thread::sleep(STORE_DELAY);
        for_each(|requests, request| {
            if requests.raised.load(SeqCst) & request.0 != 0 {
                requests.poll_limit.store(usize::MAX, SeqCst);
            }
        });
    }
}
