//! Each float instruction, with and without AVX, against a disassembler.

use super::*;
use crate::assembler::disassembly::{REGISTERS, Seen, assemble, check, float, general, operand, pairs};

/// The order and the kinds of an instruction's operands.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// With AVX it has a second source.
    Binary,
    BinaryFromWord,
    /// Binary, and then an immediate.
    WithByte,
    Unary,
    UnaryFromWord,
    UnaryToWord,
    Load,
    Store,
    StoreWord,
}

/// Each with its name, which implies the size of an operand in memory.
const INSTRUCTIONS: [(Vector, &str, Form); 19] = [
    (MOVSD_LOAD, "movsd", Form::Load),
    (MOVSD_STORE, "movsd", Form::Store),
    (SQRTSD, "sqrtsd", Form::Binary),
    (ADDSD, "addsd", Form::Binary),
    (MULSD, "mulsd", Form::Binary),
    (SUBSD, "subsd", Form::Binary),
    (DIVSD, "divsd", Form::Binary),
    (CMPSD, "cmpsd", Form::WithByte),
    (MOVUPS_STORE, "movups", Form::Store),
    (MOVAPS, "movaps", Form::Unary),
    (ANDPS, "andps", Form::Binary),
    (ORPS, "orps", Form::Binary),
    (XORPS, "xorps", Form::Binary),
    (UCOMISD, "ucomisd", Form::Unary),
    (MOVQ_IN, "movq", Form::UnaryFromWord),
    (MOVQ_OUT, "movq", Form::StoreWord),
    (CVTSI2SD, "cvtsi2sd", Form::BinaryFromWord),
    (CVTTSD2SI, "cvttsd2si", Form::UnaryToWord),
    (ROUNDSD, "roundsd", Form::WithByte),
];

#[test]
fn every_instruction_in_both_encodings() {
    let word = |number| general(number, 8);
    for (instruction, name, form) in INSTRUCTIONS {
        let has_second = matches!(form, Form::Binary | Form::BinaryFromWord | Form::WithByte);
        let pairs = pairs().filter(|(_, rm)| !matches!((form, rm), (Form::Load | Form::Store, Rm::Reg(_))));
        for ((reg, rm), second) in pairs.zip(REGISTERS.cycle()) {
            for avx in [false, true] {
                let mut expected = match form {
                    Form::BinaryFromWord | Form::UnaryFromWord => vec![float(reg), operand(rm, word)],
                    Form::UnaryToWord => vec![word(reg), operand(rm, float)],
                    Form::Store => vec![operand(rm, float), float(reg)],
                    Form::StoreWord => vec![operand(rm, word), float(reg)],
                    _ => vec![float(reg), operand(rm, float)],
                };
                if avx && has_second {
                    expected.insert(1, float(second));
                }
                expected.extend((form == Form::WithByte).then_some(Seen::Immediate(2)));
                let bytes = assemble(avx, |code| {
                    code.vector(instruction, reg, if has_second { second } else { 0 }, rm);
                    if form == Form::WithByte {
                        code.trailing_byte(rm, 2);
                    }
                });
                check(&bytes, &format!("{}{name}", if avx { "v" } else { "" }), &expected, None);
            }
        }
    }
}

#[test]
fn a_blend_takes_four_registers() {
    for number in 0..1 << 12 {
        let [dst, clear, set] = [0, 4, 8].map(|shift| (number >> shift & 15) as u8);
        let bytes = assemble(true, |code| {
            code.vex(BLENDVPD, dst, clear, Rm::Reg(set));
            code.raw(&[FLOAT_SCRATCH << 4]);
        });
        check(&bytes, "vblendvpd", &[dst, clear, set, FLOAT_SCRATCH].map(float), None);
    }
}
