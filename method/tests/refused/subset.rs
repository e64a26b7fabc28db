#![allow(unused)]

extern crate self as perigord_runtime;

use perigord_macros::{boundary, partial};
pub use perigord_method as __method;

#[partial]
fn closure(n: i64) -> i64 {
    let double = |n: i64| n * 2;
    n
}

#[partial]
fn adapter(items: &[i64]) {
    for item in items.iter().skip(1) {}
}

#[partial]
fn bind_mutably(mut n: Option<i64>) {
    if let Some(ref mut n) = n {}
}

#[partial]
fn bind_in_alternatives(n: Result<i64, i64>) {
    let (Ok(n) | Err(n)) = n;
}

#[partial]
fn mutable_parameter(n: &mut i64) {}

#[partial]
fn mutable_borrow(mut n: i64) {
    let other = &mut n;
}

#[partial]
fn swap(mut a: i64, mut b: i64) {
    (a, b) = (b, a);
}

#[partial]
fn other_macro() {
    println!("hello");
}

#[partial]
async fn asynchronous() {}

#[boundary(harmless)]
fn unknown_effects() {}

#[partial]
struct NotAFunction;

fn main() {}
