//! What the guest is doing between two safepoints, for the profiler. The timer reads it as it asks for a sample.
//!
//! Only an engine that is sampled has the nodes that note a built-in. Where one is compiled to a few instructions, the
//! optimizer drops the note.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use perigord_macros::{Fields, Node, Part, boundary, partial};
use perigord_method::raw::{self, stable};

use crate::core::directives::{in_interpreter, with_probability};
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
    note: Note,
    /// Whether a tick has come during it. Until then it is taken to be a few instructions, and compiled code does not ask.
    takes_time: Cell<bool>,
}

#[derive(Node)]
struct NotedBody {
    inner: Child<dyn Statement>,
    note: Note,
}

/// A built-in's number, and the addresses of the thread's two words.
#[derive(Fields, Part)]
struct Note {
    number: u32,
    current: usize,
    sampled: usize,
}

#[partial]
impl Note {
    #[native]
    fn new(thread: &Thread, number: u32) -> Note {
        let requests = &thread.requests;
        Note {
            number,
            current: requests.activity.as_ptr() as usize,
            sampled: requests.sampled_activity.as_ptr() as usize,
        }
    }

    #[inline(always)]
    fn set(&self, activity: u32) {
        // SAFETY: it is the address of the thread's word, which other threads only read.
        unsafe { raw::store::<Note, u32>(self.current, activity) }
    }

    #[inline(always)]
    fn was_sampled(&self) -> bool {
        // SAFETY: it is the address of the thread's word, any value of which will do.
        with_probability(unsafe { raw::load::<Note, u32>(self.sampled) } == self.number, 0.001)
    }
}

/// A sample that waited for the next safepoint would have another stack.
#[boundary(invalidates)]
#[cold]
fn sample_now(thread: &Thread) {
    thread.take_due_sample();
    thread.requests.sampled_activity.store(RUNNING_GUEST, Relaxed);
}

#[partial]
impl Intrinsic for NotedIntrinsic {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        self.note.set(self.note.number);
        let result = self.inner.call(frame, arguments);
        self.note.set(RUNNING_GUEST);
        if (in_interpreter() || stable(&self.takes_time)) && self.note.was_sampled() {
            self.takes_time.set(true);
            frame.at(arguments.site);
            sample_now(frame.thread());
        }
        result
    }
}

#[partial]
impl Statement for NotedBody {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        self.note.set(self.note.number);
        let result = self.inner.execute(frame);
        self.note.set(RUNNING_GUEST);
        if self.note.was_sampled() {
            sample_now(frame.thread());
        }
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
        self.add(NotedIntrinsic { inner, note: Note::new(self.thread(), number), takes_time: Cell::new(false) })
    }

    /// The same for its body.
    pub(crate) fn noted_body(self, inner: Child<dyn Statement>, name: &str) -> Child<dyn Statement> {
        let Some(number) = self.thread().number_of_built_in(self.unit().name(), name) else { return inner };
        self.statement(NotedBody { inner, note: Note::new(self.thread(), number) })
    }
}

impl Thread {
    #[inline(always)]
    pub(crate) fn take_due_sample(&self) {
        if self.requests.any() && self.requests.take(Request::SAMPLE) {
            self.take_sample();
        }
    }

    /// Surrounds a change of stacks. A sample that is due belongs to the stack that is being left.
    #[inline(always)]
    pub(crate) fn switching<R>(&self, switch: impl FnOnce() -> R) -> R {
        self.take_due_sample();
        self.requests.set_activity(SWITCHING);
        let result = switch();
        self.requests.set_activity(RUNNING_GUEST);
        result
    }
}
