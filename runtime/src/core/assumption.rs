//! Mutable state that compiled code takes for constant. Writing it first invalidates the code that read it.

use std::cell::Cell;
use std::fmt;

use perigord_macros::{Fields, partial};
use perigord_method::Flat;
use perigord_method::raw::{self, stable};

use crate::core::directives::{depend_on, in_interpreter};
use crate::core::hooks::Tiers;
use crate::heap::trace::{Trace, Tracer};
use crate::thread::Thread;

/// The bit of a watch byte that says that something depends on it.
pub(crate) const WATCHED: u8 = 0x80;
/// How many invalidations [`Final::get_or_load`] takes before it stops counting on the value.
const MAX_CHANGES: u8 = 1;

/// A cell whose content is a constant in compiled code, when the cell's own address is.
#[derive(Default, Fields)]
pub struct Final<T: Flat + Copy + Trace> {
    watch: Cell<u8>,
    /// How many changes have invalidated something.
    changes: Cell<u8>,
    value: Cell<T>,
}

#[partial]
impl<T: Flat + Copy + Trace> Final<T> {
    /// A cell with this content.
    #[native]
    pub const fn new(value: T) -> Self {
        Final { watch: Cell::new(0), changes: Cell::new(0), value: Cell::new(value) }
    }

    /// The content. Compiled code that reads it depends on it.
    #[inline(always)]
    pub fn get(&self) -> T {
        if !in_interpreter() {
            depend_on(raw::address_of(&self.watch));
        }
        stable(&self.value)
    }

    /// [`Final::get`] for a value that a program may keep changing. Once that has cost an invalidation, compiled code
    /// loads it instead.
    #[inline(always)]
    pub fn get_or_load(&self) -> T {
        self.get_or_load_after(MAX_CHANGES)
    }

    /// [`Final::get_or_load`], once it has cost this many.
    #[inline(always)]
    pub fn get_or_load_after(&self, invalidations: u8) -> T {
        if !in_interpreter() && stable(&self.changes) < invalidations { self.get() } else { self.value.get() }
    }

    /// Reads without depending, where code that keeps an old value stays right.
    #[inline(always)]
    pub(crate) fn peek(&self) -> T {
        stable(&self.value)
    }

    /// Invalidates the code that read the old value, wherever that code is running.
    #[boundary(invalidates)]
    pub fn set(&self, thread: &Thread, value: T) {
        self.change(thread, value, "a final value changed");
    }

    #[native]
    pub(crate) fn change(&self, thread: &Thread, value: T, reason: &str) {
        self.changes.set(self.changes.get().saturating_add(u8::from(self.watch.get() & WATCHED != 0)));
        thread.notify(&self.watch, reason);
        if T::may_refer() {
            thread.tenure(&value);
        }
        self.value.set(value);
    }

    /// Changes a value that holds no reference, where code that saw the old one stays right.
    #[native]
    pub(crate) fn overwrite(&self, value: T) {
        self.value.set(value);
    }

    #[native]
    pub(crate) fn watch(&self) -> &Cell<u8> {
        &self.watch
    }
}

// SAFETY: it shows every reference and every child that it holds.
unsafe impl<T: Flat + Copy + Trace> Trace for Final<T> {
    fn trace(&self, tracer: &mut Tracer) {
        self.value.get().trace(tracer);
    }
}

/// A fact that holds until it is invalidated, and that compiled code never checks.
///
/// ```
/// # use perigord_runtime::*;
/// # inspect::with_bare_engine(|thread| {
/// let untraced = Assumption::new("no tracer is attached");
/// assert!(untraced.is_valid()); // In compiled code this is the constant `true`.
/// untraced.invalidate(thread); // That code is discarded, even while it runs.
/// assert!(!untraced.is_valid());
/// # });
/// ```
#[derive(Fields)]
pub struct Assumption {
    valid: Final<bool>,
    name: &'static str,
}

#[partial]
impl Assumption {
    /// A valid assumption. The name is for traces.
    #[native]
    pub const fn new(name: &'static str) -> Self {
        Assumption { valid: Final::new(true), name }
    }

    /// Compiled code that asks depends on the answer.
    #[inline(always)]
    pub fn is_valid(&self) -> bool {
        self.valid.get()
    }

    /// Ends it for good, and discards the code that depended on it.
    #[boundary(invalidates)]
    pub fn invalidate(&self, thread: &Thread) {
        if self.is_valid() {
            self.valid.change(thread, false, self.name);
        }
    }

    #[native]
    pub(crate) fn watch(&self) -> &Cell<u8> {
        self.valid.watch()
    }
}

impl fmt::Display for Assumption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name, if self.is_valid() { "valid" } else { "invalid" })
    }
}

impl Thread {
    /// Invalidates whatever depends on a watch byte.
    #[inline]
    pub(crate) fn notify(&self, watch: &Cell<u8>, reason: &str) {
        if watch.get() & WATCHED != 0 {
            self.notify_dependents(watch, reason);
        }
    }
}

// SAFETY: it holds no reference.
unsafe impl Trace for Assumption {
    fn trace(&self, _: &mut Tracer) {}
}
