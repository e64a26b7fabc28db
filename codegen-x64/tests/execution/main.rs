//! Runs generated code against a mock of the runtime.

#![cfg(all(target_arch = "x86_64", unix))]

mod shape;
#[path = "../../../codegen/tests/suite/mod.rs"]
mod suite;

use perigord_codegen_x64::code_space_with;

/// Does the worst that C allows, and checks that the stack is aligned for it.
fn destroy_volatile_registers() {
    let sp: usize;
    // SAFETY: only registers that the C convention gives up are written.
    unsafe {
        std::arch::asm!(
            ".irp r, rcx, rdx, rsi, rdi, r8, r9, r10, r11", "mov \\r, -1", ".endr",
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15", "pcmpeqd xmm\\n, xmm\\n", ".endr",
            "mov rax, rsp",
            out("rax") sp,
            clobber_abi("C"),
        );
    }
    assert_eq!(sp % 16, 0);
}
