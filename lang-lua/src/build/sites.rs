//! Recording what errors, stack walks and hooks must know about the nodes that are being built.
//!
//! A line hook hears of an operation after its operands have been evaluated. The operations of a statement are met here
//! in the order in which they run, so one that starts a new line is reported after the node that was finished last, or
//! before the statement if there is none.

use perigord_runtime::{Child, Expression, Operand, Statement};

use super::Builder;
use crate::inspect::{Operation, Site, SiteName};
use crate::nodes::instruments::{Mark, Probe, Role};
use crate::nodes::operands::OwnLine;
use crate::syntax::tree::{Constant, Expr, ExprKind, LocalId, Variable};

/// The largest index that PUC Lua's messages call an `integer index`.
const MAX_NAMED_INDEX: i64 = 255;

/// The operations of the current statement so far.
#[derive(Default)]
pub(super) struct Trail {
    /// The first one.
    pub(super) opening: Option<Mark>,
    /// The line of the latest, unless it depends on the path taken.
    line: Option<u32>,
    /// The address of the node that runs just before the next one, if that is certain.
    anchor: Option<usize>,
    /// One that waits for the next node to be finished.
    pending: Option<Mark>,
    /// Whether the next one may be skipped, so that it cannot be reported with the statement.
    is_conditional: bool,
}

fn address<T: ?Sized>(node: &T) -> usize {
    std::ptr::from_ref(node).addr()
}

impl Probe {
    pub(super) const PLAIN: Probe =
        Probe { site: 0, ticks: 0, before: Mark::NONE, after: Mark::NONE, role: Role::Plain };
}

impl Builder<'_> {
    pub(super) fn declare(&mut self, local: LocalId) {
        self.sites.outer_locals[local.0 as usize] = self.innermost_local.replace(local);
    }

    pub(super) fn site(&mut self, line: u32, operation: Operation, operands: &[Option<SiteName>]) -> u32 {
        let first = self.sites.names.len() as u32;
        self.sites.names.extend(operands);
        let (names, innermost_local) = (first..first + operands.len() as u32, self.innermost_local);
        self.sites.sites.push(Site { line, innermost_local, operation, is_tail_call: false, names });
        self.sites.sites.len() as u32 - 1
    }

    pub(super) fn mark(&mut self, line: u32) -> Mark {
        self.sites.lines.push(line);
        Mark { site: self.site(line, Operation::Other, &[]), line }
    }

    /// Notes an operation whose operands have just been built.
    pub(super) fn operation(&mut self, line: u32) {
        if self.trail.line.replace(line) == Some(line) {
            return;
        }
        let mark = self.mark(line);
        match (self.trail.anchor, self.sites.probes.last_mut()) {
            (Some(anchor), Some((node, probe))) if *node == anchor => probe.after = mark,
            (Some(anchor), _) => self.sites.probes.push((anchor, Probe { after: mark, ..Probe::PLAIN })),
            (None, _) if self.trail.opening.is_none() && !self.trail.is_conditional => self.trail.opening = Some(mark),
            (None, _) => self.trail.pending = self.trail.pending.or(Some(mark)),
        }
    }

    /// Notes an operation that can fail or call, and gives its site.
    pub(super) fn operation_site(&mut self, line: u32, operation: Operation, operands: &[&Expr]) -> u32 {
        self.operation(line);
        let names: Vec<_> = operands.iter().map(|operand| self.name_of(operand)).collect();
        self.site(line, operation, &names)
    }

    pub(super) fn node(&mut self, node: impl Expression) -> Operand {
        let node: &'static dyn Expression = self.nodes.add(node);
        if let Some(before) = self.trail.pending.take() {
            self.sites.probes.push((address(node), Probe { before, ..Probe::PLAIN }));
        }
        self.trail.anchor = Some(address(node));
        Operand::node(Child::new(node))
    }

    /// An operand that PUC Lua would move to a register even if it is a local or a constant, which is an operation.
    pub(super) fn moved(&mut self, operand: Operand, line: u32) -> Operand {
        if !operand.is_simple() || self.trail.line == Some(line) {
            return operand;
        }
        let is_opening = self.trail.opening.is_none() && !self.trail.is_conditional;
        self.operation(line);
        if is_opening { operand } else { self.node(OwnLine { operand }) }
    }

    /// Builds something that may not run.
    pub(super) fn conditionally<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        let (line, was_conditional) = (self.trail.line, self.trail.is_conditional);
        let pending = self.trail.pending.take();
        (self.trail.anchor, self.trail.is_conditional) = (None, true);
        let built = build(self);
        self.trail.line = self.trail.line.filter(|_| self.trail.line == line);
        (self.trail.anchor, self.trail.pending, self.trail.is_conditional) = (None, pending, was_conditional);
        built
    }

    pub(super) fn probe(&mut self, statement: &Child<dyn Statement>, probe: Probe) {
        self.sites.probes.push((address(statement.target()), probe));
    }

    /// What a message calls the value of this expression.
    pub(super) fn name_of(&self, expr: &Expr) -> Option<SiteName> {
        match &expr.kind {
            &ExprKind::Variable(Variable::Local(local)) => self.function.local(local).name.map(SiteName::Local),
            &ExprKind::Variable(Variable::Upvalue(index)) => {
                Some(SiteName::Upvalue(self.function.upvalues[usize::from(index)].name))
            }
            &ExprKind::Constant(Constant::String(text)) => Some(SiteName::Constant(text)),
            ExprKind::Index(pair) => {
                let key = match pair[1].constant() {
                    Some(Constant::Int(0..=MAX_NAMED_INDEX)) => return Some(SiteName::IntegerIndex),
                    Some(Constant::String(key)) => Some(key),
                    _ => None,
                };
                let is_environment = matches!(pair[0].kind, ExprKind::Variable(_))
                    && matches!(self.name_of(&pair[0]), Some(SiteName::Local(name) | SiteName::Upvalue(Some(name)))
                        if self.loaded.chunk.string(name) == b"_ENV");
                Some(if is_environment { SiteName::Global(key) } else { SiteName::Field(key) })
            }
            ExprKind::Chain(links) => self.name_of(links.last()?),
            _ => None,
        }
    }
}
