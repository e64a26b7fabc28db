//! Coroutines: guest code on a stack of its own, which can be suspended under any number of calls of any kind.

use std::cell::{Cell, UnsafeCell};
use std::mem::ManuallyDrop;
use std::ptr;
use std::thread::ThreadId;

use corosensei::{CoroutineResult, Yielder};
use perigord_macros::{Fields, Flat, partial};
use perigord_method::{Ceiling, Effects};

use crate::core::frame::Frame;
use crate::core::function::closure::Closure;
use crate::core::limits::Stop;
use crate::core::nodes::activity::RUNNING_GUEST;
use crate::core::root::Root;
use crate::core::stack::Stack;
use crate::core::stack::berth::Tenancy;
use crate::core::value::{Tag, Value};
use crate::core::values::{Thrown, Values};
use crate::heap::pointer::Gc;
use crate::heap::trace::{Trace, Tracer};
use crate::heap_type;
use crate::system::pages::Bounds;
use crate::system::processor::exact_stack_pointer;
use crate::thread::Thread;

/// Where a [`Coroutine`] is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Flat)]
#[repr(u8)]
pub enum CoroutineStatus {
    /// It has never been resumed.
    New,
    Suspended,
    Running,
    /// It has resumed another, or waits for the host.
    Waiting,
    Finished,
}

/// How a coroutine gave control back.
#[derive(Clone, Copy, Debug, Flat)]
#[flat(control)]
pub enum Resumed {
    Yielded(Values),
    Returned(Values),
    /// An error ended it, and waits in the thread.
    Failed(Thrown),
    /// It was running, waiting or finished, or holds frames of the host's from another thread. Nothing happened.
    Refused,
}

/// It owns nothing. Dropping it would unwind frames that are compiled, or look at a stack that has gone.
struct Context(ManuallyDrop<corosensei::Coroutine<(), (), (), Bounds>>);

/// Guest code on a stack of its own. While it is not running, its Rust locals may be elsewhere: see [`Language`](crate::Language).
#[derive(Fields)]
pub struct Coroutine {
    status: Cell<CoroutineStatus>,
    companion: Cell<Value>,
    body: Cell<Option<Gc<Closure>>>,
    pub(crate) resumer: Cell<Option<Gc<Coroutine>>>,
    pub(crate) stack: Stack,
    context: UnsafeCell<Option<Context>>,
    tenancy: UnsafeCell<Option<Tenancy>>,
    yielder: Cell<*const Yielder<(), ()>>,
    /// The thread's stack limit and depth, while suspended.
    suspended: Cell<(usize, bool)>,
    /// How many of its frames own memory, and whether the collector knows that any has.
    holds: Cell<u32>,
    is_registered: Cell<bool>,
    waits_for_host: Cell<bool>,
    has_failed: Cell<bool>,
    /// The thread on which the host last called in from one of its callbacks.
    pub(crate) home: Cell<Option<ThreadId>>,
}
heap_type!(Coroutine);

#[partial]
impl Coroutine {
    /// A coroutine that will call `body` with the values of its first resumption. It gets its stack then.
    #[boundary(allocates)]
    pub fn new(thread: &Thread, body: Gc<Closure>) -> Gc<Coroutine> {
        thread.alloc_boxed(Coroutine {
            status: Cell::new(CoroutineStatus::New),
            companion: Cell::new(Value::NIL),
            body: Cell::new(Some(body)),
            resumer: Cell::new(None),
            stack: Stack::default(),
            context: UnsafeCell::new(None),
            tenancy: UnsafeCell::new(None),
            yielder: Cell::new(ptr::null()),
            suspended: Cell::new((0, false)),
            holds: Cell::new(0),
            is_registered: Cell::new(false),
            waits_for_host: Cell::new(false),
            has_failed: Cell::new(false),
            home: Cell::new(None),
        })
    }

    /// Where it is in its life.
    #[inline(always)]
    pub fn status(&self) -> CoroutineStatus {
        self.status.get()
    }

    /// A value that the language keeps with the coroutine; nil at first.
    #[inline(always)]
    pub fn companion(&self) -> Value {
        self.companion.get()
    }

    /// Replaces [`Coroutine::companion`].
    #[inline(always)]
    pub fn set_companion(&self, thread: &Thread, value: Value) {
        self.companion.set(value);
        thread.wrote(Gc::of(self));
    }

    /// Runs the coroutine until it yields or ends. The language limits how deep resumptions nest.
    #[boundary]
    #[inline(always)]
    pub fn resume(&self, thread: &Thread, values: Values) -> Resumed {
        self.switch_in(thread, values)
    }

    /// Makes the [`Thread::suspend`] in which the coroutine waits fail with the thread's error, so that it unwinds.
    #[boundary]
    pub fn resume_with_error(&self, thread: &Thread, _error: Thrown) -> Resumed {
        if self.status() == CoroutineStatus::New {
            self.finish();
            return Resumed::Failed(Thrown(()));
        }
        self.switch_in(thread, Values::THROWN)
    }

    /// Ends a new or suspended coroutine at once, running nothing more in it.
    #[boundary(writes)]
    pub fn abandon(&self) {
        self.has_failed.set(false);
        if matches!(self.status(), CoroutineStatus::New | CoroutineStatus::Suspended) {
            self.finish();
        }
    }
}

impl Coroutine {
    /// Makes a finished coroutine new again, with this body. It does nothing to any other.
    pub fn restart(&self, thread: &Thread, body: Gc<Closure>) {
        if self.status() == CoroutineStatus::Finished {
            Gc::of(self).header().require_write();
            self.status.set(CoroutineStatus::New);
            self.has_failed.set(false);
            self.body.set(Some(body));
            thread.wrote(Gc::of(self));
        }
    }

    /// Whether an error has unwound it, and it has not been abandoned or restarted since.
    pub fn has_failed(&self) -> bool {
        self.has_failed.get()
    }

    /// A number that changes whenever it is resumed.
    pub fn turn(&self) -> u64 {
        self.stack.turns.get()
    }

    /// Makes one that waits for the host resumable.
    #[doc(hidden)]
    pub fn wake(&self) {
        if self.waits_for_host.take() {
            self.status.set(CoroutineStatus::Suspended);
        }
    }

    /// Whether it holds frames of the host's. Those may hold anything, so they run on no other thread.
    #[doc(hidden)]
    #[inline(always)]
    pub fn is_pinned(&self) -> bool {
        self.stack.host_calls.get() != 0
    }

    #[cold]
    fn is_at_home(&self) -> bool {
        self.home.get() == Some(std::thread::current().id())
    }

    pub(crate) fn holds_memory(&self) -> bool {
        self.holds.get() != 0
    }

    /// Whether it is running, or waits for one that it has resumed.
    pub(crate) fn is_active(&self) -> bool {
        matches!(self.status(), CoroutineStatus::Running | CoroutineStatus::Waiting) && !self.waits_for_host.get()
    }

    /// It has started, and has not finished.
    #[inline(always)]
    pub(crate) fn tenancy(&self) -> &Tenancy {
        // SAFETY: it changes only as the coroutine starts and finishes, across which no caller keeps the reference.
        unsafe { &*self.tenancy.get() }.as_ref().expect("it has started")
    }

    /// The host's frames, which are on segments, may be borrowed from or known by their address. Unless they were unwound,
    /// their memory is never used again.
    fn leak_if_held(&self) {
        if self.holds.take() != 0 {
            self.stack.leak();
        }
    }

    #[inline(always)]
    fn switch_in(&self, thread: &Thread, values: Values) -> Resumed {
        Ceiling::require(Effects::Guest, "resumes a coroutine");
        let displaces = match self.status() {
            CoroutineStatus::Suspended if !self.is_pinned() || self.is_at_home() => {
                self.tenancy().is_away() && !self.try_to_move_in(thread)
            }
            CoroutineStatus::New if self.start(thread) => false,
            CoroutineStatus::New => return Resumed::Failed(thread.stopped()),
            _ => return Resumed::Refused,
        };
        thread.pass(values);
        let switched = thread.switching(
            #[inline(always)]
            || if displaces { self.displace(thread) } else { self.switch(thread) },
        );
        match switched {
            CoroutineResult::Yield(()) => Resumed::Yielded(thread.passed()),
            CoroutineResult::Return(()) => {
                thread.finish_call(thread.passed()).map_or_else(Resumed::Failed, Resumed::Returned)
            }
        }
    }

    /// False if an active coroutine is in its place.
    #[inline(never)]
    fn try_to_move_in(&self, thread: &Thread) -> bool {
        let is_free = self.tenancy().occupant().is_none_or(|occupant| !occupant.is_active());
        if is_free {
            self.tenancy().move_in(thread, Gc::of(self));
        }
        is_free
    }

    /// Runs it in the place of an active coroutine, which may be the one that is running this.
    #[cold]
    #[inline(never)]
    fn displace(&self, thread: &Thread) -> CoroutineResult<(), ()> {
        /// It has its own copies of its arguments, since those of its caller may be moved.
        #[inline(never)]
        fn run(this: &Coroutine, thread: &Thread) -> CoroutineResult<(), ()> {
            let displaced = this.tenancy().occupant().expect("its place is taken");
            this.tenancy().move_in(thread, Gc::of(this));
            let _back = scopeguard::guard((), |()| displaced.tenancy().move_in(thread, displaced));
            this.switch(thread)
        }
        thread.on_guarded_segment(move || run(self, thread)).unwrap_or_else(|| {
            thread.pass(Values::pack(Err(thread.stopped())));
            CoroutineResult::Return(())
        })
    }

    #[inline(always)]
    fn switch(&self, thread: &Thread) -> CoroutineResult<(), ()> {
        let this = Gc::of(self);
        let (resumer, outer) = (thread.stacks.coroutine.replace(Some(this)), thread.stack());
        if let Some(resumer) = resumer {
            resumer.status.set(CoroutineStatus::Waiting);
        }
        self.resumer.set(resumer);
        self.status.set(CoroutineStatus::Running);
        outer.frame.set(thread.stacks.frame.replace(self.stack.frame.get()));
        thread.stacks.running.set(&self.stack);
        let (limit, deep) = self.suspended.get();
        let (limit, deep) = (thread.requests.set_stack_limit(limit), thread.stacks.is_deep.replace(deep));

        outer.left_at.set(exact_stack_pointer());
        self.stack.turns.update(|turns| turns + 1);
        let switch_out = || {
            self.suspended.set((thread.requests.set_stack_limit(limit), thread.stacks.is_deep.replace(deep)));
            self.stack.frame.set(thread.stacks.frame.replace(outer.frame.get()));
            thread.stacks.running.set(outer);
            thread.stacks.coroutine.set(self.resumer.take());
            if let Some(resumer) = resumer {
                resumer.status.set(CoroutineStatus::Running);
            }
        };
        let on_panic = scopeguard::guard((), |()| {
            switch_out();
            self.finish();
        });
        // SAFETY: only a coroutine that is not running gets here, so nothing else uses its context.
        let result = unsafe { &mut *self.context.get() }.as_mut().expect("it has started").0.resume(());
        scopeguard::ScopeGuard::into_inner(on_panic);
        switch_out();
        match result {
            CoroutineResult::Yield(()) => {
                self.status.set(CoroutineStatus::Suspended);
                if thread.passed().is_declined() {
                    self.status.set(CoroutineStatus::Waiting);
                    self.waits_for_host.set(true);
                }
                thread.wrote(this);
            }
            CoroutineResult::Return(()) => {
                self.has_failed.set(thread.passed().0.tag() == Tag::Thrown);
                self.finish();
            }
        }
        result
    }

    /// False if the system refuses a stack, and then a stop has begun.
    #[inline(never)]
    fn start(&self, thread: &Thread) -> bool {
        let Some(memory) = thread.stacks.pool.tenancy(thread) else {
            thread.stop(Stop::OutOfMemory);
            return false;
        };
        memory.move_in(thread, Gc::of(self));
        self.suspended.set((memory.limit(), false));
        self.stack.first.set(memory.ends());
        let (this, thread, (base, limit)) = (Gc::of(self), ptr::from_ref(thread), memory.slots());
        let coroutine = corosensei::Coroutine::with_stack(memory.bounds(), move |yielder, ()| {
            // SAFETY: a coroutine runs only when its thread resumes it.
            let thread = unsafe { &*thread };
            this.yielder.set(yielder);
            thread.requests.set_activity(RUNNING_GUEST);
            let body = this.body.take().expect("a coroutine starts once");
            let frame = Frame::detached(thread, None, base, limit);
            thread.pass(frame.activate(|_| Values::pack(thread.call_with(body, &[], thread.passed()))));
        });
        // SAFETY: the coroutine is not running.
        unsafe {
            (*self.context.get(), *self.tenancy.get()) = (Some(Context(ManuallyDrop::new(coroutine))), Some(memory))
        };
        true
    }

    fn finish(&self) {
        self.status.set(CoroutineStatus::Finished);
        self.body.set(None);
        self.leak_if_held();
        self.stack.clear();
        // SAFETY: the coroutine is not running.
        unsafe { (*self.context.get(), *self.tenancy.get()) = (None, None) };
    }
}

impl Drop for Coroutine {
    fn drop(&mut self) {
        self.leak_if_held();
    }
}

impl Thread {
    /// Leaves values for the other side of a switch, which takes them before any safepoint.
    #[inline(always)]
    fn pass(&self, values: Values) {
        // SAFETY: nothing else refers to the cell's contents.
        values.0.store(unsafe { &mut *self.stacks.passed.as_ptr() });
    }

    #[inline(always)]
    fn passed(&self) -> Values {
        // SAFETY: as above.
        Values(unsafe { &*self.stacks.passed.as_ptr() }.load())
    }

    /// Runs `body`, under frames that own memory. Otherwise a coroutine that dies suspended is simply released, and no
    /// destructor on its stack runs; in here it is unwound first, by [`Language::unwind`](crate::Language::unwind).
    #[inline]
    pub fn holding_memory<R>(&self, body: impl FnOnce() -> R) -> R {
        let coroutine = self.coroutine();
        if let Some(coroutine) = coroutine {
            coroutine.holds.set(coroutine.holds.get() + 1);
            if !coroutine.is_registered.replace(true) {
                self.collector().register_holder(coroutine);
            }
        }
        let result = body();
        coroutine.inspect(|coroutine| coroutine.holds.set(coroutine.holds.get() - 1));
        result
    }

    /// Unwinds a coroutine that is suspended or waits for the host. No guest code runs.
    #[doc(hidden)]
    pub fn cancel(&self, coroutine: Gc<Coroutine>) {
        coroutine.wake();
        if coroutine.status() == CoroutineStatus::Suspended {
            let error = Root::new(self, self.calls.error.get());
            self.while_cancelling(|| self.any_language().unwind(self, coroutine));
            self.calls.error.set(error.get());
        }
    }
}

// SAFETY: it shows every reference and every child that it holds.
unsafe impl Trace for Coroutine {
    fn trace(&self, tracer: &mut Tracer) {
        self.companion.get().trace(tracer);
        self.body.get().trace(tracer);
        // SAFETY: a tracer that follows objects belongs to a collection, whose thread outlives it.
        unsafe { &*tracer.thread }.trace_stack(&self.stack, tracer);
    }
}

#[partial]
impl Thread {
    /// The coroutine that is running; none on the main stack.
    #[inline(always)]
    pub fn coroutine(&self) -> Option<Gc<Coroutine>> {
        self.stacks.coroutine.get()
    }

    /// Gives `values` to the resumer of the running coroutine, and returns those of the next resumption. Panics on the
    /// main stack.
    #[boundary]
    #[inline]
    pub fn suspend(&self, values: Values) -> Result<Values, Thrown> {
        let coroutine = self.coroutine().expect("only a coroutine can be suspended");
        Ceiling::require(Effects::Guest, "suspends a coroutine");
        self.pass(values);
        self.switching(|| {
            coroutine.stack.left_at.set(exact_stack_pointer());
            // SAFETY: the yielder lives on the stack of the coroutine, which is running.
            unsafe { &*coroutine.yielder.get() }.suspend(());
        });
        let values = self.passed();
        if values.0.tag() == Tag::Thrown { Err(Thrown(())) } else { Ok(values) }
    }
}
