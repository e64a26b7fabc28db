//! Hooks that are C functions.
//!
//! `lua_sethook` may be called from a signal's handler or from another thread, so it only notes what is wanted and interrupts
//! the engine. The hook is set there, or before control next passes from C to Lua.

use std::ffi::c_int;
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicUsize};

use perigord_lang_lua::extending::hook_target;
use perigord_lang_lua::extending::hooks::{self, Hook};
use perigord_runtime::{Closure, Frame, Thrown, Trace, Tracer, Value, Values, Variable};

use crate::functions::debug::Record;
use crate::state::State;

const ON_COUNT: c_int = 8;

#[derive(Default)]
pub struct WantedHook {
    function: AtomicUsize,
    mask: AtomicI32,
    count: AtomicI32,
    is_pending: AtomicBool,
    next: AtomicPtr<State>,
}

#[derive(Default)]
pub struct PendingHooks {
    first: AtomicPtr<State>,
    has_interrupted: AtomicBool,
}

fn states<'a>(first: *mut State) -> impl Iterator<Item = &'a State> {
    // SAFETY: the list keeps its states alive, and whoever takes them off it reaches no safepoint meanwhile.
    let state = |pointer: *mut State| unsafe { pointer.as_ref() };
    std::iter::successors(state(first), move |earlier| state(earlier.wanted_hook.next.load(SeqCst)))
}

impl PendingHooks {
    #[inline(always)]
    pub fn apply(&self) {
        if !self.first.load(Relaxed).is_null() {
            self.apply_all();
        }
    }

    #[cold]
    fn apply_all(&self) {
        // `successors` has read a state's link before it gives the state, which may then be listed again.
        for state in states(self.first.swap(ptr::null_mut(), SeqCst)) {
            state.wanted_hook.is_pending.store(false, SeqCst);
            state.set_wanted_hook();
        }
    }

    pub fn take_interrupt(&self) -> bool {
        let is_ours = self.has_interrupted.swap(false, SeqCst);
        self.apply();
        is_ours
    }
}

// SAFETY: a state lives as long as its coroutine.
unsafe impl Trace for PendingHooks {
    fn trace(&self, tracer: &mut Tracer) {
        states(self.first.load(SeqCst)).for_each(|state| state.coroutine.trace(tracer));
    }
}

impl State {
    /// It touches only what is atomic.
    pub(crate) fn want_hook(&self, function: usize, mask: c_int, count: c_int) {
        let (wanted, pending, is_off) = (&self.wanted_hook, &self.world().hooks, function == 0 || mask == 0);
        wanted.function.store(if is_off { 0 } else { function }, SeqCst);
        wanted.mask.store(if is_off { 0 } else { mask }, SeqCst);
        wanted.count.store(count, SeqCst);
        if !wanted.is_pending.swap(true, SeqCst) {
            let link = |first| {
                wanted.next.store(first, SeqCst);
                Some(ptr::from_ref(self).cast_mut())
            };
            pending.first.fetch_update(SeqCst, SeqCst, link).expect("the update never declines");
        }
        pending.has_interrupted.store(true, SeqCst);
        self.thread().interrupt_from_handler();
    }

    fn wanted(&self) -> (usize, c_int, c_int) {
        let wanted = &self.wanted_hook;
        (wanted.function.load(SeqCst), wanted.mask.load(SeqCst), wanted.count.load(SeqCst))
    }

    fn set_wanted_hook(&self) {
        let (thread, (function, mask, count)) = (self.thread(), self.wanted());
        let hook = if function == 0 || function == hook_in_lua as *const () as usize {
            Hook::Earlier
        } else {
            let closure = Closure::new(thread, *self.world().hook_target.get_or_init(|| hook_target(thread, run_hook)));
            closure.initialize(0, Variable::constant(thread, Value::word(function as u64)));
            Hook::External(closure)
        };
        let (events, period) =
            ((mask & (ON_COUNT - 1)) as u8, if mask & ON_COUNT == 0 { 0 } else { count.max(0) as u32 });
        for coroutine in self.world().carrier.get().filter(|_| self.is_main()).into_iter().chain([self.coroutine]) {
            hooks::set(thread, coroutine, hook, events, period);
        }
    }

    /// The function, the mask and the count.
    pub(crate) fn hook(&self) -> (usize, c_int, c_int) {
        match hooks::get(self.thread(), self.coroutine) {
            _ if self.wanted_hook.is_pending.load(SeqCst) => self.wanted(),
            None => (0, 0, 0),
            Some((Hook::External(closure), mask, period)) => {
                (closure.capture(0).get().payload() as usize, mask.into(), period as c_int)
            }
            Some((_, mask, period)) => (hook_in_lua as *const () as usize, mask.into(), period as c_int),
        }
    }
}

/// Stands for the function that `debug.sethook` was given, so that C can put that back. Calling it does nothing.
extern "C-unwind" fn hook_in_lua(state: &State, _: &mut Record) {
    // An empty function could share its address with another.
    std::hint::black_box(state);
}

fn run_hook(frame: &Frame) -> Result<Values, Thrown> {
    let (thread, function) = (frame.thread(), frame.function().capture(0).get().payload() as usize);
    let state = State::running(thread);
    let outer = state.begin_call(None);
    let (event, line) = (frame.get(1).payload() as c_int, frame.get(2).as_int().map_or(-1, |line| line as c_int));
    let mut record = Record::of_event(state, event, line);
    let ending = state.run_c(function, [state.word(), (&raw mut record).expose_provenance(), 0, 0]);
    let mut results = state.finish_call(ending.map(|_| 0));
    if state.yields_after_hook.take() && results.is_ok() {
        state.stack.truncate(state.stack.base());
        results = thread.suspend(Values::NONE);
    }
    state.end_call(outer);
    results
}
