//! The arena that holds one source's nodes. It goes when the last function or closure made from it does.

use std::cell::{Cell, OnceCell, RefCell};
use std::mem::needs_drop;
use std::ops::Range;

use bumpalo::Bump;
use perigord_macros::Fields;
use perigord_method::Reflect;
use smallvec::SmallVec;

use crate::core::function::closure::Closure;
use crate::core::function::target::{CallTarget, Native, NativeBody, Signature};
use crate::core::hooks::Observed;
use crate::core::nodes::child::{Child, Slice};
use crate::core::nodes::operand::Operand;
use crate::core::nodes::part::Visitor;
use crate::core::nodes::tags::Tags;
use crate::core::nodes::{Expression, Node, Statement};
use crate::core::profiles::reading::Generalize;
use crate::core::value::Value;
use crate::heap::pointer::Gc;
use crate::heap::trace::{Trace, Tracer};
use crate::heap_type;
use crate::thread::Thread;

/// Room for a statement or two. An idle engine has an arena for its library, and one for each script.
const FIRST_ARENA_BYTES: usize = 448;
/// An arena is charged for this much more than it uses.
const CHARGED_AHEAD: usize = 1024;

/// Anything in the arena that has a destructor.
trait Droppable {}
impl<T> Droppable for T {}

/// The nodes and functions of one source.
#[derive(Fields)]
pub struct Unit {
    /// In the arena.
    name: &'static str,
    nodes: RefCell<SmallVec<[&'static dyn Node; 4]>>,
    targets: RefCell<SmallVec<[Gc<CallTarget>; 2]>>,
    kept: RefCell<SmallVec<[Value; 4]>>,
    droppable: RefCell<Vec<*mut dyn Droppable>>,
    arena: Bump,
    /// What it counts for towards the limit on memory.
    bytes: Cell<usize>,
    /// The part of that which is the arena and the list of nodes.
    room: Cell<usize>,
    pub(super) tags: OnceCell<Box<Tags>>,
}
heap_type!(Unit);

impl Unit {
    /// The name of its source.
    pub fn name(&self) -> &str {
        self.name
    }

    /// All that has been charged for it.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes.get()
    }

    /// Its functions, in the order in which they were made.
    pub fn targets(&self) -> Vec<Gc<CallTarget>> {
        self.targets.borrow().to_vec()
    }

    /// The addresses of the part of its arena that holds this one, if any does.
    pub(crate) fn chunk_around(&self, address: usize) -> Option<Range<usize>> {
        self.find_chunk(|chunk| chunk.contains(&address))
    }

    pub(crate) fn find_chunk(&self, is_wanted: impl Fn(&Range<usize>) -> bool) -> Option<Range<usize>> {
        // SAFETY: nothing is allocated meanwhile, and only the bounds are looked at.
        let chunks = unsafe { self.arena.iter_allocated_chunks_raw() };
        chunks.map(|(start, length)| start.addr()..start.addr() + length).find(is_wanted)
    }
}

// SAFETY: it shows every reference and every child that it holds.
unsafe impl Trace for Unit {
    fn trace(&self, tracer: &mut Tracer) {
        let (targets, kept) = (self.targets.borrow(), self.kept.borrow());
        tracer.count(self.bytes.get() + size_of_val(&targets[..]) + size_of_val(&kept[..]));
        targets[..].trace(tracer);
        kept[..].trace(tracer);
        self.nodes.borrow().iter().for_each(|node| NodeReferences(*node).trace(tracer));
    }
}

/// The references of one node, without those of its children.
struct NodeReferences<'a>(&'a dyn Node);

// SAFETY: a node shows its visitor every reference that it holds.
unsafe impl Trace for NodeReferences<'_> {
    fn trace(&self, tracer: &mut Tracer) {
        self.0.visit(tracer);
    }
}

impl Visitor for Tracer {
    fn references(&mut self, holder: &dyn Trace) {
        holder.trace(self);
    }
}

impl Drop for Unit {
    fn drop(&mut self) {
        for item in self.droppable.get_mut().drain(..) {
            // SAFETY: each was put in the arena once, and nothing runs the unit's nodes any more.
            unsafe { item.drop_in_place() };
        }
    }
}

/// Makes the nodes and functions of a unit. Nothing here is a safepoint, and nothing roots the unit: make a closure of
/// one of its functions, and hold that, before guest code runs.
#[derive(Clone, Copy)]
pub struct Nodes<'a> {
    thread: &'a Thread,
    unit: Gc<Unit>,
}

impl<'a> Nodes<'a> {
    /// Starts a unit for the source of this name.
    pub fn new(thread: &'a Thread, name: &str) -> Self {
        let arena = Bump::with_capacity(FIRST_ARENA_BYTES);
        let unit = thread.alloc_boxed(Unit {
            // SAFETY: the arena's contents never move, and the name is lent only with the unit.
            name: unsafe { &*std::ptr::from_ref(arena.alloc_str(name)) },
            nodes: RefCell::default(),
            targets: RefCell::default(),
            kept: RefCell::default(),
            droppable: RefCell::default(),
            arena,
            bytes: Cell::new(0),
            room: Cell::new(0),
            tags: OnceCell::new(),
        });
        thread.on_new_unit(unit);
        Nodes { thread, unit }
    }

    /// Adds to a unit whose code may be running, as a node does that rewrites itself.
    pub fn of(thread: &'a Thread, unit: Gc<Unit>) -> Self {
        Nodes { thread, unit }
    }

    /// The engine that the unit is in.
    pub fn thread(self) -> &'a Thread {
        self.thread
    }

    /// The unit that is being added to.
    pub fn unit(self) -> Gc<Unit> {
        self.unit
    }

    /// Moves a node to the arena. The reference is good for as long as the unit lives, so only the unit's own nodes and
    /// functions may keep it.
    #[inline]
    #[expect(clippy::should_implement_trait, reason = "it adds a node to a unit, and is no sum")]
    pub fn add<T: Node>(self, node: T) -> &'static T {
        let node: *mut T = self.unit.arena.alloc(node);
        if needs_drop::<T>() {
            self.unit.droppable.borrow_mut().push(node);
        }
        // SAFETY: see above.
        let node = unsafe { &*node };
        self.register(node);
        node
    }

    /// Moves a part that a node gains while it runs to the arena. The node shows it to visitors.
    pub(crate) fn add_part<T>(self, part: T) -> &'static T {
        const { assert!(!needs_drop::<T>()) };
        let part: *const T = self.unit.arena.alloc(part);
        self.charge_growth();
        // SAFETY: as for a node.
        unsafe { &*part }
    }

    /// Counts memory that goes when the unit does, such as a syntax tree. Nodes are counted already.
    pub fn charge(self, bytes: usize) {
        self.unit.bytes.set(self.unit.bytes.get() + bytes);
        self.thread.charge(bytes);
    }

    /// The arena doubles, and its pages cost nothing until they are used, so only a little of the unused part counts.
    #[inline]
    fn charge_growth(self) {
        let (arena, charged) = (&self.unit.arena, self.unit.room.get());
        let nodes = self.unit.nodes.borrow().len() * size_of::<&dyn Node>();
        let used = arena.allocated_bytes() - arena.chunk_capacity() + nodes;
        if used > charged {
            let room = used + CHARGED_AHEAD;
            self.unit.room.set(room);
            self.charge(room - charged);
            self.thread.took_from_system(2 * (room - charged));
        }
    }

    fn register(self, node: &'static dyn Node) {
        self.unit.nodes.borrow_mut().push(node);
        self.charge_growth();
        if !self.thread.options.engine.specialization {
            node.visit(&mut Generalize);
        }
        // A young unit will be traced whole. An old one need not be traced again for one node.
        if self.unit.header().is_old() && self.thread.tenure_finding_cells(&NodeReferences(node)) {
            self.thread.wrote(self.unit);
        }
    }

    /// Adds a node, as a child.
    pub fn expression(self, node: impl Expression) -> Child<dyn Expression> {
        Child::new(self.add(node))
    }

    /// Adds a node, as an operand.
    pub fn operand(self, node: impl Expression) -> Operand {
        Operand::node(self.expression(node))
    }

    /// Adds a node, as a child.
    pub fn statement(self, node: impl Statement) -> Child<dyn Statement> {
        Child::new(self.add(node))
    }

    /// Moves a list to the arena, for a node of this unit.
    pub fn slice<T: Reflect + 'static>(self, items: impl IntoIterator<Item = T>) -> Slice<T> {
        // Making an item may add nodes, so the items are all made before the arena is asked for room.
        let mut made = SmallVec::<[T; 4]>::new();
        items.into_iter().for_each(|item| made.push(item));
        let items: *mut [T] = self.unit.arena.alloc_slice_fill_iter(made);
        self.charge_growth();
        if needs_drop::<T>() {
            let each = (0..items.len()).map(|index| items.cast::<T>().wrapping_add(index) as *mut dyn Droppable);
            self.unit.droppable.borrow_mut().extend(each);
        }
        // SAFETY: a `Slice` lends its items only for as long as it is borrowed itself.
        Slice { items: unsafe { &*items } }
    }

    /// Keeps a value alive for as long as the unit lives. A node's own [`Part`](crate::Part)s need no keeping.
    pub fn keep(self, value: Value) {
        if self.unit.header().is_old() {
            self.thread.tenure(&value);
        }
        self.unit.kept.borrow_mut().push(value);
    }

    /// A function. If its body ends without returning, it returns no value.
    pub fn target(self, signature: Signature, body: Child<dyn Statement>) -> Gc<CallTarget> {
        let (body, native_room) = self.with_stack_check(body);
        let target = self.add_target(signature, body, false, None);
        target.native_room.set(native_room);
        self.thread.on_new_body(target);
        target
    }

    /// The code of a function written in Rust, whose closures have `captures` variables.
    pub fn native_target(self, name: &str, captures: usize, function: Native) -> Gc<CallTarget> {
        let signature = Signature { name: name.into(), captures, variadic: true, ..Signature::default() };
        self.add_target(signature, self.noted_body(self.statement(NativeBody { function }), name), true, None)
    }

    /// A function written in Rust.
    pub fn native(self, name: &str, function: Native) -> Gc<Closure> {
        Closure::new(self.thread, self.native_target(name, 0, function))
    }

    /// A copy, which has its original's nodes until the language replaces them.
    pub(crate) fn copy_of(self, original: Gc<CallTarget>) -> Gc<CallTarget> {
        self.add_target(original.signature(), Child::new(original.body().target()), false, Some(original))
    }

    fn add_target(
        self,
        signature: Signature,
        body: Child<dyn Statement>,
        native: bool,
        original: Option<Gc<CallTarget>>,
    ) -> Gc<CallTarget> {
        let target = CallTarget::new(self.thread, self.unit, signature, body, native, original);
        if self.unit.header().is_old() {
            self.thread.tenure_object(target.address());
        }
        self.unit.targets.borrow_mut().push(target);
        target
    }
}
