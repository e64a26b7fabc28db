//! Constants: which fit in an instruction, and the shortest way to make the others.

use dynasmrt::aarch64::{encode_floating_point_immediate, encode_logical_immediate_64bit};

use crate::assembler::Assembler;
use crate::convention::SECOND_SCRATCH;

/// The immediate of an addition or a subtraction: twelve bits, perhaps shifted by twelve, of either sign.
#[derive(Clone, Copy, Debug)]
pub struct Addend {
    field: u32,
    negative: bool,
}

impl Addend {
    pub fn new(bits: u64) -> Option<Addend> {
        let field = match (bits as i64).unsigned_abs() {
            small @ 0..0x1000 => small,
            large @ 0..0x100_0000 if large.is_multiple_of(0x1000) => 1 << 12 | large >> 12,
            _ => return None,
        };
        Some(Addend { field: field as u32, negative: (bits as i64) < 0 })
    }
}

pub fn is_logical(bits: u64) -> bool {
    encode_logical_immediate_64bit(bits).is_some()
}

/// The quarters of a word that differ from the commoner of all zeros and all ones, and whether that is all ones.
fn significant_quarters(bits: u64) -> (impl Iterator<Item = (u32, u32)> + Clone, bool) {
    let quarters = (0..4).map(move |index| (index, u32::from((bits >> (16 * index)) as u16)));
    let count = |filler| quarters.clone().filter(|quarter| quarter.1 == filler).count();
    let filler = if count(0xFFFF) > count(0) { 0xFFFF } else { 0 };
    (quarters.filter(move |quarter| quarter.1 != filler), filler != 0)
}

impl Assembler {
    /// Register 31 is the stack pointer here, except as the destination when the flags are set.
    pub fn add_immediate(&mut self, subtract: bool, set_flags: bool, dst: u8, src: u8, addend: Addend) {
        let operation = u32::from(subtract != addend.negative) << 30 | u32::from(set_flags) << 29;
        self.raw(0x9100_0000 | operation | addend.field << 10 | u32::from(src) << 5 | u32::from(dst));
    }

    /// Adds less than 2^24, of either sign, to a register or the stack pointer.
    pub fn add_offset(&mut self, dst: u8, mut src: u8, offset: i32) {
        let low = offset % 0x1000;
        for part in [offset - low, low] {
            if part != 0 || (offset == 0 && src != dst) {
                self.add_immediate(false, false, dst, src, Addend::new(part as u64).expect("an offset is small"));
                src = dst;
            }
        }
    }

    /// Leaves the flags alone.
    pub fn constant(&mut self, dst: u8, bits: u64) {
        let (mut quarters, ones) = significant_quarters(bits);
        let count = quarters.clone().count();
        if count > 1 && is_logical(bits) {
            return a64!(self; orr XSP(dst), xzr, bits);
        }
        if count > 2 && self.load_literal(false, dst, bits) {
            return;
        }
        let wide = |opcode: u32, (index, quarter): (u32, u32)| opcode | index << 21 | quarter << 5 | u32::from(dst);
        let (index, quarter) = quarters.next().unwrap_or((0, u32::from(bits as u16)));
        self.raw(if ones { wide(0x9280_0000, (index, quarter ^ 0xFFFF)) } else { wide(0xD280_0000, (index, quarter)) });
        quarters.for_each(|quarter| self.raw(wide(0xF280_0000, quarter)));
    }

    /// Leaves the flags alone.
    pub fn float_constant(&mut self, dst: u8, bits: u64) {
        let narrow = f64::from_bits(bits) as f32;
        let small = encode_floating_point_immediate(narrow).filter(|_| f64::from(narrow).to_bits() == bits);
        if bits == 0 {
            a64!(self; fmov D(dst), xzr);
        } else if let Some(field) = small {
            self.raw(0x1E60_1000 | u32::from(field) << 13 | u32::from(dst));
        } else if !self.load_literal(true, dst, bits) {
            self.constant(SECOND_SCRATCH, bits);
            a64!(self; fmov D(dst), X(SECOND_SCRATCH));
        }
    }
}
