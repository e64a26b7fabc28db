//! What all calls share: the error in flight, how functions are entered, and what a language has chosen for them.

use std::cell::Cell;

use perigord_macros::{Fields, partial};
use perigord_method::raw::stable;

use crate::core::assumption::Final;
use crate::core::function::variable::Variable;
use crate::core::truth::{DefaultTruth, Truth};
use crate::core::value::Value;
use crate::core::values::Thrown;
use crate::heap::pointer::Gc;
use crate::thread::Thread;

#[derive(Fields)]
pub(crate) struct Calls {
    pub(crate) error: Cell<Value>,
    pub(crate) intrinsics_enabled: Final<bool>,
    pub(crate) is_instrumented: Cell<bool>,
    /// The entry that takes any function and any arguments. It is set before anything is compiled.
    pub(crate) general_entry: Cell<usize>,
    pub(crate) has_truth: Cell<bool>,
    pub(crate) truth: Cell<&'static dyn Truth>,
    pub(crate) unset_variable: Cell<Option<Gc<Variable>>>,
}

impl Default for Calls {
    fn default() -> Self {
        Calls {
            error: Cell::default(),
            intrinsics_enabled: Final::new(true),
            is_instrumented: Cell::new(false),
            general_entry: Cell::new(0),
            has_truth: Cell::new(false),
            truth: Cell::new(&DefaultTruth),
            unset_variable: Cell::new(None),
        }
    }
}

#[partial]
impl Thread {
    #[inline(always)]
    pub(crate) fn unset_variable(&self) -> Gc<Variable> {
        stable(&self.calls.unset_variable).expect("it is set as the thread is made")
    }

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
