//! Where instructions came from, for dumps and reports. A graph records that only when asked to.
//!
//! Whoever makes instructions *stamps* the graph afterwards, which gives a place to all that have none yet. So no maker
//! of instructions has to pass places along.

use cranelift_entity::EntityRef;

use crate::{Block, Graph, Terminator, Value};

/// The origin of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// Only the partial evaluator looks inside.
    pub position: u32,
    /// Which inlined call brought it in, counted from 1; 0 in the root.
    pub call: u32,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Places {
    values: Vec<Option<Place>>,
    blocks: Vec<Option<Place>>,
    calls: Vec<Option<Place>>,
}

impl Graph {
    /// Starts to record places, and takes over the inlined calls of the graph that this one is a copy of.
    pub fn record_places(&mut self, original: Option<&Graph>) {
        let calls = original.and_then(|graph| graph.places.as_ref()).map(|places| places.calls.clone());
        self.places = Some(Box::new(Places { calls: calls.unwrap_or_default(), ..Places::default() }));
    }

    #[inline]
    pub fn has_places(&self) -> bool {
        self.places.is_some()
    }

    /// Gives a place to the instructions and blocks that were made since the last stamp, if there are any.
    #[inline]
    pub fn stamp(&mut self, place: impl FnOnce(&Graph) -> Option<Place>) {
        let (values, blocks) = (self.ops.len(), self.blocks.len());
        if self.places.as_ref().is_some_and(|places| places.values.len() < values || places.blocks.len() < blocks) {
            let place = place(self);
            let Some(places) = &mut self.places else { return };
            places.values.resize(values, place);
            places.blocks.resize(blocks, place);
        }
    }

    /// Changes the place of a block that has been stamped.
    pub fn move_block_to(&mut self, block: Block, place: Option<Place>) {
        if let Some(slot) = self.places.as_mut().and_then(|places| places.blocks.get_mut(block.index())) {
            *slot = place;
        }
    }

    /// Numbers a call that is being inlined, for [`Place::call`].
    pub fn add_inlined_call(&mut self, call: Value) -> u32 {
        let place = self.place(call);
        self.places.as_mut().map_or(0, |places| {
            places.calls.push(place);
            places.calls.len() as u32
        })
    }

    /// An instruction that a pass made without a stamp is taken to be where one of its operands is.
    pub fn place(&self, value: Value) -> Option<Place> {
        let places = self.places.as_ref()?;
        let stamped = |value: Value| places.values.get(value.index()).copied().flatten();
        let mut place = stamped(value);
        self.ops[value].for_each_operand(|operand| {
            place = place.or_else(|| stamped(operand).filter(|_| self.as_constant(operand).is_none()));
        });
        place
    }

    /// Where a block was started.
    pub fn block_place(&self, block: Block) -> Option<Place> {
        *self.places.as_ref()?.blocks.get(block.index())?
    }

    /// The place of a block's terminator. A branch is where it started its targets.
    pub fn branch_place(&self, block: Block) -> Option<Place> {
        self.places.as_ref()?;
        let data = &self.blocks[block];
        match data.terminator {
            Terminator::Branch { condition, then, .. } => self.block_place(then).or_else(|| self.place(condition)),
            _ => data.body.last().and_then(|&last| self.place(last)).or_else(|| self.block_place(block)),
        }
    }

    /// The place of the guest call that was inlined to bring this place in.
    pub fn inlined_at(&self, place: Place) -> Option<Place> {
        self.places.as_ref()?.calls[place.call.checked_sub(1)? as usize]
    }
}
