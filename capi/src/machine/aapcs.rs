//! Variadic functions on AArch64 Linux.

/// A `va_list`, which is passed as the address of a copy. The offsets count up to 0, at the ends of the saved registers.
#[repr(C)]
pub struct List {
    on_stack: *const u64,
    end_of_words: *const u64,
    end_of_floats: *const u64,
    word_offset: i32,
    float_offset: i32,
}

/// A `va_list` as a function is given it, for the time of that call.
#[repr(transparent)]
pub struct Arguments(&'static mut List);

impl Arguments {
    pub(crate) fn word(&mut self) -> u64 {
        let offset = self.0.word_offset;
        self.0.word_offset += if offset < 0 { 8 } else { 0 };
        self.take(self.0.end_of_words, offset)
    }

    pub(crate) fn float(&mut self) -> f64 {
        let offset = self.0.float_offset;
        self.0.float_offset += if offset < 0 { 16 } else { 0 };
        f64::from_bits(self.take(self.0.end_of_floats, offset))
    }

    fn take(&mut self, end: *const u64, offset: i32) -> u64 {
        let place = if offset < 0 { end.wrapping_byte_offset(offset as isize) } else { self.0.on_stack };
        self.0.on_stack = self.0.on_stack.wrapping_add((offset >= 0).into());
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
