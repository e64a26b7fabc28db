//! What goes into an evaluation, and what one compilation gathers from all its evaluations.

use std::fmt;

use indexmap::IndexSet;
use perigord_graph::{Reason, Target};
use perigord_method::{MethodInfo, Points};
use rustc_hash::{FxBuildHasher, FxHashSet};

/// One word of the root method's arguments.
#[derive(Clone, Copy, Debug)]
pub enum Argument {
    Constant(u64),
    Frame,
}

/// How the graph is entered.
#[derive(Clone, Copy, Debug)]
pub enum Entry {
    /// By a call. Slot 0 holds the function, which has this tag and may be known, and the parameters follow.
    Function { parameters: usize, function: Option<u64>, tag: u64 },
    /// From a running interpreter frame, with the address of its `slots` slots. Each return writes the slots back, and
    /// stores their number at the address `top`.
    Loop { slots: usize, top: usize },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// The activation is too large to compile.
    Bailout(String),
    /// The interpreter's code cannot be evaluated, which is a bug in it.
    Failure(String),
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (Error::Bailout(message) | Error::Failure(message)) = self;
        formatter.write_str(message)
    }
}

/// A line of the interpreter's Rust code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub method: &'static str,
    pub file: &'static str,
    pub line: u32,
}

impl Location {
    pub(crate) fn new(info: &MethodInfo, line: u32) -> Location {
        Location { method: info.name, file: info.file, line }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} ({}:{})", self.method, self.file, self.line)
    }
}

/// Where compiled code is left. That is often in a profile or a cache, so the caller says more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub at: Location,
    pub caller: Option<Location>,
    /// The address of the innermost node that is running, or 0.
    pub node: usize,
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", self.at)?;
        self.caller.map_or(Ok(()), |caller| write!(formatter, " in {caller}"))
    }
}

/// One compilation. The graphs of a function and of those that it inlines share these tables.
pub struct Unit {
    /// The address of the engine's thread.
    pub thread: usize,
    /// What the `Tier` intrinsic gives.
    pub tier: u32,
    /// The most values that one graph may have.
    pub size_limit: usize,
    /// Whether each node has [`Origin`]s of its own.
    pub tells_nodes_apart: bool,
    /// About how many instructions of method graphs have been evaluated.
    pub steps: usize,
    pub points: Points,
    /// Indexed by [`Reason`].
    pub reasons: IndexSet<Origin, FxBuildHasher>,
    /// Each [`Target`]'s word.
    pub targets: IndexSet<u64, FxBuildHasher>,
    /// The addresses that were given to the `Depend` intrinsic.
    pub dependencies: FxHashSet<usize>,
    /// The heap objects whose addresses became constants.
    pub references: FxHashSet<usize>,
    /// Whether a boundary that has a graph is inlined.
    pub(crate) crosses_boundaries: bool,
    pub(crate) recorder: Option<Box<super::Recorder>>,
}

impl Unit {
    pub fn new(thread: usize, tier: u32, size_limit: usize) -> Unit {
        Unit {
            thread,
            tier,
            size_limit,
            tells_nodes_apart: false,
            steps: 0,
            points: Points::default(),
            reasons: IndexSet::default(),
            targets: IndexSet::default(),
            dependencies: FxHashSet::default(),
            references: FxHashSet::default(),
            crosses_boundaries: false,
            recorder: None,
        }
    }

    pub fn target(&mut self, word: u64) -> Target {
        Target(self.targets.insert_full(word).0 as u32)
    }

    pub(super) fn reason(&mut self, origin: Origin) -> Reason {
        Reason(self.reasons.insert_full(origin).0 as u32)
    }
}
