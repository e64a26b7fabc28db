//! Choosing the nodes for each statement.

use std::mem;
use std::ops::Range;

use perigord_runtime::{FieldWrite, Label, Loop, Operand, Statement, Value, VariableSite};

use super::Builder;
use super::blocks::{Built, Ending};
use super::expressions::{follows_key, nil, split_open, waits};
use super::jumps::{OpenBlock, may_start_with_jump};
use super::logic::Destination;
use crate::event::Event;
use crate::inspect::marks::{Probe, Role, Step};
use crate::inspect::{Operation, SiteName};
use crate::nodes::blocks::{Arm, If, When};
use crate::nodes::calls::{self, Callee, Invocation};
use crate::nodes::functions::{DeclareFunction, Return, ReturnList};
use crate::nodes::indexing::{Interception, SetElement, SetField};
use crate::nodes::jumps::Jump;
use crate::nodes::loops::{GenericFor, GenericPass, NumericFor, NumericPass, WhilePass};
use crate::nodes::operands::Pair;
use crate::nodes::variables::{Declare, DeclareList, SetCaptured, SetLocal, SetUpvalue};
use crate::syntax::tree::{
    Block, Constant, Expr, ExprKind, For, FunctionId, GENERIC_FOR_STATE, Guarded, LocalId, NUMERIC_FOR_STATE, Stat,
    StatKind, StringId, Variable,
};

impl Builder<'_> {
    /// Adds the nodes of a statement that is no label, and declares its locals.
    pub(super) fn statement(&mut self, statement: &Stat, list: &mut Vec<Built>) {
        let is_own_step =
            !matches!(statement.kind, StatKind::Do(_) | StatKind::If { .. } | StatKind::While(_) | StatKind::Repeat(_));
        let (start, first) = (if is_own_step { self.start(statement.span) } else { None }, list.len());
        self.add_statement(statement, list);
        self.tag_statement(&list[first], start);
    }

    fn add_statement(&mut self, statement: &Stat, list: &mut Vec<Built>) {
        self.trail = Default::default();
        let line = statement.line;
        let (mut ticks, mut role) = (1, Role::Plain);
        let built = match &statement.kind {
            &StatKind::Local { first, count, close, values } => {
                let built = self.declaration(first, count, values, line);
                if close.is_some() {
                    self.operation(line);
                }
                let locals = self.local_count() + usize::from(count);
                self.nils.iter_mut().for_each(|nils| nils.end = locals);
                self.probe_statement(&built, line, ticks, role);
                list.push(built);
                return list.append(&mut self.declare_all(first, count));
            }
            &StatKind::LocalFunction(local, function) => {
                let built = self.local_function(local, function, line);
                self.probe_statement(&built, line, ticks, role);
                list.push(built);
                return self.declare(local);
            }
            StatKind::Do(body) => return list.push(self.block(body, self.jump_follows)),
            StatKind::Label(_) => unreachable!("a block handles its labels"),
            StatKind::Assign { targets, values } => match (&**targets, &**values) {
                ([target], [value]) => self.assignment(target, value, line),
                _ => self.multiple_assignment(targets, values, line),
            },
            StatKind::Call(call) => self.call_statement(call, false),
            StatKind::While(parts) => self.while_loop(parts, line),
            StatKind::Repeat(parts) => self.repeat_loop(parts),
            StatKind::If { arms, otherwise } => self.conditional(arms, *otherwise),
            StatKind::NumericFor(parts) => {
                ticks += u32::from(NUMERIC_FOR_STATE);
                self.numeric_for(parts, line)
            }
            StatKind::GenericFor(parts) => {
                ticks += u32::from(GENERIC_FOR_STATE);
                self.generic_for(parts, line)
            }
            StatKind::Return(values) => match &**values {
                [call @ Expr { kind: ExprKind::Call(_), .. }] if self.closing_scopes == 0 => {
                    role = Role::TailCalls;
                    let built = self.call_statement(call, true);
                    // The instruction after a tail call never runs, but its line is active.
                    self.sites.lines.push(line);
                    built
                }
                _ => {
                    role = if self.closing_scopes == 0 { Role::Returns } else { Role::Plain };
                    self.return_values(values, line)
                }
            },
            StatKind::Break => self.break_loop(Step::Jump, line),
            StatKind::Goto(goto) => self.goto(self.function.gotos[goto.0 as usize], line),
        };
        self.probe_statement(&built, line, ticks, role);
        list.push(built);
    }

    pub(super) fn probe_statement(&mut self, built: &Built, line: u32, ticks: u32, role: Role) {
        let (before, after) = (self.trail.opening.clone(), self.trail.closing.clone());
        let first = before.clone().next().map(|index| self.sites.marks[index as usize].site).filter(|&site| site != 0);
        let site = first.unwrap_or_else(|| self.site(line, Operation::Other, &[]));
        self.probe(built, Probe { site, ticks, before, after, role });
    }

    fn add(&self, node: impl Statement) -> Built {
        self.nodes.statement(node)
    }

    fn declaration(&mut self, first: LocalId, count: u8, values: &[Expr], line: u32) -> Built {
        if let (1, [value]) = (count, values) {
            let value = self.last_value(value, self.function.local(first).name, None);
            return self.add(Declare { value });
        }
        let list = self.adjusted(values, count.into(), self.top(), line, self.jump_follows);
        if count == 1 && values.is_empty() { self.add(Declare { value: nil() }) } else { self.add(list) }
    }

    /// The value of a local, which a statement ends with.
    fn last_value(&mut self, value: &Expr, name: Option<StringId>, local: Option<LocalId>) -> Operand {
        match value.kind {
            ExprKind::Function(_) | ExprKind::Table(_) => self.named_operand(value, name),
            _ => self.value(value, Destination { local, jump_follows: self.jump_follows }),
        }
    }

    /// Pushes exactly `count` values on a frame whose top is `top`.
    fn adjusted(&mut self, values: &[Expr], count: usize, top: usize, line: u32, jump_follows: bool) -> DeclareList {
        let (fixed, open) = split_open(values);
        let list = DeclareList {
            missing: count.saturating_sub(fixed.len()),
            fixed: self.nodes.slice((1..).zip(fixed).map(|(number, value)| {
                let jump_follows = jump_follows && number == values.len() && number >= count;
                self.value(value, Destination { local: None, jump_follows })
            })),
            last: open.map_or_else(nil, |last| self.item(last)),
            top: top + count,
        };
        if open.is_none() && values.len() < count {
            self.load_nils(None, count - values.len(), line);
        }
        list
    }

    fn local_function(&mut self, id: LocalId, function: FunctionId, line: u32) -> Built {
        self.operation(line);
        let local = self.function.local(id);
        let closure = self.closure(function, local.name);
        if local.captured {
            self.add(DeclareFunction { site: VariableSite::new(local.assigned), function: self.nodes.add(closure) })
        } else {
            self.add(Declare { value: self.nodes.operand(closure) })
        }
    }

    fn name_of_target(&self, target: &Expr) -> Option<StringId> {
        match self.name_of(target)? {
            SiteName::Local(name) => Some(name),
            SiteName::Upvalue(name) | SiteName::Global(name) | SiteName::Field(name) => name,
            _ => None,
        }
    }

    fn assignment(&mut self, target: &Expr, value: &Expr, line: u32) -> Built {
        let name = self.name_of_target(target);
        if let ExprKind::Variable(Variable::Local(local)) = target.kind {
            let operand = self.last_value(value, name, Some(local));
            if let ExprKind::Function(_) | ExprKind::Table(_) = value.kind {
                self.operation(line);
            }
            return self.store_variable(target, operand, line);
        }
        let ExprKind::Index(pair) = &target.kind else {
            let value = self.named_operand(value, name);
            return self.store_variable(target, value, line);
        };
        let [object, key] = &**pair;
        let place = match object.kind {
            ExprKind::Variable(variable) if self.field_name(key).is_some() => {
                Pair { left_waits: true, left: self.variable(variable), right: nil() }
            }
            _ => self.place(object, key),
        };
        let value = if waits(value) { self.operand(value) } else { self.named_operand(value, name) };
        self.store_index(pair, place, [waits(object), waits(key)], value, line)
    }

    fn store_variable(&mut self, target: &Expr, value: Operand, line: u32) -> Built {
        let overwrites_constant = Default::default();
        match target.kind {
            ExprKind::Variable(Variable::Local(local)) if self.function.local(local).captured => {
                self.add(SetCaptured { slot: self.slot(local), value, overwrites_constant })
            }
            ExprKind::Variable(Variable::Local(local)) => self.add(SetLocal { slot: self.slot(local), value }),
            ExprKind::Variable(Variable::Upvalue(index)) => {
                self.operation(line);
                self.add(SetUpvalue { index: index.into(), value, overwrites_constant })
            }
            _ => unreachable!("a target is a variable or an index"),
        }
    }

    fn store_index(&mut self, syntax: &[Expr; 2], place: Pair, waiting: [bool; 2], value: Operand, line: u32) -> Built {
        let interception =
            Interception::new(self.operation_site(line, Operation::Event(Event::NewIndex), &[&syntax[0]]));
        let [object_waits, key_waits] = waiting;
        match self.field_name(&syntax[1]) {
            Some(name) => {
                let operands = Pair { right: value, ..place };
                self.add(SetField { operands, write: FieldWrite::new(name), interception })
            }
            None => self.add(SetElement {
                refused: Default::default(),
                object_waits,
                key_waits,
                place,
                value,
                write: Default::default(),
                interception,
            }),
        }
    }

    /// Pushes the objects and keys of the targets and then the values, and stores from the right. As in PUC Lua, a variable
    /// that could wait is copied only if a later target assigns it.
    fn multiple_assignment(&mut self, targets: &[Expr], values: &[Expr], line: u32) -> Built {
        let (outer_top, mut steps) = (self.top(), Vec::new());
        let (mut places, mut copied) = (Vec::new(), Vec::new());
        for (index, target) in targets.iter().enumerate() {
            let ExprKind::Index(pair) = &target.kind else {
                if copied.iter().any(|&variable| matches!(target.kind, ExprKind::Variable(other) if other == variable))
                {
                    self.operation(target.line);
                }
                continue;
            };
            let is_field = self.field_name(&pair[1]).is_some();
            let is_assigned = |variable| {
                targets[index..]
                    .iter()
                    .any(|later| matches!(later.kind, ExprKind::Variable(other) if other == variable))
            };
            let mut hold = |part: &Expr| {
                let value = match part.kind {
                    ExprKind::Variable(variable) if is_field || waits(part) => {
                        if !is_assigned(variable) {
                            return self.variable(variable);
                        }
                        copied.push(variable);
                        self.variable(variable)
                    }
                    _ if std::ptr::eq(part, &pair[0]) => self.loaded(part),
                    _ => self.key(part),
                };
                if part.constant().is_some() {
                    return value;
                }
                steps.push(self.add(Declare { value }));
                Operand::local(outer_top + steps.len() - 1)
            };
            let [object, key] = &**pair;
            let early_key = follows_key(object, key).then(|| hold(key));
            places.push(Pair { left_waits: true, left: hold(object), right: early_key.unwrap_or_else(|| hold(key)) });
        }
        let first_value = outer_top + steps.len();
        let list = self.adjusted(values, targets.len(), first_value, line, false);
        self.operation(line);
        steps.push(self.add(list));
        for (index, target) in targets.iter().enumerate().rev() {
            let value = Operand::local(first_value + index);
            steps.push(match &target.kind {
                ExprKind::Index(pair) => {
                    self.store_index(pair, places.pop().expect("one for each index"), [true; 2], value, line)
                }
                _ => self.store_variable(target, value, line),
            });
        }
        self.in_order(steps, Some(outer_top))
    }

    fn call_statement(&mut self, expr: &Expr, is_tail: bool) -> Built {
        let ExprKind::Call(call) = &expr.kind else { unreachable!("only a call stands as a statement") };
        match call.method {
            None => {
                let node = self.function_call(call, expr.line);
                self.finish_call(node, is_tail)
            }
            Some(method) => {
                let node = self.method_call(call, method, expr.line);
                self.finish_call(node, is_tail)
            }
        }
    }

    fn finish_call<C: Callee>(&mut self, node: calls::Call<C>, is_tail: bool) -> Built {
        self.sites.sites.last_mut().expect("the call made a site").is_tail_call = is_tail;
        self.add(calls::Call { is_tail, ..node })
    }

    fn return_values(&mut self, values: &[Expr], line: u32) -> Built {
        let built = match values {
            [] => self.add(Return { is_empty: true, is_open: false, value: nil() }),
            [only] => {
                let value = self.item(only);
                self.add(Return { is_empty: false, is_open: only.is_multiple(), value })
            }
            _ => {
                let values = self.list(values);
                self.add(ReturnList { values })
            }
        };
        self.operation(line);
        built
    }

    /// `skipped` and `ended` tell whether a jump may be next after a false condition, and after the body. The latter is
    /// absent if the body must jump over other arms.
    fn arm(&mut self, parts: &Guarded, is_first: bool, skipped: bool, ended: Option<bool>) -> Arm {
        // The test of `if ... then break end` itself jumps out of the loop.
        let only_breaks = matches!(*parts.body.statements, [Stat { kind: StatKind::Break, .. }]);
        let entered = !only_breaks && may_start_with_jump(parts.body.statements, ended.unwrap_or(true));
        let test = |builder: &mut Self| builder.condition(parts, only_breaks, [skipped, entered]);
        let condition = if is_first { test(self) } else { self.conditionally(test) };
        let body = if only_breaks {
            let trail = mem::take(&mut self.trail);
            let start = self.start(parts.body.statements[0].span);
            let jump = self.break_loop(Step::Branch, parts.test_line);
            self.tag_statement(&jump, start);
            self.probe_statement(&jump, parts.test_line, 1, Role::Plain);
            self.trail = trail;
            jump
        } else {
            self.block(&parts.body, ended.unwrap_or(true))
        };
        if ended.is_none() && !only_breaks {
            self.after(&body, |builder| builder.step(Step::Jump, parts.body.last_line));
        }
        (self.trail.line, self.nils) = (None, None);
        Arm { condition, holds: Default::default(), body }
    }

    fn break_loop(&mut self, step: Step, line: u32) -> Built {
        self.step(step, line);
        self.note_break();
        self.add(Jump { is_break: true, label: Label(0) })
    }

    fn conditional(&mut self, arms: &[Guarded], otherwise: Option<&Block>) -> Built {
        let jump_follows = self.jump_follows;
        let mut built = Vec::with_capacity(arms.len());
        for (index, parts) in arms.iter().enumerate() {
            let (skipped, ended) = match (arms.get(index + 1), otherwise) {
                (Some(next), _) => (next.condition.constant().is_some(), None),
                (None, Some(block)) => (may_start_with_jump(block.statements, jump_follows), None),
                (None, None) => (jump_follows, Some(jump_follows)),
            };
            built.push(self.arm(parts, index == 0, skipped, ended));
        }
        if arms.len() == 1 && otherwise.is_none() {
            return self.add(When { arm: built.remove(0) });
        }
        let otherwise = self.block(otherwise.unwrap_or(&Block::default()), jump_follows);
        self.nils = None;
        self.add(If { arms: self.nodes.slice(built), otherwise })
    }

    fn while_loop(&mut self, parts: &Guarded, end_line: u32) -> Built {
        self.open_loop(false);
        let entered = may_start_with_jump(parts.body.statements, true);
        let condition = self.condition(parts, false, [self.jump_follows, entered]);
        let (body, opening) = (self.block(&parts.body, true), self.trail.opening.clone());
        let after = self.marks(|builder| {
            builder.step(Step::Jump, parts.body.last_line);
            builder.step(Step::Back, parts.body.last_line);
            builder.repeat_marks(opening);
        });
        // Only a `break` leads to the instruction at the end.
        self.close_loop(end_line);
        self.conditional_loop(condition, body, after, parts.test_line)
    }

    fn repeat_loop(&mut self, parts: &Guarded) -> Built {
        self.open_loop(false);
        let body = self.block_with(Vec::new(), &parts.body, Ending::Until(parts, self.jump_follows), false);
        let after = self.marks(|builder| builder.step(Step::Back, parts.test_line));
        self.trail.closing = self.close_loop(parts.test_line);
        self.conditional_loop(Operand::constant(Value::TRUE), body, after, parts.test_line)
    }

    fn conditional_loop(&mut self, condition: Operand, body: Built, after: Range<u32>, line: u32) -> Built {
        let site = self.site(line, Operation::Other, &[]);
        self.probe(&body, Probe { site, ticks: 1, after, ..Probe::default() });
        self.add(Loop::new(self.thread(), site, WhilePass { condition, goes_on: Default::default(), body }))
    }

    /// Gives the body, and the site between passes. The hidden locals are in scope.
    fn for_body(&mut self, parts: &For, hidden: u8, line: u32) -> (Built, u32) {
        let (is_generic, outer_local) = (hidden == GENERIC_FOR_STATE, self.innermost_local);
        let first = LocalId(parts.first.0 + u32::from(hidden));
        let closes = self.any_is_captured(first, parts.variables);
        self.open_loop(is_generic);
        self.blocks.push(OpenBlock { outer_locals: self.local_count(), closes, jump_follows: false });
        let captures = self.declare_all(first, parts.variables);
        let body = self.block_with(captures, &parts.body, Ending::Nothing, false);
        self.blocks.pop();
        self.innermost_local = outer_local;
        let after = self.marks(|builder| {
            if closes {
                builder.operation(parts.body.last_line);
            }
            builder.operation(line);
        });
        // The iterator is called below the body, so even the first pass starts with a jump back.
        let before = if is_generic { self.marks(|builder| builder.step(Step::Back, line)) } else { 0..0 };
        let role = if is_generic { Role::Plain } else { Role::NumericForBody };
        let site = self.site(line, Operation::Other, &[]);
        self.probe(&body, Probe { site, ticks: 1, before, after, role });
        (body, site)
    }

    fn numeric_for(&mut self, parts: &For, line: u32) -> Built {
        let (slot, outer_local) = (self.top(), self.innermost_local);
        let (start, limit) = (self.item(&parts.values[0]), self.item(&parts.values[1]));
        let step = parts.values.get(2).map_or(Operand::constant(Value::int(1)), |step| self.item(step));
        if parts.values.len() == 2 {
            self.operation(parts.values[1].use_line());
        }
        let known_step = match parts.values.get(2).map_or(Some(Constant::Int(1)), Expr::constant) {
            Some(Constant::Int(step)) => step,
            _ => 0,
        };
        let site = self.operation_site(parts.do_line, Operation::Other, &[]);
        self.declare_all(parts.first, NUMERIC_FOR_STATE);
        let (body, between) = self.for_body(parts, NUMERIC_FOR_STATE, line);
        self.innermost_local = outer_local;
        self.trail.closing = self.close_loop(parts.end_line);
        let ([counts, steps_by_float, skipped, converts, parses, refused], goes_on) = Default::default();
        let passes =
            Loop::new(self.thread(), between, NumericPass { slot, known_step, counts, steps_by_float, goes_on, body });
        self.add(NumericFor { start, limit, step, site, skipped, converts, parses, refused, passes })
    }

    fn generic_for(&mut self, parts: &For, line: u32) -> Built {
        let (slot, outer_local) = (self.top(), self.innermost_local);
        let last_line = parts.values.last().map_or(line, Expr::use_line);
        let state = self.adjusted(parts.values, GENERIC_FOR_STATE.into(), slot, last_line, false);
        self.operation(parts.do_line);
        if line != parts.do_line {
            self.step(Step::Arrival, line);
        }
        self.blocks.push(OpenBlock { outer_locals: self.local_count(), closes: true, jump_follows: false });
        self.declare_all(parts.first, GENERIC_FOR_STATE);
        let closer = self.closer(LocalId(parts.first.0 + 3), parts.do_line, parts.end_line);
        let invocation = Invocation::new(self.site(line, Operation::Call, &[Some(SiteName::ForIterator)]));
        self.closing_scopes += 1;
        let (body, between) = self.for_body(parts, GENERIC_FOR_STATE, line);
        self.closing_scopes -= 1;
        self.blocks.pop();
        self.innermost_local = outer_local;
        self.trail.closing = self.close_loop(parts.end_line);
        let ([traverses, indexes, calls], goes_on, elements) = Default::default();
        let pass = GenericPass {
            slot,
            variables: parts.variables.into(),
            traverses,
            indexes,
            calls,
            goes_on,
            body,
            elements,
            invocation,
        };
        self.add(GenericFor { state: self.nodes.add(state), closer, passes: Loop::new(self.thread(), between, pass) })
    }
}
