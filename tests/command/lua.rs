//! Lua scripts that check themselves, in the interpreter and under each kind of stress. PUC Lua passes them too,
//! but for that of the collector.

use crate::process::{SYNC, Sandbox};

const EAGER: &str = "--engine.FirstTierCompilationThreshold=2 --engine.LastTierCompilationThreshold=6 --engine.OSRCompilationThreshold=20";

fn check(script: &str) {
    let eager = format!("{SYNC} {EAGER}");
    check_with("--engine.Compilation=false", script);
    for stress in ["", "--engine.StressDeopt=1", "--engine.StressGC=997", "--engine.StressProfiles=1"] {
        check_with(&format!("{eager} {stress}"), script);
    }
}

fn check_with(options: &str, script: &str) {
    let words: Vec<_> = options.split_whitespace().chain(["a.lua"]).collect();
    assert_eq!(Sandbox::new().with("a.lua", script).run(&words).summary(), (0, "", ""), "{options}");
}

#[test]
fn stale_profiles_change_no_result() {
    let script = include_str!("../../lang-lua/tests/language/profiles.lua");
    check(script);
    // The first leads into a loop's old code, and the second into cautious code.
    check_with(&format!("{SYNC} --engine.OSRCompilationThreshold=100"), script);
    check_with(&format!("{SYNC} --engine.CompileImmediately --engine.MultiTier=false"), script);
}

#[test]
fn operators() {
    check(include_str!("../../lang-lua/tests/language/operators.lua"));
}

#[test]
fn control() {
    check(include_str!("../../lang-lua/tests/language/control.lua"));
}

#[test]
fn objects() {
    check(include_str!("../../lang-lua/tests/language/objects.lua"));
}

#[test]
fn inspection() {
    check(include_str!("../../lang-lua/tests/language/inspection.lua"));
}

#[test]
fn tables() {
    check(include_str!("../../lang-lua/tests/language/tables.lua"));
}

#[test]
fn patterns() {
    check(include_str!("../../lang-lua/tests/language/patterns.lua"));
}

#[test]
fn data() {
    check(include_str!("../../lang-lua/tests/language/data.lua"));
}

#[test]
fn lines() {
    check(include_str!("../../lang-lua/tests/language/lines.lua"));
}

#[test]
fn collector() {
    let script = include_str!("../../lang-lua/tests/language/collector.lua");
    check_with("--engine.Compilation=false", script);
    check_with(&format!("{SYNC} {EAGER}"), script);
    // Slices of random lengths say nothing of how many steps a cycle takes.
    let (changes, _) = script.split_once("-- A step does work").unwrap();
    check_with(&format!("{SYNC} {EAGER} --engine.StressGC=997"), changes);
}

#[test]
fn large_tables() {
    check_with(&format!("{SYNC} {EAGER}"), include_str!("../../lang-lua/tests/language/large.lua"));
}

#[test]
fn many_coroutines() {
    check(include_str!("../../lang-lua/tests/language/coroutines.lua"));
}

#[test]
fn a_chunk_of_each_dump_format_runs() {
    let samples: [&[u8]; 2] = [
        include_bytes!("../../lang-lua/src/syntax/sample.dump"),
        include_bytes!("../../lang-lua/src/syntax/sample-2.dump"),
    ];
    for sample in samples {
        let sandbox = Sandbox::new().with("sample", sample);
        let printed = "12,-13,6x2 7,-8,3x2 2,-3,1x2 b 1.0 2.0 closed 7 \t810\n";
        assert_eq!(sandbox.run(&["lua", "-e", "print(dofile 'sample')"]).summary(), (0, printed, ""));
    }
}
