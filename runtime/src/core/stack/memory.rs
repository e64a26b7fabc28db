//! Memory for native stacks. Only the pages that are touched cost anything.
//!
//! Linux allows a process about 65,000 mappings, so the stacks of coroutines are guarded by a means that splits no mapping,
//! where the kernel has one. The red zone above each limit is checked in any case. The host's code, which checks nothing,
//! never runs there: it gets a segment, and those are guarded on every kernel.

use std::alloc::{Layout, handle_alloc_error};
use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::core::limits::Stop;
use crate::core::stack::RED_ZONE;
use crate::core::stack::berth::Berths;
use crate::core::stack::spares::{self, FIRST_SEGMENTS, SEGMENTS};
use crate::core::value::Value;
use crate::system::pages::{Bounds, GUARD, Pages, can_map, headroom, resident_bytes, small_address_space};
use crate::system::requests::Request;
use crate::thread::Thread;

const SEGMENT: usize = 8 * 1024 * 1024;
/// The first that a coroutine adds for the guest's own calls. Thousands may wait that deep.
const SHORT_SEGMENT: usize = RED_ZONE + 384 * 1024;
/// Of each size.
const SPARE_SEGMENTS: usize = 2;

/// The sizes of an engine's mappings, by their addresses.
type Register = Rc<RefCell<FxHashMap<usize, usize>>>;

pub(super) struct Mapping(Pages, Entry);

/// A mapping's place in its engine's register.
struct Entry(usize, Register);

impl Drop for Entry {
    fn drop(&mut self) {
        self.1.borrow_mut().remove(&self.0);
    }
}

impl Mapping {
    pub(super) fn start(&self) -> usize {
        self.1.0
    }
}

#[cold]
fn map_pages(thread: &Thread, size: usize) -> Option<Pages> {
    Pages::sparse(size).inspect(|_| thread.took_from_system(size))
}

/// Guards the start of a mapping that nothing runs on yet. If the system refuses, the guest is stopped.
fn guard(pages: &Pages, thread: &Thread) -> bool {
    let is_guarded = pages.guard_start();
    if !is_guarded {
        thread.stop(Stop::OutOfMemory);
    }
    is_guarded
}

/// Memory for slots.
pub(crate) struct Chunk(Mapping);

impl Chunk {
    pub(super) fn slots(&self) -> *mut Value {
        self.0.start() as *mut Value
    }

    pub(super) fn len(&self) -> usize {
        self.0.0.addresses().len() / size_of::<Value>()
    }
}

/// Each call of the host's code from a coroutine moves one from list to list, and copying all of its fields would stall.
pub(super) type Segment = Box<SegmentState>;

pub(super) struct SegmentState {
    memory: Mapping,
    /// Otherwise a stop has begun, and the segment serves only for work that cannot be left undone.
    is_guarded: bool,
    /// The stack pointer in the stack before it.
    pub(super) entered_from: usize,
}

impl SegmentState {
    pub(super) fn bottom(&self) -> usize {
        self.memory.start() + GUARD
    }

    pub(super) fn top(&self) -> usize {
        self.memory.0.addresses().end
    }

    /// Whether it seems never to have been used beyond its first 128 KiB.
    fn is_shallow(&self) -> bool {
        let words = (self.top() - 128 * 1024..).step_by(8).take(32);
        // SAFETY: the words are in the mapping, on which nothing runs.
        words.fold(0, |all, address| all | unsafe { (address as *const usize).read_volatile() }) == 0
    }

    fn is_short(&self) -> bool {
        self.top() - self.memory.start() < SEGMENT
    }

    pub(super) fn bounds(&self) -> Bounds {
        Bounds { bottom: self.memory.start(), top: self.top() }
    }
}

#[derive(Default)]
pub(crate) struct StackPool {
    /// The spare ones of the usual size, and the short ones.
    segments: RefCell<[Vec<Segment>; 2]>,
    pub(super) berths: Berths,
    /// The first segment of the main stack, followed by its first slots.
    /// None while it borrows the usual one. Neither counts towards its limit.
    first: Cell<Option<Pages>>,
    /// Its address, or 0.
    first_start: Cell<usize>,
    is_first_guarded: Cell<bool>,
    pub(super) has_run: Cell<bool>,
    /// Whether it owns a segment that it will pass on.
    has_spares: Cell<bool>,
    mappings: Register,
}

fn first_size(slots: usize) -> usize {
    SEGMENT + slots * size_of::<Value>()
}

fn no_memory(size: usize) -> ! {
    handle_alloc_error(Layout::array::<u8>(size).expect("a stack is not that large"))
}

impl StackPool {
    fn map(&self, thread: &Thread, size: usize) -> Mapping {
        self.try_map(thread, size).unwrap_or_else(|| no_memory(size))
    }

    #[inline(never)]
    pub(super) fn try_map(&self, thread: &Thread, size: usize) -> Option<Mapping> {
        Some(self.register(thread, map_pages(thread, size)?))
    }

    fn register(&self, thread: &Thread, pages: Pages) -> Mapping {
        if thread.limits().memory.is_some() {
            thread.requests.add(Request::LIMIT);
        }
        let range = pages.addresses();
        self.mappings.borrow_mut().insert(range.start, range.len());
        Mapping(pages, Entry(range.start, self.mappings.clone()))
    }

    /// The bytes of address space that stacks have.
    pub(crate) fn mapped(&self) -> usize {
        self.mappings.borrow().values().sum()
    }

    /// Those of them that have been touched.
    pub(crate) fn resident(&self) -> usize {
        self.mappings.borrow().iter().map(|(&start, &size)| resident_bytes(start, size)).sum()
    }

    /// Gives back the memory of the stacks that are not in use.
    pub(crate) fn release_spares(&self) {
        self.segments.take();
        std::iter::from_fn(|| spares::take(&SEGMENTS)).for_each(drop);
        self.release_berths();
    }

    pub(super) fn chunk(&self, thread: &Thread, slots: usize) -> Chunk {
        Chunk(self.map(thread, slots * size_of::<Value>()))
    }

    /// The bounds and the top of the first segment, and the first slots. They meet within a page, so a short call
    /// touches only that one.
    #[inline(always)]
    pub(super) fn first(&self, thread: &Thread, slots: usize) -> (Bounds, usize, *mut Value) {
        let usual = if self.first_start.get() == 0 { spares::borrow_usual() } else { 0 };
        if usual == 0 {
            self.prepare_own_first(thread, slots);
        } else {
            self.first_start.set(usual);
        }
        self.has_run.set(true);
        let (bottom, top) = (self.first_start.get(), self.first_start.get() + SEGMENT - 512);
        (Bounds { bottom, top }, top, top as *mut Value)
    }

    #[cold]
    fn prepare_own_first(&self, thread: &Thread, slots: usize) {
        if self.first_start.get() == 0 && !self.take_own_first(thread, slots) {
            no_memory(first_size(slots));
        }
        let first = self.first.take();
        self.is_first_guarded.update(|is_guarded| is_guarded || first.as_ref().is_some_and(|it| guard(it, thread)));
        self.first.set(first);
    }

    /// Whether it has the first segment, or can get one now.
    #[inline(always)]
    pub(super) fn try_first(&self, thread: &Thread, slots: usize) -> bool {
        self.first_start.get() != 0 || spares::has_usual() || self.take_own_first(thread, slots)
    }

    #[cold]
    fn take_own_first(&self, thread: &Thread, slots: usize) -> bool {
        let spare = spares::take(&FIRST_SEGMENTS);
        self.is_first_guarded.set(spare.is_some());
        let Some(pages) = spare.or_else(|| map_pages(thread, first_size(slots))) else { return false };
        self.first_start.set(pages.addresses().start);
        self.first.set(Some(pages));
        self.has_spares.set(true);
        true
    }

    /// As the outermost call ends, leaves the segments to whichever engine this thread runs next.
    #[inline(always)]
    pub(super) fn rest(&self) {
        if self.has_spares.get() { self.pass_on_segments() } else { spares::return_usual(self.first_start.take()) }
    }

    #[inline(never)]
    fn pass_on_segments(&self) {
        self.has_spares.set(false);
        match (self.first.take(), self.first_start.take()) {
            (None, usual) => spares::return_usual(usual),
            (Some(own), _) if self.is_first_guarded.get() => spares::give_first(own),
            _ => {}
        }
        // Another engine's limit would count the pages of one that has been used deeply.
        let segments = &mut self.segments.borrow_mut()[0];
        segments.drain(..).filter(|it| it.is_shallow()).for_each(|it| spares::give(&SEGMENTS, it.memory.0));
    }

    pub(super) fn first_addresses(&self) -> Range<usize> {
        let start = self.first_start.get();
        if start == 0 { 0..0 } else { start + GUARD..start + SEGMENT - 512 }
    }

    #[inline]
    pub(super) fn segment(&self, thread: &Thread) -> Segment {
        self.try_segment(thread, false).unwrap_or_else(|| no_memory(SEGMENT))
    }

    pub(super) fn spare_segment(&self, thread: &Thread) -> Option<Segment> {
        let is_tight = || small_address_space().is_some() && !can_map(SEGMENT + headroom());
        if self.segments.borrow()[0].is_empty() && is_tight() { None } else { self.try_segment(thread, false) }
    }

    /// None if the system refuses it or its guard, and then a stop has begun.
    #[inline]
    pub(super) fn guarded_segment(&self, thread: &Thread, is_short: bool) -> Option<Segment> {
        let segment = self.try_segment(thread, is_short).filter(|segment| segment.is_guarded);
        if segment.is_none() {
            thread.stop(Stop::OutOfMemory);
        }
        segment
    }

    #[inline]
    fn try_segment(&self, thread: &Thread, is_short: bool) -> Option<Segment> {
        let spare = self.segments.borrow_mut()[usize::from(is_short)].pop();
        spare.or_else(|| self.other_segment(thread, is_short))
    }

    #[inline(never)]
    fn other_segment(&self, thread: &Thread, is_short: bool) -> Option<Segment> {
        let shared = if is_short { None } else { spares::take(&SEGMENTS) };
        let (is_guarded, memory) = match shared {
            Some(pages) => (true, self.register(thread, pages)),
            None => {
                // A coroutine that is dropped keeps its segments until it is collected.
                thread.spend(if thread.coroutine().is_some() { SHORT_SEGMENT } else { 0 });
                let memory = self.try_map(thread, if is_short { SHORT_SEGMENT } else { SEGMENT })?;
                (guard(&memory.0, thread), memory)
            }
        };
        Some(Box::new(SegmentState { memory, is_guarded, entered_from: 0 }))
    }

    #[inline]
    pub(super) fn release(&self, segment: Option<Segment>) {
        let Some(segment) = segment.filter(|segment| segment.is_guarded) else { return };
        let spare = &mut self.segments.borrow_mut()[usize::from(segment.is_short())];
        if spare.len() < SPARE_SEGMENTS {
            spare.push(segment);
            self.has_spares.set(true);
        }
    }
}
