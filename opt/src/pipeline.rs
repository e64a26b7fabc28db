//! The order of the passes. A pass that has nothing to work on is skipped, so a small graph compiles quickly.

use perigord_graph::{Cfg, Graph, Op, Terminator};

use crate::inline::Plan;
use crate::passes::{dead, diamonds, disjunctions, guards, phis, placement};
use crate::rewrite::{Inductions, Mode, can_unroll, rewrite};
use crate::{Error, Settings};

/// The most rounds of iterative escape analysis.
const MAX_ESCAPE_ROUNDS: usize = 8;
/// A graph with more nodes gets no rewrite whose only reason is that the one before may have exposed something.
const MAX_POLISHED_SIZE: usize = 1000;

/// Splices in the callees that the plan inlines, if it is more than a graph, and optimizes the result.
pub fn optimize(plan: impl Into<Plan>, settings: &Settings) -> Result<Graph, Error> {
    let mut plan = plan.into();
    let (cleaned, mut graph) = (plan.cfg.take(), plan.splice());
    check(&graph, settings, "partial evaluation and inlining")?;
    if settings.is_economical() {
        first_tier(&mut graph, cleaned.is_some());
    } else {
        let cfg = cleaned.unwrap_or_else(|| clean_in_place(&mut graph).0);
        let mut pipeline = Pipeline { graph, cfg, inductions: Inductions::default(), settings, is_unsettled: true };
        pipeline.check("cleaning")?;
        pipeline.last_tier()?;
        guards::drop_entry_poll(&mut pipeline.graph, &pipeline.cfg.order);
        dead::remove_code(&mut pipeline.graph, &pipeline.cfg);
        graph = pipeline.graph;
    }
    check(&graph, settings, "the last pass").map(|()| graph)
}

/// The back end leaves out dead code by itself, and only loops and callees bring parameters that are not needed.
fn first_tier(graph: &mut Graph, is_clean: bool) {
    let jumps_back = |block| matches!(graph.blocks[block].terminator, Terminator::Jump(to, _) if to <= block);
    if !is_clean && graph.blocks.keys().any(jumps_back) {
        phis::remove_redundant(graph, &Cfg::new(graph));
    }
    let blocks: Vec<_> = graph.blocks.keys().collect();
    guards::drop_entry_poll(graph, &blocks);
}

/// Makes guards, and removes redundant parameters and dead code, without copying the graph. What is left is a fair
/// measure of a callee's size. Branches lose their states.
pub fn clean(mut graph: Graph) -> Graph {
    clean_in_place(&mut graph);
    graph
}

/// Also returns whether it exposed something to fold.
pub(crate) fn clean_in_place(graph: &mut Graph) -> (Cfg, bool) {
    let mut cfg = Cfg::new(graph);
    if guards::convert_branches(graph, &cfg) {
        cfg = Cfg::new(graph);
    }
    let exposed = tidy(graph, &mut cfg) | guards::strengthen(graph, &cfg);
    (cfg, exposed)
}

/// Returns whether it exposed something to fold.
fn tidy(graph: &mut Graph, cfg: &mut Cfg) -> bool {
    let outcome = phis::remove_redundant(graph, cfg);
    if outcome.cut_edges {
        *cfg = Cfg::new(graph);
    }
    dead::remove_code(graph, cfg);
    if dead::join_blocks(graph, cfg) {
        *cfg = Cfg::new(graph);
    }
    outcome.replaced || outcome.cut_edges
}

struct Pipeline<'a> {
    graph: Graph,
    cfg: Cfg,
    inductions: Inductions,
    settings: &'a Settings,
    /// Whether another rewrite may find more.
    is_unsettled: bool,
}

impl Pipeline<'_> {
    fn last_tier(&mut self) -> Result<(), Error> {
        self.rewrite(Mode::Thread)?;
        if self.allocations(0) > 0 {
            self.polish()?;
            self.remove_allocations()?;
        }
        if !self.cfg.loops.is_empty() {
            let nested = self.nested_loops();
            let mut has_copied = self.rewrite(Mode::Peel)?;
            // A loop whose inner ones have all been replaced by copies is innermost now.
            if self.nested_loops() < nested {
                self.rewrite(Mode::Thread)?;
                has_copied |= self.rewrite(Mode::Peel)?;
            }
            if has_copied && self.allocations(1) > 0 {
                self.remove_allocations()?;
            }
            self.rewrite(Mode::Thread)?;
        } else if self.is_unsettled {
            self.rewrite(Mode::Thread)?;
        }
        self.polish()?;
        let has_selects = diamonds::convert(&mut self.graph, &self.cfg);
        if has_selects {
            self.cfg = Cfg::new(&self.graph);
            tidy(&mut self.graph, &mut self.cfg);
        }
        if can_unroll(&self.graph, &self.cfg) {
            self.rewrite(Mode::Unroll { expansions: self.settings.max_variable_expansions })?;
        } else if has_selects && self.is_small() {
            self.rewrite(Mode::Fold)?;
        }
        dead::remove_stores(&mut self.graph, &self.cfg);
        if disjunctions::split(&mut self.graph, &self.cfg) {
            self.cfg = Cfg::new(&self.graph);
        }
        placement::hoist(&mut self.graph, &self.cfg);
        placement::sink(&mut self.graph, &self.cfg);
        self.check("code placement")
    }

    /// Counts those that hold another.
    fn nested_loops(&self) -> usize {
        self.cfg.loops.values().filter(|data| !data.is_innermost).count()
    }

    fn is_small(&self) -> bool {
        self.cfg.order.iter().map(|&block| self.graph.blocks[block].body.len() + 1).sum::<usize>() <= MAX_POLISHED_SIZE
    }

    fn polish(&mut self) -> Result<(), Error> {
        if self.is_unsettled && self.is_small() {
            self.rewrite(Mode::Thread)?;
        }
        Ok(())
    }

    fn remove_allocations(&mut self) -> Result<(), Error> {
        let mode = Mode::Escape { charge: self.settings.charge_removed_allocations };
        self.rewrite(mode)?;
        let mut before = usize::MAX;
        for _ in 1..if self.settings.iterative_partial_escape { MAX_ESCAPE_ROUNDS } else { 1 } {
            let left = self.allocations(0);
            if left == 0 || left >= before {
                break;
            }
            before = left;
            self.rewrite(Mode::Thread)?;
            self.rewrite(mode)?;
        }
        // Fields have become values, which merges may now be threaded on.
        self.is_unsettled = true;
        Ok(())
    }

    /// Counts those inside at least `depth` loops.
    fn allocations(&self, depth: u32) -> usize {
        let blocks = self.cfg.order.iter().filter(|&&block| self.cfg.loop_depth(block) >= depth);
        let values = blocks.flat_map(|&block| &self.graph.blocks[block].body);
        values.filter(|&&value| matches!(self.graph.ops[value], Op::Alloc { .. })).count()
    }

    /// Returns whether it copied a loop.
    fn rewrite(&mut self, mode: Mode) -> Result<bool, Error> {
        let rewritten = rewrite(&self.graph, &self.cfg, &self.inductions, mode);
        (self.graph, self.inductions) = (rewritten.graph, rewritten.inductions);
        self.check(match mode {
            Mode::Fold => "folding",
            Mode::Thread => "jump threading",
            Mode::Peel => "peeling",
            Mode::Unroll { .. } => "unrolling",
            Mode::Escape { .. } => "escape analysis",
        })?;
        let (cfg, exposed) = clean_in_place(&mut self.graph);
        self.cfg = cfg;
        self.check("removing redundant parameters")?;
        self.is_unsettled = exposed || rewritten.threaded || rewritten.copied_loops;
        Ok(rewritten.copied_loops)
    }

    fn check(&self, after: &'static str) -> Result<(), Error> {
        check(&self.graph, self.settings, after)
    }
}

fn check(graph: &Graph, settings: &Settings, after: &'static str) -> Result<(), Error> {
    let limit = settings.max_graph_size;
    if graph.ops.len() + graph.blocks.len() > limit && graph.node_count() > limit {
        return Err(Error::TooLarge { nodes: graph.node_count(), limit });
    }
    match settings.verify.then(|| graph.verify()) {
        Some(Err(message)) => Err(Error::Invalid { after, message: format!("{message}\n{graph:#}") }),
        _ => Ok(()),
    }
}
