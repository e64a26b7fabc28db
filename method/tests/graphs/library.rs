//! The methods and conversions of the standard library, on the values at the edges of each type.

#![forbid(unsafe_code)]

use std::cmp::Ordering;

use perigord_macros::{Flat, partial};

use crate::agree;
use crate::scalars::{FLOATS, INTEGERS};

/// A test that compares each expression over two values of the type with its graph.
macro_rules! cases {
    ($test:ident, $values:expr, |$a:ident, $b:ident: $ty:ident| $($name:ident: $result:ty = $body:expr;)*) => {
        #[test]
        fn $test() {
            $(#[partial]
            fn $name($a: $ty, $b: $ty) -> $result {
                $body
            })*
            for a in $values {
                for b in $values {
                    $(agree!($name(a, b));)*
                }
            }
        }
    };
}

macro_rules! integers {
    ($($test:ident $ty:ident $unsigned:ident)*) => {$(
        cases! { $test, INTEGERS.map(|n| n as $ty).into_iter().chain([$ty::MIN, $ty::MAX, 3, 8, 63]), |a, b: $ty|
            division: [Option<$ty>; 4] =
                [a.checked_div(b), a.checked_rem(b), a.checked_div_euclid(b), a.checked_rem_euclid(b)];
            euclid: Option<($ty, $ty)> = { a.checked_div(b)?; Some((a.div_euclid(b), a.rem_euclid(b))) };
            checked: [Option<$ty>; 5] = {
                let n = b as u32;
                [a.checked_neg(), a.checked_shl(n), a.checked_shr(n), a.checked_pow(n), a.checked_sub(b)]
            };
            saturating: [$ty; 3] = [a.saturating_add(b), a.saturating_sub(b), a.saturating_mul(b)];
            overflowing: [($ty, bool); 3] = [a.overflowing_add(b), a.overflowing_sub(b), a.overflowing_mul(b)];
            shuffles: [$ty; 5] = {
                let n = b as u32;
                [a.rotate_left(n), a.rotate_right(n), a.swap_bytes(), a.reverse_bits(), a.wrapping_pow(n)]
            };
            counts: [u32; 6] = {
                let n = a ^ b;
                [n.count_ones(), n.count_zeros(), n.leading_zeros(), n.leading_ones(), n.trailing_zeros(), n.trailing_ones()]
            };
            order: ($ty, Ordering, $unsigned, bool) =
                (a.clamp(b.min(5), b.max(5)), a.cmp(&b), a.abs_diff(b), (a as $unsigned).is_power_of_two());
            conversions: (Option<u8>, Option<i32>, Option<u64>, Option<i64>, f32) =
                (u8::try_from(a).ok(), a.try_into().ok(), u64::try_from(b).ok(), i64::try_from(b).ok(), a as f32);
        }
    )*};
}

integers!(bytes u8 u8 signed_bytes i8 u8 halves u32 u32 signed_halves i32 u32 words u64 u64 signed_words i64 u64);

cases! { signs, INTEGERS.map(|n| n as i16).into_iter().chain([i16::MIN]), |a, b: i16|
    sign: (i16, bool, bool, Option<i16>, u16) =
        (a.signum(), a.is_negative(), b.is_positive(), a.checked_abs(), b.unsigned_abs());
}

/// Which NaN an operation gives is not defined.
#[partial]
fn canonical(x: f64) -> Option<f64> {
    (!x.is_nan()).then_some(x)
}

macro_rules! floats {
    ($($test:ident $ty:ident)*) => {$(
        cases! { $test, FLOATS.map(|x| x as $ty).into_iter().chain([0.1, -0.5, 2.5]), |a, b: $ty|
            operators: [Option<f64>; 3] =
                [canonical((a * b + a).into()), canonical((-a / b - b) as f64), canonical(f64::from(a % b))];
            rounding: [Option<f64>; 3] =
                [canonical(a.trunc().into()), canonical(b.round().into()), canonical(a.clamp(-1.0, 2.0).into())];
            functions: [Option<f64>; 3] = [
                canonical((a.min(b) + 0.0).into()),
                canonical(a.abs().sqrt().powf(b).into()),
                canonical(a.sin().mul_add(b, a).into()),
            ];
            tests: (bool, bool, bool, i32, u64, Option<f64>) =
                (a < b, a.is_infinite(), matches!(b, 0.1 | ..-1.0), a as i32, b as u64, canonical(a as f32 as f64));
        }
    )*};
}

floats!(doubles f64 singles f32);

#[test]
fn a_single_keeps_its_bits() {
    #[partial]
    fn round_trip(bits: u32) -> u32 {
        f32::from_bits(bits).to_bits()
    }
    [0, 1, 0x7f80_0001, 0xffc0_0123, 0x7f80_0000, 0x8000_0000].into_iter().for_each(|bits| agree!(round_trip(bits)));
}

#[derive(Clone, Copy, Flat)]
struct Small(u8);

#[derive(Flat)]
enum Failure {
    Absent,
    Code(i64),
}

impl From<Small> for i64 {
    fn from(small: Small) -> i64 {
        i64::from(small.0) + 1000
    }
}

impl From<Small> for Failure {
    fn from(small: Small) -> Failure {
        Failure::Code(small.into())
    }
}

cases! { outcomes, INTEGERS, |a, b: i64|
    propagation: Result<i64, Failure> = {
        let quotient = a.checked_div(b).ok_or(Failure::Absent)?;
        Ok(quotient.checked_mul(a).ok_or(Small(b as u8))?)
    };
    methods: (Option<i64>, Option<u8>, i64, Option<i64>, i64) = {
        let result = a.checked_add(b).ok_or(7u8);
        let own = i64::from(Small(a as u8));
        (result.ok().or(a.checked_sub(b)), result.err(), result.unwrap_or(own), own.into(), u32::from(a < b).into())
    };
}

type Grid = [[(u8, f64); 2]; 2];

const PRIMES: [u8; 4] = [2, 3, 5, 7];

cases! { arrays, INTEGERS, |a, b: i64|
    elements: ([i64; 3], Grid, usize) = {
        let (mut row, mut grid) = ([a, b, 7], [[(a as u8, 0.5); 2]; 2]);
        let (i, j) = (a as usize % 3, b as usize % 2);
        let before = row[i];
        row[i] = row[j].wrapping_add(1);
        row[2] ^= before;
        grid[i % 2][j].1 += 1.0;
        (row, grid, row.len())
    };
    loops: i64 = {
        let (mut row, mut sum) = ([a, b, 1], 0);
        for item in row {
            row[2] = 50;
            sum ^= item;
        }
        for (index, item) in row.iter().enumerate().rev() {
            sum = sum.wrapping_mul(3) ^ *item ^ index as i64;
        }
        for prime in PRIMES {
            sum ^= i64::from(prime);
        }
        sum
    };
        borrowed: (Option<i64>, Option<i64>, bool) = {
        let (row, sum) = ([a, b], a.checked_add(b));
        let both = matches!((&sum, row.last()), (Some(1..), Some(0..)));
        (row.get(a as usize).copied(), sum.as_ref().copied(), both)
    };
    tables: (Option<u8>, u8, bool) = (PRIMES.get(a as usize).copied(), PRIMES[b as usize % 4], [a, 1] == [b, 1]);
}
