//! Choosing the nodes for each kind of statement, and for calls, returns and conditionals.

use std::mem;

use perigord_runtime::{Label, Statement};

use super::Builder;
use super::blocks::Built;
use super::expressions::nil;
use super::jumps::may_start_with_jump;
use crate::inspect::Operation;
use crate::inspect::marks::{Probe, Role, Step};
use crate::nodes::blocks::{Arm, If, When};
use crate::nodes::calls::{self, Callee};
use crate::nodes::functions::{Return, ReturnList};
use crate::nodes::jumps::Jump;
use crate::syntax::tree::{Block, Expr, ExprKind, GENERIC_FOR_STATE, Guarded, NUMERIC_FOR_STATE, Stat, StatKind};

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

    pub(super) fn add(&self, node: impl Statement) -> Built {
        self.nodes.statement(node)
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
}
