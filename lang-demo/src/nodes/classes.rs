//! Class declarations, and `super`.

use perigord_runtime::{
    Closure, Expression, Fields, Flow, Frame, Gc, Node, Object, Operand, Part, Slice, Statement, Str,
};
use perigord_runtime::{Thread, Thrown, Value, Variable, explode, partial};

use super::calls::CallSite;
use super::properties::Lookup;
use crate::error::{Fault, fail};
use crate::objects::{Class, bind};

#[derive(Node)]
pub struct MakeClass {
    pub name: Gc<Str>,
    pub is_value: bool,
    pub inherits: bool,
    pub superclass: Operand,
    pub line: u32,
    pub methods: Slice<Method>,
    pub fields: Slice<Gc<Str>>,
}

#[derive(Fields, Part)]
pub struct Method {
    pub name: Gc<Str>,
    pub closure: Operand,
}

#[partial]
impl Expression for MakeClass {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let (thread, top) = (frame.thread(), frame.top());
        let mut superclass = None;
        if self.inherits {
            let class = self.evaluate_superclass(frame)?;
            // This is the local `super`, which the methods capture.
            frame.push(Value::variable(Variable::constant(thread, Value::object(class.methods))));
            superclass = Some(class);
        }
        // Nothing from here on is a safepoint, so the table needs no holding.
        let methods = Object::new(thread);
        for method in explode(&self.methods) {
            method.define(thread, methods, method.closure.evaluate(frame)?);
        }
        frame.truncate(top);
        Ok(self.finish(thread, superclass, methods))
    }
}

#[partial]
impl MakeClass {
    fn evaluate_superclass(&self, frame: &Frame) -> Result<Gc<Class>, Thrown> {
        match self.superclass.evaluate(frame)?.as_host::<Class>() {
            Some(class) if class.is_value() => Err(fail(frame, self.line, Fault::InheritsFromValue)),
            Some(class) => Ok(class),
            None => Err(fail(frame, self.line, Fault::BadSuperclass)),
        }
    }

    #[boundary(invalidates)]
    fn finish(&self, thread: &Thread, superclass: Option<Gc<Class>>, methods: Gc<Object>) -> Value {
        methods.set_class(thread, superclass.map(|class| class.methods));
        let inherited = superclass.as_ref().map_or(&[][..], |class| &class.fields);
        let added = self.fields.iter().filter(|field| !inherited.contains(field));
        let fields = inherited.iter().chain(added).copied().collect();
        Value::host(Class::new(thread, self.name, self.is_value, methods, fields))
    }
}

#[partial]
impl Method {
    #[boundary(invalidates)]
    fn define(&self, thread: &Thread, methods: Gc<Object>, closure: Value) {
        methods.define(thread, &self.name.to_string(), closure);
    }
}

/// `super.name`
#[derive(Node)]
pub struct GetSuper {
    pub method: SuperMethod,
    pub this: Operand,
}

#[partial]
impl Expression for GetSuper {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        Ok(bind(frame.thread(), self.this.evaluate(frame)?, self.method.find(frame)?))
    }
}

/// `super.name(arguments)`
#[derive(Node)]
pub struct InvokeSuper {
    pub method: SuperMethod,
    pub this: Operand,
    pub site: CallSite,
}

#[partial]
impl Expression for InvokeSuper {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        self.site.invoke(frame, self.method.find(frame)?, self.this.evaluate(frame)?)
    }
}

#[derive(Fields, Part)]
pub struct SuperMethod {
    pub methods: Operand,
    pub lookup: Lookup,
}

#[partial]
impl SuperMethod {
    #[inline]
    fn find(&self, frame: &Frame) -> Result<Gc<Closure>, Thrown> {
        let methods = self.methods.evaluate(frame)?.as_object().expect("`super` holds a table of methods");
        self.lookup.method(frame, methods)
    }
}

/// Opens the initializer of a value class, whose receiver is a bare object only while the value is being made.
#[derive(Node)]
pub struct RefuseValue {
    pub this: Operand,
    pub line: u32,
}

#[partial]
impl Statement for RefuseValue {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        match self.this.evaluate(frame)?.as_object() {
            Some(_) => Ok(Flow::Normal),
            None => Err(fail(frame, self.line, Fault::ReinitializesValue)),
        }
    }
}
