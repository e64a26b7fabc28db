//! Correctly rounded decimal digits of a float. Rust's exact formatter gives them for every float but is slow, so
//! floats of everyday size are scaled in 128-bit integers instead, which is exact too.

use std::io::Write;

/// The largest power of five that fits in 64 bits.
const MAX_SCALE: usize = 27;
/// The most decimal digits that always fit in 64 bits.
const MAX_FAST_DIGITS: usize = 18;

const POWERS_OF_FIVE: [u64; MAX_SCALE + 1] = {
    let mut powers = [1; MAX_SCALE + 1];
    let mut index = 1;
    while index <= MAX_SCALE {
        powers[index] = powers[index - 1] * 5;
        index += 1;
    }
    powers
};

/// Splits a finite magnitude into `significand * 2^exponent`.
pub fn decompose(magnitude: f64) -> (u64, i32) {
    let bits = magnitude.to_bits();
    let fraction = bits & ((1 << 52) - 1);
    match (bits >> 52) & 0x7ff {
        0 => (fraction, -1074),
        field => (fraction | 1 << 52, field as i32 - 1075),
    }
}

/// `value / 2^shift` with ties to even, for a shift from 1 to 127.
pub fn shift_rounding(value: u128, shift: u32) -> u128 {
    let (quotient, remainder, half) = (value >> shift, value & ((1 << shift) - 1), 1 << (shift - 1));
    quotient + u128::from(remainder > half || (remainder == half && quotient & 1 == 1))
}

/// `magnitude * 10^scale`, rounded, if that can be had cheaply.
fn scaled(magnitude: f64, scale: usize) -> Option<u64> {
    let (significand, exponent) = decompose(magnitude);
    let product = u128::from(significand) * u128::from(*POWERS_OF_FIVE.get(scale)?);
    let rounded = match exponent + scale as i32 {
        ..=-128 => 0,
        shift @ -127..0 => shift_rounding(product, shift.unsigned_abs()),
        shift @ 0..12 => product << shift,
        _ => return None,
    };
    u64::try_from(rounded).ok()
}

/// Appends the magnitude with `decimals` digits after the point, and no point if there are none.
pub fn write_fixed(out: &mut Vec<u8>, magnitude: f64, decimals: usize) {
    let Some(scaled) = scaled(magnitude, decimals) else {
        write!(out, "{magnitude:.decimals$}").expect("a vector accepts every write");
        return;
    };
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(scaled).as_bytes();
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(decimals));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if decimals > 0 {
        out.push(b'.');
        out.resize(out.len() + decimals - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}

/// Appends the first `count` significant digits, and returns the power of ten of the first.
pub fn write_significant(out: &mut Vec<u8>, magnitude: f64, count: usize) -> i32 {
    if magnitude == 0.0 {
        out.resize(out.len() + count, b'0');
        return 0;
    }
    match fast_significant(magnitude, count) {
        Some((digits, power)) => {
            out.extend_from_slice(itoa::Buffer::new().format(digits).as_bytes());
            power
        }
        None => slow_significant(out, magnitude, count),
    }
}

fn fast_significant(magnitude: f64, count: usize) -> Option<(u64, i32)> {
    if count > MAX_FAST_DIGITS {
        return None;
    }
    let limit = POWERS_OF_FIVE[count] << count;
    // 78913 / 2^18 is log10(2), so this is the true power or one less. Rounding up can add one more.
    let estimate = ((decompose(magnitude).1 + 52) * 78913) >> 18;
    for power in estimate..estimate + 3 {
        let digits = scaled(magnitude, usize::try_from(count as i32 - 1 - power).ok()?)?;
        if digits < limit {
            return Some((digits, power));
        }
    }
    None
}

fn slow_significant(out: &mut Vec<u8>, magnitude: f64, count: usize) -> i32 {
    let text = format!("{magnitude:.*e}", count - 1);
    let (digits, power) = text.split_once('e').expect("scientific notation has an exponent");
    out.extend(digits.bytes().filter(|&byte| byte != b'.'));
    power.parse().expect("an exponent is an integer")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_paths_agree_with_the_exact_formatter() {
        let mut state = 1u64;
        for round in 0..20_000u64 {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let magnitude = match round % 3 {
                0 => f64::from_bits((state >> 12) | (960 + round % 130) << 52),
                1 => ((state >> 50) + 1) as f64 / 16.0,
                _ => f64::from_bits(10f64.powi((round % 31) as i32 - 15).to_bits() - (state >> 58)),
            };
            let count = (state >> 20) as usize % 20 + 1;
            let (mut fast, mut slow) = (Vec::new(), Vec::new());
            assert_eq!(write_significant(&mut fast, magnitude, count), slow_significant(&mut slow, magnitude, count));
            assert_eq!(fast, slow, "{magnitude:e} to {count} digits");
            fast.clear();
            write_fixed(&mut fast, magnitude, count - 1);
            assert_eq!(fast, format!("{magnitude:.*}", count - 1).as_bytes());
        }
    }
}
