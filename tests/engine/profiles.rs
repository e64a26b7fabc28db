//! Every profile, over every short sequence of inputs, interpreted and then compiled.

use std::fmt::Display;

use perigord::runtime::{BranchProfile, Child, ClassProfile, Closure, ConditionProfile, CountingConditionProfile};
use perigord::runtime::{
    ExactClass, Expression, Frame, Gc, IdentityProfile, LoopConditionProfile, Node, Nodes, Object,
};
use perigord::runtime::{Operand, PrimitiveProfile, Str, Tag, Thread, Thrown, Value, partial};

use crate::heap::{Probe, collect};
use crate::tiny::{IMMEDIATE, returning, run};

/// A node that passes slot 1 through a profile.
trait Profiled: Expression + Default {
    /// Whether the profile is uninitialized, whether it is generic, and its text.
    fn queries(&self) -> (bool, bool, String);
    fn reset(&self);
    fn disable(&self);
}

macro_rules! profiled {
    ($($node:ident($type:ty) = |$profile:ident, $thread:ident, $value:ident| $body:block)*) => {$(
        #[derive(Default, Node)]
        #[perigord(crate = perigord::runtime)]
        struct $node($type);

        #[partial(crate = perigord::runtime)]
        impl Expression for $node {
            fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
                let $profile = &self.0;
                let ($thread, $value) = (frame.thread(), frame.get(1));
                let passed = $body;
                Ok(passed)
            }
        }

        impl Profiled for $node {
            fn queries(&self) -> (bool, bool, String) {
                (self.0.is_uninitialized(), self.0.is_generic(), self.0.to_string())
            }

            fn reset(&self) {
                self.0.reset();
            }

            fn disable(&self) {
                self.0.disable();
            }
        }
    )*};
}

profiled! {
    Class(ClassProfile) = |profile, thread, value| { profile.profile(thread, value) }
    Identity(IdentityProfile) = |profile, thread, value| { profile.profile(thread, value) }
    Primitive(PrimitiveProfile) = |profile, _thread, value| { profile.profile(value) }
    Binary(ConditionProfile) = |profile, _thread, value| { Value::bool(profile.profile(value.is_truthy())) }
    Counting(CountingConditionProfile) = |profile, _thread, value| { Value::bool(profile.profile(value.is_truthy())) }
    Looping(LoopConditionProfile) = |profile, _thread, value| { Value::bool(profile.profile(value.is_truthy())) }
    Branch(BranchProfile) = |profile, _thread, value| {
        if value.is_truthy() {
            profile.enter();
        }
        value
    }
}

fn fresh<P: Profiled>(nodes: Nodes<'_>) -> (&'static P, Gc<Closure>) {
    let node = nodes.add(P::default());
    (node, returning(nodes, 1, Operand::node(Child::new(node))))
}

/// Passes a value through, and returns whether that left compiled code.
fn pass(thread: &Thread, function: Gc<Closure>, value: Value) -> bool {
    let before = thread.statistics().deoptimizations;
    assert!(thread.call(function, &[value]).unwrap().first().is_identical(value));
    let deoptimizations = thread.statistics().deoptimizations - before;
    assert!(deoptimizations <= 1);
    deoptimizations == 1
}

/// Every sequence of three numbers below `count`. The shorter ones are their prefixes.
fn sequences(count: usize) -> impl Iterator<Item = [usize; 3]> {
    (0..count.pow(3)).map(move |number| [number % count, number / count % count, number / count / count])
}

/// Checks a profile that remembers one key. Each input has its key, or none if it makes the profile generic.
fn check_remembering<P: Profiled, K: PartialEq + Copy>(
    inputs: impl Fn(&Thread) -> Vec<(Value, Option<(K, &'static str)>)>,
    cached: impl Fn(&P) -> Option<K>,
) {
    for options in ["--engine.Compilation=false", IMMEDIATE] {
        run(options, |thread, nodes| {
            let (inputs, compiles) = (inputs(thread), thread.options().engine.compilation);
            inputs.iter().for_each(|&(value, _)| nodes.keep(value));
            for sequence in sequences(inputs.len()) {
                let (node, function) = fresh::<P>(nodes);
                let is_fresh = || node.queries() == (true, false, "uninitialized".into()) && cached(node).is_none();
                assert!(is_fresh());
                let mut remembered = inputs[sequence[0]].1;
                for (step, (value, key)) in sequence.map(|index| inputs[index]).into_iter().enumerate() {
                    let moves = step == 0 || remembered.is_some() && remembered != key;
                    remembered = remembered.filter(|_| remembered == key);
                    assert_eq!(pass(thread, function, value), moves && compiles, "step {step} of {sequence:?}");
                    let text = remembered.map_or("generic".into(), |(_, name)| format!("exact {name}"));
                    assert_eq!(node.queries(), (false, remembered.is_none(), text), "step {step} of {sequence:?}");
                    assert!(cached(node) == remembered.map(|(key, _)| key));
                }
                node.reset();
                assert!(is_fresh());
                node.disable();
                assert!(node.queries() == (false, true, "generic".into()) && cached(node).is_none());
            }
        });
    }
}

fn class(thread: &Thread, name: &str, superclass: Option<Gc<Object>>) -> Gc<Object> {
    let class = instance(thread, superclass).as_object().unwrap();
    class.define(thread, "name", Value::str(Str::new(thread, name)));
    class
}

fn instance(thread: &Thread, class: Option<Gc<Object>>) -> Value {
    let object = Object::new(thread);
    object.set_class(thread, class);
    Value::object(object)
}

#[test]
fn the_exact_class_profile_follows_its_table() {
    let inputs = |thread: &Thread| {
        let base = class(thread, "Base", None);
        let derived = class(thread, "Derived", Some(base));
        let string = |text| (Value::str(Str::new(thread, text)), Some((ExactClass::Primitive(Tag::Str), "Str")));
        let probe = Probe::holding(thread, Value::NIL).0;
        vec![
            string("one"),
            string("another"),
            (instance(thread, None), None),
            (Value::int(7), Some((ExactClass::Primitive(Tag::Int), "Int"))),
            (Value::NIL, None),
            (instance(thread, Some(base)), Some((ExactClass::Guest(base), "Base"))),
            (instance(thread, Some(derived)), Some((ExactClass::Guest(derived), "Derived"))),
            (probe, Some((ExactClass::of(probe).unwrap(), "Probe"))),
        ]
    };
    check_remembering(inputs, |node: &Class| node.0.cached_class());
}

/// Whether the profile's class, if it has one, is that of an integer.
#[derive(Default, Node)]
#[perigord(crate = perigord::runtime)]
struct ClaimsInteger(ClassProfile);

#[partial(crate = perigord::runtime)]
impl Expression for ClaimsInteger {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        self.0.profile(frame.thread(), frame.get(1));
        Ok(match self.0.cached_class() {
            Some(ExactClass::Primitive(tag)) => Value::bool(tag == Tag::Int),
            _ => Value::FALSE,
        })
    }
}

/// Breaks the rule: it takes a path that was never entered for a value that cannot come.
#[derive(Default, Node)]
#[perigord(crate = perigord::runtime)]
struct TrustsItsProfile(BranchProfile);

#[partial(crate = perigord::runtime)]
impl Expression for TrustsItsProfile {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        if frame.get(1).is_truthy() {
            self.0.enter();
        }
        Ok(Value::bool(self.0.is_entered() && frame.get(1).is_truthy()))
    }
}

/// For each of 16 seeds, what a fresh node says of `value` once it has seen `trained`.
fn answers<N: Expression + Default>(stress: bool, trained: Value, value: Value) -> Vec<bool> {
    let mut answers = Vec::new();
    for seed in 0..16 {
        let stress = if stress { format!("--engine.StressProfiles={seed}") } else { String::new() };
        run(&format!("--engine.MultiTier=false --engine.LastTierCompilationThreshold=3 {stress}"), |thread, nodes| {
            let function = returning(nodes, 1, Operand::node(Child::new(nodes.add(N::default()))));
            let results = [trained, trained, trained, trained, value].map(|value| thread.call(function, &[value]));
            assert_eq!(thread.statistics().compilations, 1);
            answers.push(results[4].as_ref().unwrap().first().is_truthy());
        });
    }
    answers
}

#[test]
fn stress_shows_a_node_whose_result_depends_on_a_profile() {
    assert!(!answers::<TrustsItsProfile>(false, Value::TRUE, Value::TRUE).contains(&false));
    // The one needs code that goes on past a new path, and the other a path that was forgotten.
    assert!(answers::<TrustsItsProfile>(true, Value::FALSE, Value::TRUE).contains(&false));
    assert!(answers::<TrustsItsProfile>(true, Value::TRUE, Value::TRUE).contains(&false));
}

#[test]
fn stale_code_does_not_give_a_value_the_old_class() {
    assert!(!answers::<ClaimsInteger>(true, Value::int(1), Value::int(2)).contains(&false));
    assert!(!answers::<ClaimsInteger>(true, Value::int(1), Value::float(0.5)).contains(&true));
}

fn bits(value: Value) -> (Tag, u64) {
    (value.tag(), value.payload())
}

type Memory = ((Tag, u64), &'static str);

fn remembered(value: Value, text: &'static str) -> (Value, Option<Memory>) {
    (value, Some((bits(value), text)))
}

#[test]
fn the_identity_profile_remembers_one_object_or_nil() {
    let inputs = |thread: &Thread| {
        let object = || remembered(instance(thread, None), "Object");
        vec![object(), object(), remembered(Value::NIL, "Nil"), remembered(Value::str(Str::new(thread, "a")), "Str")]
    };
    check_remembering(inputs, |node: &Identity| node.0.cached_value().map(bits));
}

#[test]
fn the_primitive_profile_compares_bits() {
    let inputs = |_: &Thread| {
        let float = |number, text| remembered(Value::float(number), text);
        let others = [remembered(Value::int(0), "0"), remembered(Value::FALSE, "false"), (Value::NIL, None)];
        [[float(0.0, "0.0"), float(-0.0, "-0.0"), float(f64::NAN, "NaN")], others].concat()
    };
    check_remembering(inputs, |node: &Primitive| node.0.cached_value().map(bits));
}

#[test]
fn profiles_keep_nothing_alive() {
    fn check<P: Profiled>(wrap: fn(&Thread, Value) -> Value) {
        run(IMMEDIATE, |thread, nodes| {
            let ((node, function), (probe, watcher)) = (fresh::<P>(nodes), Probe::holding(thread, Value::NIL));
            let value = wrap(thread, probe);
            assert_eq!([(); 2].map(|()| pass(thread, function, value)), [true, false]);
            collect(thread);
            assert!(watcher.upgrade().is_none());
            pass(thread, function, wrap(thread, Value::NIL));
            assert_eq!(node.queries(), (false, true, "generic".into()));
        });
    }
    check::<Identity>(|_, probe| probe);
    check::<Class>(|thread, probe| {
        let class = class(thread, "Doomed", None);
        class.define(thread, "probe", probe);
        instance(thread, Some(class))
    });
}

/// Checks a profile of booleans. `queries` gets how many were true and false; `leaves` gets those and the next one.
fn check_condition<P: Profiled, T: Display>(
    queries: fn(u32, u32) -> (bool, bool, T),
    leaves: fn(u32, u32, bool) -> bool,
) {
    for options in ["--engine.Compilation=false", IMMEDIATE] {
        run(options, |thread, nodes| {
            let compiles = thread.options().engine.compilation;
            for sequence in sequences(2) {
                // The last tier counts nothing, so in it the profile sees only what deoptimizes.
                let ((node, function), mut trues, mut falses) = (fresh::<P>(nodes), 0, 0);
                for outcome in sequence.map(|bit| bit == 1) {
                    let left = pass(thread, function, Value::bool(outcome));
                    assert_eq!(left, compiles && leaves(trues, falses, outcome), "{sequence:?}");
                    *(if outcome { &mut trues } else { &mut falses }) += u32::from(left || !compiles);
                    let (uninitialized, generic, text) = queries(trues, falses);
                    assert_eq!(node.queries(), (uninitialized, generic, text.to_string()), "{sequence:?}");
                }
                node.disable();
                assert!(matches!(node.queries(), (false, true, _)));
                node.reset();
                assert_eq!(node.queries(), P::default().queries());
            }
        });
    }
}

fn is_new(trues: u32, falses: u32, outcome: bool) -> bool {
    (if outcome { trues } else { falses }) == 0
}

fn is_first_true(trues: u32, _falses: u32, outcome: bool) -> bool {
    outcome && trues == 0
}

fn counts(trues: u32, falses: u32) -> (bool, bool, String) {
    (trues + falses == 0, trues * falses > 0, format!("{trues} true, {falses} false"))
}

#[test]
fn a_branch_is_compiled_once_it_has_been_entered() {
    let queries = |trues, _| (trues == 0, trues > 0, if trues > 0 { "entered" } else { "never entered" });
    check_condition::<Branch, _>(queries, is_first_true);
}

#[test]
fn a_binary_condition_compiles_the_outcomes_that_it_has_seen() {
    let queries = |trues: u32, falses: u32| {
        let text = [["uninitialized", "only false"], ["only true", "generic"]][usize::from(trues > 0)];
        (trues + falses == 0, trues * falses > 0, text[usize::from(falses > 0)])
    };
    check_condition::<Binary, _>(queries, is_new);
}

#[test]
fn a_counting_condition_counts() {
    check_condition::<Counting, _>(counts, is_new);
}

#[test]
fn leaving_a_loop_never_deoptimizes() {
    check_condition::<Looping, _>(counts, is_first_true);
}
