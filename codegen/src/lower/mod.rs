//! Turns a graph into low-level instructions.
//!
//! Blocks and instructions are visited last to first, so every user of a value has been lowered before the value is
//! reached. A pure value is computed only if one of them asked for it in a register. Folding a value into an address,
//! a comparison or a recipe is therefore only a matter of not asking.

mod arithmetic;
mod calls;
mod condition;
mod division;
mod isolation;
mod memory;
mod state;

use perigord_graph::abi::{Effort, ThreadLayout};
use perigord_graph::entity::EntityRef;
use perigord_graph::{Block, Graph, Kind, Op, Terminator, UnaryOp, Value};
use rustc_hash::FxHashMap;

use crate::lir::{Arg, BlockId, Inst, Reg};
use crate::machine::{ImmediateUse, Machine};
use crate::schedule::Schedule;
use crate::tables::Tables;
use crate::usage::{Usages, has_effect};

#[derive(Debug, Default)]
pub(crate) struct LoweredBlock {
    pub length: usize,
    pub params: Vec<Reg>,
    /// What its jump passes.
    pub arguments: Vec<Reg>,
}

/// The blocks and their instructions, in the order of the schedule.
#[derive(Debug, Default)]
pub(crate) struct Lowered {
    pub blocks: Vec<LoweredBlock>,
    pub insts: Vec<Inst>,
    pub regs: usize,
    pub tables: Tables,
    /// The words that the largest host call needs in the frame.
    pub buffer_words: usize,
    /// See [`perigord_graph::abi::MachineCode::lowered`].
    pub counts: Vec<(Block, Option<Value>, u32)>,
}

struct Lowering<'a, M> {
    machine: &'a M,
    thread: &'a ThreadLayout,
    graph: &'a Graph,
    schedule: &'a Schedule,
    usages: Usages,
    /// The register of each value that has been asked for.
    demands: Vec<Option<Reg>>,
    sources: state::Sources,
    isolation: isolation::Isolation,
    /// The allocations that make room for later ones, with the total size.
    allocation_sizes: FxHashMap<Value, u32>,
    /// Those later ones, with the first and their offset from it.
    allocation_parts: FxHashMap<Value, (Value, u32)>,
    /// The sums and products that are computed by the guard against their overflow: each by the other.
    checked: FxHashMap<Value, Value>,
    /// The block, the place in order, the epoch and the loop of the instruction being lowered.
    block: Block,
    sequence: u32,
    epoch: u32,
    within: usize,
    /// What that instruction has become so far, in order.
    pending: Vec<Inst>,
    /// Its blocks and instructions are in reverse until the end.
    out: Lowered,
}

/// An error says which limit the graph passed.
pub(crate) fn lower<M: Machine>(
    machine: &M,
    thread: &ThreadLayout,
    graph: &Graph,
    schedule: &Schedule,
    effort: Effort,
) -> Result<Lowered, String> {
    let mut lowering = Lowering {
        machine,
        thread,
        graph,
        schedule,
        usages: Usages::new(graph, schedule),
        demands: vec![None; graph.ops.len()],
        sources: state::Sources::new(graph),
        isolation: isolation::Isolation::new(graph, schedule, effort),
        allocation_sizes: FxHashMap::default(),
        allocation_parts: FxHashMap::default(),
        checked: FxHashMap::default(),
        block: graph.entry(),
        sequence: 0,
        epoch: 0,
        within: 0,
        pending: Vec::new(),
        out: Lowered { insts: Vec::with_capacity(graph.ops.len()), ..Lowered::default() },
    };
    for &block in &schedule.cfg.order {
        lowering.group_allocations(block);
        lowering.pair_overflow_checks(block);
    }
    for &block in schedule.cfg.order.iter().rev() {
        lowering.block(block)?;
    }
    let mut lowered = lowering.out;
    lowered.blocks.reverse();
    lowered.insts.reverse();
    Ok(lowered)
}

impl<M: Machine> Lowering<'_, M> {
    fn block(&mut self, block: Block) -> Result<(), String> {
        let data = &self.graph.blocks[block];
        let placement = &self.schedule.blocks[block];
        let start = self.out.insts.len();
        (self.block, self.within) = (block, placement.within);
        self.epoch = self.usages.final_epochs[placement.position];
        self.sequence = u32::MAX;
        let arguments = self.terminator(block);
        self.count(None);
        self.flush();
        for (index, &value) in data.body.iter().enumerate().rev() {
            (self.sequence, self.epoch) = (self.usages[value].sequence, self.usages[value].epoch);
            self.instruction(value, &data.body[index + 1..])?;
            self.count(Some(value));
            self.flush();
        }
        self.export();
        let mut params = Vec::new();
        if block == self.graph.entry() {
            self.parameters(&data.params)?;
        } else {
            for &param in &data.params {
                if self.usages[param].count > 0 {
                    params.push(self.own_reg(param));
                }
            }
        }
        self.flush();
        self.out.blocks.push(LoweredBlock { length: self.out.insts.len() - start, params, arguments });
        Ok(())
    }

    /// Returns what a jump passes to its target.
    fn terminator(&mut self, block: Block) -> Vec<Reg> {
        let id = |block: Block| BlockId(self.schedule.blocks[block].position);
        let mut passed = Vec::new();
        let inst = match self.graph.blocks[block].terminator {
            Terminator::Open => unreachable!("the schedule holds only finished blocks"),
            Terminator::Jump(target, ref arguments) => {
                let (jump, params) = (Inst::Jump(id(target)), &self.graph.blocks[target].params);
                assert_eq!(params.len(), arguments.len(), "the arguments that {block} passes to {target}");
                self.import(target);
                for (&param, &argument) in params.iter().zip(arguments) {
                    if self.usages[param].count > 0 {
                        passed.push(self.argument(target, argument, self.graph.kind(param)));
                    }
                }
                jump
            }
            Terminator::Branch { condition, then, otherwise, .. } => {
                Inst::Branch { then: id(then), otherwise: id(otherwise), condition: self.condition(condition) }
            }
            Terminator::Return { tag, payload } => Inst::Return { tag: self.word(tag), payload: self.word(payload) },
            Terminator::Deoptimize { state, reason } => Inst::Deoptimize { site: self.guard_site(state, reason) },
        };
        self.emit(inst);
        passed
    }

    fn instruction(&mut self, value: Value, following: &[Value]) -> Result<(), String> {
        let op = &self.graph.ops[value];
        match *op {
            Op::Store(access, stored) => self.store(access, stored),
            Op::Barrier { object, tag } => self.barrier(object, tag),
            Op::Charge { size } => self.emit(Inst::Charge { size }),
            Op::Guard { condition, expected, state, reason } => self.guard(value, condition, expected, state, reason),
            Op::Poll { state, .. } => {
                let site = self.poll_site(state);
                self.emit(Inst::Poll { site });
            }
            Op::CallHost(ref call) if has_effect(op) || self.usages[value].count > 0 => {
                self.call_host(value, call, following);
            }
            Op::CallGuest(ref call) => self.call_guest(value, call, following)?,
            // Their call or their guard defines them.
            Op::Result { .. } => {}
            Op::Binary(..) if self.checked.contains_key(&value) => {}
            _ => {
                if let Some(dst) = self.demands[value.index()] {
                    self.pure(value, dst);
                }
            }
        }
        Ok(())
    }

    fn pure(&mut self, value: Value, dst: Reg) {
        match self.graph.ops[value] {
            Op::Unary(op, operand) => self.unary(dst, op, operand),
            Op::Binary(op, ..) if op.is_condition() => {
                let condition = self.condition(value);
                self.emit(Inst::Materialize { dst, condition });
            }
            Op::Binary(op, left, right) => self.binary(dst, op, left, right),
            Op::Select(condition, then, otherwise) => self.select(dst, condition, then, otherwise),
            Op::Load(access) => {
                let address = self.address(access);
                self.emit(Inst::Load { dst, width: access.width, address });
            }
            Op::Alloc { size } => self.allocate(value, dst, size),
            _ => panic!("{value} is used, but defines no word"),
        }
    }

    fn emit(&mut self, inst: Inst) {
        self.pending.push(inst);
    }

    fn count(&mut self, value: Option<Value>) {
        if self.graph.has_places() {
            self.out.counts.push((self.block, value, self.pending.len() as u32));
        }
    }

    fn flush(&mut self) {
        self.out.insts.extend(self.pending.drain(..).rev());
    }

    fn fresh(&mut self, kind: Kind) -> Reg {
        self.out.regs += 1;
        Reg::new(self.out.regs - 1, kind)
    }

    /// Emits an instruction that defines a new register.
    fn compute(&mut self, kind: Kind, inst: impl FnOnce(Reg) -> Inst) -> Reg {
        let dst = self.fresh(kind);
        self.emit(inst(dst));
        dst
    }

    /// The value whose bits these are.
    fn uncast(&self, mut value: Value) -> Value {
        while let Op::Unary(UnaryOp::BitsToFloat | UnaryOp::FloatToBits, operand) = self.graph.ops[value] {
            value = operand;
        }
        value
    }

    fn constant(&self, value: Value) -> Option<u64> {
        self.graph.as_constant(self.uncast(value))
    }

    /// Asks for a value, which is not a constant, in the register that its definition writes.
    fn own_reg(&mut self, value: Value) -> Reg {
        if let Some(reg) = self.demands[value.index()] {
            return reg;
        }
        let reg = self.fresh(self.usages.kind(self.graph, value));
        self.demands[value.index()] = Some(reg);
        reg
    }

    /// Asks for a value's bits in a register of this kind. A constant is made again for each use.
    fn reg(&mut self, value: Value, kind: Kind) -> Reg {
        let origin = self.uncast(value);
        if let Some(bits) = self.graph.as_constant(origin) {
            return self.compute(kind, |dst| Inst::Constant { dst, bits, anywhere: false });
        }
        let holder = if self.usages.kind(self.graph, origin) == kind { origin } else { value };
        let src = self.local_reg(holder);
        if src.kind() == kind { src } else { self.compute(kind, |dst| Inst::Copy { dst, src }) }
    }

    fn immediate(&self, value: Value, usage: ImmediateUse) -> Option<u64> {
        self.constant(value).filter(|&bits| self.machine.fits_immediate(usage, bits))
    }

    /// A value in the cheapest form that the target takes.
    fn arg(&mut self, value: Value, kind: Kind, usage: ImmediateUse) -> Arg {
        if let Some(bits) = self.immediate(value, usage) {
            Arg::Immediate(bits)
        } else if let Some(access) = self.foldable_word(value) {
            Arg::Memory(self.address(access))
        } else {
            Arg::Reg(self.reg(value, kind))
        }
    }
}
