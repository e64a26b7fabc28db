//! What is known about an option, and the macro that declares a group of them.

use super::OptionError;

/// Who an option is for. `--help` shows more of them at each level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Category {
    /// For anyone who runs a program.
    User,
    /// For tuning.
    Expert,
    /// For those who work on a language or on the compiler.
    Debug,
}

/// Whether an option may change between releases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stability {
    /// Its name and meaning stay.
    Stable,
    /// It may change or go.
    Experimental,
}

/// The declaration of one option.
#[derive(Debug)]
pub struct Descriptor {
    /// The full name, such as `engine.OSR`.
    pub name: &'static str,
    /// What stands for the value in a usage line, such as `N`.
    pub value_type: &'static str,
    /// Who it is for.
    pub category: Category,
    /// Whether it may change.
    pub stability: Stability,
    /// What to use in its place, if it is deprecated.
    pub deprecation: Option<&'static str>,
    /// Its name for `--param`, if it has one.
    pub param: Option<&'static str>,
    #[doc(hidden)]
    pub doc: &'static str,
    #[doc(hidden)]
    pub bare: Option<&'static str>,
    #[doc(hidden)]
    pub show_default: fn() -> String,
    #[doc(hidden)]
    pub show_accepted: fn() -> String,
}

impl Descriptor {
    /// What the option does, on one line.
    pub fn help(&self) -> &'static str {
        self.doc.trim()
    }

    /// The default, as text.
    pub fn default_value(&self) -> String {
        (self.show_default)()
    }

    /// The values that it takes, in words.
    pub fn accepted(&self) -> String {
        (self.show_accepted)()
    }

    /// Whether it can be given with no value.
    pub fn is_switch(&self) -> bool {
        self.bare.is_some()
    }
}

/// A struct of options that share a prefix. [`option_group!`](crate::option_group) implements it.
pub trait OptionGroup: Default {
    /// One descriptor for each field.
    const DESCRIPTORS: &'static [Descriptor];

    /// Stores a value, unless the option does not accept it.
    #[doc(hidden)]
    fn store(&mut self, name: &str, text: &str) -> bool;

    /// The descriptor of the option with this full name.
    fn descriptor(name: &str) -> Option<&'static Descriptor> {
        Self::DESCRIPTORS.iter().find(|descriptor| descriptor.name == name)
    }

    /// Sets the option with this full name. No value means true, for a boolean.
    fn set(&mut self, name: &str, value: Option<&str>) -> Result<&'static Descriptor, OptionError> {
        let descriptor = Self::descriptor(name)
            .ok_or_else(|| OptionError::unknown(name, Self::DESCRIPTORS.iter().map(|descriptor| descriptor.name)))?;
        let (name, accepted) = (descriptor.name, descriptor.show_accepted);
        match value.or(descriptor.bare) {
            None => Err(OptionError::MissingValue { name: name.to_owned(), accepted: accepted() }),
            Some(text) if self.store(name, text) => Ok(descriptor),
            Some(text) => {
                Err(OptionError::BadValue { name: name.to_owned(), value: text.to_owned(), accepted: accepted() })
            }
        }
    }
}

/// Declares a struct of options and its [`OptionGroup`](crate::options::OptionGroup) implementation.
///
/// An option's doc comment is its help. After the default come the category and the stability, and then, each
/// optional and in this order: the `range` of a number, a name for `--param`, and a `deprecated` message.
///
/// ```
/// use perigord_runtime::options::OptionGroup;
///
/// perigord_runtime::option_group! {
///     /// The options of a calculator.
///     pub struct CalculatorOptions in "calculator" {
///         /// Digits after the point.
///         Precision => precision: u32 = 6, User, Stable, range 1..=17;
///         /// Angles are in degrees.
///         Degrees => degrees: bool = false, Expert, Experimental, deprecated "call `radians` instead";
///     }
/// }
///
/// let mut options = CalculatorOptions::default();
/// options.set("calculator.Precision", Some("9")).unwrap();
/// assert_eq!(options.precision, 9);
/// assert!(options.set("calculator.Precision", Some("0")).is_err());
/// ```
#[macro_export]
macro_rules! option_group {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $group:ident in $prefix:literal {$(
            $(#[doc = $doc:literal])+
            $name:ident => $field:ident: $type:ty = $default:expr, $category:ident, $stability:ident
            $(, range $range:expr)? $(, param $param:literal)? $(, deprecated $deprecation:literal)?;
        )*}
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        $visibility struct $group {$(
            $(#[doc = $doc])+
            pub $field: $type,
        )*}

        impl ::core::default::Default for $group {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }

        impl $crate::options::OptionGroup for $group {
            const DESCRIPTORS: &'static [$crate::options::Descriptor] = &[$(
                $crate::options::Descriptor {
                    name: concat!($prefix, ".", stringify!($name)),
                    value_type: <$type as $crate::options::OptionValue>::PLACEHOLDER,
                    category: $crate::options::Category::$category,
                    stability: $crate::options::Stability::$stability,
                    deprecation: $crate::option_group!(@first $(Some($deprecation),)? None,),
                    param: $crate::option_group!(@first $(Some($param),)? None,),
                    doc: concat!($($doc),+),
                    bare: <$type as $crate::options::OptionValue>::BARE,
                    show_default: || <$type as $crate::options::OptionValue>::show(&$default),
                    show_accepted: || {
                        <$type as $crate::options::OptionValue>::accepted()
                            $(+ &$crate::options::describe_range::<$type>($range))?
                    },
                },
            )*];

            fn store(&mut self, name: &str, text: &str) -> bool {
                match name {
                    $(concat!($prefix, ".", stringify!($name)) => {
                        (text.is_empty() && <$type as $crate::options::OptionValue>::EMPTY_IS_DEFAULT)
                            .then_some($default)
                            .or(<$type as $crate::options::OptionValue>::parse(text))
                            $(.filter(|value| ::core::ops::RangeBounds::contains(&$range, value)))?
                            .map(|value| self.$field = value)
                            .is_some()
                    })*
                    _ => false,
                }
            }
        }
    };
    (@first $first:expr, $($rest:expr,)*) => { $first };
}
