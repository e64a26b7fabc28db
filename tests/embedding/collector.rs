//! The host's controls of the collector.

use std::time::Duration;

use perigord::{Engine, ErrorKind, UserData};

use crate::engines::{Drops, Witness, compiled, eval, interpreted};

const CHURN: &str = "for i = 1, 100000 do last = { i, tostring(i) } end";

struct Image {
    pixels: usize,
    _life: Witness,
}

impl UserData for Image {
    fn outside_memory(&self) -> usize {
        self.pixels
    }
}

fn with_live_heap() -> Engine {
    let engine = compiled().build().unwrap();
    engine.load("live = {} for i = 1, 100000 do live[i] = { i } end").exec().unwrap();
    engine.gc_collect().unwrap();
    engine
}

#[test]
fn a_stopped_collector_works_only_when_asked() {
    let engine = interpreted().build().unwrap();
    engine.gc_stop().unwrap();
    let pauses = engine.statistics().gc_pauses;
    engine.load(CHURN).exec().unwrap();
    assert!(!engine.gc_is_running() && !eval::<bool>(&engine, "collectgarbage('isrunning')"));
    assert_eq!(engine.statistics().gc_pauses, pauses);
    engine.gc_restart().unwrap();
    engine.load(CHURN).exec().unwrap();
    assert!(engine.gc_is_running() && engine.statistics().gc_pauses > pauses);
}

#[test]
fn a_cycle_takes_many_steps_or_one_large_budget() {
    let (engine, drops) = (with_live_heap(), Drops::default());
    engine.gc_stop().unwrap();
    let image = engine.create_userdata(Image { pixels: 0, _life: drops.witness() }).unwrap();
    engine.gc_collect().unwrap();
    drop(image);
    let cycles = engine.statistics().gc_cycles;
    let steps = (1..10_000).find(|_| engine.gc_step().unwrap()).unwrap();
    assert!(steps > 5, "{steps}");
    assert_eq!((engine.statistics().gc_cycles, drops.count()), (cycles + 1, 1));
    assert!(engine.gc_collect_for(Duration::MAX).unwrap());
    assert_eq!(engine.statistics().gc_cycles, cycles + 2);
}

#[test]
fn a_growing_heap_is_collected_in_slices() {
    let engine = with_live_heap();
    let before = engine.statistics();
    engine.load("for i = 1, 1000000 do live[i % 100000 + 1] = { i } end").exec().unwrap();
    let after = engine.statistics();
    assert!(after.gc_cycles > before.gc_cycles);
    assert!(after.gc_pauses - before.gc_pauses > 3 * (after.gc_collections - before.gc_collections));
    assert!(eval::<f64>(&engine, "collectgarbage('count')") < 64.0 * 1024.0);
}

#[test]
fn memory_outside_the_heap_hastens_collection() {
    for (pixels, is_collected) in [(0, false), (1 << 20, true)] {
        let (engine, drops) = (interpreted().build().unwrap(), Drops::default());
        let counted = drops.clone();
        let new_image = move |engine: &Engine, ()| engine.create_userdata(Image { pixels, _life: counted.witness() });
        engine.load("for _ = 1, 200 do (...)() end").call::<()>(engine.create_function(new_image).unwrap()).unwrap();
        assert_eq!(drops.count() > 150, is_collected, "{}", drops.count());
    }
}

#[test]
fn memory_outside_the_heap_counts_towards_the_limit() {
    let engine = interpreted().memory_limit(16 << 20).build().unwrap();
    let image = engine.create_userdata(Image { pixels: 1 << 20, _life: Drops::default().witness() }).unwrap();
    engine.load(CHURN).exec().unwrap();
    image.set_outside_memory(32 << 20).unwrap();
    assert_eq!(engine.load(CHURN).exec().unwrap_err().kind(), ErrorKind::MemoryLimit);
    image.set_outside_memory(0).unwrap();
    engine.load(CHURN).exec().unwrap();
}
