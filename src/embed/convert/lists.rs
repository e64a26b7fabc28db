//! The arguments and results of calls: one value, a tuple, or any number.

use std::ops::{Deref, DerefMut};

use super::{Engine, FromValue, IntoValue, Raw, Result, Scalars, Sealed, Value};

/// Rust values that become a call's arguments or results: any [`IntoValue`], a tuple of them, or a [`Variadic`], which
/// may also end a tuple.
pub trait IntoValues: Sized {
    /// Converts them, for use in this engine.
    fn into_values(self, engine: &Engine) -> Result<MultiValue>;

    /// Lends them with no allocation. None of the host's code runs after `body`.
    #[doc(hidden)]
    #[inline]
    fn with_values<R>(self, engine: &Engine, _: Sealed, body: impl FnOnce(&[Value]) -> Result<R>) -> Result<R> {
        body(&self.into_values(engine)?)
    }

    #[doc(hidden)]
    #[inline(always)]
    fn add_scalars(&self, _: &mut Scalars) -> bool {
        false
    }

    /// As the end of a tuple: one value, or else a list.
    #[doc(hidden)]
    #[inline]
    fn into_last(self, engine: &Engine, _: Sealed) -> Result<Result<Value, MultiValue>> {
        self.into_values(engine).map(Err)
    }
}

/// Rust values that can be made from a call's arguments or results, as for [`IntoValues`]. A missing value is nil, and
/// one that is left over is dropped.
pub trait FromValues: Sized {
    /// Takes as many values as it needs.
    fn from_values(values: &mut impl Iterator<Item = Value>, engine: &Engine) -> Result<Self>;

    #[doc(hidden)]
    #[inline(always)]
    fn from_scalars(_: &[Raw], _: Sealed) -> Option<Self> {
        None
    }
}

/// Any number of arguments or results of one type.
#[derive(Clone, Debug, PartialEq)]
pub struct Variadic<T>(pub Vec<T>);

/// Any number of values of any type.
pub type MultiValue = Variadic<Value>;

impl<T> Variadic<T> {
    /// No values.
    pub fn new() -> Self {
        Self::default()
    }
}

impl<T> Default for Variadic<T> {
    fn default() -> Self {
        Variadic(Vec::new())
    }
}

impl<T> Deref for Variadic<T> {
    type Target = Vec<T>;

    fn deref(&self) -> &Vec<T> {
        &self.0
    }
}

impl<T> DerefMut for Variadic<T> {
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }
}

impl<T> FromIterator<T> for Variadic<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Variadic(Vec::from_iter(values))
    }
}

impl<T> IntoIterator for Variadic<T> {
    type Item = T;
    type IntoIter = std::vec::IntoIter<T>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<T: IntoValue> IntoValues for Variadic<T> {
    fn into_values(self, engine: &Engine) -> Result<MultiValue> {
        self.into_iter().map(|value| value.into_value(engine)).collect()
    }
}

impl<T: FromValue> FromValues for Variadic<T> {
    fn from_values(values: &mut impl Iterator<Item = Value>, engine: &Engine) -> Result<Self> {
        values.map(|value| T::from_value(value, engine)).collect()
    }
}

impl<T: IntoValue> IntoValues for T {
    fn into_values(self, engine: &Engine) -> Result<MultiValue> {
        Ok(Variadic(vec![self.into_value(engine)?]))
    }

    #[inline(always)]
    fn with_values<R>(self, engine: &Engine, _: Sealed, body: impl FnOnce(&[Value]) -> Result<R>) -> Result<R> {
        body(&[self.into_value(engine)?])
    }

    #[inline(always)]
    fn add_scalars(&self, scalars: &mut Scalars) -> bool {
        self.add_scalar(scalars)
    }

    #[inline(always)]
    fn into_last(self, engine: &Engine, _: Sealed) -> Result<Result<Value, MultiValue>> {
        self.into_value(engine).map(Ok)
    }
}

impl<T: FromValue> FromValues for T {
    #[inline(always)]
    fn from_values(values: &mut impl Iterator<Item = Value>, engine: &Engine) -> Result<T> {
        T::from_value(values.next().unwrap_or_default(), engine)
    }

    #[inline(always)]
    fn from_scalars(raw: &[Raw], _: Sealed) -> Option<Self> {
        T::from_scalar(raw.first().copied().unwrap_or(Raw::NIL), Sealed)
    }
}

/// Lua's habit for a failure that is no error: the value, or nil and the reason.
impl<T: IntoValue, E: IntoValue> IntoValues for Result<T, E> {
    fn into_values(self, engine: &Engine) -> Result<MultiValue> {
        self.map_or_else(|reason| (Value::Nil, reason).into_values(engine), |value| value.into_values(engine))
    }
}

/// True, or nil and the reason.
impl<E: IntoValue> IntoValues for Result<(), E> {
    fn into_values(self, engine: &Engine) -> Result<MultiValue> {
        self.map(|()| true).into_values(engine)
    }
}

impl IntoValues for () {
    #[inline]
    fn into_values(self, _: &Engine) -> Result<MultiValue> {
        Ok(MultiValue::default())
    }

    #[inline(always)]
    fn add_scalars(&self, _: &mut Scalars) -> bool {
        true
    }
}

impl FromValues for () {
    #[inline]
    fn from_values(_: &mut impl Iterator<Item = Value>, _: &Engine) -> Result<()> {
        Ok(())
    }

    #[inline(always)]
    fn from_scalars(_: &[Raw], _: Sealed) -> Option<Self> {
        Some(())
    }
}

macro_rules! tuples {
    ($(($($type:ident $name:ident)*))*) => {$(
        impl<$($type: IntoValue,)* Last: IntoValues> IntoValues for ($($type,)* Last,) {
            fn into_values(self, engine: &Engine) -> Result<MultiValue> {
                let ($($name,)* last,) = self;
                let first: [Value; _] = [$($name.into_value(engine)?),*];
                Ok(first.into_iter().chain(last.into_values(engine)?).collect())
            }

            #[inline(always)]
            fn with_values<R>(self, engine: &Engine, _: Sealed, body: impl FnOnce(&[Value]) -> Result<R>) -> Result<R> {
                let ($($name,)* last,) = self;
                $(let $name = $name.into_value(engine)?;)*
                match last.into_last(engine, Sealed)? {
                    Ok(last) => body(&[$($name,)* last]),
                    Err(rest) => body(&[$($name),*].into_iter().chain(rest).collect::<Vec<Value>>()),
                }
            }

            #[inline(always)]
            fn add_scalars(&self, scalars: &mut Scalars) -> bool {
                let ($($name,)* last,) = self;
                $($name.add_scalar(scalars) &&)* last.add_scalars(scalars)
            }
        }

        impl<$($type: FromValue,)* Last: FromValues> FromValues for ($($type,)* Last,) {
            #[inline(always)]
            fn from_values(values: &mut impl Iterator<Item = Value>, engine: &Engine) -> Result<Self> {
                Ok(($($type::from_values(values, engine)?,)* Last::from_values(values, engine)?,))
            }

            #[inline(always)]
            fn from_scalars(raw: &[Raw], _: Sealed) -> Option<Self> {
                $(let ($name, raw) = ($type::from_scalars(raw, Sealed)?, raw.get(1..).unwrap_or_default());)*
                Some(($($name,)* Last::from_scalars(raw, Sealed)?,))
            }
        }
    )*};
}

tuples! {
    ()
    (A a)
    (A a B b)
    (A a B b C c)
    (A a B b C c D d)
    (A a B b C c D d E e)
    (A a B b C c D d E e F f)
    (A a B b C c D d E e F f G g)
    (A a B b C c D d E e F f G g H h)
    (A a B b C c D d E e F f G g H h I i)
    (A a B b C c D d E e F f G g H h I i J j)
    (A a B b C c D d E e F f G g H h I i J j K k)
}
