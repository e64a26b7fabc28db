//! What an operation may do to memory.

use crate::Kind;

/// The size and extension of one access. A loaded word is extended to 64 bits; a stored one is truncated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    Word,
    Float,
}

impl Width {
    pub const ALL: [Width; 8] = {
        use Width::*;
        [U8, I8, U16, I16, U32, I32, Word, Float]
    };

    pub const fn bytes(self) -> usize {
        match self {
            Width::U8 | Width::I8 => 1,
            Width::U16 | Width::I16 => 2,
            Width::U32 | Width::I32 => 4,
            Width::Word | Width::Float => 8,
        }
    }

    pub const fn kind(self) -> Kind {
        match self {
            Width::Float => Kind::Float,
            _ => Kind::Word,
        }
    }

    /// What storing `word` and loading it again gives.
    pub const fn extend(self, word: u64) -> u64 {
        match self {
            Width::U8 => word as u8 as u64,
            Width::I8 => word as i8 as u64,
            Width::U16 => word as u16 as u64,
            Width::I16 => word as i16 as u64,
            Width::U32 => word as u32 as u64,
            Width::I32 => word as i32 as u64,
            Width::Word | Width::Float => word,
        }
    }
}

/// An alias class: one word of one field, or of one kind of array element.
///
/// Accesses of different classes never overlap. Two accesses of one class either coincide or are disjoint, so they are
/// disjoint when they have the same base and different offsets. So are two accesses of 8 bytes whose offsets differ and whose
/// bases each start a *record*: an object's address plus a distance that is loaded from that object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Alias(pub u32);

impl Alias {
    /// May overlap every class but [`Alias::IMMUTABLE`].
    pub const ANY: Alias = Alias(0);
    /// Written once, straight after allocation and before any load. No later store or call changes it.
    pub const IMMUTABLE: Alias = Alias(1);
}

/// What a host function may do. Each level includes those before it. Any of them may allocate, which never collects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Effects {
    /// The results depend only on the arguments and on immutable memory.
    Pure,
    /// Reads mutable memory. An unused call may be dropped, and a repeated one merged if nothing wrote in between.
    Reads,
    /// Writes only memory that it allocates or that compiled code never reads, so earlier loads stay valid. Each call
    /// happens, in order: its result may be a fresh object.
    Allocates,
    /// Writes any memory.
    Writes,
    /// May invalidate compiled code or walk the guest's stack.
    Invalidates,
    /// May run guest code, and so collect.
    Guest,
}

impl Effects {
    pub const ALL: [Effects; 6] = {
        use Effects::*;
        [Pure, Reads, Allocates, Writes, Invalidates, Guest]
    };

    /// Whether a call carries a frame state, and can return into a deoptimization.
    pub fn needs_state(self) -> bool {
        self >= Effects::Invalidates
    }
}
