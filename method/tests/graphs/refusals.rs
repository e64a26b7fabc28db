//! Code outside the subset gets a message that says what to write: from rustc, except where only lifetimes or an
//! implicit coercion would tell. `TRYBUILD=overwrite` regenerates the expected messages.

use perigord_macros::{boundary, partial};
use perigord_method::twin::Has;
use perigord_method::twin::constant::I64;
use perigord_method::{MethodCache, MethodInfo};

#[test]
fn the_macros_say_what_to_write() {
    trybuild::TestCases::new().compile_fail("tests/refused/*.rs");
}

#[boundary(pure)]
fn same(n: &i64) -> &i64 {
    n
}

// These are generic so that the test which builds every graph does not find them.
#[partial]
fn stored<const N: i64>(n: i64) -> i64 {
    let mut chosen = &N;
    if n > 0 {
        chosen = &n;
    }
    *chosen
}

#[partial]
fn kept<const N: i64>(n: i64) -> i64 {
    *same(&n) + N
}

#[track_caller]
fn check(info: &'static MethodInfo, expected: &str) {
    let error = MethodCache::default().graph(info).unwrap_err();
    assert!(error.contains("refusals.rs:") && error.contains(info.name) && error.contains(expected), "{error}");
}

#[test]
fn the_builder_says_what_to_write() {
    check(<stored as Has<0, (I64<0>,)>>::info(), "cannot be kept: use its value");
    check(<kept as Has<0, (I64<0>,)>>::info(), "pass it by value");
}
