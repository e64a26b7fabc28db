//! The values of one coroutine's C functions. Each has a frame, which starts where the one below ends.

use std::cell::{Cell, UnsafeCell};
use std::ffi::c_int;

use perigord_runtime::{Thread, Trace, Tracer, Value, Values};

/// A position counts from the bottom of the whole stack. An index is C's, and counts from an end of the newest frame.
#[derive(Default)]
pub struct Stack {
    values: UnsafeCell<Vec<Value>>,
    base: Cell<usize>,
}

impl Stack {
    /// `access` must run no code of the guest's or of C's.
    #[inline(always)]
    fn with<R>(&self, access: impl FnOnce(&mut Vec<Value>) -> R) -> R {
        // SAFETY: no method here calls another from within `access`, or lets the reference out.
        access(unsafe { &mut *self.values.get() })
    }

    #[inline(always)]
    pub fn top(&self) -> usize {
        self.with(|values| values.len())
    }

    #[inline(always)]
    pub fn base(&self) -> usize {
        self.base.get()
    }

    /// The number of values in the frame.
    #[inline(always)]
    pub fn height(&self) -> usize {
        self.top() - self.base()
    }

    /// Starts a frame. Gives what [`Stack::close`] needs.
    #[inline(always)]
    pub fn open(&self) -> usize {
        self.base.replace(self.top())
    }

    #[inline(always)]
    pub fn close(&self, outer: usize) {
        self.truncate(self.base.replace(outer));
    }

    #[inline(always)]
    pub fn position(&self, index: c_int) -> Option<usize> {
        let (base, top) = (self.base(), self.top());
        let position = if index > 0 { base.wrapping_sub(1) } else { top }.wrapping_add_signed(index as isize);
        (position >= base && position < top).then_some(position)
    }

    #[inline(always)]
    pub fn get(&self, position: usize) -> Value {
        self.with(|values| values[position])
    }

    #[inline(always)]
    pub fn set(&self, position: usize, value: Value) {
        self.with(|values| value.store(&mut values[position]));
    }

    #[inline(always)]
    pub fn push(&self, value: Value) {
        #[cold]
        #[inline(never)]
        fn grow(values: &mut Vec<Value>, value: Value) {
            values.push(value);
        }
        self.with(|values| if values.len() == values.capacity() { grow(values, value) } else { values.push(value) });
    }

    /// Pushes the first `count`.
    #[inline(always)]
    pub fn push_few<const N: usize>(&self, few: [Value; N], count: usize) {
        self.with(|values| {
            values.reserve(N);
            let top = values.len();
            few.into_iter().zip(values.spare_capacity_mut()).for_each(|(value, place)| _ = place.write(value));
            // SAFETY: that many have been written.
            unsafe { values.set_len(top + count.min(N)) };
        });
    }

    pub fn push_all(&self, values: Values) {
        values.iter().for_each(|value| self.push(value));
    }

    /// Nil if the frame is empty.
    #[inline(always)]
    pub fn pop(&self) -> Value {
        if self.height() == 0 { Value::NIL } else { self.with(|values| values.pop().unwrap_or_default()) }
    }

    /// The position of the last `count` values, or of as many as the frame has.
    #[inline(always)]
    pub fn start_of_last(&self, count: c_int) -> usize {
        self.top() - self.height().min(count.max(0) as usize)
    }

    /// Pops the values from this position up.
    #[inline(always)]
    pub fn take_from(&self, thread: &Thread, start: usize) -> Values {
        let list = match self.top() - start {
            0 => Values::NONE,
            1 => Values::one(self.get(start)),
            count => Values::from_fn(thread, count, |index| self.get(start + index)),
        };
        self.truncate(start);
        list
    }

    #[inline(always)]
    pub fn truncate(&self, top: usize) {
        self.with(|values| values.truncate(top));
    }

    /// Pops values, or pushes nils.
    #[inline(always)]
    pub fn resize(&self, top: usize) {
        if top <= self.top() { self.truncate(top) } else { self.with(|values| values.resize(top, Value::NIL)) }
    }

    pub fn reserve(&self, more: usize) -> bool {
        self.with(|values| values.try_reserve(more).is_ok())
    }

    /// Turns the values from this position up towards the top, by a number that may be negative.
    #[inline]
    pub fn rotate(&self, start: usize, by: c_int) {
        self.with(|values| {
            let turning = &mut values[start..];
            let (length, count) = (turning.len(), turning.len().min(by.unsigned_abs() as usize));
            match by {
                1 => (1..length).rev().for_each(|index| exchange(turning, index)),
                -1 => (1..length).for_each(|index| exchange(turning, index)),
                0.. => turning.rotate_right(count),
                _ => turning.rotate_left(count),
            }
        });
    }
}

/// Exchanges a value with the one before it.
#[inline(always)]
fn exchange(values: &mut [Value], index: usize) {
    let (lower, upper) = (values[index - 1], values[index]);
    upper.store(&mut values[index - 1]);
    lower.store(&mut values[index]);
}

// SAFETY: it shows every value.
unsafe impl Trace for Stack {
    fn trace(&self, tracer: &mut Tracer) {
        self.with(|values| {
            tracer.count(values.capacity() * size_of::<Value>());
            values[..].trace(tracer);
        });
        // Like a cell, it is written with no barrier.
        Cell::new(Value::NIL).trace(tracer);
    }
}
