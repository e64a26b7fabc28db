//! Writes the body of a binary chunk.

use std::collections::VecDeque;

use super::{expr_tag, stat_tag};
use crate::syntax::leb128::{from_signed, push_number};
use crate::syntax::packed::Item;
use crate::syntax::strings::Strings;
use crate::syntax::tree::{
    Block, Chunk, Constant, Expr, ExprKind, Field, For, Function, FunctionId, GENERIC_FOR_STATE, LocalId, MAX_LAG,
    NUMERIC_FOR_STATE, Stat, StatKind, StringId, Variable,
};

pub(super) fn body(chunk: &Chunk, root: FunctionId, strip: bool) -> Vec<u8> {
    let function = chunk.function(root);
    let mut writer = Writer {
        chunk,
        function,
        strip,
        out: Vec::new(),
        strings: Strings::for_source_of(function.tree_bytes),
        queue: [function].into(),
        line: 0,
    };
    writer.out.push(function.upvalues.len() as u8);
    while let Some(function) = writer.queue.pop_front() {
        writer.function(function);
    }

    let mut body = vec![u8::from(strip)];
    if !strip {
        push_bytes(&mut body, &chunk.source);
    }
    let strings = writer.strings.into_texts();
    push_number(&mut body, strings.len() as u64);
    strings.iter().for_each(|text| push_bytes(&mut body, text));
    body.append(&mut writer.out);
    body
}

fn push_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    push_number(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

struct Writer<'a> {
    chunk: &'a Chunk,
    function: &'a Function<'a>,
    strip: bool,
    out: Vec<u8>,
    /// Only the strings that the dumped functions use, numbered afresh.
    strings: Strings,
    /// Functions that have been mentioned but not written.
    queue: VecDeque<&'a Function<'a>>,
    /// Lines are written as differences.
    line: u32,
}

impl<'a> Writer<'a> {
    fn number(&mut self, number: usize) {
        push_number(&mut self.out, number as u64);
    }

    fn signed(&mut self, number: i64) {
        push_number(&mut self.out, from_signed(number));
    }

    fn line(&mut self, line: u32) {
        if !self.strip {
            self.signed(i64::from(line) - i64::from(self.line));
            self.line = line;
        }
    }

    fn string(&mut self, id: StringId) {
        let id = self.strings.intern(self.chunk.string(id));
        self.number(id.0 as usize);
    }

    fn name(&mut self, name: Option<StringId>) {
        if !self.strip {
            self.string(name.expect("only a stripped chunk lacks names"));
        }
    }

    fn local_names(&mut self, first: LocalId, count: u8) {
        for id in first.0..first.0 + u32::from(count) {
            self.name(self.function.local(LocalId(id)).name);
        }
    }

    fn variable(&mut self, variable: Variable) {
        self.number(match variable {
            Variable::Local(id) => usize::from(self.function.local(id).position) << 1,
            Variable::Upvalue(index) => usize::from(index) << 1 | 1,
        });
    }

    fn function(&mut self, function: &'a Function<'a>) {
        self.function = function;
        self.number(function.first_line as usize);
        self.number(function.last_line as usize);
        self.out.extend([function.parameters, u8::from(function.is_vararg)]);
        function.upvalues.iter().for_each(|upvalue| self.name(upvalue.name));
        self.local_names(LocalId(0), function.parameters);
        self.block(&function.body);
    }

    fn closure(&mut self, id: FunctionId) {
        let function = self.chunk.function(id);
        self.queue.push_back(function);
        self.out.push(function.upvalues.len() as u8);
        function.upvalues.iter().for_each(|upvalue| self.variable(upvalue.origin));
    }

    fn block(&mut self, block: &Block) {
        self.number(block.statements.len());
        block.statements.iter().for_each(|statement| self.statement(statement));
        self.line(block.last_line);
    }

    fn statement(&mut self, statement: &Stat) {
        self.line(statement.line);
        match &statement.kind {
            &StatKind::Local { first, count, close, values } => {
                self.out.extend([stat_tag::LOCAL, count, close.map_or(0, |index| index + 1)]);
                self.list(values);
                self.local_names(first, count);
            }
            &StatKind::LocalFunction(local, function) => {
                self.out.push(stat_tag::LOCAL_FUNCTION);
                self.local_names(local, 1);
                self.closure(function);
            }
            StatKind::Assign { targets, values } => {
                self.out.push(stat_tag::ASSIGN);
                self.list(targets);
                self.list(values);
            }
            StatKind::Call(call) => {
                self.out.push(stat_tag::CALL);
                self.expression(call);
            }
            StatKind::Do(body) => {
                self.out.push(stat_tag::DO);
                self.block(body);
            }
            StatKind::While(parts) => {
                self.out.push(stat_tag::WHILE);
                self.condition(&parts.condition, parts.test_line);
                self.block(&parts.body);
            }
            StatKind::Repeat(parts) => {
                self.out.push(stat_tag::REPEAT);
                self.block(&parts.body);
                self.condition(&parts.condition, parts.test_line);
            }
            StatKind::If { arms, otherwise } => {
                self.out.push(stat_tag::IF);
                self.number(arms.len());
                for arm in *arms {
                    self.condition(&arm.condition, arm.test_line);
                    self.block(&arm.body);
                }
                self.out.push(u8::from(otherwise.is_some()));
                otherwise.iter().for_each(|block| self.block(block));
            }
            StatKind::NumericFor(parts) => self.for_loop(stat_tag::NUMERIC_FOR, NUMERIC_FOR_STATE, parts),
            StatKind::GenericFor(parts) => self.for_loop(stat_tag::GENERIC_FOR, GENERIC_FOR_STATE, parts),
            StatKind::Return(values) => {
                self.out.push(stat_tag::RETURN);
                self.list(values);
            }
            StatKind::Break => self.out.push(stat_tag::BREAK),
            StatKind::Goto(goto) => {
                self.out.push(stat_tag::GOTO);
                self.number(self.function.gotos[goto.0 as usize].0 as usize);
            }
            StatKind::Label(label) => {
                self.out.extend([stat_tag::LABEL, u8::from(self.function.labels[label.0 as usize].ends_block)]);
            }
        }
    }

    fn condition(&mut self, condition: &Expr, test_line: u32) {
        self.expression(condition);
        self.line(test_line);
    }

    fn for_loop(&mut self, tag: u8, hidden: u8, parts: &For) {
        self.out.extend([tag, parts.variables]);
        self.list(parts.values);
        self.line(parts.do_line);
        self.local_names(parts.first, hidden + parts.variables);
        self.block(&parts.body);
        self.line(parts.end_line);
    }

    fn list(&mut self, list: &[Expr]) {
        self.number(list.len());
        list.iter().for_each(|item| self.expression(item));
    }

    fn constant(&mut self, constant: Constant) {
        match constant {
            Constant::Nil => self.out.push(expr_tag::NIL),
            Constant::Bool(false) => self.out.push(expr_tag::FALSE),
            Constant::Bool(true) => self.out.push(expr_tag::TRUE),
            Constant::Int(int) => {
                self.out.push(expr_tag::INT);
                self.signed(int);
            }
            Constant::Float(float) => {
                self.out.push(expr_tag::FLOAT);
                self.out.extend(float.to_le_bytes());
            }
            Constant::String(text) => {
                self.out.push(expr_tag::STRING);
                self.string(text);
            }
        }
    }

    fn lines(&mut self, line: u32, lag: u16) {
        self.line(line);
        if !self.strip {
            self.number(lag.into());
        }
    }

    fn field(&mut self, field: &Field) {
        self.out.push(u8::from(field.key.is_some()));
        field.key.iter().chain([&field.value]).for_each(|part| self.expression(part));
    }

    /// As an ordinary constructor, which the reader packs again.
    fn packed(&mut self, start: u32, holes: &[Field]) {
        let mut lags = self.lags(start).into_iter();
        let (mut items, mut holes, mut depth, mut has_key) = (self.chunk.items(start), holes.iter(), 0, false);
        loop {
            let item = items.read();
            let is_key = matches!(item, Item::Key(_));
            if !std::mem::replace(&mut has_key, is_key) && depth > 0 && !matches!(item, Item::Hole | Item::Close) {
                self.out.push(u8::from(is_key));
            }
            match item {
                Item::Open { fields, .. } => {
                    self.lines(items.line, lags.next().expect("each table has a lag"));
                    self.out.push(expr_tag::TABLE);
                    self.number(fields);
                    depth += 1;
                }
                Item::Key(constant) | Item::Value(constant) => {
                    self.lines(items.line, 0);
                    self.constant(constant);
                }
                Item::Hole => self.field(holes.next().expect("each hole has a field")),
                Item::Close if depth == 1 => return,
                Item::Close => depth -= 1,
            }
        }
    }

    /// How many lines each table of a packed constructor spans, in the order in which they open.
    fn lags(&self, start: u32) -> Vec<u16> {
        let (mut items, mut lags, mut open) = (self.chunk.items(start), Vec::new(), Vec::new());
        while lags.is_empty() || !open.is_empty() {
            match items.read() {
                Item::Open { .. } => {
                    open.push((lags.len(), items.line));
                    lags.push(0);
                }
                Item::Close => {
                    let (index, line) = open.pop().expect("a table is open");
                    lags[index] = items.line.saturating_sub(line).try_into().unwrap_or(MAX_LAG);
                }
                _ => {}
            }
        }
        lags
    }

    fn expression(&mut self, expr: &Expr) {
        if !matches!(expr.kind, ExprKind::Packed { .. }) {
            self.lines(expr.line, expr.lag);
        }
        match &expr.kind {
            &ExprKind::Constant(constant) => self.constant(constant),
            ExprKind::Vararg => self.out.push(expr_tag::VARARG),
            &ExprKind::Variable(variable) => {
                self.out.push(expr_tag::VARIABLE);
                self.variable(variable);
            }
            &ExprKind::Function(function) => {
                self.out.push(expr_tag::FUNCTION);
                self.closure(function);
            }
            ExprKind::Index(pair) => {
                self.out.push(expr_tag::INDEX);
                pair.iter().for_each(|operand| self.expression(operand));
            }
            ExprKind::Call(call) => {
                self.out.push(if call.method.is_some() { expr_tag::METHOD_CALL } else { expr_tag::CALL });
                self.expression(&call.callee);
                if let Some((name, line)) = call.method {
                    self.string(name);
                    self.line(line);
                }
                self.list(call.arguments);
            }
            ExprKind::Table(fields) => {
                self.out.push(expr_tag::TABLE);
                self.number(fields.len());
                fields.iter().for_each(|field| self.field(field));
            }
            &ExprKind::Packed { start, holes } => self.packed(start, holes),
            ExprKind::Unary(op, operand) => {
                self.out.extend([expr_tag::UNARY, *op as u8]);
                self.expression(operand);
            }
            ExprKind::Binary(op, pair) => {
                self.out.extend([expr_tag::BINARY, *op as u8]);
                pair.iter().for_each(|operand| self.expression(operand));
            }
            ExprKind::Concat(parts) => {
                self.out.push(expr_tag::CONCAT);
                self.list(parts);
            }
            ExprKind::First(inner) => {
                self.out.push(expr_tag::FIRST);
                self.expression(inner);
            }
            ExprKind::Chain(links) => {
                self.out.push(expr_tag::CHAIN);
                self.list(links);
            }
            ExprKind::Previous => self.out.push(expr_tag::PREVIOUS),
        }
    }
}
