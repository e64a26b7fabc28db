//! Performance warnings: what partial evaluation should have removed, and did not.

use perigord_graph::{Cfg, Graph};
use perigord_runtime::options::{CompilerOptions, PerformanceWarning};
use rustc_hash::FxHashSet;

use crate::evaluator::Recorder;

/// The warnings of one compilation.
pub(crate) struct Warnings<'a> {
    options: &'a CompilerOptions,
    compilation: &'a str,
    said: FxHashSet<String>,
    /// The first that is treated as an error.
    pub(crate) error: Option<String>,
}

impl<'a> Warnings<'a> {
    pub(crate) fn new(options: &'a CompilerOptions, compilation: &'a str) -> Self {
        Warnings { options, compilation, said: FxHashSet::default(), error: None }
    }

    fn wants(&self, kind: PerformanceWarning) -> bool {
        self.options.trace_performance_warnings.contains(kind)
            || self.options.treat_performance_warnings_as_errors.contains(kind)
    }

    pub(crate) fn raise(&mut self, kind: PerformanceWarning, detail: &str) {
        let message = format!("performance warning ({kind}): {detail}");
        if self.options.trace_performance_warnings.contains(kind) && self.said.insert(message.clone()) {
            tracing::info!(target: "engine", "compiling {}: {message}", self.compilation);
        }
        if self.options.treat_performance_warnings_as_errors.contains(kind) {
            self.error.get_or_insert(message);
        }
    }

    /// Raises the suspects of an evaluation that are still there without its dead code and the paths that deoptimize.
    pub(crate) fn examine(&mut self, recorder: &Recorder, graph: &Graph) {
        let suspects: Vec<_> = recorder.suspects.iter().filter(|suspect| self.wants(suspect.kind)).collect();
        if suspects.is_empty() {
            return;
        }
        let graph = perigord_opt::clean(graph.clone());
        let blocks = Cfg::new(&graph).order.into_iter().map(|block| &graph.blocks[block]);
        let survivors: FxHashSet<_> = blocks.flat_map(|block| block.params.iter().chain(&block.body)).collect();
        for suspect in suspects.into_iter().filter(|suspect| survivors.contains(&suspect.value)) {
            let (table, place) = (&recorder.table, suspect.place);
            let hosts = std::iter::once(table.host(place)).chain(table.callers(place));
            let hosts = hosts.take(self.options.trace_stack_trace_limit as usize);
            let stack: String = hosts.map(|host| format!("\n    at {host}")).collect();
            self.raise(suspect.kind, &format!("{} in {}{stack}", suspect.detail, table.guest(place)));
        }
    }
}
