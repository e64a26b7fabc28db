//! `while` and `repeat`.

use perigord_runtime::{Child, Flow, Frame, LoopConditionProfile, Node, Operand, Statement, Thrown, partial};

#[derive(Node)]
pub(crate) struct WhilePass {
    pub(crate) condition: Operand,
    pub(crate) goes_on: LoopConditionProfile,
    pub(crate) body: Child<dyn Statement>,
}

#[partial]
impl Statement for WhilePass {
    #[inline(always)]
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        if self.goes_on.profile(self.condition.test(frame)?) { self.body.execute(frame) } else { Ok(Flow::Break) }
    }
}

/// The last statement of the body of a `repeat`, which is otherwise a `while true`.
#[derive(Node)]
pub(crate) struct Until {
    pub(crate) condition: Operand,
    pub(crate) goes_on: LoopConditionProfile,
}

#[partial]
impl Statement for Until {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        Ok(if self.goes_on.profile(!self.condition.test(frame)?) { Flow::Normal } else { Flow::Break })
    }
}
