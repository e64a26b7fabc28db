//! Encodes instructions whose operands are known only at run time.
//!
//! dynasm, which writes the stubs, fixes an encoding when the crate is built, so with operands chosen later it must
//! take the longest form: `mov eax, [rbx + 8]` is nine bytes there and three here. Hot code is limited by fetch and
//! by the cache of decoded instructions, so here each instruction gets its shortest form.

use indexmap::IndexMap;
use perigord_codegen::{Label, Labels};
use perigord_graph::Width;
use rustc_hash::FxBuildHasher;

use crate::convention::{RBP, RSP};
use crate::features::Features;

/// The unit in which decoded instructions are cached.
const FETCH_WINDOW: usize = 32;
const BREAKPOINT: u8 = 0xCC;
const NOPS: [&[u8]; 9] = [
    &[0x90],
    &[0x66, 0x90],
    &[0x0F, 0x1F, 0x00],
    &[0x0F, 0x1F, 0x40, 0x00],
    &[0x0F, 0x1F, 0x44, 0x00, 0x00],
    &[0x66, 0x0F, 0x1F, 0x44, 0x00, 0x00],
    &[0x0F, 0x1F, 0x80, 0x00, 0x00, 0x00, 0x00],
    &[0x0F, 0x1F, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
    &[0x66, 0x0F, 0x1F, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
];

/// The operand that may be a register or memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rm {
    Reg(u8),
    Memory {
        base: u8,
        index: Option<(u8, u8)>,
        offset: i32,
    },
    /// The memory at a label. An immediate may follow it only through [`Assembler::trailing_byte`].
    At(Label),
}

impl Rm {
    pub fn at(base: u8, offset: i32) -> Rm {
        Rm::Memory { base, index: None, offset }
    }

    /// The high bits of the index and of the base or register, as the prefixes want them.
    fn extension(self) -> u8 {
        match self {
            Rm::Reg(register) => register >> 3,
            Rm::Memory { base, index, .. } => index.map_or(0, |(index, _)| index >> 3 << 1) | base >> 3,
            Rm::At(_) => 0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    Byte,
    Half,
    Int,
    Word,
}

/// An operation of the classic group, by its number there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alu {
    Add = 0,
    Or = 1,
    And = 4,
    Sub = 5,
    Xor = 6,
    Cmp = 7,
}

/// The one-operand instructions of opcode `F7`.
#[derive(Clone, Copy)]
pub enum Single {
    Not = 2,
    Neg = 3,
    Mul = 4,
    SignedMul = 5,
    Div = 6,
    SignedDiv = 7,
}

/// A shift, by its number in that group.
#[derive(Clone, Copy)]
pub enum Shift {
    Left = 4,
    Right = 5,
    SignedRight = 7,
}

/// A condition code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cc(u8);

impl Cc {
    pub const OVERFLOW: Cc = Cc(0);
    pub const BELOW: Cc = Cc(2);
    pub const EQUAL: Cc = Cc(4);
    pub const ABOVE: Cc = Cc(7);
    pub const SIGN: Cc = Cc(8);
    pub const PARITY: Cc = Cc(10);
    pub const LESS: Cc = Cc(12);
    pub const GREATER: Cc = Cc(15);
}

impl std::ops::Not for Cc {
    type Output = Cc;

    fn not(self) -> Cc {
        Cc(self.0 ^ 1)
    }
}

/// An SSE or VEX instruction: its mandatory prefix, its opcode map, its opcode, and whether it takes a 64-bit word.
#[derive(Clone, Copy, Debug)]
pub struct Vector(pub Prefix, pub u8, pub u8, pub bool);

#[derive(Clone, Copy, Debug)]
pub enum Prefix {
    None,
    P66,
    F3,
    F2,
}

pub struct Assembler {
    bytes: Vec<u8>,
    labels: Labels,
    /// The 32-bit fields that are relative to their instruction's end. Each holds the number of bytes that follow it.
    fixups: Vec<(u32, Label)>,
    /// The pool's constants, each with its size in bytes.
    literals: IndexMap<(u128, usize), Label, FxBuildHasher>,
    /// The start of the last instruction, if the processor may fuse it with a conditional jump.
    fusible: Option<usize>,
    avx: bool,
    /// Whether to keep jumps off the boundaries of fetch windows.
    pub protect_jumps: bool,
}

impl Assembler {
    pub fn new(features: Features) -> Assembler {
        Assembler {
            bytes: Vec::with_capacity(1024),
            labels: Labels::default(),
            fixups: Vec::new(),
            literals: IndexMap::default(),
            fusible: None,
            avx: features.avx,
            protect_jumps: false,
        }
    }

    pub fn offset(&self) -> u32 {
        self.bytes.len() as u32
    }

    pub fn label(&mut self) -> Label {
        self.labels.add()
    }

    pub fn bind(&mut self, label: Label) {
        self.labels.bind(label, self.offset());
        self.fusible = None;
    }

    /// A word in the pool.
    pub fn literal(&mut self, bits: u64) -> Rm {
        self.pooled(bits.into(), 8)
    }

    pub fn vector_literal(&mut self, [low, high]: [u64; 2]) -> Rm {
        self.pooled(u128::from(high) << 64 | u128::from(low), 16)
    }

    fn pooled(&mut self, bits: u128, size: usize) -> Rm {
        Rm::At(*self.literals.entry((bits, size)).or_insert_with(|| self.labels.add()))
    }

    pub fn finish(mut self) -> Vec<u8> {
        let literals = std::mem::take(&mut self.literals);
        let of_size = |wanted| literals.iter().filter(move |&(&(_, size), _)| size == wanted);
        for (&(bits, size), &label) in (1..=size_of::<u128>()).flat_map(of_size) {
            self.trap_until(self.bytes.len().next_multiple_of(size) as u32);
            self.bind(label);
            self.bytes.extend(&bits.to_le_bytes()[..size]);
        }
        for (at, label) in self.fixups {
            let target = self.labels.offset(label).expect("every label that is used is bound");
            let field = &mut self.bytes[at as usize..][..4];
            let end = at + 4 + u32::from(field[0]);
            field.copy_from_slice(&target.wrapping_sub(end).to_le_bytes());
        }
        self.bytes
    }

    pub fn trap_until(&mut self, offset: u32) {
        self.bytes.resize(self.bytes.len().max(offset as usize), BREAKPOINT);
    }

    pub fn align(&mut self, alignment: usize) {
        self.insert_nops(self.bytes.len(), self.bytes.len().wrapping_neg() % alignment);
    }

    /// No label may be bound after `at`.
    fn insert_nops(&mut self, at: usize, mut length: usize) {
        for fixup in self.fixups.iter_mut().rev().take_while(|fixup| fixup.0 as usize >= at) {
            fixup.0 += length as u32;
        }
        while length > 0 {
            let nop = NOPS[length.min(NOPS.len()) - 1];
            self.bytes.splice(at..at, nop.iter().copied());
            length -= nop.len();
        }
    }

    /// Pads so that a jump which begins at `start`, and has `more` bytes to come, ends within its fetch window.
    fn protect(&mut self, start: usize, more: usize) {
        if self.protect_jumps && start / FETCH_WINDOW != (self.bytes.len() + more) / FETCH_WINDOW {
            self.insert_nops(start, start.wrapping_neg() % FETCH_WINDOW);
        }
    }

    pub fn raw(&mut self, bytes: &[u8]) {
        self.fusible = None;
        self.bytes.extend_from_slice(bytes);
    }

    /// Ends an instruction, whose operand was `rm`, with an immediate.
    pub fn trailing_byte(&mut self, rm: Rm, byte: u8) {
        if let Rm::At(_) = rm {
            // The address is relative to the end of the instruction, which is now a byte further on.
            let field = self.bytes.len() - 4;
            self.bytes[field] = 1;
        }
        self.bytes.push(byte);
    }

    fn relative(&mut self, label: Label) {
        self.fixups.push((self.offset(), label));
        self.bytes.extend([0; 4]);
    }

    fn modrm(&mut self, reg: u8, rm: Rm) {
        let reg = (reg & 7) << 3;
        let (base, index, offset) = match rm {
            Rm::Reg(register) => return self.bytes.push(0xC0 | reg | register & 7),
            Rm::At(label) => {
                self.bytes.push(reg | RBP);
                return self.relative(label);
            }
            Rm::Memory { base, index, offset } => (base & 7, index, offset),
        };
        let (mode, length) = match i8::try_from(offset) {
            Ok(0) if base != RBP => (0x00, 0),
            Ok(_) => (0x40, 1),
            Err(_) => (0x80, 4),
        };
        match index {
            None if base != RSP => self.bytes.push(mode | reg | base),
            None => self.bytes.extend([mode | reg | RSP, RSP << 3 | base]),
            Some((index, shift)) => self.bytes.extend([mode | reg | RSP, shift << 6 | (index & 7) << 3 | base]),
        }
        self.bytes.extend(&offset.to_le_bytes()[..length]);
    }

    /// An instruction with a ModRM byte. `reg` is a register or an extension of the opcode.
    pub fn op(&mut self, size: Size, opcode: &[u8], reg: u8, rm: Rm) {
        self.fusible = None;
        if size == Size::Half {
            self.bytes.push(0x66);
        }
        let rex = u8::from(size == Size::Word) << 3 | reg >> 3 << 2 | rm.extension();
        // Without the prefix, byte registers 4 to 7 would be `ah` to `bh`.
        if rex != 0 || (size == Size::Byte && (reg >= 4 || matches!(rm, Rm::Reg(4..)))) {
            self.bytes.push(0x40 | rex);
        }
        self.bytes.extend_from_slice(opcode);
        self.modrm(reg, rm);
    }

    /// An instruction whose byte form has this opcode, and whose wider forms have the next.
    pub fn sized(&mut self, size: Size, opcode: u8, reg: u8, rm: Rm) {
        self.op(size, &[opcode | u8::from(size != Size::Byte)], reg, rm);
    }

    fn immediate(&mut self, size: Size, value: i32) {
        let length = match size {
            Size::Byte => 1,
            Size::Half => 2,
            Size::Int | Size::Word => 4,
        };
        self.bytes.extend(&value.to_le_bytes()[..length]);
    }

    fn fusing(&mut self, write: impl FnOnce(&mut Self)) {
        let start = self.bytes.len();
        write(self);
        self.fusible = Some(start);
    }

    pub fn alu_from(&mut self, op: Alu, size: Size, reg: u8, rm: Rm) {
        self.fusing(|code| code.sized(size, (op as u8) << 3 | 2, reg, rm));
    }

    pub fn alu_into(&mut self, op: Alu, size: Size, rm: Rm, reg: u8) {
        self.fusing(|code| code.sized(size, (op as u8) << 3, reg, rm));
    }

    pub fn alu_immediate(&mut self, op: Alu, size: Size, rm: Rm, value: i32) {
        self.fusing(|code| {
            if size != Size::Byte && i8::try_from(value).is_ok() {
                code.op(size, &[0x83], op as u8, rm);
                code.immediate(Size::Byte, value);
            } else if size == Size::Byte && !matches!(rm, Rm::Reg(_)) {
                code.op(Size::Int, &[0x80], op as u8, rm);
                code.immediate(size, value);
            } else {
                code.sized(size, 0x80, op as u8, rm);
                code.immediate(size, value);
            }
        });
    }

    pub fn test(&mut self, size: Size, rm: Rm, reg: u8) {
        self.fusing(|code| code.sized(size, 0x84, reg, rm));
    }

    pub fn test_immediate(&mut self, size: Size, rm: Rm, value: i32) {
        self.fusing(|code| {
            code.sized(size, 0xF6, 0, rm);
            code.immediate(size, value);
        });
    }

    /// Copies a word, unless it is there already.
    pub fn load(&mut self, reg: u8, rm: Rm) {
        if rm != Rm::Reg(reg) {
            self.op(Size::Word, &[0x8B], reg, rm);
        }
    }

    pub fn store(&mut self, size: Size, rm: Rm, reg: u8) {
        self.sized(size, 0x88, reg, rm);
    }

    pub fn store_immediate(&mut self, size: Size, rm: Rm, value: i32) {
        self.sized(size, 0xC6, 0, rm);
        self.immediate(size, value);
    }

    /// Leaves the flags alone.
    pub fn load_immediate(&mut self, reg: u8, bits: u64) {
        if let Ok(small) = u32::try_from(bits) {
            self.raw(&[0x41, 0xB8 | reg & 7][usize::from(reg < 8)..]);
            self.raw(&small.to_le_bytes());
        } else if let Ok(small) = i32::try_from(bits as i64) {
            self.store_immediate(Size::Word, Rm::Reg(reg), small);
        } else {
            self.raw(&[0x48 | reg >> 3, 0xB8 | reg & 7]);
            self.raw(&bits.to_le_bytes());
        }
    }

    pub fn lea(&mut self, reg: u8, rm: Rm) {
        self.op(Size::Word, &[0x8D], reg, rm);
    }

    pub fn multiply(&mut self, reg: u8, rm: Rm) {
        self.op(Size::Word, &[0x0F, 0xAF], reg, rm);
    }

    pub fn multiply_immediate(&mut self, reg: u8, rm: Rm, value: i32) {
        let short = i8::try_from(value).is_ok();
        self.op(Size::Word, &[if short { 0x6B } else { 0x69 }], reg, rm);
        self.immediate(if short { Size::Byte } else { Size::Int }, value);
    }

    pub fn single(&mut self, op: Single, size: Size, rm: Rm) {
        self.op(size, &[0xF7], op as u8, rm);
    }

    /// Fills `rdx` with the sign of `rax`.
    pub fn spread_sign(&mut self) {
        self.raw(&[0x48, 0x99]);
    }

    /// Loads a word from the low bytes of `src`.
    pub fn extend(&mut self, width: Width, dst: u8, src: Rm) {
        match width {
            Width::U8 if matches!(src, Rm::Reg(_)) => self.op(Size::Byte, &[0x0F, 0xB6], dst, src),
            Width::U8 => self.op(Size::Int, &[0x0F, 0xB6], dst, src),
            Width::U16 => self.op(Size::Int, &[0x0F, 0xB7], dst, src),
            Width::U32 => self.op(Size::Int, &[0x8B], dst, src),
            Width::I8 => self.op(Size::Word, &[0x0F, 0xBE], dst, src),
            Width::I16 => self.op(Size::Word, &[0x0F, 0xBF], dst, src),
            Width::I32 => self.op(Size::Word, &[0x63], dst, src),
            Width::Word | Width::Float => self.load(dst, src),
        }
    }

    pub fn shift_immediate(&mut self, shift: Shift, reg: u8, count: u8) {
        self.op(Size::Word, &[0xC1], shift as u8, Rm::Reg(reg));
        self.raw(&[count % 64]);
    }

    /// The count is in `cl`.
    pub fn shift(&mut self, shift: Shift, reg: u8) {
        self.op(Size::Word, &[0xD3], shift as u8, Rm::Reg(reg));
    }

    /// BMI2's shift, whose count may be in any register.
    pub fn shift_into(&mut self, shift: Shift, dst: u8, src: Rm, count: u8) {
        let prefix = match shift {
            Shift::Left => Prefix::P66,
            Shift::Right => Prefix::F2,
            Shift::SignedRight => Prefix::F3,
        };
        self.vex(Vector(prefix, 2, 0xF7, true), dst, count, src);
    }

    pub fn set_if(&mut self, cc: Cc, reg: u8) {
        self.op(Size::Byte, &[0x0F, 0x90 | cc.0], 0, Rm::Reg(reg));
    }

    pub fn move_if(&mut self, cc: Cc, reg: u8, rm: Rm) {
        self.op(Size::Word, &[0x0F, 0x40 | cc.0], reg, rm);
    }

    /// A VEX instruction. `second` is zero when it has no such operand.
    pub fn vex(&mut self, Vector(prefix, map, opcode, wide): Vector, reg: u8, second: u8, rm: Rm) {
        let inverted = !(reg >> 3 << 2 | rm.extension()) << 5;
        let tail = (!second & 15) << 3 | prefix as u8;
        if map == 1 && !wide && rm.extension() == 0 {
            self.raw(&[0xC5, inverted & 0x80 | tail, opcode]);
        } else {
            self.raw(&[0xC4, inverted | map, u8::from(wide) << 7 | tail, opcode]);
        }
        self.modrm(reg, rm);
    }

    /// A float instruction. Without AVX, `second` is ignored: if the instruction has it, it must be `reg`.
    pub fn vector(&mut self, instruction: Vector, reg: u8, second: u8, rm: Rm) {
        if self.avx {
            return self.vex(instruction, reg, second, rm);
        }
        let Vector(prefix, map, opcode, wide) = instruction;
        self.raw([&[][..], &[0x66], &[0xF3], &[0xF2]][prefix as usize]);
        let size = if wide { Size::Word } else { Size::Int };
        match map {
            1 => self.op(size, &[0x0F, opcode], reg, rm),
            _ => self.op(size, &[0x0F, if map == 2 { 0x38 } else { 0x3A }, opcode], reg, rm),
        }
    }

    /// The displacement of a two-byte jump from here, if the label is bound and near.
    fn short_distance(&self, label: Label) -> Option<i8> {
        i8::try_from(i64::from(self.labels.offset(label)?) - i64::from(self.offset() + 2)).ok()
    }

    fn jump_with(&mut self, start: usize, short: u8, long: &[u8], label: Label) {
        let length = |code: &Self| if code.short_distance(label).is_some() { 2 } else { long.len() + 4 };
        self.protect(start, length(self));
        match self.short_distance(label) {
            Some(distance) => self.raw(&[short, distance as u8]),
            None => {
                self.raw(long);
                self.relative(label);
            }
        }
    }

    pub fn jump(&mut self, label: Label) {
        self.jump_with(self.bytes.len(), 0xEB, &[0xE9], label);
    }

    pub fn jump_if(&mut self, cc: Cc, label: Label) {
        self.jump_with(self.fusible.unwrap_or(self.bytes.len()), 0x70 | cc.0, &[0x0F, 0x80 | cc.0], label);
    }

    /// Jumps over a few instructions if the condition holds.
    pub fn skip_if(&mut self, cc: Cc, skipped: impl FnOnce(&mut Self)) {
        self.protect(self.fusible.unwrap_or(self.bytes.len()), 2);
        self.raw(&[0x70 | cc.0, 0]);
        let start = self.bytes.len();
        skipped(self);
        self.bytes[start - 1] = i8::try_from(self.bytes.len() - start).expect("only a few bytes are skipped") as u8;
        self.fusible = None;
    }

    pub fn call(&mut self, label: Label) {
        self.protect(self.bytes.len(), 5);
        self.raw(&[0xE8]);
        self.relative(label);
    }

    pub fn call_indirect(&mut self, rm: Rm) {
        let start = self.bytes.len();
        self.op(Size::Int, &[0xFF], 2, rm);
        self.protect(start, 0);
    }

    pub fn jump_indirect(&mut self, rm: Rm) {
        self.op(Size::Int, &[0xFF], 4, rm);
    }

    pub fn ret(&mut self) {
        self.protect(self.bytes.len(), 1);
        self.raw(&[0xC3]);
    }
}

#[cfg(test)]
pub mod disassembly;
#[cfg(test)]
mod forms;
#[cfg(test)]
mod tests;
