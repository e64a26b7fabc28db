//! Gives out registers in one pass, for code that must be ready soon.
//!
//! Registers are only a cache. A value that is wanted when no register holds it comes from its *home* on the stack,
//! where it is then stored as it is defined. So any register can be taken at any time, and no analysis of liveness is
//! needed for a right answer. A block begins with what all its predecessors hold alike, and a loop with nothing. The
//! parameters of a block are passed in their homes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use regalloc2::{
    Allocation, Block, Edit, Function, Inst, Operand, OperandConstraint, OperandKind, OperandPos, Output, PReg,
    PRegSet, ProgPoint, RegClass, SpillSlot, VReg,
};

use crate::convention::Registers;
use crate::lower::Lowered;
use crate::operands::virtual_register;

/// The word registers, then the float ones. A set of them is the bits of a word.
const PER_CLASS: usize = 32;
const REGISTERS: usize = 2 * PER_CLASS;
const NOTHING: u32 = u32::MAX;

/// The number of the value that each register holds.
type Contents = [u32; REGISTERS];

#[derive(Clone, Copy, Default)]
struct Life {
    /// The instruction that first writes it.
    start: u32,
    /// The last instruction in order that mentions it. This only guides choices.
    last_mention: u32,
    /// The last instruction up to which its home must keep it, or 0 if it needs none.
    home_end: u32,
    /// The register that it was last put in.
    register: u8,
}

struct Allocator {
    lives: Vec<Life>,
    contents: Contents,
    /// The registers that hold something, and those that may.
    taken: u64,
    usable: u64,
    /// When each register was last read or written.
    touched: [u32; REGISTERS],
    /// The instruction being given registers.
    now: u32,
    /// The first and the last instruction of each loop around it, outermost first.
    loops: Vec<(u32, u32)>,
    /// Until the end, the slot of a home has the number of its value.
    output: Output,
}

fn number(register: PReg) -> usize {
    register.hw_enc() + if register.class() == RegClass::Int { 0 } else { PER_CLASS }
}

fn in_register(number: usize) -> Allocation {
    Allocation::reg(PReg::new(number % PER_CLASS, if number < PER_CLASS { RegClass::Int } else { RegClass::Float }))
}

fn bits_of(set: PRegSet) -> u64 {
    set.into_iter().fold(0, |bits, register| bits | 1 << number(register))
}

fn members(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

/// Also returns where each operand of the side tables is.
pub(crate) fn allocate(
    function: &impl Function,
    lowered: &Lowered,
    registers: &Registers,
) -> (Output, Vec<Allocation>) {
    let [words, floats, _] = registers.environment.preferred_regs_by_class.map(bits_of);
    let mut allocator = Allocator {
        lives: vec![Life::default(); function.num_vregs()],
        contents: [NOTHING; REGISTERS],
        taken: 0,
        usable: words | floats,
        touched: [0; REGISTERS],
        now: 0,
        loops: Vec::new(),
        output: Output::default(),
    };
    let operand_count = allocator.find_last_mentions(function, lowered);
    allocator.output.allocs.reserve(operand_count);
    allocator.output.edits.reserve(function.num_insts());
    allocator.output.inst_alloc_offsets.reserve(function.num_insts());
    let mut whereabouts = vec![Allocation::none(); lowered.tables.operands().len()];
    let mut entries: Vec<Option<(Contents, u64)>> = vec![None; function.num_blocks()];
    let mut clobbers = (PRegSet::empty(), 0);
    for block in (0..function.num_blocks()).map(Block::new) {
        allocator.begin(function, block, entries[block.index()].as_ref());
        for inst in function.block_insns(block).iter() {
            allocator.now = inst.index() as u32;
            let (operands, instruction) = (function.inst_operands(inst), &lowered.insts[inst.index()]);
            let first = allocator.read(operands);
            if let Some(site) = instruction.site() {
                let range = lowered.tables.operand_range(site);
                for (place, &(_, reg)) in whereabouts[range.clone()].iter_mut().zip(&lowered.tables.operands()[range]) {
                    // A call's state is read while the callee runs.
                    let value = virtual_register(reg);
                    *place = if instruction.is_call() { allocator.home(value) } else { allocator.place_of(value) };
                    allocator.release_if_dead(value);
                }
            }
            if function.inst_clobbers(inst) != clobbers.0 {
                clobbers = (function.inst_clobbers(inst), bits_of(function.inst_clobbers(inst)));
            }
            allocator.write(operands, first, clobbers.1);
        }
        for &successor in function.block_succs(block) {
            let arguments = function.branch_blockparams(block, function.block_insns(block).last(), 0);
            allocator.pass(function.block_params(successor), arguments, successor <= block);
            allocator.leave_for(&mut entries[successor.index()]);
        }
    }
    let output = allocator.assign_slots(&mut whereabouts);
    (output, whereabouts)
}

impl Allocator {
    /// Returns the number of operands.
    fn find_last_mentions(&mut self, function: &impl Function, lowered: &Lowered) -> usize {
        let mut count = 0;
        for block in (0..function.num_blocks()).map(Block::new) {
            let insts = function.block_insns(block);
            for inst in insts.iter() {
                let (operands, now) = (function.inst_operands(inst), inst.index() as u32);
                count += operands.len();
                operands.iter().for_each(|operand| self.lives[operand.vreg().vreg()].last_mention = now);
                if let Some(site) = lowered.insts[inst.index()].site() {
                    lowered.tables.operands_of(site).for_each(|reg| self.lives[reg.index()].last_mention = now);
                }
            }
            // The arguments are read after the jump's own turn.
            for argument in function.branch_blockparams(block, insts.last(), 0) {
                self.lives[argument.vreg()].last_mention = insts.last().index() as u32 + 1;
            }
        }
        count
    }

    fn begin(&mut self, function: &impl Function, block: Block, entry: Option<&(Contents, u64)>) {
        let first = function.block_insns(block).first().index() as u32;
        while self.loops.last().is_some_and(|&(_, last)| last < first) {
            self.loops.pop();
        }
        let latch = function.block_preds(block).iter().filter(|&&from| from >= block).max();
        self.loops.extend(latch.map(|&latch| (first, function.block_insns(latch).last().index() as u32)));
        self.taken = 0;
        let Some((contents, taken)) = entry.filter(|_| latch.is_none()) else { return };
        for register in members(*taken) {
            if self.lives[contents[register] as usize].last_mention >= first {
                self.hold(register, contents[register] as usize);
            }
        }
    }

    fn leave_for(&self, entry: &mut Option<(Contents, u64)>) {
        let Some((contents, taken)) = entry else { return *entry = Some((self.contents, self.taken)) };
        let alike = members(*taken & self.taken).filter(|&register| contents[register] == self.contents[register]);
        *taken = alike.fold(0, |bits, register| bits | 1 << register);
    }

    #[inline]
    fn hold(&mut self, register: usize, value: usize) {
        (self.contents[register], self.touched[register]) = (value as u32, self.now);
        self.taken |= 1 << register;
        self.lives[value].register = register as u8;
    }

    #[inline]
    fn register_of(&self, value: VReg) -> Option<usize> {
        let register = usize::from(self.lives[value.vreg()].register) % REGISTERS;
        (self.taken >> register & 1 == 1 && self.contents[register] == value.vreg() as u32).then_some(register)
    }

    /// A home must keep its value through each loop around this instruction that does not define it.
    #[inline]
    fn home(&mut self, value: VReg) -> Allocation {
        let life = &mut self.lives[value.vreg()];
        let end = self.loops.iter().find(|&&(first, _)| first > life.start).map_or(self.now, |&(_, last)| last);
        life.home_end = life.home_end.max(end + 1);
        Allocation::stack(SpillSlot::new(value.vreg()))
    }

    #[inline]
    fn place_of(&mut self, value: VReg) -> Allocation {
        self.register_of(value).map_or_else(|| self.home(value), in_register)
    }

    #[inline]
    fn release_if_dead(&mut self, value: VReg) {
        if self.lives[value.vreg()].last_mention <= self.now
            && let Some(register) = self.register_of(value)
        {
            self.taken &= !(1 << register);
        }
    }

    /// A free register if there is one, and else the one that has been idle longest.
    #[inline]
    fn choose(&self, class: RegClass, excluded: u64) -> usize {
        let of_class = u64::from(u32::MAX) << if class == RegClass::Int { 0 } else { PER_CLASS };
        let allowed = self.usable & of_class & !excluded;
        let idlest = || members(allowed).min_by_key(|&register| self.touched[register]);
        members(allowed & !self.taken).next().or_else(idlest).expect("an instruction has few operands")
    }

    fn move_before(&mut self, from: Allocation, to: Allocation) {
        self.output.edits.push((ProgPoint::before(Inst::new(self.now as usize)), Edit::Move { from, to }));
    }

    fn put(&mut self, value: VReg, register: usize) -> usize {
        let from = self.place_of(value);
        if from != in_register(register) {
            self.move_before(from, in_register(register));
        }
        self.hold(register, value.vreg());
        register
    }

    #[inline]
    fn load(&mut self, value: VReg, excluded: u64) -> usize {
        let register = self.register_of(value).unwrap_or_else(|| self.put(value, self.choose(value.class(), excluded)));
        self.touched[register] = self.now;
        register
    }

    /// Places an instruction's inputs. Returns the index of its first allocation.
    #[inline]
    fn read(&mut self, operands: &[Operand]) -> usize {
        let first = self.output.allocs.len();
        self.output.inst_alloc_offsets.push(first as u32);
        let (mut busy, mut reused) = (0, usize::MAX);
        for operand in operands {
            debug_assert_eq!(operand.kind() == OperandKind::Use, operand.pos() == OperandPos::Early);
            let mut allocation = Allocation::none();
            match operand.constraint() {
                OperandConstraint::Reuse(index) => reused = index,
                OperandConstraint::FixedReg(register) if operand.kind() == OperandKind::Use => {
                    busy |= 1 << self.put(operand.vreg(), number(register));
                    allocation = Allocation::reg(register);
                }
                _ => {}
            }
            self.output.allocs.push(allocation);
        }
        for (index, operand) in operands.iter().enumerate() {
            if operand.kind() == OperandKind::Def || index == reused || self.output.allocs[first + index].is_some() {
                continue;
            }
            let value = operand.vreg();
            self.output.allocs[first + index] =
                if operand.constraint() == OperandConstraint::Any && self.register_of(value).is_none() {
                    self.home(value)
                } else {
                    let register = self.load(value, busy);
                    busy |= 1 << register;
                    in_register(register)
                };
        }
        if let Some(value) = operands.get(reused).map(|operand| operand.vreg()) {
            let is_last = self.lives[value.vreg()].last_mention <= self.now;
            let register = match self.register_of(value) {
                Some(own) if is_last && busy >> own & 1 == 0 => own,
                own => {
                    let copy = self.choose(value.class(), busy | own.map_or(0, |own| 1 << own));
                    let from = self.place_of(value);
                    self.move_before(from, in_register(copy));
                    self.taken &= !(1 << copy);
                    copy
                }
            };
            self.output.allocs[first + reused] = in_register(register);
        }
        first
    }

    /// Places its outputs. Each is stored in its home, until that turns out to be needless.
    #[inline]
    fn write(&mut self, operands: &[Operand], first: usize, clobbers: u64) {
        for operand in operands.iter().filter(|operand| operand.kind() == OperandKind::Use) {
            self.release_if_dead(operand.vreg());
        }
        self.taken &= !clobbers;
        for (index, operand) in operands.iter().enumerate().filter(|(_, operand)| operand.kind() == OperandKind::Def) {
            // An instruction with several outputs fixes them all.
            let (value, register) = match operand.constraint() {
                OperandConstraint::FixedReg(register) => (operand.vreg(), number(register)),
                OperandConstraint::Reuse(input) => {
                    (operand.vreg(), number(self.output.allocs[first + input].as_reg().expect("it was put in one")))
                }
                _ => (operand.vreg(), self.choose(operand.class(), clobbers)),
            };
            self.hold(register, value.vreg());
            self.lives[value.vreg()].start = self.now;
            self.release_if_dead(value);
            let (from, to) = (in_register(register), Allocation::stack(SpillSlot::new(value.vreg())));
            self.output.allocs[first + index] = from;
            self.output.edits.push((ProgPoint::after(Inst::new(self.now as usize)), Edit::Move { from, to }));
        }
    }

    /// Stores the arguments of a jump. On the way back to a loop's header they may be its own parameters.
    fn pass(&mut self, parameters: &[VReg], arguments: &[VReg], is_back_edge: bool) {
        let moves = parameters.iter().copied().zip(arguments.iter().copied());
        if !is_back_edge {
            for (parameter, argument) in moves {
                if self.lives[parameter.vreg()].home_end == 0 {
                    self.lives[parameter.vreg()].start = self.now;
                }
                self.store(parameter, argument, 0);
            }
            return;
        }
        let mut pending: Vec<_> = moves.filter(|(parameter, argument)| parameter != argument).collect();
        // A parameter that is passed on as it is must last the whole pass too.
        parameters.iter().for_each(|&parameter| _ = self.home(parameter));
        // A cycle is broken by keeping one parameter in a register.
        let (mut kept, mut busy) = (None, 0);
        while !pending.is_empty() {
            let is_free = |to: VReg| Some(to) == kept || pending.iter().all(|&(_, argument)| argument != to);
            if let Some(index) = pending.iter().rposition(|&(parameter, _)| is_free(parameter)) {
                let (parameter, argument) = pending.swap_remove(index);
                self.store(parameter, argument, busy);
            } else {
                (kept, busy) = (Some(pending[0].0), 1 << self.load(pending[0].0, 0));
            }
        }
    }

    fn store(&mut self, parameter: VReg, argument: VReg, excluded: u64) {
        let (from, to) = (in_register(self.load(argument, excluded)), self.home(parameter));
        self.move_before(from, to);
    }

    /// Lets homes whose times do not overlap share a slot, and drops the stores that nothing reads.
    fn assign_slots(mut self, whereabouts: &mut [Allocation]) -> Output {
        let homed = self.lives.iter().enumerate().filter(|(_, life)| life.home_end != 0);
        let mut homed: Vec<_> = homed.map(|(value, life)| u64::from(life.start) << 32 | value as u64).collect();
        homed.sort_unstable();
        let (mut slots, mut in_use) = (vec![NOTHING; self.lives.len()], BinaryHeap::new());
        for value in homed.into_iter().map(|key| key as u32 as usize) {
            let Life { start, home_end, .. } = self.lives[value];
            slots[value] = match in_use.peek() {
                Some(&Reverse((end, slot))) if end <= start => in_use.pop().map_or(slot, |_| slot),
                _ => in_use.len() as u32,
            };
            in_use.push(Reverse((home_end, slots[value])));
        }
        let settle = |allocation: &mut Allocation| {
            let Some(slot) = allocation.as_stack().map(|home| slots[home.index()]) else { return true };
            *allocation = if slot == NOTHING { *allocation } else { Allocation::stack(SpillSlot::new(slot as usize)) };
            slot != NOTHING
        };
        self.output.allocs.iter_mut().chain(whereabouts).for_each(|allocation| _ = settle(allocation));
        self.output.edits.retain_mut(|(_, Edit::Move { from, to })| settle(from) && settle(to));
        Output { num_spillslots: in_use.len(), ..self.output }
    }
}
