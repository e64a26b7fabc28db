//! What the shared lowering needs to know about a processor, and what it leaves to one.

use perigord_graph::abi::ThreadLayout;
use perigord_graph::{BinaryOp, Width};

use crate::lir::{Inst, SiteId};
use crate::{Convention, Operands, Program, Stub};

/// Where a constant would be written into an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImmediateUse {
    /// An operand of this operation or comparison.
    Operand(BinaryOp),
    Store(Width),
    Select,
}

/// How a code space is set up.
#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub stress: bool,
    /// Uses only the forms that always work: no extension of the instruction set, and the longest branches.
    pub baseline: bool,
    /// Proves each register allocation with regalloc2's symbolic checker, which is slow.
    pub verify: bool,
}

impl Settings {
    /// Those of a real engine. A build with debug assertions, as for tests, verifies.
    pub fn of_engine(stress: bool) -> Settings {
        Settings { stress, baseline: false, verify: cfg!(debug_assertions) }
    }
}

/// A target, set up for one engine.
pub trait Machine: Send + Sync + 'static {
    const CONVENTION: &'static Convention;
    /// Whether arithmetic, comparisons and calls can read memory, and an addition can write it.
    const MEMORY_OPERANDS: bool;
    /// The furthest that one operand of an addition can be shifted left by the addition itself.
    const MAX_SUM_SHIFT: u8;

    fn new(thread: ThreadLayout, baseline: bool) -> Self;
    /// Position-independent code for the stubs, and the offset of each.
    fn write_stubs<const N: usize>(thread: &ThreadLayout, stubs: [Stub; N]) -> (Vec<u8>, [usize; N]);
    /// On Windows, a function's code must end with a table for the system's unwinder, as that of the stubs must.
    fn add_unwind_table(_code: &mut Vec<u8>, _frame_size: u32) {}
    /// Makes this thread's instruction fetch see code that it has written.
    fn synchronize(code: &[u8]);
    fn fits_immediate(&self, usage: ImmediateUse, bits: u64) -> bool;
    /// Whether an access can add an index with this shift, if any, and this offset to its base. With neither, it must.
    fn fits_address(&self, width: Width, shift: Option<u8>, offset: i32) -> bool;

    /// Declares every register that the instruction mentions, and those that it destroys. The caller declares the
    /// state of its site.
    fn constrain(&self, inst: &mut Inst, operands: &mut Operands) {
        operands.plain(inst);
    }

    /// Calls [`Program::encode`] with the target's encoder. None if the code is too large for its branches.
    fn encode(&self, program: &Program) -> Option<Encoded>;
}

/// The bytes of a program, and the facts that were settled as they were written.
#[derive(Debug)]
pub struct Encoded {
    pub(crate) bytes: Vec<u8>,
    /// The distance from a frame's stack pointer to its caller's.
    pub(crate) frame_size: u32,
    /// The return address of each site.
    pub(crate) sites: Vec<(SiteId, u32)>,
    pub(crate) invalidation: Vec<(u32, Box<[u8]>)>,
    pub(crate) landing: std::ops::Range<u32>,
}
