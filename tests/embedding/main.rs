//! The embedding API, used as a host uses it.

mod engines;
mod errors;
mod examples;
mod functions;
mod futures;
mod limits;
mod lox;
mod objects;
mod sandbox;
#[cfg(feature = "send")]
mod send;
#[cfg(feature = "serde")]
mod serde;
mod signals;
mod values;
mod work;
