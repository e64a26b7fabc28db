//! A missing barrier or root shows only much later, and only by luck. In test builds, and under `StressGC`, a walk of
//! the whole heap before a pause looks for one.
//!
//! It runs between any two slices. Of everything that the roots reach, strongly or weakly:
//! - It lies in memory that the space has handed out and not taken back.
//! - If it is old it is marked, unless a cycle is marking, and its age says whether it is on the remembered list.
//! - If it is old and no minor collection will look at one of its references, that is not to a young object, unless the
//!   collection is sure to reach that in another way.
//! - The same holds for a reference from a marked object to a white one.
//! - Its elements all have the tag that their strategy names, and no other object has the same elements or hash part.

use std::cell::Cell;

use perigord_graph::abi::UNREMEMBERED;
use rustc_hash::FxHashSet;

use crate::heap::cycle::Phase;
use crate::heap::header::{Header, REMEMBERED, YOUNG};
use crate::heap::mutator::Mutator;
use crate::heap::space::Space;
use crate::heap::trace::{Mode, Tracer};
use crate::thread::Thread;

/// What following a reference costs, as bytes of allocation. Walks are spaced so that they take a bounded share of time.
const REFERENCE_COST: usize = 16;
/// A heap whose walk costs no more than this is walked before every pause.
const FREE_COST: usize = 256 * 1024;
/// A walk takes about as much memory as the heap has. Without `StressGC`, a larger heap is spared it.
const MAX_UNASKED_HEAP: usize = 4 * 1024 * 1024;

/// The allocation that must pass before the next walk.
#[derive(Default)]
pub(super) struct Debt {
    bytes: Cell<usize>,
    /// What the heap had spent when it last asked.
    spent: Cell<usize>,
}

/// Panics if an invariant is broken.
pub(super) fn verify_when_due(thread: &Thread) {
    let is_small_test = cfg!(debug_assertions) && thread.heap.bytes() <= MAX_UNASKED_HEAP;
    if !is_small_test && thread.options.engine.stress_gc.is_none() {
        return;
    }
    let (debt, spent) = (&thread.heap.verification, thread.heap.spent.get());
    let paid = spent.checked_sub(debt.spent.replace(spent)).filter(|_| thread.heap.minor.is_under_way.get());
    debt.bytes.update(|bytes| bytes.saturating_sub(paid.unwrap_or(spent)));
    if debt.bytes.get() == 0 {
        debt.bytes.set(Verifier::new(thread).run().saturating_sub(FREE_COST));
    }
}

type Addresses = FxHashSet<usize>;

/// What an object, or the roots, refer to.
struct References {
    all: Vec<usize>,
    /// Those under clean cards, and those in weak slots.
    uncarded: Vec<usize>,
    weak: Vec<usize>,
}

struct Verifier<'a> {
    thread: &'a Thread,
    blocks: Addresses,
    large: Addresses,
    remembered: Addresses,
    seen: Addresses,
    owned_buffers: Addresses,
    pending: Vec<usize>,
    cost: usize,
}

impl<'a> Verifier<'a> {
    fn new(thread: &'a Thread) -> Self {
        let (space, lists) = (thread.heap.space.borrow(), thread.heap.lists.borrow());
        let (blocks, large) = (space.used_blocks().collect(), space.large.objects().collect());
        let remembered =
            [&lists.remembered, &lists.unguarded, &lists.young.dirty].into_iter().flatten().copied().collect();
        let (seen, owned_buffers, pending) = Default::default();
        Verifier { thread, blocks, large, remembered, seen, owned_buffers, pending, cost: 0 }
    }

    /// Returns its cost.
    fn run(mut self) -> usize {
        let (thread, heap) = (self.thread, &self.thread.heap);
        let lists = heap.lists.borrow();
        let is_young = |address| !self.header(address, None).is_old();
        let next_minor = || lists.tenured.iter().copied().chain(lists.young.unfinished());
        let (kept_young, young_cost) = self.closure(next_minor(), is_young);
        let is_marking = heap.cycle.phase.get() == Phase::Marking;
        let grey = next_minor().chain(lists.grey.unfinished()).filter(|_| is_marking);
        let (kept_white, white_cost) = self.closure(grey, |address| !heap.is_marked(address));
        self.cost += young_cost + white_cost;

        let roots = self.references(|tracer| {
            thread.trace_roots(tracer);
            thread.trace_rare_roots(tracer);
        });
        let waiting = lists.due.iter().chain(&lists.doomed).chain(&lists.tenured).copied();
        let registered = lists.finalizable.iter().chain(lists.holders.iter());
        for address in roots.all.into_iter().chain(waiting).chain(registered).chain(self.remembered.clone()) {
            self.reach(address, None);
        }
        while let Some(holder) = self.pending.pop() {
            let age = self.header(holder, None).age.get();
            self.check_buffers(holder);
            let references = self.references(|tracer| tracer.scan(holder));
            self.cost += REFERENCE_COST * references.all.len();
            references.all.iter().for_each(|&address| self.reach(address, Some(holder)));
            let unseen = match age {
                YOUNG => continue,
                UNREMEMBERED if !thread.needs_no_barrier(holder) => &references.all,
                _ => &references.uncarded,
            };
            for &address in unseen.iter().filter(|&&address| !heap.is_marked(address)) {
                let (holder_name, name) = (|| name(holder), || name(address));
                if !self.header(address, Some(holder)).is_old() {
                    if !kept_young.contains(&address) {
                        fail(&format!("a barrier is missing: old {} refers to young {}", holder_name(), name()));
                    }
                } else if heap.is_marked(holder)
                    && !kept_white.contains(&address)
                    && !references.weak.contains(&address)
                {
                    fail(&format!("a barrier is missing: marked {} refers to white {}", holder_name(), name()));
                }
            }
        }
        self.cost
    }

    /// The seeds, what they refer to, and all that is reached from there through objects that `go_on`. Then the cost.
    fn closure(&self, seeds: impl Iterator<Item = usize>, go_on: impl Fn(usize) -> bool) -> (Addresses, usize) {
        let seeds: Addresses = seeds.collect();
        let (mut pending, mut found, mut cost) = (Vec::from_iter(seeds.iter().copied()), seeds.clone(), 0);
        while let Some(holder) = pending.pop() {
            for address in self.references(|tracer| tracer.scan(holder)).all {
                cost += REFERENCE_COST;
                // A weak table marks its cells, and leaves their values.
                let is_cell = Thread::name_built_in(self.header(address, Some(holder)).kind()) == Some("Variable");
                if (go_on(address) || is_cell && seeds.contains(&holder)) && found.insert(address) {
                    pending.push(address);
                }
            }
        }
        (found, cost)
    }

    /// The heap objects that `show` shows.
    fn references(&self, show: impl FnOnce(&mut Tracer)) -> References {
        let mut tracer = Tracer::listing(self.thread, Mode::ListAll, Vec::new());
        show(&mut tracer);
        let copies: Addresses = tracer.scratch.iter().map(|copy| copy.as_ptr() as usize).collect();
        let (mut all, mut uncarded) = (tracer.backlog.pending, tracer.grey.pending);
        [&mut all, &mut uncarded].into_iter().for_each(|list| list.retain(|address| !copies.contains(address)));
        References { all, uncarded, weak: tracer.grey.slots.into_iter().map(|(_, target)| target).collect() }
    }

    fn reach(&mut self, address: usize, holder: Option<usize>) {
        if self.seen.insert(address) {
            self.header(address, holder);
            self.pending.push(address);
        }
    }

    /// The header of an object that must be live.
    fn header(&self, address: usize, holder: Option<usize>) -> &'a Header {
        let require = |holds: bool, fault: &str| {
            if !holds {
                fail(&format!("{} refers to {address:#x}, which {fault}", holder.map_or("a root".into(), name)));
            }
        };
        let is_large = self.large.contains(&address);
        require(is_large || self.blocks.contains(&Space::block_of(address)), "has been freed");
        // SAFETY: the address is in one of the space's blocks, or is that of one of its large objects.
        let header = unsafe { Header::at(address) };
        let is_old = matches!(header.age.get(), UNREMEMBERED | REMEMBERED);
        require((is_old || header.age.get() == YOUNG) && is_large == (header.words == 0), "has been freed");
        let heap = &self.thread.heap;
        let epoch = heap.is_marked(address).then(|| heap.epoch.get());
        // Young objects are put only in lines that no old one touches.
        let may_have_old_neighbour = !is_old && heap.minor.is_under_way.get();
        require(
            is_large || may_have_old_neighbour || Space::is_in_marked_line(address, epoch) == is_old,
            "has been freed",
        );
        require(!is_old || epoch.is_some() || heap.cycle.phase.get() == Phase::Marking, "has been freed");
        require(self.remembered.contains(&address) == (header.age.get() == REMEMBERED), "is wrongly remembered");
        header
    }

    fn check_buffers(&mut self, holder: usize) {
        let thread = self.thread;
        let mut owned = |buffer| {
            self.header(buffer, Some(holder));
            if !self.owned_buffers.insert(buffer) {
                fail(&format!("{} shares a buffer", name(holder)));
            }
        };
        // SAFETY: the holder's header is in live memory.
        let checked = unsafe { thread.check_buffers(holder, &mut owned) };
        self.cost += checked.unwrap_or_else(|fault| fail(&format!("{} {fault}", name(holder))));
    }
}

/// Of an object that has been checked.
fn name(address: usize) -> String {
    // SAFETY: it has been checked.
    let header = unsafe { Header::at(address) };
    let kind = Thread::name_built_in(header.kind()).unwrap_or_else(|| header.type_info().name());
    format!("{kind} {address:#x}")
}

fn fail(fault: &str) -> ! {
    panic!("the heap is corrupt: {fault}")
}
