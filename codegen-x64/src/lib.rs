//! Perigord's back end for x86-64 with the System V ABI: registers, calling convention, instruction choice and
//! encoding. Everything else is shared, in `perigord-codegen`. On any other target this crate is empty.

#![cfg(all(target_arch = "x86_64", unix))]

mod assembler;
mod convention;
mod encode;
mod features;
mod machine;
mod stubs;

use std::io;

use perigord_codegen::{CodeMemory, Settings};
use perigord_graph::abi::{CodeSpace, Hooks, ThreadLayout};

use crate::features::Features;
use crate::machine::X64;

/// The [`perigord_graph::abi::Backend`] for the processor that is running.
pub fn code_space(thread: ThreadLayout, hooks: Hooks, stress: bool) -> io::Result<Box<dyn CodeSpace>> {
    code_space_with(thread, hooks, Settings { stress, ..Settings::default() })
}

#[doc(hidden)]
pub fn code_space_with(thread: ThreadLayout, hooks: Hooks, settings: Settings) -> io::Result<Box<dyn CodeSpace>> {
    // The instruction cache is coherent with this thread's own stores.
    let mut memory = CodeMemory::new(|_| {});
    let (stubs, slow_stubs) = stubs::install(&mut memory, &thread, &hooks)?;
    let features = if settings.baseline { Features::default() } else { Features::detect() };
    let machine = X64::new(thread, slow_stubs, features, settings.stress);
    Ok(perigord_codegen::code_space(machine, memory, stubs, settings.verify))
}
