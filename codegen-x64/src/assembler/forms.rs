//! Each integer instruction and each jump, against a disassembler.

use super::disassembly::Seen::Immediate;
use super::disassembly::{REGISTERS, Seen, all_addresses, assemble, check, decode, general, operand, operands, pairs};
use super::*;

const SIZES: [(Size, u8); 4] = [(Size::Byte, 1), (Size::Half, 2), (Size::Int, 4), (Size::Word, 8)];
const IMMEDIATES: [i32; 13] = [0, 1, -1, 127, 128, -128, -129, 255, 32767, -32768, 65535, i32::MAX, i32::MIN];
const ALU: [(Alu, &str); 6] =
    [(Alu::Add, "add"), (Alu::Or, "or"), (Alu::And, "and"), (Alu::Sub, "sub"), (Alu::Xor, "xor"), (Alu::Cmp, "cmp")];
/// Each with the suffix of its instructions, and that of its opposite.
const CONDITIONS: [(Cc, &str, &str); 8] = [
    (Cc::OVERFLOW, "o", "no"),
    (Cc::BELOW, "b", "nb"),
    (Cc::EQUAL, "z", "nz"),
    (Cc::ABOVE, "a", "na"),
    (Cc::SIGN, "s", "ns"),
    (Cc::PARITY, "p", "np"),
    (Cc::LESS, "l", "ge"),
    (Cc::GREATER, "g", "le"),
];

fn conditions() -> impl Iterator<Item = (Cc, &'static str)> {
    CONDITIONS.into_iter().flat_map(|(cc, holds, fails)| [(cc, holds), (!cc, fails)])
}

fn sized(rm: Rm, bytes: u8) -> Seen {
    operand(rm, |number| general(number, bytes))
}

#[track_caller]
fn reads(write: impl FnOnce(&mut Assembler), mnemonic: &str, operands: &[Seen], accessed: u8) {
    check(&assemble(false, write), mnemonic, operands, Some(accessed));
}

#[test]
fn every_address() {
    for (rm, reg) in all_addresses().zip(REGISTERS.cycle()) {
        let (word, memory) = (general(reg, 8), sized(rm, 8));
        reads(|code| code.load(reg, rm), "mov", &[word.clone(), memory.clone()], 8);
        reads(|code| code.store(Size::Byte, rm, reg), "mov", &[memory.clone(), general(reg, 1)], 1);
        check(&assemble(false, |code| code.lea(reg, rm)), "lea", &[word.clone(), memory.clone()], None);
        reads(|code| code.shift_into(Shift::Left, reg, rm, 1), "shlx", &[word, memory, general(1, 8)], 8);
    }
}

#[test]
fn two_operands_of_each_size() {
    for (size, bytes) in SIZES {
        for (reg, rm) in pairs() {
            let into = [sized(rm, bytes), general(reg, bytes)];
            let from = [into[1].clone(), into[0].clone()];
            for (op, name) in ALU {
                reads(|code| code.alu_from(op, size, reg, rm), name, &from, bytes);
                reads(|code| code.alu_into(op, size, rm, reg), name, &into, bytes);
            }
            reads(|code| code.test(size, rm, reg), "test", &into, bytes);
            reads(|code| code.store(size, rm, reg), "mov", &into, bytes);
        }
    }
}

#[test]
fn immediates_of_each_size() {
    for (size, bytes) in SIZES {
        for (rm, value) in operands().flat_map(|rm| IMMEDIATES.map(|value| (rm, value))) {
            let unused = 64 - 8 * bytes;
            let expected = [sized(rm, bytes), Immediate(i64::from(value) << unused >> unused)];
            for (op, name) in ALU {
                reads(|code| code.alu_immediate(op, size, rm, value), name, &expected, bytes);
            }
            reads(|code| code.test_immediate(size, rm, value), "test", &expected, bytes);
            reads(|code| code.store_immediate(size, rm, value), "mov", &expected, bytes);
        }
    }
}

#[test]
fn a_constant_takes_the_shortest_move_that_gives_it() {
    let (half, whole) = (1 << 31, 1 << 32);
    for (value, bytes, length) in [
        (0, 4, 5),
        (half - 1, 4, 5),
        (half, 4, 5),
        (whole - 1, 4, 5),
        (-1, 8, 7),
        (-half, 8, 7),
        (whole, 8, 10),
        (-half - 1, 8, 10),
        (i64::MAX, 8, 10),
        (i64::MIN, 8, 10),
    ] {
        for reg in REGISTERS {
            let code = assemble(false, |code| code.load_immediate(reg, value as u64));
            let seen = if bytes == 4 { i64::from(value as i32) } else { value };
            check(&code, "mov", &[general(reg, bytes), Immediate(seen)], None);
            assert_eq!(code.len(), length + usize::from(bytes == 4 && reg >= 8));
        }
    }
}

#[test]
fn loads_and_extensions() {
    for (reg, rm) in pairs() {
        for (width, name, to, from) in [
            (Width::U8, "movzx", 4, 1),
            (Width::U16, "movzx", 4, 2),
            (Width::U32, "mov", 4, 4),
            (Width::I8, "movsx", 8, 1),
            (Width::I16, "movsx", 8, 2),
            (Width::I32, "movsxd", 8, 4),
            (Width::Word, "mov", 8, 8),
        ] {
            let code = assemble(false, |code| code.extend(width, reg, rm));
            if from == 8 && rm == Rm::Reg(reg) {
                assert_eq!(code, [], "a word that is in place is not moved");
            } else {
                check(&code, name, &[general(reg, to), sized(rm, from)], Some(from));
            }
        }
    }
}

#[test]
fn products_and_quotients() {
    for (reg, rm) in pairs() {
        reads(|code| code.multiply(reg, rm), "imul", &[general(reg, 8), sized(rm, 8)], 8);
        for value in IMMEDIATES {
            let expected = [general(reg, 8), sized(rm, 8), Immediate(value.into())];
            reads(|code| code.multiply_immediate(reg, rm, value), "imul", &expected, 8);
        }
    }
    for (op, name) in [
        (Single::Not, "not"),
        (Single::Neg, "neg"),
        (Single::Mul, "mul"),
        (Single::SignedMul, "imul"),
        (Single::Div, "div"),
        (Single::SignedDiv, "idiv"),
    ] {
        for (size, bytes) in [(Size::Int, 4), (Size::Word, 8)] {
            operands().for_each(|rm| reads(|code| code.single(op, size, rm), name, &[sized(rm, bytes)], bytes));
        }
    }
    reads(Assembler::spread_sign, "cqo", &[], 0);
}

#[test]
fn shifts() {
    for (shift, name) in [(Shift::Left, "shl"), (Shift::Right, "shr"), (Shift::SignedRight, "sar")] {
        for reg in REGISTERS {
            reads(|code| code.shift(shift, reg), name, &[general(reg, 8), general(1, 1)], 8);
            for (count, taken) in [(0, 0), (1, 1), (63, 63), (64, 0), (255, 63)] {
                reads(|code| code.shift_immediate(shift, reg, count), name, &[general(reg, 8), Immediate(taken)], 8);
            }
        }
        for ((reg, rm), count) in pairs().zip(REGISTERS.cycle()) {
            let expected = [general(reg, 8), sized(rm, 8), general(count, 8)];
            reads(|code| code.shift_into(shift, reg, rm, count), &format!("{name}x"), &expected, 8);
        }
    }
}

#[test]
fn conditional_moves_and_sets() {
    for (cc, suffix) in conditions() {
        // The disassembler has other names for two of these.
        let set = format!("set{}", suffix.replace("nb", "ae").replace("na", "be"));
        REGISTERS.for_each(|reg| reads(|code| code.set_if(cc, reg), &set, &[general(reg, 1)], 1));
        for (reg, rm) in pairs() {
            reads(|code| code.move_if(cc, reg, rm), &format!("cmov{suffix}"), &[general(reg, 8), sized(rm, 8)], 8);
        }
    }
}

#[test]
fn indirect_calls_and_jumps() {
    for rm in operands() {
        reads(|code| code.call_indirect(rm), "call", &[sized(rm, 8)], 8);
        reads(|code| code.jump_indirect(rm), "jmp", &[sized(rm, 8)], 8);
    }
    reads(Assembler::ret, "ret", &[], 0);
}

/// The instructions that are not padding, each with the offset of its end.
fn listing(bytes: &[u8]) -> Vec<(String, Vec<Seen>, i64)> {
    let (mut found, mut end) = (Vec::new(), 0);
    while end < bytes.len() {
        let decoded = decode(&bytes[end..]);
        end += decoded.length;
        found.extend((decoded.mnemonic != "nop").then_some((decoded.mnemonic, decoded.operands, end as i64)));
    }
    found
}

#[test]
fn a_jump_reaches_its_label_from_any_distance() {
    let jumps = conditions().map(|(cc, suffix)| (Some(cc), format!("j{suffix}")));
    for (cc, name) in jumps.chain([(None, "jmp".into()), (None, "call".into())]) {
        for gap in (0..40).chain(90..135) {
            for (is_backward, is_protected) in [(false, false), (false, true), (true, false), (true, true)] {
                let mut target = 0;
                let bytes = assemble(false, |code| {
                    let label = code.label();
                    let jump = |code: &mut Assembler| match cc {
                        Some(cc) => code.jump_if(cc, label),
                        None if name == "jmp" => code.jump(label),
                        None => code.call(label),
                    };
                    code.protect_jumps = is_protected;
                    if is_backward {
                        code.bind(label);
                    }
                    code.insert_nops(0, gap);
                    code.test(Size::Word, Rm::Reg(0), 0);
                    jump(code);
                    if !is_backward {
                        code.insert_nops(code.bytes.len(), gap);
                        code.bind(label);
                        target = code.offset().into();
                    }
                });
                let [(test, ..), (mnemonic, operands, end)] = &listing(&bytes)[..] else { panic!("{bytes:02x?}") };
                assert_eq!((&**test, mnemonic, &operands[..]), ("test", &name, &[Immediate(target - end)][..]));
            }
        }
    }
}

#[test]
fn a_skip_passes_just_what_it_is_given() {
    for (cc, suffix) in conditions() {
        let bytes = assemble(false, |code| code.skip_if(cc, |code| code.load_immediate(9, 1 << 40)));
        check(&bytes[..2], &format!("j{suffix}"), &[Immediate(bytes.len() as i64 - 2)], None);
    }
}

#[test]
fn padding_of_each_length_does_nothing() {
    for length in 0..=2 * FETCH_WINDOW {
        let bytes = assemble(false, |code| code.insert_nops(0, length));
        assert_eq!((bytes.len(), listing(&bytes)), (length, Vec::new()));
    }
}

#[test]
fn an_operand_in_the_pool_names_its_constant() {
    const BITS: [u64; 2] = [0x0123_4567_89AB_CDEF, 0x1122_3344_5566_7788];
    let compare = Vector(Prefix::F2, 1, 0xC2, false);
    for (reg, avx) in REGISTERS.flat_map(|reg| [(reg, false), (reg, true)]) {
        let bytes = assemble(avx, |code| {
            let (wide, narrow) = (code.vector_literal(BITS), code.literal(BITS[1]));
            assert_eq!(code.literal(BITS[1]), narrow);
            code.load(reg, narrow);
            code.vector(compare, reg, reg, narrow);
            code.trailing_byte(narrow, 1);
            code.vector(Vector(Prefix::None, 1, 0x54, false), reg, reg, wide);
        });
        let mut end = 0;
        for words in [&BITS[1..], &BITS[1..], &BITS] {
            let decoded = decode(&bytes[end..]);
            end += decoded.length;
            let offset = decoded.operands.iter().find_map(|operand| match operand {
                Seen::Memory { base, index: None, offset } if base == "rip" => Some(*offset as usize),
                _ => None,
            });
            let expected: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
            let start = end + offset.unwrap();
            assert_eq!((&bytes[start..][..expected.len()], start % expected.len()), (&expected[..], 0));
        }
    }
}
