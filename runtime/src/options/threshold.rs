//! When a tier begins.

use super::OptionValue;

/// The calls and loop passes after which a function or a loop is compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threshold {
    /// As many as take the time that compiling it will.
    Auto,
    /// Exactly so many, at least 1.
    Count(u32),
}

impl Threshold {
    pub(crate) fn count(self) -> Option<u32> {
        match self {
            Threshold::Auto => None,
            Threshold::Count(count) => Some(count),
        }
    }
}

impl OptionValue for Threshold {
    const PLACEHOLDER: &'static str = "N";

    fn parse(text: &str) -> Option<Self> {
        if text == "auto" { Some(Self::Auto) } else { text.parse().ok().filter(|&count| count > 0).map(Self::Count) }
    }

    fn show(&self) -> String {
        self.count().map_or_else(|| "auto".to_owned(), |count| count.to_string())
    }

    fn accepted() -> String {
        format!("auto, or {}, at least 1", u32::accepted())
    }
}
