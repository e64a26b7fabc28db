//! What an engine has done.

use std::time::Duration;

/// What an engine has done so far.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Statistics {
    /// Compilations that ended, in code, a bailout or a failure.
    pub compilations: u64,
    /// Times that the compiler gave up at one of its limits.
    pub bailouts: u64,
    /// Faults of the compiler, or of a language's partial code.
    pub failures: u64,
    /// Compiled activations that the interpreter finished.
    pub deoptimizations: u64,
    /// Pieces of code that were discarded.
    pub invalidations: u64,
    pub compile_time: Duration,
    /// Minor collections and cycles that have ended.
    pub gc_collections: u64,
    /// The cycles among them, which free old objects.
    pub gc_cycles: u64,
    /// Times that the collector has stopped the program, for a slice or for a whole collection.
    pub gc_pauses: u64,
    pub gc_time: Duration,
    pub gc_max_pause: Duration,
}

impl Statistics {
    pub(crate) fn record_collection(&mut self, is_cycle: bool) {
        self.gc_collections += 1;
        self.gc_cycles += u64::from(is_cycle);
    }

    pub(crate) fn record_pause(&mut self, pause: Duration) {
        self.gc_pauses += 1;
        self.gc_time += pause;
        self.gc_max_pause = self.gc_max_pause.max(pause);
    }

    /// The content of `engine.StatisticsFile`.
    pub(crate) fn to_json(&self) -> String {
        let Statistics { compilations, bailouts, failures, deoptimizations, invalidations, gc_collections, .. } = self;
        let Statistics { gc_cycles, gc_pauses, .. } = self;
        let [compile, gc, pause] = [self.compile_time, self.gc_time, self.gc_max_pause].map(|time| time.as_secs_f64());
        format!(
            "{{\"compilations\": {compilations}, \"bailouts\": {bailouts}, \"failures\": {failures}, \
             \"deoptimizations\": {deoptimizations}, \"invalidations\": {invalidations}, \
             \"compile_seconds\": {compile:.6}, \"gc_collections\": {gc_collections}, \"gc_cycles\": {gc_cycles}, \
             \"gc_pauses\": {gc_pauses}, \"gc_seconds\": {gc:.6}, \
             \"gc_max_pause_seconds\": {pause:.6}}}\n"
        )
    }
}
