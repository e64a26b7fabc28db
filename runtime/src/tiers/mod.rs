//! The runtime's side of compilation: when to compile, what code depends on, and how to leave it.
//!
//! Partial evaluation runs on the guest's thread, where reading nodes cannot race. The rest of a compilation may run in
//! the background. Only the guest's thread installs, patches or frees code.

pub(crate) mod activations;
pub(crate) mod adapters;
pub(crate) mod bytecode;
pub(crate) mod call_node;
pub(crate) mod code;
pub(crate) mod compilation;
pub(crate) mod deoptimize;
pub(crate) mod entries;
pub(crate) mod explain;
pub(crate) mod guesses;
pub(crate) mod hooks;
mod hot;
pub(crate) mod jit;
mod loop_entry;
pub(crate) mod loops;
pub(crate) mod pace;
pub(crate) mod pricing;
pub(crate) mod splitting;
pub(crate) mod stale;
pub(crate) mod state;
pub(crate) mod task;
pub(crate) mod thresholds;

use std::path::PathBuf;

use perigord_graph::Graph;
use perigord_graph::abi::{Backend, Emitter, MachineCode};
use perigord_macros::partial;
use perigord_method::{MethodInfo, Points};

use crate::core::function::closure::Closure;
use crate::core::function::target::{CallTarget, Inlining};
use crate::core::value::Tag;
use crate::heap::pointer::Gc;
use crate::thread::Thread;
use crate::tiers::pricing::is_small_leaf;

pub use crate::core::function::counters::Tier;

/// A compiler and the back end that it emits with.
#[derive(Clone, Copy)]
pub struct CompilerFactory {
    pub backend: Backend,
    pub compiler: fn() -> Box<dyn Compiler>,
}

pub trait Compiler {
    /// Does all that needs to read nodes, or if the job may pause, a slice of it. It goes on from where it `paused`.
    fn prepare(&mut self, thread: &Thread, job: &Job, paused: Option<Paused>) -> Result<Prepared, Refusal>;

    /// Prints what the options ask for at exit.
    fn report(&self, _thread: &Thread) {}
}

/// One compilation.
#[derive(Clone)]
pub struct Job {
    pub target: Gc<CallTarget>,
    /// With a loop, the code is entered in mid-run.
    pub running_loop: Option<RunningLoop>,
    pub tier: Tier,
    /// What the `Tier` intrinsic gives.
    pub tier_word: u32,
    pub name: String,
    /// Where to write the graphs and the code, as the start of their paths.
    pub dump: Option<PathBuf>,
    /// It repeats one that failed, so it checks and dumps all that it can, and reports nothing else.
    pub is_diagnosis: bool,
    /// Guest code may run between the evaluations of its callees.
    pub may_pause: bool,
}

#[derive(Clone, Copy)]
pub struct RunningLoop {
    /// The words of a `&dyn Statement`.
    pub node: [u64; 2],
    pub slots: usize,
    pub site: u32,
}

/// Why a compilation gave no code.
#[derive(Clone, Debug)]
pub enum Refusal {
    /// It passed a limit.
    Bailout(String),
    /// The compiler, or the language's partial code, is at fault.
    Failure(String),
}

/// Where a guard leads to a transfer in the interpreter's source.
#[derive(Clone, Copy, Debug)]
pub struct Cause {
    pub method: &'static str,
    pub file: &'static str,
    pub line: u32,
}

impl std::fmt::Display for Cause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({}:{})", self.method, self.file, self.line)
    }
}

pub type Finish = Box<dyn FnOnce(&dyn Emitter) -> Result<(Graph, MachineCode), Refusal> + Send>;

/// The compiler's own record of an evaluation that is not finished. It is dropped if anything that it rests on changes.
pub type Paused = Box<dyn std::any::Any>;

pub enum Progress {
    Paused(Paused),
    /// `finish` is the rest of the work, for any thread.
    Evaluated {
        points: Points,
        causes: Vec<Cause>,
        finish: Finish,
    },
}

pub struct Prepared {
    pub progress: Progress,
    /// The addresses of the watch bytes that the code depends on, beside those of earlier slices.
    pub watches: Vec<usize>,
    /// The heap objects that may be constants in the code.
    pub references: Vec<usize>,
}

/// What a direct call calls: a closure where it is known, else its code.
#[derive(Clone, Copy)]
pub struct Callee {
    pub target: Gc<CallTarget>,
    closure: Option<Gc<Closure>>,
}

#[partial]
impl Callee {
    /// A closure's word is its address.
    #[inline(always)]
    pub(crate) fn word_of_target(target: Gc<CallTarget>) -> usize {
        target.address() | 1
    }
}

impl Callee {
    pub const FUNCTION_TAG: u64 = Tag::Function as u64;

    pub fn of(target: Gc<CallTarget>) -> Callee {
        Callee { target, closure: None }
    }

    /// # Safety
    /// `word` was given to the `Call` intrinsic in this compilation.
    pub unsafe fn from_word(word: u64) -> Callee {
        // SAFETY: the caller's promise.
        unsafe {
            if word & 1 == 1 {
                return Callee::of(Gc::from_address(word as usize - 1));
            }
            let closure = Gc::<Closure>::from_address(word as usize);
            Callee { target: closure.target(), closure: Some(closure) }
        }
    }

    /// The function that its graph may take for constant, and the watch byte, if any, on which that rests.
    pub fn constant_function(self) -> Option<(usize, Option<usize>)> {
        let declared = self.target.declared();
        let only = declared.only_closure.get().map(|only| (only.address(), Some(declared.closures.watch())));
        let known = self.closure.map(|closure| (closure.address(), None)).or(only);
        known.map(|(function, watch)| (function, watch.map(|watch| watch.as_ptr() as usize)))
    }

    /// The word by which a call of it would most likely name it.
    pub fn word(self) -> u64 {
        let function = self.constant_function().filter(|_| self.target.original().is_none());
        function.map_or(Callee::word_of_target(self.target), |(function, _)| function) as u64
    }

    /// Whether it is a library function made of nodes, which has no line in any source.
    pub fn is_built_in(self) -> bool {
        self.target.intrinsic.get().is_some()
    }

    /// The number of values that its graph takes.
    pub fn parameters(self) -> usize {
        self.target.parameters() + usize::from(self.target.is_variadic())
    }

    pub fn inlining(self) -> Inlining {
        self.target.declared().inlining.get()
    }

    /// Whether it is worth evaluating to see if it is trivial.
    pub fn may_be_trivial(self, thread: &Thread) -> bool {
        let known = &self.target.tiers.is_nontrivial;
        known.set(known.get() || !is_small_leaf(thread, self.target.body().as_node()));
        !known.get()
    }

    pub fn is_too_large(self) -> bool {
        self.target.tiers.too_large.get()
    }

    pub fn note_too_large(self) {
        self.target.tiers.too_large.set(true);
    }

    pub fn note_call(self) {
        self.target.tiers.is_nontrivial.set(true);
    }

    /// The number of nodes in its graph when it was last compiled alone, or 0.
    pub fn previous_size(self) -> usize {
        self.target.tiers.size.get()
    }

    /// The same for the first tier alone.
    pub fn first_tier_size(self) -> usize {
        self.target.tiers.first_tier_size.get() as usize
    }

    /// The method that is a function's graph, and the words of its arguments before the frame.
    pub fn root(self) -> (&'static MethodInfo, Vec<u64>) {
        (perigord_method::info_of!(CallTarget, run), vec![std::ptr::from_ref::<CallTarget>(&self.target) as u64])
    }
}

impl RunningLoop {
    /// The same for a loop of this target.
    pub fn root(self, target: Gc<CallTarget>) -> (&'static MethodInfo, Vec<u64>) {
        let words = vec![std::ptr::from_ref::<CallTarget>(&target) as u64, self.node[0], self.node[1]];
        (perigord_method::info_of!(loops::run_loop), words)
    }
}
