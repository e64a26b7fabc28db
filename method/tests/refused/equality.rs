#![allow(unused)]

extern crate self as perigord_runtime;

use perigord_macros::Flat;
pub use perigord_method as __method;

#[derive(Flat)]
#[flat(derived_eq)]
struct Lying(u64);

impl PartialEq for Lying {
    fn eq(&self, _: &Lying) -> bool {
        true
    }
}

fn main() {}
