//! Marking: how objects name what they refer to, and what becomes of those.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::heap::backlog::Backlog;
use crate::heap::header::Header;
use crate::heap::large;
use crate::heap::mutator::Mutator;
use crate::heap::space::Space;
use crate::system::processor::prefetch;
use crate::thread::Thread;

/// Something that may refer to heap objects. Derive it.
///
/// A field that the derive cannot see into does not compile:
///
/// ```compile_fail,E0277
/// # use perigord_runtime::*;
/// #[derive(Trace)]
/// struct Hidden(std::sync::Mutex<Value>);
/// ```
///
/// Nor does a destructor that could follow a reference:
///
/// ```compile_fail,E0119
/// # use perigord_runtime::*;
/// #[derive(Trace)]
/// struct Name(Gc<Str>);
///
/// impl Drop for Name {
///     fn drop(&mut self) {}
/// }
/// ```
///
/// # Safety
/// `trace` shows every reference that the value holds, and does nothing else to the engine.
#[diagnostic::on_unimplemented(message = "the collector cannot see into `{Self}`", note = "derive `Trace` for it")]
pub unsafe trait Trace {
    /// Traces each of its parts.
    fn trace(&self, tracer: &mut Tracer);

    /// False if no value of the type holds a reference.
    #[doc(hidden)]
    fn may_refer() -> bool
    where
        Self: Sized,
    {
        true
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// Marks young objects.
    Minor,
    /// Marks white objects, and leaves young ones to the next minor collection.
    Old,
    /// Marks both, and may end the marking of a cycle.
    Full,
    /// Marks nothing, and only lists the unmarked objects that it is shown.
    ListUnmarked,
    /// The same for all objects, for the verifier.
    ListAll,
}

const PREFETCH_DEPTH: usize = 16;
/// What scanning an object costs beside its size. All work is counted in bytes.
const OBJECT_WORK: usize = 32;
/// The holder of what a root shows, and of what several objects may share.
pub(super) const ROOT: usize = 0;
pub(super) const SHARED: usize = 1;

/// The collector, as the objects see it.
pub struct Tracer {
    pub(super) mode: Mode,
    pub(super) epoch: u32,
    /// Whether white objects are marked.
    pub(super) shades: bool,
    pub(super) backlog: Backlog,
    /// The cycle's, during a minor collection.
    pub(super) grey: Backlog,
    /// Objects that are being fetched into the cache before their marks are looked at, and the next place to use.
    arriving: ([usize; PREFETCH_DEPTH], usize),
    /// The work after which it stops.
    pub(super) budget: usize,
    object_work: usize,
    /// Bytes that were scanned besides the marked ones.
    pub(crate) extra_work: usize,
    pub(super) outside_bytes: usize,
    /// The object of a host's type that is being scanned.
    pub(super) holder: usize,
    /// Whether the marking ends in this pause. Only then can the slots of any holder be listed by their addresses.
    pub(super) is_atomic: bool,
    pub(super) weak_slots: Vec<*mut usize>,
    /// Whether the guest asked for a full collection.
    pub(crate) is_explicit: bool,
    /// Whether a weak entry has gone, or would have if its table were on the heap.
    pub(crate) has_cleared: bool,
    /// Copies of objects that were optimized away, and whether those are being scanned.
    pub(crate) scratch: Vec<Vec<u64>>,
    is_in_copy: bool,
    /// The collecting thread, for tracing the stacks of coroutines.
    pub(crate) thread: *const Thread,
    /// Whether the object that is being scanned can be written with no barrier, and all those that could.
    pub(super) met_bare_cell: bool,
    pub(super) unguarded: Vec<usize>,
    /// The `Rc`s with several owners that have been traced, and whether each has a bare cell.
    pub(super) shared: FxHashMap<usize, bool>,
    pub(super) takes_census: bool,
    /// Whether what Rust's locals refer to is kept, and the stack pointer as the pause began.
    pub(crate) keeps_locals: bool,
    pub(crate) stack_pointer: usize,
}

impl Tracer {
    pub(super) fn new(thread: &Thread, mode: Mode, backlog: Backlog) -> Tracer {
        Tracer {
            mode,
            // No object has this mark.
            epoch: if mode == Mode::ListAll { 2 } else { thread.heap.epoch.get() },
            shades: true,
            backlog,
            grey: Backlog::default(),
            arriving: Default::default(),
            budget: usize::MAX,
            object_work: 0,
            extra_work: 0,
            outside_bytes: 0,
            holder: ROOT,
            is_atomic: false,
            weak_slots: Vec::new(),
            is_explicit: false,
            has_cleared: false,
            scratch: Vec::new(),
            is_in_copy: false,
            thread,
            met_bare_cell: false,
            unguarded: Vec::new(),
            shared: FxHashMap::default(),
            takes_census: false,
            keeps_locals: false,
            stack_pointer: 0,
        }
    }

    pub(super) fn listing(thread: &Thread, mode: Mode, pending: Vec<usize>) -> Tracer {
        Tracer::new(thread, mode, Backlog { pending, ..Backlog::default() })
    }

    #[inline(always)]
    pub(super) fn only_lists(&self) -> bool {
        matches!(self.mode, Mode::ListUnmarked | Mode::ListAll)
    }

    /// Whether an object must show at once, and strongly, all that it holds.
    #[inline(always)]
    pub(crate) fn takes_all(&self) -> bool {
        self.only_lists() || self.is_in_copy
    }

    pub(super) fn into_list(self) -> Vec<usize> {
        self.backlog.pending
    }

    pub(super) fn work(&self) -> usize {
        self.object_work + self.extra_work
    }

    /// Counts memory outside the heap, which the object being traced owns, towards the limit on memory.
    #[inline]
    pub fn count(&mut self, bytes: usize) {
        self.outside_bytes = self.outside_bytes.saturating_add(bytes);
    }

    /// Counts marked bytes that cost nothing to mark.
    #[inline]
    pub(crate) fn count_text(&mut self, bytes: usize) {
        self.backlog.text_bytes += bytes;
    }

    pub(crate) fn count_weak_room(&mut self, bytes: usize) {
        self.backlog.weak_bytes += bytes;
    }

    /// Has every minor collection scan the object that is being scanned, since a store into it may come with no barrier.
    #[inline(always)]
    pub(crate) fn meet_bare_cell(&mut self) {
        self.met_bare_cell = true;
    }

    /// Traces cells whose stores are all followed by a barrier.
    #[inline(always)]
    pub(crate) fn trusting_barriers(&mut self, trace: impl FnOnce(&mut Tracer)) {
        let before = self.met_bare_cell;
        trace(self);
        self.met_bare_cell = before;
    }

    /// Traces references that keep a young object, but for which the cycle must not keep a white one.
    pub(crate) fn without_shading(&mut self, trace: impl FnOnce(&mut Tracer)) {
        self.take_arrivals();
        let before = std::mem::replace(&mut self.shades, false);
        trace(self);
        self.take_arrivals();
        self.shades = before;
    }

    pub(super) fn trace_shared(&mut self, address: usize, owners: usize, trace: &dyn Fn(&mut Tracer)) {
        if owners == 1 {
            return trace(self);
        }
        // What was traced without shading has still to be traced with it.
        let key = address ^ usize::from(self.shades);
        if let Entry::Vacant(entry) = self.shared.entry(key) {
            entry.insert(true);
            let holder = std::mem::replace(&mut self.holder, SHARED);
            self.trusting_barriers(|tracer| {
                tracer.met_bare_cell = false;
                trace(tracer);
                tracer.shared.insert(key, tracer.met_bare_cell);
            });
            self.holder = holder;
        }
        self.met_bare_cell |= self.shared[&key];
    }

    pub(crate) fn is_full(&self) -> bool {
        self.mode == Mode::Full
    }

    #[inline(always)]
    pub(crate) fn is_minor(&self) -> bool {
        self.mode == Mode::Minor
    }

    /// Whether what it is shown survives the cycle that is under way.
    pub(crate) fn marks_for_cycle(&self) -> bool {
        self.shades && !self.only_lists()
    }

    #[inline(always)]
    pub(super) fn header<'a>(&self, address: usize) -> &'a Header {
        // SAFETY: nothing that a tracer can be shown is freed while it marks.
        unsafe { Header::at(address) }
    }

    /// Whether the object is sure to survive this kind of collection.
    #[inline(always)]
    pub(crate) fn is_marked(&self, address: usize) -> bool {
        let header = self.header(address);
        header.is_marked(self.epoch) || self.mode == if header.is_old() { Mode::Minor } else { Mode::Old }
    }

    #[inline(always)]
    pub(crate) fn mark(&mut self, address: usize) {
        if !self.header(address).is_marked(self.epoch) {
            self.mark_new(address, true);
        }
    }

    /// Marks an object by the time that [`Tracer::drain`] returns. Marking waits on memory, so this asks for it early.
    #[inline(always)]
    pub(crate) fn mark_soon(&mut self, address: usize) {
        if self.only_lists() {
            return self.mark(address);
        }
        prefetch(address);
        let (arriving, next) = &mut self.arriving;
        *next = (*next + 1) % PREFETCH_DEPTH;
        let arrived = std::mem::replace(&mut arriving[*next], address);
        if arrived != 0 {
            self.mark(arrived);
        }
    }

    pub(super) fn take_arrivals(&mut self) {
        for arrived in std::mem::take(&mut self.arriving.0).into_iter().filter(|&address| address != 0) {
            self.mark(arrived);
        }
    }

    /// Marks an object whose contents are its owner's business.
    #[inline(always)]
    pub(crate) fn mark_leaf(&mut self, address: usize) {
        if !self.header(address).is_marked(self.epoch) {
            self.mark_new(address, false);
        }
    }

    #[inline]
    fn mark_new(&mut self, address: usize, scan: bool) {
        let header = self.header(address);
        let is_young = !header.is_old();
        let backlog = match self.mode {
            Mode::ListUnmarked | Mode::ListAll => return self.backlog.pending.push(address),
            Mode::Old if is_young => return,
            _ if is_young => &mut self.backlog,
            _ if !self.shades => return,
            Mode::Minor => &mut self.grey,
            Mode::Old | Mode::Full => &mut self.backlog,
        };
        backlog.marked_bytes += mark_object(address, header, self.epoch);
        if self.takes_census && is_young && header.words != 0 {
            backlog.survivors.push(address);
        }
        if scan {
            backlog.pending.push(address);
        }
    }

    /// Marks what some objects outside the heap refer to. They pass for marked themselves.
    pub(crate) fn scan_copies(&mut self, objects: &[usize]) {
        objects.iter().for_each(|&address| self.header(address).mark(self.epoch & 1));
        let (unguarded, holder) = (self.unguarded.len(), self.holder);
        self.is_in_copy = true;
        self.trusting_barriers(|tracer| objects.iter().for_each(|&address| tracer.scan(address)));
        (self.is_in_copy, self.holder) = (false, holder);
        self.unguarded.truncate(unguarded);
    }

    /// Scans an object that has just been marked.
    #[inline(always)]
    pub(super) fn scan_new(&mut self, address: usize) {
        self.scan_as(address, self.is_minor());
    }

    pub(super) fn scan(&mut self, address: usize) {
        self.scan_as(address, false);
    }

    #[inline(always)]
    fn scan_as(&mut self, address: usize, is_promoted: bool) {
        let header = self.header(address);
        self.object_work += OBJECT_WORK + 8 * usize::from(header.words);
        // SAFETY: the header says which type the live object has.
        unsafe {
            if !Thread::scan_built_in(header.kind(), address, is_promoted, self) {
                (self.met_bare_cell, self.holder) = (false, address);
                (header.type_info().trace)(address, self);
                self.holder = ROOT;
                if self.met_bare_cell {
                    self.unguarded.push(address);
                }
            }
        }
    }
}

/// Returns its size.
#[inline(always)]
pub(super) fn mark_object(address: usize, header: &Header, epoch: u32) -> usize {
    header.mark(epoch);
    match usize::from(header.words) * 8 {
        0 => large::size(address),
        size => {
            Space::mark_lines(address, size, epoch);
            size
        }
    }
}
