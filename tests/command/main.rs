//! The `perigord` command, run as its users run it.

mod browser;
mod files;
mod lox;
#[cfg(feature = "lua")]
mod lua;
mod options;
mod process;
mod reference;
mod standalone;
mod tools;
mod usage;
