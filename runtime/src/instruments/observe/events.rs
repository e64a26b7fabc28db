//! What an observer is told.

use std::fmt;
use std::sync::Arc;

use crate::core::frame::TAIL_CALLING;
use crate::core::function::counters::Tier;
use crate::core::function::target::CallTarget;
use crate::core::nodes::unit::Unit;
use crate::heap::pointer::Gc;
use crate::thread::Thread;
use perigord_graph::Graph;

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
