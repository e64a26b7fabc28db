//! The low-level instructions that every target shares.
//!
//! They are coarser than machine instructions: a guard, an allocation or a call is one of them, slow path included, so
//! the register allocator sees neither the extra control flow nor the registers that a slow path saves by itself.

use perigord_graph::{BinaryOp, Kind, UnaryOp, Width};

/// A word that the register allocator places. The lowering makes one for each value; [`crate::Operands`] then turns
/// each mention into a name of its own, which [`crate::Program::location`] resolves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reg(u32);

impl Reg {
    pub(crate) fn new(index: usize, kind: Kind) -> Reg {
        Reg((index as u32) << 1 | u32::from(kind == Kind::Float))
    }

    pub(crate) fn index(self) -> usize {
        (self.0 >> 1) as usize
    }

    pub fn kind(self) -> Kind {
        if self.0 & 1 == 0 { Kind::Word } else { Kind::Float }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Reg(Reg),
    Thread,
    /// The stack pointer. The buffer of host calls starts there.
    Frame,
}

/// Memory at `base + (index << shift) + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub base: Base,
    pub index: Option<(Reg, u8)>,
    pub offset: i32,
}

impl Address {
    pub fn new(base: Base, offset: i32) -> Address {
        Address { base, index: None, offset }
    }
}

/// An input, in one of the forms that the target has agreed to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arg {
    Reg(Reg),
    Immediate(u64),
    Memory(Address),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    /// An operation for which [`BinaryOp::is_condition`] holds, other than `Ne`.
    Holds(BinaryOp),
    NoCommonBits,
}

/// A comparison, made by the instruction that uses its outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition {
    pub test: Test,
    pub negated: bool,
    /// An immediate only in a comparison of floats.
    pub left: Arg,
    pub right: Arg,
    /// Narrower than a word only when memory is tested for equality with, or bits of, an immediate that fits in it.
    pub width: Width,
}

/// An index into [`perigord_graph::abi::MachineCode::sites`], before they are sorted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SiteId(pub(crate) u32);

/// A reachable block. They are numbered from zero, which is the entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockId(pub usize);

#[derive(Clone, Debug)]
pub struct GuestCall {
    /// The address to call.
    pub entry: Arg,
    /// The function, then the words of the arguments that go in registers. None is in memory.
    pub words: Vec<Arg>,
    pub count: u32,
    /// The tag and the payload, where they are used.
    pub results: [Option<Reg>; 2],
    pub site: SiteId,
}

#[derive(Clone, Debug)]
pub enum Inst {
    /// Defines the incoming words that are used, each with its position among the convention's registers.
    Parameters(Vec<(usize, Reg)>),
    /// Either side may be of either kind, and on the stack.
    Copy {
        dst: Reg,
        src: Reg,
    },
    /// With `anywhere`, the constant is only passed to a block, and needs no register.
    Constant {
        dst: Reg,
        bits: u64,
        anywhere: bool,
    },
    /// Never a cast: that is a copy.
    Unary {
        op: UnaryOp,
        dst: Reg,
        src: Reg,
    },
    /// Never a condition. A divisor is never an immediate.
    Binary {
        op: BinaryOp,
        dst: Reg,
        left: Reg,
        right: Arg,
    },
    /// The upper word of a product.
    MulHigh {
        signed: bool,
        dst: Reg,
        left: Reg,
        right: u64,
    },
    AddressOf {
        dst: Reg,
        address: Address,
    },
    /// Defines a boolean.
    Materialize {
        dst: Reg,
        condition: Condition,
    },
    Select {
        dst: Reg,
        condition: Condition,
        then: Arg,
        otherwise: Reg,
    },
    /// A whole word may be loaded or stored as either kind.
    Load {
        dst: Reg,
        width: Width,
        address: Address,
    },
    Store {
        width: Width,
        address: Address,
        value: Arg,
    },
    /// Stores two constant words, the first at the address.
    StorePair {
        address: Address,
        words: [u64; 2],
    },
    /// Adds to memory in place.
    Increase {
        width: Width,
        address: Address,
        amount: Arg,
    },
    Alloc {
        dst: Reg,
        size: u32,
    },
    Charge {
        size: u32,
    },
    Barrier {
        object: Reg,
    },
    /// Deoptimizes if the condition holds.
    Guard {
        failure: Condition,
        site: SiteId,
    },
    /// An `Add`, `Sub` or `Mul` of two different operands that deoptimizes if it overflows. The site sees the operands.
    Checked {
        op: BinaryOp,
        dst: Reg,
        left: Reg,
        right: Arg,
        site: SiteId,
    },
    Poll {
        site: SiteId,
    },
    /// Stores before it and loads after it fill and read the buffer.
    CallHost {
        shim: usize,
        site: Option<SiteId>,
    },
    CallGuest(Box<GuestCall>),
    Jump(BlockId),
    Branch {
        condition: Condition,
        then: BlockId,
        otherwise: BlockId,
    },
    /// Neither is in memory.
    Return {
        tag: Arg,
        payload: Arg,
    },
    Deoptimize {
        site: SiteId,
    },
}

impl Inst {
    pub(crate) fn site(&self) -> Option<SiteId> {
        match *self {
            Inst::Guard { site, .. } | Inst::Checked { site, .. } | Inst::Poll { site } => Some(site),
            Inst::Deoptimize { site } => Some(site),
            Inst::CallHost { site, .. } => site,
            Inst::CallGuest(ref call) => Some(call.site),
            _ => None,
        }
    }

    pub(crate) fn is_call(&self) -> bool {
        matches!(self, Inst::CallHost { .. } | Inst::CallGuest(_))
    }

    pub(crate) fn successors(&self) -> impl Iterator<Item = BlockId> {
        let targets = match *self {
            Inst::Jump(target) => [Some(target), None],
            Inst::Branch { then, otherwise, .. } => [Some(then), Some(otherwise)],
            _ => [None; 2],
        };
        targets.into_iter().flatten()
    }
}
