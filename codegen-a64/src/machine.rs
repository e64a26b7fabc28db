//! What each instruction needs of its registers. The encoder relies on exactly these constraints.

use perigord_codegen::lir::{Condition, Inst};
use perigord_codegen::{Encoded, ImmediateUse, Machine, MachineEnv, Operands, PRegSet, Program, Settings};
use perigord_graph::abi::ThreadLayout;
use perigord_graph::{BinaryOp, Width};

use crate::access::fits_offset;
use crate::assembler::Reach;
use crate::convention::{self, CALL_WORDS, RESULTS, word};
use crate::immediate::{Addend, is_logical};
use crate::stubs::SlowStubs;

pub struct A64 {
    pub thread: ThreadLayout,
    pub stubs: SlowStubs,
    pub settings: Settings,
    registers: MachineEnv,
    destroyed_by_c: PRegSet,
    destroyed_by_guest: PRegSet,
}

impl A64 {
    pub fn new(thread: ThreadLayout, stubs: SlowStubs, settings: Settings) -> A64 {
        A64 {
            thread,
            stubs,
            settings,
            registers: convention::environment(),
            destroyed_by_c: convention::destroyed_by_c(),
            destroyed_by_guest: convention::allocatable(),
        }
    }
}

fn constrain_condition(condition: &mut Condition, operands: &mut Operands) {
    operands.read_arg(&mut condition.left, Operands::read);
    operands.read_arg(&mut condition.right, Operands::read);
}

impl Machine for A64 {
    const REGISTER_ARGUMENTS: usize = convention::REGISTER_ARGUMENTS;
    const MEMORY_OPERANDS: bool = false;
    const MAX_SUM_SHIFT: u8 = 63;
    const RESULT_REGISTERS: [u8; 2] = RESULTS;
    const FIRST_FLOAT_REGISTER: u8 = convention::REGISTERS;

    fn thread(&self) -> &ThreadLayout {
        &self.thread
    }

    fn registers(&self) -> &MachineEnv {
        &self.registers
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

    fn constrain(&self, inst: &mut Inst, operands: &mut Operands) {
        match inst {
            Inst::Parameters(incoming) => {
                incoming.iter_mut().for_each(|(position, reg)| operands.write_fixed(reg, word(CALL_WORDS[*position])));
            }
            // With so many registers, a copy into a loop may as well have one.
            Inst::Copy { dst, src } => {
                operands.read_anywhere(src);
                operands.write(dst);
            }
            Inst::Constant { dst, .. } | Inst::Alloc { dst, .. } => operands.write(dst),
            Inst::Unary { dst, src, .. } | Inst::MulHigh { dst, left: src, .. } => {
                operands.read(src);
                operands.write(dst);
            }
            Inst::Checked { op: BinaryOp::Add | BinaryOp::Sub, dst, left, right, .. } => {
                operands.overwrite(dst, left);
                operands.read_arg(right, Operands::read);
            }
            Inst::Binary { dst, left, right, .. } | Inst::Checked { dst, left, right, .. } => {
                operands.read(left);
                operands.read_arg(right, Operands::read);
                operands.write(dst);
            }
            Inst::AddressOf { dst, address } | Inst::Load { dst, address, .. } => {
                operands.read_address(address);
                operands.write(dst);
            }
            Inst::Materialize { dst, condition } => {
                constrain_condition(condition, operands);
                operands.write(dst);
            }
            Inst::Select { dst, condition, then, otherwise } => {
                constrain_condition(condition, operands);
                operands.read_arg(then, Operands::read);
                operands.read(otherwise);
                operands.write(dst);
            }
            Inst::Store { address, value, .. } => {
                operands.read_address(address);
                operands.read_arg(value, Operands::read);
            }
            Inst::StorePair { address, .. } => operands.read_address(address),
            Inst::Increase { .. } => unreachable!("there are no memory operands"),
            Inst::Barrier { object } => operands.read(object),
            Inst::Guard { failure: condition, .. } | Inst::Branch { condition, .. } => {
                constrain_condition(condition, operands);
            }
            // The runtime reads a state while the callee runs, so none of it may be in a register that C preserves.
            Inst::CallHost { site: Some(_), .. } => operands.clobber(self.destroyed_by_guest),
            Inst::CallHost { site: None, .. } => operands.clobber(self.destroyed_by_c),
            Inst::CallGuest(call) => {
                operands.read_arg(&mut call.entry, Operands::read);
                for (arg, register) in call.words.iter_mut().zip(CALL_WORDS) {
                    operands.read_arg(arg, |operands, reg| operands.read_fixed(reg, word(register)));
                }
                operands.clobber(self.destroyed_by_guest);
                for (result, register) in call.results.iter_mut().zip(RESULTS) {
                    result.iter_mut().for_each(|reg| operands.write_fixed(reg, word(register)));
                }
            }
            Inst::Return { tag, payload } => {
                for (arg, register) in [tag, payload].into_iter().zip(RESULTS) {
                    operands.read_arg(arg, |operands, reg| operands.read_fixed(reg, word(register)));
                }
            }
            Inst::Charge { .. } | Inst::Poll { .. } | Inst::Jump(_) | Inst::Deoptimize { .. } => {}
        }
    }

    fn encode(&self, program: &Program) -> Result<Encoded, String> {
        let reaches = [Reach::Kilobytes32, Reach::Megabyte, Reach::Megabytes128];
        let mut tried = reaches.into_iter().filter(|&reach| !self.settings.baseline || reach == Reach::Megabytes128);
        tried
            .find_map(|reach| crate::encode::encode(self, program, reach))
            .ok_or_else(|| "the code is larger than the 128 MiB that a branch can cross".into())
    }
}
