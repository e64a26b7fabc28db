//! Blocks: scopes, labels, the loops that backward jumps make, and the scopes of to-be-closed variables.

use std::mem;
use std::ops::Range;

use perigord_runtime::{Child, Label, Loop, Statement, Switch, VariableSite};

use super::Builder;
use super::expressions::nil;
use super::jumps::may_start_with_jump;
use crate::event::Event;
use crate::inspect::Operation;
use crate::inspect::marks::{Probe, Role, Step};
use crate::nodes::blocks::{Block, LongBlock};
use crate::nodes::closing::{Closer, Closing};
use crate::nodes::jumps::{Cycle, CyclePass, Dispatch, Enter, Jump, Labeled, Segment};
use crate::nodes::loops::Until;
use crate::nodes::variables::{Capture, Declare};
use crate::syntax::tree::{self, Guarded, LabelId, LocalId, MAX_SKIPPED_LABELS, NO_LINE, Stat, StatKind};

/// The nodes of this many statements take about a megabyte.
const MIN_LONG_BLOCK: usize = 2500;

pub(super) type Built = Child<dyn Statement>;

#[derive(Clone, Default)]
pub(super) struct LabelState {
    /// The first label of the cycle that this one can start a pass of.
    head: Option<LabelId>,
    /// See [`Enter::entry`].
    entry: usize,
    /// Whether that cycle is flat.
    is_flat: bool,
    pub(super) is_passed: bool,
    /// How many blocks are open where it stands.
    pub(super) depth: usize,
    /// Whether a jump to it leaves variables to close.
    pub(super) closes: bool,
    /// For the head of a cycle that is not flat, the other labels at which a pass can start.
    entries: Vec<LabelId>,
}

/// What follows the statements of a block, in the scope of its locals.
#[derive(Clone, Copy)]
pub(super) enum Ending<'a> {
    Nothing,
    /// With whether what follows the loop may start with a jump.
    Until(&'a Guarded<'a>, bool),
    Return,
}

fn label(id: LabelId) -> Label {
    Label(id.0.into())
}

impl Builder<'_> {
    pub(super) fn function_body(&mut self) -> Built {
        let function = self.function;
        let mut first = self.declare_all(LocalId(0), function.parameters);
        self.site(function.first_line, Operation::Other, &[]);
        if self.layout.has_cycles {
            first.push(self.nodes.statement(Declare { value: nil() }));
        }
        let ending = match function.body.statements.last() {
            Some(Stat { kind: StatKind::Return(_), .. }) => Ending::Nothing,
            _ => Ending::Return,
        };
        let body = self.block_with(first, &function.body, ending, false);
        self.sites.sites[0].line = self.sites.lines.first().copied().unwrap_or(self.return_line());
        self.sites.lines.push(self.return_line());
        self.loaded.chunk.span(function.span).into_iter().for_each(|span| self.nodes.tag_function(&body, span));
        body
    }

    /// The line of the return that ends every function. A stripped one keeps its last line only for `lastlinedefined`.
    fn return_line(&self) -> u32 {
        if self.loaded.chunk.stripped { NO_LINE } else { self.function.last_line }
    }

    /// Brings locals whose values are on the frame into scope, and gives the statements that move the captured ones.
    pub(super) fn declare_all(&mut self, first: LocalId, count: u8) -> Vec<Built> {
        let mut captures = Vec::new();
        for id in (first.0..first.0 + u32::from(count)).map(LocalId) {
            self.declare(id);
            let local = self.function.local(id);
            if local.captured {
                captures.push(
                    self.nodes.statement(Capture { slot: self.slot(id), site: VariableSite::new(local.assigned) }),
                );
            }
        }
        captures
    }

    pub(super) fn block(&mut self, block: &tree::Block, jump_follows: bool) -> Built {
        self.block_with(Vec::new(), block, Ending::Nothing, jump_follows)
    }

    pub(super) fn block_with(
        &mut self,
        first: Vec<Built>,
        block: &tree::Block,
        ending: Ending<'_>,
        jump_follows: bool,
    ) -> Built {
        let trail = mem::take(&mut self.trail);
        self.open_block(block, jump_follows);
        let labels = block.statements.iter().filter_map(|statement| match statement.kind {
            StatKind::Label(id) => Some((id, &self.function.labels[id.0 as usize])),
            _ => None,
        });
        let (mut inner_labels, mut last_labels) = (Vec::new(), Vec::new());
        for (id, label) in labels {
            self.labels[id.0 as usize].depth = self.blocks.len();
            if label.ends_block { &mut last_labels } else { &mut inner_labels }.push(id);
        }
        self.find_cycles(&inner_labels);
        let statements = &block.statements[..block.statements.len() - last_labels.len()];
        let built = if last_labels.is_empty() {
            self.sequence(first, statements, ending, block.last_line)
        } else {
            let (first, top) = (self.sequence(first, statements, Ending::Nothing, block.last_line), self.top());
            let segments = self.nodes.slice(last_labels.iter().map(|&id| {
                let marks = self.label_marks(id, block.last_line);
                let rest = if Some(&id) == last_labels.last() { self.ending(ending) } else { None };
                let body = self.in_order(rest.into_iter().collect(), None);
                self.segment(id, top, marks, body)
            }));
            self.nodes.statement(Labeled { first, segments })
        };
        self.note_closing(&built, ending, block.last_line);
        self.blocks.pop();
        self.trail = trail;
        built
    }

    /// A cycle takes the rest of a row of labels that have the same locals.
    fn find_cycles(&mut self, labels: &[LabelId]) {
        let function = self.function;
        let syntax = |id: &LabelId| &function.labels[id.0 as usize];
        for row in labels.chunk_by(|above, below| syntax(above).locals == syntax(below).locals) {
            let Some(start) = row.iter().position(|id| syntax(id).heads_loop) else { continue };
            let is_flat = row.len() - start > MAX_SKIPPED_LABELS;
            for (entry, id) in row[start..].iter().enumerate() {
                let state = &mut self.labels[id.0 as usize];
                (state.head, state.entry, state.is_flat) = (Some(row[start]), entry, is_flat);
            }
            if !is_flat {
                self.labels[row[start].0 as usize].entries = row[start + 1..].to_vec();
            }
        }
    }

    /// Notes the instruction that closes the variables of the innermost block, if it has one.
    fn note_closing(&mut self, statements: &Built, ending: Ending<'_>, last_line: u32) {
        if matches!(ending, Ending::Nothing) && self.innermost_block().closes {
            self.after(statements, |builder| builder.operation(last_line));
        }
    }

    fn segment(&mut self, id: LabelId, top: usize, before: Range<u32>, body: Built) -> Segment {
        if !before.is_empty() {
            self.probe(&body, Probe { before, ..Probe::default() });
        }
        Segment { label: label(id), top, body }
    }

    /// Runs the statements, then ends the locals above `top`, if that is given.
    pub(super) fn in_order(&self, mut statements: Vec<Built>, top: Option<usize>) -> Built {
        if statements.len() == 1 && top.is_none() {
            return statements.remove(0);
        }
        let (statements, top) = (self.nodes.slice(statements), top.unwrap_or(self.top()));
        if statements.len() >= MIN_LONG_BLOCK {
            return self.nodes.statement(LongBlock { statements, top });
        }
        self.nodes.statement(Block { statements, top })
    }

    /// The statements to the end of a block, after `current`. Their locals end with them.
    fn sequence(&mut self, mut current: Vec<Built>, statements: &[Stat], ending: Ending<'_>, last_line: u32) -> Built {
        let (outer_local, outer_top) = (self.innermost_local, self.top());
        let (mut bodies, mut starts, mut has_ended) = (Vec::new(), Vec::new(), false);
        for (index, statement) in statements.iter().enumerate() {
            let rest = &statements[index + 1..];
            if let StatKind::Label(id) = statement.kind {
                let state = &mut self.labels[id.0 as usize];
                state.is_passed = true;
                has_ended = state.head == Some(id);
                if let Some(head) = state.head.filter(|_| has_ended || state.is_flat) {
                    current.push(self.enter(id, head));
                }
                bodies.push(self.in_order(mem::take(&mut current), None));
                starts.push((id, self.top(), self.label_marks(id, statement.line)));
                if has_ended {
                    current.push(self.cycle(id, statement.line, rest, ending, last_line));
                }
            } else {
                self.jump_follows = may_start_with_jump(rest, self.innermost_block().jump_follows);
                self.statement(statement, &mut current);
                if let StatKind::Local { first, close: Some(index), .. } = statement.kind {
                    let variable = LocalId(first.0 + u32::from(index));
                    current.push(self.closing(variable, statement.line, rest, ending, last_line));
                    has_ended = true;
                }
            }
            if has_ended {
                break;
            }
        }
        if !has_ended {
            current.extend(self.ending(ending));
        }
        let has_locals = self.top() != outer_top;
        self.innermost_local = outer_local;
        let last = self.in_order(current, has_locals.then_some(outer_top));
        if starts.is_empty() {
            return last;
        }
        bodies.push(last);
        let mut first = bodies.remove(0);
        let is_flat_entry = |state: &LabelState| state.is_flat && state.entry > 0;
        let entries = starts.iter().take_while(|(id, ..)| is_flat_entry(&self.labels[id.0 as usize])).count();
        let starts = starts.into_iter().zip(bodies);
        let mut segments: Vec<_> = starts.map(|((id, top, marks), body)| self.segment(id, top, marks, body)).collect();
        if entries > 0 {
            first = self.dispatch(first, segments.drain(..entries).map(|segment| segment.body));
        }
        if segments.is_empty() {
            return first;
        }
        self.nodes.statement(Labeled { first, segments: self.nodes.slice(segments) })
    }

    fn dispatch(&self, head: Built, others: impl IntoIterator<Item = Built>) -> Built {
        let entries = Switch::new(self.nodes, [head].into_iter().chain(others));
        self.nodes.statement(Dispatch { slot: self.layout.label_slot(), entries })
    }

    fn ending(&mut self, ending: Ending<'_>) -> Option<Built> {
        let mut built = Vec::new();
        match ending {
            Ending::Nothing => {}
            Ending::Return => {
                let statement =
                    Stat { kind: StatKind::Return(&[]), line: self.return_line(), span: Default::default() };
                self.statement(&statement, &mut built);
            }
            Ending::Until(parts, jump_follows) => {
                self.trail = Default::default();
                let closes = self.innermost_block().closes;
                let condition = self.condition(parts, false, [false, jump_follows && !closes]);
                if closes {
                    self.step(Step::Jump, parts.test_line);
                }
                built.push(self.nodes.statement(Until { condition, goes_on: Default::default() }));
                self.probe_statement(&built[0], parts.test_line, 1, Role::Plain);
            }
        }
        built.pop()
    }

    fn cycle(&mut self, head: LabelId, line: u32, rest: &[Stat], ending: Ending<'_>, last_line: u32) -> Built {
        let top = self.top();
        let entries = mem::take(&mut self.labels[head.0 as usize].entries);
        let jumps: Vec<_> =
            entries.into_iter().map(|id| self.nodes.statement(Jump { is_break: false, label: label(id) })).collect();
        let dispatch = (!jumps.is_empty()).then(|| self.dispatch(self.in_order(Vec::new(), None), jumps));
        let body = self.sequence(dispatch.into_iter().collect(), rest, ending, last_line);
        let site = self.site(line, Operation::Other, &[]);
        self.nodes
            .statement(Cycle { passes: Loop::new(self.thread(), site, CyclePass { head: label(head), top, body }) })
    }

    fn enter(&mut self, target: LabelId, head: LabelId) -> Built {
        let entry = self.labels[target.0 as usize].entry;
        self.nodes.statement(Enter { slot: self.layout.label_slot(), entry, head: label(head) })
    }

    pub(super) fn goto(&mut self, target: LabelId, line: u32) -> Built {
        self.note_goto(target, line);
        let LabelState { head, is_passed, is_flat, .. } = self.labels[target.0 as usize];
        match head {
            Some(head) if is_passed || is_flat || !self.labels[head.0 as usize].is_passed => self.enter(target, head),
            _ => self.nodes.statement(Jump { is_break: false, label: label(target) }),
        }
    }

    pub(super) fn closer(&mut self, variable: LocalId, open_line: u32, close_line: u32) -> Closer {
        Closer {
            slot: self.slot(variable),
            is_captured: self.function.local(variable).captured,
            open_site: self.site(open_line, Operation::Other, &[]),
            close_site: self.site(close_line, Operation::Event(Event::Close), &[]),
            is_outermost: self.closing_scopes == 0,
            is_used: Default::default(),
        }
    }

    fn closing(&mut self, variable: LocalId, line: u32, rest: &[Stat], ending: Ending<'_>, last_line: u32) -> Built {
        let close_line = if matches!(ending, Ending::Return) { self.return_line() } else { last_line };
        let closer = self.closer(variable, line, close_line);
        self.closing_scopes += 1;
        let body = self.sequence(Vec::new(), rest, ending, last_line);
        self.closing_scopes -= 1;
        // The event comes before `__close` is called. The block's own, after that, finds the line unchanged.
        self.note_closing(&body, ending, last_line);
        self.nodes.statement(Closing { closer, body })
    }
}
