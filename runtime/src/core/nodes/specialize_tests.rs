//! What `#[specialize]` generates, run in the interpreter.

use crate::options::Options;
use crate::{Child, Engine, Expression, Frame, Gc, Language, Node, Nodes, Operand, Str, Thread, Thrown, Trace, Value};
use crate::{partial, specialize};

#[derive(Trace)]
struct Bare;

// SAFETY: it keeps no reference where the collector cannot see it.
unsafe impl Language for Bare {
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

/// An integer, or a float that is one.
#[derive(Clone, Copy, crate::Flat)]
struct Whole(i64);

#[partial]
impl crate::FromValue for Whole {
    fn from_value(value: Value) -> Option<Self> {
        match value.as_float() {
            Some(float) if float.floor() == float => Some(Whole(float as i64)),
            _ => Some(Whole(value.as_int()?)),
        }
    }
}

#[partial]
trait Divisor: 'static {
    const NAME: &'static str;
    const VALUE: i64;
}

struct Two;

#[partial]
impl Divisor for Two {
    const NAME: &'static str = "Half";
    const VALUE: i64 = 2;
}

#[derive(Node)]
#[node(name = D::NAME)]
struct Share<D: Divisor> {
    operand: Operand,
    cases: ShareCases,
    divisor: std::marker::PhantomData<D>,
}

#[specialize(cases = ShareCases, operands = self.operand.evaluate(frame)?, holds(site: u32), uncached = share)]
impl<D: Divisor> Share<D> {
    #[case]
    fn exact(number: Whole) -> Option<i64> {
        if number.0 % D::VALUE == 0 { Some(number.0 / D::VALUE) } else { None }
    }

    #[case(rare)]
    fn inexact(number: i64) -> f64 {
        number as f64 / D::VALUE as f64
    }

    #[fallback]
    fn error(thread: &Thread, culprit: Value) -> Result<Value, Thrown> {
        Err(thread.throw(culprit))
    }
}

fn half(of: Value) -> Share<Two> {
    Share { operand: Operand::constant(of), cases: ShareCases::new(7), divisor: std::marker::PhantomData }
}

#[test]
fn a_case_converts_its_operands_and_may_decline() {
    with_frame(|frame| {
        let node = half(Value::float(8.0));
        assert_eq!((node.evaluate(frame).unwrap().as_int(), node.cases.to_string().as_str()), (Some(4), "exact"));
        assert_eq!(node.execute(frame, Value::int(3)).unwrap().as_float(), Some(1.5));
        assert_eq!((node.name(), node.cases.to_string().as_str()), ("Half", "exact, inexact"));
    });
}

#[test]
fn the_uncached_form_and_every_state_of_the_node_agree() {
    use crate::inspect::Recorded;
    with_frame(|frame| {
        let outcome =
            |result: Result<Value, Thrown>| format!("{:?}", result.map_err(|thrown| frame.thread().catch(thrown)));
        for value in [Value::int(4), Value::int(5), Value::float(6.0), Value::float(7.0), Value::NIL] {
            let expected = outcome(Share::<Two>::share(frame.thread(), value));
            for set in 0..8 {
                let node = half(value);
                node.cases.change_paths(&mut |_| set);
                assert_eq!(outcome(node.evaluate(frame)), expected, "{}", node.cases);
            }
        }
    });
}

#[test]
fn the_site_is_set_before_a_case_that_has_only_the_thread_to_fail_with() {
    with_frame(|frame| {
        half(Value::int(2)).evaluate(frame).unwrap();
        assert_eq!(frame.site.get(), 0);
        frame.thread().catch(half(Value::NIL).evaluate(frame).unwrap_err());
        assert_eq!(frame.site.get(), 7);
    });
}

#[test]
fn the_state_is_as_small_as_it_can_be() {
    assert_eq!((size_of::<DigitsCases>(), size_of::<ShareCases>()), (1, 8));
}

#[derive(Node)]
struct Split {
    number: Operand,
    cases: SplitCases,
}

#[specialize(cases = SplitCases, children(number), result = crate::Values)]
impl Split {
    #[case(guard = number > 9)]
    fn two_digits(thread: &Thread, number: i64) -> crate::Values {
        crate::Values::two(thread, Value::int(number / 10), Value::int(number % 10))
    }

    #[case]
    fn one_digit(number: i64) -> i64 {
        number
    }

    #[fallback]
    fn nothing(_: Value) {}
}

#[test]
fn a_node_may_have_several_results() {
    with_frame(|frame| {
        let split = |value| Split { number: Operand::constant(value), cases: Default::default() };
        let all = |value| Vec::from_iter(split(value).evaluate_all(frame).unwrap().iter().filter_map(Value::as_int));
        assert_eq!([Value::int(42), Value::int(7), Value::TRUE].map(all), [vec![4, 2], vec![7], vec![]]);
        assert_eq!(split(Value::int(42)).evaluate(frame).unwrap().as_int(), Some(4));
    });
}

#[derive(Node)]
struct PushOrBreak {
    value: Operand,
    cases: PushCases,
}

#[specialize(cases = PushCases, children(value), result = crate::Flow)]
impl PushOrBreak {
    #[case]
    fn push(frame: &Frame, number: Option<i64>) {
        frame.push(Value::int(number.unwrap_or(-1)));
    }

    #[fallback]
    fn stop(_: Value) -> crate::Flow {
        crate::Flow::Break
    }
}

#[test]
fn a_node_may_be_a_statement_and_an_operand_optional() {
    with_frame(|frame| {
        let flows = [Value::int(3), Value::NIL, Value::TRUE].map(|value| {
            let node = PushOrBreak { value: Operand::constant(value), cases: Default::default() };
            matches!(crate::Statement::execute(&node, frame), Ok(crate::Flow::Normal))
        });
        assert_eq!((flows, frame.get(0).as_int(), frame.get(1).as_int()), ([true, true, false], Some(3), Some(-1)));
    });
}

#[derive(Default, Node)]
struct Scale {
    cases: ScaleCases,
}

#[derive(Node)]
struct Factor {
    value: i64,
}

#[specialize(cases = ScaleCases, given(first: i64), result = i64)]
impl Scale {
    #[case]
    fn integer(number: i64) -> i64 {
        number
    }

    #[case(independent, child(factor: Factor = Factor { value: first }))]
    fn scaled(_: Value, factor: &Factor) -> i64 {
        factor.value
    }
}

#[test]
fn a_child_is_made_once_and_an_independent_case_asks_no_earlier_one() {
    with_frame(|frame| {
        frame.push(Value::function(Nodes::new(frame.thread(), "test").native("owner", |_| Ok(crate::Values::NONE))));
        let node = Scale::default();
        let results = [(Value::NIL, 5), (Value::NIL, 6), (Value::int(1), 7)]
            .map(|(value, first)| node.execute(frame, value, first));
        assert_eq!((results, node.cases.to_string().as_str()), ([Ok(5); 3], "scaled"));
    });
}

#[derive(Default, Node)]
struct Sum {
    cases: SumCases,
}

#[specialize(cases = SumCases, intrinsic)]
impl Sum {
    #[case(guard = arguments.len() == 1)]
    fn one(only: i64) -> i64 {
        only
    }

    #[case]
    fn two(first: i64, second: i64) -> i64 {
        first + second
    }
}

#[test]
fn an_intrinsic_takes_leading_arguments_and_declines_the_rest() {
    use crate::{Arguments, Intrinsic, Values};
    with_frame(|frame| {
        let node = Sum::default();
        let call = |list: &[Value]| {
            let rest = Values::from_slice(frame.thread(), list);
            node.call(frame, Arguments { window: 0, count: 0, site: 0, wants_one: false, rest }).unwrap()
        };
        assert_eq!(call(&[Value::int(2)]).first().as_int(), Some(2));
        assert_eq!(call(&[Value::int(2), Value::int(3)]).first().as_int(), Some(5));
        assert!(call(&[Value::int(2), Value::TRUE]).is_declined());
        assert_eq!(node.cases.to_string(), "one, two, declined");
    });
}

#[test]
#[cfg(debug_assertions)]
fn every_graph_builds() {
    assert!(crate::check_all_methods() > 100);
}
