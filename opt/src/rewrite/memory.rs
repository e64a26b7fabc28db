//! What one path knows about mutable memory, which makes repeated loads, stores, reads and barriers needless.
//!
//! The tables are short lists, so a path is cheap to fork and no operation's cost grows with the graph.

use std::rc::Rc;

use perigord_graph::{Access, Alias, BinaryOp, Block, Cfg, Effects, Graph, HostCall, Kind, Op, Value, Values, abi};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Edge, Rewriter};
use crate::Builder;

/// The most places whose contents one path remembers. The oldest quarter is forgotten to make room.
const MAX_PLACES: usize = 128;
/// The most objects known to need no barrier, and the most host calls whose results are remembered.
const MAX_RECENT: usize = 16;

#[derive(Clone, Default)]
pub(super) struct Memory {
    /// Each place, with a word that storing there would not change.
    /// The arms of a branch share the list until one changes it.
    contents: Rc<Vec<(Access, Value)>>,
    /// Objects that the collector will look into anyway.
    remembered: SmallVec<[Value; 4]>,
    /// Calls of [`Effects::Reads`] since the last write, with their results.
    reads: Vec<(HostCall, Values)>,
}

/// For each alias class and offset, the position of the last block that accesses it.
pub(super) struct LastAccesses(FxHashMap<(Alias, i32), usize>);

impl LastAccesses {
    pub fn find(graph: &Graph, cfg: &Cfg) -> Self {
        let mut last = FxHashMap::default();
        for (position, &block) in cfg.order.iter().enumerate().skip(1) {
            for &value in &graph.blocks[block].body {
                if let Op::Load(access) | Op::Store(access, _) = graph.ops[value] {
                    last.insert((access.alias, access.offset), position);
                }
            }
        }
        Self(last)
    }
}

pub(super) fn is_same_place(a: Access, b: Access) -> bool {
    a.base == b.base && a.offset == b.offset && a.alias == b.alias && a.width.bytes() == b.width.bytes()
}

/// The memory that an access may touch, whatever its base is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Region {
    alias: Alias,
    /// The offset, if the base is the start of a record.
    in_record: Option<i32>,
}

impl Region {
    pub fn of(graph: &Graph, access: Access) -> Region {
        let is_loaded_from =
            |distance: Value, object| matches!(graph.ops[distance], Op::Load(load) if load.base == object);
        let is_record = matches!(graph.ops[access.base], Op::Binary(BinaryOp::Add, a, b) if is_loaded_from(a, b) || is_loaded_from(b, a));
        Region { alias: access.alias, in_record: (is_record && access.width.bytes() == 8).then_some(access.offset) }
    }

    pub fn overlaps(self, other: Region) -> bool {
        let is_elsewhere = self.in_record.zip(other.in_record).is_some_and(|(a, b)| a != b);
        self.alias == Alias::ANY || other.alias == Alias::ANY || self.alias == other.alias && !is_elsewhere
    }
}

pub(super) fn may_overlap(graph: &Graph, a: Access, b: Access) -> bool {
    if a.alias != b.alias && a.alias != Alias::ANY && b.alias != Alias::ANY {
        return false;
    }
    let distance = match (&graph.ops[a.base], &graph.ops[b.base]) {
        _ if a.base == b.base => 0,
        (&Op::Const(_, x), &Op::Const(_, y)) => y.wrapping_sub(x) as i64,
        (Op::Alloc { .. } | Op::Const(..), Op::Alloc { .. } | Op::Const(..)) => return false,
        // Nothing that was computed before an allocation points into it.
        _ if matches!(graph.ops[a.base.max(b.base)], Op::Alloc { .. }) => return false,
        _ => return Region::of(graph, a).overlaps(Region::of(graph, b)),
    };
    let distance = distance.wrapping_add(i64::from(b.offset) - i64::from(a.offset));
    -(b.width.bytes() as i64) < distance && distance < a.width.bytes() as i64
}

fn push_recent<A: smallvec::Array>(list: &mut SmallVec<A>, item: A::Item) {
    if list.len() == MAX_RECENT {
        list.remove(0);
    }
    list.push(item);
}

impl Memory {
    pub fn content(&self, access: Access) -> Option<Value> {
        self.contents.iter().rev().find(|(place, _)| is_same_place(*place, access)).map(|&(_, value)| value)
    }

    fn contents_mut(&mut self) -> &mut Vec<(Access, Value)> {
        if Rc::strong_count(&self.contents) > 1 {
            let mut copy = Vec::with_capacity(self.contents.len() + MAX_RECENT);
            copy.extend_from_slice(&self.contents);
            self.contents = Rc::new(copy);
        }
        Rc::make_mut(&mut self.contents)
    }

    fn record(&mut self, access: Access, value: Value) {
        let contents = self.contents_mut();
        if contents.len() == MAX_PLACES {
            contents.drain(..MAX_PLACES / 4);
        }
        contents.push((access, value));
    }

    /// A loaded word may come back in either kind.
    pub fn load(&mut self, out: &mut Builder, block: Block, access: Access) -> Value {
        match self.content(access) {
            Some(value) if access.width.bytes() == 8 => value,
            Some(value) => out.as_loaded(block, value, access.width),
            None => {
                let value = out.load_folded(block, access);
                if access.alias != Alias::IMMUTABLE {
                    self.record(access, value);
                }
                value
            }
        }
    }

    pub fn store(&mut self, out: &mut Builder, block: Block, access: Access, value: Value) {
        let known = |value| out.known(block, value);
        if self
            .content(access)
            .is_some_and(|old| old == value || known(old).is_some_and(|old| known(value) == Some(old)))
        {
            return;
        }
        out.store_folded(block, access, value);
        if access.alias != Alias::IMMUTABLE {
            self.contents_mut().retain(|&(place, _)| !may_overlap(out.graph(), place, access));
            self.reads.clear();
            self.record(access, value);
        }
    }

    pub fn allocate(&mut self, out: &mut Builder, block: Block, size: u32) -> Value {
        let object = out.emit(block, Op::Alloc { size });
        push_recent(&mut self.remembered, object);
        object
    }

    pub fn barrier(&mut self, out: &mut Builder, block: Block, object: Value, tag: Value) {
        if !self.remembered.contains(&object) {
            out.emit(block, Op::Barrier { object, tag });
            if out.range(block, tag).low >= abi::FIRST_REFERENCE_TAG as i64 {
                push_recent(&mut self.remembered, object);
            }
        }
    }

    /// A collection may happen here.
    pub fn safepoint(&mut self) {
        self.remembered.clear();
    }

    pub fn call(&mut self, out: &mut Builder, block: Block, call: HostCall, kinds: &[Kind]) -> Values {
        if call.effects == Effects::Reads {
            if let Some((_, results)) = self.reads.iter().find(|(earlier, _)| *earlier == call) {
                return results.clone();
            }
            let results = out.call_host(block, call.clone(), kinds);
            if self.reads.len() < MAX_RECENT {
                self.reads.push((call, results.clone()));
            }
            return results;
        }
        self.forget(call.effects);
        out.call_host(block, call, kinds)
    }

    /// Forgets what code with these effects may change.
    pub fn forget(&mut self, effects: Effects) {
        if effects >= Effects::Allocates {
            self.reads.clear();
        }
        if effects >= Effects::Writes && !self.contents.is_empty() {
            self.contents = Rc::default();
        }
        if effects.needs_state() {
            self.safepoint();
        }
    }

    /// Keeps the places for which `update` returns true. It may replace their contents.
    pub fn retain(&mut self, mut update: impl FnMut(Access, &mut Value) -> bool) {
        self.contents_mut().retain_mut(|(place, value)| update(*place, value));
    }
}

impl Rewriter<'_> {
    /// A place whose contents differ gets a parameter, if code from `position` on may access it.
    pub(super) fn merge_memory(&mut self, merge: Block, edges: &mut [Edge], position: usize) -> Memory {
        let mut memory = std::mem::take(&mut edges[0].path.memory);
        let others = || edges[1..].iter().map(|edge| &edge.path.memory);
        memory.remembered.retain(|object| others().all(|other| other.remembered.contains(object)));
        memory.reads.retain(|read| others().all(|other| other.reads.contains(read)));
        // The paths have a common past, so their lists start alike, and a later place is most often just after the last
        // one that was found.
        let alike = |other: &Memory| match Rc::ptr_eq(&memory.contents, &other.contents) {
            true => memory.contents.len(),
            false => memory.contents.iter().zip(other.contents.iter()).take_while(|(a, b)| a == b).count(),
        };
        let mut common = others().map(alike).min().unwrap_or(0);
        if common == memory.contents.len() {
            return memory;
        }
        let mut cursors: SmallVec<[usize; 4]> = SmallVec::from_elem(common, edges.len() - 1);
        let (start, mut inputs) = (common, Values::new());
        memory.retain(|place, value| {
            if common > 0 {
                common -= 1;
                return true;
            }
            inputs.clear();
            inputs.push(*value);
            for (other, cursor) in others().zip(&mut cursors) {
                let mut indices = (*cursor..other.contents.len()).chain(start..*cursor);
                let Some(index) = indices.find(|&index| is_same_place(other.contents[index].0, place)) else {
                    return false;
                };
                inputs.push(other.contents[index].1);
                *cursor = index + 1;
            }
            let is_wanted = inputs.iter().all(|input| input == value)
                || self.last_accesses.0.get(&(place.alias, place.offset)).is_some_and(|&last| last >= position);
            if is_wanted {
                *value = self.phi(merge, &inputs, None);
            }
            is_wanted
        });
        memory
    }
}
