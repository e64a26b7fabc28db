//! Loads and stores of any width at any offset. Two in a row, of neighbouring words, become one `ldp` or `stp`.

use perigord_graph::Width;

use crate::assembler::Assembler;
use crate::convention::SECOND_SCRATCH;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Offset {
        base: u8,
        offset: i32,
    },
    /// With `scaled`, the index counts units of the access's size.
    Indexed {
        base: u8,
        index: u8,
        scaled: bool,
    },
}

impl Memory {
    pub fn at(base: u8, offset: i32) -> Memory {
        Memory::Offset { base, offset }
    }
}

/// An access of a whole word, to which the next instruction may add another.
#[derive(Clone, Copy, Debug)]
pub struct Pairable {
    end: u32,
    load: bool,
    width: Width,
    register: u8,
    base: u8,
    offset: i32,
}

fn fits_scaled(width: Width, offset: i32) -> bool {
    let size = width.bytes() as i32;
    offset % size == 0 && (0..4096).contains(&(offset / size))
}

pub fn fits_offset(width: Width, offset: i32) -> bool {
    fits_scaled(width, offset) || (-256..256).contains(&offset)
}

pub fn fits_pair(offset: i32) -> bool {
    offset % 8 == 0 && (-512..512).contains(&offset)
}

impl Assembler {
    /// The register is a float one exactly if the width is `Float`.
    pub fn load(&mut self, width: Width, register: u8, memory: Memory) {
        self.access(true, width, register, memory);
    }

    pub fn store(&mut self, width: Width, register: u8, memory: Memory) {
        self.access(false, width, register, memory);
    }

    fn access(&mut self, load: bool, width: Width, register: u8, memory: Memory) {
        let operation = match width {
            Width::I8 | Width::I16 | Width::I32 if load => 2,
            _ => u32::from(load),
        };
        let size = width.bytes().ilog2();
        let common = size << 30 | 0x3800_0000 | u32::from(width == Width::Float) << 26 | operation << 22;
        let with_base = |base: u8| common | u32::from(base) << 5 | u32::from(register);
        match memory {
            Memory::Indexed { base, index, scaled } => {
                self.raw(with_base(base) | 0x0020_6800 | u32::from(index) << 16 | u32::from(scaled) << 12);
            }
            Memory::Offset { base, offset } if !fits_offset(width, offset) => {
                self.constant(SECOND_SCRATCH, offset as u64);
                self.access(load, width, register, Memory::Indexed { base, index: SECOND_SCRATCH, scaled: false });
            }
            Memory::Offset { base, offset } => {
                let this = Pairable { end: self.offset() + 4, load, width, register, base, offset };
                if let Some(pair) = self.pairable.take().and_then(|previous| paired(previous, this)) {
                    self.bytes.ops.truncate(self.bytes.ops.len() - 4);
                    return self.raw(pair);
                }
                let field = if fits_scaled(width, offset) {
                    1 << 24 | offset as u32 >> size << 10
                } else {
                    (offset as u32 & 511) << 12
                };
                self.raw(with_base(base) | field);
                self.pairable = (size == 3).then_some(this);
            }
        }
    }
}

fn paired(first: Pairable, second: Pairable) -> Option<u32> {
    let (low, high) = if first.offset < second.offset { (first, second) } else { (second, first) };
    let float = first.width == Width::Float;
    let alike = (first.load, first.width, first.base) == (second.load, second.width, second.base);
    // The first load must not change what the second means.
    let dependent = first.load && (first.register == second.register || (!float && first.register == first.base));
    let adjacent = first.end + 4 == second.end && high.offset - low.offset == 8 && fits_pair(low.offset);
    (alike && adjacent && !dependent).then(|| {
        let registers = u32::from(high.register) << 10 | u32::from(low.base) << 5 | u32::from(low.register);
        let opcode = if float { 0x6D00_0000 } else { 0xA900_0000 };
        opcode | u32::from(first.load) << 22 | ((low.offset / 8) as u32 & 127) << 15 | registers
    })
}
