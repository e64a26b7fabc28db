//! Who is listening to debug hooks.

use perigord_runtime::HeapCell;
use std::cell::{Cell, OnceCell, RefCell};

use perigord_runtime::{CallTarget, Closure, Fields, Final, Gc, Str, Thread, Trace, Values, Weak, partial};

/// A program that sets and removes hooks more often will keep doing so, and gets code that looks each time.
const MAX_SWITCHES: u8 = 4;

/// The coroutines that listen to any of some events.
#[derive(Default, Fields, Trace)]
pub(crate) struct Audience {
    size: Cell<usize>,
    exists: Final<bool>,
}

#[partial]
impl Audience {
    #[inline(always)]
    pub(crate) fn exists(&self) -> bool {
        self.exists.get_or_load_after(MAX_SWITCHES)
    }

    #[native]
    fn update(&self, thread: &Thread, was_member: bool, is_member: bool) {
        self.size.update(|size| size + usize::from(is_member) - usize::from(was_member));
        if self.exists() != (self.size.get() > 0) {
            self.exists.set(thread, self.size.get() > 0);
        }
    }
}

#[derive(Fields, Trace)]
pub(crate) struct Hooks {
    tracers: Audience,
    pub(crate) counters: Audience,
    /// Of calls and returns, for which built-ins need frames.
    framers: Audience,
    pub(crate) is_instrumented: Cell<bool>,
    /// The key of the registry's table of hooks, and then the names of the events, once they are needed.
    pub(crate) names: OnceCell<[Gc<Str>; 6]>,
    /// The built-ins, until they are instrumented.
    pub(crate) targets: RefCell<Vec<Weak<CallTarget>>>,
    /// Puts the nodes that report to hooks into a function.
    #[untraced]
    pub(crate) instrument: fn(&Thread, Gc<CallTarget>),
}

#[partial]
impl Hooks {
    #[native]
    pub(crate) fn new(instrument: fn(&Thread, Gc<CallTarget>)) -> Self {
        let (tracers, counters, framers, is_instrumented, names, targets) = Default::default();
        Hooks { tracers, counters, framers, is_instrumented, names, targets, instrument }
    }

    /// Whether any coroutine has a hook for calls, returns or lines.
    #[inline(always)]
    pub(crate) fn are_active(&self) -> bool {
        self.tracers.exists()
    }

    /// Changes the events that a coroutine listens to.
    #[native]
    pub(crate) fn set_mask(&self, thread: &Thread, state: &HookState, mask: u8) {
        let old = state.mask.replace(mask);
        for (audience, events) in [
            (&self.tracers, HookState::TRACING),
            (&self.counters, HookState::ON_COUNT),
            (&self.framers, HookState::ON_CALL | HookState::ON_RETURN),
        ] {
            audience.update(thread, old & events != 0, mask & events != 0);
        }
        if (old ^ mask) & (HookState::ON_CALL | HookState::ON_RETURN) != 0 {
            thread.enable_intrinsics(!self.framers.exists());
        }
    }

    /// Must be called for every function, once it has its nodes.
    #[native]
    pub(crate) fn register(&self, thread: &Thread, target: Gc<CallTarget>) {
        if self.is_instrumented.get() {
            return (self.instrument)(thread, target);
        }
        // A Lua function is found on the heap instead, since a weak reference would keep it until a full collection.
        if !target.is_native() {
            return;
        }
        let mut targets = self.targets.borrow_mut();
        if targets.len() == targets.capacity() {
            targets.retain(|target| target.get().is_some());
            let live = targets.len();
            targets.reserve(live);
        }
        let weak = Weak::default();
        weak.set(thread, Some(target));
        targets.push(weak);
    }
}

/// The hook of one coroutine. Its function is in the registry, where programs expect it.
#[derive(Default, Fields, Trace)]
pub(crate) struct HookState {
    /// Takes that function's place for a hook that C has set.
    pub(crate) external: HeapCell<Option<Gc<Closure>>>,
    pub(crate) mask: Cell<u8>,
    pub(crate) period: Cell<u32>,
    pub(crate) countdown: Cell<u32>,
    /// The line of the running function's last operation.
    pub(crate) line: Cell<u64>,
    /// While a hook or a finalizer runs.
    pub(crate) is_muted: Cell<bool>,
    /// A built-in has returned, and so will the function that called it in a `return`.
    pub(crate) owes_return: Cell<bool>,
    /// The results, while a return hook runs.
    pub(crate) results: HeapCell<Option<Values>>,
    pub(crate) is_in_call_event: Cell<bool>,
}

impl HookState {
    pub(crate) const ON_CALL: u8 = 1;
    pub(crate) const ON_RETURN: u8 = 2;
    pub(crate) const ON_LINE: u8 = 4;
    pub(crate) const ON_COUNT: u8 = 8;
    /// The events that need to know where each function is.
    pub(crate) const TRACING: u8 = Self::ON_CALL | Self::ON_RETURN | Self::ON_LINE;
}

#[partial]
impl HookState {
    #[native]
    pub(crate) fn muted<R>(&self, body: impl FnOnce() -> R) -> R {
        let was_muted = self.is_muted.replace(true);
        let result = body();
        self.is_muted.set(was_muted);
        result
    }

    #[inline(always)]
    pub(crate) fn hears(&self, event: u8) -> bool {
        self.mask.get() & event != 0 && !self.is_muted.get()
    }
}
