//! Rust's operators and casts, in terms of operations on whole words. Overflow wraps, as it does in a release build.

use std::rc::Rc;

use perigord_graph::{BinaryOp, Kind, UnaryOp, Width};

use super::{Builder, Built, Term};
use crate::host::{FLOAT_REMAINDER, FLOAT_TO_UNSIGNED};
use crate::layout::Layout;
use crate::reflect::{PointerKind, Shape};
use crate::{Operand, Reflect};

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
            _ => word,
        }
    }

    pub(super) fn invert(&mut self, boolean: Operand) -> Operand {
        self.binary_with(BinaryOp::Xor, boolean, 1)
    }

    pub fn operate(&mut self, operator: Operator, left: &Term, right: &Term) -> Built {
        use Operator::*;
        let ty = left.ty.clone();
        if matches!(operator, Eq | Ne | Lt | Le | Gt | Ge) {
            let result = self.compare(operator, left, right)?;
            return Ok(self.scalar(bool::describe, result));
        }
        let (a, mut b) = (self.single(left)?, self.single(right)?);
        let op = match (operator, ty.is_float(), ty.is_signed()) {
            (Add, true, _) => BinaryOp::FloatAdd,
            (Sub, true, _) => BinaryOp::FloatSub,
            (Mul, true, _) => BinaryOp::FloatMul,
            (Div, true, _) => BinaryOp::FloatDiv,
            (_, true, _) => return Ok(self.call_words(&FLOAT_REMAINDER, &[a, b], ty)),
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

    /// The number, pointer or fieldless enum that a type of one word wraps.
    fn unwrapped(&mut self, ty: &Rc<Layout>) -> Built<Rc<Layout>> {
        let inner = match &ty.shape {
            Shape::Struct(fields) => fields.iter().map(|f| self.layouts.get(f.ty)).find(|ty| ty.words.len() == 1),
            Shape::Pointer { kind: PointerKind::Reference, .. } => {
                return Err("`==` on references compares their targets: dereference them, or use `ptr::eq`".into());
            }
            _ => None,
        };
        inner.map_or_else(|| Ok(ty.clone()), |inner| self.unwrapped(&inner))
    }

    pub(super) fn compare(&mut self, operator: Operator, left: &Term, right: &Term) -> Built<Operand> {
        let equality = matches!(operator, Operator::Eq | Operator::Ne);
        if let (true, Shape::Enum { variants, .. }) = (equality && left.ty.is_option(), &left.ty.shape) {
            let inner = self.layouts.get(variants[1].fields[0].ty);
            if inner.words.len() == 1 && !self.unwrapped(&inner)?.is_float() {
                let (a, b) = (self.words(left)?, self.words(right)?);
                let mut same = self.binary(BinaryOp::Eq, a[1], b[1]);
                if !inner.non_null {
                    let both = self.binary(BinaryOp::Eq, a[0], b[0]);
                    same = self.binary(BinaryOp::And, both, same);
                }
                return Ok(if operator == Operator::Eq { same } else { self.invert(same) });
            }
        }
        let (a, b) = (self.single(left)?, self.single(right)?);
        let ty = self.unwrapped(&left.ty)?;
        Ok(self.compare_words(operator, &ty, a, b))
    }

    pub(super) fn compare_words(&mut self, operator: Operator, ty: &Layout, a: Operand, b: Operand) -> Operand {
        let [equal, less, at_most] = match (ty.is_float(), ty.is_signed()) {
            (true, _) => [BinaryOp::FloatEq, BinaryOp::FloatLt, BinaryOp::FloatLe],
            (_, true) => [BinaryOp::Eq, BinaryOp::Lt, BinaryOp::Le],
            _ => [BinaryOp::Eq, BinaryOp::UnsignedLt, BinaryOp::UnsignedLe],
        };
        match operator {
            Operator::Lt => self.binary(less, a, b),
            Operator::Le => self.binary(at_most, a, b),
            Operator::Gt => self.binary(less, b, a),
            Operator::Ge => self.binary(at_most, b, a),
            Operator::Ne if ty.is_float() => {
                let same = self.binary(equal, a, b);
                self.invert(same)
            }
            Operator::Ne => self.binary(BinaryOp::Ne, a, b),
            _ => self.binary(equal, a, b),
        }
    }

    pub fn negate(&mut self, term: &Term) -> Built {
        let (word, zero) = (self.single(term)?, self.integer(0));
        let negated = if term.ty.is_float() {
            self.unary(UnaryOp::FloatNeg, word)
        } else {
            self.binary(BinaryOp::Sub, zero, word)
        };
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
                let words = self.words(&term)?;
                let kept = words.get(..to.words.len()).ok_or("cannot cast to a fat pointer")?;
                return Ok(Term::value(to.clone(), kept.into()));
            }
            _ => {}
        }
        let (from, word) = (&term.ty, self.single(&term)?);
        let is_u64 = |ty: &Layout| matches!(ty.shape, Shape::Number(Width::Word)) && !ty.is_signed();
        let result = match (from.is_float(), to.is_float()) {
            (true, true) => word,
            (false, true) if is_u64(from) => self.unsigned_to_float(word),
            (false, true) => self.unary(UnaryOp::IntToFloat, word),
            (true, false) if is_u64(&to) => return Ok(self.call_words(&FLOAT_TO_UNSIGNED, &[word], to)),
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
