//! Conversions between Rust's types and guest values.

mod collections;
pub(super) mod depth;
mod direct;
mod lists;
mod scalars;

pub(super) use direct::{MAX_SCALARS, Scalars, Sealed};
pub use lists::{FromValues, IntoValues, MultiValue, Variadic};
use perigord_runtime::Value as Raw;

use super::{AnyUserData, Coroutine, Engine, Error, Function, Result, Str, Table, UserData, Value};

/// A Rust type that becomes one guest value.
pub trait IntoValue {
    /// Converts it, for use in this engine.
    fn into_value(self, engine: &Engine) -> Result<Value>;

    /// Adds its raw form, if it has one that needs no engine and it has no destructor.
    #[doc(hidden)]
    #[inline(always)]
    fn add_scalar(&self, _: &mut Scalars) -> bool {
        false
    }
}

/// A Rust type that can be made from one guest value. Numbers and strings are never taken for each other.
pub trait FromValue: Sized {
    /// Converts it, or fails with [`Error::conversion`]. For a function's argument, one that fails may be tried twice.
    fn from_value(value: Value, engine: &Engine) -> Result<Self>;

    /// What [`FromValue::from_value`] would give, in the cases that need no handle.
    #[doc(hidden)]
    #[inline(always)]
    fn from_scalar(_: Raw, _: Sealed) -> Option<Self> {
        None
    }
}

impl IntoValue for Value {
    #[inline]
    fn into_value(self, _: &Engine) -> Result<Value> {
        Ok(self)
    }
}

impl IntoValue for &Value {
    #[inline]
    fn into_value(self, _: &Engine) -> Result<Value> {
        Ok(self.clone())
    }
}

impl FromValue for Value {
    #[inline]
    fn from_value(value: Value, _: &Engine) -> Result<Value> {
        Ok(value)
    }
}

macro_rules! handles {
    ($($type:ident: $variant:ident $otherwise:expr,)*) => {$(
        impl IntoValue for $type {
            #[inline]
            fn into_value(self, _: &Engine) -> Result<Value> {
                Ok(Value::$variant(self))
            }

            #[inline(always)]
            fn add_scalar(&self, scalars: &mut Scalars) -> bool {
                scalars.add_handle(&self.0)
            }
        }

        impl IntoValue for &$type {
            #[inline]
            fn into_value(self, _: &Engine) -> Result<Value> {
                Ok(Value::$variant(self.clone()))
            }

            #[inline(always)]
            fn add_scalar(&self, scalars: &mut Scalars) -> bool {
                scalars.add_handle(&self.0)
            }
        }

        impl FromValue for $type {
            #[inline]
            fn from_value(value: Value, engine: &Engine) -> Result<Self> {
                if let Value::$variant(handle) = value { Ok(handle) } else { $otherwise(value, engine) }
            }
        }
    )*};
}

fn expected<T>(name: &'static str) -> impl Fn(Value, &Engine) -> Result<T> {
    move |value, _| Err(Error::expected(name, &value))
}

/// See [`Builder::numbers_as_text`](super::Builder::numbers_as_text).
#[cold]
fn number_as_text(value: Value, engine: &Engine) -> Result<Str> {
    let (_locked, is_number) = (engine.state().lock(), matches!(value, Value::Integer(_) | Value::Number(_)));
    if is_number && engine.state().takes_numbers_as_text.get() {
        engine.create_string(engine.display(value)?)
    } else {
        expected("string")(value, engine)
    }
}

handles! {
    Str: String number_as_text,
    Table: Table expected("table"),
    Function: Function expected("function"),
    Coroutine: Coroutine expected("coroutine"),
    AnyUserData: UserData expected("userdata"),
}

impl<T: UserData> IntoValue for T {
    fn into_value(self, engine: &Engine) -> Result<Value> {
        engine.create_userdata(self).map(Value::UserData)
    }
}

/// None is nil.
impl<T: IntoValue> IntoValue for Option<T> {
    #[inline]
    fn into_value(self, engine: &Engine) -> Result<Value> {
        self.map_or(Ok(Value::Nil), |value| value.into_value(engine))
    }

    #[inline(always)]
    fn add_scalar(&self, scalars: &mut Scalars) -> bool {
        match self {
            Some(value) => value.add_scalar(scalars),
            None => scalars.add(scalars.nil),
        }
    }
}

impl<T: FromValue> FromValue for Option<T> {
    #[inline]
    fn from_value(value: Value, engine: &Engine) -> Result<Self> {
        if value.is_nil() { Ok(None) } else { T::from_value(value, engine).map(Some) }
    }

    #[inline(always)]
    fn from_scalar(raw: Raw, _: Sealed) -> Option<Self> {
        if raw.is_nil() { Some(None) } else { T::from_scalar(raw, Sealed).map(Some) }
    }
}
