//! Awaited calls. One runs in a coroutine, its *task*, which is suspended whenever the guest waits for a future or has
//! run for a time slice. The guest's own coroutines in between are suspended with it, and never notice.

use std::time::Instant;

use crate::core::coroutine::Coroutine;
use crate::core::frame::Frame;
use crate::core::function::closure::Closure;
use crate::core::function::variable::Variable;
use crate::core::limits::{Allowance, TIME_SLICE};
use crate::core::value::Value;
use crate::core::values::{Thrown, Values};
use crate::heap::pointer::Gc;
use crate::host::embedded::Ended;
use crate::thread::Thread;

/// How often the host and the guest may call each other in turn, on one stack.
pub const MAX_HOST_CALLS: u32 = 200;

/// How a task's turn ended.
pub struct Turn {
    pub ended: Ended,
    /// It waits for nothing but its next turn, at a point that the guest did not choose.
    pub is_preempted: bool,
}

/// Calls the value that its closure has captured.
pub(super) fn call_value(frame: &Frame) -> Result<Values, Thrown> {
    let thread = frame.thread();
    let (callee, mut ended) = (frame.function().capture(0).get(), None);
    let values = thread.embedded().call_protected(thread, true, callee, frame.slots_from(1), &mut ended);
    match ended.unwrap_or(Ended::Returned(values)) {
        Ended::Returned(values) => Ok(values),
        Ended::Failed(error) => Err(thread.throw(error)),
        _ => Err(Thrown(())),
    }
}

impl Thread {
    /// A coroutine that calls any value that the language can call.
    #[doc(hidden)]
    pub fn new_task(&self, callee: Value) -> Gc<Coroutine> {
        self.embedded().new_coroutine(self, self.task_body(callee))
    }

    #[doc(hidden)]
    pub fn task_body(&self, callee: Value) -> Gc<Closure> {
        let body = Closure::new(self, self.shared_code().call_value);
        body.initialize(0, Variable::constant(self, callee));
        body
    }

    /// Gives a task, which the caller holds, one turn. `finish` reads how it ended, while a stop is still in flight.
    #[doc(hidden)]
    pub fn run_task<R>(
        &self,
        task: Gc<Coroutine>,
        has_begun: bool,
        arguments: Values,
        allowance: &mut Allowance,
        finish: impl FnOnce(Turn) -> R,
    ) -> R {
        let start = Instant::now();
        let outer_task = self.host.task.replace(Some(task));
        let outer_slice = self.set_slice_end(Some(start + TIME_SLICE));
        let result = self.enter(allowance, || {
            if has_begun {
                task.wake();
            }
            let ended = self.embedded().resume(self, task, arguments);
            self.host.task.set(outer_task);
            self.set_slice_end(outer_slice);
            let is_preempted = self.host.is_preempted.get();
            finish(Turn { ended, is_preempted })
        });
        if outer_task.is_none() {
            self.host.is_preempted.set(false);
        }
        self.settle_time(allowance, start);
        result
    }

    /// Whether a task is running, with no frame of the host's between it and here.
    #[doc(hidden)]
    pub fn can_wait(&self) -> bool {
        let mut chain = self.resumers();
        let task = chain.find(|&coroutine| coroutine.is_pinned() || Some(coroutine) == self.host.task.get());
        task.is_some_and(|task| !task.is_pinned()) && !self.collector().is_finalizing()
    }

    /// Runs a call that the host makes from within a callback. None if [`MAX_HOST_CALLS`] are in progress.
    #[doc(hidden)]
    pub fn under_host_frames<R>(&self, body: impl FnOnce() -> R) -> Option<R> {
        let calls = &self.stack().host_calls;
        if calls.get() >= MAX_HOST_CALLS {
            return None;
        }
        if let Some(coroutine) = self.coroutine() {
            coroutine.home.set(Some(std::thread::current().id()));
        }
        calls.set(calls.get() + 1);
        let result = self.holding_memory(|| self.on_unknown_stack(body));
        calls.set(calls.get() - 1);
        Some(result)
    }
}
