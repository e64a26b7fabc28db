//! Arithmetic on floats. Only the low half of a register has a meaning.
//!
//! Many scalar instructions keep the high half of a register, and so wait for whatever wrote it last. Each is given
//! its own input, or a cleared register, to keep.

use perigord_codegen::Label;
use perigord_graph::{BinaryOp, UnaryOp};

use super::slow::Detour;
use super::{Input, Writer};
use crate::assembler::{Alu, Cc, Prefix, Rm, Single, Size, Vector};
use crate::convention::{FLOAT_SCRATCH, SCRATCH};

const fn scalar(opcode: u8) -> Vector {
    Vector(Prefix::F2, 1, opcode, false)
}

const fn packed(opcode: u8) -> Vector {
    Vector(Prefix::None, 1, opcode, false)
}

const MOVSD_LOAD: Vector = scalar(0x10);
pub(super) const MOVSD_STORE: Vector = scalar(0x11);
const SQRTSD: Vector = scalar(0x51);
const ADDSD: Vector = scalar(0x58);
const MULSD: Vector = scalar(0x59);
const SUBSD: Vector = scalar(0x5C);
const DIVSD: Vector = scalar(0x5E);
pub(super) const CMPSD: Vector = scalar(0xC2);
const MOVUPS_STORE: Vector = packed(0x11);
const MOVAPS: Vector = packed(0x28);
const ANDPS: Vector = packed(0x54);
const ORPS: Vector = packed(0x56);
const XORPS: Vector = packed(0x57);
pub(super) const UCOMISD: Vector = Vector(Prefix::P66, 1, 0x2E, false);
pub(super) const MOVQ_IN: Vector = Vector(Prefix::P66, 1, 0x6E, true);
const MOVQ_OUT: Vector = Vector(Prefix::P66, 1, 0x7E, true);
const CVTSI2SD: Vector = Vector(Prefix::F2, 1, 0x2A, true);
const CVTTSD2SI: Vector = Vector(Prefix::F2, 1, 0x2C, true);
const ROUNDSD: Vector = Vector(Prefix::P66, 3, 0x0B, false);
pub(super) const BLENDVPD: Vector = Vector(Prefix::P66, 3, 0x4B, false);

const SIGN: u64 = 1 << 63;
const ROUND_DOWN: u8 = 9;
const ROUND_UP: u8 = 10;

impl Writer<'_> {
    /// Leaves the flags alone.
    pub(super) fn load_float(&mut self, dst: u8, input: Input) {
        match input {
            Input::Immediate(0) => self.code.vector(XORPS, dst, dst, Rm::Reg(dst)),
            Input::Rm(Rm::Reg(src)) if src == dst => {}
            Input::Rm(src @ Rm::Reg(_)) => self.code.vector(MOVAPS, dst, 0, src),
            _ => {
                let src = self.float_rm(input);
                self.code.vector(MOVSD_LOAD, dst, 0, src);
            }
        }
    }

    pub(super) fn float_rm(&mut self, input: Input) -> Rm {
        match input {
            Input::Rm(rm) => rm,
            Input::Immediate(bits) => self.code.literal(bits),
        }
    }

    /// The input's own register, or else the scratch register.
    pub(super) fn in_float_register(&mut self, input: Input) -> u8 {
        match input {
            Input::Rm(Rm::Reg(register)) => register,
            _ => {
                self.load_float(FLOAT_SCRATCH, input);
                FLOAT_SCRATCH
            }
        }
    }

    pub(super) fn float_to_bits(&mut self, dst: u8, src: Rm) {
        let src = self.in_float_register(Input::Rm(src));
        self.code.vector(MOVQ_OUT, src, 0, Rm::Reg(dst));
    }

    pub(super) fn store_pair(&mut self, to: Rm, words: [u64; 2]) {
        if words == [0; 2] {
            self.load_float(FLOAT_SCRATCH, Input::Immediate(0));
        } else {
            let literal = self.code.vector_literal(words);
            self.code.vector(MOVAPS, FLOAT_SCRATCH, 0, literal);
        }
        self.code.vector(MOVUPS_STORE, FLOAT_SCRATCH, 0, to);
    }

    /// The register to name as the first input of an instruction that writes `dst`.
    fn first_input(&mut self, dst: u8, src: u8) -> u8 {
        if self.machine.features.avx {
            return src;
        }
        self.load_float(dst, Input::Rm(Rm::Reg(src)));
        dst
    }

    pub(super) fn float_binary(&mut self, op: BinaryOp, dst: u8, left: Rm, right: Input) {
        let Rm::Reg(left) = left else { unreachable!("the operand was constrained to a register") };
        let instruction = match op {
            BinaryOp::FloatAdd => ADDSD,
            BinaryOp::FloatSub => SUBSD,
            BinaryOp::FloatMul => MULSD,
            BinaryOp::FloatDiv => DIVSD,
            _ => unreachable!("{op:?} is a condition"),
        };
        let right = self.float_rm(right);
        self.code.vector(instruction, dst, left, right);
    }

    pub(super) fn float_unary(&mut self, op: UnaryOp, dst: u8, src: Rm) {
        match (op, src) {
            (UnaryOp::IntToFloat, _) => self.int_to_float(dst, src),
            (UnaryOp::FloatToInt, Rm::Reg(float)) => {
                let (slow, done) = self.detour(|done| Detour::Saturate { dst, float, done });
                self.truncate(dst, float);
                self.code.jump_if(Cc::OVERFLOW, slow);
                self.code.bind(done);
            }
            (UnaryOp::FloatNeg, Rm::Reg(src)) => self.mask(XORPS, dst, src, SIGN),
            (UnaryOp::FloatAbs, Rm::Reg(src)) => self.mask(ANDPS, dst, src, !SIGN),
            (UnaryOp::FloatSqrt, Rm::Reg(src)) => {
                let src = self.first_input(dst, src);
                self.code.vector(SQRTSD, dst, src, Rm::Reg(src));
            }
            (UnaryOp::FloatFloor | UnaryOp::FloatCeil, Rm::Reg(src)) if self.machine.features.sse41 => {
                let src = self.first_input(dst, src);
                self.code.vector(ROUNDSD, dst, src, Rm::Reg(src));
                self.code.raw(&[if op == UnaryOp::FloatFloor { ROUND_DOWN } else { ROUND_UP }]);
            }
            (UnaryOp::FloatFloor | UnaryOp::FloatCeil, Rm::Reg(src)) => {
                self.round_through_integer(op == UnaryOp::FloatFloor, dst, src);
            }
            _ => unreachable!("{op:?} is a copy, or was constrained to a register"),
        }
    }

    fn mask(&mut self, instruction: Vector, dst: u8, src: u8, mask: u64) {
        let (src, mask) = (self.first_input(dst, src), self.code.vector_literal([mask, 0]));
        self.code.vector(instruction, dst, src, mask);
    }

    fn int_to_float(&mut self, dst: u8, src: Rm) {
        self.load_float(dst, Input::Immediate(0));
        self.code.vector(CVTSI2SD, dst, dst, src);
    }

    /// Sets the overflow flag if the result is the least integer, which also stands for NaN and all that do not fit.
    fn truncate(&mut self, dst: u8, float: u8) {
        self.code.vector(CVTTSD2SI, dst, 0, Rm::Reg(float));
        self.code.alu_immediate(Alu::Cmp, Size::Word, Rm::Reg(dst), 1);
    }

    /// Corrects `dst`, which holds the least integer.
    pub(super) fn saturate(&mut self, dst: u8, float: u8, done: Label) {
        self.load_float(FLOAT_SCRATCH, Input::Immediate(0));
        self.code.vector(UCOMISD, FLOAT_SCRATCH, 0, Rm::Reg(float));
        self.code.jump_if(Cc::ABOVE, done);
        self.single(Single::Not, Size::Word, Rm::Reg(dst));
        self.code.jump_if(!Cc::PARITY, done);
        self.constant(dst, 0);
        self.code.jump(done);
    }

    fn round_through_integer(&mut self, down: bool, dst: u8, src: u8) {
        let done = self.code.label();
        self.load_float(dst, Input::Rm(Rm::Reg(src)));
        // A float that is too large is whole already.
        self.truncate(SCRATCH, dst);
        self.code.jump_if(Cc::OVERFLOW, done);
        self.int_to_float(FLOAT_SCRATCH, Rm::Reg(SCRATCH));
        self.code.vector(UCOMISD, FLOAT_SCRATCH, 0, Rm::Reg(dst));
        let (overshot, step) = if down { (Cc::ABOVE, -1) } else { (Cc::BELOW, 1) };
        self.code.skip_if(!overshot, |code| code.alu_immediate(Alu::Add, Size::Word, Rm::Reg(SCRATCH), step));
        self.int_to_float(FLOAT_SCRATCH, Rm::Reg(SCRATCH));
        // A zero keeps the sign of what was rounded to it.
        self.mask(ANDPS, dst, dst, SIGN);
        self.code.vector(ORPS, dst, dst, Rm::Reg(FLOAT_SCRATCH));
        self.code.bind(done);
    }
}

#[cfg(test)]
mod tests;
