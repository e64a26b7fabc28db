//! Perigord's inliner and optimizer.

#![forbid(unsafe_code)]

mod builder;

pub use builder::Builder;
