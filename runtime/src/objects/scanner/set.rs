//! Sets of bytes, and the tests of a text that are made of one.

use std::ops::{BitAnd, BitOr, Not};

use perigord_macros::{Fields, boundary, partial};

/// A set of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Fields)]
pub struct ByteSet([u64; 4]);

impl ByteSet {
    /// It has no member.
    pub const EMPTY: Self = Self([0; 4]);
    /// It has every byte.
    pub const ALL: Self = Self([u64::MAX; 4]);

    /// The set of one byte.
    #[inline]
    pub fn of(byte: u8) -> Self {
        let word = |index| u64::from(byte / 64 == index) << (byte % 64);
        Self([word(0), word(1), word(2), word(3)])
    }

    /// This set and the inclusive range.
    #[inline]
    pub const fn with(mut self, low: u8, high: u8) -> Self {
        let (mut from, high) = (low as usize, high as usize);
        while from <= high {
            let to = if high < from | 63 { high } else { from | 63 };
            self.0[from / 64] |= u64::MAX >> (63 - (to - from)) << (from % 64);
            from = to + 1;
        }
        self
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

#[partial]
impl ByteSet {
    /// Whether the byte is a member.
    #[inline(always)]
    pub fn contains(&self, byte: u8) -> bool {
        self.0[(byte >> 6) as usize] >> (byte & 63) & 1 != 0
    }

    /// Whether the text has a member at this offset.
    #[inline(always)]
    pub fn is_at(&self, text: &[u8], at: usize) -> bool {
        at < text.len() && self.contains(text[at])
    }

    /// Whether a run of members begins at this offset. The text has a zero before and after it.
    #[inline(always)]
    pub fn begins_at(&self, text: &[u8], at: usize) -> bool {
        let byte_before = if at.wrapping_sub(1) < text.len() { text[at - 1] } else { 0 };
        !self.contains(byte_before) && self.contains(if at < text.len() { text[at] } else { 0 })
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
#[derive(Clone, Copy, Debug, Fields)]
pub enum ByteRun {
    /// The set has every byte.
    Everything,
    /// It has all but this one.
    Until(u8),
    /// Any other set.
    While(ByteSet),
}

#[partial]
impl ByteRun {
    /// For runs of this set.
    #[native]
    #[inline]
    pub fn of(set: ByteSet) -> Self {
        match (!set).single() {
            Some(byte) => ByteRun::Until(byte),
            None if set == ByteSet::ALL => ByteRun::Everything,
            None => ByteRun::While(set),
        }
    }

    /// Where the run that starts at `from` ends. That is at most the text's length.
    #[inline(always)]
    pub fn end(&self, text: &[u8], from: usize) -> usize {
        match self {
            ByteRun::Everything => text.len(),
            ByteRun::Until(byte) if from < text.len() && text[from] == *byte => from,
            ByteRun::Until(byte) => position_or_end(text, from, *byte),
            ByteRun::While(set) => {
                let mut at = from;
                while set.is_at(text, at) {
                    at += 1;
                }
                at
            }
        }
    }
}

#[boundary(pure)]
#[inline]
fn position_or_end(text: &[u8], from: usize, byte: u8) -> usize {
    text.get(from..).and_then(|rest| memchr::memchr(byte, rest)).map_or(text.len(), |length| from + length)
}
