//! Small graphs and what the optimizer makes of them.
//!
//! A case in `tests/golden` is a `== title` line, a graph, a `--` line with any settings, and the expected graph.
//! `UPDATE_GOLDEN=1` rewrites the expected graphs.

use std::fs;
use std::path::Path;

use perigord_graph::Graph;
use perigord_opt::{Error, Settings, Tier, clean, optimize};

use crate::programs::{Random, function};

fn run(input: &str, words: &str) -> Graph {
    let graph: Graph = input.parse().unwrap();
    let mut settings = Settings { verify: true, ..Settings::default() };
    for word in words.split_whitespace() {
        match word {
            "clean" => return clean(graph),
            "first_tier" => settings.tier = Tier::First,
            "no_economy" => settings.first_tier_use_economy = false,
            "iterative" => settings.iterative_partial_escape = true,
            "charge" => settings.charge_removed_allocations = true,
            "no_expansion" => settings.max_variable_expansions = 0,
            _ => panic!("unknown setting `{word}`"),
        }
    }
    optimize(graph, &settings).unwrap_or_else(|error| panic!("{error}"))
}

fn check(name: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/golden/{name}.graph"));
    let text = fs::read_to_string(&path).unwrap();
    let updates = std::env::var_os("UPDATE_GOLDEN").is_some();
    let mut cases = Vec::new();
    for case in text.split("== ").skip(1) {
        let (title, rest) = case.split_once('\n').unwrap();
        let mut parts = rest.split("\n--");
        let input = parts.next().unwrap();
        let mut updated = format!("== {title}\n{input}\n");
        for part in parts {
            let (words, expected) = part.split_once('\n').unwrap_or((part, ""));
            let actual = run(input, words).to_string();
            assert!(updates || actual.trim() == expected.trim(), "{title}:{words}\n{actual}");
            updated += &format!("--{words}\n{actual}");
        }
        cases.push(updated);
    }
    assert!(!cases.is_empty());
    if updates {
        fs::write(&path, cases.join("\n")).unwrap();
    }
}

macro_rules! files {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            check(stringify!($name));
        }
    )*};
}

files!(folding, control, memory, escape, loops);

#[test]
fn a_graph_that_is_too_large_is_a_bailout() {
    let settings = Settings { max_graph_size: 20, ..Settings::default() };
    let outcome = optimize(function(&mut Random(1), 100, 0), &settings);
    assert!(matches!(outcome, Err(Error::TooLarge { limit: 20, .. })));
}

#[test]
fn the_verifier_names_what_is_wrong() {
    let cases = [
        ("b0(v0):\n v1 = float_neg v0\n return v0, v0", "is not a Float"),
        ("b0(v0):\n jump b1(v0)\nb1:\n return v0, v0", "has 0 parameters"),
        ("b0(v0):\n branch v0 0.5 b1, b2\nb1:\n jump b2\nb2:\n return v0, v0", "has another predecessor"),
        (
            "b0(v0):\n branch v0 0.5 b1, b2\nb1:\n v1 = add v0, 1\n return v1, v1\nb2:\n return v1, v1",
            "does not dominate",
        ),
        ("b0:\n s0 = state p0 (#3)\n deoptimize s0 r0", "#3 is not listed"),
        ("b0:\n v0 = call_host f guest () 0\n return 0, 0", "does not suit the effects"),
        ("b0:\n v0 = alloc 12\n return 0, 0", "cannot allocate 12 bytes"),
        ("b0:\n v0 = alloc 16\n store word v0+16 @2, 0\n return 0, 0", "stores outside"),
        ("b0:\n open", "is open"),
    ];
    for (text, complaint) in cases {
        let outcome = optimize(text.parse::<Graph>().unwrap(), &Settings { verify: true, ..Settings::default() });
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(complaint), "{message}");
    }
    assert_eq!("b0:\n v0 = add v1, 2".parse::<Graph>().unwrap_err(), "line 2: `v1` is not defined");
}
