//! The nodes of variables, functions and classes.

use perigord_runtime::{Child, Operand, Signature, Statement, VariableSite};

use super::Builder;
use super::again::Declaration;
use crate::NIL;
use crate::nodes::classes::{MakeClass, Method, RefuseValue};
use crate::nodes::control::Block;
use crate::nodes::functions::MakeClosure;
use crate::nodes::variables::{CaptureParameter, DefineCaptured, DefineGlobal, DefineLocal, Place};
use crate::syntax::tree::{self, Class, Function, FunctionKind, Variable};

impl Builder<'_> {
    pub(super) fn define(
        &mut self,
        variable: &Variable<'_>,
        value: impl FnOnce(&mut Self) -> Operand,
    ) -> Child<dyn Statement> {
        let nodes = self.nodes;
        let Some(local) = variable.local else {
            return nodes.statement(DefineGlobal { variable: self.global(variable.name), value: value(self) });
        };
        let facts = self.locals[local.0];
        if facts.captured {
            self.declare(local);
            nodes.statement(DefineCaptured { site: VariableSite::new(facts.assigned), value: value(self) })
        } else {
            let value = value(self);
            self.declare(local);
            nodes.statement(DefineLocal { value })
        }
    }

    pub(super) fn closure(&mut self, function: &Function<'_>) -> Operand {
        let nodes = self.nodes;
        let mut inner = Builder::new(nodes, self.script, self.locals);
        let body = inner.function_body(function);
        let signature = Signature {
            name: function.name.text.into(),
            line: function.name.line,
            parameters: function.this.iter().len() + function.parameters.len(),
            captures: function.captures.len(),
            slots: inner.most_slots,
            ..Signature::default()
        };
        let captures = nodes.slice(function.captures.iter().map(|local| self.places[local]));
        let target = nodes.target(signature, body);
        target.set_data(Declaration { script: self.script.clone(), name_address: function.name.text.as_ptr().addr() });
        nodes.operand(MakeClosure { target, captures })
    }

    pub(super) fn function_body(&mut self, function: &Function<'_>) -> Child<dyn Statement> {
        let nodes = self.nodes;
        self.places.extend(function.captures.iter().enumerate().map(|(index, &local)| (local, Place::Capture(index))));
        self.visible.extend(&function.captures);
        let mut statements = Vec::new();
        for local in function.this.iter().chain(&function.parameters).filter_map(|parameter| parameter.local) {
            let (slot, facts) = (self.declare(local), self.locals[local.0]);
            if facts.captured {
                statements.push(nodes.statement(CaptureParameter { slot, site: VariableSite::new(facts.assigned) }));
            }
        }
        if let (Some(this), FunctionKind::Initializer | FunctionKind::ValueInitializer) = (function.this, function.kind)
        {
            self.returned_receiver = this.local;
            if function.kind == FunctionKind::ValueInitializer {
                statements.push(nodes.statement(RefuseValue { this: self.variable(&this), line: function.name.line }));
            }
        }
        statements.extend(function.body.iter().map(|statement| self.statement(statement)));
        if !matches!(function.body.last().map(tree::Statement::bare), Some(tree::Statement::Return { .. })) {
            statements.push(self.bare_return());
        }
        let body = match statements.len() {
            1 => statements.remove(0),
            _ => nodes.statement(Block { statements: nodes.slice(statements) }),
        };
        nodes.tag_function(&body, self.script.lines.span(function.bytes.clone()));
        body
    }

    pub(super) fn class(&mut self, class: &Class<'_>) -> Operand {
        let (nodes, inherited) = (self.nodes, class.superclass.as_ref());
        self.scoped(|builder| {
            if let Some(holder) = inherited.and_then(|superclass| superclass.holder.local) {
                builder.declare(holder);
            }
            let methods = nodes.slice(
                class
                    .methods
                    .iter()
                    .map(|method| Method { name: builder.string(method.name.text), closure: builder.closure(method) }),
            );
            nodes.operand(MakeClass {
                name: builder.string(class.variable.name.text),
                is_value: class.is_value,
                inherits: inherited.is_some(),
                superclass: inherited.map_or(Operand::constant(NIL), |superclass| builder.variable(&superclass.named)),
                line: inherited.map_or(class.variable, |superclass| superclass.named).name.line,
                methods,
                fields: nodes.slice(class.fields.iter().map(|field| builder.string(field))),
            })
        })
    }
}
