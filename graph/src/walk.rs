//! Visits and rewrites the values that instructions, terminators and states use.

use crate::{FrameState, Graph, Op, State, Terminator, Value};

impl Graph {
    /// Visits the values of a state, of its parents and of its virtual objects.
    pub fn for_each_state_value(&self, state: State, mut visit: impl FnMut(Value)) {
        for object in &self.states[state].objects {
            object.fields.iter().for_each(|field| visit(field.2));
        }
        let mut next = Some(state);
        while let Some(state) = next {
            self.states[state].values.iter().copied().for_each(&mut visit);
            next = self.states[state].parent;
        }
    }

    /// The number of instructions and terminators in the blocks that can be reached.
    pub fn node_count(&self) -> usize {
        let mut seen = vec![false; self.blocks.len()];
        let (mut work, mut count) = (vec![self.entry()], 0);
        while let Some(block) = work.pop() {
            if !std::mem::replace(&mut seen[block.as_u32() as usize], true) {
                count += self.blocks[block].body.len() + 1;
                work.extend(self.blocks[block].terminator.successors());
            }
        }
        count
    }
}

impl Op {
    /// Whether the instruction can be an operand.
    #[inline]
    pub fn defines_word(&self) -> bool {
        matches!(self, Op::Const(..) | Op::Param(_) | Op::Load(_) | Op::Alloc { .. } | Op::Result { .. })
            || self.is_arithmetic()
    }

    /// Whether the instruction depends on its operands alone, and so can be moved anywhere below them.
    #[inline]
    pub fn is_arithmetic(&self) -> bool {
        matches!(self, Op::Unary(..) | Op::Binary(..) | Op::Select(..))
    }

    /// Replaces the operands that [`Op::for_each_operand`] visits.
    #[inline]
    pub fn map_operands(&mut self, mut map: impl FnMut(Value) -> Value) {
        let replace = |value: &mut Value| *value = map(*value);
        match self {
            Op::Const(..) | Op::Param(_) | Op::Virtual { .. } | Op::Alloc { .. } => {}
            Op::Charge { .. } | Op::Poll { .. } => {}
            Op::Unary(_, a) | Op::Guard { condition: a, .. } | Op::Result { call: a, .. } => {
                [a].into_iter().for_each(replace);
            }
            Op::Binary(_, a, b) | Op::Barrier { object: a, tag: b } => [a, b].into_iter().for_each(replace),
            Op::Select(a, b, c) => [a, b, c].into_iter().for_each(replace),
            Op::Load(access) => [&mut access.base].into_iter().for_each(replace),
            Op::Store(access, value) => [&mut access.base, value].into_iter().for_each(replace),
            Op::CallHost(call) => call.arguments.iter_mut().for_each(replace),
            Op::CallGuest(call) => {
                [&mut call.entry, &mut call.function].into_iter().chain(&mut call.arguments).for_each(replace);
            }
        }
    }

    pub fn state_mut(&mut self) -> Option<&mut State> {
        match self {
            Op::Guard { state, .. } | Op::Poll { state, .. } => Some(state),
            Op::CallHost(call) => call.state.as_mut(),
            Op::CallGuest(call) => Some(&mut call.state),
            _ => None,
        }
    }
}

impl Terminator {
    /// Visits the operands, but not the values of the state.
    pub fn for_each_operand(&self, mut visit: impl FnMut(Value)) {
        match *self {
            Terminator::Open | Terminator::Deoptimize { .. } => {}
            Terminator::Jump(_, ref arguments) => arguments.iter().copied().for_each(visit),
            Terminator::Branch { condition, .. } => visit(condition),
            Terminator::Return { tag, payload } => [tag, payload].into_iter().for_each(visit),
        }
    }

    pub fn map_operands(&mut self, mut map: impl FnMut(Value) -> Value) {
        match self {
            Terminator::Open | Terminator::Deoptimize { .. } => {}
            Terminator::Jump(_, arguments) => arguments.iter_mut().for_each(|value| *value = map(*value)),
            Terminator::Branch { condition, .. } => *condition = map(*condition),
            Terminator::Return { tag, payload } => (*tag, *payload) = (map(*tag), map(*payload)),
        }
    }

    #[inline]
    pub fn state(&self) -> Option<State> {
        match *self {
            Terminator::Branch { state, .. } => state,
            Terminator::Deoptimize { state, .. } => Some(state),
            _ => None,
        }
    }
}

impl FrameState {
    /// The state's own values and the fields of its virtual objects.
    pub fn own_values(&self) -> impl Iterator<Item = Value> {
        let fields = self.objects.iter().flat_map(|object| &object.fields);
        self.values.iter().copied().chain(fields.map(|field| field.2))
    }

    pub fn map_own_values(&mut self, mut map: impl FnMut(Value) -> Value) {
        let fields = self.objects.iter_mut().flat_map(|object| &mut object.fields);
        self.values.iter_mut().chain(fields.map(|field| &mut field.2)).for_each(|value| *value = map(*value));
    }
}
