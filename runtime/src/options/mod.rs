//! Parsing, `--help` and the reference page must never disagree about an option, so each is declared once.
//!
//! [`option_group!`](crate::option_group) turns a declaration into a struct of typed fields, which the engine reads
//! at no cost, and a table of [`Descriptor`]s, from which everything else is derived. A language declares its own
//! options with the same macro.

pub(crate) mod attachments;
pub(crate) mod compiler;
pub(crate) mod descriptor;
pub(crate) mod engine;
pub(crate) mod error;
pub(crate) mod filter;
pub(crate) mod grants;
pub(crate) mod limits;
pub(crate) mod sets;
pub(crate) mod threshold;
pub(crate) mod value;
pub(crate) mod witness;

#[cfg(test)]
mod tests;

use crate::options::attachments::Attachments;

pub use compiler::{CompilerOptions, InliningPolicy};
pub use descriptor::{Category, Descriptor, OptionGroup, Stability};
pub use engine::{CompilationFailureAction, EngineOptions};
pub use error::OptionError;
pub use filter::Filter;
pub use grants::Grants;
pub use sets::{Member, PerformanceWarning, Set, Stage};
pub use threshold::Threshold;
pub use value::OptionValue;
#[doc(hidden)]
pub use value::describe_range;
#[doc(hidden)]
pub use witness::StopWitness;

/// The environment variable whose words [`Options::set_from_environment`] reads.
pub const ENVIRONMENT_VARIABLE: &str = "PERIGORD_OPTIONS";

/// Every option of the engine and of its compiler.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Options {
    /// When to compile, and what to report.
    pub engine: EngineOptions,
    /// How to compile.
    pub compiler: CompilerOptions,
    /// What the guest may spend.
    pub limits: limits::Limits,
    /// What the guest is given. It is the language that reads this.
    pub grants: Grants,
    pub(crate) observers: Attachments,
    #[doc(hidden)]
    pub stop_witness: Option<StopWitness>,
}

impl Options {
    /// The descriptors of all options, in the order of their declaration.
    pub fn descriptors() -> impl Iterator<Item = &'static Descriptor> + Clone {
        EngineOptions::DESCRIPTORS.iter().chain(CompilerOptions::DESCRIPTORS)
    }

    /// The descriptor of the option with this full name, such as `engine.OSR`.
    pub fn descriptor(name: &str) -> Option<&'static Descriptor> {
        Self::descriptors().find(|descriptor| descriptor.name == name)
    }

    /// Sets the option with this full name from the text of its value.
    pub fn set(&mut self, name: &str, value: &str) -> Result<&'static Descriptor, OptionError> {
        self.assign(name, Some(value))
    }

    /// Sets an option from a word of a command line: `--engine.Name=value`, or `--engine.Name` for a true boolean.
    pub fn set_word(&mut self, word: &str) -> Result<&'static Descriptor, OptionError> {
        if let Some(setting) = word.strip_prefix("--param=") {
            return self.set_param(setting);
        }
        let setting = word.strip_prefix("--").ok_or_else(|| OptionError::NotAnOption { word: word.to_owned() })?;
        let (name, value) = split_setting(setting);
        self.assign(name, value)
    }

    /// Sets one of the limits that come from GCC by its name there, as in `max-inline-recursive-depth=4`.
    pub fn set_param(&mut self, setting: &str) -> Result<&'static Descriptor, OptionError> {
        let (name, value) = split_setting(setting);
        match Self::descriptors().find(|descriptor| descriptor.param == Some(name)) {
            Some(descriptor) => self.assign(descriptor.name, value),
            None => Err(OptionError::unknown(name, Self::descriptors().filter_map(|descriptor| descriptor.param))),
        }
    }

    /// Applies words in order, so that a later one wins. `--param` takes the word after it.
    ///
    /// Returns the options that were set, so that the caller can warn of deprecated ones.
    pub fn set_words(
        &mut self,
        words: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Vec<&'static Descriptor>, OptionError> {
        let mut words = words.into_iter();
        let mut set = Vec::new();
        while let Some(word) = words.next() {
            set.push(if word.as_ref() == "--param" {
                let setting = words.next().ok_or_else(|| OptionError::MissingValue {
                    name: "--param".to_owned(),
                    accepted: "NAME=VALUE".to_owned(),
                })?;
                self.set_param(setting.as_ref())?
            } else {
                self.set_word(word.as_ref())?
            });
        }
        Ok(set)
    }

    /// Applies the words of [`ENVIRONMENT_VARIABLE`], which white space separates.
    pub fn set_from_environment(&mut self) -> Result<Vec<&'static Descriptor>, OptionError> {
        let words = std::env::var_os(ENVIRONMENT_VARIABLE).unwrap_or_default();
        self.set_words(words.to_str().ok_or(OptionError::NotUnicode)?.split_whitespace())
    }

    fn assign(&mut self, name: &str, value: Option<&str>) -> Result<&'static Descriptor, OptionError> {
        if EngineOptions::descriptor(name).is_some() {
            self.engine.set(name, value)
        } else if CompilerOptions::descriptor(name).is_some() {
            self.compiler.set(name, value)
        } else {
            Err(OptionError::unknown(name, Self::descriptors().map(|descriptor| descriptor.name)))
        }
    }
}

fn split_setting(setting: &str) -> (&str, Option<&str>) {
    setting.split_once('=').map_or((setting, None), |(name, value)| (name, Some(value)))
}
