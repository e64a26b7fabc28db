//! Gives a hot loop registers of its own.
//!
//! The allocator splits a value's life at most twice, and then leaves it on the stack between all its uses. A value
//! that is spilled across a few calls would so be loaded and stored in every pass of a loop that calls nothing. Such a
//! loop therefore works on copies, which are made on the way in and on the way out.

use perigord_graph::abi::Effort;
use perigord_graph::{Block, Graph, Kind, Op, Value};
use rustc_hash::FxHashMap;

use super::Lowering;
use crate::lir::{Inst, Reg};
use crate::machine::Machine;
use crate::schedule::Schedule;

/// An innermost loop is isolated from more instructions than this around it, even if none of them is a call.
const MAX_SHARED_SURROUNDINGS: usize = 100;
/// The most values of one kind that are copied into a loop. More would not find registers.
const MAX_IMPORTS: usize = 12;
/// The most exits of one loop at which values are copied out.
const MAX_EXITS: usize = 16;

#[derive(Clone, Default)]
struct Region {
    /// The innermost isolated loop that is, or holds, this loop; or zero.
    isolated: usize,
    exits: Vec<Block>,
    imports: Vec<(Value, Reg)>,
}

pub(super) struct Isolation {
    regions: Vec<Region>,
    exports: FxHashMap<Block, Vec<(Value, Reg)>>,
}

impl Isolation {
    pub fn new(graph: &Graph, schedule: &Schedule, effort: Effort) -> Isolation {
        let mut regions = vec![Region::default(); schedule.loops.len()];
        if effort == Effort::Quick {
            return Isolation { regions, exports: FxHashMap::default() };
        }
        for (index, data) in schedule.loops.iter().enumerate().skip(1) {
            let parent = &schedule.loops[data.parent];
            let predecessors = schedule.cfg.predecessors(data.header);
            let entries = predecessors.iter().filter(|&&from| !schedule.cfg.is_back_edge(from, data.header)).count();
            let crowded = data.innermost && parent.size - data.size > MAX_SHARED_SURROUNDINGS;
            let isolated = entries == 1 && !data.calls_often && (parent.calls_often || crowded);
            regions[index].isolated = if isolated { index } else { regions[data.parent].isolated };
        }
        for &block in &schedule.cfg.order {
            let region = regions[schedule.blocks[block].within].isolated;
            for target in graph.blocks[block].terminator.successors() {
                if regions[region].exits.len() < MAX_EXITS && !schedule.encloses(region, schedule.blocks[target].within)
                {
                    regions[region].exits.push(target);
                }
            }
        }
        Isolation { regions, exports: FxHashMap::default() }
    }
}

impl<M: Machine> Lowering<'_, M> {
    /// Asks for a value, which is not a constant, in the register that the current block should compute with.
    pub(super) fn local_reg(&mut self, value: Value) -> Reg {
        let region = self.isolation.regions[self.within].isolated;
        if self.schedule.encloses(region, self.usages[value].within as usize) {
            return self.outer_reg(value);
        }
        let kind = self.usages.kind(self.graph, value);
        let imports = &self.isolation.regions[region].imports;
        if let Some(&(_, reg)) = imports.iter().find(|import| import.0 == value) {
            return reg;
        }
        let full = imports.iter().filter(|import| import.1.kind() == kind).count() == MAX_IMPORTS;
        if full || self.schedule.blocks[self.block].cold {
            return self.outer_reg(value);
        }
        let reg = self.fresh(kind);
        self.isolation.regions[region].imports.push((value, reg));
        reg
    }

    /// Asks for a value, which is not a constant, without bringing it into the current loop.
    pub(super) fn outer_reg(&mut self, value: Value) -> Reg {
        let region = &self.isolation.regions[self.isolation.regions[self.usages[value].within as usize].isolated];
        let Some(&exit) = region.exits.iter().find(|&&exit| self.schedule.cfg.dominates(exit, self.block)) else {
            return self.own_reg(value);
        };
        if let Some(export) = self.isolation.exports.get(&exit).and_then(|all| all.iter().find(|one| one.0 == value)) {
            return export.1;
        }
        let reg = self.fresh(self.usages.kind(self.graph, value));
        self.isolation.exports.entry(exit).or_default().push((value, reg));
        reg
    }

    /// The isolated loop that a jump from the current block enters.
    fn entered(&self, target: Block) -> Option<usize> {
        let index = self.schedule.blocks[target].within;
        let enters = self.schedule.loops[index].header == target && !self.schedule.cfg.is_back_edge(self.block, target);
        (enters && self.isolation.regions[index].isolated == index).then_some(index)
    }

    /// Makes the copies that the target of a jump has asked for.
    pub(super) fn import(&mut self, target: Block) {
        let Some(index) = self.entered(target) else { return };
        for (value, dst) in std::mem::take(&mut self.isolation.regions[index].imports) {
            let src = self.local_reg(value);
            self.emit(Inst::Copy { dst, src });
        }
    }

    /// Makes the copies that start the current block.
    pub(super) fn export(&mut self) {
        if self.isolation.exports.is_empty() {
            return;
        }
        for (value, dst) in self.isolation.exports.remove(&self.block).unwrap_or_default() {
            let src = self.own_reg(value);
            self.emit(Inst::Copy { dst, src });
        }
    }

    /// Asks for an argument of a jump. The allocator merges it with the parameter, and so would undo the isolation.
    pub(super) fn argument(&mut self, target: Block, value: Value, kind: Kind) -> Reg {
        if let Some(bits) = self.constant(value) {
            return self.compute(kind, |dst| Inst::Constant { dst, bits, anywhere: true });
        }
        let src = self.reg(value, kind);
        let temporary = self.usages[value].count == 1 && matches!(self.graph.ops[value], Op::Load(_));
        if temporary || self.entered(target).is_none() {
            src
        } else {
            self.compute(kind, |dst| Inst::Copy { dst, src })
        }
    }
}
