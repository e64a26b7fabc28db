//! The guest object: a map from values to values that serves as record, array and hash table at once.
//!
//! A key lives in exactly one of three parts. Short strings are *fields*, whose positions the object's shape gives.
//! The integers from 1 up are *elements*. Everything else is in the *hash part*, where the strings go too once the
//! object is seen to be used as a map. Nil is never a key, and a key whose value is nil is absent.

pub(crate) mod class;
pub(crate) mod elements;
pub(crate) mod fields;
pub(crate) mod hash;
pub(crate) mod iterate;
pub(crate) mod property;
pub(crate) mod rules;
pub(crate) mod shape;
mod sparse;
pub(crate) mod weak;

use std::cell::Cell;

use perigord_macros::{Fields, partial};
use perigord_method::raw::{self, stable};

use crate::core::convert::convert;
use crate::core::directives::{in_interpreter, is_constant, with_probability};
use crate::core::kind::Kind;
use crate::core::value::{Tag, VALUE_SIZE, Value};
use crate::heap::backlog::{Place, Portion};
use crate::heap::header::{Flags, Header};
use crate::heap::pointer::Gc;
use crate::heap::trace::{Trace, Tracer};
use crate::objects::object::elements::{Elements, MIXED};
use crate::objects::object::hash::HashPart;
use crate::objects::object::shape::{Layout, Shape};
use crate::thread::Thread;

/// Some object has, or had, this one as its class. The bit below it is the collector's.
pub(crate) const USED_AS_CLASS: u8 = 2;
/// The objects of this class hold their keys weakly.
pub(super) const WEAK_KEYS: u8 = 4;
pub(super) const WEAK_VALUES: u8 = 8;
const READ_ONLY: u8 = 0x40;

pub(super) const OBJECT_SIZE: usize = 8 + size_of::<Object>();
/// The most fields that an object has room for inside itself.
pub(crate) const MAX_INLINE_FIELDS: usize = 120;

/// The alias classes of fields, and of the header byte that says how many fit.
struct FieldValue;
struct FieldCapacity;

/// A map from values to values, which serves as record, array and hash table.
#[derive(Fields)]
#[repr(C)]
pub struct Object {
    pub(crate) shape: Cell<Gc<Shape>>,
    pub(crate) class: Cell<Option<Gc<Object>>>,
    /// The distance from the object to its fields, which follow it until they outgrow it. A shape therefore does not
    /// depend on the size that an allocation site chose.
    fields: Cell<usize>,
    pub(crate) elements: Cell<Elements>,
    pub(crate) hash: Cell<HashPart>,
}

#[partial]
impl Object {
    /// An empty object with no class.
    #[inline]
    pub fn new(thread: &Thread) -> Gc<Object> {
        Object::with_shape(thread, thread.empty_shape(), 0)
    }

    /// The caller initializes the shape's fields.
    #[inline(always)]
    pub(crate) fn with_shape(thread: &Thread, shape: Gc<Shape>, capacity: usize) -> Gc<Object> {
        let address = thread.allocate(Kind::Object, OBJECT_SIZE + capacity * VALUE_SIZE, (capacity as u64) << 8);
        // SAFETY: the memory is an object's, and every field is set before anything reads it.
        let object = unsafe { Gc::<Object>::from_address(address) };
        object.shape.set(shape);
        object.class.set(None);
        object.fields.set(OBJECT_SIZE);
        object.elements.set(thread.no_elements());
        object.hash.set(HashPart::NONE);
        object
    }

    #[inline(always)]
    pub(crate) fn address(&self) -> usize {
        Gc::of(self).address()
    }

    /// The object's class.
    #[inline(always)]
    pub fn class(&self) -> Option<Gc<Object>> {
        self.class.get()
    }

    /// The shape, with no load when the object is a constant that has a shape of its own.
    #[inline(always)]
    pub(crate) fn known_shape(&self) -> Gc<Shape> {
        if is_constant(self.address()) {
            let shape = stable(&self.shape);
            if shape.layout == Layout::Cells && shape.current.get() {
                return shape;
            }
        }
        self.shape.get()
    }

    /// Whether the language must ask the class before a missing key is written. False when there is no class, or the
    /// class is known not to have the intercepting key.
    #[inline(always)]
    pub fn may_intercept(&self) -> bool {
        self.class().is_some() && self.shape.get().may_intercept()
    }

    /// Whether the host has [marked it](Object::set_read_only). It is the language that must refuse a write.
    #[inline(always)]
    pub fn is_read_only(&self, thread: &Thread) -> bool {
        (in_interpreter() || thread.objects.has_read_only.get()) && self.flags() & READ_ONLY != 0
    }

    /// Sets the mark. The first use in an engine discards the compiled code that asks for it.
    #[boundary(invalidates)]
    pub fn set_read_only(&self, thread: &Thread, is_read_only: bool) {
        if is_read_only && !thread.objects.has_read_only.get() {
            thread.objects.has_read_only.change(thread, true, "an object became read-only");
        }
        self.set_flags(self.flags() & !READ_ONLY | if is_read_only { READ_ONLY } else { 0 });
    }

    #[inline(always)]
    fn field_address(&self, index: usize) -> usize {
        self.address().wrapping_add(self.fields.get()) + index * VALUE_SIZE
    }

    /// `index` comes from the object's shape.
    #[inline(always)]
    pub(crate) fn field(&self, index: usize) -> Value {
        // SAFETY: an object has all the fields of its shape.
        unsafe { raw::load::<FieldValue, Value>(self.field_address(index)) }
    }

    /// `index` is below the capacity. The caller sees to the barrier.
    #[inline(always)]
    pub(crate) fn put_field(&self, index: usize, value: Value) {
        // SAFETY: as the comment above says.
        unsafe { raw::store::<FieldValue, Value>(self.field_address(index), value) }
    }

    /// How many fields fit, up to 255.
    #[inline(always)]
    pub(crate) fn capacity(&self) -> usize {
        // SAFETY: the byte is in the object's header.
        usize::from(unsafe { raw::load::<FieldCapacity, u8>(self.address() + Header::CAPACITY) })
    }

    #[inline(always)]
    pub(crate) fn flags(&self) -> u8 {
        // SAFETY: the byte is in the object's header.
        unsafe { raw::load::<Flags, u8>(self.address() + Header::FLAGS) }
    }

    #[inline(always)]
    pub(crate) fn set_flags(&self, flags: u8) {
        // SAFETY: the byte is in the object's header.
        unsafe { raw::store::<Flags, u8>(self.address() + Header::FLAGS, flags) }
    }

    /// The last key of its elements: 0 if the key 1 is absent, or else a present key whose successor is absent. If the
    /// elements [are sparse](Object::is_sparse), it is an early key of that kind instead.
    #[inline(always)]
    pub fn length(&self) -> usize {
        if with_probability(self.is_sparse(), 0.001) { self.early_border() } else { self.element_count() }
    }

    #[inline(always)]
    pub(crate) fn element_count(&self) -> usize {
        self.elements.get().len()
    }

    /// The object's own value for a key, or nil. A float is [the key that it stands for](crate::ObjectRules::float_key).
    #[boundary(reads)]
    pub fn get(&self, key: Value) -> Value {
        let key = self.own_key(key);
        match (key.as_int(), key.as_str()) {
            (Some(index), _) => self.get_int(index),
            (_, Some(name)) => self.get_str(name),
            _ => self.hash.get().get_identical(key),
        }
    }

    /// [`Object::get`] for an integer key.
    #[inline]
    pub fn get_int(&self, key: i64) -> Value {
        let (elements, index) = (self.elements.get(), (key as usize).wrapping_sub(1));
        if index < elements.len() { elements.get(index) } else { self.hash.get().get_identical(Value::int(key)) }
    }

    /// Sets the object's own value for a key, or removes the key if the value is nil. A nil or NaN key is ignored: the
    /// language refuses those first.
    #[boundary(invalidates)]
    pub fn set(&self, thread: &Thread, key: Value, value: Value) {
        Gc::of(self).header().require_write();
        match key.as_str() {
            Some(name) if name.is_short() => self.set_field(thread, name, value, false),
            _ => self.set_unnamed(thread, key, value),
        }
    }

    /// [`Object::set`] for a key that is not a field's.
    #[boundary(writes)]
    pub(crate) fn set_unnamed(&self, thread: &Thread, key: Value, value: Value) {
        let key = self.own_key(key);
        match key.as_int() {
            Some(index) => self.set_int(thread, index, value),
            None if key.is_nil() || key.as_float().is_some_and(f64::is_nan) => {}
            None => self.set_hashed(thread, key, value),
        }
    }
}

impl Object {
    /// For the verifier: see [`Mutator::check_buffers`](crate::heap::mutator::Mutator::check_buffers).
    pub(crate) fn check_buffers(&self, thread: &Thread, owned: &mut dyn FnMut(usize)) -> Result<usize, &'static str> {
        let (elements, hash) = (self.elements.get(), self.hash.get());
        let own_elements = (elements != thread.no_elements()).then_some(elements.address());
        own_elements.into_iter().chain((hash != HashPart::NONE).then_some(hash.address())).for_each(owned);
        let fits = |index| elements.kind() == MIXED || elements.tag(index) == elements.kind();
        let is_whole = elements.len() <= elements.capacity() && (0..elements.len()).all(fits);
        is_whole.then(|| elements.len()).ok_or("has elements that do not fit their length or strategy")
    }

    #[inline(always)]
    pub(crate) fn trace_contents(&self, tracer: &mut Tracer) {
        let (shape, elements, hash) = (self.shape.get(), self.elements.get(), self.hash.get());
        shape.trace(tracer);
        tracer.mark_leaf(elements.address());
        if let Some(buffer) = self.field_buffer() {
            tracer.mark_leaf(buffer);
        }
        if hash != HashPart::NONE {
            tracer.mark_leaf(hash.address());
        }
        if let Some(class) = self.class() {
            class.trace(tracer);
            if class.flags() & (WEAK_KEYS | WEAK_VALUES) != 0 && self.trace_weakly(tracer) {
                return;
            }
        }
        // SAFETY: an object has all the fields of its shape.
        for field in unsafe { std::slice::from_raw_parts(self.field_address(0) as *const Value, shape.len()) } {
            field.trace(tracer);
        }
        elements.trace_from(Place::start(self.address(), Portion::Elements), tracer);
        hash.trace_from(Place::start(self.address(), Portion::Entries), tracer);
    }
}

#[partial]
impl Value {
    /// The value of an object.
    #[inline(always)]
    pub fn object(value: Gc<Object>) -> Value {
        // SAFETY: the tag goes with the type.
        unsafe { Value::from_parts(Tag::Object, value.address() as u64) }
    }

    /// The object, if it is one.
    #[inline(always)]
    pub fn as_object(self) -> Option<Gc<Object>> {
        self.as_reference::<Object>(Tag::Object)
    }
}

convert!(Gc<Object>: object, as_object;);

impl Object {
    /// The key under which this one is stored.
    #[inline(always)]
    pub(super) fn own_key(&self, key: Value) -> Value {
        if key.tag() != Tag::Float {
            return key;
        }
        // SAFETY: the engine outlives its shapes.
        let stored = (unsafe { &*self.shape.get().rules }.get().float_key)(key);
        // Nothing holds a new object meanwhile.
        if stored.is_reference() { key } else { stored }
    }
}
