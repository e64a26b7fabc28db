//! `==` and `!=`. Numbers, strings and values are equal by content, and everything else by identity.

use foldhash::HashSet;
use perigord_runtime::{BranchProfile, Expression, Frame, Gc, Meter, Node, Operand, Record, Thread, Thrown, Value};
use perigord_runtime::{boundary, partial};

#[derive(Node)]
pub struct Equality {
    left: Operand,
    right: Operand,
    /// True for `==`, false for `!=`.
    when_equal: bool,
    line: u32,
    not_numbers: BranchProfile,
    strings: BranchProfile,
    values: BranchProfile,
}

#[partial]
impl Equality {
    #[native]
    pub fn new(left: Operand, right: Operand, when_equal: bool, line: u32) -> Self {
        let [not_numbers, strings, values] = Default::default();
        Equality { left, right, when_equal, line, not_numbers, strings, values }
    }

    #[inline(always)]
    fn are_equal(&self, frame: &Frame, left: Value, right: Value) -> Result<bool, Thrown> {
        // The right operand is often a constant. Asking it first folds away the cases that it rules out.
        if let Some(right) = right.as_float()
            && let Some(left) = left.as_float()
        {
            return Ok(left == right);
        }
        self.not_numbers.enter();
        if let Some(right) = right.as_str()
            && let Some(left) = left.as_str()
        {
            self.strings.enter();
            if frame.thread().counts_work() && left.len() == right.len() {
                frame.work(self.line, left.len())?;
            }
            return Ok(left.equals(right));
        }
        if let Some(right) = right.as_host::<Record>()
            && let Some(left) = left.as_host::<Record>()
        {
            self.values.enter();
            return match have_equal_fields(frame.thread(), left, right) {
                Some(are_equal) => Ok(are_equal),
                None => Err(frame.stopped_at(self.line)),
            };
        }
        Ok(left.is_identical(right))
    }
}

#[partial]
impl Expression for Equality {
    #[inline]
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let (left, right) = self.right.evaluate_after(frame, self.left.evaluate(frame)?)?;
        Ok(Value::bool(self.are_equal(frame, left, right)? == self.when_equal))
    }
}

/// Values nest to any depth and share their parts, so this keeps a work list and compares each pair once. It gives
/// none if a limit stops it.
#[boundary(allocates)]
fn have_equal_fields(thread: &Thread, left: Gc<Record>, right: Gc<Record>) -> Option<bool> {
    let mut meter = Meter::new(thread);
    let (mut next, mut waiting, mut met) = (Some((left, right)), Vec::new(), HashSet::default());
    while let Some((left, right)) = next {
        if !meter.allows(left.class().names().len()) {
            return None;
        }
        let mut field_is_equal = |left: Value, right: Value| {
            if let (Some(left), Some(right)) = (left.as_host::<Record>(), right.as_host::<Record>()) {
                waiting.extend(Some((left, right)).filter(|&pair| met.insert(pair)));
                true
            } else if let (Some(left), Some(right)) = (left.as_str(), right.as_str()) {
                left.len() == right.len() && meter.allows(left.len()) && left.equals(right)
            } else {
                left.as_float().map_or(left.is_identical(right), |left| Some(left) == right.as_float())
            }
        };
        if left.class() != right.class()
            || !(0..left.class().names().len())
                .all(|index| field_is_equal(left.get(thread, index), right.get(thread, index)))
        {
            return (!thread.is_stopping()).then_some(false);
        }
        next = waiting.pop();
    }
    Some(true)
}
