//! Choosing functions by name, to find the one whose compilation goes wrong.

use super::OptionValue;

/// The text of the filter that admits everything.
const ALL: &str = "all";

/// Comma-separated parts of names. `~part` excludes, and exclusions alone admit everything else.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    included: Vec<String>,
    excluded: Vec<String>,
}

impl Filter {
    /// Whether the filter lets this name through.
    pub fn admits(&self, name: &str) -> bool {
        let occurs = |part: &String| name.contains(part.as_str());
        (self.included.is_empty() || self.included.iter().any(occurs)) && !self.excluded.iter().any(occurs)
    }
}

impl OptionValue for Filter {
    const PLACEHOLDER: &'static str = "NAME,~NAME,...";

    fn parse(text: &str) -> Option<Self> {
        let mut filter = Self::default();
        if text == ALL {
            return Some(filter);
        }
        for part in text.split(',').map(str::trim).filter(|part| !part.is_empty()) {
            match part.strip_prefix('~') {
                Some("") => return None,
                Some(excluded) => filter.excluded.push(excluded.to_owned()),
                None => filter.included.push(part.to_owned()),
            }
        }
        Some(filter)
    }

    fn show(&self) -> String {
        let excluded = self.excluded.iter().map(|part| format!("~{part}"));
        let parts: Vec<_> = self.included.iter().cloned().chain(excluded).collect();
        if parts.is_empty() { ALL.to_owned() } else { parts.join(",") }
    }

    fn accepted() -> String {
        "all, or comma-separated parts of names, with ~ before those to exclude".to_owned()
    }
}
