//! Joins a target to the runtime's view of a back end.
//!
//! A graph that passes a limit gives an error, which is a bailout. One that is malformed, and a wrong allocation, are
//! faults of the compiler: they panic, so that the runtime reports a failed compilation.

use std::io;
use std::sync::Arc;

use perigord_graph::Graph;
use perigord_graph::abi::{CodeSpace, Effort, Emitter, Hooks, MAX_FRAME_SIZE, MachineCode, Stubs, ThreadLayout};

use crate::convention::Registers;
use crate::encoding::Surroundings;
use crate::memory::CodeMemory;
use crate::schedule::Schedule;
use crate::{Machine, Program, Settings, allocation, lower, stubs};

struct Pipeline<M> {
    machine: M,
    thread: ThreadLayout,
    registers: Registers,
    surroundings: Surroundings,
    verify: bool,
}

impl<M: Machine> Emitter for Pipeline<M> {
    fn emit(&self, graph: &Graph, effort: Effort) -> Result<MachineCode, String> {
        let schedule = Schedule::new(graph);
        let mut lowered = lower::lower(&self.machine, &self.thread, graph, &schedule, effort)?;
        let counts = std::mem::take(&mut lowered.counts);
        let (output, whereabouts) =
            allocation::allocate(&self.machine, &self.registers, &schedule, &mut lowered, effort, self.verify);
        let program = Program::new(&schedule, &mut lowered, output, self.surroundings);
        // An encoder need not cope with offsets far beyond the limit, and only it knows what it adds to the frame.
        check_frame(program.frame_bytes())?;
        let encoded = self.machine.encode(&program).ok_or("the code is larger than a branch can cross")?;
        check_frame(encoded.frame_size as usize)?;
        let mut code = MachineCode { lowered: counts, ..lowered.tables.complete::<M>(&program, &whereabouts, encoded) };
        M::add_unwind_table(&mut code.bytes, code.frame_size);
        Ok(code)
    }
}

fn check_frame(size: usize) -> Result<(), String> {
    if size > MAX_FRAME_SIZE as usize {
        return Err(format!("the frame needs {size} bytes, and the limit is {MAX_FRAME_SIZE}"));
    }
    Ok(())
}

struct Space {
    memory: CodeMemory,
    stubs: Stubs,
    emitter: Arc<dyn Emitter>,
}

/// An engine's code space for a target. It fails where the system refuses executable memory.
pub fn code_space<M: Machine>(
    thread: ThreadLayout,
    hooks: Hooks,
    settings: Settings,
) -> io::Result<Box<dyn CodeSpace>> {
    let Settings { stress, baseline, verify } = settings;
    let mut memory = CodeMemory::new(M::synchronize)?;
    let (stubs, slow_stubs) = stubs::install::<M>(&mut memory, &thread, &hooks)?;
    let pipeline = Pipeline {
        machine: M::new(thread, baseline),
        thread,
        registers: M::CONVENTION.for_allocator(),
        surroundings: Surroundings { convention: M::CONVENTION, stubs: slow_stubs, stress },
        verify,
    };
    Ok(Box::new(Space { memory, stubs, emitter: Arc::new(pipeline) }))
}

impl CodeSpace for Space {
    fn stubs(&self) -> Stubs {
        self.stubs
    }

    fn emitter(&self) -> Arc<dyn Emitter> {
        Arc::clone(&self.emitter)
    }

    fn install(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.memory.install(bytes).inspect(|&address| self.memory.register(address, bytes.len()))
    }

    fn patch(&mut self, address: usize, patches: &[(u32, Box<[u8]>)]) -> io::Result<()> {
        self.memory.patch(address, patches)
    }

    fn release(&mut self, address: usize) {
        self.memory.release(address);
    }
}
