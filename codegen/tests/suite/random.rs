//! Random graphs, as they are and optimized, run both compiled and by the reference.

use perigord_codegen::Settings;
use perigord_graph::Graph;
use perigord_graph::abi::Effort;
use perigord_opt::{Tier, optimize};

use super::engine::{DEOPTIMIZED, Event, Thread};
use super::graphs::{Generator, MEMORY_WORDS, PARAMETERS, seeds};
use super::reference::{self, Expected};

/// The inputs that each graph is run on.
const ROUNDS: u64 = 4;

type Memory = [u64; MEMORY_WORDS];

/// What the reference made of a graph.
struct Outcome {
    events: Vec<Expected>,
    result: Option<(u64, u64)>,
    memory: Memory,
}

/// A thread, and the memory that one seed's graphs use.
struct Bench {
    seed: u64,
    thread: Box<Thread>,
    memory: Box<std::cell::Cell<Memory>>,
}

impl Bench {
    fn new(seed: u64, settings: Settings) -> Bench {
        let thread = Thread::new(settings);
        thread.poll_limit.set(usize::MAX);
        Bench { seed, thread, memory: Box::new([0; MEMORY_WORDS].into()) }
    }

    fn graph(&self, length: usize, virtuals: bool) -> Graph {
        Generator::graph(&self.thread, self.memory.as_ptr() as u64, self.seed, length, virtuals)
    }

    /// Fills the memory, and returns a graph's parameters.
    fn prepare(&self, round: u64) -> Vec<u64> {
        let word = |index: usize| {
            (self.seed + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(index as u32) >> (20 * round)
        };
        let mut initial: Memory = std::array::from_fn(word);
        initial[MEMORY_WORDS - 1] = self.thread.stubs().interpret as u64;
        self.memory.set(initial);
        [self.thread.address() as u64, self.memory.as_ptr() as u64]
            .into_iter()
            .chain((1..PARAMETERS).map(word))
            .collect()
    }

    fn interpret(&self, graph: &Graph, round: u64) -> Outcome {
        let (events, result) = reference::run(graph, &self.prepare(round));
        Outcome { events, result, memory: self.memory.get() }
    }

    fn check_code(&self, graph: &Graph) {
        [Effort::Quick, Effort::Thorough].into_iter().for_each(|effort| self.check_code_with(graph, effort));
    }

    fn check_code_with(&self, graph: &Graph, effort: Effort) {
        let (seed, thread, entry) = (self.seed, &self.thread, self.thread.install_with(graph, effort));
        for round in 0..ROUNDS {
            let Outcome { events: expected, result, memory } = self.interpret(graph, round);
            thread.countdown.set((seed + round) as i64 % 12);
            let pair = thread.call(entry, &self.prepare(round)[1..]);
            let mut events = thread.take_events();
            events.retain(|event| !matches!(event, Event::Allocate(_)));

            let mut rest = &expected[..];
            for (index, event) in events.iter().enumerate() {
                let held = rest.iter().take_while(|expected| expected.held).count();
                if index + 1 == events.len() && thread.countdown.get() < 0 {
                    let from = (expected.len() - rest.len()).saturating_sub(1);
                    let mut candidates = expected[from..].iter().take(held + 2);
                    assert!(candidates.any(|expected| expected.matches(event)), "seed {seed}: {event:x?}\n{graph}");
                    assert_eq!(pair.0, DEOPTIMIZED);
                } else {
                    let next = rest.get(held).unwrap_or_else(|| panic!("seed {seed}: unexpected {event:x?}\n{graph}"));
                    assert!(next.matches(event), "seed {seed}: {event:x?} is not {:x?}\n{graph}", next.event);
                    rest = &rest[held + 1..];
                }
            }
            if thread.countdown.get() >= 0 {
                assert!(rest.iter().all(|expected| expected.held), "seed {seed}: an event is missing\n{graph}");
                assert!(
                    result.map_or(pair.0 == DEOPTIMIZED, |result| result == pair),
                    "seed {seed}: {pair:x?}\n{graph}"
                );
                assert_eq!(self.memory.get(), memory, "seed {seed}\n{graph}");
            }
        }
    }

    /// A run that deoptimizes may do so at an earlier guard instead.
    fn check_meaning(&self, original: &Graph, optimized: &Graph) {
        for round in 0..ROUNDS {
            let [expected, found] = [original, optimized].map(|graph| self.interpret(graph, round));
            let context = || format!("seed {}, round {round}\n{original}\n{optimized}", self.seed);
            let is_call = |it: &&Expected| matches!(it.event, Event::Walk(_) | Event::Interpret(_));
            let mut rest = expected.events.iter();
            for call in found.events.iter().filter(is_call) {
                assert!(rest.find(is_call).is_some_and(|it| it.matches(&call.event)), "{}", context());
            }
            assert_eq!(found.result, expected.result, "{}", context());
            if let (None, Some(Event::Guard(_, words))) = (found.result, found.events.last().map(|it| &it.event)) {
                let has_state = |it: &Expected| matches!(it.event, Event::Guard(reason, _) if it.matches(&Event::Guard(reason, words.clone())));
                assert!(rest.take_while(|it| !is_call(it)).any(has_state), "{}", context());
            } else {
                assert!(rest.find(is_call).is_none() && found.memory == expected.memory, "{}", context());
            }
        }
    }
}

fn check(seed: u64, length: usize, settings: Settings) {
    let bench = Bench::new(seed, settings);
    bench.check_code(&bench.graph(length, true));
}

#[test]
fn compiled_graphs_agree_with_the_reference() {
    for seed in seeds() {
        check(seed, 5 + seed as usize % 50, Settings { baseline: seed % 5 == 0, verify: true, stress: false });
    }
}

#[test]
fn stress_deoptimizes_with_the_right_state() {
    seeds().for_each(|seed| check(seed, 30, Settings { stress: true, ..Settings::default() }));
}

#[test]
fn a_very_large_graph_compiles() {
    check(4, 12_000, Settings::default());
}

#[test]
fn optimized_graphs_keep_their_meaning_and_compile_to_it() {
    for seed in seeds() {
        let bench = Bench::new(seed, Settings { baseline: seed % 5 == 0, verify: true, stress: false });
        let original = bench.graph(5 + seed as usize % 50, false);
        let tier = if seed % 7 == 0 { Tier::First } else { Tier::Last };
        let optimized =
            optimize(original.clone(), &perigord_opt::Settings { tier, verify: true, ..Default::default() });
        let optimized = optimized.unwrap_or_else(|error| panic!("seed {seed}: {error}\nfrom\n{original}"));
        bench.check_meaning(&original, &optimized);
        bench.check_code(&optimized);
    }
}
