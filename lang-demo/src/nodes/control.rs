//! Statements that decide what runs next.

use perigord_runtime::{Child, CountingConditionProfile, Fields, Flow, Frame, LoopConditionProfile, Node, Operand};
use perigord_runtime::{Part, Slice, Statement, Thrown, Values, explode, partial};

/// Statements in order, and the scope of the locals that they push.
#[derive(Node)]
pub struct Block {
    pub statements: Slice<Child<dyn Statement>>,
}

#[partial]
impl Statement for Block {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let top = frame.top();
        // `explode` has the compiler unroll the loop, so that each statement is a constant and is inlined.
        for statement in explode(&self.statements) {
            if let Flow::Return(values) = statement.execute(frame)? {
                frame.truncate(top);
                return Ok(Flow::Return(values));
            }
        }
        frame.truncate(top);
        Ok(Flow::Normal)
    }
}

/// An expression whose value is not wanted.
#[derive(Node)]
pub struct Discard {
    pub value: Operand,
}

#[partial]
impl Statement for Discard {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        self.value.evaluate(frame)?;
        Ok(Flow::Normal)
    }
}

/// Runs the first arm whose condition holds. An `else` is an arm whose condition is `true`.
#[derive(Node)]
pub struct If {
    pub arms: Slice<Arm>,
}

#[derive(Fields, Part)]
pub struct Arm {
    pub condition: Operand,
    /// An arm that was never taken is not compiled, and the likely one is laid out first.
    pub taken: CountingConditionProfile,
    pub body: Child<dyn Statement>,
}

#[partial]
impl Statement for If {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        for arm in explode(&self.arms) {
            if arm.taken.profile(arm.condition.test(frame)?) {
                return arm.body.execute(frame);
            }
        }
        Ok(Flow::Normal)
    }
}

/// One pass of a `while`. The runtime's `Loop` repeats it, and switches to compiled code in mid-run.
#[derive(Node)]
pub struct WhilePass {
    pub condition: Operand,
    pub goes_on: LoopConditionProfile,
    pub body: Child<dyn Statement>,
}

#[partial]
impl Statement for WhilePass {
    #[inline(always)]
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        if self.goes_on.profile(self.condition.test(frame)?) { self.body.execute(frame) } else { Ok(Flow::Break) }
    }
}

#[derive(Node)]
pub struct Return {
    pub value: Operand,
}

#[partial]
impl Statement for Return {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        Ok(Flow::Return(Values::one(self.value.evaluate(frame)?)))
    }
}
