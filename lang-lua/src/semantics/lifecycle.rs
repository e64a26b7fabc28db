//! The end of a value's life: `__close`, `__gc`, and the warnings that stand in for a finalizer's errors.

use perigord_runtime::{Thread, Thrown, Value, boundary};

use super::{call_handler, metamethod, protect};
use crate::event::Event;
use crate::state::lua;

#[boundary]
pub(crate) fn close_value(thread: &Thread, value: Value, error: Value) -> Result<(), Thrown> {
    call_handler(thread, metamethod(thread, value, Event::Close), &[value, error]).map(drop)
}

/// Leaves a to-be-closed value to whoever catches the error in flight.
#[boundary(writes)]
pub(crate) fn defer_close(thread: &Thread, value: Value) {
    let control = &lua(thread).control;
    control.unclosed.borrow_mut().push(value);
    control.has_cleanup.set(true);
}

pub(crate) fn finalize(thread: &Thread, object: Value) {
    let (lua, finalizer) = (lua(thread), metamethod(thread, object, Event::Gc));
    if finalizer.is_nil() {
        return;
    }
    let run = || thread.call(lua.trampolines.finalizer, &[finalizer, object]);
    if let Ok(Err(error)) = lua.control.context.get().hook.muted(|| protect(thread, Value::NIL, run)) {
        let text =
            error.as_str().map_or_else(|| b"error object is not a string".to_vec(), |text| text.bytes().to_vec());
        warn(thread, &[b"error in __gc (", &text[..], b")"].concat());
    }
}

pub fn set_warnings(thread: &Thread, enabled: bool) {
    lua(thread).warns.set(enabled);
}

/// Writes a whole warning to standard error, if warnings are on.
pub fn warn(thread: &Thread, message: &[u8]) {
    if lua(thread).warns.get() {
        // There is nowhere left to report that standard error is closed.
        let _ = lua(thread).library.files.stderr.borrow_mut().write(&[b"Lua warning: ", message, b"\n"].concat());
    }
}
