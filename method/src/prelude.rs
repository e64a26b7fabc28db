//! What every shadow imports. It brings in no name that could hide one of the author's.

pub use crate::standard::conversions::ConversionTwins as _;
pub use crate::standard::methods::{
    BoolTwins as _, CellTwins as _, CopiedTwins as _, DoubleTwins as _, Elements as _, FlatCellTwins as _,
    FlatOptionTwins as _, FlatResultTwins as _, IntegerTwins as _, LengthTwins as _, NonNullTwins as _,
    OptionTwins as _, PointerTwins as _, ResultTwins as _, SingleTwins as _, SliceTwins as _, TextTwins as _,
};
pub use crate::twin::ResolveDispatched as _;

/// An alias, since rustc would print the name of a re-export.
#[allow(non_camel_case_types)]
pub type __callee = crate::twin::ThisFunctionNeedsThePartialOrBoundaryAttribute;
