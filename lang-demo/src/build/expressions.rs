//! The nodes of expressions.

use perigord_runtime::{FieldWrite, Operand, Value};

use super::{Builder, Storage};
use crate::NIL;
use crate::nodes::arithmetic::{Add, Divide, Greater, GreaterOrEqual, Less, LessOrEqual, Multiply, Negate, Subtract};
use crate::nodes::calls::{Call, CallSite, Invoke};
use crate::nodes::classes::{GetSuper, InvokeSuper, SuperMethod};
use crate::nodes::equality::Equality;
use crate::nodes::logic::{Not, ShortCircuit};
use crate::nodes::pipeline::{Carried, Pipeline};
use crate::nodes::properties::{GetProperty, Lookup, SetProperty};
use crate::nodes::variables::{GetCaptured, GetGlobal, SetCaptured, SetGlobal, SetLocal};
use crate::syntax::tree::{Arguments, Expression, Link, LocalId, Name, Operator, Super, Variable};

/// Chains nest their operations, which is fastest, until they are this deep. Beyond, they become pipelines.
const MAX_NESTED_LINKS: usize = 32;

/// The most slots that one node holds beside a call's arguments: a pipeline's value, a function and a receiver.
const HELD_SLOTS: usize = 3;

impl Builder<'_> {
    pub(super) fn operand(&mut self, expression: &Expression<'_>) -> Operand {
        let nodes = self.nodes;
        self.scoped(|builder| {
            builder.reserve(HELD_SLOTS);
            match expression {
                Expression::Nil => Operand::constant(NIL),
                Expression::Bool(truth) => Operand::constant(Value::bool(*truth)),
                Expression::Number(number) => Operand::constant(Value::float(*number)),
                Expression::String(bytes) => Operand::constant(Value::str(builder.string(bytes))),
                Expression::Variable(variable) => builder.variable(variable),
                Expression::Assign(variable, value) => builder.assign(variable, value),
                Expression::Not(operand) => nodes.operand(Not { operand: builder.operand(operand) }),
                Expression::Negate { operand, line } => {
                    nodes.operand(Negate { operand: builder.operand(operand), line: *line })
                }
                Expression::Chain(first, links) => builder.chain(first, links),
                Expression::Set { object, name, value } => nodes.operand(builder.set_property(object, *name, value)),
                Expression::Super(access) => builder.super_access(access),
            }
        })
    }

    pub(super) fn variable(&self, variable: &Variable<'_>) -> Operand {
        let name = variable.name;
        match variable.local {
            Some(local) => self.local(local),
            None => self.nodes.operand(GetGlobal {
                variable: self.global(name),
                name: self.string(name.text),
                line: name.line,
            }),
        }
    }

    pub(super) fn local(&self, local: LocalId) -> Operand {
        match self.storage_of_local(local) {
            Storage::Slot(slot) => Operand::local(slot),
            _ => self.nodes.operand(GetCaptured { place: self.places[&local] }),
        }
    }

    fn assign(&mut self, variable: &Variable<'_>, value: &Expression<'_>) -> Operand {
        let (name, value, overwrites_constant) = (variable.name, self.operand(value), Default::default());
        match self.storage(variable) {
            Storage::Slot(slot) => self.nodes.operand(SetLocal { slot, value }),
            Storage::Captured(place) => self.nodes.operand(SetCaptured { place, value, overwrites_constant }),
            Storage::Global => {
                let (variable, name, line) = (self.global(name), self.string(name.text), name.line);
                self.nodes.operand(SetGlobal { variable, name, line, value, overwrites_constant })
            }
        }
    }

    fn chain(&mut self, first: &Expression<'_>, links: &[Link<'_>]) -> Operand {
        let (nodes, depth) = (self.nodes, self.depth);
        let nests = depth + links.len() <= MAX_NESTED_LINKS;
        self.depth += if nests { links.len() } else { 1 };
        let first = self.operand(first);
        let chain = if nests {
            links.iter().fold(first, |left, link| self.link(left, link))
        } else {
            let stages = nodes.slice(links.iter().map(|link| self.link(nodes.operand(Carried), link)));
            nodes.operand(Pipeline { first, stages })
        };
        self.depth = depth;
        chain
    }

    fn link(&mut self, left: Operand, link: &Link<'_>) -> Operand {
        let nodes = self.nodes;
        match link {
            Link::Binary { operator, right, line } => {
                let right = self.operand(right);
                self.binary(*operator, left, right, *line)
            }
            Link::And(right) | Link::Or(right) => {
                let (right, decisive) = (self.operand(right), matches!(link, Link::Or(_)));
                nodes.operand(ShortCircuit { left, right, decisive, left_is_true: Default::default() })
            }
            Link::Get(name) => nodes.operand(GetProperty { receiver: left, lookup: self.lookup(*name) }),
            Link::Call(arguments) => nodes.operand(Call { callee: left, site: self.call_site(arguments) }),
            Link::Invoke(name, arguments) => {
                nodes.operand(Invoke { receiver: left, lookup: self.lookup(*name), site: self.call_site(arguments) })
            }
        }
    }

    fn binary(&self, operator: Operator, left: Operand, right: Operand, line: u32) -> Operand {
        let nodes = self.nodes;
        match operator {
            Operator::Add => nodes.operand(Add { left, right, line, cases: Default::default() }),
            Operator::Subtract => nodes.operand(Subtract { left, right, line }),
            Operator::Multiply => nodes.operand(Multiply { left, right, line }),
            Operator::Divide => nodes.operand(Divide { left, right, line }),
            Operator::Less => nodes.operand(Less { left, right, line }),
            Operator::LessOrEqual => nodes.operand(LessOrEqual { left, right, line }),
            Operator::Greater => nodes.operand(Greater { left, right, line }),
            Operator::GreaterOrEqual => nodes.operand(GreaterOrEqual { left, right, line }),
            Operator::Equal => nodes.operand(Equality::new(left, right, true, line)),
            Operator::NotEqual => nodes.operand(Equality::new(left, right, false, line)),
        }
    }

    pub(super) fn set_property(
        &mut self,
        object: &Expression<'_>,
        name: Name<'_>,
        value: &Expression<'_>,
    ) -> SetProperty {
        let cache = FieldWrite::new(self.string(name.text));
        SetProperty {
            receiver: self.operand(object),
            cache,
            value: self.operand(value),
            line: name.line,
            saw_host: Default::default(),
        }
    }

    fn super_access(&mut self, access: &Super<'_>) -> Operand {
        let (nodes, this) = (self.nodes, self.variable(&access.this));
        let method = SuperMethod { methods: self.variable(&access.class), lookup: self.lookup(access.method) };
        match &access.call {
            Some(arguments) => nodes.operand(InvokeSuper { method, this, site: self.call_site(arguments) }),
            None => nodes.operand(GetSuper { method, this }),
        }
    }

    fn lookup(&self, name: Name<'_>) -> Lookup {
        Lookup::new(self.string(name.text), name.line)
    }

    fn call_site(&mut self, arguments: &Arguments<'_>) -> CallSite {
        let nodes = self.nodes;
        self.scoped(|builder| {
            builder.reserve(arguments.values.len());
            CallSite::new(nodes.slice(arguments.values.iter().map(|value| builder.operand(value))), arguments.line)
        })
    }
}
