//! Where objects live. Small ones are bumped into the free lines of aligned blocks, medium ones are fitted into
//! blocks of their own, and large ones come from the system allocator. Marking an object marks its lines, so a dead
//! object in a block is never visited.

use std::alloc::{self, Layout};
use std::collections::VecDeque;
use std::ops::Range;

use crate::heap::medium::Medium;
use crate::system::huge_pages::{has_one_engine, prefer_huge_pages};
use crate::system::pages::{HEADROOM, Pages, can_map, give_back};

pub(super) const LINE: usize = 128;
pub(super) const BLOCK: usize = 32 * 1024;
const LINES: usize = BLOCK / LINE;
/// A block begins with a mark byte for each of its lines.
const FIRST_LINE: usize = LINES / LINE;
const ALL_LINES: usize = LINES - FIRST_LINE;
/// With one to spare, for alignment.
const FIRST_BLOCKS: Layout = Layout::new::<[u8; 7 * BLOCK]>();
const CHUNK: usize = 2 * 1024 * 1024;
/// A block with fewer free lines is not worth searching.
const USEFUL_LINES: usize = 16;
/// What freed memory is filled with under `StressGC`, so that a missed root shows.
pub(super) const POISON: u8 = 0xdb;

/// What precedes a large object.
#[repr(C)]
struct Large {
    size: usize,
    index: usize,
}

#[derive(Default)]
pub(crate) struct Space {
    /// The first few blocks come from the allocator, which has touched pages at hand for an engine that is short-lived.
    first: Option<usize>,
    chunks: Vec<Pages>,
    /// The blocks of the newest chunk that were never touched.
    untouched: Range<usize>,
    free: Vec<usize>,
    /// This and the next three are for small objects.
    partly_free: VecDeque<usize>,
    /// The blocks that were allocated into since the last collection.
    recent: Vec<usize>,
    full: Vec<usize>,
    /// The block that is being searched for holes, and the next line to look at.
    current: Option<(usize, usize)>,
    medium: Medium,
    /// How many partly free blocks each size of object may yet take from the other, which had no use for them between
    /// the last two collections.
    idle_small: usize,
    idle_medium: usize,
    /// Old objects come first. An object that was freed early leaves a 0.
    large: Vec<usize>,
    old_large: usize,
    large_bytes: usize,
    /// What has been taken from the system since that was last asked.
    growth: usize,
}

fn marks<'a>(block: usize) -> &'a mut [u8; LINES] {
    // SAFETY: every block starts with its marks, and no caller keeps the reference.
    unsafe { &mut *(block as *mut [u8; LINES]) }
}

/// The first line at or after `line` that has another mark. Most runs are too short to pay for a call of `memchr`.
#[inline(always)]
fn end_of_run(marks: &[u8; LINES], mut line: usize, mark: u8) -> usize {
    while let Some(&eight) = marks[line..].first_chunk() {
        match u64::from_le_bytes(eight) ^ u64::from_le_bytes([mark; 8]) {
            0 => line += 8,
            other => return line + other.trailing_zeros() as usize / 8,
        }
    }
    (line..LINES).find(|&line| marks[line] != mark).unwrap_or(LINES)
}

/// The first run of free lines that starts at or after a line.
#[inline]
fn hole_from(block: usize, from: usize) -> Option<Range<usize>> {
    let start = end_of_run(marks(block), from, 1);
    (start < LINES).then(|| start..end_of_run(marks(block), start, 0))
}

/// The addresses of a block's runs of free lines.
pub(super) fn holes(block: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::successors(hole_from(block, FIRST_LINE), move |lines| hole_from(block, lines.end))
        .map(move |lines| block + lines.start * LINE..block + lines.end * LINE)
}

/// How many lines of a block are free, once it has been marked.
fn sweep_block(block: usize, poison: bool) -> usize {
    if poison {
        // SAFETY: no live object lies in an unmarked line.
        holes(block).for_each(|hole| unsafe { (hole.start as *mut u8).write_bytes(POISON, hole.len()) });
    }
    // The first lines are never marked, so the sum fits.
    ALL_LINES - usize::from(marks(block).iter().fold(0u8, |sum, &mark| sum.wrapping_add(mark)))
}

fn large_layout(size: usize) -> Layout {
    Layout::from_size_align(size + size_of::<Large>(), 16).expect("every object's size has a limit")
}

impl Space {
    #[inline(always)]
    pub(super) fn mark_lines(address: usize, size: usize) {
        let marks = marks(Space::block_of(address));
        let (first, last) = (address % BLOCK / LINE, (address + size - 1) % BLOCK / LINE);
        marks[first] = 1;
        marks[last] = 1;
        if last > first + 1 {
            marks[first..last].fill(1);
        }
    }

    pub(super) fn large_size(address: usize) -> usize {
        // SAFETY: the caller saw in the header that the object is large.
        unsafe { (*(address as *const Large).sub(1)).size }
    }

    pub(super) fn block_of(address: usize) -> usize {
        address & !(BLOCK - 1)
    }

    /// `address` is in one of the [`Space::used_blocks`].
    pub(super) fn is_in_marked_line(address: usize) -> bool {
        marks(Space::block_of(address))[address % BLOCK / LINE] != 0
    }

    pub(super) fn used_blocks(&self) -> impl Iterator<Item = usize> {
        let lists = [&self.recent, &self.full, &self.medium.recent, &self.medium.full];
        lists.into_iter().flatten().chain(&self.partly_free).copied().chain(self.medium.closed_blocks())
    }

    pub(super) fn large_objects(&self) -> impl Iterator<Item = usize> {
        self.large.iter().copied().filter(|&address| address != 0)
    }

    /// The next run of free lines.
    pub(super) fn next_hole(&mut self) -> Range<usize> {
        loop {
            if let Some((block, lines)) = self.current.and_then(|(block, from)| Some((block, hole_from(block, from)?)))
            {
                self.current = Some((block, lines.end));
                return block + lines.start * LINE..block + lines.end * LINE;
            }
            let block = self.partly_free.pop_back().or_else(|| {
                self.idle_medium = self.idle_medium.checked_sub(1).filter(|_| self.free.is_empty())?;
                self.medium.surrender()
            });
            let Some(block) = block else {
                let block = self.free_block();
                self.recent.push(block);
                self.current = None;
                return block + FIRST_LINE * LINE..block + BLOCK;
            };
            self.recent.push(block);
            self.current = Some((block, FIRST_LINE));
        }
    }

    fn free_block(&mut self) -> usize {
        self.free.pop().unwrap_or_else(|| {
            if self.first.is_none() {
                self.take_first_blocks();
            } else if self.untouched.is_empty() {
                self.map_chunk();
            }
            // SAFETY: the block is unused. Only the first few need this, but its first page is about to be touched anyway.
            unsafe { (self.untouched.start as *mut u8).write_bytes(0, LINES) };
            self.untouched.start += BLOCK;
            self.untouched.start - BLOCK
        })
    }

    fn take_first_blocks(&mut self) {
        // SAFETY: the layout is not empty.
        let start = unsafe { alloc::alloc(FIRST_BLOCKS) } as usize;
        if start == 0 {
            alloc::handle_alloc_error(FIRST_BLOCKS);
        }
        (self.first, self.untouched) =
            (Some(start), start.next_multiple_of(BLOCK)..(start + FIRST_BLOCKS.size()) / BLOCK * BLOCK);
    }

    fn map_chunk(&mut self) {
        // Chunks grow with the heap, to stay far below the system's limit on mappings.
        let size = CHUNK << (self.chunks.len() / 4).min(6);
        let size = if size == CHUNK || can_map(size + 2 * HEADROOM) { size } else { CHUNK };
        self.growth += size + CHUNK;
        let Some(chunk) = Pages::new(size + CHUNK) else { alloc::handle_alloc_error(large_layout(size)) };
        let start = chunk.addresses().start.next_multiple_of(CHUNK);
        self.untouched = start..start + size;
        if !self.chunks.is_empty() || has_one_engine() {
            prefer_huge_pages(self.untouched.clone());
        }
        self.chunks.push(chunk);
    }

    #[inline(always)]
    pub(super) fn bump_medium(&mut self, size: usize) -> Option<usize> {
        self.medium.bump(size.next_multiple_of(LINE))
    }

    #[inline]
    pub(super) fn allocate_medium(&mut self, size: usize) -> usize {
        loop {
            match self.medium.allocate(size.next_multiple_of(LINE)) {
                Some(address) => return address,
                None => self.add_medium_block(),
            }
        }
    }

    #[inline(never)]
    fn add_medium_block(&mut self) {
        let idle = if self.free.is_empty() && self.idle_small > 0 { self.partly_free.pop_front() } else { None };
        self.idle_small -= usize::from(idle.is_some());
        let block = idle.unwrap_or_else(|| self.free_block());
        self.medium.open(block);
    }

    pub(super) fn allocate_large(&mut self, size: usize) -> usize {
        let layout = large_layout(size);
        // SAFETY: the layout is not empty, and has room for the prefix.
        let address = unsafe {
            let prefix = alloc::alloc(layout).cast::<Large>();
            if prefix.is_null() {
                alloc::handle_alloc_error(layout);
            }
            prefer_huge_pages(prefix as usize..prefix as usize + size);
            prefix.write(Large { size, index: self.large.len() });
            prefix.add(1) as usize
        };
        self.large.push(address);
        self.large_bytes += size;
        self.growth += size;
        address
    }

    /// # Safety
    /// `address` is that of a large object to which nothing refers.
    pub(super) unsafe fn free_large(&mut self, address: usize) {
        // SAFETY: `allocate_large` wrote the prefix.
        unsafe {
            let prefix = (address as *mut Large).sub(1);
            self.large[(*prefix).index] = 0;
            self.large_bytes -= (*prefix).size;
            // The allocator leaves most of it as it is, and a use would go unnoticed.
            (address as *mut u8).write_bytes(POISON, LINE);
            alloc::dealloc(prefix.cast(), large_layout((*prefix).size));
        }
    }

    pub(super) fn take_growth(&mut self) -> usize {
        std::mem::take(&mut self.growth)
    }

    /// After a sweep, the bytes of large objects and of the blocks that hold any other.
    pub(super) fn footprint(&self) -> usize {
        self.large_bytes
            + (self.full.len() + self.partly_free.len() + self.medium.full.len() + self.medium.closed_count()) * BLOCK
    }

    /// The size of the largest object that is a buffer.
    pub(super) fn largest_buffer(&self, is_buffer: impl Fn(usize) -> bool) -> usize {
        let buffers = self.large.iter().filter(|&&address| address != 0 && is_buffer(address));
        buffers.map(|&address| Space::large_size(address)).max().unwrap_or(0)
    }

    /// After a sweep, gives the free blocks back to the system if they are more than `kept` bytes.
    pub(super) fn release(&mut self, kept: usize) {
        if self.free.len() * BLOCK <= kept {
            return;
        }
        let mut used: Vec<_> = self.used_blocks().collect();
        used.sort_unstable();

        self.chunks.retain(|chunk| {
            let range = chunk.addresses();
            used.get(used.partition_point(|&block| block < range.start)).is_some_and(|block| range.contains(block))
        });
        let mut ranges: Vec<_> = self.chunks.iter().map(Pages::addresses).collect();
        ranges.extend(self.first.map(|start| start..start + FIRST_BLOCKS.size()));
        ranges.sort_unstable_by_key(|range| range.start);
        let is_mapped = |block: &usize| {
            ranges.get(ranges.partition_point(|range| range.end <= *block)).is_some_and(|range| range.contains(block))
        };
        if !is_mapped(&self.untouched.start) {
            self.untouched = 0..0;
        }
        self.free.retain(is_mapped);
        self.free.sort_unstable();
        for run in self.free.chunk_by(|block, next| block + BLOCK == *next) {
            // Whole pages only, of any size.
            let (start, end) = (run[0].next_multiple_of(2 * BLOCK), (run[run.len() - 1] + BLOCK) & !(2 * BLOCK - 1));
            // SAFETY: the blocks are mapped and free, and their marks are zero already.
            unsafe { give_back(start..end) };
        }
    }

    /// Forgets which lines hold old objects, before a full collection.
    pub(super) fn clear_marks(&mut self) {
        self.recent.extend(self.partly_free.drain(..));
        self.recent.append(&mut self.full);
        self.medium.make_all_recent();
        self.recent.iter().chain(&self.medium.recent).for_each(|&block| marks(block).fill(0));
        self.old_large = 0;
    }

    pub(super) fn sweep(&mut self, is_live: impl Fn(usize) -> bool, poison: bool) {
        (self.idle_small, self.idle_medium) = (self.partly_free.len() / 2, self.medium.closed_count() / 2);
        self.current = None;
        self.medium.forget_holes();
        while let Some(block) = self.recent.pop() {
            match sweep_block(block, poison) {
                0..USEFUL_LINES => self.full.push(block),
                ALL_LINES => self.free.push(block),
                _ => self.partly_free.push_back(block),
            }
        }
        while let Some(block) = self.medium.recent.pop() {
            match sweep_block(block, poison) {
                0..USEFUL_LINES => self.medium.full.push(block),
                ALL_LINES => self.free.push(block),
                _ => self.medium.close(block),
            }
        }
        let mut kept = self.old_large;
        for index in self.old_large..self.large.len() {
            match self.large[index] {
                0 => {}
                address if is_live(address) => {
                    // SAFETY: `allocate_large` wrote the prefix.
                    unsafe { (*(address as *mut Large).sub(1)).index = kept };
                    self.large[kept] = address;
                    kept += 1;
                }
                // SAFETY: the object was not marked.
                address => unsafe { self.free_large(address) },
            }
        }
        self.large.truncate(kept);
        self.old_large = kept;
    }
}

impl Drop for Space {
    fn drop(&mut self) {
        self.old_large = 0;
        self.recent.clear();
        self.medium.recent.clear();
        self.sweep(|_| false, false);
        // SAFETY: it was allocated with this layout, and its objects are dead.
        self.first.inspect(|&start| unsafe { alloc::dealloc(start as *mut u8, FIRST_BLOCKS) });
    }
}
