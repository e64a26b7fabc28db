//! Reads numerals. Rust's parsers accept words that Lua refuses (`inf`, `nan`) and know no hexadecimal floats.

use super::Number;

/// An exponent is clamped here: far outside any float's range, and far from overflowing an `i64`.
const EXPONENT_LIMIT: i64 = 1 << 48;

/// C's `isspace`, which unlike Rust's includes the vertical tab.
pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// Reads a whole string as a number, with an optional sign and surrounding space.
pub fn parse(text: &[u8]) -> Option<Number> {
    let (negative, body) = split_sign(trim(text));
    match body {
        [b'0', b'x' | b'X', rest @ ..] => hexadecimal(negative, rest),
        _ => decimal(negative, body),
    }
}

/// Reads an integer in a base from 2 to 36, wrapping around on overflow.
pub fn parse_in_base(text: &[u8], base: u32) -> Option<i64> {
    let (negative, body) = split_sign(trim(text));
    wrapping_integer(negative, body, base)
}

fn trim(text: &[u8]) -> &[u8] {
    let start = text.iter().position(|&byte| !is_space(byte)).unwrap_or(text.len());
    let end = text.iter().rposition(|&byte| !is_space(byte)).map_or(start, |last| last + 1);
    &text[start..end]
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

fn wrapping_integer(negative: bool, digits: &[u8], base: u32) -> Option<i64> {
    if digits.is_empty() {
        return None;
    }
    let mut value = 0i64;
    for &digit in digits {
        value = value.wrapping_mul(base.into()).wrapping_add(char::from(digit).to_digit(base)?.into());
    }
    Some(if negative { value.wrapping_neg() } else { value })
}

fn decimal(negative: bool, body: &[u8]) -> Option<Number> {
    if !matches!(body.first()?, b'0'..=b'9' | b'.') {
        return None;
    }
    if let Some(integer) = decimal_integer(negative, body) {
        return Some(Number::Int(integer));
    }
    let float: f64 = std::str::from_utf8(body).ok()?.parse().ok()?;
    Some(Number::Float(if negative { -float } else { float }))
}

fn decimal_integer(negative: bool, digits: &[u8]) -> Option<i64> {
    let mut value = 0u64;
    for &digit in digits {
        value = value.checked_mul(10)?.checked_add(char::from(digit).to_digit(10)?.into())?;
    }
    if negative { 0i64.checked_sub_unsigned(value) } else { i64::try_from(value).ok() }
}

fn hexadecimal(negative: bool, body: &[u8]) -> Option<Number> {
    if let Some(integer) = wrapping_integer(negative, body, 16) {
        return Some(Number::Int(integer));
    }
    let (digits, mut exponent) = match body.iter().position(|byte| matches!(byte, b'p' | b'P')) {
        Some(at) => (&body[..at], binary_exponent(&body[at + 1..])?),
        None => (body, 0),
    };
    let (mut mantissa, mut seen_point, mut seen_digit) = (0u64, false, false);
    for &byte in digits {
        if byte == b'.' && !seen_point {
            seen_point = true;
            continue;
        }
        let digit = u64::from(char::from(byte).to_digit(16)?);
        seen_digit = true;
        if mantissa >> 60 == 0 {
            mantissa = mantissa << 4 | digit;
        } else {
            // The lowest bit is below the rounding position, where it only has to break a tie.
            mantissa |= u64::from(digit != 0);
            exponent += 4;
        }
        if seen_point {
            exponent -= 4;
        }
    }
    let float = nearest_float(mantissa, exponent);
    seen_digit.then_some(Number::Float(if negative { -float } else { float }))
}

fn binary_exponent(text: &[u8]) -> Option<i64> {
    let (negative, digits) = split_sign(text);
    digits.first()?;
    let mut value = 0i64;
    for &digit in digits {
        value = (value * 10 + i64::from(char::from(digit).to_digit(10)?)).min(EXPONENT_LIMIT);
    }
    Some(if negative { -value } else { value })
}

/// The float nearest to `mantissa * 2^exponent`, rounded once, with ties to even.
pub fn nearest_float(mantissa: u64, exponent: i64) -> f64 {
    if mantissa == 0 {
        return 0.0;
    }
    let top_bit = exponent + i64::from(mantissa.ilog2());
    if top_bit > 1023 {
        return f64::INFINITY;
    }
    if top_bit < -1075 {
        return 0.0;
    }
    let last_place = (top_bit - 52).max(-1074);
    let significand = match last_place - exponent {
        dropped @ 1.. => super::digits::shift_rounding(mantissa.into(), dropped as u32) as u64,
        missing => mantissa << -missing,
    };
    // The significand's leading bit adds one to the exponent field, and a carry out of it one more.
    f64::from_bits((((last_place + 1074) as u64) << 52) + significand)
}

#[cfg(test)]
mod tests {
    use super::Number::{Float, Int};
    use super::*;

    #[test]
    fn reads_numerals() {
        for (text, expected) in [
            (" \x0b12\n", Int(12)),
            ("+7", Int(7)),
            ("-9223372036854775808", Int(i64::MIN)),
            ("9223372036854775808", Float(2f64.powi(63))),
            ("0xffffffffffffffffff", Int(-1)),
            ("-0X10", Int(-16)),
            ("5.", Float(5.0)),
            (".5e+1", Float(5.0)),
            ("1e999", Float(f64::INFINITY)),
            ("0x.8", Float(0.5)),
            ("0xA.8p1", Float(21.0)),
            ("0x1p-1074", Float(5e-324)),
            ("0x1p-1075", Float(0.0)),
            ("0x1.00001p-1075", Float(5e-324)),
            ("0x1.00000000000008", Float(1.0)),
            ("0x1.000000000000080000001", Float(1.0 + f64::EPSILON)),
            ("0x1.fffffffffffff8p1023", Float(f64::INFINITY)),
            ("0x1p99999999999999999999", Float(f64::INFINITY)),
        ] {
            assert_eq!(parse(text.as_bytes()), Some(expected), "{text}");
        }
    }

    #[test]
    fn refuses_everything_else() {
        for text in ["", " ", ".", "-", "- 1", "--1", "1e", "inf", "nan", "0x", "0x.", "0x1p", "0x1..2", "1 2", "1\0"] {
            assert_eq!(parse(text.as_bytes()), None, "{text:?}");
        }
    }

    #[test]
    fn reads_other_bases() {
        assert_eq!(parse_in_base(b" -zZ ", 36), Some(-1295));
        assert_eq!(parse_in_base(b"2", 2), None);
        assert_eq!(parse_in_base(b"1.0", 10), None);
    }
}
