//! A function's code, with the counter that gets it compiled.

use std::any::Any;
use std::cell::{Cell, OnceCell};
use std::fmt;
use std::ops::RangeInclusive;

use perigord_macros::{Fields, Node, Trace, partial};
use perigord_method::raw::stable;

use crate::core::assumption::Final;
use crate::core::directives::{in_interpreter, is_profiling, unexpected, with_probability};
use crate::core::frame::Frame;
use crate::core::function::closure::Closure;
use crate::core::function::counters::Compilable;
use crate::core::function::family::Family;
use crate::core::hooks::Tiers;
use crate::core::nodes::child::Child;
use crate::core::nodes::intrinsic::IntrinsicFactory;
use crate::core::nodes::unit::Unit;
use crate::core::nodes::{Flow, Node, Statement};
use crate::core::values::{Thrown, Values};
use crate::heap::pointer::{Gc, Weak};
use crate::heap_type;
use crate::thread::Thread;

/// The most parameters that a target can have: 255 and a receiver.
pub const MAX_PARAMETERS: usize = 256;

/// The most slots, captures or captured values that a target can have.
pub const MAX_SLOTS: usize = 1 << 24;
/// What every frame has room for beyond the slots that its target asks for: a callee's parameters, and operands.
const SPARE_SLOTS: usize = MAX_PARAMETERS + 257;

/// A function written in Rust. Its arguments are the slots of its frame from 1 up.
pub type Native = fn(&Frame) -> Result<Values, Thrown>;

/// What the language knows about inlining a target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Inlining {
    #[default]
    Automatic,
    /// Worth inlining.
    Declared,
    /// So small that even the first tier inlines it.
    Trivial,
    Forced,
    Never,
}

/// What a caller, and the runtime, must know of a function.
#[derive(Clone, Debug, Default)]
pub struct Signature {
    pub name: Box<str>,
    /// Where the function starts, for traces.
    pub line: u32,
    /// A missing argument is nil, and an extra one is dropped.
    pub parameters: usize,
    /// The extra arguments are kept instead, as [`Values`] in the slot after the parameters.
    pub variadic: bool,
    /// The numbers of arguments that it accepts, which include that of its parameters. Any other number is an error: see
    /// [`Language::wrong_arity`](crate::Language::wrong_arity). None accepts every number.
    pub arity: Option<RangeInclusive<usize>>,
    /// How many [`Variable`](crate::Variable)s each closure shares with others.
    pub captures: usize,
    /// How many values each closure has copies of. A variable that is never assigned needs no more than that.
    pub captured_values: usize,
    /// A bound on the slots that a frame holds at once. Anything up to 256 can be given as 0.
    pub slots: usize,
    pub inlining: Inlining,
}

/// The code of a function, which all its closures share.
#[derive(Fields, Trace)]
#[repr(C)]
pub struct CallTarget {
    // What an interpreted call reads comes first, up to the start of `tiers`.
    #[untraced]
    body: Child<dyn Statement>,
    /// The top of a frame whose arguments need no adjusting; 0 if they always do.
    pub(crate) exact_top: usize,
    pub(crate) room: usize,
    captures: usize,
    variadic: bool,
    native: bool,
    pub(crate) checks_arity: bool,
    /// Whether it has made a tail call of itself.
    pub(crate) calls_itself: Cell<bool>,
    /// It stands for the code of a [`Library`](crate::Library)'s functions, so no site may remember it.
    pub(crate) is_placeholder: Cell<bool>,
    #[untraced]
    pub(crate) tiers: Compilable,
    parameters: usize,
    /// With at least this many arguments, the entry can be called directly.
    direct_arity: usize,
    least_arguments: usize,
    most_arguments: usize,
    captured_values: usize,
    /// The native stack that its nodes need beside the red zone.
    pub(crate) native_room: Cell<usize>,
    /// Every compilation that includes this target's nodes depends on it.
    pub(crate) version: Final<u32>,
    /// 0, 1, or 2 for more. The only closure is a constant in the target's code.
    pub(crate) closures: Final<u8>,
    pub(crate) only_closure: Weak<Closure>,
    #[untraced]
    pub(crate) intrinsic: Cell<Option<IntrinsicFactory>>,
    #[untraced]
    pub(crate) inlining: Cell<Inlining>,
    /// The functions that take its records as fields. They are in its unit.
    #[untraced]
    pub(crate) adapters: std::cell::RefCell<Vec<&'static dyn Node>>,
    unit: Gc<Unit>,
    name: Box<str>,
    line: u32,
    #[untraced]
    data: OnceCell<Box<dyn Any>>,
    /// What it is a copy of.
    original: Option<Gc<CallTarget>>,
    pub(crate) family: Family,
}
heap_type!(CallTarget);

#[derive(Node)]
pub(crate) struct NativeBody {
    #[untraced]
    pub(crate) function: Native,
}

#[partial]
impl Statement for NativeBody {
    #[boundary]
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        (self.function)(frame).map(Flow::Return)
    }
}

#[partial]
impl CallTarget {
    /// See [`Signature::parameters`].
    #[inline(always)]
    pub fn parameters(&self) -> usize {
        self.parameters
    }

    /// How many variables each closure has.
    #[inline(always)]
    pub fn captures(&self) -> usize {
        self.captures
    }

    /// See [`Signature::captured_values`].
    #[inline(always)]
    pub fn captured_values(&self) -> usize {
        self.captured_values
    }

    /// See [`Signature::arity`].
    #[inline(always)]
    pub fn accepts(&self, arguments: usize) -> bool {
        !self.checks_arity || self.least_arguments <= arguments && arguments <= self.most_arguments
    }

    /// Whether its entry can be called with these arguments as they are.
    #[inline(always)]
    pub(crate) fn takes_directly(&self, arguments: usize) -> bool {
        with_probability(arguments >= self.direct_arity, 0.9)
            && with_probability(arguments <= self.most_arguments, 0.999)
    }

    /// See [`Signature::variadic`].
    #[inline(always)]
    pub fn is_variadic(&self) -> bool {
        self.variadic
    }

    /// Whether it is a [`Native`] function, which takes its arguments as they come and is never compiled.
    #[inline(always)]
    pub fn is_native(&self) -> bool {
        self.native
    }

    /// The unit that holds its nodes.
    #[inline(always)]
    pub fn unit(&self) -> Gc<Unit> {
        self.unit
    }

    /// The function that it was split from, if it is a copy: see [`Language::rebuild`](crate::Language::rebuild).
    #[inline(always)]
    pub fn original(&self) -> Option<Gc<CallTarget>> {
        self.original
    }

    /// The target of the closures that run it.
    #[inline(always)]
    pub(crate) fn declared(&self) -> Gc<CallTarget> {
        self.original.unwrap_or(Gc::of(self))
    }

    /// Discards all the code that was compiled from this target or its copies, wherever it is running or was inlined.
    #[boundary(invalidates)]
    pub fn invalidate(&self, thread: &Thread) {
        self.invalidate_for(thread, "a function's nodes changed");
    }

    #[inline(always)]
    pub(crate) fn count_closure(&self, thread: &Thread, closure: Gc<Closure>) {
        if self.closures.peek() < 2 {
            unexpected();
            self.count_rare_closure(thread, closure);
        }
    }

    #[boundary(invalidates)]
    #[cold]
    fn count_rare_closure(&self, thread: &Thread, closure: Gc<Closure>) {
        if self.closures.get() < 2 {
            self.only_closure.set_in(thread, Gc::of(self), (self.closures.get() == 0).then_some(closure));
            self.closures.change(thread, self.closures.get() + 1, "a function got a second closure");
        }
    }

    #[boundary(invalidates)]
    #[cold]
    fn is_hot(&self, thread: &Thread) {
        thread.on_hot_function(Gc::of(self));
    }

    /// Runs its nodes as part of another target.
    #[inline(always)]
    pub(crate) fn run_body(&self, frame: &Frame) -> Result<Flow, Thrown> {
        self.version.get();
        self.body.execute(frame)
    }

    /// The whole of an activation, and the root of its graph.
    #[inline(always)]
    pub(crate) fn run(&self, frame: &Frame) -> Values {
        if !in_interpreter() {
            self.version.get();
            if is_profiling() && self.tiers.count() {
                self.is_hot(frame.thread());
            }
            if frame.poll_at(true).is_err() {
                return Values::THROWN;
            }
            if stable(&self.calls_itself) && !is_profiling() {
                frame.begin_repeats();
            }
        }
        if frame.thread().counts_steps() && !self.native && frame.thread().step().is_err() {
            return Values::THROWN;
        }
        match self.body.execute(frame) {
            Ok(Flow::Return(values)) => values,
            Ok(_) => Values::NONE,
            Err(_) => Values::THROWN,
        }
    }
}

impl CallTarget {
    pub(crate) fn new(
        thread: &Thread,
        unit: Gc<Unit>,
        signature: Signature,
        body: Child<dyn Statement>,
        native: bool,
        original: Option<Gc<CallTarget>>,
    ) -> Gc<CallTarget> {
        let Signature { name, line, parameters, variadic, arity, captures, captured_values, slots, inlining } =
            signature;
        let (checks_arity, accepted) = (arity.is_some(), arity.unwrap_or(0..=usize::MAX));
        assert!(accepted.contains(&parameters), "a function's arity must include the number of its parameters");
        assert!(
            captures.max(captured_values).max(slots) <= MAX_SLOTS,
            "a function has more than MAX_SLOTS slots or captures"
        );
        assert!(parameters <= MAX_PARAMETERS, "a function has more than MAX_PARAMETERS parameters");
        thread.alloc_boxed(CallTarget {
            tiers: Compilable::function(thread, native),
            exact_top: if variadic { 0 } else { parameters + 1 },
            direct_arity: if variadic { usize::MAX } else { parameters },
            room: slots + SPARE_SLOTS,
            checks_arity,
            least_arguments: *accepted.start(),
            most_arguments: *accepted.end(),
            calls_itself: Cell::new(false),
            is_placeholder: Cell::new(false),
            captured_values,
            native_room: Cell::new(0),
            body,
            parameters,
            captures,
            variadic,
            native,
            version: Final::new(0),
            closures: Final::new(if native { 2 } else { 0 }),
            only_closure: Weak::default(),
            intrinsic: Cell::new(None),
            inlining: Cell::new(inlining),
            adapters: Default::default(),
            unit,
            name,
            line,
            data: OnceCell::new(),
            original,
            family: Family::default(),
        })
    }

    pub(crate) fn signature(&self) -> Signature {
        let CallTarget { line, parameters, variadic, captures, captured_values, .. } = *self;
        let arity = self.checks_arity.then_some(self.least_arguments..=self.most_arguments);
        let (name, slots, inlining) = (self.name.clone(), self.room - SPARE_SLOTS, self.inlining.get());
        Signature { name, line, parameters, variadic, arity, captures, captured_values, slots, inlining }
    }

    pub(crate) fn invalidate_for(&self, thread: &Thread, reason: &str) {
        self.version.change(thread, self.version.get().wrapping_add(1), reason);
        self.copies().iter().for_each(|copy| copy.invalidate_for(thread, reason));
    }

    /// The name in its signature.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The line on which it starts.
    pub fn line(&self) -> u32 {
        self.line
    }

    /// Its root node.
    pub fn body(&self) -> &Child<dyn Statement> {
        &self.body
    }

    /// Attaches what the language wants to remember about the function. It is not traced: [`Nodes::keep`](crate::Nodes::keep)
    /// any value in it. Only the first call has an effect.
    pub fn set_data(&self, data: impl Any) {
        let _ = self.data.set(Box::new(data));
    }

    /// A copy has its original's data.
    pub fn data<T: Any>(&self) -> Option<&T> {
        self.original.as_deref().unwrap_or(self).data.get()?.downcast_ref()
    }

    /// Lets each site that calls this function make a node of its own for it.
    pub fn set_intrinsic(&self, factory: IntrinsicFactory) {
        self.intrinsic.set(Some(factory));
    }

    /// Affects later compilations.
    pub fn set_inlining(&self, inlining: Inlining) {
        self.inlining.set(inlining);
    }
}

impl fmt::Display for CallTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}:{})", self.name, self.unit.name(), self.line)?;
        let number = self.original.and_then(|original| original.copies().iter().position(|&copy| copy == Gc::of(self)));
        number.map_or(Ok(()), |index| write!(f, " copy {}", index + 1))
    }
}
