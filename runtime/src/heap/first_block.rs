//! The first block of each heap, which is all that an idle engine has. The process keeps them in mappings of their own:
//! aligning one among the allocator's memory would touch another page, and mapping each would slow a short-lived engine.

use std::ops::Range;
use std::sync::Mutex;

use crate::heap::space::BLOCK;
use crate::system::pages::{GUARD, Pages, give_back};
use crate::system::process::{delay_forks, lock};

/// No page holds parts of two.
const STRIDE: usize = GUARD;
const _: () = assert!(STRIDE.is_multiple_of(BLOCK));
/// How many free ones keep their pages.
const MAX_WARM: usize = 32;

struct Stock {
    /// Each is twice as long as the last, up to 16 MiB. None is ever unmapped.
    mappings: Vec<Pages>,
    untouched: Range<usize>,
    warm: Vec<usize>,
    cold: Vec<usize>,
}

static STOCK: Mutex<Stock> =
    Mutex::new(Stock { mappings: Vec::new(), untouched: 0..0, warm: Vec::new(), cold: Vec::new() });

fn with_stock<R>(body: impl FnOnce(&mut Stock) -> R) -> R {
    let _forks = delay_forks();
    body(&mut lock(&STOCK))
}

impl Stock {
    fn take_untouched(&mut self) -> Option<usize> {
        if self.untouched.is_empty() {
            let size = STRIDE << self.mappings.len().min(8);
            let pages = Pages::sparse(size + STRIDE)?;
            let start = pages.addresses().start.next_multiple_of(STRIDE);
            self.untouched = start..start + size;
            self.mappings.push(pages);
        }
        self.untouched.start += STRIDE;
        Some(self.untouched.start - STRIDE)
    }
}

/// It holds whatever its last heap left there.
pub(super) struct FirstBlock(usize);

impl FirstBlock {
    /// None if the system refuses a mapping.
    pub(super) fn take() -> Option<FirstBlock> {
        with_stock(|stock| stock.warm.pop().or_else(|| stock.cold.pop()).or_else(|| stock.take_untouched()))
            .map(FirstBlock)
    }

    pub(super) fn addresses(&self) -> Range<usize> {
        self.0..self.0 + BLOCK
    }
}

impl Drop for FirstBlock {
    fn drop(&mut self) {
        if with_stock(|stock| (stock.warm.len() < MAX_WARM).then(|| stock.warm.push(self.0))).is_none() {
            // SAFETY: the pages are this block's alone, and its objects are dead.
            unsafe { give_back(self.0..self.0 + STRIDE) };
            with_stock(|stock| stock.cold.push(self.0));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_keeps_its_bytes_while_its_neighbours_come_and_go() {
        fn bytes<'a>(block: &FirstBlock) -> &'a mut [u8] {
            // SAFETY: the block is mapped, and no two of these references live at once.
            unsafe { std::slice::from_raw_parts_mut(block.0 as *mut u8, BLOCK) }
        }
        let filled = |byte| (byte, FirstBlock::take().inspect(|block| bytes(block).fill(byte)).unwrap());
        let mut blocks: Vec<_> = (1..=200).map(filled).collect();
        blocks.retain(|(byte, _)| byte % 2 == 0);
        blocks.extend((201..=255).map(filled));
        for (byte, block) in &blocks {
            assert!(block.0.is_multiple_of(BLOCK));
            assert!(bytes(block).iter().all(|found| found == byte), "block {byte}");
        }
    }
}
