//! What steers the optimizer, and how it can fail.

use std::fmt::{self, Display};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    First,
    Last,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub tier: Tier,
    /// `FirstTierUseEconomy`: the first tier runs the short pipeline.
    pub first_tier_use_economy: bool,
    /// `IterativePartialEscape`: repeat escape analysis and folding while allocations go.
    pub iterative_partial_escape: bool,
    /// Charge removed allocations to the collector's budget, because the guest can observe collections.
    pub charge_removed_allocations: bool,
    /// `MaximumGraalGraphSize`, in nodes.
    pub max_graph_size: usize,
    /// `MaxVariableExpansionsInUnroller`.
    pub max_variable_expansions: u32,
    /// Run the verifier between passes.
    pub verify: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            tier: Tier::Last,
            first_tier_use_economy: true,
            iterative_partial_escape: false,
            charge_removed_allocations: false,
            max_graph_size: 150_000,
            max_variable_expansions: 1,
            verify: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// A bailout.
    TooLarge { nodes: usize, limit: usize },
    /// A fault of the compiler, which the verifier found. The message ends with the graph.
    Invalid { after: &'static str, message: String },
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::TooLarge { nodes, limit } => write!(out, "the graph has {nodes} nodes, and the limit is {limit}"),
            Error::Invalid { after, message } => write!(out, "the graph is invalid after {after}: {message}"),
        }
    }
}

impl std::error::Error for Error {}

impl Settings {
    /// Whether the graph is only cleaned.
    pub fn is_economical(&self) -> bool {
        self.tier == Tier::First && self.first_tier_use_economy
    }
}
