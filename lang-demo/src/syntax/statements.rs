//! The grammar of declarations and statements, by recursive descent.

use super::parser::{Mode, Parsed, Parser};
use super::scanner::Kind;
use super::tree::{Class, Condition, Expression, Function, FunctionKind, Name, Statement, Superclass, Variable};

impl<'s> Parser<'s> {
    /// Notes where in the text a statement is.
    fn step(&mut self, rule: impl FnOnce(&mut Self) -> Parsed<Statement<'s>>) -> Parsed<Statement<'s>> {
        let (start, statement) = (self.current.offset, rule(self)?);
        Ok(Statement::At(start..self.last_end, Box::new(statement)))
    }

    fn condition(&mut self) -> Parsed<Condition<'s>> {
        let (start, test) = (self.current.offset, self.expression()?);
        Ok(Condition { bytes: start..self.last_end, test })
    }

    pub fn declaration(&mut self) -> Parsed<Statement<'s>> {
        match self.current.kind {
            Kind::Class => self.step(|parser| parser.class(false)),
            // `value` is a keyword only here, where no standard program can have a name.
            Kind::Identifier if self.current.bytes == b"value" && self.is_followed_by(Kind::Class) => {
                self.step(|parser| {
                    parser.advance();
                    parser.class(true)
                })
            }
            Kind::Fun => self.step(|parser| {
                parser.advance();
                let name = parser.expect_name("Expect function name.")?;
                let function = parser.function(name, FunctionKind::Function)?;
                Ok(Statement::Fun(Variable { name, local: None }, Box::new(function)))
            }),
            Kind::Var => self.step(Self::var),
            _ => self.statement(),
        }
    }

    fn class(&mut self, is_value: bool) -> Parsed<Statement<'s>> {
        self.advance();
        let variable = self.variable("Expect class name.")?;
        let mut superclass = None;
        if self.accept(Kind::Less) {
            let named = self.variable("Expect superclass name.")?;
            superclass = Some(Superclass { named, holder: Variable::new("super", named.name.line) });
        }
        self.expect(Kind::LeftBrace, "Expect '{' before class body.")?;
        let mut methods = Vec::new();
        while !self.at(Kind::RightBrace) && !self.at(Kind::End) {
            let name = self.expect_name("Expect method name.")?;
            let kind = match name.text {
                "init" if is_value => FunctionKind::ValueInitializer,
                "init" => FunctionKind::Initializer,
                _ => FunctionKind::Method,
            };
            methods.push(self.function(name, kind)?);
        }
        self.expect(Kind::RightBrace, "Expect '}' after class body.")?;
        Ok(Statement::Class(Box::new(Class { variable, is_value, superclass, methods, fields: Vec::new() })))
    }

    fn function(&mut self, name: Name<'s>, kind: FunctionKind) -> Parsed<Function<'s>> {
        let (this, no_parameters, no_body) = match kind {
            FunctionKind::Function => (None, "Expect '(' after function name.", "Expect '{' before function body."),
            _ => {
                let this = Variable::new("this", name.line);
                (Some(this), "Expect '(' after method name.", "Expect '{' before method body.")
            }
        };
        let start = self.expect(Kind::LeftParen, no_parameters)?.offset;
        let parameters = self.list("parameters", |parser| parser.variable("Expect parameter name."))?;
        self.expect(Kind::RightParen, "Expect ')' after parameters.")?;
        self.expect(Kind::LeftBrace, no_body)?;
        let body = self.rest_of_block()?;
        Ok(Function { name, bytes: start..self.last_end, kind, this, parameters, body, captures: Vec::new() })
    }

    fn var(&mut self) -> Parsed<Statement<'s>> {
        self.advance();
        let variable = self.variable("Expect variable name.")?;
        let value = if self.accept(Kind::Equal) { self.expression()? } else { Expression::Nil };
        self.expect(Kind::Semicolon, "Expect ';' after variable declaration.")?;
        Ok(Statement::Var(variable, value))
    }

    fn variable(&mut self, message: &str) -> Parsed<Variable<'s>> {
        Ok(Variable { name: self.expect_name(message)?, local: None })
    }

    fn statement(&mut self) -> Parsed<Statement<'s>> {
        match self.current.kind {
            Kind::LeftBrace => {
                self.advance();
                self.rest_of_block().map(Statement::Block)
            }
            Kind::If => self.if_statement(),
            Kind::While => self.while_statement(),
            Kind::For => self.for_statement(),
            Kind::Print => self.step(|parser| {
                let line = parser.advance().line;
                let value = parser.expression()?;
                parser.expect(Kind::Semicolon, "Expect ';' after value.")?;
                Ok(Statement::Print { value, line })
            }),
            Kind::Return => self.step(|parser| {
                let line = parser.advance().line;
                let value = parser.expression_before(Kind::Semicolon, "Expect ';' after return value.")?;
                Ok(Statement::Return { value, line })
            }),
            _ => self.step(Self::expression_statement),
        }
    }

    fn rest_of_block(&mut self) -> Parsed<Vec<Statement<'s>>> {
        let statements = self.declarations_until(Kind::RightBrace);
        self.expect(Kind::RightBrace, "Expect '}' after block.")?;
        Ok(statements)
    }

    fn if_statement(&mut self) -> Parsed<Statement<'s>> {
        let mut arms = Vec::new();
        while self.accept(Kind::If) {
            self.expect(Kind::LeftParen, "Expect '(' after 'if'.")?;
            let condition = self.condition()?;
            self.expect(Kind::RightParen, "Expect ')' after if condition.")?;
            arms.push((condition, self.nested(Self::statement)?));
            if !self.accept(Kind::Else) {
                return Ok(Statement::If { arms, otherwise: None });
            }
        }
        Ok(Statement::If { arms, otherwise: Some(Box::new(self.nested(Self::statement)?)) })
    }

    fn while_statement(&mut self) -> Parsed<Statement<'s>> {
        let line = self.advance().line;
        self.expect(Kind::LeftParen, "Expect '(' after 'while'.")?;
        let condition = self.condition()?;
        self.expect(Kind::RightParen, "Expect ')' after condition.")?;
        Ok(Statement::While { condition, body: Box::new(self.nested(Self::statement)?), line })
    }

    /// `for (start; condition; step) body` is `{ start; while (condition) { body; step; } }`.
    fn for_statement(&mut self) -> Parsed<Statement<'s>> {
        let line = self.advance().line;
        self.expect(Kind::LeftParen, "Expect '(' after 'for'.")?;
        let start = match self.current.kind {
            Kind::Var => Some(self.step(Self::var)?),
            _ => self.clause(Kind::Semicolon, "Expect ';' after expression.")?,
        };
        let condition = match self.at(Kind::Semicolon) {
            true => Condition { bytes: self.current.offset..self.current.offset + 1, test: Expression::Bool(true) },
            false => self.condition()?,
        };
        self.expect(Kind::Semicolon, "Expect ';' after loop condition.")?;
        let step = self.clause(Kind::RightParen, "Expect ')' after for clauses.")?;
        let mut body = self.nested(Self::statement)?;
        if let Some(step) = step {
            body = Statement::Block(vec![body, step]);
        }
        let repeat = Statement::While { condition, body: Box::new(body), line };
        Ok(Statement::Block(start.into_iter().chain([repeat]).collect()))
    }

    /// The start or the step of a `for`, and the token that ends it.
    fn clause(&mut self, closer: Kind, message: &str) -> Parsed<Option<Statement<'s>>> {
        let rule = |parser: &mut Self| parser.expression().map(Statement::Expression);
        let statement = if self.at(closer) { None } else { Some(self.step(rule)?) };
        self.expect(closer, message)?;
        Ok(statement)
    }

    fn expression_statement(&mut self) -> Parsed<Statement<'s>> {
        let value = self.expression()?;
        if self.mode != Mode::Script && self.is_at_top_level() && self.at(Kind::End) {
            let line = self.current.line;
            return Ok(if self.mode == Mode::Evaluated {
                Statement::Result(value)
            } else {
                Statement::Print { value, line }
            });
        }
        self.expect(Kind::Semicolon, "Expect ';' after expression.")?;
        Ok(Statement::Expression(value))
    }

    /// An optional expression, and the token that ends it.
    fn expression_before(&mut self, closer: Kind, message: &str) -> Parsed<Option<Expression<'s>>> {
        let value = if self.at(closer) { None } else { Some(self.expression()?) };
        self.expect(closer, message)?;
        Ok(value)
    }
}
