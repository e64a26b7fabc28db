//! Frame states: what the interpreter needs in order to take over at an instruction.
//!
//! A waiting method's registers do not change during its call, so it is described once, when a state first needs it, and
//! its open words come first in the values of every such state.

use std::rc::Rc;

use perigord_graph::{FrameState, Point, State, Value};
use perigord_method::{MethodGraph, MethodPoint, PointWord, ResumePoint};

use super::paths::Path;
use super::{Evaluator, Location, Origin, Word};

/// A method that waits for a call.
pub(super) struct Caller {
    graph: Rc<MethodGraph>,
    pc: u32,
    registers: Vec<Word>,
    /// Its description, and the number of open words before its own.
    described: Option<(Rc<MethodPoint>, usize)>,
}

impl Caller {
    pub fn new(graph: Rc<MethodGraph>, pc: u32, registers: Vec<Word>) -> Caller {
        Caller { graph, pc, registers, described: None }
    }

    /// The line of its call.
    pub fn line(&self) -> u32 {
        self.graph.lines[self.pc as usize]
    }
}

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
    /// Returns the registers of the innermost caller.
    pub(super) fn pop_caller(&mut self) -> Vec<Word> {
        let caller = self.callers.pop().expect("each call pushes its caller");
        if let Some((_, open)) = caller.described {
            self.open.truncate(open);
        }
        caller.registers
    }

    fn describe_callers(&mut self) -> Option<Rc<MethodPoint>> {
        let done = self.callers.iter().rposition(|caller| caller.described.is_some());
        let mut point =
            done.and_then(|index| self.callers[index].described.as_ref()).map(|described| described.0.clone());
        for caller in &mut self.callers[done.map_or(0, |index| index + 1)..] {
            let (before, live) = (self.open.len(), caller.graph.live_across(caller.pc));
            let registers =
                live.map(|register| (register, describe(caller.registers[register as usize], &mut self.open)));
            let (graph, registers) = (caller.graph.clone(), registers.collect());
            let described = Rc::new(MethodPoint { caller: point, graph, pc: caller.pc, registers });
            caller.described = Some((described.clone(), before));
            point = Some(described);
        }
        point
    }

    fn state(&mut self, graph: &Rc<MethodGraph>, path: &Path, live: impl Iterator<Item = u32>) -> State {
        let caller = self.describe_callers();
        let mut values = Vec::with_capacity(self.open.len() + 2 * path.context.slots.len() + 4);
        values.extend_from_slice(&self.open);
        let mut refined = |word| describe(self.known(path.context.block, word).map_or(word, Word::Known), &mut values);
        let registers = live.map(|register| (register, refined(path.registers[register as usize]))).collect();
        let slots = path.context.slots.iter().map(|slot| slot.map(&mut refined)).collect();
        let method = Rc::new(MethodPoint { caller, graph: graph.clone(), pc: path.pc, registers });
        let point = Point(self.unit.points.len() as u32);
        self.unit.points.push(ResumePoint { method, slots, site: path.context.site });
        self.builder.add_state(FrameState { parent: None, point, values, objects: Vec::new() })
    }

    /// The state just before the path's instruction.
    pub(super) fn exact_state(&mut self, graph: &Rc<MethodGraph>, path: &mut Path) -> State {
        let state = self.state(graph, path, graph.live(path.pc).iter().copied());
        *path.context.replay.insert(state)
    }

    /// A state from which the interpreter reaches the path's instruction.
    pub(super) fn replay_state(&mut self, graph: &Rc<MethodGraph>, path: &mut Path) -> State {
        path.context.replay.unwrap_or_else(|| self.exact_state(graph, path))
    }

    /// The state in which the path's call waits for its results.
    pub(super) fn call_state(&mut self, graph: &Rc<MethodGraph>, path: &Path) -> State {
        self.state(graph, path, graph.live_across(path.pc))
    }

    /// Ends the path by leaving compiled code.
    #[inline(never)]
    pub(super) fn deoptimize(&mut self, graph: &Rc<MethodGraph>, path: &mut Path) {
        let location = |graph: &MethodGraph, pc: u32| Location::new(graph.info, graph.lines[pc as usize]);
        let caller = self.callers.last().map(|caller| location(&caller.graph, caller.pc));
        let reason = self.unit.reason(Origin { at: location(graph, path.pc), caller, node: self.unit.node });
        let state = self.replay_state(graph, path);
        self.builder.deoptimize(path.context.block, state, reason);
    }
}
