//! The grammar of expressions, by precedence climbing.

use super::parser::{Parsed, Parser};
use super::scanner::Kind;
use super::tree::{Arguments, Expression, Link, Operator, Super, Variable};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Assignment,
    Or,
    And,
    Equality,
    Comparison,
    Term,
    Factor,
}

/// The precedence of an infix token, and its operator unless it short-circuits.
fn infix(kind: Kind) -> Option<(Precedence, Option<Operator>)> {
    Some(match kind {
        Kind::Or => (Precedence::Or, None),
        Kind::And => (Precedence::And, None),
        Kind::EqualEqual => (Precedence::Equality, Some(Operator::Equal)),
        Kind::BangEqual => (Precedence::Equality, Some(Operator::NotEqual)),
        Kind::Less => (Precedence::Comparison, Some(Operator::Less)),
        Kind::LessEqual => (Precedence::Comparison, Some(Operator::LessOrEqual)),
        Kind::Greater => (Precedence::Comparison, Some(Operator::Greater)),
        Kind::GreaterEqual => (Precedence::Comparison, Some(Operator::GreaterOrEqual)),
        Kind::Plus => (Precedence::Term, Some(Operator::Add)),
        Kind::Minus => (Precedence::Term, Some(Operator::Subtract)),
        Kind::Star => (Precedence::Factor, Some(Operator::Multiply)),
        Kind::Slash => (Precedence::Factor, Some(Operator::Divide)),
        _ => return None,
    })
}

fn chain<'s>(first: Expression<'s>, links: Vec<Link<'s>>) -> Expression<'s> {
    if links.is_empty() { first } else { Expression::Chain(Box::new(first), links) }
}

impl<'s> Parser<'s> {
    pub fn expression(&mut self) -> Parsed<Expression<'s>> {
        self.tighter_than(Precedence::Assignment)
    }

    /// Parses operators that bind tighter than `floor`, and an assignment if the floor is the lowest.
    fn tighter_than(&mut self, floor: Precedence) -> Parsed<Expression<'s>> {
        self.nested(|parser| {
            let starts_with_name = parser.at(Kind::Identifier);
            let (first, mut links) = parser.unary()?;
            while let Some((precedence, operator)) = infix(parser.current.kind)
                && precedence > floor
            {
                let line = parser.advance().line;
                let right = parser.tighter_than(precedence)?;
                links.push(match operator {
                    Some(operator) => Link::Binary { operator, right, line },
                    None if precedence == Precedence::And => Link::And(right),
                    None => Link::Or(right),
                });
            }
            if floor == Precedence::Assignment && parser.at(Kind::Equal) {
                return parser.assignment(first, links, starts_with_name);
            }
            Ok(chain(first, links))
        })
    }

    /// `starts_with_name` tells the target `a` from `(a)` and `this`, which look the same in the tree.
    fn assignment(
        &mut self,
        first: Expression<'s>,
        mut links: Vec<Link<'s>>,
        starts_with_name: bool,
    ) -> Parsed<Expression<'s>> {
        let equal = self.advance();
        let value = Box::new(self.expression()?);
        Ok(match (first, links.pop()) {
            (Expression::Variable(variable), None) if starts_with_name => Expression::Assign(variable, value),
            (first, Some(Link::Get(name))) => Expression::Set { object: Box::new(chain(first, links)), name, value },
            _ => {
                self.report(equal, "Invalid assignment target.");
                *value
            }
        })
    }

    /// An operand, with the calls and property reads that follow it.
    fn unary(&mut self) -> Parsed<(Expression<'s>, Vec<Link<'s>>)> {
        if !self.at(Kind::Bang) && !self.at(Kind::Minus) {
            return Ok((self.primary()?, self.suffixes()?));
        }
        let operator = self.advance();
        let unary = match (operator.kind, self.tighter_than(Precedence::Factor)?) {
            (Kind::Bang, operand) => Expression::Not(Box::new(operand)),
            (_, Expression::Number(number)) => Expression::Number(-number),
            (_, operand) => Expression::Negate { operand: Box::new(operand), line: operator.line },
        };
        Ok((unary, Vec::new()))
    }

    fn suffixes(&mut self) -> Parsed<Vec<Link<'s>>> {
        let mut links = Vec::new();
        loop {
            if self.accept(Kind::Dot) {
                let name = self.expect_name("Expect property name after '.'.")?;
                links.push(self.arguments()?.map_or(Link::Get(name), |arguments| Link::Invoke(name, arguments)));
            } else if let Some(arguments) = self.arguments()? {
                links.push(Link::Call(arguments));
            } else {
                return Ok(links);
            }
        }
    }

    fn arguments(&mut self) -> Parsed<Option<Arguments<'s>>> {
        if !self.accept(Kind::LeftParen) {
            return Ok(None);
        }
        let values = self.list("arguments", Self::expression)?;
        let line = self.expect(Kind::RightParen, "Expect ')' after arguments.")?.line;
        Ok(Some(Arguments { values, line }))
    }

    fn primary(&mut self) -> Parsed<Expression<'s>> {
        let token = self.current;
        let primary = match token.kind {
            Kind::Nil => Expression::Nil,
            Kind::True => Expression::Bool(true),
            Kind::False => Expression::Bool(false),
            Kind::Number => Expression::Number(token.text().parse().expect("the scanner took only digits")),
            Kind::String => Expression::String(token.string_value()),
            Kind::Identifier | Kind::This => Expression::Variable(Variable::new(token.text(), token.line)),
            Kind::Super => return self.super_access(),
            Kind::LeftParen => return self.grouping(),
            _ => return self.abandon("Expect expression."),
        };
        self.advance();
        Ok(primary)
    }

    fn grouping(&mut self) -> Parsed<Expression<'s>> {
        self.advance();
        let inner = self.expression()?;
        self.expect(Kind::RightParen, "Expect ')' after expression.")?;
        Ok(inner)
    }

    fn super_access(&mut self) -> Parsed<Expression<'s>> {
        let line = self.advance().line;
        self.expect(Kind::Dot, "Expect '.' after 'super'.")?;
        let method = self.expect_name("Expect superclass method name.")?;
        let (class, this) = (Variable::new("super", line), Variable::new("this", line));
        Ok(Expression::Super(Box::new(Super { class, this, method, call: self.arguments()? })))
    }
}
