//! Editors save the same program in many ways, and every language should read them all.
//!
//! A UTF-8 byte-order mark is dropped. A `#!` line is emptied, and its line break stays so that line numbers hold.
//! UTF-16 and UTF-32 are refused by name, since a lexer could only complain of a stray character. Line endings are
//! left to the lexer, because they can be part of a string.

use std::io::{self, Read};
use std::path::Path;
use std::{fmt, fs};

const UTF8_MARK: &[u8] = b"\xEF\xBB\xBF";

/// Bytes examined to recognise a wide encoding that has no byte-order mark.
const SNIFFED_BYTES: usize = 64;

/// The text of a program, ready for a lexer, and the name that messages give it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    name: String,
    text: Vec<u8>,
}

impl Source {
    /// Takes the text as it is: for a string of the host, or a line of a REPL.
    pub fn new(name: impl Into<String>, text: impl Into<Vec<u8>>) -> Self {
        Self { name: name.into(), text: text.into() }
    }

    /// Reads a file. Its name is the path as given.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, SourceError> {
        let name = path.as_ref().display().to_string();
        match fs::File::open(path) {
            Ok(file) => Self::from_reader(name, file),
            Err(error) => Err(SourceError { name, cause: SourceFault::Io(error) }),
        }
    }

    /// Reads a stream, such as standard input, to its end.
    pub fn from_reader(name: impl Into<String>, mut reader: impl Read) -> Result<Self, SourceError> {
        let mut bytes = Vec::new();
        match reader.read_to_end(&mut bytes) {
            Ok(_) => Self::decode(name, bytes),
            Err(error) => Err(SourceError { name: name.into(), cause: SourceFault::Io(error) }),
        }
    }

    /// Takes the contents of a file.
    pub fn decode(name: impl Into<String>, mut bytes: Vec<u8>) -> Result<Self, SourceError> {
        if let Some(encoding) = wide_encoding(&bytes) {
            return Err(SourceError { name: name.into(), cause: SourceFault::Encoding(encoding) });
        }
        let mut start = if bytes.starts_with(UTF8_MARK) { UTF8_MARK.len() } else { 0 };
        if bytes[start..].starts_with(b"#!") {
            start += bytes[start..].iter().take_while(|byte| !matches!(byte, b'\n' | b'\r')).count();
        }
        bytes.drain(..start);
        Ok(Self::new(name, bytes))
    }

    /// The name that messages give this source.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The text. It need not be UTF-8: guest strings are bytes.
    pub fn text(&self) -> &[u8] {
        &self.text
    }
}

/// Names the encoding of UTF-16 or UTF-32 text.
///
/// With no mark, the evidence is that a program is mostly ASCII, so most units have one byte that is not zero, and
/// always the same one.
fn wide_encoding(bytes: &[u8]) -> Option<&'static str> {
    const ENCODINGS: [(&str, &[u8], usize); 4] = [
        ("UTF-32LE", b"\xFF\xFE\0\0", 0),
        ("UTF-32BE", b"\0\0\xFE\xFF", 3),
        ("UTF-16LE", b"\xFF\xFE", 0),
        ("UTF-16BE", b"\xFE\xFF", 1),
    ];
    let is_mostly_ascii = |width: usize, low: usize| {
        let is_ascii = |unit: &&[u8]| {
            unit.iter().enumerate().all(|(at, byte)| match at == low {
                true => byte.is_ascii_graphic() || byte.is_ascii_whitespace(),
                false => *byte == 0,
            })
        };
        let units = bytes[..bytes.len().min(SNIFFED_BYTES)].chunks_exact(width);
        // A leading comment may be in any script, but what opens it is ASCII.
        let opens_in_ascii = units.clone().take(2).filter(is_ascii).count() == 2;
        opens_in_ascii || (units.len() > 1 && units.clone().filter(is_ascii).count() * 4 > units.len() * 3)
    };
    let marked = ENCODINGS.iter().find(|(_, mark, _)| bytes.starts_with(mark));
    let found = marked.or_else(|| ENCODINGS.iter().find(|(_, mark, low)| is_mostly_ascii(mark.len(), *low)));
    found.map(|(name, ..)| *name)
}

/// Why a source could not be read. It displays as one line.
#[derive(Debug)]
pub struct SourceError {
    /// The name of the source.
    pub name: String,
    /// What went wrong.
    pub cause: SourceFault,
}

/// What went wrong in reading a source.
#[derive(Debug)]
pub enum SourceFault {
    /// The system refused.
    Io(io::Error),
    /// The text is in this wide encoding.
    Encoding(&'static str),
}

impl fmt::Display for SourceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot read '{}': ", self.name.replace('\n', "\\n"))?;
        match &self.cause {
            SourceFault::Encoding(encoding) => write!(f, "it is {encoding} text; save it as UTF-8"),
            SourceFault::Io(error) => match error.kind() {
                io::ErrorKind::NotFound => f.write_str("no such file"),
                io::ErrorKind::IsADirectory => f.write_str("it is a directory"),
                io::ErrorKind::PermissionDenied => f.write_str("permission denied"),
                _ => error.fmt(f),
            },
        }
    }
}

impl std::error::Error for SourceError {}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(bytes: &[u8]) -> Result<Vec<u8>, String> {
        Source::decode("a", bytes.to_vec()).map(|source| source.text).map_err(|error| error.to_string())
    }

    #[test]
    fn the_mark_and_the_interpreter_line_go_but_no_line_break_does() {
        assert_eq!(decode(b"\xEF\xBB\xBFx").unwrap(), b"x");
        assert_eq!(decode(b"\xEF\xBB\xBF#!/bin/perigord\r\nx").unwrap(), b"\r\nx");
        assert_eq!(decode(b"#!/bin/perigord\rx").unwrap(), b"\rx");
        assert_eq!(decode(b"#!").unwrap(), b"");
        assert_eq!(decode(b"x = '\0\xE9'").unwrap(), b"x = '\0\xE9'");
    }

    #[test]
    fn wide_encodings_are_named_with_or_without_a_mark() {
        for text in ["\u{FEFF}print 1;", "print 1;", "//\u{65E5}\u{672C}\u{8A9E}\u{306E}\u{6CE8}\u{91C8}"] {
            let encoded: [(_, Vec<u8>); 4] = [
                ("UTF-16LE", text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
                ("UTF-16BE", text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
                ("UTF-32LE", text.chars().map(u32::from).flat_map(u32::to_le_bytes).collect()),
                ("UTF-32BE", text.chars().map(u32::from).flat_map(u32::to_be_bytes).collect()),
            ];
            for (name, bytes) in encoded {
                assert_eq!(decode(&bytes), Err(format!("cannot read 'a': it is {name} text; save it as UTF-8")));
            }
        }
    }

    #[test]
    fn a_missing_file_and_a_directory_are_told_apart() {
        let message = |path| Source::read(path).unwrap_err().to_string();
        assert_eq!(message("no/such.lox"), "cannot read 'no/such.lox': no such file");
        assert_eq!(message("."), "cannot read '.': it is a directory");
    }
}
