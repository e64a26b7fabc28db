//! Making a function value. Its code is a [`CallTarget`], which the runtime counts and compiles.

use perigord_runtime::{CallTarget, Closure, Expression, Frame, Gc, Node, Slice, Thrown, Value, explode, partial};

use super::variables::Place;

#[derive(Node)]
pub struct MakeClosure {
    pub target: Gc<CallTarget>,
    /// Where the enclosing function finds each variable that this one captures.
    pub captures: Slice<Place>,
}

#[partial]
impl Expression for MakeClosure {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let closure = Closure::new(frame.thread(), self.target);
        for index in explode(0..self.captures.len()) {
            closure.initialize(index, self.captures[index].variable(frame));
        }
        Ok(Value::function(closure))
    }
}
