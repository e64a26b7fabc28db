//! A cleaned graph, and the measures that the inliner takes of it.

use perigord_graph::{BinaryOp, Block, Cfg, Effects, Graph, Op, Terminator, Value};

use crate::passes::constants::Constants;
use crate::pipeline::clean_in_place;

/// The largest start of a callee that is inlined without the rest, in nodes.
const MAX_EARLY_EXIT_SIZE: usize = 32;
/// A callee with no call and no loop is trivial if it is smaller than this, in nodes.
pub(super) const TRIVIAL_SIZE: usize = 500;

pub(super) struct Body {
    pub graph: Graph,
    pub cfg: Cfg,
    pub calls: Vec<(Block, Value)>,
    pub nodes: usize,
    pub allocates: bool,
    /// The nodes that run for each entry, without those of callees.
    pub time: f32,
}

/// The start of a graph, up to one or more returns. It has no effect, so a call of the whole may follow it.
#[derive(Clone)]
pub(super) struct EarlyExit {
    pub blocks: Vec<Block>,
    pub size: usize,
    /// How likely it is to return.
    pub probability: f32,
}

/// The code that an instruction makes, in units of one simple machine instruction.
fn code_size(op: &Op) -> usize {
    match op {
        Op::Result { .. } => 0,
        Op::Binary(BinaryOp::Div | BinaryOp::Rem | BinaryOp::UnsignedDiv | BinaryOp::UnsignedRem, ..) => 4,
        Op::Guard { .. } | Op::Poll { .. } | Op::Select(..) => 2,
        Op::Alloc { .. } | Op::Barrier { .. } | Op::Charge { .. } => 5,
        Op::CallHost(call) => 3 + call.arguments.len() + call.results as usize,
        Op::CallGuest(call) => 4 + call.arguments.len(),
        _ => 1,
    }
}

impl Body {
    pub fn new(mut graph: Graph) -> Self {
        let (cfg, _) = clean_in_place(&mut graph);
        let (mut calls, mut nodes, mut allocates) = (Vec::new(), 0, false);
        for &block in &cfg.order {
            nodes += graph.blocks[block].body.len() + 1;
            for &value in &graph.blocks[block].body {
                match graph.ops[value] {
                    Op::CallGuest(_) => calls.push((block, value)),
                    Op::Alloc { .. } => allocates = true,
                    _ => {}
                }
            }
        }
        let time = cfg.time(&graph, &cfg.order);
        Self { graph, cfg, calls, nodes, allocates, time }
    }

    pub fn is_trivial(&self) -> bool {
        self.calls.is_empty() && self.cfg.loops.is_empty() && self.nodes < TRIVIAL_SIZE
    }

    /// The size of what the constants do not fold.
    pub fn size(&self, constants: &Constants, estimates_code: bool) -> usize {
        let size = |&value: &Value| match self.graph.ops[value] {
            _ if constants.bits(value).is_some() => 0,
            Op::Guard { condition, .. } if constants.bits(condition).is_some() => 0,
            Op::Poll { entry: true, .. } => 0,
            ref op if estimates_code => code_size(op),
            _ => 1,
        };
        let blocks = self.cfg.order.iter().filter(|&&block| constants.is_reachable(block));
        blocks.map(|&block| 1 + self.graph.blocks[block].body.iter().map(size).sum::<usize>()).sum()
    }

    pub fn early_exit(&self) -> Option<EarlyExit> {
        let (graph, cfg) = (&self.graph, &self.cfg);
        let is_harmless = |&value: &Value| match &graph.ops[value] {
            Op::CallHost(call) => call.effects <= Effects::Reads,
            op => op.defines_word() || matches!(op, Op::Guard { .. } | Op::Poll { entry: true, .. }),
        };
        let (mut blocks, mut size) = (Vec::new(), 0);
        for &block in &cfg.order {
            let body = &graph.blocks[block].body;
            let follows = block == graph.entry() || cfg.predecessors(block).iter().any(|from| blocks.contains(from));
            if follows
                && size + body.len() < MAX_EARLY_EXIT_SIZE
                && cfg.loop_of(block).is_none()
                && body.iter().all(is_harmless)
            {
                blocks.push(block);
                size += body.len() + 1;
            }
        }
        // A merge may have predecessors outside, so frequencies are taken over the chosen blocks alone.
        let mut returning: Vec<(Block, f32)> = Vec::new();
        for &block in blocks.iter().rev() {
            let share = |target| returning.iter().find(|entry| entry.0 == target).map_or(0.0, |entry| entry.1);
            let probability = match graph.blocks[block].terminator {
                Terminator::Return { .. } => 1.0,
                Terminator::Jump(target, _) => share(target),
                Terminator::Branch { then, otherwise, probability, .. } => {
                    probability * share(then) + (1.0 - probability) * share(otherwise)
                }
                _ => 0.0,
            };
            if probability > 0.0 {
                returning.push((block, probability));
            }
        }
        let &(_, probability) = returning.last()?;
        let blocks: Vec<Block> = returning.iter().rev().map(|entry| entry.0).collect();
        let size = blocks.iter().map(|&block| graph.blocks[block].body.len() + 1).sum();
        Some(EarlyExit { blocks, size, probability })
    }
}
