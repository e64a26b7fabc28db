//! An engine's compiler and code, and what the core asks of them.

use std::cell::{Cell, OnceCell, RefCell};

use perigord_graph::Graph;
use perigord_graph::abi::{CodeSpace, NEAR_ARGUMENTS, Stubs};

use crate::core::frame::Frame;
use crate::core::function::counters::{Compilable, Tier};
use crate::core::function::target::CallTarget;
use crate::core::hooks::Tiers;
use crate::core::stack::Stack;
use crate::core::value::{Tag, Value};
use crate::core::values::Values;
use crate::heap::pointer::Gc;
use crate::heap::trace::Tracer;
use crate::system::pool::Queue;
use crate::thread::Thread;
use crate::tiers::code::Registry;
use crate::tiers::explain::Ledger;
use crate::tiers::pace::Pace;
use crate::tiers::splitting::Splitter;
use crate::tiers::{Compiler, CompilerFactory};

pub(crate) struct Jit {
    pub(crate) factory: Cell<Option<CompilerFactory>>,
    pub(crate) compiler: OnceCell<RefCell<Box<dyn Compiler>>>,
    pub(crate) space: OnceCell<RefCell<Box<dyn CodeSpace>>>,
    pub(crate) stubs: OnceCell<Stubs>,
    pub(crate) codes: Registry,
    pub(crate) queue: OnceCell<Queue>,
    pub(crate) pace: Pace,
    /// How many pieces of code were in use until their function was collected.
    pub(crate) orphans: Cell<u64>,
    /// The exit and the saved registers of the compiled frame that is in a hook.
    pub(crate) registers: Cell<(usize, usize)>,
    /// Where a compiled loop leaves its frame's top.
    pub(crate) loop_top: Cell<usize>,
    /// The next transfer is no failed guess.
    pub(crate) leaves_quietly: Cell<bool>,
    pub(crate) stress: Cell<(u64, u64)>,
    /// With `CompilationFailureAction=Throw`, what the next safepoint throws.
    pub(crate) failure: Cell<Option<String>>,
    pub(crate) observer: RefCell<Option<GraphObserver>>,
    pub(crate) forced_inline: RefCell<Vec<Box<str>>>,
    pub(crate) ledger: Ledger,
    pub(crate) splitter: Splitter,
    /// The arguments of a call that find no register.
    pub(crate) arguments: [Cell<Value>; NEAR_ARGUMENTS],
    pub(crate) far_arguments: OnceCell<Box<[Cell<Value>]>>,
    pub(crate) stress_countdown: Cell<i64>,
}

pub(crate) type GraphObserver = Box<dyn Fn(&str, Tier, &Graph)>;

impl Jit {
    pub(crate) fn new(factory: Option<CompilerFactory>) -> Jit {
        Jit {
            factory: Cell::new(factory),
            compiler: Default::default(),
            space: Default::default(),
            stubs: Default::default(),
            codes: Default::default(),
            queue: Default::default(),
            pace: Default::default(),
            orphans: Default::default(),
            registers: Default::default(),
            loop_top: Default::default(),
            leaves_quietly: Default::default(),
            stress: Default::default(),
            failure: Default::default(),
            observer: Default::default(),
            forced_inline: Default::default(),
            ledger: Default::default(),
            splitter: Default::default(),
            arguments: [const { Cell::new(Value::NIL) }; NEAR_ARGUMENTS],
            far_arguments: OnceCell::new(),
            stress_countdown: Cell::new(i64::MAX),
        }
    }

    /// A place in the argument buffer.
    #[inline]
    pub(crate) fn argument(&self, index: usize) -> &Cell<Value> {
        let far = || &self.far_arguments.get().expect("there is code")[index - NEAR_ARGUMENTS];
        self.arguments.get(index).unwrap_or_else(far)
    }
}

impl Tiers for Thread {
    fn first_countdown(&self, counters: &Compilable) -> Option<i64> {
        self.jit.factory.get().map(|_| (counters.threshold(self) - 1).max(0))
    }

    fn on_hot_function(&self, target: Gc<CallTarget>) {
        self.compile_hot_function(target);
    }

    #[cold]
    fn take_wanted_copy(&self, target: &CallTarget) -> Gc<CallTarget> {
        let wanted = self.jit.splitter.wanted.take();
        target.family.copies.borrow().iter().copied().find(|copy| copy.address() == wanted).unwrap_or(Gc::of(target))
    }

    #[inline]
    unsafe fn enter_code(&self, entry: usize, function: usize, arguments: *const Value, count: usize) -> Values {
        let stubs = self.jit.stubs.get().expect("there is code");
        // SAFETY: the caller's promise. A value and a pair have one layout.
        unsafe {
            for index in stubs.register_arguments..count {
                self.jit.argument(index).set(*arguments.add(index));
            }
            let pair = (stubs.enter)(std::ptr::from_ref(self) as usize, entry, function, arguments.cast(), count);
            self.newest_frame().exit.set(0);
            Values(Value::from_parts(Tag::from_word(pair.tag), pair.payload))
        }
    }

    fn install_finished_code(&self) {
        self.jit.queue.get().map(Queue::take_done).into_iter().flatten().for_each(|done| self.install(done));
    }

    fn take_compiler_failure(&self) -> Option<String> {
        self.jit.failure.take()
    }

    fn notify_dependents(&self, watch: &Cell<u8>, reason: &str) {
        self.invalidate_dependents(watch, reason);
    }

    fn depth(&self) -> usize {
        self.count_activations()
    }

    #[inline]
    fn on_frames_moved(&self, old: &std::ops::Range<usize>, distance: usize) {
        self.jit.codes.move_frames(old, distance);
    }

    fn trace_compiled_frames(&self, stack: &Stack, frame: &Frame, tracer: &mut Tracer) {
        let rebuilt = stack.rebuilt.borrow();
        for compiled in self.compiled_frames(frame) {
            compiled.trace(rebuilt.iter().find(|other| other.stack_pointer == compiled.stack_pointer), tracer);
        }
    }
}

impl Thread {
    /// The address at which a compiled loop stores its frame's top.
    #[doc(hidden)]
    pub fn loop_top_address(&self) -> usize {
        self.jit.loop_top.as_ptr() as usize
    }

    /// Whether allocations that are optimized away must still count towards collections, and the watch byte on which a
    /// "no" rests.
    #[doc(hidden)]
    pub fn garbage_is_observed(&self) -> (bool, usize) {
        (!self.garbage_is_unobserved.is_valid(), self.garbage_is_unobserved.watch().as_ptr() as usize)
    }

    /// Has every function of this name inlined, as [`Inlining::Forced`] does for one.
    #[doc(hidden)]
    pub fn force_inlining(&self, name: &str) {
        self.jit.forced_inline.borrow_mut().push(name.into());
    }

    #[doc(hidden)]
    pub fn forces_inlining(&self, name: &str) -> bool {
        self.jit.forced_inline.borrow().iter().any(|forced| **forced == *name)
    }

    /// Shows each final graph, with its name and tier, as its code is installed.
    #[doc(hidden)]
    pub fn observe_graphs(&self, observer: impl Fn(&str, Tier, &Graph) + 'static) {
        *self.jit.observer.borrow_mut() = Some(Box::new(observer));
    }
}
