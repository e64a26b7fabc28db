//! Locals, captured locals, upvalues and `...`.

use perigord_runtime::{
    BranchProfile, Expression, Flow, Frame, Gc, Node, Operand, Slice, Statement, Thrown, Value, Values, Variable,
    VariableSite, WarmupProfile, explode, partial,
};

use crate::semantics::work::{SHORT_LIST, before_copying};

#[partial]
#[inline(always)]
pub(super) fn variable_in(frame: &Frame, slot: usize) -> Gc<Variable> {
    frame.get(slot).as_variable().expect("a captured local's slot holds its variable")
}

/// `local x = value`.
#[derive(Node)]
pub(crate) struct Declare {
    pub(crate) value: Operand,
}

#[partial]
impl Statement for Declare {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        frame.push(self.value.evaluate(frame)?);
        Ok(Flow::Normal)
    }
}

/// Pushes a list of values, cut or padded to a fixed count.
#[derive(Node)]
pub(crate) struct DeclareList {
    pub(crate) fixed: Slice<Operand>,
    /// Gives the `missing` values.
    pub(crate) last: Operand,
    pub(crate) missing: usize,
    pub(crate) top: usize,
}

#[partial]
impl DeclareList {
    #[inline]
    pub(super) fn push(&self, frame: &Frame) -> Result<(), Thrown> {
        for value in explode(&self.fixed) {
            frame.push(value.evaluate(frame)?);
        }
        if self.missing != 0 || !self.last.is_simple() {
            let rest = self.last.evaluate_all(frame)?;
            for index in explode(0..self.missing) {
                frame.push(rest.get(index));
            }
        }
        frame.truncate(self.top);
        Ok(())
    }
}

#[partial]
impl Statement for DeclareList {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        self.push(frame)?;
        Ok(Flow::Normal)
    }
}

/// Moves a new local that closures will capture to the heap.
#[derive(Node)]
pub(crate) struct Capture {
    pub(crate) slot: usize,
    pub(crate) site: VariableSite,
}

#[partial]
impl Statement for Capture {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        frame.set(self.slot, Value::variable(self.site.declare(frame.thread(), frame.get(self.slot))));
        Ok(Flow::Normal)
    }
}

#[derive(Node)]
pub(crate) struct SetLocal {
    pub(crate) slot: usize,
    pub(crate) value: Operand,
}

#[partial]
impl Statement for SetLocal {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        frame.set(self.slot, self.value.evaluate(frame)?);
        Ok(Flow::Normal)
    }
}

#[derive(Node)]
pub(crate) struct SetCaptured {
    pub(crate) slot: usize,
    pub(crate) value: Operand,
    pub(crate) overwrites_constant: WarmupProfile,
}

#[partial]
impl Statement for SetCaptured {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let value = self.value.evaluate(frame)?;
        variable_in(frame, self.slot).set(frame.thread(), value, &self.overwrites_constant);
        Ok(Flow::Normal)
    }
}

#[derive(Node)]
pub(crate) struct SetUpvalue {
    pub(crate) index: usize,
    pub(crate) value: Operand,
    pub(crate) overwrites_constant: WarmupProfile,
}

#[partial]
impl Statement for SetUpvalue {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let value = self.value.evaluate(frame)?;
        frame.function().capture(self.index).set(frame.thread(), value, &self.overwrites_constant);
        Ok(Flow::Normal)
    }
}

#[derive(Node)]
pub(crate) struct Vararg {
    pub(crate) slot: usize,
    pub(crate) is_long: BranchProfile,
}

#[partial]
impl Expression for Vararg {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        Ok(Values::from_slot(frame.get(self.slot)).first())
    }

    fn evaluate_all(&self, frame: &Frame) -> Result<Values, Thrown> {
        let list = Values::from_slot(frame.get(self.slot));
        if list.len() > SHORT_LIST {
            self.is_long.enter();
            before_copying(frame.thread(), list)?;
        }
        Ok(list)
    }
}
