//! The nodes of statements.

use perigord_runtime::{Child, Loop, Operand, Statement, Value};

use super::{Builder, Storage};
use crate::NIL;
use crate::nodes::control::{Arm, Block, Discard, If, Return, WhilePass};
use crate::nodes::print::Print;
use crate::nodes::variables::SetLocal;
use crate::syntax::tree::{self, Expression};

impl Builder<'_> {
    pub(super) fn statement(&mut self, statement: &tree::Statement<'_>) -> Child<dyn Statement> {
        let nodes = self.nodes;
        match statement {
            tree::Statement::At(bytes, statement) => {
                let (span, visible) = (self.script.lines.span(bytes.clone()), self.visible.len());
                let built = self.statement(statement);
                nodes.tag_statement(&built, span, span.line, || self.describe(visible));
                built
            }
            tree::Statement::Expression(expression) => self.effect(expression),
            tree::Statement::Print { value, line } => {
                nodes.statement(Print { value: self.operand(value), line: *line })
            }
            tree::Statement::Var(variable, value) => self.define(variable, |builder| builder.operand(value)),
            tree::Statement::Fun(variable, function) => self.define(variable, |builder| builder.closure(function)),
            tree::Statement::Class(class) => self.define(&class.variable, |builder| builder.class(class)),
            tree::Statement::Block(statements) => self.block(statements),
            tree::Statement::If { arms, otherwise } => {
                let arms = arms.iter().map(|(condition, body)| (Some(condition), body));
                let otherwise = otherwise.as_deref().map(|body| (None, body));
                let arms = arms.chain(otherwise).map(|(condition, body)| Arm {
                    condition: condition.map_or(Operand::constant(Value::TRUE), |it| self.condition(it)),
                    taken: Default::default(),
                    body: self.statement(body),
                });
                nodes.statement(If { arms: nodes.slice(arms) })
            }
            tree::Statement::While { condition, body, line } => {
                let (condition, body) = (self.condition(condition), self.statement(body));
                nodes.statement(Loop::new(
                    nodes.thread(),
                    *line,
                    WhilePass { condition, goes_on: Default::default(), body },
                ))
            }
            tree::Statement::Return { value: Some(value), .. } | tree::Statement::Result(value) => {
                nodes.statement(Return { value: self.operand(value) })
            }
            tree::Statement::Return { value: None, .. } => self.bare_return(),
        }
    }

    fn condition(&mut self, condition: &tree::Condition<'_>) -> Operand {
        let (span, test) = (self.script.lines.span(condition.bytes.clone()), self.operand(&condition.test));
        self.nodes.tag_condition(test, span, span.line, || self.describe(self.visible.len()))
    }

    pub(super) fn block(&mut self, statements: &[tree::Statement<'_>]) -> Child<dyn Statement> {
        let (nodes, top) = (self.nodes, self.slots);
        self.scoped(|builder| {
            let mut statements: Vec<_> = statements.iter().map(|statement| builder.statement(statement)).collect();
            if statements.len() == 1 && builder.slots == top {
                return statements.remove(0);
            }
            nodes.statement(Block { statements: nodes.slice(statements) })
        })
    }

    pub(super) fn bare_return(&mut self) -> Child<dyn Statement> {
        let value = self.returned_receiver.map_or(Operand::constant(NIL), |this| self.local(this));
        self.nodes.statement(Return { value })
    }

    fn effect(&mut self, expression: &Expression<'_>) -> Child<dyn Statement> {
        let nodes = self.nodes;
        if let Expression::Assign(variable, value) = expression
            && let Storage::Slot(slot) = self.storage(variable)
        {
            nodes.statement(SetLocal { slot, value: self.operand(value) })
        } else if let Expression::Set { object, name, value } = expression {
            nodes.statement(self.set_property(object, *name, value))
        } else {
            nodes.statement(Discard { value: self.operand(expression) })
        }
    }
}
