//! The end of a value's life: `__close`, `__gc`, and the warnings that stand in for a finalizer's errors.

use perigord_runtime::{Thread, Thrown, Value, boundary};

use super::{call_handler, metamethod, protect};
use crate::event::Event;
use crate::state::{extension, lua};

#[boundary]
pub fn close_value(thread: &Thread, value: Value, error: Value) -> Result<(), Thrown> {
    call_handler(thread, metamethod(thread, value, Event::Close), &[value, error]).map(drop)
}

/// Leaves a to-be-closed value to whoever catches the error in flight.
#[boundary(writes)]
pub fn defer_close(thread: &Thread, value: Value) {
    let control = &lua(thread).control;
    control.unclosed.borrow_mut().push(value);
    control.has_cleanup.set(true);
}

pub(crate) fn finalize(thread: &Thread, object: Value) {
    let (lua, finalizer) = (lua(thread), metamethod(thread, object, Event::Gc));
    if finalizer.is_nil() {
        return;
    }
    let run = || thread.call(lua.trampolines.finalizer(thread), &[finalizer, object]);
    if let Ok(Err(error)) = lua.control.context.get().hook.muted(|| protect(thread, Value::NIL, run)) {
        let text =
            error.as_str().map_or_else(|| b"error object is not a string".to_vec(), |text| text.bytes().to_vec());
        let message = [b"error in __gc (", &text[..], b")"].concat();
        // A warning function's own error has nowhere to go.
        let _ = protect(thread, Value::NIL, || warn(thread, &message, false));
    }
}

pub fn set_warnings(thread: &Thread, enabled: bool) {
    lua(thread).warns.set(enabled);
}

/// Passes a piece of a warning to C's warning function, or else to the standard one. That obeys `@on` and `@off`, and writes
/// to standard error.
pub fn warn(thread: &Thread, piece: &[u8], continues: bool) -> Result<(), Thrown> {
    if extension(thread).map_or(Ok(false), |extension| extension.warn(piece, continues))? {
        return Ok(());
    }
    let lua = lua(thread);
    let is_first = !lua.warning_continues.replace(continues);
    match piece.strip_prefix(b"@").filter(|_| is_first && !continues) {
        Some(b"on") => lua.warns.set(true),
        Some(b"off") => lua.warns.set(false),
        None if lua.warns.get() => {
            let (before, after) = (if is_first { "Lua warning: " } else { "" }, if continues { "" } else { "\n" });
            // There is nowhere left to report that standard error is closed.
            let _ = lua.library.files.stderr.borrow_mut().write(&[before.as_bytes(), piece, after.as_bytes()].concat());
        }
        _ => {}
    }
    Ok(())
}
