//! Copies the start of a merge block into those of its predecessors in which its next test has a known outcome.
//!
//! This is how a boolean, an `Option` or a type tag that was merged only to be tested again disappears. For a branch,
//! each edge then goes straight to its target. For a guard, the edges meet again just after it, without those on which
//! it fails.

use perigord_graph::{BinaryOp, Block, Op, Terminator, Value};
use smallvec::SmallVec;

use super::escape::Liveness;
use super::{Edge, Rewriter};

/// The most instructions that are copied to reach a test.
const MAX_COPIED: usize = 12;
/// Arithmetic up to this length is copied for each edge, so that the edges stay apart for the next test too.
const MAX_COPIED_PER_EDGE: usize = 3;
/// A merge with more edges is left alone.
const MAX_EDGES: usize = 24;
/// How deep the operands of a test are evaluated.
const MAX_DEPTH: u32 = 4;

type Outcomes = SmallVec<[Option<bool>; 4]>;

impl Rewriter<'_> {
    pub(super) fn thread(&mut self, block: Block, mut edges: Vec<Edge>) {
        let data = &self.old.blocks[block];
        if data.body.is_empty() && edges.len() <= MAX_EDGES && matches!(data.terminator, Terminator::Jump(..)) {
            return edges.into_iter().for_each(|edge| self.copy_block(block, edge));
        }
        let mut start = 0;
        while let Some((end, condition, outcomes)) = self.find_test(block, start, &edges) {
            self.threaded = true;
            let prefix = &data.body[start..end];
            let is_tiny =
                prefix.len() <= MAX_COPIED_PER_EDGE && prefix.iter().all(|&value| self.old.ops[value].is_arithmetic());
            // Where the test is of a merged boolean, each comparison that makes it can feed a branch of its own.
            let is_direct = prefix.is_empty() && data.params.contains(&condition);
            let mut groups: Vec<(Option<bool>, Vec<Edge>)> = Vec::new();
            for (edge, outcome) in edges.drain(..).zip(outcomes) {
                let stays_apart = if outcome.is_some() { is_tiny } else { is_direct };
                match groups.iter_mut().find(|group| !stays_apart && group.0 == outcome) {
                    Some(group) => group.1.push(edge),
                    None => groups.push((outcome, vec![edge])),
                }
            }
            for (outcome, group) in groups {
                let edge = self.merge(block, group, Liveness::From(self.position));
                let mut path = self.bind(block, edge);
                if !self.copy_instructions(&mut path, prefix) {
                    continue;
                }
                if let Some(outcome) = outcome {
                    let condition = self.condition(&mut path, condition);
                    self.out.assume(path.block, condition, outcome);
                }
                if end == data.body.len() {
                    self.copy_terminator(path, &data.terminator);
                } else if self.copy_instructions(&mut path, &data.body[end..=end]) {
                    edges.push(Edge { path, arguments: SmallVec::new() });
                }
            }
            start = end + 1;
        }
        if !edges.is_empty() {
            let edge = self.merge(block, edges, Liveness::From(self.position));
            let path = self.bind(block, edge);
            self.copy_from(block, start, path);
        }
    }

    /// The index and condition of the first test from `start` on that is worth copying, and its outcome on each edge.
    fn find_test(&mut self, block: Block, start: usize, edges: &[Edge]) -> Option<(usize, Value, Outcomes)> {
        let data = &self.old.blocks[block];
        if !(2..=MAX_EDGES).contains(&edges.len()) {
            return None;
        }
        for end in start..=data.body.len().min(MAX_COPIED) {
            let (condition, expected) = match (data.body.get(end).map(|&value| &self.old.ops[value]), &data.terminator)
            {
                (Some(&Op::Guard { condition, expected, .. }), _) => (condition, Some(expected)),
                (None, &Terminator::Branch { condition, .. }) => (condition, None),
                (Some(Op::CallHost(_) | Op::CallGuest(_) | Op::Poll { .. }) | None, _) => return None,
                _ => continue,
            };
            let prefix = &data.body[start..end];
            let outcome = |edge: &Edge| {
                let value = self.guess(block, prefix, edge, condition, MAX_DEPTH)?;
                self.out.known(edge.path.block, value).map(|bits| bits != 0)
            };
            let outcomes: Outcomes = edges.iter().map(outcome).collect();
            let is_direct = prefix.is_empty() && data.params.contains(&condition);
            let pays = match expected {
                Some(expected) => {
                    outcomes.contains(&Some(!expected))
                        || outcomes.contains(&Some(expected)) && self.tests_param(block, condition)
                }
                None => outcomes.iter().any(Option::is_some),
            };
            if pays || is_direct {
                return Some((end, condition, outcomes));
            }
        }
        None
    }

    fn tests_param(&self, block: Block, condition: Value) -> bool {
        let mut found = false;
        self.old.ops[condition].for_each_operand(|operand| found |= self.old.blocks[block].params.contains(&operand));
        found
    }

    /// Evaluates an old value without copying anything. `prefix` holds the instructions that are not copied yet.
    fn guess(&mut self, block: Block, prefix: &[Value], edge: &Edge, old: Value, depth: u32) -> Option<Value> {
        let at = edge.path.block;
        let mut passed = self.old.blocks[block].params.iter().zip(&edge.arguments);
        if let Some((_, &argument)) = passed.find(|(param, _)| **param == old) {
            return Some(argument);
        }
        if !prefix.contains(&old) {
            return Some(self.lookup(at, old));
        }
        let (ops, op) = (&self.old.ops, &self.old.ops[old]);
        let is_condition = |value| matches!(ops[value], Op::Binary(op, ..) if op.is_condition());
        let mut operand = |old| self.guess(block, prefix, edge, old, depth.checked_sub(1)?);
        let bits = match *op {
            Op::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b) if [a, b].iter().all(|&side| is_condition(side)) => {
                let sides = [operand(a), operand(b)].map(|side| self.out.known(at, side?));
                let absorbing = Some(u64::from(op == BinaryOp::Or));
                if sides.contains(&absorbing) { absorbing } else { sides[0].and(sides[1]) }
            }
            Op::Unary(op, a) => operand(a).and_then(|a| self.out.known(at, a)).map(|a| op.apply(a)),
            Op::Binary(op, a, b) => {
                operand(a).zip(operand(b)).and_then(|(a, b)| match self.out.known(at, a).zip(self.out.known(at, b)) {
                    Some((a, b)) => Some(op.apply(a, b)),
                    None if op.is_condition() => self.out.decide(at, op, a, b).map(u64::from),
                    None => None,
                })
            }
            _ => None,
        };
        bits.map(|bits| self.out.word(bits))
    }
}
