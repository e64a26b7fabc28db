//! The embedding API, used as a host uses it.

mod collector;
mod compatibility;
mod compiled;
mod definitions;
mod engines;
mod errors;
mod examples;
mod functions;
mod futures;
mod guards;
mod limits;
mod lox;
mod nesting;
mod objects;
#[cfg(unix)]
mod process;
mod random;
mod read_only;
mod reflection;
mod sandbox;
#[cfg(feature = "send")]
mod send;
#[cfg(feature = "serde")]
mod serde;
#[cfg(unix)]
mod signals;
mod stacks;
mod values;
mod variants;
mod work;
