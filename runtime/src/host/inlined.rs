//! Host functions that are partial code, and so are compiled with their callers.
//!
//! Such a function may panic, as on an overflow. Compiled code leaves for the interpreter before any panic, so there are
//! two places to catch one: around the native call, and around the methods that a deoptimization finishes.

use std::panic::{AssertUnwindSafe, catch_unwind};

use perigord_macros::{Node, boundary, partial};
use perigord_method::raw::stable;
use perigord_method::{Buffer, Flat, MethodPoint, ResumePoint, info_of, resume};

use crate::core::directives::{explode, in_interpreter};
use crate::core::frame::Frame;
use crate::core::function::closure::Closure;
use crate::core::function::variable::Variable;
use crate::core::nodes::intrinsic::{Arguments, Intrinsic};
use crate::core::nodes::unit::Nodes;
use crate::core::profiles::branch::BranchProfile;
use crate::core::value::Value;
use crate::core::values::{Thrown, Values};
use crate::heap::pointer::Gc;
use crate::host::foreign::Foreign;
use crate::host::function::{call_as_host_function, copy_of_arguments};
use crate::thread::Thread;
use crate::tiers::hooks::Shield;

/// A type that an inlined function can take and return.
#[partial]
pub trait Scalar: Flat + Sized {
    /// What a message calls it.
    const NAME: &'static str;

    fn from_guest(value: Value, thread: &Thread) -> Option<Self>;
    fn into_guest(value: Self, thread: &Thread) -> Values;
}

#[partial]
impl Scalar for f64 {
    const NAME: &'static str = "number";

    #[inline(always)]
    fn from_guest(value: Value, _thread: &Thread) -> Option<Self> {
        match value.as_int() {
            Some(int) => Some(int as f64),
            None => value.as_float(),
        }
    }

    #[inline(always)]
    fn into_guest(value: Self, _thread: &Thread) -> Values {
        Values::one(Value::float(value))
    }
}

#[partial]
impl Scalar for i64 {
    const NAME: &'static str = "integer";

    #[inline(always)]
    fn from_guest(value: Value, _thread: &Thread) -> Option<Self> {
        match value.as_float() {
            Some(float) if float as i64 as f64 == float && float < i64::MAX as f64 => Some(float as i64),
            _ => value.as_int(),
        }
    }

    #[inline(always)]
    fn into_guest(value: Self, thread: &Thread) -> Values {
        if stable(&thread.host.has_integers) {
            Values::one(Value::int(value))
        } else if value as f64 as i64 == value && value != i64::MAX {
            Values::one(Value::float(value as f64))
        } else {
            Values::DECLINED
        }
    }
}

#[partial]
impl Scalar for bool {
    const NAME: &'static str = "boolean";

    #[inline(always)]
    fn from_guest(value: Value, thread: &Thread) -> Option<Self> {
        Some(thread.is_true(value))
    }

    #[inline(always)]
    fn into_guest(value: Self, _thread: &Thread) -> Values {
        Values::one(Value::bool(value))
    }
}

perigord_method::opaque!(dyn InlinedFunction);

/// What `#[perigord::partial]` implements.
#[partial]
pub trait InlinedFunction {
    /// Declines arguments that do not convert.
    fn apply(&self, thread: &Thread, arguments: Values) -> Values;

    /// The first such argument, from 1, and what it should have been. It is 0 if the result did not convert.
    #[native]
    fn complain(&self, thread: &Thread, arguments: Values) -> (usize, &'static str);
}

/// The function of a type, whose call sites each get a node that inlines it.
pub fn inlined_function<F: InlinedFunction + Default>(thread: &Thread, name: &str) -> Gc<Closure> {
    let target = Nodes::new(thread, "[host]").native_target(name, 1, |frame| {
        let (thread, function, arguments) = (frame.thread(), F::default(), Values::pop(frame, 1));
        let results = natively(thread, &function, arguments);
        if results.is_declined() && !thread.is_stopping() {
            let (number, expected) = function.complain(thread, arguments);
            if number == 0 {
                let message = "the result has no exact form as a float, and this language has no integers";
                return Err(thread.embedded().raise_message(thread, message));
            }
            let problem = format!("{expected} expected");
            return Err(thread.holding_memory(|| thread.embedded().bad_argument(thread, number, &problem)));
        }
        if thread.is_stopping() { Err(thread.stopped()) } else { Ok(results) }
    });
    // The type has no size, so nothing is leaked.
    const { assert!(size_of::<F>() == 0) };
    target.set_intrinsic(|nodes| nodes.add(InlinedCall { function: Box::leak(Box::new(F::default())) }));
    let closure = Closure::new(thread, target);
    closure.initialize(0, Variable::constant(thread, Value::NIL));
    closure
}

#[derive(Node)]
pub struct InlinedCall {
    #[untraced]
    function: &'static dyn InlinedFunction,
}

#[partial]
impl Intrinsic for InlinedCall {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let results = shielded(frame.thread(), self.function, copy_of_arguments(frame, arguments));
        // After a panic the general call fails at its poll.
        Ok(results)
    }
}

/// A method whose call sites inline `F`, and otherwise call the host function `general`.
///
/// # Safety
/// `F` takes the address of a value of this kind as a word, in place of the receiver. It changes that only if it `WRITES`.
pub unsafe fn inlined_method<F: InlinedFunction + Default, const WRITES: bool>(
    thread: &Thread,
    name: &str,
    general: Gc<Closure>,
    kind: u64,
) -> Gc<Closure> {
    let target = Nodes::new(thread, "[host]").native_target(name, 2, call_as_host_function);
    const { assert!(size_of::<F>() == 0) };
    target.set_intrinsic(|nodes| {
        let (function, refused) = (Box::leak(Box::new(F::default())), BranchProfile::default());
        nodes.add(InlinedMethod { function, writes: WRITES, refused })
    });
    let closure = Closure::new(thread, target);
    closure.initialize(0, general.capture(0));
    closure.initialize(1, Variable::constant(thread, Value::word(kind)));
    closure
}

#[derive(Node)]
struct InlinedMethod {
    #[untraced]
    function: &'static dyn InlinedFunction,
    writes: bool,
    refused: BranchProfile,
}

#[partial]
impl Intrinsic for InlinedMethod {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        if let Some(receiver) = arguments.get(frame, 0).as_host::<Foreign>() {
            let (lease, top) = (receiver.lease(), frame.top());
            let address = lease.address_for(arguments.function(frame).capture(1).get().payload(), self.writes);
            if address != 0 && arguments.window() + 1 < top {
                frame.push(Value::word(address as u64));
                for slot in explode(arguments.window() + 2..top) {
                    frame.push(frame.get(slot));
                }
                let borrows = lease.borrows.get();
                lease.borrows.set(if self.writes { -1 } else { borrows + 1 });
                let results = shielded(frame.thread(), self.function, Values::pop_with(frame, top, arguments.rest()));
                lease.borrows.set(if self.writes { 0 } else { lease.borrows.get() - 1 });
                return Ok(results);
            }
        }
        self.refused.enter();
        Ok(Values::DECLINED)
    }
}

#[partial]
fn shielded(thread: &Thread, function: &dyn InlinedFunction, arguments: Values) -> Values {
    if in_interpreter() { natively(thread, function, arguments) } else { function.apply(thread, arguments) }
}

#[boundary(writes)]
fn natively(thread: &Thread, function: &dyn InlinedFunction, arguments: Values) -> Values {
    let apply = || catch_unwind(AssertUnwindSafe(|| function.apply(thread, arguments)));
    thread.on_guarded_stack(Ok(Values::DECLINED), apply).unwrap_or_else(|panic| {
        thread.stop_for_panic(panic);
        Values::DECLINED
    })
}

impl Shield for Thread {
    unsafe fn resume_shielded(
        &self,
        point: ResumePoint,
        values: &[u64],
        frame: u64,
        results: Option<&[u64]>,
    ) -> Buffer {
        let shield = info_of!(shielded);
        let is_shield =
            |method: &MethodPoint| (method.graph.info.name, method.graph.info.file) == (shield.name, shield.file);
        let Some((outermost, _)) = point.methods().enumerate().filter(|(_, method)| is_shield(method)).last() else {
            // SAFETY: the caller's promise.
            return unsafe { resume(point.methods(), values, frame, results) };
        };
        let (inner, outer) = (point.methods().take(outermost + 1), point.methods().skip(outermost + 1));
        // SAFETY: the caller's promise. The outer methods wait for the results of `shielded`, which are values.
        unsafe {
            let finish = || catch_unwind(AssertUnwindSafe(|| resume(inner, values, frame, results)));
            let results = self.on_large_stack(finish).unwrap_or_else(|panic| {
                self.stop_for_panic(panic);
                Buffer::from_slice(&perigord_method::to_words(&Values::DECLINED))
            });
            resume(outer, values, frame, Some(&results))
        }
    }
}
