//! What the runtime's own code must do differently on each processor. Compiled code is the back ends' business.

use std::sync::atomic::Ordering;

/// The ordering of a store and the load after it, where the two must not pass each other but are too frequent for a
/// fence. On x86-64 only a fence would order them, so the other side waits instead. On AArch64 `stlr` and `ldar` do.
pub(crate) const STORE_THEN_LOAD: Ordering =
    if cfg!(target_arch = "x86_64") { Ordering::Relaxed } else { Ordering::SeqCst };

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
