//! One collection from roots to sweep.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::mem::take;
use std::time::Instant;

use perigord_method::{Ceiling, Effects};

use crate::heap::census::Census;
use crate::heap::ephemerons::mark_through_ephemerons;
use crate::heap::header::{BUFFER, Header, HeapType, is_instance};
use crate::heap::mutator::Mutator;
use crate::heap::pointer::Gc;
use crate::heap::space::Space;
use crate::heap::trace::{Mode, Tracer};
use crate::heap::verify::{Debt, verify_when_due};
use crate::system::processor::{exact_stack_pointer, preserved_registers};
use crate::system::requests::Request;
use crate::thread::Thread;

/// Which objects a collection looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collection {
    /// Of the objects made since the last collection.
    Minor,
    /// Of every object.
    Full,
}

/// A list whose old members come first.
#[derive(Default)]
pub(crate) struct Aged<T> {
    pub(crate) items: Vec<T>,
    old: usize,
}

impl<T: Copy> Aged<T> {
    pub(crate) fn push(&mut self, item: T) {
        self.items.push(item);
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = T> {
        self.items.iter().copied()
    }

    /// Those that a collection of this kind may find dead.
    pub(crate) fn at_risk(&self, full: bool) -> &[T] {
        &self.items[if full { 0 } else { self.old }..]
    }

    /// Removes the dead, oldest first. The rest become old.
    pub(crate) fn take_dead(&mut self, full: bool, mut is_dead: impl FnMut(T) -> bool) -> Vec<T> {
        let from = if full { 0 } else { self.old };
        let dead = self.items.extract_if(from.., |item| is_dead(*item)).collect();
        self.old = self.items.len();
        dead
    }
}

#[derive(Default)]
pub(super) struct Lists {
    pub(super) remembered: Vec<usize>,
    pub(super) tenured: Vec<usize>,
    pub(super) droppable: Aged<usize>,
    pub(super) finalizable: Aged<usize>,
    pub(super) due: VecDeque<usize>,
    /// The coroutines whose frames may own memory, and those of them that are dead and must be unwound.
    pub(super) holders: Aged<usize>,
    pub(super) doomed: Vec<usize>,
    work: Vec<usize>,
}

#[derive(Default)]
pub(crate) struct Heap {
    pub(super) space: RefCell<Space>,
    pub(super) lists: RefCell<Lists>,
    pub(super) census: RefCell<Option<Census>>,
    /// Whether what Rust's locals refer to is kept.
    keeps_locals: bool,

    /// What the last sweep left in use, holes included.
    pub(crate) footprint: Cell<usize>,
    pub(crate) largest_buffer: Cell<usize>,
    is_collecting: Cell<bool>,
    /// The bounds of the hole that the thread's cursor is in.
    pub(super) hole: Cell<(usize, usize)>,
    pub(super) young_bytes: Cell<usize>,
    pub(super) old_bytes: Cell<usize>,
    /// What counts towards the next collection, and how much may.
    pub(super) spent: Cell<usize>,
    pub(super) budget: Cell<usize>,
    pub(super) spent_since_full: Cell<usize>,
    pub(super) live_after_full: Cell<usize>,
    pub(super) outside_after_full: Cell<usize>,
    pub(super) code_after_full: Cell<usize>,
    pub(super) code_since_full: Cell<usize>,
    epoch: Cell<u32>,
    pub(super) stopped: Cell<bool>,
    pub(super) always_full: Cell<bool>,
    pub(super) growth_percent: Cell<Option<usize>>,
    pub(crate) finalizing: Cell<bool>,
    /// The program is ending, so nothing more is registered for finalization.
    pub(crate) ending: Cell<bool>,
    pub(crate) collections: Cell<u64>,
    pub(super) verification: Debt,
}

impl Heap {
    pub(crate) fn new(keeps_locals: bool, is_stressed: bool) -> Heap {
        let mut heap = Heap::default();
        heap.keeps_locals = keeps_locals;
        heap.census.replace((keeps_locals || is_stressed).then(Census::default));
        heap
    }

    /// All but what is in the current hole.
    pub(crate) fn bytes(&self) -> usize {
        self.old_bytes.get() + self.young_bytes.get()
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        for address in take(&mut self.lists.get_mut().droppable.items) {
            // SAFETY: the engine is going, so the object is dead.
            unsafe { (Header::at(address).type_info().drop)(address) };
        }
    }
}

/// The controls of an engine's collector.
#[derive(Clone, Copy)]
pub struct Collector<'a>(pub(crate) &'a Thread);

impl Thread {
    /// The controls of the collector.
    #[inline(always)]
    pub fn collector(&self) -> Collector<'_> {
        Collector(self)
    }
}

impl Collector<'_> {
    /// The bytes of objects that were live at their last collection, or were made since.
    pub fn bytes(self) -> usize {
        let heap = &self.0.heap;
        heap.bytes() + self.0.allocator.cursor.get() - heap.hole.get().0
    }

    /// Whether a collection is under way, and so the code that asks is a destructor.
    #[doc(hidden)]
    #[inline]
    pub fn is_collecting(self) -> bool {
        self.0.heap.is_collecting.get()
    }

    /// Every object of a type with a destructor that has not been swept.
    pub(crate) fn instances<T: HeapType>(self) -> Vec<Gc<T>> {
        let lists = self.0.heap.lists.borrow();
        // SAFETY: the list holds the addresses of objects that have not been freed.
        let instance = |address| unsafe { is_instance::<T>(address).then(|| Gc::from_address(address)) };
        lists.droppable.iter().filter_map(instance).collect()
    }

    /// After a full collection, gives back the free memory beyond `kept` bytes.
    pub(crate) fn release(self, kept: usize) {
        self.0.heap.space.borrow_mut().release(kept);
    }

    #[inline(never)]
    pub(crate) fn run(self, collection: Collection, is_explicit: bool) -> bool {
        let (thread, heap) = (self.0, &self.0.heap);
        Ceiling::require(Effects::Guest, "collects");
        let (registers, stack_pointer) = (preserved_registers(), exact_stack_pointer());
        verify_when_due(thread, heap.epoch.get(), |tracer| {
            let lists = heap.lists.borrow();
            let waiting = lists.due.iter().chain(&lists.doomed).copied();
            waiting
                .chain(lists.finalizable.iter())
                .chain(lists.holders.iter())
                .for_each(|address| tracer.mark(address));
        });
        let start = Instant::now();
        let full = collection == Collection::Full;
        heap.is_collecting.set(true);
        // The panic has been reported, and a heap that is half marked is of no use.
        let must_end = scopeguard::guard((), |()| std::process::abort());
        thread.before_collection(full);
        if full {
            heap.epoch.set(heap.epoch.get() ^ 1);
            heap.space.borrow_mut().clear_marks();
            heap.old_bytes.set(0);
        }
        let work = take(&mut heap.lists.borrow_mut().work);
        let mut tracer = Tracer::new(thread, if full { Mode::Full } else { Mode::Minor }, heap.epoch.get(), work);
        (tracer.is_explicit, tracer.stack_pointer) = (is_explicit, stack_pointer);
        tracer.survivors = heap.census.borrow().is_some().then(Vec::new);
        tracer.locals = heap.keeps_locals.then(Vec::new);
        thread.close_hole();
        self.mark_roots(&mut tracer);
        let cleared = self.settle_weak_references(&mut tracer);
        self.keep_locals(&mut tracer, &registers);
        clear_weak_slots(&mut tracer);
        self.sweep(&tracer);
        take(&mut tracer.unguarded).into_iter().for_each(|address| thread.remember(address));
        heap.old_bytes.set(heap.old_bytes.get() + tracer.marked_bytes);
        heap.young_bytes.set(0);
        heap.spent_since_full.set(if full { 0 } else { heap.spent_since_full.get() + heap.spent.get() });
        heap.spent.set(0);
        if full {
            heap.live_after_full.set(tracer.marked_bytes);
            heap.code_after_full.set(thread.bytes_of_code());
            heap.code_since_full.set(0);
            thread.recount(tracer.outside_bytes);
            heap.outside_after_full.set(thread.bytes_outside());
            // SAFETY: the sweep has left only live objects.
            let is_buffer = |address| unsafe { Header::at(address) }.kind() == BUFFER;
            heap.largest_buffer.set(heap.space.borrow().largest_buffer(is_buffer));
        }
        heap.footprint.set(heap.space.borrow().footprint());
        scopeguard::ScopeGuard::into_inner(must_end);
        heap.is_collecting.set(false);

        self.set_budget(tracer.marked_bytes.saturating_sub(tracer.text_bytes), tracer.extra_work, full);
        heap.lists.borrow_mut().work = tracer.into_list();
        heap.collections.set(heap.collections.get() + 1);
        thread.requests.take(Request::COLLECT);
        thread.after_collection(start.elapsed());
        cleared
    }

    fn mark_roots(self, tracer: &mut Tracer) {
        let (thread, heap) = (self.0, &self.0.heap);
        let (remembered, tenured) = {
            let mut lists = heap.lists.borrow_mut();
            lists.due.iter().chain(&lists.doomed).for_each(|&address| tracer.mark(address));
            (take(&mut lists.remembered), take(&mut lists.tenured))
        };
        if !tracer.is_full() {
            for address in remembered {
                // SAFETY: only a full collection frees an old object, and it empties this list.
                unsafe { Header::at(address) }.mark(heap.epoch.get());
                tracer.extra_work += 64;
                tracer.scan(address);
            }
            tenured.into_iter().for_each(|address| tracer.mark(address));
        }

        thread.trace_roots(tracer);
        mark_through_ephemerons(tracer);
    }

    /// Weak values go before objects are revived for their finalizers, and weak keys after.
    fn settle_weak_references(self, tracer: &mut Tracer) -> bool {
        let (thread, heap) = (self.0, &self.0.heap);
        let mut cleared = false;
        for object in tracer.weak_objects.clone() {
            cleared |= object.clear_dead_entries(thread, tracer, false);
        }
        let mut lists = heap.lists.borrow_mut();
        let mut dead = lists.finalizable.take_dead(tracer.is_full(), |address| !tracer.is_marked(address));
        dead.iter().for_each(|&address| tracer.mark(address));
        thread.order_finalizers(&mut dead);
        lists.due.extend(dead);
        drop(lists);
        mark_through_ephemerons(tracer);
        for object in take(&mut tracer.weak_objects) {
            cleared |= object.clear_dead_entries(thread, tracer, true);
        }
        tracer.drain();
        self.doom_dead_holders(tracer);
        clear_weak_slots(tracer);
        cleared
    }

    fn sweep(self, tracer: &Tracer) {
        let (thread, heap) = (self.0, &self.0.heap);
        thread.forget_dead(tracer);

        let dead = heap.lists.borrow_mut().droppable.take_dead(tracer.is_full(), |address| !tracer.is_marked(address));

        // SAFETY: the object was not marked, and has left the list.
        let destroy = |&address: &usize| unsafe { (Header::at(address).type_info().drop)(address) };
        if !dead.is_empty() {
            thread.destroying(&dead, &|| dead.iter().for_each(destroy));
        }
        thread.close_hole();
        if let (Some(census), Some(survivors)) = (&mut *heap.census.borrow_mut(), &tracer.survivors) {
            if thread.options.engine.stress_gc.is_some() {
                census.poison(tracer);
            }
            census.age(survivors, tracer.is_full());
        }
        heap.space.borrow_mut().sweep(|address| tracer.is_marked(address), thread.options.engine.stress_gc.is_some());
    }
}

fn clear_weak_slots(tracer: &mut Tracer) {
    for slot in take(&mut tracer.weak_slots) {
        // SAFETY: the slot is in a marked object, and holds an address or 0.
        unsafe {
            if *slot != 0 && !tracer.is_marked(*slot) {
                *slot = 0;
            }
        }
    }
}
