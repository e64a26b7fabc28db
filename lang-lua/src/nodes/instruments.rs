//! The probes that report to hooks. None is in any tree until a program first sets a hook; then they are put around the
//! nodes that the builder marked, in running functions too.

use perigord_runtime::instrument::Probe;
use perigord_runtime::{Fields, Flow, Frame, Part, Slice, Thrown, Value, explode, partial};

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

#[derive(Fields, Part)]
pub(crate) struct StatementHooks {
    pub(crate) site: u32,
    pub(crate) ticks: u32,
    pub(crate) before: Slice<Mark>,
    pub(crate) after: Slice<Mark>,
    pub(crate) role: Role,
}

#[partial]
impl Probe for StatementHooks {
    #[inline(always)]
    fn enter(&self, frame: &Frame) -> Result<u64, Thrown> {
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
        Ok(0)
    }

    #[inline(always)]
    fn leave(&self, frame: &Frame, flow: Flow) -> Result<(), Thrown> {
        if !is_hooked(frame) {
            return Ok(());
        }
        let thread = frame.thread();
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
        Ok(())
    }
}

#[derive(Fields, Part)]
pub(crate) struct ExpressionHooks {
    pub(crate) before: Slice<Mark>,
    pub(crate) after: Slice<Mark>,
}

#[partial]
impl Probe for ExpressionHooks {
    #[inline(always)]
    fn enter(&self, frame: &Frame) -> Result<u64, Thrown> {
        report(frame, &self.before, Value::NIL)?;
        Ok(0)
    }

    #[inline(always)]
    fn give(&self, frame: &Frame, value: Value) -> Result<Value, Thrown> {
        report(frame, &self.after, value)
    }
}

/// Stands for the caller's line where there was no hook at the call.
const UNHOOKED: u64 = u64::MAX;

/// For the body of a Lua function. Its returns report themselves, since its locals must still be in scope.
#[derive(Fields, Part)]
pub(crate) struct FunctionHooks {}

#[partial]
impl Probe for FunctionHooks {
    #[inline(always)]
    fn enter(&self, frame: &Frame) -> Result<u64, Thrown> {
        if !is_hooked(frame) {
            return Ok(UNHOOKED);
        }
        frame.at(0);
        hooks::on_call(frame.thread())?;
        Ok(hooks::exchange_line(frame.thread(), hooks::NO_LINE_YET))
    }

    #[inline(always)]
    fn exit(&self, frame: &Frame, callers_line: u64) {
        if callers_line != UNHOOKED {
            hooks::exchange_line(frame.thread(), callers_line);
        }
    }
}

#[derive(Fields, Part)]
pub(crate) struct BuiltinHooks {}

#[partial]
impl Probe for BuiltinHooks {
    #[inline(always)]
    fn enter(&self, frame: &Frame) -> Result<u64, Thrown> {
        hooks::on_call(frame.thread())?;
        Ok(0)
    }

    #[inline(always)]
    fn leave(&self, frame: &Frame, flow: Flow) -> Result<(), Thrown> {
        match flow {
            Flow::Return(values) => hooks::on_builtin_return(frame.thread(), values),
            _ => Ok(()),
        }
    }
}
