//! What AArch64 offers the lowering. Its instructions name any three registers, so it adds no constraints.

use perigord_codegen::{Convention, Encoded, ImmediateUse, Machine, Program, Stub};
use perigord_graph::abi::ThreadLayout;
use perigord_graph::{BinaryOp, Width};

use crate::access::fits_offset;
use crate::assembler::Reach;
use crate::convention::CONVENTION;
use crate::encode::Writer;
use crate::immediate::{Addend, is_logical};

pub struct A64 {
    thread: ThreadLayout,
    /// What a function is encoded with until all its labels are within reach.
    reaches: &'static [Reach],
}

impl Machine for A64 {
    const CONVENTION: &'static Convention = &CONVENTION;
    const MEMORY_OPERANDS: bool = false;
    const MAX_SUM_SHIFT: u8 = 63;

    fn new(thread: ThreadLayout, baseline: bool) -> A64 {
        use Reach::*;
        A64 { thread, reaches: if baseline { &[Megabytes128] } else { &[Kilobytes32, Megabyte, Megabytes128] } }
    }

    fn write_stubs<const N: usize>(thread: &ThreadLayout, stubs: [Stub; N]) -> (Vec<u8>, [usize; N]) {
        crate::stubs::write(thread, stubs)
    }

    fn synchronize(code: &[u8]) {
        crate::instruction_cache::synchronize(code);
    }

    fn fits_immediate(&self, usage: ImmediateUse, bits: u64) -> bool {
        use BinaryOp::*;
        match usage {
            ImmediateUse::Operand(Add | Sub | AddOverflows | SubOverflows) => Addend::new(bits).is_some(),
            ImmediateUse::Operand(Eq | Ne | Lt | Le | UnsignedLt | UnsignedLe) => Addend::new(bits).is_some(),
            ImmediateUse::Operand(And | Or | Xor) => is_logical(bits),
            ImmediateUse::Operand(Mul) => bits.is_power_of_two() || bits.wrapping_sub(1).is_power_of_two(),
            ImmediateUse::Operand(FloatEq | FloatLt | FloatLe) => bits == 0,
            // A stored constant goes through a scratch register, which lets two of them make a pair.
            ImmediateUse::Operand(Shl | Shr | Sar) | ImmediateUse::Store(_) => true,
            ImmediateUse::Operand(_) | ImmediateUse::Select => false,
        }
    }

    fn fits_address(&self, width: Width, shift: Option<u8>, offset: i32) -> bool {
        match shift {
            Some(shift) => offset == 0 && (shift == 0 || u32::from(shift) == width.bytes().ilog2()),
            None => fits_offset(width, offset),
        }
    }

    fn encode(&self, program: &Program) -> Option<Encoded> {
        self.reaches.iter().find_map(|&reach| program.encode(Writer::new(&self.thread, program, reach)))
    }
}
