//! Rust's operators and casts, in terms of operations on whole words. Overflow wraps, as it does in a release build.

use std::rc::Rc;

use perigord_graph::{BinaryOp, Kind, UnaryOp, Width};

use super::{Builder, Built, Term};
use crate::Operand;
use crate::host::native;
use crate::layout::Layout;
use crate::reflect::{PointerKind, Shape};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl Builder {
    pub(super) fn normalize(&mut self, ty: &Layout, word: Operand) -> Operand {
        match ty.shape {
            Shape::Number(width) if width.bytes() < 8 => self.unary(UnaryOp::Extend(width), word),
            // An `f64` has over twice the precision, so rounding its sum, product or quotient again gives that of an `f32`.
            Shape::Single(_) => self.call_pure("f64 as f32", native(|double: f64| double as f32), &[word], Kind::Float),
            _ => word,
        }
    }

    pub(super) fn invert(&mut self, boolean: Operand) -> Operand {
        self.binary_with(BinaryOp::Xor, boolean, 1)
    }

    pub fn operate(&mut self, operator: Operator, left: &Term, right: &Term) -> Built {
        use Operator::*;
        let ty = left.ty.clone();

        let (a, mut b) = (self.single(left)?, self.single(right)?);
        let op = match (operator, ty.is_float(), ty.is_signed()) {
            (Add, true, _) => BinaryOp::FloatAdd,
            (Sub, true, _) => BinaryOp::FloatSub,
            (Mul, true, _) => BinaryOp::FloatMul,
            (Div, true, _) => BinaryOp::FloatDiv,
            (_, true, _) => {
                let remainder = native(|(a, b): (f64, f64)| a % b);
                return Ok(Term::word(ty, self.call_pure("f64::rem", remainder, &[a, b], Kind::Float)));
            }
            (Add, ..) => BinaryOp::Add,
            (Sub, ..) => BinaryOp::Sub,
            (Mul, ..) => BinaryOp::Mul,
            (Div, _, true) => BinaryOp::Div,
            (Div, ..) => BinaryOp::UnsignedDiv,
            (Rem, _, true) => BinaryOp::Rem,
            (Rem, ..) => BinaryOp::UnsignedRem,
            (And, ..) => BinaryOp::And,
            (Or, ..) => BinaryOp::Or,
            (Xor, ..) => BinaryOp::Xor,
            (Shl, ..) => BinaryOp::Shl,
            (_, _, true) => BinaryOp::Sar,
            _ => BinaryOp::Shr,
        };
        if matches!(operator, Shl | Shr) && ty.size < 8 {
            b = self.binary_with(BinaryOp::And, b, ty.size as u64 * 8 - 1);
        }
        if matches!(operator, Div | Rem) && !ty.is_float() {
            let nonzero = self.binary_with(BinaryOp::Ne, b, 0);
            self.require(nonzero, "division by zero");
        }
        let mut result = self.binary(op, a, b);
        if matches!(operator, Add | Sub | Mul | Div | Shl) {
            result = self.normalize(&ty, result);
        }
        Ok(Term::word(ty, result))
    }

    pub fn negate(&mut self, term: &Term) -> Built {
        let (word, zero) = (self.single(term)?, self.integer(0));
        if term.ty.is_float() {
            return Ok(Term::word(term.ty.clone(), self.unary(UnaryOp::FloatNeg, word)));
        }
        let negated = self.binary(BinaryOp::Sub, zero, word);
        Ok(Term::word(term.ty.clone(), self.normalize(&term.ty, negated)))
    }

    pub fn not(&mut self, term: &Term) -> Built {
        let word = self.single(term)?;
        let ones = if let Shape::Number(width) = term.ty.shape { width.extend(u64::MAX) } else { 1 };
        Ok(Term::word(term.ty.clone(), self.binary_with(BinaryOp::Xor, word, ones)))
    }

    pub fn cast(&mut self, term: Term, to: Rc<Layout>) -> Built {
        match to.shape {
            Shape::Pointer { kind: PointerKind::Reference, .. } => return self.coerce(term, &to),
            Shape::Pointer { .. } => {
                let mut words = self.words(&term)?;
                if let (Shape::Pointer { target, .. }, true) = (&term.ty.shape, words.len() < to.words.len())
                    && let Shape::Array(_, length) = self.layouts.get(*target).shape
                {
                    words.push(self.integer(length as u64));
                }
                let kept =
                    words.get(..to.words.len()).ok_or("cast a reference to get a fat pointer, not a raw pointer")?;
                return Ok(Term::value(to.clone(), kept.into()));
            }
            _ => {}
        }
        let (from, word) = (&term.ty, self.single(&term)?);
        let is_u64 = |ty: &Layout| matches!(ty.shape, Shape::Number(Width::Word)) && !ty.is_signed();
        let result = match (from.is_float(), to.is_float()) {
            (true, true) if from.is_single() => word,
            (true, true) => self.normalize(&to, word),
            (false, true) if to.is_single() => {
                let shim = if is_u64(from) { native(|word: u64| word as f32) } else { native(|word: i64| word as f32) };
                self.call_pure("integer as f32", shim, &[word], Kind::Float)
            }
            (false, true) if is_u64(from) => self.unsigned_to_float(word),
            (false, true) => self.unary(UnaryOp::IntToFloat, word),
            (true, false) if is_u64(&to) => {
                self.call_pure("f64 as u64", native(|float: f64| float as u64), &[word], Kind::Word)
            }
            (true, false) => self.float_to_integer(word, &to),
            _ if from.size < to.size && (to.is_signed() || !from.is_signed()) => word,
            _ => self.normalize(&to, word),
        };
        Ok(Term::word(to, result))
    }

    /// Both halves convert exactly, so only their sum rounds.
    fn unsigned_to_float(&mut self, word: Operand) -> Operand {
        let high = self.binary_with(BinaryOp::Shr, word, 32);
        let low = self.unary(UnaryOp::Extend(Width::U32), word);
        let (high, low) = (self.unary(UnaryOp::IntToFloat, high), self.unary(UnaryOp::IntToFloat, low));
        let high = self.binary_with(BinaryOp::FloatMul, high, 4_294_967_296f64.to_bits());
        self.binary(BinaryOp::FloatAdd, high, low)
    }

    fn float_to_integer(&mut self, float: Operand, to: &Layout) -> Operand {
        let wide = self.unary(UnaryOp::FloatToInt, float);
        if to.size == 8 {
            return wide;
        }
        let limit = 1u64 << (to.size * 8 - usize::from(to.is_signed()));
        let (least, most) =
            (self.integer(if to.is_signed() { limit.wrapping_neg() } else { 0 }), self.integer(limit - 1));
        let (below, above) = (self.binary(BinaryOp::Lt, wide, least), self.binary(BinaryOp::Lt, most, wide));
        let raised = self.select(Kind::Word, below, least, wide);
        self.select(Kind::Word, above, most, raised)
    }
}
