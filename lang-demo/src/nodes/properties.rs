//! Properties. The runtime's field caches remember the shapes that a site has seen, so that compiled code checks a
//! shape and then loads a field, or takes a method as a constant.

use perigord_runtime::host::{Foreign, Member as HostMember};
use perigord_runtime::{BranchProfile, Closure, Expression, FieldRead, FieldWrite, Fields, Flat, Flow, Found, Frame};
use perigord_runtime::{
    Gc, Member, Node, Object, Operand, Part, Record, RecordRead, Statement, Str, Thrown, Value, partial,
};

use crate::error::{Fault, fail};
use crate::objects::{bind, look_up};

/// `control` has the compiler keep the two cases on separate paths, so that no `Property` is ever made or tested.
#[derive(Clone, Copy, Flat)]
#[flat(control)]
pub enum Property {
    Field(Value),
    Method(Gc<Closure>),
}

/// A `.name` in the source.
#[derive(Fields, Part)]
pub struct Lookup {
    cache: FieldRead,
    line: u32,
    saw_value: BranchProfile,
    values: RecordRead,
    saw_host: BranchProfile,
    missed_cache: BranchProfile,
}

#[partial]
impl Lookup {
    #[native]
    pub fn new(name: Gc<Str>, line: u32) -> Self {
        let [saw_value, saw_host, missed_cache] = Default::default();
        Lookup { cache: FieldRead::new(name), line, saw_value, values: RecordRead::default(), saw_host, missed_cache }
    }

    /// A field hides a method of the same name.
    #[inline(always)]
    pub fn property(&self, frame: &Frame, receiver: Value) -> Result<Property, Thrown> {
        let Some(object) = receiver.as_object() else { return self.property_of_value(frame, receiver) };
        match self.cache.find(frame.thread(), object) {
            Found::Own(field) if !field.is_nil() => Ok(Property::Field(field)),
            Found::Own(_) => Err(self.undefined(frame)),
            Found::Inherited(method) => Ok(Property::Method(self.as_method(frame, method)?)),
            Found::Unknown => Ok(Property::Method(self.as_method(frame, self.search(object))?)),
        }
    }

    /// Looks in a class's table of methods.
    #[inline]
    pub fn method(&self, frame: &Frame, methods: Gc<Object>) -> Result<Gc<Closure>, Thrown> {
        match self.cache.get(frame.thread(), methods) {
            Some(method) => self.as_method(frame, method),
            None => self.as_method(frame, self.search(methods)),
        }
    }

    #[inline(never)]
    fn property_of_value(&self, frame: &Frame, receiver: Value) -> Result<Property, Thrown> {
        self.saw_value.enter();
        let Some(record) = receiver.as_host::<Record>() else { return self.property_of_host(frame, receiver) };
        match self.values.find(frame.thread(), record, self.cache.key()) {
            Member::Field(field) if !field.is_nil() => Ok(Property::Field(field)),
            Member::Field(_) => self.unassigned(frame, record),
            Member::Missing(methods) => Ok(Property::Method(self.method(frame, methods)?)),
        }
    }

    #[cold]
    fn property_of_host(&self, frame: &Frame, receiver: Value) -> Result<Property, Thrown> {
        self.saw_host.enter();
        let Some(foreign) = receiver.as_host::<Foreign>() else {
            return Err(fail(frame, self.line, Fault::NoProperties));
        };
        frame.at(self.line);
        match foreign.member(frame.thread(), Value::str(self.cache.key()))? {
            HostMember::Field(value) => Ok(Property::Field(value)),
            HostMember::Method(method) => Ok(Property::Method(method)),
            HostMember::Missing => Err(self.undefined(frame)),
        }
    }

    /// The initializer returned before it assigned this field.
    #[cold]
    fn unassigned(&self, frame: &Frame, record: Gc<Record>) -> Result<Property, Thrown> {
        Ok(Property::Method(self.as_method(frame, self.search(record.class().methods()))?))
    }

    #[cold]
    fn search(&self, object: Gc<Object>) -> Value {
        self.missed_cache.enter();
        look_up(object, self.cache.key())
    }

    #[inline(always)]
    fn as_method(&self, frame: &Frame, found: Value) -> Result<Gc<Closure>, Thrown> {
        match found.as_function() {
            Some(method) => Ok(method),
            None => Err(self.undefined(frame)),
        }
    }

    #[cold]
    fn undefined(&self, frame: &Frame) -> Thrown {
        fail(frame, self.line, Fault::UndefinedProperty(self.cache.key()))
    }
}

/// `receiver.name`
#[derive(Node)]
pub struct GetProperty {
    pub receiver: Operand,
    pub lookup: Lookup,
}

#[partial]
impl Expression for GetProperty {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let receiver = self.receiver.evaluate(frame)?;
        Ok(match self.lookup.property(frame, receiver)? {
            Property::Field(value) => value,
            Property::Method(method) => bind(frame.thread(), receiver, method),
        })
    }
}

/// `receiver.name = value`
#[derive(Node)]
pub struct SetProperty {
    pub receiver: Operand,
    pub cache: FieldWrite,
    pub value: Operand,
    pub line: u32,
    pub saw_host: BranchProfile,
}

#[partial]
impl SetProperty {
    #[cold]
    #[inline(never)]
    fn set_in_host(&self, frame: &Frame, receiver: Value, value: Value) -> Result<Value, Thrown> {
        self.saw_host.enter();
        let Some(foreign) = receiver.as_host::<Foreign>() else {
            return Err(fail(frame, self.line, Fault::NoFields(receiver)));
        };
        frame.at(self.line);
        frame.push(value);
        foreign.set_member(frame.thread(), Value::str(self.cache.key()), value)?;
        Ok(frame.pop())
    }
}

#[partial]
impl Expression for SetProperty {
    #[inline(always)]
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let (receiver, value) = self.value.evaluate_after(frame, self.receiver.evaluate(frame)?)?;
        let Some(object) = receiver.as_object() else { return self.set_in_host(frame, receiver, value) };
        self.cache.set(frame.thread(), object, value);
        Ok(value)
    }
}

#[partial]
impl Statement for SetProperty {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        self.evaluate(frame)?;
        Ok(Flow::Normal)
    }
}
