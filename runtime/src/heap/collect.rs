//! The collector's state, and a pause in which it works.

use std::cell::{Cell, Ref, RefCell};
use std::collections::VecDeque;
use std::mem::take;
use std::time::Instant;

use perigord_method::{Ceiling, Effects};

use crate::heap::backlog::Backlog;
use crate::heap::census::Census;
use crate::heap::cycle::{Cycle, Phase};
use crate::heap::header::{Header, HeapType, REMEMBERED, is_instance};
use crate::heap::minor::Minor;
use crate::heap::mutator::Mutator;
use crate::heap::pacing::Pace;
use crate::heap::pointer::Gc;
use crate::heap::roster::Roster;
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

#[derive(Default)]
pub(super) struct Lists {
    pub(super) remembered: Vec<usize>,
    /// The old objects that have a bare cell. They pass for remembered.
    pub(super) unguarded: Vec<usize>,
    pub(super) tenured: Vec<usize>,
    pub(super) droppable: Roster,
    pub(super) finalizable: Roster,
    pub(super) due: VecDeque<usize>,
    /// The coroutines whose frames may own memory, and those of them that are dead and must be unwound.
    pub(super) holders: Roster,
    pub(super) doomed: Vec<usize>,
    /// Of the minor collection and of the cycle, between their slices.
    pub(super) young: Backlog,
    pub(super) grey: Backlog,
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
    /// What has been allocated since the last minor collection, and how much may be before the next slice.
    pub(super) spent: Cell<usize>,
    pub(super) budget: Cell<usize>,
    /// The bit that marked objects have.
    pub(super) epoch: Cell<u32>,
    pub(super) minor: Minor,
    pub(super) cycle: Cycle,
    pub(super) pace: Pace,
    pub(crate) finalizing: Cell<bool>,
    /// How many finalizers may run before the next slice.
    pub(crate) finalizer_turns: Cell<usize>,
    /// The program is ending, so nothing more is registered for finalization.
    pub(crate) ending: Cell<bool>,
    /// The number of pauses. Nothing is freed between two.
    pub(crate) pauses: Cell<u64>,
    pub(super) verification: Debt,
}

impl Heap {
    pub(crate) fn new(keeps_locals: bool, is_stressed: bool) -> Heap {
        let mut heap = Heap::default();
        heap.keeps_locals = keeps_locals;
        heap.census.replace((keeps_locals || is_stressed).then(Census::default));
        heap
    }

    /// What a collection, or the doubling of the largest table, may suddenly need from the system.
    pub(crate) fn reserve(&self) -> usize {
        let of_lists =
            |lists: Ref<Lists>| lists.droppable.reserve() + lists.finalizable.reserve() + lists.holders.reserve();
        2 * self.largest_buffer.get() + self.lists.try_borrow().map_or(0, of_lists)
    }

    /// All but what is in the current hole.
    pub(crate) fn bytes(&self) -> usize {
        self.old_bytes.get() + self.young_bytes.get()
    }

    #[inline(always)]
    pub(crate) fn is_marked(&self, address: usize) -> bool {
        // SAFETY: callers pass an object that has not been freed.
        unsafe { Header::at(address) }.is_marked(self.epoch.get())
    }

    /// Whether a cycle has found the object dead. It must not have been swept.
    pub(super) fn is_dead(&self, address: usize) -> bool {
        // SAFETY: callers pass an object that has not been freed.
        self.cycle.phase.get() > Phase::Marking && unsafe { Header::at(address) }.is_old() && !self.is_marked(address)
    }
}

/// # Safety
/// The object is dead, and has left the list of those with destructors.
unsafe fn destroy(address: usize) {
    // SAFETY: the caller's promise.
    unsafe { (Header::at(address).type_info().drop)(address) };
}

impl Drop for Heap {
    fn drop(&mut self) {
        // SAFETY: the engine is going.
        self.lists.get_mut().droppable.take_all().into_iter().for_each(|address| unsafe { destroy(address) });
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

/// A time in which the program stands still.
pub(super) struct Pause<'a> {
    pub(super) thread: &'a Thread,
    pub(super) heap: &'a Heap,
    /// The work that it may still do.
    pub(super) budget: usize,
    pub(super) is_explicit: bool,
    registers: &'a [usize],
    stack_pointer: usize,
    has_cleared: bool,
    spares_finalizable: bool,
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

    /// Every object of a type with a destructor that has not been found dead.
    pub(crate) fn instances<T: HeapType>(self) -> Vec<Gc<T>> {
        let lists = self.0.heap.lists.borrow();
        // SAFETY: the list holds the addresses of objects that have not been freed.
        let instance = |address| unsafe { is_instance::<T>(address).then(|| Gc::from_address(address)) };
        lists.droppable.iter().filter(|&address| !self.0.heap.is_dead(address)).filter_map(instance).collect()
    }

    /// After a full collection, gives back the free memory beyond `kept` bytes.
    pub(crate) fn release(self, kept: usize) {
        self.0.heap.space.borrow_mut().release(kept);
    }

    /// A whole collection in one pause. Returns whether a weak entry went.
    pub(crate) fn run(self, collection: Collection, is_explicit: bool) -> bool {
        self.pause(usize::MAX, &mut |pause| {
            if collection == Collection::Minor {
                return pause.advance_minor();
            }
            pause.finish_what_has_begun();
            pause.is_explicit = is_explicit;
            pause.collect_everything();
        })
    }

    /// Returns whether a weak entry went.
    #[inline(never)]
    pub(super) fn pause(self, budget: usize, work: &mut dyn FnMut(&mut Pause)) -> bool {
        let (thread, heap) = (self.0, &self.0.heap);
        Ceiling::require(Effects::Guest, "collects");
        let (registers, stack_pointer) = (&preserved_registers(), exact_stack_pointer());
        verify_when_due(thread);
        let start = Instant::now();
        heap.is_collecting.set(true);
        // The panic has been reported, and a heap that is half marked is of no use.
        let must_end = scopeguard::guard((), |()| std::process::abort());
        let mut pause = Pause {
            thread,
            heap,
            budget,
            is_explicit: false,
            registers,
            stack_pointer,
            has_cleared: false,
            spares_finalizable: false,
        };
        work(&mut pause);
        scopeguard::ScopeGuard::into_inner(must_end);
        heap.is_collecting.set(false);
        heap.footprint.set(heap.space.borrow().footprint());
        heap.pauses.update(|pauses| pauses + 1);
        thread.requests.take(Request::COLLECT);
        self.plan_next_slice(budget == usize::MAX);
        thread.after_pause(start.elapsed());
        pause.has_cleared
    }
}

impl Pause<'_> {
    pub(super) fn spend(&mut self, work: usize) {
        self.budget = self.budget.saturating_sub(work);
    }

    pub(super) fn is_stressed(&self) -> bool {
        self.thread.options.engine.stress_gc.is_some()
    }

    /// Lends `trace` a tracer with the backlog of this kind of collection.
    pub(super) fn tracing<R>(&mut self, mode: Mode, trace: impl FnOnce(&mut Self, &mut Tracer) -> R) -> R {
        let heap = self.heap;
        let exchange = |tracer: &mut Tracer| {
            let lists = &mut *heap.lists.borrow_mut();
            if mode == Mode::Minor {
                std::mem::swap(&mut tracer.backlog, &mut lists.young);
            }
            std::mem::swap(if mode == Mode::Minor { &mut tracer.grey } else { &mut tracer.backlog }, &mut lists.grey);
        };
        let mut tracer = Tracer::new(self.thread, mode, Backlog::default());
        exchange(&mut tracer);
        (tracer.budget, tracer.is_explicit, tracer.stack_pointer) = (self.budget, self.is_explicit, self.stack_pointer);
        (tracer.takes_census, tracer.keeps_locals) = (heap.census.borrow().is_some(), heap.keeps_locals);
        tracer.shades = heap.cycle.phase.get() == Phase::Marking;
        let result = trace(self, &mut tracer);
        tracer.take_arrivals();
        tracer.backlog.outside_bytes = tracer.backlog.outside_bytes.saturating_add(tracer.outside_bytes);
        exchange(&mut tracer);
        self.spend(tracer.work());
        self.has_cleared |= tracer.has_cleared;
        let mut unguarded = take(&mut tracer.unguarded);
        unguarded.retain(|&address| tracer.header(address).age.replace(REMEMBERED) != REMEMBERED);
        heap.lists.borrow_mut().unguarded.append(&mut unguarded);
        result
    }

    /// Gives the bytes that the roots own outside the heap. A pause that is long for their sake may as well end its marking.
    pub(super) fn trace_roots(&self, tracer: &mut Tracer) -> usize {
        let (work, counted) = (tracer.work(), take(&mut tracer.outside_bytes));
        if !tracer.is_minor() {
            let lists = self.heap.lists.borrow();
            lists.due.iter().chain(&lists.doomed).for_each(|&address| tracer.mark(address));
        }
        self.thread.trace_roots(tracer);
        tracer.budget = tracer.budget.saturating_add(4 * (tracer.work() - work));
        std::mem::replace(&mut tracer.outside_bytes, counted)
    }

    /// Ends a marking that has reached all that is strongly reachable, and frees the young objects that it has not.
    pub(super) fn conclude(&self, tracer: &mut Tracer) {
        let (thread, heap) = (self.thread, self.heap);
        (tracer.is_atomic, tracer.budget) = (true, usize::MAX);
        thread.close_hole();
        // Without generations, a program takes a finalizer for the sign that a whole cycle has passed.
        if self.spares_finalizable || tracer.is_minor() && heap.pace.waits_for_cycle.get() {
            heap.lists.borrow().finalizable.at_risk(tracer.is_full()).for_each(|address| tracer.mark(address));
        }
        thread.collector().settle_weak_references(tracer);
        thread.collector().keep_locals(tracer, self.registers);
        tracer.clear_weak_slots();
        thread.forget_dead(tracer);
        let dead = heap.lists.borrow_mut().droppable.take_dead(false, tracer);
        tracer.extra_work += self.destroy_all(&dead, true);
        if let Some(census) = &mut *heap.census.borrow_mut() {
            census.age(tracer, self.is_stressed());
        }
        let mut space = heap.space.borrow_mut();
        space.end_nursery();
        space.large.sweep_young(|address| tracer.is_marked(address));
        heap.young_bytes.set(0);
    }

    /// Runs the destructors of objects that have left the list. Returns the work.
    pub(super) fn destroy_all(&self, dead: &[usize], were_young: bool) -> usize {
        const DESTRUCTOR_WORK: usize = 192;
        if dead.is_empty() {
            return 0;
        }
        // SAFETY: they were not marked.
        let destroy = || dead.iter().for_each(|&address| unsafe { destroy(address) });
        DESTRUCTOR_WORK * dead.len() + self.thread.destroying(dead, were_young, &destroy)
    }

    /// Sweeps blocks while the budget lasts. Returns whether none is left.
    pub(super) fn sweep_blocks(&mut self) -> bool {
        let mut space = self.heap.space.borrow_mut();
        while self.budget > 0
            && let Some(work) = space.sweep_next(self.is_stressed())
        {
            self.spend(work);
        }
        !space.has_blocks_waiting()
    }

    /// That keeps some garbage, which a finalizer could see. So it leaves finalizers to the whole collection that follows.
    fn finish_what_has_begun(&mut self) {
        self.spares_finalizable = true;
        if self.heap.minor.is_under_way.get() {
            self.advance_minor();
        }
        self.advance_cycle();
        self.spares_finalizable = false;
    }
}
