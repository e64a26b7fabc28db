//! What x86-64 offers the lowering, and where its instructions need more of their registers than three plain operands.

use perigord_codegen::lir::{Arg, Inst};
use perigord_codegen::{Convention, Encoded, ImmediateUse, Machine, Operands, Program, Stub};
use perigord_graph::abi::ThreadLayout;
use perigord_graph::{BinaryOp, Kind, UnaryOp, Width};

use crate::convention::{CONVENTION, RAX, RCX, RDX};
use crate::encode::Writer;
use crate::features::Features;
use crate::unwind;

pub struct X64 {
    pub thread: ThreadLayout,
    pub features: Features,
}

/// An immediate that an instruction can hold, extending its sign.
pub fn small(bits: u64) -> Option<i32> {
    i32::try_from(bits as i64).ok()
}

impl Machine for X64 {
    const CONVENTION: &'static Convention = &CONVENTION;
    const MEMORY_OPERANDS: bool = true;
    const MAX_SUM_SHIFT: u8 = 3;

    fn new(thread: ThreadLayout, baseline: bool) -> X64 {
        X64 { thread, features: if baseline { Features::default() } else { Features::detect() } }
    }

    fn write_stubs<const N: usize>(thread: &ThreadLayout, stubs: [Stub; N]) -> (Vec<u8>, [usize; N]) {
        crate::stubs::write(thread, stubs)
    }

    fn add_unwind_table(code: &mut Vec<u8>, frame_size: u32) {
        unwind::append(code, &[(0, unwind::Frame::Fixed(frame_size))]);
    }

    /// The instruction cache is coherent with this thread's own stores.
    fn synchronize(_: &[u8]) {}

    /// One that is too large goes through the scratch register or the pool, which spares the allocator.
    fn fits_immediate(&self, _: ImmediateUse, _: u64) -> bool {
        true
    }

    fn fits_address(&self, _: Width, shift: Option<u8>, _: i32) -> bool {
        shift.is_none_or(|shift| shift <= Self::MAX_SUM_SHIFT)
    }

    fn constrain(&self, inst: &mut Inst, operands: &mut Operands) {
        use BinaryOp::*;
        match inst {
            Inst::Copy { dst, src } => {
                operands.read_anywhere(src);
                // A cast is made for a computation, which should not have to wait for it to pass through memory.
                if dst.kind() == src.kind() { operands.write_anywhere(dst) } else { operands.write(dst) }
            }
            Inst::Constant { dst, anywhere: true, .. } => operands.write_anywhere(dst),
            Inst::Unary { op: UnaryOp::Extend(_) | UnaryOp::IntToFloat, dst, src } => {
                operands.read_anywhere(src);
                operands.write(dst);
            }
            Inst::Binary { op: op @ (Div | Rem | UnsignedDiv | UnsignedRem), dst, left, right } => {
                operands.read_anywhere(left);
                operands.read_arg(right, Operands::read_anywhere);
                operands.clobber(&[RAX, RDX]);
                operands.write_fixed(dst, if matches!(op, Div | UnsignedDiv) { RAX } else { RDX });
            }
            Inst::Binary { op: Shl | Shr | Sar, dst, left, right: right @ (Arg::Reg(_) | Arg::Memory(_)) } => {
                operands.read_anywhere(left);
                operands.read_arg(right, Operands::read);
                if !self.features.bmi2 {
                    operands.clobber(&[RCX]);
                }
                operands.write(dst);
            }
            Inst::Binary { op, dst, left, right } => {
                let three_operands = match (*op, *right) {
                    (Add, _) | (And, Arg::Immediate(0xFF | 0xFFFF | 0xFFFF_FFFF)) => true,
                    (Sub, Arg::Immediate(_)) => true,
                    (Mul, Arg::Immediate(bits)) => small(bits).is_some() && !bits.is_power_of_two(),
                    _ => dst.kind() == Kind::Float && self.features.avx,
                };
                if three_operands {
                    operands.read(left);
                    operands.write(dst);
                } else {
                    operands.overwrite(dst, left);
                }
                operands.read_arg(right, Operands::read_anywhere);
            }
            Inst::MulHigh { dst, left, .. } => {
                operands.read_anywhere(left);
                operands.clobber(&[RAX, RDX]);
                operands.write_fixed(dst, RDX);
            }
            Inst::Select { dst, condition, then, otherwise } => {
                operands.overwrite(dst, otherwise);
                operands.read_arg(then, Operands::read_anywhere);
                operands.read_condition(condition);
            }
            _ => operands.plain(inst),
        }
    }

    fn encode(&self, program: &Program) -> Option<Encoded> {
        program.encode(Writer::new(self, program))
    }
}
