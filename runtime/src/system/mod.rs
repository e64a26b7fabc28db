//! The first layer: all that differs by operating system or processor. It knows no engine.

pub(crate) mod alarm;
pub(crate) mod clock;
pub(crate) mod huge_pages;
pub(crate) mod listeners;
pub(crate) mod pages;
pub(crate) mod panics;
pub(crate) mod pool;
pub(crate) mod process;
pub(crate) mod processor;
pub mod redirect;
pub(crate) mod requests;
pub mod signals;
pub mod source;
