//! Handles that keep a value alive from outside the heap.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use crate::core::value::Value;
use crate::heap::trace::{Trace, Tracer};
use crate::thread::Thread;

/// Keeps a value alive until the last clone is dropped. It is nil once its engine has gone.
///
/// ```
/// # use perigord_runtime::*;
/// # inspect::with_bare_engine(|thread| {
/// let greeting = Root::new(thread, Value::str(Str::new(thread, "bonjour")));
/// // A call may collect, and finalizers and weak entries take what only a Rust local holds for dead.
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

// SAFETY: it shows every reference and every child that it holds.
unsafe impl Trace for Roots {
    fn trace(&self, tracer: &mut Tracer) {
        self.0.borrow_mut().retain(|root| root.upgrade().map(|cell| cell.get().trace(tracer)).is_some());
    }
}

impl Drop for Roots {
    fn drop(&mut self) {
        self.0.get_mut().iter().filter_map(Weak::upgrade).for_each(|cell| cell.set(Value::NIL));
    }
}

// SAFETY: the engine traces the value.
unsafe impl Trace for Root {
    fn trace(&self, _: &mut Tracer) {}

    fn may_refer() -> bool {
        false
    }
}
