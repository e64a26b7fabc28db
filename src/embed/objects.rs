//! What tables and host objects both can do, and the identity of any handle.

use std::ffi::c_void;

use perigord_runtime::{Value as Raw, Values};

use super::handle::Handle;
use super::{AnyUserData, AsyncCall, Coroutine, Engine, Error, FromValues, Function, IntoValue, IntoValues};
use super::{MultiValue, Result, Str, Table, Value};

/// The function of this name, and the arguments for it.
fn member(object: &Handle, name: &str, is_method: bool, arguments: impl IntoValues) -> Result<(Function, MultiValue)> {
    let engine = &object.engine;
    let function = match Table(object.clone()).get(name)? {
        Value::Function(Function(callee)) | Value::Table(Table(callee)) | Value::UserData(AnyUserData(callee)) => {
            callee
        }
        other => {
            return Err(Error::runtime(format_args!(
                "attempt to call a {} value (function '{name}')",
                other.type_name()
            )));
        }
    };
    let mut arguments = arguments.into_values(engine)?;
    // Without metatables, reading a method has bound it.
    if is_method && engine.state().open()?.embedded().has_open_classes() {
        arguments.insert(0, Value::Table(Table(object.clone())));
    }
    Ok((Function(function), arguments))
}

macro_rules! objects {
    ($($type:ident)*) => {$(
        impl $type {
            /// Calls it, as a script would.
            pub fn call<R: FromValues>(&self, arguments: impl IntoValues) -> Result<R> {
                Function(self.0.clone()).call(arguments)
            }

            /// Calls one of its methods, with itself as the receiver.
            pub fn call_method<R: FromValues>(&self, name: &str, arguments: impl IntoValues) -> Result<R> {
                member(&self.0, name, true, arguments).and_then(|(method, arguments)| method.call(arguments))
            }

            /// Calls one of its functions, with no receiver.
            pub fn call_function<R: FromValues>(&self, name: &str, arguments: impl IntoValues) -> Result<R> {
                member(&self.0, name, false, arguments).and_then(|(function, arguments)| function.call(arguments))
            }

            /// [`Self::call`], as for [`Function::call_async`].
            pub fn call_async<R: FromValues>(&self, arguments: impl IntoValues) -> AsyncCall<R> {
                Function(self.0.clone()).call_async(arguments)
            }

            /// [`Self::call_method`], as for [`Function::call_async`].
            pub fn call_async_method<R: FromValues>(&self, name: &str, arguments: impl IntoValues) -> AsyncCall<R> {
                AsyncCall::or_error(member(&self.0, name, true, arguments).map(|(it, given)| it.call_async(given)))
            }

            /// [`Self::call_function`], as for [`Function::call_async`].
            pub fn call_async_function<R: FromValues>(&self, name: &str, arguments: impl IntoValues) -> AsyncCall<R> {
                AsyncCall::or_error(member(&self.0, name, false, arguments).map(|(it, given)| it.call_async(given)))
            }
        }
    )*};
}

objects!(Table AnyUserData);

macro_rules! identities {
    ($($type:ident)*) => {$(
        impl $type {
            /// Its identity, as a key for a map. No other live object has the same. It is null once the engine has gone.
            pub fn to_pointer(&self) -> *const c_void {
                std::ptr::without_provenance(self.0.address().unwrap_or(0) as usize)
            }
        }
    )*};
}

identities!(Str Table Function Coroutine AnyUserData);

impl Value {
    /// The identity of what it refers to, or the address of a light userdata. It is null for nil, booleans and numbers.
    pub fn to_pointer(&self) -> *const c_void {
        match *self {
            Value::LightUserData(address) => std::ptr::with_exposed_provenance(address),
            _ => std::ptr::without_provenance(self.handle().and_then(Handle::address).unwrap_or(0) as usize),
        }
    }
}

impl Engine {
    /// What the language's test for equality gives. It may run guest code.
    pub fn equals(&self, left: impl IntoValue, right: impl IntoValue) -> Result<bool> {
        let (left, right, thread) = (left.into_value(self)?, right.into_value(self)?, self.state().open()?);
        let (a, b) = (self.raw(&thread, &left)?, self.raw(&thread, &right)?);
        if left == right || a.as_float().is_some_and(|number| Some(number) == b.as_float()) {
            return Ok(true);
        }
        let equals = || thread.embedded().equals(&thread, a, b).map(|truth| Values::one(Raw::bool(truth)));
        Ok(self.run(&thread, equals)?.first().is_truthy())
    }
}
