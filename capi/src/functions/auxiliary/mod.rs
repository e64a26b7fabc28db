//! `lauxlib.h`.

pub mod arguments;
pub mod buffer;
pub mod errors;
pub mod loading;
pub mod tables;
