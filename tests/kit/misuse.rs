//! Misuse from safe code is a panic that names the mistake, after which the engine still works.

use std::panic::{AssertUnwindSafe, catch_unwind};

use perigord_runtime::*;

use crate::{Return, churn, engine, function, taking};

fn check(expected: &str, misuse: impl FnOnce(&Thread)) {
    let mut engine = engine("");
    let panic = catch_unwind(AssertUnwindSafe(|| engine.run(misuse))).expect_err(expected);
    let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied()).unwrap();
    assert!(message.contains(expected), "{message}");
    engine.run(|thread| {
        churn(thread, Collection::Full);
        assert_eq!(thread.activations().count(), 0);
        let f = function(Nodes::new(thread, "after"), taking(1), Return(Operand::local(1)));
        assert_eq!(thread.call(f, &[Value::int(1)]).unwrap().first().as_int(), Some(1));
    });
}

fn check_native(expected: &str, native: Native) {
    check(expected, |thread| _ = thread.call(Nodes::new(thread, "test").native("native", native), &[]));
}

fn nothing(thread: &Thread) -> Gc<Closure> {
    Nodes::new(thread, "nothing").native("nothing", |_| Ok(Values::NONE))
}

#[test]
fn slot_0_stays_the_function() {
    check_native("slot 0 holds", |frame| Ok(Values::one(frame.pop())));
    check_native("slot 0 holds", |frame| {
        frame.set(0, Value::int(1));
        Ok(Values::NONE)
    });
    check_native("slot 0 holds", |frame| CallNode::new(0).call_all(frame, 0, frame.function(), Values::NONE));
    check("not a function's", |thread| {
        thread.with_frame(1, |frame| {
            frame.push(Value::int(1));
            frame.function();
        });
    });
}

#[test]
fn a_call_needs_its_window_in_the_newest_frame() {
    check_native("beyond the top", |frame| CallNode::new(0).call_all(frame, 5, frame.function(), Values::NONE));
    check_native("a later one is in use", |frame| {
        frame.push(Value::NIL);
        frame.thread().with_frame(1, |_| CallNode::new(0).call_all(frame, 1, nothing(frame.thread()), Values::NONE))
    });
}

#[test]
fn a_capture_must_exist_and_be_set_in_time() {
    for (captures, expected) in [(0, "no capture of this index"), (1, "has not set")] {
        check(expected, |thread| {
            let signature = Signature { captures, ..taking(0) };
            _ = thread.call(function(Nodes::new(thread, "test"), signature, Return(Operand::capture(0))), &[]);
        });
    }
    check("initialized after a safepoint", |thread| {
        let f =
            function(Nodes::new(thread, "test"), Signature { captures: 1, ..taking(0) }, Return(Operand::capture(0)));
        churn(thread, Collection::Minor);
        f.initialize(0, Variable::constant(thread, Value::NIL));
    });
}

#[derive(Node)]
struct Itself(Operand);

#[partial]
impl Expression for Itself {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        self.0.evaluate(frame)
    }
}

#[test]
fn a_child_must_be_in_the_unit_of_its_function() {
    check("a `Itself` is not in the unit", |thread| {
        let stray = Nodes::new(thread, "other").operand(Itself(Operand::local(1)));
        function(Nodes::new(thread, "test"), taking(1), Return(stray));
    });
}

#[derive(Fields, Trace)]
struct Other;

// SAFETY: it is never made.
#[expect(unsafe_code)]
unsafe impl Language for Other {
    fn stack_overflow(&self, thread: &Thread, _nested: bool) -> Thrown {
        thread.throw(Value::NIL)
    }
}

#[test]
fn the_language_must_be_the_engines() {
    check("another language", |thread| _ = thread.language::<Other>());
}

#[boundary(writes)]
fn calls(thread: &Thread) {
    _ = thread.call(nothing(thread), &[]);
}

#[boundary(allocates)]
fn collects(thread: &Thread) {
    thread.collector().collect(Collection::Minor);
}

#[boundary(reads)]
fn writes(thread: &Thread, object: Gc<Object>) {
    object.set(thread, Value::int(1), Value::TRUE);
}

#[boundary(writes)]
fn invalidates(thread: &Thread, function: Gc<Closure>) {
    function.target().invalidate(thread);
}

#[test]
fn a_boundary_keeps_to_its_effects() {
    check("a `#[boundary(writes)]` function calls a function: declare it `#[boundary(guest)]`", calls);
    check("`#[boundary(allocates)]` function collects", collects);
    check("`#[boundary(reads)]` function writes an object", |thread| writes(thread, Object::new(thread)));
    check("invalidates compiled code", |thread| {
        let f = function(Nodes::new(thread, "test"), taking(1), Return(Operand::local(1)));
        crate::compile(thread);
        invalidates(thread, f);
    });
}

#[test]
fn a_panic_ends_the_coroutine_that_it_leaves() {
    check("inside", |thread| {
        let body = Nodes::new(thread, "test").native("body", |_| panic!("inside"));
        Coroutine::new(thread, body).resume(thread, Values::NONE);
    });
}

#[test]
fn an_activation_does_not_outlive_its_coroutines_turn() {
    check("after its coroutine has run", |thread| {
        let body = Nodes::new(thread, "test").native("body", |frame| frame.thread().suspend(Values::NONE));
        let coroutine = Coroutine::new(thread, body);
        coroutine.resume(thread, Values::NONE);
        let activation = coroutine.activations(thread).next().unwrap();
        coroutine.resume(thread, Values::NONE);
        activation.target();
    });
}
