//! `and`, `or` and `not`.

use perigord_runtime::{CountingConditionProfile, Expression, Frame, Node, Operand, Thrown, Value, partial};

/// `or` if the left value decides when it is true, `and` if when it is false.
#[derive(Node)]
pub(crate) struct ShortCircuit {
    pub(crate) decides_when: bool,
    pub(crate) left: Operand,
    pub(crate) right: Operand,
    pub(crate) left_is_true: CountingConditionProfile,
}

#[partial]
impl Expression for ShortCircuit {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let left = self.left.evaluate(frame)?;
        if self.left_is_true.profile(left.is_truthy()) == self.decides_when {
            Ok(left)
        } else {
            self.right.evaluate(frame)
        }
    }

    fn test(&self, frame: &Frame) -> Result<bool, Thrown> {
        if self.left_is_true.profile(self.left.test(frame)?) == self.decides_when {
            Ok(self.decides_when)
        } else {
            self.right.test(frame)
        }
    }
}

/// `condition and chosen or otherwise`, which needs no value of the condition.
#[derive(Node)]
pub(crate) struct Choice {
    pub(crate) condition: Operand,
    pub(crate) chosen: Operand,
    pub(crate) otherwise: Operand,
    pub(crate) holds: CountingConditionProfile,
    pub(crate) chosen_is_true: CountingConditionProfile,
}

#[partial]
impl Expression for Choice {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        if self.holds.profile(self.condition.test(frame)?) {
            let chosen = self.chosen.evaluate(frame)?;
            if self.chosen_is_true.profile(chosen.is_truthy()) {
                return Ok(chosen);
            }
        }
        self.otherwise.evaluate(frame)
    }

    fn test(&self, frame: &Frame) -> Result<bool, Thrown> {
        if self.holds.profile(self.condition.test(frame)?) && self.chosen_is_true.profile(self.chosen.test(frame)?) {
            return Ok(true);
        }
        self.otherwise.test(frame)
    }
}

#[derive(Node)]
pub(crate) struct Not {
    pub(crate) operand: Operand,
}

#[partial]
impl Expression for Not {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        Ok(Value::bool(!self.operand.test(frame)?))
    }

    fn test(&self, frame: &Frame) -> Result<bool, Thrown> {
        Ok(!self.operand.test(frame)?)
    }
}
