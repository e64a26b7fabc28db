//! Chooses the machine instructions for each low-level one.
//!
//! A function is its blocks, then its slow paths, then the trampolines to the stubs, then its pool of constants. The
//! flags and the scratch registers are dead between low-level instructions.

mod calls;
mod condition;
mod float;
mod integer;
mod slow;

use perigord_codegen::lir::{Address, Arg, Base, BlockId, Inst, Reg, SiteId};
use perigord_codegen::{Encoded, Location, Program, Step};
use perigord_graph::{Kind, Width};

use self::slow::{SlowPath, Trampolines};
use crate::assembler::{Alu, Assembler, Label, Rm, Size};
use crate::convention::{RSP, SCRATCH, THREAD};
use crate::machine::{X64, small};

/// A hot loop starts a fetch window.
const LOOP_ALIGNMENT: usize = 32;

/// An input, with its registers resolved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Input {
    Rm(Rm),
    Immediate(u64),
}

struct Encoder<'a> {
    machine: &'a X64,
    program: &'a Program,
    code: Assembler,
    blocks: Vec<Label>,
    /// The block into which the current one falls.
    next: Option<BlockId>,
    frame_size: u32,
    slow_paths: Vec<(Label, SlowPath)>,
    trampolines: Trampolines,
    sites: Vec<(SiteId, u32)>,
    /// The return addresses of the calls that have states.
    returns: Vec<u32>,
}

pub fn encode(machine: &X64, program: &Program) -> Encoded {
    let mut code = Assembler::new(machine.features);
    // A stub aligns the stack by itself, so a function that calls nothing else need not.
    let frame_size = (program.frame_bytes() + 8).next_multiple_of(if program.makes_calls() { 16 } else { 8 });
    let mut encoder = Encoder {
        machine,
        program,
        blocks: (0..program.block_count()).map(|_| code.label()).collect(),
        code,
        next: None,
        frame_size: frame_size as u32,
        slow_paths: Vec::new(),
        trampolines: Trampolines::default(),
        sites: Vec::new(),
        returns: Vec::new(),
    };
    encoder.adjust_stack(Alu::Sub);
    let layout = program.layout();
    for (index, placed) in layout.iter().enumerate() {
        encoder.next = layout.get(index + 1).map(|next| next.block);
        encoder.code.protect_jumps = machine.features.jump_erratum && !placed.cold;
        if placed.aligned {
            encoder.code.align(LOOP_ALIGNMENT);
        }
        encoder.code.bind(encoder.blocks[placed.block.0]);
        for step in program.steps(placed.block) {
            match step {
                Step::Move { kind, from, to } => encoder.copy(kind, place(to), kind, place(from)),
                Step::Inst(inst) => encoder.instruction(inst),
            }
        }
    }
    let invalidation = encoder.out_of_line();
    Encoded { bytes: encoder.code.finish(), frame_size: encoder.frame_size, sites: encoder.sites, invalidation }
}

fn place(location: Location) -> Rm {
    match location {
        Location::Register(number) => Rm::Reg(number),
        Location::Stack(offset) => Rm::at(RSP, offset),
    }
}

fn size_of(width: Width) -> Size {
    match width.bytes() {
        1 => Size::Byte,
        2 => Size::Half,
        4 => Size::Int,
        _ => Size::Word,
    }
}

impl Encoder<'_> {
    fn instruction(&mut self, inst: &Inst) {
        match *inst {
            Inst::Parameters(_) => {}
            Inst::Copy { dst, src } => self.copy(dst.kind(), self.rm(dst), src.kind(), self.rm(src)),
            Inst::Constant { dst, bits, .. } => match (self.rm(dst), dst.kind()) {
                (Rm::Reg(dst), Kind::Word) => self.constant(dst, bits),
                (Rm::Reg(dst), Kind::Float) => self.load_float(dst, Input::Immediate(bits)),
                (slot, _) => self.store_constant(Size::Word, slot, bits),
            },
            Inst::Unary { op, dst, src } => self.unary(op, self.reg(dst), self.rm(src)),
            Inst::Binary { op, dst, left, right } => match dst.kind() {
                Kind::Word => self.binary(op, self.reg(dst), self.rm(left), self.input(right)),
                Kind::Float => self.float_binary(op, self.reg(dst), self.reg(left), self.input(right)),
            },
            Inst::MulHigh { signed, left, right, .. } => self.multiply_high(signed, self.rm(left), right),
            Inst::AddressOf { dst, address } => self.code.lea(self.reg(dst), self.memory(address)),
            Inst::Materialize { dst, condition } => self.materialize(self.reg(dst), condition),
            Inst::Select { dst, condition, then, .. } => self.select(dst, condition, self.input(then)),
            Inst::Load { dst, width, address } => match dst.kind() {
                Kind::Word => self.extend(width, self.reg(dst), self.memory(address)),
                Kind::Float => self.load_float(self.reg(dst), Input::Rm(self.memory(address))),
            },
            Inst::Store { width, address, value } => self.store(size_of(width), self.memory(address), value),
            Inst::StorePair { address, words } => self.store_pair(self.memory(address), words),
            Inst::Increase { width, address, amount } => {
                self.alu(Alu::Add, size_of(width), self.memory(address), self.input(amount));
            }
            Inst::Alloc { dst, size } => self.allocate(self.reg(dst), size),
            Inst::Charge { size } => self.charge(size),
            Inst::Barrier { object } => self.barrier(self.reg(object)),
            Inst::Guard { failure, site } => self.guard(failure, site),
            Inst::Checked { op, dst, left, right, site } => {
                self.checked(op, self.reg(dst), self.rm(left), self.input(right), site);
            }
            Inst::Poll { site } => self.poll(site),
            Inst::CallHost { shim, site } => self.call_host(shim, site),
            Inst::CallGuest(ref call) => self.call_guest(call),
            Inst::Jump(target) => self.jump(target),
            Inst::Branch { condition, then, otherwise } => self.branch(condition, then, otherwise),
            Inst::Return { tag, payload } => self.return_pair([tag, payload]),
            Inst::Deoptimize { site } => self.deoptimize(site),
        }
    }

    fn rm(&self, reg: Reg) -> Rm {
        place(self.program.location(reg))
    }

    fn reg(&self, reg: Reg) -> u8 {
        match self.program.location(reg) {
            Location::Register(number) => number,
            Location::Stack(_) => unreachable!("the operand was constrained to a register"),
        }
    }

    fn memory(&self, address: Address) -> Rm {
        let base = match address.base {
            Base::Reg(reg) => self.reg(reg),
            Base::Thread => THREAD,
            Base::Frame => RSP,
        };
        Rm::Memory { base, index: address.index.map(|(reg, shift)| (self.reg(reg), shift)), offset: address.offset }
    }

    fn input(&self, arg: Arg) -> Input {
        match arg {
            Arg::Reg(reg) => Input::Rm(self.rm(reg)),
            Arg::Memory(address) => Input::Rm(self.memory(address)),
            Arg::Immediate(bits) => Input::Immediate(bits),
        }
    }

    fn adjust_stack(&mut self, op: Alu) {
        if self.frame_size > 8 {
            self.code.alu_immediate(op, Size::Word, Rm::Reg(RSP), self.frame_size as i32 - 8);
        }
    }

    fn jump(&mut self, target: BlockId) {
        if self.next != Some(target) {
            self.code.jump(self.blocks[target.0]);
        }
    }

    fn copy(&mut self, to_kind: Kind, to: Rm, from_kind: Kind, from: Rm) {
        match (to, to_kind, from, from_kind) {
            (Rm::Reg(to), Kind::Word, Rm::Reg(_), Kind::Float) => self.float_to_bits(to, from),
            (Rm::Reg(to), Kind::Float, Rm::Reg(_), Kind::Word) => self.code.vector(float::MOVQ_IN, to, 0, from),
            (Rm::Reg(to), Kind::Word, ..) => self.code.load(to, from),
            (Rm::Reg(to), Kind::Float, ..) => self.load_float(to, Input::Rm(from)),
            (_, _, Rm::Reg(from), Kind::Word) => self.code.store(Size::Word, to, from),
            (_, _, Rm::Reg(from), Kind::Float) => self.code.vector(float::MOVSD_STORE, from, 0, to),
            _ if to == from => {}
            _ => {
                self.code.load(SCRATCH, from);
                self.code.store(Size::Word, to, SCRATCH);
            }
        }
    }

    /// May change the flags.
    fn constant(&mut self, dst: u8, bits: u64) {
        match bits {
            0 => self.code.alu_from(Alu::Xor, Size::Int, dst, Rm::Reg(dst)),
            _ => self.load(dst, Input::Immediate(bits)),
        }
    }

    /// Leaves the flags alone.
    fn load(&mut self, dst: u8, input: Input) {
        match input {
            Input::Rm(rm) => self.code.load(dst, rm),
            Input::Immediate(bits) => match small(bits.wrapping_sub(self.machine.thread.address as u64)) {
                Some(offset) if small(bits).is_none() => self.code.lea(dst, Rm::at(THREAD, offset)),
                _ => self.code.load_immediate(dst, bits),
            },
        }
    }

    /// The input as a register or memory, using the scratch register for an immediate.
    fn without_immediate(&mut self, input: Input) -> Rm {
        match input {
            Input::Rm(rm) => rm,
            Input::Immediate(_) => Rm::Reg(self.in_register(input)),
        }
    }

    /// The input's own register, or else the scratch register.
    fn in_register(&mut self, input: Input) -> u8 {
        match input {
            Input::Rm(Rm::Reg(register)) => register,
            _ => {
                self.load(SCRATCH, input);
                SCRATCH
            }
        }
    }

    fn store(&mut self, size: Size, to: Rm, value: Arg) {
        match value {
            Arg::Reg(reg) if reg.kind() == Kind::Float => self.code.vector(float::MOVSD_STORE, self.reg(reg), 0, to),
            Arg::Reg(reg) => self.code.store(size, to, self.reg(reg)),
            Arg::Immediate(bits) => self.store_constant(size, to, bits),
            Arg::Memory(_) => unreachable!("a stored value is not in memory"),
        }
    }

    fn store_constant(&mut self, size: Size, to: Rm, bits: u64) {
        if size != Size::Word || small(bits).is_some() {
            self.code.store_immediate(size, to, bits as i32);
        } else {
            self.load(SCRATCH, Input::Immediate(bits));
            self.code.store(size, to, SCRATCH);
        }
    }
}
