//! Editors save the same program in many ways, and every language should read them all.
//!
//! A byte-order mark is followed and dropped, so marked UTF-16 becomes UTF-8; bytes with no mark pass unchanged. A `#!`
//! line is emptied, and its line break stays so that line numbers hold. Line endings are left to the lexer, because they
//! can be part of a string.

use std::io::{self, Read};
use std::path::Path;
use std::{fmt, fs};

use encoding_rs_io::DecodeReaderBytesBuilder;

/// Bytes of UTF-16 that are decoded at a time. Other text does not pass through this buffer.
const DECODER_BUFFER: usize = 1024;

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
        Self::read_within(path, usize::MAX)
    }

    /// [`Source::read`], which gives up once the text has more than `limit` bytes.
    pub fn read_within(path: impl AsRef<Path>, limit: usize) -> Result<Self, SourceError> {
        let name = path.as_ref().display().to_string();
        match fs::File::open(&path) {
            Ok(file) => Self::from_reader_within(name, file, limit),
            // Windows calls it a denial of permission.
            Err(_) if path.as_ref().is_dir() => {
                Err(SourceError { name, cause: SourceFault::Io(io::ErrorKind::IsADirectory.into()) })
            }
            Err(error) => Err(SourceError { name, cause: SourceFault::Io(error) }),
        }
    }

    /// Reads a stream, such as standard input, to its end.
    pub fn from_reader(name: impl Into<String>, reader: impl Read) -> Result<Self, SourceError> {
        Self::from_reader_within(name, reader, usize::MAX)
    }

    /// [`Source::from_reader`], which gives up once the text has more than `limit` bytes.
    pub fn from_reader_within(name: impl Into<String>, reader: impl Read, limit: usize) -> Result<Self, SourceError> {
        let (name, mut text) = (name.into(), Vec::new());
        let read = (DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true))
            .build_with_buffer(reader, [0; DECODER_BUFFER])
            .and_then(|decoder| decoder.take((limit as u64).saturating_add(1)).read_to_end(&mut text));
        match read {
            Err(error) => return Err(SourceError { name, cause: SourceFault::Io(error) }),
            Ok(length) if length > limit => return Err(SourceError { name, cause: SourceFault::TooLarge }),
            Ok(_) => {}
        }
        if text.starts_with(b"#!") {
            text.drain(..text.iter().take_while(|byte| !matches!(byte, b'\n' | b'\r')).count());
        }
        Ok(Self { name, text })
    }

    /// Takes the contents of a file.
    pub fn decode(name: impl Into<String>, bytes: Vec<u8>) -> Result<Self, SourceError> {
        Self::from_reader(name, &bytes[..])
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
    /// The text is longer than the reader's limit.
    TooLarge,
}

impl fmt::Display for SourceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot read '{}': ", self.name.replace('\n', "\\n"))?;
        match &self.cause {
            SourceFault::TooLarge => f.write_str("it is too large"),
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

/// UTF-8 text that arrives in pieces, less the start of a character that the next piece will end.
#[doc(hidden)]
pub fn without_cut_character(bytes: &[u8]) -> &[u8] {
    let last = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let is_cut = str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
    &bytes[..bytes.len() - if is_cut { last.len() } else { 0 }]
}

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
    fn the_mark_alone_decides_the_encoding() {
        let text = "print '\u{65E5}\u{1F600}';".repeat(500);
        for unit in [u16::to_le_bytes, u16::to_be_bytes] {
            let wide: Vec<u8> = format!("\u{FEFF}{text}").encode_utf16().flat_map(unit).collect();
            assert_eq!(decode(&wide).unwrap(), text.as_bytes());
            assert_eq!(decode(&wide[2..]).unwrap(), wide[2..]);
            assert_eq!(decode(&wide[..2]).unwrap(), b"");
        }
        assert_eq!(decode(b"\xEF\xBB\xBF'\xE9'").unwrap(), b"'\xE9'");
        for short in [&b""[..], b"\xFF", b"\xEF\xBB", b"x"] {
            assert_eq!(decode(short).unwrap(), short);
        }
    }

    #[test]
    fn an_endless_source_ends_at_the_limit() {
        let error = Source::from_reader_within("a", io::repeat(b' '), 1000).unwrap_err();
        assert_eq!(error.to_string(), "cannot read 'a': it is too large");
        assert_eq!(Source::from_reader_within("a", &b"abc"[..], 3).unwrap().text(), b"abc");
    }

    #[test]
    fn a_missing_file_and_a_directory_are_told_apart() {
        let message = |path| Source::read(path).unwrap_err().to_string();
        assert_eq!(message("no/such.txt"), "cannot read 'no/such.txt': no such file");
        assert_eq!(message("."), "cannot read '.': it is a directory");
    }
}
