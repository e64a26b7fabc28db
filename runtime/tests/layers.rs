//! The rules of this crate's source: its layers use each other in one order, and it knows no language.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

const LAYERS: [&str; 8] = ["system", "options", "heap", "core", "objects", "tiers", "instruments", "host"];
/// The modules that join the layers, each with the first layer that may name it.
const JOINTS: [(&str, &str); 3] = [("thread", "heap"), ("language", "core"), ("engine", "instruments")];
/// `#[macro_export]` puts these at the root.
const MACROS: [&str; 4] = ["heap_type", "option_choice", "option_group", "value_kinds"];

struct File {
    path: String,
    text: String,
}

impl File {
    fn new(path: &str, text: &str) -> File {
        File { path: path.into(), text: text.into() }
    }

    fn layer(&self) -> Option<usize> {
        rank(self.path.split('/').next()?)
    }

    /// Its lines without comments and tests, each with the type whose inherent impl it is in.
    fn code(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let text = if self.path.ends_with("tests.rs") {
            ""
        } else {
            self.text.split("#[cfg(test)]\nmod tests {").next().unwrap()
        };
        let mut owner = None;
        text.lines().map(|line| line.split("//").next().unwrap()).map(move |line| {
            if let Some(header) = line.strip_prefix("impl ") {
                owner = (!header.contains(" for ")).then(|| word(header));
            } else if line == "}" {
                owner = None;
            }
            (line, owner)
        })
    }
}

fn rank(module: &str) -> Option<usize> {
    LAYERS.iter().position(|&layer| layer == module)
}

fn word(text: &str) -> &str {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap()
}

/// What follows each occurrence of `prefix`.
fn after<'a>(line: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    line.match_indices(prefix).map(move |(start, _)| &line[start + prefix.len()..])
}

fn sources() -> Vec<File> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut files, mut folders) = (Vec::new(), vec![root.clone()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else {
                files.push(File::new(
                    &path.strip_prefix(&root).unwrap().to_str().unwrap().replace('\\', "/"),
                    &fs::read_to_string(&path).unwrap(),
                ));
            }
        }
    }
    files
}

/// The layer of each of the thread's fields, which is that of its type.
fn parts_of_thread(files: &[File]) -> BTreeMap<&str, usize> {
    let thread = files.iter().find(|file| file.path == "thread/mod.rs").unwrap();
    let imports: Vec<_> = thread.code().filter_map(|(line, _)| line.strip_prefix("use crate::")).collect();
    let fields = thread.code().filter_map(|(line, _)| line.strip_prefix("    pub(crate) ")?.split_once(": "));
    let layer =
        |of: &str| imports.iter().find(|import| import.contains(word(of))).and_then(|import| rank(word(import)));
    fields.filter_map(|(name, of)| Some((name, layer(of.trim_start_matches("RefCell<"))?))).collect()
}

/// The first layer that has a function of each name, for the names that some layer adds to an earlier layer's type.
fn added_methods(files: &[File]) -> BTreeMap<&str, usize> {
    let (mut types, mut first, mut added) = (BTreeMap::new(), BTreeMap::<&str, usize>::new(), BTreeSet::new());
    for file in files {
        for (line, _) in file.code() {
            after(line, "struct ").for_each(|name| _ = types.insert(word(name), file.layer()));
        }
    }
    for file in files {
        for (line, owner) in file.code() {
            for name in after(line, "fn ").map(word) {
                let layer = file.layer().unwrap_or(0);
                first.entry(name).and_modify(|known| *known = layer.min(*known)).or_insert(layer);
                added.extend(
                    owner.and_then(|owner| types.get(owner)).filter(|&&home| home != file.layer()).map(|_| name),
                );
            }
        }
    }
    first.retain(|name, _| added.contains(name));
    first
}

fn violations(files: &[File]) -> Vec<String> {
    let (parts, methods, mut found) = (parts_of_thread(files), added_methods(files), Vec::new());
    for (file, own) in files.iter().filter_map(|file| Some((file, file.layer()?))) {
        let mut report = |fault: &str, name: &str| found.push(format!("{}: {fault} `{name}`", file.path));
        for (line, owner) in file.code() {
            for module in after(&line.replace("$crate::", ""), "crate::").map(word) {
                let joint = JOINTS.iter().find(|joint| joint.0 == module);
                match rank(joint.map_or(module, |joint| joint.1)) {
                    Some(layer) if layer > own => report("imports from a later layer,", module),
                    None if !MACROS.contains(&module) => report("imports through lib.rs", module),
                    _ => {}
                }
            }
            let receivers = ["thread.", "thread()."].into_iter();
            let receivers = receivers.chain((owner == Some("Thread")).then_some("self."));
            let receivers = receivers.chain((owner == Some("Collector")).then_some("self.0."));
            for member in receivers.flat_map(|receiver| after(line, receiver)) {
                let (name, is_call) = (word(member), member[word(member).len()..].starts_with(['(', ':']));
                if (if is_call { &methods } else { &parts }).get(name).is_some_and(|&layer| layer > own) {
                    report("reaches a later layer through the thread's", name);
                }
            }
            for name in [
                "libc::",
                "windows_sys",
                "cfg(windows",
                "cfg(unix",
                "memmap2",
                "target_os",
                "target_arch",
                "target_env",
                "target_vendor",
                "asm!",
            ] {
                if own != 0 && line.contains(name) {
                    report("depends on the system by", name);
                }
            }
        }
    }
    found
}

#[test]
fn each_layer_uses_only_those_before_it() {
    assert_eq!(violations(&sources()), [""; 0]);
}

#[test]
fn each_way_around_the_order_is_found() {
    for (text, fault) in [
        ("use crate::objects::string::Str;", "imports from a later layer, `objects`"),
        ("use crate::language::Language;", "imports from a later layer, `language`"),
        ("use crate::Value;", "imports through lib.rs `Value`"),
        ("let _ = thread.jit.codes;", "reaches a later layer through the thread's `jit`"),
        ("impl Thread {\n    self.safepoint();\n}", "reaches a later layer through the thread's `safepoint`"),
        ("libc::getpid();", "depends on the system by `libc::`"),
    ] {
        let mut files = sources();
        files.push(File::new("heap/new.rs", text));
        assert!(violations(&files).contains(&format!("heap/new.rs: {fault}")), "{text}");
    }
}

#[test]
fn the_source_names_no_language() {
    for file in sources() {
        let text = file.text.to_lowercase();
        let words = text.split(|letter: char| !letter.is_alphanumeric());
        let named = words.chain(text.matches("__index")).chain(text.matches("__mode")).chain(text.matches("metatable"));
        for name in named {
            assert!(
                !["lua", "lox", "__index", "__mode", "metatable"].contains(&name),
                "{} speaks of {name}",
                file.path
            );
        }
    }
}
