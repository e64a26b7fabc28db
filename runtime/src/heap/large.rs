//! Large objects, which come from the system's allocator. A buffer that keeps growing gets a mapping of its own.

use std::alloc::{self, Layout};

use rustc_hash::FxHashMap;

use crate::heap::space::{LINE, POISON};
use crate::system::huge_pages::{HUGE_PAGE, prefer_huge_pages};
use crate::system::pages::{GUARD, Pages, give_back};

/// What freeing one costs, and how many of its bytes cost one more.
const FREE_WORK: usize = 256;
const BYTES_PER_WORK: usize = 64;
/// Copying a buffer into a smaller one than this takes less than a slice.
pub(super) const MIN_EXTENDED: usize = 4 * 1024 * 1024;

/// What precedes a large object.
#[repr(C)]
struct Prefix {
    size: usize,
    /// Its position in its list.
    index: u32,
    is_old: bool,
    is_mapped: bool,
}

fn prefix<'a>(address: usize) -> &'a mut Prefix {
    // SAFETY: callers pass a large object, and do not keep the reference.
    unsafe { &mut *(address as *mut Prefix).sub(1) }
}

pub(super) fn size(address: usize) -> usize {
    prefix(address).size
}

pub(super) fn layout(size: usize) -> Layout {
    Layout::from_size_align(size + size_of::<Prefix>(), 16).expect("every object's size has a limit")
}

/// By the addresses of their objects.
type Mappings = FxHashMap<usize, Pages>;

#[derive(Default)]
pub(super) struct Large {
    young: Vec<usize>,
    old: Vec<usize>,
    /// How many of the old ones a sweep has still to look at.
    unswept: usize,
    /// How many bytes that sweep may leave with the allocator. The pages of the rest go back to the system.
    kept: usize,
    pub(super) bytes: usize,
    mappings: Mappings,
}

impl Large {
    pub(super) fn objects(&self) -> impl Iterator<Item = usize> {
        self.young.iter().chain(&self.old).copied()
    }

    pub(super) fn allocate(&mut self, size: usize) -> usize {
        // SAFETY: the layout is not empty, and has room for the prefix.
        let address = unsafe {
            let prefix = alloc::alloc(layout(size)).cast::<Prefix>();
            if prefix.is_null() {
                alloc::handle_alloc_error(layout(size));
            }
            prefer_huge_pages(prefix as usize..prefix as usize + size);
            prefix.write(Prefix { size, index: self.young.len() as u32, is_old: false, is_mapped: false });
            prefix.add(1) as usize
        };
        self.young.push(address);
        self.bytes += size;
        address
    }

    /// None if the system refuses, which changes nothing.
    ///
    /// # Safety
    /// `address` is that of a large object of at most `size` bytes. Only the result refers to it afterwards.
    pub(super) unsafe fn extend(&mut self, address: usize, size: usize) -> Option<usize> {
        let (before, length) = (self::size(address), layout(size).size().next_multiple_of(HUGE_PAGE));
        let was_moved = self.mappings.get_mut(&address).is_some_and(|pages| pages.extend(length));
        let pages = if was_moved { self.mappings.remove(&address) } else { Pages::new(length) }?;
        prefer_huge_pages(pages.addresses());
        let new = pages.addresses().start + size_of::<Prefix>();
        if !was_moved {
            // SAFETY: the mapping has room for the object and its prefix.
            unsafe {
                let start = |object: usize| (object as *mut Prefix).sub(1).cast::<u8>();
                start(new).copy_from_nonoverlapping(start(address), layout(before).size());
                deallocate(address, &mut self.mappings);
            }
        }
        self.mappings.insert(new, pages);
        let prefix = prefix(new);
        (prefix.size, prefix.is_mapped) = (size, true);
        (if prefix.is_old { &mut self.old } else { &mut self.young })[prefix.index as usize] = new;
        self.bytes += size - before;
        Some(new)
    }

    /// # Safety
    /// `address` is that of a large object to which nothing refers.
    pub(super) unsafe fn free(&mut self, address: usize) {
        let &mut Prefix { index, is_old, .. } = prefix(address);
        let list = if is_old { &mut self.old } else { &mut self.young };
        list.swap_remove(index as usize);
        list.get(index as usize).inspect(|&&moved| prefix(moved).index = index);
        self.bytes -= size(address);
        // SAFETY: the caller's promise.
        unsafe { deallocate(address, &mut self.mappings) };
    }

    pub(super) fn sweep_young(&mut self, is_live: impl Fn(usize) -> bool) {
        for address in self.young.drain(..) {
            if is_live(address) {
                (prefix(address).index, prefix(address).is_old) = (self.old.len() as u32, true);
                self.old.push(address);
            } else {
                self.bytes -= size(address);
                // SAFETY: the object was not marked.
                unsafe { deallocate(address, &mut self.mappings) };
            }
        }
    }

    pub(super) fn begin_sweep(&mut self, kept: usize) {
        (self.unswept, self.kept) = (self.old.len(), kept);
    }

    /// Looks at the next old object, and frees it unless it `is_live`. Gives the work, or none at the end.
    pub(super) fn sweep_next(&mut self, is_live: impl FnOnce(usize) -> bool) -> Option<usize> {
        self.unswept = self.unswept.min(self.old.len()).checked_sub(1)?;
        let address = self.old[self.unswept];
        if is_live(address) {
            return Some(FREE_WORK / 4);
        }
        let size = size(address);
        self.kept = self.kept.saturating_sub(size);
        // SAFETY: the object was not marked.
        unsafe {
            if self.kept == 0 && size >= 2 * GUARD {
                give_back((address + LINE).next_multiple_of(GUARD)..(address + size) / GUARD * GUARD);
            }
            self.free(address);
        }
        Some(FREE_WORK + size / BYTES_PER_WORK)
    }
}

/// # Safety
/// `address` is that of a large object to which nothing refers, and which is on no list.
unsafe fn deallocate(address: usize, mappings: &mut Mappings) {
    if prefix(address).is_mapped {
        return drop(mappings.remove(&address));
    }
    // SAFETY: the caller's promise.
    unsafe {
        // The allocator leaves most of it as it is, and a use would go unnoticed.
        (address as *mut u8).write_bytes(POISON, LINE);
        alloc::dealloc((address as *mut Prefix).sub(1).cast(), layout(size(address)));
    }
}

impl Drop for Large {
    fn drop(&mut self) {
        // SAFETY: the engine is going.
        self.young.iter().chain(&self.old).for_each(|&address| unsafe { deallocate(address, &mut self.mappings) });
    }
}
