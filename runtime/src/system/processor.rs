//! What the runtime's own code must do differently on each processor. Compiled code is the back ends' business.

use std::sync::atomic::Ordering;

/// The ordering of a store and the load after it, where the two must not pass each other but are too frequent for a
/// fence. On x86-64 only a fence would order them, so the other side waits instead. On AArch64 `stlr` and `ldar` do.
pub(crate) const STORE_THEN_LOAD: Ordering =
    if cfg!(target_arch = "x86_64") { Ordering::Relaxed } else { Ordering::SeqCst };

/// What a switch of stacks uses below the stack pointer of an optimized function that yields. Windows has it save the
/// stack's bounds and more registers.
pub(crate) const SWITCH_BYTES: usize = if cfg!(windows) { 512 } else { 128 };

/// Asks for the memory at any address to be brought into the cache.
#[inline(always)]
pub(crate) fn prefetch(_address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch has no effect and never faults, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address as *const i8);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch has no effect and never faults.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) _address, options(nostack, readonly, preserves_flags));
    }
}

/// Discards the instructions that this core has fetched ahead. Writing code does that only for the core that writes,
/// so an engine needs it when it may have come from another thread.
#[inline(always)]
pub(crate) fn refetch_instructions() {
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the barrier changes no register and no memory.
    unsafe {
        std::arch::asm!("isb", options(nostack, preserves_flags));
    }
}

/// The stack pointer itself, which is below all of the running function's locals.
#[inline(always)]
pub(crate) fn exact_stack_pointer() -> usize {
    let pointer: usize;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it only reads a register.
    unsafe {
        std::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, preserves_flags));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: it only reads a register.
    unsafe {
        std::arch::asm!("mov {}, sp", out(reg) pointer, options(nomem, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    {
        #[inline(never)]
        fn below() -> usize {
            std::ptr::from_ref(std::hint::black_box(&{ std::hint::black_box(0_usize) })).addr()
        }
        pointer = below();
    }
    pointer
}

/// The registers in which the callers of the running function may still have their locals.
#[inline(always)]
pub(crate) fn preserved_registers() -> [usize; 28] {
    let mut registers = [0; _];
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it only writes the array.
    unsafe {
        std::arch::asm!(
            "mov [rax], rbx", "mov [rax + 8], rbp", "mov [rax + 16], r12",
            "mov [rax + 24], r13", "mov [rax + 32], r14", "mov [rax + 40], r15",
            in("rax") registers.as_mut_ptr(),
            options(nostack, preserves_flags),
        );
    }
    #[cfg(all(target_arch = "x86_64", windows))]
    // SAFETY: it only writes the array.
    unsafe {
        std::arch::asm!(
            "mov [rax + 48], rsi", "mov [rax + 56], rdi", "movups [rax + 64], xmm6", "movups [rax + 80], xmm7",
            "movups [rax + 96], xmm8", "movups [rax + 112], xmm9", "movups [rax + 128], xmm10", "movups [rax + 144], xmm11",
            "movups [rax + 160], xmm12", "movups [rax + 176], xmm13", "movups [rax + 192], xmm14", "movups [rax + 208], xmm15",
            in("rax") registers.as_mut_ptr(),
            options(nostack, preserves_flags),
        );
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: it only writes the array.
    unsafe {
        std::arch::asm!(
            "stp x19, x20, [x0]", "stp x21, x22, [x0, 16]", "stp x23, x24, [x0, 32]", "stp x25, x26, [x0, 48]",
            "stp x27, x28, [x0, 64]", "stp x29, x30, [x0, 80]", "stp d8, d9, [x0, 96]", "stp d10, d11, [x0, 112]",
            "stp d12, d13, [x0, 128]", "stp d14, d15, [x0, 144]",
            in("x0") registers.as_mut_ptr(),
            options(nostack, preserves_flags),
        );
    }
    registers
}
