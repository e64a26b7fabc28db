//! Linux, macOS and other Unix systems.

mod listeners;
pub(super) mod pages;
pub(super) mod process;
pub mod redirect;
pub(super) mod signals;
