//! Lua 5.4 on the Perigord runtime.

#[doc(hidden)]
pub mod number;
