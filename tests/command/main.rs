//! The `perigord` command, run as its users run it.

#[cfg(unix)]
mod browser;
mod files;
mod insight;
mod limits;
mod lox;
#[cfg(feature = "lua")]
mod lua;
mod options;
mod process;
mod reference;
#[cfg(feature = "lua")]
mod sandbox;
#[cfg(all(feature = "lua", target_os = "linux"))]
mod small_machines;
mod splitting;
mod standalone;
#[cfg(all(feature = "lua", target_os = "linux"))]
mod terminal;
mod tools;
mod usage;
