//! The limit on nested tables. A script chooses their shape, and a recursive type follows it on the native stack.

use std::cell::Cell;

use super::{Engine, Error, FromValue, Result, Value};

/// The deepest nesting of tables in one conversion.
pub(crate) const MAX_DEPTH: usize = 128;

#[cold]
pub(crate) fn deeper_than(limit: usize) -> Error {
    Error::conversion(format_args!("tables are nested more than {limit} deep, or in a cycle"))
}

/// How many tables are being converted, each within the last.
#[derive(Default)]
pub(crate) struct Depth(Cell<usize>);

/// Puts the earlier depth back.
pub(crate) struct Restore<'a>(&'a Depth, usize);

impl Depth {
    #[cfg(feature = "serde")]
    pub(crate) fn get(&self) -> usize {
        self.0.get()
    }

    #[inline]
    pub(crate) fn replace(&self, depth: usize) -> Restore<'_> {
        Restore(self, self.0.replace(depth))
    }
}

impl Drop for Restore<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.0.set(self.1);
    }
}

/// Converts a key or a value that was read from a table.
#[inline]
pub(crate) fn from_entry<T: FromValue>(value: Value, engine: &Engine) -> Result<T> {
    if !matches!(value, Value::Table(_)) {
        return T::from_value(value, engine);
    }
    let (_open, depth) = (engine.state().open()?, &engine.state().conversion_depth);
    if depth.0.get() >= MAX_DEPTH {
        return Err(deeper_than(MAX_DEPTH));
    }
    let _restore = depth.replace(depth.0.get() + 1);
    T::from_value(value, engine)
}
