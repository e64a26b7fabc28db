//! Times the guide's language, interpreted and compiled, from a cold start.

#[path = "../examples/pebble/language/mod.rs"]
mod language;

use std::time::{Duration, Instant};

use perigord::command::Interpreter;
use perigord::runtime::options::Options;
use perigord::runtime::source::Source;

/// Noise only ever adds time, so the best of these runs is reported.
const RUNS: usize = 3;

/// The best time, and the result.
fn measure(source: &Source, compilation: bool) -> (Duration, String) {
    let runs = (0..RUNS).map(|_| {
        let (mut options, started) = (Options::default(), Instant::now());
        options.engine.compilation = compilation;
        let result = language::Pebble::start(options).evaluate(source).expect("the program runs");
        (started.elapsed(), result)
    });
    runs.min().expect("there is a run")
}

fn main() {
    let (functions, _) = include_str!("../examples/pebble/orbit.pebble").split_once("print").expect("it prints");
    let source = Source::new("orbit", format!("{functions} return orbit(20000000)"));
    let [(interpreted, expected), (compiled, result)] = [false, true].map(|on| measure(&source, on));
    assert_eq!(result, expected, "the result is another when compiled");
    let speedup = interpreted.div_duration_f64(compiled);
    println!("orbit.pebble: {interpreted:.0?} interpreted, {compiled:.0?} compiled, {speedup:.1}x");
}
