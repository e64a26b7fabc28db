//! A place where objects are made, which learns how many fields they end up with.

use std::cell::Cell;

use perigord_macros::{Fields, Trace, partial};
use perigord_method::raw::stable;

use crate::core::directives::{explode, in_interpreter};
use crate::core::nodes::part::{Part, Visitor};
use crate::core::value::Value;
use crate::heap::pointer::Gc;
use crate::objects::object::shape::{Layout, Shape};
use crate::objects::object::{MAX_INLINE_FIELDS, Object};
use crate::objects::string::{NAME, Str};
use crate::thread::Thread;

/// One large object must not make all the others of its site large.
const MAX_LEARNED_FIELDS: usize = 24;

/// A place that makes objects. It learns how much room they come to need.
#[derive(Fields, Trace)]
pub struct ObjectSite {
    shape: Gc<Shape>,
    class: Option<Gc<Object>>,
    fields: usize,
    capacity: Cell<usize>,
    /// The address of the last object made, which can be followed until the next collection.
    last: Cell<usize>,
    collections: Cell<u64>,
}

#[partial]
impl ObjectSite {
    /// A site whose objects start with the fields `keys`, or with as many of the first ones as can have a field and are
    /// distinct: see [`ObjectSite::fields`].
    #[native]
    pub fn new(thread: &Thread, keys: &[Gc<Str>]) -> Self {
        let mut shape = thread.empty_shape();
        for &key in keys.iter().take(MAX_INLINE_FIELDS) {
            if !key.is_short() || shape.position(key).is_some() {
                break;
            }
            key.add_flags(NAME);
            shape = shape.with_key(thread, key);
        }
        let fields = shape.len();
        ObjectSite {
            shape,
            class: None,
            fields,
            capacity: Cell::new(fields),
            last: Cell::new(0),
            collections: Cell::new(0),
        }
    }

    /// Makes the site's objects start with a class, in a language that has no [`ClassKeys`](crate::ClassKeys).
    #[native]
    pub fn of_class(self, thread: &Thread, class: Gc<Object>) -> Self {
        assert!(thread.objects.class_keys.get().is_none(), "a class with keys can change, so it needs a `ClassCache`");
        let model = self.allocate(thread);
        model.set_class(thread, Some(class));
        ObjectSite { shape: model.shape.get(), class: Some(class), ..self }
    }

    /// How many of the keys [`ObjectSite::initialize`] can set.
    #[inline(always)]
    pub fn fields(&self) -> usize {
        self.fields
    }

    /// A new object whose fields are all nil.
    #[inline]
    pub fn allocate(&self, thread: &Thread) -> Gc<Object> {
        if in_interpreter() {
            self.learn(thread);
        }
        let object = Object::with_shape(thread, self.shape, stable(&self.capacity));
        if self.class.is_some() {
            object.class.set(self.class);
        }
        for index in explode(0..self.fields) {
            object.put_field(index, Value::NIL);
        }
        if in_interpreter() {
            self.last.set(object.address());
        }
        object
    }

    /// Sets the field of the key at `index` in an object that this site has just made, and that no guest code has seen.
    #[inline(always)]
    pub fn initialize(&self, thread: &Thread, object: Gc<Object>, index: usize, value: Value) {
        assert!(index < self.fields, "an `ObjectSite` has no key of this index");
        assert!(index < object.capacity(), "the object is not from this site");
        object.put_field(index, value);
        thread.wrote_value(object.address(), value);
    }

    #[boundary(allocates)]
    #[inline(always)]
    fn learn(&self, thread: &Thread) {
        let collections = thread.heap.pauses.get();
        if self.collections.replace(collections) == collections && self.last.get() != 0 {
            // SAFETY: nothing has been collected since the object was made.
            let shape = unsafe { Gc::<Object>::from_address(self.last.get()) }.shape.get();
            if shape.layout == Layout::Fields {
                self.capacity.set(self.capacity.get().max(shape.len().min(MAX_LEARNED_FIELDS)));
            }
        }
    }
}

// SAFETY: it shows every reference and every child that it holds.
unsafe impl Part for ObjectSite {
    fn visit(&self, name: &'static str, visitor: &mut dyn Visitor) {
        visitor.references(self);
        visitor.state(name, &format_args!("room for {} fields", self.capacity.get()));
    }
}
