//! What `sysv.rs` has, for Windows' convention.

#[path = "in_memory.rs"]
mod lists;

use std::arch::naked_asm;

pub use self::lists::Arguments;

#[repr(C)]
pub struct Returned {
    pub value: usize,
    pub has_jumped: usize,
}

/// Its own convention has the caller save the registers that only Windows preserves.
#[unsafe(naked)]
pub unsafe extern "sysv64" fn call(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    function: usize,
    landing: *mut usize,
) -> Returned {
    naked_asm!(
        ".seh_proc {this}",
        "push rbx; .seh_pushreg rbx; push rbp; .seh_pushreg rbp; push r12; .seh_pushreg r12",
        "push r13; .seh_pushreg r13; push r14; .seh_pushreg r14; push r15; .seh_pushreg r15",
        "sub rsp, 40; .seh_stackalloc 40; .seh_endprologue",
        "mov [r9], rsp",
        "mov rax, r8; mov r9, rcx; mov r8, rdx; mov rdx, rsi; mov rcx, rdi",
        "call rax",
        "xor edx, edx",
        "add rsp, 40; pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx; ret",
        ".seh_endproc",
        this = sym call,
    )
}

#[unsafe(naked)]
pub unsafe extern "sysv64" fn jump(landing: usize) -> ! {
    naked_asm!("mov edx, 1", "lea rsp, [rdi + 40]; pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx; ret")
}

/// A float is passed in the integer register too, and the registers have a place just below the other arguments.
macro_rules! variadic {
    ($name:ident = $target:path) => {
        #[unsafe(naked)]
        pub unsafe extern "C-unwind" fn $name() {
            std::arch::naked_asm!(
                ".seh_proc {this}",
                "sub rsp, 40; .seh_stackalloc 40; .seh_endprologue",
                "mov [rsp + 64], r8; mov [rsp + 72], r9; lea r8, [rsp + 64]",
                "call {target}",
                "nop; add rsp, 40; ret",
                ".seh_endproc",
                this = sym $name,
                target = sym $target,
            )
        }
    };
}
pub(crate) use variadic;

pub const STAND_IN_BYTES: usize = 16;

macro_rules! stand_ins {
    ($name:ident[$count:expr] = $target:path) => {
        #[unsafe(naked)]
        unsafe extern "C-unwind" fn $name() {
            std::arch::naked_asm!(
                ".rept {count}",
                "2: lea rdx, [rip + 2b]",
                "jmp {target}",
                ".org 2b + 16, 0xcc",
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
        "jmp"
    };
}
