//! Perigord's inliner and optimizer: a graph goes in, and a faster graph with the same meaning comes out.
//!
//! Partial evaluation makes its graphs with the [`Builder`], [`inline::plan`] chooses callees, and [`optimize`] does
//! the rest, on any thread. This crate uses only `perigord-graph`. It knows no runtime and no language, and never reads
//! the memory that a graph refers to.
//!
//! This crate is a part of `perigord`, and has no stable API of its own.

#![forbid(unsafe_code)]

mod builder;
pub mod inline;
mod passes;
mod pipeline;
mod rewrite;
mod settings;

pub use builder::Builder;
pub use passes::guards::convert_evaluated_branches;
pub use pipeline::{clean, optimize};
pub use settings::{Error, Settings, Tier};
