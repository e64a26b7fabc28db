//! An operand that its parent decodes. Most are variables or constants, and a virtual call for each would double the
//! interpreter's time.

use std::cell::Cell;

use perigord_macros::{Fields, Flat, partial};
use perigord_method::raw;

use crate::core::frame::Frame;
use crate::core::nodes::Expression;
use crate::core::nodes::child::Child;
use crate::core::nodes::part::{Part, Visitor};
use crate::core::value::Value;
use crate::core::values::{Thrown, Values};

#[derive(Clone, Copy, PartialEq, Eq, Flat)]
#[repr(u8)]
enum Form {
    Local,
    Node,
    Constant,
    Capture,
    VariableInSlot,
    CapturedValue,
}

/// A child expression. A variable or a constant is read with no call.
#[derive(Fields)]
#[repr(C)]
pub struct Operand {
    form: Form,
    index: u32,
    /// A [`Value`] or a [`Child`], if the form has either.
    words: [Cell<usize>; 2],
}

impl Operand {
    pub(crate) fn as_node(&self) -> Option<&'static dyn Expression> {
        (self.form == Form::Node).then(|| self.child().target())
    }

    fn indexed(form: Form, index: usize) -> Operand {
        let index = index.try_into().expect("a frame has fewer than 2^32 slots");
        Operand { form, index, words: Default::default() }
    }

    /// The value of a slot.
    pub fn local(slot: usize) -> Operand {
        Operand::indexed(Form::Local, slot)
    }

    /// The value of the [`Variable`](crate::Variable) that a slot holds. Evaluating it panics if the slot holds none.
    pub fn variable_in(slot: usize) -> Operand {
        Operand::indexed(Form::VariableInSlot, slot)
    }

    /// The value of one of the running function's [captures](crate::Closure::capture).
    pub fn capture(index: usize) -> Operand {
        Operand::indexed(Form::Capture, index)
    }

    /// One of the running function's [captured values](crate::Closure::value).
    pub fn captured_value(index: usize) -> Operand {
        Operand::indexed(Form::CapturedValue, index)
    }

    /// Always this value.
    pub fn constant(constant: Value) -> Operand {
        // SAFETY: any two words will do.
        Operand {
            form: Form::Constant,
            index: 0,
            words: unsafe { std::mem::transmute::<Value, [Cell<usize>; 2]>(constant) },
        }
    }

    /// The value of a node.
    pub fn node(node: Child<dyn Expression>) -> Operand {
        // SAFETY: any two words will do.
        let words = unsafe { std::mem::transmute::<Child<dyn Expression>, [Cell<usize>; 2]>(node) };
        Operand { form: Form::Node, index: 0, words }
    }

    /// The slot, if it reads one.
    pub fn as_local(&self) -> Option<usize> {
        (self.form == Form::Local).then_some(self.index as usize)
    }

    /// The value, if it is constant.
    pub fn as_constant(&self) -> Option<Value> {
        (self.form == Form::Constant).then(|| self.read_constant())
    }
}

#[partial]
impl Operand {
    /// Only for that form.
    #[inline(always)]
    fn read_constant(&self) -> Value {
        // SAFETY: the words are a value's, and are never written.
        unsafe { raw::load_immutable::<Value>(raw::address_of(&self.words[0])) }
    }

    /// Only for that form.
    #[inline(always)]
    fn child(&self) -> &Child<dyn Expression> {
        // SAFETY: the words are a child's, and are cells as its own are.
        unsafe { raw::reference::<Child<dyn Expression>>(raw::address_of(&self.words[0])) }
    }

    /// For any form but a local and a node.
    #[inline(always)]
    fn read_other(&self, frame: &Frame) -> Value {
        if self.form == Form::Constant { self.read_constant() } else { self.read_variable(frame) }
    }

    #[inline(never)]
    fn read_variable(&self, frame: &Frame) -> Value {
        if self.form == Form::Capture {
            return frame.function().capture(self.index as usize).get();
        }
        if self.form == Form::CapturedValue {
            return frame.function().value(self.index as usize);
        }
        frame.get(self.index as usize).as_variable().expect("the operand's slot holds a variable").get()
    }

    /// Whether evaluating it has no effect and reaches no safepoint, so that earlier operands need not be held.
    #[inline(always)]
    pub fn is_simple(&self) -> bool {
        self.form != Form::Node
    }

    /// See [`Expression::evaluate`].
    #[inline(always)]
    pub fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        if self.form == Form::Local {
            Ok(frame.get(self.index as usize))
        } else if self.form == Form::Node {
            self.child().target().evaluate(frame)
        } else {
            Ok(self.read_other(frame))
        }
    }

    /// Evaluates it while `held` stays on the frame, and gives both.
    #[inline(always)]
    pub fn evaluate_after(&self, frame: &Frame, held: Value) -> Result<(Value, Value), Thrown> {
        if self.form == Form::Local {
            Ok((held, frame.get(self.index as usize)))
        } else if self.form == Form::Node {
            let top = frame.top();
            frame.push(held);
            let value = self.child().target().evaluate(frame)?;
            let held = frame.get(top);
            frame.truncate(top);
            Ok((held, value))
        } else {
            Ok((held, self.read_other(frame)))
        }
    }

    /// See [`Expression::test`].
    #[inline(always)]
    pub fn test(&self, frame: &Frame) -> Result<bool, Thrown> {
        if self.form == Form::Node {
            self.child().target().test(frame)
        } else if self.form == Form::Local {
            Ok(frame.thread().is_true(frame.get(self.index as usize)))
        } else {
            Ok(frame.thread().is_true(self.read_other(frame)))
        }
    }

    /// See [`Expression::evaluate_all`].
    #[inline(always)]
    pub fn evaluate_all(&self, frame: &Frame) -> Result<Values, Thrown> {
        if self.form == Form::Node {
            self.child().target().evaluate_all(frame)
        } else {
            Ok(Values::one(self.evaluate(frame)?))
        }
    }
}

// SAFETY: it shows every reference and every child that it holds.
unsafe impl Part for Operand {
    fn visit(&self, name: &'static str, visitor: &mut dyn Visitor) {
        match self.form {
            Form::Local => visitor.state(name, &format_args!("slot {}", self.index)),
            Form::Node => self.child().visit(name, visitor),
            Form::Constant => visitor.references(&self.read_constant()),
            Form::Capture => visitor.state(name, &format_args!("capture {}", self.index)),
            Form::CapturedValue => visitor.state(name, &format_args!("captured value {}", self.index)),
            Form::VariableInSlot => visitor.state(name, &format_args!("variable in slot {}", self.index)),
        }
    }
}
