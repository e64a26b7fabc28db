//! The order of blocks in memory, chosen once the allocator's moves are known.
//!
//! Blocks that only jump are bypassed, unlikely ones follow the likely path and cold ones go last. A loop that tests at
//! its top is rotated so that an iteration takes one branch.

use crate::lir::{BlockId, Inst};
use crate::schedule::{Placement, Schedule};

/// The longest chain of empty blocks that a jump bypasses. It also ends the search in an empty loop.
const MAX_BYPASSED_BLOCKS: usize = 16;

#[derive(Clone, Copy, Debug)]
pub struct Placed {
    pub block: BlockId,
    /// It is the first block in memory of a hot innermost loop.
    pub aligned: bool,
    pub cold: bool,
}

/// Retargets the jumps, and returns the blocks that are left. `ends` gives each block's last instruction, and whether
/// that is all the block holds.
pub(crate) fn lay_out(schedule: &Schedule, insts: &mut [Inst], ends: &[(usize, bool)]) -> Vec<Placed> {
    let placement = |block: usize| &schedule.blocks[schedule.cfg.order[block]];
    let bypass = |mut target: BlockId| {
        for _ in 0..MAX_BYPASSED_BLOCKS {
            match (&insts[ends[target.0].0], ends[target.0].1) {
                (&Inst::Jump(next), true) => target = next,
                _ => break,
            }
        }
        target
    };
    let destinations: Vec<_> = (0..ends.len()).map(BlockId).map(bypass).collect();
    let mut reached = vec![false; ends.len()];
    let mut work = vec![BlockId(0)];
    while let Some(block) = work.pop() {
        if !std::mem::replace(&mut reached[block.0], true) {
            let terminator = &mut insts[ends[block.0].0];
            match terminator {
                Inst::Jump(target) => *target = destinations[target.0],
                Inst::Branch { then, otherwise, .. } => {
                    (*then, *otherwise) = (destinations[then.0], destinations[otherwise.0]);
                }
                _ => {}
            }
            work.extend(terminator.successors());
        }
    }
    let (cold, mut hot): (Vec<_>, Vec<_>) =
        (0..ends.len()).filter(|&block| reached[block]).partition(|&block| placement(block).out_of_line);
    hot.sort_unstable_by_key(|&block| (placement(block).detours, block));

    // Rotation permutes a loop's own span, so inner loops go first and the spans are found before any moves.
    let mut spans: Vec<Option<(usize, usize)>> = vec![None; schedule.loops.len()];
    for (at, &block) in hot.iter().enumerate() {
        let mut within = placement(block).within;
        while within != 0 && schedule.blocks[schedule.loops[within].header].detours == placement(block).detours {
            spans[within].get_or_insert((at, at)).1 = at;
            within = schedule.loops[within].parent;
        }
    }
    let mut aligned = vec![false; ends.len()];
    for (index, span) in spans.into_iter().enumerate().rev() {
        let Some((first, last)) = span else { continue };
        let blocks = &mut hot[first..=last];
        let terminator = |block: usize| &insts[ends[block].0];
        if matches!(terminator(blocks[blocks.len() - 1]), Inst::Jump(target) if target.0 == blocks[0]) {
            let leaves = |target: BlockId| !schedule.encloses(index, placement(target.0).within);
            let exit_weight = |block: usize| {
                let Placement { within, frequency, .. } = *placement(block);
                let exit = terminator(block).successors().find(|&target| leaves(target))?;
                (within == index && frequency >= 0.5).then(|| placement(exit.0).frequency)
            };
            let exits = blocks.iter().enumerate().filter_map(|(at, &block)| Some((at, exit_weight(block)?)));
            if let Some((at, _)) = exits.max_by(|a, b| a.1.total_cmp(&b.1)) {
                blocks.rotate_left(at + 1);
            }
        }
        aligned[blocks[0]] |= schedule.loops[index].innermost;
    }
    let placed = |block| Placed { block: BlockId(block), aligned: aligned[block], cold: placement(block).out_of_line };
    hot.into_iter().chain(cold).map(placed).collect()
}
