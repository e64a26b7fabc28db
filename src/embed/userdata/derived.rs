//! What the code of the derive and of `#[methods]` names.

#![expect(unsafe_code, reason = "the macros vouch for offsets and for inlined methods")]

use perigord_runtime::host::{InlinedFunction, Plain};

use super::members::Receiver;
use super::{AnyUserData, Engine, Members, Result, Trace, Tracer, UserData};
pub use crate::embed::definitions::types::{Described, Of, Undescribed};
use crate::embed::{ClassDefinition, FromValue, Value};

/// Stands in for the inherent function that `#[methods]` defines.
pub trait NoMethods: Sized {
    fn __perigord_methods(_members: &mut Members<Self>) {}

    fn __perigord_define(_class: &mut ClassDefinition<'_>) {}
}

impl<T> NoMethods for T {}

/// Method lookup tries [`Traced`] on a field first, and [`Untraced`] on a reference to it.
pub struct Field<'a, T>(pub &'a T);

pub trait Traced {
    fn trace_field(&self, tracer: &mut Tracer<'_>);
}

impl<T: Trace> Traced for Field<'_, T> {
    fn trace_field(&self, tracer: &mut Tracer<'_>) {
        self.0.trace(tracer);
    }
}

pub trait Untraced {
    fn trace_field(&self, _tracer: &mut Tracer<'_>) {}
}

impl<T> Untraced for &Field<'_, T> {}

/// The argument for a parameter `&T` or `&mut T`.
pub struct Borrowed<T>(pub AnyUserData, std::marker::PhantomData<fn() -> T>);

impl<T: UserData> FromValue for Borrowed<T> {
    fn from_value(value: Value, engine: &Engine) -> Result<Self> {
        // So that a message has the type's own name, even before there is a value of it.
        engine.state().open().map(|_open| engine.kind_of::<T>(T::name()))?;
        Receiver::<T>::from_value(value, engine).map(|receiver| Borrowed(receiver.0, std::marker::PhantomData))
    }
}

/// The argument for a parameter `Option<&T>` or `Option<&mut T>`.
pub struct Optional<T>(pub Option<Borrowed<T>>);

impl<T: 'static> Optional<T> {
    pub fn borrow_scoped<R>(self, body: impl FnOnce(Option<&T>) -> R) -> Result<R> {
        let Some(object) = self.0 else { return Ok(body(None)) };
        object.0.borrow_scoped(|value| body(Some(value)))
    }

    pub fn borrow_mut_scoped<R>(self, body: impl FnOnce(Option<&mut T>) -> R) -> Result<R> {
        let Some(object) = self.0 else { return Ok(body(None)) };
        object.0.borrow_mut_scoped(|value| body(Some(value)))
    }
}

/// A type of field that compiled code reads and writes by itself.
pub trait PlainType: sealed::Sealed {
    const PLAIN: Plain;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! plain_types {
    ($($type:ident $plain:ident)*) => {$(
        impl sealed::Sealed for $type {}

        impl PlainType for $type {
            const PLAIN: Plain = Plain::$plain;
        }
    )*};
}

plain_types!(bool Bool f32 F32 f64 F64 i32 I32 u32 U32 i64 I64);

/// # Safety
/// A `T` has an `F` at this offset.
pub unsafe fn mark_plain<T, F: PlainType>(members: &mut Members<T>, name: &str, offset: usize) {
    // SAFETY: the caller's promise.
    unsafe { members.mark_plain(name, offset, F::PLAIN) };
}

/// # Safety
/// `F` takes the address of a `T` in place of the receiver, and changes that only if it `WRITES`.
pub unsafe fn mark_inlined<T, F: InlinedFunction + Default, const WRITES: bool>(members: &mut Members<T>, name: &str) {
    // SAFETY: the caller's promise.
    unsafe { members.mark_inlined::<F, WRITES>(name) };
}

/// A parameter that is a tuple takes an argument for each part.
pub fn parameters(parameters: Vec<(&str, Vec<String>)>) -> Vec<(String, String)> {
    let parts = |(name, types): (&str, Vec<String>)| -> Vec<_> {
        let part = |number| if types.len() == 1 { name.to_owned() } else { format!("{name}_{number}") };
        (1..).map(part).zip(types.iter().cloned()).collect()
    };
    parameters.into_iter().flat_map(parts).collect()
}
