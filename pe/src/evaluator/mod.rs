//! Derives one guest activation's graph from the interpreter, by running the interpreter's method graphs on words that
//! may be unknown.
//!
//! Whatever is known is computed here and now: reads of nodes, virtual calls on them, branches on their state. What is
//! left goes to the graph. The frame exists only in the evaluator, so its slots become SSA values.

mod calls;
mod intrinsics;
mod paths;
mod record;
mod states;
mod step;
#[cfg(test)]
mod tests;
mod unit;

use std::rc::Rc;

use perigord_graph::{Access, Alias, Block, Graph, Kind, State, Value, Width};
use perigord_method::MethodInfo;
use perigord_opt::Builder;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(crate) use record::Recorder;
use states::Caller;
pub use unit::{Argument, Entry, Error, Location, Origin, Unit};

/// A word, as far as it is known.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Word {
    Known(u64),
    /// A constant that need not be an address where the code takes it for one, such as a payload whose tag is open. The
    /// evaluator follows paths that can never run, so it reads nothing through this.
    Untrusted(u64),
    Open(Value),
    /// The address of the frame.
    Frame,
}

/// Room for a node, the frame and two values.
type Words = SmallVec<[Word; 6]>;
type Evaluated<T = ()> = Result<T, Error>;

/// What one path through the activation carries from method to method.
#[derive(Clone)]
struct Context {
    block: Block,
    /// A tag and a payload for each slot below the top.
    slots: Rc<Vec<[Word; 2]>>,
    site: u32,
    /// A state from which the interpreter would reach this point again without repeating an effect.
    replay: Option<State>,
}

/// One way in which a method returns.
struct Outcome {
    context: Context,
    results: Words,
}

struct Evaluator<'a> {
    unit: &'a mut Unit,
    builder: Builder,
    /// The methods that wait for a call, outermost first.
    callers: Vec<Caller>,
    /// The open words of those callers that have been described.
    open: Vec<Value>,
    probabilities: FxHashMap<Value, f32>,
    /// Register files that are free for reuse.
    spare: Vec<Vec<Word>>,
    /// Stands in for a caller's slots during its call.
    no_slots: Rc<Vec<[Word; 2]>>,
    steps: usize,
}

/// Evaluates `root`, which returns a tag and a payload, into the graph of one activation.
///
/// # Safety
/// The constant arguments must be valid for `root`, and all that they reach must stay alive and unchanged meanwhile.
pub unsafe fn evaluate(
    unit: &mut Unit,
    root: &'static MethodInfo,
    arguments: &[Argument],
    entry: Entry,
) -> Evaluated<Graph> {
    let mut evaluator = Evaluator {
        unit,
        builder: Builder::new(),
        callers: Vec::new(),
        open: Vec::new(),
        probabilities: FxHashMap::default(),
        spare: Vec::new(),
        no_slots: Rc::default(),
        steps: 0,
    };
    let word = |argument: &Argument| match *argument {
        Argument::Constant(word) => Word::Known(word),
        Argument::Frame => Word::Frame,
    };
    if let Some(recorder) = &mut evaluator.unit.recorder {
        recorder.begin();
        evaluator.builder.record_places(None);
    }
    let (context, real_slots) = evaluator.enter(entry);
    let mut outcomes = SmallVec::new();
    let inlined = evaluator.inline(root, &arguments.iter().map(word).collect::<Words>(), context, &mut outcomes);
    if let (Err(Error::Failure(_)), Some(recorder)) = (&inlined, &mut evaluator.unit.recorder) {
        recorder.unfinished = Some(evaluator.builder.graph().clone());
    }
    inlined?;
    for outcome in outcomes {
        evaluator.leave(outcome, entry, real_slots)?;
    }
    if let Some(recorder) = &mut evaluator.unit.recorder {
        evaluator.builder.stamp(|_| Some(recorder.place(root.line)));
    }
    Ok(evaluator.builder.finish())
}

fn slot_word(base: Value, index: usize) -> Access {
    Access { base, offset: 8 * index as i32, width: Width::Word, alias: Alias::ANY }
}

impl Evaluator<'_> {
    /// The first context, and the graph's first parameter.
    fn enter(&mut self, entry: Entry) -> (Context, Value) {
        let (builder, block) = (&mut self.builder, Block::from_u32(0));
        let first = builder.parameter(Kind::Word);
        let slots = match entry {
            Entry::Function { parameters, function, tag } => {
                let running = [Word::Known(tag), function.map_or(Word::Open(first), Word::Known)];
                let parameters = (0..parameters).map(|_| [(); 2].map(|()| Word::Open(builder.parameter(Kind::Word))));
                std::iter::once(running).chain(parameters).collect()
            }
            Entry::Loop { slots, .. } => {
                let mut load = |index| Word::Open(builder.load(block, slot_word(first, index)));
                (0..slots).map(|slot| [load(2 * slot), load(2 * slot + 1)]).collect()
            }
        };
        (Context { block, slots: Rc::new(slots), site: 0, replay: None }, first)
    }

    fn leave(&mut self, Outcome { context, results }: Outcome, entry: Entry, real_slots: Value) -> Evaluated {
        let [tag, payload] = results[..] else { return Err(self.failure("the root method must return two words")) };
        if let Entry::Loop { top, .. } = entry {
            for (index, &word) in context.slots.iter().flatten().enumerate() {
                let value = self.value(word, Kind::Word)?;
                self.builder.store(context.block, slot_word(real_slots, index), value);
            }
            let (address, count) = (self.builder.word(top as u64), self.builder.word(context.slots.len() as u64));
            self.builder.store(context.block, slot_word(address, 0), count);
        }
        let (tag, payload) = (self.value(tag, Kind::Word)?, self.value(payload, Kind::Word)?);
        self.builder.ret(context.block, tag, payload);
        Ok(())
    }

    /// Puts a word into the graph.
    fn value(&mut self, word: Word, kind: Kind) -> Evaluated<Value> {
        match word {
            Word::Known(bits) | Word::Untrusted(bits) => Ok(self.builder.constant(kind, bits)),
            Word::Open(value) => Ok(value),
            Word::Frame => {
                Err(self.failure("the frame escapes: compiled code has none, so only pass it to partial code"))
            }
        }
    }

    fn word(&self, value: Value) -> Word {
        match self.builder.graph().as_constant(value) {
            Some(bits) if self.is_harmless(bits) => Word::Known(bits),
            Some(bits) => Word::Untrusted(bits),
            None => Word::Open(value),
        }
    }

    /// Whether a constant that the builder deduced is too low to be read through, or is an object that was seen before.
    fn is_harmless(&self, bits: u64) -> bool {
        bits < step::LOWEST_ADDRESS || self.unit.references.contains(&(bits as usize))
    }

    /// The word's value, if memory may be read through it.
    fn trusted(&self, block: Block, word: Word) -> Option<u64> {
        match word {
            Word::Known(bits) => Some(bits),
            Word::Open(value) => self.builder.known(block, value).filter(|&bits| self.is_harmless(bits)),
            Word::Untrusted(_) | Word::Frame => None,
        }
    }

    /// The word's value in this block, if the branches that lead there decide it.
    fn known(&self, block: Block, word: Word) -> Option<u64> {
        match word {
            Word::Known(bits) | Word::Untrusted(bits) => Some(bits),
            Word::Open(value) => self.builder.known(block, value),
            Word::Frame => None,
        }
    }

    fn failure(&self, message: impl Into<String>) -> Error {
        Error::Failure(message.into())
    }
}
