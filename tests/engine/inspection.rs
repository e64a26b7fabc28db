//! Asking what nodes have learned and what became of their code, and forcing either to change.

use perigord::lox::Lox;
use perigord::runtime::inspect::{self, Cache, Function, Reading, Reason, Tier};
use perigord::runtime::options::Options;
use perigord::runtime::source::Source;
use perigord::runtime::{Engine, Language, Node, Thread, Thrown, Trace, Value, specialize};

const PROGRAM: &str = "\
fun twice(x) {
  return x + x;
}
fun outer(x) {
  return twice(x);
}
class P { init(x) { this.x = x; } }
class Q { init(x) { this.w = 0; this.x = x; } }
fun get(p) {
  if (p.x > 0) return 1;
}";

fn start(words: &str) -> Lox {
    let mut options = Options::for_tests();
    options.set_words(words.split_whitespace()).unwrap();
    let mut lox = Lox::new(options, perigord::compiler(), std::io::sink());
    lox.run(&Source::new("a.lox", PROGRAM)).unwrap();
    lox
}

fn run(lox: &mut Lox, text: &str) {
    lox.run(&Source::new("more.lox", text)).unwrap();
}

fn with<R: Send>(lox: &mut Lox, name: &str, look: impl FnOnce(Function<'_>) -> R) -> R {
    lox.engine().run(|thread| look(inspect::function(thread, name).unwrap()))
}

fn cache(thread: &Thread, line: u32) -> Cache {
    let states = inspect::nodes_at(thread, "a.lox", line).into_iter().flat_map(|node| node.states);
    let caches = states.filter_map(|state| if let Reading::Cache(cache) = state.reading { Some(cache) } else { None });
    caches.into_iter().next().unwrap()
}

#[test]
fn cases_caches_and_profiles_are_found_by_line() {
    let mut lox = start("");
    let cases = |lox: &mut Lox| with(lox, "twice", |it| it.tree().find("Add").map(|add| (add.line, add.cases())));
    assert_eq!(cases(&mut lox), Some((2, vec![])));
    run(&mut lox, "outer(1); get(P(1)); get(P(2)); get(Q(0));");
    assert_eq!(cases(&mut lox), Some((2, vec!["numbers"])));
    run(&mut lox, "outer(\"a\");");
    assert_eq!(cases(&mut lox), Some((2, vec!["numbers", "strings"])));

    lox.engine().run(|thread| {
        assert_eq!(cache(thread, 5), Cache { entries: vec!["twice".into()], limit: 5, is_generic: false });
        assert_eq!(cache(thread, 10).entries, ["{x}", "{w, x}"]);
        let branch = inspect::nodes_at(thread, "a.lox", 10).into_iter().find(|node| node.name == "If").unwrap();
        assert_eq!(branch.reading("taken"), Some(&Reading::Counts { trues: 2, falses: 1 }));
    });
}

#[test]
fn a_failed_guess_names_its_node_and_line_even_where_it_was_inlined() {
    let mut lox = start("");
    run(&mut lox, "outer(1); outer(2);");
    if !with(&mut lox, "outer", |outer| outer.compile(Tier::Last)) {
        return assert!(perigord::compiler().is_none());
    }
    run(&mut lox, "outer(3); outer(\"a\");");
    with(&mut lox, "outer", |outer| {
        let [left] = &outer.deoptimizations()[..] else { panic!("{outer}") };
        assert_eq!(left.position.to_string(), "twice (a.lox:2)");
        assert!(matches!(left.reason, Reason::Guess { node: "Add", .. }), "{left}");
        let counts = outer.counts();
        assert_eq!((outer.tier(), counts.interpreted, counts.compilations, counts.discarded), (None, 2, 1, 1));
    });
}

#[test]
fn deoptimizing_spares_callers_that_inlined_and_invalidating_does_not() {
    let mut lox = start("");
    run(&mut lox, "outer(1);");
    lox.engine().run(|thread| {
        let [twice, outer] = ["twice", "outer"].map(|name| inspect::function(thread, name).unwrap());
        if !(twice.compile(Tier::First) && outer.compile(Tier::Last)) {
            return assert!(perigord::compiler().is_none());
        }
        assert_eq!([twice.tier(), outer.tier()], [Some(Tier::First), Some(Tier::Last)]);
        twice.deoptimize();
        assert_eq!([twice.tier(), outer.tier()], [None, Some(Tier::Last)]);
        twice.invalidate();
        assert_eq!([twice.tier(), outer.tier()], [None, None]);
    });
}

#[test]
fn counts_go_on_across_tiers() {
    let mut lox = start("--engine.FirstTierCompilationThreshold=10 --engine.OSR=false");
    run(&mut lox, "for (var i = 0; i < 50; i = i + 1) twice(i);");
    let counts = with(&mut lox, "twice", |twice| twice.counts());
    // The tenth call finds no code, has some compiled, and runs in that.
    let expected = if perigord::compiler().is_some() { (10, 41) } else { (50, 0) };
    assert_eq!((counts.interpreted, counts.first_tier), expected);
}

#[test]
fn the_text_is_stable_and_looking_changes_nothing() {
    let text = |looks: bool| {
        let mut lox = start("--engine.FirstTierCompilationThreshold=3");
        for step in ["outer(1); outer(2); outer(3); outer(4);", "outer(\"a\"); get(P(1));"] {
            run(&mut lox, step);
            if looks {
                lox.engine().run(inspect::text);
            }
        }
        (lox.engine().run(inspect::text), with(&mut lox, "twice", |twice| twice.tree().to_string()))
    };
    let (all, twice) = text(false);
    assert_eq!(all, text(true).0);
    assert_eq!(twice, "Return\n  value: Add @2\n    left = slot 1\n    right = slot 1\n    cases = numbers, strings\n");
}

#[test]
fn without_specialization_caches_and_profiles_start_generic() {
    let mut lox = start("--engine.Specialization=false");
    run(&mut lox, "outer(1); get(P(1));");
    lox.engine().run(|thread| {
        for line in [5, 10] {
            let cache = cache(thread, line);
            assert!(cache.is_generic && cache.entries.is_empty(), "{cache}");
        }
    });
}

#[test]
fn running_code_that_is_invalidated_says_so() {
    let mut lox = start("--engine.OSRCompilationThreshold=20 --engine.CompileOnly=spin --compiler.Inlining=false");
    run(&mut lox, "var k = 1; fun poke(i) { if (i == 90) k = 2; }");
    run(&mut lox, "fun spin() { var s = 0;\nfor (var i = 0; i < 99; i = i + 1) { poke(i); s = s + k; } } spin();");
    let left = with(&mut lox, "spin", |spin| spin.deoptimizations());
    let invalidated = left.iter().filter(|it| matches!(it.reason, Reason::Invalidated(_)) && it.position.line == 2);
    assert_eq!(invalidated.count(), usize::from(perigord::compiler().is_some()), "{left:?}");
}

#[derive(Default, Node)]
struct Magnitude {
    cases: MagnitudeCases,
}

#[specialize(cases = MagnitudeCases)]
impl Magnitude {
    #[case(guard = n >= 0)]
    fn positive(n: i64) -> i64 {
        n
    }

    #[case(replaces(positive))]
    fn any(n: i64) -> i64 {
        n.wrapping_abs()
    }

    #[fallback]
    fn other(value: Value) -> Value {
        value
    }
}

#[derive(Trace)]
struct Bare;

// SAFETY: it keeps no reference where the collector cannot see it.
unsafe impl Language for Bare {
    fn stack_overflow(&self, thread: &Thread, _nested: bool) -> Thrown {
        thread.throw(Value::NIL)
    }
}

#[test]
fn without_specialization_a_case_that_another_replaces_never_runs() {
    let mut generic = Options::default();
    generic.engine.specialization = false;
    for (mut engine, case) in
        [(perigord::test_engine(|_| Bare), "positive"), (Engine::new(generic, None, |_| Bare), "any")]
    {
        let node = Magnitude::default();
        let result =
            engine.run(|thread| thread.with_frame(0, |frame| node.execute(frame, Value::int(3)).unwrap().as_int()));
        assert_eq!((result, &*node.cases.to_string()), (Some(3), case));
    }
}
