//! Calls of functions, of methods, and of values that have `__call`.

use perigord_runtime::{
    BranchProfile, CallNode, Expression, FieldRead, Fields, Flow, Frame, Node, Operand, Part, Reflect, Statement,
    Thrown, Value, Values, explode, partial, specialize,
};

use super::indexing::Lookup;
use super::metamethod::Metamethod;
use super::operands::List;
use crate::event::Event;
use crate::semantics::callable;

/// Calls whatever is in a slot, with the slots above it and then `rest`, and pops them.
#[derive(Fields, Part)]
#[repr(C)]
pub(crate) struct Invocation {
    call: CallNode,
    pub(super) cases: InvocationCases,
}

#[derive(Node)]
struct Callable {
    metamethod: Metamethod,
    is_chain: BranchProfile,
}

/// The case is for a value that is no function.
#[specialize(cases = InvocationCases, holds(site: u32), given(window: usize, rest: Values, is_tail: bool), result = Values)]
impl Invocation {
    #[native]
    pub(crate) fn new(site: u32) -> Self {
        Invocation { call: CallNode::new(site), cases: InvocationCases::new(site) }
    }

    #[inline(always)]
    fn first(&self, frame: &Frame, window: usize, rest: Values) -> Result<Value, Thrown> {
        match frame.get(window).as_function() {
            Some(function) => self.call.call(frame, window, function, rest),
            None => Ok(self.execute(frame, window, rest, false)?.first()),
        }
    }

    #[inline(always)]
    pub(super) fn all(&self, frame: &Frame, window: usize, rest: Values) -> Result<Values, Thrown> {
        match frame.get(window).as_function() {
            Some(function) => self.call.call_all(frame, window, function, rest),
            None => self.execute(frame, window, rest, false),
        }
    }

    #[inline(always)]
    fn tail(&self, frame: &Frame, window: usize, rest: Values) -> Result<Values, Thrown> {
        match frame.get(window).as_function() {
            Some(function) => self.call.tail_call(frame, window, function, rest),
            None => self.execute(frame, window, rest, true),
        }
    }

    #[case(rare, child(by: Callable = Callable {
        metamethod: Metamethod::new(thread, Event::Call, self.cases.site),
        is_chain: BranchProfile::default(),
    }))]
    fn metamethod(
        &self,
        frame: &Frame,
        window: usize,
        rest: Values,
        is_tail: bool,
        by: &Callable,
    ) -> Result<Values, Thrown> {
        let (thread, metamethod) = (frame.thread(), &by.metamethod);
        let (function, arguments) = match metamethod.of(thread, frame.get(window)).as_function() {
            Some(handler) => {
                let mut carried = Value::function(handler);
                for slot in explode(window..frame.top()) {
                    let displaced = frame.get(slot);
                    frame.set(slot, carried);
                    carried = displaced;
                }
                frame.push(carried);
                (handler, rest)
            }
            None => {
                by.is_chain.enter();
                frame.at(self.cases.site);
                let (function, arguments) = callable(thread, Values::pop_with(frame, window, rest))?;
                frame.push(Value::function(function));
                (function, arguments)
            }
        };
        if is_tail {
            metamethod.call.tail_call(frame, window, function, arguments)
        } else {
            metamethod.call.call_all(frame, window, function, arguments)
        }
    }
}

/// What comes before the arguments of a call.
#[partial]
pub(crate) trait Callee: Part + Reflect + 'static {
    /// Pushes the value to call, and any receiver. Gives the slot of the former.
    fn open(&self, frame: &Frame) -> Result<usize, Thrown>;
}

#[partial]
impl Callee for Operand {
    #[inline(always)]
    fn open(&self, frame: &Frame) -> Result<usize, Thrown> {
        let callee = self.evaluate(frame)?;
        let window = frame.top();
        frame.push(callee);
        Ok(window)
    }
}

#[derive(Fields, Part)]
#[repr(C)]
pub(crate) struct Method {
    pub(crate) receiver: Operand,
    pub(crate) lookup: Lookup<FieldRead>,
}

#[partial]
impl Callee for Method {
    #[inline(always)]
    fn open(&self, frame: &Frame) -> Result<usize, Thrown> {
        let receiver = self.receiver.evaluate(frame)?;
        let window = frame.top();
        frame.push(Value::NIL);
        frame.push(receiver);
        frame.set(window, self.lookup.get_field(frame, receiver)?);
        Ok(window)
    }
}

/// As a statement it drops its results, or else is the tail call of a `return`.
#[derive(Node)]
#[repr(C)]
pub(crate) struct Call<C: Callee> {
    pub(crate) callee: C,
    pub(crate) is_tail: bool,
    pub(crate) arguments: List,
    pub(crate) invocation: Invocation,
}

#[partial]
impl<C: Callee> Expression for Call<C> {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let window = C::open(&self.callee, frame)?;
        let rest = self.arguments.push(frame)?;
        self.invocation.first(frame, window, rest)
    }

    fn evaluate_all(&self, frame: &Frame) -> Result<Values, Thrown> {
        let window = C::open(&self.callee, frame)?;
        let rest = self.arguments.push(frame)?;
        self.invocation.all(frame, window, rest)
    }
}

#[partial]
impl<C: Callee> Statement for Call<C> {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let window = C::open(&self.callee, frame)?;
        let rest = self.arguments.push(frame)?;
        if self.is_tail {
            return Ok(Flow::Return(self.invocation.tail(frame, window, rest)?));
        }
        self.invocation.all(frame, window, rest)?;
        Ok(Flow::Normal)
    }
}
