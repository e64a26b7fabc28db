//! Conversions between guest values and the Rust types that `#[specialize]` cases take and return.

use perigord_macros::partial;
use perigord_method::Flat;

use crate::core::function::closure::Closure;
use crate::core::value::Value;
use crate::heap::header::HeapType;
use crate::heap::pointer::Gc;

/// A type that some guest values have.
#[partial]
pub trait FromValue: Flat + Sized {
    fn from_value(value: Value) -> Option<Self>;
}

/// A type whose values are all guest values.
#[partial]
pub trait IntoValue: Flat + Sized {
    fn into_value(value: Self) -> Value;
}

macro_rules! convert {
    ($($type:ty: $make:ident, $take:ident;)*) => {$(
        #[partial]
        impl $crate::FromValue for $type {
            #[inline(always)]
            fn from_value(value: Value) -> Option<Self> {
                value.$take()
            }
        }

        #[partial]
        impl $crate::IntoValue for $type {
            #[inline(always)]
            fn into_value(value: Self) -> Value {
                Value::$make(value)
            }
        }
    )*};
}

pub(crate) use convert;

convert! {
    bool: bool, as_bool;
    i64: int, as_int;
    f64: float, as_float;

    Gc<Closure>: function, as_function;
}

#[partial]
impl FromValue for Value {
    #[inline(always)]
    fn from_value(value: Value) -> Option<Self> {
        Some(value)
    }
}

#[partial]
impl IntoValue for Value {
    #[inline(always)]
    fn into_value(value: Self) -> Value {
        value
    }
}

#[partial]
impl<T: HeapType> FromValue for Gc<T> {
    #[inline(always)]
    fn from_value(value: Value) -> Option<Self> {
        value.as_host::<T>()
    }
}

#[partial]
impl<T: HeapType> IntoValue for Gc<T> {
    #[inline(always)]
    fn into_value(value: Self) -> Value {
        Value::host::<T>(value)
    }
}

/// An optional operand: nil, which is also what a missing argument reads as, or a `T`.
#[partial]
impl<T: FromValue + Copy> FromValue for Option<T> {
    #[inline(always)]
    fn from_value(value: Value) -> Option<Self> {
        if value.is_nil() { Some(None) } else { Some(Some(T::from_value(value)?)) }
    }
}
