//! Tools that take part in a run, such as a debugger or coverage, for any language.
//!
//! A language [tags](crate::Nodes::tag_statement) its nodes, and says how to [show its values](Debuggable). An [`Instrument`] is
//! shown each function before it first runs, and puts [`Probe`]s around the nodes that it cares for. An engine with no
//! instrument keeps no tags and has no probes.
//!
//! ```
//! use perigord_runtime::instrument::{self, Counter, Instrument, Probe, Role};
//! use perigord_runtime::observe::{Event, Observer};
//! use perigord_runtime::{options::Options, *};
//!
//! /// Counts the statements that run.
//! #[derive(Clone, Default, Fields, Part)]
//! struct Statements(Counter);
//!
//! #[partial]
//! impl Probe for Statements {
//!     fn enter(&self, _frame: &Frame) -> Result<u64, Thrown> {
//!         self.0.add(1);
//!         Ok(0)
//!     }
//! }
//!
//! impl Instrument for Statements {
//!     fn on_functions(&self, thread: &Thread, functions: &[Gc<CallTarget>]) {
//!         for &function in functions {
//!             instrument::places(thread, function, |place| {
//!                 if place.tags().iter().any(|tag| tag.role == Role::Statement) {
//!                     place.attach(self.clone());
//!                 }
//!             });
//!         }
//!     }
//! }
//!
//! impl Observer for Statements {
//!     fn observe(&self, _: &Thread, event: &Event<'_>) {
//!         if let Event::Finished = event {
//!             eprintln!("{} statements", self.0.get());
//!         }
//!     }
//!
//!     fn instrument(&self) -> Option<&dyn Instrument> {
//!         Some(self)
//!     }
//! }
//!
//! Options::default().observe(Statements::default);
//! ```

use std::cell::RefCell;

use rustc_hash::FxHashSet;

use crate::core::function::target::CallTarget;
pub use crate::core::nodes::tags::{Lines, Local, Role, Span, Storage, Tagged};
use crate::core::root::Root;
use crate::core::value::Value;
use crate::core::values::Thrown;
use crate::heap::pointer::Gc;
use crate::heap::trace::{Trace, Tracer};
pub use crate::instruments::probes::{Counter, Place, Probe, attach_to_body, places};
pub use crate::instruments::scopes::{Debuggable, Members, Scope, members};
use crate::system::requests::Request;
use crate::thread::Thread;

/// What an [`Observer`](crate::observe::Observer) can [be besides](crate::observe::Observer::instrument). Each method is called
/// where guest code may run.
pub trait Instrument {
    /// These functions have got their nodes, and have not run them yet. Among them are the copies that splitting makes.
    fn on_functions(&self, thread: &Thread, functions: &[Gc<CallTarget>]);

    /// Some thread may have [summoned it](crate::Interrupter::summon_instruments). An error goes to the guest.
    fn on_summons(&self, _thread: &Thread) -> Result<(), Thrown> {
        Ok(())
    }

    /// The guest is about to throw this error. It may take a while to find out whether the guest will catch it.
    fn on_error(&self, _thread: &Thread, _error: Value, _is_caught: &dyn Fn() -> bool) {}
}

/// The functions that instruments have not finished with. They wait for a safepoint, by when their unit is whole.
#[derive(Default)]
pub(crate) struct NewFunctions {
    waiting: RefCell<Vec<Gc<CallTarget>>>,
    shown: RefCell<Vec<Gc<CallTarget>>>,
}

// SAFETY: it shows every reference that it holds.
unsafe impl Trace for NewFunctions {
    fn trace(&self, tracer: &mut Tracer) {
        [&self.waiting, &self.shown].iter().for_each(|list| list.borrow()[..].trace(tracer));
    }
}

impl Thread {
    /// Tells a debugger of an error that is about to be thrown, while its stack is still there. Guest code may run meanwhile,
    /// and the error is held.
    #[inline]
    pub fn report_error(&self, error: Value, is_caught: impl Fn() -> bool) {
        if self.is_instrumented() && !self.is_stopping() {
            let _held = Root::new(self, error);
            self.instruments().for_each(|instrument| instrument.on_error(self, error, &is_caught));
        }
    }

    /// What the engine's language tells a debugger.
    pub fn debuggable(&self) -> Option<&dyn Debuggable> {
        self.any_language().debuggable()
    }

    pub(super) fn note_new_function(&self, target: Gc<CallTarget>) {
        self.observers.new_functions.waiting.borrow_mut().push(target);
        self.requests.add(Request::ATTEND);
    }

    pub(super) fn show_new_functions(&self) {
        let (NewFunctions { waiting, shown }, mut seen) = (&self.observers.new_functions, FxHashSet::default());
        let (mut functions, before) = (waiting.take(), shown.borrow().len());
        functions.retain(|target| seen.insert(target.address()));
        if !functions.is_empty() {
            shown.borrow_mut().extend(&functions);
            self.instruments().for_each(|instrument| instrument.on_functions(self, &functions));
            shown.borrow_mut().truncate(before);
        }
    }
}
