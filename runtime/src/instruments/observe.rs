//! A tool must see what an engine does without the language's help, and cost nothing when it is absent.
//!
//! An [`Observer`] is named in the [`Options`], which every language hands to its engine, and is then told of each
//! [`Event`] on the guest's thread. Only paths that are already slow look for observers.
//!
//! ```
//! use perigord_runtime::observe::{Event, Observer};
//! use perigord_runtime::{Thread, options::Options};
//!
//! struct Complain;
//!
//! impl Observer for Complain {
//!     fn observe(&self, _: &Thread, event: &Event<'_>) {
//!         if let Event::Deoptimized(_, deoptimization) = event {
//!             eprintln!("{deoptimization}");
//!         }
//!     }
//! }
//!
//! let mut options = Options::default();
//! options.observe(|| Complain);
//! ```

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::core::frame::TAIL_CALLING;
use crate::core::function::target::CallTarget;
use crate::core::hooks::Observed;
use crate::core::nodes::activity::{FIRST_BUILT_IN, SWITCHING};
use crate::core::nodes::unit::Unit;
use crate::core::values::Thrown;
use crate::heap::pointer::Gc;
use crate::instruments::instrument::{Instrument, NewFunctions};
use crate::instruments::notes::Notebook;
use crate::options::Options;
use crate::system::alarm::Alarm;
use crate::system::requests::Request;
use crate::thread::Thread;

pub use perigord_graph::Graph;

pub use crate::core::function::counters::Tier;
pub use crate::tiers::activations::Execution;

/// Watches one engine. It must neither run guest code nor allocate in the guest's heap.
pub trait Observer: Any {
    fn observe(&self, thread: &Thread, event: &Event<'_>);

    /// How often it wants an [`Event::Sample`].
    fn sampling_interval(&self) -> Option<Duration> {
        None
    }

    /// Whether it asks for [`Thread::sampled_activity`], for which built-ins do a little more.
    fn wants_activities(&self) -> bool {
        false
    }

    /// Whether it wants [`Installed::graphs`], which are copies.
    fn wants_graphs(&self) -> bool {
        false
    }

    /// The part of it that puts probes into the guest's code, if it has one.
    fn instrument(&self) -> Option<&dyn Instrument> {
        None
    }
}

/// What the guest was doing at the tick of an [`Event::Sample`], beside what its stack shows.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activity {
    /// It was in a built-in, which has returned since.
    BuiltIn(Position),
    /// It was changing from one coroutine to another.
    Switching,
}

/// What an [`Observer`] is told.
#[non_exhaustive]
pub enum Event<'a> {
    /// A language has begun a unit, which is still empty. A [`Root`](crate::Root) keeps it for later.
    Loading(Gc<Unit>),
    Compiling(&'a Compilation),
    Installed(&'a Compilation, &'a Installed<'a>),
    /// The compiler gave up or failed, with this message.
    Refused(&'a Compilation, &'a str),
    /// The interpreter takes over a running activation of the code.
    Deoptimized(&'a Compilation, &'a Deoptimization),
    /// Calls no longer reach the code, for this reason.
    Discarded(&'a Compilation, &'a str),
    /// The guest has stopped at the first safepoint after a tick: see [`Thread::all_activations`].
    Sample,
    /// The engine is dropped, or its language is about to end the process. It is the last event.
    Finished,
}

/// A line of guest source, and the function that it is in.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Position {
    pub function: Arc<str>,
    /// The name of the function's [`Unit`].
    pub source: Arc<str>,
    pub line: u32,
}

impl Position {
    /// Line 0, which is unknown, becomes the function's first.
    pub fn new(target: &CallTarget, line: u32) -> Position {
        let line = if line == 0 { target.line() } else { line };
        Position { function: target.name().into(), source: target.unit().name().into(), line }
    }

    /// Work that is in no function and on no line.
    pub fn elsewhere(name: &str, source: &str) -> Position {
        Position { function: name.into(), source: source.into(), line: 0 }
    }

    /// The position of a [site](crate::Frame::at).
    pub fn of_site(thread: &Thread, target: &CallTarget, site: u32) -> Position {
        Position::new(target, Position::line_of_site(thread, target, site))
    }

    /// Its line alone, which costs no allocation.
    pub fn line_of_site(thread: &Thread, target: &CallTarget, site: u32) -> u32 {
        let line = thread.any_language().line(target, site & !TAIL_CALLING);
        if line == 0 { target.line() } else { line }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}:{})", self.function, self.source, self.line)
    }
}

/// One compilation of a function, or of a loop in it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compilation {
    /// Counts from 1 in each engine.
    pub id: u64,
    /// What the traces call it.
    pub name: String,
    /// The address of the function's [`CallTarget`], which identifies it for as long as its unit lives.
    pub target: usize,
    /// Where the function or the loop starts.
    pub position: Position,
    pub is_loop: bool,
    pub tier: Tier,
}

/// What a compilation made.
#[non_exhaustive]
pub struct Installed<'a> {
    pub address: usize,
    pub bytes: &'a [u8],
    /// The return address of each call, poll and failed guard, as an ascending offset, with its guest line.
    pub sites: Vec<CodeSite>,
    /// The graph at each stage: `evaluated`, `inlined` and `optimized`.
    pub graphs: Vec<(&'static str, Graph)>,
    /// The tree of calls, in preorder.
    pub calls: Vec<InlinedCall>,
}

/// A place in machine code where the runtime can take over.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CodeSite {
    pub offset: u32,
    pub position: Position,
    /// For a guard, the guess that it checks.
    pub guess: Option<Reason>,
}

/// What the inliner decided about one call.
#[derive(Clone, Debug)]
pub struct InlinedCall {
    pub callee: String,
    /// 1 for a call in the function that is compiled.
    pub depth: u32,
    pub is_inlined: bool,
    /// Calls for each run of that function.
    pub frequency: f32,
    /// In nodes.
    pub size: usize,
    pub reason: &'static str,
}

/// Where and why an activation left compiled code.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Deoptimization {
    /// It may be in a function that was inlined.
    pub position: Position,
    pub reason: Reason,
}

impl fmt::Display for Deoptimization {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.position, self.reason)
    }
}

/// Why an activation left compiled code.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// The node of this name met something new, at this line of the interpreter's Rust.
    Guess { node: &'static str, method: &'static str, file: &'static str, line: u32 },
    /// The code was invalidated while it ran, for this reason.
    Invalidated(String),
    /// A loop in the first tier has code of its own to go on in.
    BetterCode,
    /// A finalizer, an interrupt or a low stack needs the interpreter.
    Safepoint,
    /// `engine.StressDeopt` chose it.
    Stress,
}

/// `{:#}` adds the Rust file and line, which a snapshot is better without.
impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Reason::Guess { node, method, file, line } => {
                write!(f, "{node} met something new in {method}")?;
                if f.alternate() { write!(f, " ({file}:{line})") } else { Ok(()) }
            }
            Reason::Invalidated(reason) => write!(f, "invalidated: {reason}"),
            Reason::BetterCode => f.write_str("the loop goes on in better code"),
            Reason::Safepoint => f.write_str("a safepoint needs the interpreter"),
            Reason::Stress => f.write_str("chosen by StressDeopt"),
        }
    }
}

impl Options {
    /// Gives each engine that is made with these options an observer of its own.
    pub fn observe<O: Observer>(&mut self, make: impl Fn() -> O + Send + Sync + 'static) {
        self.observers.0.push(Arc::new(move || Box::new(Box::new(make()) as Box<dyn Observer>)));
    }
}

/// An engine's observers.
#[derive(Default)]
pub(crate) struct Observers {
    all: Vec<Box<dyn Observer>>,
    sampling_interval: Cell<Option<Duration>>,
    next_sample: Alarm,
    is_finished: Cell<bool>,
    exit_status: Cell<Option<i32>>,
    /// By their numbers as activities.
    built_ins: RefCell<IndexSet<Position, FxBuildHasher>>,
    pub(crate) new_functions: NewFunctions,
    pub(super) notebook: Notebook,
}

impl Thread {
    /// The engine's observer of this type.
    pub fn observer<O: Observer>(&self) -> Option<&O> {
        self.observers.all.iter().find_map(|observer| (&**observer as &dyn Any).downcast_ref())
    }

    pub(crate) fn start_observers(&mut self) {
        let made = self.options.observers.0.iter().filter_map(|make| make().downcast::<Box<dyn Observer>>().ok());
        self.observers.all = made.map(|observer| *observer).collect();
        let intervals = self.observers.all.iter().filter_map(|observer| observer.sampling_interval());
        self.observers.sampling_interval.set(intervals.min());
        self.calls.is_instrumented.set(self.instruments().next().is_some());
        self.ask_for_sample();
    }

    pub(super) fn instruments(&self) -> impl Iterator<Item = &dyn Instrument> {
        self.observers.all.iter().filter(|_| !self.observers.is_finished.get()).filter_map(|it| it.instrument())
    }

    /// During an [`Event::Sample`], what its stack does not show.
    pub fn sampled_activity(&self) -> Option<Activity> {
        match self.requests.sampled_activity.load(Relaxed) {
            SWITCHING => Some(Activity::Switching),
            // That one has a frame, or has called guest code.
            running if running == self.requests.activity.load(Relaxed) => None,
            number => {
                let built_ins = self.observers.built_ins.borrow();
                built_ins.get_index(number.checked_sub(FIRST_BUILT_IN)? as usize).cloned().map(Activity::BuiltIn)
            }
        }
    }

    /// Tells observers that the guest is about to end the process with this status. They [finish](Thread::write_statistics) next.
    pub fn set_exit_status(&self, status: i32) {
        self.observers.exit_status.set(Some(status));
    }

    /// See [`Thread::set_exit_status`].
    pub fn exit_status(&self) -> Option<i32> {
        self.observers.exit_status.get()
    }

    fn ask_for_sample(&self) {
        let (observers, interval) = (&self.observers, self.observers.sampling_interval.get());
        let Some(time) = interval.and_then(|interval| Instant::now().checked_add(interval)) else { return };
        observers.next_sample.forget_if_past();
        if let Err(error) = observers.next_sample.ring_by(&self.requests.interrupter, time, Request::SAMPLE) {
            tracing::error!(target: "engine", "cannot start the sampler: {error}");
        }
    }

    #[inline]
    pub(crate) fn is_observed(&self) -> bool {
        !self.observers.all.is_empty() && !self.observers.is_finished.get()
    }

    pub(crate) fn wants_graphs(&self) -> bool {
        self.observers.all.iter().any(|observer| observer.wants_graphs())
    }

    pub(crate) fn announce(&self, event: &Event<'_>) {
        if self.is_observed() {
            self.on_large_stack(|| self.observers.all.iter().for_each(|observer| observer.observe(self, event)));
        }
    }

    pub(crate) fn finish_observers(&self) {
        self.observers.sampling_interval.take();
        self.observers.next_sample.cancel();
        if self.has_language() {
            self.show_new_functions();
            self.announce(&Event::Finished);
        }
        self.observers.is_finished.set(true);
    }
}

impl Observed for Thread {
    fn on_new_unit(&self, unit: Gc<Unit>) {
        self.announce(&Event::Loading(unit));
    }

    #[inline]
    fn on_new_body(&self, target: Gc<CallTarget>) {
        if self.is_instrumented() {
            self.note_new_function(target);
        }
    }

    #[inline]
    fn number_of_built_in(&self, source: &str, name: &str) -> Option<u32> {
        self.observers.all.iter().find(|observer| observer.wants_activities())?;
        let position = Position::elsewhere(name, source);
        Some(FIRST_BUILT_IN + self.observers.built_ins.borrow_mut().insert_full(position).0 as u32)
    }

    fn attend_to_tools(&self) -> Result<(), Thrown> {
        self.show_new_functions();
        self.instruments().try_for_each(|instrument| instrument.on_summons(self))
    }

    #[cold]
    fn take_sample(&self) {
        if self.observers.sampling_interval.get().is_some() {
            self.announce(&Event::Sample);
            self.ask_for_sample();
        }
    }
}
