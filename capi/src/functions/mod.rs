//! The functions of `lua.h`, `lauxlib.h` and `lualib.h`. The reference manual documents each.

mod access;
#[expect(non_snake_case)]
mod auxiliary;
mod calls;
mod coroutines;
pub(crate) mod debug;
mod formatting;
mod libraries;
pub(crate) mod lifetime;
mod loading;
mod operators;
mod pushing;
mod slots;
mod tables;

pub use self::auxiliary::{arguments::*, buffer::*, errors::*, loading::*, tables::*};
pub use self::{access::*, calls::*, coroutines::*, debug::*, formatting::*, libraries::*};
pub use self::{lifetime::*, loading::*, operators::*, pushing::*, slots::*, tables::*};
