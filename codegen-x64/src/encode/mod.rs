//! Chooses the machine instructions for each low-level one. A function's pool of constants follows its code.

mod calls;
mod condition;
mod float;
mod integer;
mod slow;

use perigord_codegen::encoder::{Encoder, Moves};
use perigord_codegen::lir::{Address, Arg, Base, Reg};
use perigord_codegen::{Label, Location, Placed, Program};
use perigord_graph::{Kind, Width};

use self::calls::PATCH_LENGTH;
use self::slow::Detour;
use crate::assembler::{Alu, Assembler, Rm, Size};
use crate::convention::{RSP, SCRATCH, THREAD};
use crate::machine::{X64, small};

/// A hot loop starts a fetch window.
const LOOP_ALIGNMENT: usize = 32;

/// An input, with its registers resolved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Rm(Rm),
    Immediate(u64),
}

pub struct Writer<'a> {
    machine: &'a X64,
    program: &'a Program,
    code: Assembler,
    frame_size: u32,
    detours: Vec<(Label, Detour)>,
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

impl Encoder for Writer<'_> {
    type Operand = Rm;
    type Input = Input;

    fn operand(&self, reg: Reg) -> Rm {
        place(self.program.location(reg))
    }

    fn input(&self, arg: Arg) -> Input {
        match arg {
            Arg::Reg(reg) => Input::Rm(self.operand(reg)),
            Arg::Memory(address) => Input::Rm(self.memory(address)),
            Arg::Immediate(bits) => Input::Immediate(bits),
        }
    }

    fn label(&mut self) -> Label {
        self.code.label()
    }

    fn bind(&mut self, label: Label) {
        self.code.bind(label);
    }

    fn offset(&self) -> u32 {
        self.code.offset()
    }

    fn jump(&mut self, label: Label) {
        self.code.jump(label);
    }

    fn call(&mut self, label: Label) {
        self.code.call(label);
    }

    fn begin_function(&mut self) -> u32 {
        self.adjust_stack(Alu::Sub);
        self.frame_size
    }

    fn begin_block(&mut self, placed: Placed) {
        self.code.protect_jumps = self.machine.features.jump_erratum && !placed.cold;
        if placed.aligned {
            self.code.align(LOOP_ALIGNMENT);
        }
    }

    fn end_blocks(&mut self, last_return: Option<u32>) {
        self.code.protect_jumps = false;
        if let Some(last) = last_return {
            self.code.trap_until(last + PATCH_LENGTH);
        }
        self.write_detours();
    }

    fn finish(self) -> Option<Vec<u8>> {
        Some(self.code.finish())
    }
}

impl Moves for Writer<'_> {
    fn copy(&mut self, to_kind: Kind, to: Location, from_kind: Kind, from: Location) {
        let (to, from) = (place(to), place(from));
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

    fn make_constant(&mut self, dst: Reg, bits: u64) {
        match (self.operand(dst), dst.kind()) {
            (Rm::Reg(dst), Kind::Word) => self.constant(dst, bits),
            (Rm::Reg(dst), Kind::Float) => self.load_float(dst, Input::Immediate(bits)),
            (slot, _) => self.store_constant(Size::Word, slot, bits),
        }
    }

    fn address_of(&mut self, dst: u8, address: Address) {
        self.code.lea(dst, self.memory(address));
    }

    fn read_memory(&mut self, dst: Reg, width: Width, address: Address) {
        match dst.kind() {
            Kind::Word => self.code.extend(width, self.reg(dst), self.memory(address)),
            Kind::Float => self.load_float(self.reg(dst), Input::Rm(self.memory(address))),
        }
    }

    fn write_memory(&mut self, width: Width, address: Address, value: Arg) {
        let (size, to) = (size_of(width), self.memory(address));
        match value {
            Arg::Reg(reg) if reg.kind() == Kind::Float => self.code.vector(float::MOVSD_STORE, self.reg(reg), 0, to),
            Arg::Reg(reg) => self.code.store(size, to, self.reg(reg)),
            Arg::Immediate(bits) => self.store_constant(size, to, bits),
            Arg::Memory(_) => unreachable!("a stored value is not in memory"),
        }
    }

    fn write_pair(&mut self, address: Address, words: [u64; 2]) {
        self.store_pair(self.memory(address), words);
    }

    fn increase(&mut self, width: Width, address: Address, amount: Input) {
        self.alu(Alu::Add, size_of(width), self.memory(address), amount);
    }
}

impl<'a> Writer<'a> {
    pub fn new(machine: &'a X64, program: &'a Program) -> Writer<'a> {
        // A stub aligns the stack by itself, so a function that calls nothing else need not.
        let frame_size =
            (program.frame_bytes() + 8).next_multiple_of(if program.makes_calls() { 16 } else { 8 }) as u32;
        Writer { machine, program, code: Assembler::new(machine.features), frame_size, detours: Vec::new() }
    }

    fn reg(&self, reg: Reg) -> u8 {
        self.program.register(reg)
    }

    fn memory(&self, address: Address) -> Rm {
        let base = match address.base {
            Base::Reg(reg) => self.reg(reg),
            Base::Thread => THREAD,
            Base::Frame => RSP,
        };
        Rm::Memory { base, index: address.index.map(|(reg, shift)| (self.reg(reg), shift)), offset: address.offset }
    }

    fn adjust_stack(&mut self, op: Alu) {
        if self.frame_size > 8 {
            self.code.alu_immediate(op, Size::Word, Rm::Reg(RSP), self.frame_size as i32 - 8);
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

    fn store_constant(&mut self, size: Size, to: Rm, bits: u64) {
        if size != Size::Word || small(bits).is_some() {
            self.code.store_immediate(size, to, bits as i32);
        } else {
            self.load(SCRATCH, Input::Immediate(bits));
            self.code.store(size, to, SCRATCH);
        }
    }
}
