//! A function value: code, and the variables that it captured.

use std::cell::Cell;

use perigord_macros::{Fields, partial};
use perigord_method::raw;

use crate::core::directives::in_interpreter;
use crate::core::function::target::CallTarget;
use crate::core::function::variable::Variable;
use crate::core::kind::Kind;
use crate::heap::pointer::Gc;
use crate::heap::trace::{Trace, Tracer};
use crate::thread::Thread;

const CAPTURES: usize = 16;

/// A function value: a [`CallTarget`], and the variables that it captured.
#[derive(Fields)]
#[repr(C)]
pub struct Closure {
    target: Gc<CallTarget>,
    /// The captures follow, and [`Closure::replace_capture`] writes them.
    captures: Cell<()>,
}

#[partial]
impl Closure {
    /// Each capture must be set with [`Closure::initialize`] before it is read.
    #[inline(always)]
    pub fn new(thread: &Thread, target: Gc<CallTarget>) -> Gc<Closure> {
        let address = thread.allocate(Kind::Closure, CAPTURES + 8 * target.captures(), 0);
        // SAFETY: the memory is a closure's.
        let closure = unsafe {
            raw::store_immutable::<Gc<CallTarget>>(address + 8, target);
            if in_interpreter() {
                for index in 0..target.captures() {
                    raw::store_immutable::<usize>(address + CAPTURES + 8 * index, 0);
                }
            }
            Gc::<Closure>::from_address(address)
        };
        target.count_closure(thread, closure);
        closure
    }

    #[inline(always)]
    fn capture_address(&self, index: usize) -> usize {
        if in_interpreter() {
            assert!(index < self.target.captures());
        } else {
            debug_assert!(index < self.target.captures());
        }
        Gc::of(self).address() + CAPTURES + 8 * index
    }

    /// Sets a capture of a closure that was made since the last safepoint.
    #[inline(always)]
    pub fn initialize(&self, index: usize, variable: Gc<Variable>) {
        // SAFETY: the index is one of the target's captures.
        unsafe { raw::store_immutable::<Gc<Variable>>(self.capture_address(index), variable) }
    }

    /// Its code.
    #[inline(always)]
    pub fn target(&self) -> Gc<CallTarget> {
        self.target
    }

    /// The variable of this index, which is below the target's number of captures.
    #[inline(always)]
    pub fn capture(&self, index: usize) -> Gc<Variable> {
        // SAFETY: the index is one of the target's captures.
        unsafe { raw::load_immutable::<Gc<Variable>>(self.capture_address(index)) }
    }

    /// Makes the closure share another variable. Compiled code takes captures for immutable, so the target's goes.
    #[boundary(invalidates)]
    pub fn replace_capture(&self, thread: &Thread, index: usize, variable: Gc<Variable>) {
        self.target.invalidate(thread);
        self.initialize(index, variable);
        thread.wrote(Gc::of(self));
    }
}

impl Closure {
    #[inline(always)]
    pub(crate) fn trace_contents(&self, tracer: &mut Tracer) {
        self.target.trace(tracer);
        for index in 0..self.target.captures() {
            // SAFETY: the index is one of the target's captures.
            unsafe { raw::load_immutable::<Option<Gc<Variable>>>(self.capture_address(index)) }.trace(tracer);
        }
    }
}
