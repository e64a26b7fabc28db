//! Lua's rules for coroutines, on the runtime's stacks.
//!
//! An error that nothing in a coroutine catches does not unwind it: the coroutine is left suspended for good, so that
//! `debug.traceback` can show its frames, until `coroutine.close` unwinds it.

use perigord_runtime::host::Ended;
use perigord_runtime::{
    Arguments, Closure, Coroutine, CoroutineStatus, Frame, Gc, Intrinsic, Node, Nodes, Resumed, Thread, Thrown, Value,
    Values, boundary, partial,
};

use super::protection::close_unclosed;
use super::{MAX_HOST_DEPTH, protect, raise, runtime_error, string, unyielding};
use crate::inspect::hooks;
use crate::state::{Context, Status, extension, lua, running, status};

/// The message handler of a coroutine that is in no protected call.
pub(crate) const UNPROTECTED: Value = Value::NULL;

const AWAY: &str = "cannot resume a coroutine that yielded across a host call on another thread";

/// A coroutine that is `wrapped` closes its variables as soon as it fails, and leaves no frames to look at.
#[boundary(allocates)]
pub fn create_coroutine(thread: &Thread, body: Gc<Closure>, wrapped: bool) -> Gc<Coroutine> {
    let (coroutine, context) = new_coroutine(thread, None, if wrapped { Value::NIL } else { UNPROTECTED });
    context.body.set(thread, context, Some(body));
    coroutine
}

/// One with no body. Programs take it for `owner`, if there is one.
#[inline]
pub(crate) fn new_coroutine(
    thread: &Thread,
    owner: Option<Gc<Coroutine>>,
    handler: Value,
) -> (Gc<Coroutine>, Gc<Context>) {
    let coroutine = Coroutine::new(thread, lua(thread).trampolines.coroutine);
    let context = Context::new(thread, owner.unwrap_or(coroutine), handler);
    coroutine.set_companion(thread, Value::host(context));
    hooks::inherit(thread, context);
    (coroutine, context)
}

/// Runs `body` in the name of a coroutine that is not running, on the stack of the one that is. It cannot yield.
pub fn run_as(
    thread: &Thread,
    coroutine: Gc<Coroutine>,
    body: impl FnOnce() -> Result<(), Thrown>,
) -> Result<(), Thrown> {
    let (control, context) = (&lua(thread).control, Context::of(coroutine));
    // The stack must not be left suspended under another's name.
    let is_unprotected = control.handler.get().is_identical(UNPROTECTED);
    let handler = if is_unprotected { Value::NIL } else { control.handler.get() };
    let outcome = thread.with_frame(2, |frame| {
        let (outer, was_lent) = (control.context.replace(context), context.is_lent.replace(true));
        frame.push(Value::host(outer));
        frame.push(context.handler.get());
        let outcome = unyielding(thread, || protect(thread, handler, body));
        context.handler.set(thread, context, frame.get(1));
        context.is_lent.set(was_lent);
        control.context.set(outer);
        outcome
    })?;
    outcome.map_err(|error| if is_unprotected { raise(thread, error) } else { thread.throw(error) })
}

pub fn is_yieldable(thread: &Thread, coroutine: Gc<Coroutine>) -> bool {
    let lua = lua(thread);
    if coroutine == running(thread) { lua.control.host_depth == lua.control.yield_depth } else { coroutine != lua.main }
}

/// Gives what the coroutine yields or returns, or else the value of its error, which has not been raised in the caller.
/// After an error the caller raises one, or asks `check_catchable`.
#[boundary]
#[inline]
pub fn resume(thread: &Thread, coroutine: Gc<Coroutine>, arguments: Values) -> Result<Values, Value> {
    let resumed = resume_once(thread, coroutine, arguments)?;
    outcome(thread, coroutine, wait_with(thread, coroutine, resumed)?)
}

#[inline(always)]
fn resume_once(thread: &Thread, coroutine: Gc<Coroutine>, arguments: Values) -> Result<Resumed, Value> {
    match status(thread, coroutine) {
        Status::Suspended => {
            if coroutine.status() == CoroutineStatus::Finished {
                restart(thread, coroutine);
            }
            switch(
                thread,
                Context::of(coroutine),
                #[inline(always)]
                || coroutine.resume(thread, arguments),
            )
        }
        Status::Dead => Err(string(thread, "cannot resume dead coroutine")),
        _ => Err(string(thread, "cannot resume non-suspended coroutine")),
    }
}

#[cold]
fn restart(thread: &Thread, coroutine: Gc<Coroutine>) {
    let context = Context::of(coroutine);
    context.handler.set(thread, context, UNPROTECTED);
    coroutine.restart(thread, lua(thread).trampolines.coroutine);
}

/// Makes a coroutine that has been closed new again.
pub(crate) fn restart_with(thread: &Thread, coroutine: Gc<Coroutine>, body: Gc<Closure>) {
    let context = Context::of(coroutine);
    context.body.set(thread, context, Some(body));
    restart(thread, coroutine);
}

#[inline(always)]
fn outcome(thread: &Thread, coroutine: Gc<Coroutine>, resumed: Resumed) -> Result<Values, Value> {
    match resumed {
        Resumed::Yielded(values) => Context::of(coroutine).failure.get().map_or(Ok(values), Err),
        Resumed::Returned(values) => Ok(values),
        Resumed::Failed(thrown) => Err(thread.catch(thrown)),
        Resumed::Refused => Err(string(thread, AWAY)),
    }
}

/// For as long as the coroutine waits for the host, so does its resumer.
#[inline(always)]
fn wait_with(thread: &Thread, coroutine: Gc<Coroutine>, resumed: Resumed) -> Result<Resumed, Value> {
    #[cold]
    fn wait(thread: &Thread, coroutine: Gc<Coroutine>) -> Result<Resumed, Value> {
        thread.with_frame(1, |frame| {
            frame.push(Value::host(coroutine));
            loop {
                if wait_for_host(thread).is_err() {
                    thread.cancel(coroutine);
                    return Ok(Resumed::Failed(thread.stopped()));
                }
                coroutine.wake();
                match enter(thread, Context::of(coroutine), || coroutine.resume(thread, Values::NONE)) {
                    Resumed::Yielded(values) if values.is_declined() => {}
                    resumed => return Ok(resumed),
                }
            }
        })
    }
    if matches!(resumed, Resumed::Yielded(values) if values.is_declined()) {
        wait(thread, coroutine)
    } else {
        Ok(resumed)
    }
}

/// Suspends the running coroutine even where it could not yield. It fails only with a stop.
pub(crate) fn wait_for_host(thread: &Thread) -> Result<(), Thrown> {
    let control = &lua(thread).control;
    let depths = (control.host_depth.get(), control.yield_depth.get());
    let woken = thread.holding_memory(|| thread.suspend(Values::DECLINED));
    control.host_depth.set(depths.0);
    control.yield_depth.set(depths.1);
    woken.map(drop)
}

pub(crate) fn resume_for_host(thread: &Thread, coroutine: Gc<Coroutine>, arguments: Values) -> Ended {
    match resume_once(thread, coroutine, arguments).and_then(|resumed| outcome(thread, coroutine, resumed)) {
        _ if thread.is_stopping() => Ended::Unwinding,
        Ok(values) if values.is_declined() => Ended::Waiting,
        Ok(values) if coroutine.status() == CoroutineStatus::Finished => Ended::Returned(values),
        Ok(values) => Ended::Yielded(values),
        Err(error) => {
            if Context::of(coroutine).has_failed() {
                thread.record_stack_trace_of(coroutine.activations(thread));
            }
            Ended::Failed(error)
        }
    }
}

/// Unwinds a coroutine under a stop.
pub(crate) fn unwind(thread: &Thread, coroutine: Gc<Coroutine>) {
    let control = &lua(thread).control;
    let cleanup = (control.has_cleanup.get(), control.is_closing.take(), control.unclosed.take());
    thread.with_frame(cleanup.2.len(), |frame| {
        cleanup.2.iter().for_each(|&value| frame.push(value));
        enter(thread, Context::of(coroutine), || coroutine.resume_with_error(thread, thread.stopped()));
    });
    control.has_cleanup.set(cleanup.0);
    control.is_closing.set(cleanup.1);
    control.unclosed.replace(cleanup.2);
}

/// Closes the pending variables of a suspended or dead coroutine. Fails with the error that ended it, if any.
pub fn close_coroutine(thread: &Thread, coroutine: Gc<Coroutine>) -> Result<(), Value> {
    let (outcome, state) = (close_frames(thread, coroutine), Context::of(coroutine).attachment.get());
    match extension(thread) {
        Some(extension) if !state.is_nil() && coroutine.status() == CoroutineStatus::Finished => {
            extension.reset(state, outcome)
        }
        _ => outcome,
    }
}

fn close_frames(thread: &Thread, coroutine: Gc<Coroutine>) -> Result<(), Value> {
    let (control, context) = (&lua(thread).control, Context::of(coroutine));
    if coroutine.status() != CoroutineStatus::Suspended {
        context.body.set(thread, context, None);
        coroutine.abandon();
        return Ok(());
    }
    let resumed = switch(thread, context, || {
        control.is_closing.set(true);
        control.has_cleanup.set(true);
        coroutine.resume_with_error(thread, thread.throw(context.failure.get().unwrap_or_default()))
    })?;
    if let Resumed::Refused = resumed {
        control.is_closing.set(false);
        return Err(string(thread, AWAY));
    }
    let (resumed, failure) = (wait_with(thread, coroutine, resumed)?, context.failure.get());
    context.failure.set(thread, context, None);
    match (resumed, failure) {
        (Resumed::Failed(thrown), _) => Err(thread.catch(thrown)),
        (_, failure) => failure.map_or(Ok(()), Err),
    }
}

#[inline(always)]
fn switch(thread: &Thread, inner: Gc<Context>, run: impl FnOnce() -> Resumed) -> Result<Resumed, Value> {
    if lua(thread).control.host_depth.get() + 1 >= MAX_HOST_DEPTH {
        return Err(string(thread, "C stack overflow"));
    }
    Ok(enter(thread, inner, run))
}

#[inline(always)]
fn enter(thread: &Thread, inner: Gc<Context>, run: impl FnOnce() -> Resumed) -> Resumed {
    let control = &lua(thread).control;
    let depth = control.host_depth.get();
    let exchange = |from: Gc<Context>, to: Gc<Context>| {
        control.context.set(to);
        from.handler.set(thread, from, control.handler.replace(to.handler.get()));
    };
    let (outer, yield_depth) = (control.context.get(), control.yield_depth.replace(depth + 1));
    exchange(outer, inner);
    control.host_depth.set(depth + 1);
    let protected_depth = control.protected_depth.replace(inner.protected_depth.get());
    let resumed = run();
    inner.protected_depth.set(control.protected_depth.replace(protected_depth));
    exchange(inner, outer);
    control.host_depth.set(depth);
    control.yield_depth.set(yield_depth);
    resumed
}

/// The bottom of every coroutine's stack.
pub(super) fn run(frame: &Frame) -> Result<Values, Thrown> {
    let (thread, control) = (frame.thread(), &lua(frame.thread()).control);
    let context = control.context.get();
    let (body, arguments) = (context.body.get(), Values::pop(frame, 1));
    context.body.set(thread, context, None);
    let results = match body {
        Some(body) => thread.call_with(body, &[], arguments),
        None => extension(thread).expect("only C leaves out a body").run_body(context.attachment.get(), arguments),
    };
    results.or_else(|thrown| {
        let (error, is_closing) = (thread.catch(thrown), control.is_closing.take());
        control.handler.set(Value::NIL);
        control.protected_depth.set(0);
        control.host_depth.set(control.yield_depth.replace(u32::MAX));
        match close_unclosed(thread, error)? {
            None if is_closing => Ok(Values::NONE),
            latest => Err(thread.throw(latest.unwrap_or(error))),
        }
    })
}

/// Returns only when the coroutine is closed, or has died.
pub(super) fn fail_in_place(thread: &Thread, error: Value) -> Thrown {
    let context = Context::of(thread.coroutine().expect("only a coroutine fails in place"));
    context.failure.set(thread, context, Some(error));
    thread.holding_memory(|| thread.suspend(Values::NONE)).expect_err("a failed coroutine is never resumed")
}

pub(crate) fn yield_(frame: &Frame) -> Result<Values, Thrown> {
    let thread = frame.thread();
    if is_yieldable(thread, running(thread)) {
        thread.suspend(Values::pop(frame, 1))
    } else {
        Err(refuse_yield(thread))
    }
}

pub fn refuse_yield(thread: &Thread) -> Thrown {
    let place =
        if running(thread) == lua(thread).main { "from outside a coroutine" } else { "across a C-call boundary" };
    runtime_error(thread, format!("attempt to yield {place}"))
}

pub(crate) fn yield_node(nodes: Nodes<'_>) -> &'static dyn Intrinsic {
    nodes.add(Yield {})
}

#[derive(Node)]
struct Yield {}

#[partial]
impl Intrinsic for Yield {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let control = &lua(frame.thread()).control;
        if control.host_depth.get() != control.yield_depth.get() {
            return Ok(Values::DECLINED);
        }
        let values = arguments.take_from(frame, 0);
        frame.truncate(arguments.window());
        frame.thread().suspend(values)
    }
}
