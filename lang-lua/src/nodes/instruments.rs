//! The nodes that report to hooks. None is in any tree until a program first sets a hook; then they are wrapped around
//! the nodes that the builder marked, in running functions too.

use perigord_runtime::{
    Child, Expression, Flow, Frame, Node, Slice, Statement, Thrown, Value, Values, explode, partial,
};

use crate::inspect::hooks;
use crate::inspect::marks::{Guard, Mark, Role};

#[partial]
#[inline(always)]
fn is_hooked(frame: &Frame) -> bool {
    hooks::is_tracing(frame.thread())
}

/// The latest result, or the place for the next, is a temporary of the frame during the hook.
#[partial]
fn report(frame: &Frame, marks: &Slice<Mark>, result: Value) -> Result<Value, Thrown> {
    if !is_hooked(frame) {
        return Ok(result);
    }
    frame.push(result);
    for mark in explode(marks) {
        if mark.guard == Guard::Always || (mark.guard == Guard::IfTrue) == result.is_truthy() {
            frame.at(mark.site);
            hooks::on_step(frame.thread(), mark.step, mark.line)?;
        }
    }
    Ok(frame.pop())
}

#[derive(Node)]
pub(crate) struct ProbedStatement {
    pub(crate) inner: Child<dyn Statement>,
    pub(crate) site: u32,
    pub(crate) ticks: u32,
    pub(crate) before: Slice<Mark>,
    pub(crate) after: Slice<Mark>,
    pub(crate) role: Role,
}

#[partial]
impl Statement for ProbedStatement {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let thread = frame.thread();
        if self.role == Role::NumericForBody && is_hooked(frame) {
            hooks::on_for_body(thread);
        }
        if self.ticks > 0 && !hooks::count_quietly(thread, self.ticks) {
            frame.at(self.site);
            hooks::on_ticks(thread, self.ticks)?;
        }
        if is_hooked(frame) {
            report(frame, &self.before, Value::NIL)?;
        }
        let flow = self.inner.execute(frame)?;
        if !is_hooked(frame) {
            return Ok(flow);
        }
        match flow {
            Flow::Normal => {
                report(frame, &self.after, Value::NIL)?;
                if self.role == Role::NumericForBody {
                    hooks::after_for_body(thread);
                }
            }
            Flow::Return(values) if self.role == Role::Returns => hooks::on_return(thread, values)?,
            Flow::Return(values) if self.role == Role::TailCalls => hooks::on_tail_return(thread, values)?,
            _ => {}
        }
        Ok(flow)
    }
}

#[derive(Node)]
pub(crate) struct ProbedExpression {
    pub(crate) inner: Child<dyn Expression>,
    pub(crate) before: Slice<Mark>,
    pub(crate) after: Slice<Mark>,
}

#[partial]
impl Expression for ProbedExpression {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        report(frame, &self.before, Value::NIL)?;
        report(frame, &self.after, self.inner.evaluate(frame)?)
    }

    fn evaluate_all(&self, frame: &Frame) -> Result<Values, Thrown> {
        report(frame, &self.before, Value::NIL)?;
        Ok(Values::from_slot(report(frame, &self.after, self.inner.evaluate_all(frame)?.to_slot())?))
    }
}

/// The body of a Lua function. Its returns report themselves, since its locals must still be in scope.
#[derive(Node)]
pub(crate) struct ProbedFunction {
    pub(crate) inner: Child<dyn Statement>,
}

#[partial]
impl Statement for ProbedFunction {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        if !is_hooked(frame) {
            return self.inner.execute(frame);
        }
        frame.at(0);
        hooks::on_call(frame.thread())?;
        let callers_line = hooks::exchange_line(frame.thread(), hooks::NO_LINE_YET);
        let ending = self.inner.execute(frame);
        hooks::exchange_line(frame.thread(), callers_line);
        ending
    }
}

#[derive(Node)]
pub(crate) struct ProbedBuiltin {
    pub(crate) inner: Child<dyn Statement>,
}

#[partial]
impl Statement for ProbedBuiltin {
    #[boundary]
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        hooks::on_call(frame.thread())?;
        let flow = self.inner.execute(frame)?;
        if let Flow::Return(values) = flow {
            hooks::on_builtin_return(frame.thread(), values)?;
        }
        Ok(flow)
    }
}
