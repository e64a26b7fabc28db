//! The types that an option can have, and their text.

use std::fmt::Display;
use std::ops::{Bound, RangeBounds};
use std::path::PathBuf;

/// The type of an option's field.
pub trait OptionValue: Sized {
    /// What stands for the value in a usage line.
    const PLACEHOLDER: &'static str;
    /// The text that an option given with no value stands for.
    const BARE: Option<&'static str> = None;
    /// Whether an empty text stands for the option's default.
    const EMPTY_IS_DEFAULT: bool = false;

    /// The value that the text spells, if any.
    fn parse(text: &str) -> Option<Self>;
    /// The value as help shows it.
    fn show(&self) -> String;
    /// What `parse` accepts, in words that can follow "takes".
    fn accepted() -> String;
}

impl OptionValue for bool {
    const PLACEHOLDER: &'static str = "true|false";
    const BARE: Option<&'static str> = Some("true");

    fn parse(text: &str) -> Option<Self> {
        text.parse().ok()
    }

    fn show(&self) -> String {
        self.to_string()
    }

    fn accepted() -> String {
        "true or false".to_owned()
    }
}

macro_rules! whole_numbers {
    ($($type:ty: $accepted:literal,)*) => {$(
        impl OptionValue for $type {
            const PLACEHOLDER: &'static str = "N";

            fn parse(text: &str) -> Option<Self> {
                text.parse().ok()
            }

            fn show(&self) -> String {
                self.to_string()
            }

            fn accepted() -> String {
                $accepted.to_owned()
            }
        }
    )*};
}

whole_numbers! {
    u32: "a whole number below 2^32",
    u64: "a whole number below 2^64",
}

impl OptionValue for String {
    const PLACEHOLDER: &'static str = "TEXT";

    fn parse(text: &str) -> Option<Self> {
        Some(text.to_owned())
    }

    fn show(&self) -> String {
        self.clone()
    }

    fn accepted() -> String {
        "any text".to_owned()
    }
}

impl OptionValue for PathBuf {
    const PLACEHOLDER: &'static str = "PATH";

    fn parse(text: &str) -> Option<Self> {
        (!text.is_empty()).then(|| text.into())
    }

    fn show(&self) -> String {
        self.display().to_string()
    }

    fn accepted() -> String {
        "a path".to_owned()
    }
}

/// An option that is off until it is given a value. `off` lets the command line undo the environment.
impl<T: OptionValue> OptionValue for Option<T> {
    const PLACEHOLDER: &'static str = T::PLACEHOLDER;

    fn parse(text: &str) -> Option<Self> {
        if text == "off" { Some(None) } else { T::parse(text).map(Some) }
    }

    fn show(&self) -> String {
        self.as_ref().map_or_else(|| "off".to_owned(), T::show)
    }

    fn accepted() -> String {
        format!("off, or {}", T::accepted())
    }
}

/// The words that follow [`OptionValue::accepted`] for an option with a range.
pub fn describe_range<T: Display>(range: impl RangeBounds<T>) -> String {
    let lower = match range.start_bound() {
        Bound::Included(start) => format!(", at least {start}"),
        Bound::Excluded(start) => format!(", above {start}"),
        Bound::Unbounded => String::new(),
    };
    match range.end_bound() {
        Bound::Included(end) => format!("{lower}, at most {end}"),
        Bound::Excluded(end) => format!("{lower}, below {end}"),
        Bound::Unbounded => lower,
    }
}

/// Declares an enum whose variants' names are the values of an option. Their case does not matter, and an empty name
/// means the default.
#[macro_export]
macro_rules! option_choice {
    (
        $(#[$attribute:meta])*
        $visibility:vis enum $choice:ident { $($(#[$variant_attribute:meta])* $variant:ident,)+ }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $visibility enum $choice { $($(#[$variant_attribute])* $variant,)+ }

        impl $crate::options::OptionValue for $choice {
            const PLACEHOLDER: &'static str = "NAME";
            const EMPTY_IS_DEFAULT: bool = true;

            fn parse(text: &str) -> Option<Self> {
                [$((stringify!($variant), Self::$variant)),+]
                    .into_iter()
                    .find_map(|(name, variant)| name.eq_ignore_ascii_case(text).then_some(variant))
            }

            fn show(&self) -> String {
                format!("{self:?}")
            }

            fn accepted() -> String {
                format!("one of {}", [$(stringify!($variant)),+].join(", "))
            }
        }
    };
}
