//! Each policy, budget and limit of the inliner changes the graph as it should.

use std::sync::Arc;

use perigord_graph::{Graph, Target};
use perigord_opt::inline::{self, CallState, CallTree, Callees, Decision, Limits, Policies, Policy, TargetInfo};
use perigord_opt::{Settings, Tier, optimize};

/// Targets in text, of which the first is the root. A function's word is its target's number.
#[derive(Clone)]
struct Program {
    targets: Vec<(String, TargetInfo)>,
    limits: Limits,
    policy: &'static str,
}

impl Callees for Program {
    fn expand(&mut self, target: Target) -> Option<Graph> {
        self.targets[target.0 as usize].0.parse().ok()
    }

    fn describe(&mut self, target: Target) -> TargetInfo {
        self.targets[target.0 as usize].1.clone()
    }

    fn resolve(&mut self, function: u64) -> Option<Target> {
        Some(Target(function as u32))
    }
}

impl Program {
    fn new(texts: &[&str]) -> Self {
        let info = |index| TargetInfo { name: format!("f{index}"), ..TargetInfo::default() };
        let targets = texts.iter().enumerate().map(|(index, &text)| (text.to_owned(), info(index))).collect();
        Self { targets, limits: Limits::default(), policy: "Default" }
    }

    fn with(&self, change: impl FnOnce(&mut Program)) -> Self {
        let mut program = self.clone();
        change(&mut program);
        program
    }

    fn compile_by(&self, policy: &dyn Policy) -> (String, Vec<Decision>) {
        let root = self.targets[0].0.parse().unwrap();
        let (plan, decisions) = inline::plan(root, Target(0), &mut self.clone(), policy, &self.limits);
        let settings = Settings { verify: true, ..Settings::default() };
        let graph = std::thread::spawn(move || optimize(plan, &settings)).join().unwrap().unwrap();
        (graph.to_string(), decisions)
    }

    fn compile(&self) -> (String, Vec<Decision>) {
        self.compile_by(&*Policies::default().select(Some(self.policy), Tier::Last).unwrap())
    }

    fn count(&self, word: &str) -> usize {
        self.compile().0.matches(word).count()
    }

    fn calls(&self) -> usize {
        self.count("call_guest")
    }
}

const START: &str = "b0(f, tag, x):\n s = state p0 (x)\n entry_poll s\n";

/// Leaves the result's payload in `y`.
fn call(target: u32, suffix: &str) -> String {
    format!(" c = call_guest 0, {target} (tag, x) s t{target} {suffix}\n y = result word c 1\n")
}

/// Arithmetic of this many nodes on `x`.
fn work(nodes: usize) -> String {
    " x = mul x, x\n".repeat(nodes)
}

fn leaf(nodes: usize) -> String {
    format!("{START}{} return tag, x", work(nodes))
}

/// Calls a target with some probability.
fn caller(target: u32, probability: f32, nodes: usize, suffix: &str) -> String {
    let rest = format!("{}{} return tag, y", work(nodes), call(target, suffix));
    let test = format!("h = call_host test allocates () 1\n t = result word h 0\n branch t {probability} b1, b2");
    format!("{START} {test}\nb2:\n return tag, x\nb1:\n{rest}")
}

#[test]
fn a_callee_is_folded_by_its_arguments_and_its_states_get_a_parent() {
    let root = "b0(f, x):\n s = state p1 (x)\n c = call_guest 0, 1 (2, x) s t1\n y = result word c 1\n return 2, y";
    let callee = format!("{START} a = eq tag, 2\n guard a true s r0\n b = lt x, 9\n guard b true s r1\n return tag, x");
    let expected =
        "b0(v0, v1):\n  v2 = lt v1, 9\n  s0 = state p1 (v1)\n  s1 = state p0 (v1) in s0\n  guard v2 true s1 r1\n";
    assert_eq!(Program::new(&[root, &callee]).compile().0, format!("{expected}  return 2, v1\n"));
}

#[test]
fn each_call_ends_in_a_state() {
    let calls = [call(1, ""), call(2, ""), call(3, ""), call(4, "")].concat();
    let root = format!("b0(f, x):\n tag = add 1, 1\n s = state p0 ()\n{calls} c = call_guest x, x () s\n return 0, 0");
    let dead =
        format!("{START} t = eq tag, 3\n branch t 0.5 b1, b2\nb1:\n{} return 0, y\nb2:\n return 0, x", call(2, ""));
    let program =
        Program::new(&[&root, &dead, &leaf(3000), "not a graph", &leaf(1)]).with(|p| p.targets[4].1.never = true);
    let decisions = program.compile().1;
    use CallState::*;
    let states: Vec<_> = decisions.iter().map(|decision| decision.state).collect();
    assert_eq!(states, [Inlined, Removed, Expanded, BailedOut, Cutoff, Indirect]);
    assert_eq!(decisions[0].to_string(), "f1 | Inlined | frequency 1.00 | size 2 | it pays");
}

#[test]
fn policies_differ() {
    let program = Program::new(&[&caller(1, 0.9, 0, ""), &caller(2, 0.9, 20, ""), &leaf(400)]);
    let nodes = |policy| program.with(|p| p.policy = policy).count("mul");
    assert_eq!(["Default", "Greedy", "TrivialOnly", "None"].map(nodes), [420, 20, 0, 0]);
}

#[test]
fn trivial_callees_are_small_or_declared() {
    let trivial = |callee: &str| Program::new(&[&caller(1, 0.9, 0, ""), callee]).with(|p| p.policy = "TrivialOnly");
    assert_eq!(trivial(&leaf(490)).calls(), 0);
    assert_eq!(trivial(&leaf(510)).calls(), 1);
    let declared = trivial(&leaf(510)).with(|p| p.targets[1].1.trivial = true);
    assert_eq!(declared.calls(), 0);
    assert!(declared.compile().1[0].is_falsely_trivial);
}

#[test]
fn greedy_takes_the_first_rule_that_applies() {
    let greedy = |probability, suffix, nodes| {
        Program::new(&[&caller(1, probability, 0, suffix), &leaf(nodes)]).with(|p| p.policy = "Greedy")
    };
    assert_eq!(greedy(0.01, "", 8).calls(), 0);
    assert_eq!(greedy(0.9, "", 200).calls(), 0);
    assert_eq!(greedy(0.5, "", 200).calls(), 1);
    assert_eq!(greedy(0.5, "bonus 2.0", 200).calls(), 0);
    assert_eq!(greedy(0.9, "", 8).with(|p| p.targets[1].1.previous_size = 331).calls(), 1);
    assert_eq!(greedy(0.9, "", 900).with(|p| p.targets[1].1.forced = true).calls(), 0);
    let intrinsic = greedy(0.9, "", 900).with(|p| p.targets[1].1.intrinsic = true);
    assert_eq!(intrinsic.calls(), 1);
    assert_eq!(intrinsic.with(|p| p.limits.always_inline_intrinsics = true).calls(), 0);
    let busy = format!("{START}{} return tag, y", call(0, "").repeat(6));
    assert_eq!(greedy(0.9, "", 0).with(|p| p.targets[1].0 = busy).calls(), 1);
}

/// Inlines every call of the root.
pub struct Everything;

impl Policy for Everything {
    fn name(&self) -> &str {
        "Everything"
    }

    fn priority(&self) -> i32 {
        1
    }

    fn run(&self, tree: &mut CallTree) {
        for call in tree.children(tree.root()).to_vec() {
            assert!(tree.expand(call) && tree.inline(call, "why not"));
        }
    }
}

#[test]
fn an_embedder_registers_a_policy() {
    let mut policies = Policies::default();
    let names = |policies: &Policies| {
        [Tier::First, Tier::Last].map(|tier| policies.select(None, tier).unwrap().name().to_owned())
    };
    assert_eq!(names(&policies), ["TrivialOnly", "Default"]);
    assert!(policies.select(Some("Everything"), Tier::Last).is_err());
    policies.register(Arc::new(Everything));
    assert_eq!(names(&policies), ["TrivialOnly", "Everything"]);
    let (graph, _) = Program::new(&[&caller(1, 0.01, 0, ""), &leaf(3000)]).compile_by(&Everything);
    assert!(!graph.contains("call_guest"));
}

#[test]
fn budgets_bind() {
    let program = Program::new(&[&caller(1, 0.9, 0, ""), &caller(2, 0.9, 20, ""), &leaf(30)]);
    assert_eq!(program.count("mul"), 50);
    assert_eq!(program.with(|p| p.limits.expansion_budget = 1).count("mul"), 20);
    assert_eq!(program.with(|p| p.limits.inlining_budget = 35).count("mul"), 20);
    assert_eq!(program.with(|p| p.limits.inlining_budget = 1).count("mul"), 0);
}

#[test]
fn code_size_can_replace_the_node_count() {
    let divisions = format!("{START}{} return tag, x", " x = div tag, x\n".repeat(20));
    let program = Program::new(&[&caller(1, 0.9, 0, ""), &divisions]).with(|p| p.limits.inlining_budget = 30);
    assert_eq!(program.calls(), 0);
    assert_eq!(program.with(|p| p.limits.use_size = true).calls(), 1);
}

/// How many copies of a recursive function's body its graph has.
fn copies(probability: f32, declared: bool, change: impl FnOnce(&mut Limits)) -> usize {
    let mut program = Program::new(&[&caller(0, probability, 10, "")]);
    program.targets[0].1.declared = declared;
    change(&mut program.limits);
    program.count("mul") / 10
}

#[test]
fn recursion_stops_at_the_tighter_depth() {
    assert_eq!(copies(0.9, false, |_| {}), 3);
    assert_eq!(copies(0.9, false, |limits| limits.recursion_depth = 0), 1);
    assert_eq!(copies(0.9, false, |limits| limits.recursion_depth = 20), 9);
    assert_eq!(
        [true, false].map(|declared| copies(0.9, declared, |limits| limits.max_inline_recursive_depth = 1)),
        [2, 3]
    );
    assert_eq!(
        [true, false].map(|declared| copies(0.9, declared, |limits| limits.max_inline_recursive_depth_auto = 1)),
        [3, 2]
    );
}

#[test]
fn recursion_stops_at_a_size() {
    assert_eq!(
        [true, false].map(|declared| copies(0.9, declared, |limits| limits.max_inline_insns_recursive = 40)),
        [2, 3]
    );
    assert_eq!(
        [true, false].map(|declared| copies(0.9, declared, |limits| limits.max_inline_insns_recursive_auto = 40)),
        [3, 2]
    );
}

#[test]
fn recursion_must_be_probable() {
    assert_eq!(copies(0.3, true, |limits| limits.min_inline_recursive_probability = 25), 3);
    assert_eq!(copies(0.3, true, |limits| limits.min_inline_recursive_probability = 35), 1);
}

#[test]
fn an_adapter_makes_a_call_worth_inlining() {
    let program = Program::new(&[&caller(1, 0.1, 0, ""), &leaf(200)]);
    assert_eq!(program.calls(), 1);
    let slow = program.with(|p| p.limits.uninlined_thunk_time = 100);
    assert_eq!(slow.calls(), 0);
    assert_eq!(slow.with(|p| p.targets[1].1.previous_size = 200).calls(), 1);
}

#[test]
fn sharing_discounts_the_copy_that_inlining_saves() {
    let program = Program::new(&[&caller(1, 0.9, 0, ""), &leaf(300)]);
    assert_eq!(program.calls(), 0);
    assert_eq!(program.with(|p| p.limits.comdat_sharing_probability = 100).calls(), 1);
    assert_eq!(program.with(|p| p.targets[1].1.call_sites = 9).calls(), 1);
}

#[test]
fn a_closure_passed_as_an_argument_is_inlined_in_a_later_round() {
    let pass = |code| format!(" o = alloc 16\n store word o+8 @1, {code}\n");
    let apply = |argument| {
        format!(
            " code = load word x+8 @1\n c = call_guest code, code (8, {argument}) s\n y = result word c 1\n return 2, y"
        )
    };
    let root = format!("{START}{} c = call_guest 0, 1 (8, o) s t1\n y = result word c 1\n return 2, y", pass(2));
    let (first, second) = (format!("{START}{}{}", pass(3), apply("o")), format!("{START}{}", apply("5")));
    let program = Program::new(&[&root, &first, &second, &leaf(1)]);
    let targets = |rounds| {
        let (graph, _) = program.with(|p| p.limits.max_early_inliner_iterations = rounds).compile();
        ["call_guest 2", "call_guest 3", "return 2, 25"].map(|text| graph.contains(text))
    };
    assert_eq!([0, 1, 2].map(targets), [[true, false, false], [false, true, false], [false, false, true]]);
}

#[test]
fn only_the_early_exit_of_a_large_callee_is_inlined() {
    let large =
        format!("{START} t = lt x, 7\n branch t 0.4 b1, b2\nb1:\n return 0, 0\nb2:\n{} return tag, x", work(3000));
    let program = Program::new(&[&caller(1, 0.9, 0, ""), &large]);
    assert_eq!([" lt ", "call_guest", "mul"].map(|word| program.count(word)), [1, 1, 0]);
    assert_eq!(program.with(|p| p.limits.partial_inlining_entry_probability = 50).count(" lt "), 0);
}

#[test]
fn a_call_that_is_far_colder_than_the_hottest_code_stays() {
    let root = |probability| {
        let test =
            format!(" h = call_host test allocates () 1\n t = result word h 0\n branch t {probability} b2, b3\n");
        format!(
            "{START} jump b1\nb1:\n{}{test}b2:\n jump b1\nb3:\n{} return tag, y",
            " h = call_host work allocates () 0\n".repeat(50),
            call(1, "")
        )
    };
    assert_eq!([0.1, 0.999].map(|probability| Program::new(&[&root(probability), &leaf(100)]).calls()), [0, 1]);
}
