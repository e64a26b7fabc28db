//! Cards, which tell a minor collection where in a long buffer a reference was stored.

use perigord_macros::partial;
use perigord_method::raw;

use crate::core::directives::is_constant;
use crate::heap::backlog::{CARD, UNCARDED};

/// The bytes that the cards of a buffer take. They need no initializing, since a card that is dirty for nothing does no harm.
#[partial]
#[inline(always)]
pub(crate) fn card_bytes(capacity: usize) -> usize {
    (capacity + (CARD - 1)) >> const { CARD.ilog2() }
}

/// # Safety
/// `cards` is the address of the cards of a buffer that has this entry.
#[partial]
#[inline(always)]
pub(crate) unsafe fn dirty_card(cards: usize, index: usize) {
    if !(is_constant(index) && index < UNCARDED) {
        // SAFETY: the caller's promise. Compiled code never reads a card, and drops no store of this kind as a repeated one.
        unsafe { raw::store_immutable::<u8>(cards + (index >> const { CARD.ilog2() }), 1) }
    }
}
