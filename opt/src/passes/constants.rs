//! Finds constants, copies and dead blocks together, hoping for the best about loops.
//!
//! A header's parameter is taken to keep its first value until a back edge shows otherwise; then the loop is gone
//! through again. What was disproved stays so, which bounds the passes over an inner loop by a sum, not a product.

use std::ops::Range;

use perigord_graph::entity::{EntityRef, EntitySet, PrimaryMap};
use perigord_graph::{Block, Cfg, Graph, Loop, Op, Terminator, Value};

/// After this many passes over a loop, all of its parameters are taken to vary.
const MAX_LOOP_PASSES: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Fact {
    Bits(u64),
    /// Equal to this value, which may be the one in question.
    Same(Value),
}

pub(crate) struct Constants {
    facts: PrimaryMap<Value, Fact>,
    /// Whether control can enter each block, and whether it can get to its terminator.
    progress: Vec<(bool, bool)>,
    varying: EntitySet<Value>,
}

impl Constants {
    /// `arguments` are what is known of the graph's first parameters.
    pub fn find(graph: &Graph, cfg: &Cfg, arguments: &[Option<u64>]) -> Self {
        let initial =
            |(value, op): (Value, &Op)| if let Op::Const(_, bits) = *op { Fact::Bits(bits) } else { Fact::Same(value) };
        let facts = graph.ops.iter().map(initial).collect();
        let mut constants =
            Self { facts, progress: vec![(false, false); graph.blocks.len()], varying: EntitySet::new() };
        for (&param, argument) in graph.blocks[graph.entry()].params.iter().zip(arguments) {
            constants.facts[param] = argument.map_or(Fact::Same(param), Fact::Bits);
        }
        constants.visit(graph, cfg, 0..cfg.order.len());
        constants
    }

    pub fn fact(&self, value: Value) -> Fact {
        self.facts[value]
    }

    pub fn bits(&self, value: Value) -> Option<u64> {
        match self.facts[value] {
            Fact::Bits(bits) => Some(bits),
            Fact::Same(_) => None,
        }
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.progress[block.index()].0
    }

    /// Whether a guard in the block always fails.
    pub fn stops(&self, block: Block) -> bool {
        self.progress[block.index()] == (true, false)
    }

    /// Whether the instruction is a guard that always fails.
    pub fn fails(&self, op: &Op) -> bool {
        matches!(*op, Op::Guard { condition, expected, .. } if self.bits(condition) == Some((!expected).into()))
    }

    /// Whether the instruction is a guard that never fails.
    pub fn holds(&self, op: &Op) -> bool {
        matches!(*op, Op::Guard { condition, expected, .. } if self.bits(condition) == Some(expected.into()))
    }

    /// Visits blocks in order. The first is not treated as a loop's header.
    fn visit(&mut self, graph: &Graph, cfg: &Cfg, positions: Range<usize>) {
        self.block(graph, cfg, cfg.order[positions.start]);
        let mut position = positions.start + 1;
        while position < positions.end {
            let block = cfg.order[position];
            if let Some(inner) = cfg.loop_headed_by(block) {
                self.settle(graph, cfg, inner);
                position = cfg.loops[inner].blocks.end;
            } else {
                self.block(graph, cfg, block);
                position += 1;
            }
        }
    }

    fn settle(&mut self, graph: &Graph, cfg: &Cfg, this: Loop) {
        let header = cfg.loops[this].header;
        if let [entry, .., latch] = *cfg.predecessors(header)
            && let Terminator::Jump(_, initial) = &graph.blocks[entry].terminator
            && let Terminator::Jump(_, next) = &graph.blocks[latch].terminator
        {
            // Hoping about a word that each pass computes or loads would nearly always cost a pass in vain.
            for ((&param, initial), next) in graph.blocks[header].params.iter().zip(initial).zip(next) {
                if initial != next && !matches!(graph.ops[*next], Op::Param(_) | Op::Const(..) | Op::Select(..)) {
                    self.varying.insert(param);
                }
            }
        }
        for pass in 1.. {
            self.visit(graph, cfg, cfg.loops[this].blocks.clone());
            let mut disproved = false;
            for &latch in cfg.predecessors(header).iter().filter(|&&from| cfg.is_back_edge(from, header)) {
                let Some(arguments) = self.arguments(graph, latch, header) else { continue };
                for (&param, &argument) in graph.blocks[header].params.iter().zip(arguments) {
                    if pass >= MAX_LOOP_PASSES || self.facts[argument] != self.facts[param] {
                        disproved |= self.varying.insert(param);
                    }
                }
            }
            if !disproved {
                return;
            }
        }
    }

    /// What an edge passes, if control can take it.
    fn arguments<'g>(&self, graph: &'g Graph, from: Block, to: Block) -> Option<&'g [Value]> {
        match graph.blocks[from].terminator {
            _ if !self.progress[from.index()].1 => None,
            Terminator::Jump(_, ref arguments) => Some(arguments),
            Terminator::Branch { condition, then, .. } => {
                self.bits(condition).is_none_or(|bits| (bits != 0) == (then == to)).then_some(&[])
            }
            _ => None,
        }
    }

    fn block(&mut self, graph: &Graph, cfg: &Cfg, block: Block) {
        let data = &graph.blocks[block];
        let mut reached = block == graph.entry();
        for &from in cfg.predecessors(block).iter().filter(|&&from| !cfg.is_back_edge(from, block)) {
            let Some(arguments) = self.arguments(graph, from, block) else { continue };
            for (&param, &argument) in data.params.iter().zip(arguments) {
                let fact = self.facts[argument];
                let varies = self.varying.contains(param) || (reached && self.facts[param] != fact);
                self.facts[param] = if varies { Fact::Same(param) } else { fact };
            }
            reached = true;
        }
        let finishes = reached && data.body.iter().all(|&value| self.instruction(value, &graph.ops[value]));
        self.progress[block.index()] = (reached, finishes);
    }

    /// Returns whether control can go on.
    fn instruction(&mut self, value: Value, op: &Op) -> bool {
        let fact = match *op {
            Op::Unary(op, a) => self.bits(a).map(|a| Fact::Bits(op.apply(a))),
            Op::Binary(op, a, b) => self.bits(a).zip(self.bits(b)).map(|(a, b)| Fact::Bits(op.apply(a, b))),
            Op::Select(condition, a, b) => match self.bits(condition) {
                Some(bits) => Some(self.facts[if bits != 0 { a } else { b }]),
                None => (self.facts[a] == self.facts[b]).then_some(self.facts[a]),
            },
            _ => return !self.fails(op),
        };
        self.facts[value] = fact.unwrap_or(Fact::Same(value));
        true
    }
}
