//! Mappings, as on Unix. Each is committed whole, so no later touch can fail and no stack needs probing. A page takes memory
//! only once it is touched.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::null;

use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_RELEASE, MEM_RESERVE, MEM_RESET, PAGE_NOACCESS, PAGE_READWRITE, VirtualAlloc, VirtualFree,
    VirtualProtect, VirtualUnlock,
};
use windows_sys::Win32::System::ProcessStatus::{K32QueryWorkingSetEx, PSAPI_WORKING_SET_EX_INFORMATION};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use crate::system::pages::GUARD;

const PAGE: usize = 4096;

pub(crate) struct Pages(Range<usize>);

impl Pages {
    pub(crate) fn new(size: usize) -> Option<Pages> {
        // SAFETY: the system chooses addresses that are free.
        let start = unsafe { VirtualAlloc(null(), size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE) } as usize;
        (start != 0).then(|| Pages(start..start + size))
    }

    pub(crate) fn sparse(size: usize) -> Option<Pages> {
        Pages::new(size)
    }

    #[inline(always)]
    pub(crate) fn addresses(&self) -> Range<usize> {
        self.0.clone()
    }

    pub(crate) fn extend(&mut self, _size: usize) -> bool {
        false
    }

    pub(crate) fn guard_start(&self) -> bool {
        // SAFETY: the range is this mapping's, to which no reference is ever made.
        unsafe { guard(self.0.start) }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the mapping is its own.
        unsafe { VirtualFree(self.0.start as *mut c_void, 0, MEM_RELEASE) };
    }
}

unsafe fn guard(start: usize) -> bool {
    // SAFETY: the caller's promise.
    unsafe { VirtualProtect(start as *const c_void, GUARD, PAGE_NOACCESS, &mut 0) != 0 }
}

/// # Safety
/// The bytes are in [`Pages`], and hold nothing.
pub(crate) unsafe fn guard_without_splitting(start: usize) {
    // SAFETY: the caller's promise.
    unsafe { guard(start) };
}

/// # Safety
/// It is whole pages that the caller owns, and that hold nothing.
pub(crate) unsafe fn give_back(range: Range<usize>) {
    // SAFETY: the caller's promise. Unlocking pages that are not locked takes them out of the working set.
    unsafe {
        VirtualAlloc(range.start as *const c_void, range.len(), MEM_RESET, PAGE_READWRITE);
        VirtualUnlock(range.start as *const c_void, range.len());
    }
}

pub(crate) use self::give_back as discard;

pub(crate) fn populate(_range: Range<usize>) {}

pub(crate) fn trim_allocator() {}

pub(crate) fn resident_bytes(start: usize, size: usize) -> usize {
    let question =
        |address| PSAPI_WORKING_SET_EX_INFORMATION { VirtualAddress: address as *mut c_void, ..Default::default() };
    let mut pages: Vec<_> = (start..start + size).step_by(PAGE).map(question).collect();
    // SAFETY: the call fills in the array, whose size it is told. The lowest bit of each answer says whether the page is there.
    unsafe {
        match K32QueryWorkingSetEx(GetCurrentProcess(), pages.as_mut_ptr().cast(), size_of_val(&pages[..]) as u32) {
            0 => size,
            _ => PAGE * pages.iter().map(|page| page.VirtualAttributes.Flags & 1).sum::<usize>(),
        }
    }
}

pub(crate) fn address_space() -> usize {
    usize::MAX
}
