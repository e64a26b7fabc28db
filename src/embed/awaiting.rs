//! Letting the guest await the host's `async` functions.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use perigord_runtime::{Thread, Value as Raw, Values};

use super::callback::{Call, Fault, Outcome};
use super::handle::Handle;
use super::{Engine, Error, FromValues, Function, IntoValues, MaybeSend, MultiValue, Result, Value};

const MAX_IDLE_WAITERS: usize = 16;

#[derive(Default)]
pub(super) struct Awaiting {
    /// The waiters that have no future, with the handles of their callbacks.
    idle: RefCell<Vec<(u32, Rc<Waiter>)>>,
    /// The address of the coroutine that the host is resuming without awaiting it.
    pub(super) resumed: Cell<Option<usize>>,
    /// Of the future that is being polled.
    exchange: Cell<Exchange>,
}

/// How far a future has come with [`Engine::yield_with`].
#[derive(Default)]
enum Exchange {
    #[default]
    Free,
    Yielding(Box<MultiValue>),
    Resumed(Box<MultiValue>),
}

type HostFuture = Pin<Box<dyn Future<Output = Result<MultiValue>>>>;

impl Engine {
    /// Gives scripts an `async` function, which looks like any other to them. They can call it only within an awaited call,
    /// such as [`Function::call_async`], but there at any depth: in their own coroutines, in `table.sort`, in a module.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> perigord::Result<()> {
    /// let engine = perigord::Engine::new();
    /// let sleep = engine.create_async_function(|_, milliseconds: u64| async move {
    ///     tokio::time::sleep(std::time::Duration::from_millis(milliseconds)).await;
    ///     Ok("rested")
    /// })?;
    /// engine.globals().set("sleep", sleep)?;
    /// assert_eq!(engine.load("sleep(1)").eval_async::<String>().await?, "rested");
    /// # Ok(())
    /// # }
    /// ```
    pub fn create_async_function<A: FromValues, R: IntoValues, F>(
        &self,
        function: impl Fn(Engine, A) -> F + MaybeSend + 'static,
    ) -> Result<Function>
    where
        F: Future<Output = Result<R>> + MaybeSend + 'static,
    {
        self.create_callback(awaiting(function))
    }

    /// Within an `async` function of the host's, has the running coroutine yield these values, and gives those that it is
    /// resumed with. The function waits in the coroutine as an ordinary callback that yields does. It fails in Lox.
    pub async fn yield_with<R: FromValues>(&self, values: impl IntoValues) -> Result<R> {
        let mut values = Some(Box::new(values.into_values(self)?));
        let exchange = poll_fn(|_| {
            let (thread, exchange) = (self.state().open()?, &self.state().awaiting.exchange);
            if !thread.is_running() {
                return Poll::Ready(Err(Error::runtime("only a function that a script has called can yield")));
            }
            let (state, poll) = match (exchange.take(), values.is_some()) {
                (Exchange::Free, true) => (values.take().map_or(Exchange::Free, Exchange::Yielding), Poll::Pending),
                (Exchange::Resumed(given), false) => (Exchange::Free, Poll::Ready(Ok(given))),
                (state, _) => (state, Poll::Pending),
            };
            exchange.set(state);
            poll
        });
        let given = exchange.await?;
        R::from_values(&mut given.into_iter(), self)
    }

    /// What a coroutine yields to a plain [`Coroutine::resume`](super::Coroutine::resume) while an `async` function that it
    /// has called is not ready. Each resumption polls that again.
    pub const fn poll_pending() -> Value {
        Value::LightUserData(usize::MAX >> 1)
    }

    fn yield_now(&self, thread: &Thread, values: MultiValue) -> Result<MultiValue> {
        let function =
            thread.embedded().yield_function().ok_or_else(|| Error::runtime("this language cannot yield"))?;
        Function(Handle::new(self, thread, Raw::function(function))).call(values)
    }

    /// Whether the running coroutine would yield to a plain `resume` of the host's.
    fn is_resumed_by_host(&self, thread: &Thread) -> bool {
        let running = thread.coroutine().filter(|_| !thread.collector().is_finalizing());
        running.is_some_and(|running| self.state().awaiting.resumed.get() == Some(running.address()))
            && thread.embedded().yield_function().is_some()
    }
}

/// The body of an `async` function.
pub(super) fn awaiting<A: FromValues, R: IntoValues, F: Future<Output = Result<R>> + MaybeSend + 'static>(
    function: impl Fn(Engine, A) -> F + 'static,
) -> impl Fn(&mut Call) -> Outcome + 'static {
    move |call| {
        let is_awaited = call.thread.can_wait();
        if !is_awaited && !call.engine.is_resumed_by_host(call.thread) {
            return Err(Error::runtime(NOT_AWAITED).into());
        }
        let (engine, future) = (call.engine.view(), function(call.engine.view(), call.arguments()?));
        begin(call, Box::pin(async move { future.await?.into_values(&engine) }), is_awaited)
    }
}

const NOT_AWAITED: &str =
    "an async host function needs an awaited call, with no ordinary host call or finalizer in between";

/// Polls it until it is ready, or waits for the waker of an awaited call.
fn poll_host(
    engine: &Engine,
    thread: &Thread,
    future: &mut HostFuture,
    mut is_awaited: bool,
) -> Poll<Result<MultiValue>> {
    struct Restore<'a>(&'a Cell<Exchange>, Exchange);
    impl Drop for Restore<'_> {
        fn drop(&mut self) {
            self.0.set(std::mem::take(&mut self.1));
        }
    }
    let (exchange, mut next) = (&engine.state().awaiting.exchange, Exchange::Free);
    loop {
        let waker = if is_awaited { engine.state().tasks.waker.borrow().clone() } else { Some(Waker::noop().clone()) };
        let Some(waker) = waker.filter(|_| !thread.is_stopping()) else {
            return Poll::Ready(Err(Error::runtime(NOT_AWAITED)));
        };
        let outer = Restore(exchange, exchange.replace(next));
        let (poll, state) = (future.as_mut().poll(&mut Context::from_waker(&waker)), exchange.take());
        drop(outer);
        next = match (poll, state) {
            (Poll::Pending, Exchange::Yielding(values)) => {
                Exchange::Resumed(Box::new(engine.yield_now(thread, *values)?))
            }
            (Poll::Pending, _) if !is_awaited => {
                engine.yield_now(thread, [Engine::poll_pending()].into_iter().collect()).map(|_| Exchange::Free)?
            }
            (poll, _) => return poll,
        };
        is_awaited = thread.can_wait();
    }
}

fn begin(call: &Call, mut future: HostFuture, is_awaited: bool) -> Outcome {
    if let Poll::Ready(results) = poll_host(call.engine, call.thread, &mut future, is_awaited) {
        drop(future);
        return call.give(results?);
    }
    let idle = call.engine.state().awaiting.idle.borrow_mut().pop();
    let (rest, waiter) = match idle {
        Some((number, waiter)) => (Handle { engine: call.engine.view(), number }, waiter),
        None => {
            let waiter = Rc::<Waiter>::default();
            let rest = call.engine.raw_callback(call.thread, {
                let waiter = waiter.clone();
                move |call| go_on(call, &waiter)
            });
            waiter.function.set(Raw::function(rest));
            (Handle::new(call.engine, call.thread, Raw::function(rest)), waiter)
        }
    };
    waiter.future.set(Some(future));
    Err(Fault::Pending(Function(rest)))
}

/// The state of the callback that polls a future again. It drops the future if the guest's call is collected.
#[derive(Default)]
struct Waiter {
    future: Cell<Option<HostFuture>>,
    /// The callback itself, which is alive whenever it runs.
    function: Cell<Raw>,
}

fn go_on(call: &Call, waiter: &Rc<Waiter>) -> Outcome {
    let mut future = waiter.future.take().ok_or_else(|| Error::runtime("this call has ended"))?;
    let Poll::Ready(results) = poll_host(call.engine, call.thread, &mut future, true) else {
        waiter.future.set(Some(future));
        return Ok(Values::DECLINED);
    };
    drop(future);
    let outcome = results.map_err(Fault::from).and_then(|results| call.give(results));
    let mut idle = call.engine.state().awaiting.idle.borrow_mut();
    if idle.len() < MAX_IDLE_WAITERS {
        idle.push((call.thread.handles().add(waiter.function.get()), waiter.clone()));
    }
    outcome
}
