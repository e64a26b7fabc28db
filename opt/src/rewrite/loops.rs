//! Copies loops: as they are, with passes peeled off the front, or unrolled.
//!
//! A peeled pass dominates the rest, so the guards and loads that do not change are needless there, and nothing is ever
//! speculated. Every new loop has one entry and one back edge. A place in memory that the loop stores to again and
//! again gets a parameter, so that its loads go.

use std::mem;

use perigord_graph::{Access, BinaryOp, Block, Cfg, Effects, Graph, Kind, Loop, Value, Values};

use super::escape::Liveness;
use super::memory::{Region, is_same_place, may_overlap};
use super::summary::Summary;
use super::{Edge, Mode, Path, Rewriter};

/// The largest loop that is peeled, in nodes.
const MAX_PEELED_SIZE: usize = 600;
/// A loop that makes fewer passes for each entry is not peeled.
const MIN_PEELED_TRIP_COUNT: f32 = 1.5;
/// A loop that takes less than this share of the graph's time is never copied.
const MIN_COPIED_SHARE: f32 = 0.03;
/// The most nodes that replace a loop with a constant number of passes.
const MAX_FULLY_UNROLLED_SIZE: usize = 400;
/// The most nodes in the body of an unrolled loop.
const MAX_UNROLLED_SIZE: usize = 48;
const MAX_UNROLL_FACTOR: usize = 4;
/// A loop that makes fewer passes for each entry is not unrolled.
const MIN_UNROLLED_TRIP_COUNT: f32 = 8.0;
/// The most places in memory that get a parameter in one loop.
const MAX_CARRIED_PLACES: usize = 8;
/// With more stores through fixed bases, a loop is taken to write their whole regions.
const MAX_FIXED_STORES: usize = 64;

/// The nodes that copying loops may add to a graph of this size.
pub(super) fn budget(size: usize) -> usize {
    MAX_PEELED_SIZE + size / 2
}

fn is_worth_copying(graph: &Graph, cfg: &Cfg, this: Loop, total_time: f32) -> bool {
    cfg.loops[this].is_innermost && cfg.time(graph, cfg.loop_blocks(this)) >= total_time * MIN_COPIED_SHARE
}

fn unroll_factor(cfg: &Cfg, this: Loop, summary: &Summary) -> usize {
    let factor = 1 << (MAX_UNROLLED_SIZE / summary.size).clamp(1, MAX_UNROLL_FACTOR).ilog2();
    let runs_long = cfg.loops[this].trip_count >= MIN_UNROLLED_TRIP_COUNT;
    if factor > 1 && runs_long && !summary.calls && summary.is_counted() { factor } else { 1 }
}

/// Whether [`Mode::Unroll`] would unroll anything.
pub(crate) fn can_unroll(graph: &Graph, cfg: &Cfg) -> bool {
    let time = cfg.time(graph, &cfg.order);
    let mut loops = cfg.loops.keys().filter(|&this| is_worth_copying(graph, cfg, this, time));
    loops.any(|this| unroll_factor(cfg, this, &Summary::new(graph, cfg, this)) > 1)
}

/// A sum that an unrolled loop keeps in several parts, so that its additions do not wait for each other.
struct Accumulator {
    /// The index of the old header's parameter.
    index: usize,
    sum: Value,
    step: Value,
    parts: Values,
}

#[derive(Default)]
pub(super) struct Unrolling {
    /// Set in a copy of an innermost loop's body that another copy, or the code after the loop, polls for.
    pub drops_polls: bool,
    accumulators: Vec<Accumulator>,
    copy: usize,
}

impl Rewriter<'_> {
    pub(super) fn visit_loop(&mut self, this: Loop, edges: Vec<Edge>) {
        let header = self.cfg.loops[this].header;
        let summary = Summary::new(self.old, self.cfg, this);
        let mut entry = self.merge(header, edges, Liveness::From(self.position));
        let (peeled, factor) = self.choose_copies(this, &summary);
        for _ in 0..peeled {
            let Some(next) = self.copy_pass(this, entry, true, &[]) else { return };
            entry = next;
        }
        for attempt in 0.. {
            self.prepare_objects(header, &mut entry, attempt);
            if self.copy_loop(this, &summary, &entry, factor) {
                return;
            }
            self.out.reopen(entry.path.block);
            for &block in self.cfg.loop_blocks(this) {
                self.old.blocks[block].terminator.successors().into_iter().for_each(|exit| self.pending[exit].clear());
            }
        }
    }

    /// How many passes to peel, and how many copies of the body to put in the loop.
    fn choose_copies(&mut self, this: Loop, summary: &Summary) -> (usize, usize) {
        let (data, size) = (&self.cfg.loops[this], summary.size);
        let (mut peeled, mut factor) = (0, 1);
        match self.mode {
            _ if !is_worth_copying(self.old, self.cfg, this, self.time) => {}
            Mode::Peel if size <= MAX_PEELED_SIZE => {
                let all = summary.constant_passes().filter(|passes| (passes - 1) * size <= MAX_FULLY_UNROLLED_SIZE);
                peeled = all
                    .unwrap_or_else(|| usize::from(data.trip_count >= MIN_PEELED_TRIP_COUNT && summary.peeling_pays()));
            }
            Mode::Unroll { .. } => factor = unroll_factor(self.cfg, this, summary),
            _ => {}
        }
        let Some(left) = self.loop_budget.checked_sub((peeled + factor - 1) * size) else { return (0, 1) };
        self.copied_loops |= left < self.loop_budget;
        self.loop_budget = left;
        (peeled, factor)
    }

    /// Copies the body once, and returns its back edges as one, if any can be taken.
    fn copy_pass(&mut self, this: Loop, edge: Edge, drops_polls: bool, pinned: &[u32]) -> Option<Edge> {
        let data = &self.cfg.loops[this];
        self.position = data.blocks.start;
        self.unrolling.drops_polls = drops_polls;
        self.copy_block(data.header, edge);
        self.visit(data.blocks.start + 1..data.blocks.end);
        self.unrolling.drops_polls = false;
        let edges = mem::take(&mut self.pending[data.header]);
        (!edges.is_empty()).then(|| self.merge(data.header, edges, Liveness::Pinned(pinned)))
    }

    /// Returns false if what was hoped about virtual objects proved wrong. The next attempt will hope for less.
    fn copy_loop(&mut self, this: Loop, summary: &Summary, entry: &Edge, factor: usize) -> bool {
        let (old_header, before) = (self.cfg.loops[this].header, entry.path.block);
        let params = &self.old.blocks[old_header].params;
        let header = self.out.join(&[before]);
        let mut start = Edge { path: Path { block: header, ..entry.path.clone() }, arguments: Values::new() };
        for (&param, &initial) in params.iter().zip(&entry.arguments) {
            let kind = self.kinds.of(param);
            start.arguments.push(if self.address_in(initial).is_some() {
                initial
            } else {
                self.carry(header, before, initial, kind)
            });
        }
        self.assume_inductions(old_header, entry, &start);
        let pinned = self.carry_objects(old_header, before, &mut start.path);
        let places = self.carry_memory(summary, before, &mut start.path);
        let first = Edge {
            path: Path { block: header, memory: Default::default(), objects: start.path.objects.clone() },
            arguments: start.arguments.clone(),
        };
        self.split_accumulators(summary, factor, before, &mut start);
        let first_value = self.out.graph().ops.next_key();

        let mut latch = Some(start);
        for copy in 0..factor {
            self.unrolling.copy = copy;
            latch = latch.and_then(|edge| self.copy_pass(this, edge, copy + 1 < factor, &pinned));
        }
        let accumulators = mem::take(&mut self.unrolling.accumulators);
        let Some(mut latch) = latch else { return true };
        let Some(fields) = self.match_objects(old_header, &first, &mut latch, &pinned) else { return false };
        self.flush_charge(&mut latch.path);

        let end = latch.path.block;
        accumulators.iter().for_each(|accumulator| latch.arguments[accumulator.index] = accumulator.parts[0]);
        let carried =
            first.arguments.iter().zip(&latch.arguments).filter(|(param, _)| self.address_in(**param).is_none());
        let mut next: Vec<Value> = carried.map(|(_, &argument)| argument).chain(fields).collect();
        next.extend(places.into_iter().map(|place| latch.path.memory.load(&mut self.out, end, place)));
        next.extend(accumulators.iter().flat_map(|accumulator| &accumulator.parts[1..]));
        for (index, value) in next.iter_mut().enumerate() {
            // A parameter that is passed on unchanged stays recognisable as redundant.
            if *value != self.out.graph().blocks[header].params[index] {
                *value = self.out.refine(end, *value);
            }
        }
        self.out.back_edge(end, header, &next);
        self.find_inductions(before, header, end, first_value);
        true
    }

    /// Adds a parameter to a new header.
    pub(super) fn carry(&mut self, header: Block, before: Block, initial: Value, kind: Kind) -> Value {
        let initial = self.out.refine(before, initial);
        self.out.loop_phi(header, before, initial, kind)
    }

    /// Forgets what the loop may change. Returns the places that got parameters instead, in order.
    fn carry_memory(&mut self, summary: &Summary, before: Block, path: &mut Path) -> Vec<Access> {
        path.memory.safepoint();
        path.memory.forget(summary.effects);
        if !(summary.fixed_stores.is_empty() && summary.stored_regions.is_empty()) {
            path.memory.forget(Effects::Allocates);
        }
        let mut regions = summary.stored_regions.clone();
        let mut stores = Vec::new();
        for (count, &store) in summary.fixed_stores.iter().enumerate() {
            let base = self.lookup(before, store.base);
            if count >= MAX_FIXED_STORES {
                regions.push(Region::of(self.old, store));
            } else if let Some(base) = self.real(path, before, base) {
                stores.push(self.out.address(before, Access { base, ..store }));
            }
        }
        let (header, mut places) = (path.block, Vec::new());
        path.memory.retain(|place, value| {
            let region = Region::of(self.out.graph(), place);
            if regions.iter().any(|other| other.overlaps(region)) {
                return false;
            }
            let mut writers = stores.iter().filter(|&&store| may_overlap(self.out.graph(), store, place)).peekable();
            if writers.peek().is_none() {
                return true;
            }
            if places.len() == MAX_CARRIED_PLACES || !writers.all(|&store| is_same_place(store, place)) {
                return false;
            }
            *value = self.carry(header, before, *value, self.out.kind(*value));
            places.push(place);
            true
        });
        places
    }

    fn split_accumulators(&mut self, summary: &Summary, factor: usize, before: Block, start: &mut Edge) {
        let Mode::Unroll { expansions } = self.mode else { return };
        let (extra, header) = ((expansions as usize).min(factor - 1), start.path.block);
        for (index, sum, step) in if extra > 0 { summary.accumulators() } else { Vec::new() } {
            let zero = self.out.word(0);
            let mut parts = Values::from_slice(&[start.arguments[index]]);
            parts.extend((0..extra).map(|_| self.carry(header, before, zero, Kind::Word)));
            start.arguments[index] = self.total(header, &parts);
            self.unrolling.accumulators.push(Accumulator { index, sum, step, parts });
        }
    }

    /// If an old value is the sum of a split accumulator, adds to the part whose turn it is, and returns the total.
    pub(super) fn accumulate(&mut self, block: Block, old: Value) -> Option<Value> {
        let which = self.unrolling.accumulators.iter().position(|accumulator| accumulator.sum == old)?;
        let step = self.lookup(block, self.unrolling.accumulators[which].step);
        let parts = &mut self.unrolling.accumulators[which].parts;
        let turn = self.unrolling.copy % parts.len();
        parts[turn] = self.out.binary(block, BinaryOp::Add, parts[turn], step);
        let parts = parts.clone();
        Some(self.total(block, &parts))
    }

    fn total(&mut self, block: Block, parts: &[Value]) -> Value {
        parts[1..].iter().fold(parts[0], |total, &part| self.out.binary(block, BinaryOp::Add, total, part))
    }
}
