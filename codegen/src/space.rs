//! Joins a target to the runtime's view of a back end.

use std::io;
use std::sync::Arc;

use perigord_graph::Graph;
use perigord_graph::abi::{CodeSpace, Emitter, MAX_FRAME_SIZE, MachineCode, Stubs};

use crate::schedule::Schedule;
use crate::{CodeMemory, Machine, Program, allocation, lower};

struct Pipeline<M> {
    machine: M,
    verify: bool,
}

impl<M: Machine> Emitter for Pipeline<M> {
    fn emit(&self, graph: &Graph) -> Result<MachineCode, String> {
        let schedule = Schedule::new(graph)?;
        let mut lowered = lower::lower(&self.machine, graph, &schedule)?;
        let counts = std::mem::take(&mut lowered.counts);
        let (output, whereabouts) = allocation::allocate(&self.machine, &schedule, &mut lowered, self.verify)?;
        let program = Program::new(&schedule, &mut lowered, output);
        let encoded = self.machine.encode(&program)?;
        if encoded.frame_size > MAX_FRAME_SIZE {
            return Err(format!("the frame needs {} bytes, and the limit is {MAX_FRAME_SIZE}", encoded.frame_size));
        }
        Ok(MachineCode { lowered: counts, ..lowered.tables.complete::<M>(&program, &whereabouts, encoded) })
    }
}

struct Space {
    memory: CodeMemory,
    stubs: Stubs,
    emitter: Arc<dyn Emitter>,
}

/// The code space of a target whose stubs are in `memory`. With `verify`, a symbolic checker proves each register
/// allocation, which is slow.
pub fn code_space(machine: impl Machine, memory: CodeMemory, stubs: Stubs, verify: bool) -> Box<dyn CodeSpace> {
    Box::new(Space { memory, stubs, emitter: Arc::new(Pipeline { machine, verify }) })
}

impl CodeSpace for Space {
    fn stubs(&self) -> Stubs {
        self.stubs
    }

    fn emitter(&self) -> Arc<dyn Emitter> {
        Arc::clone(&self.emitter)
    }

    fn install(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.memory.install(bytes)
    }

    fn patch(&mut self, address: usize, patches: &[(u32, Box<[u8]>)]) -> io::Result<()> {
        self.memory.patch(address, patches)
    }

    fn release(&mut self, address: usize) {
        self.memory.release(address);
    }
}
