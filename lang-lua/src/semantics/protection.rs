//! Catching errors: `pcall`, `xpcall`, and their like for the host.
//!
//! An error runs its message handler where it is raised, so the state only needs to know the nearest handler. On its
//! way up it runs no guest code: to-be-closed variables are collected, and whoever catches the error closes them.

use perigord_runtime::host::Ended;
use perigord_runtime::{
    Arguments, BranchProfile, CallNode, Closure, Frame, Gc, Intrinsic, Node, Nodes, Tag, Thread, Thrown, Value, Values,
    boundary, partial, specialize,
};

use super::{MAX_HOST_DEPTH, bad_argument, call_yieldable, close_value, runtime_error, wrong_argument_type};
use crate::inspect::{IN_PCALL, IN_XPCALL};
use crate::state::lua;

/// Closes what the error passed, and gives the last error that this raised in turn. Fails if the coroutine is itself
/// closed meanwhile.
pub(super) fn close_unclosed(thread: &Thread, error: Value) -> Result<Option<Value>, Thrown> {
    let control = &lua(thread).control;
    if thread.is_stopping() {
        control.unclosed.take();
        return Err(thread.stopped());
    }
    control.has_cleanup.set(false);
    let unclosed = control.unclosed.take();
    thread.with_frame(unclosed.len() + 1, |frame| {
        frame.push(error);
        unclosed.into_iter().rev().for_each(|value| frame.push(value));
        let mut failed = false;
        while frame.top() > 1 {
            let Err(thrown) = close_value(thread, frame.pop(), frame.get(0)) else { continue };
            if control.is_closing.get() || thread.is_stopping() {
                control.unclosed.borrow_mut().extend((1..frame.top()).rev().map(|slot| frame.get(slot)));
                return Err(thrown);
            }
            failed = true;
            frame.set(0, thread.catch(thrown));
            if control.has_cleanup.get() {
                let latest = close_unclosed(thread, frame.get(0)).inspect_err(|_| {
                    control.unclosed.borrow_mut().extend((1..frame.top()).rev().map(|slot| frame.get(slot)));
                })?;
                frame.set(0, latest.unwrap_or(frame.get(0)));
            }
        }
        Ok(failed.then(|| frame.get(0)))
    })
}

#[boundary]
fn catch_with_cleanup(thread: &Thread, thrown: Thrown) -> Result<Value, Thrown> {
    if lua(thread).control.is_closing.get() {
        return Err(thrown);
    }
    let error = thread.catch(thrown);
    Ok(close_unclosed(thread, error)?.unwrap_or(error))
}

/// Starts an error on the main stack that nothing catches, as `os.exit` does to close the state. The coroutines on the way
/// there are left as they are, with their variables unclosed.
#[boundary]
pub(crate) fn start_unwinding(thread: &Thread) -> Thrown {
    let control = &lua(thread).control;
    control.is_exiting.set(thread.coroutine().is_some());
    if control.is_exiting.get() {
        return super::coroutines::fail_in_place(thread, Value::NIL);
    }
    control.is_closing.set(true);
    control.has_cleanup.set(true);
    thread.throw(Value::NIL)
}

/// Must follow a coroutine's failure. It fails itself if that was no error for the resumer to see, but a stop or an exit.
#[partial]
#[inline(always)]
pub(crate) fn check_catchable(thread: &Thread) -> Result<(), Thrown> {
    if thread.is_stopping() {
        return Err(thread.stopped());
    }
    if lua(thread).control.is_exiting.get() {
        return Err(start_unwinding(thread));
    }
    Ok(())
}

/// Closes the variables that such an error passed. Their own errors have nowhere to go.
#[cfg(feature = "standalone")]
pub(crate) fn finish_unwinding(thread: &Thread, thrown: Thrown) {
    lua(thread).control.is_closing.set(false);
    let _ = catch_with_cleanup(thread, thrown);
}

/// Runs `body` under a message handler, which may be nil, and gives its result or its error's value.
///
/// The outer error is a stop, or a coroutine being closed while it waits inside `body`; pass it on.
pub fn protect<T>(
    thread: &Thread,
    handler: Value,
    body: impl FnOnce() -> Result<T, Thrown>,
) -> Result<Result<T, Value>, Thrown> {
    let control = &lua(thread).control;
    thread.with_frame(1, |frame| {
        frame.push(control.handler.replace(handler));
        let result = match body() {
            Ok(value) => Ok(Ok(value)),
            Err(thrown) => catch_with_cleanup(thread, thrown).map(Err),
        };
        control.handler.set(frame.get(0));
        result
    })
}

/// [`protect`] for a call from the host, which is where a stop ends. Any ending but a return goes to `ended`.
#[inline(always)]
pub(crate) fn protect_for_host(
    thread: &Thread,
    ended: &mut Option<Ended>,
    body: impl FnOnce() -> Result<Values, Thrown>,
) -> Values {
    let (lua, control) = (lua(thread), &lua(thread).control);
    let (depth, outer) = (control.protected_depth.get(), control.handler.replace(lua.trace_recorder.get()));
    let run = || match body() {
        Ok(values) if !thread.is_stopping() => values,
        result => catch_for_host(thread, result.err(), depth).split(ended),
    };
    let values = if outer.is_reference() { holding(thread, outer, run) } else { run() };
    control.handler.set(outer);
    values
}

#[cold]
#[inline(never)]
fn holding(thread: &Thread, value: Value, body: impl FnOnce() -> Values) -> Values {
    thread.with_frame(1, |frame| {
        frame.push(value);
        body()
    })
}

#[cold]
fn catch_for_host(thread: &Thread, thrown: Option<Thrown>, depth: u32) -> Ended {
    let control = &lua(thread).control;
    let caught = thrown.and_then(|thrown| catch_with_cleanup(thread, thrown).ok());
    control.protected_depth.set(depth);
    if thread.is_stopping() {
        thread.stopped();
        control.unclosed.take();
        return Ended::Unwinding;
    }
    caught.map_or(Ended::Unwinding, Ended::Failed)
}

/// Starts a protected call, whose outer handler waits in `slot`. Gives the number of those that it is inside.
#[partial]
#[inline(always)]
fn begin(frame: &Frame, slot: usize, handler: Value) -> u32 {
    let control = &lua(frame.thread()).control;
    frame.set(slot, control.handler.replace(handler));
    control.protected_depth.replace(control.protected_depth.get() + 1)
}

/// Ends that call with its `results`, pops the slots from `slot` up, and gives what `pcall` returns.
#[partial]
#[inline(always)]
fn end(frame: &Frame, slot: usize, depth: u32, succeeded: bool, results: Values) -> Values {
    let control = &lua(frame.thread()).control;
    control.handler.set(frame.get(slot));
    control.protected_depth.set(depth);
    frame.truncate(slot);
    frame.push(Value::bool(succeeded));
    Values::pop_with(frame, slot, results)
}

/// Calls the value in slot 1 with the slots from `first` up.
fn protected_call(frame: &Frame, handler: Value, first: usize) -> Result<Values, Thrown> {
    let (thread, arguments) = (frame.thread(), Values::pop(frame, first));
    thread.with_frame(1, |held| {
        held.push(Value::NIL);
        let depth = begin(held, 0, handler);
        let ending = match depth {
            ..MAX_HOST_DEPTH => call_yieldable(thread, frame.get(1), &[], arguments),
            _ => Err(runtime_error(thread, "C stack overflow")),
        };
        let results = ending.or_else(|thrown| catch_with_cleanup(thread, thrown).map(Values::one))?;
        Ok(end(held, 0, depth, ending.is_ok(), results))
    })
}

pub(crate) fn pcall(frame: &Frame) -> Result<Values, Thrown> {
    if frame.argument_count() == 0 {
        return Err(bad_argument(frame.thread(), 1, "value expected"));
    }
    protected_call(frame, Value::NIL, 2)
}

pub(crate) fn xpcall(frame: &Frame) -> Result<Values, Thrown> {
    match frame.argument(2) {
        Some(handler) if handler.tag() == Tag::Function => protected_call(frame, handler, 3),
        other => Err(wrong_argument_type(frame.thread(), 2, "function", other)),
    }
}

pub(crate) fn pcall_node(nodes: Nodes<'_>) -> &'static dyn Intrinsic {
    nodes.add(ProtectedCall { mark: IN_PCALL, cases: Default::default() })
}

pub(crate) fn xpcall_node(nodes: Nodes<'_>) -> &'static dyn Intrinsic {
    nodes.add(ProtectedCall { mark: IN_XPCALL, cases: Default::default() })
}

/// `pcall` or `xpcall` in its caller's frame, so that the callee can be inlined. A mark on the site makes a stack walk
/// show the built-in all the same.
#[derive(Node)]
struct ProtectedCall {
    mark: u32,
    cases: ProtectedCases,
}

#[derive(Node)]
struct InnerCall {
    site: u32,
    call: CallNode,
    cleans_up: BranchProfile,
}

#[specialize(cases = ProtectedCases, intrinsic)]
impl ProtectedCall {
    /// The slot of the last argument that is not passed on: the callee, or the handler.
    #[inline(always)]
    fn last_own(&self, arguments: Arguments) -> usize {
        arguments.window() + if self.mark == IN_PCALL { 1 } else { 2 }
    }

    #[case(guard = frame.top() > self.last_own(arguments) && arguments.site() & (IN_PCALL | IN_XPCALL) == 0)]
    #[case(child(inner: InnerCall = {
        let site = arguments.site() | self.mark;
        InnerCall { site, call: CallNode::new(site), cleans_up: BranchProfile::default() }
    }))]
    fn function(
        &self,
        frame: &Frame,
        arguments: Arguments,
        callee: Gc<Closure>,
        inner: &InnerCall,
    ) -> Result<Values, Thrown> {
        let (thread, window, callee_slot) = (frame.thread(), arguments.window(), self.last_own(arguments));
        let control = &lua(thread).control;
        let handler = if self.mark == IN_PCALL { Value::NIL } else { frame.get(callee_slot) };
        if self.mark == IN_XPCALL && handler.tag() != Tag::Function || control.protected_depth.get() >= MAX_HOST_DEPTH {
            return Ok(Values::DECLINED);
        }
        frame.set(callee_slot, Value::function(callee));
        let depth = begin(frame, window, handler);
        let thrown = match inner.call.call_all(frame, callee_slot, callee, arguments.rest()) {
            Ok(results) => return Ok(end(frame, window, depth, true, results)),
            Err(thrown) => thrown,
        };
        frame.truncate(window + 1);
        let error = if control.has_cleanup.get() {
            inner.cleans_up.enter();
            frame.at(inner.site);
            catch_with_cleanup(thread, thrown)?
        } else {
            thread.catch(thrown)
        };
        Ok(end(frame, window, depth, false, Values::one(error)))
    }
}
