//! Turns a branch into a guard when every path from one of its targets deoptimizes.
//!
//! The guard resumes the interpreter at the branch, so whatever the doomed paths did first is done there instead. A
//! branch without a state stays, and only learns that it is never taken.

use perigord_graph::entity::SecondaryMap;
use perigord_graph::{Block, Cfg, Effects, Graph, Op, Reason, Terminator, Values};

/// Leaves no branch with a state. Returns whether the `Cfg` is out of date.
pub(crate) fn convert_branches(graph: &mut Graph, cfg: &Cfg) -> bool {
    let mut changed = false;
    let mut doom: SecondaryMap<Block, Option<Reason>> = SecondaryMap::with_capacity(graph.blocks.len());
    for &block in cfg.order.iter().rev() {
        doom[block] = match graph.blocks[block].terminator {
            Terminator::Deoptimize { reason, .. } => Some(reason),
            Terminator::Jump(target, _) => doom[target],
            Terminator::Branch { condition, then, otherwise, ref mut probability, ref mut state } => {
                let state = state.take();
                let (expected, survivor, reason) = match (doom[then], doom[otherwise]) {
                    (None, None) => continue,
                    (Some(reason), None) => (false, otherwise, reason),
                    (_, Some(reason)) => (true, then, reason),
                };
                changed |= state.is_some() || *probability != f32::from(expected);
                *probability = f32::from(expected);
                if let Some(state) = state {
                    graph.append(block, Op::Guard { condition, expected, state, reason });
                    graph.blocks[block].terminator = Terminator::Jump(survivor, Values::new());
                }
                doom[survivor]
            }
            Terminator::Open | Terminator::Return { .. } => None,
        };
    }
    changed
}

/// Drops the entry poll of a graph that calls no guest code: it cannot recurse, and its loops poll for themselves.
pub(crate) fn drop_entry_poll(graph: &mut Graph, cfg: &Cfg) {
    let calls_guest = |op: &Op| match op {
        Op::CallHost(call) => call.effects == Effects::Guest,
        _ => matches!(op, Op::CallGuest(_)),
    };
    let Graph { ops, blocks, .. } = graph;
    if !cfg.order.iter().any(|&block| blocks[block].body.iter().any(|&value| calls_guest(&ops[value]))) {
        for &block in &cfg.order {
            blocks[block].body.retain(|&value| !matches!(ops[value], Op::Poll { entry: true, .. }));
        }
    }
}
