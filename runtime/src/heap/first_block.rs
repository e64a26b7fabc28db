//! The first block of each heap, which is all that an idle engine has. The process keeps them in mappings of their own:
//! aligning one among the allocator's memory would touch another page, and mapping each would slow a short-lived engine.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::heap::space::BLOCK;
use crate::system::pages::{GUARD, Pages, give_back, process_is_short, small_address_space};
use crate::system::process::{delay_forks, lock};

/// No page holds parts of two.
const STRIDE: usize = GUARD;
const _: () = assert!(STRIDE.is_multiple_of(BLOCK));
const PER_MAPPING: usize = 16;
/// How many free ones keep their pages.
const MAX_WARM: usize = 16;

/// The free blocks, each with its mapping.
struct Stock {
    warm: Vec<(usize, Arc<Pages>)>,
    cold: BTreeMap<usize, Arc<Pages>>,
}

static STOCK: Mutex<Stock> = Mutex::new(Stock { warm: Vec::new(), cold: BTreeMap::new() });

fn with_stock<R>(body: impl FnOnce(&mut Stock) -> R) -> R {
    let _forks = delay_forks();
    body(&mut lock(&STOCK))
}

impl Stock {
    fn take(&mut self) -> Option<(usize, Arc<Pages>)> {
        if self.warm.is_empty() && self.cold.is_empty() {
            let count = if small_address_space().is_some() { 2 } else { PER_MAPPING };
            let pages = Arc::new(Pages::sparse((count + 1) * STRIDE)?);
            let start = pages.addresses().start.next_multiple_of(STRIDE);
            (0..count).for_each(|index| _ = self.cold.insert(start + index * STRIDE, pages.clone()));
        }
        self.warm.pop().or_else(|| self.cold.pop_first())
    }

    /// A mapping goes once all of its blocks are cold.
    fn add_cold(&mut self, address: usize, pages: Arc<Pages>) {
        let others: Vec<_> = self.cold.range(pages.addresses()).map(|(&other, _)| other).collect();
        if others.len() + 1 == Arc::strong_count(&pages) {
            others.iter().for_each(|other| _ = self.cold.remove(other));
        } else {
            self.cold.insert(address, pages);
        }
    }
}

/// It holds whatever its last heap left there.
pub(super) struct FirstBlock(usize, Option<Arc<Pages>>);

impl FirstBlock {
    /// None if the system refuses a mapping.
    pub(super) fn take() -> Option<FirstBlock> {
        with_stock(Stock::take).map(|(address, pages)| FirstBlock(address, Some(pages)))
    }

    pub(super) fn addresses(&self) -> Range<usize> {
        self.0..self.0 + BLOCK
    }
}

impl Drop for FirstBlock {
    fn drop(&mut self) {
        with_stock(|stock| {
            let pages = self.1.take_if(|_| stock.warm.len() < MAX_WARM && !process_is_short());
            stock.warm.extend(pages.map(|pages| (self.0, pages)));
        });
        if let Some(pages) = self.1.take() {
            // SAFETY: the pages are this block's alone, and its objects are dead.
            unsafe { give_back(self.0..self.0 + STRIDE) };
            with_stock(|stock| stock.add_cold(self.0, pages));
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
