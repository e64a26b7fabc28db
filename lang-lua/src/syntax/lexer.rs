//! Cuts source bytes into tokens.
//!
//! A message quotes the token as far as it was read, with its escapes already decoded, because programs match on
//! PUC Lua's wording.

use std::borrow::Cow;

use super::strings::Strings;
use super::token::{Fixed, Token};
use super::{Parsed, SyntaxError};
use crate::number::{self, Number};

/// The largest code point of a `\u{...}` escape.
const MAX_CODE_POINT: u32 = 0x7FFF_FFFF;

/// Any integer of this many digits fits.
const MAX_SAFE_DIGITS: usize = 18;

/// Whether each byte can be part of a name.
static IN_NAME: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0u8);
    while byte.is_ascii() {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
        byte += 1;
    }
    table
};

pub(super) struct Lexer<'a> {
    source: &'a [u8],
    pub(super) at: usize,
    pub(super) strings: Strings,
    pub(super) token: Token,
    pub(super) token_start: usize,
    /// Where the token before it ends.
    pub(super) last_end: usize,
    /// The line on which the current token ends.
    pub(super) line: u32,
    /// The line on which the token before it ends.
    pub(super) last_line: u32,
}

impl<'a> Lexer<'a> {
    /// The first [`Lexer::advance`] reads the first token.
    pub(super) fn new(source: &'a [u8]) -> Self {
        Lexer {
            source,
            at: 0,
            strings: Strings::for_source_of(source.len()),
            token: Token::Eof,
            token_start: 0,
            last_end: 0,
            line: 1,
            last_line: 1,
        }
    }

    #[inline(never)]
    pub(super) fn advance(&mut self) -> Parsed<()> {
        (self.last_line, self.last_end) = (self.line, self.at);
        self.token = self.scan()?;
        Ok(())
    }

    /// Whether the token after the current name is `=`. As in PUC Lua, the name then counts as being on that token's line.
    pub(super) fn assignment_follows(&mut self) -> Parsed<bool> {
        Ok(self.skip_blanks()? == Some(b'=') && self.peek_at(1) != Some(b'='))
    }

    /// An error that quotes the current token.
    #[cold]
    pub(super) fn error(&self, message: &str) -> Box<SyntaxError> {
        let raw = &self.source[self.token_start..self.at];
        match self.token {
            Token::Eof => self.error_at_end(message),
            Token::Stray(0) => self.plain_error(message),
            Token::Stray(byte) if !byte.is_ascii_graphic() => {
                self.error_near(message, format!("<\\{byte}>").as_bytes())
            }
            Token::String(id) => {
                let delimiter =
                    if raw[0] == b'[' { 2 + raw[1..].iter().take_while(|&&b| b == b'=').count() } else { 1 };
                let text = [&raw[..delimiter], self.strings.text(id), &raw[raw.len() - delimiter..]].concat();
                self.error_near(message, &text)
            }
            Token::Name(id) => self.error_near(message, self.strings.text(id)),
            _ => self.error_near(message, raw),
        }
    }

    pub(super) fn plain_error(&self, message: &str) -> Box<SyntaxError> {
        Box::new(SyntaxError { line: self.line, message: message.into() })
    }

    fn error_at_end(&self, message: &str) -> Box<SyntaxError> {
        self.plain_error(&format!("{message} near <eof>"))
    }

    fn error_near(&self, message: &str, text: &[u8]) -> Box<SyntaxError> {
        let text = text.split(|&byte| byte == 0).next().unwrap_or_default();
        Box::new(SyntaxError { line: self.line, message: [message.as_bytes(), b" near '", text, b"'"].concat() })
    }

    fn peek(&self) -> Option<u8> {
        self.peek_at(0)
    }

    fn peek_at(&self, ahead: usize) -> Option<u8> {
        self.source.get(self.at + ahead).copied()
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    #[inline(always)]
    fn skip_while(&mut self, wanted: impl Fn(u8) -> bool) {
        let mut at = self.at;
        while self.source.get(at).is_some_and(|&byte| wanted(byte)) {
            at += 1;
        }
        self.at = at;
    }

    /// `found` is an offset from here. With none, skips to the end.
    fn skip_to(&mut self, found: Option<usize>) {
        self.at = found.map_or(self.source.len(), |offset| self.at + offset);
    }

    /// Skips one of LF, CR, CRLF and LFCR.
    fn skip_newline(&mut self) {
        let other = if self.peek() == Some(b'\n') { b'\r' } else { b'\n' };
        self.at += 1;
        self.eat(other);
        self.line = self.line.saturating_add(1);
    }

    fn skip_white_space(&mut self) {
        loop {
            match self.peek() {
                Some(b'\n' | b'\r') => self.skip_newline(),
                Some(b' ' | b'\t' | 0x0B | 0x0C) => self.at += 1,
                _ => return,
            }
        }
    }

    /// Gives the byte that follows.
    #[inline(always)]
    fn skip_blanks(&mut self) -> Parsed<Option<u8>> {
        loop {
            self.skip_while(|byte| byte == b' ');
            match self.peek() {
                Some(b'-') if self.peek_at(1) == Some(b'-') => self.skip_comment()?,
                Some(byte) if byte > b' ' => return Ok(Some(byte)),
                Some(b'\n' | b'\r') => self.skip_newline(),
                Some(b'\t' | 0x0B | 0x0C) => self.at += 1,
                other => return Ok(other),
            }
        }
    }

    #[inline(never)]
    fn skip_comment(&mut self) -> Parsed<()> {
        self.at += 2;
        match self.long_bracket(b'[') {
            Some(level) => drop(self.long_text(level, "comment")?),
            None => self.skip_to(memchr::memchr2(b'\n', b'\r', &self.source[self.at..])),
        }
        Ok(())
    }

    #[inline(never)]
    fn long_string(&mut self) -> Parsed<Token> {
        self.at = self.token_start;
        let Some(level) = self.long_bracket(b'[') else {
            self.at += 1;
            self.skip_while(|byte| byte == b'=');
            return Err(self.error_near("invalid long string delimiter", &self.source[self.token_start..self.at]));
        };
        let text = self.long_text(level, "string")?;
        Ok(Token::String(self.strings.intern(&with_plain_newlines(text))))
    }

    #[inline(always)]
    fn scan(&mut self) -> Parsed<Token> {
        use Fixed::*;
        let next = self.skip_blanks()?;
        self.token_start = self.at;
        let Some(byte) = next else { return Ok(Token::Eof) };
        self.at += 1;
        Ok(Token::Fixed(match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b'_' => return Ok(self.word()),
            b'0'..=b'9' => return self.digits(byte),
            b'.' if self.peek().is_some_and(|next| next.is_ascii_digit()) => return self.numeral(),
            b'"' | b'\'' => return self.quoted(byte),
            b'[' if matches!(self.peek(), Some(b'[' | b'=')) => return self.long_string(),
            b'.' if !self.eat(b'.') => Dot,
            b'.' if self.eat(b'.') => Ellipsis,
            b'.' => Concat,
            b'=' if self.eat(b'=') => Equal,
            b'=' => Assign,
            b'<' if self.eat(b'=') => LessEqual,
            b'<' if self.eat(b'<') => ShiftLeft,
            b'<' => Less,
            b'>' if self.eat(b'=') => GreaterEqual,
            b'>' if self.eat(b'>') => ShiftRight,
            b'>' => Greater,
            b'/' if self.eat(b'/') => DoubleSlash,
            b'/' => Slash,
            b'~' if self.eat(b'=') => NotEqual,
            b'~' => Tilde,
            b':' if self.eat(b':') => DoubleColon,
            b':' => Colon,
            b'+' => Plus,
            b'-' => Minus,
            b'*' => Star,
            b'%' => Percent,
            b'^' => Caret,
            b'#' => Hash,
            b'&' => Ampersand,
            b'|' => Bar,
            b'(' => OpenParen,
            b')' => CloseParen,
            b'{' => OpenBrace,
            b'}' => CloseBrace,
            b'[' => OpenBracket,
            b']' => CloseBracket,
            b';' => Semicolon,
            b',' => Comma,
            _ => return Ok(Token::Stray(byte)),
        }))
    }

    #[inline(always)]
    fn word(&mut self) -> Token {
        self.skip_while(|byte| IN_NAME[usize::from(byte)]);
        let word = &self.source[self.token_start..self.at];
        Fixed::keyword(word).map_or_else(|| Token::Name(self.strings.intern(word)), Token::Fixed)
    }

    /// Most numerals are a few digits.
    #[inline(always)]
    fn digits(&mut self, first: u8) -> Parsed<Token> {
        let mut int = i64::from(first - b'0');
        for (length, &byte) in self.source[self.at..].iter().enumerate().take(MAX_SAFE_DIGITS) {
            if byte.is_ascii_digit() {
                int = int.wrapping_mul(10).wrapping_add(i64::from(byte - b'0'));
            } else if byte == b'.' || IN_NAME[usize::from(byte)] {
                break;
            } else {
                self.at += length;
                return Ok(Token::Int(int));
            }
        }
        self.numeral()
    }

    /// Reads anything that looks like a numeral, so that `3x` is one malformed token.
    #[inline(never)]
    fn numeral(&mut self) -> Parsed<Token> {
        let is_hex = self.source[self.token_start] == b'0' && (self.eat(b'x') || self.eat(b'X'));
        let exponent = if is_hex { b'p' } else { b'e' };
        while let Some(byte) = self.peek() {
            if byte.to_ascii_lowercase() == exponent {
                self.at += 1 + usize::from(matches!(self.peek_at(1), Some(b'+' | b'-')));
            } else if byte.is_ascii_hexdigit() || byte == b'.' {
                self.at += 1;
            } else {
                self.at += usize::from(byte.is_ascii_alphabetic() || byte == b'_');
                break;
            }
        }
        let text = &self.source[self.token_start..self.at];
        match number::parse(text) {
            Some(Number::Int(int)) => Ok(Token::Int(int)),
            Some(Number::Float(float)) => Ok(Token::Float(float)),
            None => Err(self.error_near("malformed number", text)),
        }
    }

    /// The number of `=` in the long bracket that starts here, if one does.
    fn long_bracket(&self, bracket: u8) -> Option<usize> {
        let rest = self.source[self.at..].strip_prefix(&[bracket])?;
        let level = rest.iter().take_while(|&&byte| byte == b'=').count();
        (rest.get(level) == Some(&bracket)).then_some(level)
    }

    fn long_text(&mut self, level: usize, what: &str) -> Parsed<&'a [u8]> {
        let first_line = self.line;
        self.at += level + 2;
        if matches!(self.peek(), Some(b'\n' | b'\r')) {
            self.skip_newline();
        }
        let start = self.at;
        loop {
            self.skip_to(memchr::memchr3(b']', b'\n', b'\r', &self.source[self.at..]));
            match self.peek() {
                None => {
                    return Err(self.error_at_end(&format!("unfinished long {what} (starting at line {first_line})")));
                }
                Some(b']') if self.long_bracket(b']') == Some(level) => break,
                Some(b']') => self.at += 1,
                Some(_) => self.skip_newline(),
            }
        }
        let text = &self.source[start..self.at];
        self.at += level + 2;
        Ok(text)
    }

    #[inline(never)]
    fn quoted(&mut self, quote: u8) -> Parsed<Token> {
        let mut decoded = Vec::new();
        loop {
            let start = self.at;
            self.skip_while(|byte| byte != quote && !matches!(byte, b'\\' | b'\n' | b'\r'));
            let plain = &self.source[start..self.at];
            if decoded.is_empty() && self.eat(quote) {
                return Ok(Token::String(self.strings.intern(plain)));
            }
            decoded.extend_from_slice(plain);
            let escape_start = self.at;
            match self.peek() {
                None => return Err(self.error_at_end("unfinished string")),
                Some(b'\n' | b'\r') => {
                    return Err(self.error_near("unfinished string", &[&[quote], &decoded[..]].concat()));
                }
                Some(b'\\') => {
                    if let Err(message) = self.escape(&mut decoded) {
                        let escape = &self.source[escape_start..self.source.len().min(self.at + 1)];
                        return Err(self.error_near(message, &[&[quote], &decoded[..], escape].concat()));
                    }
                }
                Some(_) => {
                    self.at += 1;
                    return Ok(Token::String(self.strings.intern(&decoded)));
                }
            }
        }
    }

    /// Decodes the escape that starts here. On failure the offending byte is the next one.
    fn escape(&mut self, decoded: &mut Vec<u8>) -> Result<(), &'static str> {
        self.at += 1;
        let Some(letter) = self.peek() else { return Ok(()) };
        if let Some(index) = b"abfnrtv\\\"'".iter().position(|&known| known == letter) {
            self.at += 1;
            decoded.push(b"\x07\x08\x0C\n\r\t\x0B\\\"'"[index]);
        } else if letter == b'\n' || letter == b'\r' {
            self.skip_newline();
            decoded.push(b'\n');
        } else if self.eat(b'z') {
            self.skip_white_space();
        } else if self.eat(b'x') {
            let byte = self.hex_digit()? << 4 | self.hex_digit()?;
            decoded.push(byte as u8);
        } else if self.eat(b'u') {
            push_utf8(decoded, self.code_point()?);
        } else if letter.is_ascii_digit() {
            let digits = self.source[self.at..].iter().take(3).take_while(|byte| byte.is_ascii_digit());
            let (length, value) =
                digits.fold((0, 0), |(n, value), digit| (n + 1, value * 10 + u32::from(digit - b'0')));
            self.at += length;
            decoded.push(u8::try_from(value).map_err(|_| "decimal escape too large")?);
        } else {
            return Err("invalid escape sequence");
        }
        Ok(())
    }

    fn hex_digit(&mut self) -> Result<u32, &'static str> {
        let digit = self.peek().and_then(|byte| char::from(byte).to_digit(16)).ok_or("hexadecimal digit expected")?;
        self.at += 1;
        Ok(digit)
    }

    fn code_point(&mut self) -> Result<u32, &'static str> {
        if !self.eat(b'{') {
            return Err("missing '{'");
        }
        let mut code = self.hex_digit()?;
        while self.peek().is_some_and(|byte| byte.is_ascii_hexdigit()) {
            if code > MAX_CODE_POINT >> 4 {
                return Err("UTF-8 value too large");
            }
            code = code << 4 | self.hex_digit()?;
        }
        if self.eat(b'}') { Ok(code) } else { Err("missing '}'") }
    }
}

/// Encodes in the original UTF-8, which has up to six bytes and allows surrogates.
fn push_utf8(text: &mut Vec<u8>, code: u32) {
    if code < 0x80 {
        return text.push(code as u8);
    }
    let trailing = (code.ilog2() - 1) / 5;
    text.push((0xFF80_u32 >> trailing) as u8 | (code >> (6 * trailing)) as u8);
    text.extend((0..trailing).rev().map(|index| 0x80 | (code >> (6 * index)) as u8 & 0x3F));
}

fn with_plain_newlines(text: &[u8]) -> Cow<'_, [u8]> {
    if !text.contains(&b'\r') {
        return Cow::Borrowed(text);
    }
    let mut plain = Vec::with_capacity(text.len());
    let mut rest = text;
    loop {
        let (byte, tail) = match rest {
            [] => return Cow::Owned(plain),
            [b'\r', b'\n', tail @ ..] | [b'\n', b'\r', tail @ ..] | [b'\r', tail @ ..] => (b'\n', tail),
            [byte, tail @ ..] => (*byte, tail),
        };
        plain.push(byte);
        rest = tail;
    }
}
