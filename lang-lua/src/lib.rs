//! Lua 5.4 on the Perigord runtime.

#[doc(hidden)]
pub mod number;
#[doc(hidden)]
pub mod system;
#[doc(hidden)]
pub mod text;
mod numeric;
#[doc(hidden)]
pub mod syntax;
