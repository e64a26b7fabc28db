//! The parser's cursor over the tokens, and its recovery from errors. The grammar is in `statements` and
//! `expressions`.

use super::error::{Place, StaticError};
use super::scanner::{Kind, Scanner, Token};
use super::tree::{Name, Statement};

/// How deeply statements and expressions may nest. This bounds the native stack that any walk of the tree needs.
pub const MAX_NESTING: usize = 200;

/// The most parameters of a function, and the most arguments of a call.
pub const MAX_ARGUMENTS: usize = 255;

/// Where the text comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// A whole program.
    Script,
    /// An entry at a prompt: a last expression with no semicolon is printed.
    Interactive,
    /// The same, but that expression is the program's value.
    Evaluated,
}

/// The statement cannot be parsed. Its error has been recorded.
pub struct Abandoned;

pub type Parsed<T> = Result<T, Abandoned>;

pub struct Parser<'s> {
    scanner: Scanner<'s>,
    pub current: Token<'s>,
    /// Where the token before it ends.
    pub last_end: usize,
    pub mode: Mode,
    nesting: usize,
    /// After too much nesting, recovery would report every bracket that is still open.
    gave_up: bool,
    errors: Vec<StaticError>,
    /// At 0 the text seems to end.
    tokens_left: usize,
}

const END: Token<'_> = Token { kind: Kind::End, bytes: b"", offset: 0, line: 1 };

pub fn parse(text: &[u8], mode: Mode, tokens_left: usize) -> Option<Result<Vec<Statement<'_>>, Vec<StaticError>>> {
    let (scanner, errors) = (Scanner::new(text), Vec::new());
    let mut parser =
        Parser { scanner, current: END, last_end: 0, mode, nesting: 0, gave_up: false, errors, tokens_left };
    parser.advance();
    let body = parser.declarations_until(Kind::End);
    (parser.tokens_left > 0).then_some(if parser.errors.is_empty() { Ok(body) } else { Err(parser.errors) })
}

impl<'s> Parser<'s> {
    /// Parses declarations, going on after one that is wrong so that a run reports as much as it can.
    pub fn declarations_until(&mut self, closer: Kind) -> Vec<Statement<'s>> {
        let mut statements = Vec::new();
        while !self.at(closer) && !self.at(Kind::End) && !self.gave_up {
            match self.nested(Self::declaration) {
                Ok(statement) => statements.push(statement),
                Err(Abandoned) => self.skip_to_next_statement(),
            }
        }
        statements
    }

    fn skip_to_next_statement(&mut self) {
        use Kind::{Class, End, For, Fun, If, Print, Return, Semicolon, Var, While};
        while self.advance().kind != Semicolon
            && !matches!(self.current.kind, Class | Fun | Var | For | If | While | Print | Return | End)
        {}
    }

    /// Applies a rule one level deeper.
    pub fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.nesting == MAX_NESTING {
            self.report(self.current, &format!("Can't nest more than {MAX_NESTING} levels deep."));
            self.gave_up = true;
            return Err(Abandoned);
        }
        self.nesting += 1;
        let parsed = rule(self);
        self.nesting -= 1;
        parsed
    }

    pub fn is_at_top_level(&self) -> bool {
        self.nesting == 1
    }

    /// Returns the current token, and moves to the next.
    pub fn advance(&mut self) -> Token<'s> {
        self.last_end = self.current.offset + self.current.bytes.len();
        while self.tokens_left > 0 {
            self.tokens_left -= 1;
            match self.scanner.next_token() {
                Ok(next) => return std::mem::replace(&mut self.current, next),
                Err(error) => self.errors.push(error),
            }
        }
        std::mem::replace(&mut self.current, END)
    }

    pub fn at(&self, kind: Kind) -> bool {
        self.current.kind == kind
    }

    /// Whether the token after the current one is of this kind.
    pub fn is_followed_by(&self, kind: Kind) -> bool {
        self.scanner.clone().next_token().is_ok_and(|token| token.kind == kind)
    }

    pub fn accept(&mut self, kind: Kind) -> bool {
        let found = self.at(kind);
        if found {
            self.advance();
        }
        found
    }

    pub fn expect(&mut self, kind: Kind, message: &str) -> Parsed<Token<'s>> {
        if self.at(kind) { Ok(self.advance()) } else { self.abandon(message) }
    }

    pub fn expect_name(&mut self, message: &str) -> Parsed<Name<'s>> {
        let token = self.expect(Kind::Identifier, message)?;
        Ok(Name { text: token.text(), line: token.line })
    }

    /// Parses what stands between parentheses, separated by commas. `items` names them, for the error.
    pub fn list<T>(&mut self, items: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut list = Vec::new();
        let mut more = !self.at(Kind::RightParen);
        while more {
            if list.len() == MAX_ARGUMENTS {
                self.report(self.current, &format!("Can't have more than {MAX_ARGUMENTS} {items}."));
            }
            list.push(item(self)?);
            more = self.accept(Kind::Comma);
        }
        Ok(list)
    }

    pub fn abandon<T>(&mut self, message: &str) -> Parsed<T> {
        self.report(self.current, message);
        Err(Abandoned)
    }

    /// Records an error that does not confuse the parser.
    pub fn report(&mut self, token: Token<'s>, message: &str) {
        let place = match token.kind {
            Kind::End => Place::End,
            _ => Place::Token(String::from_utf8_lossy(token.bytes).into_owned()),
        };
        if !self.gave_up {
            self.errors.push(StaticError { line: token.line, place, message: message.to_owned() });
        }
    }
}
