//! Code is discarded when what it took for granted changes, even while it runs, and cycles of that come to an end.

use std::cell::Cell;

use perigord::runtime::tiers::Tier;
use perigord::runtime::{Assumption, CallTarget, Child, Expression, Final, Frame, Gc, Loop, Node, Nodes, Operand};
use perigord::runtime::{Thread, Thrown, Value, assert_constant, partial, transfer_to_interpreter, unexpected};

use crate::tiny::nodes::{Accumulate, Apply, CountDown, IsCompiled, Sum, list};
use crate::tiny::{EAGER, WARM_CALLS, call, engine, function, returning, run};

fn as_operand(node: &'static dyn Expression) -> Operand {
    Operand::node(Child::new(node))
}

/// Its price, which doubles once the assumption is broken.
#[derive(Node)]
#[perigord(crate = perigord::runtime)]
struct Price {
    is_cheap: Assumption,
    amount: Final<i64>,
}

#[partial(crate = perigord::runtime)]
impl Expression for Price {
    fn evaluate(&self, _frame: &Frame) -> Result<Value, Thrown> {
        Ok(Value::int(if self.is_cheap.is_valid() { self.amount.get() } else { 2 * self.amount.get() }))
    }
}

fn price(nodes: Nodes<'_>) -> &'static Price {
    nodes.add(Price { is_cheap: Assumption::new("prices are low"), amount: Final::new(1) })
}

/// Breaks the assumption when slot 1 is 500. It is a boundary, so compiled code does not see that coming.
#[derive(Node)]
#[perigord(crate = perigord::runtime)]
struct Inflate(&'static Price);

#[partial(crate = perigord::runtime)]
impl Inflate {
    #[boundary(invalidates)]
    fn at(&self, thread: &Thread, count: Value) {
        if count.as_int() == Some(500) {
            self.0.is_cheap.invalidate(thread);
        }
    }
}

#[partial(crate = perigord::runtime)]
impl Expression for Inflate {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        self.at(frame.thread(), frame.get(1));
        Ok(Value::int(0))
    }
}

#[test]
fn a_broken_assumption_and_a_written_final_discard_code() {
    run(EAGER, |thread, nodes| {
        let price = price(nodes);
        let ask = returning(nodes, 0, list(nodes, [as_operand(price), nodes.operand(IsCompiled)]));
        let warm = || (0..WARM_CALLS).map(|_| call(thread, ask, &[])).last().unwrap();
        assert_eq!(warm(), [1, 1]);
        let before = thread.statistics().invalidations;
        price.is_cheap.invalidate(thread);
        assert_eq!((call(thread, ask, &[])[0], thread.statistics().invalidations > before), (2, true));
        assert_eq!(warm(), [2, 1]);
        price.amount.set(thread, 7);
        assert_eq!(call(thread, ask, &[])[0], 14);
    });
}

#[test]
fn a_callee_invalidates_the_loop_that_is_waiting_for_it() {
    for inlining in [true, false] {
        run(&format!("{EAGER} --engine.OSRCompilationThreshold=20 --compiler.Inlining={inlining}"), |thread, nodes| {
            let price = price(nodes);
            let inflate = Operand::constant(Value::function(returning(nodes, 1, nodes.operand(Inflate(price)))));
            let after_call = Sum(nodes.operand(Apply::new(inflate, Operand::local(1))), as_operand(price));
            let add = nodes.statement(Accumulate(nodes.operand(Sum(as_operand(price), nodes.operand(after_call)))));
            let total =
                function(nodes, 2, nodes.statement(Loop::new(thread, 1, CountDown::new(Operand::local(2), add))));
            // The pass that sees 500 reads the old price before the call, and the new one after.
            assert_eq!(call(thread, total, &[1000, 0]), [499 * 2 + 3 + 500 * 4]);
            let statistics = thread.statistics();
            assert!(statistics.invalidations > 0 && statistics.deoptimizations > 0, "{statistics:?}");
        });
    }
}

/// Holds the place of a node that can replace itself.
#[derive(Node)]
#[perigord(crate = perigord::runtime)]
struct Place(Child<dyn Expression>);

#[partial(crate = perigord::runtime)]
impl Expression for Place {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        self.0.evaluate(frame)
    }
}

/// Gives slot 1 until that is 0. Then it replaces itself by a node that doubles slot 1.
#[derive(Node)]
#[perigord(crate = perigord::runtime)]
struct Caterpillar {
    place: Cell<Option<&'static Place>>,
}

#[partial(crate = perigord::runtime)]
impl Caterpillar {
    #[boundary(invalidates)]
    fn transform_at(&self, thread: &Thread, owner: Gc<CallTarget>, value: Value) {
        if value.as_int() == Some(0) {
            let butterfly = Nodes::of(thread, owner.unit()).add(Sum(Operand::local(1), Operand::local(1)));
            self.place.get().unwrap().0.replace(thread, &owner, butterfly);
        }
    }
}

#[partial(crate = perigord::runtime)]
impl Expression for Caterpillar {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        self.transform_at(frame.thread(), frame.function().target(), frame.get(1));
        Ok(frame.get(1))
    }
}

#[test]
fn a_node_that_replaces_itself_is_gone_from_the_callers_that_inlined_it() {
    run(EAGER, |thread, nodes| {
        let caterpillar = nodes.add(Caterpillar { place: Cell::new(None) });
        let place = nodes.add(Place(Child::new(caterpillar)));
        caterpillar.place.set(Some(place));
        let inner = returning(nodes, 1, list(nodes, [as_operand(place), nodes.operand(IsCompiled)]));
        let apply = Apply::new(Operand::constant(Value::function(inner)), Operand::local(1));
        let outer = returning(nodes, 1, nodes.operand(apply));
        let warm = || (0..WARM_CALLS).map(|_| call(thread, outer, &[21])).last().unwrap();
        assert_eq!(warm(), [21, 1]);
        assert_eq!(call(thread, inner, &[0])[0], 0);
        assert_eq!(call(thread, outer, &[21])[0], 42);
        assert_eq!(warm(), [42, 1]);
    });
}

/// A badly written node: it leaves compiled code and learns nothing.
#[derive(Node)]
#[perigord(crate = perigord::runtime)]
struct Stubborn {
    insists: bool,
}

#[partial(crate = perigord::runtime)]
impl Expression for Stubborn {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        if self.insists {
            transfer_to_interpreter()
        } else {
            unexpected()
        }
        Ok(frame.get(1))
    }
}

#[test]
fn a_cycle_of_deoptimizations_ends() {
    for insists in [false, true] {
        run(EAGER, |thread, nodes| {
            let stubborn =
                returning(nodes, 1, list(nodes, [nodes.operand(Stubborn { insists }), nodes.operand(IsCompiled)]));
            let repeat = || (0..100_000).for_each(|number| assert_eq!(call(thread, stubborn, &[number])[0], number));
            repeat();
            let settled = thread.statistics();
            repeat();
            assert_eq!(thread.statistics().compilations, settled.compilations);
            assert!((1..100).contains(&settled.deoptimizations), "{settled:?}");
            // What is merely unexpected is compiled in the end. What insists stays interpreted, and is reported.
            assert_eq!((call(thread, stubborn, &[0])[1], settled.bailouts), if insists { (0, 1) } else { (1, 0) });
        });
    }
}

/// The first parameter. Compiled code keeps guessing that it is 0.
#[derive(Node)]
#[perigord(crate = perigord::runtime)]
struct Hopeful;

#[partial(crate = perigord::runtime)]
impl Expression for Hopeful {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        if !frame.get(1).is_identical(Value::int(0)) {
            transfer_to_interpreter();
        }
        Ok(frame.get(1))
    }
}

#[test]
fn code_outlives_failed_guesses_in_proportion_to_its_size_if_compilation_is_in_the_background() {
    for (background, terms, survives) in [(true, 400, 500), (true, 2, 50), (false, 400, 0)] {
        run(&format!("--engine.BackgroundCompilation={background}"), |thread, nodes| {
            let sum = (0..terms).fold(Operand::local(1), |sum, _| nodes.operand(Sum(sum, Operand::local(2))));
            let function = returning(nodes, 2, list(nodes, [sum, nodes.operand(Hopeful)]));
            assert!(thread.compile(function.target(), Tier::Last));
            let calls = (1..=survives.max(1)).take_while(|&number| {
                assert_eq!(call(thread, function, &[number, 1]), [number + terms, number]);
                function.target().tier().is_some()
            });
            assert_eq!(calls.count() as i64, survives, "with {terms} terms");
        });
    }
}

#[test]
fn code_whose_guesses_fail_stays_in_use_until_its_successor_has_come() {
    run("--engine.BackgroundCompilation=true", |thread, nodes| {
        let function = returning(nodes, 1, nodes.operand(Hopeful));
        assert!(thread.compile(function.target(), Tier::Last));
        while thread.statistics().compilations < 2 {
            assert_eq!(call(thread, function, &[1]), [1]);
            // The failures are few beside what even a busy machine compiles meanwhile.
            std::thread::sleep(std::time::Duration::from_millis(20));
            assert_eq!(call(thread, function, &[0]), [0]);
            assert_eq!((function.target().tier(), thread.statistics().invalidations), (Some(Tier::Last), 0));
        }
    });
}

/// A node with a mistake that only the compiler can see.
#[derive(Node)]
#[perigord(crate = perigord::runtime)]
struct Mistaken;

#[partial(crate = perigord::runtime)]
impl Expression for Mistaken {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        assert_constant(frame.get(1));
        Ok(frame.get(1))
    }
}

/// Calls a function that cannot be compiled. Returns how many calls threw, and the count of failures.
fn meet_a_failure(action: &str) -> (usize, u64) {
    let mut engine = engine(&format!("{EAGER} --engine.CompilationFailureAction={action}"));
    let thrown = engine.run(|thread| {
        let nodes = Nodes::new(thread, "test");
        let function = returning(nodes, 1, nodes.operand(Mistaken));
        let errors = (0..WARM_CALLS).filter_map(|_| thread.call(function, &[Value::TRUE]).err());
        errors.map(|thrown| assert!(thread.catch(thrown).as_str().unwrap().to_string().contains("failed"))).count()
    });
    (thrown, engine.statistics().failures)
}

/// Two of the actions print and one exits, so the test runs each in a process of its own.
#[test]
fn a_failure_has_the_consequence_that_was_asked_for() {
    const ACTION: &str = "PERIGORD_TEST_FAILURE_ACTION";
    if let Ok(action) = std::env::var(ACTION) {
        return assert_eq!(meet_a_failure(&action), (usize::from(action == "Throw"), 1));
    }
    for (action, status, prints) in
        [("Silent", 0, false), ("Throw", 0, false), ("Print", 0, true), ("Diagnose", 0, true), ("ExitVM", 255, true)]
    {
        // A diagnosis is written under the current directory.
        let scratch = tempfile::tempdir().unwrap();
        let mut this_test = std::process::Command::new(std::env::current_exe().unwrap());
        this_test.current_dir(scratch.path());
        let output =
            this_test.args(["a_failure_has_the_consequence", "--nocapture"]).env(ACTION, action).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert_eq!(
            (output.status.code(), said.contains("the compilation of tiny")),
            (Some(status), prints),
            "{action}: {said}"
        );
    }
}
