//! Expressions, by precedence climbing.

use std::mem;

use super::{MAX_REGISTERS, Parser};
use crate::syntax::token::{Fixed, Token};
use crate::syntax::tree::{BinaryOp, Call, Constant, Expr, ExprKind, Field, StringId, UnaryOp, Variable};
use crate::syntax::{Parsed, fold};

/// The height at which an expression that keeps growing to the left is cut into links.
const MAX_LINK_HEIGHT: u8 = 40;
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
pub(super) struct Links(Vec<Expr>);

impl Links {
    /// What stands for `left` as the left operand of the next operation.
    pub(super) fn operand(&mut self, left: Expr) -> Expr {
        if left.height < MAX_LINK_HEIGHT {
            return left;
        }
        let previous = Expr::new(ExprKind::Previous, left.line);
        self.0.push(left);
        previous
    }

    /// Puts the links under the last operation, which so remains a call or a place to assign to.
    pub(super) fn finish(mut self, mut last: Expr) -> Expr {
        let line = last.line;
        let Some(left) = last.left_mut().filter(|_| !self.0.is_empty()) else { return last };
        if !matches!(left.kind, ExprKind::Previous) {
            self.0.push(mem::replace(left, Expr::new(ExprKind::Previous, line)));
        }
        *left = if self.0.len() == 1 { self.0.remove(0) } else { Expr::new(ExprKind::Chain(self.0.into()), line) };
        Expr::new(last.kind, line)
    }
}

enum Infix {
    Binary(BinaryOp),
    Concat,
}

/// An infix operator with its precedence to the left and to the right.
fn infix(token: Token) -> Option<(Infix, u8, u8)> {
    let Token::Fixed(token) = token else { return None };
    let (op, precedence) = match token {
        Fixed::Concat => return Some((Infix::Concat, 9, 8)),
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

fn binary(op: BinaryOp, left: Expr, right: Expr, line: u32) -> Expr {
    let folded = left.constant().zip(right.constant()).and_then(|(left, right)| fold::binary(op, left, right));
    Expr::new(folded.map_or_else(|| ExprKind::Binary(op, Box::new([left, right])), ExprKind::Constant), line)
}

fn concatenation(left: Expr, right: Expr, line: u32) -> Expr {
    match right.kind {
        ExprKind::Concat(parts) => Expr::new(ExprKind::Concat([left].into_iter().chain(parts).collect()), right.line),
        _ => Expr::new(ExprKind::Concat(Box::new([left, right])), line),
    }
}

impl Parser<'_> {
    /// Notes that the consumer of an expression is known, with the token just read. An upvalue or an index is read at the
    /// first such point, and a local or a constant at the last.
    fn settle(&self, expr: &mut Expr) {
        match expr.kind {
            ExprKind::Table(_) => return,
            ExprKind::Constant(_) | ExprKind::Variable(Variable::Local(_)) => expr.line = self.lexer.last_line,
            ExprKind::Variable(_) | ExprKind::Index(_) if !expr.is_read => expr.line = self.lexer.last_line,
            _ => {}
        }
        expr.is_read = true;
        expr.set_use_line(self.lexer.last_line);
    }

    pub(super) fn settled(&self, mut expr: Expr) -> Expr {
        self.settle(&mut expr);
        expr
    }

    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        self.operation(0)
    }

    pub(super) fn expression_list(&mut self) -> Parsed<Box<[Expr]>> {
        let mut list = self.open_list()?;
        list.last_mut().into_iter().for_each(|last| self.settle(last));
        Ok(list)
    }

    /// Leaves the last item unsettled.
    fn open_list(&mut self) -> Parsed<Box<[Expr]>> {
        let mut list = Vec::new();
        loop {
            let item = self.expression()?;
            let more = self.accept(Fixed::Comma)?;
            list.push(if more { self.settled(item) } else { item });
            self.hold_value()?;
            if !more {
                self.current().pending_values -= list.len();
                return Ok(list.into());
            }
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
    fn operation(&mut self, floor: u8) -> Parsed<Expr> {
        self.descend()?;
        let mut left = match prefix(self.lexer.token) {
            Some(op) => self.unary(op)?,
            None => self.simple_expression()?,
        };
        let mut links = Links::default();
        while let Some((operator, before, after)) = infix(self.lexer.token)
            && before > floor
        {
            let line = self.lexer.line;
            self.lexer.advance()?;
            let operand = links.operand(self.settled(left));
            let right = self.operation(after)?;
            let right = self.settled(right);
            left = match operator {
                Infix::Binary(op) if op.is_comparison() => binary(op, operand, right, self.lexer.last_line),
                Infix::Binary(op) => binary(op, operand, right, line),
                Infix::Concat => concatenation(operand, right, line),
            };
        }
        self.nesting -= 1;
        Ok(links.finish(left))
    }

    fn unary(&mut self, op: UnaryOp) -> Parsed<Expr> {
        let line = self.lexer.line;
        self.lexer.advance()?;
        let operand = self.operation(UNARY_PRECEDENCE)?;
        let kind = match operand.constant().and_then(|operand| fold::unary(op, operand)) {
            Some(folded) => ExprKind::Constant(folded),
            None => ExprKind::Unary(op, Box::new(self.settled(operand))),
        };
        Ok(Expr::new(kind, if op == UnaryOp::Not { self.lexer.last_line } else { line }))
    }

    fn simple_expression(&mut self) -> Parsed<Expr> {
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

    fn primary_expression(&mut self) -> Parsed<(Expr, Ending)> {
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
        let inner = if inner.is_multiple() { Expr::new(ExprKind::First(Box::new(inner)), line) } else { inner };
        Ok((self.settled(inner), Ending::Parenthesis))
    }

    pub(super) fn prefix_expression(&mut self) -> Parsed<(Expr, Ending)> {
        use Fixed::{Colon, Dot, OpenBrace, OpenBracket, OpenParen};
        let (mut expr, mut ending) = self.primary_expression()?;
        let mut links = Links::default();
        while let Token::String(_) | Token::Fixed(Dot | OpenBracket | Colon | OpenParen | OpenBrace) = self.lexer.token
        {
            (expr, ending) = if self.at(Dot) {
                (self.named_index(links.operand(self.settled(expr)))?, Ending::Index)
            } else if self.at(OpenBracket) {
                (self.computed_index(expr, &mut links)?, Ending::Index)
            } else {
                let method = if self.accept(Colon)? { Some((self.name()?, self.lexer.last_line)) } else { None };
                (self.call(links.operand(self.settled(expr)), method)?, Ending::Call)
            };
        }
        Ok((links.finish(expr), ending))
    }

    /// Parses `.name` or `:name` as an index of `object`.
    pub(super) fn named_index(&mut self, object: Expr) -> Parsed<Expr> {
        self.lexer.advance()?;
        let key = self.name_as_key()?;
        Ok(Expr::new(ExprKind::Index(Box::new([object, key])), self.lexer.last_line))
    }

    fn computed_index(&mut self, object: Expr, links: &mut Links) -> Parsed<Expr> {
        let is_late = matches!(object.kind, ExprKind::Variable(Variable::Upvalue(_)));
        let mut object = if is_late { object } else { links.operand(self.settled(object)) };
        let mut key = self.bracketed_key()?;
        self.settle_key(&mut key);
        if is_late {
            self.settle(&mut object);
        }
        Ok(Expr::new(ExprKind::Index(Box::new([object, key])), self.lexer.last_line))
    }

    /// A constant key is loaded only once the whole place has been read.
    fn settle_key(&self, key: &mut Expr) {
        if key.constant().is_some() {
            self.settle(key);
        }
    }

    fn name_as_key(&mut self) -> Parsed<Expr> {
        let name = self.name()?;
        Ok(Expr::new(ExprKind::Constant(Constant::String(name)), self.lexer.last_line))
    }

    fn bracketed_key(&mut self) -> Parsed<Expr> {
        self.lexer.advance()?;
        let key = self.expression()?;
        let key = self.settled(key);
        self.expect(Fixed::CloseBracket)?;
        Ok(key)
    }

    fn call(&mut self, callee: Expr, method: Option<(StringId, u32)>) -> Parsed<Expr> {
        let line = self.lexer.line;
        let held = 1 + usize::from(method.is_some());
        self.current().pending_values += held;
        let arguments: Box<[Expr]> = match self.lexer.token {
            Token::String(_) | Token::Fixed(Fixed::OpenBrace) => Box::new([self.simple_expression()?]),
            Token::Fixed(Fixed::OpenParen) => {
                self.lexer.advance()?;
                let mut list = if self.at(Fixed::CloseParen) { Box::default() } else { self.open_list()? };
                self.expect_closing(Fixed::CloseParen, Fixed::OpenParen, line)?;
                list.last_mut().into_iter().for_each(|last| self.settle(last));
                list
            }
            _ => return Err(self.lexer.error("function arguments expected")),
        };
        self.current().pending_values -= held;
        Ok(Expr::new(ExprKind::Call(Box::new(Call { callee, method, arguments })), line))
    }

    fn table(&mut self) -> Parsed<Expr> {
        let (line, creation_line) = (self.lexer.line, self.lexer.last_line);
        self.lexer.advance()?;
        let mut fields = Vec::new();
        while !self.at(Fixed::CloseBrace) {
            self.settle_item(&mut fields);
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
            let value = self.expression()?;
            fields.push(Field { value: if key.is_some() { self.settled(value) } else { value }, key });
            if !self.accept(Fixed::Comma)? && !self.accept(Fixed::Semicolon)? {
                break;
            }
        }
        self.expect_closing(Fixed::CloseBrace, Fixed::OpenBrace, line)?;
        self.settle_item(&mut fields);
        let mut table = Expr::new(ExprKind::Table(fields.into()), creation_line);
        table.set_use_line(self.lexer.last_line);
        Ok(table)
    }

    /// A positional item waits until the next field starts, or the constructor has ended.
    fn settle_item(&self, fields: &mut [Field]) {
        if let Some(Field { key: None, value }) = fields.last_mut() {
            self.settle(value);
        }
    }
}
