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

pub(super) struct Lexer<'a> {
    source: &'a [u8],
    at: usize,
    pub(super) strings: Strings<'a>,
    pub(super) token: Token,
    token_start: usize,
    /// The line on which the current token ends.
    pub(super) line: u32,
    /// The line on which the token before it ends.
    pub(super) last_line: u32,
    /// How many more tokens there is memory for.
    pub(super) tokens_left: usize,
}

impl<'a> Lexer<'a> {
    /// The first [`Lexer::advance`] reads the first token.
    pub(super) fn new(source: &'a [u8]) -> Self {
        Lexer {
            source,
            at: 0,
            strings: Strings::default(),
            token: Token::Eof,
            token_start: 0,
            line: 1,
            last_line: 1,
            tokens_left: usize::MAX,
        }
    }

    pub(super) fn advance(&mut self) -> Parsed<()> {
        self.last_line = self.line;
        self.tokens_left = self.tokens_left.checked_sub(1).ok_or_else(|| self.plain_error("not enough memory"))?;
        self.token = self.scan()?;
        Ok(())
    }

    /// Whether the token after the current name is `=`. As in PUC Lua, the name then counts as being on that token's line.
    pub(super) fn assignment_follows(&mut self) -> Parsed<bool> {
        self.skip_blanks()?;
        Ok(self.peek() == Some(b'=') && self.peek_at(1) != Some(b'='))
    }

    /// An error that quotes the current token.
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

    fn skip_while(&mut self, wanted: impl Fn(u8) -> bool) {
        self.at += self.source[self.at..].iter().take_while(|&&byte| wanted(byte)).count();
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

    fn skip_blanks(&mut self) -> Parsed<()> {
        loop {
            self.skip_white_space();
            if self.peek() != Some(b'-') || self.peek_at(1) != Some(b'-') {
                return Ok(());
            }
            self.at += 2;
            match self.long_bracket(b'[') {
                Some(level) => drop(self.long_text(level, "comment")?),
                None => self.skip_while(|byte| byte != b'\n' && byte != b'\r'),
            }
        }
    }

    fn scan(&mut self) -> Parsed<Token> {
        use Fixed::*;
        self.skip_blanks()?;
        self.token_start = self.at;
        let Some(byte) = self.peek() else { return Ok(Token::Eof) };
        if byte == b'['
            && let Some(level) = self.long_bracket(b'[')
        {
            let text = self.long_text(level, "string")?;
            return Ok(Token::String(self.strings.intern(with_plain_newlines(text))));
        }
        self.at += 1;
        Ok(Token::Fixed(match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b'_' => return Ok(self.word()),
            b'0'..=b'9' => return self.numeral(),
            b'.' if self.peek().is_some_and(|next| next.is_ascii_digit()) => return self.numeral(),
            b'"' | b'\'' => return self.quoted(byte),
            b'[' if self.peek() == Some(b'=') => {
                self.skip_while(|byte| byte == b'=');
                return Err(self.error_near("invalid long string delimiter", &self.source[self.token_start..self.at]));
            }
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

    fn word(&mut self) -> Token {
        self.skip_while(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let word = &self.source[self.token_start..self.at];
        Fixed::keyword(word).map_or_else(|| Token::Name(self.strings.intern(word)), Token::Fixed)
    }

    /// Reads anything that looks like a numeral, so that `3x` is one malformed token.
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
            self.skip_while(|byte| !matches!(byte, b']' | b'\n' | b'\r'));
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
                    return Ok(Token::String(self.strings.intern(decoded)));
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
