//! Which host methods and which nodes a graph's instructions came from, as a tree for one graph and as totals for all.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::fmt::{self, Display, Write};

use indexmap::IndexMap;
use perigord_graph::{BinaryOp, Block, Cfg, Graph, Op, Place, Terminator, Value};
use perigord_runtime::options::Stage;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::positions::Table;

/// Deeper entries are indented no further, so that a trace stays linear in its tree.
const MAX_INDENT: usize = 60;
const COLUMNS: &str = " count   size cycles   ifs loops calls allocs";

/// See [`perigord_graph::abi::MachineCode::lowered`].
pub(crate) type Lowered = [(Block, Option<Value>, u32)];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Grouping {
    Method,
    Node,
}

impl Display for Grouping {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(if *self == Grouping::Method { "method" } else { "node" })
    }
}

/// Sizes are in simple machine instructions. They and the cycles are estimates for running each instruction once.
#[derive(Clone, Copy, Default)]
struct Measures {
    count: usize,
    size: usize,
    cycles: usize,
    ifs: usize,
    loops: usize,
    calls: usize,
    allocations: usize,
}

impl Measures {
    fn of(op: &Op) -> Measures {
        use BinaryOp::*;
        let (size, cycles) = match op {
            Op::Result { .. } => (0, 0),
            Op::Binary(Div | Rem | UnsignedDiv | UnsignedRem, ..) => (4, 20),
            Op::Binary(FloatDiv, ..) => (1, 13),
            Op::Binary(Mul | MulOverflows | FloatAdd | FloatSub | FloatMul, ..) | Op::Load(_) => (1, 4),
            Op::Guard { .. } | Op::Poll { .. } | Op::Select(..) => (2, 1),
            Op::Alloc { .. } | Op::Barrier { .. } | Op::Charge { .. } => (5, 4),
            Op::CallHost(call) => (3 + call.arguments.len() + call.results as usize, 20),
            Op::CallGuest(call) => (4 + call.arguments.len(), 10),
            _ => (1, 1),
        };
        Measures {
            count: 1,
            size,
            cycles,
            ifs: matches!(op, Op::Guard { .. }).into(),
            loops: 0,
            calls: matches!(op, Op::CallHost(_) | Op::CallGuest(_)).into(),
            allocations: matches!(op, Op::Alloc { .. }).into(),
        }
    }

    fn add(&mut self, other: Measures) {
        self.count += other.count;
        self.size += other.size;
        self.cycles += other.cycles;
        self.ifs += other.ifs;
        self.loops += other.loops;
        self.calls += other.calls;
        self.allocations += other.allocations;
    }
}

impl Display for Measures {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Measures { count, size, cycles, ifs, loops, calls, allocations } = self;
        write!(out, "{count:>6} {size:>6} {cycles:>6} {ifs:>5} {loops:>5} {calls:>5} {allocations:>6}")
    }
}

#[derive(Default)]
struct Entry {
    name: String,
    position: String,
    /// That of its most frequent instruction, relative to the graph's entry.
    frequency: f32,
    own: Measures,
    subtree: Measures,
    parent: usize,
    /// With the order in which they were expanded.
    children: Vec<(u32, usize)>,
}

/// The first entry is the whole graph, and a parent comes before its children.
pub(super) struct Tree {
    grouping: Grouping,
    /// By inlined call, and by scope or node. The first, which has no key, is the whole graph.
    entries: IndexMap<Option<(u32, u32)>, Entry, FxBuildHasher>,
}

impl Tree {
    pub(super) fn new(grouping: Grouping, table: &Table, graph: &Graph, lowered: Option<&Lowered>) -> Tree {
        let whole = Entry { name: "<graph>".into(), ..Entry::default() };
        let mut tree = Tree { grouping, entries: IndexMap::from_iter([(None, whole)]) };
        let lowered: Option<FxHashMap<(Block, Option<Value>), u32>> =
            lowered.map(|lowered| lowered.iter().map(|&(block, value, count)| ((block, value), count)).collect());
        let cfg = Cfg::new(graph);
        for &block in &cfg.order {
            let data = &graph.blocks[block];
            let ifs = matches!(data.terminator, Terminator::Branch { .. }).into();
            let last = Measures { count: 1, size: 1, cycles: 1, ifs, ..Measures::default() };
            let body =
                data.body.iter().map(|&value| (Some(value), graph.place(value), Measures::of(&graph.ops[value])));
            for (value, place, mut measures) in body.chain([(None, graph.branch_place(block), last)]) {
                if let Some(lowered) = &lowered {
                    measures.count = lowered.get(&(block, value)).map_or(0, |&count| count as usize);
                }
                if measures.count > 0 {
                    tree.charge(table, graph, place, cfg.frequency(block), measures);
                }
            }
            if cfg.loop_headed_by(block).is_some() {
                let place = graph.block_place(block).or(graph.branch_place(block));
                tree.charge(table, graph, place, cfg.frequency(block), Measures { loops: 1, ..Measures::default() });
            }
        }
        for index in (1..tree.entries.len()).rev() {
            let Entry { parent, subtree, frequency, .. } = tree.entries[index];
            let parent = &mut tree.entries[parent];
            parent.subtree.add(subtree);
            parent.frequency = parent.frequency.max(frequency);
        }
        tree.entries.values_mut().for_each(|entry| entry.children.sort_unstable());
        tree
    }

    fn charge(&mut self, table: &Table, graph: &Graph, place: Option<Place>, frequency: f32, measures: Measures) {
        let index = self.entry_at(table, graph, place);
        let entry = &mut self.entries[index];
        entry.own.add(measures);
        entry.subtree.add(measures);
        entry.frequency = entry.frequency.max(frequency);
    }

    /// Makes the place's entry, and those above it, unless they exist.
    fn entry_at(&mut self, table: &Table, graph: &Graph, place: Option<Place>) -> usize {
        let Some(place) = place else { return 0 };
        let by_method = self.grouping == Grouping::Method;
        let (mut missing, mut next) =
            (Vec::new(), Some(if by_method { table.scope(place) } else { table.node_index(place) }));
        while let Some(key) = next.filter(|&key| !self.entries.contains_key(&Some((place.call, key)))) {
            missing.push(key);
            next = if by_method { table.scopes[key as usize].parent } else { table.nodes[key as usize].parent };
        }
        let mut parent = match next {
            Some(key) => self.entries.get_index_of(&Some((place.call, key))).expect("the search ended at it"),
            None => self.entry_at(table, graph, graph.inlined_at(place)),
        };
        for key in missing.into_iter().rev() {
            let node = &table.nodes[if by_method { table.scopes[key as usize].node } else { key } as usize];
            let (name, position) = match node.states.as_str() {
                _ if by_method => {
                    let method = table.scopes[key as usize].method;
                    (method.name.into(), format!("{} | {}:{}", node.guest, method.file, method.line))
                }
                "" => (node.name.into(), node.guest.to_string()),
                states => (format!("{} [{states}]", node.name), node.guest.to_string()),
            };
            let index = self.entries.len();
            self.entries[parent].children.push((key, index));
            self.entries.insert(Some((place.call, key)), Entry { name, position, parent, ..Entry::default() });
            parent = index;
        }
        parent
    }
}

impl Display for Tree {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "\n{:9} | {:<45} | {:<45} |", "", "with its subtree", "alone")?;
        write!(out, "\nfrequency | {COLUMNS} | {COLUMNS} | {} | position", self.grouping)?;
        let mut pending = vec![(0, 0)];
        while let Some((index, depth)) = pending.pop() {
            let Entry { name, position, frequency, own, subtree, children, .. } = &self.entries[index];
            write!(out, "\n{frequency:>9.2} | {subtree} | {own} | {:depth$}{name} | {position}", "")?;
            pending.extend(children.iter().rev().map(|child| (child.1, MAX_INDENT.min(depth + 1))));
        }
        Ok(())
    }
}

#[derive(Default)]
struct Total {
    expansions: usize,
    frequency: f32,
    own: Measures,
    subtree: Measures,
    /// That of its largest expansion, with the size of that.
    largest: (usize, String),
}

#[derive(Default)]
pub(super) struct Totals(BTreeMap<(Grouping, Stage), FxHashMap<String, Total>>);

impl Totals {
    pub(super) fn add(&mut self, stage: Stage, tree: &Tree) {
        let totals = self.0.entry((tree.grouping, stage)).or_default();
        for entry in tree.entries.values().skip(1) {
            let total = totals.entry(entry.name.clone()).or_default();
            total.expansions += 1;
            total.frequency = total.frequency.max(entry.frequency);
            total.own.add(entry.own);
            total.subtree.add(entry.subtree);
            if entry.subtree.count >= total.largest.0 {
                total.largest = (entry.subtree.count, entry.position.clone());
            }
        }
    }

    /// One for each grouping and stage, with what made the most instructions first.
    pub(super) fn tables(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|((grouping, stage), totals)| {
            let rows: BinaryHeap<_> = totals.iter().map(|(name, total)| (Reverse(total.own.count), name)).collect();
            let mut text = format!("{grouping} expansion statistics after {stage}:");
            let _ = write!(text, "\n{:16} | {:<45} | {:<45} |", "", "with its subtrees", "alone");
            let _ = write!(text, "\n times frequency | {COLUMNS} | {COLUMNS} | {grouping} | largest at");
            for (_, name) in rows.into_sorted_vec() {
                let Total { expansions, frequency, own, subtree, largest } = &totals[name];
                let _ = write!(text, "\n{expansions:>6} {frequency:>9.2} | {subtree} | {own} | {name} | {}", largest.1);
            }
            text
        })
    }
}
