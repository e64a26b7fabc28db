//! Calls. The caller pushes the function and its arguments, and those slots, the *window*, become the callee's frame.
//! A method takes its receiver as its first argument.

use perigord_runtime::host::is_host_function;
use perigord_runtime::{BranchProfile, CallNode, Closure, Expression, Fields, Frame, Gc, IdentityProfile, Node};
use perigord_runtime::{Operand, Part, RecordSite, Slice, Thrown, Value, Values, explode, partial};

use super::properties::{Lookup, Property};
use crate::error::{Fault, fail};
use crate::objects::{BoundMethod, Class};

/// `callee(arguments)`
#[derive(Node)]
pub struct Call {
    pub callee: Operand,
    pub site: CallSite,
}

#[partial]
impl Expression for Call {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let (window, callee) = (frame.top(), self.callee.evaluate(frame)?);
        frame.push(callee);
        self.site.push_arguments(frame)?;
        self.site.call_value(frame, window, callee)
    }
}

/// `receiver.name(arguments)`
#[derive(Node)]
pub struct Invoke {
    pub receiver: Operand,
    pub lookup: Lookup,
    pub site: CallSite,
}

#[partial]
impl Expression for Invoke {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let (window, receiver) = (frame.top(), self.receiver.evaluate(frame)?);
        match self.lookup.property(frame, receiver)? {
            Property::Method(method) => self.site.invoke(frame, method, receiver),
            Property::Field(callee) => {
                frame.push(callee);
                self.site.push_arguments(frame)?;
                self.site.call_value(frame, window, callee)
            }
        }
    }
}

/// What every kind of call has after its opening parenthesis.
#[derive(Fields, Part)]
pub struct CallSite {
    arguments: Slice<Operand>,
    line: u32,
    /// Remembers the functions called here, so that they can be called directly, or inlined.
    call: CallNode,
    saw_function: BranchProfile,
    saw_bound_method: BranchProfile,
    saw_class: BranchProfile,
    /// Such a function checks its own arguments.
    saw_host_function: BranchProfile,
    /// Makes the class or the bound method a constant, where it is always the same.
    callee: IdentityProfile,
    values: RecordSite,
}

#[partial]
impl CallSite {
    #[native]
    pub fn new(arguments: Slice<Operand>, line: u32) -> Self {
        let ([saw_function, saw_bound_method, saw_class, saw_host_function], callee, values) = Default::default();
        CallSite {
            arguments,
            line,
            call: CallNode::new(line),
            saw_function,
            saw_bound_method,
            saw_class,
            saw_host_function,
            callee,
            values,
        }
    }

    #[inline(always)]
    fn push_arguments(&self, frame: &Frame) -> Result<(), Thrown> {
        for argument in explode(&self.arguments) {
            frame.push(argument.evaluate(frame)?);
        }
        Ok(())
    }

    /// Evaluates the arguments, and calls a method with them.
    #[inline(always)]
    pub fn invoke(&self, frame: &Frame, method: Gc<Closure>, receiver: Value) -> Result<Value, Thrown> {
        let window = frame.top();
        frame.push(Value::function(method));
        frame.push(receiver);
        self.push_arguments(frame)?;
        self.call_function(frame, window, method, 1)
    }

    #[inline(always)]
    fn call_value(&self, frame: &Frame, window: usize, callee: Value) -> Result<Value, Thrown> {
        let Some(function) = callee.as_function() else { return self.call_object(frame, window, callee) };
        self.saw_function.enter();
        self.call_function(frame, window, function, 0)
    }

    #[inline(always)]
    fn call_function(
        &self,
        frame: &Frame,
        window: usize,
        function: Gc<Closure>,
        receivers: usize,
    ) -> Result<Value, Thrown> {
        let expected = function.target().parameters();
        if expected != self.arguments.len() + receivers {
            self.saw_host_function.enter();
            if !is_host_function(function) {
                self.check_arity(frame, expected - receivers)?;
            }
        }
        self.call.call(frame, window, function, Values::NONE)
    }

    #[inline(always)]
    fn check_arity(&self, frame: &Frame, expected: usize) -> Result<(), Thrown> {
        let got = self.arguments.len();
        if got == expected { Ok(()) } else { Err(fail(frame, self.line, Fault::WrongArity { expected, got })) }
    }

    #[inline(never)]
    fn call_object(&self, frame: &Frame, window: usize, callee: Value) -> Result<Value, Thrown> {
        let callee = self.callee.profile(frame.thread(), callee);
        if let Some(class) = callee.as_host::<Class>() {
            self.saw_class.enter();
            return self.instantiate(frame, window, class);
        }
        self.saw_bound_method.enter();
        let Some(bound) = callee.as_host::<BoundMethod>() else {
            return Err(fail(frame, self.line, Fault::NotCallable));
        };
        self.call_method(frame, window, bound.method, bound.receiver)
    }

    /// With the class a constant, this compiles to an allocation and a direct call.
    #[inline(always)]
    fn instantiate(&self, frame: &Frame, window: usize, class: Gc<Class>) -> Result<Value, Thrown> {
        let object = class.instances.allocate(frame.thread());
        if let Some(initializer) = class.initializer {
            // The initializer's frame holds the object, and the object's methods hold the class.
            self.call_method(frame, window, initializer, Value::object(object))?;
        } else {
            self.check_arity(frame, 0)?;
            frame.truncate(window);
        }
        Ok(class.finish(frame, &self.values, object))
    }

    /// Slips a receiver in before the arguments. In compiled code slots are only names, so nothing moves.
    #[inline(always)]
    fn call_method(&self, frame: &Frame, window: usize, method: Gc<Closure>, receiver: Value) -> Result<Value, Thrown> {
        let mut displaced = receiver;
        for index in explode(0..self.arguments.len()) {
            let argument = frame.get(window + 1 + index);
            frame.set(window + 1 + index, displaced);
            displaced = argument;
        }
        frame.push(displaced);
        frame.set(window, Value::function(method));
        self.call_function(frame, window, method, 1)
    }
}
