//! Every single-byte item of a pattern (`a`, `.`, `%d`, `[^%s,]`) is a set of bytes, so the matcher needs one test.

use perigord_runtime::ByteSet;

/// The bytes that make a text more than a plain one: `$ % ( * + - . ? [ ^`.
pub const SPECIAL: ByteSet = ByteSet::EMPTY
    .with(b'$', b'%')
    .with(b'(', b'(')
    .with(b'*', b'+')
    .with(b'-', b'.')
    .with(b'?', b'?')
    .with(b'[', b'[')
    .with(b'^', b'^');

/// What `%` followed by `letter` stands for, in the C locale.
#[inline(always)]
pub fn escaped(letter: u8) -> ByteSet {
    const LOWER: ByteSet = ByteSet::EMPTY.with(b'a', b'z');
    const DIGITS: ByteSet = ByteSet::EMPTY.with(b'0', b'9');
    const LETTERS: ByteSet = LOWER.with(b'A', b'Z');
    const WORD: ByteSet = LETTERS.with(b'0', b'9');
    const GRAPHIC: ByteSet = ByteSet::EMPTY.with(b'!', b'~');
    let class = match letter.to_ascii_lowercase() {
        b'a' => LETTERS,
        b'c' => const { ByteSet::EMPTY.with(0, 31).with(127, 127) },
        b'd' => DIGITS,
        b'g' => GRAPHIC,
        b'l' => LOWER,
        b'p' => GRAPHIC & !WORD,
        b's' => const { ByteSet::EMPTY.with(b'\t', b'\r').with(b' ', b' ') },
        b'u' => LETTERS & !LOWER,
        b'w' => WORD,
        b'x' => const { DIGITS.with(b'a', b'f').with(b'A', b'F') },
        b'z' => ByteSet::of(0),
        _ => return ByteSet::of(letter),
    };
    if letter.is_ascii_uppercase() { !class } else { class }
}
