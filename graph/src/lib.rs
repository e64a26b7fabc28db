//! The SSA graph that partial evaluation produces, the optimizer rewrites and a back end compiles, and the contract
//! between the resulting code and the runtime.
//!
//! This crate knows words and addresses. It knows no node, no guest object and no language.
//!
//! This crate is a part of `perigord`, and has no stable API of its own.

#![doc(hidden)]
#![forbid(unsafe_code)]

// Every other crate is built after this one, so this is the only error.
#[cfg(not(target_pointer_width = "64"))]
compile_error!("Perigord needs a 64-bit processor: its values and its heap take an address to be a 64-bit word");
#[cfg(all(target_pointer_width = "64", not(any(unix, all(windows, target_arch = "x86_64")))))]
compile_error!("Perigord runs on Linux, macOS and other Unix systems, and on Windows for x86-64");

pub mod abi;
mod cfg;
mod memory;
mod place;
mod scalar;
mod ssa;
mod text;
mod verify;
mod walk;

pub use cfg::{Cfg, Loop, LoopData};
pub use cranelift_entity as entity;
pub use memory::{Alias, Effects, Width};
pub use place::Place;
pub use scalar::{BinaryOp, Kind, UnaryOp};
pub use ssa::*;
