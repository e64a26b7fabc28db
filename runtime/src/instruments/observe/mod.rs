//! A tool must see what an engine does without the language's help, and cost nothing when it is absent.
//!
//! An [`Observer`] is named in the [`Options`], which every language hands to its engine, and is then told of each
//! [`Event`] on the guest's thread. Only paths that are already slow look for observers.
//!
//! ```
//! use perigord_runtime::observe::{Event, Observer};
//! use perigord_runtime::{Thread, options::Options};
//!
//! struct Complain;
//!
//! impl Observer for Complain {
//!     fn observe(&self, _: &Thread, event: &Event<'_>) {
//!         if let Event::Deoptimized(_, deoptimization) = event {
//!             eprintln!("{deoptimization}");
//!         }
//!     }
//! }
//!
//! let mut options = Options::default();
//! options.observe(|| Complain);
//! ```

mod events;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::core::function::target::CallTarget;
use crate::core::hooks::Observed;
use crate::core::nodes::activity::{FIRST_BUILT_IN, SWITCHING};
use crate::core::nodes::unit::Unit;
use crate::core::values::Thrown;
use crate::heap::pointer::Gc;
use crate::instruments::instrument::{Instrument, NewFunctions};
use crate::instruments::notes::Notebook;
use crate::options::Options;
use crate::system::alarm::Alarm;
use crate::system::requests::Request;
use crate::thread::Thread;

pub use perigord_graph::Graph;

pub use self::events::{
    Activity, CodeSite, Compilation, Deoptimization, Event, InlinedCall, Installed, Position, Reason,
};
pub use crate::core::function::counters::Tier;
pub use crate::tiers::activations::Execution;

/// Watches one engine. It must neither run guest code nor allocate in the guest's heap.
pub trait Observer: Any {
    fn observe(&self, thread: &Thread, event: &Event<'_>);

    /// How often it wants an [`Event::Sample`].
    fn sampling_interval(&self) -> Option<Duration> {
        None
    }

    /// Whether it asks for [`Thread::sampled_activity`], for which built-ins do a little more.
    fn wants_activities(&self) -> bool {
        false
    }

    /// Whether it wants [`Installed::graphs`], which are copies.
    fn wants_graphs(&self) -> bool {
        false
    }

    /// The part of it that puts probes into the guest's code, if it has one.
    fn instrument(&self) -> Option<&dyn Instrument> {
        None
    }
}

impl Options {
    /// Gives each engine that is made with these options an observer of its own.
    pub fn observe<O: Observer>(&mut self, make: impl Fn() -> O + Send + Sync + 'static) {
        self.observers.0.push(Arc::new(move || Box::new(Box::new(make()) as Box<dyn Observer>)));
    }
}

/// An engine's observers.
#[derive(Default)]
pub(crate) struct Observers {
    all: Vec<Box<dyn Observer>>,
    sampling_interval: Cell<Option<Duration>>,
    next_sample: Alarm,
    is_finished: Cell<bool>,
    exit_status: Cell<Option<i32>>,
    /// By their numbers as activities.
    built_ins: RefCell<IndexSet<Position, FxBuildHasher>>,
    pub(crate) new_functions: NewFunctions,
    pub(super) notebook: Notebook,
}

impl Thread {
    /// The engine's observer of this type.
    pub fn observer<O: Observer>(&self) -> Option<&O> {
        self.observers.all.iter().find_map(|observer| (&**observer as &dyn Any).downcast_ref())
    }

    pub(crate) fn start_observers(&mut self) {
        let made = self.options.observers.0.iter().filter_map(|make| make().downcast::<Box<dyn Observer>>().ok());
        self.observers.all = made.map(|observer| *observer).collect();
        let intervals = self.observers.all.iter().filter_map(|observer| observer.sampling_interval());
        self.observers.sampling_interval.set(intervals.min());
        self.calls.is_instrumented.set(self.instruments().next().is_some());
        self.ask_for_sample();
    }

    pub(super) fn instruments(&self) -> impl Iterator<Item = &dyn Instrument> {
        self.observers.all.iter().filter(|_| !self.observers.is_finished.get()).filter_map(|it| it.instrument())
    }

    /// During an [`Event::Sample`], what its stack does not show.
    pub fn sampled_activity(&self) -> Option<Activity> {
        match self.requests.sampled_activity.load(Relaxed) {
            SWITCHING => Some(Activity::Switching),
            // That one has a frame, or has called guest code.
            running if running == self.requests.activity.load(Relaxed) => None,
            number => {
                let built_ins = self.observers.built_ins.borrow();
                built_ins.get_index(number.checked_sub(FIRST_BUILT_IN)? as usize).cloned().map(Activity::BuiltIn)
            }
        }
    }

    /// Tells observers that the guest is about to end the process with this status. They [finish](Thread::write_statistics) next.
    pub fn set_exit_status(&self, status: i32) {
        self.observers.exit_status.set(Some(status));
    }

    /// See [`Thread::set_exit_status`].
    pub fn exit_status(&self) -> Option<i32> {
        self.observers.exit_status.get()
    }

    fn ask_for_sample(&self) {
        let (observers, interval) = (&self.observers, self.observers.sampling_interval.get());
        let Some(time) = interval.and_then(|interval| Instant::now().checked_add(interval)) else { return };
        observers.next_sample.forget_if_past();
        if let Err(error) = observers.next_sample.ring_by(&self.requests.interrupter, time, Request::SAMPLE) {
            tracing::error!(target: "engine", "cannot start the sampler: {error}");
        }
    }

    #[inline]
    pub(crate) fn is_observed(&self) -> bool {
        !self.observers.all.is_empty() && !self.observers.is_finished.get()
    }

    pub(crate) fn wants_graphs(&self) -> bool {
        self.observers.all.iter().any(|observer| observer.wants_graphs())
    }

    pub(crate) fn announce(&self, event: &Event<'_>) {
        if self.is_observed() {
            self.on_large_stack(|| self.observers.all.iter().for_each(|observer| observer.observe(self, event)));
        }
    }

    pub(crate) fn finish_observers(&self) {
        self.observers.sampling_interval.take();
        self.observers.next_sample.cancel();
        if self.has_language() {
            self.show_new_functions();
            self.announce(&Event::Finished);
        }
        self.observers.is_finished.set(true);
    }
}

impl Observed for Thread {
    fn on_new_unit(&self, unit: Gc<Unit>) {
        self.announce(&Event::Loading(unit));
    }

    #[inline]
    fn on_new_body(&self, target: Gc<CallTarget>) {
        if self.is_instrumented() {
            self.note_new_function(target);
        }
    }

    #[inline]
    fn number_of_built_in(&self, source: &str, name: &str) -> Option<u32> {
        self.observers.all.iter().find(|observer| observer.wants_activities())?;
        let position = Position::elsewhere(name, source);
        Some(FIRST_BUILT_IN + self.observers.built_ins.borrow_mut().insert_full(position).0 as u32)
    }

    fn attend_to_tools(&self) -> Result<(), Thrown> {
        self.show_new_functions();
        self.instruments().try_for_each(|instrument| instrument.on_summons(self))
    }

    #[cold]
    fn take_sample(&self) {
        if self.observers.sampling_interval.get().is_some() {
            self.announce(&Event::Sample);
            self.ask_for_sample();
        }
    }
}
