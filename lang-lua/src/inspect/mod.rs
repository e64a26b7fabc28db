//! Looking at running code: what each site of a function is, the levels of a stack, tracebacks and hooks.

pub(crate) mod hooks;
mod levels;
pub(crate) mod marks;
mod prototype;
mod traceback;

pub(crate) use levels::{IN_PCALL, IN_XPCALL, Level, Trampoline, levels};
pub(crate) use prototype::{Layout, Loaded, Name, Operation, Prototype, Site, SiteName, Sites};
pub(crate) use traceback::global_name;
pub use traceback::traceback;
