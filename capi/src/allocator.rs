//! A state's allocator.
//!
//! The heap cannot live in memory that comes piece by piece. So a host's allocator is asked for blocks that add up to the
//! memory in use, which are never touched. It can count and refuse as it does on PUC Lua, but it places no object.

use std::cell::{Cell, RefCell};
use std::ptr::null_mut;

use perigord_runtime::host::Lender;

use crate::types::Opaque;

pub type Allocate = extern "C-unwind" fn(data: Opaque, block: Opaque, old_size: usize, new_size: usize) -> Opaque;

/// The least that is asked for, unless that is refused.
const USUAL_BLOCK: usize = 4096;

pub struct Allocator {
    pub function: Cell<Allocate>,
    pub data: Cell<Opaque>,
    blocks: RefCell<Vec<(Opaque, usize)>>,
    total: Cell<usize>,
}

extern "C-unwind" fn standard(_data: Opaque, block: Opaque, _old_size: usize, new_size: usize) -> Opaque {
    // SAFETY: an allocator is given only its own blocks.
    unsafe {
        if new_size != 0 {
            return libc::realloc(block, new_size);
        }
        libc::free(block);
    }
    null_mut()
}

impl Default for Allocator {
    fn default() -> Self {
        Allocator {
            function: Cell::new(standard),
            data: Cell::new(null_mut()),
            blocks: RefCell::default(),
            total: Cell::new(0),
        }
    }
}

impl Allocator {
    fn resize(&self, block: Opaque, old_size: usize, new_size: usize) -> bool {
        let new = self.function.get()(self.data.get(), block, old_size, new_size);
        let is_granted = new_size == 0 || !new.is_null();
        let (block, size) = if is_granted { (new, new_size) } else { (block, old_size) };
        self.blocks.borrow_mut().extend((size != 0).then_some((block, size)));
        self.total.set(self.total.get() - old_size + size);
        is_granted
    }
}

impl Lender for Allocator {
    fn grow(&self, bytes: usize) -> usize {
        let lacking = bytes.saturating_sub(self.total.get());
        if lacking > 0 && !self.resize(null_mut(), 0, lacking.max(USUAL_BLOCK)) && lacking < USUAL_BLOCK {
            self.resize(null_mut(), 0, lacking);
        }
        self.total.get()
    }

    fn shrink(&self, bytes: usize) -> usize {
        while self.total.get() > bytes {
            let (block, size) = self.blocks.borrow_mut().pop().expect("the blocks add up to the total");
            if !self.resize(block, size, size.saturating_sub(self.total.get() - bytes)) {
                break;
            }
        }
        self.total.get()
    }
}

impl Drop for Allocator {
    fn drop(&mut self) {
        self.shrink(0);
    }
}
