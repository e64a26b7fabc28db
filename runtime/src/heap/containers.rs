//! Tracing the types of the standard library. Those that own memory count it.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};

use crate::heap::trace::{Trace, Tracer};

/// Each row has the types whose references it may hold, and the code that traces them.
macro_rules! traced {
    ($([$($generics:tt)*] $type:ty, [$($inner:ty),*], |$it:pat_param, $tracer:pat_param| $trace:expr;)*) => {$(
        // SAFETY: each row traces all that its type holds.
        unsafe impl<$($generics)*> Trace for $type {
            #[inline(always)]
            fn trace(&self, $tracer: &mut Tracer) {
                let $it = self;
                $trace
            }

            #[inline(always)]
            fn may_refer() -> bool {
                false $(|| <$inner as Trace>::may_refer())*
            }
        }
    )*};
}

macro_rules! scalars {
    ($($type:ty),*) => { traced!($([] $type, [], |_, _| {};)*); };
}
scalars!((), bool, char, u8, i8, u16, i16, u32, i32, u64, i64, u128, i128, usize, isize, f32, f64, &'static str);

traced! {
    [] String, [], |it, tracer| tracer.count(it.capacity());
    [T: Trace] Option<T>, [T], |it, tracer| it.iter().for_each(|value| value.trace(tracer));
    [T: Trace, const N: usize] [T; N], [T], |it, tracer| it[..].trace(tracer);
    [A: Trace, B: Trace] (A, B), [A, B], |(a, b), tracer| { a.trace(tracer); b.trace(tracer) };
    [A: Trace, B: Trace, C: Trace] (A, B, C), [A, B, C], |(a, b, c), tracer| { a.trace(tracer); b.trace(tracer); c.trace(tracer) };
    [A: Trace, B: Trace] Result<A, B>, [A, B], |it, tracer| match it { Ok(a) => a.trace(tracer), Err(b) => b.trace(tracer) };

    [T: Trace + Copy] Cell<T>, [T], |it, tracer| in_cell(&it.get(), tracer);
    // SAFETY: a borrower is stopped in a call while the collector reads, as if it had lent the value on.
    [T: Trace] RefCell<T>, [T], |it, tracer| in_cell(unsafe { &*it.as_ptr() }, tracer);
    [T: Trace] OnceCell<T>, [T], |it, tracer| match it.get() { Some(value) => value.trace(tracer), None => in_cell(&None::<T>, tracer) };

    [T: Trace] Vec<T>, [T], |it, tracer| items(it.capacity(), it, tracer);
    [T: Trace] VecDeque<T>, [T], |it, tracer| items(it.capacity(), it, tracer);
    [T: Trace] BinaryHeap<T>, [T], |it, tracer| items(it.capacity(), it, tracer);
    [T: Trace] LinkedList<T>, [T], |it, tracer| items(it.len(), it, tracer);
    [T: Trace] BTreeSet<T>, [T], |it, tracer| items(it.len(), it, tracer);
    [T: Trace, S] HashSet<T, S>, [T], |it, tracer| items(it.capacity(), it, tracer);
    [T: Trace, S] IndexSet<T, S>, [T], |it, tracer| items(it.capacity(), it, tracer);
    [K: Trace, V: Trace] BTreeMap<K, V>, [K, V], |it, tracer| { items(it.len(), it.keys(), tracer); items(it.len(), it.values(), tracer) };
    [K: Trace, V: Trace, S] HashMap<K, V, S>, [K, V], |it, tracer| {
        items(it.capacity(), it.keys(), tracer);
        items(it.capacity(), it.values(), tracer)
    };
    [K: Trace, V: Trace, S] IndexMap<K, V, S>, [K, V], |it, tracer| {
        items(it.capacity(), it.keys(), tracer);
        items(it.capacity(), it.values(), tracer)
    };
}

#[inline(always)]
fn in_cell<T: Trace>(value: &T, tracer: &mut Tracer) {
    if T::may_refer() {
        tracer.meet_bare_cell();
    }
    value.trace(tracer);
}

fn items<'a, T: Trace + 'a>(capacity: usize, items: impl IntoIterator<Item = &'a T>, tracer: &mut Tracer) {
    tracer.count(capacity * size_of::<T>());
    tracer.extra_work += if T::may_refer() { capacity * size_of::<T>() } else { 0 };
    items.into_iter().for_each(|item| item.trace(tracer));
}

macro_rules! traced_through {
    ($([$($generics:tt)*] $type:ty, |$it:pat_param, $tracer:pat_param| $trace:expr;)*) => {$(
        // SAFETY: each row traces all that its type holds.
        unsafe impl<$($generics)*> Trace for $type {
            fn trace(&self, $tracer: &mut Tracer) {
                let $it = self;
                $trace
            }
        }
    )*};
}

traced_through! {
    [] str, |_, _| {};
    [T: Trace] [T], |it, tracer| it.iter().for_each(|value| value.trace(tracer));
    [T: Trace + ?Sized] Box<T>, |it, tracer| { tracer.count(size_of_val(&**it)); (**it).trace(tracer) };
    // Its owners may form a cycle, or share much, so it is traced once in a walk.
    [T: Trace + ?Sized] Rc<T>, |it, tracer| tracer.trace_shared(Rc::as_ptr(it).addr(), Rc::strong_count(it), &|tracer| (**it).trace(tracer));
}
