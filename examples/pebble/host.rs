//! A program that embeds Pebble. Try `cargo run --example pebble-host`.

#![deny(unsafe_code)]

#[allow(dead_code, reason = "a host has no use for the command")]
mod language;

use perigord::{Engine, ErrorKind, Function, Language};

fn main() -> perigord::Result<()> {
    let engine = Engine::builder().language(Language::of::<language::State>()).step_limit(100_000).build()?;
    engine.globals().set("root", engine.create_function(|_, x: f64| Ok(x.sqrt()))?)?;
    engine.load("fn distance(p) { return root(p.x * p.x + p.y * p.y) }").exec()?;

    let distance: Function = engine.globals().get("distance")?;
    let point = engine.create_table_from([("x", 3), ("y", 4)])?;
    println!("distance: {}", distance.call::<f64>(point)?);

    let runaway = engine.load("while 0 < 1 { }").exec().unwrap_err();
    assert_eq!(runaway.kind(), ErrorKind::StepLimit);
    println!("{runaway}");
    Ok(())
}
