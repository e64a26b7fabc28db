//! Intervals of signed words, and what arithmetic does to them.

use perigord_graph::{BinaryOp, Width};

/// The words from `low` to `high`, both included. It is never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Range {
    pub low: i64,
    pub high: i64,
}

impl Range {
    pub const ALL: Range = Range::new(i64::MIN, i64::MAX);
    pub const BOOLEAN: Range = Range::new(0, 1);
    pub const NATURAL: Range = Range::new(0, i64::MAX);
    /// Holds every heap address: none is in the first page, and none is near enough to the top to wrap.
    pub const ADDRESS: Range = Range::new(4096, 1 << 62);
    /// Integers that a float holds exactly.
    pub const EXACT_IN_FLOAT: Range = Range::new(-(1 << 53), 1 << 53);

    pub const fn new(low: i64, high: i64) -> Range {
        Range { low, high }
    }

    pub const fn exactly(word: i64) -> Range {
        Range::new(word, word)
    }

    pub fn of_width(width: Width) -> Range {
        let bits = width.bytes() * 8;
        match width {
            Width::U8 | Width::U16 | Width::U32 => Range::new(0, (1 << bits) - 1),
            Width::I8 | Width::I16 | Width::I32 => Range::new(-(1 << (bits - 1)), (1 << (bits - 1)) - 1),
            Width::Word | Width::Float => Range::ALL,
        }
    }

    pub fn constant(self) -> Option<u64> {
        (self.low == self.high).then_some(self.low as u64)
    }

    pub fn within(self, other: Range) -> bool {
        other.low <= self.low && self.high <= other.high
    }

    pub fn union(self, other: Range) -> Range {
        Range::new(self.low.min(other.low), self.high.max(other.high))
    }

    pub fn intersection(self, other: Range) -> Option<Range> {
        let range = Range::new(self.low.max(other.low), self.high.min(other.high));
        (range.low <= range.high).then_some(range)
    }

    /// The sums, unless one may wrap. Likewise the next two.
    pub fn checked_add(self, other: Range) -> Option<Range> {
        Some(Range::new(self.low.checked_add(other.low)?, self.high.checked_add(other.high)?))
    }

    pub fn checked_sub(self, other: Range) -> Option<Range> {
        Some(Range::new(self.low.checked_sub(other.high)?, self.high.checked_sub(other.low)?))
    }

    pub fn checked_mul(self, other: Range) -> Option<Range> {
        let scale = |by: i64| {
            let (a, b) = (self.low.checked_mul(by)?, self.high.checked_mul(by)?);
            Some(Range::new(a.min(b), a.max(b)))
        };
        Some(scale(other.low)?.union(scale(other.high)?))
    }

    /// The sums that do not wrap.
    pub fn saturating_add(self, other: Range) -> Range {
        Range::new(self.low.saturating_add(other.low), self.high.saturating_add(other.high))
    }

    /// The results of an operation on words.
    pub fn of_binary(op: BinaryOp, a: Range, b: Range) -> Range {
        use BinaryOp::*;
        let natural = a.low >= 0 && b.low >= 0;
        let shift = b.constant().map(|count| count as u32 & 63);
        let range = match op {
            Add => a.checked_add(b),
            Sub => a.checked_sub(b),
            Mul => a.checked_mul(b),
            Div if b.low > 0 => Some(Range::new((a.low / b.low).min(0), (a.high / b.low).max(0))),
            UnsignedDiv if a.low >= 0 => Some(Range::new(0, a.high)),
            Rem if b.low > 0 => Some(Range::new(a.low.clamp(1 - b.high, 0), a.high.clamp(0, b.high - 1))),
            Rem | UnsignedRem if a.low >= 0 => Some(Range::new(0, a.high)),
            UnsignedRem if b.low > 0 => Some(Range::new(0, b.high - 1)),
            And if natural => Some(Range::new(0, a.high.min(b.high))),
            And if a.low >= 0 => Some(Range::new(0, a.high)),
            And if b.low >= 0 => Some(Range::new(0, b.high)),
            Or if natural => Some(Range::new(a.low.max(b.low), fill(a.high | b.high))),
            Xor if natural => Some(Range::new(0, fill(a.high | b.high))),
            Shl => shift.filter(|&count| count < 63).and_then(|count| a.checked_mul(Range::exactly(1 << count))),
            Shr | Sar if op == Sar || a.low >= 0 => Some(match shift {
                Some(count) => Range::new(a.low >> count, a.high >> count),
                None => a.union(Range::exactly(0)),
            }),
            Shr => shift.filter(|&count| count > 0).map(|count| Range::new(0, (u64::MAX >> count) as i64)),
            _ if op.is_condition() => Some(Range::BOOLEAN),
            _ => None,
        };
        range.unwrap_or(Range::ALL)
    }

    /// The outcome of a condition on words, if the ranges settle it.
    pub fn decide(op: BinaryOp, a: Range, b: Range) -> Option<bool> {
        use BinaryOp::*;
        match op {
            Eq if a.intersection(b).is_none() => Some(false),
            Eq => (a == b && a.low == a.high).then_some(true),
            Ne => Range::decide(Eq, a, b).map(|equal| !equal),
            Lt if a.high < b.low => Some(true),
            Lt => (a.low >= b.high).then_some(false),
            Le => Range::decide(Lt, b, a).map(|greater| !greater),
            UnsignedLt => {
                let (a, b) = (a.unsigned(), b.unsigned());
                if a.1 < b.0 { Some(true) } else { (a.0 >= b.1).then_some(false) }
            }
            UnsignedLe => Range::decide(UnsignedLt, b, a).map(|greater| !greater),
            AddOverflows => a.checked_add(b).map(|_| false),
            SubOverflows => a.checked_sub(b).map(|_| false),
            MulOverflows => a.checked_mul(b).map(|_| false),
            _ => None,
        }
    }

    fn unsigned(self) -> (u64, u64) {
        if self.low < 0 && self.high >= 0 { (0, u64::MAX) } else { (self.low as u64, self.high as u64) }
    }
}

/// Sets every bit below the highest one of a natural number.
pub(super) fn fill(word: i64) -> i64 {
    u64::MAX.checked_shr(word.leading_zeros()).unwrap_or(0) as i64
}
