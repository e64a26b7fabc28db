//! Huge pages. Faulting memory in by small ones takes several times as long as filling it, and a sixth of a short job.
//! But one fault then clears 2 MiB, which takes milliseconds in a virtual machine whose host has taken the memory back.

use std::hint::black_box;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::system::pages::small_address_space;

pub(crate) const HUGE_PAGE: usize = 2 << 20;
/// What the allocator gives out in small pages first, so that a trivial script clears no huge one.
const SMALL_START: usize = 640 << 10;
/// What it gives out in huge pages then.
const HUGE_START: usize = 24 << 20;

static HAS_ONE_ENGINE: AtomicBool = AtomicBool::new(false);
/// Where the allocator's huge pages start, or 0.
static ALLOCATOR_START: AtomicUsize = AtomicUsize::new(0);

/// For the huge pages that lie wholly in a range of memory.
pub(crate) fn prefer_huge_pages(range: Range<usize>) {
    advise(range, true);
}

/// Has the allocator go on in small pages.
pub(crate) fn end_huge_start() {
    if let start @ 1.. = ALLOCATOR_START.swap(0, Relaxed) {
        advise(start..start + HUGE_START, false);
    }
}

fn advise(range: Range<usize>, _is_huge: bool) {
    let (start, end) = (range.start.next_multiple_of(HUGE_PAGE), range.end / HUGE_PAGE * HUGE_PAGE);
    if start < end {
        // SAFETY: the advice changes no contents.
        #[cfg(target_os = "linux")]
        unsafe {
            libc::madvise(
                start as *mut libc::c_void,
                end - start,
                if _is_huge { libc::MADV_HUGEPAGE } else { libc::MADV_NOHUGEPAGE },
            )
        };
    }
}

/// Whether a small heap may take a huge page. Where there are many engines, they would waste too much.
pub(crate) fn has_one_engine() -> bool {
    HAS_ONE_ENGINE.load(Relaxed)
}

/// For the start of a program that runs one engine and nothing else. Its heap, its nodes and its syntax trees then lie in
/// huge pages from their first megabyte on.
pub fn dedicate_process() {
    if small_address_space().is_some() {
        return;
    }
    HAS_ONE_ENGINE.store(true, Relaxed);
    if cfg!(all(target_os = "linux", target_env = "gnu")) {
        prepare_allocator();
    }
}

/// glibc gives out what was freed before it grows its heap. Any other allocator in its place loses a few calls.
fn prepare_allocator() -> Option<()> {
    let reserve = |bytes| {
        let mut block = Vec::<u8>::new();
        block.try_reserve_exact(bytes).ok().map(|()| black_box(block))
    };
    // Once it has unmapped a block, it takes smaller ones from its heap, and keeps that much of it when they are freed.
    drop(reserve(HUGE_START + HUGE_PAGE)?);
    let small = reserve(SMALL_START)?;
    let end = small.as_ptr().addr() + SMALL_START;
    // This is never touched. It ends just short of a huge page, which leaves room for the next block's header.
    let gap = reserve((end + 512).next_multiple_of(HUGE_PAGE) - 256 - end)?;
    let huge = reserve(HUGE_START)?;
    prefer_huge_pages(huge.as_ptr().addr()..huge.as_ptr().addr() + HUGE_START);
    ALLOCATOR_START.store(huge.as_ptr().addr(), Relaxed);
    black_box(gap.leak());
    Some(())
}
