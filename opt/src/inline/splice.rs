//! Copies callees into the root, without folding.
//!
//! The call's block is split: its first half jumps to the callee's entry, and the callee's returns jump to the second
//! half, whose parameters are the call's results. The call's state becomes the parent of the callee's outermost states.

use std::sync::Arc;

use perigord_graph::entity::SecondaryMap;
use perigord_graph::{Block, Cfg, Graph, GuestCall, Kind, Op, Place, State, Terminator, Value, Values};
use rustc_hash::FxHashMap;

use super::body::Body;

/// A graph, with the callees that are to be inlined into it.
pub struct Plan {
    pub(super) root: Graph,
    /// A caller comes before its callees, and the calls of one block are in order.
    pub(super) splices: Vec<Splice>,
    /// That of a root which is clean already, and gets no callee.
    pub(crate) cfg: Option<Cfg>,
}

pub(super) struct Splice {
    /// The index of the splice that brings the caller in, unless that is the root.
    pub caller: Option<usize>,
    /// The call, in its caller's graph.
    pub site: Value,
    pub body: Arc<Body>,
    /// The blocks of an early exit. Leaving them makes the call after all.
    pub only: Option<Vec<Block>>,
}

impl From<Graph> for Plan {
    fn from(root: Graph) -> Plan {
        Plan { root, splices: Vec::new(), cfg: None }
    }
}

impl Plan {
    /// The root's graph, with nothing inlined yet.
    pub fn root(&self) -> &Graph {
        &self.root
    }

    /// The same plan with its callees in the root.
    pub fn spliced(mut self) -> Plan {
        Plan { cfg: self.cfg.take(), root: self.splice(), splices: Vec::new() }
    }

    pub fn splice(self) -> Graph {
        let Plan { root: mut graph, splices, .. } = self;
        graph.ops.reserve(splices.iter().map(|splice| splice.body.nodes * 2).sum());
        let mut copies: Vec<FxHashMap<Value, Value>> = Vec::with_capacity(splices.len());
        // Every callee is copied first. Then each block that has inlined calls is split in one pass.
        let mut entries = FxHashMap::default();
        for splice in &splices {
            let site = splice.caller.map_or(splice.site, |caller| copies[caller][&splice.site]);
            let Op::CallGuest(call) = graph.ops[site].clone() else { unreachable!("only calls are inlined") };
            let exit = graph.add_block();
            let mut copier = Copier::new(&splice.body.graph, &mut graph, &call, exit);
            copier.number = copier.graph.add_inlined_call(site);
            copier.graph.stamp(|graph| graph.place(site));
            entries.insert(site, (copier.copy(splice.only.as_ref().unwrap_or(&splice.body.cfg.order)), exit));
            copies.push(splice.body.calls.iter().filter_map(|&(_, call)| Some((call, copier.values[call]?))).collect());
        }
        if !entries.is_empty() {
            graph.blocks.keys().for_each(|block| split(&mut graph, block, &entries));
        }
        graph
    }
}

/// Replaces each call that is in `entries` with a jump to its callee.
fn split(graph: &mut Graph, mut block: Block, entries: &FxHashMap<Value, (Block, Block)>) {
    let is_inlined = |value: &Value| matches!(graph.ops[*value], Op::CallGuest(_)) && entries.contains_key(value);
    let Some(first) = graph.blocks[block].body.iter().position(is_inlined) else { return };
    let terminator = std::mem::replace(&mut graph.blocks[block].terminator, Terminator::Open);
    for value in graph.blocks[block].body.drain(first..).collect::<Vec<_>>() {
        match graph.ops[value] {
            Op::CallGuest(_) if entries.contains_key(&value) => {
                let (entry, exit) = entries[&value];
                graph.blocks[block].terminator = Terminator::Jump(entry, Values::new());
                block = exit;
                (0..2).for_each(|_| _ = graph.add_param(exit, Kind::Word));
            }
            Op::Result { call, index, .. } if entries.contains_key(&call) => {
                graph.ops[value] = Op::Param(Kind::Word);
                graph.blocks[block].params[index as usize] = value;
            }
            _ => graph.blocks[block].body.push(value),
        }
    }
    graph.blocks[block].terminator = terminator;
}

struct Copier<'a> {
    callee: &'a Graph,
    graph: &'a mut Graph,
    call: &'a GuestCall,
    exit: Block,
    values: SecondaryMap<Value, Option<Value>>,
    blocks: SecondaryMap<Block, Option<Block>>,
    states: SecondaryMap<State, Option<State>>,
    /// The block that makes the call after all.
    fallback: Option<Block>,
    /// The call's, in places.
    number: u32,
}

impl<'a> Copier<'a> {
    fn new(callee: &'a Graph, graph: &'a mut Graph, call: &'a GuestCall, exit: Block) -> Self {
        let (values, blocks) = (SecondaryMap::with_capacity(callee.ops.len()), SecondaryMap::new());
        Self { callee, graph, call, exit, values, blocks, states: SecondaryMap::new(), fallback: None, number: 0 }
    }

    /// Copies blocks that are in order from the entry on, and returns the entry's copy.
    fn copy(&mut self, blocks: &[Block]) -> Block {
        let callee = self.callee;
        let words = [self.call.function].into_iter().chain(self.call.arguments.iter().copied());
        callee.blocks[blocks[0]].params.iter().zip(words).for_each(|(&param, word)| self.values[param] = Some(word));
        let copies: Vec<Block> =
            blocks.iter().map(|&block| *self.blocks[block].insert(self.graph.add_block())).collect();
        for (&block, &copy) in blocks.iter().zip(&copies) {
            let data = &callee.blocks[block];
            let (number, start) = (self.number, callee.block_place(block));
            let inlined = |place: Option<Place>| place.map(|place| Place { call: number, ..place });
            self.graph.stamp(|_| inlined(start));
            self.graph.move_block_to(copy, inlined(start));
            for &param in data.params.iter().filter(|_| block != callee.entry()) {
                self.values[param] = Some(self.graph.add_param(copy, callee.kind(param)));
            }
            for &value in data.body.iter().filter(|&&value| !matches!(callee.ops[value], Op::Poll { entry: true, .. }))
            {
                let mut op = callee.ops[value].clone();
                op.map_operands(|operand| self.value(operand));
                op.state_mut().into_iter().for_each(|state| *state = self.state(*state));
                self.values[value] = Some(self.graph.append(copy, op));
                self.graph.stamp(|_| inlined(callee.place(value)));
            }
            self.graph.blocks[copy].terminator = self.terminator(data.terminator.clone());
            self.graph.stamp(|_| inlined(callee.branch_place(block)));
        }
        copies[0]
    }

    fn terminator(&mut self, mut terminator: Terminator) -> Terminator {
        terminator.map_operands(|operand| self.value(operand));
        match terminator {
            Terminator::Return { tag, payload } => Terminator::Jump(self.exit, Values::from_slice(&[tag, payload])),
            Terminator::Deoptimize { state, reason } => Terminator::Deoptimize { state: self.state(state), reason },
            Terminator::Jump(target, arguments) => match self.blocks[target] {
                Some(target) => Terminator::Jump(target, arguments),
                None => self.jump_to_fallback(),
            },
            Terminator::Branch { condition, then, otherwise, probability, .. } => {
                let [then, otherwise] = [then, otherwise].map(|target| {
                    self.blocks[target].unwrap_or_else(|| {
                        let edge = self.graph.add_block();
                        self.graph.blocks[edge].terminator = self.jump_to_fallback();
                        edge
                    })
                });
                Terminator::Branch { condition, then, otherwise, probability, state: None }
            }
            Terminator::Open => Terminator::Open,
        }
    }

    fn jump_to_fallback(&mut self) -> Terminator {
        let fallback = *self.fallback.get_or_insert_with(|| {
            let block = self.graph.add_block();
            let call = self.graph.append(block, Op::CallGuest(Box::new(self.call.clone())));
            let results = (0..2).map(|index| self.graph.append(block, Op::Result { call, index, kind: Kind::Word }));
            self.graph.blocks[block].terminator = Terminator::Jump(self.exit, results.collect());
            block
        });
        Terminator::Jump(fallback, Values::new())
    }

    fn value(&mut self, value: Value) -> Value {
        *self.values[value].get_or_insert_with(|| match self.callee.ops[value] {
            Op::Const(kind, bits) => self.graph.constant(kind, bits),
            _ => unreachable!("a callee has no virtual objects, and defines its values before it uses them"),
        })
    }

    fn state(&mut self, state: State) -> State {
        self.states[state].unwrap_or_else(|| {
            let mut copy = self.callee.states[state].clone();
            copy.parent = Some(copy.parent.map_or(self.call.state, |parent| self.state(parent)));
            copy.map_own_values(|value| self.value(value));
            *self.states[state].insert(self.graph.states.push(copy))
        })
    }
}
