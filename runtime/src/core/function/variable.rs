//! A variable on the heap: one that closures capture, a global, or a method of a prototype.
//!
//! It is *constant* until a value other than nil is overwritten. Compiled code that knows which variable it reads takes
//! the value of a constant one for granted, and is invalidated by a write.

use std::cell::Cell;

use perigord_macros::{Fields, Part, partial};
use perigord_method::raw::{self, stable};

use crate::core::assumption::WATCHED;
use crate::core::directives::{depend_on, is_constant, unexpected, with_probability};
use crate::core::kind::Kind;
use crate::core::profiles::branch::WarmupProfile;
use crate::core::value::Value;
use crate::heap::header::{Flags, Header};
use crate::heap::pointer::Gc;
use crate::thread::Thread;

const MUTABLE: u8 = 1;

/// It stands for the captures that have not been set.
const UNSET: u8 = 2;

/// A variable on the heap. Until it is overwritten, compiled code takes its value for constant.
#[derive(Fields)]
#[repr(C)]
pub struct Variable {
    value: Cell<Value>,
}

#[partial]
impl Variable {
    /// A variable that is expected to be written once more at most, and only if it is nil.
    #[inline(always)]
    pub fn constant(thread: &Thread, value: Value) -> Gc<Variable> {
        Variable::allocate(thread, value, 0)
    }

    /// A variable that is never taken for constant.
    #[inline(always)]
    pub fn mutable(thread: &Thread, value: Value) -> Gc<Variable> {
        Variable::allocate(thread, value, MUTABLE)
    }

    #[inline(always)]
    fn allocate(thread: &Thread, value: Value, flags: u8) -> Gc<Variable> {
        // SAFETY: the memory is a variable's, and its one field is set at once.
        let variable = unsafe { Gc::<Variable>::from_address(thread.allocate(Kind::Variable, 24, u64::from(flags))) };
        variable.value.set(value);
        variable
    }

    #[inline(always)]
    fn flags_address(&self) -> usize {
        Gc::of(self).address() + Header::FLAGS
    }

    #[native]
    pub(crate) fn unset(thread: &Thread) -> Gc<Variable> {
        Variable::allocate(thread, Value::NIL, UNSET)
    }

    #[native]
    #[inline(always)]
    pub(crate) fn is_unset(&self) -> bool {
        Gc::of(self).header().flags.get() & UNSET != 0
    }

    #[boundary(reads)]
    #[inline(always)]
    pub(crate) fn require_set(&self) {
        assert!(!self.is_unset(), "a capture is used that `Closure::initialize` has not set");
    }

    /// Once true, it stays true.
    #[inline(always)]
    pub(crate) fn is_mutable(&self) -> bool {
        // SAFETY: the byte is in the variable's header.
        unsafe { raw::load_stable::<Flags, u8>(self.flags_address()) == MUTABLE }
    }

    /// Its value.
    #[inline(always)]
    pub fn get(&self) -> Value {
        if is_constant(self.flags_address()) && !self.is_mutable() {
            depend_on(self.flags_address());
            return stable(&self.value);
        }
        self.value.get()
    }

    /// `overwrites_constant` keeps the invalidation out of compiled code where it is not needed.
    #[inline(always)]
    pub fn set(&self, thread: &Thread, value: Value, overwrites_constant: &WarmupProfile) {
        if with_probability(self.is_mutable(), 0.99) {
            self.value.set(value);
            thread.wrote_value(Gc::of(self).address(), value);
        } else {
            overwrites_constant.enter();
            self.assign(thread, value);
        }
    }

    /// [`Variable::set`] for code that is not hot.
    #[boundary(invalidates)]
    #[cold]
    pub fn assign(&self, thread: &Thread, value: Value) {
        let this = Gc::of(self);
        self.require_set();
        this.header().require_write();
        let (flags, old) = (&this.header().flags, self.value.get());
        if flags.get() & WATCHED != 0 && !old.is_identical(value) {
            thread.notify(flags, "a variable that was constant changed");
        }
        if !old.is_nil() && flags.get() & WATCHED == 0 {
            flags.set(MUTABLE);
        }
        self.value.set(value);
        thread.wrote_value(this.address(), value);
    }
}

/// The declaration of a captured variable.
#[derive(Fields, Part)]
pub struct VariableSite {
    assigned: bool,
    /// A declaration that runs once, as at the top of a module, makes a constant even if it is assigned later.
    ran: Cell<bool>,
}

#[partial]
impl VariableSite {
    /// `assigned` is whether the program has an assignment to the variable.
    #[native]
    pub fn new(assigned: bool) -> Self {
        VariableSite { assigned, ran: Cell::new(false) }
    }

    /// Makes the variable.
    #[inline(always)]
    pub fn declare(&self, thread: &Thread, value: Value) -> Gc<Variable> {
        if self.assigned {
            if stable(&self.ran) {
                return Variable::mutable(thread, value);
            }
            unexpected();
            self.ran.set(true);
        }
        Variable::constant(thread, value)
    }

    /// Gives its value to a variable that was declared as nil just before, as a recursive function's is. No guest code
    /// may have run in between.
    #[inline(always)]
    pub fn initialize(&self, thread: &Thread, variable: Gc<Variable>, value: Value) {
        variable.value.set(value);
        thread.wrote_value(variable.address(), value);
    }
}
