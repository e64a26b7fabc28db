//! The paths through one method, and where they meet.
//!
//! The path with the lowest position always goes next, so all that can reach an instruction have arrived before it runs.
//! They merge there, unless a live control word tells them apart: then the branch that reads it will fold on each.

use std::mem;
use std::rc::Rc;

use perigord_graph::{Block, Kind, Value};
use perigord_method::{Instruction, Operand, Role};
use smallvec::SmallVec;

use super::calls::Method;
use super::{Context, Evaluated, Evaluator, SPARE_SLOTS, Word};

/// A path that is not being followed.
pub(super) struct Path {
    pub pc: u32,
    /// A word for each register that is live there.
    live: Vec<Word>,
    pub context: Context,
}

/// A loop that is not unrolled. Its header takes these registers, and then the slots from `first_slot` up.
pub(super) struct Loop {
    pc: u32,
    end: u32,
    header: Block,
    registers: Vec<u32>,
    first_slot: usize,
    top: usize,
}

impl Evaluator<'_> {
    #[inline]
    pub(super) fn is_only_path(&self) -> bool {
        self.method.turn_ends == u32::MAX && self.returned.len() == self.method.returned as usize
    }

    /// A path at this position of a method, with the registers as they are.
    #[inline]
    pub(super) fn path_in(&mut self, method: &Method, pc: u32, context: Context) -> Path {
        let (mut live, registers) = (self.spare.pop().unwrap_or_else(|| Vec::with_capacity(16)), &self.registers);
        live.clear();
        live.extend(method.graph.live(pc).iter().map(|&register| registers[method.base + register as usize]));
        Path { pc, live, context }
    }

    #[inline]
    pub(super) fn path_at(&mut self, pc: u32, context: Context) -> Path {
        self.path_in(&{ self.method }, pc, context)
    }

    /// Leaves the path as the only owner of its slots, so that it can write them without a copy.
    #[inline]
    pub(super) fn take_context(&mut self) -> Context {
        Context { slots: mem::replace(&mut self.context.slots, self.no_slots.clone()), ..self.context }
    }

    fn put_aside(&mut self) -> Path {
        let context = self.take_context();
        self.path_at(self.method.pc, context)
    }

    /// Paths at one position keep the order in which they came.
    #[inline]
    pub(super) fn wait(&mut self, path: Path) {
        self.method.turn_ends = self.method.turn_ends.min(path.pc);
        let mut index = self.waiting.len();
        while index > self.method.waiting as usize && self.waiting[index - 1].pc <= path.pc {
            index -= 1;
        }
        if index == self.waiting.len() { self.waiting.push(path) } else { self.waiting.insert(index, path) }
    }

    #[inline]
    fn follow(&mut self, Path { pc, live, context }: Path) {
        let registers = &mut self.registers[self.method.base..];
        self.method.graph.live(pc).iter().zip(&live).for_each(|(&register, &word)| registers[register as usize] = word);
        self.spare.push(live);
        (self.method.pc, self.context) = (pc, context);
        self.method.turn_ends = self.waiting[self.method.waiting as usize..].last().map_or(u32::MAX, |next| next.pc);
    }

    /// Takes up the path that is due, now that one has ended. Returns whether there is any.
    pub(super) fn resume_next(&mut self) -> bool {
        while self.waiting.len() == self.method.waiting as usize {
            if self.callers.is_empty() {
                return false;
            }
            let first = self.method.returned as usize;
            self.pop_method();
            let mut returned = mem::take(&mut self.returned);
            returned.drain(first..).for_each(|path| self.wait(path));
            self.returned = returned;
        }
        let next = self.waiting.pop().expect("the method has a waiting path");
        self.follow(next);
        true
    }

    /// Merges the path with those that belong to it at its position. If some have not got there, it waits for them
    /// instead, and the answer is false.
    #[inline]
    pub(super) fn take_turn(&mut self) -> Evaluated<bool> {
        let Method { graph, pc, turn_ends, .. } = self.method;
        if pc < turn_ends {
            return Ok(true);
        }
        match graph.code[pc as usize] {
            // Its tag says whether it is a reference, and may not be live.
            Instruction::Load(to, ..) if graph.registers[to as usize].role == Role::Payload => {}
            _ if pc == turn_ends => self.gather()?,
            _ => {
                let path = self.put_aside();
                self.wait(path);
                return Ok(false);
            }
        }
        Ok(true)
    }

    #[inline(never)]
    fn gather(&mut self) -> Evaluated {
        let (graph, pc) = (self.method.graph, self.method.pc);
        let own = self.put_aside();
        let others = self.waiting[self.method.waiting as usize..].iter().rev().take_while(|other| other.pc == pc);
        let start = self.waiting.len() - others.count();
        let takes_all = match graph.code[pc as usize] {
            Instruction::Loop { explode, .. } => !explode.is_some_and(|ends| {
                let mut paths = self.waiting[start..].iter().chain([&own]);
                paths.all(|path| ends.iter().all(|&end| self.is_known_on(path, end)))
            }),
            _ => false,
        };
        let mut group: SmallVec<[Path; 4]> = SmallVec::new();
        for index in (start..self.waiting.len()).rev() {
            if takes_all || self.belong_together(&own, &self.waiting[index]) {
                group.push(self.waiting.remove(index));
            }
        }
        if takes_all && group.iter().any(|path| path.context.slots.len() != own.context.slots.len()) {
            return Err(self.failure("the frame's top differs between the paths into a loop"));
        }
        let merged = if group.is_empty() {
            own
        } else {
            group.push(own);
            self.merge(&mut group)?
        };
        self.follow(merged);
        self.stamp((graph, pc));
        Ok(())
    }

    fn is_known_on(&self, path: &Path, operand: Operand) -> bool {
        let Operand::Register(register) = operand else { return true };
        let index = self.method.graph.live(path.pc).binary_search(&register);
        index.is_ok_and(|index| self.known(path.context.block, path.live[index]).is_some())
    }

    /// Paths are kept apart by their control words and their frames' tops. An error path leaves behind whatever operands
    /// were pushed, and nothing reads them, so there the top does not count.
    fn belong_together(&self, a: &Path, b: &Path) -> bool {
        let (graph, mut failing) = (self.method.graph, false);
        for (index, &register) in graph.live(a.pc).iter().enumerate() {
            let marks = graph.registers[register as usize];
            if marks.control {
                let known = self.known(a.context.block, a.live[index]);
                if known != self.known(b.context.block, b.live[index]) {
                    return false;
                }
                failing |= marks.failure && known == Some(1);
            }
        }
        failing || a.context.slots.len() == b.context.slots.len()
    }

    fn merge(&mut self, paths: &mut SmallVec<[Path; 4]>) -> Evaluated<Path> {
        let (graph, mut blocks) = (self.method.graph, SmallVec::<[Block; 4]>::new());
        paths.iter().for_each(|path| blocks.push(path.context.block));
        let (block, live) = (self.builder.join(&blocks), graph.live(paths[0].pc));
        for (index, &register) in live.iter().enumerate() {
            let marks = graph.registers[register as usize];
            let mut word = self.phi(block, &blocks, paths, marks.kind, |path| path.live[index])?;
            if marks.role == Role::Payload && index > 0 && live[index - 1] == register - 1 {
                word = payload_under(paths[0].live[index - 1], word);
            }
            paths[0].live[index] = word;
        }
        if paths.iter().any(|path| !Rc::ptr_eq(&path.context.slots, &paths[0].context.slots)) {
            let top = paths.iter().map(|path| path.context.slots.len()).min().unwrap_or(0);
            let mut slots = Vec::with_capacity(top + SPARE_SLOTS);
            for slot in 0..top {
                let tag = self.phi(block, &blocks, paths, Kind::Word, |path| path.context.slots[slot][0])?;
                let payload = self.phi(block, &blocks, paths, Kind::Word, |path| path.context.slots[slot][1])?;
                slots.push([tag, payload_under(tag, payload)]);
                self.suspect_merge(paths, slot, tag);
            }
            paths[0].context.slots = Rc::new(slots);
        }
        let mut merged = paths.swap_remove(0);
        merged.context.block = block;
        while let Some(path) = paths.pop() {
            merged.context.replay = merged.context.replay.filter(|&state| path.context.replay == Some(state));
            self.spare.push(path.live);
        }
        Ok(merged)
    }

    #[inline]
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
        let mut inputs: SmallVec<[Value; 4]> = SmallVec::new();
        for path in paths {
            inputs.push(self.value(word(path), kind)?);
        }
        let value = self.builder.phi(block, from, &inputs, Some(kind));
        Ok(self.word(value))
    }

    /// Whether a jump from the path's position leaves the loop that it is in.
    pub(super) fn leaves_loop(&self, to: u32) -> bool {
        let mut loops = self.loops[self.method.loops as usize..].iter();
        loops.any(|open| (open.pc..open.end).contains(&self.method.pc) && to > open.end)
    }

    fn open_loop_at(&self, pc: u32) -> Option<usize> {
        (self.method.loops as usize..self.loops.len()).find(|&index| self.loops[index].pc == pc)
    }

    /// Begins a pass of a loop that is unrolled, or else a real loop.
    #[inline]
    pub(super) fn begin_loop(&mut self, end: u32, explode: Option<[Operand; 2]>) -> Evaluated {
        if let Some(earlier) = self.open_loop_at(self.method.pc) {
            self.loops.remove(earlier);
        }
        let is_known = |operand| self.known(self.context.block, self.get(operand)).is_some();
        if explode.is_some_and(|ends| ends.into_iter().all(is_known)) { Ok(()) } else { self.open_loop(end) }
    }

    /// If the loop can reach the frame, which slots it writes is not known yet. So all but the function's get parameters,
    /// and the optimizer drops the idle ones.
    fn open_loop(&mut self, end: u32) -> Evaluated {
        let (Method { graph, pc, .. }, top) = (self.method, self.context.slots.len());
        let assigned = |register: &u32| (pc..end).any(|inside| graph.written(inside).contains(register));
        let registers: Vec<u32> = graph.live(pc).iter().copied().filter(assigned).collect();
        let has_frame = graph.live(pc).iter().any(|&register| self.get(Operand::Register(register)) == Word::Frame);
        let first_slot = if has_frame { 1 } else { top };
        let initial = self.carried(&registers, first_slot)?;
        let (header, parameters) = self.builder.loop_header(self.context.block, &initial);
        let slots = self.own_slots().iter_mut().skip(first_slot).flatten();
        slots.zip(&parameters[registers.len()..]).for_each(|(word, &parameter)| *word = Word::Open(parameter));
        for (&register, &parameter) in registers.iter().zip(&parameters) {
            self.set(register, Word::Open(parameter));
        }
        (self.context.block, self.context.replay) = (header, None);
        self.loops.push(Loop { pc, end, header, registers, first_slot, top });
        Ok(())
    }

    /// The arguments of a loop's header.
    fn carried(&mut self, registers: &[u32], first_slot: usize) -> Evaluated<Vec<Value>> {
        let (graph, slots) = (self.method.graph, self.context.slots.clone());
        let registers =
            registers.iter().map(|&index| (self.get(Operand::Register(index)), graph.registers[index as usize].kind));
        let words: Vec<_> =
            registers.chain(slots.iter().skip(first_slot).flatten().map(|&word| (word, Kind::Word))).collect();
        let carry =
            |(word, kind)| self.value(word, kind).map(|value| self.builder.cast(self.context.block, value, kind));
        words.into_iter().map(carry).collect()
    }

    /// Ends an iteration. Returns whether the path goes on, as it does in a loop that is being unrolled.
    pub(super) fn repeat(&mut self, header: u32) -> Evaluated<bool> {
        let Some(index) = self.open_loop_at(header) else {
            self.unit.steps += (self.method.pc - header) as usize;
            // Paths that are kept apart begin the next pass together, so that they can still meet in it.
            let (end, own) = (self.method.pc, self.method.waiting as usize);
            for path in self.waiting[own..].iter_mut().rev().take_while(|path| path.pc == end) {
                (path.pc, self.method.turn_ends) = (header, header);
            }
            self.method.pc = header;
            return Ok(true);
        };
        let Loop { header, ref registers, first_slot, top, .. } = self.loops[index];
        if self.context.slots.len() != top {
            return Err(self.failure("a loop that is not unrolled changes the frame's top"));
        }
        let values = self.carried(&registers.clone(), first_slot)?;
        self.builder.back_edge(self.context.block, header, &values);
        Ok(false)
    }

    /// Makes the rest of the function the body of a loop, which carries the parameters.
    pub(super) fn begin_repeats(&mut self) -> Evaluated {
        let mut initial = self.carried(&[], 1)?;
        initial.push(self.builder.word(0));
        let (header, parameters) = self.builder.loop_header(self.context.block, &initial);
        let slots = self.own_slots().iter_mut().skip(1).flatten();
        slots.zip(&parameters).for_each(|(word, &parameter)| *word = Word::Open(parameter));
        (self.repeats, self.has_repeated) = (Some(header), Word::Open(parameters[initial.len() - 1]));
        (self.context.block, self.context.replay) = (header, None);
        Ok(())
    }

    pub(super) fn repeat_function(&mut self, header: Block) -> Evaluated {
        let mut values = self.carried(&[], 2)?;
        values.push(self.builder.word(1));
        self.builder.back_edge(self.context.block, header, &values);
        Ok(())
    }
}

/// Paths may agree on a payload and not on its tag. Then some branch on the tag takes a number for an address.
fn payload_under(tag: Word, payload: Word) -> Word {
    match (tag, payload) {
        (Word::Open(_), Word::Known(bits @ super::step::LOWEST_ADDRESS..)) => Word::Untrusted(bits),
        _ => payload,
    }
}
