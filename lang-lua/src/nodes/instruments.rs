//! The nodes that report to hooks. None is in any tree until a program first sets a hook; then they are wrapped around
//! the nodes that the builder marked, in running functions too.

use perigord_runtime::{Child, Expression, Fields, Flat, Flow, Frame, Node, Statement, Thrown, Value, Values, partial};

use crate::inspect::hooks;
use crate::state::lua;

/// An operation that a line hook hears of.
#[derive(Clone, Copy, Flat)]
pub(crate) struct Mark {
    /// 0 for no operation.
    pub(crate) site: u32,
    pub(crate) line: u32,
}

impl Mark {
    pub(crate) const NONE: Mark = Mark { site: 0, line: 0 };
}

/// What a statement means to hooks, besides its lines.
#[derive(Clone, Copy, PartialEq, Eq, Flat)]
#[repr(u8)]
pub(crate) enum Role {
    Plain,
    /// The body of a numeric `for`, which control reaches by a jump back unless it is the first pass.
    NumericForBody,
    /// The body of a generic `for`, which control always reaches by a jump back.
    GenericForBody,
    /// The body of another loop, from whose end control jumps back to the operation that is marked as `after`.
    LoopBody,
    /// A `goto` that leads upwards.
    JumpsBack,
    /// A `return` with nothing to close.
    Returns,
    TailCalls,
}

/// What to report around one node.
#[derive(Clone, Copy, Fields)]
pub(crate) struct Probe {
    /// Where the frame is when the node starts.
    pub(crate) site: u32,
    pub(crate) ticks: u32,
    pub(crate) before: Mark,
    pub(crate) after: Mark,
    pub(crate) role: Role,
}

#[partial]
#[inline(always)]
fn is_hooked(frame: &Frame) -> bool {
    lua(frame.thread()).hooks.are_active()
}

/// The latest result, or the place for the next, is a temporary of the frame during the hook.
#[partial]
fn report(frame: &Frame, mark: Mark, result: Value) -> Result<Value, Thrown> {
    if mark.site == 0 || !is_hooked(frame) {
        return Ok(result);
    }
    frame.push(result);
    frame.at(mark.site);
    hooks::on_line(frame.thread(), mark.line)?;
    Ok(frame.pop())
}

#[derive(Node)]
pub(crate) struct ProbedStatement {
    pub(crate) inner: Child<dyn Statement>,
    pub(crate) probe: Probe,
}

#[partial]
impl Statement for ProbedStatement {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let (thread, probe) = (frame.thread(), &self.probe);
        if is_hooked(frame) {
            if probe.role == Role::NumericForBody {
                hooks::on_for_body(thread);
            } else if probe.role == Role::GenericForBody {
                hooks::on_loop_end(thread, true);
            }
            if probe.ticks > 0 {
                frame.at(probe.site);
                hooks::on_ticks(thread, probe.ticks)?;
            }
            report(frame, probe.before, Value::NIL)?;
        }
        let flow = self.inner.execute(frame)?;
        if !is_hooked(frame) {
            return Ok(flow);
        }
        match flow {
            Flow::Normal => {
                if probe.role == Role::LoopBody {
                    hooks::on_loop_end(thread, true);
                }
                report(frame, probe.after, Value::NIL)?;
                if probe.role == Role::NumericForBody {
                    hooks::on_loop_end(thread, false);
                }
            }
            Flow::Jump(_) if probe.role == Role::JumpsBack => hooks::on_loop_end(thread, true),
            Flow::Return(values) if probe.role == Role::Returns => hooks::on_return(thread, values)?,
            Flow::Return(values) if probe.role == Role::TailCalls => hooks::on_tail_return(thread, values)?,
            _ => {}
        }
        Ok(flow)
    }
}

#[derive(Node)]
pub(crate) struct ProbedExpression {
    pub(crate) inner: Child<dyn Expression>,
    pub(crate) probe: Probe,
}

#[partial]
impl Expression for ProbedExpression {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        report(frame, self.probe.before, Value::NIL)?;
        report(frame, self.probe.after, self.inner.evaluate(frame)?)
    }

    fn evaluate_all(&self, frame: &Frame) -> Result<Values, Thrown> {
        report(frame, self.probe.before, Value::NIL)?;
        Ok(Values::from_slot(report(frame, self.probe.after, self.inner.evaluate_all(frame)?.to_slot())?))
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
