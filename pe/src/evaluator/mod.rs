//! Derives one guest activation's graph from the interpreter, by running the interpreter's method graphs on words that
//! may be unknown.
//!
//! Whatever is known is computed here and now: reads of nodes, virtual calls on them, branches on their state. What is
//! left goes to the graph. The frame exists only in the evaluator, so its slots become SSA values.
//!
//! The evaluator follows one path at a time, with one stack of registers for all the methods that it is in. Nineteen in
//! twenty instructions have only known operands, and those take the loop in [`folding`].

mod calls;
mod folding;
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
use perigord_method::{Library, MethodCache, MethodInfo, Operand};
use perigord_opt::Builder;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use calls::Method;
use paths::{Loop, Path};
pub(crate) use record::Recorder;
pub use unit::{Argument, Entry, Error, Location, Origin, Unit};

/// The most instructions that are evaluated for each value that the graph may have. It stops an unrolled loop or a
/// recursion that folds away completely.
const STEPS_PER_VALUE: usize = 200;
/// What the tables have room for at first.
const USUAL_REGISTERS: usize = 512;
const USUAL_VALUES: usize = 384;
const SPARE_SLOTS: usize = 6;

/// A word, as far as it is known.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u64)]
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
const USUAL_WORDS: usize = 6;
type Words = SmallVec<[Word; USUAL_WORDS]>;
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

struct Evaluator<'a> {
    unit: &'a mut Unit,
    methods: &'a mut MethodCache,
    /// That of `methods`.
    library: &'a Library,
    builder: Builder,
    /// The innermost method, and the path through it that is being followed.
    method: Method<'a>,
    context: Context,
    /// The methods that wait for a call, outermost first.
    callers: Vec<Method<'a>>,
    /// A window for each method. It may hold anything at first, since no path reads a register before it writes it.
    registers: Vec<Word>,
    /// The other paths: those of each method in turn, by falling position.
    waiting: Vec<Path>,
    /// Paths that have returned from a method in which others still wait.
    returned: Vec<Path>,
    loops: Vec<Loop>,
    /// The open words of those callers that have been described.
    open: Vec<Value>,
    probabilities: FxHashMap<Value, f32>,
    /// Lists of words that are free for reuse.
    spare: Vec<Vec<Word>>,
    /// Stands in for the slots of a path that has been put aside.
    no_slots: Rc<Vec<[Word; 2]>>,
    /// The value of [`Unit::steps`] at which the evaluation is given up.
    last_step: usize,
    entry: Entry,
    /// Where a tail call of the function itself goes back to, and whether one has.
    repeats: Option<Block>,
    has_repeated: Word,
    /// The graph's first parameter.
    first: Value,
}

/// Evaluates `root`, which returns a tag and a payload, into the graph of one activation. Only the jumps back to the
/// header of a loop lead to a block of a lower number.
///
/// # Safety
/// The constant arguments must be valid for `root`, and all that they reach must stay alive and unchanged meanwhile.
pub unsafe fn evaluate(
    unit: &mut Unit,
    methods: &mut MethodCache,
    root: &'static MethodInfo,
    arguments: &[Argument],
    entry: Entry,
) -> Evaluated<Graph> {
    let (library, graph) = (methods.library(), methods.graph(root).map_err(Error::Failure)?);
    if arguments.len() != graph.parameters {
        return Err(Error::Failure(format!("{root:?} takes {} words, not {}", graph.parameters, arguments.len())));
    }
    let mut registers = vec![Word::Known(0); USUAL_REGISTERS.max(graph.registers.len())];
    for (register, argument) in registers.iter_mut().zip(arguments) {
        *register = match *argument {
            Argument::Constant(word) => Word::Known(word),
            Argument::Frame => Word::Frame,
        };
    }
    let mut builder = Builder::with_capacity(USUAL_VALUES);
    if let Some(recorder) = &mut unit.recorder {
        recorder.begin();
        recorder.enter(&graph, &registers[..arguments.len()], 0);
        builder.record_places(None);
    }
    let (context, first) = enter(&mut builder, entry);
    let mut evaluator = Evaluator {
        last_step: unit.steps.saturating_add(unit.size_limit.saturating_mul(STEPS_PER_VALUE)),
        unit,
        methods,
        library: &library,
        builder,
        method: Method::root(&graph),
        context,
        callers: Vec::with_capacity(64),
        registers,
        waiting: Vec::with_capacity(16),
        returned: Vec::new(),
        loops: Vec::new(),
        open: Vec::new(),
        probabilities: FxHashMap::default(),
        spare: Vec::new(),
        no_slots: Rc::default(),
        entry,
        repeats: None,
        has_repeated: Word::Known(0),
        first,
    };
    let evaluated = evaluator.run().map_err(|error| evaluator.locate(error));
    if let (Err(Error::Failure(_)), Some(recorder)) = (&evaluated, &mut evaluator.unit.recorder) {
        recorder.unfinished = Some(evaluator.builder.graph().clone());
    }
    evaluated.map(|()| evaluator.builder.finish())
}

fn slot_word(base: Value, index: usize) -> Access {
    Access { base, offset: 8 * index as i32, width: Width::Word, alias: Alias::ANY }
}

/// The first context, and the graph's first parameter.
fn enter(builder: &mut Builder, entry: Entry) -> (Context, Value) {
    let (block, first) = (builder.entry(), builder.parameter(Kind::Word));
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

impl Evaluator<'_> {
    /// Follows every path to its end.
    fn run(&mut self) -> Evaluated {
        loop {
            self.fold_ahead();
            let goes_on = self.take_turn()? && self.step()?;
            self.check_budget()?;
            if !goes_on && !self.resume_next() {
                return Ok(());
            }
        }
    }

    fn check_budget(&self) -> Evaluated {
        let limit = self.unit.size_limit;
        if self.builder.graph().ops.len() > limit || self.unit.steps > self.last_step {
            return Err(Error::Bailout(format!("the graph passed its limit of {limit} values")));
        }
        Ok(())
    }

    /// Returns from the root method.
    fn leave(&mut self, results: &[Word]) -> Evaluated {
        let [tag, payload] = *results else { return Err(self.failure("the root method must return two words")) };
        let block = self.context.block;
        if let Entry::Loop { top, .. } = self.entry {
            let slots = self.context.slots.clone();
            for (index, &word) in slots.iter().flatten().enumerate() {
                let value = self.value(word, Kind::Word)?;
                self.builder.store(block, slot_word(self.first, index), value);
            }
            let (address, count) = (self.builder.word(top as u64), self.builder.word(slots.len() as u64));
            self.builder.store(block, slot_word(address, 0), count);
        }
        let (tag, payload) = (self.value(tag, Kind::Word)?, self.value(payload, Kind::Word)?);
        self.builder.ret(block, tag, payload);
        Ok(())
    }

    #[inline]
    fn get(&self, operand: Operand) -> Word {
        match operand {
            Operand::Register(register) => self.registers[self.method.base + register as usize],
            Operand::Constant(index) => Word::Known(self.method.graph.constants[index as usize].1),
        }
    }

    #[inline]
    fn get_all(&self, list: perigord_method::List) -> Words {
        let operands = self.method.graph.operands(list);
        if operands.len() > USUAL_WORDS {
            return operands.iter().map(|&operand| self.get(operand)).collect();
        }
        let mut words = [Word::Frame; USUAL_WORDS];
        words.iter_mut().zip(operands).for_each(|(word, &operand)| *word = self.get(operand));
        Words::from_buf_and_len(words, operands.len())
    }

    #[inline]
    fn set(&mut self, register: u32, word: Word) {
        self.registers[self.method.base + register as usize] = word;
    }

    /// Sets a register to a word that came from memory.
    fn set_loaded(&mut self, register: u32, bits: u64) {
        self.set(register, Word::Known(bits));
        let (role, index) = (self.method.graph.registers[register as usize].role, self.method.base + register as usize);
        folding::note_reference(self.unit, role, bits, || self.registers[index - 1]);
    }

    /// The path's slots, which it shares with other paths until it writes them.
    #[inline]
    fn own_slots(&mut self) -> &mut Vec<[Word; 2]> {
        let slots = &mut self.context.slots;
        if Rc::strong_count(slots) > 1 {
            let mut copy = Vec::with_capacity(slots.len() + SPARE_SLOTS);
            copy.extend_from_slice(slots);
            *slots = Rc::new(copy);
        }
        Rc::make_mut(slots)
    }

    /// Puts a word into the graph.
    #[inline]
    fn value(&mut self, word: Word, kind: Kind) -> Evaluated<Value> {
        match word {
            Word::Known(bits) | Word::Untrusted(bits) => Ok(self.builder.constant(kind, bits)),
            Word::Open(value) => Ok(value),
            Word::Frame => {
                Err(self.failure("the frame escapes: compiled code has none, so only pass it to partial code"))
            }
        }
    }

    #[inline]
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
    #[inline]
    fn trusted(&self, word: Word) -> Option<u64> {
        match word {
            Word::Known(bits) => Some(bits),
            Word::Open(value) => self.deduce(self.context.block, value).filter(|&bits| self.is_harmless(bits)),
            Word::Untrusted(_) | Word::Frame => None,
        }
    }

    /// The word's value in this block, if the branches that lead there decide it.
    #[inline]
    fn known(&self, block: Block, word: Word) -> Option<u64> {
        match word {
            Word::Known(bits) | Word::Untrusted(bits) => Some(bits),
            Word::Open(value) => self.deduce(block, value),
            Word::Frame => None,
        }
    }

    /// Facts come from branches, so nothing has been learned about a value in the block that made it.
    #[inline]
    fn deduce(&self, block: Block, value: Value) -> Option<u64> {
        if self.builder.block_of(value) == block { None } else { self.builder.known(block, value) }
    }

    #[cold]
    fn failure(&self, message: impl Into<String>) -> Error {
        Error::Failure(message.into())
    }
}
