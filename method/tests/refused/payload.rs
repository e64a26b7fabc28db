#![forbid(unsafe_code)]
#![allow(unused)]

extern crate self as perigord_runtime;

use perigord_macros::Flat;
pub use perigord_method as __method;

#[derive(Flat)]
struct Marked(u8, #[flat(unsafe(payload))] u64);

fn main() {}
