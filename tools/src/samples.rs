//! Where the guest's time went. A tick only asks for a safepoint, so each sample is weighted by the time since the last.

use std::time::{Duration, Instant};

use indexmap::{IndexMap, IndexSet};
use perigord_runtime::Thread;
use perigord_runtime::observe::{Activity, Execution, Position};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

pub const INTERVAL: Duration = Duration::from_millis(1);
/// A sample holds this many of the newest activations.
const MAX_DEPTH: usize = 256;
/// The source of the frames that stand for the engine's own work.
const ENGINE: &str = "engine";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Frame {
    /// An index into [`Samples::functions`].
    pub function: usize,
    /// Of its latest call or loop. It is 0 for a built-in, and for the engine's work.
    pub line: u32,
    pub execution: Execution,
}

pub struct Samples {
    /// Where each function starts.
    pub functions: IndexSet<Position, FxBuildHasher>,
    /// Each distinct stack, newest frame first, with its time.
    pub stacks: IndexMap<Vec<Frame>, Duration, FxBuildHasher>,
    /// The stacks in order of time, with runs merged.
    pub sequence: Vec<(usize, Duration)>,
    last: Instant,
    /// The collector's time at the last sample.
    collected: Duration,
}

/// The time of a function or a line.
#[derive(Clone, Copy, Default)]
pub struct Time {
    /// While it was the newest frame.
    pub own: Duration,
    /// While it was anywhere on the stack.
    pub total: Duration,
    /// The parts of `own` in code of its own, and in a caller's.
    pub compiled: Duration,
    pub inlined: Duration,
}

impl Samples {
    pub fn new() -> Samples {
        let (functions, stacks, sequence) = Default::default();
        Samples { functions, stacks, sequence, last: Instant::now(), collected: Duration::ZERO }
    }

    pub fn take(&mut self, thread: &Thread) {
        let time = self.last.elapsed();
        let mut known: FxHashMap<usize, usize> = FxHashMap::default();
        let frames = thread.all_activations().take(MAX_DEPTH).map(|activation| {
            let target = activation.target();
            let function = *known.entry(target.address()).or_insert_with(|| self.number(Position::new(&target, 0)));
            let line = Position::line_of_site(thread, &target, activation.site());
            Frame { function, line, execution: activation.execution() }
        });
        let frames: Vec<_> = frames.collect();
        let collected = thread.statistics().gc_time;
        let collecting = (collected - std::mem::replace(&mut self.collected, collected)).min(time);
        let activity = thread.sampled_activity().and_then(|activity| match activity {
            Activity::BuiltIn(position) => Some(position),
            Activity::Switching => Some(Position::elsewhere("(coroutine switch)", ENGINE)),
            _ => None,
        });
        if !collecting.is_zero() {
            self.add(Some(Position::elsewhere("(collector)", ENGINE)), frames.clone(), collecting);
        }
        self.add(activity, frames, time - collecting);
        self.last = Instant::now();
    }

    /// Gives time to a stack, with a frame on top for work that has none.
    fn add(&mut self, work: Option<Position>, mut frames: Vec<Frame>, time: Duration) {
        let Some(&newest) = frames.first() else { return };
        if let Some(function) = work.map(|work| self.number(work)).filter(|&function| function != newest.function) {
            frames.insert(0, Frame { function, line: 0, ..newest });
        }
        let entry = self.stacks.entry(frames);
        let stack = entry.index();
        *entry.or_default() += time;
        match self.sequence.last_mut() {
            Some((last, total)) if *last == stack => *total += time,
            _ => self.sequence.push((stack, time)),
        }
    }

    /// Leaves the tool's own work out of the next sample.
    pub fn forgive(&mut self, time: Duration) {
        self.last += time;
    }

    fn number(&mut self, start: Position) -> usize {
        self.functions.insert_full(start).0
    }

    pub fn total(&self) -> Duration {
        self.stacks.values().sum()
    }

    /// The time under each key, with the most own time first. Recursion counts once, and a frame with no key counts towards
    /// its caller.
    pub fn by<K: Copy + Ord + std::hash::Hash>(&self, key: impl Fn(&Frame) -> Option<K>) -> Vec<(K, Time)> {
        let mut times: FxHashMap<K, Time> = FxHashMap::default();
        for (frames, &time) in &self.stacks {
            let keys: FxHashSet<K> = frames.iter().filter_map(&key).collect();
            keys.into_iter().for_each(|key| times.entry(key).or_default().total += time);
            let Some((key, frame)) = frames.iter().find_map(|frame| Some((key(frame)?, frame))) else { continue };
            let newest = times.entry(key).or_default();
            newest.own += time;
            match frame.execution {
                Execution::Interpreted => {}
                Execution::Compiled(_) => newest.compiled += time,
                Execution::Inlined(_) => newest.inlined += time,
            }
        }
        let mut times: Vec<_> = times.into_iter().collect();
        times.sort_by_key(|&(key, time)| (std::cmp::Reverse((time.own, time.total)), key));
        times
    }
}

pub fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}
