//! The exact-class profile, which turns a value's class into a constant for as long as only one has been seen.

use std::cell::{Cell, RefCell};
use std::{fmt, ptr};

use perigord_macros::{Fields, Flat, Trace, partial};
use perigord_method::raw::stable;

use crate::core::directives::transfer_to_interpreter;
use crate::core::profiles::reading::{Known, Reading, Recorded};
use crate::core::profiles::{Knowledge, holds_objects, knowledge_queries};
use crate::core::value::{Tag, Value};
use crate::heap::header::TypeInfo;
use crate::heap::pointer::{Gc, Weak};
use crate::objects::object::Object;
use crate::thread::Thread;

/// The class of a value.
#[derive(Clone, Copy, Flat)]
pub enum ExactClass {
    /// One of the runtime's own types: booleans, integers, floats, strings or functions.
    Primitive(Tag),
    /// A type that a language declared with [`heap_type!`](crate::heap_type).
    Host(&'static TypeInfo),
    /// The class that a language gave an object.
    Guest(Gc<Object>),
}

impl ExactClass {
    /// None for nil, and for an object with no class, which is a direct instance of the root class.
    pub fn of(value: Value) -> Option<ExactClass> {
        match value.tag() {
            Tag::Nil | Tag::Null => None,
            Tag::Object => value.as_object()?.class().map(ExactClass::Guest),
            Tag::Host => TypeInfo::of_value(value).map(ExactClass::Host),
            tag => Some(ExactClass::Primitive(tag)),
        }
    }
}

impl PartialEq for ExactClass {
    fn eq(&self, other: &Self) -> bool {
        match (*self, *other) {
            (ExactClass::Primitive(this), ExactClass::Primitive(that)) => this == that,
            (ExactClass::Host(this), ExactClass::Host(that)) => ptr::eq(this, that),
            (ExactClass::Guest(this), ExactClass::Guest(that)) => this == that,
            _ => false,
        }
    }
}

impl fmt::Debug for ExactClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ExactClass::Primitive(tag) => tag.fmt(f),
            ExactClass::Host(info) => f.write_str(info.name()),
            ExactClass::Guest(_) => f.write_str("guest class"),
        }
    }
}

/// Remembers one class. A subclass is another class. A guest class is not kept alive.
#[derive(Default, Fields, Trace)]
pub struct ClassProfile {
    knowledge: Cell<Knowledge>,
    /// Any class but a guest's.
    #[untraced]
    lasting: Cell<Option<ExactClass>>,
    guest: Weak<Object>,
    name: RefCell<Box<str>>,
}

#[partial]
impl ClassProfile {
    /// Returns `value`. After it, [`ClassProfile::cached_class`] is the value's class unless the profile is generic.
    #[inline(always)]
    pub fn profile(&self, thread: &Thread, value: Value) -> Value {
        let is_expected = match self.cached_class() {
            Some(ExactClass::Primitive(tag)) => value.tag() == tag,
            Some(ExactClass::Host(info)) => info.describes(value),
            Some(ExactClass::Guest(_)) => self.is_of_guest_class(value),
            None => stable(&self.knowledge) == Knowledge::Generic,
        };
        if !is_expected {
            // Code that went on from here would take the old class for that of the value.
            transfer_to_interpreter();
            self.learn(thread, value);
        }
        value
    }

    #[inline(always)]
    fn is_of_guest_class(&self, value: Value) -> bool {
        let Some(object) = value.as_object() else { return false };
        match object.class() {
            Some(class) => self.guest.is(class),
            None => false,
        }
    }

    /// None unless the profile is exact. A constant in compiled code.
    #[inline(always)]
    pub fn cached_class(&self) -> Option<ExactClass> {
        match self.guest.get() {
            Some(class) => Some(ExactClass::Guest(class)),
            None => stable(&self.lasting),
        }
    }

    #[boundary(writes)]
    #[cold]
    fn learn(&self, thread: &Thread, value: Value) {
        match ExactClass::of(value) {
            Some(class) if self.is_uninitialized() => {
                let mut name = None;
                if let ExactClass::Guest(class) = class {
                    self.guest.set(thread, Some(class));
                    name = thread.any_language().class_name(thread, class);
                } else {
                    self.lasting.set(Some(class));
                }
                self.name.replace(name.unwrap_or_else(|| format!("{class:?}")).into());
                self.knowledge.set(Knowledge::Exact);
            }
            class if class.is_some() && class == self.cached_class() => {}
            _ => self.disable(),
        }
    }
}

impl ClassProfile {
    fn forget(&self) {
        self.lasting.set(None);
        self.guest.clear();
    }
}

impl fmt::Display for ClassProfile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.knowledge.get().show(f, &self.name.borrow())
    }
}

knowledge_queries!(ClassProfile);
holds_objects!(ClassProfile);

impl Recorded for ClassProfile {
    fn read(&self) -> Reading {
        let name = (self.knowledge.get() == Knowledge::Exact).then(|| self.name.borrow().to_string());
        Reading::Class(Known::new(self.is_generic(), name))
    }

    fn generalize(&self) {
        self.disable();
    }
}
