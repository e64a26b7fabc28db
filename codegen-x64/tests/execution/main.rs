//! Runs generated code against a mock of the runtime.

#![cfg(all(target_arch = "x86_64", unix))]

mod calls;
mod engine;
mod random;
mod reference;
mod scalar;
mod shape;
mod slow_paths;
