//! Perigord's back end for x86-64 (with the System V ABI, on Windows too): registers, calling convention, instruction choice and
//! encoding. Everything else is shared, in `perigord-codegen`. On any other target this crate is empty.
//!
//! This crate is a part of `perigord`, and has no stable API of its own.

#![doc(hidden)]
#![cfg(target_arch = "x86_64")]
#![forbid(unsafe_code)]

mod assembler;
mod convention;
mod encode;
mod features;
mod machine;
mod stubs;
mod unwind;

use std::io;

use perigord_codegen::Settings;
use perigord_graph::abi::{CodeSpace, Hooks, ThreadLayout};

/// The [`perigord_graph::abi::Backend`] for the processor that is running.
pub fn code_space(thread: ThreadLayout, hooks: Hooks, stress: bool) -> io::Result<Box<dyn CodeSpace>> {
    code_space_with(thread, hooks, Settings::of_engine(stress))
}

#[doc(hidden)]
pub fn code_space_with(thread: ThreadLayout, hooks: Hooks, settings: Settings) -> io::Result<Box<dyn CodeSpace>> {
    perigord_codegen::code_space::<machine::X64>(thread, hooks, settings)
}
