//! A poll only names the values of its state, so any place will do. The allocator still loads a spilled one into a register
//! if one is free, in each pass of a loop. This has the poll name the slot, which leaves the load to be dropped.

use regalloc2::{Allocation, Block, Edit, Function, Inst, InstOrEdit, Output};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

type Loads = SmallVec<[(Allocation, Allocation); 4]>;

/// For each poll, the registers that were loaded just before it, with their slots.
pub(crate) struct Reloads(FxHashMap<Inst, Loads>);

impl Reloads {
    /// Also changes the polls' own operands.
    pub fn find(code: &impl Function, output: &mut Output, is_poll: impl Fn(Inst) -> bool) -> Reloads {
        let (mut all, mut loads) = (FxHashMap::default(), Loads::new());
        for step in (0..code.num_blocks()).flat_map(|block| output.block_insts_and_edits(code, Block::new(block))) {
            match step {
                InstOrEdit::Edit(&Edit::Move { from, to }) => {
                    loads.retain(|&mut (register, slot)| register != to && slot != to);
                    loads.extend((from.is_stack() && to.is_reg()).then_some((to, from)));
                }
                InstOrEdit::Inst(inst) if is_poll(inst) && !loads.is_empty() => {
                    all.insert(inst, std::mem::take(&mut loads));
                }
                InstOrEdit::Inst(_) => loads.clear(),
            }
        }
        let reloads = Reloads(all);
        for &inst in reloads.0.keys() {
            let operands = &mut output.allocs[output.inst_alloc_offsets[inst.index()] as usize..];
            operands[..code.inst_operands(inst).len()].iter_mut().for_each(|at| *at = reloads.original(inst, *at));
        }
        reloads
    }

    /// The place that an instruction should name for the value in this one.
    pub fn original(&self, inst: Inst, place: Allocation) -> Allocation {
        let load = self.0.get(&inst).and_then(|loads| loads.iter().find(|load| load.0 == place));
        load.map_or(place, |load| load.1)
    }
}
