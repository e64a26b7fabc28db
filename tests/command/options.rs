//! Each option of the engine has an effect that a user can see.

use crate::process::{Outcome, SYNC, Sandbox, lox};

/// Two hot functions. `twice` meets a string after it is compiled, and then `step` stops being constant.
const CALLS: &str = "var step = 1;
fun twice(x) { return x + x; }
fun next(x) { return x + step; }
fun outer(x) {
  return twice(x);
}
var sum = 0;
for (var i = 0; i < 10000; i = next(i)) sum = sum + outer(i);
print sum;
print outer(\"ab\");
step = 2;";

/// Runs [`CALLS`] with no replacement of loops, and checks its output.
fn calls(options: &str) -> Outcome {
    let outcome = lox(&format!("{SYNC} --engine.OSR=false {options}"), CALLS);
    assert_eq!((outcome.status, &*outcome.stdout), (Some(0), "99990000\nabab\n"), "{outcome:?}");
    outcome
}

/// The tiers in which a function was compiled, in order.
fn tiers(options: &str, function: &str) -> String {
    let trace = calls(&format!("--engine.TraceCompilation {options}")).stderr;
    let lines = trace.lines().filter(|line| line.starts_with(&format!("engine: compiled {function} (a.lox:")));
    lines.map(|line| &line.split_once(" tier ").unwrap().1[..1]).collect()
}

#[test]
fn nothing_is_traced_unless_asked_for() {
    let outcome = calls("");
    assert_eq!(outcome.stderr, "");
    assert!(outcome.count("compilations") > 0 && outcome.count("deoptimizations") > 0);
    assert!(outcome.count("invalidations") > 0 && outcome.count("failures") == 0);
}

#[test]
fn switches_and_thresholds_choose_the_tiers() {
    assert_eq!(tiers("", "next"), "12");
    assert_eq!(tiers("--engine.Compilation=false", "next"), "");
    assert_eq!(tiers("--engine.MultiTier=false", "next"), "2");
    assert_eq!(tiers("--engine.LastTierCompilationThreshold=20000", "next"), "1");
    let never = "--engine.FirstTierCompilationThreshold=20000 --engine.LastTierCompilationThreshold=30000";
    assert_eq!(tiers(never, "next"), "");
    assert!(tiers(&format!("{never} --engine.CompileImmediately"), "next").starts_with('1'));
}

#[test]
fn a_filter_chooses_the_functions() {
    let both = |options| ["next", "outer"].map(|function| tiers(options, function));
    assert_eq!(both("--engine.CompileOnly=nex"), ["12", ""]);
    assert_eq!(both("--engine.CompileOnly=~nex"), ["", "12"]);
}

#[test]
fn a_long_loop_is_replaced_at_its_threshold() {
    let is_replaced = |options| {
        let outcome =
            lox(&format!("{SYNC} --engine.TraceCompilation {options}"), "for (var i = 0; i < 5000; i = i + 1) {}");
        outcome.stderr.contains("compiled the loop at line 1 of <script>")
    };
    assert!(is_replaced(""));
    assert!(!is_replaced("--engine.OSR=false") && !is_replaced("--engine.OSRCompilationThreshold=6000"));
}

#[test]
fn short_loops_are_replaced_in_a_call_that_began_before_its_function_had_code() {
    let is_replaced = |passes: u32| {
        let program = format!(
            "fun f(outer) {{
               if (!outer) return;
               for (var i = 0; i < 300; i = i + 1) f(false);
               for (var i = 0; i < {passes}; i = i + 1)
                 for (var j = 0; j < 100; j = j + 1) {{}}
             }}
             f(true);"
        );
        let trace = lox(&format!("{SYNC} --engine.TraceCompilation"), &program).stderr;
        assert!(trace.contains("compiled f (a.lox:1)"), "{trace}");
        trace.contains("compiled the loop at line 5 of f")
    };
    assert!(is_replaced(100));
    assert!(!is_replaced(15), "a call that soon ends is not worth a compilation");
}

#[test]
fn background_compilation_ends_up_in_compiled_code() {
    // It runs until the trace shows code, however long that takes.
    use std::io::BufRead;
    let sandbox = Sandbox::new().with("a.lox", "while (true) {}");
    let mut command = sandbox.command();
    command.args(["--engine.BackgroundCompilation", "--engine.TraceCompilation", "a.lox"]);
    let mut child = command.stderr(std::process::Stdio::piped()).spawn().unwrap();
    let mut trace = std::io::BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let verdict = trace.find(|line| !line.starts_with("engine: evaluated"));
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(verdict.as_ref().is_some_and(|line| line.starts_with("engine: compiled the loop")), "{verdict:?}");
}

#[test]
fn transfers_and_assumptions_are_traced_with_the_guest_stack() {
    let transfers = calls("--engine.TraceTransferToInterpreter").stderr;
    assert!(transfers.contains("transfer from outer (a.lox:4)") && transfers.contains("<script>"), "{transfers}");
    let short = calls("--engine.TraceTransferToInterpreter --compiler.TraceStackTraceLimit=1").stderr;
    assert!(short.contains("transfer from outer") && !short.contains("<script>"), "{short}");
    let assumptions = calls("--engine.TraceAssumptions").stderr;
    assert!(assumptions.contains("next (a.lox:3)") && assumptions.contains("was constant changed"), "{assumptions}");
}

#[test]
fn stress_deoptimizes_without_discarding_and_a_seed_repeats() {
    let counts = |options| {
        let outcome = calls(options);
        (outcome.count("deoptimizations"), outcome.count("invalidations"))
    };
    let (calm, stressed) = (counts(""), counts("--engine.StressDeopt=5"));
    assert!(stressed.0 > calm.0 + 20 && stressed.1 == calm.1, "{calm:?} {stressed:?}");
    assert_eq!(counts("--engine.StressDeopt=5"), stressed);
}

#[test]
fn stress_collects_often() {
    let program = "class C {} var last; for (var i = 0; i < 10000; i = i + 1) last = C();";
    let collections = |options| lox(options, program).count("gc_collections");
    assert!(collections("") < 3 && collections("--engine.StressGC=50") > 20);
}

#[test]
fn statistics_are_written_after_an_error_and_an_unwritable_path_is_refused_at_once() {
    for (program, status) in [("nil();", 70), ("(", 65)] {
        let outcome = lox("", program);
        assert_eq!((outcome.status, outcome.count("bailouts")), (Some(status), 0));
    }
    let outcome = Sandbox::new().with("a.lox", "print 1;").run(&["--engine.StatisticsFile=no/such.json", "a.lox"]);
    assert!(outcome.status == Some(2) && outcome.stderr.starts_with("perigord: cannot write 'no/such.json': "));
}

#[test]
fn too_large_a_graph_is_a_bailout_and_not_a_failure() {
    let outcome = calls("--compiler.MaximumGraalGraphSize=1 --engine.TraceCompilation");
    assert!(outcome.count("bailouts") > 0 && outcome.count("bailouts") == outcome.count("compilations"));
    assert!(outcome.stderr.contains("gave up on next"), "{outcome:?}");
}

#[test]
fn a_function_ends_up_compiled_however_many_of_its_paths_come_late() {
    let arms = |arm: fn(usize) -> String| (0..60).map(arm).collect::<String>();
    let in_lox = format!(
        "fun f(op, x) {{ {} }}
         for (var op = 0; op < 60; op = op + 1) for (var i = 0; i < 600; i = i + 1) f(op, i);
         print f(59, 2);",
        arms(|arm| format!("if (op == {arm}) return x * {arm} + x - 3;\n"))
    );
    // Caution would compile the last statement, which never runs, into too large a graph.
    let in_lua = format!(
        "local function f(op, x) {} {} end
         for op = 0, 59 do for i = 1, 600 do f(op, i) end end
         print(f(59, 2))",
        arms(|arm| format!("if op == {arm} then return x * {arm} + x - 3 end\n")),
        "x.a = x.b + x[op] ".repeat(200)
    );
    let options = "--engine.OSR=false --engine.MultiTier=false --engine.LastTierCompilationThreshold=2 \
                   --engine.TraceCompilation --compiler.MaximumGraalGraphSize=6000";
    for (name, program, bailouts, discards) in [("a.lox", in_lox, 0, 24), ("a.lua", in_lua, 1, 49)] {
        let words: Vec<_> = SYNC.split(' ').chain(options.split_whitespace()).chain([name]).collect();
        let outcome = Sandbox::new().with(name, program).run(&words);
        let events = |event| outcome.stderr.matches(event).count();
        assert_eq!((&*outcome.stdout, events("gave up")), ("117\n", bailouts), "{name}");
        assert!(events("discarded f ") >= discards, "{name} should reach caution, or else the limit for a cycle");
        assert!(outcome.stderr.lines().last().is_some_and(|line| line.starts_with("engine: compiled f ")), "{name}");
    }
}

#[cfg(feature = "lua")]
#[test]
fn cautious_code_goes_on_through_cases_that_it_was_compiled_without() {
    let arms: String =
        (0..60).map(|arm| format!("if op == {arm} then return math.abs(x * {arm}) + #t + t.n end\n")).collect();
    let program = format!(
        "local function f(op, x, t) {arms} end
         local plain, sum = {{n = 1}}, 0
         local proxy = setmetatable({{}}, {{__len = function() return 2 end, __index = function() return 3 end}})
         for op = 0, 59 do for i = 1, 600 do f(op, i, plain) end end
         for op = 0, 59 do for i = 1, 10 do sum = sum + f(op, -0.5, proxy) end end
         print(sum)"
    );
    let options = "--engine.OSR=false --engine.MultiTier=false --engine.LastTierCompilationThreshold=2 \
                   --engine.TraceCompilation --compiler.Inlining=false a.lua";
    let words: Vec<_> = SYNC.split(' ').chain(options.split_whitespace()).collect();
    let outcome = Sandbox::new().with("a.lua", program).run(&words);
    assert_eq!(outcome.stdout, "11850.0\n");
    assert!(outcome.stderr.matches("discarded f ").count() < 40, "{}", outcome.stderr);
}

#[test]
fn inlining_is_traced_and_filtered() {
    let inlines = |options: &str| {
        let trace = calls(&format!("--compiler.TraceInlining {options}")).stderr;
        trace.lines().any(|line| line.contains("twice") && line.to_lowercase().contains(" inlined"))
    };
    assert!(inlines("") && inlines("--compiler.InlineOnly=twi") && inlines("--compiler.InliningPolicy=Greedy"));
    assert!(!inlines("--compiler.Inlining=false") && !inlines("--compiler.InlineOnly=~twi"));
    assert!(!inlines("--compiler.InliningPolicy=None --compiler.FirstTierInliningPolicy=None"));
}

#[test]
fn dumps_go_to_their_directory() {
    let sandbox = Sandbox::new().with("a.lox", CALLS);
    let words: Vec<_> = SYNC.split(' ').chain(["--compiler.DumpDirectory=new/dumps", "a.lox"]).collect();
    assert_eq!(sandbox.run(&words).status, Some(0));
    assert!(std::fs::read_dir(sandbox.0.path().join("new/dumps")).unwrap().count() > 2);
}
