//! C's `setlocale`, for the locales that every system has. `C.UTF-8` differs from `C` only in what a wide character is, which
//! nothing in Lua asks, so a locale is only a name.

/// All of the C library's, in the order in which it lists them.
const CATEGORIES: [&str; 12] = [
    "LC_CTYPE",
    "LC_NUMERIC",
    "LC_TIME",
    "LC_COLLATE",
    "LC_MONETARY",
    "LC_MESSAGES",
    "LC_PAPER",
    "LC_NAME",
    "LC_ADDRESS",
    "LC_TELEPHONE",
    "LC_MEASUREMENT",
    "LC_IDENTIFICATION",
];

/// The name of each category's locale, or none for `C`.
#[derive(Clone, Default)]
pub struct Locale([Option<Box<str>>; CATEGORIES.len()]);

impl Locale {
    /// The name of one category's locale, or else of them all.
    pub fn name(&self, only: Option<&str>) -> String {
        let names = CATEGORIES.iter().zip(&self.0).filter(|(category, _)| only.is_none_or(|only| only == **category));
        let names: Vec<_> = names.map(|(category, name)| (category, name.as_deref().unwrap_or("C"))).collect();
        if names.iter().all(|(_, name)| *name == names[0].1) {
            return names[0].1.to_owned();
        }
        names.iter().map(|(category, name)| format!("{category}={name}")).collect::<Vec<_>>().join(";")
    }

    /// The locale after a change of one category or of all, or none if there is no such locale.
    pub fn with(&self, only: Option<&str>, wanted: &str) -> Option<Locale> {
        let mut changed = self.clone();
        for (category, name) in CATEGORIES.iter().zip(&mut changed.0) {
            if only.is_some_and(|only| only != *category) {
                continue;
            }
            let wanted = match wanted {
                "" => from_environment(category),
                _ if only.is_none() && wanted.contains(';') => {
                    wanted.split(';').find_map(|part| part.strip_prefix(category)?.strip_prefix('='))?.to_owned()
                }
                _ => wanted.to_owned(),
            };
            *name = match wanted.strip_prefix("C.").map(str::to_ascii_lowercase).as_deref() {
                Some("utf-8" | "utf8") => Some(wanted.into()),
                None if wanted == "C" || wanted == "POSIX" => None,
                _ => return None,
            };
        }
        Some(changed)
    }
}

/// `C` stands in for a locale that does not exist here, since programs expect the user's own to be found.
fn from_environment(category: &str) -> String {
    let setting = ["LC_ALL", category, "LANG"].into_iter().filter_map(std::env::var_os).find(|name| !name.is_empty());
    let name = setting.and_then(|name| String::from_utf8(name.into_encoded_bytes()).ok());
    name.filter(|name| Locale::default().with(Some(category), name).is_some()).unwrap_or("C".into())
}
