//! A heap type of Pebble's own: a row of floats, whose memory is outside the heap.

use std::cell::Cell;

use perigord_runtime::*;

use super::throw;

#[derive(Fields, Trace)]
struct Buffer(Box<[Cell<f64>]>);
heap_type!(Buffer);

/// `buffer(length)`, which is full of zeros.
pub fn new(frame: &Frame) -> Result<Values, Thrown> {
    let (thread, length) = (frame.thread(), index(frame, 1)?);
    let bytes = length.saturating_mul(size_of::<f64>());
    if !thread.has_room(bytes) {
        return Err(thread.out_of_memory());
    }
    thread.charge(bytes);
    let buffer = thread.alloc_boxed(Buffer(vec![Cell::new(0.0); length].into()));
    Ok(Values::one(Value::host(buffer)))
}

/// `get(buffer, index)`
pub fn get(frame: &Frame) -> Result<Values, Thrown> {
    with_element(frame, |element| Values::one(Value::float(element.get())))
}

/// `put(buffer, index, number)`
pub fn put(frame: &Frame) -> Result<Values, Thrown> {
    let value = frame.argument(3).unwrap_or_default();
    let number = value.as_float().or(value.as_int().map(|int| int as f64));
    let number = number.ok_or_else(|| throw(frame.thread(), "number expected"))?;
    with_element(frame, |element| Values::one(Value::float(element.replace(number))))
}

fn with_element(frame: &Frame, action: impl FnOnce(&Cell<f64>) -> Values) -> Result<Values, Thrown> {
    let buffer = frame.argument(1).and_then(Value::as_host::<Buffer>);
    let buffer = buffer.ok_or_else(|| throw(frame.thread(), "buffer expected"))?;
    buffer.0.get(index(frame, 2)?).map(action).ok_or_else(|| throw(frame.thread(), "index out of range"))
}

fn index(frame: &Frame, position: usize) -> Result<usize, Thrown> {
    let index = frame.argument(position).and_then(Value::as_int).and_then(|int| int.try_into().ok());
    index.ok_or_else(|| throw(frame.thread(), "integer of at least 0 expected"))
}
