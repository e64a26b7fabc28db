//! Lua 5.4 on the Perigord runtime.
//!
//! Source text or a binary chunk becomes a tree in `syntax`. When a function first runs, `build` turns its tree into
//! `nodes`, which interpret it and from which the runtime derives compiled code. An operator's cases are in
//! its node, and its general form is made of them. `semantics` holds the rest: metamethods, calls, errors and coroutines.
//! `inspect` maps running code back to the source, for messages and for `debug`. `standalone` is the `lua` command, and `extending` what the
//! C API stands on.
//!
//! A module uses only those before it in this order, which `tests/order.rs` holds them to:
//!
//! > event, grants, number, numeric, system, text, syntax, table_rules, state, inspect, semantics, nodes, build, chunk, library, debugging,
//! > language, embedded, extending, standalone, fuzz
//!
//! Control passes against the order in three places: through a function's first body, which `build` supplies, through
//! `Hooks::instrument`, and through the runtime's calls of `Language`.
//!
//! Of Perigord's crates this one uses the runtime alone, and it knows nothing of the compiler.
//!
//! This crate is a part of `perigord`, and has no stable API of its own.

#![doc(hidden)]
#![deny(unsafe_code)]

mod build;
pub mod chunk;
mod debugging;
mod embedded;
pub mod event;
pub mod extending;
#[doc(hidden)]
pub mod fuzz;
pub mod grants;
mod inspect;
mod language;
pub mod library;
mod nodes;
mod number;
mod numeric;
pub mod semantics;
#[cfg(feature = "standalone")]
pub mod standalone;
pub mod state;
mod syntax;
mod system;
mod table_rules;
mod text;
