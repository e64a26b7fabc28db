//! The `perigord` command, run as its users run it.

mod files;
mod lox;
mod options;
mod process;
mod reference;
mod usage;
