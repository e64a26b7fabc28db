//! What partial code knows of the standard library.

pub(crate) mod conversions;
pub(crate) mod methods;
mod types;
