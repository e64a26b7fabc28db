//! The word before every object: its age, size, flags and type.

use std::cell::Cell;

use perigord_graph::abi::UNREMEMBERED;
use perigord_macros::{Fields, boundary, partial};
use perigord_method::{Ceiling, Effects, Reflect, raw};

use crate::heap::space::POISON;
use crate::heap::trace::{Trace, Tracer};

pub(super) const YOUNG: u8 = 0;
pub(super) const REMEMBERED: u8 = 1;

/// The kind of a buffer, whose contents are its owner's business. A few more small multiples of 8 are the kinds that
/// [`Mutator::scan_built_in`](super::mutator::Mutator::scan_built_in) knows. Any other is the distance of a [`TypeInfo`] from [`ANCHOR`].
pub(crate) const BUFFER: u32 = 0;

/// Large enough that no distance from it is a built-in kind.
static ANCHOR: [u64; 8] = [1; 8];

/// The alias class of the flags byte.
pub(crate) struct Flags;

#[repr(C)]
pub(crate) struct Header {
    pub(super) age: Cell<u8>,
    /// The size in words, or 0 for a large object.
    pub(super) words: u8,
    pub(crate) flags: Cell<u8>,
    /// An object's room for fields.
    pub(crate) capacity: Cell<u8>,
    /// A multiple of 8, plus the parity of the cycle that last marked the object.
    kind: Cell<u32>,
}

impl Header {
    pub(crate) const FLAGS: usize = 2;
    pub(crate) const CAPACITY: usize = 3;

    /// # Safety
    /// `address` is that of an object which has not been freed.
    #[inline(always)]
    pub(crate) unsafe fn at<'a>(address: usize) -> &'a Header {
        // SAFETY: the caller's promise.
        unsafe { &*(address as *const Header) }
    }

    /// In bytes, or 0 for a large object.
    pub(crate) fn size(&self) -> usize {
        8 * usize::from(self.words)
    }

    pub(crate) fn is_old(&self) -> bool {
        self.age.get() != YOUNG
    }

    /// Whether `StressGC` has overwritten it.
    #[inline(always)]
    pub(super) fn is_poisoned(&self) -> bool {
        self.age.get() == POISON
    }

    /// Panics if the boundary that is running may not write the object. One that `allocates` may fill in new objects.
    #[inline(always)]
    pub(crate) fn require_write(&self) {
        if !Ceiling::allows(Effects::Writes) && (self.is_old() || !Ceiling::allows(Effects::Allocates)) {
            Ceiling::require(Effects::Writes, "writes an object");
        }
    }

    #[inline(always)]
    pub(crate) fn is_marked(&self, epoch: u32) -> bool {
        self.age.get() != YOUNG && self.kind.get() & 1 == epoch
    }

    #[inline(always)]
    pub(super) fn mark(&self, epoch: u32) {
        if self.age.get() == YOUNG {
            self.age.set(UNREMEMBERED);
        }
        self.kind.set(self.kind.get() & !1 | epoch);
    }

    #[inline(always)]
    pub(crate) fn kind(&self) -> u32 {
        self.kind.get() & !1
    }

    /// The type of an object whose kind is not built in.
    pub(crate) fn type_info(&self) -> &'static TypeInfo {
        let address = (ANCHOR.as_ptr() as usize).wrapping_add_signed(self.kind() as i32 as isize);
        // SAFETY: `TypeInfo::kind` made the distance from a static.
        unsafe { &*(address as *const TypeInfo) }
    }
}

/// How the collector treats the objects of one Rust type. Made by [`heap_type!`](crate::heap_type).
#[derive(Fields)]
pub struct TypeInfo {
    pub(super) trace: unsafe fn(usize, &mut Tracer),
    pub(super) drop: unsafe fn(usize),
    name: &'static str,
}

impl TypeInfo {
    #[doc(hidden)]
    pub const fn of<T: Trace>(name: &'static str) -> TypeInfo {
        assert!(align_of::<T>() <= 8, "a heap object is aligned to 8 bytes");
        TypeInfo {
            // SAFETY: the collector passes the address of a live `T`'s header.
            trace: |address, tracer| unsafe { (*((address + 8) as *const T)).trace(tracer) },
            // SAFETY: the collector passes the address of a dead `T`'s header, once.
            drop: |address| unsafe { ((address + 8) as *mut T).drop_in_place() },
            name,
        }
    }

    /// The name of the Rust type.
    pub fn name(&self) -> &'static str {
        self.name
    }
}

#[partial]
impl TypeInfo {
    #[inline(always)]
    pub(crate) fn kind(&self) -> u32 {
        raw::address_of(self).wrapping_sub(raw::address_of(const { &ANCHOR[0] })) as u32
    }
}

/// A Rust type whose values can live on the guest heap. Implement it with [`heap_type!`](crate::heap_type).
///
/// # Safety
/// Only that macro may.
pub unsafe trait HeapType: Trace + Reflect + Sized + 'static {
    #[doc(hidden)]
    const INFO: &'static TypeInfo;
}

/// Lets values of a type live on the guest heap. The type derives `Trace` and `Fields`, and `Flat` too if partial code
/// allocates it.
#[macro_export]
macro_rules! heap_type {
    ($type:ty) => {
        const _: () = {
            static INFO: $crate::TypeInfo = $crate::TypeInfo::of::<$type>(stringify!($type));
            // SAFETY: the description is of this type, and of no other.
            unsafe impl $crate::HeapType for $type {
                const INFO: &'static $crate::TypeInfo = &INFO;
            }
        };
    };
}

/// # Safety
/// `address` is that of a live object.
#[partial]
#[inline(always)]
pub(crate) unsafe fn is_instance<T: HeapType>(address: usize) -> bool {
    // SAFETY: the caller's promise. Only the bit that is masked off ever changes.
    let kind = unsafe { raw::load_immutable::<u32>(address + 4) };
    kind & !1 == T::INFO.kind()
}

/// [`Header::require_write`], for partial code.
#[boundary(reads)]
#[inline(always)]
pub(crate) fn require_write(object: usize) {
    // SAFETY: callers pass the object that they are about to write.
    unsafe { Header::at(object) }.require_write();
}

/// Panics unless the boundary that is running may write. A young collection may be older than the boundary, so age is no excuse.
#[boundary(reads)]
#[inline(always)]
pub(crate) fn require_collection_write() {
    Ceiling::require(Effects::Writes, "changes an array or a map");
}
