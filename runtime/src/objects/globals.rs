//! Global variables by name, in a form that both nodes and the host can use.

use std::cell::RefCell;

use indexmap::IndexMap;
use perigord_macros::Fields;

use crate::core::function::variable::Variable;
use crate::core::value::Value;
use crate::heap::pointer::Gc;
use crate::heap::trace::{Trace, Tracer};
use crate::heap_type;
use crate::objects::object::iterate::{Cursor, Entry};
use crate::objects::string::Str;
use crate::thread::Thread;

type ByName = IndexMap<Box<[u8]>, (Gc<Str>, Gc<Variable>), foldhash::fast::RandomState>;

/// A set of global variables, in the order of their first mention. One that holds nil is not defined.
///
/// A parser gives each node its [`Variable`], so no name is looked up while the program runs. The host sees a table.
#[derive(Fields)]
pub struct Globals(RefCell<ByName>);
heap_type!(Globals);

// SAFETY: it shows every name and variable that it holds.
unsafe impl Trace for Globals {
    fn trace(&self, tracer: &mut Tracer) {
        for (key, (name, variable)) in &*self.0.borrow() {
            name.trace(tracer);
            variable.trace(tracer);
            tracer.count(entry_size(key));
        }
    }
}

fn entry_size(name: &[u8]) -> usize {
    name.len() + 6 * size_of::<usize>()
}

impl Globals {
    /// An empty set.
    pub fn new(thread: &Thread) -> Gc<Globals> {
        thread.alloc_boxed(Globals(RefCell::default()))
    }

    /// The variable of a name, which is made if there is none.
    pub fn variable(&self, thread: &Thread, name: impl AsRef<[u8]>) -> Gc<Variable> {
        let name = name.as_ref();
        self.find(name).unwrap_or_else(|| {
            let variable = Variable::constant(thread, Value::NIL);
            self.share(thread, name, variable);
            variable
        })
    }

    /// Makes a name stand for a variable that exists.
    pub(crate) fn share(&self, thread: &Thread, name: &[u8], variable: Gc<Variable>) {
        self.0.borrow_mut().insert(name.into(), (Str::new(thread, name), variable));
        thread.wrote(Gc::of(self));
        thread.charge(entry_size(name));
    }

    fn find(&self, name: &[u8]) -> Option<Gc<Variable>> {
        self.0.borrow().get(name).map(|&(_, variable)| variable)
    }

    /// The value of a name, or nil.
    pub fn get(&self, name: impl AsRef<[u8]>) -> Value {
        self.find(name.as_ref()).map_or(Value::NIL, |variable| variable.get())
    }

    /// Defines or assigns a name.
    pub fn set(&self, thread: &Thread, name: impl AsRef<[u8]>, value: Value) {
        self.variable(thread, name).assign(thread, value);
    }

    /// The first that is defined, from a cursor on.
    pub fn entry_from(&self, cursor: Cursor) -> Option<Entry> {
        let (all, start) = (self.0.borrow(), usize::try_from(cursor.0).ok()?);
        let mut entries = all.get_range(start..)?.values().zip(cursor.0 + 1..).map(|(&(name, variable), next)| Entry {
            key: Value::str(name),
            value: variable.get(),
            next: Cursor(next),
        });
        entries.find(|entry| !entry.value.is_nil())
    }

    /// Another set with the same values, and variables of its own.
    pub fn copy(&self, thread: &Thread) -> Gc<Globals> {
        let copy = Globals::new(thread);
        for (name, (_, variable)) in self.0.borrow().iter().filter(|(_, (_, variable))| !variable.get().is_nil()) {
            copy.set(thread, name, variable.get());
        }
        copy
    }
}
