//! Removes the instructions and block parameters that no effect depends on, and joins blocks that always run together.

use std::mem;

use perigord_graph::entity::EntityRef;
use perigord_graph::{Block, Cfg, Effects, Graph, Op, State, Terminator, Value};

struct Marker<'a> {
    graph: &'a Graph,
    live: Vec<bool>,
    /// For each state, whether its values are marked, and whether its objects are.
    states: Vec<(bool, bool)>,
    work: Vec<Value>,
}

impl Marker<'_> {
    fn value(&mut self, value: Value) {
        if !mem::replace(&mut self.live[value.index()], true) {
            self.work.push(value);
        }
    }

    fn state(&mut self, innermost: Option<State>) {
        let graph = self.graph;
        if let Some(state) = innermost.filter(|state| !mem::replace(&mut self.states[state.index()].1, true)) {
            graph.states[state].objects.iter().flat_map(|object| &object.fields).for_each(|field| self.value(field.2));
        }
        let mut next = innermost;
        while let Some(state) = next.filter(|state| !mem::replace(&mut self.states[state.index()].0, true)) {
            graph.states[state].values.iter().for_each(|&value| self.value(value));
            next = graph.states[state].parent;
        }
    }
}

fn has_effect(op: &Op) -> bool {
    match op {
        Op::CallHost(call) => call.effects > Effects::Reads,
        _ => !op.defines_word(),
    }
}

/// A call that stays keeps all its results, since a deoptimization at its return hands them to the interpreter.
pub(crate) fn remove_code(graph: &mut Graph, cfg: &Cfg) {
    let live = find_live(graph, cfg);
    let Graph { ops, blocks, .. } = graph;
    for &block in &cfg.order {
        blocks[block].body.retain(|&mut value| match ops[value] {
            Op::Result { call, .. } => live[call.index()],
            _ => live[value.index()],
        });
    }
    for &block in &cfg.order[1..] {
        let mut params = mem::take(&mut blocks[block].params);
        if params.iter().any(|param| !live[param.index()]) {
            for &from in cfg.predecessors(block) {
                if let Terminator::Jump(_, arguments) = &mut blocks[from].terminator {
                    let mut params = params.iter();
                    arguments.retain(|_| params.next().is_some_and(|param| live[param.index()]));
                }
            }
            params.retain(|param| live[param.index()]);
        }
        blocks[block].params = params;
    }
}

fn find_live(graph: &Graph, cfg: &Cfg) -> Vec<bool> {
    let (live, states) = (vec![false; graph.ops.len()], vec![(false, false); graph.states.len()]);
    let mut marker = Marker { graph, live, states, work: Vec::with_capacity(graph.ops.len() / 2) };
    let mut homes = vec![(graph.entry(), 0u32); graph.ops.len()];
    for &block in &cfg.order {
        let data = &graph.blocks[block];
        (0..).zip(&data.params).for_each(|(index, param)| homes[param.index()] = (block, index));
        data.body.iter().filter(|&&value| has_effect(&graph.ops[value])).for_each(|&value| marker.value(value));
        if !matches!(data.terminator, Terminator::Jump(..)) {
            data.terminator.for_each_operand(|operand| marker.value(operand));
            marker.state(data.terminator.state());
        }
    }
    while let Some(value) = marker.work.pop() {
        let op = &graph.ops[value];
        if let Op::Param(_) = op {
            let (block, index) = homes[value.index()];
            for &from in cfg.predecessors(block) {
                if let Terminator::Jump(_, arguments) = &graph.blocks[from].terminator {
                    marker.value(arguments[index as usize]);
                }
            }
        }
        op.for_each_operand(|operand| marker.value(operand));
        marker.state(op.state());
    }
    marker.live
}

/// Returns whether any were joined, which puts the `Cfg` out of date.
pub(crate) fn join_blocks(graph: &mut Graph, cfg: &Cfg) -> bool {
    let mut joined = false;
    for &block in &cfg.order {
        while let Some(next) = sole_successor(graph, cfg, block) {
            graph.absorb(block, next);
            joined = true;
        }
    }
    joined
}

fn sole_successor(graph: &Graph, cfg: &Cfg, block: Block) -> Option<Block> {
    let Terminator::Jump(next, ref arguments) = graph.blocks[block].terminator else { return None };
    (arguments.is_empty() && cfg.predecessors(next).len() == 1).then_some(next)
}

/// Removes each store that a later one in its block overwrites before anything can see it.
pub(crate) fn remove_stores(graph: &mut Graph, cfg: &Cfg) {
    /// How many later stores each store is compared with.
    const WINDOW: usize = 32;
    let Graph { ops, blocks, .. } = graph;
    let mut later = Vec::new();
    for &block in &cfg.order {
        later.clear();
        let body = &mut blocks[block].body;
        body.reverse();
        body.retain(|&mut value| match ops[value] {
            Op::Store(access, _) => {
                let place = (access.base, access.offset, access.width.bytes());
                let overwritten = later.iter().rev().take(WINDOW).any(|other| *other == place);
                later.push(place);
                !overwritten
            }
            ref op => {
                if !op.is_arithmetic() && !matches!(op, Op::Alloc { .. } | Op::Barrier { .. }) {
                    later.clear();
                }
                true
            }
        });
        body.reverse();
    }
}
