//! Strong and weak pointers to heap objects.

use std::cell::Cell;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::num::NonZeroUsize;
use std::ops::Deref;

use perigord_macros::{Fields, partial};
use perigord_method::Reflect;
use perigord_method::raw::{self, stable};

use crate::heap::header::Header;
use crate::heap::trace::{Trace, Tracer};
use crate::thread::Thread;

/// A pointer to a heap object. Like a [`Value`](crate::Value), it is not a root. Equality is identity.
#[repr(transparent)]
pub struct Gc<T> {
    address: NonZeroUsize,
    target: PhantomData<*const T>,
}

// SAFETY: it is the address of a heap object, whose `T` follows the header, and `==` compares addresses.
unsafe impl<T: Reflect> Reflect for Gc<T> {
    perigord_method::pointer_words!();

    fn describe() -> perigord_method::Type {
        perigord_method::Type::heap_pointer::<Self, T>(8)
    }
}

// SAFETY: it is one word.
unsafe impl<T: Reflect> perigord_method::Flat for Gc<T> {}

#[partial]
impl<T: Reflect + 'static> Gc<T> {
    /// # Safety
    /// `address` is that of the header of a live `T`.
    #[inline(always)]
    pub(crate) unsafe fn from_address(address: usize) -> Gc<T> {
        // SAFETY: the caller's promise.
        unsafe { raw::reinterpret::<usize, Gc<T>>(address) }
    }

    /// The pointer to one of the runtime's own types, which exist only on the heap.
    #[inline(always)]
    pub(crate) fn of(object: &T) -> Gc<T> {
        // SAFETY: an object follows its header.
        unsafe { Gc::<T>::from_address(raw::address_of(object) - 8) }
    }

    /// The object's address, which never changes.
    #[inline(always)]
    pub fn address(self) -> usize {
        // SAFETY: a pointer is one word.
        unsafe { raw::reinterpret::<Gc<T>, usize>(self) }
    }
}

impl<T> Gc<T> {
    #[inline(always)]
    pub(crate) fn header(&self) -> &Header {
        // SAFETY: a pointer refers to a live object.
        unsafe { Header::at(self.address.get()) }
    }
}

impl<T> Deref for Gc<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        debug_assert!(!self.header().is_poisoned(), "an object is used after it was collected: see `Language`");
        // SAFETY: a pointer refers to a live object, which follows its header.
        unsafe { &*((self.address.get() + 8) as *const T) }
    }
}

impl<T> Clone for Gc<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Gc<T> {}

impl<T> PartialEq for Gc<T> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.address == other.address
    }
}

impl<T> Eq for Gc<T> {}

impl<T> Hash for Gc<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.address.hash(state);
    }
}

impl<T> fmt::Debug for Gc<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.address)
    }
}

// SAFETY: it shows every reference and every child that it holds.
unsafe impl<T> Trace for Gc<T> {
    #[inline(always)]
    fn trace(&self, tracer: &mut Tracer) {
        tracer.mark(self.address.get());
    }
}

/// A slot for a cache in a node or a heap object. It empties when its object dies.
///
/// In compiled code its content is the constant that it was at compilation, so check it against the real thing.
#[derive(Fields)]
pub struct Weak<T: Reflect + 'static> {
    target: Cell<Option<Gc<T>>>,
}

impl<T: Reflect + 'static> Default for Weak<T> {
    fn default() -> Self {
        Weak { target: Cell::new(None) }
    }
}

#[partial]
impl<T: Reflect + 'static> Weak<T> {
    /// The object, unless it has died.
    #[inline(always)]
    pub fn get(&self) -> Option<Gc<T>> {
        stable(&self.target)
    }

    /// Whether it holds this object.
    #[inline(always)]
    pub fn is(&self, object: Gc<T>) -> bool {
        // SAFETY: an optional pointer is one word, which is 0 for none.
        let address = unsafe { raw::reinterpret::<Option<Gc<T>>, usize>(self.get()) };
        address != 0 && address == object.address()
    }

    /// Replaces the object.
    #[boundary(writes)]
    pub fn set(&self, thread: &Thread, object: Option<Gc<T>>) {
        if let Some(object) = object {
            thread.tenure_object(object.address());
        }
        self.target.set(object);
    }

    /// The same for a field of `holder`. A young holder is traced if it survives, so the two can die young together.
    #[native]
    pub(crate) fn set_in<H: Reflect + 'static>(&self, thread: &Thread, holder: Gc<H>, object: Option<Gc<T>>) {
        if holder.header().is_old() { self.set(thread, object) } else { self.target.set(object) }
    }

    /// Empties it.
    #[native]
    pub fn clear(&self) {
        self.target.set(None);
    }
}

// SAFETY: it shows every reference and every child that it holds.
unsafe impl<T: Reflect + 'static> Trace for Weak<T> {
    fn trace(&self, tracer: &mut Tracer) {
        if let Some(object) = self.target.get() {
            tracer.weak_slot(object.address.get(), self.target.as_ptr().cast());
        }
    }
}
