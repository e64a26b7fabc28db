//! Marking: how objects name what they refer to, and the work list that follows them.

use std::collections::hash_map::Entry;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::heap::header::{Header, YOUNG};
use crate::heap::mutator::{Mutator, WeakTable};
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
    Minor,
    Full,
    /// Marks nothing, and only lists the young objects that it is shown.
    ListYoung,
    /// The same for all objects, for the verifier.
    ListAll,
}

const PREFETCH_DEPTH: usize = 16;

/// The collector, as the objects see it.
pub struct Tracer {
    mode: Mode,
    epoch: u32,
    pending: Vec<usize>,
    /// Objects that are being fetched into the cache before their marks are looked at, and the next place to use.
    arriving: ([usize; PREFETCH_DEPTH], usize),
    pub(super) marked_bytes: usize,
    /// Bytes that were scanned besides the marked ones, which sets the pace of minor collections.
    pub(crate) extra_work: usize,
    /// Those of the marked bytes that are text, which costs nothing to mark.
    pub(crate) text_bytes: usize,
    pub(super) outside_bytes: usize,
    pub(super) weak_slots: Vec<*mut usize>,
    /// They are marked, and so outlive the tracer.
    pub(super) weak_objects: Vec<&'static dyn WeakTable>,
    /// Whether the guest asked for this collection.
    pub(crate) is_explicit: bool,
    /// Copies of objects that were optimized away.
    pub(crate) scratch: Vec<Vec<u64>>,
    /// The collecting thread, for tracing the stacks of coroutines.
    pub(crate) thread: *const Thread,
    /// Whether the object that is being scanned can be written with no barrier, and all those that could.
    pub(super) met_bare_cell: bool,
    pub(super) unguarded: Vec<usize>,
    /// The `Rc`s with several owners that have been traced, and whether each has a bare cell.
    shared: FxHashMap<usize, bool>,
    /// For the census, if one is taken: the objects that it marks.
    pub(super) survivors: Option<Vec<usize>>,
    /// If Rust's locals are to be kept: the memory that may hold them, and the stack pointer as the collection began.
    pub(crate) locals: Option<Vec<Range<usize>>>,
    pub(crate) stack_pointer: usize,
}

impl Tracer {
    pub(super) fn new(thread: *const Thread, mode: Mode, epoch: u32, pending: Vec<usize>) -> Tracer {
        let (weak_slots, weak_objects) = (Vec::new(), Vec::new());
        Tracer {
            mode,
            epoch,
            pending,
            arriving: Default::default(),
            marked_bytes: 0,
            extra_work: 0,
            text_bytes: 0,
            outside_bytes: 0,
            weak_slots,
            weak_objects,
            is_explicit: false,
            scratch: Vec::new(),
            thread,
            met_bare_cell: false,
            unguarded: Vec::new(),
            shared: FxHashMap::default(),
            survivors: None,
            locals: None,
            stack_pointer: 0,
        }
    }

    /// No object has the mark of its epoch.
    pub(super) fn listing(thread: &Thread, mode: Mode, list: Vec<usize>) -> Tracer {
        Tracer::new(thread, mode, 2, list)
    }

    #[inline(always)]
    fn only_lists(&self) -> bool {
        matches!(self.mode, Mode::ListYoung | Mode::ListAll)
    }

    pub(super) fn into_list(self) -> Vec<usize> {
        self.pending
    }

    /// Counts memory outside the heap, which the object being traced owns, towards the limit on memory.
    #[inline]
    pub fn count(&mut self, bytes: usize) {
        self.outside_bytes += bytes;
    }

    /// Has the object that is being scanned stay on the remembered list, since a store into it may come with no barrier.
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

    pub(super) fn trace_shared(&mut self, address: usize, owners: usize, trace: &dyn Fn(&mut Tracer)) {
        if owners == 1 {
            return trace(self);
        }
        if let Entry::Vacant(entry) = self.shared.entry(address) {
            entry.insert(true);
            self.trusting_barriers(|tracer| {
                tracer.met_bare_cell = false;
                trace(tracer);
                tracer.shared.insert(address, tracer.met_bare_cell);
            });
        }
        self.met_bare_cell |= self.shared[&address];
    }

    pub(crate) fn is_full(&self) -> bool {
        self.mode == Mode::Full
    }

    #[inline(always)]
    pub(crate) fn is_marked(&self, address: usize) -> bool {
        // SAFETY: nothing is freed while a collection marks.
        unsafe { Header::at(address) }.is_marked(self.epoch)
    }

    #[inline(always)]
    pub(crate) fn mark(&mut self, address: usize) {
        if !self.is_marked(address) {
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

    /// Marks an object whose contents are its owner's business.
    #[inline(always)]
    pub(crate) fn mark_leaf(&mut self, address: usize) {
        if !self.is_marked(address) {
            self.mark_new(address, false);
        }
    }

    #[inline]
    fn mark_new(&mut self, address: usize, scan: bool) {
        // SAFETY: nothing is freed while a collection marks.
        let header = unsafe { Header::at(address) };
        if self.only_lists() {
            if self.mode == Mode::ListAll || header.age.get() == YOUNG {
                self.pending.push(address);
            }
            return;
        }
        header.mark(self.epoch);
        let size = usize::from(header.words) * 8;
        if size == 0 {
            self.marked_bytes += Space::large_size(address);
        } else {
            self.marked_bytes += size;
            Space::mark_lines(address, size);
            if let Some(survivors) = &mut self.survivors {
                survivors.push(address);
            }
        }
        if scan {
            self.pending.push(address);
        }
    }

    pub(super) fn weak_slot(&mut self, address: usize, slot: *mut usize) {
        if self.is_full() { self.weak_slots.push(slot) } else { self.mark(address) }
    }

    /// Has a marked object looked at again once all that is strongly reachable is known.
    pub(crate) fn defer(&mut self, table: &(dyn WeakTable + 'static)) {
        // SAFETY: nothing is freed while a collection marks.
        self.weak_objects.push(unsafe { &*std::ptr::from_ref(table) });
    }

    /// Marks what some objects outside the heap refer to. They pass for marked themselves.
    pub(crate) fn scan_copies(&mut self, objects: &[usize]) {
        // SAFETY: each copy starts with a header.
        objects.iter().for_each(|&address| unsafe { Header::at(address) }.mark(self.epoch & 1));
        let unguarded = self.unguarded.len();
        self.trusting_barriers(|tracer| objects.iter().for_each(|&address| tracer.scan(address)));
        self.unguarded.truncate(unguarded);
    }

    /// Marks everything that the marked objects reach.
    pub(super) fn drain(&mut self) {
        self.drain_with(|_, _| {});
    }

    /// The same, and calls `scanned` for each object on the way, which may mark more.
    pub(super) fn drain_with(&mut self, mut scanned: impl FnMut(&mut Tracer, usize)) {
        loop {
            for arrived in std::mem::take(&mut self.arriving.0).into_iter().filter(|&address| address != 0) {
                self.mark(arrived);
            }
            if self.pending.is_empty() {
                return;
            }
            while let Some(address) = self.pending.pop() {
                self.scan(address);
                scanned(self, address);
            }
        }
    }

    #[inline(always)]
    pub(super) fn scan(&mut self, address: usize) {
        // SAFETY: the header says which type the live object has.
        unsafe {
            let header = Header::at(address);
            if !Thread::scan_built_in(header.kind(), address, self) {
                self.met_bare_cell = false;
                (header.type_info().trace)(address, self);
                if self.met_bare_cell {
                    self.unguarded.push(address);
                }
            }
        }
    }
}
