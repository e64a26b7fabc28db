//! Replaces the block parameters that are constants, copies or duplicates, folds what follows from that, and cuts the edges
//! that are never taken.
//!
//! Replaced values lose their uses but stay in their blocks until dead code is removed.

use perigord_graph::entity::PrimaryMap;
use perigord_graph::{Block, Cfg, Graph, Op, Terminator, Value, Values};
use rustc_hash::FxHashMap;

use super::constants::{Constants, Fact};

#[derive(Default)]
pub(crate) struct Outcome {
    pub replaced: bool,
    /// Whether the `Cfg` is out of date.
    pub cut_edges: bool,
}

pub(crate) fn remove_redundant(graph: &mut Graph, cfg: &Cfg) -> Outcome {
    let mut outcome = Outcome::default();
    if cfg.order.len() == 1 {
        return outcome;
    }
    let constants = Constants::find(graph, cfg, &[]);
    let live = || cfg.order.iter().copied().filter(|&block| constants.is_reachable(block));
    let mut replacements: PrimaryMap<Value, Value> = graph.ops.keys().collect();
    for block in live() {
        outcome.cut_edges |= cut_edges(graph, &constants, block);
        for index in 0..graph.blocks[block].params.len() {
            let param = graph.blocks[block].params[index];
            replacements[param] = match constants.fact(param) {
                Fact::Bits(bits) => graph.constant(graph.kind(param), bits),
                Fact::Same(value) => replacements[value],
            };
        }
        merge_duplicates(graph, cfg, &constants, block, &mut replacements);
        outcome.replaced |= graph.blocks[block].params.iter().any(|&param| replacements[param] != param);
    }
    if outcome.replaced {
        for block in live() {
            let mut body = std::mem::take(&mut graph.blocks[block].body);
            body.retain(|&mut value| {
                if let (Some(bits), true) = (constants.bits(value), graph.ops[value].is_arithmetic()) {
                    replacements[value] = graph.constant(graph.kind(value), bits);
                }
                !constants.holds(&graph.ops[value])
            });
            graph.blocks[block].body = body;
        }
        let replace = |value| replacements.get(value).copied().unwrap_or(value);
        let Graph { ops, blocks, states, .. } = graph;
        for block in live() {
            blocks[block].body.iter().for_each(|&value| ops[value].map_operands(replace));
            blocks[block].terminator.map_operands(replace);
        }
        states.values_mut().for_each(|state| state.map_own_values(replace));
    }
    outcome
}

fn cut_edges(graph: &mut Graph, constants: &Constants, block: Block) -> bool {
    let Graph { ops, blocks, .. } = graph;
    let data = &mut blocks[block];
    if constants.stops(block)
        && let Some(index) = data.body.iter().position(|&value| constants.fails(&ops[value]))
        && let Op::Guard { state, reason, .. } = ops[data.body[index]]
    {
        data.body.truncate(index);
        data.terminator = Terminator::Deoptimize { state, reason };
    } else if let Terminator::Branch { condition, then, otherwise, .. } = data.terminator
        && let Some(bits) = constants.bits(condition)
    {
        data.terminator = Terminator::Jump(if bits != 0 { then } else { otherwise }, Values::new());
    } else {
        return false;
    }
    true
}

/// Makes one of the parameters that get the same value on every edge.
fn merge_duplicates(
    graph: &Graph,
    cfg: &Cfg,
    constants: &Constants,
    block: Block,
    replacements: &mut PrimaryMap<Value, Value>,
) {
    let params = &graph.blocks[block].params;
    if block == graph.entry() || params.iter().filter(|&&param| replacements[param] == param).count() < 2 {
        return;
    }
    let mut seen: FxHashMap<Values, Value> = FxHashMap::default();
    for (index, &param) in params.iter().enumerate() {
        if replacements[param] == param {
            let edges = cfg.predecessors(block).iter().filter(|&&from| constants.is_reachable(from));
            let inputs = edges.filter_map(|&from| match graph.blocks[from].terminator {
                Terminator::Jump(_, ref arguments) => Some(replacements[arguments[index]]),
                _ => None,
            });
            let first = *seen.entry(inputs.collect()).or_insert(param);
            replacements[param] = first;
        }
    }
}
