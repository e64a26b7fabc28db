//! The format strings of `string.pack`: which fields they name, how each is aligned, and how integers are laid out.

use std::fmt;

/// The widest integer field, in bytes.
const MAX_INTEGER_SIZE: usize = 16;
/// What `!` alone asks for: the alignment of C's widest scalar that Lua knows.
const NATIVE_ALIGNMENT: usize = 8;
/// The largest size that a format may name or add up to, as in PUC Lua.
pub const MAX_SIZE: usize = i32::MAX as usize;

#[derive(Debug, PartialEq, Eq)]
pub enum PackError {
    SizeOutOfLimits(usize),
    InvalidOption(u8),
    MissingSize,
    InvalidAlignmentOption,
    AlignmentNotPowerOfTwo,
    DoesNotFit(usize),
}

impl PackError {
    /// Whether Lua reports it as a bad first argument.
    pub fn blames_format(&self) -> bool {
        matches!(self, Self::InvalidAlignmentOption | Self::AlignmentNotPowerOfTwo)
    }
}

impl fmt::Display for PackError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SizeOutOfLimits(size) => write!(out, "integral size ({size}) out of limits [1,{MAX_INTEGER_SIZE}]"),
            Self::InvalidOption(byte) => write!(out, "invalid format option '{}'", char::from(*byte)),
            Self::MissingSize => write!(out, "missing size for format option 'c'"),
            Self::InvalidAlignmentOption => write!(out, "invalid next option for option 'X'"),
            Self::AlignmentNotPowerOfTwo => write!(out, "format asks for alignment not power of 2"),
            Self::DoesNotFit(size) => write!(out, "{size}-byte integer does not fit into Lua Integer"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Signed,
    Unsigned,
    Float,
    FixedString,
    /// A string after its length. The field's size is that of the length.
    CountedString,
    TerminatedString,
    /// Zero bytes that stand for no value.
    Padding,
}

#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub kind: Kind,
    pub size: usize,
    /// The bytes before it that align it.
    pub padding: usize,
    little_endian: bool,
}

/// A format string being read.
pub struct Layout<'a> {
    rest: &'a [u8],
    little_endian: bool,
    max_alignment: usize,
}

impl<'a> Layout<'a> {
    pub fn new(format: &'a [u8]) -> Self {
        let end = format.iter().position(|&byte| byte == 0).unwrap_or(format.len());
        Self { rest: &format[..end], little_endian: cfg!(target_endian = "little"), max_alignment: 1 }
    }

    /// The next field, given the offset at which the previous one ended.
    pub fn next_field(&mut self, offset: usize) -> Result<Option<Field>, PackError> {
        let Some(&letter) = self.rest.split_off_first() else { return Ok(None) };
        let (kind, size) = self.option(letter)?;
        let wanted = match kind {
            _ if letter == b'X' => self.alignment_of_next()?,
            Kind::FixedString => 1,
            _ => size.max(1),
        };
        let alignment = wanted.min(self.max_alignment);
        if !alignment.is_power_of_two() {
            return Err(PackError::AlignmentNotPowerOfTwo);
        }
        let padding = offset.wrapping_neg() & (alignment - 1);
        Ok(Some(Field { kind, size, padding, little_endian: self.little_endian }))
    }

    fn alignment_of_next(&mut self) -> Result<usize, PackError> {
        let letter = *self.rest.split_off_first().ok_or(PackError::InvalidAlignmentOption)?;
        match self.option(letter)? {
            (Kind::FixedString, _) | (_, 0) => Err(PackError::InvalidAlignmentOption),
            (_, size) => Ok(size),
        }
    }

    fn option(&mut self, letter: u8) -> Result<(Kind, usize), PackError> {
        let integer = if letter.is_ascii_lowercase() { Kind::Signed } else { Kind::Unsigned };
        match letter {
            b'b' | b'B' => return Ok((integer, 1)),
            b'h' | b'H' => return Ok((integer, 2)),
            b'i' | b'I' => return Ok((integer, self.integer_size(4)?)),
            b'l' | b'L' => return Ok((integer, size_of::<std::ffi::c_long>())),
            b'j' | b'J' | b'T' => return Ok((integer, 8)),
            b'f' => return Ok((Kind::Float, 4)),
            b'd' | b'n' => return Ok((Kind::Float, 8)),
            b'c' => return Ok((Kind::FixedString, self.number().ok_or(PackError::MissingSize)?)),
            b's' => return Ok((Kind::CountedString, self.integer_size(8)?)),
            b'z' => return Ok((Kind::TerminatedString, 0)),
            b'x' => return Ok((Kind::Padding, 1)),
            b'X' | b' ' => {}
            b'<' => self.little_endian = true,
            b'>' => self.little_endian = false,
            b'=' => self.little_endian = cfg!(target_endian = "little"),
            b'!' => self.max_alignment = self.integer_size(NATIVE_ALIGNMENT)?,
            _ => return Err(PackError::InvalidOption(letter)),
        }
        Ok((Kind::Padding, 0))
    }

    /// Digits that could take the number past [`MAX_SIZE`] are left, to be refused as options.
    fn number(&mut self) -> Option<usize> {
        let mut value = None;
        while let [digit @ b'0'..=b'9', rest @ ..] = self.rest
            && value.unwrap_or(0) <= (MAX_SIZE - 9) / 10
        {
            value = Some(value.unwrap_or(0) * 10 + usize::from(digit - b'0'));
            self.rest = rest;
        }
        value
    }

    fn integer_size(&mut self, default: usize) -> Result<usize, PackError> {
        match self.number().unwrap_or(default) {
            size @ 1..=MAX_INTEGER_SIZE => Ok(size),
            size => Err(PackError::SizeOutOfLimits(size)),
        }
    }
}

impl Field {
    /// Whether an integer, or a counted string's length, survives packing.
    pub fn holds(&self, integer: i64) -> bool {
        let bits = 8 * self.size;
        match self.kind {
            _ if bits >= 64 => true,
            Kind::Signed => matches!(integer >> (bits - 1), 0 | -1),
            _ => integer >> bits == 0,
        }
    }

    pub fn write_integer(&self, out: &mut Vec<u8>, integer: i64) {
        let wide = if self.kind == Kind::Signed { i128::from(integer) } else { i128::from(integer as u64) };
        if self.little_endian {
            out.extend_from_slice(&wide.to_le_bytes()[..self.size]);
        } else {
            out.extend_from_slice(&wide.to_be_bytes()[MAX_INTEGER_SIZE - self.size..]);
        }
    }

    pub fn write_float(&self, out: &mut Vec<u8>, float: f64) {
        self.write_integer(out, if self.size == 4 { (float as f32).to_bits().into() } else { float.to_bits() as i64 });
    }

    /// `bytes` has the field's size.
    pub fn read_integer(&self, bytes: &[u8]) -> Result<i64, PackError> {
        let (bits, unused) = (self.read_bits(bytes), 8 * (MAX_INTEGER_SIZE - self.size));
        let integer = match self.kind {
            Kind::Signed => i64::try_from((bits << unused) as i128 >> unused),
            _ => u64::try_from(bits).map(|unsigned| unsigned as i64),
        };
        integer.map_err(|_| PackError::DoesNotFit(self.size))
    }

    pub fn read_float(&self, bytes: &[u8]) -> f64 {
        let bits = self.read_bits(bytes);
        if self.size == 4 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
    }

    fn read_bits(&self, bytes: &[u8]) -> u128 {
        let append = |bits: u128, &byte: &u8| bits << 8 | u128::from(byte);
        if self.little_endian { bytes.iter().rev().fold(0, append) } else { bytes.iter().fold(0, append) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn last_field(format: &str) -> Result<(Field, usize), PackError> {
        let (mut layout, mut offset, mut last) = (Layout::new(format.as_bytes()), 0, None);
        while let Some(field) = layout.next_field(offset)? {
            offset += field.padding + field.size;
            last = Some(field);
        }
        Ok((last.unwrap(), offset))
    }

    #[test]
    fn aligns_only_when_asked() {
        for (format, size) in [("bd", 9), ("!bd", 16), ("!2bi4", 6), ("!bXi4", 4), ("!bc8", 9)] {
            assert_eq!(last_field(format).unwrap().1, size, "{format}");
        }
        assert_eq!(last_field("!4i3").unwrap_err(), PackError::AlignmentNotPowerOfTwo);
        assert_eq!(last_field("Xz").unwrap_err(), PackError::InvalidAlignmentOption);
    }

    #[test]
    fn integers_extend_by_their_sign() {
        let (field, mut bytes) = (last_field(">i9").unwrap().0, Vec::new());
        field.write_integer(&mut bytes, -2);
        assert_eq!(bytes, b"\xff\xff\xff\xff\xff\xff\xff\xff\xfe");
        assert_eq!(field.read_integer(&bytes), Ok(-2));
        assert_eq!(last_field(">I9").unwrap().0.read_integer(&bytes), Err(PackError::DoesNotFit(9)));
        let byte = last_field("b").unwrap().0;
        assert_eq!([-129, -128, 127, 128].map(|integer| byte.holds(integer)), [false, true, true, false]);
    }
}
