//! Handles that keep a value alive from outside the heap.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use crate::core::value::Value;
use crate::heap::trace::{Trace, Tracer};
use crate::thread::Thread;

/// Keeps a value alive until the last clone is dropped. The value may be used only while its engine lives.
///
/// ```
/// # use perigord_runtime::*;
/// # inspect::with_bare_engine(|thread| {
/// let greeting = Root::new(thread, Value::str(Str::new(thread, "bonjour")));
/// // A call may collect, and the collector does not see Rust's locals.
/// thread.call(Nodes::new(thread, "host").native("nothing", |_| Ok(Values::NONE)), &[]).unwrap();
/// assert_eq!(greeting.get().as_str().unwrap().bytes(), b"bonjour");
/// # });
/// ```
#[derive(Clone)]
pub struct Root(Rc<Cell<Value>>);

impl Root {
    /// Starts keeping a value.
    pub fn new(thread: &Thread, value: Value) -> Root {
        let cell = Rc::new(Cell::new(value));
        thread.roots.0.borrow_mut().push(Rc::downgrade(&cell));
        Root(cell)
    }

    /// The value.
    pub fn get(&self) -> Value {
        self.0.get()
    }

    /// Keeps another value instead, for every clone.
    pub fn set(&self, value: Value) {
        self.0.set(value);
    }
}

#[derive(Default)]
pub(crate) struct Roots(RefCell<Vec<Weak<Cell<Value>>>>);

impl Trace for Roots {
    fn trace(&self, tracer: &mut Tracer) {
        self.0.borrow_mut().retain(|root| root.upgrade().map(|cell| cell.get().trace(tracer)).is_some());
    }
}
