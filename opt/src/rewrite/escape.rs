//! Partial escape analysis: an allocation is put off until its address is really needed, on each path separately.
//!
//! Until then the object is *virtual*. Its address is an [`Op::Virtual`], its stores are kept as a list of fields that
//! answers its loads, and frame states say how to rebuild it. A virtual object may point to a real one, never the other
//! way round. A real copy is fresh, so it needs no barrier.

mod headers;
mod merges;
mod object;

use std::rc::Rc;

use perigord_graph::entity::{EntityRef, SecondaryMap};
use perigord_graph::{Access, BinaryOp, Block, Cfg, Graph, Op, State, Value, VirtualObject};
use rustc_hash::FxHashMap;

use super::{Mode, Path, Rewriter};
pub(super) use merges::Liveness;
use object::{Field, Object};

/// The largest object that is kept virtual, in bytes. Each state that reaches it lists all its fields.
const MAX_VIRTUAL_SIZE: u32 = 768;
/// The most objects that one path follows at a time. Further allocations stay as they are.
const MAX_FOLLOWED: usize = 96;

#[derive(Clone)]
enum Content {
    Virtual(Rc<Object>),
    Real(Value),
}

#[derive(Clone)]
struct Slot {
    name: u32,
    /// The position of the last old block that uses a value that points into the object.
    live_until: usize,
    content: Content,
}

/// The allocations that one path has put off.
#[derive(Clone, Default)]
pub(super) struct Objects {
    /// Sorted by name.
    slots: Vec<Slot>,
    /// Bytes that were not allocated, and are not charged yet.
    uncharged: u32,
}

impl Objects {
    fn index(&self, name: u32) -> Option<usize> {
        self.slots.binary_search_by_key(&name, |slot| slot.name).ok()
    }

    fn slot(&self, name: u32) -> &Slot {
        &self.slots[self.index(name).expect("a live object is followed")]
    }

    fn slot_mut(&mut self, name: u32) -> &mut Slot {
        let index = self.index(name).expect("a live object is followed");
        &mut self.slots[index]
    }

    fn get(&self, name: u32) -> Option<&Rc<Object>> {
        match &self.slot(name).content {
            Content::Virtual(object) => Some(object),
            Content::Real(_) => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Escape {
    is_on: bool,
    charges: bool,
    /// Lower names belong to objects that an earlier pass removed, and that only states mention.
    first_name: u32,
    next_name: u32,
    /// For each old value, the position of the last block that uses it.
    last_uses: Vec<u32>,
    addresses: FxHashMap<(u32, i32), Value>,
    lessons: headers::Lessons,
}

impl Escape {
    pub fn new(old: &Graph, cfg: &Cfg, mode: Mode) -> Self {
        let Mode::Escape { charge } = mode else { return Self::default() };
        let names = old.states.values().flat_map(|state| &state.objects).map(|object| object.object + 1);
        let first_name = names.max().unwrap_or(0);
        Self {
            is_on: true,
            charges: charge,
            first_name,
            next_name: first_name,
            last_uses: last_uses(old, cfg),
            ..Self::default()
        }
    }

    #[inline]
    pub fn is_on(&self) -> bool {
        self.is_on
    }

    fn fresh_name(&mut self) -> u32 {
        self.next_name += 1;
        self.next_name - 1
    }
}

fn last_uses(graph: &Graph, cfg: &Cfg) -> Vec<u32> {
    let mut values = vec![0; graph.ops.len()];
    let mut states: SecondaryMap<State, u32> = SecondaryMap::with_capacity(graph.states.len());
    for (position, &block) in (0..).zip(&cfg.order) {
        let data = &graph.blocks[block];
        let mut note = |operand: Value| values[operand.index()] = position;
        data.body.iter().for_each(|&value| graph.ops[value].for_each_operand(&mut note));
        data.terminator.for_each_operand(note);
        for mut next in data.body.iter().map(|&value| graph.ops[value].state()).chain([data.terminator.state()]) {
            while let Some(state) = next.filter(|&state| states[state] != position) {
                states[state] = position;
                next = graph.states[state].parent;
            }
        }
    }
    for (state, data) in graph.states.iter() {
        data.own_values().for_each(|value| values[value.index()] = values[value.index()].max(states[state]));
    }
    values
}

impl Rewriter<'_> {
    /// The object that a new value points into and the offset, if this pass has put off its allocation on some path.
    #[inline]
    pub(super) fn address_in(&self, value: Value) -> Option<(u32, i32)> {
        match self.out.graph().ops[value] {
            Op::Virtual { object, offset } if self.escape.is_on && object >= self.escape.first_name => {
                Some((object, offset))
            }
            _ => None,
        }
    }

    /// The same, if the object is still virtual on this path.
    fn virtual_in(&self, path: &Path, value: Value) -> Option<(u32, i32)> {
        self.address_in(value).filter(|&(name, _)| path.objects.get(name).is_some())
    }

    fn address(&mut self, object: u32, offset: i32) -> Value {
        let entry = self.out.entry();
        *self
            .escape
            .addresses
            .entry((object, offset))
            .or_insert_with(|| self.out.emit(entry, Op::Virtual { object, offset }))
    }

    /// A value as an ordinary one in `block`, unless it points into an object that is still virtual.
    pub(super) fn real(&mut self, path: &Path, block: Block, value: Value) -> Option<Value> {
        let Some((name, offset)) = self.address_in(value) else { return Some(value) };
        let Content::Real(object) = path.objects.slot(name).content else { return None };
        Some(self.out.binary_with(block, BinaryOp::Add, object, i64::from(offset) as u64))
    }

    /// Keeps an object followed for as long as an old value that points into it is used.
    pub(super) fn extend_life(&mut self, path: &mut Path, old: Value, new: Value) {
        let Some((name, _)) = self.address_in(new) else { return };
        let mut last = (self.escape.last_uses[old.index()] as usize).max(self.position);
        let mut around = self.cfg.loop_of(self.cfg.order[last]);
        while let Some(data) =
            around.map(|this| &self.cfg.loops[this]).filter(|data| !data.blocks.contains(&self.position))
        {
            (last, around) = (data.blocks.end - 1, data.parent);
        }
        let slot = path.objects.slot_mut(name);
        slot.live_until = slot.live_until.max(last);
    }

    /// Copies an instruction without any code, if that can be done. Otherwise its operands escape.
    pub(super) fn virtualize(&mut self, path: &mut Path, value: Value, op: &Op) -> bool {
        let block = path.block;
        let copy = match *op {
            Op::Alloc { size } => self.allocate_virtual(path, value, size),
            Op::Binary(op, a, b) => {
                let (a, b) = (self.lookup(block, a), self.lookup(block, b));
                self.virtual_arithmetic(path, op, a, b)
            }
            Op::Select(condition, a, b) => {
                let condition = self.condition(path, condition);
                self.out.known(block, condition).map(|bits| self.lookup(block, if bits != 0 { a } else { b }))
            }
            Op::Load(access) => self.virtual_place(path, access).and_then(|(name, offset)| {
                let object = path.objects.get(name)?;
                object.read(&mut self.out, block, offset, access.width)
            }),
            Op::Store(access, stored) => {
                let Some((name, offset)) = self.virtual_place(path, access) else { return false };
                let stored = self.lookup(block, stored);
                let Content::Virtual(object) = &mut path.objects.slot_mut(name).content else { return false };
                let field = Field { offset, width: access.width, alias: access.alias, value: stored };
                let fits = access.width.bytes() == 8 || self.address_in(stored).is_none();
                return fits && Rc::make_mut(object).write(field);
            }
            Op::Barrier { object, .. } => {
                let object = self.lookup(block, object);
                return self.virtual_in(path, object).is_some();
            }
            Op::Charge { size } if self.escape.charges => {
                path.objects.uncharged = path.objects.uncharged.saturating_add(size);
                return true;
            }
            _ => None,
        };
        copy.map(|copy| self.define(path, value, copy)).is_some()
    }

    fn allocate_virtual(&mut self, path: &mut Path, site: Value, size: u32) -> Option<Value> {
        if path.objects.slots.len() >= MAX_FOLLOWED {
            let position = self.position;
            let roots = path.objects.slots.iter().filter(|slot| slot.live_until >= position).map(|slot| slot.name);
            self.keep_reachable(path, roots.collect());
        }
        if size > MAX_VIRTUAL_SIZE || path.objects.slots.len() >= MAX_FOLLOWED {
            return None;
        }
        let name = self.escape.fresh_name();
        let content = Content::Virtual(Rc::new(Object { site, size, fields: Vec::with_capacity(size as usize / 8) }));
        path.objects.slots.push(Slot { name, live_until: 0, content });
        path.objects.uncharged = path.objects.uncharged.saturating_add(size);
        Some(self.address(name, 0))
    }

    /// Stops following the objects that `roots` do not reach.
    fn keep_reachable(&self, path: &mut Path, mut roots: Vec<u32>) {
        let objects = &mut path.objects;
        let mut reached = vec![false; objects.slots.len()];
        while let Some(name) = roots.pop() {
            if objects.index(name).is_some_and(|index| !std::mem::replace(&mut reached[index], true)) {
                let fields = objects.get(name).into_iter().flat_map(|object| &object.fields);
                roots.extend(fields.filter_map(|field| Some(self.address_in(field.value)?.0)));
            }
        }
        let mut reached = reached.into_iter();
        objects.slots.retain(|_| reached.next() == Some(true));
    }

    fn virtual_arithmetic(&mut self, path: &Path, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
        use BinaryOp::*;
        let moved = |this: &mut Self, (name, offset): (u32, i32), by| {
            let offset =
                i32::try_from(op.apply(i64::from(offset) as u64, this.out.known(path.block, by)?) as i64).ok()?;
            Some(this.address(name, offset))
        };
        match (op, self.virtual_in(path, a), self.virtual_in(path, b)) {
            (_, None, None) => None,
            (Add | Sub, Some(address), None) => moved(self, address, b),
            (Add, None, Some(address)) => moved(self, address, a),
            (Sub | Eq | Ne | Lt | Le | UnsignedLt | UnsignedLe, Some((x, i)), Some((y, j))) if x == y => {
                let anywhere = |offset| (1 << 32) + i64::from(offset);
                Some(self.out.word(op.apply(anywhere(i) as u64, anywhere(j) as u64)))
            }
            (Eq | Ne, ..) => Some(self.out.word((op == Ne).into())),
            _ => None,
        }
    }

    /// The virtual object that an old access lies in, and its offset there.
    fn virtual_place(&mut self, path: &Path, access: Access) -> Option<(u32, u32)> {
        let base = self.lookup(path.block, access.base);
        let (name, offset) = self.address_in(base)?;
        let offset = u32::try_from(offset.checked_add(access.offset)?).ok()?;
        (offset + access.width.bytes() as u32 <= path.objects.get(name)?.size).then_some((name, offset))
    }

    /// A value as an ordinary one. If it points into a virtual object, that and all that it reaches are allocated.
    pub(super) fn materialize(&mut self, path: &mut Path, value: Value) -> Value {
        let Some((name, _)) = self.address_in(value) else { return value };
        let block = path.block;
        let (mut work, mut made) = (vec![name], Vec::new());
        while let Some(name) = work.pop() {
            let Some(object) = path.objects.get(name).cloned() else { continue };
            let base = path.memory.allocate(&mut self.out, block, object.size);
            path.objects.slot_mut(name).content = Content::Real(base);
            path.objects.uncharged = path.objects.uncharged.saturating_sub(object.size);
            work.extend(object.fields.iter().filter_map(|field| Some(self.address_in(field.value)?.0)));
            made.push((base, object));
        }
        for (base, object) in made {
            for &Field { offset, width, alias, value } in &object.fields {
                let value = self.settled(path, value);
                path.memory.store(&mut self.out, block, Access { base, offset: offset as i32, width, alias }, value);
            }
        }
        self.settled(path, value)
    }

    /// A value as an ordinary one, unless its object is still virtual.
    fn settled(&mut self, path: &Path, value: Value) -> Value {
        self.real(path, path.block, value).unwrap_or(value)
    }

    /// Charging only at returns and on the edges into a header lets a later allocation cancel the charge.
    pub(super) fn flush_charge(&mut self, path: &mut Path) {
        let size = std::mem::take(&mut path.objects.uncharged);
        if size > 0 && self.escape.charges {
            self.out.emit(path.block, Op::Charge { size });
        }
    }

    /// A new value as a state holds it. Adds its object to `reached` if that is virtual.
    pub(super) fn word_in_state(&mut self, path: &Path, value: Value, reached: &mut Vec<u32>) -> Value {
        let value = self.settled(path, value);
        match self.address_in(value) {
            Some((name, _)) if !reached.contains(&name) => reached.push(name),
            _ => {}
        }
        self.out.refine(path.block, value)
    }

    /// Lists the objects in `reached`, and those that they reach.
    pub(super) fn describe_objects(&mut self, path: &Path, reached: &mut Vec<u32>, list: &mut Vec<VirtualObject>) {
        let mut next = 0;
        while let Some(&name) = reached.get(next) {
            next += 1;
            let Some(object) = path.objects.get(name) else { continue };
            let fields = object
                .fields
                .iter()
                .map(|field| (field.offset, field.width, self.word_in_state(path, field.value, reached)));
            list.push(VirtualObject { object: name, size: object.size, fields: fields.collect() });
        }
    }
}
