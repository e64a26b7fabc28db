//! Letting the guest await the host's `async` functions.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::{Arc, Mutex, Weak};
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
    /// What the future that is being polled has asked to yield.
    requests: RefCell<Vec<Weak<Mutex<Exchange>>>>,
}

/// How far an [`Engine::yield_with`] has come.
enum Exchange {
    Yielding(MultiValue, Waker),
    Suspended,
    Resumed(MultiValue),
}

fn swap(exchange: &Mutex<Exchange>, next: Exchange) -> Exchange {
    std::mem::replace(&mut exchange.lock().expect("nothing can panic under this lock"), next)
}

type HostFuture = Pin<Box<dyn Future<Output = Result<MultiValue>>>>;

impl Engine {
    /// Gives scripts an `async` function, which looks like any other to them. Within an awaited call, such as
    /// [`Function::call_async`], they can call it at any depth: in their own coroutines, in `table.sort`, in a module.
    /// Elsewhere that is an error, but for the case of [`Engine::poll_pending`].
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
        #[allow(clippy::arc_with_non_send_sync, reason = "with the feature `send` it is")]
        let exchange = Arc::new(Mutex::new(Exchange::Yielding(values.into_values(self)?, Waker::noop().clone())));
        let given = poll_fn(|context| match swap(&exchange, Exchange::Suspended) {
            Exchange::Resumed(given) => Poll::Ready(Ok(given)),
            Exchange::Yielding(values, _) if self.state().open()?.is_running() => {
                swap(&exchange, Exchange::Yielding(values, context.waker().clone()));
                let _locked = self.state().lock();
                self.state().awaiting.requests.borrow_mut().push(Arc::downgrade(&exchange));
                Poll::Pending
            }
            _ => Poll::Ready(Err(Error::runtime("only a function that a script has called can yield"))),
        });
        let given = given.await?;
        R::from_values(&mut given.into_iter(), self)
    }

    /// What a coroutine yields to a plain [`Coroutine::resume`](super::Coroutine::resume) while an `async` function that it
    /// has called is not ready. Each resumption polls that again, and must be on the same thread. The call has to be
    /// where that very coroutine can yield.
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
        let running = thread.coroutine().filter(|it| !it.is_pinned() && !thread.collector().is_finalizing());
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
    let requests = &engine.state().awaiting.requests;
    loop {
        let waker = if is_awaited { engine.state().tasks.waker.borrow().clone() } else { Some(Waker::noop().clone()) };
        let Some(waker) = waker.filter(|_| !thread.is_stopping()) else {
            return Poll::Ready(Err(Error::runtime(NOT_AWAITED)));
        };
        let outer = requests.take();
        let (poll, own) = (future.as_mut().poll(&mut Context::from_waker(&waker)), requests.replace(outer));
        if poll.is_ready() {
            return poll;
        } else if !serve(engine, thread, own)? {
            if is_awaited {
                return poll;
            }
            engine.yield_now(thread, [Engine::poll_pending()].into_iter().collect())?;
        }
        is_awaited = thread.can_wait();
    }
}

/// Yields for each request that has not been given up, and says whether there was any.
fn serve(engine: &Engine, thread: &Thread, requests: Vec<Weak<Mutex<Exchange>>>) -> Result<bool> {
    let mut has_yielded = false;
    for exchange in requests.iter().filter_map(Weak::upgrade) {
        match swap(&exchange, Exchange::Suspended) {
            Exchange::Yielding(values, waker) => {
                swap(&exchange, Exchange::Resumed(engine.yield_now(thread, values)?));
                waker.wake();
                has_yielded = true;
            }
            served => drop(swap(&exchange, served)),
        }
    }
    Ok(has_yielded)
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
