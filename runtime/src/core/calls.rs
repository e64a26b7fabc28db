//! What passes between calls beside their values: the error in flight, and how functions are entered.

use std::cell::Cell;

use perigord_macros::{Fields, partial};

use crate::core::assumption::Final;
use crate::core::value::Value;
use crate::core::values::Thrown;
use crate::thread::Thread;

#[derive(Fields)]
pub(crate) struct Calls {
    pub(crate) error: Cell<Value>,
    pub(crate) intrinsics_enabled: Final<bool>,
    /// The entry that takes any function and any arguments. It is set before anything is compiled.
    pub(crate) general_entry: Cell<usize>,
}

impl Default for Calls {
    fn default() -> Self {
        Calls { error: Cell::default(), intrinsics_enabled: Final::new(true), general_entry: Cell::new(0) }
    }
}

#[partial]
impl Thread {
    /// Starts an error, which every node passes up with `?` until one takes it.
    #[inline(always)]
    pub fn throw(&self, error: Value) -> Thrown {
        self.calls.error.set(error);
        Thrown(())
    }

    /// Catches the error in flight. The catcher truncates its frame, on which the failed nodes may have left operands.
    #[inline(always)]
    pub fn catch(&self, _thrown: Thrown) -> Value {
        self.calls.error.replace(Value::NIL)
    }

    /// While off, every built-in is called with a frame of its own, as a debugger wants.
    #[boundary(invalidates)]
    pub fn enable_intrinsics(&self, enabled: bool) {
        if enabled != self.calls.intrinsics_enabled.get() {
            self.calls.intrinsics_enabled.change(self, enabled, "intrinsics were switched");
        }
    }
}
