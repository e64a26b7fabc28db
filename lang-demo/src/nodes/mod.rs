//! The semantics of Lox.
//!
//! A node is a struct that derives `Node`, with a `#[partial]` impl of `Expression` or `Statement`. The interpreter
//! runs that impl as the ordinary Rust that it is. The compiler runs it symbolically with the node as a constant, so
//! that the node's fields fold, its children are inlined, and the frame's slots become registers.
//!
//! Three habits make that work:
//! - What is rare goes behind a profile, which keeps it out of compiled code until it has happened.
//! - What is large, or needs all of Rust, goes in a `#[boundary]` function, which compiled code simply calls.
//! - A value that must survive a call waits on the frame, where the collector sees it.

pub mod arithmetic;
pub mod calls;
pub mod classes;
pub mod control;
pub mod equality;
pub mod functions;
pub mod logic;
pub mod pipeline;
pub mod print;
pub mod properties;
pub mod variables;
