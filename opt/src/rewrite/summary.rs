//! What a loop of the old graph does, and whether copying its body would pay.

use perigord_graph::{Access, Alias, BinaryOp, Block, Cfg, Effects, Graph, Kind, Loop, Op, Terminator, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::memory::Region;

/// The most passes of a loop that is replaced by copies of its body.
const MAX_FULL_UNROLL: usize = 8;
/// How deep the operands of an exit's condition are evaluated.
const MAX_DEPTH: u32 = 4;

pub(super) struct Summary<'a> {
    graph: &'a Graph,
    cfg: &'a Cfg,
    this: Loop,
    pub size: usize,
    /// The most that any call in the loop may do.
    pub effects: Effects,
    /// Stores through a base that the loop does not change.
    pub fixed_stores: Vec<Access>,
    /// The regions of the other stores, except those into the loop's own allocations.
    pub stored_regions: Vec<Region>,
    pub calls: bool,
    defined: FxHashSet<Value>,
}

impl<'a> Summary<'a> {
    pub fn new(graph: &'a Graph, cfg: &'a Cfg, this: Loop) -> Self {
        let blocks = cfg.loop_blocks(this).iter().map(|&block| &graph.blocks[block]);
        let size = blocks.clone().map(|data| data.body.len() + 1).sum();
        let mut defined = FxHashSet::with_capacity_and_hasher(size, Default::default());
        let (mut effects, mut calls, mut fixed_stores, mut stored_regions) =
            (Effects::Pure, false, Vec::new(), Vec::new());
        for &value in blocks.flat_map(|data| data.params.iter().chain(&data.body)) {
            let op = &graph.ops[value];
            match *op {
                Op::Store(access, _) if access.alias == Alias::IMMUTABLE => {}
                Op::Store(access, _) if !defined.contains(&access.base) => fixed_stores.push(access),
                Op::Store(access, _) if !matches!(graph.ops[access.base], Op::Alloc { .. }) => {
                    stored_regions.push(Region::of(graph, access))
                }
                Op::CallHost(ref call) => (effects, calls) = (effects.max(call.effects), true),
                Op::CallGuest(_) => (effects, calls) = (Effects::Guest, true),
                _ if op.defines_word() => _ = defined.insert(value),
                _ => {}
            }
        }
        stored_regions.sort_unstable();
        stored_regions.dedup();
        Self { graph, cfg, this, size, effects, fixed_stores, stored_regions, calls, defined }
    }

    fn header(&self) -> Block {
        self.cfg.loops[self.this].header
    }

    /// The source and the arguments of the only edge into the header that is, or is not, a back edge.
    fn sole_edge(&self, is_back: bool) -> Option<(Block, &'a [Value])> {
        let header = self.header();
        let mut edges =
            self.cfg.predecessors(header).iter().filter(|&&from| self.cfg.is_back_edge(from, header) == is_back);
        let (&from, None) = (edges.next()?, edges.next()) else { return None };
        let Terminator::Jump(_, arguments) = &self.graph.blocks[from].terminator else { return None };
        Some((from, arguments))
    }

    /// The blocks that every complete pass runs.
    fn spine(&self) -> impl Iterator<Item = Block> {
        let (cfg, header) = (self.cfg, self.header());
        let latches = cfg.predecessors(header).iter().copied().filter(|&from| cfg.is_back_edge(from, header));
        let last = latches.reduce(|a, b| cfg.common_dominator(a, b)).unwrap_or(header);
        cfg.loop_blocks(self.this).iter().copied().filter(move |&block| cfg.dominates(block, last))
    }

    fn may_write(&self, access: Access) -> bool {
        let region = Region::of(self.graph, access);
        let overlaps = |store: &Access| {
            Region::of(self.graph, *store).overlaps(region)
                && (store.base != access.base || store.offset == access.offset)
        };
        let is_stored =
            || self.fixed_stores.iter().any(overlaps) || self.stored_regions.iter().any(|other| other.overlaps(region));
        access.alias != Alias::IMMUTABLE && (self.effects >= Effects::Writes || is_stored())
    }

    /// Whether a first pass would leave less for the others: a test or load that does not change, a parameter that is
    /// constant from then on, or an object that could stay virtual from then on.
    pub fn peeling_pays(&self) -> bool {
        let graph = self.graph;
        let settles = |&next: &Value| matches!(graph.ops[next], Op::Alloc { .. }) || !self.defined.contains(&next);
        if self.sole_edge(true).is_some_and(|(_, arguments)| arguments.iter().any(settles)) {
            return true;
        }
        let mut invariant = FxHashSet::default();
        self.spine().flat_map(|block| &graph.blocks[block].body).any(|&value| {
            let op = &graph.ops[value];
            let mut is_fixed = true;
            op.for_each_operand(|operand| is_fixed &= invariant.contains(&operand) || !self.defined.contains(&operand));
            match *op {
                _ if !is_fixed => false,
                Op::Guard { .. } => true,
                Op::Load(access) => {
                    !self.may_write(access)
                        || self.effects < Effects::Writes
                            && self.fixed_stores.iter().any(|store| store.base == access.base)
                }
                Op::CallHost(ref call) => call.effects == Effects::Pure,
                _ => {
                    if op.is_arithmetic() {
                        invariant.insert(value);
                    }
                    false
                }
            }
        })
    }

    /// The conditions that every pass tests, each with the outcome that leaves the loop.
    fn exits(&self) -> impl Iterator<Item = (Value, bool)> {
        self.spine().filter_map(|block| match self.graph.blocks[block].terminator {
            Terminator::Branch { condition, then, otherwise, .. } => {
                let leaves = !self.cfg.contains(self.this, then);
                (leaves || !self.cfg.contains(self.this, otherwise)).then_some((condition, leaves))
            }
            _ => None,
        })
    }

    /// How often the header runs at most, if constants alone show that it is a few times. Jump threading may have given
    /// the loop several back edges, and a copy of its test for each.
    pub fn constant_passes(&self) -> Option<usize> {
        let (graph, header) = (self.graph, self.header());
        let constant = |&argument: &Value| self.evaluate(argument, &FxHashMap::default(), MAX_DEPTH);
        let mut next: Option<Vec<_>> = Some(self.sole_edge(false)?.1.iter().map(constant).collect());
        for passes in 1..=MAX_FULL_UNROLL + 1 {
            let start = next.filter(|start| start.iter().any(Option::is_some))?;
            let (mut arrivals, mut known) = (FxHashMap::from_iter([(header, start)]), FxHashMap::default());
            for &block in self.cfg.loop_blocks(self.this) {
                let Some(words) = arrivals.remove(&block) else { continue };
                known.extend(graph.blocks[block].params.iter().zip(words).filter_map(|(&it, word)| Some((it, word?))));
                match graph.blocks[block].terminator {
                    Terminator::Jump(to, ref arguments) => {
                        let words = arguments.iter().map(|&argument| self.evaluate(argument, &known, MAX_DEPTH));
                        let agreed = arrivals.entry(to).or_insert_with(|| words.clone().collect());
                        agreed.iter_mut().zip(words).filter(|(a, b)| *a != b).for_each(|(word, _)| *word = None);
                    }
                    Terminator::Branch { condition, then, otherwise, .. } => {
                        let holds = self.evaluate(condition, &known, MAX_DEPTH);
                        let taken = [(then, 0), (otherwise, 1)].into_iter().filter(|&(_, not)| holds != Some(not));
                        arrivals.extend(taken.map(|(to, _)| (to, Vec::new())));
                    }
                    _ => {}
                }
            }
            next = arrivals.remove(&header);
            if next.is_none() {
                return Some(passes);
            }
        }
        None
    }

    fn evaluate(&self, value: Value, known: &FxHashMap<Value, u64>, depth: u32) -> Option<u64> {
        let operand = |value| self.evaluate(value, known, depth.checked_sub(1)?);
        match self.graph.ops[value] {
            Op::Const(_, bits) => Some(bits),
            Op::Unary(op, a) => Some(op.apply(operand(a)?)),
            Op::Binary(op, a, b) => Some(op.apply(operand(a)?, operand(b)?)),
            _ => known.get(&value).copied(),
        }
    }

    /// The header's parameters that each pass adds to once: the index, the sum, and what is added.
    fn sums(&self) -> impl Iterator<Item = (usize, Value, Value)> {
        let params = &self.graph.blocks[self.header()].params;
        let next = self.sole_edge(true).map_or(&[][..], |(_, arguments)| arguments);
        params.iter().zip(next).enumerate().filter_map(|(index, (&param, &sum))| match self.graph.ops[sum] {
            Op::Binary(BinaryOp::Add | BinaryOp::FloatAdd, a, b) if (a == param) != (b == param) => {
                Some((index, sum, if a == param { b } else { a }))
            }
            _ => None,
        })
    }

    /// Whether some exit tests a parameter that moves by a fixed step.
    pub fn is_counted(&self) -> bool {
        let params = &self.graph.blocks[self.header()].params;
        self.sums().filter(|(.., step)| !self.defined.contains(step)).any(|(index, sum, _)| {
            self.exits().any(|(condition, _)| {
                let mut tests = false;
                self.graph.ops[condition]
                    .for_each_operand(|operand| tests |= operand == sum || operand == params[index]);
                tests
            })
        })
    }

    /// The wrapping sums that nothing in the loop reads, except its states.
    pub fn accumulators(&self) -> Vec<(usize, Value, Value)> {
        let (graph, header) = (self.graph, self.header());
        let uses = |wanted: Value| {
            let mut count = 0;
            for &block in self.cfg.loop_blocks(self.this) {
                let mut note = |operand| count += usize::from(operand == wanted);
                graph.blocks[block].body.iter().for_each(|&value| graph.ops[value].for_each_operand(&mut note));
                graph.blocks[block].terminator.for_each_operand(note);
            }
            count
        };
        let is_private = |&(index, sum, step): &(usize, Value, Value)| {
            let is_varying_word = graph.kind(sum) == Kind::Word && self.defined.contains(&step);
            is_varying_word && uses(graph.blocks[header].params[index]) == 1 && uses(sum) == 1
        };
        self.sums().filter(is_private).collect()
    }
}
