//! The registers, by the hardware's numbers, and what each is for.
//!
//! There is no frame pointer, and a guest call preserves only the thread's register.

use perigord_codegen::{MachineEnv, PReg, PRegSet, RegClass};

pub const RAX: u8 = 0;
pub const RCX: u8 = 1;
pub const RDX: u8 = 2;
pub const RBX: u8 = 3;
pub const RSP: u8 = 4;
pub const RBP: u8 = 5;
pub const RSI: u8 = 6;
pub const RDI: u8 = 7;

/// Never allocated. Any instruction may use it, and a slow path passes one word to and from its stub in it.
pub const SCRATCH: u8 = 11;
pub const THREAD: u8 = 15;
pub const FLOAT_SCRATCH: u8 = 15;

pub const REGISTER_ARGUMENTS: usize = 5;
/// The function's word, then a tag and a payload for each argument.
pub const CALL_WORDS: [u8; 1 + 2 * REGISTER_ARGUMENTS] = [RDI, RSI, RCX, 8, 9, 10, RDX, RBX, RBP, 12, 13];
pub const ARGUMENT_COUNT: u8 = RAX;
/// The tag and the payload, where C returns a pair too.
pub const RESULTS: [u8; 2] = [RAX, RDX];
/// What a C function preserves, apart from the stack pointer.
pub const C_PRESERVED: [u8; 6] = [RBX, RBP, 12, 13, 14, THREAD];

/// The number of registers of each kind. A hook sees the word registers, then the float ones.
pub const REGISTERS: u8 = 16;

pub fn word(number: u8) -> PReg {
    PReg::new(number.into(), RegClass::Int)
}

fn float(number: u8) -> PReg {
    PReg::new(number.into(), RegClass::Float)
}

pub fn set_of(registers: impl IntoIterator<Item = PReg>) -> PRegSet {
    registers.into_iter().fold(PRegSet::empty(), PRegSet::with)
}

fn words() -> impl Iterator<Item = u8> {
    (0..REGISTERS).filter(|number| ![RSP, SCRATCH, THREAD].contains(number))
}

fn floats() -> impl Iterator<Item = PReg> {
    (0..FLOAT_SCRATCH).map(float)
}

pub fn allocatable() -> PRegSet {
    set_of(words().map(word).chain(floats()))
}

pub fn destroyed_by_c() -> PRegSet {
    set_of(words().filter(|number| !C_PRESERVED.contains(number)).map(word).chain(floats()))
}

pub fn environment() -> MachineEnv {
    MachineEnv {
        preferred_regs_by_class: [set_of(words().map(word)), set_of(floats()), PRegSet::empty()],
        non_preferred_regs_by_class: [PRegSet::empty(); 3],
        scratch_by_class: [Some(word(SCRATCH)), Some(float(FLOAT_SCRATCH)), None],
        fixed_stack_slots: Vec::new(),
    }
}
