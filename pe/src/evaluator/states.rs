//! Frame states: what the interpreter needs in order to take over at an instruction.
//!
//! A waiting method's registers do not change during its call, so it is described once, when a state first needs it, and
//! its open words come first in the values of every such state.

use perigord_graph::{FrameState, State, Value};
use perigord_method::{InFlight, PointWord};

use super::calls::Method;
use super::{Evaluator, Origin, Word};

#[inline]
fn describe(word: Word, open: &mut Vec<Value>) -> PointWord {
    match word {
        Word::Known(bits) | Word::Untrusted(bits) => PointWord::Constant(bits),
        Word::Frame => PointWord::Frame,
        Word::Open(value) => {
            open.push(value);
            PointWord::Open(open.len() as u32 - 1)
        }
    }
}

impl Evaluator<'_> {
    fn describe_callers(&mut self) -> Option<InFlight> {
        let done = self.callers.iter().rposition(|caller| caller.described.is_some());
        let mut innermost = done.and_then(|index| self.callers[index].described).map(|described| described.0);
        for caller in &mut self.callers[done.map_or(0, |index| index + 1)..] {
            let (before, registers) = (self.open.len() as u32, &self.registers[caller.base..]);
            for register in caller.graph.live_across(caller.pc) {
                self.unit.points.add_register(register, describe(registers[register as usize], &mut self.open));
            }
            let described = self.unit.points.add_method(innermost, caller.graph, caller.pc);
            (caller.described, innermost) = (Some((described, before)), Some(described));
        }
        innermost
    }

    fn state(&mut self, live: impl Iterator<Item = u32>) -> State {
        let caller = self.describe_callers();
        let (builder, points, block) = (&self.builder, &mut self.unit.points, self.context.block);
        let mut values = Vec::with_capacity(self.open.len() + 2 * self.context.slots.len() + 4);
        values.extend_from_slice(&self.open);
        let mut refined = |word| match word {
            Word::Open(value) => describe(builder.known(block, value).map_or(word, Word::Known), &mut values),
            _ => describe(word, &mut values),
        };
        let registers = &self.registers[self.method.base..];
        live.for_each(|register| points.add_register(register, refined(registers[register as usize])));
        self.context.slots.iter().for_each(|slot| points.add_slot([refined(slot[0]), refined(slot[1])]));
        let has_repeated = refined(self.has_repeated);
        let innermost = points.add_method(caller, self.method.graph, self.method.pc);
        let point = points.add_point(innermost, self.context.site, has_repeated);
        self.builder.add_state(FrameState { parent: None, point, values, objects: Vec::new() })
    }

    /// The state just before the path's instruction.
    pub(super) fn exact_state(&mut self) -> State {
        let state = self.state(self.method.graph.live(self.method.pc).iter().copied());
        *self.context.replay.insert(state)
    }

    /// A state from which the interpreter reaches the path's instruction.
    #[inline]
    pub(super) fn replay_state(&mut self) -> State {
        self.context.replay.unwrap_or_else(|| self.exact_state())
    }

    /// The state in which the path's call waits for its results.
    pub(super) fn call_state(&mut self) -> State {
        self.state(self.method.graph.live_across(self.method.pc))
    }

    /// Ends the path by leaving compiled code.
    #[inline(never)]
    pub(super) fn deoptimize(&mut self) {
        let caller = self.callers.last().map(Method::location);
        let reason = self.unit.reason(Origin { at: self.method.location(), caller, node: self.method.node });
        let state = self.replay_state();
        self.builder.deoptimize(self.context.block, state, reason);
    }
}
