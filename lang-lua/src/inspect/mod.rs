//! Looking at running code: what each site of a function is, the levels of a stack, tracebacks and hooks.

pub mod hooks;
mod levels;
pub(crate) mod marks;
mod prototype;
mod traceback;

pub(crate) use levels::{IN_PCALL, IN_XPCALL, Trampoline};
pub use levels::{Level, level, levels};
pub use prototype::{Definition, Name, Prototype, parameter_name, upvalue_name};
pub(crate) use prototype::{Layout, Loaded, Operation, Site, SiteName, Sites, source_strings};
pub(crate) use traceback::global_name;
pub use traceback::traceback;
