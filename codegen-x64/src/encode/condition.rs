//! Comparisons, and the instructions that act on them.

use perigord_codegen::Label;
use perigord_codegen::encoder::{Conditions, Encoder};
use perigord_codegen::lir::{Condition, Reg, Test};
use perigord_graph::{BinaryOp, Kind};

use super::float::{BLENDVPD, CMPSD, UCOMISD};
use super::{Input, Writer, size_of};
use crate::assembler::{Alu, Cc, Rm, Size};
use crate::convention::{FLOAT_SCRATCH, SCRATCH};
use crate::machine::small;

/// The number of the predicate with which `cmpsd` makes a test, if it is one of floats.
fn float_predicate(test: Test) -> Option<u8> {
    match test {
        Test::Holds(BinaryOp::FloatEq) => Some(0),
        Test::Holds(BinaryOp::FloatLt) => Some(1),
        Test::Holds(BinaryOp::FloatLe) => Some(2),
        _ => None,
    }
}

impl Writer<'_> {
    /// Compares, and returns the code that then says that the condition holds.
    fn compare(&mut self, condition: Condition) -> Cc {
        use BinaryOp::*;
        let (left, right) = (self.input(condition.left), self.input(condition.right));
        let size = size_of(condition.width);
        let cc = match (condition.test, left) {
            // With the operands exchanged, NaN sets the flags as "less" does, and so gives false.
            (Test::Holds(op @ (FloatLt | FloatLe)), _) => {
                self.compare_floats(right, left);
                if op == FloatLt { Cc::ABOVE } else { !Cc::BELOW }
            }
            (Test::Holds(FloatEq), _) => {
                self.float_mask(condition);
                self.float_to_bits(SCRATCH, Rm::Reg(FLOAT_SCRATCH));
                self.code.test(Size::Int, Rm::Reg(SCRATCH), SCRATCH);
                !Cc::EQUAL
            }
            (_, Input::Immediate(_)) => unreachable!("only a float is compared with a constant on its left"),
            (Test::NoCommonBits, Input::Rm(left)) => {
                self.test_bits(size, left, right);
                Cc::EQUAL
            }
            (Test::Holds(MulOverflows), Input::Rm(left)) => {
                self.multiply_setting_overflow(SCRATCH, left, right);
                Cc::OVERFLOW
            }
            (Test::Holds(op @ (AddOverflows | SubOverflows)), Input::Rm(left)) => {
                self.code.load(SCRATCH, left);
                self.alu(if op == AddOverflows { Alu::Add } else { Alu::Sub }, size, Rm::Reg(SCRATCH), right);
                Cc::OVERFLOW
            }
            (Test::Holds(op), Input::Rm(left)) => {
                match (left, right) {
                    (Rm::Reg(register), Input::Immediate(0)) => self.code.test(size, left, register),
                    _ => self.alu(Alu::Cmp, size, left, right),
                }
                match op {
                    Eq => Cc::EQUAL,
                    Lt => Cc::LESS,
                    Le => !Cc::GREATER,
                    UnsignedLt => Cc::BELOW,
                    UnsignedLe => !Cc::ABOVE,
                    _ => unreachable!("{op:?} is not a test"),
                }
            }
        };
        if condition.negated { !cc } else { cc }
    }

    fn test_bits(&mut self, size: Size, left: Rm, right: Input) {
        match (left, right) {
            // Reading less than was stored lets the store be forwarded, and memory is little-endian.
            (_, Input::Immediate(mask @ 0..=0xFF)) => self.code.test_immediate(Size::Byte, left, mask as i32),
            (_, Input::Immediate(mask)) if size != Size::Word || small(mask).is_some() => {
                self.code.test_immediate(size, left, mask as i32);
            }
            (Rm::Reg(left), Input::Rm(right)) => self.code.test(size, right, left),
            _ => {
                let right = self.in_register(right);
                self.code.test(size, left, right);
            }
        }
    }

    fn compare_floats(&mut self, first: Input, second: Input) {
        let (first, second) = (self.in_float_register(first), self.float_rm(second));
        self.code.vector(UCOMISD, first, 0, second);
    }

    /// Fills the scratch float register with ones if a test of floats holds, before any negation, or else with zeros.
    fn float_mask(&mut self, condition: Condition) {
        let (left, right) = (self.input(condition.left), self.input(condition.right));
        let first = if self.machine.features.avx {
            self.in_float_register(left)
        } else {
            self.load_float(FLOAT_SCRATCH, left);
            FLOAT_SCRATCH
        };
        let second = self.float_rm(right);
        self.code.vector(CMPSD, FLOAT_SCRATCH, first, second);
        self.code.trailing_byte(second, float_predicate(condition.test).expect("the test is of floats"));
    }
}

impl Conditions for Writer<'_> {
    fn jump_if(&mut self, condition: Condition, target: Label) {
        if condition.test != Test::Holds(BinaryOp::FloatEq) {
            let cc = self.compare(condition);
            return self.code.jump_if(cc, target);
        }
        // NaN sets the flag for equality, and the parity flag with it.
        self.compare_floats(self.input(condition.left), self.input(condition.right));
        if condition.negated {
            self.code.jump_if(!Cc::EQUAL, target);
            self.code.jump_if(Cc::PARITY, target);
        } else {
            self.code.skip_if(Cc::PARITY, |code| code.jump_if(Cc::EQUAL, target));
        }
    }

    fn materialize(&mut self, dst: u8, condition: Condition) {
        let cc = self.compare(condition);
        self.code.set_if(cc, SCRATCH);
        self.code.extend(perigord_graph::Width::U8, dst, Rm::Reg(SCRATCH));
    }

    /// `dst` holds the other choice.
    fn select(&mut self, dst: Reg, condition: Condition, then: Input, _: u8) {
        let register = self.reg(dst);
        match (dst.kind(), then) {
            (Kind::Word, _) => {
                let cc = self.compare(condition);
                let then = self.without_immediate(then);
                self.code.move_if(cc, register, then);
            }
            (_, Input::Rm(Rm::Reg(then))) if self.machine.features.avx && float_predicate(condition.test).is_some() => {
                self.float_mask(condition);
                let (clear, set) = if condition.negated { (then, register) } else { (register, then) };
                self.code.vex(BLENDVPD, register, clear, Rm::Reg(set));
                self.code.raw(&[FLOAT_SCRATCH << 4]);
            }
            (Kind::Float, _) => {
                let done = self.code.label();
                self.jump_if(Condition { negated: !condition.negated, ..condition }, done);
                self.load_float(register, then);
                self.code.bind(done);
            }
        }
    }

    fn checked(&mut self, op: BinaryOp, dst: u8, left: Rm, right: Input, overflow: Label) {
        if op == BinaryOp::Mul {
            self.multiply_setting_overflow(SCRATCH, left, right);
            self.code.jump_if(Cc::OVERFLOW, overflow);
            return self.code.load(dst, Rm::Reg(SCRATCH));
        }
        self.alu(if op == BinaryOp::Add { Alu::Add } else { Alu::Sub }, Size::Word, Rm::Reg(dst), right);
        self.code.jump_if(Cc::OVERFLOW, overflow);
    }
}
