//! Reads the body of a binary chunk, which anyone may have forged: the checksum only catches accidents.
//!
//! Every invariant of [`crate::syntax::tree`] is checked or rebuilt here. Each item takes at least one byte, so memory
//! and time stay proportional to the input.

use std::mem;

use super::{BadChunk, expr_tag, stat_tag};
use crate::syntax::parser::MAX_REGISTERS;
use crate::syntax::scope::{MAX_LOCALS, Scope};
use crate::syntax::strings::Strings;
use crate::syntax::tree::{
    BinaryOp, Block, Call, Chunk, Constant, Expr, ExprKind, Field, For, Function, FunctionId, GENERIC_FOR_STATE,
    Guarded, LocalId, NO_LINE, NUMERIC_FOR_STATE, Stat, StatKind, StringId, UnaryOp, Upvalue, Variable,
};

/// The deepest nesting of blocks, and of expressions. The parser's trees stay below both.
const MAX_BLOCK_DEPTH: u32 = 256;
const MAX_EXPRESSION_DEPTH: u32 = 1500;

type Read<T> = Result<T, &'static str>;

pub(super) fn chunk(body: &[u8], version: u8) -> Result<Chunk, BadChunk> {
    Reader { rest: body, version, ..Reader::default() }.chunk().map_err(BadChunk::Corrupt)
}

fn require(holds: bool, fault: &'static str) -> Read<()> {
    if holds { Ok(()) } else { Err(fault) }
}

#[derive(Default)]
struct Reader<'a> {
    rest: &'a [u8],
    version: u8,
    stripped: bool,
    strings: u64,
    /// One that has been mentioned but not read yet has only its upvalues.
    functions: Vec<Function>,
    /// For each function, the index of the one that holds it.
    parents: Vec<usize>,
    current: usize,
    scope: Scope,
    line: u32,
    block_depth: u32,
    expression_depth: u32,
    /// Whether the next operand must be the previous link of a chain.
    in_link: bool,
}

impl<'a> Reader<'a> {
    fn chunk(mut self) -> Read<Chunk> {
        self.stripped = self.flag()?;
        let source = if self.stripped { b"=?" } else { self.bytes()? };
        let mut strings = Strings::default();
        self.strings = self.number()?;
        for index in 0..self.strings {
            require(u64::from(strings.intern(self.bytes()?).0) == index, "repeated string")?;
        }
        let upvalues = (0..self.byte()?).map(|index| Upvalue { name: None, origin: Variable::Upvalue(index) });
        self.functions.push(Function { upvalues: upvalues.collect(), ..Function::default() });
        self.parents.push(0);
        while self.current < self.functions.len() {
            self.functions[self.current] = self.function()?;
            self.current += 1;
        }
        require(self.rest.is_empty(), "bytes after the last function")?;
        let strings = strings.into_texts();
        Ok(Chunk { source: source.into(), strings, functions: self.functions, stripped: self.stripped })
    }

    fn take(&mut self, length: u64) -> Read<&'a [u8]> {
        let taken = usize::try_from(length).ok().and_then(|length| self.rest.split_off(..length));
        taken.ok_or("the tree ends early")
    }

    fn byte(&mut self) -> Read<u8> {
        Ok(self.take(1)?[0])
    }

    fn flag(&mut self) -> Read<bool> {
        let byte = self.byte()?;
        require(byte <= 1, "invalid flag")?;
        Ok(byte == 1)
    }

    fn number(&mut self) -> Read<u64> {
        let mut number = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err("number too long")
    }

    fn small_number(&mut self) -> Read<u32> {
        u32::try_from(self.number()?).map_err(|_| "number too large")
    }

    fn signed(&mut self) -> Read<i64> {
        let number = self.number()?;
        Ok((number >> 1) as i64 ^ -(number as i64 & 1))
    }

    fn bytes(&mut self) -> Read<&'a [u8]> {
        let length = self.number()?;
        self.take(length)
    }

    fn line(&mut self) -> Read<u32> {
        if self.stripped {
            return Ok(NO_LINE);
        }
        let line = self.signed()?.checked_add(self.line.into()).and_then(|line| u32::try_from(line).ok());
        self.line = line.ok_or("invalid line")?;
        Ok(self.line)
    }

    fn string(&mut self) -> Read<StringId> {
        let index = self.small_number()?;
        require(u64::from(index) < self.strings, "no such string")?;
        Ok(StringId(index))
    }

    fn name(&mut self) -> Read<Option<StringId>> {
        if self.stripped { Ok(None) } else { self.string().map(Some) }
    }

    fn declare(&mut self, count: usize) -> Read<LocalId> {
        require(self.scope.active().len() + count <= MAX_LOCALS, "too many local variables")?;
        let first = self.scope.next_local();
        for _ in 0..count {
            let name = self.name()?;
            self.scope.declare(name);
        }
        Ok(first)
    }

    fn variable(&mut self) -> Read<Variable> {
        let code = self.small_number()? as usize;
        let index = code >> 1;
        if code & 1 == 0 {
            return self.scope.active().get(index).map(|&id| Variable::Local(id)).ok_or("no such local");
        }
        require(index < self.scope.function.upvalues.len(), "no such upvalue")?;
        Ok(Variable::Upvalue(index as u8))
    }

    fn note_assignment(&mut self, variable: Variable) {
        let mut origin = match variable {
            Variable::Local(id) => return self.scope.local_mut(id).assigned = true,
            Variable::Upvalue(index) => self.scope.function.upvalues[usize::from(index)].origin,
        };
        let mut owner = self.current;
        while owner != 0 {
            owner = self.parents[owner];
            match origin {
                Variable::Local(id) => return self.functions[owner].locals[id.0 as usize].assigned = true,
                Variable::Upvalue(index) => origin = self.functions[owner].upvalues[usize::from(index)].origin,
            }
        }
    }

    fn function(&mut self) -> Read<Function> {
        let mut function = mem::take(&mut self.functions[self.current]);
        (function.first_line, function.last_line) = (self.small_number()?, self.small_number()?);
        (function.parameters, function.is_vararg) = (self.byte()?, self.flag()?);
        for upvalue in &mut function.upvalues {
            upvalue.name = self.name()?;
        }
        self.scope.function = function;
        self.declare(self.scope.function.parameters.into())?;
        let body = self.block()?;
        mem::take(&mut self.scope).finish(body).map_err(|_| "a jump has no target")
    }

    fn closure(&mut self) -> Read<FunctionId> {
        let ancestors = std::iter::successors(Some(self.current), |&index| (index != 0).then(|| self.parents[index]));
        require(ancestors.count() < MAX_BLOCK_DEPTH as usize, "functions nested too deeply")?;
        let mut function = Function::default();
        for _ in 0..self.byte()? {
            let origin = self.variable()?;
            if let Variable::Local(id) = origin {
                self.scope.local_mut(id).captured = true;
            }
            function.upvalues.push(Upvalue { name: None, origin });
        }
        self.functions.push(function);
        self.parents.push(self.current);
        Ok(FunctionId(self.functions.len() as u32 - 1))
    }

    fn block(&mut self) -> Read<Block> {
        self.scope.enter();
        let (block, _) = self.statements()?;
        self.scope.leave();
        Ok(block)
    }

    fn loop_body(&mut self) -> Read<Block> {
        self.scope.loops += 1;
        let body = self.block()?;
        self.scope.loops -= 1;
        Ok(body)
    }

    /// Also tells whether a label has ended the scope of the block's locals.
    fn statements(&mut self) -> Read<(Block, bool)> {
        self.block_depth += 1;
        require(self.block_depth <= MAX_BLOCK_DEPTH, "blocks nested too deeply")?;
        let mut statements = Vec::new();
        let mut has_ended = false;
        for _ in 0..self.number()? {
            let statement = Stat { line: self.line()?, kind: self.statement()? };
            let labels = &self.scope.function.labels;
            let ends = matches!(statement.kind, StatKind::Label(label) if labels[label.0 as usize].ends_block);
            require(ends || !has_ended, "a statement follows the end of its block")?;
            has_ended = ends;
            statements.push(statement);
        }
        self.block_depth -= 1;
        Ok((Block { statements: statements.into(), last_line: self.line()? }, has_ended))
    }

    fn statement(&mut self) -> Read<StatKind> {
        Ok(match self.byte()? {
            stat_tag::LOCAL => {
                let (count, close, values) = (self.byte()?, self.byte()?, self.list(0)?);
                require(count > 0 && close <= count, "invalid declaration")?;
                StatKind::Local { first: self.declare(count.into())?, count, close: close.checked_sub(1), values }
            }
            stat_tag::LOCAL_FUNCTION => StatKind::LocalFunction(self.declare(1)?, self.closure()?),
            stat_tag::ASSIGN => {
                let targets = self.list(1)?;
                for target in &targets {
                    match target.kind {
                        ExprKind::Variable(variable) => self.note_assignment(variable),
                        ExprKind::Index(_) => {}
                        _ => return Err("assignment to a value"),
                    }
                }
                StatKind::Assign { targets, values: self.list(1)? }
            }
            stat_tag::CALL => {
                let call = self.expression()?;
                require(matches!(call.kind, ExprKind::Call(_)), "a value stands as a statement")?;
                StatKind::Call(call)
            }
            stat_tag::DO => StatKind::Do(self.block()?),
            stat_tag::WHILE => {
                let parts = Guarded { condition: self.expression()?, test_line: self.line()?, body: self.loop_body()? };
                StatKind::While(Box::new(parts))
            }
            stat_tag::REPEAT => self.repeat()?,
            stat_tag::IF => {
                let mut arms = Vec::new();
                for _ in 0..self.number()? {
                    arms.push(Guarded { condition: self.expression()?, test_line: self.line()?, body: self.block()? });
                }
                require(!arms.is_empty(), "`if` without a condition")?;
                let otherwise = if self.flag()? { Some(Box::new(self.block()?)) } else { None };
                StatKind::If { arms: arms.into(), otherwise }
            }
            stat_tag::NUMERIC_FOR => {
                let parts = self.for_loop(NUMERIC_FOR_STATE)?;
                require(parts.variables == 1 && matches!(parts.values.len(), 2 | 3), "invalid numeric `for`")?;
                StatKind::NumericFor(parts)
            }
            stat_tag::GENERIC_FOR => StatKind::GenericFor(self.for_loop(GENERIC_FOR_STATE)?),
            stat_tag::RETURN => StatKind::Return(self.list(0)?),
            stat_tag::BREAK => {
                self.scope.note_break(self.line);
                StatKind::Break
            }
            stat_tag::GOTO => {
                let label = StringId(self.small_number()?);
                StatKind::Goto(self.scope.goto(label, self.line))
            }
            stat_tag::LABEL => {
                let (name, ends_block) = (StringId(self.scope.function.labels.len() as u32), self.flag()?);
                StatKind::Label(self.scope.label(name, self.line, ends_block).map_err(|_| "a jump enters a scope")?)
            }
            _ => return Err("unknown statement"),
        })
    }

    fn repeat(&mut self) -> Read<StatKind> {
        self.scope.enter();
        self.scope.loops += 1;
        let (body, has_ended) = self.statements()?;
        require(!has_ended, "a jump enters a scope")?;
        self.scope.loops -= 1;
        let parts = Guarded { body, condition: self.expression()?, test_line: self.line()? };
        self.scope.leave();
        Ok(StatKind::Repeat(Box::new(parts)))
    }

    fn for_loop(&mut self, hidden: u8) -> Read<Box<For>> {
        let (variables, values, do_line) = (self.byte()?, self.list(1)?, self.line()?);
        require(variables > 0, "`for` without a variable")?;
        self.scope.enter();
        let first = self.declare(usize::from(hidden) + usize::from(variables))?;
        let body = self.loop_body()?;
        let state = &self.scope.function.locals[first.0 as usize..][..hidden.into()];
        require(!state.iter().any(|local| local.captured), "a closure captures the state of a loop")?;
        self.scope.leave();
        let end_line = if self.version > 1 { self.line()? } else { body.last_line };
        Ok(Box::new(For { first, variables, values, do_line, end_line, body }))
    }

    fn list(&mut self, least: u64) -> Read<Box<[Expr]>> {
        let length = self.number()?;
        require((least..=MAX_REGISTERS as u64).contains(&length), "a list is too short or too long")?;
        (0..length).map(|_| self.expression()).collect()
    }

    fn pair(&mut self) -> Read<Box<[Expr; 2]>> {
        Ok(Box::new([self.expression()?, self.expression()?]))
    }

    fn expression(&mut self) -> Read<Expr> {
        use expr_tag::{BINARY, CALL, CONCAT, INDEX, METHOD_CALL, PREVIOUS};
        self.expression_depth += 1;
        require(self.expression_depth <= MAX_EXPRESSION_DEPTH, "expressions nested too deeply")?;
        let line = self.line()?;
        let lag = if self.version > 1 && !self.stripped { self.number()? } else { 0 };
        let (lag, tag) = (u16::try_from(lag).map_err(|_| "invalid line")?, self.byte()?);
        if !matches!(tag, BINARY | CALL | CONCAT | INDEX | METHOD_CALL) {
            require(mem::take(&mut self.in_link) == (tag == PREVIOUS), "broken chain")?;
        }
        let kind = self.expression_kind(tag)?;
        self.expression_depth -= 1;
        Ok(Expr { lag, ..Expr::new(kind, line) })
    }

    fn expression_kind(&mut self, tag: u8) -> Read<ExprKind> {
        Ok(match tag {
            expr_tag::NIL => ExprKind::Constant(Constant::Nil),
            expr_tag::FALSE | expr_tag::TRUE => ExprKind::Constant(Constant::Bool(tag == expr_tag::TRUE)),
            expr_tag::INT => ExprKind::Constant(Constant::Int(self.signed()?)),
            expr_tag::FLOAT => {
                let bytes = self.take(8)?.try_into().expect("eight bytes were taken");
                ExprKind::Constant(Constant::Float(f64::from_le_bytes(bytes)))
            }
            expr_tag::STRING => ExprKind::Constant(Constant::String(self.string()?)),
            expr_tag::VARARG if self.scope.function.is_vararg => ExprKind::Vararg,
            expr_tag::VARIABLE => ExprKind::Variable(self.variable()?),
            expr_tag::FUNCTION => ExprKind::Function(self.closure()?),
            expr_tag::INDEX => ExprKind::Index(self.pair()?),
            expr_tag::CALL | expr_tag::METHOD_CALL => self.call(tag == expr_tag::METHOD_CALL)?,
            expr_tag::TABLE => self.table()?,
            expr_tag::UNARY => {
                let op = *UnaryOp::ALL.get(usize::from(self.byte()?)).ok_or("unknown operator")?;
                ExprKind::Unary(op, Box::new(self.expression()?))
            }
            expr_tag::BINARY => {
                let op = *BinaryOp::ALL.get(usize::from(self.byte()?)).ok_or("unknown operator")?;
                ExprKind::Binary(op, self.pair()?)
            }
            expr_tag::CONCAT => ExprKind::Concat(self.list(2)?),
            expr_tag::FIRST => ExprKind::First(Box::new(self.expression()?)),
            expr_tag::CHAIN => self.chain()?,
            expr_tag::PREVIOUS => ExprKind::Previous,
            _ => return Err("invalid expression"),
        })
    }

    fn call(&mut self, has_method: bool) -> Read<ExprKind> {
        let callee = self.expression()?;
        let method = if has_method { Some((self.string()?, self.line()?)) } else { None };
        Ok(ExprKind::Call(Box::new(Call { callee, method, arguments: self.list(0)? })))
    }

    fn table(&mut self) -> Read<ExprKind> {
        let mut fields = Vec::new();
        for _ in 0..self.number()? {
            let key = if self.flag()? { Some(self.expression()?) } else { None };
            fields.push(Field { key, value: self.expression()? });
        }
        Ok(ExprKind::Table(fields.into()))
    }

    fn chain(&mut self) -> Read<ExprKind> {
        let mut links = Vec::new();
        for index in 0..self.number()? {
            self.in_link = index > 0;
            links.push(self.expression()?);
        }
        require(links.len() >= 2, "broken chain")?;
        Ok(ExprKind::Chain(links.into()))
    }
}
