//! Loops: they poll, count towards compilation, and replace themselves with compiled code in mid-run.

use std::cell::Cell;

use perigord_macros::{Fields, partial};
use perigord_method::Reflect;

use crate::core::directives::{in_interpreter, is_profiling, transfer_to_interpreter};
use crate::core::frame::Frame;
use crate::core::function::counters::Compilable;
use crate::core::function::target::CallTarget;
use crate::core::nodes::part::{Part, Visitor};
use crate::core::nodes::unit::Nodes;
use crate::core::nodes::{Flow, Label, Node, Statement};
use crate::core::value::{Tag, Value};
use crate::core::values::{Thrown, Values};
use crate::heap::pointer::Gc;
use crate::thread::Thread;
use crate::tiers::loop_entry::LoopEntry;

/// How a loop whose own code was deoptimized hands its next pass back to the interpreter that entered the code. Going on
/// from where it is would take more stack each time.
const NEXT_PASS: Label = Label(u64::MAX - 1);

/// Runs its body until that gives anything but [`Flow::Normal`]. A [`Flow::Break`] ends here.
///
/// The body holds the loop's condition, and keeps all its state in the frame. It starts each pass with the same top.
///
/// ```
/// # use perigord_runtime::*;
/// /// One pass of `while n > 0 { n -= 1 }`, where `n` is the first parameter.
/// #[derive(Default, Node)]
/// struct CountDown(LoopConditionProfile);
///
/// #[partial]
/// impl Statement for CountDown {
///     fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
///         let n = frame.get(1).as_int().unwrap_or(0);
///         if !self.0.profile(n > 0) {
///             return Ok(Flow::Break);
///         }
///         frame.set(1, Value::int(n - 1));
///         Ok(Flow::Normal)
///     }
/// }
///
/// # inspect::with_bare_engine(|thread| {
/// let nodes = Nodes::new(thread, "example");
/// let node = nodes.add(Loop::new(thread, 1, CountDown::default()));
/// let target = nodes.target(Signature { parameters: 1, ..Signature::default() }, Child::new(node));
/// thread.call(Closure::new(thread, target), &[Value::int(10)]).unwrap();
/// assert_eq!(node.body().0.true_count(), 10);
/// # });
/// ```
#[derive(Fields)]
pub struct Loop<B: Statement + Reflect> {
    tiers: Compilable,
    body: B,
    site: u32,
    /// The copy of a function that it is in. The frame knows only the original.
    copy: Option<Gc<CallTarget>>,
    /// Made when it first gets warm.
    entry: Cell<Option<&'static LoopEntry>>,
}

impl<B: Statement + Reflect> Loop<B> {
    /// `site` is where the frame is between passes: see [`Frame::at`].
    pub fn new(thread: &Thread, site: u32, body: B) -> Self {
        let copy = thread.jit.splitter.building.get();
        Loop { tiers: Compilable::of_loop(thread), body, site, copy, entry: Cell::new(None) }
    }

    #[inline(never)]
    fn is_hot(&self, frame: &Frame, trips: i64) -> Option<Values> {
        let (thread, owner) = (frame.thread(), self.owner(frame));
        let entry = self.entry.get().unwrap_or_else(|| {
            // SAFETY: only this loop refers to the entry, so that is never used without it.
            let (this, nodes) = (unsafe { &*std::ptr::from_ref(self) }, Nodes::of(thread, owner.unit()));
            nodes.add_part(LoopEntry::new(nodes, this, &this.tiers, frame.top()))
        });
        self.entry.set(Some(entry));
        if !self.tiers.has_code() {
            entry.observe(frame);
        }
        thread.loop_is_hot(frame, owner, entry, &self.tiers, trips)
    }
}

// SAFETY: it shows every reference and every child that it holds.
unsafe impl<B: Statement + Reflect> Node for Loop<B> {
    fn name(&self) -> &'static str {
        "Loop"
    }

    fn visit(&self, visitor: &mut dyn Visitor) {
        visitor.site(self.site);
        visitor.enter_loop();
        self.body.visit(visitor);
        visitor.leave_loop(self.tiers.totals()[0]);
    }
}

// SAFETY: it shows every reference and every child that it holds.
unsafe impl<B: Statement + Reflect> Part for Loop<B> {
    fn visit(&self, _: &'static str, visitor: &mut dyn Visitor) {
        Node::visit(self, visitor);
    }
}

#[partial]
impl<B: Statement + Reflect> Statement for Loop<B> {
    #[inline(always)]
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        self.run(frame)
    }
}

#[partial]
impl<B: Statement + Reflect> Loop<B> {
    /// The node of one pass.
    #[inline(always)]
    pub fn body(&self) -> &B {
        &self.body
    }

    #[inline(always)]
    fn owner(&self, frame: &Frame) -> Gc<CallTarget> {
        self.copy.unwrap_or(frame.function().target())
    }

    /// For a node that embeds the loop.
    #[inline(always)]
    pub fn run(&self, frame: &Frame) -> Result<Flow, Thrown> {
        // After a deoptimization, the pass in flight is finished slowly, and the rest natively.
        while !in_interpreter() {
            let top = frame.top();
            match B::execute(&self.body, frame)? {
                Flow::Normal => {}
                Flow::Break => {
                    frame.truncate(top);
                    return Ok(Flow::Normal);
                }
                other => return Ok(other),
            }
            frame.at(self.site);
            if frame.thread().counts_steps() {
                frame.thread().step()?;
            }
            if is_profiling()
                && self.owner(frame).tiers.count()
                && self.should_leave(frame.thread(), self.owner(frame), top)
            {
                transfer_to_interpreter();
            }
            frame.poll()?;
        }
        self.interpret(frame)
    }

    #[boundary(invalidates)]
    fn should_leave(&self, thread: &Thread, owner: Gc<CallTarget>, slots: usize) -> bool {
        let root = self.entry.get().map_or(self as &dyn Statement, |entry| entry);
        thread.first_tier_loop_is_hot(owner, root, &self.tiers, slots, self.site)
    }

    #[boundary]
    #[inline]
    fn interpret(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let (thread, top) = (frame.thread(), frame.top());
        if self.tiers.left_by.get() == std::ptr::from_ref(frame) as usize
            && self.tiers.left_on.get() == thread.stacks.running.get().addr()
        {
            return Ok(Flow::Jump(NEXT_PASS));
        }
        self.entry.get().inspect(|entry| entry.observe_start(frame));
        let mut trips = 0;
        let flow = loop {
            if self.tiers.count_interpreted() {
                frame.at(self.site);
                if let Some(result) = self.is_hot(frame, trips) {
                    match unpack(result) {
                        Ok(Flow::Jump(NEXT_PASS)) => continue,
                        flow => break flow,
                    }
                }
            }
            match self.body.execute(frame) {
                Ok(Flow::Normal) => trips += 1,
                Ok(Flow::Break) => {
                    frame.truncate(top);
                    break Ok(Flow::Normal);
                }
                other => break other,
            }
            if thread.counts_steps() {
                frame.at(self.site);
                thread.step()?;
            }
            if thread.requests.any() {
                frame.at(self.site);
                thread.safepoint()?;
            }
        };
        self.owner(frame).tiers.add(trips);
        flow
    }
}

/// The root of a loop's graph. Its two words are a function's results, or stand for the other flows.
#[partial]
pub(crate) fn run_loop(target: &CallTarget, node: &dyn Statement, frame: &Frame) -> Values {
    target.version.get();
    let target = target.declared();
    if target.closures.peek() == 1
        && target.closures.get() == 1
        && let Some(function) = target.only_closure.get()
    {
        frame.set_function(Value::function(function));
    }
    let jump = match node.execute(frame) {
        Ok(Flow::Return(values)) => return values,
        Err(_) => return Values::THROWN,
        Ok(Flow::Jump(label)) => label.0 + 1,
        Ok(_) => 0,
    };
    Values::signal(jump)
}

pub(super) fn unpack(result: Values) -> Result<Flow, Thrown> {
    match (result.0.tag(), result.0.payload()) {
        (Tag::Thrown, _) => Err(Thrown(())),
        (Tag::Declined, 0) => Ok(Flow::Normal),
        (Tag::Declined, jump) => Ok(Flow::Jump(Label(jump - 1))),
        _ => Ok(Flow::Return(result)),
    }
}
