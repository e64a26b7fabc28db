//! Each feature of `#[specialize]`: which cases are active, and that compiled code follows them.

use perigord::runtime::{Child, Closure, Expression, Frame, Gc, Node, Nodes, Operand, Str, Thread, Thrown, Value};
use perigord::runtime::{partial, specialize};

use crate::tiny::{IMMEDIATE, returning, run};

#[derive(Node)]
#[perigord(crate = perigord::runtime)]
struct Times {
    left: Operand,
    right: Operand,
    cases: TimesCases,
}

#[specialize(crate = perigord::runtime, cases = TimesCases, children(left, right))]
impl Times {
    #[case(cached(factor: i64 = right), guard = right == factor && left.checked_mul(factor).is_some(), limit = 2)]
    fn by_constant(left: i64, right: i64, factor: i64) -> i64 {
        let _ = right;
        left * factor
    }

    #[case(guard = left.checked_mul(right).is_some(), replaces(by_constant))]
    fn integers(left: i64, right: i64) -> i64 {
        left * right
    }

    #[case]
    fn overflowing(left: i64, right: i64) -> f64 {
        left as f64 * right as f64
    }

    #[case]
    fn floats(left: f64, right: f64) -> f64 {
        left * right
    }

    #[fallback]
    fn mismatch(frame: &Frame, left: Value, _right: Value) -> Result<Value, Thrown> {
        Err(frame.thread().throw(left))
    }
}

fn wrap(nodes: Nodes<'_>, parameters: usize, node: &'static dyn Expression) -> Gc<Closure> {
    returning(nodes, parameters, Operand::node(Child::new(node)))
}

/// Calls a function twice. The first call leaves compiled code if the node must learn; the second never does.
fn observe(thread: &Thread, function: Gc<Closure>, arguments: &[Value], learns: bool) -> Result<Value, Value> {
    let before = thread.statistics().deoptimizations;
    let [first, second] = [(); 2]
        .map(|()| thread.call(function, arguments).map(|values| values.first()).map_err(|error| thread.catch(error)));
    assert!(matches!((first, second), (Ok(a), Ok(b)) | (Err(a), Err(b)) if a.is_identical(b)));
    let deoptimizations = thread.statistics().deoptimizations - before;
    assert_eq!(deoptimizations, u64::from(learns && thread.options().engine.compilation), "{arguments:?}");
    first
}

#[test]
fn cases_are_added_and_replaced_as_operands_demand() {
    let (int, float) = (Value::int, Value::float);
    for options in ["--engine.Compilation=false", IMMEDIATE] {
        run(options, |thread, nodes| {
            let times = times(nodes);
            let function = wrap(nodes, 2, times);
            assert_eq!(times.cases.to_string(), "uninitialized");
            for (operands, expected, cases) in [
                ([int(5), int(2)], Ok(int(10)), "by_constant (1 cached)"),
                ([int(6), int(2)], Ok(int(12)), "by_constant (1 cached)"),
                ([int(6), int(3)], Ok(int(18)), "by_constant (2 cached)"),
                ([int(6), int(4)], Ok(int(24)), "integers"),
                ([int(6), int(2)], Ok(int(12)), "integers"),
                ([Value::TRUE, int(2)], Err(Value::TRUE), "integers, mismatch"),
                // An active fallback does not hide a case that is still inactive.
                ([int(1 << 62), int(4)], Ok(float(2f64.powi(64))), "integers, overflowing, mismatch"),
                ([float(0.5), float(3.0)], Ok(float(1.5)), "integers, overflowing, floats, mismatch"),
            ] {
                let result = observe(thread, function, &operands, times.cases.to_string() != cases);
                assert!(
                    matches!((result, expected), (Ok(a), Ok(b)) | (Err(a), Err(b)) if a.is_identical(b)),
                    "{result:?}"
                );
                assert_eq!(times.cases.to_string(), cases);
            }
        });
    }
}

fn times(nodes: Nodes<'_>) -> &'static Times {
    nodes.add(Times { left: Operand::local(1), right: Operand::local(2), cases: Default::default() })
}

#[test]
fn an_active_case_does_not_take_the_operands_of_an_earlier_one() {
    for options in ["--engine.Compilation=false", IMMEDIATE] {
        run(options, |thread, nodes| {
            let function = wrap(nodes, 2, times(nodes));
            let multiply = |left, right| observe(thread, function, &[left, right].map(Value::int), true).unwrap();
            assert_eq!(multiply(1 << 62, 4).as_float(), Some(2f64.powi(64)));
            assert_eq!(multiply(2, 3).as_int(), Some(6));
        });
    }
}

/// Writes a slot first, so that a failed guard resumes within `times` and not before it.
#[derive(Node)]
#[perigord(crate = perigord::runtime)]
struct AfterEffect {
    times: &'static Times,
}

#[partial(crate = perigord::runtime)]
impl Expression for AfterEffect {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        frame.set(1, frame.get(1));
        self.times.evaluate(frame)
    }
}

#[test]
fn old_code_does_not_fall_back_where_a_newer_case_applies() {
    run(IMMEDIATE, |thread, nodes| {
        let times = times(nodes);
        let [old, new] = [(); 2].map(|()| wrap(nodes, 2, nodes.add(AfterEffect { times })));
        observe(thread, old, &[1 << 62, 4].map(Value::int), true).unwrap();
        observe(thread, old, &[Value::TRUE, Value::TRUE], true).unwrap_err();
        for function in [new, old] {
            assert_eq!(observe(thread, function, &[0.5, 3.0].map(Value::float), true).unwrap().as_float(), Some(1.5));
        }
    });
}

/// Has no children of its own, and a result that is not a `Value`.
#[derive(Node)]
#[perigord(crate = perigord::runtime)]
struct Length {
    cases: LengthCases,
}

#[specialize(crate = perigord::runtime, cases = LengthCases, result = usize)]
impl Length {
    #[case(cached(seen: Gc<Str> = text, length: usize = text.len()), guard = text == seen, limit = 1)]
    fn known(text: Gc<Str>, length: usize) -> usize {
        let _ = text;
        length
    }

    #[case(replaces(known))]
    fn any(text: Gc<Str>) -> usize {
        text.len()
    }

    #[fallback]
    fn other(_value: Value) -> usize {
        0
    }
}

#[partial(crate = perigord::runtime)]
impl Expression for Length {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        Ok(Value::int(self.execute(frame, frame.get(1))? as i64))
    }
}

#[test]
fn a_cached_object_is_held_weakly() {
    run(IMMEDIATE, |thread, nodes| {
        let length = nodes.add(Length { cases: Default::default() });
        let function = wrap(nodes, 1, length);
        let measure = |text| thread.call(function, &[Value::str(Str::new(thread, text))]).unwrap().first().as_int();
        assert_eq!((measure("abc"), measure("abc")), (Some(3), Some(3)));
        assert_eq!(length.cases.to_string(), "known (1 cached)");
        crate::heap::collect(thread);
        assert_eq!((measure("abc"), measure("wxyz")), (Some(3), Some(4)));
        assert_eq!(length.cases.to_string(), "any");
    });
}

#[derive(Node)]
#[perigord(crate = perigord::runtime)]
struct Clamp {
    low: Operand,
    value: Operand,
    high: Operand,
    enabled: bool,
    cases: ClampCases,
}

#[specialize(crate = perigord::runtime, cases = ClampCases, children(low, value, high))]
impl Clamp {
    #[case(guard = self.enabled)]
    fn integers(&self, low: i64, value: i64, high: i64) -> i64 {
        value.max(low).min(high)
    }

    #[fallback]
    fn unchanged(_low: Value, value: Value, _high: Value) -> Value {
        value
    }
}

#[test]
fn a_guard_can_read_the_node_and_any_number_of_children_are_evaluated_in_order() {
    run(IMMEDIATE, |thread, nodes| {
        for (enabled, expected) in [(true, 5), (false, 9)] {
            let [low, value, high] = [1, 2, 3].map(Operand::local);
            let function = wrap(nodes, 3, nodes.add(Clamp { low, value, high, enabled, cases: Default::default() }));
            assert_eq!(observe(thread, function, &[1, 9, 5].map(Value::int), true).unwrap().as_int(), Some(expected));
        }
    });
}
