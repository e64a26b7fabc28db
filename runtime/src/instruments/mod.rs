//! What tools and tests can see of an engine, and do in it.

pub mod inspect;
pub mod instrument;
pub(crate) mod notes;
pub mod observe;
mod probes;
mod scopes;
