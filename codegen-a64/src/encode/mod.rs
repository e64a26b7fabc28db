//! Chooses the machine instructions for each low-level one.
//!
//! A function is its blocks, then its slow paths, then the trampolines to the stubs, then its pool of constants. The
//! flags, the scratch registers and `x30` are dead between low-level instructions.

mod arithmetic;
mod calls;
mod condition;
mod slow;

use perigord_codegen::lir::{Address, Arg, Base, BlockId, Inst, Reg, SiteId};
use perigord_codegen::{Encoded, Location, Program, Step};
use perigord_graph::{Kind, Width};

use self::slow::{SlowPath, Trampolines};
use crate::access::{Memory, fits_pair};
use crate::assembler::{Assembler, Label, Reach};
use crate::convention::{FRAME_RECORD, SCRATCH, SECOND_SCRATCH, SP, THREAD, ZERO};
use crate::machine::A64;
use crate::stubs;

/// A hot loop starts a fetch group.
const LOOP_ALIGNMENT: u32 = 16;

/// An input, with its register resolved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Input {
    Reg(u8),
    Immediate(u64),
}

struct Encoder<'a> {
    machine: &'a A64,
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

/// None if the function is too large for this reach.
pub fn encode(machine: &A64, program: &Program, reach: Reach) -> Option<Encoded> {
    let mut code = Assembler::new(reach);
    let mut encoder = Encoder {
        machine,
        program,
        blocks: (0..program.block_count()).map(|_| code.label()).collect(),
        code,
        next: None,
        frame_size: (program.frame_bytes() as u32).next_multiple_of(FRAME_RECORD) + FRAME_RECORD,
        slow_paths: Vec::new(),
        trampolines: Trampolines::default(),
        sites: Vec::new(),
        returns: Vec::new(),
    };
    stubs::begin_frame(&mut encoder.code);
    encoder.code.add_offset(SP, SP, -encoder.locals_size());
    let layout = program.layout();
    for (index, placed) in layout.iter().enumerate() {
        encoder.next = layout.get(index + 1).map(|next| next.block);
        if placed.aligned {
            encoder.code.align(LOOP_ALIGNMENT);
        }
        encoder.code.bind(encoder.blocks[placed.block.0]);
        for step in program.steps(placed.block) {
            match step {
                Step::Move { kind, from, to } => encoder.copy(kind, to, kind, from),
                Step::Inst(inst) => encoder.instruction(inst),
            }
        }
    }
    let invalidation = encoder.out_of_line()?;
    Some(Encoded { bytes: encoder.code.finish()?, frame_size: encoder.frame_size, sites: encoder.sites, invalidation })
}

/// The width that names a register of this kind in an access of this width.
fn width_for(kind: Kind, width: Width) -> Width {
    match (kind, width) {
        (Kind::Float, _) => Width::Float,
        (Kind::Word, Width::Float) => Width::Word,
        (Kind::Word, width) => width,
    }
}

impl Encoder<'_> {
    fn instruction(&mut self, inst: &Inst) {
        match *inst {
            Inst::Parameters(_) => {}
            Inst::Copy { dst, src } => {
                self.copy(dst.kind(), self.program.location(dst), src.kind(), self.program.location(src));
            }
            Inst::Constant { dst, bits, .. } => match dst.kind() {
                Kind::Word => self.code.constant(self.reg(dst), bits),
                Kind::Float => self.code.float_constant(self.reg(dst), bits),
            },
            Inst::Unary { op, dst, src } => self.unary(op, self.reg(dst), self.reg(src)),
            Inst::Binary { op, dst, left, right } => self.binary(op, self.reg(dst), self.reg(left), self.input(right)),
            Inst::MulHigh { signed, dst, left, right } => {
                self.multiply_high(signed, self.reg(dst), self.reg(left), right)
            }
            Inst::AddressOf { dst, address } => self.address_of(self.reg(dst), address),
            Inst::Materialize { dst, condition } => {
                let cc = self.compare(condition);
                self.code.set_if(cc, self.reg(dst));
            }
            Inst::Select { dst, condition, then, otherwise } => {
                let Arg::Reg(then) = then else { unreachable!("no immediate fits a selection") };
                let cc = self.compare(condition);
                self.code.select(dst.kind() == Kind::Float, cc, self.reg(dst), self.reg(then), self.reg(otherwise));
            }
            Inst::Load { dst, width, address } => {
                self.code.load(width_for(dst.kind(), width), self.reg(dst), self.memory(address));
            }
            Inst::Store { width, address, value } => {
                let kind = if let Arg::Reg(reg) = value { reg.kind() } else { Kind::Word };
                let register = self.in_register(self.input(value), SCRATCH);
                self.code.store(width_for(kind, width), register, self.memory(address));
            }
            Inst::StorePair { address, words } => self.store_pair(address, words),
            Inst::Increase { .. } => unreachable!("there are no memory operands"),
            Inst::Alloc { dst, size } => self.allocate(self.reg(dst), size),
            Inst::Charge { size } => self.charge(size),
            Inst::Barrier { object } => self.barrier(self.reg(object)),
            Inst::Guard { failure, site } => self.guard(failure, site),
            Inst::Checked { op, dst, left, right, site } => {
                self.checked(op, self.reg(dst), self.reg(left), self.input(right), site);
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

    /// The part of the frame below its pair.
    fn locals_size(&self) -> i32 {
        (self.frame_size - FRAME_RECORD) as i32
    }

    fn reg(&self, reg: Reg) -> u8 {
        match self.program.location(reg) {
            Location::Register(number) => number,
            Location::Stack(_) => unreachable!("the operand was constrained to a register"),
        }
    }

    fn base(&self, base: Base) -> u8 {
        match base {
            Base::Reg(reg) => self.reg(reg),
            Base::Thread => THREAD,
            Base::Frame => SP,
        }
    }

    fn memory(&self, address: Address) -> Memory {
        let base = self.base(address.base);
        match address.index {
            Some((index, shift)) => Memory::Indexed { base, index: self.reg(index), scaled: shift != 0 },
            None => Memory::at(base, address.offset),
        }
    }

    fn input(&self, arg: Arg) -> Input {
        match arg {
            Arg::Reg(reg) => Input::Reg(self.reg(reg)),
            Arg::Immediate(bits) => Input::Immediate(bits),
            Arg::Memory(_) => unreachable!("there are no memory operands"),
        }
    }

    /// The input's own register, the zero register, or else `spare`.
    fn in_register(&mut self, input: Input, spare: u8) -> u8 {
        match input {
            Input::Reg(register) => register,
            Input::Immediate(0) => ZERO,
            Input::Immediate(bits) => {
                self.code.constant(spare, bits);
                spare
            }
        }
    }

    fn jump(&mut self, target: BlockId) {
        if self.next != Some(target) {
            self.code.jump(self.blocks[target.0]);
        }
    }

    fn copy(&mut self, to_kind: Kind, to: Location, from_kind: Kind, from: Location) {
        use Location::{Register, Stack};
        match (to, from) {
            (Register(to), Register(from)) => match (to_kind, from_kind) {
                _ if to == from && to_kind == from_kind => {}
                (Kind::Word, Kind::Word) => a64!(self.code; mov X(to), X(from)),
                (Kind::Word, Kind::Float) => a64!(self.code; fmov X(to), D(from)),
                (Kind::Float, Kind::Word) => a64!(self.code; fmov D(to), X(from)),
                (Kind::Float, Kind::Float) => a64!(self.code; fmov D(to), D(from)),
            },
            (Register(to), Stack(from)) => self.code.load(width_for(to_kind, Width::Word), to, Memory::at(SP, from)),
            (Stack(to), Register(from)) => self.code.store(width_for(from_kind, Width::Word), from, Memory::at(SP, to)),
            (Stack(_), Stack(_)) => unreachable!("a copy writes a register, and a move involves one"),
        }
    }

    fn address_of(&mut self, dst: u8, address: Address) {
        let mut base = self.base(address.base);
        if let Some((index, shift)) = address.index {
            let index = self.reg(index);
            a64!(self.code; add X(dst), X(base), X(index), lsl u32::from(shift));
            base = dst;
        }
        self.code.add_offset(dst, base, address.offset);
    }

    fn store_pair(&mut self, address: Address, [low, high]: [u64; 2]) {
        let above = self.memory(Address { offset: address.offset + 8, ..address });
        let first = self.in_register(Input::Immediate(low), SCRATCH);
        // Stores that are next to each other merge. One that is out of range needs the second scratch register.
        let second = fits_pair(address.offset).then(|| self.in_register(Input::Immediate(high), SECOND_SCRATCH));
        self.code.store(Width::Word, first, self.memory(address));
        let second = second.unwrap_or_else(|| self.in_register(Input::Immediate(high), SCRATCH));
        self.code.store(Width::Word, second, above);
    }
}
