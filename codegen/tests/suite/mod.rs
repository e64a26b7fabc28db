//! The tests that every back end must pass: they run its code against a mock of the runtime.
//!
//! A back end's test crate includes this module, and provides `code_space_with` and `destroy_volatile_registers`.

mod calls;
pub mod engine;
mod random;
mod reference;
mod scalar;
mod slow_paths;
