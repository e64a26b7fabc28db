//! What a language's author can ask the compiler to show. Nothing here runs unless an option asks for it.

mod counters;
mod expansion;
mod operations;
mod warnings;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};

use perigord_graph::Graph;
use perigord_opt::inline::{CallState, Decision};
use perigord_runtime::options::{CompilerOptions, Stage};
use rustc_hash::FxHashMap;

pub(crate) use warnings::Warnings;

use crate::positions::Table;
use counters::Counters;
use expansion::{Grouping, Lowered, Totals, Tree};
use operations::Operations;

/// What one engine gathers from all its compilations, on any thread.
pub(crate) struct Insight {
    options: CompilerOptions,
    gathered: Mutex<Gathered>,
}

#[derive(Default)]
struct Gathered {
    totals: Totals,
    counters: Counters,
    inlined: FxHashMap<String, usize>,
    operations: Operations,
}

impl Insight {
    pub(crate) fn new(options: &CompilerOptions) -> Insight {
        Insight { options: options.clone(), gathered: Mutex::default() }
    }

    fn gathered(&self) -> MutexGuard<'_, Gathered> {
        self.gathered.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn needs_positions(&self) -> bool {
        let options = &self.options;
        options.node_source_positions
            || options.instrument_branches
            || options.instrument_boundaries
            || !options.trace_performance_warnings.is_empty()
            || !options.treat_performance_warnings_as_errors.is_empty()
            || [Stage::PeTier, Stage::TruffleTier, Stage::LowTier].into_iter().any(|stage| self.looks_at(stage))
    }

    /// For each way of grouping, whether it is traced at this stage and whether it is added up.
    fn wishes(&self, stage: Stage) -> [(Grouping, bool, bool); 2] {
        let options = &self.options;
        [
            (Grouping::Method, options.trace_method_expansion, options.method_expansion_statistics),
            (Grouping::Node, options.trace_node_expansion, options.node_expansion_statistics),
        ]
        .map(|(grouping, traced, added)| (grouping, traced.contains(stage), added.contains(stage)))
    }

    fn looks_at(&self, stage: Stage) -> bool {
        self.wishes(stage).iter().any(|wish| wish.1 || wish.2)
    }

    /// Shows a compilation's graph at one stage. After lowering, `lowered` says what each instruction became.
    pub(crate) fn expansion(&self, stage: Stage, name: &str, table: &Table, graph: &Graph, lowered: Option<&Lowered>) {
        for (grouping, is_traced, is_added) in self.wishes(stage).into_iter().filter(|wish| wish.1 || wish.2) {
            let tree = Tree::new(grouping, table, graph, lowered);
            if is_traced {
                tracing::info!(target: "engine", "{grouping} expansion of {name} after {stage}:{tree}");
            }
            if is_added {
                self.gathered().totals.add(stage, &tree);
            }
        }
    }

    /// Adds the counters that are asked for to a graph that has been optimized.
    pub(crate) fn instrument(&self, table: &Table, graph: &mut Graph) {
        if self.options.instrument_branches || self.options.instrument_boundaries {
            self.gathered().counters.instrument(&self.options, table, graph);
        }
    }

    pub(crate) fn count_operations(&self, graph: &Graph) {
        self.gathered().operations.add(graph);
    }

    pub(crate) fn report_operations(&self) {
        tracing::info!(target: "engine", "graph operations emitted:{}", self.gathered().operations);
    }

    pub(crate) fn reports_decisions(&self) -> bool {
        self.options.trace_inlining || self.options.trace_inlining_details
    }

    pub(crate) fn decided(&self, name: &str, decisions: &[Decision], describe: impl Fn(&Decision) -> Option<String>) {
        let options = &self.options;
        for decision in decisions {
            if options.trace_inlining_details || options.trace_inlining && decision.is_in_graph {
                let callee = describe(decision).map(|callee| format!(" | {callee}")).unwrap_or_default();
                tracing::info!(target: "engine", "inlining into {name}: {decision}{callee}");
            }
            if options.log_inlined_targets && decision.is_in_graph && decision.state == CallState::Inlined {
                *self.gathered().inlined.entry(describe(decision).unwrap_or_default()).or_default() += 1;
            }
        }
    }

    /// Says all that is due at exit.
    pub(crate) fn report(&self) {
        let gathered = self.gathered();
        if self.options.log_inlined_targets {
            let targets: BinaryHeap<_> = gathered.inlined.iter().map(|(name, &count)| (Reverse(count), name)).collect();
            let line = |(Reverse(count), name)| format!("\n{count:>8}  {name}");
            let lines: String = targets.into_sorted_vec().into_iter().map(line).collect();
            tracing::info!(target: "engine", "inlined targets, and how often:{lines}");
        }
        gathered.totals.tables().for_each(|table| tracing::info!(target: "engine", "{table}"));
        // If nobody reads standard output any more, nobody misses the counts.
        let _ = std::io::stdout().write_all(gathered.counters.report(&self.options).as_bytes());
    }
}
