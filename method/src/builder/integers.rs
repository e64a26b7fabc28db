//! The methods of the integer types. A narrow integer is computed in a whole word, and extended again.

use std::rc::Rc;

use perigord_graph::{BinaryOp, Kind};

use super::{Builder, Built, Operator, Term};
use crate::host::native;
use crate::layout::Layout;
use crate::{Operand, Shim};

#[derive(Clone, Copy)]
pub enum Integer {
    Checked(BinaryOp),
    Overflowing(BinaryOp),
    Saturating(BinaryOp),
    Divide(Division),
    CheckedDivide(Division),
    CheckedShift(Operator),
    CheckedNegate,
    CheckedAbs,
    CheckedPower,
    Power,
    Abs,
    Distance,
    Sign,
    CompareWithZero(Operator),
    IsPowerOfTwo,
    Rotate {
        left: bool,
    },
    Count {
        ones: bool,
    },
    Leading {
        ones: bool,
    },
    Trailing {
        ones: bool,
    },
    /// Reverses the bits or the bytes of a whole word.
    Reverse(Shim),
}

#[derive(Clone, Copy)]
pub enum Division {
    Quotient,
    Remainder,
    EuclideanQuotient,
    EuclideanRemainder,
}

fn bits(ty: &Layout) -> u64 {
    ty.size as u64 * 8
}

/// The words of the least and the greatest value.
fn limits(ty: &Layout) -> (u64, u64) {
    let most = u64::MAX >> (64 - bits(ty) + u64::from(ty.is_signed()));
    (if ty.is_signed() { !most } else { 0 }, most)
}

impl Builder {
    pub(super) fn integer_method(
        &mut self,
        name: &'static str,
        method: Integer,
        arguments: &[Term],
        result: Rc<Layout>,
    ) -> Built {
        let (ty, zero) = (&*arguments[0].ty, self.integer(0));
        let a = self.single(&arguments[0])?;
        let b = arguments.get(1).map_or(Ok(zero), |second| self.single(second))?;
        let (value, failed) = match method {
            Integer::Checked(op) => self.overflowing(op, ty, a, b),
            Integer::CheckedNegate => self.overflowing(BinaryOp::Sub, ty, zero, a),
            Integer::CheckedAbs => (self.magnitude(a), self.binary_with(BinaryOp::Eq, a, limits(ty).0)),
            Integer::CheckedDivide(division) => {
                let mut failed = self.binary(BinaryOp::Eq, b, zero);
                if ty.is_signed() {
                    let least = self.binary_with(BinaryOp::Eq, a, limits(ty).0);
                    let negates = self.binary_with(BinaryOp::Eq, b, u64::MAX);
                    let overflows = self.binary(BinaryOp::And, least, negates);
                    failed = self.binary(BinaryOp::Or, failed, overflows);
                }
                (self.divide(division, ty, a, b), failed)
            }
            Integer::CheckedShift(operator) => {
                let (shifted, width) = (self.operate(operator, &arguments[0], &arguments[1])?, self.integer(bits(ty)));
                (self.single(&shifted)?, self.binary(BinaryOp::UnsignedLe, width, b))
            }
            Integer::CheckedPower => {
                let fails = if ty.is_signed() {
                    native(|(base, power): (i64, u32)| base.checked_pow(power).is_none())
                } else {
                    native(|(base, power): (u64, u32)| base.checked_pow(power).is_none())
                };
                let (exact, failed) = (self.power(a, b), self.call_pure(name, fails, &[a, b], Kind::Word));
                let too_wide = self.is_too_wide(ty, exact);
                (exact, self.binary(BinaryOp::Or, failed, too_wide))
            }
            Integer::Overflowing(op) => {
                let (exact, failed) = self.overflowing(op, ty, a, b);
                return Ok(Term::value(result, [self.normalize(ty, exact), failed].into_iter().collect()));
            }
            _ => {
                let word = self.total(name, method, ty, a, b);
                return Ok(Term::word(result.clone(), self.normalize(&result, word)));
            }
        };
        let one = self.integer(1);
        Ok(self.either(result, failed, &[zero, zero], &[one, value]))
    }

    /// A method whose result is one word, which has yet to be extended.
    fn total(&mut self, name: &'static str, method: Integer, ty: &Layout, a: Operand, b: Operand) -> Operand {
        let zero = self.integer(0);
        match method {
            Integer::Saturating(op) => self.saturating(op, ty, a, b),
            Integer::Divide(division) => {
                let nonzero = self.binary(BinaryOp::Ne, b, zero);
                self.require(nonzero, "division by zero");
                self.divide(division, ty, a, b)
            }
            Integer::Power => self.power(a, b),
            Integer::Distance => {
                let below = self.compare_words(Operator::Lt, ty, a, b);
                let (up, down) = (self.binary(BinaryOp::Sub, b, a), self.binary(BinaryOp::Sub, a, b));
                self.select(Kind::Word, below, up, down)
            }
            Integer::Sign => self.order(ty, a, zero),
            Integer::CompareWithZero(operator) => self.compare_words(operator, ty, a, zero),
            Integer::IsPowerOfTwo => {
                let less = self.binary_with(BinaryOp::Sub, a, 1);
                let changed = self.binary(BinaryOp::Xor, a, less);
                self.binary(BinaryOp::UnsignedLt, less, changed)
            }
            Integer::Rotate { left } => {
                let (own, back) = (self.own_bits(ty, a, false), self.binary(BinaryOp::Sub, zero, b));
                let [up, down] = if left { [b, back] } else { [back, b] }
                    .map(|count| self.binary_with(BinaryOp::And, count, bits(ty) - 1));
                let (high, low) = (self.binary(BinaryOp::Shl, own, up), self.binary(BinaryOp::Shr, own, down));
                self.binary(BinaryOp::Or, high, low)
            }
            Integer::Count { ones } => {
                let own = self.own_bits(ty, a, !ones);
                self.call_pure(name, native(u64::count_ones), &[own], Kind::Word)
            }
            Integer::Leading { ones } => {
                let own = self.own_bits(ty, a, ones);
                let count = self.call_pure(name, native(u64::leading_zeros), &[own], Kind::Word);
                self.binary_with(BinaryOp::Sub, count, 64 - bits(ty))
            }
            Integer::Trailing { ones } => {
                let own = self.own_bits(ty, a, ones);
                let fenced = self.binary_with(BinaryOp::Or, own, 1u64.checked_shl(bits(ty) as u32).unwrap_or(0));
                self.call_pure(name, native(u64::trailing_zeros), &[fenced], Kind::Word)
            }
            Integer::Reverse(shim) => {
                let reversed = self.call_pure(name, shim, &[a], Kind::Word);
                self.binary_with(BinaryOp::Shr, reversed, 64 - bits(ty))
            }
            _ => self.magnitude(a),
        }
    }

    /// The type's own bits, inverted on request, with zeros above them.
    fn own_bits(&mut self, ty: &Layout, word: Operand, inverted: bool) -> Operand {
        let word = if inverted { self.binary_with(BinaryOp::Xor, word, u64::MAX) } else { word };
        if ty.size < 8 { self.binary_with(BinaryOp::And, word, (1 << bits(ty)) - 1) } else { word }
    }

    fn magnitude(&mut self, word: Operand) -> Operand {
        let zero = self.integer(0);
        let (negative, negated) = (self.binary(BinaryOp::Lt, word, zero), self.binary(BinaryOp::Sub, zero, word));
        self.select(Kind::Word, negative, negated, word)
    }

    /// -1, 0 or 1.
    pub(super) fn order(&mut self, ty: &Layout, a: Operand, b: Operand) -> Operand {
        let (above, below) = (self.compare_words(Operator::Gt, ty, a, b), self.compare_words(Operator::Lt, ty, a, b));
        self.binary(BinaryOp::Sub, above, below)
    }

    fn power(&mut self, base: Operand, power: Operand) -> Operand {
        self.call_pure("pow", native(|(base, power): (u64, u32)| base.wrapping_pow(power)), &[base, power], Kind::Word)
    }

    pub(super) fn is_too_wide(&mut self, ty: &Layout, word: Operand) -> Operand {
        let narrowed = self.normalize(ty, word);
        self.binary(BinaryOp::Ne, narrowed, word)
    }

    /// The result in a whole word, and whether it does not fit the type.
    fn overflowing(&mut self, op: BinaryOp, ty: &Layout, a: Operand, b: Operand) -> (Operand, Operand) {
        let exact = self.binary(op, a, b);
        let failed = match (op, ty.is_signed()) {
            (BinaryOp::Sub, false) => self.binary(BinaryOp::UnsignedLt, a, b),
            _ if ty.size < 8 => self.is_too_wide(ty, exact),
            (BinaryOp::Add, true) => self.binary(BinaryOp::AddOverflows, a, b),
            (BinaryOp::Sub, true) => self.binary(BinaryOp::SubOverflows, a, b),
            (_, true) => self.binary(BinaryOp::MulOverflows, a, b),
            (BinaryOp::Add, false) => self.binary(BinaryOp::UnsignedLt, exact, a),
            _ => {
                let quotient = self.binary(BinaryOp::UnsignedDiv, exact, b);
                let (differs, nonzero) = (self.binary(BinaryOp::Ne, quotient, a), self.binary_with(BinaryOp::Ne, b, 0));
                self.binary(BinaryOp::And, differs, nonzero)
            }
        };
        (exact, failed)
    }

    fn saturating(&mut self, op: BinaryOp, ty: &Layout, a: Operand, b: Operand) -> Operand {
        let (exact, failed) = self.overflowing(op, ty, a, b);
        let (least, most) = (self.integer(limits(ty).0), self.integer(limits(ty).1));
        let limit = match (op, ty.is_signed()) {
            (BinaryOp::Sub, false) => least,
            (_, false) => most,
            _ => {
                let sign = if op == BinaryOp::Mul { self.binary(BinaryOp::Xor, a, b) } else { a };
                let negative = self.binary_with(BinaryOp::Lt, sign, 0);
                self.select(Kind::Word, negative, least, most)
            }
        };
        self.select(Kind::Word, failed, limit, exact)
    }

    fn divide(&mut self, division: Division, ty: &Layout, a: Operand, b: Operand) -> Operand {
        let is_quotient = matches!(division, Division::Quotient | Division::EuclideanQuotient);
        if !ty.is_signed() {
            return self.binary(if is_quotient { BinaryOp::UnsignedDiv } else { BinaryOp::UnsignedRem }, a, b);
        }
        let truncated = self.binary(if is_quotient { BinaryOp::Div } else { BinaryOp::Rem }, a, b);
        let (remainder, adjusted) = match division {
            Division::Quotient | Division::Remainder => return truncated,
            Division::EuclideanQuotient => {
                let (product, zero) = (self.binary(BinaryOp::Mul, truncated, b), self.integer(0));
                let sign = self.order(ty, b, zero);
                (self.binary(BinaryOp::Sub, a, product), self.binary(BinaryOp::Sub, truncated, sign))
            }
            Division::EuclideanRemainder => {
                let step = self.magnitude(b);
                (truncated, self.binary(BinaryOp::Add, truncated, step))
            }
        };
        let negative = self.binary_with(BinaryOp::Lt, remainder, 0);
        self.select(Kind::Word, negative, adjusted, truncated)
    }
}
