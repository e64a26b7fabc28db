//! Numbers in LEB128, for packed constructors and binary chunks.

#[inline]
pub(super) fn push_number(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// With the sign in the lowest bit, so that a small negative number is short too.
pub(super) fn from_signed(number: i64) -> u64 {
    (number << 1 ^ number >> 63) as u64
}

pub(super) fn to_signed(number: u64) -> i64 {
    (number >> 1) as i64 ^ -(number as i64 & 1)
}
