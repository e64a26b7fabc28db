//! The nodes that several tests share.

use perigord::runtime::{CallNode, Child, ConditionProfile, Expression, Flow, Frame, Gc, Node, Nodes, Operand, Slice};
use perigord::runtime::{Statement, Thrown, Value, Values, Variable, explode, in_interpreter, partial};

/// 1 in compiled code, and 0 in the interpreter.
#[derive(Node)]
#[perigord(crate = perigord::runtime)]
pub struct IsCompiled;

#[partial(crate = perigord::runtime)]
impl Expression for IsCompiled {
    fn evaluate(&self, _frame: &Frame) -> Result<Value, Thrown> {
        Ok(Value::int(if in_interpreter() { 0 } else { 1 }))
    }
}

/// The sum of two integers. It throws an operand that is not one.
#[derive(Node)]
#[perigord(crate = perigord::runtime)]
pub struct Sum(pub Operand, pub Operand);

#[partial(crate = perigord::runtime)]
impl Expression for Sum {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let (left, right) = self.1.evaluate_after(frame, self.0.evaluate(frame)?)?;
        match (left.as_int(), right.as_int()) {
            (Some(left), Some(right)) => Ok(Value::int(left.wrapping_add(right))),
            (None, _) => Err(frame.thread().throw(left)),
            _ => Err(frame.thread().throw(right)),
        }
    }
}

/// Several results.
#[derive(Node)]
#[perigord(crate = perigord::runtime)]
pub struct List(pub Slice<Operand>);

pub fn list<const N: usize>(nodes: Nodes<'_>, items: [Operand; N]) -> Operand {
    nodes.operand(List(nodes.slice(items)))
}

#[partial(crate = perigord::runtime)]
impl Expression for List {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        Ok(self.evaluate_all(frame)?.first())
    }

    fn evaluate_all(&self, frame: &Frame) -> Result<Values, Thrown> {
        let start = frame.top();
        for item in explode(&self.0) {
            frame.push(item.evaluate(frame)?);
        }
        Ok(Values::pop(frame, start))
    }
}

#[derive(Node)]
#[perigord(crate = perigord::runtime)]
pub struct Global(pub Gc<Variable>);

#[partial(crate = perigord::runtime)]
impl Expression for Global {
    fn evaluate(&self, _frame: &Frame) -> Result<Value, Thrown> {
        Ok(self.0.get())
    }
}

/// Passes all the values of `arguments`. As a statement, it is a tail call.
#[derive(Node)]
#[perigord(crate = perigord::runtime)]
pub struct Apply {
    callee: Operand,
    arguments: Operand,
    call: CallNode,
}

impl Apply {
    pub fn new(callee: Operand, arguments: Operand) -> Self {
        Apply { callee, arguments, call: CallNode::new(1) }
    }
}

#[partial(crate = perigord::runtime)]
impl Expression for Apply {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        Ok(self.evaluate_all(frame)?.first())
    }

    fn evaluate_all(&self, frame: &Frame) -> Result<Values, Thrown> {
        let (window, callee) = (frame.top(), self.callee.evaluate(frame)?);
        frame.push(callee);
        self.call.call_all(frame, window, callee.as_function().unwrap(), self.arguments.evaluate_all(frame)?)
    }
}

#[partial(crate = perigord::runtime)]
impl Statement for Apply {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let (window, callee) = (frame.top(), self.callee.evaluate(frame)?);
        frame.push(callee);
        let arguments = self.arguments.evaluate_all(frame)?;
        Ok(Flow::Return(self.call.tail_call(frame, window, callee.as_function().unwrap(), arguments)?))
    }
}

#[derive(Node)]
#[perigord(crate = perigord::runtime)]
pub struct Return {
    pub value: Operand,
}

#[partial(crate = perigord::runtime)]
impl Statement for Return {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        Ok(Flow::Return(self.value.evaluate_all(frame)?))
    }
}

/// Returns `result` if slot 1 is zero. Otherwise it counts that slot down, and runs `otherwise`.
#[derive(Node)]
#[perigord(crate = perigord::runtime)]
pub struct CountDown {
    result: Operand,
    otherwise: Child<dyn Statement>,
    is_zero: ConditionProfile,
}

impl CountDown {
    pub fn new(result: Operand, otherwise: Child<dyn Statement>) -> Self {
        CountDown { result, otherwise, is_zero: ConditionProfile::default() }
    }
}

#[partial(crate = perigord::runtime)]
impl Statement for CountDown {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let count = frame.get(1).as_int().unwrap();
        if self.is_zero.profile(count == 0) {
            return Ok(Flow::Return(self.result.evaluate_all(frame)?));
        }
        frame.set(1, Value::int(count - 1));
        self.otherwise.execute(frame)
    }
}

/// Adds to slot 2.
#[derive(Node)]
#[perigord(crate = perigord::runtime)]
pub struct Accumulate(pub Operand);

#[partial(crate = perigord::runtime)]
impl Statement for Accumulate {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let addend = self.0.evaluate(frame)?.as_int().unwrap();
        frame.set(2, Value::int(frame.get(2).as_int().unwrap() + addend));
        Ok(Flow::Normal)
    }
}
