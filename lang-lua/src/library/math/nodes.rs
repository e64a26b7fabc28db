//! The `math` functions that compile to a few instructions, or to one pure call, when their arguments are numbers.

use perigord_runtime::{Arguments, Frame, Intrinsic, Node, Part, Paths, Tag, Thrown, Value, Values, explode, partial};

use crate::library::builtin::Leaf;
use crate::numeric::float_to_integer;
use crate::state::library::State;

const INT: u16 = 1;
const FLOAT: u16 = 2;
const OTHER: u16 = 4;
const MIXED: u16 = 8;

#[partial]
#[inline(always)]
fn as_float(paths: &Paths, value: Value) -> Option<f64> {
    if let Some(float) = value.as_float() {
        paths.enter(FLOAT);
        return Some(float);
    }
    let integer = value.as_int()?;
    paths.enter(INT);
    Some(integer as f64)
}

#[derive(Node, Part)]
pub struct Real {
    #[untraced]
    function: fn(f64) -> f64,
    paths: Paths,
}

#[partial]
impl Real {
    #[native]
    pub fn new(function: fn(f64) -> f64) -> Self {
        Real { function, paths: Paths::default() }
    }

    #[boundary(pure)]
    fn apply(&self, float: f64) -> f64 {
        (self.function)(float)
    }

    #[inline(always)]
    fn run(&self, argument: Value) -> Values {
        let Some(float) = as_float(&self.paths, argument) else { return Values::DECLINED };
        Values::one(Value::float(self.apply(float)))
    }
}

#[partial]
impl Intrinsic for Real {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        Ok(self.run(arguments.get(frame, 0)))
    }
}

#[derive(Node)]
pub struct Log {
    natural: Real,
    with_base: Leaf,
}

impl Log {
    pub fn new() -> Self {
        Log { natural: Real::new(f64::ln), with_base: Leaf::new(super::log, false) }
    }
}

#[partial]
impl Intrinsic for Log {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        Ok(if arguments.len() == 1 {
            self.natural.run(arguments.get(frame, 0))
        } else {
            self.with_base.run(frame, arguments)
        })
    }
}

#[derive(Default, Node)]
pub struct Sqrt {
    paths: Paths,
}

#[partial]
impl Intrinsic for Sqrt {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let Some(float) = as_float(&self.paths, arguments.get(frame, 0)) else { return Ok(Values::DECLINED) };
        Ok(Values::one(Value::float(float.sqrt())))
    }
}

#[derive(Default, Node)]
pub struct Abs {
    paths: Paths,
}

#[partial]
impl Intrinsic for Abs {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let value = arguments.get(frame, 0);
        if let Some(integer) = value.as_int() {
            self.paths.enter(INT);
            return Ok(Values::one(Value::int(integer.unsigned_abs() as i64)));
        }
        let Some(float) = value.as_float() else { return Ok(Values::DECLINED) };
        self.paths.enter(FLOAT);
        Ok(Values::one(Value::float(float.abs())))
    }
}

/// The argument of a function that makes an integer of a float, or else the answer: an integer stays as it is.
#[partial]
#[inline(always)]
fn float_to_convert(paths: &Paths, value: Value) -> Result<f64, Values> {
    if value.tag() == Tag::Int {
        paths.enter(INT);
        return Err(Values::one(value));
    }
    let Some(float) = value.as_float() else { return Err(Values::DECLINED) };
    paths.enter(FLOAT);
    Ok(float)
}

#[derive(Node)]
pub struct Round {
    up: bool,
    paths: Paths,
}

impl Round {
    pub fn new(up: bool) -> Self {
        Round { up, paths: Paths::default() }
    }
}

#[partial]
impl Intrinsic for Round {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let float = match float_to_convert(&self.paths, arguments.get(frame, 0)) {
            Ok(float) => float,
            Err(answer) => return Ok(answer),
        };
        let Some(integer) = super::rounded(float, self.up).as_int() else { return Ok(Values::DECLINED) };
        Ok(Values::one(Value::int(integer)))
    }
}

#[derive(Node)]
pub struct Extreme {
    greatest: bool,
    paths: Paths,
}

#[partial]
impl Extreme {
    #[native]
    pub fn new(greatest: bool) -> Self {
        Extreme { greatest, paths: Paths::default() }
    }

    /// The later number only if it is strictly better. None unless the two are numbers that compare as floats do.
    #[inline(always)]
    fn better(&self, best: Value, next: Value) -> Option<Value> {
        if let (Some(best), Some(next)) = (best.as_int(), next.as_int()) {
            self.paths.enter(INT);
            return Some(Value::int(if self.greatest { best.max(next) } else { best.min(next) }));
        }
        if let (Some(best), Some(next)) = (best.as_float(), next.as_float()) {
            self.paths.enter(FLOAT);
            return Some(Value::float(if self.prefers(next, best) { next } else { best }));
        }
        self.paths.enter(MIXED);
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
            let Some(better) = self.better(best, frame.get(slot)) else { return Ok(Values::DECLINED) };
            best = better;
        }
        for index in explode(0..rest.len()) {
            let Some(better) = self.better(best, rest.get(index)) else { return Ok(Values::DECLINED) };
            best = better;
        }
        Ok(Values::one(best))
    }
}

#[derive(Default, Node)]
pub struct ToInteger {
    paths: Paths,
}

#[partial]
impl Intrinsic for ToInteger {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let float = match float_to_convert(&self.paths, arguments.get(frame, 0)) {
            Ok(float) => float,
            Err(answer) => return Ok(answer),
        };
        if let Some(integer) = float_to_integer(float) {
            return Ok(Values::one(Value::int(integer)));
        }
        self.paths.enter(OTHER);
        Ok(Values::one(Value::NIL))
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
