//! What an embedder can change about guest calls: the inlining policy, and splitting.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use perigord::inlining::{CallTree, Policies, Policy, compiler_with};
use perigord::lox::Lox;
use perigord::runtime::source::Source;
use perigord::runtime::tiers::CompilerFactory;
use perigord_graph::{BinaryOp, Cfg, Op};

use crate::tiny::options;

const PROGRAM: &str = "fun apply(f, x) { return f(x); }
    fun add(x) { return x + 1; }
    fun subtract(x) { return x - 1; }
    fun hot(f, x) { return apply(f, x); }
    for (var i = 0; i < 1000; i = i + 1) { hot(add, i); apply(subtract, i); }";

/// The additions, the subtractions and the guest calls in the last graph of `hot`.
fn census(words: &str, compiler: Option<CompilerFactory>) -> [usize; 3] {
    let tiers = "--engine.MultiTier=false --engine.OSR=false --engine.LastTierCompilationThreshold=50";
    let mut lox = Lox::new(options(&format!("{tiers} {words}")), compiler, std::io::sink());
    let last = Rc::new(RefCell::new(None));
    let sink = last.clone();
    lox.engine().run(|thread| {
        thread.observe_graphs(move |name, _, graph| {
            if name.starts_with("hot ") {
                sink.replace(Some(graph.clone()));
            }
        });
    });
    lox.run(&Source::new("test", PROGRAM)).unwrap();
    let graph = last.take().expect("`hot` was compiled");
    let mut counts = [0; 3];
    for &value in Cfg::new(&graph).order.iter().flat_map(|&block| &graph.blocks[block].body) {
        match graph.ops[value] {
            Op::Binary(BinaryOp::FloatAdd, ..) => counts[0] += 1,
            Op::Binary(BinaryOp::FloatSub, ..) => counts[1] += 1,
            Op::CallGuest(_) => counts[2] += 1,
            _ => {}
        }
    }
    counts
}

#[test]
fn splitting_keeps_another_callers_case_out_of_the_graph() {
    assert_eq!(census("--engine.Splitting=false", perigord::compiler()), [1, 1, 0]);
    assert_eq!(census("", perigord::compiler()), [1, 0, 0]);
}

/// Inlines the root's own calls, and none within them.
struct OneLevel;

impl Policy for OneLevel {
    fn name(&self) -> &str {
        "OneLevel"
    }

    fn priority(&self) -> i32 {
        1
    }

    fn run(&self, tree: &mut CallTree) {
        for call in tree.children(tree.root()).to_vec() {
            if tree.expand(call) {
                tree.inline(call, "the root calls it");
            }
        }
    }
}

#[test]
fn a_registered_policy_of_the_highest_priority_decides_unless_another_is_named() {
    let compiler = || {
        let mut policies = Policies::default();
        policies.register(Arc::new(OneLevel));
        compiler_with(policies)
    };
    let factory = perigord::compiler().map(|factory| CompilerFactory { compiler, ..factory });
    assert_eq!(census("", factory), [0, 0, 1]);
    assert_eq!(census("--compiler.InliningPolicy=Greedy", factory), [1, 0, 0]);
}
