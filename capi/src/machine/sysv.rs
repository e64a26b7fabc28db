//! What Rust cannot say, for x86-64 on Unix: leaving C frames, variadic functions, and functions that know their own address.

use std::arch::naked_asm;

/// What a C function returned, unless it was left by [`jump`].
#[repr(C)]
pub struct Returned {
    pub value: usize,
    pub has_jumped: usize,
}

/// Calls `function` with four words. First it saves the registers that a jump must restore, and notes where in `landing`.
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
        "sub rsp, 56",
        ".cfi_adjust_cfa_offset 56",
        "mov [rsp], rbx; mov [rsp + 8], rbp",
        "mov [rsp + 16], r12; mov [rsp + 24], r13; mov [rsp + 32], r14; mov [rsp + 40], r15",
        "mov [r9], rsp",
        "call r8",
        "xor edx, edx",
        "add rsp, 56",
        ".cfi_adjust_cfa_offset -56",
        "ret",
        ".cfi_endproc",
    )
}

/// Returns from the [`call`] that noted this landing, which must be in progress.
#[unsafe(naked)]
pub unsafe extern "C" fn jump(landing: usize) -> ! {
    naked_asm!(
        "mov rbx, [rdi]; mov rbp, [rdi + 8]",
        "mov r12, [rdi + 16]; mov r13, [rdi + 24]; mov r14, [rdi + 32]; mov r15, [rdi + 40]",
        "lea rsp, [rdi + 56]",
        "mov edx, 1",
        "ret",
    )
}

/// What a `va_list` points to.
#[repr(C)]
pub struct List {
    word_offset: u32,
    float_offset: u32,
    on_stack: *const u64,
    registers: *const u64,
}

const END_OF_WORDS: u32 = 48;
const END_OF_FLOATS: u32 = END_OF_WORDS + 8 * 16;

/// A `va_list` as a function is given it, for the time of that call.
#[repr(transparent)]
pub struct Arguments(&'static mut List);

impl Arguments {
    /// The next, which is an integer or a pointer.
    pub(crate) fn word(&mut self) -> u64 {
        let offset = self.0.word_offset;
        self.0.word_offset += if offset < END_OF_WORDS { 8 } else { 0 };
        self.take((offset < END_OF_WORDS).then_some(offset))
    }

    pub(crate) fn float(&mut self) -> f64 {
        let offset = self.0.float_offset;
        self.0.float_offset += if offset < END_OF_FLOATS { 16 } else { 0 };
        f64::from_bits(self.take((offset < END_OF_FLOATS).then_some(offset)))
    }

    fn take(&mut self, register: Option<u32>) -> u64 {
        let place = register.map_or(self.0.on_stack, |offset| self.0.registers.wrapping_byte_add(offset as usize));
        self.0.on_stack = self.0.on_stack.wrapping_add(register.is_none().into());
        // SAFETY: only C makes a list, and it passes the arguments that it says it does.
        unsafe { place.read() }
    }
}

/// Defines a function with two fixed arguments, and then any. `$target` gets the two, and [`Arguments`].
macro_rules! variadic {
    ($name:ident = $target:path) => {
        #[unsafe(naked)]
        pub unsafe extern "C-unwind" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "sub rsp, 216",
                ".cfi_adjust_cfa_offset 216",
                "mov [rsp + 48], rdx; mov [rsp + 56], rcx; mov [rsp + 64], r8; mov [rsp + 72], r9",
                "movaps [rsp + 80], xmm0; movaps [rsp + 96], xmm1; movaps [rsp + 112], xmm2; movaps [rsp + 128], xmm3",
                "movaps [rsp + 144], xmm4; movaps [rsp + 160], xmm5; movaps [rsp + 176], xmm6; movaps [rsp + 192], xmm7",
                "mov dword ptr [rsp], 16; mov dword ptr [rsp + 4], 48",
                "lea rax, [rsp + 224]; mov [rsp + 8], rax",
                "lea rax, [rsp + 32]; mov [rsp + 16], rax",
                "mov rdx, rsp",
                "call {target}",
                "add rsp, 216",
                ".cfi_adjust_cfa_offset -216",
                "ret",
                ".cfi_endproc",
                target = sym $target,
            )
        }
    };
}
pub(crate) use variadic;

pub const STAND_IN_BYTES: usize = 16;

/// Defines `$count` functions in a row. Each calls `$target` with its argument and its own address.
macro_rules! stand_ins {
    ($name:ident[$count:expr] = $target:path) => {
        #[unsafe(naked)]
        unsafe extern "C-unwind" fn $name() {
            std::arch::naked_asm!(
                ".rept {count}",
                "2: lea rsi, [rip + 2b]",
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
