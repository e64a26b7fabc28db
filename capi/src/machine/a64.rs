//! What Rust cannot say, for AArch64. The x86-64 module documents each item.

#[cfg_attr(target_os = "linux", path = "aapcs.rs")]
#[cfg_attr(target_os = "macos", path = "in_memory.rs")]
mod lists;

use std::arch::naked_asm;

pub use self::lists::Arguments;
#[cfg(target_os = "linux")]
pub(crate) use self::lists::variadic;

#[repr(C)]
pub struct Returned {
    pub value: usize,
    pub has_jumped: usize,
}

#[unsafe(naked)]
pub unsafe extern "C" fn call(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    function: usize,
    landing: *mut usize,
) -> Returned {
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-160]!",
        ".cfi_def_cfa_offset 160",
        ".cfi_offset x29, -160",
        ".cfi_offset x30, -152",
        "mov x29, sp",
        "stp x19, x20, [sp, #16]",
        "stp x21, x22, [sp, #32]",
        "stp x23, x24, [sp, #48]",
        "stp x25, x26, [sp, #64]",
        "stp x27, x28, [sp, #80]",
        "stp d8, d9, [sp, #96]",
        "stp d10, d11, [sp, #112]",
        "stp d12, d13, [sp, #128]",
        "stp d14, d15, [sp, #144]",
        "str x29, [x5]",
        "blr x4",
        "mov x1, #0",
        "ldp x29, x30, [sp], #160",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
    )
}

#[unsafe(naked)]
pub unsafe extern "C" fn jump(landing: usize) -> ! {
    naked_asm!(
        "mov sp, x0",
        "ldp x19, x20, [sp, #16]",
        "ldp x21, x22, [sp, #32]",
        "ldp x23, x24, [sp, #48]",
        "ldp x25, x26, [sp, #64]",
        "ldp x27, x28, [sp, #80]",
        "ldp d8, d9, [sp, #96]",
        "ldp d10, d11, [sp, #112]",
        "ldp d12, d13, [sp, #128]",
        "ldp d14, d15, [sp, #144]",
        "ldp x29, x30, [sp], #160",
        "mov x1, #1",
        "ret",
    )
}

/// Apple's convention puts all of the variable arguments on the stack, so the caller's stack pointer is the list.
#[cfg(target_os = "macos")]
macro_rules! variadic {
    ($name:ident = $target:path) => {
        #[unsafe(naked)]
        pub unsafe extern "C-unwind" fn $name() {
            std::arch::naked_asm!("mov x2, sp", "b {target}", target = sym $target)
        }
    };
}
#[cfg(target_os = "macos")]
pub(crate) use variadic;

pub const STAND_IN_BYTES: usize = 8;

macro_rules! stand_ins {
    ($name:ident[$count:expr] = $target:path) => {
        #[unsafe(naked)]
        unsafe extern "C-unwind" fn $name() {
            std::arch::naked_asm!(
                ".rept {count}",
                "adr x1, .",
                "b {target}",
                ".endr",
                count = const $count,
                target = sym $target,
            )
        }
    };
}
pub(crate) use stand_ins;

#[macro_export]
macro_rules! tail_call_instruction {
    () => {
        "b"
    };
}
