//! Where objects live. Small ones are bumped into the free lines of aligned blocks, medium ones are fitted into
//! blocks of their own, and large ones come from the system allocator. Marking an object marks its lines, so a dead
//! object in a block is never visited. A line's mark says which cycle made it, so the older marks serve as the map of free
//! lines until the sweep erases them.

use std::alloc::{self, Layout};
use std::collections::VecDeque;
use std::num::NonZero;
use std::ops::Range;

use crate::heap::first_block::FirstBlock;
use crate::heap::large::{self, Large};
use crate::heap::medium::Medium;
use crate::system::huge_pages::{end_huge_start, has_one_engine, prefer_huge_pages};
use crate::system::pages::{Pages, can_map, give_back, headroom, populate, process_is_short, small_address_space};

pub(super) const LINE: usize = 128;
pub(super) const BLOCK: usize = 32 * 1024;
const LINES: usize = BLOCK / LINE;
/// A block begins with a mark byte for each of its lines.
const FIRST_LINE: usize = LINES / LINE;
const ALL_LINES: usize = LINES - FIRST_LINE;
/// The few blocks after the first, with one to spare for aligning them.
const NEXT_BLOCKS: Layout = Layout::new::<[u8; 6 * BLOCK]>();
const CHUNK: usize = 2 * 1024 * 1024;
/// A heap that grows beyond this many, which make 24 MiB, takes its pages a few at a time, so that no fault is a pause.
const HUGE_CHUNKS: usize = 8;
/// How much it takes then.
const POPULATED: usize = 2 * BLOCK;
/// A block with fewer free lines is not worth searching.
const USEFUL_LINES: usize = 16;
/// What freed memory is filled with under `StressGC`, so that a missed root shows.
pub(super) const POISON: u8 = 0xdb;
/// What sweeping a block costs, and giving one back to the system.
const BLOCK_WORK: usize = 256;
const COOLING_WORK: usize = 8 * 1024;
/// Blocks are given back this many at a time.
const COOLED_TOGETHER: usize = 16;

#[derive(Default)]
pub(crate) struct Space {
    first: Option<FirstBlock>,
    /// The next few come from the allocator, which has touched pages at hand for an engine that is short-lived.
    next: Option<NonZero<usize>>,
    chunks: Vec<Pages>,
    /// The blocks of the newest chunk that were never touched.
    untouched: Range<usize>,
    free: Vec<usize>,
    /// Free blocks whose pages are to go back to the system, in order, and those whose pages have.
    cooling: Vec<usize>,
    cold: Vec<usize>,
    /// Each with whether it is for medium objects.
    unswept: Vec<(usize, bool)>,
    /// The mark of the lines that are free once they are swept, or 0.
    stale: u8,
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
    pub(super) large: Large,
    /// What has been taken from the system since that was last asked.
    growth: usize,
}

fn marks<'a>(block: usize) -> &'a mut [u8; LINES] {
    // SAFETY: every block starts with its marks, and no caller keeps the reference.
    unsafe { &mut *(block as *mut [u8; LINES]) }
}

/// The first line at or after `line` that is marked. Most runs are too short to pay for a call of `memchr`.
#[inline(always)]
fn first_marked(marks: &[u8; LINES], mut line: usize) -> usize {
    while let Some(&eight) = marks[line..].first_chunk() {
        match u64::from_le_bytes(eight) {
            0 => line += 8,
            other => return line + other.trailing_zeros() as usize / 8,
        }
    }
    (line..LINES).find(|&line| marks[line] != 0).unwrap_or(LINES)
}

#[inline(always)]
fn first_free(marks: &[u8; LINES], mut line: usize) -> usize {
    const LOW_BITS: u64 = u64::from_le_bytes([1; 8]);
    while let Some(&eight) = marks[line..].first_chunk() {
        let eight = u64::from_le_bytes(eight);
        match !(eight | eight >> 1) & LOW_BITS {
            0 => line += 8,
            free => return line + free.trailing_zeros() as usize / 8,
        }
    }
    (line..LINES).find(|&line| marks[line] == 0).unwrap_or(LINES)
}

/// The first run of free lines that starts at or after a line.
#[inline]
fn hole_from(block: usize, from: usize) -> Option<Range<usize>> {
    let start = first_free(marks(block), from);
    (start < LINES).then(|| start..first_marked(marks(block), start))
}

/// The addresses of a block's runs of free lines.
pub(super) fn holes(block: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::successors(hole_from(block, FIRST_LINE), move |lines| hole_from(block, lines.end))
        .map(move |lines| block + lines.start * LINE..block + lines.end * LINE)
}

/// How many lines of a block are free, once it has been marked.
fn sweep_block(block: usize, stale: u8, poison: bool) -> usize {
    marks(block).iter_mut().for_each(|mark| *mark = if *mark == stale { 0 } else { *mark });
    if poison {
        // SAFETY: no live object lies in an unmarked line.
        holes(block).for_each(|hole| unsafe { (hole.start as *mut u8).write_bytes(POISON, hole.len()) });
    }
    // The first lines are never marked, so the sum fits.
    ALL_LINES - usize::from(marks(block).iter().fold(0u8, |sum, &mark| sum.wrapping_add(u8::from(mark != 0))))
}

/// 1 or 2.
#[inline(always)]
fn line_mark(epoch: u32) -> u8 {
    epoch as u8 + 1
}

/// Gives back the whole pages, of any size, that some free blocks cover. They are in order.
fn give_back_blocks(blocks: &[usize]) {
    for run in blocks.chunk_by(|block, next| block + BLOCK == *next) {
        let (start, end) = (run[0].next_multiple_of(2 * BLOCK), (run[run.len() - 1] + BLOCK) & !(2 * BLOCK - 1));
        if start < end {
            // SAFETY: the blocks are mapped and free, and their marks are zero already.
            unsafe { give_back(start..end) };
        }
    }
}

impl Space {
    #[inline(always)]
    pub(super) fn mark_lines(address: usize, size: usize, epoch: u32) {
        let marks = marks(Space::block_of(address));
        let (first, last) = (address % BLOCK / LINE, (address + size - 1) % BLOCK / LINE);
        marks[first] = line_mark(epoch);
        marks[last] = line_mark(epoch);
        if last > first + 1 {
            marks[first..last].fill(line_mark(epoch));
        }
    }

    pub(super) fn block_of(address: usize) -> usize {
        address & !(BLOCK - 1)
    }

    /// `address` is in one of the [`Space::used_blocks`].
    pub(super) fn is_in_marked_line(address: usize, epoch: Option<u32>) -> bool {
        let mark = marks(Space::block_of(address))[address % BLOCK / LINE];
        epoch.map_or(mark != 0, |epoch| mark == line_mark(epoch))
    }

    pub(super) fn used_blocks(&self) -> impl Iterator<Item = usize> {
        let lists = [&self.recent, &self.full, &self.medium.recent, &self.medium.full];
        let unswept = self.unswept.iter().map(|&(block, _)| block);
        lists.into_iter().flatten().chain(&self.partly_free).copied().chain(self.medium.closed_blocks()).chain(unswept)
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
        self.free.pop().or_else(|| self.cooling.pop()).or_else(|| self.cold.pop()).unwrap_or_else(|| {
            if self.untouched.is_empty() {
                match self.next {
                    None => self.take_early_blocks(),
                    Some(_) => self.map_chunk(),
                }
            }
            if self.chunks.len() > HUGE_CHUNKS && self.untouched.start.is_multiple_of(POPULATED) {
                populate(self.untouched.start..self.untouched.start + POPULATED);
            }
            // SAFETY: the block is unused. Only the first few need this, but its first page is about to be touched anyway.
            unsafe { (self.untouched.start as *mut u8).write_bytes(0, LINES) };
            self.untouched.start += BLOCK;
            self.untouched.start - BLOCK
        })
    }

    fn take_early_blocks(&mut self) {
        if self.first.is_none()
            && let Some(first) = FirstBlock::take()
        {
            self.untouched = self.first.insert(first).addresses();
            return;
        }
        self.growth += NEXT_BLOCKS.size();
        // SAFETY: the layout is not empty.
        self.next = NonZero::new(unsafe { alloc::alloc(NEXT_BLOCKS) } as usize);
        let start = self.next.unwrap_or_else(|| alloc::handle_alloc_error(NEXT_BLOCKS)).get();
        self.untouched = start.next_multiple_of(BLOCK)..(start + NEXT_BLOCKS.size()) / BLOCK * BLOCK;
    }

    /// Whether it has never needed a second block.
    #[inline(always)]
    pub(super) fn is_tiny(&self) -> bool {
        self.next.is_none()
    }

    fn map_chunk(&mut self) {
        // Chunks grow with the heap, to stay far below the system's limit on mappings.
        let size = CHUNK << (self.chunks.len() / 4).min(6);
        let is_huge = !self.chunks.is_empty() || has_one_engine();
        let (size, alignment) = match small_address_space().is_some() || process_is_short() {
            true => (CHUNK / 2, 2 * BLOCK),
            false if !is_huge => (CHUNK, 2 * BLOCK),
            false => (if size == CHUNK || can_map(size + 2 * headroom()) { size } else { CHUNK }, CHUNK),
        };
        self.growth += size + alignment;
        let Some(chunk) = Pages::new(size + alignment) else { alloc::handle_alloc_error(large::layout(size)) };
        let start = chunk.addresses().start.next_multiple_of(alignment);
        self.untouched = start..start + size;
        if self.chunks.len() >= HUGE_CHUNKS {
            // The last is in use now, so the kernel may join its pages in the background.
            self.chunks.last().map(Pages::addresses).into_iter().for_each(prefer_huge_pages);
            end_huge_start();
        } else if is_huge {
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
        self.growth += size;
        self.large.allocate(size)
    }

    pub(super) fn take_growth(&mut self) -> usize {
        std::mem::take(&mut self.growth)
    }

    /// After a sweep, the bytes of large objects and of the blocks that hold any other.
    pub(super) fn footprint(&self) -> usize {
        self.large.bytes
            + (self.full.len() + self.partly_free.len() + self.medium.full.len() + self.medium.closed_count()) * BLOCK
    }

    /// After a sweep, gives the free blocks back to the system if they are more than `kept` bytes, and unmaps what it can.
    pub(super) fn release(&mut self, kept: usize) {
        if (self.free.len() + self.cold.len()) * BLOCK <= kept {
            return;
        }
        self.free.extend(self.cooling.drain(..).chain(self.cold.drain(..)));
        let mut used: Vec<_> = self.used_blocks().collect();
        used.sort_unstable();

        self.chunks.retain(|chunk| {
            let range = chunk.addresses();
            used.get(used.partition_point(|&block| block < range.start)).is_some_and(|block| range.contains(block))
        });
        let mut ranges: Vec<_> = self.chunks.iter().map(Pages::addresses).collect();
        ranges.extend(self.first.as_ref().map(FirstBlock::addresses));
        ranges.extend(self.next.map(|start| start.get()..start.get() + NEXT_BLOCKS.size()));
        // The ranges do not overlap, so an address is in one if an odd number of their ends are not above it.
        let mut ends: Vec<_> = ranges.into_iter().flat_map(|range| [range.start, range.end]).collect();
        ends.sort_unstable();
        let is_mapped = |block: &usize| ends.partition_point(|end| end <= block) % 2 == 1;
        if !is_mapped(&self.untouched.start) {
            self.untouched = 0..0;
        }
        self.free.retain(is_mapped);
        self.free.sort_unstable();
        give_back_blocks(&self.free);
        self.cold = std::mem::take(&mut self.free);
    }

    /// No line is stale until [`Space::begin_sweep`].
    pub(super) fn begin_cycle(&mut self) {
        self.stale = 0;
    }

    /// The blocks that were allocated into are to be swept.
    pub(super) fn end_nursery(&mut self) {
        (self.idle_small, self.idle_medium) = (self.partly_free.len() / 2, self.medium.closed_count() / 2);
        self.current = None;
        self.medium.forget_holes();
        self.unswept.extend(self.medium.recent.drain(..).map(|block| (block, true)));
        self.unswept.extend(self.recent.drain(..).map(|block| (block, false)));
    }

    /// So are all others, in which only the lines marked in this epoch stay.
    pub(super) fn begin_sweep(&mut self, epoch: u32) {
        self.stale = line_mark(epoch ^ 1);
        self.unswept.extend(self.medium.take_idle_blocks().map(|block| (block, true)));
        self.unswept.extend(self.full.drain(..).chain(self.partly_free.drain(..)).map(|block| (block, false)));
    }

    pub(super) fn has_blocks_waiting(&self) -> bool {
        self.unswept.len() + self.cooling.len() > 0
    }

    /// Sweeps a block, or else gives a few back. Gives the work, or none if no block was waiting.
    pub(super) fn sweep_next(&mut self, poison: bool) -> Option<usize> {
        let Some((block, is_medium)) = self.unswept.pop() else {
            let blocks = self.cooling.split_off(self.cooling.len().saturating_sub(COOLED_TOGETHER));
            give_back_blocks(&blocks);
            self.cold.extend(blocks.iter().rev());
            return Some(blocks.len() * COOLING_WORK).filter(|&work| work > 0);
        };
        match (sweep_block(block, self.stale, poison), is_medium) {
            (ALL_LINES, _) => self.free.push(block),
            (0..USEFUL_LINES, false) => self.full.push(block),
            (0..USEFUL_LINES, true) => self.medium.full.push(block),
            (_, false) => self.partly_free.push_back(block),
            (_, true) => self.medium.close(block),
        }
        Some(BLOCK_WORK)
    }

    pub(super) fn free_bytes(&self) -> usize {
        self.free.len() * BLOCK
    }

    /// Has the pages of some free blocks go back to the system. Those at the highest addresses do, since they lie in runs.
    pub(super) fn cool(&mut self, bytes: usize) {
        self.free.sort_unstable();
        self.free.reverse();
        self.cooling.extend(self.free.drain(..bytes / BLOCK).rev());
    }
}

impl Drop for Space {
    fn drop(&mut self) {
        if let Some(start) = self.next {
            // SAFETY: it was allocated with this layout, and its objects are dead.
            unsafe { alloc::dealloc(start.get() as *mut u8, NEXT_BLOCKS) };
        }
    }
}
