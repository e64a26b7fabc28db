//! The part of a compilation that follows partial evaluation, and can run on any thread.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use perigord_graph::Graph;
use perigord_graph::abi::{Emitter, MachineCode};

use crate::system::panics::drop_quietly;
use crate::tiers::{Finish, Refusal};

pub(crate) struct Task {
    pub(crate) id: u64,
    pub(crate) finish: Finish,
    pub(crate) keeps_graph: bool,
}

pub(crate) struct Done {
    pub(crate) id: u64,
    pub(crate) result: Result<MachineCode, Refusal>,
    pub(crate) nodes: usize,
    pub(crate) graph: Option<Graph>,
    pub(crate) time: Duration,
}

/// A panic in the compiler costs that one compilation.
pub(crate) fn contain<T>(work: impl FnOnce() -> Result<T, Refusal>) -> Result<T, Refusal> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        let message = format!("the compiler panicked: {}", text.unwrap_or("no message"));
        drop_quietly(panic);
        Err(Refusal::Failure(message))
    })
}

impl Task {
    pub(crate) fn run(self, emitter: &dyn Emitter) -> Done {
        let start = Instant::now();
        let (graph, result) = match contain(|| (self.finish)(emitter)) {
            Ok((graph, machine)) => (Some(graph), Ok(machine)),
            Err(refusal) => (None, Err(refusal)),
        };
        let nodes = graph.as_ref().map_or(0, Graph::node_count);
        Done { id: self.id, result, nodes, graph: graph.filter(|_| self.keeps_graph), time: start.elapsed() }
    }
}
