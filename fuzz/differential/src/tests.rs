//! The fuzzer's own parts. That it finds real faults is shown by `plant`.

use std::collections::BTreeSet;

use crate::batch::{self, Batch, Language, Plan};
use crate::coverage::Coverage;
use crate::generate;
use crate::grammar::Grammar;
use crate::modes::{Kind, Mode};
use crate::process::Commands;
use crate::shrink::shrink;

#[test]
fn a_seed_gives_the_same_program_alone_and_in_its_batch() {
    for seed in [7, 1255, 1285] {
        let (alone, seeds) = (Batch::generate(seed..seed + 1).source(), batch::place(seed).seeds);
        let program: Vec<_> = alone.text.lines().skip(alone.starts[0] - 1).collect();
        let whole = Batch::generate(seeds.clone()).source();
        let start = whole.starts[(seed - seeds.start) as usize];
        assert!(program.iter().any(|line| line.contains(&seed.to_string())));
        assert_eq!(whole.text.lines().skip(start - 1).take(program.len()).collect::<Vec<_>>(), program);
    }
}

#[test]
fn every_rule_is_used() {
    for language in [Language::Lua, Language::Lox] {
        let grammar = language.grammar(Plan::Mixed);
        let mut unused: BTreeSet<_> = grammar.rules().map(|rule| rule.line).collect();
        for seed in 0..20_000 {
            for line in generate::program(grammar, seed, 0, &["garbage", "fails"]).1 {
                unused.remove(&line);
            }
            if unused.is_empty() {
                break;
            }
        }
        assert_eq!(unused, BTreeSet::new(), "lines of the {language:?} grammar");
    }
}

#[test]
fn each_plan_tries_every_construct_within_the_first_seeds() {
    for language in [Language::Lua, Language::Lox] {
        for (plan, seeds) in [(Plan::Short, 2000), (Plan::Worn, 4000), (Plan::Long, 8000)] {
            let constructs = &language.grammar(plan).sort("construct").unwrap().rules;
            let mut unused: BTreeSet<_> = constructs.iter().map(|rule| rule.line).collect();
            for seed in
                (0..seeds).filter(|&seed| (batch::place(seed).language, batch::place(seed).plan) == (language, plan))
            {
                let used = batch::program(seed).1;
                unused.retain(|line| !used.contains(line));
            }
            assert_eq!(unused, BTreeSet::new(), "lines of the {language:?} trials, {plan:?}");
        }
    }
}

#[test]
fn rules_and_their_first_words_take_turns() {
    let grammar = Box::leak(Box::new(Grammar::parse("turns program\n  2 a\n  1 `b c`").unwrap()));
    let mut text = String::new();
    (0..6).for_each(|turn| generate::program(grammar, 0, turn, &[]).0.write(&mut text));
    assert_eq!(text.replace('\n', ""), "aabcaa");
}

#[test]
fn a_wrong_grammar_is_refused_with_its_line() {
    for (text, message) in [
        ("sort a\n  1 $b", "line 2 names the unknown sort b"),
        ("sort a\n  1 `x y", "line 2 is malformed:   1 `x y"),
        ("sort a\n\n  often x", "line 3 is malformed:   often x"),
        ("  1 x", "line 1 is malformed:   1 x"),
    ] {
        assert_eq!(Grammar::parse(text).err().as_deref(), Some(message));
    }
}

#[test]
fn a_rule_may_keep_its_statements_on_one_line() {
    let grammar = "sort program\n  1 $stat{1,9}\nlines stat\n  1+ f($call)\n\
                   sort call\n  1 @_g($inner{2,2})\nlines inner\n  1 x";
    let mut text = String::new();
    generate::program(Box::leak(Box::new(Grammar::parse(grammar).unwrap())), 0, 0, &[]).0.write(&mut text);
    assert_eq!(text.trim().lines().collect::<BTreeSet<_>>(), BTreeSet::from(["f(g( x x ))"]));
}

#[test]
fn shrinking_keeps_the_cause_and_little_else() {
    let grammar = "sort program\n  1 $stat{4,6}\nlines stat\n  1+ if $num then $stat end\n  1 print($num)\n\
                   sort num = 0\n  2+ ($num + $num)\n  4 `10 20`\n  1 fault";
    let grammar = Box::leak(Box::new(Grammar::parse(grammar).unwrap()));
    let programs = (0..9).map(|seed| (seed, generate::program(grammar, seed, 0, &[]).0)).collect();
    let differs = |batch: &Batch| Ok(batch.source().text.contains("print(fault"));
    let batch = Batch { language: Language::Lua, plan: Plan::Mixed, programs };
    assert!(differs(&batch).unwrap());
    let source = shrink(batch, differs).unwrap().source();
    assert_eq!(source.text.lines().skip(source.starts[0] - 1).collect::<Vec<_>>(), ["print(fault)"]);
}

#[cfg(unix)]
#[test]
fn each_kind_of_difference_is_seen() {
    use std::os::unix::process::ExitStatusExt;
    use std::process::ExitStatus;

    use crate::process::Outcome;

    let outcome = |status, stdout: &str, stderr: &str| Outcome {
        status: ExitStatus::from_raw(status),
        stdout: stdout.to_owned(),
        stderr: stderr.to_owned(),
        trace: String::new(),
    };
    let expected = outcome(0, "a\n0\n", "");
    let difference = |got: Outcome| got.difference(&expected, Kind::LastTier);
    assert_eq!(difference(outcome(0, "a\n0\n", "")), None);
    assert_eq!(difference(outcome(0, "a\n-0\n", "")).unwrap(), r#"output line 2 is "-0", not "0""#);
    assert_eq!(difference(outcome(0, "a\n0", "")).unwrap(), r#"output line 3 is missing, not """#);
    assert_eq!(difference(outcome(0, "a\n0\n", "oh")).unwrap(), r#"error line 1 is "oh", not """#);
    assert!(difference(outcome(11, "a\n0\n", "")).unwrap().contains("SIGSEGV"));

    let [early, late] = [9, 10].map(|line| outcome(0, &format!("case.lua:{line}: attempt to divide by zero\n"), ""));
    assert_eq!(early.difference(&late, Kind::Peer), None);
    assert!(early.difference(&late, Kind::LastTier).is_some());
}

#[test]
fn coverage_counts_programs_and_not_their_prelude() {
    let source = Batch::generate(0..4).source();
    let (first, third) = (source.starts[0], source.starts[2] + 1);
    let trace = format!(
        "engine: compiled show (case.lua:1) #1\nengine: compiled hot (case.lua:{first}) #2\n\
         engine: compiled hot (case.lua:{third}) #3\nengine: compiled hot (case.lua:{third}) #4\n\
         engine: discarded hot (case.lua:{third}) #3: a guess failed in Add\n\
         engine: discarded hot (case.lua:{first}) #2: one of its constants was collected\n\
         engine: compilation statistics:\n  compilations: 4\n  deoptimizations: 1\n\
         engine: graph operations emitted: Add=3 Mul=0\n"
    );
    let mut coverage = Coverage::default();
    coverage.add_run(&source, Kind::LastTier, &trace);
    let report = coverage.to_string();
    let row: Vec<_> = report.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(row, ["last", "tier", "4", "50.0%", "25.0%", "0.0%", "4", "1", "0"]);
    assert!(report.ends_with("never reached, 1 of 2: Mul"), "{report}");
}

fn modes(stresses_profiles: bool) -> Vec<Mode> {
    let commands = Commands { perigord: "perigord".into(), peer: None, stresses_profiles };
    (0..2000).flat_map(|seed| Mode::all(&batch::place(seed), &commands)).collect()
}

#[test]
fn a_command_is_given_only_the_options_that_it_has() {
    for has_option in [false, true] {
        let mut words = modes(has_option).into_iter().flat_map(|mode| mode.words());
        assert_eq!(words.any(|word| word.starts_with("--engine.StressProfiles=")), has_option);
    }
}

#[test]
fn the_mode_with_defaults_sets_no_threshold() {
    let words: BTreeSet<_> =
        modes(true).iter().filter(|mode| mode.kind == Kind::Defaults).flat_map(Mode::words).collect();
    assert_eq!(
        Vec::from_iter(words),
        ["--engine.BackgroundCompilation=false", "--engine.CompilationFailureAction=ExitVM"]
    );
}

#[test]
fn with_low_thresholds_only_the_background_mode_compiles_on_another_thread_and_pauses() {
    let modes: Vec<_> = modes(true).into_iter().filter(|mode| mode.kind != Kind::Defaults).collect();
    assert!(modes.iter().any(|mode| mode.kind == Kind::Background));
    for mode in modes {
        let is_background = mode.kind == Kind::Background;
        assert!(mode.words().contains(&format!("--engine.BackgroundCompilation={is_background}")));
        assert_eq!(mode.pause > 0, is_background);
    }
    for seed in [0, 50] {
        assert!(Batch::generate(seed..seed + 1).source().with_pause(1234).contains("cold_pause = 1234"));
    }
}
