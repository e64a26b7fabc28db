//! Every single-byte item of a pattern (`a`, `.`, `%d`, `[^%s,]`) is a set of bytes, so the matcher needs one test.

use std::ops::{BitAnd, BitOr, Not};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ByteSet([u64; 4]);

/// The bytes that make a text more than a plain one: `$ % ( * + - . ? [ ^`.
pub const SPECIAL: ByteSet = ByteSet::EMPTY
    .with(b'$', b'%')
    .with(b'(', b'(')
    .with(b'*', b'+')
    .with(b'-', b'.')
    .with(b'?', b'?')
    .with(b'[', b'[')
    .with(b'^', b'^');

impl ByteSet {
    pub const EMPTY: Self = Self([0; 4]);
    pub const ALL: Self = Self([u64::MAX; 4]);

    #[inline]
    pub fn of(byte: u8) -> Self {
        let word = |index| u64::from(byte / 64 == index) << (byte % 64);
        Self([word(0), word(1), word(2), word(3)])
    }

    /// This set and the inclusive range.
    pub const fn with(mut self, low: u8, high: u8) -> Self {
        let (mut from, high) = (low as usize, high as usize);
        while from <= high {
            let to = if high < from | 63 { high } else { from | 63 };
            self.0[from / 64] |= u64::MAX >> (63 - (to - from)) << (from % 64);
            from = to + 1;
        }
        self
    }

    /// What `%` followed by `letter` stands for, in the C locale.
    #[inline(always)]
    pub fn escaped(letter: u8) -> Self {
        const LOWER: ByteSet = ByteSet::EMPTY.with(b'a', b'z');
        const DIGITS: ByteSet = ByteSet::EMPTY.with(b'0', b'9');
        const LETTERS: ByteSet = LOWER.with(b'A', b'Z');
        const WORD: ByteSet = LETTERS.with(b'0', b'9');
        const GRAPHIC: ByteSet = ByteSet::EMPTY.with(b'!', b'~');
        let class = match letter.to_ascii_lowercase() {
            b'a' => LETTERS,
            b'c' => const { Self::EMPTY.with(0, 31).with(127, 127) },
            b'd' => DIGITS,
            b'g' => GRAPHIC,
            b'l' => LOWER,
            b'p' => GRAPHIC & !WORD,
            b's' => const { Self::EMPTY.with(b'\t', b'\r').with(b' ', b' ') },
            b'u' => LETTERS & !LOWER,
            b'w' => WORD,
            b'x' => const { DIGITS.with(b'a', b'f').with(b'A', b'F') },
            b'z' => Self::of(0),
            _ => return Self::of(letter),
        };
        if letter.is_ascii_uppercase() { !class } else { class }
    }

    #[inline]
    pub fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte / 64)] >> (byte % 64) & 1 == 1
    }

    /// The only member, if there is exactly one.
    #[inline]
    pub fn single(self) -> Option<u8> {
        let (start, word) = match self.0 {
            [word, 0, 0, 0] => (0, word),
            [0, word, 0, 0] => (64, word),
            [0, 0, word, 0] => (128, word),
            [0, 0, 0, word] => (192, word),
            _ => return None,
        };
        word.is_power_of_two().then(|| start + word.trailing_zeros() as u8)
    }
}

impl BitOr for ByteSet {
    type Output = Self;
    #[inline]
    fn bitor(self, Self([a, b, c, d]): Self) -> Self {
        Self([self.0[0] | a, self.0[1] | b, self.0[2] | c, self.0[3] | d])
    }
}

impl BitAnd for ByteSet {
    type Output = Self;
    #[inline]
    fn bitand(self, Self([a, b, c, d]): Self) -> Self {
        Self([self.0[0] & a, self.0[1] & b, self.0[2] & c, self.0[3] & d])
    }
}

impl Not for ByteSet {
    type Output = Self;
    #[inline]
    fn not(self) -> Self {
        Self([!self.0[0], !self.0[1], !self.0[2], !self.0[3]])
    }
}

/// Measures runs of a set's members, in the quickest way that the set allows.
#[derive(Clone, Copy, Debug)]
pub enum Run {
    Everything,
    Until(u8),
    While(ByteSet),
}

impl Run {
    #[inline]
    pub fn of(set: ByteSet) -> Self {
        match (!set).single() {
            Some(byte) => Run::Until(byte),
            None if set == ByteSet::ALL => Run::Everything,
            None => Run::While(set),
        }
    }

    /// Where the run that starts at `from` ends.
    #[inline(always)]
    pub fn end(&self, subject: &[u8], from: usize) -> usize {
        let rest = &subject[from..];
        let length = match self {
            Run::Everything => None,
            Run::Until(byte) => memchr::memchr(*byte, rest),
            Run::While(set) => rest.iter().position(|&byte| !set.contains(byte)),
        };
        from + length.unwrap_or(rest.len())
    }
}
