//! Inlines guest calls, in two steps.
//!
//! [`plan`] runs on the guest's thread, because exploring a call means partially evaluating its callee. It only
//! measures and decides, and evaluates each target once however often it is called. The [`Plan`] is then spliced by
//! [`crate::optimize`], on any thread. The inliner knows no runtime: it asks [`Callees`].

mod body;
mod policies;
mod splice;
mod tree;

use std::fmt::{self, Display};
use std::sync::Arc;

use perigord_graph::{Graph, Target};
use rustc_hash::FxHashMap;

use body::Body;
pub use policies::{Policies, Policy};
pub use splice::Plan;
pub use tree::{Call, CallTree};

/// What the inliner asks about guest functions.
pub trait Callees {
    /// The graph of a target after partial evaluation, or nothing if that failed. It has no virtual objects.
    fn expand(&mut self, target: Target) -> Option<Graph>;

    fn describe(&mut self, target: Target) -> TargetInfo;

    /// Whether planning should pause before it expands another target.
    fn wants_pause(&mut self) -> bool {
        false
    }

    /// The target of an indirect call whose function word has turned out to be this constant.
    fn resolve(&mut self, _function: u64) -> Option<Target> {
        None
    }
}

#[derive(Clone, Debug, Default)]
pub struct TargetInfo {
    pub name: String,
    /// The language or the host marked it as one to inline.
    pub declared: bool,
    /// Declared trivial.
    pub trivial: bool,
    /// A built-in with a graph.
    pub intrinsic: bool,
    /// It demands inlining.
    pub forced: bool,
    /// It refuses inlining, or `InlineOnly` excludes it.
    pub never: bool,
    /// Its size in nodes when it was last compiled alone. If that is 0, a call of it goes through an adapter.
    pub previous_size: usize,
    /// Its size in the first tier, which inlines next to nothing, or 0 if it has not been there.
    pub own_size: usize,
    /// How many call sites it has in the whole program, or 0 if that is not known.
    pub call_sites: u32,
}

/// The `compiler.` options of the same names. Sizes are in nodes, and probabilities in percent.
#[derive(Clone, Debug)]
pub struct Limits {
    pub expansion_budget: u32,
    pub inlining_budget: u32,
    pub recursion_depth: u32,
    pub use_size: bool,
    pub always_inline_intrinsics: bool,
    pub uninlined_thunk_time: u32,
    pub max_inline_insns_recursive: u32,
    pub max_inline_insns_recursive_auto: u32,
    pub max_inline_recursive_depth: u32,
    pub max_inline_recursive_depth_auto: u32,
    pub min_inline_recursive_probability: u32,
    pub max_early_inliner_iterations: u32,
    pub comdat_sharing_probability: u32,
    pub partial_inlining_entry_probability: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            expansion_budget: 12_000,
            inlining_budget: 12_000,
            recursion_depth: 2,
            use_size: false,
            always_inline_intrinsics: false,
            uninlined_thunk_time: 2,
            max_inline_insns_recursive: 450,
            max_inline_insns_recursive_auto: 450,
            max_inline_recursive_depth: 8,
            max_inline_recursive_depth_auto: 8,
            min_inline_recursive_probability: 10,
            max_early_inliner_iterations: 1,
            comdat_sharing_probability: 20,
            partial_inlining_entry_probability: 70,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallState {
    /// Never explored.
    Cutoff,
    /// Explored, and not inlined.
    Expanded,
    /// Inlined, wholly or in part.
    Inlined,
    /// Proved dead.
    Removed,
    BailedOut,
    Indirect,
}

/// How one call of the tree ended.
#[derive(Clone, Debug)]
pub struct Decision {
    pub target: Option<Target>,
    pub name: String,
    /// 1 for a call in the root.
    pub depth: u32,
    pub state: CallState,
    pub frequency: f32,
    pub size: usize,
    pub reason: &'static str,
    /// Whether its caller is the root or was inlined. The other calls were only explored.
    pub is_in_graph: bool,
    /// The callee is declared trivial, but is not.
    pub is_falsely_trivial: bool,
}

impl Display for Decision {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Decision { name, state, frequency, size, reason, .. } = self;
        let indent = self.depth.saturating_sub(1) as usize * 2;
        write!(out, "{:indent$}{name} | {state:?} | frequency {frequency:.2} | size {size} | {reason}", "")
    }
}

/// The graphs that planning has cleaned and measured so far.
pub struct Planner {
    root: (Target, Arc<Body>),
    /// Empty inside if the evaluation failed.
    callees: FxHashMap<Target, Option<Arc<Body>>>,
}

impl Planner {
    pub fn new(graph: Graph, root: Target) -> Planner {
        Planner { root: (root, Arc::new(Body::new(graph))), callees: FxHashMap::default() }
    }

    /// As [`plan`]. If the callees ask for a pause it gives itself back, and the next attempt expands no target again.
    pub fn plan(
        self,
        callees: &mut dyn Callees,
        policy: &dyn Policy,
        limits: &Limits,
    ) -> Result<(Plan, Vec<Decision>), Planner> {
        let mut tree = CallTree::new(self, callees, limits);
        policy.run(&mut tree);
        tree.finish()
    }
}

/// Decides what to inline into `graph`, the graph of `root`. The decisions list the tree in preorder.
pub fn plan(
    graph: Graph,
    root: Target,
    callees: &mut dyn Callees,
    policy: &dyn Policy,
    limits: &Limits,
) -> (Plan, Vec<Decision>) {
    let mut planner = Planner::new(graph, root);
    loop {
        match planner.plan(callees, policy, limits) {
            Ok(planned) => return planned,
            Err(paused) => planner = paused,
        }
    }
}
