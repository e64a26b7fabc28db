//! `!`, `and` and `or`. Only `nil` and `false` are false.

use perigord_runtime::{CountingConditionProfile, Expression, Frame, Node, Operand, Thrown, Value, partial};

#[derive(Node)]
pub struct Not {
    pub operand: Operand,
}

#[partial]
impl Expression for Not {
    #[inline]
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        Ok(Value::bool(!self.operand.test(frame)?))
    }
}

#[derive(Node)]
pub struct ShortCircuit {
    pub left: Operand,
    pub right: Operand,
    /// The truth of the left operand that decides the matter: false for `and`, true for `or`.
    pub decisive: bool,
    pub left_is_true: CountingConditionProfile,
}

#[partial]
impl Expression for ShortCircuit {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let left = self.left.evaluate(frame)?;
        if self.left_is_true.profile(left.is_truthy()) == self.decisive { Ok(left) } else { self.right.evaluate(frame) }
    }

    /// As a condition, it needs only its operands' truth.
    fn test(&self, frame: &Frame) -> Result<bool, Thrown> {
        let left = self.left_is_true.profile(self.left.test(frame)?);
        if left == self.decisive { Ok(self.decisive) } else { self.right.test(frame) }
    }
}
