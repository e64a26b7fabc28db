//! The conversions of `string.format`, which Lua hands to C's `printf` after checking which flags each may have.

use std::fmt;
use std::io::Write;

use crate::number::{self, Notation, Number};

/// The most bytes of flags, width and precision in one conversion, as in PUC Lua.
const MAX_MODIFIERS: usize = 20;

const LEFT: u8 = 1;
const PLUS: u8 = 2;
const SPACE: u8 = 4;
const ALTERNATE: u8 = 8;
const ZERO: u8 = 16;

#[derive(Debug, PartialEq, Eq)]
pub enum FormatError {
    TooLong,
    UnknownConversion(String),
    BadModifiers(String),
    ModifiedLiteral,
}

impl fmt::Display for FormatError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLong => write!(out, "invalid format (too long)"),
            Self::UnknownConversion(text) => write!(out, "invalid conversion '%{text}' to 'format'"),
            Self::BadModifiers(text) => write!(out, "invalid conversion specification: '%{text}'"),
            Self::ModifiedLiteral => write!(out, "specifier '%q' cannot have modifiers"),
        }
    }
}

/// What a conversion takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Integer,
    Float(Notation),
    Text,
    Pointer,
    Literal,
}

#[derive(Clone, Copy, Debug)]
pub struct Conversion {
    pub operand: Operand,
    letter: u8,
    flags: u8,
    width: u8,
    precision: Option<u8>,
}

impl Conversion {
    /// Reads a conversion, given what follows its `%`, and returns the text after it.
    #[inline]
    pub fn parse(text: &[u8]) -> Result<(Self, &[u8]), FormatError> {
        let length = text.iter().take_while(|&&byte| byte.is_ascii_digit() || byte == b'.' || flag(byte) != 0).count();
        if length > MAX_MODIFIERS {
            return Err(FormatError::TooLong);
        }
        let shown = || String::from_utf8_lossy(&text[..text.len().min(length + 1)]).into_owned();
        let letter = text.get(length).copied().unwrap_or(0);
        let (operand, allowed) = match letter {
            b'd' | b'i' => (Operand::Integer, LEFT | PLUS | SPACE | ZERO),
            b'u' => (Operand::Integer, LEFT | ZERO),
            b'o' | b'x' | b'X' => (Operand::Integer, LEFT | ALTERNATE | ZERO),
            b'c' => (Operand::Integer, LEFT),
            b'a' | b'A' => (Operand::Float(Notation::Hexadecimal), u8::MAX),
            b'e' | b'E' => (Operand::Float(Notation::Scientific), u8::MAX),
            b'f' => (Operand::Float(Notation::Fixed), u8::MAX),
            b'g' | b'G' => (Operand::Float(Notation::General), u8::MAX),
            b's' => (Operand::Text, LEFT),
            b'p' => (Operand::Pointer, LEFT),
            b'q' if length == 0 => (Operand::Literal, 0),
            b'q' => return Err(FormatError::ModifiedLiteral),
            _ => return Err(FormatError::UnknownConversion(shown())),
        };
        let mut conversion = Self { operand, letter, flags: 0, width: 0, precision: None };
        let mut modifiers = &text[..length];
        while let [byte, rest @ ..] = modifiers
            && flag(*byte) != 0
        {
            conversion.flags |= flag(*byte);
            modifiers = rest;
        }
        (conversion.width, modifiers) = two_digits(modifiers);
        if let [b'.', rest @ ..] = modifiers
            && !matches!(letter, b'c' | b'p')
        {
            let (precision, rest) = two_digits(rest);
            (conversion.precision, modifiers) = (Some(precision), rest);
        }
        if !modifiers.is_empty() || conversion.flags & !allowed != 0 {
            return Err(FormatError::BadModifiers(shown()));
        }
        Ok((conversion, &text[length + 1..]))
    }

    pub fn write_integer(&self, out: &mut Vec<u8>, integer: i64) {
        let (start, signed) = (out.len(), matches!(self.letter, b'd' | b'i'));
        match self.letter {
            b'c' => return self.write_text(out, &[integer as u8]),
            b'x' | b'X' if self.has(ALTERNATE) && integer != 0 => out.extend_from_slice(b"0x"),
            _ if signed => self.write_sign(out, integer < 0),
            _ => {}
        }
        let digits = out.len();
        let magnitude = if signed { integer.unsigned_abs() } else { integer as u64 };
        match self.letter {
            _ if magnitude == 0 && self.precision == Some(0) => {}
            b'o' => write_power_of_two_digits(out, magnitude, 3),
            b'x' | b'X' => write_power_of_two_digits(out, magnitude, 4),
            _ => out.extend_from_slice(itoa::Buffer::new().format(magnitude).as_bytes()),
        }
        let missing = usize::from(self.precision.unwrap_or(0)).saturating_sub(out.len() - digits);
        insert(out, digits, missing, b'0');
        if self.letter == b'o' && self.has(ALTERNATE) && out.get(digits) != Some(&b'0') {
            out.insert(digits, b'0');
        }
        self.finish(out, start, self.precision.is_none().then_some(digits));
    }

    pub fn write_float(&self, out: &mut Vec<u8>, float: f64, notation: Notation) {
        let start = out.len();
        self.write_sign(out, float.is_sign_negative());
        if notation == Notation::Hexadecimal && float.is_finite() {
            out.extend_from_slice(b"0x");
        }
        let digits = out.len();
        number::write_magnitude(out, float, notation, self.precision.map(usize::from), self.has(ALTERNATE));
        self.finish(out, start, float.is_finite().then_some(digits));
    }

    pub fn write_text(&self, out: &mut Vec<u8>, text: &[u8]) {
        let start = out.len();
        out.extend_from_slice(&text[..self.precision.map_or(text.len(), |limit| text.len().min(limit.into()))]);
        self.finish(out, start, None);
    }

    fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    fn write_sign(&self, out: &mut Vec<u8>, negative: bool) {
        if negative {
            out.push(b'-');
        } else if self.has(PLUS | SPACE) {
            out.push(if self.has(PLUS) { b'+' } else { b' ' });
        }
    }

    /// Sets the case and width of the field that begins at `start`. `zeros_at` is where zero padding may go.
    fn finish(&self, out: &mut Vec<u8>, start: usize, zeros_at: Option<usize>) {
        if self.letter.is_ascii_uppercase() {
            out[start..].make_ascii_uppercase();
        }
        let missing = usize::from(self.width).saturating_sub(out.len() - start);
        match zeros_at {
            _ if self.has(LEFT) => out.resize(out.len() + missing, b' '),
            Some(at) if self.has(ZERO) => insert(out, at, missing, b'0'),
            _ => insert(out, start, missing, b' '),
        }
    }
}

fn flag(byte: u8) -> u8 {
    match byte {
        b'-' => LEFT,
        b'+' => PLUS,
        b' ' => SPACE,
        b'#' => ALTERNATE,
        b'0' => ZERO,
        _ => 0,
    }
}

fn two_digits(text: &[u8]) -> (u8, &[u8]) {
    match text {
        [tens @ b'0'..=b'9', ones @ b'0'..=b'9', rest @ ..] => ((tens - b'0') * 10 + (ones - b'0'), rest),
        [ones @ b'0'..=b'9', rest @ ..] => (ones - b'0', rest),
        _ => (0, text),
    }
}

#[inline]
fn insert(out: &mut Vec<u8>, at: usize, count: usize, filler: u8) {
    if count > 0 {
        let end = out.len();
        out.resize(end + count, filler);
        out.copy_within(at..end, at + count);
        out[at..at + count].fill(filler);
    }
}

fn write_power_of_two_digits(out: &mut Vec<u8>, value: u64, bits: u32) {
    let digit = |index: u32| b"0123456789abcdef"[(value >> (bits * index)) as usize & ((1 << bits) - 1)];
    out.extend((0..(value | 1).ilog2() / bits + 1).rev().map(digit));
}

/// Appends a string literal that reads back as `text`.
pub fn write_string_literal(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'"');
    for (index, &byte) in text.iter().enumerate() {
        match byte {
            b'"' | b'\\' | b'\n' => out.extend([b'\\', byte]),
            _ if byte.is_ascii_control() => {
                let width = if text.get(index + 1).is_some_and(u8::is_ascii_digit) { 3 } else { 1 };
                write!(out, "\\{byte:0width$}").expect("a vector accepts every write");
            }
            _ => out.push(byte),
        }
    }
    out.push(b'"');
}

/// Appends an expression that reads back as exactly this number.
pub fn write_number_literal(out: &mut Vec<u8>, number: Number) {
    match number {
        // In decimal its magnitude would read as a float.
        Number::Int(i64::MIN) => out.extend_from_slice(b"0x8000000000000000"),
        Number::Int(integer) => number::write_integer(out, integer),
        Number::Float(f64::INFINITY) => out.extend_from_slice(b"1e9999"),
        Number::Float(f64::NEG_INFINITY) => out.extend_from_slice(b"-1e9999"),
        Number::Float(float) if float.is_nan() => out.extend_from_slice(b"(0/0)"),
        Number::Float(float) => {
            out.extend_from_slice(if float.is_sign_negative() { b"-0x" } else { b"0x" });
            number::write_magnitude(out, float, Notation::Hexadecimal, None, false);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn formatted(text: &str, value: f64) -> String {
        let mut out = Vec::new();
        match Conversion::parse(text.as_bytes()) {
            Err(error) => return error.to_string(),
            Ok((conversion, _)) => match conversion.operand {
                Operand::Integer => conversion.write_integer(&mut out, value as i64),
                Operand::Float(notation) => conversion.write_float(&mut out, value, notation),
                _ => conversion.write_text(&mut out, b"text"),
            },
        }
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn conversions_match_c() {
        for (text, value, expected) in [
            ("+06d", 42.0, "+00042"),
            ("06.3d", -7.0, "  -007"),
            (".d", 0.0, ""),
            ("#.o", 0.0, "0"),
            ("#08X", 255.0, "0X0000FF"),
            ("x", -1.0, "ffffffffffffffff"),
            ("-3c", 65.0, "A  "),
            ("010a", 1.0, "0x00001p+0"),
            ("06G", f64::NEG_INFINITY, "  -INF"),
            (" 08.2f", 1.005, " 0001.00"),
            ("5.2s", 0.0, "   te"),
            ("100d", 0.0, "invalid conversion specification: '%100d'"),
            ("05s", 0.0, "invalid conversion specification: '%05s'"),
            ("5", 0.0, "invalid conversion '%5' to 'format'"),
        ] {
            assert_eq!(formatted(text, value), expected, "%{text}");
        }
    }

    #[test]
    fn literals_escape_what_the_lexer_would_change() {
        let mut out = Vec::new();
        write_string_literal(&mut out, b"\"\r\x001\n");
        write_number_literal(&mut out, Number::Float(-0.5));
        assert_eq!(out, b"\"\\\"\\13\\0001\\\n\"-0x1p-1");
    }
}
