#![forbid(unsafe_code)]
#![allow(unused)]

extern crate self as perigord_runtime;

use perigord_macros::Flat;
pub use perigord_method as __method;

struct ByHand;

impl __method::Reflect for ByHand {
    fn describe() -> __method::Type {
        <u64 as __method::Reflect>::describe()
    }
}

impl __method::Flat for ByHand {}

#[derive(Flat)]
struct Unmarked(u8, #[flat(payload)] u64);

#[derive(Flat)]
struct Dropped;

impl Drop for Dropped {
    fn drop(&mut self) {}
}

fn main() {}
