//! A function value: code, and what it captured.

use std::cell::Cell;

use perigord_macros::{Fields, partial};
use perigord_method::{Ceiling, Effects, raw};

use crate::core::directives::{explode, in_interpreter};
use crate::core::function::target::CallTarget;
use crate::core::function::variable::Variable;
use crate::core::kind::Kind;
use crate::core::value::{Tag, VALUE_SIZE, Value};
use crate::heap::allocate::require_new;
use crate::heap::pointer::Gc;
use crate::heap::trace::{Trace, Tracer};
use crate::thread::Thread;

/// Where the variables start. The values follow them.
pub(super) const CAPTURES: usize = 16;

/// With debug assertions, the flag of a closure that was made in a boundary that declares its effects.
const MADE_IN_BOUNDARY: u8 = 1;

/// A function value: a [`CallTarget`], the variables that it shares, and the values that it has copied.
#[derive(Fields)]
#[repr(C)]
pub struct Closure {
    target: Gc<CallTarget>,
    /// The captures follow, and [`Closure::replace_capture`] writes them.
    captures: Cell<()>,
}

#[partial]
impl Closure {
    /// Set its captures with [`Closure::initialize`] and [`Closure::initialize_value`], before the next safepoint and
    /// before any is read. Compiled code takes them for immutable, so set each once, and on the same side of a boundary as
    /// this call.
    #[inline(always)]
    pub fn new(thread: &Thread, target: Gc<CallTarget>) -> Gc<Closure> {
        let (captures, values) = (target.captures(), target.captured_values());
        let address = thread.allocate(Kind::Closure, CAPTURES + 8 * captures + VALUE_SIZE * values, 0);
        // SAFETY: the memory is a closure's, and all of it is set.
        let closure = unsafe {
            raw::store_immutable::<Gc<CallTarget>>(address + 8, target);
            for index in explode(0..captures) {
                raw::store_immutable::<Gc<Variable>>(address + CAPTURES + 8 * index, thread.unset_variable());
            }
            for index in explode(0..values) {
                raw::store_immutable::<Value>(address + CAPTURES + 8 * captures + VALUE_SIZE * index, Value::NIL);
            }
            Gc::<Closure>::from_address(address)
        };
        if in_interpreter() {
            closure.note_maker();
        }
        target.count_closure(thread, closure);
        closure
    }

    #[boundary(writes)]
    #[inline(always)]
    fn note_maker(&self) {
        if cfg!(debug_assertions) && !Ceiling::allows(Effects::Guest) {
            Gc::of(self).header().flags.update(|flags| flags | MADE_IN_BOUNDARY);
        }
    }

    #[boundary(reads)]
    #[inline(always)]
    fn check_initialization(&self, index: usize, is_value: bool) {
        debug_assert!(
            Ceiling::allows(Effects::Guest) || Gc::of(self).header().flags.get() & MADE_IN_BOUNDARY != 0,
            "a boundary initializes a closure that it did not make: call `Closure::new` there too"
        );
        debug_assert!(
            if is_value {
                self.value(index).is_nil()
            } else {
                // SAFETY: the index is one of the target's captures.
                unsafe { raw::load_immutable::<Option<Gc<Variable>>>(self.capture_address(index)) }
                    .is_none_or(|variable| variable.is_unset())
            },
            "a closure's capture is initialized twice: keep what changes in a `Variable`"
        );
    }

    #[inline(always)]
    fn capture_address(&self, index: usize) -> usize {
        assert!(index < self.target.captures(), "a closure has no capture of this index");
        Gc::of(self).address() + CAPTURES + 8 * index
    }

    #[inline(always)]
    fn value_address(&self, index: usize) -> usize {
        assert!(index < self.target.captured_values(), "a closure has no captured value of this index");
        Gc::of(self).address() + CAPTURES + 8 * self.target.captures() + VALUE_SIZE * index
    }

    /// Sets a capture of a closure that was made since the last safepoint.
    #[inline(always)]
    pub fn initialize(&self, index: usize, variable: Gc<Variable>) {
        require_new(0, Gc::of(self).address(), Tag::Variable as u64);
        if in_interpreter() {
            self.check_initialization(index, false);
        }
        // SAFETY: the index is one of the target's captures.
        unsafe { raw::store_immutable::<Gc<Variable>>(self.capture_address(index), variable) };
    }

    /// The same for a captured value, which is nil until then.
    #[inline(always)]
    pub fn initialize_value(&self, index: usize, value: Value) {
        require_new(0, Gc::of(self).address(), value.tag() as u64);
        if in_interpreter() {
            self.check_initialization(index, true);
        }
        // SAFETY: the index is one of the target's captured values.
        unsafe { raw::store_immutable::<Value>(self.value_address(index), value) };
    }

    /// Its code.
    #[inline(always)]
    pub fn target(&self) -> Gc<CallTarget> {
        self.target
    }

    /// The variable of this index. Panics if there is none, or if it was never set.
    #[inline(always)]
    pub fn capture(&self, index: usize) -> Gc<Variable> {
        // SAFETY: the index is one of the target's captures.
        let variable = unsafe { raw::load_immutable::<Gc<Variable>>(self.capture_address(index)) };
        if in_interpreter() {
            variable.require_set();
        }
        debug_assert!(variable.address() != 0, "a capture of a virtual closure was never stored");
        variable
    }

    /// The captured value of this index. Panics if there is none.
    #[inline(always)]
    pub fn value(&self, index: usize) -> Value {
        // SAFETY: the index is one of the target's captured values.
        unsafe { raw::load_immutable::<Value>(self.value_address(index)) }
    }

    /// Makes the closure share another variable. Compiled code takes captures for immutable, so the target's goes.
    #[boundary(invalidates)]
    pub fn replace_capture(&self, thread: &Thread, index: usize, variable: Gc<Variable>) {
        self.target.invalidate(thread);
        // SAFETY: the index is one of the target's captures.
        unsafe { raw::store_immutable::<Gc<Variable>>(self.capture_address(index), variable) };
        thread.wrote(Gc::of(self));
    }
}

impl Closure {
    #[inline(always)]
    pub(crate) fn trace_contents(&self, tracer: &mut Tracer) {
        self.target.trace(tracer);
        for index in 0..self.target.captures() {
            // SAFETY: the index is one of the target's captures. In a copy of a virtual closure it may be unset.
            unsafe { raw::load_immutable::<Option<Gc<Variable>>>(self.capture_address(index)) }.trace(tracer);
        }
        (0..self.target.captured_values()).for_each(|index| self.value(index).trace(tracer));
    }
}
