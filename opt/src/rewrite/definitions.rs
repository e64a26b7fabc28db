//! Maps old values to new ones, even when an old value was copied several times.
//!
//! The newest copy is right wherever it dominates. Elsewhere the copies are merged on demand, by adding parameters to
//! merges that are already built. The old definition dominates the old use, so the search back from a use always meets
//! a copy before it could go round a loop.

use perigord_graph::entity::{EntityRef, PrimaryMap};
use perigord_graph::{Block, Graph, Op, Value, Values};
use rustc_hash::FxHashMap;

use super::Rewriter;
use crate::Builder;

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Definition {
    value: Value,
    block: Block,
    /// The first block that did not exist yet. No block from there on holds this or an earlier copy.
    floor: Block,
    /// An index into `Definitions::earlier`.
    earlier: u32,
}

pub(super) struct Definitions {
    newest: PrimaryMap<Value, Option<Definition>>,
    earlier: Vec<Definition>,
    /// What an old value is at the start of a new merge.
    merged: FxHashMap<(Value, Block), Value>,
}

impl Definitions {
    pub fn new(old: &Graph) -> Self {
        Self { newest: old.ops.keys().map(|_| None).collect(), earlier: Vec::new(), merged: FxHashMap::default() }
    }

    #[inline]
    pub fn define(&mut self, old: Value, value: Value, block: Block, out: &Builder) {
        let earlier = self.newest[old].map_or(NONE, |definition| {
            self.earlier.push(definition);
            self.earlier.len() as u32 - 1
        });
        self.newest[old] = Some(Definition { value, block, floor: Block::new(out.graph().blocks.len()), earlier });
    }

    /// Changes whenever some value is copied again.
    pub fn generation(&self) -> usize {
        self.earlier.len()
    }

    pub fn is_defined(&self, old: Value) -> bool {
        self.newest[old].is_some()
    }

    /// Whether the copy of a value depends on the place of its use.
    pub fn is_repeated(&self, old: Value) -> bool {
        self.newest[old].is_some_and(|definition| definition.earlier != NONE)
    }

    fn in_block(&self, newest: Definition, block: Block) -> Option<Value> {
        let mut copies = std::iter::successors(Some(newest), |copy| self.earlier.get(copy.earlier as usize).copied());
        copies.find(|copy| copy.block == block).map(|copy| copy.value)
    }
}

impl Rewriter<'_> {
    /// The copy of an old value at the end of a new block.
    #[inline]
    pub(super) fn lookup(&mut self, block: Block, old: Value) -> Value {
        match self.definitions.newest[old] {
            Some(copy) if copy.earlier == NONE || self.out.dominators().dominates(copy.block, block) => copy.value,
            Some(newest) => self.merge_copies(block, old, newest),
            None => self.copy_floating(old),
        }
    }

    fn copy_floating(&mut self, old: Value) -> Value {
        let op = &self.old.ops[old];
        assert!(matches!(op, Op::Const(..) | Op::Virtual { .. }), "{old} is used before its definition");
        let value = self.out.emit(self.out.entry(), op.clone());
        self.definitions.define(old, value, self.out.entry(), &self.out);
        value
    }

    fn merge_copies(&mut self, mut block: Block, old: Value, newest: Definition) -> Value {
        loop {
            block = self.out.dominators().highest_from(block, newest.floor);
            if let Some(value) = self.definitions.in_block(newest, block) {
                return value;
            }
            if !self.merges[block].is_empty() {
                break;
            }
            assert!(block != self.out.entry(), "no copy of {old} reaches a use");
            block = self.out.dominators().parent(block);
        }
        if let Some(&value) = self.definitions.merged.get(&(old, block)) {
            return value;
        }
        let inputs: Values =
            self.merges[block].clone().into_iter().map(|from| self.merge_copies(from, old, newest)).collect();
        let value = self.phi(block, &inputs, None);
        self.definitions.merged.insert((old, block), value);
        value
    }
}
