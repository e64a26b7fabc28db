//! The twins of `From`, `TryFrom` and their mirror images, which every type has.

use std::marker::PhantomData;

use crate::builder::Builtin;
use crate::host::native;
use crate::twin::{Answer, Callee, Direct};
use crate::{Flat, MethodInfo, described};

pub struct Converts<From, To>(PhantomData<(From, To)>);

pub struct Tries<From, To>(PhantomData<(From, To)>);

impl<From: Flat + Into<To>, To: Flat> Direct for Converts<From, To> {
    fn info() -> &'static MethodInfo {
        described(|| Builtin::Convert(native(From::into)).info("from", [From::describe], To::describe))
    }
}

impl<From: Flat + TryInto<To, Error: Flat>, To: Flat> Direct for Tries<From, To> {
    fn info() -> &'static MethodInfo {
        described(|| {
            let result = <Result<To, From::Error> as crate::Reflect>::describe;
            Builtin::TryConvert(native(From::try_into)).info("try_from", [From::describe], result)
        })
    }
}

pub trait ConversionTwins: Sized {
    fn from_that_partial_code_can_call<T>(_: T) -> Callee<Self, Converts<T, Self>>
    where
        Self: From<T>,
    {
        Callee::NEW
    }

    fn into_that_partial_code_can_call<T>(self) -> Callee<T, Converts<Self, T>>
    where
        Self: Into<T>,
    {
        Callee::NEW
    }

    fn try_from_that_partial_code_can_call<T>(_: T) -> Callee<Result<Self, Self::Error>, Tries<T, Self>>
    where
        Self: TryFrom<T>,
    {
        Callee::NEW
    }

    fn try_into_that_partial_code_can_call<T>(self) -> Callee<Result<T, Self::Error>, Tries<Self, T>>
    where
        Self: TryInto<T>,
    {
        Callee::NEW
    }
}

impl<T> ConversionTwins for T {}
