//! Awaiting the guest. This needs nothing of an executor but a waker.
//!
//! A call that runs for long gives its executor a turn every time slice. The guest did not choose that point, so until
//! the call really waits or ends, no other awaited call of its engine gets a turn.

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use perigord_runtime::host::{Allowance, Ended};

use super::visit::Visit;
use super::{Coroutine, CoroutineEvent, CoroutineStatus, FromValues, Function, IntoValues, MultiValue, Result, Value};

#[derive(Default)]
pub(super) struct Tasks {
    /// Of the call that is being polled.
    pub(super) waker: RefCell<Option<Waker>>,
    /// The handle of the coroutine that was preempted.
    reserved: Cell<Option<u32>>,
    queued: RefCell<Vec<Waker>>,
}

impl Tasks {
    pub(super) fn release(&self) {
        self.reserved.set(None);
        self.queued.take().into_iter().for_each(Waker::wake);
    }
}

/// One awaited call. Dropped half way, it unwinds its coroutine, which drops the futures that were awaited in it.
struct Task {
    coroutine: Coroutine,
    arguments: Option<MultiValue>,
    allowance: Option<Allowance>,
    /// Otherwise a yield only gives the executor a turn.
    ends_at_yield: bool,
    is_in_flight: bool,
    /// Whether the host has the coroutine, and so its listener hears of it.
    is_hosts: bool,
    /// Whether its next turn is a resumption, and not the rest of one.
    is_at_rest: bool,
}

enum Progress {
    Done(Vec<Value>),
    /// It can go on at once.
    Paused,
    Waiting,
}

impl Task {
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<Result<Vec<Value>>> {
        let (engine, number) = (&self.coroutine.0.engine, self.coroutine.0.number);
        let (tasks, thread) = (&engine.state().tasks, engine.state().open()?);
        let (waker, is_outermost) = (context.waker().clone(), !thread.is_running());
        if is_outermost && tasks.reserved.get().is_some_and(|reserved| reserved != number) {
            tasks.queued.borrow_mut().push(waker);
            return Poll::Pending;
        }
        if self.is_hosts && self.is_at_rest {
            engine.tell(CoroutineEvent::Resume, &self.coroutine)?;
        }
        let (arguments, coroutine) = (self.arguments.take().unwrap_or_default(), self.coroutine.raw(&thread)?);
        let (values, mut is_preempted, mut has_yielded) = (engine.pack_arguments(&thread, &arguments)?, false, false);
        let allowance = self.allowance.get_or_insert_with(|| thread.allowance());
        let (was_in_flight, mut waker) = (std::mem::take(&mut self.is_in_flight), Some(waker));
        let progress = engine.enter(&thread, || {
            waker = tasks.waker.replace(waker.take());
            let progress = thread.run_task(coroutine, was_in_flight, values, allowance, |turn| {
                (is_preempted, has_yielded) = (turn.is_preempted, matches!(turn.ended, Ended::Yielded(_)));
                match turn.ended {
                    _ if thread.is_stopping() => Err(engine.trouble(&thread, Ended::Unwinding)),
                    Ended::Waiting => Ok(if turn.is_preempted { Progress::Paused } else { Progress::Waiting }),
                    Ended::Yielded(_) if !self.ends_at_yield => Ok(Progress::Paused),
                    Ended::Yielded(values) | Ended::Returned(values) => {
                        Ok(Progress::Done(engine.wrap_all(&thread, values)))
                    }
                    ended => Err(engine.trouble(&thread, ended)),
                }
            });
            waker = tasks.waker.replace(waker.take());
            progress
        });
        self.is_in_flight = matches!(progress, Ok(Progress::Paused | Progress::Waiting));
        match is_outermost {
            true if is_preempted && self.is_in_flight => tasks.reserved.set(Some(number)),
            true => tasks.release(),
            false => {}
        }
        self.is_at_rest = has_yielded || !self.is_in_flight;
        let progress = progress?;
        if self.is_hosts && has_yielded {
            engine.tell(CoroutineEvent::Yield, &self.coroutine)?;
        }
        match progress {
            Progress::Done(values) => return Poll::Ready(Ok(values)),
            Progress::Paused => context.waker().wake_by_ref(),
            Progress::Waiting => {}
        }
        Poll::Pending
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        let engine = &self.coroutine.0.engine;
        let (locked, tasks) = (engine.state().lock(), &engine.state().tasks);
        let _visit = Visit::begin(engine.state(), locked.thread());
        if self.is_in_flight
            && let Ok(thread) = engine.state().open()
            && let Ok(coroutine) = self.coroutine.raw(&thread)
        {
            // If that cannot be done now, the collector does it.
            let _ = engine.enter(&thread, || {
                thread.enter(&mut thread.allowance(), || thread.cancel(coroutine));
                Ok(())
            });
        }
        if tasks.reserved.get() == Some(self.coroutine.0.number) {
            tasks.release();
        }
    }
}

fn start(coroutine: Result<Coroutine>, arguments: Result<MultiValue>, ends_at_yield: bool) -> Result<Task> {
    let (coroutine, arguments) = (coroutine?, Some(arguments?));
    Ok(Task {
        coroutine,
        arguments,
        allowance: None,
        ends_at_yield,
        is_in_flight: false,
        is_hosts: true,
        is_at_rest: true,
    })
}

impl Function {
    /// Calls it as a future, which is pending while the guest waits for an [`async` function] of the host's, and for a
    /// moment after every 4 ms that it runs. Dropping the future stops the call.
    ///
    /// [`async` function]: super::Engine::create_async_function
    pub fn call_async<R: FromValues>(&self, arguments: impl IntoValues) -> AsyncCall<R> {
        let engine = &self.0.engine;
        let mut task = start(engine.create_task(self), arguments.into_values(engine), false);
        task.iter_mut().for_each(|task| task.is_hosts = false);
        AsyncCall::new(task)
    }
}

impl Coroutine {
    /// [`Coroutine::resume`] as a future, as for [`Function::call_async`].
    pub fn resume_async<R: FromValues>(&self, arguments: impl IntoValues) -> AsyncCall<R> {
        AsyncCall::new(start(Ok(self.clone()), arguments.into_values(&self.0.engine), true))
    }

    /// Awaited, this runs it to its end, and a yield only gives the executor a turn. As a `Stream`, it gives what the
    /// coroutine yields, and last what it returns.
    pub fn into_async<R: FromValues>(self, arguments: impl IntoValues) -> AsyncCall<R> {
        let arguments = arguments.into_values(&self.0.engine);
        AsyncCall::new(start(Ok(self), arguments, false))
    }
}

/// The future of a call into the guest. It does not keep the engine alive.
#[must_use = "a future does nothing unless it is awaited"]
pub struct AsyncCall<R> {
    task: Result<Task>,
    /// As a stream, it has given its last item.
    has_ended: bool,
    result: std::marker::PhantomData<fn() -> R>,
}

impl<R> AsyncCall<R> {
    fn new(task: Result<Task>) -> Self {
        AsyncCall { task, has_ended: false, result: std::marker::PhantomData }
    }

    pub(super) fn or_error(call: Result<Self>) -> Self {
        call.unwrap_or_else(|error| AsyncCall::new(Err(error)))
    }
}

impl<R: FromValues> Future for AsyncCall<R> {
    type Output = Result<R>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<R>> {
        let this = &mut *self;
        let task = this.task.as_mut().map_err(|error| error.clone())?;
        let values = ready!(task.poll(context)).inspect_err(|_| this.has_ended = true)?;
        Poll::Ready(R::from_values(&mut values.into_iter(), &task.coroutine.0.engine))
    }
}

impl<R: FromValues> futures_core::Stream for AsyncCall<R> {
    type Item = Result<R>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<R>>> {
        if self.has_ended {
            return Poll::Ready(None);
        }
        self.task.iter_mut().for_each(|task| task.ends_at_yield = true);
        let item = ready!(self.as_mut().poll(context));
        let is_resumable = |task: &Task| matches!(task.coroutine.status(), Ok(CoroutineStatus::Resumable));
        self.has_ended |= !self.task.as_ref().is_ok_and(is_resumable);
        Poll::Ready(Some(item))
    }
}
