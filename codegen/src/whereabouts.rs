//! Finds the words of frame states without making each an operand of its site.
//!
//! States mention the same values over and over. As operands they would be most of the allocator's work, and each
//! would count towards keeping its value in a register that a computation needs. So a value is an operand only at the
//! last site on a path, its *anchor*, which keeps it alive at the earlier ones. The allocator then reports where it is
//! throughout its life, as it would for a debugger.

use regalloc2::{Allocation, Output, ProgPoint, VReg};

use crate::lir::{Inst, Reg, SiteId};
use crate::lower::Lowered;
use crate::operands::virtual_register;
use crate::schedule::Schedule;

/// What the allocator must be told about the states.
#[derive(Default)]
pub(crate) struct Anchors {
    /// Each value with the instruction that must use it, last instruction first.
    pub uses: Vec<(usize, Reg)>,
    /// The values to report on, in the allocator's form.
    pub labels: Vec<(VReg, regalloc2::Inst, regalloc2::Inst, u32)>,
    /// When each site's state is read.
    points: Vec<ProgPoint>,
}

impl Anchors {
    pub fn new(schedule: &Schedule, lowered: &Lowered) -> Anchors {
        let cfg = &schedule.cfg;
        let mut uses = Vec::new();
        let mut points = vec![ProgPoint::invalid(); lowered.tables.site_count()];
        // The block of each value's nearest anchor so far.
        let mut anchors = vec![None; lowered.regs];
        let mut end = lowered.insts.len();
        for (data, &block) in lowered.blocks.iter().zip(&cfg.order).rev() {
            // Whatever a block dominates can be reached from it without passing a definition that dominates it.
            let onward = match lowered.insts[end - 1] {
                Inst::Jump(target) if !cfg.is_back_edge(block, cfg.order[target.0]) => cfg.order[target.0],
                _ => block,
            };
            for index in (end - data.length..end).rev() {
                let inst = &lowered.insts[index];
                let Some(site) = inst.site() else { continue };
                let point = if inst.is_call() { ProgPoint::after } else { ProgPoint::before };
                points[site.0 as usize] = point(regalloc2::Inst::new(index));
                for &reg in lowered.tables.operands_of(site) {
                    let anchor = &mut anchors[reg.index()];
                    if anchor.is_none_or(|(at, _)| at != block && !cfg.dominates(onward, at)) {
                        *anchor = Some((block, reg));
                        uses.push((index, reg));
                    }
                }
            }
            end -= data.length;
        }
        let (first, last) = (regalloc2::Inst::new(0), regalloc2::Inst::new(lowered.insts.len()));
        let label = |(_, reg): (_, Reg)| (virtual_register(reg), first, last, reg.index() as u32);
        Anchors { uses, labels: anchors.into_iter().flatten().map(label).collect(), points }
    }
}

/// Where the values of states are.
pub(crate) struct Whereabouts<'a> {
    points: &'a [ProgPoint],
    /// For each value in turn, the points from which it is in a new place.
    stays: Vec<(ProgPoint, ProgPoint, Allocation)>,
    /// Where each value's stays begin, and finally where they all end.
    starts: Vec<u32>,
}

impl<'a> Whereabouts<'a> {
    pub fn new(anchors: &'a Anchors, output: &Output, regs: usize) -> Self {
        let mut stays: Vec<(ProgPoint, ProgPoint, Allocation)> = Vec::with_capacity(output.debug_locations.len());
        let mut starts = Vec::with_capacity(regs + 1);
        for &(label, from, to, allocation) in &output.debug_locations {
            let first = starts.len() <= label as usize;
            starts.resize(label as usize + 1, stays.len() as u32);
            // A spilled value may visit a register for one instruction, and then is still in its slot.
            if first || stays.last().is_some_and(|last| last.1 < to) {
                stays.push((from, to, allocation));
            }
        }
        starts.resize(regs + 1, stays.len() as u32);
        Whereabouts { points: &anchors.points, stays, starts }
    }

    pub fn instruction(&self, site: SiteId) -> regalloc2::Inst {
        self.points[site.0 as usize].inst()
    }

    pub fn find(&self, site: SiteId, reg: Reg) -> Allocation {
        let point = self.points[site.0 as usize];
        let stays = &self.stays[self.starts[reg.index()] as usize..self.starts[reg.index() + 1] as usize];
        let stay = stays[..stays.partition_point(|stay| stay.0 <= point)].last().filter(|stay| point < stay.1);
        stay.expect("an anchor keeps the value alive").2
    }
}
