//! What operations on long strings and lists count for towards the limits: see [`Thread::allows`].

use perigord_runtime::{Frame, Gc, Str, Thread, Thrown, Value, Values, boundary, partial, transfer_to_interpreter};

/// Whoever takes a list may copy it, with no safepoint. One that is longer than this goes through [`before_copying`].
pub(crate) const SHORT_LIST: usize = 64;

/// The work of hashing a value, or of reading it as a numeral.
#[partial]
#[inline(always)]
pub(crate) fn text_length(value: Value) -> usize {
    match value.as_str() {
        Some(text) => text.len(),
        None => 0,
    }
}

/// The work of asking whether two values are equal.
#[partial]
#[inline(always)]
pub(crate) fn equality_work(left: Value, right: Value) -> usize {
    let length = text_length(left);
    if length == text_length(right) { length } else { 0 }
}

/// Comes before a node uses a computed key.
#[partial]
#[inline(always)]
pub(crate) fn count_key(frame: &Frame, site: u32, key: Value) -> Result<(), Thrown> {
    if frame.thread().counts_work() {
        return frame.work(site, text_length(key));
    }
    Ok(())
}

/// Comes before a case compares strings. In compiled code, the path that fails shrinks to a guard.
#[partial]
#[inline(always)]
pub(crate) fn count_comparison(
    thread: &Thread,
    left: Gc<Str>,
    right: Gc<Str>,
    is_equality: bool,
) -> Result<(), Thrown> {
    if thread.counts_work()
        && (!is_equality || left.len() == right.len())
        && !thread.allows(left.len().min(right.len()))
    {
        transfer_to_interpreter();
        return Err(thread.stopped());
    }
    Ok(())
}

/// Whether an intrinsic should decline this operand, and so leave the counting to its built-in.
#[partial]
#[inline(always)]
pub(crate) fn needs_counting(thread: &Thread, operand: Value) -> bool {
    thread.counts_work() && text_length(operand) > perigord_runtime::MAX_SHORT_STRING
}

/// [`Thread::allows`], as an error.
#[inline(always)]
pub(crate) fn count_work(thread: &Thread, units: usize) -> Result<(), Thrown> {
    if thread.allows(units) { Ok(()) } else { Err(thread.stopped()) }
}

/// A safepoint, which also counts the copying of a list and asks for its room.
#[boundary]
pub(crate) fn before_copying(thread: &Thread, list: Values) -> Result<(), Thrown> {
    count_work(thread, list.len())?;
    thread.with_frame(1, |held| {
        held.push(list.to_slot());
        held.poll()
    })?;
    if thread.has_room(list.len() * size_of::<Value>()) { Ok(()) } else { Err(thread.out_of_memory()) }
}
