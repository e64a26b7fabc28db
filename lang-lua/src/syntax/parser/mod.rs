//! Recursive descent from tokens to a resolved tree, in one pass.
//!
//! The limits and the wording of errors are PUC Lua's, since programs that generate code depend on both.

mod expressions;
mod names;
mod statements;

use perigord_runtime::instrument::{Lines, Span};

use super::draft::{self, Draft, HasRoom, Outline};
use super::lexer::Lexer;
use super::scope::{JumpError, Scope};
use super::token::{Fixed, Token};
use super::tree::SpanId;
use super::tree::{Block, Chunk, Function, FunctionId, StringId, Upvalue, Variable};
use super::{Parsed, SyntaxError};
use names::Bindings;

/// The deepest nesting of statements and expressions.
const MAX_NESTING: u32 = 200;
/// The most locals and pending list items of a function at any point.
pub(super) const MAX_REGISTERS: usize = 254;

/// Parses `text` as the chunk named `source`.
#[cfg(test)]
pub fn parse(text: &[u8], source: &[u8]) -> Result<Chunk, SyntaxError> {
    parse_within(text, source, None, &|_| true)
}

/// The same, asking about memory as it goes. It fails at the first refusal. With the text's `lines`, it records spans.
pub fn parse_within(
    text: &[u8],
    source: &[u8],
    lines: Option<&Lines>,
    has_room: HasRoom<'_>,
) -> Result<Chunk, SyntaxError> {
    draft::chunk(text.len(), |draft| {
        let mut lexer = Lexer::new(text);
        let environment = lexer.strings.intern(b"_ENV");
        let (open, bindings) = (Vec::with_capacity(1), Bindings::new(lines.is_some()));
        let mut parser =
            Parser { lexer, draft, has_room, environment, open, bindings, nesting: 0, lines, spans: Vec::new() };
        parser.main_function().map_err(|error| *error)?;
        let strings = parser.lexer.strings.into_texts();
        Ok((
            parser.draft,
            Outline {
                source: source.into(),
                strings,
                spans: parser.spans,
                constant_changes: parser.bindings.changes.unwrap_or_default(),
                stripped: false,
            },
        ))
    })
}

/// It reads a source of the first lifetime into an arena of the second.
struct Parser<'s, 'a> {
    lexer: Lexer<'s>,
    draft: Draft<'a>,
    has_room: HasRoom<'s>,
    /// The name `_ENV`.
    environment: StringId,
    /// The functions being parsed, outermost first.
    open: Vec<OpenFunction<'a>>,
    bindings: Bindings,
    nesting: u32,
    lines: Option<&'s Lines>,
    spans: Vec<Span>,
}

struct OpenFunction<'a> {
    id: FunctionId,
    scope: Scope<'a>,
    /// [`Draft::open_bytes`] as it began.
    open_bytes: usize,
    /// Where its names start in [`Parser::bindings`].
    first_binding: usize,
    /// The items of unfinished expression lists.
    pending_values: usize,
}

impl<'a> Parser<'_, 'a> {
    fn main_function(&mut self) -> Parsed<()> {
        self.open_function(0);
        let upvalue = Upvalue { name: Some(self.environment), origin: Variable::Upvalue(0) };
        let function = &mut self.scope().function;
        function.is_vararg = true;
        function.upvalues.push(upvalue);
        self.lexer.advance()?;
        let body = self.statements()?;
        if self.lexer.token != Token::Eof {
            return Err(self.lexer.error("<eof> expected"));
        }
        self.close_function(body).map(drop)
    }

    /// Parses a function from its parameter list on.
    fn function_body(&mut self, is_method: bool, line: u32) -> Parsed<FunctionId> {
        let start = self.lexer.token_start;
        self.open_function(line);
        self.expect(Fixed::OpenParen)?;
        if is_method {
            self.declare_hidden(b"self")?;
        }
        let mut more = !self.at(Fixed::CloseParen);
        while more {
            if self.accept(Fixed::Ellipsis)? {
                self.scope().function.is_vararg = true;
                break;
            }
            if !matches!(self.lexer.token, Token::Name(_)) {
                return Err(self.lexer.error("<name> or '...' expected"));
            }
            let name = self.new_name(0)?;
            self.declare(name, false);
            more = self.accept(Fixed::Comma)?;
        }
        let scope = self.scope();
        scope.function.parameters = scope.active().len() as u8;
        self.expect(Fixed::CloseParen)?;
        let body = self.statements()?;
        self.expect_closing(Fixed::End, Fixed::Function, line)?;
        self.scope().function.span = self.span_from(start);
        self.close_function(body)
    }

    /// From an offset to the end of the token just read.
    #[inline]
    fn span_from(&mut self, start: usize) -> SpanId {
        self.lines.map_or_else(SpanId::default, |lines| {
            self.spans.push(lines.span(start..self.lexer.last_end));
            SpanId(self.spans.len() as u32)
        })
    }

    fn open_function(&mut self, line: u32) {
        let mut scope = Scope::default();
        scope.function.first_line = line;
        scope.enter();
        let id = FunctionId(self.draft.functions.len() as u32);
        self.draft.functions.push(Function::default());
        self.open.push(OpenFunction {
            id,
            scope,
            open_bytes: self.draft.open_bytes(),
            first_binding: self.bindings.len(),
            pending_values: 0,
        });
    }

    fn close_function(&mut self, body: Block<'a>) -> Parsed<FunctionId> {
        let mut open = self.open.pop().expect("a function is open");
        self.bindings.truncate(open.first_binding, self.lexer.last_line);
        open.scope.function.last_line = self.lexer.last_line;
        let function = open.scope.finish(body).map_err(|error| self.jump_error(error))?;
        self.draft.finish(open.id.0 as usize, function, open.open_bytes);
        Ok(open.id)
    }

    fn current(&mut self) -> &mut OpenFunction<'a> {
        self.open.last_mut().expect("a function is open")
    }

    fn scope(&mut self) -> &mut Scope<'a> {
        &mut self.current().scope
    }

    #[inline(always)]
    fn descend(&mut self) -> Parsed<()> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING { Err(self.lexer.error("C stack overflow")) } else { self.watch_memory() }
    }

    /// Every loop whose passes have no limit calls this, or [`Parser::descend`].
    #[inline(always)]
    fn watch_memory(&mut self) -> Parsed<()> {
        if self.draft.is_due(self.lexer.at) { self.check_memory() } else { Ok(()) }
    }

    #[cold]
    fn check_memory(&mut self) -> Parsed<()> {
        let scopes: usize = self.open.iter().map(|open| open.scope.footprint()).sum();
        let beside = scopes + self.bindings.footprint() + self.lexer.strings.footprint();
        let fits = self.draft.fits(self.lexer.at, beside, self.has_room);
        if fits { Ok(()) } else { Err(self.lexer.plain_error("not enough memory")) }
    }

    #[inline(always)]
    fn boxed<T: Copy>(&self, item: T) -> &'a T {
        self.draft.arena.alloc(item)
    }

    #[inline(always)]
    fn listed<T: Copy>(&self, items: &[T]) -> &'a [T] {
        self.draft.arena.alloc_slice_copy(items)
    }

    fn at(&self, token: Fixed) -> bool {
        matches!(self.lexer.token, Token::Fixed(current) if current == token)
    }

    #[inline(always)]
    fn accept(&mut self, token: Fixed) -> Parsed<bool> {
        let found = self.at(token);
        if found {
            self.lexer.advance()?;
        }
        Ok(found)
    }

    fn expect(&mut self, token: Fixed) -> Parsed<()> {
        if self.accept(token)? { Ok(()) } else { Err(self.lexer.error(&format!("'{}' expected", token.spelling()))) }
    }

    fn expect_closing(&mut self, closing: Fixed, opening: Fixed, line: u32) -> Parsed<()> {
        if self.at(closing) || line == self.lexer.line {
            return self.expect(closing);
        }
        let (closing, opening) = (closing.spelling(), opening.spelling());
        Err(self.lexer.error(&format!("'{closing}' expected (to close '{opening}' at line {line})")))
    }

    fn name(&mut self) -> Parsed<StringId> {
        let Token::Name(name) = self.lexer.token else { return Err(self.lexer.error("<name> expected")) };
        self.lexer.advance()?;
        Ok(name)
    }

    fn spell(&self, name: StringId) -> String {
        String::from_utf8_lossy(self.lexer.strings.text(name)).into_owned()
    }

    fn jump_error(&self, error: JumpError) -> Box<SyntaxError> {
        self.lexer.plain_error(&match error {
            JumpError::Duplicate { label, line } => {
                format!("label '{}' already defined on line {line}", self.spell(label))
            }
            JumpError::IntoScope { label, line, local } => {
                let local = local.map(|name| self.spell(name)).unwrap_or_default();
                format!("<goto {}> at line {line} jumps into the scope of local '{local}'", self.spell(label))
            }
            JumpError::NoLabel { label, line } => {
                format!("no visible label '{}' for <goto> at line {line}", self.spell(label))
            }
            JumpError::NoLoop { line } => format!("break outside loop at line {line}"),
        })
    }
}
