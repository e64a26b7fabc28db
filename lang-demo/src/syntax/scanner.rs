//! Cuts text into tokens. A line ends with LF, CRLF or CR.

use super::error::{Place, StaticError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Kind {
    LeftParen, RightParen, LeftBrace, RightBrace, Comma, Dot, Semicolon,
    Minus, Plus, Slash, Star, Bang, Equal,
    BangEqual, EqualEqual, Greater, GreaterEqual, Less, LessEqual,
    Identifier, String, Number,
    And, Class, Else, False, For, Fun, If, Nil, Or, Print, Return, Super, This, True, Var, While,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'s> {
    pub kind: Kind,
    pub bytes: &'s [u8],
    pub offset: usize,
    /// The line on which it ends.
    pub line: u32,
}

impl<'s> Token<'s> {
    /// The text of any token but a string, which need not be UTF-8.
    pub fn text(&self) -> &'s str {
        str::from_utf8(self.bytes).expect("only strings hold anything but ASCII")
    }

    /// The contents of a string. Its line breaks are LF however the file was saved.
    pub fn string_value(&self) -> Vec<u8> {
        let inside = &self.bytes[1..self.bytes.len() - 1];
        let kept = (0..inside.len()).filter(|&at| !inside[at..].starts_with(b"\r\n"));
        kept.map(|at| if inside[at] == b'\r' { b'\n' } else { inside[at] }).collect()
    }
}

#[derive(Clone)]
pub struct Scanner<'s> {
    text: &'s [u8],
    at: usize,
    line: u32,
}

impl<'s> Scanner<'s> {
    pub fn new(text: &'s [u8]) -> Self {
        Self { text, at: 0, line: 1 }
    }

    /// The next token, which is `End` for ever once the text runs out. Scanning can go on after an error.
    pub fn next_token(&mut self) -> Result<Token<'s>, StaticError> {
        self.skip_blanks_and_comments();
        let start = self.at;
        let kind = match self.advance() {
            None => Kind::End,
            Some(b'(') => Kind::LeftParen,
            Some(b')') => Kind::RightParen,
            Some(b'{') => Kind::LeftBrace,
            Some(b'}') => Kind::RightBrace,
            Some(b',') => Kind::Comma,
            Some(b'.') => Kind::Dot,
            Some(b';') => Kind::Semicolon,
            Some(b'-') => Kind::Minus,
            Some(b'+') => Kind::Plus,
            Some(b'/') => Kind::Slash,
            Some(b'*') => Kind::Star,
            Some(b'!') => self.if_equal_follows(Kind::BangEqual, Kind::Bang),
            Some(b'=') => self.if_equal_follows(Kind::EqualEqual, Kind::Equal),
            Some(b'<') => self.if_equal_follows(Kind::LessEqual, Kind::Less),
            Some(b'>') => self.if_equal_follows(Kind::GreaterEqual, Kind::Greater),
            Some(b'"') => self.string()?,
            Some(b'0'..=b'9') => self.number(),
            Some(b'a'..=b'z' | b'A'..=b'Z' | b'_') => self.word(start),
            Some(_) => {
                let continues_a_character = |byte| byte & 0xC0 == 0x80;
                self.skip_while(continues_a_character);
                return Err(self.error(Place::Character, "Unexpected character."));
            }
        };
        Ok(Token { kind, offset: start, bytes: &self.text[start..self.at], line: self.line })
    }

    fn skip_blanks_and_comments(&mut self) {
        self.skip_while(|byte| byte.is_ascii_whitespace());
        while self.rest().starts_with(b"//") {
            self.skip_while(|byte| byte != b'\n' && byte != b'\r');
            self.skip_while(|byte| byte.is_ascii_whitespace());
        }
    }

    fn if_equal_follows(&mut self, with: Kind, without: Kind) -> Kind {
        if !self.rest().starts_with(b"=") {
            return without;
        }
        self.advance();
        with
    }

    fn string(&mut self) -> Result<Kind, StaticError> {
        self.skip_while(|byte| byte != b'"');
        match self.advance() {
            Some(_) => Ok(Kind::String),
            None => Err(self.error(Place::OpenString, "Unterminated string.")),
        }
    }

    fn number(&mut self) -> Kind {
        self.skip_while(|byte| byte.is_ascii_digit());
        if let [b'.', b'0'..=b'9', ..] = self.rest() {
            self.advance();
            self.skip_while(|byte| byte.is_ascii_digit());
        }
        Kind::Number
    }

    fn word(&mut self, start: usize) -> Kind {
        self.skip_while(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        match &self.text[start..self.at] {
            b"and" => Kind::And,
            b"class" => Kind::Class,
            b"else" => Kind::Else,
            b"false" => Kind::False,
            b"for" => Kind::For,
            b"fun" => Kind::Fun,
            b"if" => Kind::If,
            b"nil" => Kind::Nil,
            b"or" => Kind::Or,
            b"print" => Kind::Print,
            b"return" => Kind::Return,
            b"super" => Kind::Super,
            b"this" => Kind::This,
            b"true" => Kind::True,
            b"var" => Kind::Var,
            b"while" => Kind::While,
            _ => Kind::Identifier,
        }
    }

    fn rest(&self) -> &'s [u8] {
        &self.text[self.at..]
    }

    fn advance(&mut self) -> Option<u8> {
        let byte = *self.rest().first()?;
        self.at += 1;
        if byte == b'\n' || (byte == b'\r' && !self.rest().starts_with(b"\n")) {
            self.line = self.line.saturating_add(1);
        }
        Some(byte)
    }

    fn skip_while(&mut self, wanted: impl Fn(u8) -> bool) {
        while self.rest().first().is_some_and(|&byte| wanted(byte)) {
            self.advance();
        }
    }

    fn error(&self, place: Place, message: &str) -> StaticError {
        StaticError { line: self.line, place, message: message.to_owned() }
    }
}
