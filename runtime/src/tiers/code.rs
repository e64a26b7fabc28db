//! Pieces of code from compilation to release, and what they depend on.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use perigord_graph::Reason;
use perigord_graph::abi::{MachineCode, SiteKind};
use perigord_method::{Ceiling, Effects, Points};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::core::assumption::WATCHED;
use crate::core::coroutine::Coroutine;
use crate::core::function::counters::{Compilable, Tier};
use crate::core::function::target::CallTarget;
use crate::heap::header::is_instance;
use crate::heap::pointer::Gc;
use crate::heap::trace::Tracer;
use crate::objects::object::property::{Property, Watching};
use crate::objects::object::shape::Shape;
use crate::thread::Thread;
use crate::tiers::guesses::Burst;
use crate::tiers::hooks::Witness;
use crate::tiers::{Cause, Job, Paused};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Status {
    Compiling,
    /// Calls lead to it.
    Linked,
    /// No call leads to it any more, but its activations go on.
    Unlinked,
    /// Each activation deoptimizes as it is returned to.
    Invalid,
}

pub(crate) struct Code {
    pub(crate) id: u64,
    pub(crate) name: String,
    pub(crate) job: Job,
    pub(crate) target: Gc<CallTarget>,
    /// In the target, or in one of its unit's nodes.
    pub(crate) owner: *const Compilable,
    pub(crate) is_loop: bool,
    pub(crate) tier: Tier,
    pub(crate) status: Cell<Status>,
    /// Between two slices of its evaluation.
    pub(crate) paused: Cell<Option<Paused>>,
    /// After the last.
    pub(crate) evaluated: OnceCell<(Points, Vec<Cause>)>,
    pub(crate) references: RefCell<Vec<usize>>,
    /// Grows while the interpreter keeps running what waits to be compiled.
    pub(crate) heat: Arc<AtomicU64>,
    pub(crate) installed: OnceCell<(usize, MachineCode)>,
    /// Whether the cycle that is under way found an activation.
    pub(crate) on_stack: Cell<bool>,
    /// What it counts for towards the limit on memory.
    pub(crate) bytes: Cell<usize>,
    /// How many more of its guesses may fail before it is discarded.
    pub(crate) spare_guesses: Cell<usize>,
    pub(crate) burst: Burst,
}

impl Code {
    pub(crate) fn points(&self) -> &Points {
        &self.evaluated.get().expect("code that is installed was evaluated").0
    }

    pub(crate) fn cause(&self, reason: Reason) -> Cause {
        self.evaluated.get().expect("code that is installed was evaluated").1[reason.0 as usize]
    }

    /// Only code that is compiling or linked may ask: its target is alive.
    pub(crate) fn owner(&self) -> &Compilable {
        // SAFETY: code is invalidated before its target is swept.
        unsafe { &*self.owner }
    }
}

enum Dependent {
    Code(Weak<Code>),
    Property(Gc<Property>),
}

/// A piece of code, and the index of one of its sites.
pub(crate) type ReturnSite = (Rc<Code>, usize);

/// All that a walk needs to pass over a compiled frame. Its size is 0 if there is none.
#[derive(Clone, Copy, Default)]
pub(crate) struct Outline {
    pub(crate) size: u32,
    pub(crate) activations: u32,
    /// The site of the newest.
    pub(crate) innermost: u32,
    /// How many of those no tail call has replaced, and the bits of all their sites.
    pub(crate) calls: u32,
    pub(crate) sites: u32,
}

const OUTLINES: usize = 512;

/// A direct-mapped cache, by return address.
type Outlines = [Cell<(usize, Outline)>; OUTLINES];

#[derive(Default)]
pub(crate) struct Registry {
    pub(crate) next_id: Cell<u64>,
    pub(crate) by_id: RefCell<FxHashMap<u64, Rc<Code>>>,
    pub(crate) by_address: RefCell<BTreeMap<usize, Rc<Code>>>,
    /// The code and site of each return address that a stack walk has met since code was last freed.
    by_return_address: RefCell<FxHashMap<usize, Option<ReturnSite>>>,
    outlines: OnceCell<Box<Outlines>>,
    /// By a frame's stack pointer: the landing that it was made to return to, and the return address that it had.
    diverted: RefCell<FxHashMap<usize, (RangeInclusive<usize>, usize)>>,
    unreachable: RefCell<Vec<Rc<Code>>>,
    /// By the address of a watch byte. An entry may outlive its byte, which at worst invalidates needlessly.
    dependents: RefCell<FxHashMap<usize, SmallVec<[Dependent; 1]>>>,
}

impl Registry {
    /// The site of the frame with this stack pointer and return address. None if that is not in compiled code.
    pub(crate) fn site_of_frame(&self, stack_pointer: usize, address: usize) -> Option<ReturnSite> {
        self.site_returned_to(address).or_else(|| {
            let diverted = self.diverted.borrow();
            self.site_returned_to(diverted.get(&stack_pointer).filter(|(landing, _)| landing.contains(&address))?.1)
        })
    }

    #[inline(always)]
    pub(crate) fn outline(&self, address: usize) -> Option<Outline> {
        let (known, outline) = self.outlines.get()?[address % OUTLINES].get();
        (known == address).then_some(outline)
    }

    pub(crate) fn keep_outline(&self, address: usize, outline: Outline) {
        // Frames that were diverted from different sites have the same return address.
        if self.diverted.borrow().is_empty() {
            let outlines = self.outlines.get_or_init(|| Box::new(std::array::from_fn(|_| Cell::default())));
            outlines[address % OUTLINES].set((address, outline));
        }
    }

    /// Hears that the frames in a range of memory have been moved by this distance.
    pub(crate) fn move_frames(&self, range: &Range<usize>, distance: usize) {
        let mut diverted = self.diverted.borrow_mut();
        if !diverted.is_empty() {
            let moved: Vec<_> = diverted.extract_if(|pointer, _| range.contains(pointer)).collect();
            diverted.extend(moved.into_iter().map(|(pointer, entry)| (pointer.wrapping_add(distance), entry)));
        }
    }

    fn site_returned_to(&self, address: usize) -> Option<ReturnSite> {
        if let Some(known) = self.by_return_address.borrow().get(&address) {
            return known.clone();
        }
        let search = || {
            let codes = self.by_address.borrow();
            let (start, code) = codes.range(..address).next_back()?;
            let offset = u32::try_from(address - start).ok()?;
            let site = code.installed.get()?.1.sites.binary_search_by_key(&offset, |site| site.offset).ok()?;
            Some((code.clone(), site))
        };
        self.by_return_address.borrow_mut().entry(address).or_insert_with(search).clone()
    }
}

impl Thread {
    pub(crate) fn register_code(&self, code: &Rc<Code>, watches: &[usize]) {
        self.jit.codes.by_id.borrow_mut().insert(code.id, code.clone());
        for &watch in watches {
            // SAFETY: the evaluator read this byte's owner since the last safepoint.
            self.add_dependent(unsafe { &*(watch as *const Cell<u8>) }, Dependent::Code(Rc::downgrade(code)));
        }
        for &object in &*code.references.borrow() {
            // SAFETY: as above. Only the header is looked at, so the type does not matter.
            self.tenure(&unsafe { Gc::<CallTarget>::from_address(object) });
        }
    }

    /// Invalidates the code of a function and of its loops, but not of the callers that inlined it.
    pub(crate) fn invalidate_own_code(&self, target: Gc<CallTarget>, reason: &str) {
        let mut codes: Vec<_> = self.jit.codes.by_id.borrow().values().cloned().collect();
        codes.retain(|code| code.target == target);
        codes.sort_unstable_by_key(|code| code.id);
        codes.iter().for_each(|code| self.invalidate(code, reason));
    }

    pub(crate) fn code_bytes(&self) -> usize {
        self.jit.codes.by_id.borrow().values().map(|code| code.bytes.get()).sum()
    }

    fn add_dependent(&self, watch: &Cell<u8>, dependent: Dependent) {
        watch.set(watch.get() | WATCHED);
        self.jit.codes.dependents.borrow_mut().entry(watch.as_ptr() as usize).or_default().push(dependent);
    }

    #[cold]
    pub(super) fn invalidate_dependents(&self, watch: &Cell<u8>, reason: &str) {
        watch.set(watch.get() & !WATCHED);
        let dependents = self.jit.codes.dependents.borrow_mut().remove(&(watch.as_ptr() as usize));
        for dependent in dependents.into_iter().flatten() {
            match dependent {
                Dependent::Property(property) => property.outdate(self, reason),
                Dependent::Code(code) => {
                    let Some(code) = code.upgrade().filter(|code| code.status.get() != Status::Invalid) else {
                        continue;
                    };
                    if self.options.engine.trace_assumptions {
                        tracing::info!(target: "engine", "assumption broke {}: {reason}{}", code.name, self.backtrace());
                    }
                    self.invalidate(&code, reason);
                }
            }
        }
    }

    /// Stops calls from reaching the code.
    pub(crate) fn discard(&self, code: &Code, reason: &str) {
        self.note_discard(code, reason);
        match code.status.replace(Status::Unlinked) {
            Status::Compiling => {
                code.paused.take();
                code.owner().cancel(self);
            }
            Status::Linked => {
                self.statistics.borrow_mut().invalidations += 1;
                self.note_discarded(&code.target, reason);
                if self.options.engine.trace_compilation {
                    tracing::info!(target: "engine", "discarded {}: {reason}", code.name);
                }
                code.owner().unlink(self, &code.name);
            }
            other => code.status.set(other),
        }
    }

    /// Stops its activations too.
    pub(crate) fn invalidate(&self, code: &Code, reason: &str) {
        Ceiling::require(Effects::Invalidates, "invalidates compiled code");
        self.discard(code, reason);
        if code.status.replace(Status::Invalid) != Status::Invalid
            && let (Some((address, machine)), Some(space)) = (code.installed.get(), self.jit.space.get())
            && space.borrow_mut().patch(*address, &machine.invalidation).is_err()
        {
            let [start, end] = [machine.landing.start, machine.landing.end].map(|offset| address + offset as usize);
            self.divert_returns(code, start..=end);
        }
    }

    /// Where the system refuses to let code be written, this finds each of its frames, on every stack, and has it return
    /// to the code's landing.
    #[cold]
    fn divert_returns(&self, code: &Code, landing: RangeInclusive<usize>) {
        let coroutines = self.collector().instances::<Coroutine>();
        let stacks = coroutines.iter().map(|coroutine| &coroutine.stack).chain([&self.stacks.main]);
        for frame in stacks.flat_map(|stack| self.compiled_frames_of(stack)) {
            // A poll looks for itself whether its code is still valid.
            if frame.code.id == code.id && matches!(frame.site().kind, SiteKind::Call(_)) {
                // SAFETY: a frame's return address is below its stack pointer, and the landing finishes any call's site.
                let original = unsafe { (frame.stack_pointer as *mut usize).sub(1).replace(*landing.start()) };
                self.jit.codes.diverted.borrow_mut().insert(frame.stack_pointer, (landing.clone(), original));
            }
        }
    }

    /// Code holds strongly those of its constants that keep no guest object alive. A cache that has moved on from a shape
    /// then does not take with it the code that still tests for that shape.
    pub(crate) fn trace_code(&self, tracer: &mut Tracer) {
        for code in self.jit.codes.by_id.borrow().values().filter(|code| code.status.get() != Status::Invalid) {
            for &object in &*code.references.borrow() {
                // SAFETY: code that is not invalid has had no constant collected.
                if unsafe { is_instance::<Shape>(object) || is_instance::<Property>(object) } {
                    tracer.mark(object);
                }
            }
        }
    }

    /// After the marking of a cycle: invalidates code whose constants died, and sets aside code that nothing can reach.
    pub(crate) fn forget_dead_code(&self, tracer: &Tracer) {
        let registry = &self.jit.codes;
        let codes: Vec<_> = registry.by_id.borrow().values().cloned().collect();
        for code in codes {
            let on_stack = code.on_stack.take();
            let has_lost_constant = || code.references.borrow().iter().any(|&object| !tracer.is_marked(object));
            if code.status.get() != Status::Invalid && has_lost_constant() {
                let is_orphan = code.status.get() == Status::Linked && !tracer.is_marked(code.target.address());
                self.jit.orphans.update(|orphans| orphans + u64::from(is_orphan));
                let reason = "one of its constants was collected";
                if on_stack { self.invalidate(&code, reason) } else { self.discard(&code, reason) }
            }
            if !on_stack && matches!(code.status.get(), Status::Unlinked | Status::Invalid) {
                code.status.set(Status::Invalid);
                registry.by_id.borrow_mut().remove(&code.id);
                registry.unreachable.borrow_mut().push(code);
            }
        }
        registry.dependents.borrow_mut().retain(|_, dependents| {
            dependents.retain(|dependent| match dependent {
                Dependent::Code(code) => code.upgrade().is_some_and(|code| code.status.get() != Status::Invalid),
                Dependent::Property(property) => tracer.is_marked(property.address()),
            });
            !dependents.is_empty()
        });
    }

    /// Frees one piece of the code that nothing can reach. Gives the work, or none if there was none.
    pub(crate) fn free_some_code(&self) -> Option<usize> {
        let registry = &self.jit.codes;
        let code = registry.unreachable.borrow_mut().pop()?;
        if let (Some((address, machine)), Some(space)) = (code.installed.get(), self.jit.space.get()) {
            registry.by_address.borrow_mut().remove(address);
            if !registry.by_return_address.take().is_empty() {
                registry.outlines.get().into_iter().for_each(|all| all.iter().for_each(|entry| _ = entry.take()));
            }
            let end = address + machine.landing.end as usize;
            registry.diverted.borrow_mut().retain(|_, (landing, _)| *landing.end() != end);
            space.borrow_mut().release(*address);
        }
        Some(code.bytes.get())
    }
}

impl Watching for Thread {
    fn watch_for(&self, property: Gc<Property>, watch: &Cell<u8>) {
        self.add_dependent(watch, Dependent::Property(property));
    }
}
