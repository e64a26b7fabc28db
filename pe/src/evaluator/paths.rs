//! The paths through one method, and where they meet.
//!
//! The path with the lowest position always goes next, so all that can reach an instruction have arrived before it runs.
//! They merge there, unless a live control word tells them apart: then the branch that reads it will fold on each.

use std::rc::Rc;

use perigord_graph::{Block, Kind, Value};
use perigord_method::{Instruction, MethodGraph, Operand, Role};
use smallvec::SmallVec;

use super::{Context, Evaluated, Evaluator, Outcome, Word};

pub(super) struct Path {
    pub pc: u32,
    pub registers: Vec<Word>,
    pub context: Context,
}

impl Path {
    #[inline]
    pub fn get(&self, graph: &MethodGraph, operand: Operand) -> Word {
        match operand {
            Operand::Register(register) => self.registers[register as usize],
            Operand::Constant(index) => Word::Known(graph.constants[index as usize].1),
        }
    }

    #[inline]
    pub fn get_all(&self, graph: &MethodGraph, list: perigord_method::List) -> super::Words {
        let mut words = super::Words::new();
        graph.operands(list).iter().for_each(|&operand| words.push(self.get(graph, operand)));
        words
    }
}

/// A loop that is not unrolled. Its header takes these registers, and then the slots from `first_slot` up.
struct Loop {
    pc: u32,
    end: u32,
    header: Block,
    registers: Vec<u32>,
    first_slot: usize,
    top: usize,
}

pub(super) type Outcomes = SmallVec<[Outcome; 2]>;
type Distinction = SmallVec<[Option<u64>; 4]>;
type Group = SmallVec<[Path; 2]>;

/// One call of a method.
pub(super) struct Run<'a> {
    pub graph: &'a Rc<MethodGraph>,
    pub outcomes: &'a mut Outcomes,
    /// Sorted by falling position.
    waiting: SmallVec<[Path; 3]>,
    loops: Vec<Loop>,
}

impl Run<'_> {
    pub fn wait(&mut self, path: Path) {
        let index = self.waiting.partition_point(|other| other.pc > path.pc);
        self.waiting.insert(index, path);
    }

    /// Whether a jump leaves the loop that it is in.
    pub fn leaves_loop(&self, from: u32, to: u32) -> bool {
        self.loops.iter().any(|open| (open.pc..open.end).contains(&from) && to > open.end)
    }
}

impl Evaluator<'_> {
    /// Follows every path through a method.
    pub(super) fn run(&mut self, graph: &Rc<MethodGraph>, first: Path, outcomes: &mut Outcomes) -> Evaluated {
        let mut run = Run { graph, outcomes, waiting: SmallVec::new(), loops: Vec::new() };
        if let Instruction::Loop { .. } = graph.code[0] {
            run.wait(first)
        } else {
            self.follow(&mut run, first, false)?
        }
        while let Some(path) = run.waiting.pop() {
            let alone = run.waiting.last().is_none_or(|other| other.pc != path.pc);
            if alone && !matches!(graph.code[path.pc as usize], Instruction::Loop { .. }) {
                self.follow(&mut run, path, false)?;
                continue;
            }
            let pc = path.pc;
            let mut paths = self.gather(&mut run, path)?;
            self.stamp(graph, pc);
            while let Some(path) = paths.pop() {
                self.follow(&mut run, path, !paths.is_empty())?;
            }
        }
        Ok(())
    }

    /// Steps until the path ends or another is due.
    fn follow(&mut self, run: &mut Run, mut path: Path, one_step: bool) -> Evaluated {
        loop {
            let pc = path.pc;
            let stepped = self.step(run, &mut path);
            self.stamp(run.graph, pc);
            match stepped {
                Ok(true) => {}
                Ok(false) => {
                    self.spare.push(path.registers);
                    return Ok(());
                }
                Err(error) => return Err(self.locate(error, run.graph, pc)),
            }
            let overtaken = run.waiting.last().is_some_and(|other| other.pc <= path.pc);
            if one_step || overtaken || matches!(run.graph.code[path.pc as usize], Instruction::Loop { .. }) {
                run.wait(path);
                return Ok(());
            }
        }
    }

    /// Takes the other paths at the same position, and merges those that belong together.
    #[inline(never)]
    fn gather(&mut self, run: &mut Run, first: Path) -> Evaluated<Group> {
        let (graph, pc) = (run.graph, first.pc);
        let mut paths = Group::new();
        paths.push(first);
        while run.waiting.last().is_some_and(|other| other.pc == pc) {
            paths.extend(run.waiting.pop());
        }
        if let Instruction::Loop { end, explode } = graph.code[pc as usize] {
            run.loops.retain(|open| open.pc != pc);
            let known = |path: &Path, operand| self.known(path.context.block, path.get(graph, operand)).is_some();
            if !explode.is_some_and(|ends| paths.iter().all(|path| ends.iter().all(|&operand| known(path, operand)))) {
                return self
                    .open_loop(run, paths, end)
                    .map(|path| smallvec::smallvec![path])
                    .map_err(|e| self.locate(e, graph, pc));
            }
        }
        let mut groups: SmallVec<[(Distinction, Group); 2]> = SmallVec::new();
        for path in paths {
            let key = self.distinction(graph, &path);
            match groups.iter_mut().find(|group| group.0 == key) {
                Some(group) => group.1.push(path),
                None => groups.push((key, std::iter::once(path).collect())),
            }
        }
        groups.into_iter().map(|group| self.merge(graph, group.1).map_err(|e| self.locate(e, graph, pc))).collect()
    }

    /// What keeps a path apart from others: its control words and its frame's top. An error path leaves behind whatever
    /// operands were pushed, and nothing reads them, so there the top does not count.
    fn distinction(&self, graph: &MethodGraph, path: &Path) -> Distinction {
        let (mut key, mut failing) = (SmallVec::new(), false);
        for &register in graph.live(path.pc) {
            let marks = graph.registers[register as usize];
            if marks.control {
                let known = self.known(path.context.block, path.registers[register as usize]);
                failing |= marks.failure && known == Some(1);
                key.push(known);
            }
        }
        key.push((!failing).then_some(path.context.slots.len() as u64));
        key
    }

    fn merge(&mut self, graph: &MethodGraph, mut paths: Group) -> Evaluated<Path> {
        if paths.len() == 1 {
            return Ok(paths.remove(0));
        }
        let blocks: SmallVec<[Block; 4]> = paths.iter().map(|path| path.context.block).collect();
        let block = self.builder.join(&blocks);
        for &register in graph.live(paths[0].pc) {
            let (index, kind) = (register as usize, graph.registers[register as usize].kind);
            paths[0].registers[index] = self.phi(block, &blocks, &paths, kind, |path| path.registers[index])?;
            if graph.registers[index].role == Role::Payload && graph.live(paths[0].pc).contains(&(register - 1)) {
                paths[0].registers[index] = payload_under(paths[0].registers[index - 1], paths[0].registers[index]);
            }
        }
        if paths.iter().any(|path| !Rc::ptr_eq(&path.context.slots, &paths[0].context.slots)) {
            let top = paths.iter().map(|path| path.context.slots.len()).min().unwrap_or(0);
            let mut slots = Vec::with_capacity(top + 4);
            for slot in 0..top {
                let mut half =
                    |half: usize| self.phi(block, &blocks, &paths, Kind::Word, |path| path.context.slots[slot][half]);
                let tag = half(0)?;
                slots.push([tag, payload_under(tag, half(1)?)]);
                self.suspect_merge(graph, &paths, slot, tag);
            }
            paths[0].context.slots = Rc::new(slots);
        }
        let mut merged = paths.swap_remove(0);
        merged.context.block = block;
        for path in paths {
            merged.context.replay = merged.context.replay.filter(|&state| path.context.replay == Some(state));
            self.spare.push(path.registers);
        }
        Ok(merged)
    }

    fn phi(
        &mut self,
        block: Block,
        from: &[Block],
        paths: &[Path],
        kind: Kind,
        word: impl Fn(&Path) -> Word,
    ) -> Evaluated<Word> {
        let first = word(&paths[0]);
        if paths[1..].iter().all(|path| word(path) == first) {
            return Ok(first);
        }
        let inputs =
            paths.iter().map(|path| self.value(word(path), kind)).collect::<Evaluated<SmallVec<[Value; 4]>>>()?;
        let value = self.builder.phi(block, from, &inputs, Some(kind));
        Ok(self.word(value))
    }

    /// Starts a real loop. If it can reach the frame, which slots it writes is not known yet. So all but the function's
    /// get parameters, and the optimizer drops the idle ones.
    fn open_loop(&mut self, run: &mut Run, paths: Group, end: u32) -> Evaluated<Path> {
        let (graph, pc, top) = (run.graph, paths[0].pc, paths[0].context.slots.len());
        if paths.iter().any(|path| path.context.slots.len() != top) {
            return Err(self.failure("the frame's top differs between the paths into a loop"));
        }
        let mut path = self.merge(graph, paths)?;
        let assigned = |register: &u32| (pc..end).any(|inside| graph.written(inside).contains(register));
        let registers: Vec<u32> = graph.live(pc).iter().copied().filter(assigned).collect();
        let has_frame = graph.live(pc).iter().any(|&register| path.registers[register as usize] == Word::Frame);
        let first_slot = if has_frame { 1 } else { top };
        let initial = self.carried(graph, &path, &registers, first_slot)?;
        let (header, parameters) = self.builder.loop_header(path.context.block, &initial);
        let slots = Rc::make_mut(&mut path.context.slots).iter_mut().skip(first_slot).flatten();
        slots.zip(&parameters[registers.len()..]).for_each(|(word, &parameter)| *word = Word::Open(parameter));
        for (&register, &parameter) in registers.iter().zip(&parameters) {
            path.registers[register as usize] = Word::Open(parameter);
        }
        (path.context.block, path.context.replay) = (header, None);
        run.loops.push(Loop { pc, end, header, registers, first_slot, top });
        Ok(path)
    }

    /// The arguments of a loop's header.
    fn carried(
        &mut self,
        graph: &MethodGraph,
        path: &Path,
        registers: &[u32],
        first_slot: usize,
    ) -> Evaluated<Vec<Value>> {
        let registers =
            registers.iter().map(|&index| (path.registers[index as usize], graph.registers[index as usize].kind));
        let slots = path.context.slots.iter().skip(first_slot).flatten().map(|&word| (word, Kind::Word));
        let carry =
            |(word, kind)| self.value(word, kind).map(|value| self.builder.cast(path.context.block, value, kind));
        registers.chain(slots).map(carry).collect()
    }

    /// Ends an iteration. Returns whether the path goes on, as it does in a loop that is being unrolled.
    pub(super) fn repeat(&mut self, run: &Run, path: &mut Path, header: u32) -> Evaluated<bool> {
        self.check_budget()?;
        let Some(open) = run.loops.iter().find(|open| open.pc == header) else {
            path.pc = header;
            return Ok(true);
        };
        if path.context.slots.len() != open.top {
            return Err(self.failure("a loop that is not unrolled changes the frame's top"));
        }
        let values = self.carried(run.graph, path, &open.registers, open.first_slot)?;
        self.builder.back_edge(path.context.block, open.header, &values);
        Ok(false)
    }

    /// Registers for a method. They hold anything, since no path reads one before it writes it.
    pub(super) fn register_file(&mut self, graph: &MethodGraph) -> Vec<Word> {
        let mut registers = self.spare.pop().unwrap_or_default();
        if registers.len() < graph.registers.len() {
            registers.resize(graph.registers.len(), Word::Known(0));
        }
        registers
    }

    pub(super) fn fork(&mut self, graph: &MethodGraph, path: &Path, pc: u32, context: Context) -> Path {
        let mut registers = self.register_file(graph);
        graph.live(pc).iter().for_each(|&live| registers[live as usize] = path.registers[live as usize]);
        Path { pc, registers, context }
    }
}

/// Paths may agree on a payload and not on its tag. Then some branch on the tag takes a number for an address.
fn payload_under(tag: Word, payload: Word) -> Word {
    match (tag, payload) {
        (Word::Open(_), Word::Known(bits @ super::step::LOWEST_ADDRESS..)) => Word::Untrusted(bits),
        _ => payload,
    }
}
