//! The modules of this crate use each other only in the order that `lib.rs` gives.

use std::fs;
use std::path::Path;

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

/// The top-level modules that a file names, which is `depth` modules below the root.
fn uses(text: &str, depth: usize) -> Vec<String> {
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code: String = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let mut names = Vec::new();
    for root in ["crate::".to_owned(), "super::".repeat(depth)] {
        for rest in code.split(&root).skip(1) {
            let paths =
                rest.strip_prefix('{').map_or(vec![rest], |list| list.split(';').next().unwrap().split(',').collect());
            names.extend(paths.into_iter().filter_map(|path| words(path).next()).map(String::from));
        }
    }
    names
}

fn check(path: &Path, depth: usize, later: &[&str], faults: &mut Vec<String>) {
    if path.is_dir() {
        for inner in fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()) {
            check(&inner, depth + usize::from(!inner.ends_with("mod.rs")), later, faults);
        }
    } else if path.extension().is_some_and(|extension| extension == "rs") && !path.ends_with("tests.rs") {
        let names = uses(&fs::read_to_string(path).unwrap(), depth);
        let against = names.iter().filter(|name| later.contains(&name.as_str()));
        faults.extend(against.map(|name| format!("{} uses `{name}`", path.display())));
    }
}

#[test]
fn no_module_uses_a_later_one() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let overview = fs::read_to_string(root.join("lib.rs")).unwrap();
    let order: Vec<_> = overview.lines().filter_map(|line| line.strip_prefix("//! >")).flat_map(words).collect();
    let mut faults = Vec::new();
    for path in fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        match order.iter().position(|&module| module == name) {
            Some(place) => check(&path, 1, &order[place + 1..], &mut faults),
            None => assert_eq!(name, "lib", "give this module a place in the order in lib.rs"),
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn every_form_of_path_is_seen() {
    let text = "use crate::{a, b::C};\n// crate::x\nfn f() { crate::d::g(); super::super::e::h(); super::y(); }";
    assert_eq!(uses(text, 2), ["a", "b", "d", "e"]);
}
