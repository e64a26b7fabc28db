//! What the code must not contain, as far as its size and its side tables tell.

use perigord_codegen::Settings;
use perigord_graph::abi::{MachineCode, Source};

use crate::suite::engine::{Thread, parse};

fn emit(text: &str) -> MachineCode {
    Thread::new(Settings { baseline: true, ..Settings::default() }).emit(&parse(text)).unwrap()
}

#[test]
fn dead_values_and_empty_blocks_leave_nothing() {
    let plain = emit("b0(v0, v1):\nreturn 0, v1");
    let padded = emit(
        "b0(v0, v1):
           v2 = load word v1+0 @0
           v3 = call_host mix reads (v1, v2) 2
           v4 = result word v3 0
           jump b1(v4)
         b1(v5):
           jump b2
         b2:
           return 0, v1",
    );
    assert_eq!(plain.bytes, padded.bytes);
}

#[test]
fn a_counter_is_increased_in_place() {
    let code = emit("b0(v0):\nv1 = load u32 v0+8 @0\nv2 = add v1, 1\nstore u32 v0+8 @0, v2\nreturn 0, 0");
    assert_eq!(code.bytes[..4], [0x83, 0x47, 0x08, 0x01]);
}

#[test]
fn a_guard_compares_memory_and_computes_nothing_for_its_state() {
    let code = emit(
        "b0(v0, v1):
           v2 = load word v0+8 @0
           v3 = mul v1, 1000
           v4 = eq v2, 3
           s0 = state p0 (v3, 7)
           guard v4 true s0 r0
           return 0, 0",
    );
    assert_eq!(code.bytes[..7], [0x48, 0x83, 0x7F, 0x08, 0x03, 0x0F, 0x85]);
    assert!(matches!(*code.sites[0].frames[0].1, [Source::Recipe(_), Source::Constant(_)]));
}

#[test]
fn slow_paths_spill_nothing() {
    let code = emit(
        "b0(v0, v1, v2, v3, v4, v5, v6, v7, v8):
           s0 = state p0 (v0, v1, v2, v3, v4, v5, v6, v7, v8)
           poll s0
           v9 = alloc 16
           barrier v1, v2
           store word v1+8 @0, v9
           deoptimize s0 r0",
    );
    assert_eq!(code.frame_size, 8);
}

#[test]
fn a_call_in_a_cold_block_leaves_the_loop_in_registers() {
    let code = emit(
        "b0(v0, v1):
           jump b1(0, 0)
         b1(v2, v3):
           v4 = lt v2, v1
           s0 = state p0 (v2, v3, v1)
           guard v4 true s0 r0
           v5 = eq v3, 77
           branch v5 0.0001 b2, b3
         b2:
           v6 = call_host walk guest (v0, v3) 1 s0
           jump b4
         b3:
           jump b4
         b4:
           v7 = add v3, v2
           v8 = add v2, 1
           jump b1(v8, v7)",
    );
    let guard = code.sites.last().unwrap();
    assert!(guard.frames[0].1.iter().all(|source| matches!(source, Source::Register(_))), "{guard:?}");
}
