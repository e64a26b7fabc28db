//! Lays out a number's digits as C's `printf` does.

use super::digits;

/// The significant digits that `tostring` shows of a float.
const DISPLAY_DIGITS: usize = 14;
/// Whole floats below this print all their digits.
const DISPLAY_LIMIT: u64 = 10u64.pow(DISPLAY_DIGITS as u32);
/// C's precision where a conversion gives none.
const DEFAULT_PRECISION: usize = 6;
/// Hexadecimal digits in a float's fraction.
const FRACTION_NIBBLES: usize = 13;

/// The float conversions of `printf`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notation {
    /// `%a`, without the leading `0x`, since zero padding goes between the two.
    Hexadecimal,
    /// `%e`
    Scientific,
    /// `%f`
    Fixed,
    /// `%g`
    General,
}

pub fn write_integer(out: &mut Vec<u8>, integer: i64) {
    out.extend_from_slice(itoa::Buffer::new().format(integer).as_bytes());
}

/// Appends what `tostring` gives: `%.14g`, and `.0` if that looks like an integer.
pub fn write_float(out: &mut Vec<u8>, float: f64) {
    let digits = out.len() + usize::from(float.is_sign_negative());
    write_short_float(out, float);
    if out[digits..].iter().all(u8::is_ascii_digit) {
        out.extend_from_slice(b".0");
    }
}

/// Appends `%.14g`, as `io.write` does.
pub fn write_short_float(out: &mut Vec<u8>, float: f64) {
    if float.is_sign_negative() {
        out.push(b'-');
    }
    let whole = float.abs() as u64;
    if whole as f64 == float.abs() && whole < DISPLAY_LIMIT {
        write_integer(out, whole as i64);
    } else {
        write_magnitude(out, float, Notation::General, Some(DISPLAY_DIGITS), false);
    }
}

/// Appends a float without its sign, in lower case. `alternate` is the `#` flag.
pub fn write_magnitude(out: &mut Vec<u8>, float: f64, notation: Notation, precision: Option<usize>, alternate: bool) {
    let magnitude = float.abs();
    if !magnitude.is_finite() {
        return out.extend_from_slice(if magnitude.is_nan() { b"nan" } else { b"inf" });
    }
    let (start, decimals) = (out.len(), precision.unwrap_or(DEFAULT_PRECISION));
    match notation {
        Notation::Hexadecimal => write_hexadecimal(out, magnitude, precision, alternate),
        Notation::Fixed => {
            digits::write_fixed(out, magnitude, decimals);
            if decimals == 0 && alternate {
                out.push(b'.');
            }
        }
        Notation::Scientific => {
            let power = digits::write_significant(out, magnitude, decimals + 1);
            if decimals > 0 || alternate {
                out.insert(start + 1, b'.');
            }
            write_exponent(out, b'e', power);
        }
        Notation::General => write_general(out, magnitude, decimals.max(1), alternate),
    }
}

fn write_general(out: &mut Vec<u8>, magnitude: f64, count: usize, alternate: bool) {
    let start = out.len();
    let power = digits::write_significant(out, magnitude, count);
    let scientific = power < -4 || power >= count as i32;
    if scientific {
        out.insert(start + 1, b'.');
    } else if power >= 0 {
        out.insert(start + 1 + power as usize, b'.');
    } else {
        let lead = &b"0.000"[..1 + power.unsigned_abs() as usize];
        out.extend_from_slice(lead);
        out[start..].rotate_right(lead.len());
    }
    if !alternate {
        drop_trailing_zeros(out);
    }
    if scientific {
        write_exponent(out, b'e', power);
    }
}

/// `out` must end in a number that has a point.
fn drop_trailing_zeros(out: &mut Vec<u8>) {
    while out.pop_if(|last| *last == b'0').is_some() {}
    out.pop_if(|last| *last == b'.');
}

fn write_hexadecimal(out: &mut Vec<u8>, magnitude: f64, precision: Option<usize>, alternate: bool) {
    let (mut significand, exponent) = digits::decompose(magnitude);
    let nibbles = precision.map_or(FRACTION_NIBBLES, |wanted| wanted.min(FRACTION_NIBBLES));
    if nibbles < FRACTION_NIBBLES {
        significand = digits::shift_rounding(significand.into(), 4 * (FRACTION_NIBBLES - nibbles) as u32) as u64;
    }
    let nibble = |index: usize| b"0123456789abcdef"[(significand >> (4 * index)) as usize & 15];
    out.extend([nibble(nibbles), b'.']);
    out.extend((0..nibbles).rev().map(nibble));
    match precision {
        Some(wanted) => out.resize(out.len() + wanted - nibbles, b'0'),
        None => while out.pop_if(|last| *last == b'0').is_some() {},
    }
    out.pop_if(|last| *last == b'.' && !alternate);
    write_exponent(out, b'p', if magnitude == 0.0 { 0 } else { exponent + 52 });
}

fn write_exponent(out: &mut Vec<u8>, letter: u8, power: i32) {
    out.extend([letter, if power < 0 { b'-' } else { b'+' }]);
    if letter == b'e' && power.abs() < 10 {
        out.push(b'0');
    }
    write_integer(out, power.abs().into());
}

#[cfg(test)]
mod tests {
    use super::Notation::*;
    use super::*;

    #[test]
    fn floats_print_as_tostring_does() {
        for (float, expected) in [
            (0.0, "0.0"),
            (-0.0, "-0.0"),
            (100.0, "100.0"),
            (1e14, "1e+14"),
            (99999999999999.5, "1e+14"),
            (0.1 + 0.2, "0.3"),
            (-1.0 / 3.0, "-0.33333333333333"),
            (2.9999999999999996, "3.0"),
            (0.00012, "0.00012"),
            (0.000012, "1.2e-05"),
            (5e-324, "4.9406564584125e-324"),
            (2f64.powi(63), "9.2233720368548e+18"),
            (f64::NEG_INFINITY, "-inf"),
            (f64::NAN.copysign(-1.0), "-nan"),
        ] {
            let mut out = Vec::new();
            write_float(&mut out, float);
            assert_eq!(String::from_utf8_lossy(&out), expected);
        }
    }

    #[test]
    fn notations_match_c() {
        for (float, notation, precision, alternate, expected) in [
            (2.5, Fixed, Some(0), false, "2"),
            (3.5, Fixed, Some(0), true, "4."),
            (0.001, Fixed, None, false, "0.001000"),
            (1e22, Fixed, Some(1), false, "10000000000000000000000.0"),
            (0.0, Scientific, Some(2), false, "0.00e+00"),
            (1024.0, General, Some(0), false, "1e+03"),
            (100.0, General, None, true, "100.000"),
            (100.0, General, None, false, "100"),
            (0.0, Hexadecimal, None, false, "0p+0"),
            (0.1, Hexadecimal, None, false, "1.999999999999ap-4"),
            (1.99, Hexadecimal, Some(1), false, "2.0p+0"),
            (5e-324, Hexadecimal, None, false, "0.0000000000001p-1022"),
        ] {
            let mut out = Vec::new();
            write_magnitude(&mut out, float, notation, precision, alternate);
            assert_eq!(String::from_utf8_lossy(&out), expected);
        }
    }
}
