//! Choosing the nodes for declarations and assignments.

use perigord_runtime::{FieldWrite, Operand, VariableSite};

use super::Builder;
use super::blocks::Built;
use super::expressions::{follows_key, nil, split_open, waits};
use super::logic::Destination;
use crate::event::Event;
use crate::inspect::{Operation, SiteName};
use crate::nodes::functions::DeclareFunction;
use crate::nodes::indexing::{Interception, SetElement, SetField};
use crate::nodes::operands::Pair;
use crate::nodes::variables::{Declare, DeclareList, SetCaptured, SetLocal, SetUpvalue};
use crate::syntax::tree::{Expr, ExprKind, FunctionId, LocalId, StringId, Variable};

impl Builder<'_> {
    pub(super) fn declaration(&mut self, first: LocalId, count: u8, values: &[Expr], line: u32) -> Built {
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
    pub(super) fn adjusted(
        &mut self,
        values: &[Expr],
        count: usize,
        top: usize,
        line: u32,
        jump_follows: bool,
    ) -> DeclareList {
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

    pub(super) fn local_function(&mut self, id: LocalId, function: FunctionId, line: u32) -> Built {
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

    pub(super) fn assignment(&mut self, target: &Expr, value: &Expr, line: u32) -> Built {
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
    pub(super) fn multiple_assignment(&mut self, targets: &[Expr], values: &[Expr], line: u32) -> Built {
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
}
