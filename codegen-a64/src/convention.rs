//! The registers, by the hardware's numbers, and what each is for.
//!
//! A guest call preserves only the thread's register. Every frame begins with a pair of `x29` and `x30`, so that the
//! return address lies in the word below the caller's stack pointer, where the runtime looks for it.

use perigord_codegen::{MachineEnv, PReg, PRegSet, RegClass};

/// Never allocated. Any instruction may use it, and a slow path passes one word to and from its stub in it.
pub const SCRATCH: u8 = 16;
/// Never allocated. It is also destroyed by any access whose offset is out of range.
pub const SECOND_SCRATCH: u8 = 17;
pub const THREAD: u8 = 28;
/// As a base, this number is the stack pointer.
pub const SP: u8 = 31;
/// As data, it is zero.
pub const ZERO: u8 = 31;
pub const FLOAT_SCRATCH: u8 = 31;

pub const REGISTER_ARGUMENTS: usize = 5;
/// The function's word, then a tag and a payload for each argument.
pub const CALL_WORDS: [u8; 1 + 2 * REGISTER_ARGUMENTS] = [2, 0, 1, 4, 5, 6, 7, 8, 9, 10, 11];
pub const ARGUMENT_COUNT: u8 = 3;
/// The tag and the payload, where C returns a pair too.
pub const RESULTS: [u8; 2] = [0, 1];

/// The number of registers of each kind. A hook sees the word registers, then the float ones.
pub const REGISTERS: u8 = 32;

/// The size of the pair that begins a frame, which is also the stack's alignment.
pub const FRAME_RECORD: u32 = 16;

pub fn word(number: u8) -> PReg {
    PReg::new(number.into(), RegClass::Int)
}

fn float(number: u8) -> PReg {
    PReg::new(number.into(), RegClass::Float)
}

fn set_of(registers: impl IntoIterator<Item = PReg>) -> PRegSet {
    registers.into_iter().fold(PRegSet::empty(), PRegSet::with)
}

fn words() -> impl Iterator<Item = PReg> {
    (0..SCRATCH).chain(19..THREAD).map(word)
}

fn floats() -> impl Iterator<Item = PReg> {
    (0..FLOAT_SCRATCH).map(float)
}

pub fn allocatable() -> PRegSet {
    set_of(words().chain(floats()))
}

/// C preserves `x19` to `x28`, and the low halves of `v8` to `v15`, which is all of them that is used here.
pub fn destroyed_by_c() -> PRegSet {
    set_of((0..SCRATCH).map(word).chain((0..8).chain(16..FLOAT_SCRATCH).map(float)))
}

pub fn environment() -> MachineEnv {
    MachineEnv {
        preferred_regs_by_class: [set_of(words()), set_of(floats()), PRegSet::empty()],
        non_preferred_regs_by_class: [PRegSet::empty(); 3],
        scratch_by_class: [Some(word(SCRATCH)), Some(float(FLOAT_SCRATCH)), None],
        fixed_stack_slots: Vec::new(),
    }
}
