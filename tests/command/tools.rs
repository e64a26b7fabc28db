//! The profiler, the inspector, the dumps and the report, as the command gives them.

use std::fs;

use serde_json::Value;

use crate::process::{Outcome, SYNC, Sandbox};

/// `twice` is compiled for numbers, and then meets a string on line 3.
pub const DEOPTIMIZES: &str = "\
fun twice(x) {
  var unused = 1;
  return x + x;
}
fun outer(x) { return twice(x); }
var sum = 0;
for (var i = 0; i < 20000; i = i + 1) sum = sum + outer(i);
print outer(\"bon\");
";

/// It runs until it has certainly been sampled, and is compiled long before that.
const SPINS: &str = "\
fun inner(n) {
  for (var i = 0; i < n; i = i + 1) n = n - 0.5;
}
fun outer() { inner(3000); }
for (var i = 0; i < 4000; i = i + 1) outer();
var start = clock();
while (clock() - start < 0.3) outer();
";

pub fn run(sandbox: &Sandbox, words: &str) -> Outcome {
    let outcome = sandbox.run(&SYNC.split(' ').chain(words.split(' ')).collect::<Vec<_>>());
    assert_eq!(outcome.status, Some(0), "{outcome:?}");
    outcome
}

fn read(sandbox: &Sandbox, name: &str) -> String {
    fs::read_to_string(sandbox.0.path().join(name)).unwrap()
}

fn report_data(sandbox: &Sandbox) -> Value {
    let page = read(sandbox, "run.html");
    let (_, rest) = page.split_once("type=\"application/json\">").unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

#[test]
fn inspect_prints_the_same_tree_in_each_run() {
    let sandbox = Sandbox::new().with("a.lox", DEOPTIMIZES);
    let outcome = run(&sandbox, "--inspect a.lox");
    assert_eq!(outcome.summary(), run(&sandbox, "--inspect a.lox").summary());
    assert_eq!(outcome.stdout, "bonbon\n");
    assert!(outcome.stderr.contains("cases = numbers, strings\n"), "{}", outcome.stderr);
    let blame = "deoptimized in twice (a.lox:3): Add met something new";
    assert_eq!(outcome.stderr.contains(blame), perigord::compiler().is_some(), "{}", outcome.stderr);
}

#[cfg(feature = "lua")]
#[test]
fn a_lua_operator_shows_its_name_and_its_cases() {
    let sandbox =
        Sandbox::new().with("a.lua", "local function add(a, b)\n  return a + b\nend\nadd(1, 2) add(0.5, 0.5)");
    let text = run(&sandbox, "--inspect --report=run.html lua a.lua").stderr;
    assert!(text.contains("value: Add @2\n") && text.contains("cases = integers, floats\n"), "{text}");
    let report = report_data(&sandbox).to_string();
    assert!(report.contains("Add") && report.contains("integers, floats"), "{report}");
}

#[test]
fn the_profiler_sees_interpreted_compiled_and_inlined_frames() {
    let sandbox = Sandbox::new().with("a.lox", SPINS);
    for (mode, hottest) in [
        ("--engine.Compilation=false", "inner [interpreted]"),
        ("--compiler.Inlining=false", "inner [tier 2]"),
        ("--compiler.Inlining=true", "inner [inlined]"),
    ]
    .into_iter()
    .take(if perigord::compiler().is_some() { 3 } else { 1 })
    {
        let table = run(&sandbox, &format!("{mode} --cpu-profile=profile.json a.lox")).stderr;
        assert!(table.contains("| inner (a.lox:1)\n") && table.contains("| a.lox:2 in inner\n"), "{table}");
        let file: Value = serde_json::from_str(&read(&sandbox, "profile.json")).unwrap();
        let [stacks, weights] = ["samples", "weights"].map(|name| file["profiles"][0][name].as_array().unwrap());
        assert_eq!(stacks.len(), weights.len());
        let name = |frame: &Value| file["shared"]["frames"][frame.as_u64().unwrap() as usize]["name"].as_str().unwrap();
        let mut stacks = stacks.iter().map(|stack| stack.as_array().unwrap().iter().map(name).collect::<Vec<_>>());
        assert!(stacks.any(|it| it.len() == 3 && it[1].starts_with("outer ") && it[2] == hottest), "{mode}: {file}");
    }
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[test]
fn dumps_and_the_perf_map_name_the_compiled_code() {
    let sandbox = Sandbox::new().with("a.lox", DEOPTIMIZES);
    let words = ["--dump=out", "--perf-map", "--engine.CompileOnly=twice", "a.lox"];
    let child =
        sandbox.command().args(SYNC.split(' ')).args(words).stdout(std::process::Stdio::piped()).spawn().unwrap();
    let path = format!("/tmp/perf-{}.map", child.id());
    assert!(child.wait_with_output().unwrap().status.success());
    let map = fs::read_to_string(&path).unwrap();
    fs::remove_file(path).unwrap();
    let [address, size, name] = map.lines().next().unwrap().splitn(3, ' ').collect::<Vec<_>>()[..] else {
        panic!("{map}")
    };
    assert!([address, size].iter().all(|hex| u64::from_str_radix(hex, 16).is_ok_and(|number| number > 0)), "{map}");
    assert_eq!(name, "twice (a.lox:1) #1 tier 1");

    for stage in ["evaluated", "inlined", "optimized"] {
        let dot = read(&sandbox, &format!("out/0002.{stage}.dot"));
        assert!(dot.starts_with("digraph {") && dot.contains("float_add"), "{dot}");
    }
    let listing = read(&sandbox, "out/0002.asm");
    let addition = if cfg!(target_arch = "x86_64") { "addsd" } else { "fadd" };
    assert!([addition, "; twice (a.lox:3)\n", "leaves if Add met"].iter().all(|it| listing.contains(it)), "{listing}");
}

#[test]
fn the_report_is_written_after_an_error_too_and_holds_the_source() {
    let program = format!("{DEOPTIMIZES}// </script><!--\nnil();");
    let sandbox = Sandbox::new().with("stdin", &program);
    assert_eq!(sandbox.run(&["--report=run.html", "--language=lox", "-"]).status, Some(70));
    assert_eq!(report_data(&sandbox)["sources"][0]["text"], program);
}

#[test]
fn a_file_that_cannot_be_written_is_refused_before_the_run() {
    let sandbox = Sandbox::new().with("a.lox", "print 1;");
    for word in ["--report=no/run.html", "--cpu-profile=no/p.json", "--dump=a.lox/out", "--report=./a.lox", "--report"]
    {
        let outcome = sandbox.run(&[word, "a.lox"]);
        assert_eq!((outcome.status, &*outcome.stdout, outcome.stderr.lines().count()), (Some(2), "", 1), "{outcome:?}");
    }
    assert_eq!(read(&sandbox, "a.lox"), "print 1;");
}

#[cfg(feature = "lua")]
#[test]
fn the_tools_finish_when_lua_exits_from_a_coroutine() {
    let program =
        "local function add(a, b)\n  return a + b\nend\nadd(1, 2)\ncoroutine.wrap(function() os.exit(0) end)()";
    let sandbox = Sandbox::new().with("a.lua", program);
    let text = run(&sandbox, "--inspect --cpu-profile --report=run.html lua a.lua").stderr;
    assert!(
        text.contains("add (a.lua:1): interpreted") && text.contains(" @2\n") && text.contains("CPU profile"),
        "{text}"
    );
    assert_eq!(report_data(&sandbox)["sources"][0]["text"], program);
}
