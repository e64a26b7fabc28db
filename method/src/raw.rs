//! Memory access for the runtime's own unsafe code. Each function runs natively, and is instructions in partial code.
//!
//! A `Class` is any type that names an alias class. Accesses of different classes must never overlap, and each word of
//! a `T` has a class of its own.

use std::any::type_name;
use std::cell::Cell;
use std::marker::PhantomData;

use crate::builder::Builtin;

use crate::twin::{Answer, Callee, Has, Of};
use crate::{Flat, MethodInfo, Mutability, Reflect};

/// Reads mutable memory.
///
/// # Safety
/// The address must hold a `T`.
#[inline(always)]
pub unsafe fn load<Class: 'static, T: Flat>(address: usize) -> T {
    // SAFETY: the caller vouches for the address.
    unsafe { (address as *const T).read() }
}

/// Like [`load`], but compiled code keeps what it found at a constant address.
///
/// # Safety
/// The address must hold a `T`, and such code must be invalidated before that changes.
#[inline(always)]
pub unsafe fn load_stable<Class: 'static, T: Flat>(address: usize) -> T {
    // SAFETY: the caller vouches for the address.
    unsafe { (address as *const T).read() }
}

/// Reads memory that [`store_immutable`] or [`initialize`] wrote.
///
/// # Safety
/// The address must hold a `T` that never changes.
#[inline(always)]
pub unsafe fn load_immutable<T: Flat>(address: usize) -> T {
    // SAFETY: the caller vouches for the address.
    unsafe { (address as *const T).read() }
}

/// Writes mutable memory.
///
/// # Safety
/// The address must be writable as a `T`.
#[inline(always)]
pub unsafe fn store<Class: 'static, T: Flat>(address: usize, value: T) {
    // SAFETY: the caller vouches for the address.
    unsafe { (address as *mut T).write(value) }
}

/// Writes memory that never changes again.
///
/// # Safety
/// The address must be that of fresh memory for a `T`.
#[inline(always)]
pub unsafe fn store_immutable<T: Flat>(address: usize, value: T) {
    // SAFETY: the caller vouches for the address.
    unsafe { (address as *mut T).write(value) }
}

/// Writes a struct, with the alias classes that its fields and cells are read with.
///
/// # Safety
/// The address must be that of fresh memory for a `T`.
#[inline(always)]
pub unsafe fn initialize<T: Flat>(address: usize, value: T) {
    // SAFETY: the caller vouches for the address.
    unsafe { (address as *mut T).write(value) }
}

#[inline(always)]
pub fn address_of<T: ?Sized + Reflect>(target: &T) -> usize {
    std::ptr::from_ref(target).cast::<u8>() as usize
}

/// `std::ptr::eq`, which partial code may also call by that name.
#[inline(always)]
pub fn same_address<T: Reflect>(a: &T, b: &T) -> bool {
    std::ptr::eq(a, b)
}

/// The reference to an address.
///
/// # Safety
/// The address must hold a `T` for as long as the reference is used.
#[inline(always)]
pub unsafe fn reference<T: Reflect>(address: usize) -> &'static T {
    // SAFETY: the caller vouches for the address.
    unsafe { &*(address as *const T) }
}

/// The slice of an address and a length.
///
/// # Safety
/// As for [`std::slice::from_raw_parts`].
#[inline(always)]
pub unsafe fn slice<T: Reflect>((address, length): (usize, usize)) -> &'static [T] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(address as *const T, length) }
}

/// The value that has the same words. An `Option` of a non-null word counts as that word, with 0 for `None`.
///
/// # Safety
/// The words must be those of a valid `B`.
#[inline(always)]
pub unsafe fn reinterpret<A: Flat, B: Flat>(value: A) -> B {
    /// The most words that can be reinterpreted.
    const MAX_WORDS: usize = 8;
    const { assert!(A::WORDS <= MAX_WORDS && B::WORDS <= MAX_WORDS) };
    const { assert!(A::WORDS == B::WORDS || size_of::<A>() == 8 && size_of::<B>() == 8, "the types differ in words") };
    let value = std::mem::ManuallyDrop::new(value);
    // SAFETY: the caller vouches for the words. The buffer has room, and a word is all that a type of its size holds.
    unsafe {
        if size_of::<A>() == 8 && size_of::<B>() == 8 && A::WORDS.min(B::WORDS) == 1 {
            return std::mem::transmute_copy(&value);
        }
        let mut buffer = [0; MAX_WORDS];
        value.flatten(&mut crate::Words::new(buffer.as_mut_ptr()));
        B::rebuild(&mut crate::Words::new(buffer.as_mut_ptr()))
    }
}

/// `cell.get()`, but compiled code keeps what it found in a cell at a constant address. Such code must be invalidated
/// before the cell changes, unless the old value still gives right answers.
#[inline(always)]
pub fn stable<T: Flat + Copy>(cell: &Cell<T>) -> T {
    cell.get()
}

macro_rules! twins {
    ($($name:ident[$($generic:ident: [$($bound:tt)*]),*]($($parameter:ty),*) -> $result:ty = $builtin:expr;)*) => {$(
        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        pub struct $name {}

        impl $name {
            pub fn in_partial_code<$($generic: $($bound)*),*>(
                $(_: $parameter),*
            ) -> Callee<$result, Of<Self, 0, ($(PhantomData<$generic>,)*)>> {
                Callee::NEW
            }
        }

        impl<$($generic: $($bound)*),*> Has<0, ($(PhantomData<$generic>,)*)> for $name {
            fn info() -> &'static MethodInfo {
                crate::described(|| $builtin.info(stringify!($name), [$(<$parameter>::describe),*], <$result>::describe))
            }
        }
    )*};
}

twins! {
    load[C: ['static], T: [Flat]](usize) -> T = Builtin::Load(Mutability::Mutable, Some(type_name::<C>));
    load_stable[C: ['static], T: [Flat]](usize) -> T = Builtin::Load(Mutability::Stable, Some(type_name::<C>));
    load_immutable[T: [Flat]](usize) -> T = Builtin::Load(Mutability::Immutable, None);
    store[C: ['static], T: [Flat]](usize, T) -> () = Builtin::Store(Some(type_name::<C>));
    store_immutable[T: [Flat]](usize, T) -> () = Builtin::Store(None);
    initialize[T: [Flat]](usize, T) -> () = Builtin::Store(None);
    address_of[T: [?Sized + Reflect]](&'static T) -> usize = Builtin::Same;
    same_address[T: [Reflect]](&'static T, &'static T) -> bool = Builtin::SameAddress;
    reference[T: [Reflect]](usize) -> &'static T = Builtin::Same;
    slice[T: [Reflect]]((usize, usize)) -> &'static [T] = Builtin::Same;
    reinterpret[A: [Flat], B: [Flat]](A) -> B = Builtin::Reinterpret;
    stable[T: [Flat]](&'static Cell<T>) -> T = Builtin::Get(Mutability::Stable);
}
