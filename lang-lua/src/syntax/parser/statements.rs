//! Statements and blocks.

use smallvec::{SmallVec, smallvec};

use super::Parser;
use super::expressions::{Ending, Links, List};
use crate::syntax::Parsed;
use crate::syntax::draft::take_from;
use crate::syntax::token::{Fixed, Token};
use crate::syntax::tree::{
    Block, Expr, ExprKind, For, GENERIC_FOR_STATE, Guarded, NUMERIC_FOR_STATE, SpanId, Stat, StatKind, StringId,
};

/// A run of labels is declared once all of it has been read, so the position in the source does not pace the checks.
const LABELS_PER_CHECK: u32 = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Attribute {
    None,
    Const,
    Close,
}

impl<'a> Parser<'_, 'a> {
    fn at_block_end(&self) -> bool {
        matches!(self.lexer.token, Token::Eof | Token::Fixed(Fixed::Else | Fixed::Elseif | Fixed::End | Fixed::Until))
    }

    /// Parses statements up to the end of the block, in the scope that is open.
    pub(super) fn statements(&mut self) -> Parsed<Block<'a>> {
        let first = self.draft.statements.len();
        while !self.at_block_end() {
            let (is_last, start) = (self.at(Fixed::Return), self.lexer.token_start);
            self.descend()?;
            if self.at(Fixed::DoubleColon) {
                self.labels()?;
            } else if !self.accept(Fixed::Semicolon)?
                && let Some(statement) = self.statement()?
            {
                let span = self.span_from(start);
                self.draft.statements.push(Stat { span, ..statement });
            }
            self.nesting -= 1;
            if is_last {
                break;
            }
        }
        Ok(Block {
            statements: take_from(&mut self.draft.statements, first, self.draft.arena),
            last_line: self.lexer.last_line,
        })
    }

    fn scoped<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let bindings = self.bindings.len();
        self.scope().enter();
        let parsed = parse(self)?;
        self.scope().leave();
        self.bindings.truncate(bindings, self.lexer.last_line);
        Ok(parsed)
    }

    fn block(&mut self) -> Parsed<Block<'a>> {
        self.scoped(Self::statements)
    }

    fn loop_body(&mut self) -> Parsed<Block<'a>> {
        self.scope().loops += 1;
        let body = self.statements()?;
        self.scope().loops -= 1;
        Ok(body)
    }

    /// A statement that ends with the token just read.
    fn ended(&self, kind: StatKind<'a>) -> Stat<'a> {
        Stat::new(kind, self.lexer.last_line)
    }

    /// Gives nothing for the declaration of a compile-time constant.
    fn statement(&mut self) -> Parsed<Option<Stat<'a>>> {
        use Fixed::{Break, Do, End, For, Function, Goto, If, Local, Repeat, Return, While};
        let line = self.lexer.line;
        let Token::Fixed(keyword @ (Break | Do | For | Function | Goto | If | Local | Repeat | Return | While)) =
            self.lexer.token
        else {
            return self.assignment_or_call().map(Some);
        };
        self.lexer.advance()?;
        let kind = match keyword {
            If => self.if_statement(line)?,
            While => {
                let (start, (condition, test_line)) = (self.lexer.token_start, self.condition()?);
                let span = self.span_from(start);
                self.expect(Do)?;
                let body = self.scoped(Self::loop_body)?;
                self.expect_closing(End, While, line)?;
                StatKind::While(self.boxed(Guarded { condition, test_line, span, body }))
            }
            Do => {
                let body = self.block()?;
                self.expect_closing(End, Do, line)?;
                StatKind::Do(body)
            }
            For => return self.scoped(|parser| parser.for_statement(line)).map(Some),
            Repeat => self.scoped(|parser| {
                let body = parser.loop_body()?;
                parser.expect_closing(Fixed::Until, Repeat, line)?;
                let (start, (condition, test_line)) = (parser.lexer.token_start, parser.condition()?);
                let span = parser.span_from(start);
                Ok(StatKind::Repeat(parser.boxed(Guarded { condition, test_line, span, body })))
            })?,
            Function => return self.function_statement(line).map(Some),
            Local if self.accept(Function)? => {
                let name = self.new_name(0)?;
                let local = self.declare(name, false);
                StatKind::LocalFunction(local, self.function_body(false, self.lexer.line)?)
            }
            Local => return self.local_statement(),
            Return => return self.return_statement().map(Some),
            Break => {
                self.scope().note_break(line);
                StatKind::Break
            }
            _ => {
                let line = self.lexer.line;
                let label = self.name()?;
                StatKind::Goto(self.scope().goto(label, line))
            }
        };
        Ok(Some(self.ended(kind)))
    }

    fn condition(&mut self) -> Parsed<(Expr<'a>, u32)> {
        let condition = self.expression()?;
        Ok((self.settled(condition), self.lexer.last_line))
    }

    /// Parses a run of labels. At the end of a block they lie outside the scope of its locals.
    fn labels(&mut self) -> Parsed<()> {
        let mut labels = Vec::new();
        loop {
            let line = self.lexer.line;
            if self.accept(Fixed::DoubleColon)? {
                labels.push((self.name()?, line));
                self.expect(Fixed::DoubleColon)?;
            } else if !self.accept(Fixed::Semicolon)? {
                break;
            }
        }
        let ends_block = self.at_block_end() && !self.at(Fixed::Until);
        for (name, line) in labels {
            let label = self.scope().label(name, line, ends_block).map_err(|error| self.jump_error(error))?;
            self.draft.statements.push(self.ended(StatKind::Label(label)));
            if label.0 % LABELS_PER_CHECK == LABELS_PER_CHECK - 1 {
                self.check_memory()?;
            }
        }
        Ok(())
    }

    fn if_statement(&mut self, line: u32) -> Parsed<StatKind<'a>> {
        let first = self.draft.arms.len();
        loop {
            let (start, condition) = (self.lexer.token_start, self.expression()?);
            let span = self.span_from(start);
            self.expect(Fixed::Then)?;
            let (condition, test_line) = (self.settled(condition), self.lexer.last_line);
            let body = self.block()?;
            self.draft.arms.push(Guarded { condition, test_line, span, body });
            if !self.accept(Fixed::Elseif)? {
                break;
            }
        }
        let otherwise =
            if self.accept(Fixed::Else)? { Some(self.block().map(|block| self.boxed(block))?) } else { None };
        self.expect_closing(Fixed::End, Fixed::If, line)?;
        Ok(StatKind::If { arms: take_from(&mut self.draft.arms, first, self.draft.arena), otherwise })
    }

    fn for_statement(&mut self, for_line: u32) -> Parsed<Stat<'a>> {
        let mut names: SmallVec<[StringId; 4]> = smallvec![self.name()?];
        let is_numeric = self.at(Fixed::Assign);
        if !is_numeric && !self.at(Fixed::Comma) && !self.at(Fixed::In) {
            return Err(self.lexer.error("'=' or 'in' expected"));
        }
        let hidden = usize::from(if is_numeric { NUMERIC_FOR_STATE } else { GENERIC_FOR_STATE });
        self.check_room(hidden + 1)?;
        let (line, values) = if is_numeric {
            (for_line, self.loop_bounds()?)
        } else {
            while self.accept(Fixed::Comma)? {
                names.push(self.new_name(hidden + names.len())?);
            }
            self.expect(Fixed::In)?;
            (self.lexer.line, self.expression_list()?)
        };
        self.expect(Fixed::Do)?;
        let (first, do_line) = (self.scope().next_local(), self.lexer.last_line);
        for _ in 0..hidden {
            self.declare_hidden(b"(for state)")?;
        }
        for &name in &names {
            self.declare(name, false);
        }
        let body = self.scoped(Self::loop_body)?;
        self.expect_closing(Fixed::End, Fixed::For, for_line)?;
        let end_line = self.lexer.last_line;
        let parts = self.boxed(For { first, variables: names.len() as u8, values, do_line, end_line, body });
        Ok(Stat::new(if is_numeric { StatKind::NumericFor(parts) } else { StatKind::GenericFor(parts) }, line))
    }

    fn loop_bounds(&mut self) -> Parsed<&'a [Expr<'a>]> {
        self.lexer.advance()?;
        let mut bounds = List::from_slice(&[self.condition()?.0]);
        self.expect(Fixed::Comma)?;
        bounds.push(self.condition()?.0);
        if self.accept(Fixed::Comma)? {
            bounds.push(self.condition()?.0);
        }
        Ok(self.listed(&bounds))
    }

    fn function_statement(&mut self, line: u32) -> Parsed<Stat<'a>> {
        let name = self.name()?;
        let mut target = self.variable(name)?;
        let is_plain = !self.at(Fixed::Dot) && !self.at(Fixed::Colon);
        let mut links = Links::default();
        let mut is_method = false;
        while !is_method && (self.at(Fixed::Dot) || self.at(Fixed::Colon)) {
            self.watch_memory()?;
            is_method = self.at(Fixed::Colon);
            target = self.named_index(links.operand(target))?;
        }
        let function = self.function_body(is_method, line)?;
        if is_plain {
            self.note_assignment(name)?;
        }
        let value = Expr::new(ExprKind::Function(function), self.lexer.last_line);
        Ok(Stat {
            kind: StatKind::Assign {
                targets: self.boxed([links.finish(target, self.draft.arena)]),
                values: self.boxed([value]),
            },
            line,
            span: SpanId::default(),
        })
    }

    fn attribute(&mut self) -> Parsed<Attribute> {
        if !self.accept(Fixed::Less)? {
            return Ok(Attribute::None);
        }
        let name = self.name()?;
        self.expect(Fixed::Greater)?;
        match self.lexer.strings.text(name) {
            b"const" => Ok(Attribute::Const),
            b"close" => Ok(Attribute::Close),
            _ => Err(self.lexer.plain_error(&format!("unknown attribute '{}'", self.spell(name)))),
        }
    }

    fn local_statement(&mut self) -> Parsed<Option<Stat<'a>>> {
        let mut names = SmallVec::<[(StringId, Attribute); 4]>::new();
        let mut close = None;
        loop {
            let declared = (self.new_name(names.len())?, self.attribute()?);
            if declared.1 == Attribute::Close && close.replace(names.len() as u8).is_some() {
                return Err(self.lexer.plain_error("multiple to-be-closed variables in local list"));
            }
            names.push(declared);
            if !self.accept(Fixed::Comma)? {
                break;
            }
        }
        let mut values = if self.accept(Fixed::Assign)? { self.expression_list()? } else { &[] };

        // Only the last name of a list can be a compile-time constant.
        let mut constant = None;
        if let (Some(&(name, Attribute::Const)), true) = (names.last(), names.len() == values.len())
            && let Some(value) = values.last().and_then(Expr::constant)
        {
            constant = Some((name, value));
            names.pop();
            values = &values[..names.len()];
        }
        let first = self.scope().next_local();
        for &(name, attribute) in &names {
            self.declare(name, attribute != Attribute::None);
        }
        if let Some((name, value)) = constant {
            self.declare_constant(name, value);
        }
        let count = names.len() as u8;
        Ok((count > 0).then(|| self.ended(StatKind::Local { first, count, close, values })))
    }

    fn return_statement(&mut self) -> Parsed<Stat<'a>> {
        let is_bare = self.at_block_end() || self.at(Fixed::Semicolon);
        let values = if is_bare { &[] } else { self.expression_list()? };
        let statement = self.ended(StatKind::Return(values));
        self.accept(Fixed::Semicolon)?;
        Ok(statement)
    }

    fn assignment_or_call(&mut self) -> Parsed<Stat<'a>> {
        let (mut target, mut ending) = self.prefix_expression()?;
        if !self.at(Fixed::Assign) && !self.at(Fixed::Comma) {
            return match ending {
                Ending::Call => Ok(Stat::new(StatKind::Call(target), target.line)),
                _ => Err(self.lexer.error("syntax error")),
            };
        }
        let nesting = self.nesting;
        let mut targets = List::new();
        loop {
            match ending {
                Ending::Name(name) => self.note_assignment(name)?,
                Ending::Index => {}
                Ending::Call | Ending::Parenthesis => return Err(self.lexer.error("syntax error")),
            }
            targets.push(target);
            if !self.accept(Fixed::Comma)? {
                break;
            }
            (target, ending) = self.prefix_expression()?;
            self.descend()?;
        }
        self.expect(Fixed::Assign)?;
        let values = self.expression_list()?;
        self.nesting = nesting;
        Ok(self.ended(StatKind::Assign { targets: self.listed(&targets), values }))
    }
}
