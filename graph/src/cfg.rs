//! The shape of a graph's control flow: an order of blocks, dominators, loops and estimated frequencies.
//!
//! Control flow must be reducible. Blocks that cannot be reached are in no order and no loop.

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};

use crate::{Block, Graph, Terminator};

/// The most passes that a loop is estimated to make each time it is entered.
const MAX_TRIP_COUNT: f32 = 1000.0;
/// No outcome of a branch is taken to be less likely than this.
const MIN_PROBABILITY: f32 = 1e-4;
/// Keeps the frequencies of deep loop nests finite.
const MAX_FREQUENCY: f32 = 1e20;
const UNREACHABLE: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

#[derive(Clone, Debug)]
pub struct LoopData {
    pub header: Block,
    pub parent: Option<Loop>,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// The loop's blocks, those of inner loops included, as positions in [`Cfg::order`].
    pub blocks: Range<usize>,
    pub is_innermost: bool,
    /// The estimated passes for each entry.
    pub trip_count: f32,
}

#[derive(Clone, Copy)]
struct Node {
    position: u32,
    /// The predecessors, as a range of `Cfg::edges`.
    edges: (u32, u32),
    dominator: Block,
    /// The block's subtree, as a range of a preorder of the dominator tree.
    subtree: (u32, u32),
    innermost: Option<Loop>,
    frequency: f32,
    /// Only so many of them count.
    successors: ([Block; 2], u8),
    /// That of the first successor.
    probability: f32,
}

impl Node {
    #[inline]
    fn successors(&self) -> &[Block] {
        &self.successors.0[..self.successors.1.into()]
    }
}

pub struct Cfg {
    /// A reverse postorder in which each loop's blocks are adjacent, and a likelier successor tends to come first.
    pub order: Vec<Block>,
    /// An inner loop comes before the loops around it.
    pub loops: PrimaryMap<Loop, LoopData>,
    nodes: PrimaryMap<Block, Node>,
    edges: Vec<Block>,
}

impl Cfg {
    pub fn new(graph: &Graph) -> Cfg {
        let node = Node {
            position: UNREACHABLE,
            edges: (0, 0),
            dominator: graph.entry(),
            subtree: (0, 1),
            innermost: None,
            frequency: 0.0,
            successors: ([graph.entry(); 2], 0),
            probability: 1.0,
        };
        let nodes = vec![node; graph.blocks.len()].into();
        let mut cfg = Cfg { order: Vec::new(), loops: PrimaryMap::new(), nodes, edges: Vec::new() };
        cfg.search(graph);
        if cfg.find_predecessors() {
            cfg.find_loops();
            cfg.gather_loops();
        }
        cfg.find_dominators();
        cfg.estimate_frequencies();
        cfg
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.nodes[block].position != UNREACHABLE
    }

    /// The index of a block in [`Cfg::order`].
    #[inline]
    pub fn position(&self, block: Block) -> usize {
        self.nodes[block].position as usize
    }

    /// The reachable predecessors. A header's back edges come last.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        let (start, end) = self.nodes[block].edges;
        &self.edges[start as usize..end as usize]
    }

    #[inline]
    pub fn is_back_edge(&self, from: Block, to: Block) -> bool {
        self.position(to) <= self.position(from)
    }

    /// The immediate dominator. The entry is its own.
    #[inline]
    pub fn dominator(&self, block: Block) -> Block {
        self.nodes[block].dominator
    }

    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let (start, size) = self.nodes[a].subtree;
        self.nodes[b].subtree.0.wrapping_sub(start) < size
    }

    pub fn common_dominator(&self, mut a: Block, b: Block) -> Block {
        while !self.dominates(a, b) {
            a = self.dominator(a);
        }
        a
    }

    /// The innermost loop that holds a block.
    #[inline]
    pub fn loop_of(&self, block: Block) -> Option<Loop> {
        self.nodes[block].innermost
    }

    #[inline]
    pub fn loop_headed_by(&self, block: Block) -> Option<Loop> {
        self.loop_of(block).filter(|&found| self.loops[found].header == block)
    }

    #[inline]
    pub fn loop_depth(&self, block: Block) -> u32 {
        self.loop_of(block).map_or(0, |found| self.loops[found].depth)
    }

    #[inline]
    pub fn loop_blocks(&self, of: Loop) -> &[Block] {
        &self.order[self.loops[of].blocks.clone()]
    }

    #[inline]
    pub fn contains(&self, outer: Loop, block: Block) -> bool {
        self.loops[outer].blocks.contains(&self.position(block))
    }

    /// How often a block runs for each run of the entry.
    #[inline]
    pub fn frequency(&self, block: Block) -> f32 {
        self.nodes[block].frequency
    }

    /// How many nodes of these blocks run for each run of the entry.
    pub fn time(&self, graph: &Graph, blocks: &[Block]) -> f32 {
        blocks.iter().map(|&block| self.frequency(block) * (graph.blocks[block].body.len() + 1) as f32).sum()
    }

    /// Also counts each block's predecessors, in the end of its edges.
    fn search(&mut self, graph: &Graph) {
        self.order.reserve(graph.blocks.len());
        let mut stack = Vec::with_capacity(64);
        stack.push((graph.entry(), false));
        while let Some((block, finished)) = stack.pop() {
            if finished {
                self.order.push(block);
                continue;
            }
            let node = &mut self.nodes[block];
            node.edges.1 += 1;
            if node.position != UNREACHABLE {
                continue;
            }
            node.position = 0;
            match graph.blocks[block].terminator {
                Terminator::Jump(target, _) => {
                    node.successors = ([target; 2], 1);
                    stack.extend([(block, true), (target, false)]);
                }
                Terminator::Branch { then, otherwise, probability, .. } => {
                    node.successors = ([then, otherwise], 2);
                    node.probability = probability.clamp(MIN_PROBABILITY, 1.0 - MIN_PROBABILITY);
                    let (likely, unlikely) = if probability >= 0.5 { (then, otherwise) } else { (otherwise, then) };
                    stack.extend([(block, true), (likely, false), (unlikely, false)]);
                }
                _ => self.order.push(block),
            }
        }
        self.nodes[graph.entry()].edges.1 -= 1;
        self.order.reverse();
    }

    /// Returns whether there is a back edge.
    fn find_predecessors(&mut self) -> bool {
        let (mut total, mut has_back_edge) = (0, false);
        for (position, &block) in (0..).zip(&self.order) {
            let node = &mut self.nodes[block];
            let count = node.edges.1;
            (node.position, node.edges) = (position, (total, total));
            total += count;
        }
        self.edges = vec![self.order[0]; total as usize];
        for &block in &self.order {
            let from = self.nodes[block];
            for &successor in from.successors() {
                let to = &mut self.nodes[successor];
                self.edges[to.edges.1 as usize] = block;
                to.edges.1 += 1;
                has_back_edge |= to.position <= from.position;
            }
        }
        has_back_edge
    }

    /// Walks back from each back edge. An inner loop is found first, and is then crossed in one step. Leaves each
    /// loop's number of blocks in `blocks.end`.
    fn find_loops(&mut self) {
        let mut work = Vec::new();
        for position in (0..self.order.len()).rev() {
            let header = self.order[position];
            work.extend(self.predecessors(header).iter().filter(|&&from| self.is_back_edge(from, header)));
            if work.is_empty() {
                continue;
            }
            let data = LoopData { header, parent: None, depth: 1, blocks: 0..1, is_innermost: true, trip_count: 1.0 };
            let this = self.loops.push(data);
            self.nodes[header].innermost = Some(this);
            while let Some(mut block) = work.pop() {
                if self.position(block) < position {
                    continue;
                }
                if let Some(mut inner) = self.loop_of(block) {
                    while let Some(parent) = self.loops[inner].parent {
                        inner = parent;
                    }
                    if inner == this {
                        continue;
                    }
                    self.loops[inner].parent = Some(this);
                    self.loops[this].is_innermost = false;
                    self.loops[this].blocks.end += self.loops[inner].blocks.end;
                    block = self.loops[inner].header;
                } else {
                    self.nodes[block].innermost = Some(this);
                    self.loops[this].blocks.end += 1;
                }
                work.extend_from_slice(self.predecessors(block));
            }
        }
    }

    /// Reorders the blocks so that each loop takes one stretch, which starts where its header would have been.
    fn gather_loops(&mut self) {
        // The next free position outside all loops, and then in each loop.
        let mut next = vec![0; self.loops.len() + 1];
        let slot = |of: Option<Loop>| of.map_or(0, |of| of.index() + 1);
        for block in self.order.clone() {
            if let Some(this) = self.loop_headed_by(block) {
                let LoopData { parent, blocks: Range { end: size, .. }, .. } = self.loops[this];
                let start = next[slot(parent)];
                next[slot(parent)] += size;
                next[slot(Some(this))] = start;
                self.loops[this].blocks = start..start + size;
                self.loops[this].depth = parent.map_or(1, |parent| self.loops[parent].depth + 1);
            }
            let position = &mut next[slot(self.loop_of(block))];
            self.order[*position] = block;
            self.nodes[block].position = *position as u32;
            *position += 1;
        }
    }

    fn find_dominators(&mut self) {
        for &block in &self.order[1..] {
            if let [only] = *self.predecessors(block) {
                self.nodes[block].dominator = only;
                continue;
            }
            let forward = self.predecessors(block).iter().copied().filter(|&from| !self.is_back_edge(from, block));
            let common = forward.rev().reduce(|mut a, mut b| {
                while a != b {
                    if self.position(a) < self.position(b) {
                        (a, b) = (b, a);
                    }
                    a = self.dominator(a);
                }
                a
            });
            self.nodes[block].dominator = common.unwrap_or(self.order[0]);
        }
        // A subtree's start is first relative to its parent's.
        for &block in self.order[1..].iter().rev() {
            let parent = self.dominator(block);
            self.nodes[block].subtree.0 = self.nodes[parent].subtree.1;
            self.nodes[parent].subtree.1 += self.nodes[block].subtree.1;
        }
        for &block in &self.order[1..] {
            let parent = self.dominator(block);
            self.nodes[block].subtree.0 += self.nodes[parent].subtree.0;
        }
    }

    /// Inner loops first, finds the share of a header's frequency that comes back to it.
    fn estimate_frequencies(&mut self) {
        for this in self.loops.keys() {
            let LoopData { header, ref blocks, .. } = self.loops[this];
            self.propagate(blocks.clone());
            let latches = self.predecessors(header).iter().filter(|&&from| self.is_back_edge(from, header));
            let returning: f32 = latches.map(|&latch| self.frequency(latch)).sum();
            self.loops[this].trip_count = (1.0 - returning).max(1.0 / MAX_TRIP_COUNT).recip();
        }
        self.propagate(0..self.order.len());
    }

    fn propagate(&mut self, positions: Range<usize>) {
        self.nodes[self.order[positions.start]].frequency = 1.0;
        for position in positions.start + 1..positions.end {
            let (block, mut entries) = (self.order[position], 0.0);
            for &from in self.predecessors(block) {
                let from = &self.nodes[from];
                if (from.position as usize) < position {
                    let is_first = from.successors.0[0] == block;
                    entries += from.frequency * if is_first { from.probability } else { 1.0 - from.probability };
                }
            }
            let passes = self.loop_headed_by(block).map_or(1.0, |this| self.loops[this].trip_count);
            self.nodes[block].frequency = (entries * passes).min(MAX_FREQUENCY);
        }
    }
}
