//! A test must be able to ask what a program's nodes have learned, and what became of its compiled code.
//!
//! Give an engine [`Options::for_tests`], run guest code, and then ask for a [`Function`]. Its [`NodeTree`] is a copy,
//! with typed [`Reading`]s and a text that holds no address and no time. Looking changes nothing.
//!
//! ```
//! use perigord_runtime::inspect::{self, Reading};
//! use perigord_runtime::*;
//!
//! #[derive(Node)]
//! struct Check {
//!     line: u32,
//!     is_nil: ConditionProfile,
//! }
//!
//! #[partial]
//! impl Statement for Check {
//!     fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
//!         Ok(Flow::Return(Values::one(Value::bool(self.is_nil.profile(frame.get(1).is_nil())))))
//!     }
//! }
//!
//! inspect::with_bare_engine(|thread| {
//!     let nodes = Nodes::new(thread, "test");
//!     let signature = Signature { name: "check".into(), line: 1, parameters: 1, ..Signature::default() };
//!     let target = nodes.target(signature, nodes.statement(Check { line: 2, is_nil: Default::default() }));
//!     thread.call(Closure::new(thread, target), &[Value::int(7)]).unwrap();
//!
//!     let check = inspect::function(thread, "check").unwrap();
//!     let seen = Reading::Condition { was_true: false, was_false: true };
//!     assert_eq!(check.tree().at_line(2).next().unwrap().reading("is_nil"), Some(&seen));
//!     assert_eq!(check.tree().to_string(), "Check @2\n  is_nil = only false\n");
//! });
//! ```

pub(crate) mod tree;

use std::cell::RefCell;
use std::fmt;

use perigord_macros::Trace;
use rustc_hash::FxHashMap;

use crate::core::function::target::CallTarget;
use crate::core::nodes::unit::Unit;
use crate::core::root::Root;
use crate::core::value::Value;
use crate::core::values::Thrown;
use crate::engine::{Detached, Engine};
use crate::heap::pointer::Gc;
use crate::instruments::observe::{Event, Observer};
use crate::language::Language;
use crate::options::Options;
use crate::options::engine::CompilationFailureAction;
use crate::thread::Thread;

pub use tree::{NodeTree, State};

pub use crate::core::function::counters::Tier;
pub use crate::core::profiles::reading::{Cache, Case, Constant, Known, Reading, Recorded};
pub use crate::instruments::observe::{Deoptimization, Position, Reason};

/// An [`Inspector`] keeps this many units alive, the first that are made. Later ones cannot be asked for.
pub const MAX_UNITS: usize = 10_000;
/// It remembers this many deoptimizations of each function, the first that happen.
pub const MAX_DEOPTIMIZATIONS: usize = 1000;

impl Options {
    /// Options with an [`Inspector`], under which a run repeats exactly: the guest's own thread compiles. Graphs are
    /// verified, and a fault of the compiler is a guest error.
    pub fn for_tests() -> Options {
        let mut options = Options::default();
        options.engine.background_compilation = false;
        options.engine.compilation_failure_action = CompilationFailureAction::Throw;
        options.compiler.verify = true;
        options.observe(Inspector::default);
        options
    }
}

/// Runs `body` in an engine with [`Options::for_tests`], no compiler, and a language that has no state: enough to try a
/// node.
pub fn with_bare_engine<R: Detached>(body: impl FnOnce(&Thread) -> R) -> R {
    #[derive(Trace)]
    struct Bare;
    // SAFETY: it keeps nothing, and `body` is a test's.
    unsafe impl Language for Bare {
        fn stack_overflow(&self, thread: &Thread, _nested: bool) -> Thrown {
            thread.throw(Value::NIL)
        }
    }
    Engine::new(Options::for_tests(), None, |_| Bare).run(body)
}

/// The observer that remembers an engine's functions and their history, for [`functions`].
#[derive(Default)]
pub struct Inspector {
    units: RefCell<Vec<(Gc<Unit>, Root)>>,
    histories: RefCell<FxHashMap<usize, History>>,
}

#[derive(Clone, Default)]
struct History {
    compilations: u64,
    discarded: u64,
    deoptimizations: Vec<Deoptimization>,
}

impl Observer for Inspector {
    fn observe(&self, thread: &Thread, event: &Event<'_>) {
        let mut histories = self.histories.borrow_mut();
        match event {
            Event::Loading(unit) if self.units.borrow().len() < MAX_UNITS => {
                self.units.borrow_mut().push((*unit, Root::new(thread, Value::host(*unit))));
            }
            Event::Installed(code, _) => histories.entry(code.target).or_default().compilations += 1,
            Event::Discarded(code, _) => histories.entry(code.target).or_default().discarded += 1,
            Event::Deoptimized(code, deoptimization) => {
                let known = &mut histories.entry(code.target).or_default().deoptimizations;
                if known.len() < MAX_DEOPTIMIZATIONS {
                    known.push((*deoptimization).clone());
                }
            }
            _ => {}
        }
    }
}

/// The engine's guest functions, by source and then by line. Panics if it has no [`Inspector`].
pub fn functions(thread: &Thread) -> Vec<Function<'_>> {
    let inspector =
        thread.observer::<Inspector>().expect("the engine has no `Inspector`: make it with `Options::for_tests()`");
    let mut functions = Vec::new();
    for (unit, _) in inspector.units.borrow().iter() {
        // An enclosing function is made after those within it, and comes first on a line that they share.
        let mut targets: Vec<_> = unit.targets().into_iter().rev().filter(|target| !target.is_native()).collect();
        targets.sort_by_key(|target| target.line());
        functions.extend(targets.into_iter().map(|target| Function { thread, inspector, target }));
    }
    functions
}

/// The first of the [`functions`] that has this name.
pub fn function<'a>(thread: &'a Thread, name: &str) -> Option<Function<'a>> {
    functions(thread).into_iter().find(|function| function.target.name() == name)
}

/// The nodes on a line of the source of this name, in any function, outermost first.
pub fn nodes_at(thread: &Thread, source: &str, line: u32) -> Vec<NodeTree> {
    let functions = functions(thread).into_iter().filter(|function| function.target.unit().name() == source);
    functions.flat_map(|function| function.tree().at_line(line).cloned().collect::<Vec<_>>()).collect()
}

/// The text of all the [`functions`].
pub fn text(thread: &Thread) -> String {
    functions(thread).iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}

/// A guest function, to look at or to experiment on. Its `Display` is its counts, its deoptimizations and its tree.
#[derive(Clone, Copy)]
pub struct Function<'a> {
    thread: &'a Thread,
    inspector: &'a Inspector,
    target: Gc<CallTarget>,
}

/// How much a [`Function`] has run, and how often it was compiled. The last tier counts nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Calls that found no code, plus the interpreted passes of loops that have ended.
    pub interpreted: u64,
    /// Calls plus loop passes in the first tier.
    pub first_tier: u64,
    /// Pieces of code that were installed, for it or for its loops.
    pub compilations: u64,
    /// Pieces of code that were discarded, finished or not.
    pub discarded: u64,
}

impl Function<'_> {
    /// The function's code.
    pub fn target(self) -> Gc<CallTarget> {
        self.target
    }

    /// A copy of its nodes as they are now.
    pub fn tree(self) -> NodeTree {
        self.thread.on_large_stack(|| NodeTree::of(self.thread, &self.target))
    }

    /// The tier of the code that a call would run, or none for the interpreter.
    pub fn tier(self) -> Option<Tier> {
        self.target.tier()
    }

    /// How often it has run.
    pub fn counts(self) -> Counts {
        let ([interpreted, first_tier], history) = (self.target.tiers.totals(), self.history());
        Counts { interpreted, first_tier, compilations: history.compilations, discarded: history.discarded }
    }

    /// The times that its code, or that of one of its loops, was left, in order.
    pub fn deoptimizations(self) -> Vec<Deoptimization> {
        self.history().deoptimizations
    }

    /// Compiles it now, for what its nodes have seen so far. Returns whether it then has code of that tier.
    pub fn compile(self, tier: Tier) -> bool {
        self.thread.compile(self.target, tier)
    }

    /// Discards its own code and that of its loops. An activation goes on in the interpreter when it is returned to.
    /// Callers that inlined it keep their code.
    pub fn deoptimize(self) {
        self.thread.invalidate_own_code(self.target, "it was deoptimized on demand");
    }

    /// Like [`Function::deoptimize`], for all the code that holds its nodes, wherever they were inlined.
    pub fn invalidate(self) {
        self.target.invalidate(self.thread);
    }

    fn history(self) -> History {
        self.inspector.histories.borrow().get(&self.target.address()).cloned().unwrap_or_default()
    }
}

impl fmt::Display for Function<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Counts { interpreted, first_tier, compilations, discarded } = self.counts();
        let tier = match self.tier() {
            None => "interpreted",
            Some(Tier::First) => "first tier",
            Some(Tier::Last) => "last tier",
        };
        writeln!(f, "{}: {tier}", *self.target)?;
        write!(f, "  counted {interpreted} interpreted, {first_tier} in the first tier")?;
        writeln!(f, "; compiled {compilations}, discarded {discarded}")?;
        self.deoptimizations()
            .iter()
            .try_for_each(|deoptimization| writeln!(f, "  deoptimized in {deoptimization}"))?;
        self.tree().write(f, 1)
    }
}
