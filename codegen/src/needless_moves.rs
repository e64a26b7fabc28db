//! Drops the allocator's moves that change nothing, and then those whose result nothing reads.
//!
//! regalloc2 looks for the first kind only within a block. So where a loop keeps an unchanging value in a slot at its
//! header and in a register further down, each pass would store it again.

use regalloc2::{Allocation, Block, Edit, Function, Inst, InstOrEdit, MachineEnv, OperandKind, Output, PReg, RegClass};

/// The first places are the registers of both classes, and the slots follow.
const REGISTERS: usize = 64;
/// The most blocks times places that are worth the time.
const MAX_TABLE: usize = 1 << 20;

/// Places with the same number hold the same word, unless it is this. The number is that of the instruction's operand, or
/// of the move, that last gave the word a name. No older word can still have it there, since some path arrives without.
const UNKNOWN: u32 = 0;

fn place_of_register(register: PReg) -> usize {
    register.hw_enc() + if register.class() == RegClass::Int { 0 } else { REGISTERS / 2 }
}

fn place(allocation: Allocation) -> usize {
    allocation.as_reg().map_or(REGISTERS + allocation.index(), place_of_register)
}

enum Step {
    /// The index of an edit, and its places.
    Move(usize, usize, usize),
    Inst(Inst),
}

struct Moves<'a, F> {
    code: &'a F,
    output: &'a Output,
    scratch: Vec<usize>,
    blocks: Vec<Vec<Step>>,
    is_dropped: Vec<bool>,
}

/// `state` gives the places that an instruction's site reads.
pub(crate) fn remove<I: Iterator<Item = Allocation>>(
    code: &impl Function,
    environment: &MachineEnv,
    output: &mut Output,
    state: impl Fn(Inst) -> I,
) {
    let all = || (0..code.num_blocks()).map(Block::new);
    let has_loop = all().any(|block| code.block_succs(block).iter().any(|&next| next <= block));
    if !has_loop || code.num_blocks() * (REGISTERS + output.num_spillslots) > MAX_TABLE {
        return;
    }
    let mut edits = 0..;
    let mut step = |step: InstOrEdit<'_>| match step {
        InstOrEdit::Edit(&Edit::Move { from, to }) => Step::Move(edits.next().unwrap_or(0), place(from), place(to)),
        InstOrEdit::Inst(inst) => Step::Inst(inst),
    };
    let blocks = all().map(|block| output.block_insts_and_edits(code, block).map(&mut step).collect()).collect();
    let scratch = environment.scratch_by_class.iter().flatten().map(|&register| place_of_register(register)).collect();
    let mut moves = Moves { code, output, scratch, blocks, is_dropped: vec![false; output.edits.len()] };
    moves.drop_idle();
    moves.drop_unread(state);
    let mut is_dropped = moves.is_dropped.into_iter();
    output.edits.retain(|_| is_dropped.next() == Some(false));
}

impl<F: Function> Moves<'_, F> {
    fn places(&self) -> usize {
        REGISTERS + self.output.num_spillslots
    }

    /// Each with a number that no other operand has.
    fn operands(&self, inst: Inst, kind: OperandKind) -> impl Iterator<Item = (usize, usize)> {
        let numbers = self.output.inst_alloc_offsets[inst.index()] as usize..;
        let all = self.code.inst_operands(inst).iter().zip(self.output.inst_allocs(inst)).zip(numbers);
        all.filter(move |((operand, _), _)| operand.kind() == kind).map(|((_, &at), number)| (place(at), number))
    }

    fn destroyed(&self, inst: Inst) -> impl Iterator<Item = usize> {
        self.code.inst_clobbers(inst).into_iter().map(place_of_register).chain(self.scratch.iter().copied())
    }

    fn drop_idle(&mut self) {
        let mut starts: Vec<Option<Vec<u32>>> = vec![None; self.blocks.len()];
        let mut is_due = vec![false; self.blocks.len()];
        (starts[0], is_due[0]) = (Some(vec![UNKNOWN; self.places()]), true);
        let (mut words, mut block) = (Vec::new(), 0);
        // A block's last visit is with what finally holds at its start, and decides.
        while let Some(next) = (block..is_due.len()).chain(0..block).find(|&block| is_due[block]) {
            (block, is_due[next]) = (next, false);
            words.clone_from(starts[block].as_ref().expect("it has been reached"));
            for step in &self.blocks[block] {
                match *step {
                    Step::Move(edit, from, to) => {
                        if words[from] == UNKNOWN {
                            words[from] = (1 + self.output.allocs.len() + edit) as u32;
                        }
                        self.is_dropped[edit] = words[to] == words[from];
                        words[to] = words[from];
                    }
                    Step::Inst(inst) => {
                        self.destroyed(inst).for_each(|at| words[at] = UNKNOWN);
                        self.operands(inst, OperandKind::Def).for_each(|(at, number)| words[at] = 1 + number as u32);
                    }
                }
            }
            for next in self.code.block_succs(Block::new(block)).iter().map(|next| next.index()) {
                is_due[next] |= starts[next].is_none();
                for (known, &word) in starts[next].get_or_insert_with(|| words.clone()).iter_mut().zip(&words) {
                    if *known != word && *known != UNKNOWN {
                        (*known, is_due[next]) = (UNKNOWN, true);
                    }
                }
            }
        }
    }

    fn drop_unread<I: Iterator<Item = Allocation>>(&mut self, state: impl Fn(Inst) -> I) {
        let mut starts = vec![vec![false; self.places()]; self.blocks.len()];
        let (mut is_due, mut is_read) = (vec![true; self.blocks.len()], vec![false; self.places()]);
        let (is_idle, mut block) = (self.is_dropped.clone(), self.blocks.len());
        while let Some(next) = (0..block).rev().chain((block..is_due.len()).rev()).find(|&block| is_due[block]) {
            (block, is_due[next]) = (next, false);
            is_read.fill(false);
            for next in self.code.block_succs(Block::new(block)) {
                is_read.iter_mut().zip(&starts[next.index()]).for_each(|(is_read, &there)| *is_read |= there);
            }
            for step in self.blocks[block].iter().rev() {
                match *step {
                    Step::Move(edit, ..) if is_idle[edit] => {}
                    Step::Move(edit, from, to) => {
                        self.is_dropped[edit] = !std::mem::take(&mut is_read[to]);
                        is_read[from] |= !self.is_dropped[edit];
                    }
                    Step::Inst(inst) => {
                        let written = self.operands(inst, OperandKind::Def).map(|(at, _)| at);
                        written.chain(self.destroyed(inst)).for_each(|at| is_read[at] = false);
                        let read = self.operands(inst, OperandKind::Use).map(|(at, _)| at);
                        read.chain(state(inst).map(place)).for_each(|at| is_read[at] = true);
                    }
                }
            }
            if starts[block] != is_read {
                starts[block].clone_from(&is_read);
                self.code.block_preds(Block::new(block)).iter().for_each(|before| is_due[before.index()] = true);
            }
        }
    }
}
