//! Evaluating several operands in order, while the earlier ones stay alive.

use perigord_runtime::{
    BranchProfile, Expression, Fields, Frame, Node, Operand, Part, Reflect, Slice, Thrown, Value, Values, explode,
    in_interpreter, partial, transfer_to_interpreter,
};

use crate::semantics::work::{SHORT_LIST, before_copying};

#[derive(Fields, Part)]
pub(crate) struct Pair {
    /// A local or a constant on the left is read last, as in PUC Lua, and so need not be held.
    pub(crate) left_waits: bool,
    pub(crate) left: Operand,
    pub(crate) right: Operand,
}

#[partial]
impl Pair {
    #[inline(always)]
    pub(crate) fn evaluate(&self, frame: &Frame) -> Result<(Value, Value), Thrown> {
        self.evaluate_with(frame, &self.right)
    }

    /// The left operand, and another in place of the right one.
    #[inline(always)]
    pub(crate) fn evaluate_with(&self, frame: &Frame, right: &Operand) -> Result<(Value, Value), Thrown> {
        if self.left_waits {
            let right = right.evaluate(frame)?;
            Ok((self.left.evaluate(frame)?, right))
        } else {
            let left = self.left.evaluate(frame)?;
            right.evaluate_after(frame, left)
        }
    }
}

/// The operands of an operator. A unary one takes its operand twice, as its metamethod does.
///
/// A node reads those that are at hand itself, and leaves the others to a method out of line. So it mostly saves no registers.
#[partial]
pub(crate) trait Operands: Part + Reflect + 'static {
    fn at_hand(&self, frame: &Frame) -> Option<(Value, Value)>;

    fn pair(&self, frame: &Frame) -> Result<(Value, Value), Thrown>;
}

#[partial]
impl Operands for Pair {
    #[inline(always)]
    fn at_hand(&self, frame: &Frame) -> Option<(Value, Value)> {
        Some((self.left.peek(frame)?, self.right.peek(frame)?))
    }

    #[inline(always)]
    fn pair(&self, frame: &Frame) -> Result<(Value, Value), Thrown> {
        self.evaluate_with(frame, &self.right)
    }
}

#[partial]
impl Operands for Operand {
    #[inline(always)]
    fn at_hand(&self, frame: &Frame) -> Option<(Value, Value)> {
        let value = self.peek(frame)?;
        Some((value, value))
    }

    #[inline(always)]
    fn pair(&self, frame: &Frame) -> Result<(Value, Value), Thrown> {
        let value = self.evaluate(frame)?;
        Ok((value, value))
    }
}

/// A list of expressions, of which the last may give any number of values.
#[derive(Fields, Part)]
pub(crate) struct List {
    pub(crate) fixed: Slice<Operand>,
    pub(crate) is_open: bool,
    /// Whether `last` has given other than one value, and whether very many.
    pub(crate) varies: BranchProfile,
    pub(crate) is_long: BranchProfile,
    pub(crate) last: Operand,
}

#[partial]
impl List {
    /// Pushes the first values, and gives the others.
    #[inline(always)]
    pub(crate) fn push(&self, frame: &Frame) -> Result<Values, Thrown> {
        for item in explode(&self.fixed) {
            frame.push(item.evaluate(frame)?);
        }
        if !self.is_open {
            return Ok(Values::NONE);
        }
        let rest = self.last.evaluate_all(frame)?;
        if in_interpreter() || !self.varies.is_entered() {
            if rest.is_single() {
                frame.push(rest.first());
                return Ok(Values::NONE);
            }
            transfer_to_interpreter();
            self.varies.enter();
        }
        if rest.len() > SHORT_LIST {
            self.is_long.enter();
            before_copying(frame.thread(), rest)?;
        }
        Ok(rest)
    }
}

/// A local or a constant on a line of its own, which needs a node so that a line hook can hear of it.
#[derive(Node)]
pub(crate) struct OwnLine {
    pub(crate) operand: Operand,
}

#[partial]
impl Expression for OwnLine {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        self.operand.evaluate(frame)
    }
}

/// A long expression in links, each of which finds the value of the one before on top of the frame.
#[derive(Node)]
pub(crate) struct Chain {
    pub(crate) links: Slice<Operand>,
}

#[partial]
impl Expression for Chain {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        for link in explode(&self.links) {
            frame.push(link.evaluate(frame)?);
        }
        Ok(frame.pop())
    }
}

/// Takes the value of the previous link. It is the first thing that its own link evaluates.
#[derive(Node)]
pub(crate) struct Previous {
    /// Probes find a node by its address, which a node of no size would share.
    pub(crate) _size: u8,
}

#[partial]
impl Expression for Previous {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        Ok(frame.pop())
    }
}
