//! A method graph: one function as linear code over registers of one word each, with liveness.
//!
//! The parameters are the first registers. Every jump goes forwards, except the one [`Instruction::Repeat`] that ends
//! each loop, so visiting instructions by position visits each after its predecessors.

use perigord_graph::{Alias, BinaryOp, Kind, UnaryOp, Width};

use crate::{MethodInfo, Shim};

/// A register, or a constant of the graph's pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Register(u32),
    Constant(u32),
}

/// Whether a word keeps a heap object alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// The address of a heap object, or 0.
    Reference,
    /// A reference when the register before it holds a reference's tag.
    Payload,
}

/// What a register holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word {
    pub kind: Kind,
    pub role: Role,
    /// Whether the word decides where control goes next, so that paths on which it differs are best kept apart.
    pub control: bool,
    /// Whether it is the discriminant of a `Result`, and so 1 on an error path.
    pub failure: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mutability {
    Immutable,
    /// Mutable, but whoever writes it first invalidates the code that read it at a constant address.
    Stable,
    Mutable,
}

/// Memory at `base + offset`.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub base: Operand,
    pub offset: i32,
    pub width: Width,
    pub alias: Alias,
}

/// A run of [`MethodGraph::operands`].
#[derive(Clone, Copy, Debug)]
pub struct List {
    pub(crate) start: u32,
    pub(crate) end: u32,
}

/// A register that an instruction writes comes first.
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub enum Instruction {
    Move(u32, Operand),
    Unary(u32, UnaryOp, Operand),
    Binary(u32, BinaryOp, Operand, Operand),
    /// The second operand if the first is true, else the third.
    Select(u32, Operand, Operand, Operand),
    Load(u32, Address, Mutability),
    Store(Address, Operand),
    /// Goes on if the boolean is `expected`, else jumps.
    Branch {
        condition: Operand,
        expected: bool,
        otherwise: u32,
    },
    Jump(u32),
    /// The header of the loop that `end` repeats. It is to be unrolled if it has a counter and a bound, both constant.
    Loop {
        end: u32,
        explode: Option<[Operand; 2]>,
    },
    /// Jumps back to the header.
    Repeat(u32),
    /// The results go to `count` registers from `results` on.
    Call {
        method: &'static MethodInfo,
        arguments: List,
        results: u32,
        count: u32,
    },
    Return(List),
    Panic(List, Failure),
}

/// How a panic is raised from the words of its list.
#[derive(Clone, Copy, Debug)]
pub enum Failure {
    /// With this text and its place. The words, if there are any, are those of a `&str` that goes first.
    Check(&'static str),
    /// By the method's own `panic!`, given the locals that it names.
    Native(Shim),
}

#[derive(Debug)]
pub struct MethodGraph {
    pub info: &'static MethodInfo,
    /// The number of words that it takes.
    pub parameters: usize,
    pub code: Vec<Instruction>,
    /// Each instruction's line in the Rust file.
    pub lines: Vec<u32>,
    pub registers: Vec<Word>,
    pub constants: Vec<(Kind, u64)>,
    pub(crate) lists: Vec<Operand>,
    live: Vec<u32>,
    live_starts: Vec<u32>,
}

impl MethodGraph {
    pub(crate) fn new(info: &'static MethodInfo) -> MethodGraph {
        MethodGraph {
            info,
            parameters: 0,
            code: Vec::new(),
            lines: Vec::new(),
            registers: Vec::new(),
            constants: Vec::new(),
            lists: Vec::new(),
            live: Vec::new(),
            live_starts: Vec::new(),
        }
    }

    #[inline]
    pub fn operands(&self, list: List) -> &[Operand] {
        &self.lists[list.start as usize..list.end as usize]
    }

    /// The registers that are live before an instruction, in order.
    #[inline]
    pub fn live(&self, pc: u32) -> &[u32] {
        &self.live[self.live_starts[pc as usize] as usize..self.live_starts[pc as usize + 1] as usize]
    }

    /// The registers that are live while a call runs.
    #[inline]
    pub fn live_across(&self, pc: u32) -> impl Iterator<Item = u32> {
        let results = self.written(pc);
        self.live(pc + 1).iter().copied().filter(move |register| !results.contains(register))
    }

    /// The registers that an instruction writes.
    #[inline]
    pub fn written(&self, pc: u32) -> std::ops::Range<u32> {
        use Instruction::*;
        match self.code[pc as usize] {
            Move(to, _) | Unary(to, ..) | Binary(to, ..) | Select(to, ..) | Load(to, ..) => to..to + 1,
            Call { results, count, .. } => results..results + count,
            _ => 0..0,
        }
    }

    fn for_each_read(&self, pc: usize, visit: impl FnMut(&Operand)) {
        use Instruction::*;
        let operands: &[Operand] = match self.code[pc] {
            Move(_, a) | Unary(_, _, a) | Branch { condition: a, .. } => &[a],
            Binary(_, _, a, b) | Loop { explode: Some([a, b]), .. } => &[a, b],
            Select(_, a, b, c) => &[a, b, c],
            Load(_, address, _) => &[address.base],
            Store(address, value) => &[address.base, value],
            Call { arguments: list, .. } | Return(list) | Panic(list, _) => self.operands(list),
            Jump(_) | Loop { .. } | Repeat(_) => &[],
        };
        operands.iter().for_each(visit);
    }

    fn successors(&self, pc: usize) -> [Option<usize>; 2] {
        match self.code[pc] {
            Instruction::Branch { otherwise, .. } => [Some(pc + 1), Some(otherwise as usize)],
            Instruction::Jump(target) | Instruction::Repeat(target) => [Some(target as usize), None],
            Instruction::Return(_) | Instruction::Panic(..) => [None, None],
            _ => [Some(pc + 1), None],
        }
    }

    pub(crate) fn compute_liveness(&mut self) {
        let width = self.registers.len().div_ceil(64);
        let mut sets = vec![0u64; width * self.code.len()];
        let mut set = vec![0u64; width];
        let loops = self.code.iter().any(|instruction| matches!(instruction, Instruction::Repeat(_)));
        let mut again = true;
        while std::mem::take(&mut again) {
            for pc in (0..self.code.len()).rev() {
                set.fill(0);
                for next in self.successors(pc).into_iter().flatten() {
                    set.iter_mut().zip(&sets[next * width..]).for_each(|(bits, more)| *bits |= more);
                }
                self.written(pc as u32).for_each(|register| set[register as usize / 64] &= !(1 << (register % 64)));
                self.for_each_read(pc, |operand| {
                    if let Operand::Register(register) = *operand {
                        set[register as usize / 64] |= 1 << (register % 64);
                    }
                });
                let old = &mut sets[pc * width..][..width];
                again |= loops && *old != *set;
                old.copy_from_slice(&set);
            }
        }
        for pc in 0..self.code.len() {
            self.live_starts.push(self.live.len() as u32);
            for (index, mut bits) in sets[pc * width..][..width].iter().copied().enumerate() {
                while bits != 0 {
                    self.live.push(index as u32 * 64 + bits.trailing_zeros());
                    bits &= bits - 1;
                }
            }
        }
        self.live_starts.push(self.live.len() as u32);
    }
}
