//! Making closures, and returning from them.

use perigord_runtime::{
    CallTarget, Closure, Expression, Fields, Flow, Frame, Gc, Node, Operand, Slice, Statement, Thrown, Value, Values,
    VariableSite, explode, partial,
};

use super::operands::List;
use super::variables::variable_in;

/// Where a new closure finds one of its upvalues.
#[derive(Fields, perigord_runtime::Part)]
pub(crate) struct Origin {
    /// Whether `index` is a slot of the frame, or an upvalue of the running function.
    pub(crate) is_local: bool,
    pub(crate) index: usize,
}

#[derive(Node)]
pub(crate) struct NewClosure {
    pub(crate) target: Gc<CallTarget>,
    pub(crate) origins: Slice<Origin>,
}

#[partial]
impl NewClosure {
    #[inline]
    fn make(&self, frame: &Frame) -> Value {
        let closure = Closure::new(frame.thread(), self.target);
        for index in explode(0..self.origins.len()) {
            let origin = &self.origins[index];
            let variable =
                if origin.is_local { variable_in(frame, origin.index) } else { frame.function().capture(origin.index) };
            closure.initialize(index, variable);
        }
        Value::function(closure)
    }
}

#[partial]
impl Expression for NewClosure {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        Ok(self.make(frame))
    }
}

/// `local function`, where the function may capture its own name.
#[derive(Node)]
pub(crate) struct DeclareFunction {
    pub(crate) site: VariableSite,
    pub(crate) function: &'static NewClosure,
}

#[partial]
impl Statement for DeclareFunction {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let variable = self.site.declare(frame.thread(), Value::NIL);
        frame.push(Value::variable(variable));
        self.site.initialize(frame.thread(), variable, self.function.make(frame));
        Ok(Flow::Normal)
    }
}

/// `return` with no value, with one, or with all those of one call or of `...`.
#[derive(Node)]
pub(crate) struct Return {
    pub(crate) is_empty: bool,
    pub(crate) is_open: bool,
    pub(crate) value: Operand,
}

#[partial]
impl Statement for Return {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        Ok(Flow::Return(if self.is_empty {
            Values::NONE
        } else if self.is_open {
            self.value.evaluate_all(frame)?
        } else {
            Values::one(self.value.evaluate(frame)?)
        }))
    }
}

#[derive(Node)]
pub(crate) struct ReturnList {
    pub(crate) values: List,
}

#[partial]
impl Statement for ReturnList {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let start = frame.top();
        let rest = self.values.push(frame)?;
        Ok(Flow::Return(Values::pop_with(frame, start, rest)))
    }
}
