//! Debug hooks: setting them, and calling them for the events that probes report.

use perigord_runtime::{CallTarget, Coroutine, Gc, Object, Str, Thread, Thrown, Value, Values, Weak, boundary};

use super::marks::Step;
use super::{Prototype, levels};
use crate::state::{Context, lua, running};
use crate::syntax::tree::NO_LINE;

pub(crate) const ON_CALL: u8 = 1;
pub(crate) const ON_RETURN: u8 = 2;
pub(crate) const ON_LINE: u8 = 4;
const ON_COUNT: u8 = 8;

/// The line of a function that has just started or has just jumped back, for which any line is new.
pub(crate) const NO_LINE_YET: u64 = u32::MAX as u64;
/// Set beside the line between the end of a `for` body and the next line event.
const AFTER_FOR_BODY: u64 = 1 << 32;
/// Set beside the line between a jump and the next operation.
const AFTER_JUMP: u64 = 1 << 33;

fn hook_table(thread: &Thread) -> Gc<Object> {
    let (registry, key) = (lua(thread).registry, Str::new(thread, "_HOOKKEY"));
    registry.get_str(key).as_object().unwrap_or_else(|| {
        let (table, metatable) = (Object::new(thread), Object::new(thread));
        metatable.define(thread, "__mode", Value::str(Str::new(thread, "k")));
        table.set_class(thread, Some(metatable));
        registry.set(thread, Value::str(key), Value::object(table));
        table
    })
}

/// The function, the events and the period of a coroutine's hook.
pub(crate) fn get(thread: &Thread, coroutine: Gc<Coroutine>) -> Option<(Value, u8, u32)> {
    let state = &Context::of(coroutine).hook;
    let mask = Some(state.mask.get()).filter(|&mask| mask != 0)?;
    Some((hook_table(thread).get(Value::host(coroutine)), mask, state.period.get()))
}

/// What `debug.sethook` does; it must be the running function. With no event and no period, the hook is removed.
pub(crate) fn set(
    thread: &Thread,
    coroutine: Gc<Coroutine>,
    hook: Value,
    events: u8,
    period: u32,
) -> Result<(), Thrown> {
    let (hooks, state) = (&lua(thread).hooks, &Context::of(coroutine).hook);
    let mask = events | if period > 0 { ON_COUNT } else { 0 };
    let was_hooked = state.mask.replace(mask) != 0;
    if mask == 0 && !was_hooked {
        return Ok(());
    }
    hook_table(thread).set(thread, Value::host(coroutine), hook);
    state.period.set(period);
    state.countdown.set(period);
    let line =
        levels(thread, Some(&coroutine)).find(|level| level.prototype().is_some()).and_then(|level| level.line());
    state.line.set(line.map_or(NO_LINE_YET, u64::from));

    let hooked = hooks.hooked_coroutines.get() + usize::from(mask != 0) - usize::from(was_hooked);
    hooks.hooked_coroutines.set(hooked);
    if hooks.are_active() != (hooked > 0) {
        hooks.active.set(thread, hooked > 0);
        thread.enable_intrinsics(hooked == 0);
    }
    if hooks.is_instrumented.replace(true) {
        return Ok(());
    }
    hooks.targets.take().iter().filter_map(Weak::get).for_each(|target| (hooks.instrument)(thread, target));
    let has_nodes = |target: &Gc<CallTarget>| Prototype::of(target).is_some_and(|lua| lua.sites.get().is_some());
    thread.collector().targets().into_iter().filter(has_nodes).for_each(|target| (hooks.instrument)(thread, target));
    // This call began before there was a node to report its end.
    on_builtin_return(thread, Values::NONE)
}

fn context(thread: &Thread) -> Gc<Context> {
    lua(thread).control.context.get()
}

fn fire(thread: &Thread, event: &str, line: Value) -> Result<(), Thrown> {
    let hook = hook_table(thread).get(Value::host(running(thread)));
    let arguments = [hook, Value::str(Str::new(thread, event)), line];
    context(thread).hook.muted(|| thread.call(lua(thread).trampolines.hook, &arguments)).map(drop)
}

#[boundary]
pub(crate) fn on_step(thread: &Thread, step: Step, line: u32) -> Result<(), Thrown> {
    let state = &context(thread).hook;
    let last = state.line.get();
    let (next, runs) = match step {
        Step::Operation => (line.into(), true),
        Step::Jump if last & AFTER_JUMP == 0 => (u64::from(line) | AFTER_JUMP, true),
        Step::Jump | Step::Branch => (last | AFTER_JUMP, false),
        Step::Back => (NO_LINE_YET, false),
        Step::Arrival => (line.into(), false),
    };
    state.line.set(next);
    if !runs || last as u32 == line || !state.hears(ON_LINE) {
        return Ok(());
    }
    fire(thread, "line", if line == NO_LINE { Value::NIL } else { Value::int(line.into()) })
}

#[boundary]
pub(crate) fn on_ticks(thread: &Thread, ticks: u32) -> Result<(), Thrown> {
    let state = &context(thread).hook;
    for _ in 0..ticks {
        if state.hears(ON_COUNT) && state.countdown.replace(state.countdown.get() - 1) == 1 {
            state.countdown.set(state.period.get());
            fire(thread, "count", Value::NIL)?;
        }
    }
    Ok(())
}

#[boundary(writes)]
pub(crate) fn exchange_line(thread: &Thread, line: u64) -> u64 {
    context(thread).hook.line.replace(line)
}

/// It is not known yet whether a jump back follows.
#[boundary(writes)]
pub(crate) fn after_for_body(thread: &Thread) {
    let line = &context(thread).hook.line;
    line.set(line.get() | AFTER_FOR_BODY);
}

#[boundary(writes)]
pub(crate) fn on_for_body(thread: &Thread) {
    let line = &context(thread).hook.line;
    if line.get() & AFTER_FOR_BODY != 0 {
        line.set(NO_LINE_YET);
    }
}

#[boundary]
pub(crate) fn on_call(thread: &Thread) -> Result<(), Thrown> {
    let state = &context(thread).hook;
    if !state.hears(ON_CALL) {
        return Ok(());
    }
    let is_tail = levels(thread, None).next().is_some_and(|level| level.is_tail_called());
    state.is_in_call_event.set(true);
    let result = fire(thread, if is_tail { "tail call" } else { "call" }, Value::NIL);
    state.is_in_call_event.set(false);
    result
}

/// Keeps `results` alive.
#[boundary]
pub(crate) fn on_return(thread: &Thread, results: Values) -> Result<(), Thrown> {
    let context = context(thread);
    if !context.hook.hears(ON_RETURN) {
        return Ok(());
    }
    context.hook.results.set(thread, context, Some(results));
    let result = fire(thread, "return", Value::NIL);
    context.hook.results.set(thread, context, None);
    result
}

pub(crate) fn on_builtin_return(thread: &Thread, results: Values) -> Result<(), Thrown> {
    let state = &context(thread).hook;
    if state.hears(ON_RETURN) {
        on_return(thread, results)?;
        state.owes_return.set(levels(thread, None).next().is_some_and(|level| level.is_called_by_return()));
    }
    Ok(())
}

/// A built-in does not replace the function that calls it in a `return`, so that function returns after all.
#[boundary]
pub(crate) fn on_tail_return(thread: &Thread, results: Values) -> Result<(), Thrown> {
    if context(thread).hook.owes_return.take() { on_return(thread, results) } else { Ok(()) }
}
