//! The part of a back end that no processor changes: a graph goes in, and a [`Machine`] turns the result into bytes.
//!
//! Blocks are scheduled, lowered to the instructions of [`lir`], given registers and laid out. The side
//! tables and the executable memory are made here too. This crate uses only `perigord-graph` of ours.
//!
//! This crate is a part of `perigord`, and has no stable API of its own.

#![doc(hidden)]

mod allocation;
mod convention;
pub mod encoder;
mod encoding;
mod labels;
mod layout;
pub mod lir;
mod lower;
mod machine;
mod memory;
mod needless_moves;
mod operands;
mod program;
mod quick_allocation;
mod reloads;
mod schedule;
mod space;
mod stubs;
mod tables;
mod usage;
mod whereabouts;

pub use convention::Convention;
pub use labels::{Label, Labels};
pub use layout::Placed;
pub use machine::{Encoded, ImmediateUse, Machine, Settings};
pub use operands::Operands;
pub use program::{Location, Program};
pub use space::code_space;
pub use stubs::Stub;
