//! Presents lowered code to regalloc2, or to the quick allocator in the same terms.

use std::cell::Cell;

use perigord_graph::abi::Effort;
use regalloc2::checker::Checker;
use regalloc2::{
    Allocation, Block, Ctx, InstRange, Operand, OperandConstraint, OperandKind, OperandPos, Output, PRegSet, RegClass,
    RegallocOptions, VReg,
};
use smallvec::SmallVec;

use crate::convention::Registers;
use crate::lir::Inst;
use crate::lower::Lowered;
use crate::operands::{Operands, virtual_register};
use crate::reloads::Reloads;
use crate::schedule::Schedule;
use crate::whereabouts::{Anchors, Whereabouts};
use crate::{Machine, needless_moves, quick_allocation};

/// The allocator's tables are kept for the next graph unless this one had more instructions.
const MAX_RETAINED_INSTRUCTIONS: usize = 20_000;
/// The checker copies its knowledge of every register and slot for each block, so it skips anything larger.
const MAX_CHECKED_INSTRUCTIONS: usize = 5_000;

thread_local! {
    /// Empty tables, kept for their capacity. They cannot move between threads.
    static SCRATCH: Cell<Option<Box<Ctx>>> = const { Cell::new(None) };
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
    predecessors: SmallVec<[Block; 4]>,
    successors: SmallVec<[Block; 2]>,
    params: SmallVec<[VReg; 4]>,
    arguments: SmallVec<[VReg; 4]>,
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

/// Allocates registers, renaming each mention of one in `lowered` to an index into the output's allocations. Also returns
/// where each operand of the side tables is.
pub(crate) fn allocate<M: Machine>(
    machine: &M,
    registers: &Registers,
    schedule: &Schedule,
    lowered: &mut Lowered,
    effort: Effort,
    verify: bool,
) -> (Output, Vec<Allocation>) {
    let anchors = if effort == Effort::Quick { Anchors::default() } else { Anchors::new(schedule, lowered) };
    solve(Problem::new(machine, registers, schedule, lowered, anchors), lowered, registers, effort, verify)
}

/// It is not generic, so that the allocators are compiled once for all targets.
fn solve(
    problem: Problem,
    lowered: &Lowered,
    registers: &Registers,
    effort: Effort,
    verify: bool,
) -> (Output, Vec<Allocation>) {
    let (output, whereabouts) = match effort {
        Effort::Quick => quick_allocation::allocate(&problem, lowered, registers),
        Effort::Thorough => solve_thoroughly(&problem, lowered, registers, verify),
    };
    if verify && problem.insts.len() <= MAX_CHECKED_INSTRUCTIONS {
        let mut checker = Checker::new(&problem, &registers.environment);
        checker.prepare(&output);
        checker.run().expect("the register allocation is right");
    }
    (output, whereabouts)
}

fn solve_thoroughly(
    problem: &Problem,
    lowered: &Lowered,
    registers: &Registers,
    validate_ssa: bool,
) -> (Output, Vec<Allocation>) {
    let options = RegallocOptions { validate_ssa, ..RegallocOptions::default() };
    let mut scratch = SCRATCH.take().unwrap_or_default();
    regalloc2::run_with_ctx(problem, &registers.environment, &options, &mut scratch)
        .unwrap_or_else(|error| panic!("register allocation failed: {error}"));
    let mut output = std::mem::take(&mut scratch.output);
    if problem.insts.len() <= MAX_RETAINED_INSTRUCTIONS {
        SCRATCH.set(Some(scratch));
    }
    let whereabouts = Whereabouts::new(&problem.anchors, &output, problem.regs);
    let reloads = Reloads::find(problem, &mut output, |inst| matches!(lowered.insts[inst.index()], Inst::Poll { .. }));
    let find = &|site, reg| reloads.original(whereabouts.instruction(site), whereabouts.find(site, reg));
    let places = lowered.tables.operands().iter().map(|&(site, reg)| find(site, reg)).collect();
    needless_moves::remove(problem, &registers.environment, &mut output, |inst| {
        let site = lowered.insts[inst.index()].site().into_iter();
        site.flat_map(|site| lowered.tables.operands_of(site).map(move |&reg| find(site, reg)))
    });
    (output, places)
}

impl Problem {
    fn new<M: Machine>(
        machine: &M,
        registers: &Registers,
        schedule: &Schedule,
        lowered: &mut Lowered,
        mut anchors: Anchors,
    ) -> Problem {
        let mut operands = Operands::new::<M>(registers, lowered.insts.len());
        let mut clobber_sets = vec![PRegSet::empty()];
        let mut insts = Vec::with_capacity(lowered.insts.len());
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
