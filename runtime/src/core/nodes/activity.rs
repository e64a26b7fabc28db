//! What the guest is doing between two safepoints, for the profiler. The timer reads it as it asks for a sample.
//!
//! Only an engine that is sampled has the nodes that note a built-in. Where one is compiled to a few instructions, the
//! optimizer drops the note.

use perigord_macros::{Node, partial};
use perigord_method::raw;

use crate::core::frame::Frame;
use crate::core::hooks::Observed;
use crate::core::nodes::child::Child;
use crate::core::nodes::intrinsic::{Arguments, Intrinsic};
use crate::core::nodes::unit::Nodes;
use crate::core::nodes::{Flow, Statement};
use crate::core::values::{Thrown, Values};
use crate::system::requests::Request;
use crate::thread::Thread;

pub(crate) const RUNNING_GUEST: u32 = 0;
pub(crate) const SWITCHING: u32 = 1;
/// The numbers of built-ins start here.
pub(crate) const FIRST_BUILT_IN: u32 = 2;

#[derive(Node)]
struct NotedIntrinsic {
    inner: &'static dyn Intrinsic,
    place: usize,
    number: u32,
}

#[derive(Node)]
struct NotedBody {
    inner: Child<dyn Statement>,
    place: usize,
    number: u32,
}

#[partial]
#[inline(always)]
fn note(place: usize, activity: u32) {
    // SAFETY: it is the address of the thread's word, which other threads only read.
    unsafe { raw::store::<NotedBody, u32>(place, activity) }
}

#[partial]
impl Intrinsic for NotedIntrinsic {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        note(self.place, self.number);
        let result = self.inner.call(frame, arguments);
        note(self.place, RUNNING_GUEST);
        result
    }
}

#[partial]
impl Statement for NotedBody {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        note(self.place, self.number);
        let result = self.inner.execute(frame);
        note(self.place, RUNNING_GUEST);
        result
    }
}

impl Nodes<'_> {
    /// The intrinsic of the built-in with this name, as a site should run it.
    pub(crate) fn noted_intrinsic(
        self,
        inner: &'static dyn Intrinsic,
        source: &str,
        name: &str,
    ) -> &'static dyn Intrinsic {
        let Some(number) = self.thread().number_of_built_in(source, name) else { return inner };
        self.add(NotedIntrinsic { inner, place: self.thread().requests.activity.as_ptr() as usize, number })
    }

    /// The same for its body.
    pub(crate) fn noted_body(self, inner: Child<dyn Statement>, name: &str) -> Child<dyn Statement> {
        let Some(number) = self.thread().number_of_built_in(self.unit().name(), name) else { return inner };
        self.statement(NotedBody { inner, place: self.thread().requests.activity.as_ptr() as usize, number })
    }
}

impl Thread {
    /// Surrounds a change of stacks. A sample that is due belongs to the stack that is being left.
    #[inline(always)]
    pub(crate) fn switching<R>(&self, switch: impl FnOnce() -> R) -> R {
        if self.requests.any() && self.requests.take(Request::SAMPLE) {
            self.take_sample();
        }
        self.requests.set_activity(SWITCHING);
        let result = switch();
        self.requests.set_activity(RUNNING_GUEST);
        result
    }
}
