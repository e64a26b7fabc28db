//! Moves arithmetic to where it runs least: out of the loops that do not change it, and down to the cold blocks that
//! alone use it. Arithmetic is total, so it may run where it did not before.

use std::mem;

use perigord_graph::entity::{EntityRef, SecondaryMap};
use perigord_graph::{Block, Cfg, Graph, Op, State, Value};

/// A value sinks only to a block that runs at most this share of the time. That is less than half, which may be a
/// mere guess.
const MAX_SINK_SHARE: f32 = 0.3;

/// Conditions stay, since a back end fuses them with their users for nothing.
pub(crate) fn hoist(graph: &mut Graph, cfg: &Cfg) {
    if cfg.loops.is_empty() {
        return;
    }
    let mut homes = vec![graph.entry(); graph.ops.len()];
    let Graph { ops, blocks, .. } = graph;
    for &block in &cfg.order {
        blocks[block].params.iter().for_each(|param| homes[param.index()] = block);
        let mut body = mem::take(&mut blocks[block].body);
        body.retain(|&mut value| {
            let op = &ops[value];
            let mut home = block;
            let movable = op.is_arithmetic() && !matches!(op, Op::Binary(op, ..) if op.is_condition());
            let mut around = cfg.loop_of(block).filter(|_| movable);
            while let Some(this) = around {
                let mut invariant = true;
                op.for_each_operand(|operand| invariant &= !cfg.contains(this, homes[operand.index()]));
                let before = cfg.dominator(cfg.loops[this].header);
                if invariant && cfg.frequency(before) < cfg.frequency(home) {
                    home = before;
                }
                around = cfg.loops[this].parent.filter(|_| invariant);
            }
            homes[value.index()] = home;
            if home != block {
                blocks[home].body.push(value);
            }
            home == block
        });
        blocks[block].body = body;
    }
}

/// For each value, the lowest blocks that dominate its uses.
struct Uses<'a> {
    cfg: &'a Cfg,
    /// Uses that need the value computed.
    real: Vec<Option<Block>>,
    /// Uses in states, direct or through other arithmetic, which a back end computes only when the state is read.
    lazy: Vec<Option<Block>>,
}

impl Uses<'_> {
    fn note(&mut self, value: Value, block: Block, is_real: bool) {
        let lowest = &mut (if is_real { &mut self.real } else { &mut self.lazy })[value.index()];
        *lowest = Some(lowest.map_or(block, |other| self.cfg.common_dominator(block, other)));
    }

    fn note_states(&mut self, graph: &Graph) {
        let mut lowest: SecondaryMap<State, Option<Block>> = SecondaryMap::with_capacity(graph.states.len());
        for &block in &self.cfg.order {
            let data = &graph.blocks[block];
            for state in data.body.iter().map(|&value| graph.ops[value].state()).chain([data.terminator.state()]) {
                let mut next = state;
                while let Some(state) = next {
                    lowest[state] = Some(lowest[state].map_or(block, |other| self.cfg.common_dominator(other, block)));
                    next = graph.states[state].parent;
                }
            }
        }
        for (state, data) in graph.states.iter() {
            if let Some(block) = lowest[state] {
                let arithmetic = data.own_values().filter(|&value| graph.ops[value].is_arithmetic());
                arithmetic.for_each(|value| self.note(value, block, false));
            }
        }
    }

    /// The coldest block from `home` down to the real uses of a value, if it is cold enough and in no other loop.
    fn destination(&self, value: Value, home: Block) -> Option<Block> {
        let cfg = self.cfg;
        let mut target = self.real[value.index()]?;
        while let Some(inner) = cfg.loop_of(target).filter(|&inner| !cfg.contains(inner, home)) {
            target = cfg.dominator(cfg.loops[inner].header);
        }
        (cfg.frequency(target) <= cfg.frequency(home) * MAX_SINK_SHARE && target != home).then_some(target)
    }
}

/// A value that states above its real uses need as well is copied, and the original then serves only them.
pub(crate) fn sink(graph: &mut Graph, cfg: &Cfg) {
    if cfg.order.len() == 1 {
        return;
    }
    let mut uses = Uses { cfg, real: vec![None; graph.ops.len()], lazy: vec![None; graph.ops.len()] };
    uses.note_states(graph);
    let mut arrivals: SecondaryMap<Block, Vec<Value>> = SecondaryMap::new();
    let mut copies: SecondaryMap<Value, Option<Value>> = SecondaryMap::new();
    let mut only_lazy: SecondaryMap<Value, bool> = SecondaryMap::new();
    for &block in cfg.order.iter().rev() {
        let Graph { ops, blocks, .. } = graph;
        let mut note = |operand: Value| uses.note(operand, block, true);
        blocks[block].terminator.for_each_operand(|operand| {
            if ops[operand].is_arithmetic() {
                note(operand)
            }
        });
        let body = &mut blocks[block].body;
        body.reverse();
        body.retain(|&mut value| {
            let is_arithmetic = ops[value].is_arithmetic();
            let target = uses.destination(value, block).filter(|_| is_arithmetic);
            let stays =
                target.is_none_or(|target| uses.lazy[value.index()].is_some_and(|lazy| !cfg.dominates(target, lazy)));
            let is_real = !is_arithmetic || (target.is_none() && uses.real[value.index()].is_some());
            if let Some(target) = target {
                let moved = if stays { *copies[value].insert(ops.push(ops[value].clone())) } else { value };
                arrivals[target].push(moved);
            }
            if stays && !is_real {
                only_lazy[value] = true;
            }
            ops[value].for_each_operand(|operand| {
                if ops[operand].is_arithmetic() {
                    target.into_iter().for_each(|target| uses.note(operand, target, true));
                    if stays {
                        uses.note(operand, block, is_real);
                    }
                }
            });
            stays
        });
        body.reverse();
    }
    let Graph { ops, blocks, .. } = graph;
    for &block in &cfg.order {
        let data = &mut blocks[block];
        data.body.insert_many(0, arrivals[block].drain(..).rev());
        if !copies.is_empty() {
            let copy = |value| copies[value].unwrap_or(value);
            data.body.iter().filter(|&&value| !only_lazy[value]).for_each(|&value| ops[value].map_operands(copy));
            data.terminator.map_operands(copy);
        }
    }
}
