//! A set of global variables. A program has one, and a host may give each script its own.

use std::cell::RefCell;

use foldhash::HashMap;
use perigord_runtime::{Fields, Gc, Str, Thread, Trace, Value, Variable, heap_type};

#[derive(Fields, Trace)]
pub struct Globals {
    variables: RefCell<Vec<(Gc<Str>, Gc<Variable>)>>,
    positions: RefCell<HashMap<Box<[u8]>, usize>>,
}
heap_type!(Globals);

impl Globals {
    pub fn new(thread: &Thread) -> Gc<Globals> {
        thread.alloc_boxed(Globals { variables: RefCell::default(), positions: RefCell::default() })
    }

    /// The cell of a global, which is empty until the global is defined. Nodes hold it, so no name is looked up twice.
    pub fn variable(this: Gc<Globals>, thread: &Thread, name: &[u8]) -> Gc<Variable> {
        this.find(name).unwrap_or_else(|| {
            let (variable, mut variables) = (Variable::constant(thread, Value::NIL), this.variables.borrow_mut());
            this.positions.borrow_mut().insert(name.into(), variables.len());
            variables.push((Str::new(thread, name), variable));
            thread.wrote(this);
            variable
        })
    }

    pub fn find(&self, name: &[u8]) -> Option<Gc<Variable>> {
        Some(self.variables.borrow()[*self.positions.borrow().get(name)?].1)
    }

    /// The position, name and value of the first that is defined, from a position on.
    pub fn defined_from(&self, start: usize) -> Option<(usize, Gc<Str>, Value)> {
        let variables = self.variables.borrow();
        let all = variables.iter().enumerate().skip(start);
        all.map(|(position, &(name, variable))| (position, name, variable.get())).find(|(.., value)| !value.is_nil())
    }
}
