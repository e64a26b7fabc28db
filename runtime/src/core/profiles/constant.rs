//! Profiles that turn a value into a constant, for as long as only one has been seen.

use std::cell::Cell;
use std::fmt;

use perigord_macros::{Fields, Trace, partial};
use perigord_method::raw::stable;

use crate::core::directives::unexpected;
use crate::core::profiles::{Knowledge, holds_objects, knowledge_queries, shown_in_nodes};
use crate::core::value::{Tag, Value};
use crate::heap::pointer::{Gc, Weak};
use crate::thread::Thread;

shown_in_nodes!(PrimitiveProfile);

/// Remembers one integer, float or boolean. Floats compare by their bits: 0.0 is not -0.0, and a NaN is itself.
#[derive(Default, Fields, Trace)]
pub struct PrimitiveProfile {
    knowledge: Cell<Knowledge>,
    value: Cell<Value>,
}

#[partial]
impl PrimitiveProfile {
    /// Returns `value`. Anything that is not a number or a boolean makes the profile generic.
    #[inline(always)]
    pub fn profile(&self, value: Value) -> Value {
        let (knowledge, seen) = (stable(&self.knowledge), stable(&self.value));
        if knowledge == Knowledge::Exact && value.is_identical(seen) {
            return seen;
        }
        if knowledge != Knowledge::Generic {
            unexpected();
            self.learn(value);
        }
        value
    }

    #[boundary(writes)]
    #[cold]
    fn learn(&self, value: Value) {
        if self.is_uninitialized() && matches!(value.tag(), Tag::Bool | Tag::Int | Tag::Float) {
            self.value.set(value);
            self.knowledge.set(Knowledge::Exact);
        } else if !self.value.get().is_identical(value) || self.is_uninitialized() {
            self.disable();
        }
    }
}

impl PrimitiveProfile {
    /// The one value that it has seen, unless it has seen none or several.
    pub fn cached_value(&self) -> Option<Value> {
        (self.knowledge.get() == Knowledge::Exact).then(|| self.value.get())
    }

    fn forget(&self) {
        self.value.set(Value::NIL);
    }
}

impl fmt::Display for PrimitiveProfile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.knowledge.get().show(f, &Shown(self.value.get()))
    }
}

/// Stands for a heap object of any type.
#[derive(Fields)]
struct Referent;

/// Remembers one object, or nil, or any other one value. It does not keep the object alive: once that has died, the
/// next value makes the profile generic.
#[derive(Default, Fields, Trace)]
pub struct IdentityProfile {
    knowledge: Cell<Knowledge>,
    /// For an object, only the tag.
    value: Cell<Value>,
    object: Weak<Referent>,
}

#[partial]
impl IdentityProfile {
    /// Returns `value`.
    #[inline(always)]
    pub fn profile(&self, thread: &Thread, value: Value) -> Value {
        if stable(&self.knowledge) == Knowledge::Generic {
            return value;
        }
        if let Some(seen) = self.cached_value()
            && value.is_identical(seen)
        {
            return seen;
        }
        unexpected();
        self.learn(thread, value);
        value
    }

    /// The one value that it has seen, unless it has seen none or several. In compiled code it may be out of date, so
    /// compute with what [`IdentityProfile::profile`] returns.
    #[inline(always)]
    pub fn cached_value(&self) -> Option<Value> {
        let seen = stable(&self.value);
        match self.object.get() {
            // SAFETY: the tag is the one that the object came with.
            Some(object) => Some(unsafe { Value::from_parts(seen.tag(), object.address() as u64) }),
            None if stable(&self.knowledge) == Knowledge::Exact && !seen.is_reference() => Some(seen),
            None => None,
        }
    }

    #[boundary(writes)]
    #[cold]
    fn learn(&self, thread: &Thread, value: Value) {
        if self.is_uninitialized() {
            // SAFETY: a reference's payload is the address of a live object, and a `Referent` has nothing to read.
            let object = value.is_reference().then(|| unsafe { Gc::from_address(value.payload() as usize) });
            self.object.set(thread, object);
            self.value.set(if value.is_reference() { Value::marker(value.tag()) } else { value });
            self.knowledge.set(Knowledge::Exact);
        } else if !self.cached_value().is_some_and(|seen| seen.is_identical(value)) {
            self.disable();
        }
    }
}

impl IdentityProfile {
    fn forget(&self) {
        self.object.clear();
    }
}

impl fmt::Display for IdentityProfile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.knowledge.get().show(f, &Shown(self.value.get()))
    }
}

knowledge_queries!(PrimitiveProfile, IdentityProfile);
holds_objects!(IdentityProfile);

/// A value's text, which holds no address, so that it is the same in every run.
struct Shown(Value);

impl fmt::Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0.as_bool(), self.0.as_int(), self.0.as_float()) {
            (Some(truth), ..) => write!(f, "{truth}"),
            (_, Some(int), _) => write!(f, "{int}"),
            (.., Some(float)) => write!(f, "{float:?}"),
            _ => write!(f, "{:?}", self.0.tag()),
        }
    }
}
