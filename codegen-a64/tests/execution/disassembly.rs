//! What an independent disassembler makes of the code for graphs.

use perigord_codegen::Settings;
use perigord_graph::abi::ThreadLayout;
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::InstDecoder;

use crate::code_space_with;
use crate::suite::engine::{HOOKS, Thread};
use crate::suite::graphs::{Generator, seeds};

fn decode(word: &[u8]) -> String {
    InstDecoder::default().decode(&mut U8Reader::new(word)).unwrap().to_string()
}

/// The instructions between the start of the frame and its first end, with the allocator's choice of registers hidden.
fn disassemble(text: &str, baseline: bool) -> String {
    let thread = ThreadLayout {
        address: 1 << 40,
        size: 8192,
        allocation_cursor: 0,
        allocation_limit: 8,
        poll_limit: 16,
        frame: 24,
        frame_exit: 0,
        stress_countdown: 32,
        arguments: 40,
        far_arguments: 0x1000,
    };
    let space = code_space_with(thread, HOOKS, Settings { baseline, verify: true, stress: false }).unwrap();
    let graph = format!("b0(v0, v1, v2):\n{}", text.replace("; ", "\n")).parse().unwrap();
    let code = space.emitter().emit(&graph, perigord_graph::abi::Effort::Thorough).unwrap();
    let mut lines = code.bytes.chunks(4).map(decode);
    assert_eq!(lines.next().unwrap(), "stp x29, x30, [sp, #-0x10]!");
    let hide = |word: &str| match (
        word.get(..1),
        word.get(1..).and_then(|rest| rest.trim_end_matches([',', ']']).parse::<u8>().ok()),
    ) {
        (Some("x" | "w" | "d"), Some(0..16 | 19..28)) => word.replace(|letter: char| letter.is_ascii_digit(), ""),
        _ => word.to_owned(),
    };
    let body = lines.take_while(|line| line != "ldp x29, x30, [sp], #0x10");
    let body = body.map(|line| {
        line.split_inclusive([' ', '[']).map(|word| hide(word.trim_end()) + &word[word.trim_end().len()..]).collect()
    });
    body.filter(|line: &String| line != "mov x, x" && line != "mov x, #0x0").collect::<Vec<_>>().join("; ")
}

/// Each case is a graph's body and its code.
fn check(baseline: bool, cases: &[(&str, &str)]) {
    let found = cases.iter().map(|&(graph, expected)| (graph, disassemble(graph, baseline), expected));
    let wrong: Vec<_> = found.filter(|(_, found, expected)| found != expected).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn immediates_fit_their_instructions() {
    check(
        false,
        &[
            ("v3 = add v1, 20480; return 0, v3", "add x, x, #0x5, lsl #12"),
            ("v3 = add v1, -5; return 0, v3", "sub x, x, #0x5"),
            ("v3 = and v1, 0xff00; return 0, v3", "and x, x, #0xff00"),
            ("v3 = mul v1, 9; return 0, v3", "add x, x, x, lsl #3"),
            ("v3 = shl v2, 4; v4 = add v1, v3; return 0, v4", "add x, x, x, lsl #4"),
            ("return 0, 0x12345678", "mov x, #0x5678; movk x, #0x1234, lsl #16"),
            ("return 0, -2", "mov x, #0xfffffffffffffffe"),
            ("return 0, 0x123456789abc", "ldr x, $+0x10"),
        ],
    );
}

#[test]
fn accesses_use_addressing_modes_and_pairs() {
    check(
        false,
        &[
            ("v3 = shl v2, 3; v4 = add v1, v3; v5 = load word v4+0 @0; return 0, v5", "ldr x, [x, x, lsl #3]"),
            ("v3 = load i16 v1-2 @0; return 0, v3", "ldursh x, [x, #-0x2]"),
            ("v3 = load u32 v1+1024 @0; return 0, v3", "ldr w, [x, #0x400]"),
            ("v3 = load word v0+16 @0; v4 = load word v0+24 @0; return v3, v4", "ldp x, x, [x, #0x10]"),
            ("store word v0+8 @0, v2; store word v0+0 @0, v1; return 0, 0", "stp x, x, [x]"),
            ("store word v0+0 @0, 7; store word v0+8 @0, 0; return 0, 0", "mov x16, #0x7; stp x16, xzr, [x]"),
            ("store u8 0x10000000000+64 @0, v1; return 0, 0", "strb w, [x28, #0x40]"),
            (
                "v3 = alloc 32; return 0, v3",
                "ldp x, x17, [x28]; add x16, x, #0x20; cmp x16, x17; b.hi $+0x14; str x16, [x28]",
            ),
        ],
    );
}

const ZERO_GUARD: &str = "v3 = eq v1, 0; s0 = state p0 (); guard v3 true s0 r0; return 0, 0";
const BIT_GUARD: &str = "v3 = and v1, 0x10000000000; v4 = eq v3, 0; s0 = state p0 (); guard v4 true s0 r0; return 0, 0";

#[test]
fn conditions_branch_and_select_directly() {
    check(
        false,
        &[
            (ZERO_GUARD, "cbnz x, $+0x14"),
            (BIT_GUARD, "tbnz x, #0x28, $+0x14"),
            ("v3 = lt v1, v2; v4 = select v3, v1, v2; return 0, v4", "cmp x, x; csel x, x, x, lt"),
            ("v3 = unsigned_le v1, 9; return 0, v3", "cmp x, #0x9; cset w, ls"),
            ("s0 = state p0 (); poll s0; return 0, 0", "ldr x16, [x28, #0x10]; cmp sp, x16; b.lo $+0x14"),
        ],
    );
}

#[test]
fn a_long_branch_jumps_over_an_unconditional_one() {
    check(true, &[(ZERO_GUARD, "cbz x, $+0x8; b $+0x14"), (BIT_GUARD, "tbz x, #0x28, $+0x8; b $+0x14")]);
}

#[test]
fn a_multiplication_and_an_addition_of_floats_stay_apart() {
    let graph =
        "v3 = load float v0+0 @0; v4 = float_mul v3, v3; v5 = float_add v4, 1.5; store float v0+0 @0, v5; return 0, 0";
    check(false, &[(graph, "ldr d, [x]; fmul d, d, d; fmov d, #1.5; fadd d, d, d; str d, [x]")]);
}

/// An emulator would run code that broke any of these rules.
#[test]
fn random_code_keeps_the_rules_of_hardware_and_platforms() {
    const FRAME_RECORDS: [&str; 2] = ["stp x29, x30, [sp, #-0x10]!", "ldp x29, x30, [sp], #0x10"];
    for seed in seeds() {
        // The longest branches come without a pool, so that every word is an instruction.
        let thread = Thread::new(Settings { baseline: true, verify: false, stress: seed % 2 == 0 });
        let code = thread.emit(&Generator::graph(&thread, 1 << 30, seed, 40, true)).unwrap();
        assert_eq!(code.frame_size % 16, 0);
        for line in code.bytes.chunks(4).map(decode).filter(|line| !FRAME_RECORDS.contains(&&**line)) {
            let words: Vec<_> = line.split([' ', ',', '[', ']']).filter(|word| !word.is_empty()).collect();
            let is_right = match words[..] {
                _ if words.iter().any(|word| ["x18", "w18", "x29", "w29", "!"].contains(word)) => false,
                ["fmadd" | "fmsub" | "fnmadd" | "fnmsub", ..] => false,
                ["add" | "sub", "sp", "sp", amount] => amount.ends_with('0'),
                ["add" | "sub", "sp", "sp", _, "lsl", "#12"] | ["cmp", "sp", ..] => true,
                [_, "sp" | "wsp", ..] => false,
                // Two loads into one register are unpredictable.
                ["ldp", first, second, ..] => first != second,
                _ => true,
            };
            assert!(is_right, "seed {seed}: {line}");
        }
    }
}
