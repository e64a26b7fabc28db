//! Which values count as true.

use perigord_macros::{Fields, partial};
use perigord_method::raw::stable;

use crate::core::value::Value;
use crate::thread::Thread;

perigord_method::opaque!(dyn Truth);

/// A language's rule for conditions: see [`Thread::set_truth`]. The type derives [`Fields`](crate::Fields), and the impl is
/// `#[partial]`.
///
/// ```
/// # use perigord_runtime::*;
/// #[derive(Fields)]
/// struct NonZero;
///
/// #[partial]
/// impl Truth for NonZero {
///     fn is_true(&self, value: Value) -> bool {
///         value.as_int() != Some(0)
///     }
/// }
///
/// /// For the function that makes the language's state, which `Engine::new` calls.
/// fn set_up(thread: &Thread) {
///     thread.set_truth(&NonZero);
/// }
/// ```
#[partial]
pub trait Truth {
    /// Whether a condition with this value holds. It is asked of every value but a boolean.
    fn is_true(&self, value: Value) -> bool;
}

#[derive(Fields)]
pub(crate) struct DefaultTruth;

#[partial]
impl Truth for DefaultTruth {
    fn is_true(&self, value: Value) -> bool {
        value.is_truthy()
    }
}

#[partial]
impl Thread {
    /// Gives the engine its language's rule, in place of [`Value::is_truthy`]. Panics unless the language is being made.
    #[native]
    pub fn set_truth(&self, truth: &'static dyn Truth) {
        assert!(!self.has_language(), "the rule for conditions is set as the language is made");
        self.calls.truth.set(truth);
        self.calls.has_truth.set(true);
    }

    /// Whether a condition with this value holds. [`Expression::test`](crate::Expression::test) asks this.
    #[inline(always)]
    pub fn is_true(&self, value: Value) -> bool {
        if stable(&self.calls.has_truth) { self.is_true_for_language(value) } else { value.is_truthy() }
    }

    #[cold]
    #[inline(never)]
    fn is_true_for_language(&self, value: Value) -> bool {
        match value.as_bool() {
            Some(truth) => truth,
            None => stable(&self.calls.truth).is_true(value),
        }
    }
}
