//! Each option that shows a language's author what the compiler did.

use std::fs;

use crate::process::{Outcome, SYNC, Sandbox, lox};

/// Only `hot` is compiled, once, after `LAST_TIER`'s 100 calls. It inlines `twice` at two sites.
const PROGRAM: &str = "fun twice(x) {
  return x + x;
}
fun hot(i, text) {
  var mixed = i;
  if (i < 600) mixed = text + text;
  if (i < 5) mixed = nil;
  if (i > 20) mixed = twice(i);
  text = text + \"!\";
  return twice(1) and mixed;
}
for (var i = 0; i < 1000; i = i + 1) hot(i, \"a\");
hot(-700, \"a\");
";
const LAST_TIER: &str = "--engine.MultiTier=false --engine.LastTierCompilationThreshold=100 --engine.CompileOnly=hot";
/// A warning that [`PROGRAM`] earns, made into a failure.
const FAIL: &str = "--compiler.TreatPerformanceWarningsAsErrors=frame_merge";

fn run_program(options: &str, program: &str) -> Outcome {
    let outcome = lox(&format!("{SYNC} {LAST_TIER} {options}"), program);
    assert_eq!(outcome.status, Some(0), "{outcome:?}");
    outcome
}

fn run(options: &str) -> Outcome {
    run_program(options, PROGRAM)
}

#[track_caller]
fn line<'a>(text: &'a str, parts: &[&str]) -> &'a str {
    let found = text.lines().find(|line| parts.iter().all(|part| line.contains(part)));
    found.unwrap_or_else(|| panic!("no line with {parts:?} in\n{text}"))
}

fn numbers(line: &str) -> Vec<f64> {
    line.split_whitespace().filter_map(|word| word.parse().ok()).collect()
}

/// The sandbox after a run in it, and what the run said.
fn in_sandbox(options: &str) -> (Sandbox, Outcome) {
    let (sandbox, words) = (Sandbox::new().with("a.lox", PROGRAM), format!("{SYNC} {LAST_TIER} {options} a.lox"));
    let outcome = sandbox.run(&words.split_whitespace().collect::<Vec<_>>());
    (sandbox, outcome)
}

#[test]
fn nothing_is_shown_unless_asked_for() {
    assert_eq!(run("").summary(), (0, "", ""));
}

#[test]
fn inlining_is_traced_in_detail_and_counted() {
    line(&run("--compiler.TraceInlining").stderr, &["into hot (a.lox:4)", "Inlined", "frequency", "twice (a.lox:1)"]);
    let log = run("--compiler.LogInlinedTargets").stderr;
    assert_eq!(numbers(line(&log, &["twice (a.lox:1)"]))[0], 2.0 * run("").count("compilations") as f64);

    // `b` is explored and too large to inline, so its own call is only a detail.
    let chain = "fun c(x) { return x; } fun b(x) { return c(x) + c(x) * x * x; } fun hot(x) { return b(x); }
        for (var i = 0; i < 200; i = i + 1) hot(i);";
    let trace = |option| run_program(&format!("--compiler.InliningInliningBudget=1 {option}"), chain).stderr;
    assert!(!trace("--compiler.TraceInlining").contains("c (a.lox:1)"));
    line(&trace("--compiler.TraceInliningDetails"), &["c (a.lox:1)"]);
}

#[test]
fn expansions_are_traced_at_each_stage() {
    let methods = run("--compiler.TraceMethodExpansion").stderr;
    line(&methods, &["method expansion of hot (a.lox:4)", "after truffleTier"]);
    line(&methods, &["Add::numbers", "twice (a.lox:2)", "arithmetic.rs:"]);
    assert!(!methods.contains("peTier") && !methods.contains("node expansion"));

    let nodes = |stage| run(&format!("--compiler.TraceNodeExpansion={stage}")).stderr;
    line(&nodes("true"), &["Add [numbers]", "twice (a.lox:2)"]);
    line(&nodes("peTier"), &["Add [strings]", "hot (a.lox:9)"]);
    assert!(!nodes("peTier").contains("twice") && nodes("false").is_empty());
    let all = nodes("peTier,truffleTier,lowTier");
    let counts: Vec<_> = all.lines().filter(|line| line.contains("<graph>")).map(|line| numbers(line)[1]).collect();
    assert!(counts[0] > counts[1] && counts[1] != counts[2] && counts[2] > 0.0, "{all}");
}

#[test]
fn the_whole_of_an_expansion_tree_is_its_graph() {
    let trace = run("--compiler.TraceMethodExpansion --engine.TraceCompilation").stderr;
    let (whole, nodes) = (numbers(line(&trace, &["<graph>"])), numbers(line(&trace, &["compiled hot"]))[0]);
    let (subtree, without_position) = (whole[1], whole[8]);
    assert_eq!((subtree, without_position), (nodes, 0.0), "{trace}");
}

#[test]
fn expansions_are_added_up_at_exit() {
    let methods = run("--compiler.MethodExpansionStatistics=peTier,lowTier").stderr;
    line(&methods, &["method expansion statistics after peTier"]);
    line(&methods, &["method expansion statistics after lowTier"]);
    line(&methods, &["Add::strings"]);
    let nodes = run("--compiler.NodeExpansionStatistics").stderr;
    assert!(numbers(line(&nodes, &["Add [strings]"]))[0] >= 2.0, "{nodes}");
    line(&nodes, &["Add [numbers]"]);
}

#[test]
fn warnings_are_traced_by_kind_or_fail_the_compilation() {
    let merges = run("--compiler.TracePerformanceWarnings=frame_merge").stderr;
    line(&merges, &["performance warning (frame_merge): slot 3", "hot (a.lox:"]);
    line(&merges, &["    at ", ".rs:"]);
    assert!(!merges.contains("instanceof"));
    line(&run("--compiler.TracePerformanceWarnings=all").stderr, &["performance warning (instanceof)"]);
    assert_eq!(run("--compiler.TreatPerformanceWarningsAsErrors=call,store").stderr, "");

    let failed = lox(&format!("{SYNC} {LAST_TIER} {FAIL}"), PROGRAM);
    assert_eq!(failed.status, Some(255));
    line(&failed.stderr, &["the compilation of hot", "performance warning (frame_merge)"]);
    let refused = lox("--compiler.TracePerformanceWarnings=cal", "");
    assert!(refused.status == Some(2) && refused.stderr.contains("frame_merge"), "{refused:?}");
}

#[test]
fn a_failure_is_retried_with_dumps() {
    for options in ["Diagnose", "Silent --compiler.DiagnoseFailure"] {
        let (sandbox, outcome) = in_sandbox(&format!("{FAIL} --engine.CompilationFailureAction={options}"));
        let directory = line(&outcome.stderr, &["the dumps of"]).rsplit(' ').next().unwrap();
        let read = |name| fs::read_to_string(sandbox.0.path().join(directory).join(name)).unwrap();
        line(&read("failure.txt"), &["On the retry", "frame_merge"]);
        line(&read("retry.unfinished.txt"), &["; a.lox:9 "]);
    }
    let (sandbox, outcome) = in_sandbox(&format!("{FAIL} --engine.CompilationFailureAction=Silent"));
    assert_eq!((outcome.summary(), fs::read_dir(sandbox.0.path()).unwrap().count()), ((0, "", ""), 1));
}

#[test]
fn positions_are_kept_through_inlining_and_the_optimizer() {
    let dump = |options| {
        let (sandbox, _) = in_sandbox(&format!("--compiler.DumpDirectory=dumps {options}"));
        fs::read_to_string(sandbox.0.path().join("dumps/0001.optimized.txt")).unwrap()
    };
    line(&dump("--compiler.NodeSourcePositions"), &["float_add", "; a.lox:2 Add::numbers (", "arithmetic.rs:"]);
    assert!(!dump("").contains("arithmetic.rs"));
}

/// `hot` is compiled for its last 901 calls, and never leaves its code.
const COUNTED: &str = "fun join(text) { return text + text; }
fun hot(i, text) {
  if (i < 50) text = join(text);
  if (i > 70) text = join(text);
  if (i < 90 or i > 899) text = join(text);
}
for (var i = 0; i < 1000; i = i + 1) hot(i, \"a\");";

#[test]
fn branches_are_counted_hottest_first() {
    let report = |options| run_program(&format!("--compiler.InstrumentBranches {options}"), COUNTED).stdout;
    let (together, apart) = (report(""), report("--compiler.InstrumentBranchesPerInlineSite"));
    assert!(apart.lines().count() > together.lines().count() && !together.contains("a.lox"), "{together}{apart}");
    line(&apart, &[" 100 ", " 801 ", "both", "hot (a.lox:5)"]);
    line(&apart, &[" 901 ", "only true", "hot (a.lox:4)"]);
    line(&apart, &[" 901 ", "only false", "hot (a.lox:3)"]);
    line(&apart, &["never", "join (a.lox:1), inlined in hot (a.lox:3)"]);
    let runs: Vec<f64> = apart.lines().skip(2).map(|line| numbers(line)[..2].iter().sum()).collect();
    assert!(runs.is_sorted_by(|a, b| a >= b), "{apart}");

    let filtered = report("--compiler.InstrumentFilter=Add::");
    assert!(filtered.lines().count() > 2 && filtered.lines().skip(2).all(|line| line.contains("Add::")), "{filtered}");
    let small = report("--compiler.InstrumentationTableSize=1");
    assert_eq!(small.lines().count(), 4, "{small}");
    line(&small, &["had no counter", "InstrumentationTableSize"]);
}

#[test]
fn boundary_calls_are_counted() {
    let counts = |options| {
        let report = run_program(&format!("--compiler.InstrumentBoundaries {options}"), COUNTED).stdout;
        let calls = report.lines().filter(|line| line.contains("Str::concat from Add::strings"));
        calls.map(|line| numbers(line)[0]).collect::<Vec<_>>()
    };
    assert_eq!(counts(""), [1001.0]);
    assert_eq!(counts("--compiler.InstrumentBoundariesPerInlineSite"), [901.0, 100.0, 0.0]);
    assert_eq!(counts("--compiler.InstrumentFilter=~concat"), [0.0; 0]);
}

#[test]
fn a_boundary_with_a_graph_can_be_inlined() {
    // No cache follows so long a chain of classes, so Lox's own `look_up` does.
    let classes: String = (0..40).map(|level| format!("class C{} < C{level} {{}}\n", level + 1)).collect();
    let program = format!(
        "class C0 {{ m() {{ return 1; }} }} {classes} fun hot(o) {{ return o.m(); }}
        for (var i = 0; i < 200; i = i + 1) if (hot(C40()) != 1) nil();"
    );
    let report = |options| run_program(&format!("--compiler.InstrumentBoundaries {options}"), &program).stdout;
    line(&report(""), &["look_up from"]);
    let crossed = report("--compiler.InlineAcrossTruffleBoundary");
    assert!(!crossed.contains("look_up from") && crossed.contains("from look_up"), "{crossed}");
}

#[test]
fn debug_assertions_can_be_compiled() {
    let program = "fun make(x) { fun hot() { return x; } return hot; }
        for (var i = 0; i < 200; i = i + 1) make(i)();";
    let checks = |options| run_program(&format!("--compiler.InstrumentBranches {options}"), program).stdout;
    line(&checks("--compiler.ExcludeAssertions=false"), &["Closure::capture "]);
    assert!(!checks("").contains("Closure::capture "));
}

#[test]
fn method_graphs_are_kept_unless_the_cache_is_off() {
    let built = |options| {
        let options = format!("--engine.CompilationStatistics --engine.CompileOnly=hot,twice {options}");
        numbers(line(&run(&options).stderr, &["graphs of host methods built"]))[0]
    };
    assert!(built("--compiler.EncodedGraphCache=false") > built(""));
    assert!(built("--compiler.ParsePEGraphsWithAssumptions") > built(""));
}

#[test]
fn statistics_and_rebuilt_frames_are_reported() {
    let program = "fun twice(x) {\n return x + x; }\nfun hot(a, b) {\n return twice(a); }
        for (var i = 0; i < 200; i = i + 1) hot(i, 0);
        hot(\"a\", 2.5);";
    let statistics = run_program("--engine.CompilationStatistics", program).stderr;
    line(&statistics, &["installed in tier 2: 1"]);
    let operations = line(&statistics, &["graph operations emitted:", " FloatAdd=", " FloatSqrt=0"]);
    assert!(!operations.contains(" FloatAdd=0"), "{operations}");
    line(&statistics, &["discarded 1 of hot (a.lox:3): a guess failed in Add::"]);

    let frames = run_program("--engine.TraceDeoptimizeFrame", program).stderr;
    line(&frames, &["deoptimized a frame of hot (a.lox:3)"]);
    line(&frames, &["slot 1 = Str at"]);
    line(&frames, &["hot (a.lox:4) resumes in", ".rs:"]);
    line(&frames, &["slot 2 = 2.5"]);
    let short = run_program("--engine.TraceDeoptimizeFrame --compiler.TraceStackTraceLimit=1", program).stderr;
    assert_eq!(short.matches("resumes in").count(), 1, "{short}");
}
