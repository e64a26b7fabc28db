//! Mappings.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use memmap2::{MmapMut, MmapOptions};

use crate::system::pages::GUARD;

/// A mapping of zeroed memory.
pub(crate) struct Pages(MmapMut);

impl Pages {
    pub(crate) fn new(size: usize) -> Option<Pages> {
        MmapMut::map_anon(size).ok().map(Pages)
    }

    /// For stacks, of which little is ever touched.
    pub(crate) fn sparse(size: usize) -> Option<Pages> {
        let map = MmapOptions::new().len(size).no_reserve_swap().map_anon().ok()?;
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::NoHugePage);
        Some(Pages(map))
    }

    #[inline(always)]
    pub(crate) fn addresses(&self) -> Range<usize> {
        self.0.as_ptr() as usize..self.0.as_ptr() as usize + self.0.len()
    }

    /// Lengthens it without copying, perhaps at another address. False if the system refuses, or has no such call.
    pub(crate) fn extend(&mut self, _size: usize) -> bool {
        #[cfg(target_os = "linux")]
        // SAFETY: no file is behind it.
        return unsafe { self.0.remap(_size, memmap2::RemapOptions::new().may_move(true)) }.is_ok();
        #[cfg(not(target_os = "linux"))]
        false
    }

    /// Makes the first [`GUARD`] bytes fault. Returns whether that is certain.
    pub(crate) fn guard_start(&self) -> bool {
        let start = self.addresses().start;
        // SAFETY: the range is this mapping's, to which no reference is ever made.
        let is_guarded = unsafe { libc::mprotect(start as *mut libc::c_void, GUARD, libc::PROT_NONE) } == 0;
        if !is_guarded {
            // SAFETY: as above.
            unsafe { guard_without_splitting(start) };
        }
        is_guarded
    }
}

/// Makes [`GUARD`] bytes fault, without adding to the number of mappings. An older kernel refuses, which changes nothing.
///
/// # Safety
/// The bytes are in [`Pages`], and hold nothing.
pub(crate) unsafe fn guard_without_splitting(_start: usize) {
    #[cfg(target_os = "linux")]
    {
        const MADV_GUARD_INSTALL: libc::c_int = 102;
        // SAFETY: the caller's promise.
        unsafe { libc::madvise(_start as *mut libc::c_void, GUARD, MADV_GUARD_INSTALL) };
    }
    // macOS has no limit on their number.
    #[cfg(target_vendor = "apple")]
    // SAFETY: the caller's promise.
    unsafe {
        libc::mprotect(_start as *mut libc::c_void, GUARD, libc::PROT_NONE)
    };
}

/// Frees the pages of a range, which stays mapped. Each then holds zeros, or what it held.
///
/// # Safety
/// It is whole pages that the caller owns, and that hold nothing.
pub(crate) unsafe fn give_back(range: Range<usize>) {
    // Apple's `MADV_DONTNEED` only lowers the pages' priority.
    let advice = if cfg!(target_vendor = "apple") { libc::MADV_FREE } else { libc::MADV_DONTNEED };
    // SAFETY: the caller's promise.
    unsafe { libc::madvise(range.start as *mut libc::c_void, range.len(), advice) };
}

/// [`give_back`] for a part of [`Pages`] that must no longer count as resident.
///
/// # Safety
/// The same.
pub(crate) unsafe fn discard(range: Range<usize>) {
    let (protection, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANON);
    // SAFETY: the caller's promise.
    unsafe {
        match cfg!(target_vendor = "apple") {
            true => _ = libc::mmap(range.start as *mut libc::c_void, range.len(), protection, flags, -1, 0),
            false => give_back(range),
        }
    }
}

/// Faults in the pages of a range with one call, if the kernel can.
pub(crate) fn populate(_range: Range<usize>) {
    // SAFETY: the advice changes no contents.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::madvise(_range.start as *mut libc::c_void, _range.len(), libc::MADV_POPULATE_WRITE)
    };
}

/// Has the allocator give back the pages of what has been freed.
pub(crate) fn trim_allocator() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it changes nothing that is in use.
    unsafe {
        libc::malloc_trim(0)
    };
}

/// The bytes of a mapping that have been touched. If the system cannot say, all count.
pub(crate) fn resident_bytes(start: usize, size: usize) -> usize {
    // SAFETY: the call only reads a constant of the system's.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let mut pages = vec![0_u8; size.div_ceil(page)];
    // SAFETY: the call writes a byte for each page, or fails.
    match unsafe { libc::mincore(start as *mut libc::c_void, size, pages.as_mut_ptr().cast()) } {
        0 => page * pages.iter().map(|&flags| usize::from(flags & 1)).sum::<usize>(),
        _ => size,
    }
}

/// What `ulimit -v` and `ulimit -d` allow the process. The system is asked once.
pub(crate) fn address_space() -> usize {
    static LIMIT: AtomicUsize = AtomicUsize::new(0);
    if LIMIT.load(Relaxed) == 0 {
        let limits = [libc::RLIMIT_AS, libc::RLIMIT_DATA].map(|resource| {
            let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
            // SAFETY: the call writes only the structure.
            unsafe { libc::getrlimit(resource, &mut limit) };
            limit.rlim_cur as usize
        });
        LIMIT.store(limits[0].min(limits[1]), Relaxed);
    }
    LIMIT.load(Relaxed)
}
