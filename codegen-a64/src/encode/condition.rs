//! Comparisons, and the instructions that act on them.

use perigord_codegen::lir::{BlockId, Condition, SiteId, Test};
use perigord_graph::BinaryOp;

use super::slow::SlowPath;
use super::{Encoder, Input};
use crate::assembler::{Cc, Label, When};
use crate::convention::{FLOAT_SCRATCH, SCRATCH, ZERO};

impl Encoder<'_> {
    /// Compares, and returns the code that then says that the condition holds.
    pub(super) fn compare(&mut self, condition: Condition) -> Cc {
        use BinaryOp::*;
        let right = self.input(condition.right);
        let left = match self.input(condition.left) {
            Input::Reg(left) => left,
            Input::Immediate(bits) => {
                self.code.float_constant(FLOAT_SCRATCH, bits);
                FLOAT_SCRATCH
            }
        };
        let cc = match condition.test {
            Test::NoCommonBits => {
                match right {
                    Input::Reg(right) => a64!(self.code; tst X(left), X(right)),
                    Input::Immediate(mask) => a64!(self.code; tst X(left), mask),
                }
                Cc::EQUAL
            }
            Test::Holds(op @ (FloatEq | FloatLt | FloatLe)) => {
                match right {
                    Input::Reg(right) => a64!(self.code; fcmp D(left), D(right)),
                    Input::Immediate(_) => a64!(self.code; fcmp D(left), 0.0),
                }
                // None of these codes holds after a comparison with NaN.
                match op {
                    FloatEq => Cc::EQUAL,
                    FloatLt => Cc::MINUS,
                    _ => !Cc::HIGHER,
                }
            }
            Test::Holds(MulOverflows) => self.multiply_checking(left, right),
            Test::Holds(op) => {
                self.add(op != AddOverflows, true, ZERO, left, right);
                match op {
                    Eq => Cc::EQUAL,
                    Lt => Cc::LESS,
                    Le => !Cc::GREATER,
                    UnsignedLt => Cc::LOWER,
                    UnsignedLe => !Cc::HIGHER,
                    AddOverflows | SubOverflows => Cc::OVERFLOW,
                    _ => unreachable!("{op:?} is not a test"),
                }
            }
        };
        if condition.negated { !cc } else { cc }
    }

    fn jump_if(&mut self, condition: Condition, target: Label) {
        let negated = condition.negated;
        let when = match (condition.test, self.input(condition.left), self.input(condition.right)) {
            (Test::Holds(BinaryOp::Eq), Input::Reg(register), Input::Immediate(0)) => When::Zero { register, negated },
            (Test::Holds(BinaryOp::Lt), Input::Reg(register), Input::Immediate(0)) => {
                When::BitClear { register, bit: 63, negated: !negated }
            }
            (Test::NoCommonBits, Input::Reg(register), Input::Immediate(mask)) if mask.is_power_of_two() => {
                When::BitClear { register, bit: mask.ilog2(), negated }
            }
            _ => When::Flags(self.compare(condition)),
        };
        self.code.jump_when(when, target);
    }

    pub(super) fn branch(&mut self, mut condition: Condition, mut then: BlockId, mut otherwise: BlockId) {
        // When neither target is next, a loop's back edge gets the first jump.
        let backward = |block: BlockId| self.code.is_bound(self.blocks[block.0]);
        if self.next == Some(then) || (self.next != Some(otherwise) && backward(otherwise) && !backward(then)) {
            std::mem::swap(&mut then, &mut otherwise);
            condition.negated ^= true;
        }
        self.jump_if(condition, self.blocks[then.0]);
        self.jump(otherwise);
    }

    pub(super) fn guard(&mut self, failure: Condition, site: SiteId) {
        let exit = self.slow_path(SlowPath::Deoptimize(site));
        self.count_down(exit);
        self.jump_if(failure, exit);
    }

    pub(super) fn checked(&mut self, op: BinaryOp, dst: u8, left: u8, right: Input, site: SiteId) {
        if op == BinaryOp::Mul {
            let exit = self.slow_path(SlowPath::Deoptimize(site));
            self.count_down(exit);
            let overflow = self.multiply_checking(left, right);
            self.code.jump_if(overflow, exit);
            return a64!(self.code; mov X(dst), X(SCRATCH));
        }
        let subtract = op == BinaryOp::Sub;
        let undo = self.slow_path(SlowPath::Undo { subtract: !subtract, dst, right });
        let exit = self.slow_path(SlowPath::Deoptimize(site));
        self.count_down(exit);
        self.add(subtract, true, dst, dst, right);
        self.code.jump_if(Cc::OVERFLOW, undo);
    }
}
