//! What branches and guards teach about values, and the conditions that this settles.
//!
//! There are three kinds of fact: the range of a value, the outcome of a condition, which is entered in the value
//! numbering as a constant, and a bound on the difference of two values. Facts that contradict each other belong to
//! code that cannot run, and are ignored.

use perigord_graph::{BinaryOp, Block, Op, Value};

use super::scopes::Chain;
use super::{Builder, Form, Key, Range};

/// How far a fact is followed into the operands of a condition.
const MAX_ASSUME_DEPTH: u32 = 6;

impl Builder {
    /// The bits of a value, if they are the same whenever control reaches the end of `block`.
    #[inline]
    pub fn known(&self, block: Block, value: Value) -> Option<u64> {
        let info = &self.values[value];
        if info.form == Form::Plain && info.facts == Chain::EMPTY {
            info.range.constant()
        } else {
            self.deduce(block, value)
        }
    }

    fn deduce(&self, block: Block, value: Value) -> Option<u64> {
        let range = self.range(block, value);
        match self.graph.ops[value] {
            Op::Binary(op, a, b) if range == Range::BOOLEAN && op.is_condition() => {
                self.decide(block, op, a, b).map(u64::from)
            }
            _ => range.constant(),
        }
    }

    /// The constant that a value is known to equal, or else the value.
    #[inline]
    pub fn refine(&mut self, block: Block, value: Value) -> Value {
        self.refine_scoped(block, value).0
    }

    /// Also returns the block below which the answer holds.
    #[inline]
    pub(crate) fn refine_scoped(&mut self, block: Block, value: Value) -> (Value, Block) {
        let info = &self.values[value];
        if info.facts != Chain::EMPTY
            && let Some((scope, range)) = self.ranges.find(&self.dominators, block, info.facts)
            && let Some(bits) = range.constant()
        {
            return (self.constant(info.kind, bits), scope);
        }
        (value, self.entry())
    }

    #[inline]
    pub(crate) fn range(&self, block: Block, value: Value) -> Range {
        let own = self.recorded_range(block, value);
        if self.values[value].form == Form::Sum { self.range_of_sum(block, value, own) } else { own }
    }

    fn range_of_sum(&self, block: Block, value: Value, own: Range) -> Range {
        // More may have been learned about the operand since the sum was made.
        if let Some((base, addend)) = self.as_sum(value)
            && let Some(sum) = self.recorded_range(block, base).checked_add(Range::exactly(addend))
        {
            return own.intersection(sum).unwrap_or(own);
        }
        own
    }

    #[inline]
    fn recorded_range(&self, block: Block, value: Value) -> Range {
        let info = &self.values[value];
        self.ranges.find(&self.dominators, block, info.facts).map_or(info.range, |(_, range)| *range)
    }

    /// A value as another plus a constant, wrapping.
    pub(crate) fn as_sum(&self, value: Value) -> Option<(Value, i64)> {
        match self.graph.ops[value] {
            Op::Binary(BinaryOp::Add, base, addend) => Some((base, self.graph.as_constant(addend)? as i64)),
            _ => None,
        }
    }

    /// A value as another plus a constant, without wrapping.
    pub(crate) fn as_exact_sum(&self, block: Block, value: Value) -> (Value, i64) {
        if let Op::Binary(BinaryOp::Add, base, addend) = self.graph.ops[value]
            && let Some(bits) = self.graph.as_constant(addend)
            && self.decide(block, BinaryOp::AddOverflows, base, addend) == Some(false)
        {
            return (base, bits as i64);
        }
        (value, 0)
    }

    pub(super) fn is_boolean(&self, value: Value) -> bool {
        self.values[value].range.within(Range::BOOLEAN)
    }

    /// The outcome of a condition, if the facts settle it.
    pub(crate) fn decide(&self, block: Block, op: BinaryOp, a: Value, b: Value) -> Option<bool> {
        use BinaryOp::*;
        let (op, a, b, negated) = canonical(op, a, b);
        let recorded = || {
            let value = self.numbers.get(&self.dominators, block, &Key::Binary(op, a, b))?;
            self.recorded_range(block, value).constant().map(|bits| bits != 0)
        };
        let (x, y) = (self.range(block, a), self.range(block, b));
        let outcome = Range::decide(op, x, y).or_else(recorded).or_else(|| match op {
            Eq | Lt | UnsignedLt if a == b => Some(op == Eq),
            _ if x.constant().is_some() || y.constant().is_some() => None,
            Eq => (self.at_most(block, a, b, -1) || self.at_most(block, b, a, -1)).then_some(false),
            Lt | UnsignedLt if (op == Lt || x.low >= 0) && self.at_most(block, a, b, -1) => Some(true),
            Lt | UnsignedLt if (op == Lt || y.low >= 0) && self.at_most(block, b, a, 0) => Some(false),
            _ => None,
        });
        outcome.map(|outcome| outcome != negated)
    }

    fn at_most(&self, block: Block, a: Value, b: Value, limit: i64) -> bool {
        self.difference(block, a, b).is_some_and(|bound| bound <= limit)
    }

    /// An upper bound on the exact difference `a - b`, from comparisons of the two.
    pub(crate) fn difference(&self, block: Block, a: Value, b: Value) -> Option<i64> {
        let ((x, i), (y, j)) = (self.as_exact_sum(block, a), self.as_exact_sum(block, b));
        let bound = if x == y { 0 } else { self.differences.get(&self.dominators, block, &(x, y))? };
        bound.checked_add(i)?.checked_sub(j)
    }

    /// Records that the exact difference `a - b` is at most `bound`.
    pub(crate) fn assume_difference(&mut self, block: Block, a: Value, b: Value, bound: i64) {
        let (left, right) = (self.range(block, a), self.range(block, b));
        self.narrow(block, a, Range::new(i64::MIN, right.high.saturating_add(bound)));
        self.narrow(block, b, Range::new(left.low.saturating_sub(bound), i64::MAX));
        if left.constant().is_some() || right.constant().is_some() || self.at_most(block, a, b, bound) {
            return;
        }
        let ((x, i), (y, j)) = (self.as_exact_sum(block, a), self.as_exact_sum(block, b));
        if let Some(bound) = bound.checked_sub(i).and_then(|bound| bound.checked_add(j)) {
            self.differences.insert(block, (x, y), bound);
        }
    }

    /// Records that a word lies in `range` from here on.
    pub(crate) fn narrow(&mut self, block: Block, value: Value, range: Range) {
        let before = self.recorded_range(block, value);
        let Some(range) = before.intersection(range).filter(|&range| range != before) else { return };
        self.ranges.push(&mut self.values[value].facts, block, range);
        if let Some((base, addend)) = self.as_sum(value)
            && let Some(range) = range.checked_sub(Range::exactly(addend))
        {
            self.narrow(block, base, range);
        }
    }

    /// Records that a boolean has this outcome from here on.
    pub fn assume(&mut self, block: Block, condition: Value, outcome: bool) {
        self.assume_within(block, condition, outcome, MAX_ASSUME_DEPTH);
    }

    fn assume_within(&mut self, block: Block, condition: Value, outcome: bool, depth: u32) {
        use BinaryOp::*;
        self.narrow(block, condition, Range::exactly(outcome.into()));
        if depth == 0 {
            return;
        }
        let (inner, negated) = self.strip_negation(condition);
        if negated {
            return self.assume_within(block, inner, !outcome, depth - 1);
        }
        if let Some(parts) = self.conjuncts(condition, outcome) {
            return parts.into_iter().for_each(|part| self.assume_within(block, part, outcome, depth - 1));
        }
        let Op::Binary(op, a, b) = self.graph.ops[condition] else { return };
        if !op.is_condition() {
            return;
        }
        let (op, a, b, negated) = canonical(op, a, b);
        let outcome = outcome != negated;
        let (x, y) = (self.range(block, a), self.range(block, b));
        match (op, outcome) {
            (Eq, true) => {
                self.narrow(block, a, y);
                self.narrow(block, b, x);
            }
            (Eq, false) => {
                self.exclude(block, a, x, y);
                self.exclude(block, b, y, x);
            }
            (Lt, true) => self.assume_difference(block, a, b, -1),
            (Lt, false) => self.assume_difference(block, b, a, 0),
            (UnsignedLt, true) if y.low >= 0 => {
                self.narrow(block, a, Range::NATURAL);
                self.assume_difference(block, a, b, -1);
            }
            (UnsignedLt, false) if x.low >= 0 => {
                self.narrow(block, b, Range::NATURAL);
                self.assume_difference(block, b, a, 0);
            }
            (AddOverflows, false) => {
                if let Some(sum) = self.numbers.get(&self.dominators, block, &Key::Binary(Add, a, b)) {
                    self.narrow(block, sum, x.saturating_add(y));
                }
            }
            _ => {}
        }
        // A condition that is canonical is found under its own key, with its range.
        if negated && Range::decide(op, self.range(block, a), self.range(block, b)).is_none() {
            let outcome = self.word(outcome.into());
            self.numbers.insert(block, Key::Binary(op, a, b), outcome);
        }
    }

    /// Trims a constant off an end of the range of `value`.
    fn exclude(&mut self, block: Block, value: Value, range: Range, excluded: Range) {
        if range.constant().is_none() && excluded.constant().is_some() {
            let (low, high) = (i64::from(range.low == excluded.low), i64::from(range.high == excluded.low));
            self.narrow(block, value, Range::new(range.low + low, range.high - high));
        }
    }

    /// The two booleans that both have `outcome` exactly when `condition` has.
    pub(super) fn conjuncts(&self, condition: Value, outcome: bool) -> Option<[Value; 2]> {
        match (&self.graph.ops[condition], outcome) {
            (&Op::Binary(BinaryOp::And, a, b), true) | (&Op::Binary(BinaryOp::Or, a, b), false) => {
                (self.is_boolean(a) && self.is_boolean(b)).then_some([a, b])
            }
            _ => None,
        }
    }

    /// A boolean without its negation, and whether it had one.
    pub(super) fn strip_negation(&self, condition: Value) -> (Value, bool) {
        match self.graph.ops[condition] {
            Op::Binary(BinaryOp::Xor, inner, one) if self.graph.as_constant(one) == Some(1) => (inner, true),
            _ => (condition, false),
        }
    }
}

/// A condition without `Ne`, `Le` or `UnsignedLe`, and whether it is negated.
fn canonical(op: BinaryOp, a: Value, b: Value) -> (BinaryOp, Value, Value, bool) {
    match op {
        BinaryOp::Ne => (BinaryOp::Eq, a, b, true),
        BinaryOp::Le => (BinaryOp::Lt, b, a, true),
        BinaryOp::UnsignedLe => (BinaryOp::UnsignedLt, b, a, true),
        _ => (op, a, b, false),
    }
}
