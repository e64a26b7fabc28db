//! UTF-8 as Lua has it: the original form of up to six bytes, which Rust's `char` cannot hold.

/// The largest code point that Lua encodes.
pub const MAX_CODE: u32 = 0x7fff_ffff;

/// The smallest code point that needs each number of continuation bytes, from one to five.
const SMALLEST: [u32; 5] = [0x80, 0x800, 0x1_0000, 0x20_0000, 0x400_0000];

pub fn is_continuation(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

/// Appends a code point of at most [`MAX_CODE`].
pub fn encode(out: &mut Vec<u8>, code: u32) {
    let continuations = SMALLEST.iter().take_while(|&&smallest| code >= smallest).count();
    let marker = if continuations == 0 { 0 } else { 0xff << (7 - continuations) };
    out.push(marker | (code >> (6 * continuations)) as u8);
    out.extend((0..continuations).rev().map(|index| 0x80 | (code >> (6 * index)) as u8 & 0x3f));
}

/// The first code point and its length. Unless `lax`, surrogates and codes beyond Unicode are invalid.
pub fn decode(bytes: &[u8], lax: bool) -> Option<(u32, usize)> {
    let first = *bytes.first()?;
    let length = match first.leading_ones() {
        0 => return Some((first.into(), 1)),
        length @ 2..=6 => length as usize,
        _ => return None,
    };
    let mut code = u32::from(first & (0x7f >> length));
    for &byte in bytes.get(1..length)? {
        if !is_continuation(byte) {
            return None;
        }
        code = code << 6 | u32::from(byte & 0x3f);
    }
    (code >= SMALLEST[length - 2] && (lax || char::from_u32(code).is_some())).then_some((code, length))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_round_trips() {
        for code in SMALLEST.into_iter().flat_map(|code| [code - 1, code]).chain([0, 0xd800, MAX_CODE]) {
            let mut bytes = Vec::new();
            encode(&mut bytes, code);
            assert_eq!(decode(&bytes, true), Some((code, bytes.len())));
            assert_eq!(decode(&bytes, false).is_some(), std::str::from_utf8(&bytes).is_ok());
        }
    }

    #[test]
    fn refuses_overlong_and_cut_sequences() {
        for bytes in [&b"\xc0\x80"[..], b"\xe2\x82", b"\x80", b"\xfe\x80\x80\x80\x80\x80\x80", b""] {
            assert_eq!(decode(bytes, true), None);
        }
    }
}
