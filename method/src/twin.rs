//! How a shadow learns which function a call means.
//!
//! Each function has a hidden *twin* with the same parameters. A shadow calls the twin in code that never runs, so rustc
//! resolves it just as it resolves the real call, and the answer is a *key* in the type that the twin returns. A
//! method's twin is named so that rustc's error for a missing one reads as a sentence.

use std::marker::PhantomData;
use std::ops::Deref;

use crate::MethodInfo;
use crate::shadow::Sym;

/// The type has a method with this name and these generic arguments. A free function is a type with the method 0.
pub trait Has<const NAME: u64, Generics> {
    fn info() -> &'static MethodInfo;
}

/// A key that names one function.
#[diagnostic::on_unimplemented(message = "this call lacks a bound that partial code needs, such as `'static`")]
pub trait Direct {
    fn info() -> &'static MethodInfo;
}

/// A key that names a trait's method, which this receiver implements.
pub trait Implemented<Receiver> {
    fn info() -> &'static MethodInfo;
}

/// A key that names a trait's method, on a receiver that may be a trait object.
pub trait Dispatched<Receiver: ?Sized> {
    fn info() -> &'static MethodInfo;
}

pub struct Of<Owner: ?Sized, const NAME: u64, Generics>(PhantomData<Generics>, PhantomData<Owner>);

impl<Owner: ?Sized + Has<NAME, Generics>, const NAME: u64, Generics> Direct for Of<Owner, NAME, Generics> {
    fn info() -> &'static MethodInfo {
        Owner::info()
    }
}

/// A call site's function, with the type of its result.
pub struct Resolved<Output>(pub(crate) &'static MethodInfo, PhantomData<Output>);

/// What a twin returns.
pub trait Answer {
    const NEW: Self;
}

pub struct Callee<Output, Key>(PhantomData<(Output, Key)>);

impl<Output, Key> Answer for Callee<Output, Key> {
    const NEW: Self = Callee(PhantomData);
}

impl<Output, Key> Callee<Output, Key> {
    #[inline(always)]
    pub fn on<Receiver: ?Sized>(self, _: Sym<Receiver>) -> Self {
        self
    }
}

impl<Output, Key: Direct> Callee<Output, Key> {
    #[inline(always)]
    pub fn __resolve(self) -> Resolved<Output> {
        Resolved(Key::info(), PhantomData)
    }
}

/// What the twin of a trait's `&self` method returns. It cannot name `Self`, or the trait would have no objects.
pub struct Dispatch<Output, Key>(PhantomData<(Output, Key)>);

impl<Output, Key> Answer for Dispatch<Output, Key> {
    const NEW: Self = Dispatch(PhantomData);
}

impl<Output, Key> Dispatch<Output, Key> {
    #[inline(always)]
    pub fn on<Receiver: ?Sized>(self, _: Sym<Receiver>) -> Site<Output, Key, Receiver> {
        Site(PhantomData, PhantomData)
    }
}

/// Derefs as the receiver does, so looking up `__resolve` finds the first type on the way that implements the trait.
pub struct Site<Output, Key, Receiver: ?Sized>(PhantomData<(Output, Key)>, PhantomData<Receiver>);

impl<Output, Key, Receiver: ?Sized + Deref> Deref for Site<Output, Key, Receiver> {
    type Target = Site<Output, Key, Receiver::Target>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &Site(PhantomData, PhantomData)
    }
}

impl<Output, Key: Implemented<Receiver>, Receiver> Site<Output, Key, Receiver> {
    #[inline(always)]
    pub fn __resolve(&self) -> Resolved<Output> {
        Resolved(Key::info(), PhantomData)
    }
}

/// Method lookup comes here only when the receiver has no size.
pub trait ResolveDispatched<Output> {
    fn __resolve(&self) -> Resolved<Output>;
}

impl<Output, Key: Dispatched<Receiver>, Receiver: ?Sized> ResolveDispatched<Output> for Site<Output, Key, Receiver> {
    #[inline(always)]
    fn __resolve(&self) -> Resolved<Output> {
        Resolved(Key::info(), PhantomData)
    }
}

/// What the twin of a `#[native]` method returns, so that a call fails to compile and cannot find another method.
pub struct PartialCodeCannotCallANativeMethod;

/// Stands in for the twin of a free function that has none, so that rustc's error names this type.
pub struct ThisFunctionNeedsThePartialOrBoundaryAttribute {}

/// Constant generic arguments, as types.
pub mod constant {
    macro_rules! markers {
        ($($name:ident $ty:ty)*) => {$(pub struct $name<const VALUE: $ty>;)*};
    }
    markers!(Bool bool Char char U8 u8 I8 i8 U16 u16 I16 i16 U32 u32 I32 i32 U64 u64 I64 i64 Usize usize Isize isize);
}
