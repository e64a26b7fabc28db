//! Arithmetic and order. Every number is a double.

use perigord_runtime::{Expression, Frame, Gc, Node, Operand, Str, Thrown, Value, partial, specialize};

use crate::error::{Fault, fail};

#[derive(Node)]
pub struct Add {
    pub left: Operand,
    pub right: Operand,
    pub line: u32,
    pub cases: AddCases,
}

/// Each `+` in the source remembers which of these cases it has needed, and is compiled to those alone.
#[specialize(cases = AddCases, children(left, right))]
impl Add {
    #[case]
    fn numbers(left: f64, right: f64) -> f64 {
        left + right
    }

    #[case]
    fn strings(&self, frame: &Frame, left: Gc<Str>, right: Gc<Str>) -> Result<Gc<Str>, Thrown> {
        match left.concat(frame.thread(), right) {
            Some(joined) => Ok(joined),
            None => Err(fail(frame, self.line, Fault::StringTooLong)),
        }
    }

    #[fallback]
    fn mismatch(&self, frame: &Frame, _left: Value, _right: Value) -> Result<Value, Thrown> {
        Err(fail(frame, self.line, Fault::NotAddable))
    }
}

/// Declares operators that take only numbers. With one case there is nothing to learn, so they have no state.
macro_rules! number_operators {
    ($($name:ident: $result:ident($operator:tt),)*) => {$(
        #[derive(Node)]
        pub struct $name {
            pub left: Operand,
            pub right: Operand,
            pub line: u32,
        }

        #[partial]
        impl Expression for $name {
            #[inline]
            fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
                // The left operand is used only if it is a number, so the collector need not know of it.
                let (left, right) = (self.left.evaluate(frame)?, self.right.evaluate(frame)?);
                match (left.as_float(), right.as_float()) {
                    (Some(left), Some(right)) => Ok(Value::$result(left $operator right)),
                    _ => Err(fail(frame, self.line, Fault::NotNumbers)),
                }
            }
        }
    )*};
}

number_operators! {
    Subtract: float(-),
    Multiply: float(*),
    Divide: float(/),
    Less: bool(<),
    LessOrEqual: bool(<=),
    Greater: bool(>),
    GreaterOrEqual: bool(>=),
}

#[derive(Node)]
pub struct Negate {
    pub operand: Operand,
    pub line: u32,
}

#[partial]
impl Expression for Negate {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        match self.operand.evaluate(frame)?.as_float() {
            Some(number) => Ok(Value::float(-number)),
            None => Err(fail(frame, self.line, Fault::NotANumber)),
        }
    }
}
