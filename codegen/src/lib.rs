//! The part of a back end that no processor changes: a graph goes in, and a [`Machine`] turns the result into bytes.
//!
//! Blocks are scheduled, lowered to the instructions of [`lir`], given registers by regalloc2 and laid out. The side
//! tables and the executable memory are made here too. This crate uses only `perigord-graph` of ours.

mod allocation;
mod layout;
pub mod lir;
mod lower;
mod machine;
mod memory;
mod program;
mod schedule;
mod space;
mod tables;
mod usage;
mod whereabouts;

pub use allocation::Operands;
pub use layout::Placed;
pub use machine::{Encoded, ImmediateUse, Machine, Settings};
pub use memory::CodeMemory;
pub use program::{Location, Program, Step};
pub use regalloc2::{MachineEnv, PReg, PRegSet, RegClass};
pub use space::code_space;
