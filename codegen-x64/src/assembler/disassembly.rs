//! Reads code back through a disassembler, and lists the operands that tests try.

use yaxpeax_arch::LengthedInstruction;
use yaxpeax_x86::long_mode::{InstDecoder, Operand, RegSpec};

use super::{Assembler, Rm};
use crate::convention::RSP;
use crate::features::Features;

pub const REGISTERS: std::ops::Range<u8> = 0..16;
const OFFSETS: [i32; 9] = [0, 1, -1, 127, 128, -128, -129, i32::MAX, i32::MIN];

/// An operand, as the processor takes it.
#[derive(Clone, Debug, PartialEq)]
pub enum Seen {
    Register(String),
    Memory { base: String, index: Option<(String, u8)>, offset: i32 },
    Immediate(i64),
}

pub struct Decoded {
    pub mnemonic: String,
    pub operands: Vec<Seen>,
    /// How many bytes of memory it reads or writes.
    pub accessed: Option<u8>,
    pub length: usize,
}

pub fn decode(bytes: &[u8]) -> Decoded {
    let instruction =
        InstDecoder::default().decode_slice(bytes).unwrap_or_else(|error| panic!("{bytes:02x?}: {error}"));
    let name = |register: RegSpec| register.name().to_owned();
    let memory = |base, index: Option<(RegSpec, u8)>, offset| Seen::Memory {
        base: name(base),
        index: index.map(|(index, scale)| (name(index), scale)),
        offset,
    };
    let operands = (0..instruction.operand_count()).map(|number| match instruction.operand(number) {
        Operand::Register { reg } => Seen::Register(name(reg)),
        Operand::MemDeref { base } => memory(base, None, 0),
        Operand::Disp { base, disp } => memory(base, None, disp),
        Operand::MemBaseIndexScale { base, index, scale } => memory(base, Some((index, scale)), 0),
        Operand::MemBaseIndexScaleDisp { base, index, scale, disp } => memory(base, Some((index, scale)), disp),
        Operand::ImmediateI8 { imm } => Seen::Immediate(imm.into()),
        Operand::ImmediateU8 { imm } => Seen::Immediate((imm as i8).into()),
        Operand::ImmediateI16 { imm } => Seen::Immediate(imm.into()),
        Operand::ImmediateU16 { imm } => Seen::Immediate((imm as i16).into()),
        Operand::ImmediateI32 { imm } => Seen::Immediate(imm.into()),
        Operand::ImmediateU32 { imm } => Seen::Immediate((imm as i32).into()),
        Operand::ImmediateI64 { imm } => Seen::Immediate(imm),
        Operand::ImmediateU64 { imm } => Seen::Immediate(imm as i64),
        other => panic!("{bytes:02x?} has the operand {other:?}, which nothing should encode"),
    });
    Decoded {
        mnemonic: instruction.opcode().to_string(),
        operands: operands.collect(),
        accessed: instruction.mem_size().and_then(|size| size.bytes_size()),
        length: instruction.len().to_const() as usize,
    }
}

/// The low `bytes` of a general register.
pub fn general(number: u8, bytes: u8) -> Seen {
    let classic = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"].get(usize::from(number));
    Seen::Register(match (classic, bytes) {
        (Some(name), 1) => format!("{}l", name.trim_end_matches('x')),
        (Some(name), 2) => (*name).into(),
        (Some(name), 4) => format!("e{name}"),
        (Some(name), _) => format!("r{name}"),
        (None, 1) => format!("r{number}b"),
        (None, 2) => format!("r{number}w"),
        (None, 4) => format!("r{number}d"),
        (None, _) => format!("r{number}"),
    })
}

pub fn float(number: u8) -> Seen {
    Seen::Register(format!("xmm{number}"))
}

/// What `rm` should read as, where `register` names a register.
pub fn operand(rm: Rm, register: impl Fn(u8) -> Seen) -> Seen {
    let word = |number| match general(number, 8) {
        Seen::Register(name) => name,
        _ => unreachable!(),
    };
    match rm {
        Rm::Reg(number) => register(number),
        Rm::Memory { base, index, offset } => {
            Seen::Memory { base: word(base), index: index.map(|(index, shift)| (word(index), 1 << shift)), offset }
        }
        Rm::At(_) => unreachable!("a label's place is known only in its code"),
    }
}

/// Every base, index and scale, with each offset at which the encoding changes.
pub fn all_addresses() -> impl Iterator<Item = Rm> {
    let indices =
        || REGISTERS.filter(|&index| index != RSP).flat_map(|index| (0..4).map(move |shift| Some((index, shift))));
    let pairs = REGISTERS.flat_map(move |base| indices().chain([None]).map(move |index| (base, index)));
    pairs.flat_map(|(base, index)| OFFSETS.map(|offset| Rm::Memory { base, index, offset }))
}

/// Every register, and an address of each shape: every base alone, and each mix of prefix bits with an index.
pub fn operands() -> impl Iterator<Item = Rm> {
    let indexed = [(0, 5, 0), (5, 12, 0), (12, 1, -128), (13, 13, 128)];
    let indexed = indexed.map(|(base, index, offset)| Rm::Memory { base, index: Some((index, base % 4)), offset });
    REGISTERS.map(Rm::Reg).chain(REGISTERS.map(|base| Rm::at(base, 0))).chain(indexed).chain([Rm::at(3, -129)])
}

/// Each register with each of [`operands`].
pub fn pairs() -> impl Iterator<Item = (u8, Rm)> {
    REGISTERS.flat_map(|reg| operands().map(move |rm| (reg, rm)))
}

pub fn assemble(avx: bool, write: impl FnOnce(&mut Assembler)) -> Vec<u8> {
    let mut code = Assembler::new(Features { avx, ..Features::default() });
    write(&mut code);
    code.finish()
}

/// The bytes must be just this instruction. If it has a memory operand, it must touch `accessed` bytes, where that is given.
#[track_caller]
pub fn check(bytes: &[u8], mnemonic: &str, operands: &[Seen], accessed: Option<u8>) {
    let decoded = decode(bytes);
    assert_eq!(
        (&*decoded.mnemonic, &*decoded.operands, decoded.length),
        (mnemonic, operands, bytes.len()),
        "{bytes:02x?}"
    );
    if accessed.is_some() && operands.iter().any(|operand| matches!(operand, Seen::Memory { .. })) {
        assert_eq!(decoded.accessed, accessed, "{mnemonic} {bytes:02x?}");
    }
}
