//! Operations whose cost grows with their operands, which no call or loop need separate.

use std::time::Duration;

use perigord::{Builder, Engine, ErrorKind, Language};

use crate::engines::{compiled, failure, in_every_mode, interpreted};

const WORK: &str = include_str!("../scripts/runaway/work.lua");
const STEPS: u64 = 3000;

/// How often each operation is done in a loop before the steps run out.
fn passes(builder: Builder) -> Vec<(&'static str, u64)> {
    let (operands, operations) = WORK.split_once("\n\n").unwrap();
    let engine = builder.stdout(std::io::sink()).build().unwrap();
    engine.load(operands).exec().unwrap();
    engine.set_step_limit(Some(STEPS)).unwrap();
    let count = |operation| {
        let error = failure(&engine, &format!("n = 0\nwhile true do {operation}\nn = n + 1 end"));
        assert_eq!(error.kind(), ErrorKind::StepLimit, "{operation}: {error}");
        (operation, engine.globals().get("n").unwrap())
    };
    operations.lines().map(count).collect()
}

#[test]
fn every_tier_counts_each_costly_operation_alike() {
    let expected = passes(interpreted());
    for (operation, passes) in &expected {
        assert!((1..STEPS / 10).contains(passes), "{passes} passes of {operation}");
    }
    assert_eq!(passes(compiled()), expected);
}

#[test]
fn no_straight_line_outruns_the_steps() {
    let (operands, operations) = WORK.split_once("\n\n").unwrap();
    let engine = interpreted().stdout(std::io::sink()).build().unwrap();
    engine.load(operands).exec().unwrap();
    engine.set_step_limit(Some(300)).unwrap();
    for operation in operations.lines() {
        let error = failure(&engine, &format!("{}went_on = true", format!("{operation};").repeat(50)));
        let outcome = (error.kind(), engine.globals().get::<bool>("went_on").unwrap());
        assert_eq!(outcome, (ErrorKind::StepLimit, false), "{operation}");
    }
}

#[test]
fn copying_long_lists_counts() {
    let sources = [
        "local function copy(...) while true do local _ = { ... } n = n + 1 end end copy(('x'):rep(1 << 14):byte(1, -1))",
        "local function up(k) if k == 0 then return ('x'):rep(1 << 14):byte(1, -1) end n = n + 1 return 1, up(k - 1) end up(500)",
    ];
    in_every_mode(|builder| {
        let engine = builder.step_limit(1000).build().unwrap();
        for (source, passes) in sources.into_iter().zip([59, 500]) {
            assert_eq!(failure(&engine, &format!("n = 0 {source}")).kind(), ErrorKind::StepLimit);
            assert_eq!(engine.globals().get::<i64>("n").unwrap(), passes);
        }
    });
}

#[test]
fn a_scan_of_a_long_string_and_appending_to_one_count_only_what_they_touch() {
    let source = "local text, out, at = ('ab '):rep(1e4), '', 1
        while at < #text do
            out = out .. text:sub(at, at) .. text:match('%a+', at) .. text:byte(at) .. ('c1'):unpack(text, at)
            at = text:find(' ', at, true) + utf8.len(text, at, at)
        end
        return #out";
    let engine = compiled().step_limit(10_100).build().unwrap();
    assert_eq!(engine.load(source).eval::<i64>().unwrap(), 60_000);
}

#[test]
fn no_straight_line_outruns_the_time() {
    for operation in ["c = a < b ", "c = a == b ", "c = keyed[a] ", "c = a .. 'y' ", "for _ = blank, 0 do end "] {
        let engine = interpreted().memory_limit(256 << 20).build().unwrap();
        engine
            .load("a, b, blank = ('x'):rep(1e7), ('x'):rep(1e7), (' '):rep(1e7) .. 1 keyed = { [b] = 1 }")
            .exec()
            .unwrap();
        let line = engine.load(operation.repeat(5000)).into_function().unwrap();
        engine.set_time_limit(Some(Duration::from_millis(10))).unwrap();
        assert_eq!(line.call::<()>(()).unwrap_err().kind(), ErrorKind::TimeLimit, "{operation}");
    }
}

#[cfg(feature = "lox")]
#[test]
fn lox_counts_its_costly_operations() {
    let operands = "var a = \"x\"; var b = \"x\"; var c; var n;
        for (var i = 0; i < 15; i = i + 1) { a = a + a; b = b + b; }
        value class Link { init(next) { this.next = next; } }
        var p = nil; var q = nil; var r = Link(a); var s = Link(b);
        for (var i = 0; i < 32768; i = i + 1) { p = Link(p); q = Link(q); }";
    let passes = |builder: Builder| {
        let engine = builder.language(Language::Lox).stdout(std::io::sink()).build().unwrap();
        engine.load(operands).exec().unwrap();
        engine.set_step_limit(Some(STEPS)).unwrap();
        ["c = a == b;", "c = a + b;", "print a;", "c = p == q;", "c = r != s;"].map(|operation| {
            assert_eq!(failure(&engine, &operation.repeat(200)).kind(), ErrorKind::StepLimit, "{operation}");
            failure(&engine, &format!("n = 0; while (true) {{ {operation} n = n + 1; }}"));
            engine.globals().get::<f64>("n").unwrap()
        })
    };
    assert_eq!([passes(interpreted()), passes(compiled())], [[93.0, 46.0, 93.0, 93.0, 93.0]; 2]);
}

#[cfg(feature = "lox")]
#[test]
fn parsing_lox_counts_towards_memory() {
    let engine = Engine::builder().language(Language::Lox).memory_limit(4 << 20).build().unwrap();
    for source in ["a = a + 1;", "@", ";"] {
        assert_eq!(failure(&engine, &source.repeat(100_000)).kind(), ErrorKind::MemoryLimit, "{source}");
    }
    assert_eq!(engine.load(format!("var a = 0; {} a", "a = a + 1;".repeat(1000))).eval::<f64>().unwrap(), 1000.0);
}
