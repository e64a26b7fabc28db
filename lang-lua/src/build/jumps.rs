//! Where PUC Lua would jump and close variables as control leaves a block, since line hooks hear of both.

use std::ops::Range;

use super::Builder;
use crate::inspect::marks::Step;
use crate::syntax::tree::{Block, LabelId, LocalId, Stat, StatKind};

#[derive(Clone, Copy)]
pub(super) struct OpenBlock {
    /// How many locals are in scope around it.
    pub(super) outer_locals: usize,
    /// Whether one of its own is captured or to be closed.
    pub(super) closes: bool,
    /// Whether what runs after its last statement may start with a jump.
    pub(super) jump_follows: bool,
}

pub(super) struct OpenLoop {
    /// How many blocks are open around it.
    depth: usize,
    /// The indices of the probes of its `break` statements.
    breaks: Vec<usize>,
    /// Whether variables are closed at its end.
    closes: bool,
}

/// Whether the first instruction of these statements, or else of what follows them, may be a jump.
pub(super) fn may_start_with_jump(statements: &[Stat], jump_follows: bool) -> bool {
    statements.first().map_or(jump_follows, |first| match &first.kind {
        StatKind::Break | StatKind::Goto(_) | StatKind::Label(_) | StatKind::Do(_) | StatKind::Repeat(_) => true,
        StatKind::While(parts) => parts.condition.constant().is_some(),
        StatKind::If { arms, .. } => arms[0].condition.constant().is_some(),
        _ => false,
    })
}

impl Builder<'_> {
    pub(super) fn any_is_captured(&self, first: LocalId, count: u8) -> bool {
        self.function.locals[first.0 as usize..][..count.into()].iter().any(|local| local.captured)
    }

    pub(super) fn open_block(&mut self, block: &Block, jump_follows: bool) {
        // A function's own block is closed by its `return`.
        let closes = !self.blocks.is_empty()
            && block.statements.iter().any(|statement| match statement.kind {
                StatKind::Local { first, count, close, .. } => close.is_some() || self.any_is_captured(first, count),
                StatKind::LocalFunction(local, _) => self.any_is_captured(local, 1),
                _ => false,
            });
        self.blocks.push(OpenBlock { outer_locals: self.local_count(), closes, jump_follows: jump_follows && !closes });
    }

    pub(super) fn innermost_block(&self) -> OpenBlock {
        *self.blocks.last().expect("a block is open")
    }

    /// Whether a jump from here has something to close, if it leaves all blocks but the outermost `depth`.
    fn jump_closes(&self, depth: usize) -> bool {
        let mut locals = self.local_count();
        self.blocks[depth..]
            .iter()
            .rev()
            .any(|block| std::mem::replace(&mut locals, block.outer_locals) > block.outer_locals && block.closes)
    }

    pub(super) fn open_loop(&mut self, closes: bool) {
        self.nils = None;
        self.loops.push(OpenLoop { depth: self.blocks.len(), breaks: Vec::new(), closes });
    }

    /// Gives the marks of the loop's end.
    pub(super) fn close_loop(&mut self, end_line: u32) -> Range<u32> {
        let open = self.loops.pop().expect("a loop is open");
        self.nils = None;
        if !open.closes {
            return 0..0;
        }
        // Reported by the `break` itself, the event comes before any `__close` is called.
        for index in open.breaks {
            self.sites.probes[index].1.before = self.marks(|builder| {
                builder.repeat_marks(builder.sites.probes[index].1.before.clone());
                builder.operation(end_line);
            });
        }
        self.marks(|builder| builder.operation(end_line))
    }

    /// The statement's probe must be the next one.
    pub(super) fn note_break(&mut self) {
        let closes = self.jump_closes(self.loops.last().expect("a `break` is in a loop").depth);
        let open = self.loops.last_mut().expect("a `break` is in a loop");
        open.closes |= closes;
        open.breaks.push(self.sites.probes.len());
    }

    pub(super) fn note_goto(&mut self, label: LabelId, line: u32) {
        let index = label.0 as usize;
        if !self.labels[index].is_passed {
            self.labels[index].closes |= self.jump_closes(self.labels[index].depth);
            return self.step(Step::Jump, line);
        }
        let closes = self.local_count() > self.function.labels[index].locals.into();
        self.step(if closes { Step::Operation } else { Step::Jump }, line);
        self.step(Step::Back, line);
    }

    /// The marks of a label, which every jump from above has reached by now.
    pub(super) fn label_marks(&mut self, label: LabelId, line: u32) -> Range<u32> {
        self.nils = None;
        if self.labels[label.0 as usize].closes { self.marks(|builder| builder.operation(line)) } else { 0..0 }
    }
}
