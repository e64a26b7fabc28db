//! Coroutines share native stacks, called berths. Each runs always on the same one, so addresses in its frames stay
//! right. While another has its turn there, the part that it uses waits in a copy, which can be walked but not run.

use std::cell::{Cell, RefCell};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::rc::Rc;

use crate::core::coroutine::Coroutine;
use crate::core::frame::Frame;
use crate::core::hooks::Tiers;
use crate::core::stack::memory::{Mapping, StackPool};
use crate::core::stack::{IS_UNOPTIMIZED, RED_ZONE, Stack};
use crate::core::value::Value;
use crate::heap::pointer::Gc;
use crate::system::pages::{Bounds, GUARD, address_space, discard, guard_without_splitting};
use crate::system::processor::SWITCH_BYTES;
use crate::thread::Thread;

/// An odd number of pages, so that neighbours do not compete for a few places in the processor's cache of pages.
const SIZE: usize = GUARD + RED_ZONE + 132 * 1024;
/// A coroutine's slots grow up from where its native stack grows down, which is within a page, so that a coroutine
/// that is not deep touches only that one.
const SLOT_BYTES: usize = 32 * 1024 + 768;
/// Beyond this many, another is made only if copying would cost more: the occupant is deep, or many have been copied out.
const USUAL_BERTHS: usize = 1024;
/// Only the first few are shared, so that caches hold them. More are, only if all of those are busy.
const SHARED_BERTHS: usize = 256;
const CHEAP_COPY: usize = 2048;
const EVICTIONS_PER_BERTH: usize = 4;
/// More are made only while every one is taken by a coroutine that is running or resuming another.
const MAX_BERTHS: usize = 8192;
/// Nor do they take more than one part in this many of the address space that the process is allowed.
const SHARE_OF_ADDRESSES: usize = 8;
/// How many a cycle unmaps, of those that no coroutine has needed since the last.
const UNMAPPED_TOGETHER: usize = 256;
/// What a switch of stacks uses below the stack pointer that was noted: in a yield, and in a call on another stack.
const YIELD_MARGIN: usize = if IS_UNOPTIMIZED { 4096 } else { SWITCH_BYTES };
const CALL_MARGIN: usize = if IS_UNOPTIMIZED { 8192 } else { 2048 };

struct Berth {
    memory: Mapping,
    /// Whose frames are in it. A coroutine leaves before it is freed.
    occupant: Cell<Option<Gc<Coroutine>>>,
    is_listed: Cell<bool>,
}

#[derive(Default)]
pub(super) struct Berths {
    all: RefCell<Vec<Rc<Berth>>>,
    /// Those that were left for good. One may have been taken since by another of its tenants.
    vacated: RefCell<Vec<Rc<Berth>>>,
    /// The least length of that list since the last cycle.
    idle: Cell<usize>,
    next: Cell<usize>,
    evictions: Cell<usize>,
    copied: Cell<usize>,
}

impl Berth {
    fn new(pool: &StackPool, thread: &Thread) -> Option<Rc<Berth>> {
        let memory = pool.try_map(thread, SIZE)?;
        // SAFETY: no stack or slot is ever in this part.
        unsafe { guard_without_splitting(memory.start()) };
        let berth = Rc::new(Berth { memory, occupant: Cell::new(None), is_listed: Cell::new(false) });
        pool.berths.all.borrow_mut().push(berth.clone());
        Some(berth)
    }

    fn top(&self) -> usize {
        self.memory.start() + SIZE - SLOT_BYTES
    }

    fn is_cheap_to_take(&self) -> bool {
        self.occupant.get().is_none_or(|occupant| self.top().wrapping_sub(occupant.stack.left_at.get()) <= CHEAP_COPY)
    }

    fn is_busy(&self) -> bool {
        self.occupant.get().is_some_and(|occupant| occupant.is_active())
    }
}

impl StackPool {
    /// The bytes of the copies.
    pub(crate) fn copied(&self) -> usize {
        self.berths.copied.get()
    }

    /// A place whose occupant, if any, is not active. None if the system refuses one.
    pub(crate) fn tenancy(self: &Rc<Self>, thread: &Thread) -> Option<Tenancy> {
        let berths = &self.berths;
        let mut vacated = std::iter::from_fn(|| berths.vacated.borrow_mut().pop());
        let count = berths.all.borrow().len();
        let first_free = |start: usize, count: usize| {
            let index = (start..).take(count).find(|index| !berths.all.borrow()[index % count].is_busy())?;
            berths.next.set(index % count + 1);
            Some(berths.all.borrow()[index % count].clone())
        };
        let berth = vacated.find(|berth| berth.is_listed.take() && berth.occupant.get().is_none()).or_else(|| {
            let shared = first_free(berths.next.get(), count.min(SHARED_BERTHS)).or_else(|| first_free(0, count));
            let pays = count < USUAL_BERTHS
                || berths.evictions.get() >= EVICTIONS_PER_BERTH
                || shared.as_ref().is_some_and(|berth| !berth.is_cheap_to_take());
            if shared.is_some() && !(pays && count < MAX_BERTHS.min(address_space() / SHARE_OF_ADDRESSES / SIZE)) {
                return shared;
            }
            berths.evictions.update(|evictions| evictions.saturating_sub(EVICTIONS_PER_BERTH));
            Berth::new(self, thread).or(shared)
        })?;
        berths.idle.update(|idle| idle.min(berths.vacated.borrow().len()));
        Some(Tenancy { berth, pool: self.clone(), copy: RefCell::default(), start: Cell::new(0) })
    }

    pub(crate) fn release_idle_berths(&self) {
        let vacated = &mut *self.berths.vacated.borrow_mut();
        let idle = self.berths.idle.get().min(vacated.len()).min(UNMAPPED_TOGETHER);
        if idle > 0 {
            vacated.drain(..idle).for_each(|berth| berth.is_listed.set(false));
            let is_needed = |berth: &Rc<Berth>| Rc::strong_count(berth) > 1;
            self.berths.all.borrow_mut().retain(is_needed);
        }
        self.berths.idle.set(vacated.len());
    }

    /// Unmaps the berths that have no tenant, and gives back the pages of those that are empty.
    pub(super) fn release_berths(&self) {
        self.berths.vacated.take().iter().for_each(|berth| berth.is_listed.set(false));
        self.berths.all.borrow_mut().retain(|berth| Rc::strong_count(berth) > 1);
        for berth in self.berths.all.borrow().iter().filter(|berth| berth.occupant.get().is_none()) {
            // SAFETY: the range is in the mapping, and no frame is in it.
            unsafe { discard(berth.memory.start() + GUARD..berth.memory.start() + SIZE) };
        }
    }
}

/// A coroutine's right to a berth, which has its first segment and its first slots.
pub(crate) struct Tenancy {
    berth: Rc<Berth>,
    pool: Rc<StackPool>,
    /// What it had in the berth when it last left, and where that starts there. That is 0 while it is the occupant.
    copy: RefCell<Vec<MaybeUninit<u64>>>,
    start: Cell<usize>,
}

impl Tenancy {
    pub(crate) fn bounds(&self) -> Bounds {
        Bounds { bottom: self.berth.memory.start(), top: self.berth.top() }
    }

    pub(crate) fn limit(&self) -> usize {
        self.berth.memory.start() + GUARD + RED_ZONE
    }

    pub(crate) fn ends(&self) -> (usize, usize) {
        (self.berth.memory.start() + GUARD, self.berth.top())
    }

    /// The last is left out, so that no frame ends where another mapping may start.
    pub(crate) fn slots(&self) -> (*mut Value, usize) {
        (self.berth.top() as *mut Value, SLOT_BYTES / size_of::<Value>() - 1)
    }

    #[inline(always)]
    pub(crate) fn is_away(&self) -> bool {
        self.start.get() != 0
    }

    pub(crate) fn occupant(&self) -> Option<Gc<Coroutine>> {
        self.berth.occupant.get()
    }

    /// Makes its owner the occupant. No code may be running on the berth.
    pub(crate) fn move_in(&self, thread: &Thread, owner: Gc<Coroutine>) {
        if let Some(occupant) = self.berth.occupant.replace(Some(owner)) {
            occupant.tenancy().move_out(thread, &occupant.stack, occupant.is_active());
        }
        if self.is_away() {
            let (copy, start) = (self.copy.borrow(), self.start.take());
            // SAFETY: the copy came from there.
            unsafe { (start as *mut MaybeUninit<u64>).copy_from_nonoverlapping(copy.as_ptr(), copy.len()) };
            let copied = copy.as_ptr_range();
            owner.stack.relocate(thread, copied.start.addr()..copied.end.addr(), start);
            owner.stack.first.set(self.ends());
        }
    }

    fn move_out(&self, thread: &Thread, stack: &Stack, is_active: bool) {
        let (bottom, top) = self.ends();
        let entered = stack.segments.borrow().first().map(|segment| segment.entered_from);
        let margin = if is_active || entered.is_some() { CALL_MARGIN } else { YIELD_MARGIN };
        let start = ((entered.unwrap_or(stack.left_at.get()) - margin) & !15).max(bottom);
        let slots = thread.frames(stack).map(|frame| frame.base.addr() + frame.top() * size_of::<Value>());
        // A frame with no slots has its base at the end, which must lie within the copy too.
        let end = slots.filter(|end| (top..top + SLOT_BYTES).contains(end)).fold(top, usize::max);
        let (copy, words) = (&mut *self.copy.borrow_mut(), (end - start) / 8);
        if !(words + 1..4 * words).contains(&copy.capacity()) {
            let before = std::mem::replace(copy, Vec::with_capacity(words + 1)).capacity();
            self.pool.berths.copied.update(|bytes| bytes + 8 * copy.capacity() - 8 * before);
            thread.took_from_system(8 * words);
            thread.spend(8 * words);
        }
        // SAFETY: the range is in the berth, there is room for it, and the words need not be initialized.
        unsafe {
            copy.as_mut_ptr().copy_from_nonoverlapping(start as *const MaybeUninit<u64>, words);
            copy.set_len(words);
        }
        self.start.set(start);
        self.pool.berths.evictions.update(|evictions| evictions + 1);
        stack.relocate(thread, start..end, copy.as_ptr().addr());
        stack.first.set((copy.as_ptr().addr(), copy.as_ptr().addr() + (top - start)));
    }
}

impl Drop for Tenancy {
    fn drop(&mut self) {
        self.pool.berths.copied.update(|bytes| bytes - 8 * self.copy.get_mut().capacity());
        if !self.is_away() {
            self.berth.occupant.set(None);
            if !self.berth.is_listed.replace(true) {
                self.pool.berths.vacated.borrow_mut().push(self.berth.clone());
            }
        }
    }
}

impl Stack {
    /// Has all that a walk follows refer to a copy of `old`, which starts at `to`.
    fn relocate(&self, thread: &Thread, old: Range<usize>, to: usize) {
        let distance = to.wrapping_sub(old.start);
        let moved =
            |address: usize| address.wrapping_add(if (old.start..=old.end).contains(&address) { distance } else { 0 });
        let newest = if std::ptr::eq(self, thread.stack()) { &thread.stacks.frame } else { &self.frame };
        newest.set(newest.get().map_addr(moved));
        let mut next = newest.get().cast_mut();
        while !next.is_null() {
            // SAFETY: the frame is whole, and none of the code that refers to it is running.
            unsafe {
                let frame: *mut Frame = next;
                (*frame).base = (*frame).base.map_addr(moved);
                (*frame).parent = (*frame).parent.map_addr(moved);
                (*frame).exit.update(moved);
                next = (*frame).parent.cast_mut();
            }
        }
        self.left_at.update(moved);
        self.segments.borrow_mut().iter_mut().take(1).for_each(|first| first.entered_from = moved(first.entered_from));
        self.rebuilt.borrow_mut().iter_mut().for_each(|rebuilt| rebuilt.stack_pointer = moved(rebuilt.stack_pointer));
        self.resuming.borrow_mut().iter_mut().for_each(|rebuilt| *rebuilt = rebuilt.map_addr(moved));
        thread.on_frames_moved(&old, distance);
    }
}
