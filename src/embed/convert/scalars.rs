//! Booleans, numbers and text.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::{Engine, Error, FromValue, IntoValue, Raw, Result, Scalars, Sealed, Str, Value};

impl IntoValue for bool {
    #[inline]
    fn into_value(self, _: &Engine) -> Result<Value> {
        Ok(Value::Boolean(self))
    }

    #[inline(always)]
    fn add_scalar(&self, scalars: &mut Scalars) -> bool {
        scalars.add(Raw::bool(*self))
    }
}

/// Whether the language takes the value for true. In Lua and Lox only nil and false are false.
impl FromValue for bool {
    #[inline]
    fn from_value(value: Value, engine: &Engine) -> Result<bool> {
        if let Value::Boolean(truth) = value {
            return Ok(truth);
        }
        let thread = engine.state().open()?;
        let raw = match value {
            // Rounding keeps a number's sign, and keeps it from zero.
            Value::Integer(integer) if !engine.state().has_integers.get() => Raw::float(integer as f64),
            _ => engine.raw(&thread, &value)?,
        };
        Ok(thread.is_true(raw))
    }

    #[inline(always)]
    fn from_scalar(raw: Raw, _: Sealed) -> Option<Self> {
        raw.as_bool()
    }
}

#[cold]
fn out_of_range(number: &dyn std::fmt::Display, name: &str) -> Error {
    Error::conversion(format_args!("{number} is out of the range of {name}"))
}

/// The integer that a value which is not one stands for.
fn whole(value: Value) -> Result<i128> {
    match value {
        Value::Number(number) if number.fract() == 0.0 && number.abs() < i128::MAX as f64 => Ok(number as i128),
        Value::Number(_) => Err(Error::conversion("number has no integer representation")),
        other => Err(Error::expected("number", &other)),
    }
}

macro_rules! integers {
    ($($type:ident)*) => {$(
        /// One beyond the range of `i64` is an error.
        impl IntoValue for $type {
            #[inline]
            fn into_value(self, _: &Engine) -> Result<Value> {
                TryFrom::try_from(self).map(Value::Integer).map_err(|_| out_of_range(&self, "a guest's integers"))
            }

            #[inline(always)]
            fn add_scalar(&self, scalars: &mut Scalars) -> bool {
                scalars.has_integers && TryFrom::try_from(*self).is_ok_and(|integer| scalars.add(Raw::int(integer)))
            }
        }

        /// From an integer, or a float with an integer's value, that is in range.
        impl FromValue for $type {
            #[inline(always)]
            fn from_value(value: Value, _: &Engine) -> Result<Self> {
                let integer = match value {
                    Value::Integer(integer) => i128::from(integer),
                    other => whole(other)?,
                };
                TryFrom::try_from(integer).map_err(|_| out_of_range(&{ integer }, stringify!($type)))
            }

            #[inline(always)]
            fn from_scalar(raw: Raw, _: Sealed) -> Option<Self> {
                TryFrom::try_from(raw.as_int()?).ok()
            }
        }
    )*};
}

integers!(i8 u8 i16 u16 i32 u32 i64 u64 i128 u128 isize usize);

macro_rules! floats {
    ($($type:ident)*) => {$(
        impl IntoValue for $type {
            #[inline]
            fn into_value(self, _: &Engine) -> Result<Value> {
                Ok(Value::Number(self.into()))
            }

            #[inline(always)]
            fn add_scalar(&self, scalars: &mut Scalars) -> bool {
                scalars.add(Raw::float((*self).into()))
            }
        }

        impl FromValue for $type {
            #[inline(always)]
            fn from_value(value: Value, _: &Engine) -> Result<Self> {
                match value {
                    Value::Number(number) => Ok(number as $type),
                    Value::Integer(integer) => Ok(integer as $type),
                    other => Err(Error::expected("number", &other)),
                }
            }

            #[inline(always)]
            fn from_scalar(raw: Raw, _: Sealed) -> Option<Self> {
                raw.as_float().map(|number| number as $type).or(raw.as_int().map(|integer| integer as $type))
            }
        }
    )*};
}

floats!(f32 f64);

macro_rules! into_string {
    ($bytes:ident: $($type:ty),*) => {$(
        impl IntoValue for $type {
            fn into_value(self, engine: &Engine) -> Result<Value> {
                engine.create_string($bytes(&self)).map(Value::String)
            }

            #[inline(always)]
            fn add_scalar(&self, scalars: &mut Scalars) -> bool {
                scalars.add_string($bytes(self))
            }
        }
    )*};
}

fn of_text(text: &impl AsRef<str>) -> &[u8] {
    text.as_ref().as_bytes()
}

fn of_name(name: &impl AsRef<OsStr>) -> &[u8] {
    name.as_ref().as_encoded_bytes()
}

into_string!(of_text: &str, String, &String, Box<str>, Cow<'_, str>);
into_string!(of_name: &OsStr, OsString, &Path, PathBuf);

impl IntoValue for char {
    fn into_value(self, engine: &Engine) -> Result<Value> {
        self.to_string().into_value(engine)
    }
}

/// From a string that is UTF-8. [`Str`] takes any.
impl FromValue for String {
    fn from_value(value: Value, engine: &Engine) -> Result<String> {
        Str::from_value(value, engine)?.to_str()
    }
}

impl FromValue for Box<str> {
    fn from_value(value: Value, engine: &Engine) -> Result<Self> {
        String::from_value(value, engine).map(Into::into)
    }
}

impl FromValue for char {
    fn from_value(value: Value, engine: &Engine) -> Result<char> {
        String::from_value(value, engine)?.parse().map_err(|_| Error::conversion("one character expected"))
    }
}

impl FromValue for OsString {
    fn from_value(value: Value, engine: &Engine) -> Result<OsString> {
        #[cfg(unix)]
        return Str::from_value(value, engine)?.to_bytes().map(std::os::unix::ffi::OsStringExt::from_vec);
        #[cfg(windows)]
        String::from_value(value, engine).map(Into::into)
    }
}

impl FromValue for PathBuf {
    fn from_value(value: Value, engine: &Engine) -> Result<PathBuf> {
        OsString::from_value(value, engine).map(Into::into)
    }
}
