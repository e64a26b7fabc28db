//! Numbers cross into text and back in the lexer, in coercions and in the library, and all must agree with C's
//! `strtod` and `printf` to the last digit.

mod digits;
mod numeral;
mod print;
mod random;

pub use digits::decompose;
pub use numeral::{is_space, nearest_float, parse, parse_in_base};
pub use print::{Notation, write_float, write_integer, write_magnitude, write_short_float};
pub use random::Random;

/// A Lua number with its subtype.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Int(i64),
    Float(f64),
}

impl Number {
    /// The integer with exactly this value, if there is one.
    pub fn to_integer(self) -> Option<i64> {
        match self {
            Number::Int(integer) => Some(integer),
            Number::Float(float) => exact_integer(float),
        }
    }

    pub fn to_float(self) -> f64 {
        match self {
            Number::Int(integer) => integer as f64,
            Number::Float(float) => float,
        }
    }

    /// Appends what `tostring` gives.
    pub fn write(self, out: &mut Vec<u8>) {
        match self {
            Number::Int(integer) => write_integer(out, integer),
            Number::Float(float) => write_float(out, float),
        }
    }
}

/// The integer that equals `float`, if there is one.
pub fn exact_integer(float: f64) -> Option<i64> {
    let integer = float as i64;
    // The cast saturates, and `i64::MAX` converts back to 2^63, which is out of range.
    (integer as f64 == float && integer != i64::MAX).then_some(integer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exact_integers_end_below_two_to_the_63() {
        assert_eq!(exact_integer(-(2f64.powi(63))), Some(i64::MIN));
        assert_eq!(exact_integer(2f64.powi(63)), None);
        assert_eq!(exact_integer(-0.0), Some(0));
        assert_eq!(exact_integer(0.5), None);
        assert_eq!(exact_integer(f64::NAN), None);
    }
}
