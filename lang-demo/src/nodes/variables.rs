//! Variables. A local is a slot of the frame, and `Operand::local` reads it with no node at all. A global, or a local
//! that a closure captures, is a [`Variable`] on the heap, which compiled code takes for constant until it changes.

use perigord_runtime::{Expression, Flat, Flow, Frame, Gc, Node, Operand, Statement, Str, Thrown, Value, Variable};
use perigord_runtime::{VariableSite, WarmupProfile, partial};

use crate::error::{Fault, fail};

#[derive(Node)]
pub struct DefineLocal {
    pub value: Operand,
}

#[partial]
impl Statement for DefineLocal {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        frame.push(self.value.evaluate(frame)?);
        Ok(Flow::Normal)
    }
}

#[derive(Node)]
pub struct SetLocal {
    pub slot: usize,
    pub value: Operand,
}

#[partial]
impl Expression for SetLocal {
    #[inline(always)]
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let value = self.value.evaluate(frame)?;
        frame.set(self.slot, value);
        Ok(value)
    }
}

/// Assignment is the commonest statement, and this saves the interpreter a node for each.
#[partial]
impl Statement for SetLocal {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        self.evaluate(frame)?;
        Ok(Flow::Normal)
    }
}

/// Where a function finds a captured variable.
#[derive(Clone, Copy, Flat)]
pub enum Place {
    /// In its frame, since it declared the variable.
    Slot(usize),
    /// Among the captures of its closure.
    Capture(usize),
}

#[partial]
impl Place {
    #[inline(always)]
    pub fn variable(self, frame: &Frame) -> Gc<Variable> {
        match self {
            Place::Slot(slot) => frame.get(slot).as_variable().expect("the declaration put a variable there"),
            Place::Capture(index) => frame.function().capture(index),
        }
    }
}

#[derive(Node)]
pub struct DefineCaptured {
    pub site: VariableSite,
    pub value: Operand,
}

#[partial]
impl Statement for DefineCaptured {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        // The variable comes before its value, so that a function or a class can capture itself.
        let variable = self.site.declare(frame.thread(), Value::NIL);
        frame.push(Value::variable(variable));
        self.site.initialize(frame.thread(), variable, self.value.evaluate(frame)?);
        Ok(Flow::Normal)
    }
}

/// Moves a parameter that a closure captures to the heap.
#[derive(Node)]
pub struct CaptureParameter {
    pub slot: usize,
    pub site: VariableSite,
}

#[partial]
impl Statement for CaptureParameter {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        frame.set(self.slot, Value::variable(self.site.declare(frame.thread(), frame.get(self.slot))));
        Ok(Flow::Normal)
    }
}

#[derive(Node)]
pub struct GetCaptured {
    pub place: Place,
}

#[partial]
impl Expression for GetCaptured {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        Ok(self.place.variable(frame).get())
    }
}

#[derive(Node)]
pub struct SetCaptured {
    pub place: Place,
    pub value: Operand,
    pub overwrites_constant: WarmupProfile,
}

#[partial]
impl Expression for SetCaptured {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let value = self.value.evaluate(frame)?;
        self.place.variable(frame).set(frame.thread(), value, &self.overwrites_constant);
        Ok(value)
    }
}

#[derive(Node)]
pub struct DefineGlobal {
    pub variable: Gc<Variable>,
    pub value: Operand,
}

#[partial]
impl Statement for DefineGlobal {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        self.variable.assign(frame.thread(), self.value.evaluate(frame)?);
        Ok(Flow::Normal)
    }
}

#[derive(Node)]
pub struct GetGlobal {
    pub variable: Gc<Variable>,
    pub name: Gc<Str>,
    pub line: u32,
}

#[partial]
impl Expression for GetGlobal {
    #[inline]
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let value = self.variable.get();
        if value.is_nil() { Err(fail(frame, self.line, Fault::UndefinedVariable(self.name))) } else { Ok(value) }
    }
}

#[derive(Node)]
pub struct SetGlobal {
    pub variable: Gc<Variable>,
    pub name: Gc<Str>,
    pub line: u32,
    pub value: Operand,
    pub overwrites_constant: WarmupProfile,
}

#[partial]
impl Expression for SetGlobal {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let value = self.value.evaluate(frame)?;
        if self.variable.get().is_nil() {
            return Err(fail(frame, self.line, Fault::UndefinedVariable(self.name)));
        }
        self.variable.set(frame.thread(), value, &self.overwrites_constant);
        Ok(value)
    }
}
