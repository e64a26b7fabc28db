//! The code that all of an engine's functions share: the ways in from Rust and out to the runtime's hooks.

use std::io;

use perigord_graph::abi::{Hooks, Pair, Stubs, ThreadLayout};
use perigord_graph::host_function;

use crate::machine::Machine;
use crate::memory::CodeMemory;

/// A stub for a target to write, with the address of the hook that it calls.
///
/// A slow path calls any of the last three with every register live, and with one word in the scratch register.
#[derive(Clone, Copy, Debug)]
pub enum Stub {
    /// [`Stubs::enter`].
    Enter,
    /// [`Stubs::interpret`].
    Interpret(usize),
    /// Takes the frame's size, and returns to the frame's caller.
    Deoptimize(usize),
    /// Takes the frame's size, and either returns or goes on as `Deoptimize` does.
    Poll(usize),
    /// Passes the word to the hook, and gives its result back in the same register.
    Preserving(usize),
}

/// The addresses of the stubs that slow paths call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SlowStubs {
    pub deoptimize: usize,
    pub poll: usize,
    pub allocate: usize,
    pub charge: usize,
    pub remember: usize,
}

pub(crate) fn install<M: Machine>(
    memory: &mut CodeMemory,
    thread: &ThreadLayout,
    hooks: &Hooks,
) -> io::Result<(Stubs, SlowStubs)> {
    let wanted = [
        Stub::Enter,
        Stub::Interpret(hooks.interpret as usize),
        Stub::Deoptimize(hooks.deoptimize as usize),
        Stub::Poll(hooks.poll as usize),
        Stub::Preserving(hooks.allocate as usize),
        Stub::Preserving(hooks.charge as usize),
        Stub::Preserving(hooks.remember as usize),
    ];
    let (bytes, offsets) = M::write_stubs(thread, wanted);
    let start = memory.install(&bytes)?;
    memory.register(start, bytes.len());
    let [enter, interpret, deoptimize, poll, allocate, charge, remember] = offsets.map(|offset| start + offset);
    type Enter = host_function!(fn(usize, usize, usize, *const Pair, usize) -> Pair);
    // SAFETY: this is the address of the code for `Stub::Enter`, which follows the C convention for this signature.
    // Whoever calls it promises that the code space is still alive.
    let enter = unsafe { std::mem::transmute::<*const u8, Enter>(std::ptr::with_exposed_provenance(enter)) };
    let stubs = Stubs { enter, register_arguments: M::CONVENTION.register_arguments(), interpret };
    Ok((stubs, SlowStubs { deoptimize, poll, allocate, charge, remember }))
}
