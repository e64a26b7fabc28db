//! The `math` functions that compile to a few instructions, or to one pure call, when their arguments are numbers.

use perigord_runtime::{Arguments, Frame, Intrinsic, Node, Thrown, Value, Values, explode, partial, specialize};

use crate::library::builtin::Leaf;
use crate::numeric::float_to_integer;
use crate::state::library::State;

#[derive(Node)]
pub struct Real {
    #[untraced]
    function: fn(f64) -> f64,
    cases: RealCases,
}

#[specialize(cases = RealCases, intrinsic)]
impl Real {
    #[native]
    pub fn new(function: fn(f64) -> f64) -> Self {
        Real { function, cases: Default::default() }
    }

    #[case]
    #[boundary(pure)]
    fn float(&self, float: f64) -> f64 {
        (self.function)(float)
    }

    #[case]
    fn integer(&self, integer: i64) -> f64 {
        self.float(integer as f64)
    }
}

#[derive(Node)]
pub struct Log {
    cases: LogCases,
    general: Leaf,
}

#[specialize(cases = LogCases, intrinsic)]
impl Log {
    #[native]
    pub fn new() -> Self {
        Log { cases: Default::default(), general: Leaf::new(super::log, false) }
    }

    #[case(guard = arguments.len() == 1)]
    #[boundary(pure)]
    fn float(float: f64) -> f64 {
        float.ln()
    }

    #[case(guard = arguments.len() == 1)]
    fn integer(integer: i64) -> f64 {
        Self::float(integer as f64)
    }

    #[fallback]
    fn general(&self, frame: &Frame, arguments: Arguments) -> Values {
        self.general.run(frame, arguments)
    }
}

#[derive(Default, Node)]
pub struct Sqrt {
    cases: SqrtCases,
}

#[specialize(cases = SqrtCases, intrinsic)]
impl Sqrt {
    #[case]
    fn float(float: f64) -> f64 {
        float.sqrt()
    }

    #[case]
    fn integer(integer: i64) -> f64 {
        (integer as f64).sqrt()
    }
}

#[derive(Default, Node)]
pub struct Abs {
    cases: AbsCases,
}

#[specialize(cases = AbsCases, intrinsic)]
impl Abs {
    #[case]
    fn integer(integer: i64) -> i64 {
        integer.unsigned_abs() as i64
    }

    #[case]
    fn float(float: f64) -> f64 {
        float.abs()
    }
}

#[derive(Node)]
pub struct Round {
    up: bool,
    cases: RoundCases,
}

#[specialize(cases = RoundCases, intrinsic)]
impl Round {
    #[native]
    pub fn new(up: bool) -> Self {
        Round { up, cases: Default::default() }
    }

    #[case]
    fn float(&self, float: f64) -> Option<i64> {
        super::rounded(float, self.up).as_int()
    }

    #[case]
    fn integer(integer: i64) -> i64 {
        integer
    }
}

#[derive(Node)]
pub struct Extreme {
    greatest: bool,
    cases: ExtremeCases,
}

/// Each case gives the later number only if it is strictly better.
#[specialize(cases = ExtremeCases, result = Option<Value>)]
impl Extreme {
    #[native]
    pub fn new(greatest: bool) -> Self {
        Extreme { greatest, cases: Default::default() }
    }

    #[case]
    fn integers(&self, best: i64, next: i64) -> Option<Value> {
        Some(Value::int(if self.greatest { best.max(next) } else { best.min(next) }))
    }

    #[case]
    fn floats(&self, best: f64, next: f64) -> Option<Value> {
        Some(Value::float(if self.prefers(next, best) { next } else { best }))
    }

    /// None unless the two are numbers that compare as floats do.
    #[fallback]
    #[inline]
    fn mixed(&self, best: Value, next: Value) -> Option<Value> {
        Some(if self.prefers(exact_float(next)?, exact_float(best)?) { next } else { best })
    }

    #[inline(always)]
    fn prefers(&self, next: f64, best: f64) -> bool {
        if self.greatest { best < next } else { next < best }
    }
}

#[partial]
#[inline(always)]
fn exact_float(value: Value) -> Option<f64> {
    match value.as_int() {
        Some(integer) if integer.unsigned_abs() <= 1u64 << 53 => Some(integer as f64),
        _ => value.as_float(),
    }
}

#[partial]
impl Intrinsic for Extreme {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        if arguments.len() < 2 {
            return Ok(Values::DECLINED);
        }
        let (mut best, rest) = (arguments.get(frame, 0), arguments.rest());
        for slot in explode(arguments.window() + 2..frame.top()) {
            let Some(better) = self.execute(frame, best, frame.get(slot))? else { return Ok(Values::DECLINED) };
            best = better;
        }
        for index in explode(0..rest.len()) {
            let Some(better) = self.execute(frame, best, rest.get(index))? else { return Ok(Values::DECLINED) };
            best = better;
        }
        Ok(Values::one(best))
    }
}

#[derive(Default, Node)]
pub struct ToInteger {
    cases: ToIntegerCases,
}

#[specialize(cases = ToIntegerCases, intrinsic)]
impl ToInteger {
    #[case]
    fn integer(integer: i64) -> i64 {
        integer
    }

    #[case]
    fn whole_float(float: f64) -> Option<i64> {
        float_to_integer(float)
    }

    #[case]
    fn other_float(_: f64) -> Value {
        Value::NIL
    }
}

#[derive(Default, Node)]
pub struct Subtype {}

#[partial]
impl Intrinsic for Subtype {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        if arguments.is_empty() {
            return Ok(Values::DECLINED);
        }
        Ok(Values::one(super::subtype(State::of(frame.thread()), arguments.get(frame, 0))))
    }
}

#[derive(Default, Node)]
pub struct Random {}

#[partial]
impl Intrinsic for Random {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let (random, count) = (&State::of(frame.thread()).random, arguments.len());
        if count == 0 {
            return Ok(Values::one(Value::float(random.float())));
        }
        let low = if count == 1 { Value::int(1) } else { arguments.get(frame, 0) };
        let high = if count == 1 { arguments.get(frame, 0) } else { arguments.get(frame, 1) };
        match (low.as_int(), high.as_int()) {
            (Some(low), Some(high)) if low <= high && count <= 2 => {
                Ok(Values::one(Value::int(random.between(low, high))))
            }
            _ => Ok(Values::DECLINED),
        }
    }
}
