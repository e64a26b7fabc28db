//! Host functions that the builder calls for what it cannot express as instructions.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::NonNull;

use perigord_graph::Effects;

use crate::builder::Operator;
use crate::described::interned;
use crate::{Body, Flat, Intrinsic, MethodInfo, Mutability, Reflect, Shim, TypeFn, Words, described, shim};

/// A function that is called with words, and so needs no types.
pub(crate) fn untyped(name: &'static str, shim: Shim, body: Body) -> MethodInfo {
    MethodInfo { name, file: file!(), line: 0, shim, body, parameters: &[], result: <()>::describe }
}

pub(crate) fn host(name: &'static str, shim: Shim, effects: Effects) -> &'static MethodInfo {
    interned([shim as usize, 2 + effects as usize], &|| untyped(name, shim, Body::Boundary(effects)))
}

/// The shim of a function that captures nothing. Several parameters are one tuple.
pub(crate) const fn native<From: Flat, To: Flat, F: Fn(From) -> To + Copy>(_: F) -> Shim {
    fn run<From: Flat, To: Flat, F: Fn(From) -> To>(words: &mut Words) {
        // SAFETY: `F` has no size, and a value of it existed.
        let result = unsafe { NonNull::<F>::dangling().as_ref() }(words.read());
        words.answer(result);
    }
    const { assert!(size_of::<F>() == 0) };
    shim(run::<From, To, F>)
}

/// Access to a type whose layout only rustc knows. Each function takes the address first.
pub(crate) struct NativeAccess {
    read: Shim,
    pub write: Shim,
    /// Takes a field's index too, and answers as [`locate`](crate::locate) does.
    pub locate: Shim,
}

impl NativeAccess {
    pub fn of<T: Reflect>() -> NativeAccess {
        NativeAccess { read: shim(read::<T>), write: shim(write::<T>), locate: shim(locate::<T>) }
    }

    pub fn read(&self, mutability: Mutability) -> &'static MethodInfo {
        match mutability {
            Mutability::Immutable => host("read", self.read, Effects::Pure),
            Mutability::Mutable => host("read", self.read, Effects::Reads),
            Mutability::Stable => interned([self.read as usize, 1], &|| {
                untyped("read", self.read, Body::Intrinsic(Intrinsic::StableRead))
            }),
        }
    }
}

fn read<T: Reflect>(words: &mut Words) {
    // SAFETY: the builder passes the address of a place of this type. The copy is never dropped.
    let value = ManuallyDrop::new(unsafe { (words.take() as *const T).read() });
    words.answer(());
    value.flatten(words);
}

fn write<T: Reflect>(words: &mut Words) {
    let address = words.take() as *mut T;
    // SAFETY: the builder passes the address of a cell of this type, or of fresh memory for one.
    unsafe { address.write(T::rebuild(words)) };
}

fn locate<T: Reflect>(words: &mut Words) {
    let found = words.receiver::<T>().locate_field(words.take() as usize);
    words.answer(found);
}

/// A type's own `==` and `!=`. The shim takes the operator first.
pub(crate) fn equality<T: Flat + PartialEq>(words: &mut Words) {
    let (operator, a, b) = (words.take(), words.read::<T>(), words.read::<T>());
    words.answer(if operator == Operator::Eq as u64 { a == b } else { a != b });
}

/// The same for its four comparisons of order.
pub(crate) fn order<T: Flat + PartialOrd>(words: &mut Words) {
    let (operator, a, b) = (words.take(), words.read::<T>(), words.read::<T>());
    words.answer(match operator {
        _ if operator == Operator::Lt as u64 => a < b,
        _ if operator == Operator::Le as u64 => a <= b,
        _ if operator == Operator::Gt as u64 => a > b,
        _ => a >= b,
    });
}

/// A type's own `Deref`, whose result is described by `reference`.
pub(crate) fn native_deref<T: Reflect + Deref>(effects: Effects, reference: TypeFn) -> MethodInfo {
    let shim = shim(|words| {
        let target = &**words.receiver::<T>();
        words.answer(());
        words.put_pointer(&target);
    });
    MethodInfo::new("deref", file!(), 0, shim, Body::Boundary(effects), [<&T>::describe], reference)
}

/// A pure function that runs a closure which captures nothing, such as the coercion to a trait object.
#[doc(hidden)]
pub fn conversion<From: Flat, To: Flat, F: Fn(From) -> To + Copy>(_: F) -> &'static MethodInfo {
    const { assert!(size_of::<F>() == 0) };
    described(|| {
        // SAFETY: `F` has no size, and a value of it existed.
        let shim = native(unsafe { NonNull::<F>::dangling().read() });
        MethodInfo::new("as", file!(), 0, shim, Body::Boundary(Effects::Pure), [From::describe], To::describe)
    })
}
