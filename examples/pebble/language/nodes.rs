//! What Pebble means. This is all that the compiler is derived from.

use perigord_runtime::*;

#[derive(Clone, Copy, Debug, Flat)]
enum Expected {
    Number,
    Object,
    Function,
}

/// An error ends the program, so compiled code need not hold the way to one.
#[partial]
fn fail(frame: &Frame, line: u32, expected: Expected) -> Thrown {
    transfer_to_interpreter();
    frame.at(line);
    throw_expected(frame.thread(), expected)
}

#[boundary]
fn throw_expected(thread: &Thread, expected: Expected) -> Thrown {
    super::throw(thread, &format!("{expected:?} expected").to_lowercase())
}

#[partial]
fn number(frame: &Frame, line: u32, value: Value) -> Result<f64, Thrown> {
    match (value.as_float(), value.as_int()) {
        (Some(float), _) => Ok(float),
        (_, Some(int)) => Ok(int as f64),
        _ => Err(fail(frame, line, Expected::Number)),
    }
}

macro_rules! operators {
    ($($name:ident, $cases:ident, $result:ident: |$a:ident, $b:ident| $ints:expr, $floats:expr;)*) => {$(
        #[derive(Node)]
        pub struct $name { pub left: Operand, pub right: Operand, pub line: u32, pub cases: $cases }

        #[specialize(cases = $cases, children(left, right))]
        impl $name {
            #[case]
            fn ints($a: i64, $b: i64) -> Value { $ints }

            #[case]
            fn floats($a: f64, $b: f64) -> Value { Value::$result($floats) }

            #[fallback]
            fn mixed(&self, frame: &Frame, $a: Value, $b: Value) -> Result<Value, Thrown> {
                let ($a, $b) = (number(frame, self.line, $a)?, number(frame, self.line, $b)?);
                Ok(Value::$result($floats))
            }
        }
    )*};
}

operators! {
    Add, AddCases, float: |a, b| Value::int(a.wrapping_add(b)), a + b;
    Subtract, SubtractCases, float: |a, b| Value::int(a.wrapping_sub(b)), a - b;
    Multiply, MultiplyCases, float: |a, b| Value::int(a.wrapping_mul(b)), a * b;
    Less, LessCases, bool: |a, b| Value::bool(a < b), a < b;
}

/// A variable is a constant in compiled code until it is overwritten.
#[derive(Node)]
pub struct GetGlobal(pub Gc<Variable>);

#[partial]
impl Expression for GetGlobal {
    fn evaluate(&self, _frame: &Frame) -> Result<Value, Thrown> {
        Ok(self.0.get())
    }
}

#[derive(Node)]
pub struct Call {
    pub callee: Operand,
    pub arguments: Slice<Operand>,
    pub line: u32,
    pub call: CallNode,
}

#[partial]
impl Expression for Call {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let (window, callee) = (frame.top(), self.callee.evaluate(frame)?);
        let Some(function) = callee.as_function() else { return Err(fail(frame, self.line, Expected::Function)) };
        frame.push(callee);
        for argument in explode(&self.arguments) {
            frame.push(argument.evaluate(frame)?);
        }
        self.call.call(frame, window, function, Values::NONE)
    }
}

#[derive(Fields, Part)]
pub struct Field {
    pub write: FieldWrite,
    pub value: Operand,
}

#[derive(Node)]
pub struct NewObject {
    pub allocation: ObjectSite,
    pub fields: Slice<Field>,
}

#[partial]
impl Expression for NewObject {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let object = self.allocation.allocate(frame.thread());
        // A field's value may call a function, and so collect. The frame keeps the object alive.
        frame.push(Value::object(object));
        for field in explode(&self.fields) {
            field.write.set(frame.thread(), object, field.value.evaluate(frame)?);
        }
        Ok(frame.pop())
    }
}

#[derive(Node)]
pub struct GetField {
    pub object: Operand,
    pub read: FieldRead,
    pub line: u32,
}

#[partial]
impl Expression for GetField {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        match self.object.evaluate(frame)?.as_object() {
            Some(object) => Ok(self.read.get_own(frame.thread(), object)),
            None => Err(fail(frame, self.line, Expected::Object)),
        }
    }
}

/// Declares a node, and the body of its `execute`.
macro_rules! statement {
    ($name:ident { $($field:ident: $type:ty),* } $execute:item) => {
        #[derive(Node)]
        pub struct $name { $(pub $field: $type),* }

        #[partial]
        impl Statement for $name { $execute }
    };
}

statement! { SetField { object: Operand, field: Field, line: u32 }
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let (object, value) = self.field.value.evaluate_after(frame, self.object.evaluate(frame)?)?;
        let Some(object) = object.as_object() else { return Err(fail(frame, self.line, Expected::Object)) };
        self.field.write.set(frame.thread(), object, value);
        Ok(Flow::Normal)
    }
}

statement! { Let { value: Operand }
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        frame.push(self.value.evaluate(frame)?);
        Ok(Flow::Normal)
    }
}

statement! { SetLocal { slot: usize, value: Operand }
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        frame.set(self.slot, self.value.evaluate(frame)?);
        Ok(Flow::Normal)
    }
}

statement! { SetGlobal { variable: Gc<Variable>, value: Operand, overwrites: WarmupProfile }
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        self.variable.set(frame.thread(), self.value.evaluate(frame)?, &self.overwrites);
        Ok(Flow::Normal)
    }
}

statement! { Discard { value: Operand }
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        self.value.evaluate(frame)?;
        Ok(Flow::Normal)
    }
}

statement! { Return { value: Operand }
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        Ok(Flow::Return(Values::one(self.value.evaluate(frame)?)))
    }
}

statement! { Block { statements: Slice<Child<dyn Statement>> }
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let top = frame.top();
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

statement! { If { condition: Operand, taken: CountingConditionProfile, body: Child<dyn Statement>, line: u32 }
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        if self.taken.profile(self.condition.test(frame)?) { self.body.execute(frame) } else { Ok(Flow::Normal) }
    }
}

statement! { WhilePass { condition: Operand, goes_on: LoopConditionProfile, body: Child<dyn Statement> }
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        if self.goes_on.profile(self.condition.test(frame)?) { self.body.execute(frame) } else { Ok(Flow::Break) }
    }
}
