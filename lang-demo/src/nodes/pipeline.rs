//! A long chain such as `a + b + c + …` would be a tree as deep as it is long, and evaluating that would overflow the
//! native stack. A pipeline runs the same nodes one after another.

use perigord_runtime::{Expression, Frame, Node, Operand, Slice, Thrown, Value, explode, partial};

#[derive(Node)]
pub struct Pipeline {
    pub first: Operand,
    /// Each has a [`Carried`] as the operand that it evaluates first.
    pub stages: Slice<Operand>,
}

#[partial]
impl Expression for Pipeline {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        frame.push(self.first.evaluate(frame)?);
        for stage in explode(&self.stages) {
            frame.set(frame.top() - 1, stage.evaluate(frame)?);
        }
        Ok(frame.pop())
    }
}

/// The value of the stage before.
#[derive(Node)]
pub struct Carried;

#[partial]
impl Expression for Carried {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        Ok(frame.get(frame.top() - 1))
    }
}
