//! Pebble's text to nodes, in one pass.

use perigord_runtime::host::{Globals, Unloaded};
use perigord_runtime::instrument::{Lines, Local, Span};
use perigord_runtime::*;

use super::nodes::*;

/// Nodes recurse on the native stack. This bounds the blocks around a statement plus the operations in it.
const MAX_DEPTH: usize = 200;

type Parsed<T> = Result<T, Unloaded>;

struct Parser<'a> {
    nodes: Nodes<'a>,
    globals: Gc<Globals>,
    /// The token that comes next, which is empty at the end, and the text after it.
    token: &'a str,
    rest: &'a str,
    line: u32,
    /// For tools: the whole text, and where the token before the next one ends.
    lines: Lines,
    text: &'a str,
    last_end: usize,
    /// The name in each slot of the frame. Slot 0 holds the function.
    locals: Vec<&'a str>,
    depth: usize,
    /// Each slot in use stands for a token at least, so this bounds the size of a frame.
    tokens: usize,
}

pub fn parse(thread: &Thread, name: &str, text: &[u8], globals: Gc<Globals>) -> Parsed<Gc<Closure>> {
    let (nodes, text) = (Nodes::new(thread, name), String::from_utf8_lossy(text));
    let (text, lines, locals) = (&*text, Lines::of(thread, text.as_bytes()), vec![""]);
    let mut parser = Parser {
        nodes,
        globals,
        token: "",
        rest: text,
        line: 1,
        lines,
        text,
        last_end: 0,
        locals,
        depth: 0,
        tokens: 0,
    };
    parser.next();
    parser.function("script", 1, "")
}

pub fn number(text: &str) -> Option<Value> {
    let number = text.parse().map(Value::int).or_else(|_| text.parse().map(Value::float));
    number.ok().filter(|_| text.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit()))
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> &'a str {
        self.last_end = self.text.len() - self.rest.len();
        let mut text = self.rest.trim_start();
        while text.starts_with('#') {
            text = text.trim_start_matches(|c| c != '\n').trim_start();
        }
        self.line += self.rest[..self.rest.len() - text.len()].matches('\n').count() as u32;
        let is_number = text.starts_with(|c: char| c.is_ascii_digit());
        let word = text.find(|c: char| !(c.is_alphanumeric() || c == '_' || is_number && c == '.'));
        let (token, rest) = text.split_at(text.ceil_char_boundary(word.unwrap_or(text.len()).max(1)));
        (self.rest, self.tokens) = (rest, self.tokens + 1);
        std::mem::replace(&mut self.token, token)
    }

    /// Parses something, and gives its span too.
    fn spanned<T>(&mut self, rule: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<(T, Span)> {
        let (start, parsed) = (self.text.len() - self.rest.len() - self.token.len(), rule(self)?);
        Ok((parsed, self.lines.span(start..self.last_end)))
    }

    /// The locals below a slot, for a debugger.
    fn in_scope(&self, top: usize) -> Vec<Local> {
        (1..top).map(|slot| Local::in_slot(self.locals[slot], slot)).collect()
    }

    fn accept(&mut self, token: &str) -> bool {
        self.token == token && self.next() == token
    }

    fn require(&self, holds: bool, wanted: &str) -> Parsed<()> {
        holds.then_some(()).ok_or_else(|| Unloaded {
            message: format!("line {}: expected {wanted} at '{}'", self.line, self.token),
            line: Some(self.line),
            is_unfinished: self.token.is_empty(),
        })
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.accept(token) { Ok(()) } else { self.require(false, &format!("'{token}'")) }
    }

    fn name(&mut self) -> Parsed<&'a str> {
        self.require(self.token.starts_with(|c: char| c.is_alphabetic() || c == '_'), "a name").map(|()| self.next())
    }

    fn deepen(&mut self) -> Parsed<()> {
        self.depth += 1;
        self.require(self.depth < MAX_DEPTH, "something simpler")
    }

    fn list<T>(&mut self, end: &str, item: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.accept(end) {
            self.require(items.len() < MAX_PARAMETERS, "a shorter list")?;
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn global(&self, name: &str) -> Gc<Variable> {
        self.globals.variable(self.nodes.thread(), name)
    }

    fn key(&mut self) -> Parsed<Gc<Str>> {
        self.require(self.token.len() <= MAX_SHORT_STRING, "a shorter name")?;
        Ok(Str::new(self.nodes.thread(), self.name()?))
    }

    fn function(&mut self, name: &str, line: u32, end: &str) -> Parsed<Gc<Closure>> {
        let (parameters, start, (body, span)) = (self.locals.len() - 1, self.tokens, self.spanned(|it| it.block(end))?);
        if !end.is_empty() {
            self.nodes.tag_function(&body, Span { line, ..span });
        }
        let (name, slots) = (name.into(), parameters + self.tokens - start);
        let target = self.nodes.target(Signature { name, line, parameters, slots, ..Signature::default() }, body);
        Ok(Closure::new(self.nodes.thread(), target))
    }

    fn block(&mut self, end: &str) -> Parsed<Child<dyn Statement>> {
        let (locals, depth, mut statements) = (self.locals.len(), self.depth, Vec::new());
        while !self.accept(end) {
            self.deepen()?;
            let (has_condition, top) = (["if", "while"].contains(&self.token), self.locals.len());
            let (statement, span) = self.spanned(Self::statement)?;
            if !has_condition {
                self.nodes.tag_statement(&statement, span, span.line, || self.in_scope(top));
            }
            statements.push(statement);
            self.depth = depth;
        }
        self.locals.truncate(locals);
        Ok(self.nodes.statement(Block { statements: self.nodes.slice(statements) }))
    }

    fn statement(&mut self) -> Parsed<Child<dyn Statement>> {
        let (nodes, line, overwrites) = (self.nodes, self.line, Default::default());
        if self.accept("fn") {
            let (name, (), parameters) = (self.name()?, self.expect("(")?, self.list(")", Self::name)?);
            let outer = std::mem::replace(&mut self.locals, [vec![""], parameters].concat());
            let function = self.expect("{").and_then(|()| self.function(name, line, "}"))?;
            self.locals = outer;
            let value = Operand::constant(Value::function(function));
            Ok(nodes.statement(SetGlobal { variable: self.global(name), value, overwrites }))
        } else if self.accept("if") {
            let (condition, (), body) = (self.condition()?, self.expect("{")?, self.block("}")?);
            Ok(nodes.statement(If { condition, taken: Default::default(), body, line }))
        } else if self.accept("while") {
            let (condition, (), body) = (self.condition()?, self.expect("{")?, self.block("}")?);
            let pass = WhilePass { condition, goes_on: Default::default(), body };
            Ok(nodes.statement(Loop::new(nodes.thread(), line, pass)))
        } else if self.accept("return") {
            Ok(nodes.statement(Return { value: self.expression(0)? }))
        } else if self.accept("let") {
            let (name, (), value) = (self.name()?, self.expect("=")?, self.expression(0)?);
            self.locals.push(name);
            Ok(nodes.statement(Let { value }))
        } else if self.accept("set") {
            let name = self.name()?;
            if self.accept(".") {
                return Ok(nodes.statement(SetField { object: self.variable(name), field: self.field()?, line }));
            }
            let ((), value) = (self.expect("=")?, self.expression(0)?);
            Ok(match self.variable(name).as_local() {
                Some(slot) => nodes.statement(SetLocal { slot, value }),
                None => nodes.statement(SetGlobal { variable: self.global(name), value, overwrites }),
            })
        } else {
            // A script gives the value of an expression that ends it.
            let value = self.expression(0)?;
            Ok(if self.token.is_empty() {
                nodes.statement(Return { value })
            } else {
                nodes.statement(Discard { value })
            })
        }
    }

    fn condition(&mut self) -> Parsed<Operand> {
        let (test, span) = self.spanned(|parser| parser.expression(0))?;
        Ok(self.nodes.tag_condition(test, span, span.line, || self.in_scope(self.locals.len())))
    }

    fn field(&mut self) -> Parsed<Field> {
        Ok(Field { write: FieldWrite::new(self.key()?), value: self.expect("=").and_then(|()| self.expression(0))? })
    }

    fn variable(&self, name: &str) -> Operand {
        let slot = self.locals.iter().rposition(|&local| local == name);
        slot.map_or_else(|| self.nodes.operand(GetGlobal(self.global(name))), Operand::local)
    }

    /// Takes the operators that bind more tightly than `level`.
    fn expression(&mut self, level: u8) -> Parsed<Operand> {
        let (nodes, (), mut left) = (self.nodes, self.deepen()?, self.atom()?);
        let levels = [("<", 1), ("+", 2), ("-", 2), ("*", 3), ("(", 4), (".", 4)];
        while let Some(&(_, own)) = levels.iter().find(|&&(token, own)| token == self.token && own > level) {
            let (line, ()) = (self.line, self.deepen()?);
            left = match self.next() {
                "<" => nodes.operand(Less { left, right: self.expression(own)?, line, cases: Default::default() }),
                "+" => nodes.operand(Add { left, right: self.expression(own)?, line, cases: Default::default() }),
                "-" => nodes.operand(Subtract { left, right: self.expression(own)?, line, cases: Default::default() }),
                "*" => nodes.operand(Multiply { left, right: self.expression(own)?, line, cases: Default::default() }),
                "." => nodes.operand(GetField { object: left, read: FieldRead::new(self.key()?), line }),
                _ => {
                    let arguments = nodes.slice(self.list(")", |parser| parser.expression(0))?);
                    nodes.operand(Call { callee: left, arguments, line, call: CallNode::new(line) })
                }
            };
        }
        Ok(left)
    }

    fn atom(&mut self) -> Parsed<Operand> {
        if let Some(number) = number(self.token) {
            self.next();
            Ok(Operand::constant(number))
        } else if self.accept("(") {
            self.expression(0).and_then(|inner| self.expect(")").map(|()| inner))
        } else if self.accept("[") {
            let (nodes, fields) = (self.nodes, self.list("]", Self::field)?);
            let keys: Vec<_> = fields.iter().map(|field| field.write.key()).collect();
            Ok(nodes
                .operand(NewObject { allocation: ObjectSite::new(nodes.thread(), &keys), fields: nodes.slice(fields) }))
        } else {
            self.name().map(|name| self.variable(name))
        }
    }
}
