//! Presents lowered code to regalloc2.

use std::cell::Cell;

use perigord_graph::Kind;
use regalloc2::checker::Checker;
use regalloc2::{
    Block, Ctx, InstRange, Operand, OperandConstraint, OperandKind, OperandPos, Output, PReg, PRegSet, RegClass,
    RegallocOptions, VReg,
};

use crate::Machine;
use crate::lir::{Address, Arg, Base, Inst, Reg};
use crate::lower::Lowered;
use crate::schedule::Schedule;
use crate::whereabouts::{Anchors, Whereabouts};

/// The allocator's tables are kept for the next graph unless this one had more instructions.
const MAX_RETAINED_INSTRUCTIONS: usize = 20_000;

thread_local! {
    /// Empty tables, kept for their capacity. They cannot move between threads.
    static SCRATCH: Cell<Option<Box<Ctx>>> = const { Cell::new(None) };
}

/// Collects what one instruction needs of its registers. An input is read before any output is written, except that
/// an output which reuses one input shares no register with another.
#[derive(Default)]
pub struct Operands {
    list: Vec<Operand>,
    /// Where the current instruction's operands begin.
    start: usize,
    clobbers: PRegSet,
}

pub(crate) fn virtual_register(reg: Reg) -> VReg {
    VReg::new(reg.index(), if reg.kind() == Kind::Word { RegClass::Int } else { RegClass::Float })
}

impl Operands {
    fn add(&mut self, reg: &mut Reg, constraint: OperandConstraint, kind: OperandKind, position: OperandPos) {
        self.list.push(Operand::new(virtual_register(*reg), constraint, kind, position));
        *reg = Reg::new(self.list.len() - 1, reg.kind());
    }

    pub fn read(&mut self, reg: &mut Reg) {
        self.add(reg, OperandConstraint::Reg, OperandKind::Use, OperandPos::Early);
    }

    /// Reads a register or a stack slot.
    pub fn read_anywhere(&mut self, reg: &mut Reg) {
        self.add(reg, OperandConstraint::Any, OperandKind::Use, OperandPos::Early);
    }

    pub fn read_fixed(&mut self, reg: &mut Reg, register: PReg) {
        self.add(reg, OperandConstraint::FixedReg(register), OperandKind::Use, OperandPos::Early);
    }

    pub fn read_address(&mut self, address: &mut Address) {
        if let Base::Reg(base) = &mut address.base {
            self.read(base);
        }
        if let Some((index, _)) = &mut address.index {
            self.read(index);
        }
    }

    /// Reads an input, in the given way if it is a register.
    pub fn read_arg(&mut self, arg: &mut Arg, read: impl FnOnce(&mut Self, &mut Reg)) {
        match arg {
            Arg::Reg(reg) => read(self, reg),
            Arg::Memory(address) => self.read_address(address),
            Arg::Immediate(_) => {}
        }
    }

    pub fn write(&mut self, reg: &mut Reg) {
        self.add(reg, OperandConstraint::Reg, OperandKind::Def, OperandPos::Late);
    }

    /// Writes a register or a stack slot.
    pub fn write_anywhere(&mut self, reg: &mut Reg) {
        self.add(reg, OperandConstraint::Any, OperandKind::Def, OperandPos::Late);
    }

    pub fn write_fixed(&mut self, reg: &mut Reg, register: PReg) {
        self.clobbers.remove(register);
        self.add(reg, OperandConstraint::FixedReg(register), OperandKind::Def, OperandPos::Late);
    }

    /// Reads `input` from the register that then receives `output`.
    pub fn overwrite(&mut self, output: &mut Reg, input: &mut Reg) {
        let reuse = OperandConstraint::Reuse(self.list.len() - self.start);
        self.read(input);
        self.add(output, reuse, OperandKind::Def, OperandPos::Late);
    }

    /// Declares the registers that the instruction destroys. Fixed outputs are declared after this.
    pub fn clobber(&mut self, registers: PRegSet) {
        self.clobbers.union_from(registers);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Plain,
    Branch,
    Exit,
}

struct InstInfo {
    operands_end: u32,
    /// An index into the distinct sets of clobbers.
    clobbers: u16,
    role: Role,
}

struct BlockInfo {
    insts: InstRange,
    predecessors: Vec<Block>,
    successors: smallvec::SmallVec<[Block; 2]>,
    params: Vec<VReg>,
    arguments: Vec<VReg>,
    cold: bool,
}

struct Problem {
    blocks: Vec<BlockInfo>,
    insts: Vec<InstInfo>,
    operands: Vec<Operand>,
    clobber_sets: Vec<PRegSet>,
    regs: usize,
    anchors: Anchors,
}

/// Allocates registers, renaming each mention of one in `lowered` to an index into the output's allocations.
pub(crate) fn allocate<M: Machine>(
    machine: &M,
    schedule: &Schedule,
    lowered: &mut Lowered,
    verify: bool,
) -> Result<(Output, Whereabouts), String> {
    let problem = Problem::new(machine, schedule, lowered);
    let options = RegallocOptions { validate_ssa: verify, ..RegallocOptions::default() };
    let mut scratch = SCRATCH.take().unwrap_or_default();
    regalloc2::run_with_ctx(&problem, machine.registers(), &options, &mut scratch)
        .map_err(|error| format!("register allocation failed: {error}"))?;
    let output = std::mem::take(&mut scratch.output);
    if problem.insts.len() <= MAX_RETAINED_INSTRUCTIONS {
        SCRATCH.set(Some(scratch));
    }
    if verify {
        let mut checker = Checker::new(&problem, machine.registers());
        checker.prepare(&output);
        checker.run().map_err(|errors| format!("the register allocation is wrong: {errors:?}"))?;
    }
    let whereabouts = Whereabouts::new(problem.anchors, &output, problem.regs);
    Ok((output, whereabouts))
}

impl Problem {
    fn new<M: Machine>(machine: &M, schedule: &Schedule, lowered: &mut Lowered) -> Problem {
        let mut operands = Operands { list: Vec::with_capacity(3 * lowered.insts.len()), ..Operands::default() };
        let mut clobber_sets = vec![PRegSet::empty()];
        let mut insts = Vec::with_capacity(lowered.insts.len());
        let mut anchors = Anchors::new(schedule, lowered);
        for (index, inst) in lowered.insts.iter_mut().enumerate() {
            operands.start = operands.list.len();
            machine.constrain(inst, &mut operands);
            while let Some((_, mut reg)) = anchors.uses.pop_if(|anchor| anchor.0 == index) {
                // A call's state is read while the callee runs, so it must outlive what the call destroys.
                let position = if inst.is_call() { OperandPos::Late } else { OperandPos::Early };
                operands.add(&mut reg, OperandConstraint::Any, OperandKind::Use, position);
            }
            let set = std::mem::take(&mut operands.clobbers);
            let clobbers = clobber_sets.iter().position(|&known| known == set).unwrap_or_else(|| {
                clobber_sets.push(set);
                clobber_sets.len() - 1
            });
            let role = match inst {
                Inst::Jump(_) | Inst::Branch { .. } => Role::Branch,
                Inst::Return { .. } | Inst::Deoptimize { .. } => Role::Exit,
                _ => Role::Plain,
            };
            insts.push(InstInfo { operands_end: operands.list.len() as u32, clobbers: clobbers as u16, role });
        }
        let mut end = 0;
        let blocks = lowered.blocks.iter().zip(&schedule.cfg.order).map(|(data, &block)| {
            let placement = &schedule.blocks[block];
            end += data.length;
            BlockInfo {
                insts: InstRange::new(regalloc2::Inst::new(end - data.length), regalloc2::Inst::new(end)),
                predecessors: schedule
                    .cfg
                    .predecessors(block)
                    .iter()
                    .map(|&b| Block::new(schedule.blocks[b].position))
                    .collect(),
                successors: lowered.insts[end - 1].successors().map(|target| Block::new(target.0)).collect(),
                params: data.params.iter().copied().map(virtual_register).collect(),
                arguments: data.arguments.iter().copied().map(virtual_register).collect(),
                cold: placement.spills,
            }
        });
        Problem { blocks: blocks.collect(), insts, operands: operands.list, clobber_sets, regs: lowered.regs, anchors }
    }
}

impl regalloc2::Function for Problem {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        self.blocks[block.index()].insts
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].successors
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].predecessors
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.blocks[block.index()].params
    }

    fn is_ret(&self, inst: regalloc2::Inst) -> bool {
        self.insts[inst.index()].role == Role::Exit
    }

    fn is_branch(&self, inst: regalloc2::Inst) -> bool {
        self.insts[inst.index()].role == Role::Branch
    }

    fn branch_blockparams(&self, block: Block, _: regalloc2::Inst, _: usize) -> &[VReg] {
        &self.blocks[block.index()].arguments
    }

    fn inst_operands(&self, inst: regalloc2::Inst) -> &[Operand] {
        let start = inst.index().checked_sub(1).map_or(0, |previous| self.insts[previous].operands_end);
        &self.operands[start as usize..self.insts[inst.index()].operands_end as usize]
    }

    fn inst_clobbers(&self, inst: regalloc2::Inst) -> PRegSet {
        self.clobber_sets[usize::from(self.insts[inst.index()].clobbers)]
    }

    fn num_vregs(&self) -> usize {
        self.regs
    }

    fn debug_value_labels(&self) -> &[(VReg, regalloc2::Inst, regalloc2::Inst, u32)] {
        &self.anchors.labels
    }

    fn spillslot_size(&self, _: RegClass) -> usize {
        1
    }

    fn is_block_cold(&self, block: Block) -> bool {
        self.blocks[block.index()].cold
    }
}
