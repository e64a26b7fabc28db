//! Lox programs give the same results however they are run.

use std::fs;

use crate::process::{SYNC, lox};

const EAGER: &str = "--engine.FirstTierCompilationThreshold=2 --engine.LastTierCompilationThreshold=6 \
                     --engine.OSRCompilationThreshold=20 --compiler.Verify";

fn check_in_each_mode(name: &str, program: &str, stdout: &str, error: Option<&str>) {
    for options in [
        "--engine.Compilation=false".to_owned(),
        "--engine.CompilationFailureAction=ExitVM".to_owned(),
        format!("{SYNC} {EAGER}"),
        format!("{SYNC} {EAGER} --engine.Specialization=false"),
        format!("{SYNC} {EAGER} --engine.StressDeopt=7"),
        format!("{SYNC} {EAGER} --engine.StressGC=101"),
        format!("{SYNC} {EAGER} --engine.StressProfiles=3"),
    ] {
        let outcome = lox(&options, program);
        let expected = (Some(if error.is_some() { 70 } else { 0 }), stdout, error);
        assert_eq!((outcome.status, &*outcome.stdout, outcome.stderr.lines().next()), expected, "{name} {options}");
    }
}

/// Each program says in comments what it prints, and how it fails.
fn check_folder(folder: &str) {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<_> = paths.filter(|path| path.extension().is_some_and(|extension| extension == "lox")).collect();
    assert!(!paths.is_empty());
    for path in paths {
        let program = fs::read_to_string(&path).unwrap();
        let after = |marker| program.lines().filter_map(move |line| Some(line.split_once(marker)?.1));
        let stdout: String = after("// expect: ").flat_map(|line| [line, "\n"]).collect();
        check_in_each_mode(&path.to_string_lossy(), &program, &stdout, after("// expect runtime error: ").next());
    }
}

#[test]
fn the_examples_print_what_they_say() {
    check_folder("examples");
}

#[test]
fn broken_guesses_are_invisible() {
    check_folder("tests/command/programs");
}

#[test]
fn a_runtime_error_lists_the_calls_in_progress_even_if_they_were_inlined() {
    let program = "fun inner(x) {\n return -x;\n}\nclass C { outer(x) {\n return inner(x) + 1;\n} }\n\
                   for (var i = 0; i < 5000; i = i + 1) C().outer(i);\nC().outer(nil);";
    let trace = "Operand must be a number.\n[line 2] in inner()\n[line 5] in outer()\n[line 8] in script\n";
    for options in ["--engine.Compilation=false", SYNC] {
        assert_eq!(lox(options, program).summary(), (70, "", trace));
    }
}

#[test]
fn a_static_error_runs_nothing() {
    assert_eq!(
        lox("", "print 1;\nreturn;").summary(),
        (65, "", "[line 2] Error at 'return': Can't return from top-level code.\n")
    );
}

#[test]
fn recursion_goes_deep_and_then_is_a_guest_error() {
    let program = "fun depth(n) { if (n == 0) return 0; return 1 + depth(n - 1); } print depth(50000); depth(-1);";
    check_in_each_mode("recursion", program, "50000\n", Some("Stack overflow."));
    assert!(lox("", program).stderr.lines().count() < 50);
}

#[test]
fn long_chains_need_no_deep_stack() {
    let prelude = "class C { m() { return this; } } var c = C(); c.next = c; fun f() { return f; } var one = 1;";
    for (start, link, end, printed) in [
        ("print 0", " + one", ";", "100000"),
        ("print nil", " or nil", " or 7;", "7"),
        ("print c", ".next", ";", "C instance"),
        ("print c", ".m()", ";", "C instance"),
        ("print f", "()", ";", "<fn f>"),
        ("if (nil) {}", " else if (one < 0) {}", " else print 3;", "3"),
    ] {
        let outcome = lox(SYNC, format!("{prelude}{start}{}{end}", link.repeat(100_000)));
        assert_eq!(outcome.summary(), (0, &*format!("{printed}\n"), ""), "{link}");
    }
}

#[test]
fn the_deepest_tree_runs_at_the_bottom_of_the_stack() {
    let deep = format!("{}x{}", "(".repeat(190), format!("{})", " + x".repeat(40)).repeat(190));
    let program = format!(
        "fun deep(x) {{ return {deep}; }} fun dive(n) {{ if (n > 0) dive(n - 1); deep(1); }} dive(3000); print deep(1);"
    );
    assert_eq!(lox("--engine.Compilation=false", program).summary(), (0, "7601\n", ""));
    let outcome = lox("", format!("print {}1{};", "(".repeat(1000), ")".repeat(1000)));
    assert_eq!(outcome.summary(), (65, "", "[line 1] Error at '(': Can't nest more than 200 levels deep.\n"));
}

#[test]
fn a_value_cannot_be_changed_or_inherited_from() {
    let prelude = "value class P { init(x) { this.x = x; } move() { this.x = 1; } }";
    for (misuse, error) in [
        ("P(1).x = 2;", "Can't change a field of a value."),
        ("P(1).y = 2;", "Can't change a field of a value."),
        ("P(1).move();", "Can't change a field of a value."),
        ("P(1).init(2);", "Can't initialize a value again."),
        ("var init = P(1).init; init(2);", "Can't initialize a value again."),
        ("class Q < P {}", "Can't inherit from a value class."),
        ("P();", "Expected 1 arguments but got 0."),
    ] {
        check_in_each_mode(misuse, &format!("{prelude}{misuse}"), "", Some(error));
    }
}

#[test]
fn classes_of_unusual_sizes_fall_back_to_slower_lookups() {
    let each = |count, item: fn(usize) -> String| (0..count).map(item).collect::<Vec<_>>();
    let (long, arguments) = ("n".repeat(60), each(255, |i| i.to_string()).join(","));
    let [parameters, fields] =
        [each(255, |i| format!("p{i}")).join(","), each(200, |i| format!("this.f{i} = 1;")).concat()];
    for (declarations, one) in [
        (
            format!("class A {{ init() {{ this.{long}f = 1; }} {long}() {{ return this.{long}f; }} }}"),
            format!("A().{long}()"),
        ),
        (format!("class A {{ m({parameters}) {{ return p254 - p253; }} }}"), format!("A().m({arguments})")),
        (format!("class A {{ init() {{ {fields} }} m() {{ return this.f199; }} }}"), "A().m()".into()),
        (
            "class A { m() { return 1; } } for (var i = 0; i < 50; i = i + 1) { class B < A {} A = B; }".into(),
            "A().m()".into(),
        ),
    ] {
        let program =
            format!("{declarations} var sum = 0; for (var i = 0; i < 40; i = i + 1) sum = sum + {one}; print sum;");
        check_in_each_mode(&one, &program, "40\n", None);
    }
}
