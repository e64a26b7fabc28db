//! The scopes of one function: which locals and labels are visible, and where each `goto` leads.
//!
//! The parser and the reader of binary chunks both build their functions through this, so a forged chunk obeys the
//! same rules as a source text.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use smallvec::SmallVec;

use super::packed::Census;
use super::tree::{Block, Function, GotoId, Label, LabelId, Local, LocalId, MAX_SKIPPED_LABELS, StringId};

/// The most locals in scope at once.
pub(super) const MAX_LOCALS: usize = 200;
/// The most upvalues of one function.
pub(super) const MAX_UPVALUES: usize = 255;

pub(super) enum JumpError {
    Duplicate { label: StringId, line: u32 },
    IntoScope { label: StringId, line: u32, local: Option<StringId> },
    NoLabel { label: StringId, line: u32 },
    NoLoop { line: u32 },
}

struct OpenBlock {
    locals: usize,
    labels: usize,
    /// The id that the block's first `goto` gets.
    gotos: u32,
}

/// A `goto` whose label has not been seen yet.
struct Pending {
    id: GotoId,
    line: u32,
    /// How many locals had been declared, in scope or not.
    declared: u32,
}

#[derive(Default)]
pub(super) struct Scope<'a> {
    pub(super) function: Function<'a>,
    pub(super) census: Census,
    active: SmallVec<[LocalId; 24]>,
    blocks: SmallVec<[OpenBlock; 4]>,
    visible_labels: IndexMap<StringId, (LabelId, u32), RandomState>,
    pending: HashMap<StringId, Vec<Pending>>,
    /// How many names have a `goto` that is pending.
    awaited: usize,
    pub(super) loops: u32,
    stray_break: Option<u32>,
}

impl<'a> Scope<'a> {
    /// What it holds outside the arena.
    pub(super) fn footprint(&self) -> usize {
        let labels = self.visible_labels.capacity() * size_of::<(StringId, LabelId, u32, [usize; 2])>();
        // Each list has room for a few.
        let lists = self.pending.capacity() * size_of::<(StringId, Vec<Pending>, [Pending; 4])>();
        self.function.outside_bytes() + labels + lists + self.function.gotos.len() * size_of::<Pending>()
    }

    pub(super) fn active(&self) -> &[LocalId] {
        &self.active
    }

    /// The id that the next local gets.
    pub(super) fn next_local(&self) -> LocalId {
        LocalId(self.function.locals.len() as u32)
    }

    /// Brings a local into scope. The caller has checked [`MAX_LOCALS`].
    pub(super) fn declare(&mut self, name: Option<StringId>) -> LocalId {
        let id = self.next_local();
        self.function.locals.push(Local { name, position: self.active.len() as u8, captured: false, assigned: false });
        self.active.push(id);
        id
    }

    pub(super) fn local_mut(&mut self, id: LocalId) -> &mut Local {
        &mut self.function.locals[id.0 as usize]
    }

    pub(super) fn enter(&mut self) {
        let gotos = self.function.gotos.len() as u32;
        self.blocks.push(OpenBlock { locals: self.active.len(), labels: self.visible_labels.len(), gotos });
    }

    pub(super) fn leave(&mut self) {
        let block = self.blocks.pop().expect("a block is open");
        self.active.truncate(block.locals);
        self.visible_labels.truncate(block.labels);
    }

    pub(super) fn label(&mut self, name: StringId, line: u32, ends_block: bool) -> Result<LabelId, JumpError> {
        let id = LabelId(self.function.labels.len() as u32);
        if let Some((_, line)) = self.visible_labels.insert(name, (id, line)) {
            return Err(JumpError::Duplicate { label: name, line });
        }

        let block = self.blocks.last().expect("a block is open");
        let in_scope = &self.active[..if ends_block { block.locals } else { self.active.len() }];
        let heads_loop = self.awaited > MAX_SKIPPED_LABELS;
        self.function.labels.push(Label { locals: in_scope.len() as u8, ends_block, heads_loop });

        let Some(waiting) = self.pending.get_mut(&name).filter(|waiting| !waiting.is_empty()) else { return Ok(id) };
        for goto in waiting.drain(waiting.partition_point(|goto| goto.id.0 < block.gotos)..) {
            if let Some(&skipped) = in_scope.get(in_scope.partition_point(|local| local.0 < goto.declared)) {
                let local = self.function.local(skipped).name;
                return Err(JumpError::IntoScope { label: name, line: goto.line, local });
            }
            self.function.gotos[goto.id.0 as usize] = id;
        }
        self.awaited -= usize::from(waiting.is_empty());
        Ok(id)
    }

    pub(super) fn goto(&mut self, name: StringId, line: u32) -> GotoId {
        let id = GotoId(self.function.gotos.len() as u32);
        if let Some(&(label, _)) = self.visible_labels.get(&name) {
            self.function.labels[label.0 as usize].heads_loop = true;
            self.function.gotos.push(label);
        } else {
            let declared = self.next_local().0;
            let waiting = self.pending.entry(name).or_default();
            self.awaited += usize::from(waiting.is_empty());
            waiting.push(Pending { id, line, declared });
            self.function.gotos.push(LabelId(u32::MAX));
        }
        id
    }

    pub(super) fn note_break(&mut self, line: u32) {
        if self.loops == 0 {
            self.stray_break.get_or_insert(line);
        }
    }

    pub(super) fn finish(mut self, body: Block<'a>) -> Result<Function<'a>, JumpError> {
        let waiting = self.pending.iter().filter_map(|(&label, gotos)| Some((label, gotos.first()?)));
        match (waiting.min_by_key(|(_, goto)| goto.id.0), self.stray_break) {
            (Some((label, goto)), stray) if stray.is_none_or(|line| goto.line <= line) => {
                Err(JumpError::NoLabel { label, line: goto.line })
            }
            (_, Some(line)) => Err(JumpError::NoLoop { line }),
            _ => {
                self.function.body = body;
                Ok(self.function)
            }
        }
    }
}
