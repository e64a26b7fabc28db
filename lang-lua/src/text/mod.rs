//! The small languages inside Lua's string functions. They work on bytes and numbers alone, and know nothing of
//! values, the heap or calls.

pub mod format;
pub mod pack;
pub mod pattern;
pub mod utf8;
