//! Arithmetic, patterns and control flow.

#![forbid(unsafe_code)]

use perigord_macros::{Flat, boundary, partial};

use crate::agree;

pub const INTEGERS: [i64; 12] = [0, 1, -1, 2, 7, 127, 128, -129, 65_536, (1 << 53) + 1, i64::MAX, i64::MIN];
pub const FLOATS: [f64; 9] = [0.0, -0.0, 1.5, -300.7, 70_000.0, 1e19, -1e300, f64::INFINITY, f64::NAN];

#[partial]
fn narrow(a: i64, b: i64) -> (u8, i8, u32, i16, bool, u64) {
    let (x, y) = (a as u8, b as i8);
    let shifted = (a as u32).wrapping_shl(b as u32) ^ !(b as u32) >> 3;
    let quotient = if y == 0 { -1 } else { (a as i8).wrapping_div(y).wrapping_neg() };
    (x.wrapping_mul(200).max(9), quotient, shifted, i16::from(y).min(3).wrapping_abs(), (a as u64) < b as u64, y as u64)
}

type Checked = (Option<i64>, Option<u64>, Option<u32>, Option<usize>, Option<i8>, u64);

#[partial]
fn checked(a: i64, b: i64) -> Checked {
    let (x, y) = (a as u64, b as u64);
    let difference = (a as usize).checked_sub(b as usize);
    let rest = x.checked_add(y).unwrap_or(x.saturating_sub(y));
    (
        a.checked_mul(b),
        x.checked_mul(y),
        (a as u32).checked_mul(b as u32),
        difference,
        (a as i8).checked_add(b as i8),
        rest,
    )
}

#[partial]
fn floats(x: f64, n: i64) -> (u8, i16, u64, i64, f64, bool) {
    let sum = n as u64 as f64 + (n as f64).abs().sqrt().floor() % 7.0;
    (x as u8, x as i16, x as u64, -x as i64, sum, x != x.ceil() || x >= 2.0 && !x.is_finite())
}

#[test]
fn arithmetic_agrees() {
    for a in INTEGERS {
        for b in INTEGERS {
            agree!(narrow(a, b));
            agree!(checked(a, b));
        }
        FLOATS.into_iter().for_each(|x| agree!(floats(x, a)));
    }
}

#[derive(Clone, Copy, Flat, PartialEq, PartialOrd)]
enum Level {
    Low = -2,
    Middle = 5,
    High,
}

#[derive(Clone, Copy, Flat)]
#[flat(control)]
enum Figure {
    Dot,
    Circle(f64),
    Grid { wide: u8, level: Level },
}

#[derive(Clone, Copy, Flat)]
struct Pair<T> {
    first: T,
    second: T,
}

const LIMIT: u8 = 9;
const SQUARES: [u16; 4] = [0, 1, 4, 9];

#[partial]
fn classify(figure: Figure, n: i64) -> i64 {
    match (figure, n) {
        (Figure::Dot, 0 | -1) => 1,
        (Figure::Circle(radius), _) if radius > 1.0 => radius as i64,
        (Figure::Grid { wide: LIMIT, .. }, ..) => 3,
        (Figure::Grid { wide: wide @ 1..=3, level }, 2..200) if level > Level::Low => i64::from(wide) + level as i64,
        (.., i64::MIN) => 5,
        _ => i64::from(!matches!(figure, Figure::Grid { level: Level::Middle | Level::High, .. } if n > 0)),
    }
}

#[boundary(pure)]
fn halve(n: i64) -> Result<Figure, Level> {
    if n % 2 == 0 { Ok(Figure::Circle(n as f64 / 2.0)) } else { Err(Level::High) }
}

#[partial]
fn propagate(n: i64) -> Result<Pair<i64>, Level> {
    let Figure::Circle(n) = halve(n)? else { unreachable!("halves of {n} are circles") };
    let mut pair = Pair { first: n as i64, second: 1 };
    pair = Pair { first: pair.second, second: pair.first };
    pair.first += i64::from(SQUARES[(pair.second & 3) as usize]);
    if let Ok(Figure::Circle(quarter)) = halve(pair.second)
        && quarter > 1.0
    {
        return Ok(Pair { second: quarter as i64, ..pair });
    }
    Ok(pair)
}

#[test]
fn patterns_agree() {
    let grids = [(9, Level::Low), (2, Level::Low), (2, Level::High), (4, Level::Middle)];
    let figures = grids.map(|(wide, level)| Figure::Grid { wide, level });
    for n in INTEGERS {
        for figure in figures.into_iter().chain([Figure::Dot, Figure::Circle(0.5), Figure::Circle(3.0)]) {
            agree!(classify(figure, n));
        }
        agree!(propagate(n));
    }
}

#[partial]
fn loops(mut n: u8) -> (u32, u8) {
    let mut total: u32 = 0;
    'outer: for i in n..=u8::MAX {
        for j in (0..i % 5).rev() {
            if j == 2 {
                continue 'outer;
            }
            total = total.wrapping_mul(3) ^ u32::from(j);
        }
        if total == 1000 {
            break;
        }
    }
    while n > 100 {
        n -= 7;
    }
    let found = loop {
        let before = n;
        n /= 2;
        if n < 5 {
            break before;
        }
    };
    let bonus = 'pick: {
        if found == 0 {
            break 'pick 40;
        }
        for (index, square) in SQUARES.iter().enumerate() {
            total ^= u32::from(*square) << index;
        }
        found + {
            n += 1;
            n
        }
    };
    (total, bonus)
}

#[test]
fn loops_agree() {
    [0, 3, 17, 200, 255].into_iter().for_each(|n| agree!(loops(n)));
}

#[test]
#[should_panic(expected = "index out of bounds, in lookup")]
fn an_index_out_of_range_panics() {
    #[partial]
    fn lookup(index: usize) -> u16 {
        SQUARES[index]
    }
    crate::check(perigord_method::info_of!(lookup), 4usize, 0u16);
}
