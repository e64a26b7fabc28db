//! The operators on numbers. Lua's differ from Rust's: division rounds down, shifts fill with zeros and take any count,
//! and integers compare with floats exactly.

use perigord_runtime::{Value, boundary, is_constant, partial, with_probability};

use crate::event::Event;

/// 2^63, the first float above every integer.
const INTEGER_END: f64 = 9_223_372_036_854_775_808.0;
/// Every integer of at most this magnitude is a float too.
const EXACT_FLOATS: u64 = 1 << 53;

/// An arithmetic or bitwise operator. A unary one ignores its right operand.
#[partial]
pub(crate) trait Operator: 'static {
    const NAME: &'static str;
    const EVENT: Event;
    /// Whether it converts floats to integers, where the others convert integers to floats.
    const IS_BITWISE: bool;
    /// None is an error.
    fn on_integers(left: i64, right: i64) -> Option<Value>;
    fn on_floats(left: f64, right: f64) -> Option<Value>;
}

macro_rules! operators {
    ($($name:ident($left:ident, $right:ident) $bitwise:literal: $integers:expr, $floats:expr;)*) => {$(
        pub(crate) struct $name;

        #[partial]
        impl Operator for $name {
            const NAME: &'static str = stringify!($name);
const EVENT: Event = Event::$name;
            const IS_BITWISE: bool = $bitwise;

            #[inline(always)]
            fn on_integers($left: i64, $right: i64) -> Option<Value> {
                $integers
            }

            #[inline(always)]
            fn on_floats($left: f64, $right: f64) -> Option<Value> {
                let _ = ($left, $right);
                $floats
            }
        }
    )*};
}

operators! {
    Add(a, b) false: int(a.wrapping_add(b)), float(a + b);
    Subtract(a, b) false: int(a.wrapping_sub(b)), float(a - b);
    Multiply(a, b) false: int(a.wrapping_mul(b)), float(a * b);
    Modulo(a, b) false: if b == 0 { None } else { int(int_modulo(a, b)) }, float(float_modulo(a, b));
    Power(a, b) false: float(power(a as f64, b as f64)), float(power(a, b));
    Divide(a, b) false: float(a as f64 / b as f64), float(a / b);
    FloorDivide(a, b) false: if b == 0 { None } else { int(int_floor_divide(a, b)) }, float((a / b).floor());
    Negate(a, _b) false: int(a.wrapping_neg()), float(-a);
    BitAnd(a, b) true: int(a & b), None;
    BitOr(a, b) true: int(a | b), None;
    BitXor(a, b) true: int(a ^ b), None;
    ShiftLeft(a, b) true: int(shift_left(a, b)), None;
    ShiftRight(a, b) true: int(shift_right(a, b)), None;
    BitNot(a, _b) true: int(!a), None;
}

#[partial]
#[inline(always)]
fn int(result: i64) -> Option<Value> {
    Some(Value::int(result))
}

#[partial]
#[inline(always)]
fn float(result: f64) -> Option<Value> {
    Some(Value::float(result))
}

#[partial]
#[inline(always)]
fn is_known_power_of_two(divisor: i64) -> bool {
    is_constant(divisor) && divisor > 0 && divisor & (divisor - 1) == 0
}

/// `divisor` is not zero.
#[partial]
#[inline(always)]
pub(crate) fn int_floor_divide(dividend: i64, divisor: i64) -> i64 {
    if is_known_power_of_two(divisor) {
        let exponent = ((divisor as f64).to_bits() >> 52) - 1023;
        return dividend >> exponent;
    }
    if with_probability(divisor > 0, 0.99) {
        let sign = dividend >> 63;
        return (dividend ^ sign).wrapping_div(divisor) ^ sign;
    }
    let quotient = dividend.wrapping_div(divisor);
    if dividend > 0 && quotient.wrapping_mul(divisor) != dividend { quotient - 1 } else { quotient }
}

/// `divisor` is not zero.
#[partial]
#[inline(always)]
pub(crate) fn int_modulo(dividend: i64, divisor: i64) -> i64 {
    if is_known_power_of_two(divisor) {
        return dividend & (divisor - 1);
    }
    let remainder = dividend.wrapping_rem(divisor);
    let has_wrong_sign = if with_probability(divisor > 0, 0.99) { remainder < 0 } else { remainder > 0 };
    if with_probability(has_wrong_sign, 0.05) { remainder.wrapping_add(divisor) } else { remainder }
}

/// Whether `number` is a constant from 2^0 to 2^63 with no bit of its fraction set.
#[partial]
#[inline(always)]
fn is_known_whole_power_of_two(number: f64) -> bool {
    is_constant(number) && number.to_bits() << 12 == 0 && (number.to_bits() >> 52).wrapping_sub(1023) <= 63
}

#[partial]
#[inline(always)]
pub(crate) fn float_modulo(dividend: f64, divisor: f64) -> f64 {
    if is_known_whole_power_of_two(divisor) {
        // Scaling by a power of two is exact. What is left out has a sign of zero to keep, or is not finite, or underflows.
        let remainder = dividend - (dividend / divisor).floor() * divisor;
        if with_probability(remainder > 0.0, 0.9) || with_probability(remainder == 0.0 && dividend > 0.0, 0.9) {
            return remainder;
        }
    } else if dividend >= 0.0 && dividend < divisor {
        return dividend;
    }
    any_float_modulo(dividend, divisor)
}

#[boundary(pure)]
fn any_float_modulo(dividend: f64, divisor: f64) -> f64 {
    // Whole numbers are the usual case, and the processor divides them much faster than `fmod` does.
    let (whole, modulus) = (dividend as i64, divisor as i64);
    let are_whole = whole as f64 == dividend && modulus as f64 == divisor;
    let remainder = if are_whole && modulus > 0 && (whole.unsigned_abs() | modulus as u64) < EXACT_FLOATS {
        ((whole % modulus) as f64).copysign(dividend)
    } else {
        quick_remainder(dividend, divisor).unwrap_or_else(|| slow_remainder(dividend, divisor))
    };
    let has_wrong_sign = (remainder > 0.0 && divisor < 0.0) || (remainder < 0.0 && divisor > 0.0);
    if has_wrong_sign { remainder + divisor } else { remainder }
}

/// In line, it would be computed whether it is needed or not.
#[inline(never)]
fn slow_remainder(dividend: f64, divisor: f64) -> f64 {
    dividend % divisor
}

/// A remainder can always be represented, so with the right quotient one fused operation gives it exactly. A rounded
/// quotient is never too small, and where it is too large the sign shows that.
fn quick_remainder(dividend: f64, divisor: f64) -> Option<f64> {
    let quotient = dividend / divisor;
    let remainder = (-(quotient as i64 as f64)).mul_add(divisor, dividend);
    let has_right_sign = if dividend > 0.0 { remainder >= 0.0 } else { remainder <= 0.0 };
    (quotient.abs() < EXACT_FLOATS as f64 && has_right_sign).then(|| remainder.copysign(dividend))
}

#[partial]
#[inline(always)]
pub(crate) fn power(base: f64, exponent: f64) -> f64 {
    if exponent == 2.0 { base * base } else { any_power(base, exponent) }
}

#[boundary(pure)]
fn any_power(base: f64, exponent: f64) -> f64 {
    base.powf(exponent)
}

#[partial]
#[inline(always)]
pub(crate) fn shift_left(bits: i64, count: i64) -> i64 {
    if with_probability((count as u64) < 64, 0.99) {
        bits.wrapping_shl(count as u32)
    } else if count < 0 && count > -64 {
        (bits as u64).wrapping_shr(-count as u32) as i64
    } else {
        0
    }
}

#[partial]
#[inline(always)]
pub(crate) fn shift_right(bits: i64, count: i64) -> i64 {
    if with_probability((count as u64) < 64, 0.99) {
        (bits as u64).wrapping_shr(count as u32) as i64
    } else if count < 0 && count > -64 {
        bits.wrapping_shl(-count as u32)
    } else {
        0
    }
}

/// The integer with exactly this value.
#[partial]
#[inline]
pub(crate) fn float_to_integer(float: f64) -> Option<i64> {
    let int = float as i64;
    if int as f64 == float && float != INTEGER_END { Some(int) } else { None }
}

#[partial]
#[inline]
pub(crate) fn int_equals_float(int: i64, float: f64) -> bool {
    if with_probability(is_exact_float(int), 0.999) { int as f64 == float } else { compare_exactly(int, float) == 0.0 }
}

/// `<` or `<=`.
#[partial]
pub(crate) trait Order: 'static {
    const NAME: &'static str;
    const EVENT: Event;

    fn of_integers(left: i64, right: i64) -> bool;
    fn of_floats(left: f64, right: f64) -> bool;
}

macro_rules! orders {
    ($($name:ident $operator:tt)*) => {$(
        pub(crate) struct $name;

        #[partial]
        impl Order for $name {
            const NAME: &'static str = stringify!($name);
const EVENT: Event = Event::$name;

            #[inline(always)]
            fn of_integers(left: i64, right: i64) -> bool {
                left $operator right
            }

            #[inline(always)]
            fn of_floats(left: f64, right: f64) -> bool {
                left $operator right
            }
        }
    )*};
}

orders!(Less < LessEqual <=);

#[partial]
#[inline]
pub(crate) fn order_int_float<O: Order>(int: i64, float: f64) -> bool {
    if with_probability(is_exact_float(int), 0.999) {
        O::of_floats(int as f64, float)
    } else {
        O::of_floats(compare_exactly(int, float), 0.0)
    }
}

#[partial]
#[inline]
pub(crate) fn order_float_int<O: Order>(float: f64, int: i64) -> bool {
    if with_probability(is_exact_float(int), 0.999) {
        O::of_floats(float, int as f64)
    } else {
        O::of_floats(0.0, compare_exactly(int, float))
    }
}

#[partial]
#[inline(always)]
fn is_exact_float(int: i64) -> bool {
    (int as u64).wrapping_add(EXACT_FLOATS) <= 2 * EXACT_FLOATS
}

/// A number with the sign of `int - float`, or NaN, for an integer so large that the floats near it are whole.
#[boundary(pure)]
fn compare_exactly(int: i64, float: f64) -> f64 {
    if float.is_nan() { float } else { f64::from(i128::from(int).cmp(&(float as i128)) as i8) }
}
