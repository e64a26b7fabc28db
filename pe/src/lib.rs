//! The compiler: a hot function's nodes go in, and an optimized graph comes out, which a back end then emits.
//!
//! It evaluates the interpreter's method graphs over the nodes, asks `perigord-opt` which callees to inline, and leaves
//! the rest of the work in a closure that any thread can run. It knows no language.

mod callees;
mod driver;
#[doc(hidden)]
pub mod evaluator;
mod notes;
mod settings;

/// Makes the compiler of one engine.
pub fn compiler() -> Box<dyn perigord_runtime::compiled::Compiler> {
    Box::<driver::Driver>::default()
}
