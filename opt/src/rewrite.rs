//! Copies a graph through the [`Builder`], which folds it, and improves it on the way.
//!
//! Blocks are visited in order. An edge into a block that is not yet visited waits as an open block of the new graph,
//! with what is known there about memory and virtual objects. So a block that only one edge reaches continues that
//! edge, and a block that none reaches is never copied. A block may be copied more than once, which is all that jump
//! threading, peeling and unrolling are; [`definitions`] then repairs the SSA form.
//!
//! A cast is not copied. Its users take the source, and the builder casts again where a kind is still wrong.

mod definitions;
mod escape;
mod induction;
mod loops;
mod memory;
mod states;
mod summary;
mod threading;

use std::mem;
use std::ops::Range;

use perigord_graph::entity::{PrimaryMap, SecondaryMap};
use perigord_graph::{
    Access, Block, Cfg, Effects, Graph, HostCall, Kind, Op, Terminator, UnaryOp, Value, Values, Width,
};
use smallvec::SmallVec;

use crate::Builder;
use crate::passes::kinds::Kinds;
use definitions::Definitions;
use escape::{Escape, Liveness, Objects};
pub(crate) use induction::Inductions;
pub(crate) use loops::can_unroll;
use memory::Memory;
use states::StateCache;

/// What a rewrite does besides folding and eliminating loads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Fold,
    /// Threads jumps.
    Thread,
    /// Threads jumps and peels loops.
    Peel,
    /// Unrolls loops, with up to this many extra copies of each accumulator.
    Unroll {
        expansions: u32,
    },
    /// Removes allocations. It copies no block twice, since virtual addresses cannot be merged after the fact.
    Escape {
        charge: bool,
    },
}

pub(crate) struct Rewritten {
    pub graph: Graph,
    pub inductions: Inductions,
    pub threaded: bool,
    pub copied_loops: bool,
}

/// An open block of the new graph, and what is known at its end.
#[derive(Clone)]
struct Path {
    block: Block,
    memory: Memory,
    objects: Objects,
}

#[derive(Clone)]
struct Edge {
    path: Path,
    arguments: Values,
}

struct Rewriter<'a> {
    old: &'a Graph,
    cfg: &'a Cfg,
    mode: Mode,
    out: Builder,
    kinds: Kinds,
    definitions: Definitions,
    states: StateCache,
    /// The edges that wait for each old block.
    pending: PrimaryMap<Block, Vec<Edge>>,
    /// The predecessors of each new merge.
    merges: SecondaryMap<Block, SmallVec<[Block; 4]>>,
    /// The position of the old block that is being copied.
    position: usize,
    last_accesses: memory::LastAccesses,
    escape: Escape,
    known_inductions: &'a Inductions,
    found_inductions: Inductions,
    unrolling: loops::Unrolling,
    /// The nodes that copying loops may still add.
    loop_budget: usize,
    /// The nodes that run for each entry of the old graph.
    time: f32,
    /// Empty lists of edges, to be used again.
    spare: Vec<Vec<Edge>>,
    threaded: bool,
    copied_loops: bool,
}

/// The graph's branches have no states.
pub(crate) fn rewrite(old: &Graph, cfg: &Cfg, inductions: &Inductions, mode: Mode) -> Rewritten {
    let size: usize = cfg.order.iter().map(|&block| old.blocks[block].body.len() + 1).sum();
    let mut rewriter = Rewriter {
        old,
        cfg,
        mode,
        out: Builder::with_capacity(size + size / 2 + 32),
        kinds: Kinds::choose(old, cfg),
        definitions: Definitions::new(old),
        states: StateCache::new(old),
        pending: old.blocks.keys().map(|_| Vec::new()).collect(),
        merges: SecondaryMap::new(),
        position: 0,
        last_accesses: memory::LastAccesses::find(old, cfg),
        escape: Escape::new(old, cfg, mode),
        known_inductions: inductions,
        found_inductions: Inductions::default(),
        unrolling: loops::Unrolling::default(),
        loop_budget: loops::budget(size),
        time: cfg.time(old, &cfg.order),
        spare: Vec::new(),
        threaded: false,
        copied_loops: false,
    };
    if old.has_places() {
        rewriter.out.record_places(Some(old));
    }
    let path = Path { block: rewriter.out.entry(), memory: Memory::default(), objects: Objects::default() };
    let arguments =
        old.blocks[old.entry()].params.iter().map(|&param| rewriter.out.parameter(old.kind(param))).collect();
    rewriter.pending[old.entry()].push(Edge { path, arguments });
    rewriter.visit(0..cfg.order.len());
    let Rewriter { out, found_inductions, threaded, copied_loops, .. } = rewriter;
    Rewritten { graph: out.finish(), inductions: found_inductions, threaded, copied_loops }
}

impl Rewriter<'_> {
    fn visit(&mut self, positions: Range<usize>) {
        let mut position = positions.start;
        while position < positions.end {
            let block = self.cfg.order[position];
            let edges = mem::take(&mut self.pending[block]);
            let inner = self.cfg.loop_headed_by(block);
            self.position = position;
            match inner {
                _ if edges.is_empty() => {}
                Some(inner) => self.visit_loop(inner, edges),
                None if edges.len() > 1 && matches!(self.mode, Mode::Thread | Mode::Peel) => self.thread(block, edges),
                None => {
                    let edge = self.merge(block, edges, Liveness::From(position));
                    self.copy_block(block, edge);
                }
            }
            position = inner.map_or(position + 1, |inner| self.cfg.loops[inner].blocks.end);
        }
    }

    /// Makes one edge into the old block `target` out of one or more.
    fn merge(&mut self, target: Block, mut edges: Vec<Edge>, liveness: Liveness) -> Edge {
        if edges.len() == 1 {
            let edge = edges.swap_remove(0);
            self.spare.push(edges);
            return edge;
        }
        let groups = self.group_objects(&mut edges, liveness);
        let blocks: SmallVec<[Block; 4]> = edges.iter().map(|edge| edge.path.block).collect();
        let block = self.out.join(&blocks);
        self.merges[block] = blocks;
        let mut arguments = Values::with_capacity(edges[0].arguments.len());
        for index in 0..edges[0].arguments.len() {
            let inputs: Values = edges.iter().map(|edge| edge.arguments[index]).collect();
            let kind = self.kinds.of(self.old.blocks[target].params[index]);
            arguments.push(self.merge_values(block, &edges, &groups, &inputs, Some(kind)));
        }
        let objects = self.merge_objects(block, &edges, &groups);
        let memory = self.merge_memory(block, &mut edges, self.cfg.position(target));
        Edge { path: Path { block, memory, objects }, arguments }
    }

    /// The value in a new merge that is `inputs[i]` when control came from its predecessor `i`.
    fn phi(&mut self, merge: Block, inputs: &[Value], kind: Option<Kind>) -> Value {
        if inputs.iter().all(|&input| input == inputs[0]) {
            return inputs[0];
        }
        let blocks = &self.merges[merge];
        let inputs: Values = blocks.iter().zip(inputs).map(|(&block, &input)| self.out.refine(block, input)).collect();
        self.out.phi(merge, blocks, &inputs, kind)
    }

    fn bind(&mut self, block: Block, edge: Edge) -> Path {
        let Edge { mut path, arguments } = edge;
        for (&param, argument) in self.old.blocks[block].params.iter().zip(arguments) {
            self.define(&mut path, param, argument);
        }
        path
    }

    fn copy_block(&mut self, block: Block, edge: Edge) {
        let path = self.bind(block, edge);
        self.copy_from(block, 0, path);
    }

    /// Copies a block from the instruction at `start` on, with its terminator.
    fn copy_from(&mut self, block: Block, start: usize, mut path: Path) {
        let data = &self.old.blocks[block];
        self.out.reserve(path.block, data.body.len() - start);
        self.out.stamp(|_| self.old.block_place(block));
        if self.copy_instructions(&mut path, &data.body[start..]) {
            self.copy_terminator(path, &data.terminator);
            self.out.stamp(|_| self.old.branch_place(block));
        }
    }

    /// Returns whether control can go on.
    fn copy_instructions(&mut self, path: &mut Path, values: &[Value]) -> bool {
        values.iter().enumerate().all(|(index, &value)| {
            let goes_on = self.copy_instruction(path, value, &values[index + 1..]);
            self.out.stamp(|_| self.old.place(value));
            goes_on
        })
    }

    fn copy_instruction(&mut self, path: &mut Path, value: Value, following: &[Value]) -> bool {
        let (op, block) = (&self.old.ops[value], path.block);
        if self.escape.is_on() && self.virtualize(path, value, op) {
            return true;
        }
        let copy = match *op {
            Op::Const(..) | Op::Param(_) | Op::Virtual { .. } | Op::Result { .. } => return true,
            Op::Unary(UnaryOp::FloatToBits | UnaryOp::BitsToFloat, a) => self.lookup(block, a),
            Op::Unary(op, a) => {
                let a = self.operand(path, a);
                self.out.unary(block, op, a)
            }
            Op::Binary(op, a, b) => self.accumulate(block, value).unwrap_or_else(|| {
                let (a, b) = (self.operand(path, a), self.operand(path, b));
                self.out.binary(block, op, a, b)
            }),
            Op::Select(condition, a, b) => {
                let kind = self.kinds.of(value);
                let condition = self.operand(path, condition);
                let [a, b] = [a, b].map(|input| {
                    let input = self.operand(path, input);
                    self.out.cast(block, input, kind)
                });
                self.out.select(block, condition, a, b)
            }
            Op::Load(mut access) => {
                if access.width.bytes() == 8 {
                    access.width = if self.kinds.of(value) == Kind::Float { Width::Float } else { Width::Word };
                }
                let access = self.access(path, access);
                path.memory.load(&mut self.out, block, access)
            }
            Op::Store(access, stored) => {
                let (access, stored) = (self.access(path, access), self.operand(path, stored));
                path.memory.store(&mut self.out, block, access, stored);
                return true;
            }
            Op::Alloc { size } => path.memory.allocate(&mut self.out, block, size),
            Op::Barrier { object, tag } => {
                let (object, tag) = (self.operand(path, object), self.operand(path, tag));
                path.memory.barrier(&mut self.out, block, object, tag);
                return true;
            }
            Op::Charge { size } => self.out.emit(block, Op::Charge { size }),
            Op::Guard { condition, expected, state, reason } => {
                let condition = self.condition(path, condition);
                if self.out.known(block, condition) == Some(expected.into()) {
                    return true;
                }
                let state = self.copy_state(path, state);
                return self.out.guard(block, condition, expected, state, reason);
            }
            Op::Poll { entry: false, .. } if self.unrolling.drops_polls => return true,
            Op::Poll { state, entry } => {
                let state = self.copy_state(path, state);
                path.memory.safepoint();
                self.out.emit(block, Op::Poll { state, entry })
            }
            Op::CallHost(ref call) => {
                self.copy_host_call(path, call, following);
                return true;
            }
            Op::CallGuest(ref call) => {
                let mut call = (**call).clone();
                for operand in [&mut call.entry, &mut call.function].into_iter().chain(&mut call.arguments) {
                    *operand = self.operand(path, *operand);
                }
                call.state = self.copy_state(path, call.state);
                let (tag, payload) = self.out.call_guest(block, call);
                path.memory.forget(Effects::Guest);
                self.define_results(path, following, &[tag, payload]);
                return true;
            }
        };
        let copy = self.out.uncast(copy);
        self.define(path, value, copy);
        true
    }

    fn copy_host_call(&mut self, path: &mut Path, call: &HostCall, following: &[Value]) {
        let mut kinds: SmallVec<[Kind; 4]> = SmallVec::from_elem(Kind::Word, call.results as usize);
        for &value in following {
            let Op::Result { index, kind, .. } = self.old.ops[value] else { break };
            kinds[index as usize] = kind;
        }
        let arguments = call.arguments.iter().map(|&argument| self.operand(path, argument)).collect();
        let state = call.state.map(|state| self.copy_state(path, state));
        let results = path.memory.call(&mut self.out, path.block, HostCall { arguments, state, ..*call }, &kinds);
        self.define_results(path, following, &results);
    }

    fn define_results(&mut self, path: &mut Path, following: &[Value], results: &[Value]) {
        for &value in following {
            let Op::Result { index, .. } = self.old.ops[value] else { break };
            self.define(path, value, results[index as usize]);
        }
    }

    fn copy_terminator(&mut self, mut path: Path, terminator: &Terminator) {
        let block = path.block;
        match *terminator {
            Terminator::Open => {}
            Terminator::Jump(target, ref arguments) => {
                let arguments = arguments.iter().map(|&argument| self.lookup(block, argument)).collect();
                self.wait(target, Edge { path, arguments });
            }
            Terminator::Branch { condition, then, otherwise, probability, .. } => {
                let condition = self.condition(&mut path, condition);
                if let Some(bits) = self.out.known(block, condition) {
                    return self.continue_at(if bits != 0 { then } else { otherwise }, path);
                }
                let (first, second) = self.out.branch(block, condition, probability, None);
                self.continue_at(then, Path { block: first, ..path.clone() });
                self.continue_at(otherwise, Path { block: second, ..path });
            }
            Terminator::Return { tag, payload } => {
                let (tag, payload) = (self.operand(&mut path, tag), self.operand(&mut path, payload));
                self.flush_charge(&mut path);
                self.out.ret(block, tag, payload);
            }
            Terminator::Deoptimize { state, reason } => {
                let state = self.copy_state(&path, state);
                self.out.deoptimize(block, state, reason);
            }
        }
    }

    fn continue_at(&mut self, target: Block, path: Path) {
        self.wait(target, Edge { path, arguments: Values::new() });
    }

    fn wait(&mut self, target: Block, edge: Edge) {
        if self.pending[target].capacity() == 0 {
            self.pending[target] = self.spare.pop().unwrap_or_default();
        }
        self.pending[target].push(edge);
    }

    fn define(&mut self, path: &mut Path, old: Value, new: Value) {
        self.definitions.define(old, new, path.block, &self.out);
        if self.escape.is_on() {
            self.extend_life(path, old, new);
        }
    }

    /// The copy of an old value, which is never a virtual address.
    fn operand(&mut self, path: &mut Path, old: Value) -> Value {
        let value = self.lookup(path.block, old);
        if self.escape.is_on() { self.materialize(path, value) } else { value }
    }

    fn condition(&mut self, path: &mut Path, old: Value) -> Value {
        let value = self.operand(path, old);
        self.out.cast(path.block, value, Kind::Word)
    }

    fn access(&mut self, path: &mut Path, old: Access) -> Access {
        let base = self.operand(path, old.base);
        self.out.address(path.block, Access { base, ..old })
    }
}
