//! Pebble, the language of the guide, does what the guide says.

#[path = "../../examples/pebble/language/mod.rs"]
pub mod language;

use std::process::ExitCode;

use perigord::command::{self, Failure, Interpreter};
use perigord::runtime::inspect;
use perigord::runtime::options::Options;
use perigord::runtime::source::Source;
use perigord::testing::{Counts, GraphTest, Operation};

use self::language::Pebble;

const SOURCES: [&str; 8] = [
    include_str!("../../examples/pebble/main.rs"),
    include_str!("../../examples/pebble/language/mod.rs"),
    include_str!("../../examples/pebble/language/nodes.rs"),
    include_str!("../../examples/pebble/language/parser.rs"),
    include_str!("../../examples/pebble/language/buffer.rs"),
    include_str!("../../examples/pebble/language/embedded.rs"),
    include_str!("../../examples/pebble/language/debugging.rs"),
    include_str!("../../examples/pebble/host.rs"),
];

fn orbit() -> &'static str {
    include_str!("../../examples/pebble/orbit.pebble").split_once("print").unwrap().0
}

fn evaluate(words: &str, program: &str) -> Result<String, Failure> {
    let mut options = Options::for_tests();
    options.set_words(words.split_whitespace()).unwrap();
    Pebble::start(options).evaluate(&Source::new("test", program))
}

#[test]
fn the_hot_loop_holds_no_call_and_no_allocation() {
    let counts = Counts::new().none(&[Operation::Call, Operation::Alloc, Operation::Load, Operation::Store]);
    GraphTest::new("orbit").expect_always(counts).run(|run| {
        let mut pebble = Pebble::start(run.options());
        run.attach(&mut pebble.0);
        let calls = "orbit(30) ".repeat(GraphTest::WARM_CALLS);
        pebble.evaluate(&Source::new("test", format!("{} {calls} return orbit(1000)", orbit()))).unwrap()
    });
}

#[test]
fn every_mode_gives_the_same_results() {
    let program = "fn fib(n) { if n < 2 { return n } return fib(n - 1) + fib(n - 2) }
        fn pair(n) { return [inner = [n = n], half = fib(3) * 0.25] }
        set total = 0
        let i = 0
        while i < 300 { let p = pair(i) set p.n = p.inner.n if 250 < i { set p.n = p.half } set total = total + p.n set i = i + 1 }
        return total + fib(12)";
    let eager = "--engine.FirstTierCompilationThreshold=2 --engine.LastTierCompilationThreshold=20";
    for mode in
        ["Compilation=false", "OSRCompilationThreshold=10", "Specialization=false", "StressGC=1", "StressDeopt=1"]
    {
        assert_eq!(evaluate(&format!("{eager} --engine.{mode}"), program).unwrap(), "31543.5", "{mode}");
    }
}

#[test]
fn a_node_shows_the_cases_that_it_needed() {
    let mut pebble = Pebble::start(Options::for_tests());
    pebble.run(&Source::new("test", "fn twice(x) { return x + x } twice(1) twice(0.5)")).unwrap();
    let tree = pebble.0.run(|thread| inspect::function(thread, "twice").unwrap().tree());
    assert_eq!(tree.find("Add").unwrap().cases(), ["ints", "floats"]);
}

#[test]
fn bad_programs_get_messages() {
    for (program, failure) in [
        ("let 1 = 2", Failure::Static("line 1: expected a name at '1'".into())),
        ("é €", Failure::Static("line 1: expected a name at '€'".into())),
        ("fn f() {\n", Failure::Unfinished("line 2: expected a name at ''".into())),
        (&"(".repeat(9999), Failure::Static("line 1: expected something simpler at '('".into())),
        (&"1 + ".repeat(9999), Failure::Static("line 1: expected something simpler at '1'".into())),
        ("\nreturn 1 + nothing", Failure::Runtime("line 2: number expected".into())),
        ("nothing()", Failure::Runtime("line 1: function expected".into())),
        ("return nothing.x", Failure::Runtime("line 1: object expected".into())),
        ("buffer(0 - 1)", Failure::Runtime("line 1: integer of at least 0 expected".into())),
        ("get(buffer(2), 2)", Failure::Runtime("line 1: index out of range".into())),
        ("put(1, 0, 0)", Failure::Runtime("line 1: buffer expected".into())),
        ("buffer(9223372036854775807)", Failure::Runtime("not enough memory".into())),
        ("fn f() { f() } f()", Failure::Runtime("line 1: stack overflow".into())),
    ] {
        assert_eq!(evaluate("--engine.Compilation=false", program), Err(failure));
    }
}

#[test]
fn one_call_gives_it_options_and_reports() {
    let directory = tempfile::tempdir().unwrap();
    let [script, report] = ["a.pebble", "run.html"].map(|name| directory.path().join(name).display().to_string());
    std::fs::write(&script, format!("{} orbit(5000)", orbit())).unwrap();
    let words = ["pebble", &format!("--report={report}"), "--engine.BackgroundCompilation=false", &script];
    assert_eq!(command::main::<Pebble>(words), ExitCode::SUCCESS);
    let page = std::fs::read_to_string(report).unwrap();
    assert!(page.contains("fn turn(p, angle)") && page.contains("NewObject"));
}

#[test]
fn its_command_has_limits_and_passes_arguments() {
    let directory = tempfile::tempdir().unwrap();
    let script = directory.path().join("a.pebble").display().to_string();
    std::fs::write(&script, "let i = 0 while i < arg1 { set i = i + 1 } buffer(arg2)").unwrap();
    let run = |limit, passes, length| command::main::<Pebble>(["pebble", limit, &script, passes, length]);
    assert_eq!(run("--step-limit=1000", "900", "0"), ExitCode::SUCCESS);
    assert_eq!(run("--step-limit=1000", "1100", "0"), ExitCode::from(1));
    assert_eq!(run("--memory-limit=16MiB", "0", "1000"), ExitCode::SUCCESS);
    assert_eq!(run("--memory-limit=16MiB", "0", "3000000"), ExitCode::from(1));
    assert_eq!(run("--step-limit=1000", "--help", "0"), ExitCode::from(70), "an argument is the script's");
    assert_eq!(run("--step-limit=0", "0", "0"), ExitCode::from(2));
}

#[test]
fn a_language_that_takes_no_arguments_refuses_them() {
    struct Silent;
    impl Interpreter for Silent {
        const NAME: &str = "silent";

        fn start(_: Options) -> Silent {
            Silent
        }

        fn run(&mut self, _: &Source) -> Result<(), Failure> {
            Ok(())
        }
    }
    assert_eq!(command::main::<Silent>(["silent", "/dev/null"]), ExitCode::SUCCESS);
    assert_eq!(command::main::<Silent>(["silent", "/dev/null", "extra"]), ExitCode::from(2));
}

#[test]
fn it_is_small_and_the_guide_quotes_it_truly() {
    let lines = |sources: &[&str]| sources.concat().lines().count();
    assert!(lines(&SOURCES[..4]) < 600 && lines(&SOURCES[4..]) < 150);
    let unindented = |text: &str| text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let sources = unindented(&(SOURCES.concat() + include_str!("guide.rs")));
    let quotes: Vec<_> = include_str!("../../docs/guide.md").split("```rust\n").skip(1).collect();
    assert!(quotes.len() > 5);
    for quote in quotes.iter().map(|rest| rest.split_once("```").unwrap().0) {
        assert!(sources.contains(&unindented(quote)), "the example has no\n{quote}");
    }
}
