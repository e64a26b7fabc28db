//! What Rust cannot say, for AArch64. The x86-64 module documents each item.

use std::arch::naked_asm;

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
        ".cfi_def_cfa_offset 160; .cfi_offset x29, -160; .cfi_offset x30, -152",
        "mov x29, sp",
        "stp x19, x20, [sp, #16]; stp x21, x22, [sp, #32]; stp x23, x24, [sp, #48]",
        "stp x25, x26, [sp, #64]; stp x27, x28, [sp, #80]",
        "stp d8, d9, [sp, #96]; stp d10, d11, [sp, #112]; stp d12, d13, [sp, #128]; stp d14, d15, [sp, #144]",
        "str x29, [x5]",
        "blr x4",
        "mov x1, #0",
        "ldp x29, x30, [sp], #160",
        ".cfi_def_cfa_offset 0; .cfi_restore x29; .cfi_restore x30",
        "ret",
        ".cfi_endproc",
    )
}

#[unsafe(naked)]
pub unsafe extern "C" fn jump(landing: usize) -> ! {
    naked_asm!(
        "mov sp, x0",
        "ldp x19, x20, [sp, #16]; ldp x21, x22, [sp, #32]; ldp x23, x24, [sp, #48]",
        "ldp x25, x26, [sp, #64]; ldp x27, x28, [sp, #80]",
        "ldp d8, d9, [sp, #96]; ldp d10, d11, [sp, #112]; ldp d12, d13, [sp, #128]; ldp d14, d15, [sp, #144]",
        "ldp x29, x30, [sp], #160",
        "mov x1, #1",
        "ret",
    )
}

/// A `va_list`, which is passed as the address of a copy. The offsets count up to 0, at the ends of the saved registers.
#[repr(C)]
pub struct Arguments {
    on_stack: *const u64,
    end_of_words: *const u64,
    end_of_floats: *const u64,
    word_offset: i32,
    float_offset: i32,
}

impl Arguments {
    pub(crate) fn word(&mut self) -> u64 {
        let offset = self.word_offset;
        self.word_offset += if offset < 0 { 8 } else { 0 };
        self.take(self.end_of_words, offset)
    }

    pub(crate) fn float(&mut self) -> f64 {
        let offset = self.float_offset;
        self.float_offset += if offset < 0 { 16 } else { 0 };
        f64::from_bits(self.take(self.end_of_floats, offset))
    }

    fn take(&mut self, end: *const u64, offset: i32) -> u64 {
        let place = if offset < 0 { end.wrapping_byte_offset(offset as isize) } else { self.on_stack };
        self.on_stack = self.on_stack.wrapping_add((offset >= 0).into());
        // SAFETY: only C makes a list, and it passes the arguments that it says it does.
        unsafe { place.read() }
    }
}

macro_rules! variadic {
    ($name:ident = $target:path) => {
        #[unsafe(naked)]
        pub unsafe extern "C-unwind" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "stp x29, x30, [sp, #-224]!",
                ".cfi_def_cfa_offset 224; .cfi_offset x29, -224; .cfi_offset x30, -216",
                "mov x29, sp",
                "stp q0, q1, [sp, #48]; stp q2, q3, [sp, #80]; stp q4, q5, [sp, #112]; stp q6, q7, [sp, #144]",
                "stp x2, x3, [sp, #176]; stp x4, x5, [sp, #192]; stp x6, x7, [sp, #208]",
                "add x9, sp, #224; stp x9, x9, [sp, #16]",
                "add x9, sp, #176; str x9, [sp, #32]",
                "mov w9, #-48; mov w10, #-128; stp w9, w10, [sp, #40]",
                "add x2, sp, #16",
                "bl {target}",
                "ldp x29, x30, [sp], #224",
                ".cfi_def_cfa_offset 0; .cfi_restore x29; .cfi_restore x30",
                "ret",
                ".cfi_endproc",
                target = sym $target,
            )
        }
    };
}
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
