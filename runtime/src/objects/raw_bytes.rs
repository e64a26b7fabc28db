//! Memory that the collector frees but never looks into.

use perigord_macros::Fields;

use crate::core::kind::Kind;
use crate::heap::pointer::Gc;
use crate::thread::Thread;

const ALIGNMENT: usize = 16;

/// Uninitialized bytes for foreign code, aligned for any of its types. They stay where they are while the block lives.
#[derive(Fields)]
#[repr(C)]
pub struct RawBytes {
    size: usize,
}

impl RawBytes {
    /// Ask [`Thread::has_room`] first. Panics if no address space could hold so much.
    #[inline]
    pub fn new(thread: &Thread, size: usize) -> Gc<RawBytes> {
        assert!(size < isize::MAX as usize / 2, "a block is larger than the address space");
        let address = thread.allocate(Kind::Buffer, 8 + size_of::<RawBytes>() + (size + 1).next_multiple_of(8) + 8, 0);
        // SAFETY: the object was just allocated, with room for its size.
        unsafe {
            ((address + 8) as *mut RawBytes).write(RawBytes { size });
            Gc::from_address(address)
        }
    }

    /// The number of its bytes.
    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    /// The first of them. No other live block has this address, even if both are empty.
    #[inline]
    pub fn start(&self) -> *mut u8 {
        (Gc::of(self).address() + 8 + size_of::<RawBytes>()).next_multiple_of(ALIGNMENT) as *mut u8
    }
}
