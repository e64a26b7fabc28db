//! Arity, captured values, and a tail call of the function itself.

use perigord_runtime::*;

use crate::{Return, churn, compile, engine, function, number_in, taking, text};

/// Calls its first parameter with so many copies of its second.
#[derive(Node)]
struct CallWith(usize, CallNode);

#[partial]
impl Statement for CallWith {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let window = frame.top();
        frame.push(frame.get(1));
        for _ in explode(0..self.0) {
            frame.push(frame.get(2));
        }
        Ok(Flow::Return(self.1.call_all(frame, window, frame.get(1).as_function().unwrap(), Values::NONE)?))
    }
}

#[test]
fn a_call_outside_the_arity_fails_in_every_tier() {
    for (count, callees) in (0..4).flat_map(|count| [(count, 1), (count, 9)]) {
        engine("").run(|thread| {
            let nodes = Nodes::new(thread, "test");
            let caller = function(nodes, taking(2), CallWith(count, CallNode::new(1)));
            let signature = Signature { arity: Some(1..=2), line: 9, ..taking(2) };
            let callees = Values::from_fn(thread, callees, |_| {
                Value::function(function(nodes, signature.clone(), Return(Operand::local(1))))
            });
            for callee in (0..600).flat_map(|_| callees.iter()) {
                match thread.call(caller, &[callee, Value::int(7)]) {
                    Ok(results) => assert!((1..=2).contains(&count) && results.first().as_int() == Some(7)),
                    Err(thrown) => {
                        let message = thread.catch(thrown).as_str().unwrap().to_string();
                        assert!([0, 3].contains(&count) && message == format!("f cannot take {count} arguments"));
                    }
                }
            }
            assert!(caller.target().tier().is_some());
            let list = Values::from_fn(thread, count, |_| Value::TRUE);
            let callee = callees.first().as_function().unwrap();
            assert_eq!(thread.call_with(callee, &[], list).is_ok(), (1..=2).contains(&count));
        });
    }
}

#[test]
fn a_closure_keeps_the_values_that_it_copied() {
    engine("--engine.StressGC=50").run(|thread| {
        let signature = Signature { captures: 1, captured_values: 2, ..taking(0) };
        let target = function(Nodes::new(thread, "test"), signature, Return(Operand::captured_value(1))).target();
        let closures = ValueArray::with_capacity(thread, 0);
        for number in 0..300 {
            let closure = Closure::new(thread, target);
            closure.initialize_value(1, text(thread, number));
            closures.push(thread, Value::function(closure));
        }
        churn(thread, Collection::Full);
        for number in 0..300 {
            let closure = closures.get(number).and_then(Value::as_function).unwrap();
            assert_eq!(number_in(thread.call(closure, &[]).unwrap().first()), number);
            assert!(closure.value(0).is_nil());
        }
        assert!(target.tier().is_some());
    });
}

/// `f(n, sum) = if n == 0 { report(sum) } else { f(n - 1, sum + n) }`
#[derive(Node)]
struct Sum(CallNode);

/// The sum, negated unless the activation is a tail call's.
#[boundary]
fn report(thread: &Thread, sum: i64) -> i64 {
    if thread.activations().next().unwrap().is_tail_called() { sum } else { -sum }
}

#[partial]
impl Statement for Sum {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let (n, sum, window) = (frame.get(1).as_int().unwrap(), frame.get(2).as_int().unwrap(), frame.top());
        if n == 0 {
            return Ok(Flow::Return(Values::one(Value::int(report(frame.thread(), sum)))));
        }
        frame.push(frame.get(0));
        frame.push(Value::int(n - 1));
        frame.push(Value::int(sum + n));
        Ok(Flow::Return(self.0.tail_call(frame, window, frame.function(), Values::NONE)?))
    }
}

#[test]
fn a_tail_call_of_the_function_itself_is_a_loop() {
    for arguments in ["", "--engine.StressDeopt=3"] {
        engine(arguments).run(|thread| {
            let last_graph = std::rc::Rc::new(std::cell::RefCell::new(String::new()));
            let seen = last_graph.clone();
            thread.observe_graphs(move |_, _, graph| _ = seen.replace(graph.to_string()));
            let f = function(Nodes::new(thread, "test"), taking(2), Sum(CallNode::new(1)));
            let sum = |n: i64| thread.call(f, &[n, 5].map(Value::int)).unwrap().first().as_int().unwrap();
            assert_eq!((sum(0), sum(3)), (-5, 11));
            compile(thread);
            let graph = last_graph.take();
            assert!(graph.contains("report") && !graph.contains("call_guest"), "{graph}");
            assert_eq!((sum(0), sum(1), sum(100_000)), (-5, 6, 5_000_050_005));
        });
    }
}
