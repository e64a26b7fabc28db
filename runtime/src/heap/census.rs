//! Which words are the starts of objects. Marking has no need to know, so a census is taken only where any word must be
//! told from a reference, or a dead object from its live neighbours.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::heap::header::Header;
use crate::heap::space::{BLOCK, POISON, Space};
use crate::heap::trace::Tracer;

const BITS: usize = u64::BITS as usize;
/// A bit for each word of a block.
type Starts = [u64; BLOCK / 8 / BITS];

#[derive(Default)]
pub(super) struct Census {
    /// What has been allocated in blocks since the last collection. It was cleared first, so a gap reads as zeros.
    young: Vec<Range<usize>>,
    /// The survivors, by block.
    old: FxHashMap<usize, Box<Starts>>,
    /// The blocks that may have objects which the last cycle did not mark.
    unpruned: Vec<usize>,
}

/// The extent of an object that lies in a block and has not been freed.
fn extent(address: usize) -> Range<usize> {
    // SAFETY: the census holds only such objects.
    address..address + 8 * usize::from(unsafe { Header::at(address) }.words)
}

fn objects_in(range: &Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let (mut next, end) = (range.start, range.end);
    std::iter::from_fn(move || {
        // SAFETY: the range was cleared, and then filled with objects.
        let start = (next..end).step_by(8).find(|&word| unsafe { *(word as *const u64) } != 0)?;
        next = extent(start).end;
        Some(start..next)
    })
}

impl Census {
    /// Prepares memory that objects are about to be put in.
    ///
    /// # Safety
    /// It is free.
    pub(super) unsafe fn clear(range: Range<usize>) {
        // SAFETY: the caller's promise.
        unsafe { (range.start as *mut u8).write_bytes(0, range.len()) };
    }

    pub(super) fn add_young(&mut self, range: Range<usize>) {
        self.young.push(range);
    }

    /// Calls `found` with each object in a block that one of the sorted words points into.
    pub(super) fn find(&self, words: &[usize], with_old: bool, mut found: impl FnMut(usize)) {
        for range in self.young.iter().filter(|range| is_hit(words, range)) {
            objects_in(range).filter(|object| is_hit(words, object)).for_each(|object| found(object.start));
        }
        for &word in words.iter().filter(|_| with_old) {
            let block = Space::block_of(word);
            let Some(starts) = self.old.get(&block) else { continue };
            let mut before = (0..=(word - block) / 8).rev().take(usize::from(u8::MAX));
            let start =
                before.find(|index| starts[index / BITS] >> (index % BITS) & 1 != 0).map(|index| block + 8 * index);
            start.filter(|&start| extent(start).contains(&word)).into_iter().for_each(&mut found);
        }
    }

    /// Follows the marking of the young objects. With `poison` it overwrites each that has died.
    pub(super) fn age(&mut self, tracer: &Tracer, poison: bool) {
        let young = self.young.iter().filter(|_| poison).flat_map(objects_in);
        young.filter(|object| !tracer.header(object.start).is_old()).for_each(overwrite);
        self.young.clear();
        for run in tracer.backlog.survivors.chunk_by(|&one, &next| Space::block_of(one) == Space::block_of(next)) {
            let starts = self.old.entry(Space::block_of(run[0])).or_insert_with(|| Box::new([0; _]));
            run.iter().map(|address| address % BLOCK / 8).for_each(|index| starts[index / BITS] |= 1 << (index % BITS));
        }
    }

    pub(super) fn begin_pruning(&mut self) {
        self.unpruned.extend(self.old.keys());
    }

    /// Forgets the white objects of one more block. Gives the number that it looked at, or none at the end.
    pub(super) fn prune_next(&mut self, epoch: u32, poison: bool) -> Option<usize> {
        let block = self.unpruned.pop()?;
        let (starts, mut count) = (self.old.get_mut(&block)?, 0);
        for (word, bits) in starts.iter_mut().enumerate() {
            let set = std::iter::successors(Some(*bits), |rest| Some(rest & rest.wrapping_sub(1)));
            for bit in set.take_while(|&rest| rest != 0).map(u64::trailing_zeros) {
                let address = block + 8 * (word * BITS + bit as usize);
                count += 1;
                // SAFETY: the census holds only objects that have not been freed.
                if !unsafe { Header::at(address) }.is_marked(epoch) {
                    *bits &= !(1 << bit);
                    poison.then(|| overwrite(extent(address)));
                }
            }
        }
        if starts.iter().all(|&bits| bits == 0) {
            self.old.remove(&block);
        }
        Some(count)
    }
}

fn overwrite(dead: Range<usize>) {
    // SAFETY: it was not marked, and its destructor has run.
    unsafe { (dead.start as *mut u8).write_bytes(POISON, dead.len()) };
}

/// Whether one of the sorted words lies in the range.
pub(super) fn is_hit(words: &[usize], range: &Range<usize>) -> bool {
    words.get(words.partition_point(|&word| word < range.start)).is_some_and(|word| range.contains(word))
}
