//! Constant folding and algebra. No rule changes a floating-point result.
//!
//! In the canonical form a commutative operation has its constant on the right, a constant is added and never
//! subtracted, and a constant part of an address is in the access's offset.

use perigord_graph::BinaryOp::{self, *};
use perigord_graph::{Access, Block, Kind, Op, UnaryOp, Value};

use super::range::fill;
use super::{Builder, Key, Range};

/// How deep an address is searched for constant parts.
const MAX_ADDRESS_DEPTH: u32 = 3;
/// Offsets stay this far inside 32 bits, so that a back end can add to them.
const MAX_OFFSET: i64 = 1 << 30;

impl Builder {
    #[inline]
    pub(super) fn operand(&mut self, block: Block, value: Value, kind: Kind) -> Value {
        let value = self.refine(block, value);
        self.cast(block, value, kind)
    }

    pub fn unary(&mut self, block: Block, op: UnaryOp, a: Value) -> Value {
        use UnaryOp::*;
        let kind = op.result_kind();
        let is_cast = matches!(op, FloatToBits | BitsToFloat);
        if is_cast && self.kind(a) == kind {
            return a;
        }
        let a = self.operand(block, a, op.operand_kind());
        let range = match (op, &self.graph.ops[a]) {
            (_, &Op::Const(_, bits)) => return self.constant(kind, op.apply(bits)),
            (_, &Op::Unary(FloatToBits | BitsToFloat, source)) if is_cast => return source,
            (FloatNeg, &Op::Unary(FloatNeg, source)) => return source,
            (FloatFloor | FloatCeil, &Op::Unary(IntToFloat | FloatFloor | FloatCeil, _)) => return a,
            (FloatToInt, &Op::Unary(IntToFloat, source)) if self.range(block, source).within(Range::EXACT_IN_FLOAT) => {
                return source;
            }
            (Extend(width), _) if self.range(block, a).within(Range::of_width(width)) => return a,
            (Extend(width), &Op::Unary(Extend(inner), source)) if inner.bytes() >= width.bytes() => {
                return self.unary(block, op, source);
            }
            (Extend(width), _) => Range::of_width(width),
            _ => Range::ALL,
        };
        self.number(block, Key::Unary(op, a), Op::Unary(op, a), kind, range)
    }

    pub fn binary(&mut self, block: Block, op: BinaryOp, a: Value, b: Value) -> Value {
        let mut a = self.operand(block, a, op.operand_kind());
        let mut b = self.operand(block, b, op.operand_kind());
        let (left, mut right) = (self.graph.as_constant(a), self.graph.as_constant(b));
        if let (Some(left), Some(right)) = (left, right) {
            return self.constant(op.result_kind(), op.apply(left, right));
        }
        if is_commutative(op) && right.is_none() && (left.is_some() || a > b) {
            (a, b, right) = (b, a, left);
        }
        let simpler = match right {
            _ if op.operand_kind() == Kind::Float => self.simplify_float(block, op, a, b),
            Some(constant) => self.simplify_with_constant(block, op, a, constant),
            None => self.simplify(block, op, a, b),
        };
        if let Some(value) = simpler {
            return value;
        }
        let mut range = Range::BOOLEAN;
        if op.is_condition() {
            if let Some(outcome) = self.decide(block, op, a, b) {
                return self.word(outcome.into());
            }
        } else {
            let (x, y) = (self.range(block, a), self.range(block, b));
            range = Range::of_binary(op, x, y);
            if op == Add && range == Range::ALL && self.decide(block, AddOverflows, a, b) == Some(false) {
                range = x.saturating_add(y);
            }
            if let Some(bits) = range.constant() {
                return self.word(bits);
            }
        }
        self.number(block, Key::Binary(op, a, b), Op::Binary(op, a, b), op.result_kind(), range)
    }

    /// The negation of a boolean.
    pub fn not(&mut self, block: Block, condition: Value) -> Value {
        self.binary_with(block, Xor, condition, 1)
    }

    pub(crate) fn binary_with(&mut self, block: Block, op: BinaryOp, a: Value, constant: u64) -> Value {
        let b = self.word(constant);
        self.binary(block, op, a, b)
    }

    pub fn select(&mut self, block: Block, condition: Value, a: Value, b: Value) -> Value {
        let kind = self.kind(if self.graph.as_constant(a).is_some() { b } else { a });
        let (mut a, mut b) = (self.operand(block, a, kind), self.operand(block, b, kind));
        let condition = self.cast(block, condition, Kind::Word);
        let (condition, negated) = self.strip_negation(condition);
        if negated {
            (a, b) = (b, a);
        }
        match (self.known(block, condition), self.graph.as_constant(a), self.graph.as_constant(b)) {
            (Some(outcome), ..) => return if outcome != 0 { a } else { b },
            _ if a == b => return a,
            (_, Some(1), Some(0)) if kind == Kind::Word => return condition,
            (_, Some(0), Some(1)) if kind == Kind::Word => return self.not(block, condition),
            _ => {}
        }
        let range = if kind == Kind::Word { self.range(block, a).union(self.range(block, b)) } else { Range::ALL };
        self.number(block, Key::Select(condition, a, b), Op::Select(condition, a, b), kind, range)
    }

    fn simplify(&mut self, block: Block, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
        Some(match (op, &self.graph.ops[a], &self.graph.ops[b]) {
            (Sub | Xor | SubOverflows, ..) if a == b => self.word(0),
            (And | Or, ..) if a == b => a,
            (Sub, &Op::Binary(Add, x, y), _) if x == b || y == b => {
                if x == b {
                    y
                } else {
                    x
                }
            }
            (Add, &Op::Binary(Sub, x, y), _) if y == b => x,
            (Add, _, &Op::Binary(Sub, x, y)) if y == a => x,
            (Div | Rem, ..) if self.range(block, a).low >= 0 && self.range(block, b).low >= 0 => {
                self.binary(block, if op == Div { UnsignedDiv } else { UnsignedRem }, a, b)
            }
            _ => return None,
        })
    }

    fn simplify_with_constant(&mut self, block: Block, op: BinaryOp, a: Value, k: u64) -> Option<Value> {
        let inner = match self.graph.ops[a] {
            Op::Binary(inner, x, y) => self.graph.as_constant(y).map(|constant| (inner, x, constant)),
            _ => None,
        };
        let power = (k.is_power_of_two() && k as i64 > 0).then(|| u64::from(k.trailing_zeros()));
        let natural = |builder: &Self| builder.range(block, a).low >= 0;
        Some(match (op, k, inner) {
            (Add | Sub | Or | Xor | Shl | Shr | Sar, 0, _) | (Mul | Div | UnsignedDiv, 1, _) | (And, u64::MAX, _) => a,
            (Mul | And, 0, _) | (Rem | UnsignedRem, 1, _) => self.word(0),
            (Sub, ..) => self.binary_with(block, Add, a, k.wrapping_neg()),
            (SubOverflows, ..) if k as i64 != i64::MIN => self.binary_with(block, AddOverflows, a, k.wrapping_neg()),
            (Add | And | Or | Xor, _, Some((inner, x, j))) if inner == op => {
                self.binary_with(block, op, x, op.apply(j, k))
            }
            (Shl | Shr | Sar, 0..64, Some((inner, x, j @ 0..64))) if inner == op && j + k < 64 => {
                self.binary_with(block, op, x, j + k)
            }
            (Mul, ..) => self.binary_with(block, Shl, a, power?),
            (UnsignedDiv, ..) => self.binary_with(block, Shr, a, power?),
            (UnsignedRem, ..) if power.is_some() => self.binary_with(block, And, a, k - 1),
            (Div, ..) if k as i64 > 0 && natural(self) => self.binary_with(block, UnsignedDiv, a, k),
            (Rem, ..) if k as i64 > 0 && natural(self) => self.binary_with(block, UnsignedRem, a, k),
            (And, ..) if natural(self) && fill(self.range(block, a).high) as u64 & !k == 0 => a,
            (Xor, 1, _) => {
                let Op::Binary(condition, x, y) = self.graph.ops[a] else { return None };
                let inverse = match condition {
                    Eq => Ne,
                    Ne => Eq,
                    Lt => Le,
                    Le => Lt,
                    UnsignedLt => UnsignedLe,
                    UnsignedLe => UnsignedLt,
                    _ => return None,
                };
                self.binary(block, inverse, y, x)
            }
            (Eq | Ne, 0 | 1, _) if self.is_boolean(a) => self.binary_with(block, Xor, a, k ^ u64::from(op == Eq)),
            (Eq | Ne, _, Some((Xor, x, j))) => self.binary_with(block, op, x, k ^ j),
            (Eq | Ne, _, Some((Add, x, j))) => self.binary_with(block, op, x, k.wrapping_sub(j)),
            (Eq | Ne, 0, Some((Rem, x, j))) if j.is_power_of_two() => {
                let low_bits = self.binary_with(block, And, x, j - 1);
                self.binary_with(block, op, low_bits, 0)
            }
            _ if op.is_condition() => {
                let Op::Select(condition, x, y) = self.graph.ops[a] else { return None };
                let (x, y) = (self.graph.as_constant(x)?, self.graph.as_constant(y)?);
                let (x, y) = (self.word(op.apply(x, k)), self.word(op.apply(y, k)));
                self.select(block, condition, x, y)
            }
            _ => return None,
        })
    }

    fn simplify_float(&mut self, block: Block, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
        const MANTISSA: u64 = (1 << 52) - 1;
        match (op, self.graph.as_constant(b).map(f64::from_bits)) {
            (FloatMul | FloatDiv, Some(1.0)) => Some(a),
            (FloatMul, Some(2.0)) => Some(self.binary(block, FloatAdd, a, a)),
            (FloatDiv, Some(k)) if k.to_bits() & MANTISSA == 0 && k.is_normal() && k.recip().is_normal() => {
                let reciprocal = self.constant(Kind::Float, k.recip().to_bits());
                Some(self.binary(block, FloatMul, a, reciprocal))
            }
            (FloatEq | FloatLt | FloatLe, _) => {
                let (x, y) = (self.as_exact_integer(block, a)?, self.as_exact_integer(block, b)?);
                let op = match op {
                    FloatEq => Eq,
                    FloatLt => Lt,
                    _ => Le,
                };
                Some(self.binary(block, op, x, y))
            }
            _ => None,
        }
    }

    /// The integer that a float is known to equal.
    fn as_exact_integer(&mut self, block: Block, float: Value) -> Option<Value> {
        match self.graph.ops[float] {
            Op::Unary(UnaryOp::IntToFloat, word) => {
                self.range(block, word).within(Range::EXACT_IN_FLOAT).then_some(word)
            }
            Op::Const(_, bits) => {
                let float = f64::from_bits(bits);
                let exact = float as i64 as f64 == float && Range::exactly(float as i64).within(Range::EXACT_IN_FLOAT);
                exact.then(|| self.word(float as i64 as u64))
            }
            _ => None,
        }
    }

    /// Moves the constant parts of an address into the offset, so that `a[i]` and `a[i + 1]` share their base.
    pub(crate) fn address(&mut self, block: Block, access: Access) -> Access {
        let base = self.operand(block, access.base, Kind::Word);
        let (variable, constant) = self.split_constant(block, base, MAX_ADDRESS_DEPTH);
        match constant.checked_add(access.offset.into()) {
            Some(offset) if (-MAX_OFFSET..MAX_OFFSET).contains(&offset) => {
                Access { base: variable, offset: offset as i32, ..access }
            }
            _ => Access { base, ..access },
        }
    }

    /// A word as the wrapping sum of a value and a small constant.
    fn split_constant(&mut self, block: Block, value: Value, depth: u32) -> (Value, i64) {
        let Op::Binary(op @ (Add | Shl | Mul), a, b) = self.graph.ops[value] else { return (value, 0) };
        let constant = self.graph.as_constant(b);
        if depth == 0 || (op != Add && constant.is_none()) {
            return (value, 0);
        }
        let (x, i) = self.split_constant(block, a, depth - 1);
        let (y, j) = match constant {
            Some(k) if op == Add && (-MAX_OFFSET..MAX_OFFSET).contains(&(k as i64)) => {
                return (x, i.wrapping_add(k as i64));
            }
            Some(_) => (b, 0),
            None => self.split_constant(block, b, depth - 1),
        };
        if (x, y) == (a, b) {
            return (value, 0);
        }
        let part = match constant {
            Some(k) if op != Add => op.apply(i as u64, k) as i64,
            _ => i.wrapping_add(j),
        };
        (self.binary(block, op, x, y), part)
    }
}

fn is_commutative(op: BinaryOp) -> bool {
    matches!(op, Add | Mul | And | Or | Xor | Eq | Ne | AddOverflows | MulOverflows | FloatAdd | FloatMul | FloatEq)
}
