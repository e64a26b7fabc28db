//! Ranges of loop parameters, which remove the bounds and overflow checks of induction variables.
//!
//! A parameter's range depends on the back edge, which is copied last. So one rewrite proves it by induction, from the
//! facts that hold on both edges into the header, and the next rewrite starts the loop with it.

use perigord_graph::entity::EntityRef;
use perigord_graph::{BinaryOp, Block, Kind, Op, Terminator, Value};
use rustc_hash::FxHashMap;

use super::{Edge, Rewriter};
use crate::builder::Range;

/// How many of a loop's comparisons are tried as limits.
const MAX_COMPARISONS: usize = 16;

#[derive(Clone, Copy)]
struct Induction {
    /// Holds on the back edge.
    next: Range,
    never_falls: bool,
    never_rises: bool,
    /// A value from before the loop, and a bound on the parameter minus that value.
    ceiling: Option<(Value, i64)>,
}

/// What is proved about the parameters of a graph's loops.
#[derive(Default)]
pub(crate) struct Inductions(FxHashMap<Value, Induction>);

impl Rewriter<'_> {
    pub(super) fn assume_inductions(&mut self, old_header: Block, entry: &Edge, start: &Edge) {
        let (before, header) = (entry.path.block, start.path.block);
        for (index, old) in self.old.blocks[old_header].params.iter().enumerate() {
            let Some(induction) = self.known_inductions.0.get(old) else { continue };
            let (initial, param) = (entry.arguments[index], start.arguments[index]);
            if initial == param || self.out.kind(param) == Kind::Float || self.out.kind(initial) == Kind::Float {
                continue;
            }
            self.out.narrow(header, param, self.out.range(before, initial).union(induction.next));
            if induction.never_falls {
                self.out.assume_difference(header, initial, param, 0);
            }
            if induction.never_rises {
                self.out.assume_difference(header, param, initial, 0);
            }
            if let Some((limit, bound)) = induction.ceiling.filter(|&(limit, _)| self.definitions.is_defined(limit)) {
                let limit = self.lookup(before, limit);
                if self.out.kind(limit) == Kind::Word && self.address_in(limit).is_none() {
                    self.out.assume_difference(header, param, limit, bound);
                }
            }
        }
    }

    /// Looks at a finished new loop, whose values start at `first`.
    pub(super) fn find_inductions(&mut self, before: Block, header: Block, latch: Block, first: Value) {
        let (out, graph) = (&self.out, self.out.graph());
        let (Terminator::Jump(_, initial), Terminator::Jump(_, next)) =
            (&graph.blocks[before].terminator, &graph.blocks[latch].terminator)
        else {
            return;
        };
        let is_outside = |value| out.dominators().dominates(out.block_of(value), before);
        let comparisons = (first.index()..graph.ops.len()).filter_map(|index| match graph.ops[Value::new(index)] {
            Op::Binary(BinaryOp::Lt | BinaryOp::Le, a, b) if is_outside(a) != is_outside(b) => {
                Some(if is_outside(a) { a } else { b }).filter(|&limit| graph.as_constant(limit).is_none())
            }
            _ => None,
        });
        let limits: Vec<Value> = comparisons.take(MAX_COMPARISONS).collect();
        let difference = |block, a, b| {
            let by_ranges = out.range(block, a).high.checked_sub(out.range(block, b).low);
            out.difference(block, a, b).into_iter().chain(by_ranges).min()
        };
        for ((&param, &initial), &next) in graph.blocks[header].params.iter().zip(initial).zip(next) {
            if out.kind(param) == Kind::Float {
                continue;
            }
            let step = match graph.ops[next] {
                Op::Binary(BinaryOp::Add, a, b)
                    if (a == param || b == param) && out.decide(latch, BinaryOp::AddOverflows, a, b) == Some(false) =>
                {
                    out.range(latch, if a == param { b } else { a })
                }
                _ => Range::ALL,
            };
            let ceiling = limits.iter().find_map(|&limit| {
                let bound = difference(before, initial, limit)?.max(difference(latch, next, limit)?);
                (bound <= 1).then_some((limit, bound))
            });
            let induction = Induction {
                next: out.range(latch, next),
                never_falls: step.low >= 0,
                never_rises: step.high <= 0,
                ceiling,
            };
            self.found_inductions.0.insert(param, induction);
        }
    }
}
