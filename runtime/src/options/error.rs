//! A mistyped option gets one line that says what to type instead.

use std::fmt;

/// Why an option could not be set.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OptionError {
    /// No option has this name.
    Unknown {
        /// The name as given.
        name: String,
        /// The most similar name that exists.
        nearest: Option<&'static str>,
    },
    /// The option does not take this value.
    BadValue {
        /// The option's full name.
        name: String,
        /// The value as given.
        value: String,
        /// What the option takes.
        accepted: String,
    },
    /// An option that is not a boolean came with no value.
    MissingValue {
        /// The option's full name.
        name: String,
        /// What the option takes.
        accepted: String,
    },
    /// A word does not start with `--`.
    NotAnOption {
        /// The word as given.
        word: String,
    },
    /// The words are not Unicode.
    NotUnicode,
}

impl OptionError {
    pub(super) fn unknown(name: &str, known: impl Iterator<Item = &'static str>) -> Self {
        // The prefix only breaks ties, so that `compiler.OSR` and plain `osr` both find `engine.OSR`.
        let unprefixed = |name: &str| name.rsplit('.').next().unwrap_or(name).to_ascii_lowercase();
        let wanted = unprefixed(name);
        let nearest = known.min_by_key(|candidate| {
            let short = unprefixed(candidate);
            let edits = strsim::damerau_levenshtein(&wanted, &short);
            let is_close = edits <= (wanted.len() / 4).max(1) || short.contains(&wanted);
            (!is_close, edits, strsim::levenshtein(name, candidate))
        });
        Self::Unknown { name: name.to_owned(), nearest }
    }
}

impl fmt::Display for OptionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown { name, nearest } => {
                write!(f, "unknown option '{}'", name.escape_debug())?;
                nearest.map_or(Ok(()), |nearest| write!(f, "; did you mean '{nearest}'?"))
            }
            Self::BadValue { name, value, accepted } => {
                write!(f, "bad value '{}' for '{name}', which takes {accepted}", value.escape_debug())
            }
            Self::MissingValue { name, accepted } => write!(f, "'{name}' needs a value: it takes {accepted}"),
            Self::NotAnOption { word } => {
                write!(f, "'{}' is not an option; write --engine.Name=value", word.escape_debug())
            }
            Self::NotUnicode => f.write_str("options must be valid UTF-8"),
        }
    }
}

impl std::error::Error for OptionError {}
