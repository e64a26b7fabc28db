//! To-be-closed variables.

use perigord_runtime::{
    BranchProfile, Child, Fields, Flow, Frame, Node, Part, Statement, Thread, Thrown, Value, Values, boundary, partial,
};

use crate::event::Event;
use crate::inspect;
use crate::semantics::{close_value, defer_close, metamethod, runtime_error};
use crate::state::lua;

/// The scope of one to-be-closed value.
#[derive(Fields, Part)]
pub(crate) struct Closer {
    pub(crate) slot: usize,
    pub(crate) is_captured: bool,
    /// The declaration, at which the variable is in scope.
    pub(crate) open_site: u32,
    pub(crate) close_site: u32,
    /// Whether a return that leaves this scope has no other to leave.
    pub(crate) is_outermost: bool,
    pub(crate) is_used: BranchProfile,
}

#[partial]
impl Closer {
    #[inline(always)]
    fn value(&self, frame: &Frame) -> Value {
        let value = frame.get(self.slot);
        if self.is_captured
            && let Some(variable) = value.as_variable()
        {
            return variable.get();
        }
        value
    }

    #[inline(always)]
    pub(super) fn open(&self, frame: &Frame) -> Result<(), Thrown> {
        let value = self.value(frame);
        if !value.is_truthy() {
            return Ok(());
        }
        self.is_used.enter();
        frame.at(self.open_site);
        check_closable(frame.thread(), value, self.slot)
    }

    /// Takes how the scope ended, and gives how it ends after closing.
    #[inline(always)]
    pub(super) fn leave(&self, frame: &Frame, ending: Result<Flow, Thrown>) -> Result<Flow, Thrown> {
        let flow = self.close(frame, ending)?;
        // No probe reports this return, since the hook may have been set while the scope was open.
        if let Flow::Return(values) = flow
            && self.is_outermost
            && lua(frame.thread()).hooks.are_active()
        {
            inspect::hooks::on_return(frame.thread(), values)?;
        }
        Ok(flow)
    }

    #[inline(always)]
    fn close(&self, frame: &Frame, ending: Result<Flow, Thrown>) -> Result<Flow, Thrown> {
        let value = self.value(frame);
        if !value.is_truthy() {
            return ending;
        }
        self.is_used.enter();
        frame.truncate(self.slot + 1);
        match ending {
            Err(_) => defer_close(frame.thread(), value),
            Ok(Flow::Return(values)) => {
                frame.push(values.to_slot());
                frame.at(self.close_site);
                close_value(frame.thread(), value, Value::NIL)?;
                return Ok(Flow::Return(Values::from_slot(frame.pop())));
            }
            Ok(_) => {
                frame.at(self.close_site);
                close_value(frame.thread(), value, Value::NIL)?;
            }
        }
        ending
    }
}

#[boundary]
fn check_closable(thread: &Thread, value: Value, slot: usize) -> Result<(), Thrown> {
    if !metamethod(thread, value, Event::Close).is_nil() {
        return Ok(());
    }
    let name = inspect::levels(thread, None).next().and_then(|level| level.name_of_slot(slot));
    let name = String::from_utf8_lossy(name.as_deref().unwrap_or(b"?"));
    Err(runtime_error(thread, format!("variable '{name}' got a non-closable value")))
}

/// The rest of a block after a `<close>` declaration.
#[derive(Node)]
pub(crate) struct Closing {
    pub(crate) closer: Closer,
    pub(crate) body: Child<dyn Statement>,
}

#[partial]
impl Statement for Closing {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        self.closer.open(frame)?;
        self.closer.leave(frame, self.body.execute(frame))
    }
}
