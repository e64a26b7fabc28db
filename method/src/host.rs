//! Host functions that the builder calls for what it cannot express as instructions.

use std::ptr::NonNull;

use perigord_graph::Effects;

use crate::{Body, Flat, Intrinsic, MethodInfo, Reflect, Shim, Words, described, shim};

const fn host(name: &'static str, shim: Shim, body: Body) -> MethodInfo {
    MethodInfo { name, file: file!(), line: 0, shim, body, parameters: &[], result: <()>::describe }
}

/// Reads and writes of a type whose layout only rustc knows. Each takes the address first.
pub(crate) struct NativeAccess {
    pub read_immutable: &'static MethodInfo,
    pub read_stable: &'static MethodInfo,
    pub read: &'static MethodInfo,
    pub write: &'static MethodInfo,
}

impl NativeAccess {
    pub fn of<T: Flat>() -> NativeAccess {
        NativeAccess {
            read_immutable: described(|| host("read", shim(read::<T>), Body::Boundary(Effects::Pure))),
            read_stable: described(|| host("read", shim(read::<T>), Body::Intrinsic(Intrinsic::StableRead))),
            read: described(|| host("read", shim(read::<T>), Body::Boundary(Effects::Reads))),
            write: described(|| host("write", shim(write::<T>), Body::Boundary(Effects::Writes))),
        }
    }
}

fn read<T: Flat>(words: &mut Words) {
    // SAFETY: the builder passes the address of a place of this type. The copy is never dropped.
    let value = std::mem::ManuallyDrop::new(unsafe { words.read::<*const T>().read() });
    words.answer(());
    value.flatten(words);
}

fn write<T: Flat>(words: &mut Words) {
    let address = words.read::<*mut T>();
    // SAFETY: the builder passes the address of a cell of this type, or of fresh memory for one.
    unsafe { address.write(words.read()) };
}

pub(crate) static FLOAT_REMAINDER: MethodInfo = host(
    "f64::rem",
    shim(|words| {
        let (a, b): (f64, f64) = words.read();
        words.answer(a % b);
    }),
    Body::Boundary(Effects::Pure),
);

pub(crate) static FLOAT_TO_UNSIGNED: MethodInfo = host(
    "f64 as u64",
    shim(|words| {
        let float: f64 = words.read();
        words.answer(float as u64);
    }),
    Body::Boundary(Effects::Pure),
);

/// A pure function that runs a closure which captures nothing, such as the coercion to a trait object.
#[doc(hidden)]
pub fn conversion<From: Flat, To: Flat, F: Fn(From) -> To + Copy>(_: F) -> &'static MethodInfo {
    fn convert<From: Flat, To: Flat, F: Fn(From) -> To>(words: &mut Words) {
        // SAFETY: `F` has no size, and a value of it existed.
        let result = unsafe { NonNull::<F>::dangling().as_ref() }(words.read());
        words.answer(result);
    }
    const { assert!(size_of::<F>() == 0) };
    described(|| {
        let (shim, body) = (shim(convert::<From, To, F>), Body::Boundary(Effects::Pure));
        MethodInfo::new("as", file!(), 0, shim, body, [From::describe], To::describe)
    })
}
