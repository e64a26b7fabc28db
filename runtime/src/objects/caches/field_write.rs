//! Writing a field by a constant name, which may add it.

use perigord_macros::{Fields, Trace, partial};

use crate::core::directives::{explode, in_first_tier, in_interpreter, is_constant, unexpected, with_probability};
use crate::core::nodes::part::{Part, Visitor};
use crate::core::profiles::branch::{Paths, WarmupProfile};
use crate::core::value::Value;
use crate::heap::pointer::Gc;
use crate::objects::caches::quick::QuickField;
use crate::objects::caches::shapes::{MAX_SHAPES, SeenShapes};
use crate::objects::object::hash::HashPart;
use crate::objects::object::property::{Own, Property};
use crate::objects::object::{Object, USED_AS_CLASS};
use crate::objects::string::{CLASS_KEY, Str};
use crate::thread::Thread;

const INTERCEPTED: u16 = 1;
const CHANGES_CLASS: u16 = 2;
const INSERTS: u16 = 4;

/// An inline cache for writing a field by a constant name.
#[derive(Fields, Trace)]
#[repr(C)]
pub struct FieldWrite {
    quick: QuickField,
    is_class_key: bool,
    paths: Paths,
    outgrows: WarmupProfile,
    overwrites_constant: WarmupProfile,
    shapes: SeenShapes,
}

#[partial]
impl FieldWrite {
    /// A cache for the field of this name.
    #[native]
    pub fn new(key: Gc<Str>) -> Self {
        FieldWrite {
            quick: QuickField::default(),
            is_class_key: key.header().flags.get() & CLASS_KEY != 0,
            paths: Paths::default(),
            outgrows: WarmupProfile::default(),
            overwrites_constant: WarmupProfile::default(),
            shapes: SeenShapes::new(key),
        }
    }

    /// The field's name.
    #[inline(always)]
    pub fn key(&self) -> Gc<Str> {
        self.shapes.key
    }

    /// Writes the field. Returns false, having done nothing, if the key is absent and the class may intercept.
    #[inline(always)]
    pub fn try_set(&self, thread: &Thread, object: Gc<Object>, value: Value) -> bool {
        self.write(thread, object, value, false)
    }

    /// Writes the field, whatever the class says.
    #[inline(always)]
    pub fn set(&self, thread: &Thread, object: Gc<Object>, value: Value) {
        self.write(thread, object, value, true);
    }

    #[inline(always)]
    fn write(&self, thread: &Thread, object: Gc<Object>, value: Value, force: bool) -> bool {
        if in_interpreter() && self.quick.fits(object) {
            let index = self.quick.index();
            if force || object.class().is_none() || !object.field(index).is_nil() {
                object.put_field(index, value);
                thread.wrote_value(object.address(), value);
                return true;
            }
        }
        if in_first_tier() && self.shapes.is_polymorphic() {
            return self.write_out_of_line(thread, object, value, force);
        }
        self.write_by_shape(thread, object, value, force)
    }

    #[boundary(invalidates)]
    fn write_out_of_line(&self, thread: &Thread, object: Gc<Object>, value: Value, force: bool) -> bool {
        self.write_by_shape(thread, object, value, force)
    }

    #[inline(never)]
    fn write_by_shape(&self, thread: &Thread, object: Gc<Object>, value: Value, force: bool) -> bool {
        let shape = object.known_shape();
        for index in explode(0..MAX_SHAPES) {
            let Some(property) = self.shapes.entry(index) else { break };
            if property.shape == shape {
                return self.write_property(thread, property, object, value, force);
            }
        }
        let property = if self.shapes.is_megamorphic() {
            Property::cached(thread, object, self.key())
        } else {
            unexpected();
            self.learn(thread, object)
        };
        self.write_property(thread, property, object, value, force)
    }

    #[inline(always)]
    fn write_property(&self, thread: &Thread, at: Gc<Property>, object: Gc<Object>, value: Value, force: bool) -> bool {
        if !force && at.shape.may_intercept() && at.own_value(object).is_nil() {
            self.paths.enter(INTERCEPTED);
            return false;
        }
        if self.is_class_key && object.flags() & USED_AS_CLASS != 0 {
            if !at.own_value(object).is_identical(value) {
                self.paths.enter(CHANGES_CLASS);
                self.write_generally(thread, object, value);
            }
        } else if with_probability(at.own == Own::Field, 0.7) {
            object.put_field(at.index, value);
            thread.wrote_value(object.address(), value);
        } else if let Some(next) = at.next_shape() {
            if with_probability(at.index >= object.capacity(), 0.02) {
                self.outgrows.enter();
                object.grow_fields(thread, at.index);
            }
            object.put_field(at.index, value);
            object.shape.set(next);
            thread.wrote(object);
        } else if !in_interpreter() && !is_constant(at) {
            self.write_generally(thread, object, value);
        } else if let Some(cell) = at.cell.get() {
            cell.set(thread, value, &self.overwrites_constant);
        } else if at.own == Own::Hashed {
            self.write_hashed(thread, object, value);
        } else {
            self.write_generally(thread, object, value);
        }
        true
    }

    #[inline(always)]
    fn write_hashed(&self, thread: &Thread, object: Gc<Object>, value: Value) {
        let (hash, key) = (object.hash.get(), Value::str(self.key()));
        let index = hash.find_identical(key);
        if index == HashPart::ABSENT || with_probability(hash.value(index).is_nil(), 0.05) {
            self.paths.enter(INSERTS);
            object.set_unnamed(thread, key, value);
        } else {
            hash.put_value(index, value);
            thread.wrote(object);
        }
    }

    #[boundary(invalidates)]
    fn write_generally(&self, thread: &Thread, object: Gc<Object>, value: Value) {
        if !self.key().is_short() {
            return object.set(thread, Value::str(self.key()), value);
        }
        if self.shapes.is_megamorphic() {
            Property::cached(thread, object, self.key()).prepare_addition(thread);
        }
        object.set_field(thread, self.key(), value, true);
    }

    #[boundary(allocates)]
    #[cold]
    fn learn(&self, thread: &Thread, object: Gc<Object>) -> Gc<Property> {
        let property = self.shapes.learn(thread, object);
        property.prepare_addition(thread);
        self.quick.forget();
        if !self.shapes.is_megamorphic() && property.own == Own::Field && !self.is_class_key {
            self.quick.prefer(property);
        }
        property
    }
}

// SAFETY: it shows every reference and every child that it holds.
unsafe impl Part for FieldWrite {
    fn visit(&self, name: &'static str, visitor: &mut dyn Visitor) {
        visitor.references(self);
        self.shapes.show(name, visitor);
    }
}
