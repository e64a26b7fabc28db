//! A missing barrier or root shows only much later, and only by luck. In test builds, and under `StressGC`, a walk of
//! the whole heap before a collection looks for one.
//!
//! Of everything that the roots reach, strongly or weakly:
//! - It lies in memory that the space has handed out and not taken back.
//! - If it is old it bears the mark of the last full collection, and its age says whether it is on the remembered list.
//! - If it is old and not on that list, any young object that it refers to has been tenured.
//! - Its elements all have the tag that their strategy names, and no other object has the same elements or hash part.

use std::cell::Cell;

use perigord_graph::abi::UNREMEMBERED;
use rustc_hash::FxHashSet;

use crate::heap::header::{Header, REMEMBERED, YOUNG};
use crate::heap::mutator::Mutator;
use crate::heap::space::Space;
use crate::heap::trace::{Mode, Tracer};
use crate::thread::Thread;

/// What following a reference costs, as bytes of allocation. Walks are spaced so that they take a bounded share of time.
const REFERENCE_COST: usize = 16;
/// A heap whose walk costs no more than this is walked before every collection.
const FREE_COST: usize = 256 * 1024;
/// A walk takes about as much memory as the heap has. Without `StressGC`, a larger heap is spared it.
const MAX_UNASKED_HEAP: usize = 4 * 1024 * 1024;

/// The allocation that must pass before the next walk.
#[derive(Default)]
pub(super) struct Debt(Cell<usize>);

/// Panics if an invariant is broken. `other_roots` shows the objects on the collector's own lists.
pub(super) fn verify_when_due(thread: &Thread, epoch: u32, other_roots: impl FnOnce(&mut Tracer)) {
    let is_small_test = cfg!(debug_assertions) && thread.heap.bytes() <= MAX_UNASKED_HEAP;
    if !is_small_test && thread.options.engine.stress_gc.is_none() {
        return;
    }
    let debt = &thread.heap.verification.0;
    debt.set(debt.get().saturating_sub(thread.heap.spent.get()));
    if debt.get() == 0 {
        debt.set(Verifier::new(thread, epoch).run(other_roots).saturating_sub(FREE_COST));
    }
}

type Addresses = FxHashSet<usize>;

struct Verifier<'a> {
    thread: &'a Thread,
    epoch: u32,
    blocks: Addresses,
    large: Addresses,
    remembered: Addresses,
    /// The young objects that a minor collection keeps whoever refers to them.
    tenured: Addresses,
    seen: Addresses,
    owned_buffers: Addresses,
    pending: Vec<usize>,
    cost: usize,
}

impl<'a> Verifier<'a> {
    fn new(thread: &'a Thread, epoch: u32) -> Self {
        let space = thread.heap.space.borrow();
        let (blocks, large) = (space.used_blocks().collect(), space.large_objects().collect());
        let remembered = thread.heap.lists.borrow().remembered.iter().copied().collect();
        let (tenured, seen, owned_buffers, pending) = Default::default();
        Verifier { thread, epoch, blocks, large, remembered, tenured, seen, owned_buffers, pending, cost: 0 }
    }

    /// Returns its cost.
    fn run(mut self, other_roots: impl FnOnce(&mut Tracer)) -> usize {
        let thread = self.thread;
        let mut young = thread.heap.lists.borrow().tenured.clone();
        while let Some(address) = young.pop() {
            if self.header(address, None).age.get() == YOUNG && self.tenured.insert(address) {
                young.extend(self.references(|tracer| tracer.scan(address)));
            }
        }
        let roots = self.references(|tracer| {
            thread.trace_roots(tracer);
            thread.trace_rare_roots(tracer);
            other_roots(tracer);
        });
        for address in roots.into_iter().chain(self.remembered.clone()).chain(self.tenured.clone()) {
            self.reach(address, None);
        }

        while let Some(holder) = self.pending.pop() {
            let header = self.header(holder, None);
            self.check_buffers(holder);
            let is_passed_over = header.age.get() == UNREMEMBERED && !thread.needs_no_barrier(holder);
            for address in self.references(|tracer| tracer.scan(holder)) {
                if self.reach(address, Some(holder)) && is_passed_over && !self.tenured.contains(&address) {
                    fail(&format!("a barrier is missing: old {} refers to young {}", name(holder), name(address)));
                }
            }
        }
        self.cost
    }

    /// The heap objects that `show` shows, and those in the weak tables among them.
    fn references(&mut self, show: impl FnOnce(&mut Tracer)) -> Vec<usize> {
        let mut tracer = Tracer::listing(self.thread, Mode::ListAll, Vec::new());
        show(&mut tracer);
        std::mem::take(&mut tracer.weak_objects).iter().for_each(|table| table.trace_entries(&mut tracer));
        let copies: Addresses = tracer.scratch.iter().map(|copy| copy.as_ptr() as usize).collect();
        self.cost += tracer.extra_work;
        let mut references = tracer.into_list();
        references.retain(|address| !copies.contains(address));
        self.cost += REFERENCE_COST * references.len();
        references
    }

    /// Returns whether the object is young.
    fn reach(&mut self, address: usize, holder: Option<usize>) -> bool {
        if self.seen.insert(address) {
            self.header(address, holder);
            self.pending.push(address);
        }
        // SAFETY: it was checked when it was first seen.
        !unsafe { Header::at(address) }.is_old()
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
        // Young objects are put only in lines that no old one touches.
        require(is_large || Space::is_in_marked_line(address) == is_old, "has been freed");
        require(!is_old || header.is_marked(self.epoch), "has been freed");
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
