//! Reads the body of a binary chunk, which anyone may have forged: the checksum only catches accidents.
//!
//! Every invariant of [`crate::syntax::tree`] is checked or rebuilt here. Each item takes at least one byte, so memory
//! and time stay proportional to the input.

use std::mem;

use super::{BadChunk, expr_tag, stat_tag};
use crate::syntax::draft::{self, Draft, HasRoom, Outline, take_from};
use crate::syntax::leb128::to_signed;
use crate::syntax::parser::MAX_REGISTERS;
use crate::syntax::scope::{MAX_LOCALS, Scope};
use crate::syntax::strings::Strings;
use crate::syntax::tree::SpanId;
use crate::syntax::tree::{
    BinaryOp, Block, Call, Chunk, Constant, Expr, ExprKind, Field, For, Function, FunctionId, GENERIC_FOR_STATE,
    Guarded, LocalId, NO_LINE, NUMERIC_FOR_STATE, Stat, StatKind, StringId, UnaryOp, Upvalue, Variable,
};

/// The deepest nesting of blocks, and of expressions. The parser's trees stay below both.
const MAX_BLOCK_DEPTH: u32 = 256;
const MAX_EXPRESSION_DEPTH: u32 = 1500;

type Read<T> = Result<T, &'static str>;

pub(super) fn chunk(body: &[u8], version: u8, has_room: HasRoom<'_>) -> Result<Chunk, BadChunk> {
    draft::chunk(body.len(), |draft| {
        let mut reader = Reader {
            rest: body,
            length: body.len(),
            version,
            stripped: false,
            strings: Strings::for_source_of(4 * body.len()),
            string_count: 0,
            draft,
            has_room,
            parents: Vec::new(),
            current: 0,
            scope: Scope::default(),
            line: 0,
            block_depth: 0,
            expression_depth: 0,
            in_link: false,
        };
        let source = reader.chunk().map_err(BadChunk::Corrupt)?.into();
        Ok((
            reader.draft,
            Outline {
                source,
                strings: reader.strings.into_texts(),
                spans: Vec::new(),
                constant_changes: Vec::new(),
                stripped: reader.stripped,
            },
        ))
    })
}

fn require(holds: bool, fault: &'static str) -> Read<()> {
    if holds { Ok(()) } else { Err(fault) }
}

/// It reads a body of the first lifetime into an arena of the second.
struct Reader<'s, 'a> {
    rest: &'s [u8],
    length: usize,
    version: u8,
    stripped: bool,
    strings: Strings,
    string_count: u64,
    /// A function that has been mentioned but not read yet has only its upvalues.
    draft: Draft<'a>,
    has_room: HasRoom<'s>,
    /// For each function, the index of the one that holds it.
    parents: Vec<usize>,
    current: usize,
    scope: Scope<'a>,
    line: u32,
    block_depth: u32,
    expression_depth: u32,
    /// Whether the next operand must be the previous link of a chain.
    in_link: bool,
}

impl<'s, 'a> Reader<'s, 'a> {
    /// Gives the source's name.
    fn chunk(&mut self) -> Read<&'s [u8]> {
        self.stripped = self.flag()?;
        let source = if self.stripped { b"=?" } else { self.bytes()? };
        self.string_count = self.number()?;
        for index in 0..self.string_count {
            let text = self.bytes()?;
            require(u64::from(self.strings.intern(text).0) == index, "repeated string")?;
            self.watch_memory()?;
        }
        let upvalues = (0..self.byte()?).map(|index| Upvalue { name: None, origin: Variable::Upvalue(index) });
        self.draft.functions.push(Function { upvalues: upvalues.collect(), ..Function::default() });
        self.parents.push(0);
        while self.current < self.draft.functions.len() {
            let open_bytes = self.draft.open_bytes();
            let function = self.function()?;
            self.draft.finish(self.current, function, open_bytes);
            self.current += 1;
            self.watch_memory()?;
        }
        require(self.rest.is_empty(), "bytes after the last function")?;
        Ok(source)
    }

    #[inline(always)]
    fn watch_memory(&mut self) -> Read<()> {
        if self.draft.is_due(self.length - self.rest.len()) { self.check_memory() } else { Ok(()) }
    }

    #[cold]
    fn check_memory(&mut self) -> Read<()> {
        let beside = self.scope.footprint() + self.strings.footprint() + size_of_val(&self.parents[..]);
        require(self.draft.fits(self.length - self.rest.len(), beside, self.has_room), "not enough memory")
    }

    fn take(&mut self, length: u64) -> Read<&'s [u8]> {
        let taken = usize::try_from(length).ok().and_then(|length| self.rest.split_off(..length));
        taken.ok_or("the tree ends early")
    }

    #[inline(always)]
    fn byte(&mut self) -> Read<u8> {
        self.rest.split_off_first().copied().ok_or("the tree ends early")
    }

    #[inline(always)]
    fn flag(&mut self) -> Read<bool> {
        let byte = self.byte()?;
        require(byte <= 1, "invalid flag")?;
        Ok(byte == 1)
    }

    #[inline(always)]
    fn number(&mut self) -> Read<u64> {
        match self.byte()? {
            first @ ..0x80 => Ok(first.into()),
            first => self.long_number(first),
        }
    }

    fn long_number(&mut self, first: u8) -> Read<u64> {
        let mut number = u64::from(first & 0x7F);
        for shift in (7..u64::BITS).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err("number too long")
    }

    #[inline(always)]
    fn small_number(&mut self) -> Read<u32> {
        u32::try_from(self.number()?).map_err(|_| "number too large")
    }

    #[inline(always)]
    fn signed(&mut self) -> Read<i64> {
        self.number().map(to_signed)
    }

    fn bytes(&mut self) -> Read<&'s [u8]> {
        let length = self.number()?;
        self.take(length)
    }

    #[inline(always)]
    fn line(&mut self) -> Read<u32> {
        if self.stripped {
            return Ok(NO_LINE);
        }
        let line = self.signed()?.checked_add(self.line.into()).and_then(|line| u32::try_from(line).ok());
        self.line = line.ok_or("invalid line")?;
        Ok(self.line)
    }

    #[inline(always)]
    fn string(&mut self) -> Read<StringId> {
        let index = self.small_number()?;
        require(u64::from(index) < self.string_count, "no such string")?;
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

    #[inline(always)]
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
                Variable::Local(id) => return self.draft.functions[owner].locals[id.0 as usize].assigned = true,
                Variable::Upvalue(index) => origin = self.draft.functions[owner].upvalues[usize::from(index)].origin,
            }
        }
    }

    fn function(&mut self) -> Read<Function<'a>> {
        let mut function = mem::take(&mut self.draft.functions[self.current]);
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
        self.draft.functions.push(function);
        self.parents.push(self.current);
        Ok(FunctionId(self.draft.functions.len() as u32 - 1))
    }

    fn block(&mut self) -> Read<Block<'a>> {
        self.scope.enter();
        let (block, _) = self.statements()?;
        self.scope.leave();
        Ok(block)
    }

    fn loop_body(&mut self) -> Read<Block<'a>> {
        self.scope.loops += 1;
        let body = self.block()?;
        self.scope.loops -= 1;
        Ok(body)
    }

    /// Also tells whether a label has ended the scope of the block's locals.
    fn statements(&mut self) -> Read<(Block<'a>, bool)> {
        self.block_depth += 1;
        require(self.block_depth <= MAX_BLOCK_DEPTH, "blocks nested too deeply")?;
        let first = self.draft.statements.len();
        let mut has_ended = false;
        for _ in 0..self.number()? {
            let statement = Stat { line: self.line()?, kind: self.statement()?, span: SpanId::default() };
            let labels = &self.scope.function.labels;
            let ends = matches!(statement.kind, StatKind::Label(label) if labels[label.0 as usize].ends_block);
            require(ends || !has_ended, "a statement follows the end of its block")?;
            has_ended = ends;
            self.draft.statements.push(statement);
            self.watch_memory()?;
        }
        self.block_depth -= 1;
        let statements = take_from(&mut self.draft.statements, first, self.draft.arena);
        Ok((Block { statements, last_line: self.line()? }, has_ended))
    }

    fn statement(&mut self) -> Read<StatKind<'a>> {
        Ok(match self.byte()? {
            stat_tag::LOCAL => {
                let (count, close, values) = (self.byte()?, self.byte()?, self.list(0)?);
                require(count > 0 && close <= count, "invalid declaration")?;
                StatKind::Local { first: self.declare(count.into())?, count, close: close.checked_sub(1), values }
            }
            stat_tag::LOCAL_FUNCTION => StatKind::LocalFunction(self.declare(1)?, self.closure()?),
            stat_tag::ASSIGN => {
                let targets = self.list(1)?;
                for target in targets {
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
                let parts = Guarded {
                    condition: self.expression()?,
                    test_line: self.line()?,
                    body: self.loop_body()?,
                    span: SpanId::default(),
                };
                StatKind::While(self.draft.arena.alloc(parts))
            }
            stat_tag::REPEAT => self.repeat()?,
            stat_tag::IF => {
                let first = self.draft.arms.len();
                for _ in 0..self.number()? {
                    let arm = Guarded {
                        condition: self.expression()?,
                        test_line: self.line()?,
                        body: self.block()?,
                        span: SpanId::default(),
                    };
                    self.draft.arms.push(arm);
                }
                let arms = take_from(&mut self.draft.arms, first, self.draft.arena);
                require(!arms.is_empty(), "`if` without a condition")?;
                let otherwise = if self.flag()? { Some(&*self.draft.arena.alloc(self.block()?)) } else { None };
                StatKind::If { arms, otherwise }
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

    fn repeat(&mut self) -> Read<StatKind<'a>> {
        self.scope.enter();
        self.scope.loops += 1;
        let (body, has_ended) = self.statements()?;
        require(!has_ended, "a jump enters a scope")?;
        self.scope.loops -= 1;
        let parts = Guarded { body, condition: self.expression()?, test_line: self.line()?, span: SpanId::default() };
        self.scope.leave();
        Ok(StatKind::Repeat(self.draft.arena.alloc(parts)))
    }

    fn for_loop(&mut self, hidden: u8) -> Read<&'a For<'a>> {
        let (variables, values, do_line) = (self.byte()?, self.list(1)?, self.line()?);
        require(variables > 0, "`for` without a variable")?;
        self.scope.enter();
        let first = self.declare(usize::from(hidden) + usize::from(variables))?;
        let body = self.loop_body()?;
        let state = &self.scope.function.locals[first.0 as usize..][..hidden.into()];
        require(!state.iter().any(|local| local.captured), "a closure captures the state of a loop")?;
        self.scope.leave();
        let end_line = if self.version > 1 { self.line()? } else { body.last_line };
        Ok(self.draft.arena.alloc(For { first, variables, values, do_line, end_line, body }))
    }

    fn list(&mut self, least: u64) -> Read<&'a [Expr<'a>]> {
        let length = self.number()?;
        require((least..=MAX_REGISTERS as u64).contains(&length), "a list is too short or too long")?;
        Ok(self.draft.arena.alloc_slice_try_fill_with(length as usize, |_| self.expression())?)
    }

    fn pair(&mut self) -> Read<&'a [Expr<'a>; 2]> {
        Ok(self.draft.arena.alloc([self.expression()?, self.expression()?]))
    }

    fn expression(&mut self) -> Read<Expr<'a>> {
        use expr_tag::{BINARY, CALL, CONCAT, INDEX, METHOD_CALL, PREVIOUS};
        self.expression_depth += 1;
        require(self.expression_depth <= MAX_EXPRESSION_DEPTH, "expressions nested too deeply")?;
        let line = self.line()?;
        let lag = if self.version > 1 && !self.stripped { self.number()? } else { 0 };
        let (lag, tag) = (u16::try_from(lag).map_err(|_| "invalid line")?, self.byte()?);
        if !matches!(tag, BINARY | CALL | CONCAT | INDEX | METHOD_CALL) {
            require(mem::take(&mut self.in_link) == (tag == PREVIOUS), "broken chain")?;
        }
        let expr = match tag {
            expr_tag::TABLE => self.table(line, line.saturating_add(lag.into()))?,
            _ => Expr { kind: self.expression_kind(tag)?, line, lag, height: 0, is_read: false },
        };
        self.expression_depth -= 1;
        self.watch_memory()?;
        Ok(expr)
    }

    #[inline(always)]
    fn expression_kind(&mut self, tag: u8) -> Read<ExprKind<'a>> {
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
            expr_tag::UNARY => {
                let op = *UnaryOp::ALL.get(usize::from(self.byte()?)).ok_or("unknown operator")?;
                ExprKind::Unary(op, self.draft.arena.alloc(self.expression()?))
            }
            expr_tag::BINARY => {
                let op = *BinaryOp::ALL.get(usize::from(self.byte()?)).ok_or("unknown operator")?;
                ExprKind::Binary(op, self.pair()?)
            }
            expr_tag::CONCAT => ExprKind::Concat(self.list(2)?),
            expr_tag::FIRST => ExprKind::First(self.draft.arena.alloc(self.expression()?)),
            expr_tag::CHAIN => self.chain()?,
            expr_tag::PREVIOUS => ExprKind::Previous,
            _ => return Err("invalid expression"),
        })
    }

    fn call(&mut self, has_method: bool) -> Read<ExprKind<'a>> {
        let callee = self.expression()?;
        let method = if has_method { Some((self.string()?, self.line()?)) } else { None };
        Ok(ExprKind::Call(self.draft.arena.alloc(Call { callee, method, arguments: self.list(0)? })))
    }

    #[inline(never)]
    fn table(&mut self, line: u32, end_line: u32) -> Read<Expr<'a>> {
        let mut table = self.draft.tables.open(&mut self.scope, line);
        for _ in 0..self.number()? {
            let key = if self.flag()? { Some(self.expression()?) } else { None };
            let field = Field { key, value: self.expression()? };
            self.draft.tables.add(&mut self.scope, &mut table, field);
        }
        Ok(self.draft.tables.close(&mut self.scope, table, end_line, self.draft.arena))
    }

    #[inline(never)]
    fn chain(&mut self) -> Read<ExprKind<'a>> {
        let mut links = Vec::new();
        for index in 0..self.number()? {
            self.in_link = index > 0;
            links.push(self.expression()?);
        }
        require(links.len() >= 2, "broken chain")?;
        Ok(ExprKind::Chain(self.draft.arena.alloc_slice_copy(&links)))
    }
}
