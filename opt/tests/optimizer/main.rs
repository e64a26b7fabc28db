//! The optimizer's tests, in one binary.

mod golden;
mod inlining;
mod machine;
mod programs;
mod properties;
mod scaling;
