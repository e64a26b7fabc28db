//! The sixth layer: what tools and tests can see of an engine.

pub mod inspect;
pub(crate) mod notes;
pub mod observe;
