//! Each test runs partial functions natively and by interpreting their graphs, and compares the results.

extern crate self as perigord_runtime;

mod comparisons;
mod library;
mod panics;
mod references;
mod refusals;
mod scalars;
mod trees;

pub use perigord_method as __method;
use perigord_method::{Flat, MethodCache, MethodInfo, interpret, to_words};

#[track_caller]
fn check<A: Flat, R: Flat>(info: &'static MethodInfo, arguments: A, expected: R) {
    let arguments = to_words(&arguments);
    // SAFETY: each test passes the arguments that it also passes natively.
    let results = unsafe { interpret(&mut MethodCache::default(), info, &arguments) };
    assert_eq!(results[..], to_words(&expected), "{info:?} of {arguments:?}");
}

#[macro_export]
macro_rules! agree {
    ($function:ident($($argument:expr),*)) => {
        $crate::check(perigord_method::info_of!($function), ($($argument,)*), $function($($argument),*))
    };
}

#[test]
#[cfg(debug_assertions)]
fn every_graph_builds() {
    assert!(perigord_method::check_all_methods() >= 15);
}
