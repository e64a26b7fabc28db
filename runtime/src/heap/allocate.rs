//! Allocation and the write barrier: a few instructions inline, and their slow paths.

use std::cell::Cell;
use std::mem::needs_drop;

use perigord_graph::abi::{FIRST_REFERENCE_TAG, MAX_SMALL_OBJECT, UNREMEMBERED};
use perigord_macros::{Fields, intrinsic, partial};
use perigord_method::{Ceiling, Effects, Flat, Reflect, raw};

use crate::heap::census::Census;
use crate::heap::header::{Header, HeapType, REMEMBERED};
use crate::heap::large;
use crate::heap::mutator::Mutator;
use crate::heap::pointer::Gc;
use crate::heap::trace::{Mode, Trace, Tracer};
use crate::system::requests::Request;
use crate::thread::Thread;

const MAX_SMALL: usize = MAX_SMALL_OBJECT as usize;
/// An object up to this size gives up the current hole when it does not fit; a larger one leaves it for the next.
const MAX_HOLE_SEEKER: usize = 128;
/// A larger object is medium even if it fits the current hole, except where compiled code knows its size.
const MAX_BUMPED: usize = 320;

/// The hole that small objects are bumped into.
#[derive(Default, Fields)]
#[repr(C)]
pub(crate) struct Allocator {
    pub(crate) cursor: Cell<usize>,
    pub(crate) limit: Cell<usize>,
}

#[partial]
impl Thread {
    #[intrinsic(Alloc)]
    #[inline(always)]
    pub(crate) fn reserve(&self, size: usize) -> usize {
        let address = self.allocator.cursor.get();
        if size > MAX_BUMPED || address + size > self.allocator.limit.get() {
            return self.reserve_elsewhere(size);
        }
        self.allocator.cursor.set(address + size);
        address
    }

    /// An object of `size` bytes, its header included, whose body the caller initializes before the next safepoint.
    /// `extra` is the flags byte and, above it, the capacity byte.
    #[inline(always)]
    pub(crate) fn allocate_kind(&self, kind: u32, size: usize, extra: u64) -> usize {
        let address = self.reserve(size);
        let words = if size > MAX_SMALL { 0 } else { (size / 8) as u64 };
        // SAFETY: the memory was just reserved.
        unsafe { raw::store_immutable::<u64>(address, u64::from(kind) << 32 | extra << 16 | words << 8) };
        address
    }

    /// Moves a value to the heap. Compiled code does so inline, or not at all if the object does not escape.
    #[inline]
    pub fn alloc<T: HeapType + Flat>(&self, value: T) -> Gc<T> {
        let size = const {
            assert!(!needs_drop::<T>(), "allocate a type that needs dropping with `alloc_boxed`");
            8 + size_of::<T>().next_multiple_of(8)
        };
        let address = self.allocate_kind(T::INFO.kind(), size, 0);
        // SAFETY: the object has room for a `T`.
        unsafe {
            raw::initialize::<T>(address + 8, value);
            Gc::<T>::from_address(address)
        }
    }

    #[intrinsic(Barrier)]
    #[inline(always)]
    pub(crate) fn barrier(&self, object: usize, tag: u64) {
        // SAFETY: callers pass the object that they have just written.
        if unsafe { Header::at(object) }.age.get() == UNREMEMBERED && tag >= FIRST_REFERENCE_TAG {
            self.remember(object);
        }
    }

    /// The write barrier, which [`HeapCell::set`](crate::HeapCell::set) runs.
    #[inline(always)]
    pub fn wrote<T: Reflect + 'static>(&self, object: Gc<T>) {
        self.barrier(object.address(), FIRST_REFERENCE_TAG);
    }
}

impl Thread {
    /// Moves any value to the heap. It is dropped when it is collected, and its `Drop` must not follow a [`Gc`].
    pub fn alloc_boxed<T: HeapType>(&self, value: T) -> Gc<T> {
        let address = self.allocate_kind(T::INFO.kind(), 8 + size_of::<T>().next_multiple_of(8), 0);
        if needs_drop::<T>() {
            self.heap.lists.borrow_mut().droppable.push(address);
        }
        // SAFETY: the object has room for a `T`.
        unsafe {
            ((address + 8) as *mut T).write(value);
            Gc::from_address(address)
        }
    }

    /// Counts bytes towards the next collection.
    pub(crate) fn spend(&self, bytes: usize) {
        let spent = self.heap.spent.get().saturating_add(bytes);
        self.heap.spent.set(spent);
        if spent >= self.heap.budget.get() {
            self.requests.add(Request::COLLECT);
        }
        self.on_spending();
    }

    /// Most medium objects follow the one before. The limit on memory is looked at when their hole ends, as for small ones.
    #[inline(never)]
    fn reserve_elsewhere(&self, size: usize) -> usize {
        let (heap, address) = (&self.heap, self.allocator.cursor.get());
        // A block of their own would be half of an idle engine's heap.
        if size <= MAX_SMALL && address + size <= self.allocator.limit.get() && heap.space.borrow().is_tiny() {
            self.allocator.cursor.set(address + size);
            return address;
        }
        if (MAX_BUMPED + 1..=MAX_SMALL).contains(&size)
            && size < heap.budget.get().saturating_sub(heap.spent.get())
            && heap.census.borrow().is_none()
            && let Some(address) = heap.space.borrow_mut().bump_medium(size)
        {
            heap.spent.set(heap.spent.get() + size);
            heap.young_bytes.set(heap.young_bytes.get() + size);
            return address;
        }
        self.reserve_slowly(size)
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn reserve_slowly(&self, size: usize) -> usize {
        let heap = &self.heap;
        let mut space = heap.space.borrow_mut();
        if size > MAX_HOLE_SEEKER
            && (size > MAX_BUMPED || self.allocator.cursor.get() + 64 <= self.allocator.limit.get())
        {
            heap.young_bytes.set(heap.young_bytes.get() + size);
            self.spend(size);
            let address = if size > MAX_SMALL { space.allocate_large(size) } else { space.allocate_medium(size) };
            if let Some(census) = heap.census.borrow_mut().as_mut().filter(|_| size <= MAX_SMALL) {
                // SAFETY: it was just allocated.
                unsafe { Census::clear(address..address + size) };
                census.add_young(address..address + size);
            }
            self.on_growth(space.take_growth());
            return address;
        }
        self.close_hole();
        let mut hole = space.next_hole();
        self.on_growth(space.take_growth());
        if self.options.engine.stress_gc.is_some() {
            hole.end = hole.end.min(hole.start + heap.budget.get().max(MAX_HOLE_SEEKER));
        }
        if heap.census.borrow().is_some() {
            // SAFETY: a hole is free.
            unsafe { Census::clear(hole.clone()) };
        }
        heap.hole.set((hole.start, hole.end));
        self.allocator.limit.set(hole.end);
        self.allocator.cursor.set(hole.start);
        if hole.len() < size {
            drop(space);
            return self.reserve_slowly(size);
        }
        self.allocator.cursor.set(hole.start + size);
        hole.start
    }

    /// Accounts for bytes that compiled code did not allocate, and for which the current hole has no room.
    pub(crate) fn waste(&self, size: usize) {
        self.spend(size);
        self.close_hole();
        self.reserve_slowly(8);
    }

    /// Accounts for what was allocated in the current hole, and gives it up.
    pub(super) fn close_hole(&self) {
        let (start, end) = self.heap.hole.replace((0, 0));
        if let Some(census) = &mut *self.heap.census.borrow_mut() {
            census.add_young(start..self.allocator.cursor.get());
        }
        self.heap.young_bytes.set(self.heap.young_bytes.get() + self.allocator.cursor.replace(0) - start);
        self.allocator.limit.set(0);
        self.spend(end - start);
    }

    /// Frees at once a buffer that its owner has replaced, if it is large.
    pub(crate) fn discard_buffer(&self, address: usize) {
        // SAFETY: the owner was the only holder.
        let header = unsafe { Header::at(address) };
        // Compiled code may still hold the address across a call that it takes for harmless.
        if header.words == 0 && Ceiling::allows(Effects::Writes) {
            // Its owner has grown, and may again.
            let replacement = 2 * large::size(address);
            self.heap.largest_buffer.set(self.heap.largest_buffer.get().max(replacement));
            self.on_growth(replacement);
            let bytes = if header.is_old() { &self.heap.old_bytes } else { &self.heap.young_bytes };
            bytes.set(bytes.get().saturating_sub(large::size(address)));
            // SAFETY: as above.
            unsafe { self.heap.space.borrow_mut().large.free(address) };
        }
    }

    /// Makes a very large buffer `size` bytes long without copying it, and gives its address, which may be another. With
    /// none, the buffer is as it was.
    pub(crate) fn extend_buffer(&self, address: usize, size: usize) -> Option<usize> {
        // SAFETY: its owner is alive.
        let header = unsafe { Header::at(address) };
        if size < large::MIN_EXTENDED || header.words != 0 || !Ceiling::allows(Effects::Writes) {
            return None;
        }
        let bytes = if header.is_old() { &self.heap.old_bytes } else { &self.heap.young_bytes };
        let growth = size.checked_sub(large::size(address))?;
        // SAFETY: the owner is the only holder.
        let address = unsafe { self.heap.space.borrow_mut().large.extend(address, size) }?;
        bytes.update(|bytes| bytes + growth);
        self.heap.largest_buffer.update(|largest| largest.max(size));
        self.spend(growth);
        self.on_growth(size);
        Some(address)
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn remember(&self, object: usize) {
        // SAFETY: the object was just written.
        unsafe { Header::at(object) }.age.set(REMEMBERED);
        self.heap.lists.borrow_mut().remembered.push(object);
    }

    /// [`Thread::tenure`] for the object at an address.
    #[inline]
    pub(crate) fn tenure_object(&self, address: usize) {
        if !self.heap.is_marked(address) {
            self.heap.lists.borrow_mut().tenured.push(address);
        }
    }

    /// Keeps what `value` refers to through the collections that are under way or next. This is the barrier for a holder, such as a node,
    /// that does not know its owner.
    pub fn tenure(&self, value: &(impl Trace + ?Sized)) {
        self.tenure_finding_cells(value);
    }

    /// The same. Returns whether it has a bare cell, for which its holder must be remembered.
    pub(crate) fn tenure_finding_cells(&self, value: &(impl Trace + ?Sized)) -> bool {
        let mut lists = self.heap.lists.borrow_mut();
        let mut tracer = Tracer::listing(self, Mode::ListUnmarked, std::mem::take(&mut lists.tenured));
        value.trace(&mut tracer);
        let has_bare_cell = tracer.met_bare_cell;
        lists.tenured = tracer.into_list();
        has_bare_cell
    }
}

/// The barrier before a store that fills in an object. The compiler drops it where it can see that the object is new.
#[intrinsic(Barrier)]
#[inline(always)]
pub(crate) fn require_new(_unused: usize, object: usize, _tag: u64) {
    // SAFETY: callers pass the object that they are about to write.
    assert!(!unsafe { Header::at(object) }.is_old(), "an object is initialized after a safepoint");
}
