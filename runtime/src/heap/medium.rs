//! Finds room for medium objects, by best fit.
//!
//! They take whole lines, so the hole that one leaves fits the next of its size. They have blocks of their own, so small
//! survivors do not cut those holes up.

use std::ops::Range;

use perigord_graph::abi::MAX_SMALL_OBJECT;

use crate::heap::space::{LINE, holes};

/// A hole's class is its length in lines. All that are longer than any object share the last class.
const LONG: usize = (MAX_SMALL_OBJECT as usize).div_ceil(LINE) + 1;
/// No medium object fits in fewer lines.
const SHORTEST: usize = 2;

#[derive(Default)]
struct Class {
    holes: Vec<Range<usize>>,
    /// The blocks whose longest hole is of this class. Their holes are listed once one is needed.
    closed: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Medium {
    /// What is left of a long hole.
    current: Range<usize>,
    /// Empty until it is given a block.
    classes: Vec<Class>,
    /// A bit for each class that may have a hole or a block.
    stocked: u32,
    /// The blocks that were allocated into since the last collection.
    pub(super) recent: Vec<usize>,
    pub(super) full: Vec<usize>,
}

fn class_of(hole: &Range<usize>) -> usize {
    (hole.len() / LINE).min(LONG)
}

impl Medium {
    /// Takes from the current hole, unless another may fit better. `size` is a multiple of [`LINE`].
    #[inline(always)]
    pub(super) fn bump(&mut self, size: usize) -> Option<usize> {
        let (address, fitting) = (self.current.start, self.stocked & u32::MAX << (size / LINE));
        if fitting & !(1 << LONG) != 0 || address + size > self.current.end {
            return None;
        }
        self.current.start += size;
        Some(address)
    }

    /// `size` is a multiple of [`LINE`].
    pub(super) fn allocate(&mut self, size: usize) -> Option<usize> {
        loop {
            let index = (self.stocked & u32::MAX << (size / LINE)).trailing_zeros() as usize;
            if index >= LONG && self.current.len() >= size {
                self.current.start += size;
                return Some(self.current.start - size);
            }
            let class = self.classes.get_mut(index)?;
            if let Some(hole) = class.holes.pop() {
                let mut rest = hole.start + size..hole.end;
                if index == LONG {
                    std::mem::swap(&mut rest, &mut self.current);
                }
                self.add_hole(rest);
                return Some(hole.start);
            } else if let Some(block) = class.closed.pop() {
                self.open(block);
            } else {
                self.stocked &= !(1 << index);
            }
        }
    }

    #[inline]
    fn add_hole(&mut self, hole: Range<usize>) {
        let index = class_of(&hole);
        if index >= SHORTEST {
            self.classes[index].holes.push(hole);
            self.stocked |= 1 << index;
        }
    }

    pub(super) fn open(&mut self, block: usize) {
        self.classes.resize_with(LONG + 1, Class::default);
        self.recent.push(block);
        holes(block).for_each(|hole| self.add_hole(hole));
    }

    /// Takes back a block that it has opened. That has been swept, and is partly free.
    pub(super) fn close(&mut self, block: usize) {
        let mut classes = holes(block).map(|hole| class_of(&hole));
        let index = classes.try_fold(0, |most, index| (index < LONG).then_some(most.max(index))).unwrap_or(LONG);
        self.classes[index].closed.push(block);
        self.stocked |= 1 << index;
    }

    pub(super) fn closed_blocks(&self) -> impl Iterator<Item = usize> {
        self.classes.iter().flat_map(|class| &class.closed).copied()
    }

    pub(super) fn closed_count(&self) -> usize {
        self.classes.iter().map(|class| class.closed.len()).sum()
    }

    /// Gives up one of the closed blocks with the longest holes.
    pub(super) fn surrender(&mut self) -> Option<usize> {
        self.classes.iter_mut().rev().find_map(|class| class.closed.pop())
    }

    /// The blocks that have not been allocated into since the last collection.
    pub(super) fn take_idle_blocks(&mut self) -> impl Iterator<Item = usize> {
        self.full.drain(..).chain(self.classes.iter_mut().flat_map(|class| class.closed.drain(..)))
    }

    /// The sweep will find them again.
    pub(super) fn forget_holes(&mut self) {
        self.current = 0..0;
        self.classes.iter_mut().for_each(|class| class.holes.clear());
    }
}
