//! Division by a constant, as a multiplication by its reciprocal (Granlund and Montgomery, 1994).

use perigord_graph::{BinaryOp, Kind};

use super::Lowering;
use crate::lir::{Arg, Inst, Reg};
use crate::machine::{ImmediateUse, Machine};

/// The least shift, with its multiplier, for which `n * multiplier >> 64 + shift` is `n / divisor` whenever the
/// magnitude of `n` is at most `2^bits`. The multiplier has up to `bits + 1` bits. The divisor is not a power of two.
fn reciprocal(divisor: u64, bits: u32) -> (u128, u32) {
    let divisor = u128::from(divisor);
    let (mut quotient, mut remainder) = ((1 << 64) / divisor, (1 << 64) % divisor);
    let mut shift = 0;
    while divisor - remainder > 1 << (64 + shift - bits) {
        quotient = quotient * 2 + remainder * 2 / divisor;
        remainder = remainder * 2 % divisor;
        shift += 1;
    }
    (quotient + 1, shift)
}

impl<M: Machine> Lowering<'_, M> {
    pub(super) fn divide_by_constant(&mut self, dst: Reg, op: BinaryOp, dividend: Reg, divisor: u64) {
        use BinaryOp::*;
        let signed = matches!(op, Div | Rem);
        let magnitude = if signed { (divisor as i64).unsigned_abs() } else { divisor };
        let result = match op {
            _ if divisor == 0 => self.compute(Kind::Word, |dst| Inst::Constant { dst, bits: 0, anywhere: false }),
            UnsignedRem if divisor.is_power_of_two() => self.with_constant(And, dividend, divisor - 1),
            UnsignedDiv => self.unsigned_quotient(dividend, divisor),
            Div if divisor as i64 > 0 => self.signed_quotient(dividend, magnitude),
            Div => {
                let quotient = self.signed_quotient(dividend, magnitude);
                self.with_constant(Mul, quotient, u64::MAX)
            }
            _ => {
                let quotient = match signed {
                    true => self.signed_quotient(dividend, magnitude),
                    false => self.unsigned_quotient(dividend, magnitude),
                };
                let multiple = self.with_constant(Mul, quotient, magnitude);
                self.with_reg(Sub, dividend, multiple)
            }
        };
        // The allocator does not merge copies, so the last step writes the destination itself.
        match self.pending.last_mut() {
            Some(Inst::Binary { dst: last, .. } | Inst::MulHigh { dst: last, .. }) if *last == result => *last = dst,
            _ => self.emit(Inst::Copy { dst, src: result }),
        }
    }

    fn unsigned_quotient(&mut self, dividend: Reg, divisor: u64) -> Reg {
        if divisor.is_power_of_two() {
            return self.shifted(BinaryOp::Shr, dividend, divisor.ilog2());
        }
        let (multiplier, shift) = reciprocal(divisor, 64);
        let high = self.high_product(false, dividend, multiplier as u64);
        if multiplier >> 64 == 0 {
            return self.shifted(BinaryOp::Shr, high, shift);
        }
        // The multiplier's 65th bit adds the dividend. Halving first keeps the sum from overflowing.
        let difference = self.with_reg(BinaryOp::Sub, dividend, high);
        let half = self.shifted(BinaryOp::Shr, difference, 1);
        let sum = self.with_reg(BinaryOp::Add, half, high);
        self.shifted(BinaryOp::Shr, sum, shift - 1)
    }

    fn signed_quotient(&mut self, dividend: Reg, magnitude: u64) -> Reg {
        if magnitude == 1 {
            return dividend;
        }
        if magnitude.is_power_of_two() {
            let shift = magnitude.ilog2();
            let sign = if shift == 1 { dividend } else { self.shifted(BinaryOp::Sar, dividend, 63) };
            let bias = self.shifted(BinaryOp::Shr, sign, 64 - shift);
            let biased = self.with_reg(BinaryOp::Add, bias, dividend);
            return self.shifted(BinaryOp::Sar, biased, shift);
        }
        let (multiplier, shift) = reciprocal(magnitude, 63);
        let mut high = self.high_product(true, dividend, multiplier as u64);
        if multiplier >> 63 != 0 {
            high = self.with_reg(BinaryOp::Add, high, dividend);
        }
        let floor = self.shifted(BinaryOp::Sar, high, shift);
        let negative = self.shifted(BinaryOp::Shr, dividend, 63);
        self.with_reg(BinaryOp::Add, negative, floor)
    }

    fn high_product(&mut self, signed: bool, left: Reg, right: u64) -> Reg {
        self.compute(Kind::Word, |dst| Inst::MulHigh { signed, dst, left, right })
    }

    fn shifted(&mut self, op: BinaryOp, left: Reg, count: u32) -> Reg {
        if count == 0 { left } else { self.with_constant(op, left, count.into()) }
    }

    fn with_reg(&mut self, op: BinaryOp, left: Reg, right: Reg) -> Reg {
        self.compute(Kind::Word, |dst| Inst::Binary { op, dst, left, right: Arg::Reg(right) })
    }

    pub(super) fn with_constant(&mut self, op: BinaryOp, left: Reg, bits: u64) -> Reg {
        let right = self.constant_arg(op, bits);
        self.compute(Kind::Word, |dst| Inst::Binary { op, dst, left, right })
    }

    pub(super) fn constant_arg(&mut self, op: BinaryOp, bits: u64) -> Arg {
        if self.machine.fits_immediate(ImmediateUse::Operand(op), bits) {
            Arg::Immediate(bits)
        } else {
            Arg::Reg(self.compute(Kind::Word, |dst| Inst::Constant { dst, bits, anywhere: false }))
        }
    }
}
