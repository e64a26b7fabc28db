//! Runs the tests in `c`.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use crate::{ROOT, Workshop, printed};

pub const FILES: [&str; 6] = ["values", "objects", "calls", "coroutines", "debugging", "states"];

/// `lua` takes a script and its arguments.
#[track_caller]
pub fn passes(lua: &mut Command, file: &str, module: &Path) {
    let tests = std::fs::read_to_string(format!("{ROOT}/tests/c_api/c/{file}.c")).unwrap().matches("\nTEST(").count();
    assert_eq!(printed(lua.arg(format!("{ROOT}/tests/c_api/run.lua")).arg(module)), format!("{tests} passed\n"));
}

fn check(options: &str) {
    let shop = Workshop::new();
    let options = format!("{options} --engine.CompilationFailureAction=ExitVM");
    for file in FILES {
        passes(shop.perigord().env("PERIGORD_OPTIONS", &options), file, &shop.module(file, "tests.so", &[]));
    }
}

#[test]
fn by_default() {
    check("");
}

#[test]
fn compiled_at_once() {
    check("--engine.BackgroundCompilation=false --engine.CompileImmediately");
}

#[test]
fn under_stress_gc() {
    check("--engine.BackgroundCompilation=false --engine.StressGC=7");
}

#[test]
fn under_stress_deopt() {
    check("--engine.BackgroundCompilation=false --engine.CompileImmediately --engine.StressDeopt=1");
}

#[test]
#[ignore = "needs lua5.4 and liblua5.4-dev"]
fn puc_lua_passes_them_too_with_either_headers() {
    let shop = Workshop::new();
    for (file, headers) in FILES.into_iter().flat_map(|file| [(file, &[][..]), (file, &["-I/usr/include/lua5.4"])]) {
        passes(&mut shop.command("lua5.4"), file, &shop.module(file, "tests.so", headers));
    }
}

fn names_of_api(text: &str) -> BTreeSet<&str> {
    let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    words.filter(|word| ["lua_", "luaL_", "luaopen_"].iter().any(|prefix| word.starts_with(prefix))).collect()
}

#[test]
fn each_symbol_is_declared_and_tested() {
    let shop = Workshop::new();
    let exported = printed(shop.command("nm").args(["-D", "--defined-only", env!("CARGO_BIN_EXE_perigord")]));
    let modules = FILES.map(|file| shop.module(file, &format!("{file}.so"), &[]));
    let used = printed(shop.command("nm").args(["-D", "--undefined-only"]).args(modules));
    assert_eq!(names_of_api(&exported).symmetric_difference(&names_of_api(&used)).collect::<Vec<_>>(), [&""; 0]);
    assert_eq!(names_of_api(&exported).len(), 155);
}
