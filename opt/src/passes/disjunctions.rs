//! Turns a branch on either of two comparisons into two branches, which are cheaper than two booleans. It runs late,
//! since one branch is easier to fold and to thread.

use perigord_graph::{BinaryOp, Cfg, Graph, Op, Terminator, Values};

/// How often the first comparison is taken to be the one that holds.
const FIRST_SHARE: f32 = 0.75;

/// Returns whether anything changed, which puts the `Cfg` out of date.
pub(crate) fn split(graph: &mut Graph, cfg: &Cfg) -> bool {
    let mut changed = false;
    for &block in &cfg.order {
        let Terminator::Branch { condition, then, otherwise, probability, .. } = graph.blocks[block].terminator else {
            continue;
        };
        let Op::Binary(BinaryOp::Or, first, second) = graph.ops[condition] else { continue };
        if ![first, second].iter().all(|&half| matches!(graph.ops[half], Op::Binary(op, ..) if op.is_condition())) {
            continue;
        }
        let [by_first, by_second, rest] = [(); 3].map(|()| graph.add_block());
        graph.stamp(|graph| graph.branch_place(block));
        for arm in [by_first, by_second] {
            graph.blocks[arm].terminator = Terminator::Jump(then, Values::new());
        }
        let branch = |condition, then, otherwise, probability| Terminator::Branch {
            condition,
            then,
            otherwise,
            probability,
            state: None,
        };
        let share = probability * FIRST_SHARE;
        graph.blocks[block].terminator = branch(first, by_first, rest, share);
        graph.blocks[rest].terminator = branch(second, by_second, otherwise, (probability - share) / (1.0 - share));
        changed = true;
    }
    changed
}
