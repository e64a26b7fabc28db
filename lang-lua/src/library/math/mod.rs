//! The `math` library, with the functions that a stock build keeps for Lua 5.3.

mod nodes;

use std::f64::consts::PI;

use perigord_runtime::{Gc, Meter, Object, Tag, Thread, Value, Values, partial, stable};

use super::builtin::{Builtin, builtin, table_with_room};
use super::call::{Call, Fault, Outcome, ensure, number_value, one, work};
use crate::nodes::comparison::less_than;
use crate::number::{self, Number};
use crate::semantics;
use crate::semantics::work::text_length;
use crate::state::library::State;
use crate::system;

/// A function from one float to another, which compiled code calls as a pure one.
macro_rules! real {
    ($name:literal, $function:expr) => {
        builtin!(
            $name,
            |call| one(Value::float($function(call.float(1)?))),
            make = |nodes| nodes.add(nodes::Real::new($function))
        )
    };
}

const FUNCTIONS: &[Builtin] = &[
    builtin!("abs", abs, node = nodes::Abs),
    real!("acos", f64::acos),
    real!("asin", f64::asin),
    builtin!("atan", atan, allocates),
    builtin!("atan2", atan, allocates),
    builtin!("ceil", |call| round(call, true), make = |nodes| nodes.add(nodes::Round::new(true))),
    real!("cos", f64::cos),
    real!("cosh", f64::cosh),
    real!("deg", f64::to_degrees),
    real!("exp", f64::exp),
    builtin!("floor", |call| round(call, false), make = |nodes| nodes.add(nodes::Round::new(false))),
    builtin!("fmod", fmod, allocates),
    builtin!("frexp", frexp, allocates),
    builtin!("ldexp", ldexp, allocates),
    builtin!("log", log, make = |nodes| nodes.add(nodes::Log::new())),
    real!("log10", f64::log10),
    builtin!("max", |call| extreme(call, true), make = |nodes| nodes.add(nodes::Extreme::new(true))),
    builtin!("min", |call| extreme(call, false), make = |nodes| nodes.add(nodes::Extreme::new(false))),
    builtin!("modf", modf, allocates),
    builtin!("pow", |call| one(Value::float(call.float(1)?.powf(call.float(2)?))), allocates),
    real!("rad", f64::to_radians),
    builtin!("random", random, node = nodes::Random),
    builtin!("randomseed", randomseed),
    real!("sin", f64::sin),
    real!("sinh", f64::sinh),
    builtin!("sqrt", |call| one(Value::float(call.float(1)?.sqrt())), node = nodes::Sqrt),
    real!("tan", f64::tan),
    real!("tanh", f64::tanh),
    builtin!("tointeger", tointeger, node = nodes::ToInteger),
    builtin!("type", |call| one(subtype(call.state(), call.any(1)?)), node = nodes::Subtype),
    builtin!("ult", |call| one(Value::bool((call.integer(1)? as u64) < call.integer(2)? as u64)), allocates),
];

pub fn open(thread: &Thread) -> Gc<Object> {
    let library = table_with_room(thread, FUNCTIONS, 4);
    library.define(thread, "pi", Value::float(PI));
    library.define(thread, "huge", Value::float(f64::INFINITY));
    library.define(thread, "maxinteger", Value::int(i64::MAX));
    library.define(thread, "mininteger", Value::int(i64::MIN));
    let state = State::of(thread);
    state.integer_name.set(semantics::string(thread, "integer"));
    state.float_name.set(semantics::string(thread, "float"));
    state.random.seed(system::entropy() as i64, system::entropy() as i64);
    library
}

/// The integer that `float` rounds to, or the rounded float if no integer is that large.
#[partial]
#[inline(always)]
fn rounded(float: f64, up: bool) -> Value {
    let whole = if up { float.ceil() } else { float.floor() };
    match crate::numeric::float_to_integer(whole) {
        Some(integer) => Value::int(integer),
        None => Value::float(whole),
    }
}

#[partial]
#[inline(always)]
fn subtype(state: &State, value: Value) -> Value {
    if value.tag() == Tag::Int {
        stable(&state.integer_name)
    } else if value.tag() == Tag::Float {
        stable(&state.float_name)
    } else {
        Value::NIL
    }
}

fn round(call: &Call, up: bool) -> Outcome {
    one(if call.get(1).tag() == Tag::Int { call.get(1) } else { rounded(call.float(1)?, up) })
}

fn abs(call: &Call) -> Outcome {
    match call.get(1).as_int() {
        Some(integer) => one(Value::int(integer.wrapping_abs())),
        None => one(Value::float(call.float(1)?.abs())),
    }
}

fn atan(call: &Call) -> Outcome {
    one(Value::float(call.float(1)?.atan2(call.optional(2, Call::float)?.unwrap_or(1.0))))
}

fn fmod(call: &Call) -> Outcome {
    if let (Some(dividend), Some(divisor)) = (call.get(1).as_int(), call.get(2).as_int()) {
        ensure(divisor != 0, 2, "zero")?;
        return one(Value::int(dividend.wrapping_rem(divisor)));
    }
    one(Value::float(call.float(1)? % call.float(2)?))
}

fn modf(call: &Call) -> Outcome {
    if call.get(1).tag() == Tag::Int {
        return call.results(&[call.get(1), Value::float(0.0)]);
    }
    let float = call.float(1)?;
    let fraction = if float == float.trunc() { 0.0 } else { float - float.trunc() };
    call.results(&[rounded(float, float < 0.0), Value::float(fraction)])
}

fn log(call: &Call) -> Outcome {
    let float = call.float(1)?;
    one(Value::float(match call.optional(2, Call::float)? {
        None => float.ln(),
        Some(2.0) => float.log2(),
        Some(10.0) => float.log10(),
        Some(base) => float.ln() / base.ln(),
    }))
}

fn frexp(call: &Call) -> Outcome {
    let float = call.float(1)?;
    if float == 0.0 || !float.is_finite() {
        return call.results(&[Value::float(float), Value::int(0)]);
    }
    let (significand, exponent) = number::decompose(float);
    let width = i64::from(significand.ilog2()) + 1;
    let fraction = number::nearest_float(significand, -width).copysign(float);
    call.results(&[Value::float(fraction), Value::int(i64::from(exponent) + width)])
}

fn ldexp(call: &Call) -> Outcome {
    let (float, scale) = (call.float(1)?, call.integer(2)? as i32);
    let (significand, exponent) = number::decompose(float);
    let scaled = number::nearest_float(significand, i64::from(exponent) + i64::from(scale));
    one(Value::float(if float.is_finite() { scaled.copysign(float) } else { float }))
}

fn extreme(call: &Call, greatest: bool) -> Outcome {
    let mut best = call.any(1)?;
    let mut meter = Meter::new(call.thread);
    for &value in call.from(2) {
        work(&mut meter, text_length(best).min(text_length(value)))?;
        let (low, high) = if greatest { (best, value) } else { (value, best) };
        if less_than(call.thread, low, high)? {
            best = value;
        }
    }
    one(best)
}

fn tointeger(call: &Call) -> Outcome {
    one(call.to_number(call.any(1)?)?.and_then(Number::to_integer).map(Number::Int).map_or(Value::NIL, number_value))
}

fn random(call: &Call) -> Outcome {
    // PUC Lua draws before it looks at the arguments, so a call that fails uses a number up too.
    draw(call).inspect_err(|_| _ = call.state().random.bits())
}

fn draw(call: &Call) -> Outcome {
    let random = &call.state().random;
    let (low, high) = match call.count() {
        0 => return one(Value::float(random.float())),
        1 if call.integer(1)? == 0 => return one(Value::int(random.bits() as i64)),
        1 => (1, call.integer(1)?),
        2 => (call.integer(1)?, call.integer(2)?),
        _ => return Err(Fault::new("wrong number of arguments")),
    };
    ensure(low <= high, 1, "interval is empty")?;
    one(Value::int(random.between(low, high)))
}

fn randomseed(call: &Call) -> Outcome {
    let (first, second) = match call.count() {
        0 => (system::entropy() as i64, system::entropy() as i64),
        _ => (call.integer(1)?, call.integer_or(2, 0)?),
    };
    call.state().random.seed(first, second);
    Ok(Values::two(call.thread, Value::int(first), Value::int(second)))
}
