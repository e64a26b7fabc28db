//! Perigord's back end for AArch64: registers, calling convention, instruction choice and encoding. Everything else is
//! shared, in `perigord-codegen`.
//!
//! It encodes on any Unix, so that its output can be tested there, but offers a back end only on AArch64.
//!
//! This crate is a part of `perigord`, and has no stable API of its own.

#![doc(hidden)]
#![cfg(unix)]
#![forbid(unsafe_code)]

/// Appends instructions that need no label to an [`assembler::Assembler`].
macro_rules! a64 {
    ($code:expr; $($instructions:tt)*) => {{
        #[allow(unused_imports, reason = "instructions without operands need none of its methods")]
        use dynasmrt::DynasmApi as _;
        let bytes = &mut $code.bytes;
        #[allow(clippy::useless_conversion, reason = "dynasm converts each register's number, whatever its type")]
        {
            dynasmrt::dynasm!(bytes; .arch aarch64; $($instructions)*);
        }
    }};
}

mod access;
mod assembler;
mod convention;
mod encode;
mod immediate;
mod instruction_cache;
mod machine;
mod stubs;

use std::io;

use perigord_codegen::Settings;
use perigord_graph::abi::{CodeSpace, Hooks, ThreadLayout};

/// The [`perigord_graph::abi::Backend`] for the processor that is running.
#[cfg(target_arch = "aarch64")]
pub fn code_space(thread: ThreadLayout, hooks: Hooks, stress: bool) -> io::Result<Box<dyn CodeSpace>> {
    code_space_with(thread, hooks, Settings::of_engine(stress))
}

#[doc(hidden)]
pub fn code_space_with(thread: ThreadLayout, hooks: Hooks, settings: Settings) -> io::Result<Box<dyn CodeSpace>> {
    perigord_codegen::code_space::<machine::A64>(thread, hooks, settings)
}
