//! Puts the instructions that have run in an order in which each jump goes forwards, or else to the head of a loop that it
//! is in. The evaluator then meets each instruction once, with every path that leads there.

use std::collections::{BTreeMap, BTreeSet};

use perigord_macros::Fields;

/// The most items in a plan. A loop with several entries is repeated for each, so there can be more than instructions.
pub(super) const MAX_PLAN: usize = 20_000;
/// How deeply loops can nest.
const MAX_NESTING: usize = 64;

/// The successors of each instruction.
pub(super) type Edges = BTreeMap<usize, BTreeSet<usize>>;

/// An instruction, or a loop that it heads.
#[derive(Fields)]
pub(super) struct Item {
    pub(super) pc: usize,
    pub(super) successors: Box<[usize]>,
    /// Empty for an instruction.
    pub(super) body: Box<[Item]>,
}

struct Planner<'a> {
    edges: &'a Edges,
    room: usize,
}

/// The plan for all that is reached from `entry`, below `end`. None if it passes a limit.
pub(super) fn plan(edges: &Edges, entry: usize, end: usize) -> Option<Box<[Item]>> {
    let within = edges.values().flatten().copied().chain([entry]).filter(|&pc| pc < end).collect();
    Planner { edges, room: MAX_PLAN }.order(&within, entry, 0)
}

impl Planner<'_> {
    fn successors(&self, pc: usize) -> impl DoubleEndedIterator<Item = usize> {
        self.edges.get(&pc).into_iter().flatten().copied()
    }

    /// Below depth 0 the region is a loop, and the edges back to `entry` are left out.
    fn order(&mut self, region: &BTreeSet<usize>, entry: usize, depth: usize) -> Option<Box<[Item]>> {
        let is_inside = |pc: &usize| region.contains(pc) && (depth == 0 || *pc != entry);
        let (mut postorder, mut predecessors) = (Vec::new(), Edges::from([(entry, BTreeSet::new())]));
        let mut path = vec![(entry, self.successors(entry).rev().filter(is_inside))];
        while let Some((pc, successors)) = path.last_mut() {
            let (pc, Some(next)) = (*pc, successors.next()) else {
                postorder.extend(path.pop().map(|(pc, _)| pc));
                continue;
            };
            if !predecessors.contains_key(&next) {
                path.push((next, self.successors(next).rev().filter(is_inside)));
            }
            predecessors.entry(next).or_default().insert(pc);
        }
        drop(path);

        // Kosaraju's algorithm gives the strongly connected components, each before those that it leads to.
        let (mut items, mut placed) = (Vec::new(), BTreeSet::new());
        for first in postorder.into_iter().rev() {
            let (mut component, mut waiting) = (BTreeSet::new(), vec![first]);
            while let Some(pc) = waiting.pop() {
                if placed.insert(pc) {
                    component.insert(pc);
                    waiting.extend(&predecessors[&pc]);
                }
            }
            let is_loop = component.len() > 1 || predecessors[&first].contains(&first);
            for &pc in component.iter().filter(|&&pc| pc == entry || !predecessors[&pc].is_subset(&component)) {
                self.room = self.room.checked_sub(1).filter(|_| depth < MAX_NESTING)?;
                let body = if is_loop { self.order(&component, pc, depth + 1)? } else { Box::default() };
                items.push(Item { pc, successors: self.successors(pc).collect(), body });
            }
        }
        Some(items.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(items: &[Item]) -> String {
        let show =
            |item: &Item| if item.body.is_empty() { item.pc.to_string() } else { format!("({})", text(&item.body)) };
        items.iter().map(show).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn loops_are_nested_under_their_entries() {
        for (jumps, entry, expected) in [
            (&[(0, 1), (0, 2), (1, 3), (2, 3), (3, 9)][..], 0, "0 1 2 3"),
            (&[(0, 0), (0, 1)], 0, "(0) 1"),
            (&[(0, 2), (1, 2), (2, 1), (2, 3)], 0, "0 (2 1) 3"),
            (&[(0, 2), (1, 2), (2, 1), (2, 3)], 1, "(1 2) 3"),
            (&[(0, 1), (1, 2), (2, 1), (2, 3), (3, 0), (3, 4)], 0, "(0 (1 2) 3) 4"),
            (&[(0, 1), (0, 2), (1, 2), (2, 1), (2, 3)], 0, "0 (1 2) (2 1) 3"),
        ] {
            let mut edges = Edges::new();
            jumps.iter().for_each(|&(from, to)| _ = edges.entry(from).or_default().insert(to));
            assert_eq!(text(&plan(&edges, entry, 9).unwrap()), expected);
        }
    }
}
