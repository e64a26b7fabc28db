//! Reading a field by a constant name, through prototypes too.

use perigord_macros::{Fields, Trace, partial};

use crate::core::directives::{explode, in_first_tier, in_interpreter, unexpected};
use crate::core::nodes::part::{Part, Visitor};
use crate::core::profiles::branch::Paths;
use crate::core::value::Value;
use crate::heap::pointer::Gc;
use crate::objects::caches::quick::QuickField;
use crate::objects::caches::shapes::{MAX_SHAPES, SeenShapes};
use crate::objects::object::Object;
use crate::objects::object::property::{Found, Property};
use crate::objects::string::Str;
use crate::thread::Thread;

/// A key that the shape has was nil, so the prototypes were asked.
const INHERITS: u16 = 1;

/// An inline cache, which compiles to a check of the shape and a load. It belongs in a node.
///
/// ```
/// # use perigord_runtime::*;
/// # inspect::with_bare_engine(|thread| {
/// let x = Str::new(thread, "x");
/// let point = ObjectSite::new(thread, &[x]).allocate(thread);
/// FieldWrite::new(x).set(thread, point, Value::int(3));
/// assert_eq!(FieldRead::new(x).get_own(thread, point).as_int(), Some(3));
/// # });
/// ```
#[derive(Fields, Trace)]
#[repr(C)]
pub struct FieldRead {
    quick: QuickField,
    paths: Paths,
    shapes: SeenShapes,
}

#[partial]
impl FieldRead {
    /// A cache for the field of this name.
    #[native]
    pub fn new(key: Gc<Str>) -> Self {
        let shapes = SeenShapes::new(key);
        FieldRead { quick: QuickField::default(), paths: Paths::default(), shapes }
    }

    /// The field's name.
    #[inline(always)]
    pub fn key(&self) -> Gc<Str> {
        self.shapes.key
    }

    /// The object's own or inherited value, nil if there is neither, or none if the language must ask the class.
    #[inline(always)]
    pub fn get(&self, thread: &Thread, object: Gc<Object>) -> Option<Value> {
        if in_first_tier() && self.shapes.is_polymorphic() {
            return self.get_out_of_line(thread, object);
        }
        self.get_in_line(thread, object)
    }

    /// What [`FieldRead::get`] gives, if the interpreter finds it with no call. Compiled code gets none.
    #[inline(always)]
    pub fn peek(&self, object: Gc<Object>) -> Option<Value> {
        if in_interpreter() && self.quick.fits(object) {
            let value = object.value_at(self.quick.index());
            if !value.is_nil() || object.class().is_none() {
                return Some(value);
            }
        }
        None
    }

    #[boundary(allocates)]
    fn get_out_of_line(&self, thread: &Thread, object: Gc<Object>) -> Option<Value> {
        self.get_in_line(thread, object)
    }

    #[inline(always)]
    fn get_in_line(&self, thread: &Thread, object: Gc<Object>) -> Option<Value> {
        if in_interpreter()
            && let Some(value) = self.peek(object)
        {
            return Some(value);
        }
        match self.find(thread, object) {
            Found::Own(value) => Some(value),
            Found::Inherited(value) => Some(value),
            Found::Unknown => None,
        }
    }

    /// The same, for a language that treats inherited values differently.
    #[inline(always)]
    pub fn find(&self, thread: &Thread, object: Gc<Object>) -> Found {
        let shape = object.known_shape();
        for index in explode(0..MAX_SHAPES) {
            let Some(property) = self.shapes.entry(index) else { break };
            if property.shape == shape {
                if in_interpreter() {
                    self.quick.prefer(property);
                }
                return property.read(thread, object, &self.paths, INHERITS);
            }
        }
        self.uncached(thread, object).read(thread, object, &self.paths, INHERITS)
    }

    /// The object's own value, or nil. This is how a class's handlers are read.
    #[inline(always)]
    pub fn get_own(&self, thread: &Thread, object: Gc<Object>) -> Value {
        if in_interpreter() && self.quick.fits(object) {
            return object.value_at(self.quick.index());
        }
        let shape = object.known_shape();
        for index in explode(0..MAX_SHAPES) {
            let Some(property) = self.shapes.entry(index) else { break };
            if property.shape == shape {
                return property.own_value(object);
            }
        }
        self.uncached(thread, object).own_value(object)
    }

    #[inline(always)]
    fn uncached(&self, thread: &Thread, object: Gc<Object>) -> Gc<Property> {
        if self.shapes.is_megamorphic() {
            return Property::cached(thread, object, self.key());
        }
        unexpected();
        self.learn(thread, object)
    }

    #[boundary(allocates)]
    #[cold]
    fn learn(&self, thread: &Thread, object: Gc<Object>) -> Gc<Property> {
        let property = self.shapes.learn(thread, object);
        self.quick.forget();
        if !self.shapes.is_megamorphic() {
            self.quick.prefer(property);
        }
        property
    }
}

// SAFETY: it shows every reference and every child that it holds.
unsafe impl Part for FieldRead {
    fn visit(&self, name: &'static str, visitor: &mut dyn Visitor) {
        visitor.references(self);
        self.shapes.show(name, visitor);
    }
}
