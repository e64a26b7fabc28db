//! Declares names, and resolves each use to a constant, a local, an upvalue or a field of `_ENV`.

use super::Parser;
use crate::syntax::scope::{MAX_LOCALS, MAX_UPVALUES};
use crate::syntax::tree::{Constant, ConstantChange, Expr, ExprKind, LocalId, StringId, Upvalue, Variable};
use crate::syntax::{Parsed, SyntaxError};

#[derive(Clone, Copy)]
struct Binding {
    name: StringId,
    meaning: Meaning,
    /// What [`Bindings::innermost`] had for the name before.
    hidden: u32,
}

/// The names in scope, of all open functions.
pub(super) struct Bindings {
    stack: Vec<Binding>,
    /// For each string, its last place in the stack counted from 1, or 0.
    innermost: Vec<u32>,
    /// Only for tools.
    pub(super) changes: Option<Vec<ConstantChange>>,
}

impl Bindings {
    pub(super) fn new(is_for_tools: bool) -> Bindings {
        Bindings { stack: Vec::new(), innermost: Vec::new(), changes: is_for_tools.then(Vec::new) }
    }

    /// Has a name stand for another place in the stack.
    #[inline]
    fn rebind(&mut self, name: StringId, place: u32, line: u32) {
        let old = std::mem::replace(&mut self.innermost[name.0 as usize], place);
        if let Some(changes) = &mut self.changes {
            let constant = |place: u32| match self.stack[place.checked_sub(1)? as usize].meaning {
                Meaning::Constant(value) => Some(value),
                Meaning::Local { .. } => None,
            };
            changes.extend(constant(old).or(constant(place)).map(|_| ConstantChange {
                line,
                name,
                value: constant(place),
            }));
        }
    }

    pub(super) fn len(&self) -> usize {
        self.stack.len()
    }

    pub(super) fn footprint(&self) -> usize {
        size_of_val(&self.stack[..]) + size_of_val(&self.innermost[..])
    }

    fn push(&mut self, name: StringId, meaning: Meaning, line: u32) {
        let index = name.0 as usize;
        if index >= self.innermost.len() {
            self.innermost.resize((index + 1).next_multiple_of(64), 0);
        }
        self.stack.push(Binding { name, meaning, hidden: self.innermost[index] });
        self.rebind(name, self.stack.len() as u32, line);
    }

    pub(super) fn truncate(&mut self, length: usize, line: u32) {
        (length..self.stack.len())
            .rev()
            .for_each(|index| self.rebind(self.stack[index].name, self.stack[index].hidden, line));
        self.stack.truncate(length);
    }

    #[inline(always)]
    fn find(&self, name: StringId) -> Option<(usize, Meaning)> {
        let index = self.innermost.get(name.0 as usize)?.checked_sub(1)? as usize;
        Some((index, self.stack[index].meaning))
    }
}

#[derive(Clone, Copy)]
enum Meaning {
    Local { id: LocalId, read_only: bool },
    Constant(Constant),
}

impl<'a> Parser<'_, 'a> {
    /// Reads the name of a local that follows `earlier` others which are not in scope yet.
    pub(super) fn new_name(&mut self, earlier: usize) -> Parsed<StringId> {
        let name = self.name()?;
        self.check_room(earlier + 1)?;
        Ok(name)
    }

    pub(super) fn check_room(&mut self, locals: usize) -> Parsed<()> {
        if self.bindings.len() - self.current().first_binding + locals > MAX_LOCALS {
            return Err(self.limit_error(self.open.len() - 1, "local variables", MAX_LOCALS));
        }
        Ok(())
    }

    pub(super) fn declare(&mut self, name: StringId, read_only: bool) -> LocalId {
        let id = self.scope().declare(Some(name));
        self.bindings.push(name, Meaning::Local { id, read_only }, self.lexer.last_line);
        id
    }

    pub(super) fn declare_constant(&mut self, name: StringId, value: Constant) {
        self.bindings.push(name, Meaning::Constant(value), self.lexer.last_line);
    }

    /// Declares a local that the source does not spell.
    pub(super) fn declare_hidden(&mut self, name: &'static [u8]) -> Parsed<LocalId> {
        self.check_room(1)?;
        let name = self.lexer.strings.intern(name);
        Ok(self.declare(name, false))
    }

    pub(super) fn variable(&mut self, name: StringId) -> Parsed<Expr<'a>> {
        let line = self.lexer.last_line;
        if let Some(kind) = self.resolve(name)? {
            return Ok(Expr::new(kind, line));
        }
        let environment = self.resolve(self.environment)?.expect("the main function has `_ENV`");
        let key = ExprKind::Constant(Constant::String(name));
        Ok(Expr::new(ExprKind::Index(self.boxed([Expr::new(environment, line), Expr::new(key, line)])), line))
    }

    /// Records an assignment to the variable called `name`, unless that is forbidden.
    pub(super) fn note_assignment(&mut self, name: StringId) -> Parsed<()> {
        match self.find(name) {
            None => {}
            Some((owner, Meaning::Local { id, read_only: false })) => {
                self.open[owner].scope.local_mut(id).assigned = true
            }
            Some(_) => {
                let message = format!("attempt to assign to const variable '{}'", self.spell(name));
                return Err(self.lexer.plain_error(&message));
            }
        }
        Ok(())
    }

    /// The innermost declaration of `name`, and the index of the open function that holds it.
    #[inline(always)]
    fn find(&self, name: StringId) -> Option<(usize, Meaning)> {
        let (index, meaning) = self.bindings.find(name)?;
        let owner = self.open.iter().rposition(|open| open.first_binding <= index)?;
        Some((owner, meaning))
    }

    fn resolve(&mut self, name: StringId) -> Parsed<Option<ExprKind<'a>>> {
        let (owner, mut variable) = match self.find(name) {
            Some((_, Meaning::Constant(value))) => return Ok(Some(ExprKind::Constant(value))),
            Some((owner, Meaning::Local { id, .. })) => (owner, Variable::Local(id)),
            None if name == self.environment => (0, Variable::Upvalue(0)),
            None => return Ok(None),
        };
        if let Variable::Local(id) = variable
            && owner + 1 < self.open.len()
        {
            self.open[owner].scope.local_mut(id).captured = true;
        }
        for level in owner + 1..self.open.len() {
            let upvalues = &mut self.open[level].scope.function.upvalues;
            let index = upvalues.iter().position(|upvalue| upvalue.origin == variable).unwrap_or_else(|| {
                upvalues.push(Upvalue { name: Some(name), origin: variable });
                upvalues.len() - 1
            });
            if index >= MAX_UPVALUES {
                return Err(self.limit_error(level, "upvalues", MAX_UPVALUES));
            }
            variable = Variable::Upvalue(index as u8);
        }
        Ok(Some(ExprKind::Variable(variable)))
    }

    fn limit_error(&self, level: usize, what: &str, limit: usize) -> Box<SyntaxError> {
        let place = match self.open[level].scope.function.first_line {
            0 => "main function".to_owned(),
            line => format!("function at line {line}"),
        };
        self.lexer.error(&format!("too many {what} (limit is {limit}) in {place}"))
    }
}
