#![allow(unused)]

extern crate self as perigord_runtime;

use perigord_macros::{Fields, Flat, partial};
pub use perigord_method as __method;

fn plain(n: i64) -> i64 {
    n
}

#[partial]
fn unmarked_function(n: i64) -> i64 {
    plain(n)
}

#[partial]
fn unknown_method(n: i64) -> i64 {
    n.isqrt()
}

#[derive(Clone, Copy, Fields)]
struct Table(i64);

impl std::ops::Index<usize> for Table {
    type Output = i64;

    fn index(&self, _: usize) -> &i64 {
        &self.0
    }
}

#[partial]
fn own_index(table: &Table) -> i64 {
    table[0]
}

#[allow(non_snake_case)]
fn Double(n: i64) -> i64 {
    n * 2
}

#[partial]
fn capitalized(n: i64) -> i64 {
    Double(n)
}

fn main() {}
