//! The state that running guest code needs: the heap, the stack, and the error in flight.

use std::any::TypeId;
use std::cell::{Cell, OnceCell, RefCell};
use std::ptr;
use std::rc::Rc;

use perigord_graph::abi::MAX_ARGUMENTS;

use crate::compiled::{CompilerFactory, Jit};
use crate::embedding::Embedding;
use crate::heap::Heap;
use crate::limits::Limiter;
use crate::object::{Elements, PropertyCache, Shape};
use crate::options::Options;
use crate::safepoint::{Interrupter, Signals};
use crate::stack::{Chunk, NO_STACK, Stack, StackPool};
use crate::string::Interner;
use crate::{Assumption, ClassKeys, Coroutine, Fields, Final, Frame, Gc, Language, Reflect, Statistics, Str, Thrown};
use crate::{Trace, Tracer, Value, in_interpreter, partial, raw, stable};

/// An engine, as the code that runs in it sees it. It is a constant in compiled code. Coroutines take turns on it.
#[derive(Fields)]
#[repr(C)]
pub struct Thread {
    pub(crate) allocation_cursor: Cell<usize>,
    pub(crate) allocation_limit: Cell<usize>,
    pub(crate) signals: Signals,
    pub(crate) frame: Cell<*const Frame>,
    pub(crate) stack_limit: Cell<usize>,
    /// Whether the stack has outgrown its first segment.
    pub(crate) stack_is_deep: Cell<bool>,
    pub(crate) stress_countdown: Cell<i64>,
    pub(crate) coroutine: Cell<Option<Gc<Coroutine>>>,
    pub(crate) error: Cell<Value>,
    pub(crate) language_address: Cell<usize>,
    pub(crate) language_type: Cell<Option<TypeId>>,
    pub(crate) intrinsics_enabled: Final<bool>,
    /// The entry that takes any function and any arguments. It is set before anything is compiled.
    pub(crate) general_entry: Cell<usize>,
    /// The address of `bytes`.
    pub(crate) byte_strings: usize,
    empty_shape: Cell<Option<Gc<Shape>>>,
    no_elements: Cell<Elements>,
    pub(crate) limiter: Limiter,
    pub(crate) embedding: Embedding,
    pub(crate) arguments: [Cell<Value>; MAX_ARGUMENTS],

    /// Null for the main stack.
    pub(crate) stack: Cell<*const Stack>,
    pub(crate) main_stack: Stack,
    pub(crate) stack_pool: Rc<StackPool>,
    pub(crate) spare_chunk: Cell<Option<Chunk>>,
    bytes: [Cell<Option<Gc<Str>>>; 256],
    pub(crate) interner: Interner,
    pub(crate) properties: PropertyCache,
    pub(crate) class_keys: Cell<Option<ClassKeys>>,
    pub(crate) prototypes: Cell<usize>,
    /// Until the guest makes a finalizer or a weak table, it cannot tell how much garbage there is.
    pub(crate) garbage_is_unobserved: Assumption,
    pub(crate) options: Options,
    pub(crate) statistics: RefCell<Statistics>,
    pub(crate) interrupter: Interrupter,
    pub(crate) listens_for_signals: Cell<bool>,
    pub(crate) observers: crate::observe::Observers,
    pub(crate) jit: Jit,
    pub(crate) language: OnceCell<Box<dyn Language>>,
    pub(crate) heap: Heap,
}

#[partial]
impl Thread {
    /// The state of the engine's language, which is a constant in compiled code. Panics if `L` is not its type.
    #[inline(always)]
    pub fn language<L: Language + Reflect>(&self) -> &L {
        if in_interpreter() {
            self.check_language::<L>();
        }
        // SAFETY: the type was checked, at the latest when this node was interpreted.
        unsafe { raw::reference::<L>(stable(&self.language_address)) }
    }

    #[boundary(pure)]
    #[inline(always)]
    fn check_language<L: Language + Reflect>(&self) {
        assert!(self.language_type.get() == Some(TypeId::of::<L>()), "the engine runs another language");
    }

    /// Starts an error, which every node passes up with `?` until one takes it.
    #[inline(always)]
    pub fn throw(&self, error: Value) -> Thrown {
        self.error.set(error);
        Thrown(())
    }

    /// Catches the error in flight. The catcher truncates its frame, on which the failed nodes may have left operands.
    #[inline(always)]
    pub fn catch(&self, _thrown: Thrown) -> Value {
        self.error.replace(Value::NIL)
    }

    /// While off, every built-in is called with a frame of its own, as a debugger wants.
    #[boundary(invalidates)]
    pub fn enable_intrinsics(&self, enabled: bool) {
        if enabled != self.intrinsics_enabled.get() {
            self.intrinsics_enabled.change(self, enabled, "intrinsics were switched");
        }
    }

    #[inline(always)]
    pub(crate) fn empty_shape(&self) -> Gc<Shape> {
        // SAFETY: it is set as the thread is made.
        unsafe { raw::reinterpret::<Option<Gc<Shape>>, Gc<Shape>>(stable(&self.empty_shape)) }
    }

    #[inline(always)]
    pub(crate) fn no_elements(&self) -> Elements {
        stable(&self.no_elements)
    }
}

impl Thread {
    pub(crate) fn new(options: Options, compiler: Option<CompilerFactory>) -> Box<Thread> {
        let mut thread = Box::new(Thread {
            allocation_cursor: Cell::new(0),
            allocation_limit: Cell::new(0),
            signals: Signals::default(),
            frame: Cell::new(ptr::null()),
            stack_limit: Cell::new(NO_STACK),
            stack_is_deep: Cell::new(false),
            stress_countdown: Cell::new(i64::MAX),
            coroutine: Cell::new(None),
            error: Cell::default(),
            language_address: Cell::new(0),
            language_type: Cell::new(None),
            intrinsics_enabled: Final::new(true),
            general_entry: Cell::new(0),
            byte_strings: 0,
            empty_shape: Cell::new(None),
            no_elements: Cell::new(Elements::UNSET),
            limiter: Limiter::default(),
            embedding: Embedding::default(),
            arguments: [const { Cell::new(Value::NIL) }; MAX_ARGUMENTS],
            stack: Cell::new(ptr::null()),
            main_stack: Stack::default(),
            stack_pool: Rc::default(),
            spare_chunk: Cell::new(None),
            bytes: [const { Cell::new(None) }; 256],
            interner: Interner::default(),
            properties: PropertyCache::new(),
            class_keys: Cell::new(None),
            prototypes: Cell::new(0),
            garbage_is_unobserved: Assumption::new("no finalizer or weak table exists"),
            options,
            statistics: RefCell::default(),
            interrupter: Interrupter::new(),
            listens_for_signals: Cell::new(false),
            observers: Default::default(),
            jit: Jit::default(),
            language: OnceCell::new(),
            heap: Heap::default(),
        });
        thread.connect_interrupter();
        thread.byte_strings = thread.bytes.as_ptr() as usize;
        thread.start_observers();
        thread.jit.factory.set(compiler.filter(|_| thread.options.engine.compilation));
        thread.collector().set_budget(0, 0, true);
        thread.no_elements.set(Elements::new(&thread, 0));
        thread.empty_shape.set(Some(Shape::empty(&thread)));
        for (slot, byte) in thread.bytes.iter().zip(0..=u8::MAX) {
            slot.set(Some(Str::make_byte(&thread, byte)));
        }
        thread
    }

    /// The options that the engine was made with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The counts so far.
    pub fn statistics(&self) -> Statistics {
        self.statistics.borrow().clone()
    }

    /// Writes `engine.StatisticsFile`, if that is set, has the observers finish and prints the reports that are due at
    /// exit. Dropping the engine does too; call this before exiting without.
    pub fn write_statistics(&self) -> std::io::Result<()> {
        self.finish_observers();
        self.report_at_exit();
        let Some(path) = &self.options.engine.statistics_file else { return Ok(()) };
        std::fs::write(path, self.statistics.borrow().to_json())
    }

    pub(crate) fn any_language(&self) -> &dyn Language {
        &**self.language.get().expect("no guest code runs before the language exists")
    }

    pub(crate) fn trace_roots(&self, tracer: &mut Tracer) {
        self.error.trace(tracer);
        self.empty_shape.trace(tracer);
        tracer.mark_leaf(self.no_elements().address());
        self.bytes.trace(tracer);
        self.class_keys.trace(tracer);
        self.language.trace(tracer);
        self.embedding.trace(tracer);
        if tracer.is_full() {
            self.trace_code(tracer);
        }
        self.stack().frame.set(self.frame.get());
        self.trace_stack(&self.main_stack, tracer);
        // A stack that is running has no barrier.
        for coroutine in std::iter::successors(self.coroutine(), |coroutine| coroutine.resumer.get()) {
            tracer.mark_leaf(coroutine.address());
            Coroutine::trace(&coroutine, tracer);
        }
    }

    /// Drops what refers to unmarked objects from outside the heap.
    pub(crate) fn forget_dead(&self, tracer: &Tracer) {
        self.interner.forget_dead(tracer);
        if tracer.is_full() {
            self.properties.clear();
            self.forget_dead_code(tracer);
        }
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        self.disconnect_interrupters();
        if let Err(error) = self.write_statistics() {
            tracing::error!(target: "engine", "cannot write the statistics: {error}");
        }
    }
}
