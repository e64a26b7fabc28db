//! A seed must give the numbers that it gives in PUC Lua: xoshiro256** (Blackman and Vigna), seeded and brought into
//! range in the same way.

use std::cell::Cell;

use perigord_runtime::{Fields, boundary, partial};

/// Outputs thrown away after seeding, so that similar seeds diverge.
const WARM_UP: usize = 16;

#[derive(Default, Fields)]
pub struct Random {
    a: Cell<u64>,
    b: Cell<u64>,
    c: Cell<u64>,
    d: Cell<u64>,
}

#[partial]
impl Random {
    #[native]
    pub fn seed(&self, first: i64, second: i64) {
        self.a.set(first as u64);
        self.b.set(0xff);
        self.c.set(second as u64);
        self.d.set(0);
        for _ in 0..WARM_UP {
            self.bits();
        }
    }

    #[inline]
    pub fn bits(&self) -> u64 {
        let (a, b, c, d) = (self.a.get(), self.b.get(), self.c.get(), self.d.get());
        self.a.set(a ^ d ^ b);
        self.b.set(b ^ c ^ a);
        self.c.set(c ^ a ^ (b << 17));
        self.d.set(rotated(d ^ b, 45));
        rotated(b.wrapping_mul(5), 7).wrapping_mul(9)
    }

    /// Uniform in `[0, 1)`.
    #[inline]
    pub fn float(&self) -> f64 {
        (self.bits() >> 11) as i64 as f64 * (f64::EPSILON / 2.0)
    }

    /// Uniform in `[low, high]`, which must not be empty.
    #[inline]
    pub fn between(&self, low: i64, high: i64) -> i64 {
        let span = high.wrapping_sub(low) as u64;
        let mask = covering_mask(span);
        loop {
            let offset = self.bits() & mask;
            if offset <= span {
                return low.wrapping_add(offset as i64);
            }
        }
    }
}

#[partial]
#[inline(always)]
fn rotated(bits: u64, left: u64) -> u64 {
    (bits << left) ^ (bits >> (64 - left))
}

#[boundary(pure)]
#[inline(always)]
fn covering_mask(span: u64) -> u64 {
    u64::MAX.unbounded_shr(span.leading_zeros())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_gives_the_numbers_of_puc_lua() {
        let random = Random::default();
        random.seed(42, 0);
        assert_eq!([100, 100, 100, 5, 1 << 40].map(|high| random.between(1, high)), [50, 76, 86, 2, 1083819938969]);
    }
}
