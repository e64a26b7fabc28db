//! The kinds of heap object that compiled code and the collector tell apart by a small number, with no [`TypeInfo`].

use perigord_macros::{Flat, partial};
use perigord_method::raw;

use crate::core::value::{Tag, Value};
use crate::heap::header::{Header, TypeInfo};
use crate::thread::Thread;

#[derive(Clone, Copy, PartialEq, Eq, Flat)]
#[repr(u32)]
pub(crate) enum Kind {
    Buffer = 0,
    Str = 8,
    Object = 16,
    Closure = 24,
    Variable = 32,
    Tuple = 40,
}

#[partial]
impl Thread {
    /// [`Thread::allocate_kind`] for one of these.
    #[inline(always)]
    pub(crate) fn allocate(&self, kind: Kind, size: usize, extra: u64) -> usize {
        self.allocate_kind(kind as u32, size, extra)
    }

    #[inline(always)]
    pub(crate) fn wrote_value(&self, object: usize, value: Value) {
        self.barrier(object, value.tag() as u64);
    }
}

impl TypeInfo {
    /// The type of a host value.
    #[doc(hidden)]
    pub fn of_value(value: Value) -> Option<&'static TypeInfo> {
        // SAFETY: a host value's payload is the address of an object with a `TypeInfo`.
        (value.tag() == Tag::Host).then(|| unsafe { Header::at(value.payload() as usize) }.type_info())
    }
}

#[partial]
impl TypeInfo {
    /// Whether the value is a host object of this type.
    #[inline(always)]
    pub(crate) fn describes(&self, value: Value) -> bool {
        // SAFETY: a host value's payload is the address of an object. Only the bit that is masked off ever changes.
        value.tag() == Tag::Host
            && unsafe { raw::load_immutable::<u32>(value.payload() as usize + 4) } & !1 == self.kind()
    }
}
