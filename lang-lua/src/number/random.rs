//! A seed must give the numbers that it gives in PUC Lua: xoshiro256** (Blackman and Vigna), seeded and brought into
//! range in the same way.

use std::cell::Cell;

/// Outputs thrown away after seeding, so that similar seeds diverge.
const WARM_UP: usize = 16;

#[derive(Default)]
pub struct Random(Cell<[u64; 4]>);

impl Random {
    pub fn seed(&self, first: i64, second: i64) {
        self.0.set([first as u64, 0xff, second as u64, 0]);
        for _ in 0..WARM_UP {
            self.bits();
        }
    }

    #[inline]
    pub fn bits(&self) -> u64 {
        let [a, b, c, d] = self.0.get();
        self.0.set([a ^ d ^ b, b ^ c ^ a, c ^ a ^ (b << 17), (d ^ b).rotate_left(45)]);
        b.wrapping_mul(5).rotate_left(7).wrapping_mul(9)
    }

    /// Uniform in `[0, 1)`.
    #[inline]
    pub fn float(&self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Uniform in `[low, high]`, which must not be empty.
    #[inline]
    pub fn between(&self, low: i64, high: i64) -> i64 {
        let span = high.wrapping_sub(low) as u64;
        let mask = u64::MAX.unbounded_shr(span.leading_zeros());
        loop {
            let offset = self.bits() & mask;
            if offset <= span {
                return low.wrapping_add(offset as i64);
            }
        }
    }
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
