//! Requests for the guest's attention, from any thread, and the safepoint that serves them.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Mutex, MutexGuard};

use crate::process::{lock, watch_for_forks};
use crate::processor::STORE_THEN_LOAD;
use crate::{Str, Thread, Thrown, Value};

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

    pub(crate) const fn or(self, other: Request) -> Request {
        Request(self.0 | other.0)
    }
}

/// The part of a thread that other threads write.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Signals {
    /// The stack's limit, or the largest address while there is a request: one comparison polls for both.
    pub(crate) poll_limit: AtomicUsize,
    requests: AtomicU32,
}

impl Signals {
    pub(crate) fn raise(&self, request: Request) {
        self.requests.fetch_or(request.0, SeqCst);
        self.poll_limit.store(usize::MAX, SeqCst);
    }
}

/// The address of each live engine's [`Signals`], by the number of its [`Interrupter`].
struct Engines(BTreeMap<u64, usize>);

static ENGINES: Mutex<Engines> = Mutex::new(Engines(BTreeMap::new()));

impl Engines {
    fn signals(&self, number: u64) -> Option<&Signals> {
        // SAFETY: a thread takes its address out, under the lock, before it goes.
        self.0.get(&number).map(|&address| unsafe { &*(address as *const Signals) })
    }
}

/// The interrupters, held still across a `fork`.
pub(crate) struct PausedInterrupters(MutexGuard<'static, Engines>);

impl PausedInterrupters {
    pub(crate) fn new() -> Self {
        PausedInterrupters(lock(&ENGINES))
    }

    /// Serving these requests starts the helper threads that an engine needs, and makes up for any that was on its way.
    pub(crate) fn ask_for_helpers(self) {
        for signals in self.0.0.keys().filter_map(|&number| self.0.signals(number)) {
            signals.raise(Request::LIMIT.or(Request::INSTALL_CODE).or(Request::SAMPLE));
        }
    }
}

/// Asks an engine, from any thread, to call [`Language::interrupted`]. It does nothing once the engine is gone.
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

    /// Stops the guest with [`Stop::Interrupted`](crate::Stop::Interrupted), which it cannot catch. If none is running,
    /// the next is stopped.
    pub fn stop(&self) {
        self.raise(Request::STOP);
    }

    /// Takes back a [`stop`](Interrupter::stop) that has not had its effect.
    #[doc(hidden)]
    pub fn withdraw_stop(&self) {
        if let Some(signals) = lock(&ENGINES).signals(self.0) {
            signals.requests.fetch_and(!Request::STOP.0, SeqCst);
        }
    }

    pub(crate) fn raise(&self, request: Request) {
        Interrupter::raise_all(&[(self.clone(), request)]);
    }

    pub(crate) fn raise_all(requests: &[(Interrupter, Request)]) {
        let for_each = |action: fn(&Signals, Request)| {
            let engines = lock(&ENGINES);
            for (guest, request) in requests {
                engines.signals(guest.0).inspect(|signals| action(signals, *request));
            }
        };
        for_each(Signals::raise);
        // On x86-64 a switch of stacks stores the limit and looks for requests with no fence between, since one would
        // double its cost. If that store was in flight and has overwritten ours, it has landed by now.
        std::thread::sleep(STORE_DELAY);
        for_each(|signals, request| {
            if signals.requests.load(SeqCst) & request.0 != 0 {
                signals.poll_limit.store(usize::MAX, SeqCst);
            }
        });
    }
}

impl Thread {
    /// Lets other threads reach it. It must not move afterwards.
    pub(crate) fn connect_interrupter(&self) {
        watch_for_forks();
        lock(&ENGINES).0.insert(self.interrupter.0, ptr::from_ref(&self.signals) as usize);
    }

    pub(crate) fn disconnect_interrupters(&self) {
        self.stop_listening_for_signals();
        lock(&ENGINES).0.remove(&self.interrupter.0);
    }

    /// A handle for other threads.
    pub fn interrupter(&self) -> Interrupter {
        self.interrupter.clone()
    }

    pub(crate) fn request(&self, request: Request) {
        if self.signals.requests.load(Relaxed) & request.0 == 0 {
            self.signals.raise(request);
        }
    }

    #[inline(always)]
    pub(crate) fn is_requested(&self, request: Request) -> bool {
        self.signals.requests.load(SeqCst) & request.0 != 0
    }

    pub(crate) fn take_request(&self, request: Request) -> bool {
        let requested = self.is_requested(request);
        if requested {
            self.signals.requests.fetch_and(!request.0, SeqCst);
            self.rearm();
        }
        requested
    }

    /// Makes polls fail only for the stack, unless a request is, or comes, in the way.
    pub(crate) fn rearm(&self) {
        self.signals.poll_limit.store(self.stack_limit.get(), SeqCst);
        if self.signals.requests.load(SeqCst) != 0 {
            self.signals.poll_limit.store(usize::MAX, SeqCst);
        }
    }

    #[inline(always)]
    pub(crate) fn poll_limit(&self) -> usize {
        self.signals.poll_limit.load(Relaxed)
    }

    #[inline(always)]
    pub(crate) fn has_requests(&self) -> bool {
        self.poll_limit() == usize::MAX
    }

    /// Returns the old limit.
    #[inline(always)]
    pub(crate) fn set_stack_limit(&self, limit: usize) -> usize {
        self.signals.poll_limit.store(limit, STORE_THEN_LOAD);
        std::sync::atomic::compiler_fence(SeqCst);
        if self.signals.requests.load(STORE_THEN_LOAD) != 0 {
            self.signals.poll_limit.store(usize::MAX, Relaxed);
        }
        self.stack_limit.replace(limit)
    }

    /// Serves the requests that need no guest code. Returns whether a weak entry went.
    pub(crate) fn serve_quiet_requests(&self) -> bool {
        if self.take_request(Request::SAMPLE) {
            self.take_sample();
        }
        if self.take_request(Request::INSTALL_CODE) {
            self.install_finished_code();
        }
        let cleared = self.take_request(Request::COLLECT) && self.collector().run_when_due();
        let cleared = cleared | self.check_limits();
        self.rearm();
        cleared
    }

    /// Lets the collector, finalizers and interrupts run. Native code that loops for long calls this, with its values
    /// held.
    #[cold]
    #[inline(never)]
    pub fn safepoint(&self) -> Result<(), Thrown> {
        self.serve_quiet_requests();
        self.take_request(Request::FINALIZE);
        self.collector().run_finalizers();
        if self.is_stopping() {
            return Err(self.stopped());
        }
        if self.take_memory_error() {
            return Err(self.any_language().out_of_memory(self));
        }
        if self.take_end_of_slice() {
            self.give_executor_a_turn()?;
        }
        if !self.take_request(Request::INTERRUPT) {
            return Ok(());
        }
        match self.jit.failure.take() {
            Some(failure) => Err(self.throw(Value::str(Str::new(self, failure)))),
            None => self.any_language().interrupted(self),
        }
    }
}
