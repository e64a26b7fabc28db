//! The engine as a language author meets it. Most tests use `tiny`, a language that the compiler has never heard of.

mod calls;
mod code_memory;
mod embedded;
mod frames;
#[cfg(feature = "lua")]
mod fuzz_targets;
mod graphs;
mod guide;
mod heap;
mod inspection;
mod invalidation;
mod lua_graphs;
#[cfg(unix)]
mod outside;
mod panics;
mod policies;
mod profiles;
mod specialization;
mod subset;
mod tiny;
mod value_types;
mod warnings;
