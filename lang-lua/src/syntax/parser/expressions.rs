//! Expressions, by precedence climbing.

use bumpalo::Bump;
use smallvec::SmallVec;

use super::{MAX_REGISTERS, Parser};
use crate::syntax::token::{Fixed, Token};
use crate::syntax::tree::{BinaryOp, Call, Constant, Expr, ExprKind, Field, StringId, UnaryOp, Variable};
use crate::syntax::{Parsed, fold};

/// The height at which an expression that keeps growing to the left is cut into links.
const MAX_LINK_HEIGHT: u8 = 40;
const CONCAT_PRECEDENCE: u8 = 9;
const UNARY_PRECEDENCE: u8 = 12;

/// What a prefix expression ends with, which decides whether it can be assigned to or stand as a statement.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    Name(StringId),
    Index,
    Call,
    Parenthesis,
}

/// The finished links of an expression that is being extended in a loop.
#[derive(Default)]
pub(super) struct Links<'a>(Vec<Expr<'a>>);

impl<'a> Links<'a> {
    /// What stands for `left` as the left operand of the next operation.
    #[inline(always)]
    pub(super) fn operand(&mut self, left: Expr<'a>) -> Expr<'a> {
        if left.height < MAX_LINK_HEIGHT {
            return left;
        }
        self.0.push(left);
        Expr::new(ExprKind::Previous, left.line)
    }

    /// Puts the links under the last operation, which so remains a call or a place to assign to.
    #[inline(always)]
    pub(super) fn finish(self, last: Expr<'a>, arena: &'a Bump) -> Expr<'a> {
        if self.0.is_empty() { last } else { self.join(last, arena) }
    }

    #[cold]
    fn join(mut self, last: Expr<'a>, arena: &'a Bump) -> Expr<'a> {
        let Some(left) = last.left() else { return last };
        if !matches!(left.kind, ExprKind::Previous) {
            self.0.push(left);
        }
        let chain = || Expr::new(ExprKind::Chain(arena.alloc_slice_copy(&self.0)), last.line);
        last.with_left(if self.0.len() == 1 { self.0[0] } else { chain() }, arena)
    }
}

/// The items of a list, which are seldom many.
pub(super) type List<'a> = SmallVec<[Expr<'a>; 4]>;

enum Infix {
    Binary(BinaryOp),
    Concat,
}

/// An infix operator with its precedence to the left and to the right.
#[inline(always)]
fn infix(token: Token) -> Option<(Infix, u8, u8)> {
    let Token::Fixed(token) = token else { return None };
    let (op, precedence) = match token {
        Fixed::Concat => return Some((Infix::Concat, CONCAT_PRECEDENCE, CONCAT_PRECEDENCE)),
        Fixed::Caret => return Some((Infix::Binary(BinaryOp::Power), 14, 13)),
        Fixed::Or => (BinaryOp::Or, 1),
        Fixed::And => (BinaryOp::And, 2),
        Fixed::Less => (BinaryOp::Less, 3),
        Fixed::Greater => (BinaryOp::Greater, 3),
        Fixed::LessEqual => (BinaryOp::LessEqual, 3),
        Fixed::GreaterEqual => (BinaryOp::GreaterEqual, 3),
        Fixed::NotEqual => (BinaryOp::NotEqual, 3),
        Fixed::Equal => (BinaryOp::Equal, 3),
        Fixed::Bar => (BinaryOp::BitOr, 4),
        Fixed::Tilde => (BinaryOp::BitXor, 5),
        Fixed::Ampersand => (BinaryOp::BitAnd, 6),
        Fixed::ShiftLeft => (BinaryOp::ShiftLeft, 7),
        Fixed::ShiftRight => (BinaryOp::ShiftRight, 7),
        Fixed::Plus => (BinaryOp::Add, 10),
        Fixed::Minus => (BinaryOp::Subtract, 10),
        Fixed::Star => (BinaryOp::Multiply, 11),
        Fixed::Slash => (BinaryOp::Divide, 11),
        Fixed::DoubleSlash => (BinaryOp::FloorDivide, 11),
        Fixed::Percent => (BinaryOp::Modulo, 11),
        _ => return None,
    };
    Some((Infix::Binary(op), precedence, precedence))
}

fn prefix(token: Token) -> Option<UnaryOp> {
    match token {
        Token::Fixed(Fixed::Minus) => Some(UnaryOp::Negate),
        Token::Fixed(Fixed::Not) => Some(UnaryOp::Not),
        Token::Fixed(Fixed::Hash) => Some(UnaryOp::Length),
        Token::Fixed(Fixed::Tilde) => Some(UnaryOp::BitNot),
        _ => None,
    }
}

/// An upvalue or an index is read at the first point where its consumer is known, and a local or a constant at the last.
#[inline(always)]
fn settle_at(expr: &mut Expr<'_>, line: u32) {
    match expr.kind {
        ExprKind::Table(_) | ExprKind::Packed { .. } => return,
        ExprKind::Constant(_) | ExprKind::Variable(Variable::Local(_)) => expr.line = line,
        ExprKind::Variable(_) | ExprKind::Index(_) if !expr.is_read => expr.line = line,
        _ => {}
    }
    expr.is_read = true;
    expr.set_use_line(line);
}

impl<'a> Parser<'_, 'a> {
    /// Notes that the consumer of an expression is known, with the token just read.
    #[inline(always)]
    fn settle(&self, expr: &mut Expr<'a>) {
        settle_at(expr, self.lexer.last_line);
    }

    #[inline(always)]
    pub(super) fn settled(&self, mut expr: Expr<'a>) -> Expr<'a> {
        self.settle(&mut expr);
        expr
    }

    pub(super) fn expression(&mut self) -> Parsed<Expr<'a>> {
        self.operation(0)
    }

    pub(super) fn expression_list(&mut self) -> Parsed<&'a [Expr<'a>]> {
        let list = self.open_list()?;
        list.last_mut().into_iter().for_each(|last| self.settle(last));
        Ok(list)
    }

    /// Leaves the last item unsettled.
    fn open_list(&mut self) -> Parsed<&'a mut [Expr<'a>]> {
        let mut list = List::new();
        loop {
            let item = self.expression()?;
            let more = self.accept(Fixed::Comma)?;
            self.hold_value()?;
            if !more {
                self.current().pending_values -= list.len() + 1;
                if list.is_empty() {
                    return Ok(self.draft.arena.alloc([item]));
                }
                list.push(item);
                return Ok(self.draft.arena.alloc_slice_copy(&list));
            }
            list.push(self.settled(item));
        }
    }

    fn hold_value(&mut self) -> Parsed<()> {
        let function = self.current();
        function.pending_values += 1;
        if function.scope.active().len() + function.pending_values > MAX_REGISTERS {
            return Err(self.lexer.error("function or expression needs too many registers"));
        }
        Ok(())
    }

    /// Parses operators that bind more tightly than `floor`.
    fn operation(&mut self, floor: u8) -> Parsed<Expr<'a>> {
        self.descend()?;
        let mut expr = match prefix(self.lexer.token) {
            Some(op) => self.unary(op)?,
            None => self.simple_expression()?,
        };
        if infix(self.lexer.token).is_some_and(|(_, before, _)| before > floor) {
            expr = self.operators(expr, floor)?;
        }
        self.nesting -= 1;
        Ok(expr)
    }

    #[inline(never)]
    fn operators(&mut self, mut left: Expr<'a>, floor: u8) -> Parsed<Expr<'a>> {
        let mut links = Links::default();
        while let Some((operator, before, after)) = infix(self.lexer.token)
            && before > floor
        {
            let line = self.lexer.line;
            self.lexer.advance()?;
            let operand = links.operand(self.settled(left));
            let Infix::Binary(op) = operator else {
                left = self.concatenation(operand, line)?;
                continue;
            };
            let right = self.operation(after)?;
            let right = self.settled(right);
            let folded = operand.constant().zip(right.constant()).and_then(|(a, b)| fold::binary(op, a, b));
            let kind = folded.map_or_else(|| ExprKind::Binary(op, self.boxed([operand, right])), ExprKind::Constant);
            left = Expr::new(kind, if op.is_comparison() { self.lexer.last_line } else { line });
        }
        Ok(links.finish(left, self.draft.arena))
    }

    /// The parts after the first `..`, each of which nests one level deeper in PUC Lua. The whole has the last one's line.
    fn concatenation(&mut self, first: Expr<'a>, mut line: u32) -> Parsed<Expr<'a>> {
        let (mut parts, nesting) = (List::from_slice(&[first]), self.nesting);
        let mut last = self.operation(CONCAT_PRECEDENCE)?;
        while self.at(Fixed::Concat) {
            line = self.lexer.line;
            self.lexer.advance()?;
            parts.push(self.settled(last));
            self.nesting += 1;
            last = self.operation(CONCAT_PRECEDENCE)?;
        }
        self.nesting = nesting;
        if let ExprKind::Concat(rest) = last.kind {
            parts.extend_from_slice(rest);
            line = last.line;
        } else {
            parts.push(self.settled(last));
        }
        Ok(Expr::new(ExprKind::Concat(self.listed(&parts)), line))
    }

    #[inline(never)]
    fn unary(&mut self, op: UnaryOp) -> Parsed<Expr<'a>> {
        let line = self.lexer.line;
        self.lexer.advance()?;
        let operand = self.operation(UNARY_PRECEDENCE)?;
        let kind = match operand.constant().and_then(|operand| fold::unary(op, operand)) {
            Some(folded) => ExprKind::Constant(folded),
            None => ExprKind::Unary(op, self.boxed(self.settled(operand))),
        };
        Ok(Expr::new(kind, if op == UnaryOp::Not { self.lexer.last_line } else { line }))
    }

    #[inline(always)]
    fn simple_expression(&mut self) -> Parsed<Expr<'a>> {
        let line = if self.at(Fixed::Ellipsis) { self.lexer.last_line } else { self.lexer.line };
        let kind = match self.lexer.token {
            Token::Int(int) => ExprKind::Constant(Constant::Int(int)),
            Token::Float(float) => ExprKind::Constant(Constant::Float(float)),
            Token::String(text) => ExprKind::Constant(Constant::String(text)),
            Token::Fixed(Fixed::Nil) => ExprKind::Constant(Constant::Nil),
            Token::Fixed(Fixed::True) => ExprKind::Constant(Constant::Bool(true)),
            Token::Fixed(Fixed::False) => ExprKind::Constant(Constant::Bool(false)),
            Token::Fixed(Fixed::Ellipsis) => {
                if !self.scope().function.is_vararg {
                    return Err(self.lexer.error("cannot use '...' outside a vararg function"));
                }
                ExprKind::Vararg
            }
            Token::Fixed(Fixed::OpenBrace) => return self.table(),
            Token::Fixed(Fixed::Function) => {
                self.lexer.advance()?;
                let function = self.function_body(false, self.lexer.line)?;
                return Ok(Expr::new(ExprKind::Function(function), self.lexer.last_line));
            }
            _ => return Ok(self.prefix_expression()?.0),
        };
        self.lexer.advance()?;
        Ok(Expr::new(kind, line))
    }

    #[inline(always)]
    fn primary_expression(&mut self) -> Parsed<(Expr<'a>, Ending)> {
        if let Token::Name(name) = self.lexer.token {
            self.lexer.advance()?;
            return Ok((self.variable(name)?, Ending::Name(name)));
        }
        let line = self.lexer.line;
        if !self.accept(Fixed::OpenParen)? {
            return Err(self.lexer.error("unexpected symbol"));
        }
        let inner = self.expression()?;
        self.expect_closing(Fixed::CloseParen, Fixed::OpenParen, line)?;
        let line = inner.line;
        let inner = if inner.is_multiple() { Expr::new(ExprKind::First(self.boxed(inner)), line) } else { inner };
        Ok((self.settled(inner), Ending::Parenthesis))
    }

    pub(super) fn prefix_expression(&mut self) -> Parsed<(Expr<'a>, Ending)> {
        use Fixed::{Colon, Dot, OpenBrace, OpenBracket, OpenParen};
        let (mut expr, mut ending) = self.primary_expression()?;
        let mut links = Links::default();
        while let Token::String(_) | Token::Fixed(Dot | OpenBracket | Colon | OpenParen | OpenBrace) = self.lexer.token
        {
            self.watch_memory()?;
            (expr, ending) = if self.at(Dot) {
                (self.named_index(links.operand(self.settled(expr)))?, Ending::Index)
            } else if self.at(OpenBracket) {
                (self.computed_index(expr, &mut links)?, Ending::Index)
            } else {
                let method = if self.accept(Colon)? { Some((self.name()?, self.lexer.last_line)) } else { None };
                (self.call(links.operand(self.settled(expr)), method)?, Ending::Call)
            };
        }
        Ok((links.finish(expr, self.draft.arena), ending))
    }

    /// Parses `.name` or `:name` as an index of `object`.
    pub(super) fn named_index(&mut self, object: Expr<'a>) -> Parsed<Expr<'a>> {
        self.lexer.advance()?;
        let key = self.name_as_key()?;
        Ok(Expr::new(ExprKind::Index(self.boxed([object, key])), self.lexer.last_line))
    }

    fn computed_index(&mut self, object: Expr<'a>, links: &mut Links<'a>) -> Parsed<Expr<'a>> {
        let is_late = matches!(object.kind, ExprKind::Variable(Variable::Upvalue(_)));
        let mut object = if is_late { object } else { links.operand(self.settled(object)) };
        let mut key = self.bracketed_key()?;
        self.settle_key(&mut key);
        if is_late {
            self.settle(&mut object);
        }
        Ok(Expr::new(ExprKind::Index(self.boxed([object, key])), self.lexer.last_line))
    }

    /// A constant key is loaded only once the whole place has been read.
    fn settle_key(&self, key: &mut Expr<'a>) {
        if key.constant().is_some() {
            self.settle(key);
        }
    }

    fn name_as_key(&mut self) -> Parsed<Expr<'a>> {
        let name = self.name()?;
        Ok(Expr::new(ExprKind::Constant(Constant::String(name)), self.lexer.last_line))
    }

    fn bracketed_key(&mut self) -> Parsed<Expr<'a>> {
        self.lexer.advance()?;
        let key = self.expression()?;
        let key = self.settled(key);
        self.expect(Fixed::CloseBracket)?;
        Ok(key)
    }

    fn call(&mut self, callee: Expr<'a>, method: Option<(StringId, u32)>) -> Parsed<Expr<'a>> {
        let line = self.lexer.line;
        let held = 1 + usize::from(method.is_some());
        self.current().pending_values += held;
        let arguments: &[Expr] = match self.lexer.token {
            Token::String(_) | Token::Fixed(Fixed::OpenBrace) => {
                let argument = self.simple_expression()?;
                self.boxed([argument])
            }
            Token::Fixed(Fixed::OpenParen) => {
                self.lexer.advance()?;
                let list = if self.at(Fixed::CloseParen) { &mut [] } else { self.open_list()? };
                self.expect_closing(Fixed::CloseParen, Fixed::OpenParen, line)?;
                list.last_mut().into_iter().for_each(|last| self.settle(last));
                list
            }
            _ => return Err(self.lexer.error("function arguments expected")),
        };
        self.current().pending_values -= held;
        Ok(Expr::new(ExprKind::Call(self.boxed(Call { callee, method, arguments })), line))
    }

    #[inline(never)]
    fn table(&mut self) -> Parsed<Expr<'a>> {
        let (line, creation_line) = (self.lexer.line, self.lexer.last_line);
        self.lexer.advance()?;
        let depth = self.open.len() - 1;
        let mut table = self.draft.tables.open(&mut self.open[depth].scope, creation_line);
        let mut more = true;
        while more && !self.at(Fixed::CloseBrace) {
            let token = self.lexer.token;
            let mut key = match token {
                Token::Fixed(Fixed::OpenBracket) => Some(self.bracketed_key()?),
                Token::Name(_) if self.lexer.assignment_follows()? => Some(self.name_as_key()?),
                _ => None,
            };
            if let Some(key) = &mut key {
                self.expect(Fixed::Assign)?;
                self.settle_key(key);
            }
            let mut value = self.expression()?;
            let value_line = self.lexer.last_line;
            more = self.accept(Fixed::Comma)? || self.accept(Fixed::Semicolon)?;
            // A positional item waits until the next field starts, or the constructor has ended.
            let waited = if self.at(Fixed::CloseBrace) { self.lexer.line } else { self.lexer.last_line };
            settle_at(&mut value, if key.is_some() { value_line } else { waited });
            self.draft.tables.add(&mut self.open[depth].scope, &mut table, Field { key, value });
        }
        self.expect_closing(Fixed::CloseBrace, Fixed::OpenBrace, line)?;
        Ok(self.draft.tables.close(&mut self.open[depth].scope, table, self.lexer.last_line, self.draft.arena))
    }
}
