//! All that differs by operating system or processor. It knows no engine.

pub(crate) mod alarm;
pub(crate) mod clock;
pub(crate) mod huge_pages;
pub(crate) mod pages;
pub(crate) mod panics;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
pub mod platform;
pub(crate) mod pool;
pub(crate) mod process;
pub(crate) mod processor;
mod redirect;
pub(crate) mod requests;
pub mod signals;
pub mod source;
