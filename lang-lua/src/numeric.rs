//! The operations on numbers where Lua and Rust disagree: division rounds down, shifts fill with zeros and take any
//! count, and integers compare with floats exactly.

/// 2^63, the first float above every integer.
const INTEGER_END: f64 = 9_223_372_036_854_775_808.0;

/// `divisor` is not zero.
pub fn int_floor_divide(dividend: i64, divisor: i64) -> i64 {
    let quotient = dividend.wrapping_div(divisor);
    if (dividend ^ divisor) < 0 && quotient.wrapping_mul(divisor) != dividend { quotient - 1 } else { quotient }
}

/// `divisor` is not zero.
pub fn int_modulo(dividend: i64, divisor: i64) -> i64 {
    let remainder = dividend.wrapping_rem(divisor);
    if remainder != 0 && (remainder ^ divisor) < 0 { remainder + divisor } else { remainder }
}

pub fn float_modulo(dividend: f64, divisor: f64) -> f64 {
    let remainder = dividend % divisor;
    if (remainder > 0.0 && divisor < 0.0) || (remainder < 0.0 && divisor > 0.0) {
        remainder + divisor
    } else {
        remainder
    }
}

pub fn power(base: f64, exponent: f64) -> f64 {
    if exponent == 2.0 { base * base } else { base.powf(exponent) }
}

pub fn shift_left(bits: i64, count: i64) -> i64 {
    if (count as u64) < 64 {
        bits << count
    } else if count < 0 && count > -64 {
        (bits as u64 >> -count) as i64
    } else {
        0
    }
}

pub fn shift_right(bits: i64, count: i64) -> i64 {
    shift_left(bits, count.wrapping_neg())
}

/// The integer with exactly this value.
pub fn float_to_integer(float: f64) -> Option<i64> {
    let int = float as i64;
    if int as f64 == float && float != INTEGER_END { Some(int) } else { None }
}
