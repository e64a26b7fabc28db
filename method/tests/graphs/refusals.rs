//! Code outside the subset gets a message that says what to write: from rustc where the macro can tell, and otherwise
//! when its graph is built. `TRYBUILD=overwrite` regenerates the expected messages.

use std::cell::Cell;

use perigord_macros::{Fields, Flat, partial};
use perigord_method::{MethodCache, MethodInfo, info_of};

#[test]
fn the_macros_say_what_to_write() {
    trybuild::TestCases::new().compile_fail("tests/refused/*.rs");
}

#[derive(Flat)]
struct Counter(i64);

#[derive(Fields)]
struct Holder(Option<i64>);

// These are generic so that the test which builds every graph does not find them.
#[partial]
impl Counter {
    fn peek(&self) -> i64 {
        self.0
    }

    fn of_local<const N: i64>(self) -> i64 {
        self.peek() + N
    }

    fn of_cell<const N: i64>(self) -> i64 {
        let cell = Cell::new(self.0);
        cell.set(N);
        cell.get()
    }

    fn of_reference<const N: i64>(holder: &Holder) -> i64 {
        let field = &holder.0;
        if let Some(n) = field { *n } else { N }
    }

    fn of_references<const N: i64>(a: &i64, b: &i64) -> bool {
        a == b
    }
}

macro_rules! generic_info {
    ($method:ident) => {{
        use perigord_method::twin::{Has, constant::I64};
        <Counter as Has<{ perigord_method::name_hash(stringify!($method)) }, (I64<0>,)>>::info()
    }};
}

#[track_caller]
fn check(info: &'static MethodInfo, expected: &str) {
    let error = MethodCache::default().graph(info).unwrap_err();
    assert!(error.contains("refusals.rs:") && error.contains(info.name) && error.contains(expected), "{error}");
}

#[test]
fn the_builder_says_what_to_write() {
    assert!(MethodCache::default().graph(info_of!(Counter, peek)).is_ok());
    check(generic_info!(of_local), "has no address: take it by value");
    check(generic_info!(of_cell), "use a `let mut` variable");
    check(generic_info!(of_reference), "match on `*value`");
    check(generic_info!(of_references), "use `ptr::eq`");
}
