//! Kinds of value that a language declares for itself. Each has a tag of its own and 64 bits, and is not on the heap.

use crate::core::value::Tag;

/// The most kinds that [`value_kinds!`](crate::value_kinds) takes.
pub const MAX_VALUE_KINDS: usize = (Tag::Str as u64 - Tag::Own0 as u64) as usize;

/// Declares all of a language's own kinds of value, in one place. Each is a struct around a `u64`, with
/// [`FromValue`](crate::FromValue) and [`IntoValue`](crate::IntoValue), so a case can take and return it.
///
/// ```
/// # use perigord_runtime::*;
/// value_kinds! {
///     pub struct Character;
///     /// An index into the table of names.
///     pub struct Symbol;
/// }
///
/// let value = Character::into_value(Character('x'.into()));
/// assert_eq!(Character::from_value(value), Some(Character(120)));
/// assert!(Symbol::from_value(value).is_none() && value.as_int().is_none());
/// ```
///
/// Tags are numbered within an invocation, so a second one in a crate is a compile error. Do not give one engine the kinds
/// of two crates.
///
/// ```compile_fail,E0428
/// # use perigord_runtime::*;
/// value_kinds! { pub struct Character; }
/// mod other {
///     perigord_runtime::value_kinds! { pub struct Keyword; }
/// }
/// # fn main() {}
/// ```
#[macro_export]
macro_rules! value_kinds {
    ($($(#[$attribute:meta])* $visibility:vis struct $name:ident;)*) => {
        $(
            $(#[$attribute])*
            #[derive(Clone, Copy, Debug, PartialEq, Eq, $crate::Flat)]
            #[flat(derived_eq)]
            #[perigord(crate = $crate)]
            $visibility struct $name(pub u64);
        )*

        // An exported macro is named at the crate's root, where a second would clash.
        #[doc(hidden)]
        #[macro_export]
        #[allow(non_local_definitions)]
        macro_rules! declare_all_value_kinds_in_one_invocation {
            () => {};
        }

        const _: () = {
            enum Number { $($name),* }
            $(
                #[$crate::partial(crate = $crate)]
                impl $crate::FromValue for $name {
                    #[inline(always)]
                    fn from_value(value: $crate::Value) -> Option<Self> {
                        let model = $crate::Value::of_kind::<{ Number::$name as usize }>(0);
                        if value.tag() == model.tag() { Some($name(value.payload())) } else { None }
                    }
                }

                #[$crate::partial(crate = $crate)]
                impl $crate::IntoValue for $name {
                    #[inline(always)]
                    fn into_value(value: Self) -> $crate::Value {
                        $crate::Value::of_kind::<{ Number::$name as usize }>(value.0)
                    }
                }
            )*
        };
    };
}
