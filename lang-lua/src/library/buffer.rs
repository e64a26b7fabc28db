//! Most strings that the library builds are small, and allocating room to build them in would cost more than the
//! building. So one vector is lent out again and again.

use std::mem;
use std::ops::{Deref, DerefMut};

use perigord_runtime::{MAX_STRING_LENGTH, Str, Thread, Value};

use super::call::{Fault, Outcome, as_number, ensure_room};
use crate::state::library::State;

/// A vector that has grown beyond this many bytes is freed rather than kept.
const MAX_KEPT_CAPACITY: usize = 1 << 16;

pub struct Buffer<'a> {
    thread: &'a Thread,
    bytes: Vec<u8>,
    /// What it counts for towards the limit on memory.
    counted: usize,
}

impl<'a> Buffer<'a> {
    #[inline]
    pub fn new(thread: &'a Thread) -> Self {
        Buffer { thread, bytes: State::of(thread).spare_bytes.take(), counted: 0 }
    }

    /// Makes room for more bytes, unless the string would be too long or memory is short.
    #[inline]
    pub fn make_room(&mut self, more: usize) -> Outcome<()> {
        if more <= self.bytes.capacity().min(MAX_STRING_LENGTH).saturating_sub(self.bytes.len()) {
            Ok(())
        } else {
            self.grow(more)
        }
    }

    #[inline(never)]
    fn grow(&mut self, more: usize) -> Outcome<()> {
        if more > MAX_STRING_LENGTH.saturating_sub(self.bytes.len()) {
            return Err(Fault::new("resulting string too large"));
        }
        let length = self.bytes.len() + more;
        ensure_room(self.thread, length)?;
        self.thread.resize_buffer(mem::replace(&mut self.counted, length), length);
        self.bytes.try_reserve(more).map_err(|_| Fault::NoRoom)
    }

    #[inline]
    pub fn append(&mut self, bytes: &[u8]) -> Outcome<()> {
        self.make_room(bytes.len())?;
        // Copying a few bytes is cheaper than calling `memcpy`.
        match *bytes {
            [] => {}
            [a] => self.bytes.push(a),
            [a, b] => self.bytes.extend_from_slice(&[a, b]),
            [a, b, c] => self.bytes.extend_from_slice(&[a, b, c]),
            _ => self.bytes.extend_from_slice(bytes),
        }
        Ok(())
    }

    /// Appends a string or a number. Returns false for anything else.
    #[inline(always)]
    pub fn append_value(&mut self, value: Value) -> Outcome<bool> {
        match (value.as_str(), as_number(value)) {
            (Some(string), _) => self.append(string.bytes())?,
            (_, Some(number)) => {
                self.make_room(crate::semantics::MAX_NUMERAL)?;
                number.write(&mut self.bytes);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    #[inline]
    pub fn finish(mut self) -> Outcome<Value> {
        if self.bytes.len() > MAX_STRING_LENGTH {
            return Err(Fault::new("resulting string too large"));
        }
        self.thread.resize_buffer(mem::take(&mut self.counted), 0);
        ensure_room(self.thread, self.bytes.len())?;
        Ok(Value::str(Str::new(self.thread, &self.bytes)))
    }
}

impl Deref for Buffer<'_> {
    type Target = Vec<u8>;

    fn deref(&self) -> &Vec<u8> {
        &self.bytes
    }
}

impl DerefMut for Buffer<'_> {
    fn deref_mut(&mut self) -> &mut Vec<u8> {
        &mut self.bytes
    }
}

impl Drop for Buffer<'_> {
    #[inline]
    fn drop(&mut self) {
        self.thread.resize_buffer(self.counted, 0);
        // Counting here includes the work of a built-in that fails. A stop is noticed as the built-in ends.
        self.thread.allows(self.bytes.len());
        if self.bytes.capacity() <= MAX_KEPT_CAPACITY {
            self.bytes.clear();
            State::of(self.thread).spare_bytes.set(mem::take(&mut self.bytes));
        }
    }
}
