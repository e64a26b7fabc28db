//! The `for` that counts. A pass keeps all its state in the frame, so that compiled code can take over between any two.

use perigord_runtime::{
    BranchProfile, Child, Flow, Frame, Loop, LoopConditionProfile, Node, Operand, Statement, Tag, Thread, Thrown,
    Value, boundary, partial,
};

use crate::semantics::work::text_length;
use crate::semantics::{is_number, runtime_error, to_number, type_name};

/// Its slots are the next value, the limit, the step and the variable. The first three are all integers or all floats.
#[derive(Node)]
pub(crate) struct NumericPass {
    pub(crate) slot: usize,
    /// The step if it is an integer constant, else 0.
    pub(crate) known_step: i64,
    pub(crate) counts: BranchProfile,
    pub(crate) steps_by_float: BranchProfile,
    pub(crate) goes_on: LoopConditionProfile,
    pub(crate) body: Child<dyn Statement>,
}

#[partial]
impl Statement for NumericPass {
    #[inline(always)]
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let current = frame.get(self.slot);
        // The slots say which kind of loop this is. They may have been filled by code that knew more than this does.
        let is_float = if current.tag() == Tag::Float {
            self.steps_by_float.enter();
            true
        } else {
            self.counts.enter();
            false
        };
        let index = current.payload() as i64;
        frame.push(if is_float { Value::float(f64::from_bits(index as u64)) } else { Value::int(index) });
        match self.body.execute(frame)? {
            Flow::Normal => frame.truncate(self.slot + 3),
            other => return Ok(other),
        }
        let limit = frame.get(self.slot + 1).payload();
        if is_float {
            return Ok(self.step_float(frame, f64::from_bits(index as u64), f64::from_bits(limit)));
        }
        let limit = limit as i64;
        let step = if self.known_step != 0 { self.known_step } else { frame.get(self.slot + 2).payload() as i64 };
        // The distance to the limit is compared, so that the index never overflows.
        let has_room = if self.known_step == 1 {
            index < limit
        } else if self.known_step == -1 {
            index > limit
        } else if step > 0 {
            limit.wrapping_sub(index) as u64 >= step as u64
        } else {
            index.wrapping_sub(limit) as u64 >= step.wrapping_neg() as u64
        };
        if !self.goes_on.profile(has_room) {
            return Ok(Flow::Break);
        }
        frame.set(self.slot, Value::int(index.wrapping_add(step)));
        Ok(Flow::Normal)
    }
}

#[partial]
impl NumericPass {
    fn step_float(&self, frame: &Frame, current: f64, limit: f64) -> Flow {
        let step = f64::from_bits(frame.get(self.slot + 2).payload());
        let next = current + step;
        if !self.goes_on.profile(if step > 0.0 { next <= limit } else { limit <= next }) {
            return Flow::Break;
        }
        frame.set(self.slot, Value::float(next));
        Flow::Normal
    }
}

#[derive(Node)]
pub(crate) struct NumericFor {
    pub(crate) start: Operand,
    pub(crate) limit: Operand,
    pub(crate) step: Operand,
    pub(crate) site: u32,
    pub(crate) skipped: BranchProfile,
    pub(crate) converts: BranchProfile,
    pub(crate) parses: BranchProfile,
    pub(crate) refused: BranchProfile,
    pub(crate) passes: Loop<NumericPass>,
}

#[partial]
impl Statement for NumericFor {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let slot = frame.top();
        frame.push(self.start.evaluate(frame)?);
        frame.push(self.limit.evaluate(frame)?);
        frame.push(self.step.evaluate(frame)?);
        if let Flow::Normal = self.prepare(frame, slot)? {
            match self.passes.run(frame)? {
                Flow::Normal => {}
                other => return Ok(other),
            }
        } else {
            self.skipped.enter();
        }
        frame.truncate(slot);
        Ok(Flow::Normal)
    }
}

#[partial]
impl NumericFor {
    /// Converts the three control values, and breaks if the loop does not run.
    #[inline(always)]
    fn prepare(&self, frame: &Frame, slot: usize) -> Result<Flow, Thrown> {
        if let Some(start) = frame.get(slot).as_int()
            && let Some(limit) = frame.get(slot + 1).as_int()
            && let Some(step) = frame.get(slot + 2).as_int()
            && step != 0
        {
            return Ok(count(frame, slot, start, limit, step));
        }
        self.convert(frame, slot)
    }

    #[inline(never)]
    fn convert(&self, frame: &Frame, slot: usize) -> Result<Flow, Thrown> {
        let (start, limit, step) = (frame.get(slot), frame.get(slot + 1), frame.get(slot + 2));
        self.converts.enter();
        if frame.thread().counts_work() {
            frame.work(self.site, text_length(start) + text_length(limit) + text_length(step))?;
        }
        if let Some(start) = start.as_int()
            && let Some(step) = step.as_int()
        {
            if let Some(limit) = self.number(limit)
                && step != 0
            {
                let whole = match limit.as_float() {
                    Some(limit) => whole_limit(limit, step),
                    None => limit.as_int(),
                };
                let Some(limit) = whole else { return Ok(Flow::Break) };
                return Ok(count(frame, slot, start, limit, step));
            }
        } else if let Some(start) = self.float(start)
            && let Some(limit) = self.float(limit)
            && let Some(step) = self.float(step)
            && step != 0.0
        {
            self.passes.body().steps_by_float.enter();
            frame.set(slot, Value::float(start));
            frame.set(slot + 1, Value::float(limit));
            frame.set(slot + 2, Value::float(step));
            let is_empty = if step > 0.0 { limit < start } else { start < limit };
            return Ok(if is_empty { Flow::Break } else { Flow::Normal });
        }
        self.refused.enter();
        frame.at(self.site);
        Err(refuse_bounds(frame.thread(), start, limit, step))
    }

    fn number(&self, value: Value) -> Option<Value> {
        if is_number(value) {
            return Some(value);
        }
        self.parses.enter();
        to_number(value)
    }

    fn float(&self, value: Value) -> Option<f64> {
        let number = self.number(value)?;
        match number.as_int() {
            Some(int) => Some(int as f64),
            None => number.as_float(),
        }
    }
}

/// Starts a loop over integers. Storing them again lets compiled code know their types.
#[partial]
#[inline(always)]
fn count(frame: &Frame, slot: usize, start: i64, limit: i64, step: i64) -> Flow {
    frame.set(slot, Value::int(start));
    frame.set(slot + 1, Value::int(limit));
    frame.set(slot + 2, Value::int(step));
    let runs = if step > 0 { start <= limit } else { start >= limit };
    if runs { Flow::Normal } else { Flow::Break }
}

/// The last integer that does not pass `limit`, if there is one. As in PUC Lua, NaN is below every integer.
#[partial]
#[inline]
fn whole_limit(limit: f64, step: i64) -> Option<i64> {
    if step > 0 {
        if limit >= i64::MIN as f64 { Some(limit.floor() as i64) } else { None }
    } else if limit < i64::MAX as f64 {
        Some(limit.ceil() as i64)
    } else if limit >= i64::MAX as f64 {
        None
    } else {
        Some(i64::MIN)
    }
}

#[boundary]
fn refuse_bounds(thread: &Thread, start: Value, limit: Value, step: Value) -> Thrown {
    let is_zero_count = start.tag() == Tag::Int && step.as_int() == Some(0);
    let bounds = [(limit, "limit"), (step, "step"), (start, "initial value")];
    match bounds.into_iter().find(|&(value, _)| !is_zero_count && to_number(value).is_none()) {
        Some((value, what)) => {
            runtime_error(thread, format!("bad 'for' {what} (number expected, got {})", type_name(thread, value)))
        }
        None => runtime_error(thread, "'for' step is zero"),
    }
}
