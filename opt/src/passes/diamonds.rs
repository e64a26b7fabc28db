//! Turns a branch whose arms only choose between a few words into selects, when it is too even to predict.

use std::mem;

use perigord_graph::{BinaryOp, Block, Cfg, Graph, Kind, Op, Terminator, Value, Values};

/// A branch whose rarer outcome is less likely than this is left to the processor's predictor.
const MIN_RARER_PROBABILITY: f32 = 0.2;
/// The most instructions, of both arms together, that would run in vain.
const MAX_SPECULATED: usize = 3;
const MAX_SELECTS: usize = 2;

/// Returns whether anything changed, which puts the `Cfg` out of date.
pub(crate) fn convert(graph: &mut Graph, cfg: &Cfg) -> bool {
    let mut changed = false;
    for &block in cfg.order.iter().rev() {
        changed |= convert_one(graph, block).is_some();
    }
    changed
}

fn is_cheap(op: &Op) -> bool {
    use BinaryOp::*;
    match *op {
        Op::Binary(op, ..) => op.operand_kind() == Kind::Word && !matches!(op, Div | Rem | UnsignedDiv | UnsignedRem),
        _ => false,
    }
}

fn convert_one(graph: &mut Graph, block: Block) -> Option<()> {
    let Terminator::Branch { condition, then, otherwise, probability, .. } = graph.blocks[block].terminator else {
        return None;
    };
    let (Terminator::Jump(merge, left), Terminator::Jump(other, right)) =
        (&graph.blocks[then].terminator, &graph.blocks[otherwise].terminator)
    else {
        return None;
    };
    let speculated = || graph.blocks[then].body.iter().chain(&graph.blocks[otherwise].body);
    let choices = || left.iter().zip(right).filter(|(a, b)| a != b);
    let is_empty = speculated().next().is_none() && choices().next().is_none();
    let pays = probability.min(1.0 - probability) >= MIN_RARER_PROBABILITY
        && speculated().count() <= MAX_SPECULATED
        && speculated().all(|&value| is_cheap(&graph.ops[value]))
        && choices().count() <= MAX_SELECTS
        && choices().all(|(&a, _)| graph.kind(a) == Kind::Word);
    if merge != other || !(is_empty || pays) {
        return None;
    }
    let (merge, pairs): (Block, Vec<(Value, Value)>) =
        (*merge, left.iter().copied().zip(right.iter().copied()).collect());
    for arm in [then, otherwise] {
        let body = mem::take(&mut graph.blocks[arm].body);
        graph.blocks[block].body.extend(body);
    }
    let choose = |(a, b)| if a == b { a } else { graph.append(block, Op::Select(condition, a, b)) };
    let arguments: Values = pairs.into_iter().map(choose).collect();
    graph.blocks[block].terminator = Terminator::Jump(merge, arguments);
    Some(())
}
