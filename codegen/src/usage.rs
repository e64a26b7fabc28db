//! How each value is used, which decides whether the lowering folds it into a user, computes it, or leaves it to a
//! recipe. Only `count` being zero affects correctness; the rest guides choices that are valid either way.

use perigord_graph::entity::EntityRef;
use perigord_graph::entity::packed_option::PackedOption;
use perigord_graph::{Block, Effects, Graph, Kind, Op, State, Terminator, UnaryOp, Value, Width};

use crate::schedule::{Placement, Schedule};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    /// Mentions by live instructions and states.
    pub count: u32,
    /// Mentions by instructions that run, as opposed to states and their recipes.
    pub computing: u32,
    /// Those of them that need a word, and those that need a float. A store takes either.
    as_word: bool,
    as_float: bool,
    /// It is a block's parameter, or is passed to one.
    pub joins: bool,
    /// The position of the defining block, and the definition's place among all instructions in that order.
    pub block: u32,
    pub sequence: u32,
    /// The innermost loop around the definition.
    pub within: u32,
    /// The first cast of it to a float that is computed with.
    pub cast: PackedOption<Value>,
    /// Two instructions have the same epoch if no path joins, and memory cannot change, between them.
    pub epoch: u32,
}

pub(crate) struct Usages {
    values: Vec<Usage>,
    /// The epoch of each block's terminator, by position.
    pub final_epochs: Vec<u32>,
}

impl std::ops::Index<Value> for Usages {
    type Output = Usage;

    fn index(&self, value: Value) -> &Usage {
        &self.values[value.index()]
    }
}

/// Whether an instruction runs even if nothing uses it.
pub(crate) fn has_effect(op: &Op) -> bool {
    match op {
        Op::Store(..) | Op::Barrier { .. } | Op::Charge { .. } | Op::Guard { .. } | Op::Poll { .. } => true,
        Op::CallGuest(_) => true,
        Op::CallHost(call) => call.effects >= Effects::Allocates,
        _ => false,
    }
}

impl Usages {
    pub fn new(graph: &Graph, schedule: &Schedule) -> Usages {
        let mut usages = Usages { values: vec![Usage::default(); graph.ops.len()], final_epochs: Vec::new() };
        usages.count_uses(graph, schedule);
        for &block in schedule.cfg.order.iter().rev() {
            usages.count_computing_uses(graph, block);
        }
        usages
    }

    /// The kind of register that holds a value. A word that is loaded only to be read as a float is loaded as one.
    pub fn kind(&self, graph: &Graph, value: Value) -> Kind {
        match graph.ops[value] {
            Op::Load(access) if access.width == Width::Word && self[value].as_float && !self[value].as_word => {
                Kind::Float
            }
            _ => graph.kind(value),
        }
    }

    /// Marks from the effects, so that a cycle of dead parameters stays dead.
    fn count_uses(&mut self, graph: &Graph, schedule: &Schedule) {
        let mut owners = vec![None; graph.ops.len()];
        let mut seen = vec![false; graph.states.len()];
        let mut work = Vec::new();
        let mut mention_state = |state: Option<State>, work: &mut Vec<Value>| {
            let mut next = state;
            while let Some(state) = next.filter(|state| !std::mem::replace(&mut seen[state.index()], true)) {
                let state = &graph.states[state];
                work.extend(&state.values);
                work.extend(state.objects.iter().flat_map(|object| &object.fields).map(|field| field.2));
                next = state.parent;
            }
        };
        let (mut epochs, mut sequence) = (0, 0);
        for &block in &schedule.cfg.order {
            let data = &graph.blocks[block];
            let Placement { position, within, .. } = schedule.blocks[block];
            epochs += 1;
            let mut epoch = match *schedule.cfg.predecessors(block) {
                [only] if schedule.blocks[only].within == within => self.final_epochs[schedule.blocks[only].position],
                _ => epochs,
            };
            for (index, &param) in data.params.iter().enumerate() {
                owners[param.index()] = Some((block, index));
            }
            for &value in data.params.iter().chain(&data.body) {
                let op = &graph.ops[value];
                self.values[value.index()] =
                    Usage { block: position as u32, sequence, within: within as u32, epoch, ..Usage::default() };
                sequence += 1;
                if has_effect(op) {
                    op.for_each_operand(|operand| work.push(operand));
                    mention_state(op.state(), &mut work);
                }
                if (has_effect(op) && !matches!(op, Op::Guard { .. })) || matches!(op, Op::CallHost(_)) {
                    epochs += 1;
                    epoch = epochs;
                }
            }
            self.final_epochs.push(epoch);
            match data.terminator {
                Terminator::Branch { condition, .. } => work.push(condition),
                Terminator::Return { tag, payload } => work.extend([tag, payload]),
                Terminator::Deoptimize { state, .. } => mention_state(Some(state), &mut work),
                Terminator::Open | Terminator::Jump(..) => {}
            }
        }
        while let Some(value) = work.pop() {
            let usage = &mut self.values[value.index()];
            usage.count += 1;
            if usage.count > 1 || has_effect(&graph.ops[value]) {
                continue;
            }
            graph.ops[value].for_each_operand(|operand| work.push(operand));
            if let Some((block, index)) = owners[value.index()] {
                for &predecessor in schedule.cfg.predecessors(block) {
                    if let Terminator::Jump(_, arguments) = &graph.blocks[predecessor].terminator {
                        work.extend(arguments.get(index));
                    }
                }
            }
        }
    }

    fn count_computing_uses(&mut self, graph: &Graph, block: Block) {
        let data = &graph.blocks[block];
        let word = Some(Kind::Word);
        match &data.terminator {
            Terminator::Branch { condition, .. } => self.compute_with(*condition, word),
            Terminator::Return { tag, payload } => {
                [*tag, *payload].into_iter().for_each(|value| self.compute_with(value, word));
            }
            Terminator::Jump(target, arguments) => {
                for (&param, &argument) in graph.blocks[*target].params.iter().zip(arguments) {
                    if self[param].count > 0 {
                        self.values[param.index()].joins = true;
                        self.values[argument.index()].joins = true;
                        self.compute_with(argument, Some(graph.kind(param)));
                    }
                }
            }
            Terminator::Open | Terminator::Deoptimize { .. } => {}
        }
        for &value in data.body.iter().rev() {
            let op = &graph.ops[value];
            let runs = match op {
                Op::Unary(..) | Op::Binary(..) => self[value].computing > 0,
                _ => self[value].count > 0 || has_effect(op),
            };
            match *op {
                _ if !runs => {}
                Op::Unary(UnaryOp::BitsToFloat, bits) => {
                    self.values[bits.index()].cast = value.into();
                    self.compute_with(bits, Some(Kind::Float));
                }
                Op::Store(access, stored) if access.width.bytes() == 8 => {
                    self.compute_with(access.base, word);
                    self.compute_with(stored, None);
                }
                Op::Binary(op, a, b) => {
                    [a, b].into_iter().for_each(|operand| self.compute_with(operand, Some(op.operand_kind())));
                }
                _ => op.for_each_operand(|operand| self.compute_with(operand, word)),
            }
        }
    }

    fn compute_with(&mut self, value: Value, kind: Option<Kind>) {
        let usage = &mut self.values[value.index()];
        usage.computing += 1;
        usage.as_word |= kind == Some(Kind::Word);
        usage.as_float |= kind == Some(Kind::Float);
    }
}
