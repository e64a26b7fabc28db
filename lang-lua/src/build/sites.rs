//! Recording what errors, stack walks and hooks must know about the nodes that are being built.
//!
//! Line events are those of the instructions that PUC Lua would make, each of which becomes a *mark* if it can start a
//! new line. The operations of a statement are met here in the order in which they run, so a mark is reported after the
//! node that was finished last, or before the statement if there is none.

use std::mem;
use std::ops::Range;

use perigord_runtime::{Child, Expression, Operand, Statement};

use super::Builder;
use crate::inspect::marks::{Guard, Mark, Probe, Step};
use crate::inspect::{Operation, Site, SiteName};
use crate::nodes::operands::OwnLine;
use crate::syntax::tree::{Constant, Expr, ExprKind, LocalId, Variable};

/// The largest index that PUC Lua has in the instruction, and that its messages call an `integer index`.
pub(super) const MAX_SMALL_INDEX: i64 = 255;

/// Where the next mark is reported.
#[derive(Clone, Copy, Default)]
enum Anchor {
    #[default]
    BeforeStatement,
    /// After the node at this address.
    After(usize),
    BeforeNextNode,
}

/// The operations of the current statement so far.
#[derive(Default)]
pub(super) struct Trail {
    /// The marks that are reported before the statement.
    pub(super) opening: Range<u32>,
    /// Those that are reported after it.
    pub(super) closing: Range<u32>,
    /// The line of the latest operation, unless it depends on the path taken.
    pub(super) line: Option<u32>,
    anchor: Anchor,
    /// The marks that wait for the next node to be finished.
    pending: Range<u32>,
    has_loaded_nil: bool,
}

fn address<T: ?Sized>(node: &T) -> usize {
    std::ptr::from_ref(node).addr()
}

impl Builder<'_> {
    pub(super) fn declare(&mut self, local: LocalId) {
        self.sites.outer_locals[local.0 as usize] = self.innermost_local.replace(local);
    }

    pub(super) fn site(&mut self, line: u32, operation: Operation, operands: &[Option<SiteName>]) -> u32 {
        let first = self.sites.names.len();
        operands.iter().for_each(|&name| self.sites.names.push(name));
        self.site_with_names_from(first, line, operation)
    }

    fn site_with_names_from(&mut self, first: usize, line: u32, operation: Operation) -> u32 {
        let (names, innermost_local) = (first as u32..self.sites.names.len() as u32, self.innermost_local);
        self.sites.sites.push(Site { line, innermost_local, operation, is_tail_call: false, names });
        self.sites.sites.len() as u32 - 1
    }

    fn add_mark(&mut self, mark: Mark) {
        let (index, probes) = (self.sites.marks.len() as u32, &mut self.sites.probes);
        self.sites.marks.push(mark);
        let range = match self.trail.anchor {
            Anchor::BeforeStatement => &mut self.trail.opening,
            Anchor::BeforeNextNode => &mut self.trail.pending,
            Anchor::After(node) => {
                if probes.last().is_none_or(|(last, _)| *last != node) {
                    probes.push((node, Probe::default()));
                }
                &mut probes.last_mut().expect("the node has a probe").1.after
            }
        };
        *range = if range.end == index { range.start } else { index }..index + 1;
    }

    pub(super) fn guarded_step(&mut self, step: Step, line: u32, guard: Guard) {
        self.nils = None;
        let mut site = 0;
        if matches!(step, Step::Operation | Step::Jump) {
            self.sites.lines.push(line);
            site = self.site(line, Operation::Other, &[]);
        }
        self.add_mark(Mark { step, guard, site, line });
    }

    pub(super) fn step(&mut self, step: Step, line: u32) {
        self.guarded_step(step, line, Guard::Always);
    }

    pub(super) fn repeat_marks(&mut self, marks: Range<u32>) {
        marks.for_each(|index| self.add_mark(self.sites.marks[index as usize]));
    }

    /// The marks of some steps that belong to no statement.
    pub(super) fn marks(&mut self, note: impl FnOnce(&mut Self)) -> Range<u32> {
        let trail = mem::take(&mut self.trail);
        note(self);
        mem::replace(&mut self.trail, trail).opening
    }

    /// Notes an operation whose operands have just been built.
    pub(super) fn operation(&mut self, line: u32) {
        self.nils = None;
        if self.trail.line.replace(line) != Some(line) {
            self.step(Step::Operation, line);
        }
    }

    /// Notes that registers are cleared, which takes no instruction if the one before cleared their neighbours. The
    /// first is that of a local, or else the next free one.
    pub(super) fn load_nils(&mut self, first: Option<usize>, count: usize, line: u32) {
        let has_loaded = mem::replace(&mut self.trail.has_loaded_nil, true);
        let after_last = self.nils.as_ref().filter(|_| has_loaded).map(|last| last.end);
        let start = first.or(after_last).unwrap_or(self.local_count());
        self.nils = Some(match self.nils.take() {
            Some(last) if last.start <= start + count && start <= last.end => {
                last.start.min(start)..last.end.max(start + count)
            }
            _ => {
                self.operation(line);
                start..start + count
            }
        });
    }

    /// Notes an operation that can fail or call, and gives its site.
    pub(super) fn operation_site(&mut self, line: u32, operation: Operation, operands: &[&Expr]) -> u32 {
        self.operation(line);
        let first = self.sites.names.len();
        for operand in operands {
            self.sites.names.push(self.name_of(operand));
        }
        self.site_with_names_from(first, line, operation)
    }

    pub(super) fn node(&mut self, node: impl Expression) -> Operand {
        let node: &'static dyn Expression = self.nodes.add(node);
        if !self.trail.pending.is_empty() {
            let before = mem::take(&mut self.trail.pending);
            self.sites.probes.push((address(node), Probe { before, ..Probe::default() }));
        }
        self.trail.anchor = Anchor::After(address(node));
        Operand::node(Child::new(node))
    }

    /// Gives the operand a node if marks are waiting for one.
    pub(super) fn carrying_marks(&mut self, operand: Operand) -> Operand {
        if self.trail.pending.is_empty() { operand } else { self.node(OwnLine { operand }) }
    }

    /// Builds the operands of a node that come after some work of its own, so that none of their marks is reported sooner.
    pub(super) fn later<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        let pending = mem::take(&mut self.trail.pending);
        self.trail.anchor = Anchor::BeforeNextNode;
        let built = build(self);
        (self.trail.anchor, self.trail.pending) = (Anchor::BeforeNextNode, pending);
        built
    }

    /// Builds an operand that may not run.
    pub(super) fn conditionally(&mut self, build: impl FnOnce(&mut Self) -> Operand) -> Operand {
        let line = self.trail.line;
        self.nils = None;
        let built = self.later(|builder| {
            let operand = build(builder);
            builder.carrying_marks(operand)
        });
        (self.trail.line, self.nils) = (line.filter(|_| self.trail.line == line), None);
        built
    }

    /// Notes steps that follow a statement which has ended normally.
    pub(super) fn after(&mut self, statement: &Child<dyn Statement>, note: impl FnOnce(&mut Self)) {
        let after = self.marks(note);
        self.probe(statement, Probe { after, ..Probe::default() });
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
                    Some(Constant::Int(0..=MAX_SMALL_INDEX)) => return Some(SiteName::IntegerIndex),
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
