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
    Constant,
    Capture,
    VariableInSlot,
    CapturedValue,
    Node,
}

const NO_SLOT: u32 = u32::MAX;

/// A child expression. A variable or a constant is read with no call.
#[derive(Fields)]
#[repr(C)]
pub struct Operand {
    /// A local's slot, or else a number beyond any frame. So one comparison both tells a local and checks it.
    slot: u32,
    /// It is no form, or the tests of the forms would become an indirect jump.
    is_node: bool,
    form: Form,
    /// A [`Value`], a [`Child`], or the index of a variable.
    words: [Cell<usize>; 2],
}

impl Operand {
    pub(crate) fn as_node(&self) -> Option<&'static dyn Expression> {
        self.is_node.then(|| self.child().target())
    }

    fn indexed(form: Form, index: usize) -> Operand {
        Operand { slot: NO_SLOT, is_node: false, form, words: [index, 0].map(Cell::new) }
    }

    /// The value of a slot.
    pub fn local(slot: usize) -> Operand {
        Operand { slot: slot.try_into().unwrap_or(NO_SLOT), ..Operand::indexed(Form::Local, slot) }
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
        let words = unsafe { std::mem::transmute::<Value, [Cell<usize>; 2]>(constant) };
        Operand { words, ..Operand::indexed(Form::Constant, 0) }
    }

    /// The value of a node.
    pub fn node(node: Child<dyn Expression>) -> Operand {
        // SAFETY: any two words will do.
        let words = unsafe { std::mem::transmute::<Child<dyn Expression>, [Cell<usize>; 2]>(node) };
        Operand { is_node: true, words, ..Operand::indexed(Form::Node, 0) }
    }

    /// The slot, if it reads one.
    pub fn as_local(&self) -> Option<usize> {
        (self.form == Form::Local).then(|| self.index())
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

    /// Only for a local or a variable.
    #[inline(always)]
    fn index(&self) -> usize {
        // SAFETY: the word is never written.
        unsafe { raw::load_immutable::<usize>(raw::address_of(&self.words[0])) }
    }

    #[inline(always)]
    fn is_in(&self, frame: &Frame) -> bool {
        (self.slot as usize) < frame.top()
    }

    /// For anything but a node and a local that is in the frame.
    #[inline(always)]
    fn read_other(&self, frame: &Frame) -> Value {
        if self.form == Form::Constant { self.read_constant() } else { self.read_variable(frame) }
    }

    #[inline(never)]
    fn read_variable(&self, frame: &Frame) -> Value {
        if self.form == Form::Capture {
            return frame.function().capture(self.index()).get();
        }
        if self.form == Form::CapturedValue {
            return frame.function().value(self.index());
        }
        // A local that gets here is beyond the top.
        frame.get(self.index()).as_variable().expect("the operand's slot holds a variable").get()
    }

    /// Whether evaluating it has no effect and reaches no safepoint, so that earlier operands need not be held.
    #[inline(always)]
    pub fn is_simple(&self) -> bool {
        !self.is_node
    }

    /// The value of a local, a constant or a capture. It makes no call, so a node that leaves all else to a method out of
    /// line saves no registers.
    #[inline(always)]
    pub fn peek(&self, frame: &Frame) -> Option<Value> {
        if self.is_in(frame) {
            Some(frame.get(self.slot as usize))
        } else if self.form == Form::Constant {
            Some(self.read_constant())
        } else if self.form == Form::Capture {
            Some(frame.function().capture(self.index()).get())
        } else {
            None
        }
    }

    /// See [`Expression::evaluate`].
    #[inline(always)]
    pub fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        if self.is_node {
            self.child().target().evaluate(frame)
        } else if self.is_in(frame) {
            Ok(frame.get(self.slot as usize))
        } else {
            Ok(self.read_other(frame))
        }
    }

    /// Evaluates it while `held` stays on the frame, and gives both.
    #[inline(always)]
    pub fn evaluate_after(&self, frame: &Frame, held: Value) -> Result<(Value, Value), Thrown> {
        if self.is_node {
            let top = frame.top();
            frame.push(held);
            let value = self.child().target().evaluate(frame)?;
            let held = frame.get(top);
            frame.truncate(top);
            Ok((held, value))
        } else if self.is_in(frame) {
            Ok((held, frame.get(self.slot as usize)))
        } else {
            Ok((held, self.read_other(frame)))
        }
    }

    /// See [`Expression::test`].
    #[inline(always)]
    pub fn test(&self, frame: &Frame) -> Result<bool, Thrown> {
        if self.is_node {
            self.child().target().test(frame)
        } else if self.is_in(frame) {
            Ok(frame.thread().is_true(frame.get(self.slot as usize)))
        } else {
            Ok(frame.thread().is_true(self.read_other(frame)))
        }
    }

    /// See [`Expression::evaluate_all`].
    #[inline(always)]
    pub fn evaluate_all(&self, frame: &Frame) -> Result<Values, Thrown> {
        if self.is_node { self.child().target().evaluate_all(frame) } else { Ok(Values::one(self.evaluate(frame)?)) }
    }
}

// SAFETY: it shows every reference and every child that it holds.
unsafe impl Part for Operand {
    fn visit(&self, name: &'static str, visitor: &mut dyn Visitor) {
        match self.form {
            Form::Local => visitor.state(name, &format_args!("slot {}", self.index())),
            Form::Node => self.child().visit(name, visitor),
            Form::Constant => visitor.references(&self.read_constant()),
            Form::Capture => visitor.state(name, &format_args!("capture {}", self.index())),
            Form::CapturedValue => visitor.state(name, &format_args!("captured value {}", self.index())),
            Form::VariableInSlot => visitor.state(name, &format_args!("variable in slot {}", self.index())),
        }
    }
}
