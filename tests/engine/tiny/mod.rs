//! A language with no syntax: a test builds its functions from nodes. It depends on `perigord` alone.

pub mod nodes;

use perigord::runtime::options::Options;
use perigord::runtime::{Child, Closure, Engine, Gc, Language, Nodes, Object, Operand, Signature, Statement, Str};
use perigord::runtime::{Root, Thread, Thrown, Trace, Value};

use self::nodes::Return;

/// Each call that finds no code compiles, on the guest's thread and in the last tier, so that counts are exact.
pub const IMMEDIATE: &str = "--engine.CompileImmediately --engine.MultiTier=false";

/// A function is compiled within [`WARM_CALLS`] calls.
pub const EAGER: &str = "--engine.FirstTierCompilationThreshold=3 --engine.LastTierCompilationThreshold=8";
pub const WARM_CALLS: usize = 20;

#[derive(Trace)]
pub struct Tiny;

// SAFETY: it keeps no reference where the collector cannot see it.
unsafe impl Language for Tiny {
    /// So that a test can tell exactly what a collection frees.
    fn holds_every_local() -> bool {
        true
    }

    fn stack_overflow(&self, thread: &Thread, _nested: bool) -> Thrown {
        thread.throw(Value::str(Str::new(thread, "stack overflow")))
    }

    fn class_name(&self, thread: &Thread, class: Gc<Object>) -> Option<String> {
        Some(class.get_str(Str::new(thread, "name")).as_str()?.to_string())
    }
}

pub fn options(words: &str) -> Options {
    let mut options = Options::default();
    let always = "--engine.BackgroundCompilation=false --engine.CompilationFailureAction=Print --compiler.Verify";
    options.set_words(always.split(' ').chain(words.split_whitespace())).unwrap();
    options
}

pub fn engine(words: &str) -> Engine {
    Engine::new(options(words), perigord::compiler(), |_| Tiny)
}

/// Runs a test in a new engine, whose compiler must not fail.
pub fn run(words: &str, test: impl FnOnce(&Thread, Nodes<'_>)) {
    let mut engine = engine(words);
    engine.run(|thread| {
        let nodes = Nodes::new(thread, "test");
        let _unit = Root::new(thread, Value::host(nodes.unit()));
        test(thread, nodes);
    });
    assert_eq!(engine.statistics().failures, 0);
}

/// A function that lives as long as its unit. Its parameters are the slots from 1 up.
pub fn function(nodes: Nodes<'_>, parameters: usize, body: Child<dyn Statement>) -> Gc<Closure> {
    let signature = Signature { name: "tiny".into(), parameters, ..Signature::default() };
    let function = Closure::new(nodes.thread(), nodes.target(signature, body));
    nodes.keep(Value::function(function));
    function
}

pub fn returning(nodes: Nodes<'_>, parameters: usize, value: Operand) -> Gc<Closure> {
    function(nodes, parameters, nodes.statement(Return { value }))
}

pub fn int(value: i64) -> Operand {
    Operand::constant(Value::int(value))
}

/// Calls a function that takes and returns integers.
pub fn call(thread: &Thread, function: Gc<Closure>, arguments: &[i64]) -> Vec<i64> {
    let arguments: Vec<_> = arguments.iter().copied().map(Value::int).collect();
    thread.call(function, &arguments).unwrap().iter().map(|value| value.as_int().unwrap()).collect()
}
