//! Evaluating a child while an earlier operand waits, which must be on the frame for the collector to see it.

use perigord_macros::partial;

use crate::core::frame::Frame;
use crate::core::nodes::Expression;
use crate::core::nodes::child::Child;
use crate::core::value::Value;
use crate::core::values::Thrown;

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
