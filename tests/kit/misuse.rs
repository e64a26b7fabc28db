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

#[test]
fn only_the_newest_frame_grows() {
    check_native("grows while a later one is in use", |frame| {
        frame.thread().with_frame(1, |_| frame.push(Value::NIL));
        Ok(Values::NONE)
    });
    check("more slots than a stack can hold", |thread| thread.with_frame(usize::MAX / 16, |_| ()));
    engine("").run(|thread| {
        thread.with_frame(1, |outer| {
            thread.with_frame(1, |inner| inner.push(Value::NIL));
            outer.push(Value::TRUE);
            assert_eq!(outer.top(), 1);
        });
    });
}

#[boundary(allocates)]
fn pushes(thread: &Thread, array: Gc<ValueArray>) {
    array.push(thread, Value::NIL);
}

#[boundary(allocates)]
fn inserts(thread: &Thread, map: Gc<ValueMap>) {
    map.insert(thread, Value::NIL, Value::NIL);
}

#[test]
fn changing_a_young_collection_is_a_write() {
    check("changes an array or a map", |thread| pushes(thread, ValueArray::with_capacity(thread, 1)));
    check("changes an array or a map", |thread| inserts(thread, ValueMap::new(thread)));
}

#[test]
fn a_panic_says_what_is_missing() {
    check("no key of this index", |thread| {
        let site = ObjectSite::new(thread, &[Str::new(thread, "x")]);
        site.initialize(thread, site.allocate(thread), 9, Value::NIL);
    });
    check("has no `Inspector`", |_| {
        Engine::new(Default::default(), None, |_| crate::StackMachine).run(|thread| _ = inspect::function(thread, "f"));
    });
}

/// These checks would slow the interpreter of a release build.
#[cfg(debug_assertions)]
mod with_debug_assertions {
    use super::*;

    fn closure(thread: &Thread) -> Gc<Closure> {
        let signature = Signature { captures: 1, captured_values: 1, ..taking(0) };
        function(Nodes::new(thread, "test"), signature, Return(Operand::captured_value(0)))
    }

    #[boundary(writes)]
    fn initializes(closure: Gc<Closure>) {
        closure.initialize_value(0, Value::TRUE);
    }

    #[boundary(writes)]
    fn makes(thread: &Thread, target: Gc<CallTarget>) -> Gc<Closure> {
        let closure = Closure::new(thread, target);
        initializes(closure);
        closure
    }

    #[test]
    fn a_closure_is_initialized_once_by_its_maker() {
        check("a closure that it did not make", |thread| initializes(closure(thread)));
        check("initialized twice", |thread| makes(thread, closure(thread).target()).initialize_value(0, Value::TRUE));
        check("initialized twice", |thread| {
            let closure = closure(thread);
            (0..2).for_each(|_| closure.initialize(0, Variable::constant(thread, Value::NIL)));
        });
    }

    #[derive(Flat, Trace)]
    struct Boxed(HeapCell<Value>);
    heap_type!(Boxed);

    #[boundary(pure)]
    fn reads(boxed: Gc<Boxed>) -> Value {
        boxed.0.get()
    }

    #[test]
    fn a_pure_boundary_reads_no_heap_cell() {
        check("declare it `#[boundary(reads)]`", |thread| _ = reads(thread.alloc(Boxed(HeapCell::default()))));
    }

    #[derive(Node)]
    struct FirstOfTailCall(CallNode);

    #[partial]
    impl Statement for FirstOfTailCall {
        fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
            let window = frame.top();
            frame.push(frame.get(0));
            frame.push(Value::NIL);
            let results = self.0.tail_call(frame, window, frame.function(), Values::NONE)?;
            Ok(Flow::Return(Values::one(results.first())))
        }
    }

    #[test]
    fn the_result_of_a_tail_call_is_not_read() {
        check("the result of `tail_call` is read", |_| {
            engine("--engine.Compilation=false").run(|thread| {
                _ = thread
                    .call(function(Nodes::new(thread, "test"), taking(1), FirstOfTailCall(CallNode::new(1))), &[]);
            });
        });
    }
}
