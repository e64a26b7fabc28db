//! The macros of the embedding API. Their code names only `::perigord`.

mod definitions;
pub mod inlined;
pub mod methods;
mod partial_method;
pub mod userdata;

use syn::{Attribute, Ident, LitStr, Result};

/// What `#[userdata(…)]` says of a type, a field or a method.
#[derive(Default)]
struct Settings {
    skip: bool,
    get: bool,
    set: bool,
    name: Option<String>,
    operator: Option<Ident>,
}

impl Settings {
    /// `allowed` lists the words that mean something in this place.
    fn read(attributes: &[Attribute], allowed: &[&str]) -> Result<Settings> {
        let mut settings = Settings::default();
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("userdata")) {
            attribute.parse_nested_meta(|meta| {
                match allowed.iter().copied().find(|word| meta.path.is_ident(word)) {
                    Some("skip") => settings.skip = true,
                    Some("get") => settings.get = true,
                    Some("set") => settings.set = true,
                    Some("name") => settings.name = Some(meta.value()?.parse::<LitStr>()?.value()),
                    Some("operator") => settings.operator = Some(meta.value()?.parse()?),
                    _ => return Err(meta.error(format!("expected one of: {}", allowed.join(", ")))),
                }
                Ok(())
            })?;
        }
        Ok(settings)
    }

    fn name_or(&self, ident: &Ident) -> String {
        self.name.clone().unwrap_or_else(|| syn::ext::IdentExt::unraw(ident).to_string())
    }
}
