//! What the language server calls each of Rust's types.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::ffi::OsString;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use super::Definitions;
use crate::embed::{AnyUserData, Coroutine, Error, Function, Str, Table, UserData, Value, Variadic};
use crate::embed::{UserDataOwned, UserDataRef, UserDataRefMut};

/// A type that [`Definitions`] can name. The derives call any other `any`.
pub trait ScriptType {
    /// Its name, such as `string[]`. It adds the classes that this mentions.
    fn script_type(definitions: &mut Definitions) -> String;
}

/// The same for arguments or results: any [`ScriptType`], a tuple of them, or a [`Variadic`].
pub trait ScriptTypes {
    /// The name of each. One that stands for any number ends in `...`.
    fn script_types(definitions: &mut Definitions) -> Vec<String>;
}

macro_rules! names {
    ($($name:literal: $($type:ty),*;)*) => {$($(
        impl ScriptType for $type {
            fn script_type(_: &mut Definitions) -> String {
                $name.to_owned()
            }
        }
    )*)*};
}

names! {
    "boolean": bool;
    "integer": i8, u8, i16, u16, i32, u32, i64, u64, i128, u128, isize, usize;
    "number": f32, f64;
    "string": char, &str, String, &String, Box<str>, Cow<'_, str>, Str, OsString, &Path, PathBuf;
    "table": Table, &Table;
    "function": Function, &Function;
    "thread": Coroutine;
    "userdata": AnyUserData;
    "any": Value, Error;
}

impl<T: UserData> ScriptType for T {
    fn script_type(definitions: &mut Definitions) -> String {
        definitions.class::<T>();
        T::name().to_owned()
    }
}

/// For a suffix.
fn enclosed<T: ScriptType>(definitions: &mut Definitions) -> String {
    let name = T::script_type(definitions);
    if name.ends_with('?') || name.contains('|') { format!("({name})") } else { name }
}

macro_rules! containers {
    ($([$($generics:tt)*] $type:ty: $pattern:literal $($part:ident)*;)*) => {$(
        impl<$($part: ScriptType,)* $($generics)*> ScriptType for $type {
            fn script_type(definitions: &mut Definitions) -> String {
                format!($pattern, $(enclosed::<$part>(definitions)),*)
            }
        }
    )*};
}

containers! {
    [] Option<T>: "{}?" T;
    [] Vec<T>: "{}[]" T;
    [] VecDeque<T>: "{}[]" T;
    [] &[T]: "{}[]" T;
    [] Box<[T]>: "{}[]" T;
    [const N: usize] [T; N]: "{}[]" T;
    [S] HashMap<K, V, S>: "table<{}, {}>" K V;
    [] BTreeMap<K, V>: "table<{}, {}>" K V;
    [S] HashSet<K, S>: "table<{}, true>" K;
    [] BTreeSet<K>: "table<{}, true>" K;
    [] UserDataRef<T>: "{}" T;
    [] UserDataRefMut<T>: "{}" T;
    [] UserDataOwned<T>: "{}" T;
}

impl<T: ScriptType> ScriptTypes for T {
    fn script_types(definitions: &mut Definitions) -> Vec<String> {
        vec![T::script_type(definitions)]
    }
}

impl<T: ScriptType> ScriptTypes for Variadic<T> {
    fn script_types(definitions: &mut Definitions) -> Vec<String> {
        vec![T::script_type(definitions) + "..."]
    }
}

impl<T: ScriptType, E: ScriptType> ScriptTypes for Result<T, E> {
    fn script_types(definitions: &mut Definitions) -> Vec<String> {
        <(Option<T>, Option<E>)>::script_types(definitions)
    }
}

impl ScriptTypes for () {
    fn script_types(_: &mut Definitions) -> Vec<String> {
        Vec::new()
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($type:ident)*) => {
        impl<$first: ScriptTypes, $($type: ScriptTypes),*> ScriptTypes for ($first, $($type,)*) {
            fn script_types(definitions: &mut Definitions) -> Vec<String> {
                [$first::script_types(definitions), $($type::script_types(definitions)),*].concat()
            }
        }
        tuples!($($type)*);
    };
}

tuples!(A B C D E F G H I J K L);

/// Method lookup tries [`Described`] on this first, and [`Undescribed`] on a reference to it.
pub struct Of<T>(pub PhantomData<T>);

#[doc(hidden)]
pub trait Described {
    fn describe(&self, definitions: &mut Definitions) -> Vec<String>;
}

impl<T: ScriptTypes> Described for Of<T> {
    fn describe(&self, definitions: &mut Definitions) -> Vec<String> {
        T::script_types(definitions)
    }
}

#[doc(hidden)]
pub trait Undescribed {
    fn describe(&self, _: &mut Definitions) -> Vec<String> {
        vec!["any".to_owned()]
    }
}

impl<T> Undescribed for &Of<T> {}
