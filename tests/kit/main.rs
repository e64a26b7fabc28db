//! The kit as the author of a new language meets it: what it offers, and what becomes of its misuse.

#![deny(unsafe_code)]

mod bytecode;
mod functions;
mod misuse;
mod roots;
mod values;

#[path = "../../examples/stack_machine/machine.rs"]
mod machine;

use perigord_runtime::options::Options;
use perigord_runtime::*;

use crate::machine::StackMachine;

/// An engine with [`Options::for_tests`] and then these options.
fn engine(arguments: &str) -> Engine {
    Engine::new(options(arguments), perigord::compiler(), |_| StackMachine)
}

fn options(arguments: &str) -> Options {
    let mut options = Options::for_tests();
    options.set_words(arguments.split_whitespace()).unwrap();
    options
}

/// A function called `f`.
fn function(nodes: Nodes<'_>, signature: Signature, body: impl Statement) -> Gc<Closure> {
    let target = nodes.target(Signature { name: "f".into(), ..signature }, nodes.statement(body));
    Closure::new(nodes.thread(), target)
}

fn taking(parameters: usize) -> Signature {
    Signature { parameters, ..Signature::default() }
}

fn compile(thread: &Thread) {
    assert!(inspect::function(thread, "f").unwrap().compile(inspect::Tier::Last));
}

#[derive(Node)]
struct Return(Operand);

#[partial]
impl Statement for Return {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        Ok(Flow::Return(Values::one(self.0.evaluate(frame)?)))
    }
}

/// A string that is too long to be interned.
fn text(thread: &Thread, number: usize) -> Value {
    Value::str(Str::new(thread, format!("{number:050}")))
}

fn number_in(text: Value) -> usize {
    text.as_str().unwrap().to_string().parse().unwrap()
}

/// Collects, and then fills whatever was freed.
fn churn(thread: &Thread, collection: Collection) {
    thread.collector().collect(collection);
    (0..2000).for_each(|_| _ = text(thread, usize::MAX));
}

#[test]
fn every_partial_method_has_a_graph() {
    assert!(check_all_methods() > 100);
}
