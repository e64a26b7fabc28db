//! Turns a branch into a guard when every path from one of its targets deoptimizes.
//!
//! The guard resumes the interpreter at the branch, so whatever the doomed paths did first is done there instead. A
//! branch without a state borrows that of an earlier guard, if there was no effect since. Otherwise it stays, and only
//! learns that it is never taken.

use perigord_graph::entity::{EntityRef, SecondaryMap};
use perigord_graph::{BinaryOp, Block, Cfg, Effects, Graph, Op, Reason, State, Terminator, Value, Values};
use rustc_hash::FxHashMap;

/// The probability of a branch that has no profile.
const UNPROFILED: f32 = 0.5;
/// How likely such a branch is taken to be to leave its loop.
const UNPROFILED_EXIT: f32 = 1.0 / 32.0;

/// The most blocks and instructions that are searched for an earlier guard.
const MAX_REPLAYED: usize = 32;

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
                    (None, None) => {
                        let stays = |target| cfg.loop_of(block).is_some_and(|around| cfg.contains(around, target));
                        if *probability == UNPROFILED && stays(then) != stays(otherwise) {
                            *probability = if stays(then) { 1.0 - UNPROFILED_EXIT } else { UNPROFILED_EXIT };
                            changed = true;
                        }
                        continue;
                    }
                    (Some(reason), None) => (false, otherwise, reason),
                    (_, Some(reason)) => (true, then, reason),
                };
                changed |= std::mem::replace(probability, f32::from(expected)) != f32::from(expected);
                if let Some(state) = state.or_else(|| replay_state(graph, cfg, block)) {
                    changed = true;
                    graph.append(block, Op::Guard { condition, expected, state, reason });
                    graph.stamp(|graph| graph.branch_place(block));
                    graph.blocks[block].terminator = Terminator::Jump(survivor, Values::new());
                }
                doom[survivor]
            }
            Terminator::Open | Terminator::Return { .. } => None,
        };
    }
    changed
}

/// The same for a graph in which only back edges lead to a block of a lower number, and every branch has a state. It
/// needs no `Cfg`, and joins each guard's block to the one that follows it.
pub fn convert_evaluated_branches(graph: &mut Graph) {
    let mut doom: Vec<Option<Reason>> = vec![None; graph.blocks.len()];
    let mut continues = vec![false; graph.blocks.len()];
    for block in graph.blocks.keys().rev() {
        doom[block.index()] = match graph.blocks[block].terminator {
            Terminator::Deoptimize { reason, .. } => Some(reason),
            Terminator::Jump(target, _) => doom[target.index()],
            Terminator::Branch { condition, then, otherwise, state: Some(state), .. } => {
                let (expected, survivor, reason) = match (doom[then.index()], doom[otherwise.index()]) {
                    (None, None) => continue,
                    (Some(reason), None) => (false, otherwise, reason),
                    (_, Some(reason)) => (true, then, reason),
                };
                graph.append(block, Op::Guard { condition, expected, state, reason });
                graph.stamp(|graph| graph.branch_place(block));
                graph.blocks[block].terminator = Terminator::Jump(survivor, Values::new());
                continues[block.index()] = true;
                doom[survivor.index()]
            }
            _ => None,
        };
    }
    for block in graph.blocks.keys() {
        let mut last = block;
        while std::mem::take(&mut continues[last.index()])
            && let Terminator::Jump(next, _) = graph.blocks[block].terminator
        {
            graph.absorb(block, next);
            last = next;
        }
    }
}

/// The state of the last guard before the end of a block, if nothing that came after it had an effect.
fn replay_state(graph: &Graph, cfg: &Cfg, block: Block) -> Option<State> {
    let sole_predecessor = |&block: &Block| if let [from] = *cfg.predecessors(block) { Some(from) } else { None };
    let blocks = std::iter::successors(Some(block), sole_predecessor).take(MAX_REPLAYED);
    let ops = blocks.flat_map(|block| graph.blocks[block].body.iter().rev()).map(|&value| &graph.ops[value]);
    match ops.take(MAX_REPLAYED).find(|op| !op.defines_word())? {
        Op::Guard { state, .. } => Some(*state),
        _ => None,
    }
}

/// Where a block tests a value and later requires it to be one constant, the first test requires that at once. Returns
/// whether any did, which leaves the later tests to be folded.
pub(crate) fn strengthen(graph: &mut Graph, cfg: &Cfg) -> bool {
    let mut first_tests: FxHashMap<Value, usize> = FxHashMap::default();
    let mut moves = Vec::new();
    let mut changed = false;
    for &block in &cfg.order {
        first_tests.clear();
        for (index, &value) in graph.blocks[block].body.iter().enumerate() {
            let Some(test) = Test::of(graph, value) else { continue };
            let first = *first_tests.entry(test.subject).or_insert(index);
            let is_weaker = |earlier: Test| !earlier.is_exact() && earlier.passes(test.constant);
            if test.is_exact() && Test::of(graph, graph.blocks[block].body[first]).is_some_and(is_weaker) {
                moves.push((first, graph.ops[value].clone()));
                first_tests.insert(test.subject, index);
            }
        }
        moves.sort_by_key(|&(index, _)| index);
        while let Some((index, Op::Guard { condition, expected, reason, .. })) = moves.pop() {
            let (guard, condition) = (graph.blocks[block].body[index], graph.ops.push(graph.ops[condition].clone()));
            if let Some(state) = graph.ops[guard].state() {
                graph.ops[guard] = Op::Guard { condition, expected, state, reason };
                graph.blocks[block].body.insert(index, condition);
                changed = true;
            }
        }
    }
    changed
}

/// A guard that compares a word with a constant.
#[derive(Clone, Copy)]
struct Test {
    op: BinaryOp,
    subject: Value,
    constant: u64,
    is_reversed: bool,
    expected: bool,
}

impl Test {
    fn of(graph: &Graph, value: Value) -> Option<Test> {
        let Op::Guard { condition, expected, .. } = graph.ops[value] else { return None };
        let Op::Binary(op, a, b) = graph.ops[condition] else { return None };
        let is_reversed = graph.as_constant(a).is_some();
        let (subject, constant) = if is_reversed { (b, a) } else { (a, b) };
        Some(Test { op, subject, constant: graph.as_constant(constant)?, is_reversed, expected })
    }

    /// Whether only the constant passes.
    fn is_exact(self) -> bool {
        matches!((self.op, self.expected), (BinaryOp::Eq, true) | (BinaryOp::Ne, false))
    }

    fn passes(self, word: u64) -> bool {
        let (a, b) = if self.is_reversed { (self.constant, word) } else { (word, self.constant) };
        self.op.apply(a, b) == u64::from(self.expected)
    }
}

/// Drops the entry poll of a graph that calls no guest code: it cannot recurse, and its loops poll for themselves.
pub(crate) fn drop_entry_poll(graph: &mut Graph, order: &[Block]) {
    let calls_guest = |op: &Op| match op {
        Op::CallHost(call) => call.effects == Effects::Guest,
        _ => matches!(op, Op::CallGuest(_)),
    };
    let Graph { ops, blocks, .. } = graph;
    if !order.iter().any(|&block| blocks[block].body.iter().any(|&value| calls_guest(&ops[value]))) {
        for &block in order {
            blocks[block].body.retain(|&mut value| !matches!(ops[value], Op::Poll { entry: true, .. }));
        }
    }
}
