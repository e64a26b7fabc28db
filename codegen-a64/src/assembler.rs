//! Labels, branches and the pool of constants. dynasm encodes the rest, but fixes a condition when the crate is built.
//!
//! A conditional branch or a load from the pool reaches 1 MiB, and a test of one bit only 32 KiB. A function is first
//! encoded with the shortest forms, and again with longer ones if anything was out of reach.

use dynasmrt::SimpleAssembler;
use indexmap::IndexMap;
use perigord_codegen::{Label, Labels};
use rustc_hash::FxBuildHasher;

use crate::access::Pairable;

/// How far the branches of a function must reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Kilobytes32,
    Megabyte,
    Megabytes128,
}

impl Reach {
    /// The position and the width of the field that holds a distance, in instructions.
    fn field(self) -> (u32, u32) {
        match self {
            Reach::Kilobytes32 => (5, 14),
            Reach::Megabyte => (5, 19),
            Reach::Megabytes128 => (0, 26),
        }
    }
}

/// A condition code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cc(u32);

impl Cc {
    pub const EQUAL: Cc = Cc(0);
    pub const LOWER: Cc = Cc(3);
    pub const MINUS: Cc = Cc(4);
    pub const OVERFLOW: Cc = Cc(6);
    pub const HIGHER: Cc = Cc(8);
    pub const LESS: Cc = Cc(11);
    pub const GREATER: Cc = Cc(12);
}

impl std::ops::Not for Cc {
    type Output = Cc;

    fn not(self) -> Cc {
        Cc(self.0 ^ 1)
    }
}

/// What a conditional branch tests.
#[derive(Clone, Copy, Debug)]
pub enum When {
    Flags(Cc),
    Zero { register: u8, negated: bool },
    BitClear { register: u8, bit: u32, negated: bool },
}

impl When {
    /// The branch without its distance, the bit that inverts it, and its reach.
    fn encoding(self) -> (u32, u32, Reach) {
        match self {
            When::Flags(cc) => (0x5400_0000 | cc.0, 1, Reach::Megabyte),
            When::Zero { register, negated } => {
                (0xB400_0000 | u32::from(negated) << 24 | u32::from(register), 1 << 24, Reach::Megabyte)
            }
            When::BitClear { register, bit, negated } => {
                let position = bit >> 5 << 31 | (bit & 31) << 19;
                (0x3600_0000 | u32::from(negated) << 24 | position | u32::from(register), 1 << 24, Reach::Kilobytes32)
            }
        }
    }
}

pub struct Assembler {
    pub bytes: SimpleAssembler,
    reach: Reach,
    labels: Labels,
    fixups: Vec<(u32, Label, Reach)>,
    literals: IndexMap<u64, Label, FxBuildHasher>,
    /// The newest access of a word, unless a label has been bound since.
    pub pairable: Option<Pairable>,
}

impl Assembler {
    pub fn new(reach: Reach) -> Assembler {
        Assembler {
            bytes: SimpleAssembler::new(),
            reach,
            labels: Labels::default(),
            fixups: Vec::new(),
            literals: IndexMap::default(),
            pairable: None,
        }
    }

    pub fn offset(&self) -> u32 {
        self.bytes.ops.len() as u32
    }

    pub fn raw(&mut self, instruction: u32) {
        self.bytes.ops.extend(instruction.to_le_bytes());
    }

    pub fn label(&mut self) -> Label {
        self.labels.add()
    }

    pub fn bind(&mut self, label: Label) {
        self.labels.bind(label, self.offset());
        self.pairable = None;
    }

    pub fn align(&mut self, alignment: u32) {
        while !self.offset().is_multiple_of(alignment) {
            a64!(self; nop);
        }
    }

    /// None if a label was out of reach.
    pub fn finish(mut self) -> Option<Vec<u8>> {
        if !self.literals.is_empty() {
            self.align(8);
        }
        for (bits, label) in std::mem::take(&mut self.literals) {
            self.bind(label);
            self.bytes.ops.extend(bits.to_le_bytes());
        }
        for (at, label, reach) in self.fixups {
            let target = self.labels.offset(label).expect("every label that is used is bound");
            let field = distance_field(at, target, reach)?.to_le_bytes();
            self.bytes.ops[at as usize..].iter_mut().zip(field).for_each(|(byte, bits)| *byte |= bits);
        }
        Some(self.bytes.finalize())
    }

    fn relative(&mut self, instruction: u32, label: Label, reach: Reach) {
        self.fixups.push((self.offset(), label, reach));
        self.raw(instruction);
    }

    pub fn jump(&mut self, label: Label) {
        self.relative(0x1400_0000, label, Reach::Megabytes128);
    }

    pub fn call(&mut self, label: Label) {
        self.relative(CALL, label, Reach::Megabytes128);
    }

    pub fn jump_when(&mut self, when: When, label: Label) {
        let (instruction, inversion, reach) = when.encoding();
        if reach >= self.reach {
            self.relative(instruction, label, reach);
        } else {
            self.raw((instruction ^ inversion) | 2 << 5);
            self.jump(label);
        }
    }

    pub fn jump_if(&mut self, cc: Cc, label: Label) {
        self.jump_when(When::Flags(cc), label);
    }

    /// Loads a word from the pool, unless that may be out of reach.
    pub fn load_literal(&mut self, float: bool, dst: u8, bits: u64) -> bool {
        if self.reach > Reach::Megabyte {
            return false;
        }
        let label = *self.literals.entry(bits).or_insert_with(|| self.labels.add());
        self.relative(if float { 0x5C00_0000 } else { 0x5800_0000 } | u32::from(dst), label, Reach::Megabyte);
        true
    }

    pub fn select(&mut self, float: bool, cc: Cc, dst: u8, then: u8, otherwise: u8) {
        let registers = u32::from(otherwise) << 16 | u32::from(then) << 5 | u32::from(dst);
        self.raw(if float { 0x1E60_0C00 } else { 0x9A80_0000 } | cc.0 << 12 | registers);
    }

    pub fn set_if(&mut self, cc: Cc, dst: u8) {
        self.raw(0x1A9F_07E0 | (!cc).0 << 12 | u32::from(dst));
    }
}

const CALL: u32 = 0x9400_0000;

fn distance_field(from: u32, to: u32, reach: Reach) -> Option<u32> {
    let (position, width) = reach.field();
    let distance = (i64::from(to) - i64::from(from)) / 4;
    (-1 << (width - 1)..1 << (width - 1)).contains(&distance).then_some((distance as u32 & !(!0 << width)) << position)
}

/// A `bl` to put at one offset that leads to another.
pub fn call_between(from: u32, to: u32) -> Option<[u8; 4]> {
    Some((CALL | distance_field(from, to, Reach::Megabytes128)?).to_le_bytes())
}

#[cfg(test)]
mod tests;
