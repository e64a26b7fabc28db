//! Arithmetic on words.

use perigord_codegen::Label;
use perigord_codegen::encoder::Arithmetic;
use perigord_graph::{BinaryOp, UnaryOp, Width};

use super::slow::Detour;
use super::{Input, Writer};
use crate::assembler::{Alu, Cc, Rm, Shift, Single, Size};
use crate::convention::{RAX, RCX, RDX, SCRATCH};
use crate::machine::small;

impl Arithmetic for Writer<'_> {
    fn unary(&mut self, op: UnaryOp, dst: u8, src: Rm) {
        match op {
            UnaryOp::Extend(width) => self.code.extend(width, dst, src),
            _ => self.float_unary(op, dst, src),
        }
    }

    fn binary(&mut self, op: BinaryOp, dst: u8, left: Rm, right: Input) {
        use BinaryOp::*;
        let target = Rm::Reg(dst);
        match (op, right) {
            (Add, _) => self.add(dst, left, right),
            (Sub, Input::Immediate(bits)) => self.add(dst, left, Input::Immediate(bits.wrapping_neg())),
            (Sub, _) => self.alu(Alu::Sub, Size::Word, target, right),
            (Mul, _) => self.multiply(dst, left, right),
            (And, Input::Immediate(0xFF)) => self.code.extend(Width::U8, dst, left),
            (And, Input::Immediate(0xFFFF)) => self.code.extend(Width::U16, dst, left),
            (And, Input::Immediate(0xFFFF_FFFF)) => self.code.extend(Width::U32, dst, left),
            (And, Input::Immediate(0..0xFFFF_FFFF)) => self.alu(Alu::And, Size::Int, target, right),
            (And, _) => self.alu(Alu::And, Size::Word, target, right),
            (Or, _) => self.alu(Alu::Or, Size::Word, target, right),
            (Xor, _) => self.alu(Alu::Xor, Size::Word, target, right),
            (Shl | Shr | Sar, _) => self.shift(op, dst, left, right),
            (Div | Rem | UnsignedDiv | UnsignedRem, _) => self.divide(matches!(op, Div | Rem), left, right),
            _ => self.float_binary(op, dst, left, right),
        }
    }

    fn multiply_high(&mut self, signed: bool, _: u8, left: Rm, right: u64) {
        let (spare, other) = if left == Rm::Reg(RAX) { (SCRATCH, Rm::Reg(SCRATCH)) } else { (RAX, left) };
        self.code.load_immediate(spare, right);
        self.single(if signed { Single::SignedMul } else { Single::Mul }, Size::Word, other);
    }
}

impl Writer<'_> {
    pub(super) fn single(&mut self, op: Single, size: Size, rm: Rm) {
        self.code.single(op, size, rm);
    }

    /// A classic operation on any two operands. It uses the scratch register unless that is the left one.
    pub(super) fn alu(&mut self, op: Alu, size: Size, left: Rm, right: Input) {
        match (left, right) {
            (_, Input::Immediate(bits)) if size != Size::Word || small(bits).is_some() => {
                self.code.alu_immediate(op, size, left, bits as i32);
            }
            (Rm::Reg(SCRATCH), Input::Immediate(bits)) => {
                let literal = self.code.literal(bits);
                self.code.alu_from(op, size, SCRATCH, literal);
            }
            (Rm::Reg(left), Input::Rm(right)) => self.code.alu_from(op, size, left, right),
            _ => {
                let right = self.in_register(right);
                self.code.alu_into(op, size, left, right);
            }
        }
    }

    fn add(&mut self, dst: u8, left: Rm, right: Input) {
        let Rm::Reg(base) = left else { unreachable!("the operand was constrained to a register") };
        if base == dst {
            return self.alu(Alu::Add, Size::Word, left, right);
        }
        if let Input::Immediate(bits) = right
            && let Some(offset) = small(bits)
        {
            return self.code.lea(dst, Rm::at(base, offset));
        }
        match right {
            Input::Rm(Rm::Reg(index)) if index != dst => {
                self.code.lea(dst, Rm::Memory { base, index: Some((index, 0)), offset: 0 });
            }
            _ => {
                self.load(dst, right);
                self.code.alu_from(Alu::Add, Size::Word, dst, left);
            }
        }
    }

    fn multiply(&mut self, dst: u8, left: Rm, right: Input) {
        match (left, right) {
            (_, Input::Immediate(bits)) if bits.is_power_of_two() => {
                self.shift(BinaryOp::Shl, dst, left, Input::Immediate(bits.ilog2().into()));
            }
            (Rm::Reg(base), Input::Immediate(bits @ (3 | 5 | 9))) => {
                self.code.lea(dst, Rm::Memory { base, index: Some((base, bits.ilog2() as u8)), offset: 0 });
            }
            (_, Input::Immediate(u64::MAX)) => {
                self.code.load(dst, left);
                self.single(Single::Neg, Size::Word, Rm::Reg(dst));
            }
            _ => self.multiply_setting_overflow(dst, left, right),
        }
    }

    /// `dst` holds no part of `right`, unless it is `left`.
    pub(super) fn multiply_setting_overflow(&mut self, dst: u8, left: Rm, right: Input) {
        let right = match right {
            Input::Immediate(bits) => match small(bits) {
                Some(factor) => return self.code.multiply_immediate(dst, left, factor),
                None => self.code.literal(bits),
            },
            Input::Rm(rm) => rm,
        };
        self.code.load(dst, left);
        self.code.multiply(dst, right);
    }

    fn shift(&mut self, op: BinaryOp, dst: u8, left: Rm, count: Input) {
        let shift = match op {
            BinaryOp::Shl => Shift::Left,
            BinaryOp::Shr => Shift::Right,
            _ => Shift::SignedRight,
        };
        if let Input::Immediate(count) = count {
            self.code.shift_immediate(shift, dst, count as u8);
        } else if self.machine.features.bmi2 {
            let count = self.in_register(count);
            self.code.shift_into(shift, dst, left, count);
        } else {
            self.code.load(SCRATCH, left);
            self.load(RCX, count);
            self.code.shift(shift, SCRATCH);
            self.code.load(dst, Rm::Reg(SCRATCH));
        }
    }

    /// Leaves the quotient in `rax` and the remainder in `rdx`. Most operands fit in 32 bits, and before Ice Lake such
    /// a division is three times as fast.
    fn divide(&mut self, signed: bool, left: Rm, right: Input) {
        let divisor = Rm::Reg(SCRATCH);
        self.load(SCRATCH, right);
        self.code.load(RAX, left);
        let (slow, done) = self.detour(|done| Detour::Divide { signed, done });
        // Subtracting one gives a zero divisor high bits, so that it takes the slow path too.
        self.code.lea(RDX, Rm::at(SCRATCH, -1));
        self.code.alu_from(Alu::Or, Size::Word, RDX, divisor);
        self.code.alu_from(Alu::Or, Size::Word, RDX, Rm::Reg(RAX));
        self.shift(BinaryOp::Shr, RDX, Rm::Reg(RDX), Input::Immediate(32));
        self.code.jump_if(!Cc::EQUAL, slow);
        self.single(Single::Div, Size::Int, divisor);
        self.code.bind(done);
    }

    pub(super) fn divide_slowly(&mut self, signed: bool, done: Label) {
        let (divisor, by_zero, by_minus_one) = (Rm::Reg(SCRATCH), self.code.label(), self.code.label());
        self.constant(RDX, 0);
        self.code.test(Size::Word, divisor, SCRATCH);
        self.code.jump_if(Cc::EQUAL, by_zero);
        if signed {
            // The hardware traps on the one quotient that does not fit.
            self.code.alu_immediate(Alu::Cmp, Size::Word, divisor, -1);
            self.code.jump_if(Cc::EQUAL, by_minus_one);
            self.code.spread_sign();
        }
        self.single(if signed { Single::SignedDiv } else { Single::Div }, Size::Word, divisor);
        self.code.jump(done);
        self.code.bind(by_zero);
        self.constant(RAX, 0);
        self.code.bind(by_minus_one);
        self.single(Single::Neg, Size::Word, Rm::Reg(RAX));
        self.code.jump(done);
    }
}
