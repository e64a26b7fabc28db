//! Lox's objects, made of the runtime's.
//!
//! An instance is an [`Object`]. What the runtime calls its class is the table of its methods, whose own class is the
//! superclass's table. So one field cache finds fields and methods alike, and a method is a constant in compiled code.

use perigord_runtime::{Closure, Fields, Flat, Gc, Object, ObjectSite, Str, Thread, Trace, Value};
use perigord_runtime::{boundary, heap_type, partial};

/// The key under which a table of methods holds its [`Class`]. It is a keyword, so no program can name it.
const CLASS_KEY: &str = "class";

/// An instance starts with room for at most this many of the fields that its methods assign.
const MAX_RESERVED_FIELDS: usize = 32;

/// No field is a `Cell`, so all are constants wherever the class is.
#[derive(Fields, Trace)]
pub struct Class {
    pub name: Gc<Str>,
    pub is_value: bool,
    pub methods: Gc<Object>,
    pub initializer: Option<Gc<Closure>>,
    /// Instances start with these fields present but empty, so that they all have one shape.
    pub fields: Vec<Gc<Str>>,
    pub instances: ObjectSite,
}
heap_type!(Class);

impl Class {
    /// `methods` already inherits from the superclass's.
    pub fn new(thread: &Thread, name: Gc<Str>, is_value: bool, methods: Gc<Object>, fields: Vec<Gc<Str>>) -> Gc<Class> {
        let initializer = look_up(methods, Str::new(thread, "init")).as_function();
        let reserved = &fields[..fields.len().min(MAX_RESERVED_FIELDS)];
        let instances = ObjectSite::new(thread, reserved).of_class(thread, methods);
        let class = thread.alloc_boxed(Class { name, is_value, methods, initializer, fields, instances });
        methods.define(thread, CLASS_KEY, Value::host(class));
        class
    }

    pub fn of(thread: &Thread, instance: Gc<Object>) -> Gc<Class> {
        look_up(instance, Str::new(thread, CLASS_KEY)).as_host().expect("every instance has a class")
    }
}

/// A method that was read as a property. A call `object.method()` makes none.
#[derive(Clone, Copy, Flat, Trace)]
pub struct BoundMethod {
    pub receiver: Value,
    pub method: Gc<Closure>,
}
heap_type!(BoundMethod);

/// An instance of a value class, once its initializer has run. Nothing else refers to the object inside, and an
/// assignment takes only bare objects, so ordinary instances pay for no check.
#[derive(Clone, Copy, Flat, Trace)]
pub struct Frozen {
    pub object: Gc<Object>,
}
heap_type!(Frozen);

/// The object that holds an instance's fields, whether or not the instance is a value.
pub fn instance(value: Value) -> Option<Gc<Object>> {
    value.as_object().or(value.as_host::<Frozen>().map(|frozen| frozen.object))
}

#[partial]
#[inline]
pub fn bind(thread: &Thread, receiver: Value, method: Gc<Closure>) -> Value {
    Value::host::<BoundMethod>(thread.alloc::<BoundMethod>(BoundMethod { receiver, method }))
}

/// An object's own or inherited value for a name, or the runtime's nil. Field caches do this faster.
#[boundary(reads)]
pub fn look_up(object: Gc<Object>, name: Gc<Str>) -> Value {
    let chain = std::iter::successors(Some(object), |object| object.class());
    chain.map(|object| object.get_str(name)).find(|value| !value.is_nil()).unwrap_or(Value::NIL)
}
