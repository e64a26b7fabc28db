//! What the shared lowering needs to know about a processor, and what it leaves to one.

use perigord_graph::abi::ThreadLayout;
use perigord_graph::{BinaryOp, Width};
use regalloc2::MachineEnv;

use crate::lir::{Inst, SiteId};
use crate::{Operands, Program};

/// Where a constant would be written into an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImmediateUse {
    /// An operand of this operation or comparison.
    Operand(BinaryOp),
    Store(Width),
    Select,
}

/// How a code space is set up. Only tests depart from the default, apart from `stress`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub stress: bool,
    /// Uses only the forms that always work: no extension of the instruction set, and the longest branches.
    pub baseline: bool,
    /// Proves each register allocation with a symbolic checker, which is slow.
    pub verify: bool,
}

/// A target, set up for one engine.
pub trait Machine: Send + Sync + 'static {
    /// The number of arguments whose tag and payload are passed in registers.
    const REGISTER_ARGUMENTS: usize;
    /// Whether arithmetic, comparisons and calls can read memory, and an addition can write it.
    const MEMORY_OPERANDS: bool;
    /// The furthest that one operand of an addition can be shifted left by the addition itself.
    const MAX_SUM_SHIFT: u8;
    /// The indexes, among the saved registers, of the tag and the payload that a guest call returns.
    const RESULT_REGISTERS: [u8; 2];
    /// The index, among the saved registers, of float register zero.
    const FIRST_FLOAT_REGISTER: u8;

    fn thread(&self) -> &ThreadLayout;
    fn registers(&self) -> &MachineEnv;
    fn fits_immediate(&self, usage: ImmediateUse, bits: u64) -> bool;
    /// Whether an access can add an index with this shift, if any, and this offset to its base. With neither, it must.
    fn fits_address(&self, width: Width, shift: Option<u8>, offset: i32) -> bool;
    /// Declares every register that the instruction mentions, and those that it destroys. The caller declares the
    /// state of its site.
    fn constrain(&self, inst: &mut Inst, operands: &mut Operands);
    fn encode(&self, program: &Program) -> Result<Encoded, String>;
}

/// The bytes of a program, and the facts that only its encoder knows.
#[derive(Debug)]
pub struct Encoded {
    pub bytes: Vec<u8>,
    /// The distance from a frame's stack pointer to its caller's.
    pub frame_size: u32,
    /// The return address of each site.
    pub sites: Vec<(SiteId, u32)>,
    pub invalidation: Vec<(u32, Box<[u8]>)>,
}
