//! The optimizer's tests, in one binary.

mod machine;
mod programs;
mod properties;
