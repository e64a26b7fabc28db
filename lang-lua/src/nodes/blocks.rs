//! Sequences and conditionals.

use perigord_runtime::{
    Child, CountingConditionProfile, Fields, Flow, Frame, Node, Operand, Part, Slice, Statement, Thrown, explode,
    in_interpreter, partial,
};

/// Statements in order. Its locals end with it, unless it is left abruptly: then whatever catches the flow ends them.
#[derive(Node)]
pub(crate) struct Block {
    pub(crate) statements: Slice<Child<dyn Statement>>,
    pub(crate) top: usize,
}

#[partial]
impl Statement for Block {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        for statement in explode(&self.statements) {
            match statement.execute(frame) {
                Ok(Flow::Normal) => {}
                other => return other,
            }
        }
        frame.truncate(self.top);
        Ok(Flow::Normal)
    }
}

/// A block with more statements than the processor's cache holds, as generated code has.
#[derive(Node)]
pub(crate) struct LongBlock {
    pub(crate) statements: Slice<Child<dyn Statement>>,
    pub(crate) top: usize,
}

#[partial]
impl Statement for LongBlock {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        for (index, statement) in explode(self.statements.iter().enumerate()) {
            if in_interpreter() {
                self.statements.fetch_ahead(index);
            }
            match statement.execute(frame) {
                Ok(Flow::Normal) => {}
                other => return other,
            }
        }
        frame.truncate(self.top);
        Ok(Flow::Normal)
    }
}

#[derive(Fields, Part)]
pub(crate) struct Arm {
    pub(crate) condition: Operand,
    pub(crate) holds: CountingConditionProfile,
    pub(crate) body: Child<dyn Statement>,
}

/// `if` with no `elseif` and no `else`.
#[derive(Node)]
pub(crate) struct When {
    pub(crate) arm: Arm,
}

#[partial]
impl Statement for When {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        if self.arm.holds.profile(self.arm.condition.test(frame)?) {
            self.arm.body.execute(frame)
        } else {
            Ok(Flow::Normal)
        }
    }
}

#[derive(Node)]
pub(crate) struct If {
    pub(crate) arms: Slice<Arm>,
    pub(crate) otherwise: Child<dyn Statement>,
}

#[partial]
impl Statement for If {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        for arm in explode(&self.arms) {
            if arm.holds.profile(arm.condition.test(frame)?) {
                return arm.body.execute(frame);
            }
        }
        self.otherwise.execute(frame)
    }
}
