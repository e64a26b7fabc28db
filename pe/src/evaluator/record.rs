//! Notes where each instruction comes from, and what looks slow. Without a [`Recorder`], each hook is one test.

use perigord_graph::{BinaryOp, Graph, Place, Value};
use perigord_method::{MethodGraph, Role};
use perigord_runtime::options::PerformanceWarning;
use rustc_hash::FxHashSet;

use super::paths::Path;
use super::{Evaluator, Word};
use crate::positions::{Scope, Table};

/// Something that is slow if its value survives.
pub(crate) struct Suspect {
    pub(crate) kind: PerformanceWarning,
    pub(crate) value: Value,
    pub(crate) place: Place,
    pub(crate) detail: String,
}

#[derive(Default)]
pub(crate) struct Recorder {
    pub(crate) table: Table,
    /// Those of the latest evaluation.
    pub(crate) suspects: Vec<Suspect>,
    /// The graph so far of the latest evaluation that failed.
    pub(crate) unfinished: Option<Graph>,
    scope: Option<u32>,
    /// The values that host methods have taken as tags.
    tags: FxHashSet<Value>,
}

impl Recorder {
    pub(super) fn begin(&mut self) {
        self.scope = None;
        self.suspects.clear();
        self.tags.clear();
    }

    pub(super) fn enter(&mut self, graph: &MethodGraph, arguments: &[Word], called_at: u32) {
        let table = &mut self.table;
        let receiver = match arguments.first() {
            Some(&Word::Known(address)) => table.addresses.get(&(address as usize)).copied(),
            _ => None,
        };
        let node = receiver.or(self.scope.map(|scope| table.scopes[scope as usize].node)).unwrap_or(table.function);
        table.scopes.push(Scope { parent: self.scope, method: graph.info, called_at, node });
        self.scope = Some(table.scopes.len() as u32 - 1);
        for (word, next) in arguments.iter().zip(graph.registers.iter().take(arguments.len()).skip(1)) {
            if let (&Word::Open(tag), Role::Payload) = (word, next.role) {
                self.tags.insert(tag);
            }
        }
    }

    /// The root's scope stays, for the returns.
    pub(super) fn leave(&mut self) {
        self.scope = self.scope.and_then(|scope| self.table.scopes[scope as usize].parent).or(self.scope);
    }

    pub(super) fn place(&mut self, line: u32) -> Place {
        self.table.positions.push((self.scope.unwrap_or(0), line));
        Place { position: self.table.positions.len() as u32 - 1, call: 0 }
    }
}

impl Evaluator<'_> {
    /// Gives what was made since the last stamp to an instruction of the innermost method.
    #[inline]
    pub(super) fn stamp(&mut self, (graph, pc): (&MethodGraph, u32)) {
        if let Some(recorder) = &mut self.unit.recorder {
            self.builder.stamp(|_| Some(recorder.place(graph.lines[pc as usize])));
        }
    }

    #[inline]
    pub(super) fn suspect(&mut self, kind: PerformanceWarning, value: Value, detail: impl FnOnce() -> String) {
        if let Some(recorder) = &mut self.unit.recorder {
            let place = recorder.place(self.method.line());
            recorder.suspects.push(Suspect { kind, value, place, detail: detail() });
        }
    }

    /// Suspects the instruction that the path has just added, if it added one.
    #[inline]
    pub(super) fn suspect_last(&mut self, kind: PerformanceWarning, detail: impl FnOnce() -> String) {
        if self.unit.recorder.is_some() {
            let built = self.builder.graph();
            let is_own = |&&value: &&Value| !matches!(built.ops[value], perigord_graph::Op::Result { .. });
            if let Some(&value) = built.blocks[self.context.block].body.iter().rfind(is_own) {
                self.suspect(kind, value, detail);
            }
        }
    }

    /// A comparison of tags by order asks for one of several types.
    #[inline]
    pub(super) fn suspect_comparison(&mut self, op: BinaryOp, operands: [Value; 2], result: Value) {
        if let Some(recorder) = &self.unit.recorder
            && matches!(op, BinaryOp::Lt | BinaryOp::Le | BinaryOp::UnsignedLt | BinaryOp::UnsignedLe)
            && operands.iter().any(|operand| recorder.tags.contains(operand))
        {
            self.suspect(PerformanceWarning::Instanceof, result, || "a value is tested for a range of types".into());
        }
    }

    #[inline]
    pub(super) fn suspect_merge(&mut self, paths: &[Path], slot: usize, tag: Word) {
        if let (Some(_), Word::Open(value)) = (&self.unit.recorder, tag) {
            let mut known = paths.iter().filter_map(|path| self.known(path.context.block, path.context.slots[slot][0]));
            if known.next().is_some_and(|first| known.any(|other| other != first)) {
                let detail = || format!("slot {slot} has different types on the paths that meet here");
                self.suspect(PerformanceWarning::FrameMerge, value, detail);
            }
        }
    }
}
