//! What `#[specialize]` generates, run in the interpreter.

use crate::options::Options;
use crate::{Child, Engine, Expression, Frame, Gc, Language, Node, Nodes, Operand, Str, Thread, Thrown, Trace, Value};
use crate::{partial, specialize};

#[derive(Trace)]
struct Bare;

impl Language for Bare {
    fn stack_overflow(&self, thread: &Thread, _nested: bool) -> Thrown {
        thread.throw(Value::NIL)
    }
}

fn with_frame(body: impl FnOnce(&Frame)) {
    Engine::new(Options::default(), None, |_| Bare).run(|thread| thread.with_frame(8, body));
}

#[derive(Default, Node)]
struct Divide {
    cases: DivideCases,
}

#[specialize(cases = DivideCases)]
impl Divide {
    #[case(cached(divisor: i64 = b), guard = b == divisor && divisor > 0, limit = 2)]
    fn by_constant(a: i64, b: i64, divisor: i64) -> i64 {
        debug_assert_eq!(b, divisor);
        a / divisor
    }

    #[case(guard = b > 0, replaces(by_constant))]
    fn integers(a: i64, b: i64) -> i64 {
        a / b
    }

    #[case]
    fn floats(a: f64, b: f64) -> Result<f64, Thrown> {
        Ok(a / b)
    }

    #[fallback]
    fn error(&self, frame: &Frame, _: Value, b: Value) -> Result<Value, Thrown> {
        Err(frame.thread().throw(b))
    }
}

#[test]
fn cases_activate_and_are_replaced() {
    with_frame(|frame| {
        let node = Divide::default();
        assert_eq!(node.cases.to_string(), "uninitialized");
        for (divisor, state) in [
            (2, "by_constant (1 cached)"),
            (3, "by_constant (2 cached)"),
            (2, "by_constant (2 cached)"),
            (4, "integers"),
            (2, "integers"),
        ] {
            let quotient = node.execute(frame, Value::int(12), Value::int(divisor)).unwrap();
            assert_eq!((quotient.as_int(), node.cases.to_string().as_str()), (Some(12 / divisor), state));
        }
    });
}

#[test]
fn the_fallback_never_hides_an_inactive_case() {
    with_frame(|frame| {
        let node = Divide::default();
        for _ in 0..2 {
            let thrown = node.execute(frame, Value::int(1), Value::int(0)).unwrap_err();
            assert_eq!(frame.thread().catch(thrown).as_int(), Some(0));
        }
        assert_eq!(node.cases.to_string(), "error");
        assert_eq!(node.execute(frame, Value::float(1.0), Value::float(4.0)).unwrap().as_float(), Some(0.25));
        assert_eq!(node.execute(frame, Value::int(9), Value::int(3)).unwrap().as_int(), Some(3));
        assert_eq!(node.cases.to_string(), "by_constant (1 cached), floats, error");
    });
}

/// Its value is the frame's top.
#[derive(Node)]
struct Top;

#[partial]
impl Expression for Top {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        Ok(Value::int(frame.top() as i64))
    }
}

#[derive(Node)]
struct Precedes {
    left: Operand,
    right: Child<dyn Expression>,
    cases: PrecedesCases,
}

#[specialize(cases = PrecedesCases, children(left, right), result = bool)]
impl Precedes {
    #[case]
    fn integers(a: i64, b: i64) -> bool {
        a + 1 == b
    }

    #[case(cached(seen: Gc<Str> = a), guard = a == seen, limit = 1)]
    fn first_string(a: Gc<Str>, _: Value) -> bool {
        a.address() != 0
    }

    #[fallback]
    fn others(_: Value, _: Value) -> bool {
        false
    }
}

#[derive(Node)]
struct Digits {
    hundreds: Operand,
    tens: Operand,
    units: Operand,
    cases: DigitsCases,
}

#[specialize(cases = DigitsCases, children(hundreds, tens, units))]
impl Digits {
    #[case]
    fn any(a: Value, b: Value, c: Value) -> i64 {
        (a.payload() * 100 + b.payload() * 10 + c.payload()) as i64
    }
}

#[test]
fn earlier_operands_are_held_on_the_frame() {
    with_frame(|frame| {
        let nodes = Nodes::new(frame.thread(), "test");
        let precedes = Precedes { left: nodes.operand(Top), right: nodes.expression(Top), cases: Default::default() };
        assert_eq!((precedes.test(frame), precedes.evaluate(frame).unwrap().as_bool()), (Ok(true), Some(true)));
        let [hundreds, tens, units] = [(); 3].map(|()| nodes.operand(Top));
        let digits = Digits { hundreds, tens, units, cases: Default::default() };
        assert_eq!((digits.evaluate(frame).unwrap().as_int(), frame.top()), (Some(12), 0));
    });
}

#[test]
fn a_full_cache_goes_to_the_fallback() {
    with_frame(|frame| {
        let (left, right) = (Operand::constant(Value::NIL), Nodes::new(frame.thread(), "test").expression(Top));
        let node = Precedes { left, right, cases: Default::default() };
        let [first, second] = [b"a", b"b"].map(|text| Value::str(Str::new(frame.thread(), text)));
        let answers = [first, second, first].map(|string| node.execute(frame, string, Value::NIL).unwrap());
        assert_eq!(answers, [true, false, true]);
    });
}

#[test]
#[cfg(debug_assertions)]
fn every_graph_builds() {
    assert!(crate::check_all_methods() > 100);
}
