//! Evaluating a child while an earlier operand waits, which must be on the frame for the collector to see it.

use crate::{Child, Expression, Frame, Thrown, Value, partial};

#[partial]
impl Child<dyn Expression> {
    /// Evaluates it while `held` stays on the frame, and gives both.
    #[inline(always)]
    pub fn evaluate_after(&self, frame: &Frame, held: Value) -> Result<(Value, Value), Thrown> {
        let top = frame.top();
        frame.push(held);
        let value = self.evaluate(frame)?;
        let held = frame.get(top);
        frame.truncate(top);
        Ok((held, value))
    }
}
