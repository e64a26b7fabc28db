//! The events that a metatable can handle.

use perigord_runtime::Flat;

macro_rules! events {
    ($($event:ident $key:literal)*) => {
        /// A field of a metatable that the language or its library reads.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Flat)]
        #[repr(u8)]
        pub enum Event { $($event),* }

        pub(crate) const KEYS: &[&str] = &[$($key),*];
    };
}

events! {
    Add "__add" Subtract "__sub" Multiply "__mul" Modulo "__mod" Power "__pow" Divide "__div" FloorDivide "__idiv"
    Negate "__unm" BitAnd "__band" BitOr "__bor" BitXor "__bxor" ShiftLeft "__shl" ShiftRight "__shr" BitNot "__bnot"
    Index "__index" NewIndex "__newindex" Length "__len" Equal "__eq" Less "__lt" LessEqual "__le" Concat "__concat"
    Call "__call" Close "__close" Gc "__gc" Name "__name" ToString "__tostring" Metatable "__metatable" Pairs "__pairs"
}

impl Event {
    /// The field's name, with its underscores.
    pub fn key(self) -> &'static str {
        KEYS[self as usize]
    }

    pub(crate) fn is_bitwise(self) -> bool {
        (Event::BitAnd as u8..=Event::BitNot as u8).contains(&(self as u8))
    }
}
