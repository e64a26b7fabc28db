//! The performance warnings that only a careless language earns.

use std::cell::Cell;

use perigord::runtime::{Engine, Expression, Fields, Frame, Inlining, Node, Nodes, Operand, Thrown, Value};
use perigord::runtime::{Language, Root, Thread, Trace, opaque, partial};

use crate::tiny::nodes::{Apply, list};
use crate::tiny::{EAGER, int, options, returning};

/// Passes a cell by reference, which hides which field it is.
#[derive(Default, Node)]
#[perigord(crate = perigord::runtime)]
struct CountsByReference {
    count: Cell<i64>,
}

#[partial(crate = perigord::runtime)]
fn bump(count: &Cell<i64>) {
    count.set(count.get() + 1);
}

#[partial(crate = perigord::runtime)]
impl Expression for CountsByReference {
    fn evaluate(&self, _frame: &Frame) -> Result<Value, Thrown> {
        bump(&self.count);
        Ok(Value::NIL)
    }
}

#[partial(crate = perigord::runtime)]
trait Answer {
    fn answer(&self) -> i64;
}
opaque!(dyn Answer);

#[derive(Fields)]
#[perigord(crate = perigord::runtime)]
struct Fixed(i64);

#[partial(crate = perigord::runtime)]
impl Answer for Fixed {
    fn answer(&self) -> i64 {
        self.0
    }
}

/// Keeps its receiver in a plain cell, so that it is no constant.
#[derive(Node)]
#[perigord(crate = perigord::runtime)]
struct AsksAnyone {
    #[untraced]
    asked: Cell<&'static dyn Answer>,
}

#[partial(crate = perigord::runtime)]
impl Expression for AsksAnyone {
    fn evaluate(&self, _frame: &Frame) -> Result<Value, Thrown> {
        Ok(Value::int(self.asked.get().answer()))
    }
}

#[derive(Trace)]
struct Careless;

// SAFETY: it keeps no reference where the collector cannot see it.
unsafe impl Language for Careless {
    fn stack_overflow(&self, thread: &Thread, _nested: bool) -> Thrown {
        thread.throw(Value::NIL)
    }
}

/// The kinds of warning that fail the compilation of an expression.
fn warnings(expression: fn(Nodes<'_>) -> Operand) -> Vec<&'static str> {
    let fails = |kind: &&str| {
        let words = format!("{EAGER} --compiler.TreatPerformanceWarningsAsErrors={kind}");
        let mut engine = Engine::new(options(&words), perigord::compiler(), |_| Careless);
        engine.run(|thread| {
            let nodes = Nodes::new(thread, "test");
            let _unit = Root::new(thread, Value::host(nodes.unit()));
            let function = returning(nodes, 0, expression(nodes));
            (0..20).for_each(|_| _ = thread.call(function, &[]).unwrap());
        });
        engine.statistics().failures > 0
    };
    ["call", "store", "trivial"].into_iter().filter(fails).collect()
}

#[test]
fn a_store_through_a_reference_and_a_virtual_call_are_warned_of() {
    assert_eq!(warnings(|nodes| nodes.operand(CountsByReference::default())), ["store"]);
    assert_eq!(warnings(|nodes| nodes.operand(AsksAnyone { asked: Cell::new(&Fixed(1)) })), ["call"]);
}

#[test]
fn a_function_that_is_declared_trivial_must_be() {
    fn call_of(nodes: Nodes<'_>, inlining: Inlining, result: Operand) -> Operand {
        let callee = returning(nodes, 0, result);
        callee.target().set_inlining(inlining);
        nodes.operand(Apply::new(Operand::constant(Value::function(callee)), list(nodes, [])))
    }
    assert_eq!(warnings(|nodes| call_of(nodes, Inlining::Trivial, int(1))), [""; 0]);
    assert_eq!(
        warnings(|nodes| call_of(nodes, Inlining::Trivial, call_of(nodes, Inlining::Never, int(1)))),
        ["trivial"]
    );
}
