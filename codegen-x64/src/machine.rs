//! What each instruction needs of its registers. The encoder relies on exactly these constraints.

use perigord_codegen::lir::{Arg, Condition, Inst};
use perigord_codegen::{Encoded, ImmediateUse, Machine, MachineEnv, Operands, PRegSet, Program};
use perigord_graph::abi::ThreadLayout;
use perigord_graph::{BinaryOp, Kind, UnaryOp, Width};

use crate::convention::{self, CALL_WORDS, RAX, RCX, RDX, RESULTS, word};
use crate::features::Features;
use crate::stubs::SlowStubs;

pub struct X64 {
    pub thread: ThreadLayout,
    pub stubs: SlowStubs,
    pub features: Features,
    pub stress: bool,
    registers: MachineEnv,
    destroyed_by_c: PRegSet,
    destroyed_by_guest: PRegSet,
}

impl X64 {
    pub fn new(thread: ThreadLayout, stubs: SlowStubs, features: Features, stress: bool) -> X64 {
        X64 {
            thread,
            stubs,
            features,
            stress,
            registers: convention::environment(),
            destroyed_by_c: convention::destroyed_by_c(),
            destroyed_by_guest: convention::allocatable(),
        }
    }
}

/// An immediate that an instruction can hold, extending its sign.
pub fn small(bits: u64) -> Option<i32> {
    i32::try_from(bits as i64).ok()
}

fn constrain_condition(condition: &mut Condition, operands: &mut Operands) {
    match condition.right {
        Arg::Immediate(_) => operands.read_arg(&mut condition.left, Operands::read_anywhere),
        _ => operands.read_arg(&mut condition.left, Operands::read),
    }
    operands.read_arg(&mut condition.right, Operands::read_anywhere);
}

impl Machine for X64 {
    const REGISTER_ARGUMENTS: usize = convention::REGISTER_ARGUMENTS;
    const MEMORY_OPERANDS: bool = true;
    const MAX_SUM_SHIFT: u8 = 3;
    const RESULT_REGISTERS: [u8; 2] = RESULTS;
    const FIRST_FLOAT_REGISTER: u8 = convention::REGISTERS;

    fn thread(&self) -> &ThreadLayout {
        &self.thread
    }

    fn registers(&self) -> &MachineEnv {
        &self.registers
    }

    /// One that is too large goes through the scratch register or the pool, which spares the allocator.
    fn fits_immediate(&self, _: ImmediateUse, _: u64) -> bool {
        true
    }

    fn fits_address(&self, _: Width, shift: Option<u8>, _: i32) -> bool {
        shift.is_none_or(|shift| shift <= Self::MAX_SUM_SHIFT)
    }

    fn constrain(&self, inst: &mut Inst, operands: &mut Operands) {
        use BinaryOp::*;
        let wide_result = || convention::set_of([word(RAX), word(RDX)]);
        match inst {
            Inst::Parameters(incoming) => {
                incoming.iter_mut().for_each(|(position, reg)| operands.write_fixed(reg, word(CALL_WORDS[*position])));
            }
            Inst::Copy { dst, src } => {
                operands.read_anywhere(src);
                // A cast is made for a computation, which should not have to wait for it to pass through memory.
                if dst.kind() == src.kind() { operands.write_anywhere(dst) } else { operands.write(dst) }
            }
            Inst::Constant { dst, anywhere: true, .. } => operands.write_anywhere(dst),
            Inst::Constant { dst, .. } | Inst::Alloc { dst, .. } => operands.write(dst),
            Inst::Unary { op, dst, src } => {
                match op {
                    UnaryOp::Extend(_) | UnaryOp::IntToFloat => operands.read_anywhere(src),
                    _ => operands.read(src),
                }
                operands.write(dst);
            }
            Inst::Binary { op: op @ (Div | Rem | UnsignedDiv | UnsignedRem), dst, left, right } => {
                operands.read_anywhere(left);
                operands.read_arg(right, Operands::read_anywhere);
                operands.clobber(wide_result());
                operands.write_fixed(dst, word(if matches!(op, Div | UnsignedDiv) { RAX } else { RDX }));
            }
            Inst::Binary { op: Shl | Shr | Sar, dst, left, right: right @ (Arg::Reg(_) | Arg::Memory(_)) } => {
                operands.read_anywhere(left);
                operands.read_arg(right, Operands::read);
                if !self.features.bmi2 {
                    operands.clobber(convention::set_of([word(RCX)]));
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
                operands.clobber(wide_result());
                operands.write_fixed(dst, word(RDX));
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
                operands.overwrite(dst, otherwise);
                operands.read_arg(then, Operands::read_anywhere);
                constrain_condition(condition, operands);
            }
            Inst::Store { address, value, .. } | Inst::Increase { address, amount: value, .. } => {
                operands.read_address(address);
                operands.read_arg(value, Operands::read);
            }
            Inst::StorePair { address, .. } => operands.read_address(address),
            Inst::Barrier { object } => operands.read(object),
            Inst::Guard { failure: condition, .. } | Inst::Branch { condition, .. } => {
                constrain_condition(condition, operands);
            }
            Inst::Checked { op, dst, left, right, .. } => {
                if *op == Mul {
                    operands.read_anywhere(left);
                    operands.write(dst);
                } else {
                    operands.overwrite(dst, left);
                }
                operands.read_arg(right, Operands::read_anywhere);
            }
            // The runtime reads a state while the callee runs, so none of it may be in a register that C preserves.
            Inst::CallHost { site: Some(_), .. } => operands.clobber(self.destroyed_by_guest),
            Inst::CallHost { site: None, .. } => operands.clobber(self.destroyed_by_c),
            Inst::CallGuest(call) => {
                operands.read_arg(&mut call.entry, Operands::read_anywhere);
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
        Ok(crate::encode::encode(self, program))
    }
}
