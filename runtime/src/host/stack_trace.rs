//! Where an error was raised, kept for the host until the error reaches it.

use std::cell::Cell;
use std::fmt;

use crate::thread::Thread;
use crate::tiers::activations::Activation;

/// A longer stack trace keeps this many of its newest calls.
pub const MAX_STACK_TRACE: usize = 64;

/// A call of a guest function that was in progress.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StackFrame {
    /// The name under which the function was defined.
    pub function: String,
    /// The name of its source.
    pub source: String,
    /// The line that it had reached, or on which it starts.
    pub line: u32,
}

impl fmt::Display for StackFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: in {}", self.source, self.line, self.function)
    }
}

#[derive(Default)]
pub(super) struct Traces {
    latest: Cell<Vec<StackFrame>>,
    /// A stop is thrown many times over on its way out, and only the first shows where it began.
    stop_is_recorded: Cell<bool>,
}

impl Thread {
    /// Keeps the calls in progress, for a host to see with the error that is thrown next.
    pub fn record_stack_trace(&self) {
        self.record_stack_trace_of(self.activations());
    }

    #[doc(hidden)]
    pub fn record_stack_trace_of<'a>(&self, activations: impl Iterator<Item = Activation<'a>>) {
        self.host.traces.latest.set(self.stack_frames(activations).take(MAX_STACK_TRACE).collect());
    }

    #[doc(hidden)]
    pub fn stack_frames<'a>(
        &self,
        activations: impl Iterator<Item = Activation<'a>>,
    ) -> impl Iterator<Item = StackFrame> {
        activations.filter(|call| !call.target().is_native()).map(|call| {
            let target = call.target();
            let line = Some(self.any_language().line(&target, call.site())).filter(|&line| line != 0);
            let (function, source) = (target.name().to_owned(), target.unit().name().to_owned());
            StackFrame { function, source, line: line.unwrap_or(target.line()) }
        })
    }

    #[doc(hidden)]
    pub fn take_stack_trace(&self) -> Vec<StackFrame> {
        let (latest, trace) = (&self.host.traces.latest, self.host.traces.latest.take());
        // Each call from the host that a stop passes asks for it.
        if self.is_stopping() {
            latest.set(trace.clone());
        }
        trace
    }

    pub(crate) fn record_stack_trace_of_stop(&self) {
        if !self.host.traces.stop_is_recorded.replace(true) {
            let chain: Vec<_> = self.resumers().collect();
            let in_coroutines = chain.iter().flat_map(|coroutine| coroutine.activations(self));
            self.record_stack_trace_of(in_coroutines.chain(self.main_activations()));
        }
    }

    pub(crate) fn forget_stack_trace_of_stop(&self) {
        if self.host.traces.stop_is_recorded.take() {
            self.take_stack_trace();
        }
    }
}
