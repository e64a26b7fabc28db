//! Whatever the settings, an optimized graph does what the original does.

use perigord_graph::{Graph, Target};
use perigord_opt::inline::{self, Callees, Limits, Policies, TargetInfo};
use perigord_opt::{Settings, Tier, optimize};

use crate::machine::observe;
use crate::programs::{Random, function};

/// Targets whose function words are their indices.
pub struct Library<'a>(pub &'a [Graph]);

impl Callees for Library<'_> {
    fn expand(&mut self, target: Target) -> Option<Graph> {
        self.0.get(target.0 as usize).cloned()
    }

    fn describe(&mut self, target: Target) -> TargetInfo {
        TargetInfo { name: format!("t{}", target.0), ..TargetInfo::default() }
    }

    fn resolve(&mut self, function: u64) -> Option<Target> {
        Some(Target(function as u32))
    }
}

fn check(seed: u64) {
    let mut random = Random(seed);
    let mut graphs = Vec::new();
    for callees in 0..=random.below(3) {
        let statements = 1 + random.below(14);
        graphs.push(function(&mut random, statements, callees));
    }
    let root = graphs.len() - 1;
    let settings = Settings {
        tier: if random.below(8) == 0 { Tier::First } else { Tier::Last },
        iterative_partial_escape: random.below(4) == 0,
        charge_removed_allocations: random.below(4) == 0,
        max_variable_expansions: random.below(3) as u32,
        verify: true,
        ..Settings::default()
    };
    let name = ["Default", "Default", "Greedy", "TrivialOnly", "None"][random.below(5)];
    let policy = Policies::default().select(Some(name), settings.tier).unwrap();
    let limits = Limits { inlining_budget: [40, 12_000, 12_000][random.below(3)], ..Limits::default() };
    let original = &graphs[root];
    let (plan, _) = inline::plan(original.clone(), Target(root as u32), &mut Library(&graphs), &*policy, &limits);
    let optimized = optimize(plan, &settings).unwrap_or_else(|error| panic!("seed {seed}: {error}\nfrom\n{original}"));
    for _ in 0..6 {
        let number = random.number();
        let [expected, actual] = [original, &optimized].map(|graph| observe(graph, &graphs, root as u64, number));
        assert!(
            expected.admits(&actual),
            "seed {seed}, input {number}:\n{original}\n{optimized}\n{:#?}\n{:#?}",
            expected.events,
            actual.events
        );
    }
}

/// `GRAPH_SEEDS=FIRST..END` tries other seeds.
#[test]
fn random_graphs_keep_their_meaning() {
    let seeds = std::env::var("GRAPH_SEEDS").unwrap_or_else(|_| "0..600".to_owned());
    let (first, end) = seeds.split_once("..").expect("a range of seeds");
    let seeds = first.parse::<u64>().unwrap()..end.parse().unwrap();
    let failed: Vec<u64> = seeds.filter(|&seed| std::panic::catch_unwind(|| check(seed)).is_err()).take(8).collect();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

#[test]
fn the_text_form_reads_back() {
    for seed in 0..100 {
        let graph = function(&mut Random(seed), 12, 2);
        for graph in [optimize(graph.clone(), &Settings::default()).unwrap(), graph] {
            let text = graph.to_string();
            let parsed: Graph = text.parse().unwrap();
            assert_eq!(parsed.verify(), Ok(()));
            assert_eq!(parsed.to_string(), text);
        }
    }
}
