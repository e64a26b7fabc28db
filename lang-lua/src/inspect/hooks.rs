//! Debug hooks: setting them, and calling them for the events that probes report.

use perigord_runtime::host::HookTriggers;
use perigord_runtime::{
    CallTarget, Closure, Coroutine, Gc, Nodes, Object, Str, Thread, Thrown, Value, Values, Variable, Weak, boundary,
    partial, with_probability,
};

use super::marks::Step;
use super::{Level, Prototype, Trampoline, level, levels};
use crate::state::{Context, HookState, lua, running};
use crate::syntax::tree::NO_LINE;

pub(crate) const ON_CALL: u8 = HookState::ON_CALL;
pub(crate) const ON_RETURN: u8 = HookState::ON_RETURN;
pub(crate) const ON_LINE: u8 = HookState::ON_LINE;
const ON_COUNT: u8 = HookState::ON_COUNT;

/// In the order of their numbers in C.
#[derive(Clone, Copy)]
enum Occasion {
    Call,
    Return,
    Line,
    Count,
    TailCall,
}

#[derive(Clone, Copy)]
pub enum Hook {
    Function(Value),
    /// It is called with the number of the event and the line, and its frame is hidden.
    External(Gc<Closure>),
    /// The function that `debug.sethook` gave last.
    Earlier,
}

/// The line of a function that has just started or has just jumped back, for which any line is new.
pub(crate) const NO_LINE_YET: u64 = u32::MAX as u64;
/// Set beside the line between the end of a `for` body and the next line event.
const AFTER_FOR_BODY: u64 = 1 << 32;
/// Set beside the line between a jump and the next operation.
const AFTER_JUMP: u64 = 1 << 33;

fn names(thread: &Thread) -> &[Gc<Str>; 6] {
    let names = ["_HOOKKEY", "call", "return", "line", "count", "tail call"];
    lua(thread).hooks.names.get_or_init(|| names.map(|name| Str::new(thread, name)))
}

fn hook_table(thread: &Thread) -> Gc<Object> {
    let (registry, key) = (lua(thread).registry, names(thread)[0]);
    registry.get_str(key).as_object().unwrap_or_else(|| {
        let (table, metatable) = (Object::new(thread), Object::new(thread));
        metatable.define(thread, "__mode", Value::str(Str::new(thread, "k")));
        table.set_class(thread, Some(metatable));
        registry.set(thread, Value::str(key), Value::object(table));
        table
    })
}

/// The function, the events and the period of a coroutine's hook.
pub fn get(thread: &Thread, coroutine: Gc<Coroutine>) -> Option<(Hook, u8, u32)> {
    let state = &Context::of(coroutine).hook;
    let mask = Some(state.mask.get()).filter(|&mask| mask != 0)?;
    let function = || Hook::Function(hook_table(thread).get(Value::host(coroutine)));
    Some((state.external.get().map_or_else(function, Hook::External), mask, state.period.get()))
}

/// With no event and no period, the hook is removed. Returns whether this call put the probes in.
pub fn set(thread: &Thread, coroutine: Gc<Coroutine>, hook: Hook, events: u8, period: u32) -> bool {
    let context = Context::of(coroutine);
    let (hooks, state) = (&lua(thread).hooks, &context.hook);
    let mask = events | if period > 0 { ON_COUNT } else { 0 };
    if mask == 0 && state.mask.get() == 0 {
        return false;
    }
    hooks.set_mask(thread, state, mask);
    state.external.set(thread, context, None);
    match hook {
        Hook::Function(function) => hook_table(thread).set(thread, Value::host(coroutine), function),
        Hook::External(function) => state.external.set(thread, context, Some(function).filter(|_| mask != 0)),
        Hook::Earlier => {}
    }
    state.period.set(period);
    state.countdown.set(period);
    if events != 0 {
        let line =
            levels(thread, Some(&coroutine)).find(|level| level.prototype().is_some()).and_then(|level| level.line());
        state.line.set(line.map_or(NO_LINE_YET, u64::from));
    }

    if hooks.is_instrumented.replace(true) {
        return false;
    }
    hooks.targets.take().iter().filter_map(Weak::get).for_each(|target| (hooks.instrument)(thread, target));
    let has_nodes = |target: &Gc<CallTarget>| Prototype::of(target).is_some_and(|lua| lua.sites.get().is_some());
    thread.collector().targets().into_iter().filter(has_nodes).for_each(|target| (hooks.instrument)(thread, target));
    true
}

/// See [`Embedded::set_hook`](perigord_runtime::host::Embedded::set_hook).
pub(crate) fn set_for_host(thread: &Thread, coroutine: Gc<Coroutine>, hook: Value, when: HookTriggers) {
    let target = Nodes::new(thread, "[host]").native_target("hook", 1, |frame| {
        let (thread, control) = (frame.thread(), &lua(frame.thread()).control);
        let Some(hook) = frame.function().capture(0).get().as_function() else { return Ok(Values::NONE) };
        if thread.call(hook, &[1, 2].map(|number| frame.argument(number).unwrap_or_default()))?.first().is_truthy()
            && control.host_depth == control.yield_depth
        {
            thread.suspend(Values::NONE)?;
        }
        Ok(Values::NONE)
    });
    target.set_data(Trampoline::Hook);
    let caller = Closure::new(thread, target);
    caller.initialize(0, Variable::constant(thread, hook));
    let events = [(when.on_calls, ON_CALL), (when.on_returns, ON_RETURN), (when.every_line, ON_LINE)];
    let events = events.iter().filter(|(is_wanted, _)| *is_wanted).map(|(_, bit)| bit).sum();
    set(thread, coroutine, Hook::External(caller), events, when.every_nth_step);
}

/// Gives a new coroutine the running one's hook, if C or the host set that.
#[inline]
pub(crate) fn inherit(thread: &Thread, heir: Gc<Context>) {
    let (hooks, state) = (&lua(thread).hooks, &context(thread).hook);
    if let Some(function) = state.external.get() {
        heir.hook.external.set(thread, heir, Some(function));
        hooks.set_mask(thread, &heir.hook, state.mask.get());
        [&heir.hook.period, &heir.hook.countdown].iter().for_each(|count| count.set(state.period.get()));
    }
}

#[partial]
#[inline(always)]
fn context(thread: &Thread) -> Gc<Context> {
    lua(thread).control.context.get()
}

fn fire(thread: &Thread, occasion: Occasion, line: Value) -> Result<(), Thrown> {
    let state = &context(thread).hook;
    if let Some(hook) = state.external.get() {
        return state.muted(|| thread.call(hook, &[Value::int(occasion as i64), line])).map(drop);
    }
    let hook = hook_table(thread).get(Value::host(running(thread)));
    let arguments = [hook, Value::str(names(thread)[1 + occasion as usize]), line];
    state.muted(|| thread.call(lua(thread).trampolines.hook(thread), &arguments)).map(drop)
}

/// Whether the running coroutine has a hook for calls, returns or lines.
#[partial]
#[inline(always)]
pub(crate) fn is_tracing(thread: &Thread) -> bool {
    lua(thread).hooks.are_active() && context(thread).hook.mask.get() & HookState::TRACING != 0
}

#[partial]
#[inline]
pub(crate) fn on_step(thread: &Thread, step: Step, line: u32) -> Result<(), Thrown> {
    let state = &context(thread).hook;
    let last = state.line.get();
    let (next, runs) = match step {
        Step::Operation => (line as u64, true),
        Step::Jump if last & AFTER_JUMP == 0 => (line as u64 | AFTER_JUMP, true),
        Step::Jump | Step::Branch => (last | AFTER_JUMP, false),
        Step::Back => (NO_LINE_YET, false),
        Step::Arrival => (line as u64, false),
    };
    state.line.set(next);
    if !runs || last as u32 == line || !state.hears(ON_LINE) {
        return Ok(());
    }
    on_line(thread, line)
}

#[boundary]
fn on_line(thread: &Thread, line: u32) -> Result<(), Thrown> {
    fire(thread, Occasion::Line, if line == NO_LINE { Value::NIL } else { Value::int(line.into()) })
}

/// Counts some ticks, unless one of them would call the hook. Then they are left to [`on_ticks`].
#[partial]
#[inline(always)]
pub(crate) fn count_quietly(thread: &Thread, ticks: u32) -> bool {
    if !lua(thread).hooks.counters.exists() {
        return true;
    }
    let state = &context(thread).hook;
    if !state.hears(ON_COUNT) {
        return true;
    }
    let left = state.countdown.get();
    if with_probability(left > ticks, 0.99) {
        state.countdown.set(left - ticks);
        return true;
    }
    false
}

#[boundary]
pub(crate) fn on_ticks(thread: &Thread, ticks: u32) -> Result<(), Thrown> {
    let state = &context(thread).hook;
    for _ in 0..ticks {
        if state.hears(ON_COUNT) && state.countdown.replace(state.countdown.get() - 1) == 1 {
            state.countdown.set(state.period.get());
            fire(thread, Occasion::Count, Value::NIL)?;
        }
    }
    Ok(())
}

#[partial]
#[inline(always)]
pub(crate) fn exchange_line(thread: &Thread, line: u64) -> u64 {
    context(thread).hook.line.replace(line)
}

/// It is not known yet whether a jump back follows.
#[partial]
#[inline(always)]
pub(crate) fn after_for_body(thread: &Thread) {
    let line = &context(thread).hook.line;
    line.set(line.get() | AFTER_FOR_BODY);
}

#[partial]
#[inline(always)]
pub(crate) fn on_for_body(thread: &Thread) {
    let line = &context(thread).hook.line;
    if line.get() & AFTER_FOR_BODY != 0 {
        line.set(NO_LINE_YET);
    }
}

#[partial]
#[inline(always)]
pub(crate) fn on_call(thread: &Thread) -> Result<(), Thrown> {
    if context(thread).hook.hears(ON_CALL) { report_call(thread) } else { Ok(()) }
}

#[boundary]
fn report_call(thread: &Thread) -> Result<(), Thrown> {
    let state = &context(thread).hook;
    let is_tail = level(thread, None, 0).as_ref().is_some_and(Level::is_tail_called);
    state.is_in_call_event.set(true);
    let result = fire(thread, if is_tail { Occasion::TailCall } else { Occasion::Call }, Value::NIL);
    state.is_in_call_event.set(false);
    result
}

/// Keeps `results` alive.
#[partial]
#[inline(always)]
pub(crate) fn on_return(thread: &Thread, results: Values) -> Result<(), Thrown> {
    if context(thread).hook.hears(ON_RETURN) { report_return(thread, results) } else { Ok(()) }
}

#[boundary]
fn report_return(thread: &Thread, results: Values) -> Result<(), Thrown> {
    let context = context(thread);
    context.hook.results.set(thread, context, Some(results));
    let result = fire(thread, Occasion::Return, Value::NIL);
    context.hook.results.set(thread, context, None);
    result
}

#[boundary]
pub(crate) fn on_builtin_return(thread: &Thread, results: Values) -> Result<(), Thrown> {
    let state = &context(thread).hook;
    if state.hears(ON_RETURN) {
        on_return(thread, results)?;
        state.owes_return.set(level(thread, None, 0).as_ref().is_some_and(Level::is_called_by_return));
    }
    Ok(())
}

/// A built-in does not replace the function that calls it in a `return`, so that function returns after all.
#[partial]
#[inline(always)]
pub(crate) fn on_tail_return(thread: &Thread, results: Values) -> Result<(), Thrown> {
    if context(thread).hook.owes_return.replace(false) { on_return(thread, results) } else { Ok(()) }
}
