//! The types that a derive may pass over when it looks for references to the heap.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::marker::PhantomData;
use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A type that holds no reference to the heap. `#[derive(Flat)]` implements it where that is true.
///
/// # Safety
/// It must be true.
#[diagnostic::on_unimplemented(
    message = "the collector cannot see into `{Self}`",
    label = "this field may hold a reference to the heap",
    note = "derive `Trace` for its type, or mark the field `#[untraced]` if it holds none"
)]
pub unsafe trait Plain {}

macro_rules! plain {
    ($($ty:ty),*) => {$(
        // SAFETY: it holds only numbers or text.
        #[diagnostic::do_not_recommend]
        unsafe impl Plain for $ty {}
    )*};
}

plain!((), bool, char, u8, i8, u16, i16, u32, i32, u64, i64, u128, i128, usize, isize, f32, f64);
plain!(str, String, PathBuf, Duration, Instant, std::cmp::Ordering);

macro_rules! containers {
    ($([$($parameter:tt)*] $ty:ty;)*) => {$(
        // SAFETY: it holds only code and other plain types.
        #[diagnostic::do_not_recommend]
        unsafe impl<$($parameter)*> Plain for $ty {}
    )*};
}

containers! {
    [T: ?Sized] PhantomData<T>;
    [T: ?Sized + Plain] &T;
    [T: ?Sized + Plain] Box<T>;
    [T: ?Sized + Plain] Rc<T>;
    [T: ?Sized + Plain] Arc<T>;
    [T: Plain] [T];
    [T: Plain, const N: usize] [T; N];
    [T: Plain] Option<T>;
    [T: Plain] Cell<T>;
    [T: Plain] RefCell<T>;
    [T: Plain] OnceCell<T>;
    [T: Plain] Range<T>;
    [T: Plain] RangeInclusive<T>;
    [T: Plain] Vec<T>;
    [T: Plain] VecDeque<T>;
    [T: Plain] BTreeSet<T>;
    [T: Plain, S] HashSet<T, S>;
    [K: Plain, V: Plain] BTreeMap<K, V>;
    [K: Plain, V: Plain, S] HashMap<K, V, S>;
    [A: Plain, B: Plain] Result<A, B>;
    [A: Plain, B: Plain] (A, B);
    [A: Plain, B: Plain, C: Plain] (A, B, C);
}
