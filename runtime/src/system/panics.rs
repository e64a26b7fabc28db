//! Panics of the host's that have nowhere to go: they have been reported, and the runtime's frames cannot be unwound.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs the host's code, and returns whether it did not panic.
pub fn completes(body: impl FnOnce()) -> bool {
    let Err(payload) = catch_unwind(AssertUnwindSafe(body)) else { return true };
    // The payload's destructor may panic too, and so may that of its payload, without end.
    if let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(payload))) {
        std::mem::forget(second);
    }
    false
}

/// Drops a value of the host's. A panic goes no further.
pub fn drop_quietly<T>(value: T) {
    completes(|| drop(value));
}

/// A value of the host's, which is [dropped quietly](drop_quietly).
pub(crate) struct Quiet<T>(Option<T>);

impl<T> Quiet<T> {
    pub(crate) fn new(value: T) -> Self {
        Quiet(Some(value))
    }
}

impl<T> std::ops::Deref for Quiet<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.0.as_ref().expect("it is taken only as it is dropped")
    }
}

impl<T> Drop for Quiet<T> {
    fn drop(&mut self) {
        drop_quietly(self.0.take());
    }
}
