//! Who is listening to debug hooks.

use perigord_runtime::HeapCell;
use std::cell::{Cell, RefCell};

use perigord_runtime::{CallTarget, Closure, Fields, Final, Gc, Thread, Trace, Values, Weak, partial};

#[derive(Fields, Trace)]
pub(crate) struct Hooks {
    /// Whether any coroutine has a hook. Compiled code takes it for constant.
    pub(crate) active: Final<bool>,
    pub(crate) hooked_coroutines: Cell<usize>,
    pub(crate) is_instrumented: Cell<bool>,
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
        let (hooked_coroutines, is_instrumented, targets) = Default::default();
        Hooks { active: Final::new(false), hooked_coroutines, is_instrumented, targets, instrument }
    }

    #[inline(always)]
    pub(crate) fn are_active(&self) -> bool {
        self.active.get()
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
#[derive(Default, Trace)]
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
    pub(crate) fn muted<R>(&self, body: impl FnOnce() -> R) -> R {
        let was_muted = self.is_muted.replace(true);
        let result = body();
        self.is_muted.set(was_muted);
        result
    }

    pub(crate) fn hears(&self, event: u8) -> bool {
        self.mask.get() & event != 0 && !self.is_muted.get()
    }
}
