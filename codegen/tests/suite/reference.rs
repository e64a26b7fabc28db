//! What a graph should do on the mock runtime, with every poll taking its slow path.

use perigord_graph::entity::SecondaryMap;
use perigord_graph::{Graph, Kind, Op, State, Terminator, Value};

use super::engine::{Event, VIRTUAL, mixed};

/// An event, and whether it is a guard that held, which only stress makes visible.
pub struct Expected {
    pub event: Event,
    pub held: bool,
    /// Which words of its state are floats, whose NaNs may differ.
    floats: Vec<bool>,
}

impl Expected {
    pub fn matches(&self, event: &Event) -> bool {
        let same = |expected: &[u64], found: &[u64]| {
            let nan = |word: u64| f64::from_bits(word).is_nan();
            let mut words = expected.iter().zip(found).zip(&self.floats);
            expected.len() == found.len() && words.all(|((&a, &b), &float)| a == b || (float && nan(a) && nan(b)))
        };
        match (&self.event, event) {
            (Event::Guard(a, expected), Event::Guard(b, found)) => a == b && same(expected, found),
            (Event::Poll(expected), Event::Poll(found)) => same(expected, found),
            (Event::Walk(expected), Event::Walk(found)) => found.len() == 1 && same(&expected[0], &found[0]),
            (Event::Walk(expected), Event::Resume(found)) => same(&expected[0], &found[..expected[0].len()]),
            (expected, found) => expected == found,
        }
    }
}

struct Run<'a> {
    graph: &'a Graph,
    words: SecondaryMap<Value, u64>,
    events: Vec<Expected>,
    heap: Vec<Vec<u64>>,
    results: [u64; 2],
}

/// The events, and the pair that is returned unless the graph deoptimizes.
pub fn run(graph: &Graph, parameters: &[u64]) -> (Vec<Expected>, Option<(u64, u64)>) {
    let mut run = Run { graph, words: SecondaryMap::new(), events: Vec::new(), heap: Vec::new(), results: [0; 2] };
    let result = run.blocks(parameters.to_vec());
    (run.events, result)
}

impl Run<'_> {
    fn word(&self, value: Value) -> u64 {
        self.graph.as_constant(value).unwrap_or(self.words[value])
    }

    fn record(&mut self, state: State, held: bool, event: impl FnOnce(Vec<u64>) -> Event) {
        let innermost = &self.graph.states[state];
        let mut chain: Vec<_> =
            std::iter::successors(Some(innermost), |s| Some(&self.graph.states[s.parent?])).collect();
        chain.reverse();
        let fields = innermost.objects.iter().flat_map(|object| &object.fields).map(|field| &field.2);
        let (words, floats) = (chain.iter().flat_map(|state| &state.values).chain(fields))
            .map(|&value| match self.graph.ops[value] {
                Op::Virtual { object, offset } => {
                    let index = innermost.objects.iter().position(|listed| listed.object == object).unwrap();
                    (VIRTUAL * (index as u64 + 1) + offset as u64, false)
                }
                _ => (self.word(value), self.graph.kind(value) == Kind::Float),
            })
            .unzip();
        self.events.push(Expected { event: event(words), held, floats });
    }

    fn blocks(&mut self, mut arguments: Vec<u64>) -> Option<(u64, u64)> {
        let mut block = &self.graph.blocks[self.graph.entry()];
        loop {
            block.params.iter().zip(arguments.drain(..)).for_each(|(&param, word)| self.words[param] = word);
            for &value in &block.body {
                self.words[value] = self.instruction(value)?;
            }
            block = &self.graph.blocks[match block.terminator {
                Terminator::Jump(target, ref passed) => {
                    arguments.extend(passed.iter().map(|&value| self.word(value)));
                    target
                }
                Terminator::Branch { condition, then, .. } if self.word(condition) != 0 => then,
                Terminator::Branch { otherwise, .. } => otherwise,
                Terminator::Return { tag, payload } => return Some((self.word(tag), self.word(payload))),
                Terminator::Deoptimize { state, reason } => {
                    self.record(state, false, |words| Event::Guard(reason.0, words));
                    return None;
                }
                Terminator::Open => unreachable!(),
            }];
        }
    }

    fn instruction(&mut self, value: Value) -> Option<u64> {
        match self.graph.ops[value] {
            Op::Unary(op, a) => return Some(op.apply(self.word(a))),
            Op::Binary(op, a, b) => return Some(op.apply(self.word(a), self.word(b))),
            Op::Select(condition, a, b) => return Some(self.word(if self.word(condition) != 0 { a } else { b })),
            Op::Result { index, .. } => return Some(self.results[index as usize]),
            Op::Load(access) => {
                let (address, mut bytes) = (self.word(access.base).wrapping_add(access.offset as u64), [0; 8]);
                // SAFETY: generated graphs stay within the memory that they are given.
                unsafe { std::ptr::copy(address as *const u8, bytes.as_mut_ptr(), access.width.bytes()) };
                return Some(access.width.extend(u64::from_le_bytes(bytes)));
            }
            Op::Store(access, stored) => {
                let address = self.word(access.base).wrapping_add(access.offset as u64);
                // SAFETY: as for a load.
                unsafe {
                    std::ptr::copy(self.word(stored).to_le_bytes().as_ptr(), address as *mut u8, access.width.bytes())
                };
            }
            Op::Alloc { size } => {
                self.heap.push(vec![0; size as usize / 8]);
                return self.heap.last_mut().map(|object| object.as_mut_ptr() as u64);
            }
            Op::Guard { condition, expected, state, reason } => {
                let held = (self.word(condition) != 0) == expected;
                self.record(state, held, |words| Event::Guard(reason.0, words));
                return held.then_some(0);
            }
            Op::Poll { state, .. } => self.record(state, false, Event::Poll),
            Op::CallHost(ref call) => {
                let [a, b] = [0, 1].map(|index| self.word(call.arguments[index]));
                self.results = if call.state.is_some() { [b.wrapping_add(1), 0] } else { mixed(a, b) };
                call.state.into_iter().for_each(|state| self.record(state, false, |words| Event::Walk(vec![words])));
            }
            Op::CallGuest(ref call) => {
                let words: Vec<_> =
                    [call.function].iter().chain(&call.arguments).map(|&word| self.word(word)).collect();
                let sum = words[1..].iter().fold(0, |sum: u64, &word| sum.wrapping_add(word));
                self.results = [words.len() as u64 / 2, sum];
                self.events.push(Expected { event: Event::Interpret(words), held: false, floats: Vec::new() });
                self.record(call.state, false, |words| Event::Walk(vec![words]));
            }
            _ => {}
        }
        Some(0)
    }
}
