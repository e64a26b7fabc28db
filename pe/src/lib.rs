//! The compiler: a hot function's nodes go in, and an optimized graph comes out, which a back end then emits.
//!
//! It evaluates the interpreter's method graphs over the nodes, asks `perigord-opt` which callees to inline, and leaves
//! the rest of the work in a closure that any thread can run. It knows no language.
//!
//! This crate is a part of `perigord`, and has no stable API of its own.

mod callees;
mod driver;
#[doc(hidden)]
pub mod evaluator;
mod insight;
mod notes;
#[doc(hidden)]
pub mod positions;
mod settings;

pub use perigord_opt::inline::{Call, CallState, CallTree, Policies, Policy};

/// Makes the compiler of one engine.
pub fn compiler() -> Box<dyn perigord_runtime::tiers::Compiler> {
    compiler_with(Policies::default())
}

/// The same with other inlining policies. Unless an option names one, the last tier takes the policy of the highest
/// priority, and the first tier that of the lowest.
pub fn compiler_with(policies: Policies) -> Box<dyn perigord_runtime::tiers::Compiler> {
    Box::new(driver::Driver::new(policies))
}
